// A hidden factor that may be skewed or rare: two unseen classes of cases, each a bivariate probit with selection.
// selbias_checks/failure_rate/fit/models/two_classes.py says what the four parameters of the shape mean.
data {
  #include data.stan
  real<lower=0, upper=1> stray_share;   // cases whose outcome ignores the hidden factor
  real side;                            // 1 if the second class is rejected more than the first, -1 if less
  real<lower=0, upper=1> max_correlation;
}
parameters {
  #include parameters.stan
}
transformed parameters {
  #include transforms.stan
  vector[M] shape = fitted[1:M];
}
model {
  #include priors.stan

  real second = inv_logit(shape[1]);
  real between = inv_logit(shape[2]);
  real ratio = exp(shape[3]);
  real rest = tanh(shape[4]);
  real class_variance = second * (1 - second);
  vector[2] share = [1 - second, second]';
  vector[2] centred = [-second, 1 - second]';
  vector[2] centre = side * sqrt(between / class_variance) * centred;
  vector[2] width = sqrt((1 - between) / (1 - second + second * square(ratio))) * [1, ratio]';
  real jump = rest * sqrt((1 - square(rho)) / (class_variance * (1 - between)));
  real slope = rho - jump * second * centre[2];
  // eta is measured against the normal whose squared density has the same mass and centre as the mixture's.
  real mass = 0;
  real moment = 0;
  for (i in 1:2) {
    for (j in 1:2) {
      real total = square(width[i]) + square(width[j]);
      real overlap = share[i] * share[j] * exp(-square(centre[i] - centre[j]) / (2 * total)) / sqrt(total / 2);
      mass += overlap;
      moment += overlap * 2 * centre[i] * square(width[j]) / total;
    }
  }

  vector[L] both = rep_vector(0, L);
  vector[N - L] decided = rep_vector(0, N - L);
  for (c in 1:2) {
    real outcome_width = sqrt(square(slope * width[c]) + (1 - square(rho)) * (1 - square(rest)));
    real angle = asin(max_correlation * slope * width[c] / outcome_width);
    vector[N] accepts = (eta + (moment - mass * centre[c])) / (mass * width[c]);
    vector[L] h = accepts[1:L];
    vector[L] k = (mu + (slope * centre[c] + jump * centred[c])) / outcome_width;
    // As in probit.stan.
    vector[L] squares = -0.5 * (square(h) + square(k));
    vector[L] product = h .* k;
    vector[L] integral = rep_vector(0, L);
    for (q in 1:Q) {
      real sine = sin(angle * nodes[q]);
      real secant2 = inv(1 - square(sine));
      integral += weights[q] * exp(secant2 * squares - (secant2 * sine) * product);
    }
    both += share[c] * fmax(Phi(h) .* Phi(outcome .* k) - ((1 - stray_share) * angle / (2 * pi())) * (outcome .* integral), 0);
    decided += share[c] * Phi(decision[(L + 1):N] .* accepts[(L + 1):N]);
  }
  target += sum(log(both + likelihood_floor)) + sum(log(decided + likelihood_floor));
}
