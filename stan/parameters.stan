// Included in the parameters block of every program. Each is close to standard normal in the posterior.
real rho_raw;
real spread_raw;
vector[M + 2 * K] fitted_raw;
vector[J] offsets_raw;
