// Included in the model block of every program.
target += log_jacobian + rho_tilt * log1p(rho);
target += normal_lpdf(fitted | prior_mean, prior_sd);
target += normal_lpdf(spread | 0, spread_sd);
target += normal_lpdf(offsets | 0, spread);

// The linear predictors of acceptance and of failure, on the probit scale.
vector[N] eta = design * coefficients[(K + 1):(2 * K)] + offsets[maker];
vector[L] mu = design[1:L] * coefficients[1:K];
