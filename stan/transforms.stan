// Included in the transformed parameters block of every program.
// Hidden selection: the correlation, given the features, between being rejected and failing.
real rho = max_rho * tanh(atanh_rho_guess[1] + atanh_rho_guess[2] * rho_raw);
// The standard deviation of the decision makers' intercepts.
real spread = exp(log_spread_guess[1] + log_spread_guess[2] * spread_raw);
// The model's shape, then the coefficients.
vector[M + 2 * K] fitted;
// Those of the outcome, then those of the decision; the very last is the decision makers' common intercept.
vector[2 * K] coefficients;
// Each decision maker's intercept less the common one.
vector[J] offsets;
real log_jacobian;
{
  int last = M + 2 * K;
  // The intercepts' scales follow the spread, which removes the funnel both with many cases each and with few.
  real common_sd = inv_sqrt(sum(inv(square(spread) + inv(information))) + inv_square(prior_sd[last]));
  vector[J] precision = information + inv_square(spread);
  real t = (rho - rho_guess[1]) / rho_guess[2];
  fitted = path * [1, t, square(t)]' + root * fitted_raw;
  fitted[last] += (common_sd - root[last, last]) * fitted_raw[last];
  coefficients = fitted[(M + 1):last];
  offsets = (pull - cross_precision * fitted) ./ precision + offsets_raw .* inv_sqrt(precision);
  log_jacobian = log1m(square(rho / max_rho)) + log(spread) + log(common_sd) - 0.5 * sum(log(precision));
}
