"""From a model and cases to posterior draws: `laplace` (on `newton`), and `mcmc` (on `runtimes` and `cmdstan`)."""
