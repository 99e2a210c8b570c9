// Included in the data block of every program. selbias_checks/failure_rate/fit/engines/mcmc.py fills it.
int<lower=1> N;                         // cases
int<lower=1, upper=N> L;                // of which the first L have an outcome
int<lower=1> K;                         // columns of the design; the last is all ones
int<lower=0> M;                         // the model's own parameters that the Laplace fit covers
int<lower=1> J;                         // decision makers
matrix[N, K] design;
array[N] int<lower=1, upper=J> maker;
vector[N] decision;                     // 1 accepted, -1 rejected
vector[L] outcome;                      // 1 failure, -1 success

vector[M + 2 * K] prior_mean;
vector<lower=0>[M + 2 * K] prior_sd;
real<lower=0> spread_sd;
real<lower=0, upper=1> max_rho;
real<lower=0> rho_tilt;
real<lower=0> likelihood_floor;

int<lower=1> Q;                         // the quadrature rule that integrates out the hidden factor
vector[Q] nodes;
vector[Q] weights;

// A Laplace fit. It only rescales the parameters: a poor one slows the sampler and leaves the posterior as it is.
vector[2] atanh_rho_guess;              // each guess is a centre and a scale
vector[2] rho_guess;
vector[2] log_spread_guess;
matrix[M + 2 * K, 3] path;              // the mode of the shape and coefficients, as a quadratic in the standardised rho
matrix[M + 2 * K, M + 2 * K] root;      // the Cholesky factor of their covariance
vector<lower=0>[J] information;         // the precision that a decision maker's own cases give their offset
vector[J] pull;
matrix[J, M + 2 * K] cross_precision;
