// Counterfactual-based imputation with the logit link of Laine, Hyttinen and Mathioudakis (2020).
// Given a standard normal hidden factor z, the decision and the outcome are independent logistic regressions.
// z is integrated out by the trapezoid rule.
data {
  #include data.stan
  real<lower=0> logit_scale;            // the standard deviation of the normal that is nearest the logistic
}
parameters {
  #include parameters.stan
  // The data tells little more than rho, which is the product of z's correlations with the decision and the outcome.
  // This says how rho divides between the two.
  real<lower=0, upper=1> division;
}
transformed parameters {
  #include transforms.stan
  vector[2] shape;                      // the coefficients of z in rejection and in failure
  {
    real least = square(rho) / max_rho;
    real in_decision = sqrt(least + (max_rho - least) * division);
    vector[2] correlations = [in_decision, rho / in_decision]';
    shape = logit_scale * correlations ./ sqrt(1 - square(correlations));
  }
}
model {
  #include priors.stan
  division ~ beta(4, 4);

  vector[N] accepts = hypot(shape[1], logit_scale) * (decision .* eta);
  vector[L] turns_out = hypot(shape[2], logit_scale) * (outcome .* mu);
  vector[L] both = rep_vector(0, L);
  vector[N - L] decided = rep_vector(0, N - L);
  for (q in 1:Q) {
    vector[N] mass = weights[q] * inv_logit(accepts - (shape[1] * nodes[q]) * decision);
    both += mass[1:L] .* inv_logit(turns_out + (shape[2] * nodes[q]) * outcome);
    decided += mass[(L + 1):N];
  }
  target += sum(log(both + likelihood_floor)) + sum(log(decided + likelihood_floor));
}
