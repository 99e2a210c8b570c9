"""Both Stan runtimes for real, the model cache, and agreement with the paper's literal model.

SELBIAS_TEST_CMDSTAN_PREFIX names a conda prefix that holds conda-forge's cmdstan.
"""

import logging
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import stanli
from components import missing
from decision_logs import estimate, lending_log, shaped_log

from selbias_checks.failure_rate.fit.engines import runtimes
from selbias_checks.failure_rate.fit.models import base

LOG = lending_log(300, officers=3, leniency=1.3)

# The paper's model as it stands there, with one hidden factor z for each row. The priors are ours, stated directly.
LITERAL = """
data {
  int N;
  int J;
  vector[N] x;
  array[N] int maker;
  array[N] int accepted;
  int L;
  array[L] int labelled;
  array[L] int failed;
  vector[N] imputed;
  real max_rho;
  real slope_sd;
  real intercept_sd;
}
parameters {
  vector[N] z;
  vector[2] slope;
  vector[2] intercept;
  vector[J] offsets;
  real<lower=0> spread;
  real<lower=-max_rho, upper=max_rho> rho;
  real<lower=0, upper=1> division;
}
transformed parameters {
  real in_decision = sqrt(square(rho) / max_rho + (max_rho - square(rho) / max_rho) * division);
  real gamma_z = 1.7 * in_decision / sqrt(1 - square(in_decision));
  real beta_z = 1.7 * rho / sqrt(square(in_decision) - square(rho));
  vector[N] fails = hypot(beta_z, 1.7) * (intercept[1] + slope[1] * x) + beta_z * z;
}
model {
  z ~ std_normal();
  slope ~ normal(0, slope_sd);
  intercept ~ normal(0, intercept_sd);
  spread ~ std_normal();
  offsets ~ normal(0, spread);
  division ~ beta(4, 4);
  accepted ~ bernoulli_logit(hypot(gamma_z, 1.7) * (intercept[2] + offsets[maker] + slope[2] * x) - gamma_z * z);
  failed ~ bernoulli_logit(fails[labelled]);
}
generated quantities {
  real hidden_failures = 0;
  for (i in 1:N) hidden_failures += imputed[i] * bernoulli_logit_rng(fails[i]);
}
"""


@pytest.fixture
def stanli_only(monkeypatch, tmp_path):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache with space")


@pytest.fixture
def cmdstan(monkeypatch, cache):
    prefix = os.environ.get("SELBIAS_TEST_CMDSTAN_PREFIX")
    if not prefix or not Path(prefix, "bin", "cmdstan").is_dir():
        missing("CmdStan", "install conda-forge's cmdstan and set SELBIAS_TEST_CMDSTAN_PREFIX to its prefix")
    monkeypatch.setenv("CMDSTAN", str(Path(prefix, "bin", "cmdstan")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


@pytest.mark.usefixtures("stanli_only")
def test_integrating_out_the_hidden_factor_agrees_with_the_papers_literal_model():
    data = {
        "N": len(LOG),
        "J": 3,
        "x": ((LOG.debt - LOG.debt.mean()) / LOG.debt.std(ddof=0)).to_numpy(),
        "maker": LOG.officer.to_numpy() + 1,
        "accepted": LOG.approved.to_numpy(dtype=int),
        "L": int(LOG.approved.sum()),
        "labelled": np.flatnonzero(LOG.approved) + 1,
        "failed": LOG.default.dropna().to_numpy(dtype=int),
        "imputed": (LOG.policy & ~LOG.approved).to_numpy(dtype=float),
        "max_rho": base.MAX_RHO,
        "slope_sd": base.SLOPE_SD,
        "intercept_sd": base.INTERCEPT_SD,
    }
    literal = stanli.Model(stan_code=LITERAL, data=data).sample(seed=1, samples=2500, delta=0.9, refresh=0)
    assert literal.summary(["hidden_failures"]).r_hat.max() < 1.05
    rates = (LOG.default[LOG.policy].sum() + literal["hidden_failures"]) / len(LOG)

    found = estimate(LOG, engine="stan", link="logit", skill_spread=0)
    assert (found.fit.runtime, found.fit.converged) == ("stanli", True)
    assert found.estimate == pytest.approx(rates.mean(), abs=0.005)
    assert found.interval == pytest.approx(np.quantile(rates, [0.05, 0.95]), abs=0.011)
    assert found.hidden_selection == pytest.approx(literal["rho"].mean(), abs=0.06)
    assert abs(found.estimate - found.naive) > 0.015


@pytest.mark.usefixtures("stanli_only")
@pytest.mark.parametrize("design", [{}, {"officers": 1}, {"leniency": 0}, {"officers": 200}, {"rho": -0.8}])
def test_stan_and_laplace_agree(design):
    log = lending_log(1200, **design)
    stan, fast = (estimate(log, features=["debt", "region"], engine=engine) for engine in ("stan", "laplace"))
    assert stan.fit.converged
    assert stan.estimate == pytest.approx(fast.estimate, abs=0.1 * np.ptp(stan.interval))
    assert stan.interval == pytest.approx(fast.interval, abs=0.15 * np.ptp(stan.interval))


@pytest.mark.usefixtures("stanli_only")
@pytest.mark.parametrize(
    ("log", "curves"),
    [
        (shaped_log(lambda rng, rows: 4.0 * (rng.random(rows) < 0.15), 1200), False),
        (shaped_log(lambda rng, rows: -rng.gamma(0.5, 3, rows), 1200), False),
        (shaped_log(lambda rng, rows: rng.normal(size=rows), 1000, lambda debt, income: debt**2), True),
    ],
    ids=["rare", "skewed", "curved"],
)
def test_stan_and_laplace_agree_on_two_classes_and_on_curves(log, curves):
    stan, fast = (estimate(log, engine=engine, model="flexible") for engine in ("stan", "laplace"))
    heaviest = stan.fit.models[0]
    assert heaviest.curves if curves else heaviest.hidden_factor.startswith("two classes")
    assert (stan.fit.engine, stan.fit.converged) == ("stan", True)
    assert stan.estimate == pytest.approx(fast.estimate, abs=0.1 * np.ptp(stan.interval))
    assert stan.interval == pytest.approx(fast.interval, abs=0.15 * np.ptp(stan.interval))


@pytest.mark.usefixtures("cmdstan")
def test_two_workers_share_one_build_and_leave_the_sources_and_the_process_alone(monkeypatch, tmp_path, cache):
    sources = shutil.copytree(runtimes.programs(), tmp_path / "install")
    monkeypatch.setattr(runtimes, "programs", lambda: sources)
    builds = tmp_path / "builds"
    make = tmp_path / "make"
    make.write_text(f'#!/bin/sh\necho "$@" >> "{builds}"\nexec make "$@"\n')
    make.chmod(0o755)
    monkeypatch.setenv("MAKE", str(make))
    sources.chmod(0o555)

    def state():
        return sorted(sources.iterdir()), dict(os.environ), list(logging.getLogger("cmdstanpy").handlers)

    before = state()
    with ThreadPoolExecutor(2) as pool:  # Each starts its own process, and those race for the cache.
        first, second = pool.map(lambda _: estimate(LOG, engine="stan"), range(2))
    third = estimate(LOG, engine="stan")
    assert (first.fit.runtime, first.fit.converged) == ("cmdstanpy", True), first.notes
    assert first.to_dict() == second.to_dict() == third.to_dict()
    assert builds.read_text().count("\n") == 1
    assert len(list(cache.glob("selbias-checks/stan/*/probit"))) == 1
    assert state() == before
    assert first.estimate == pytest.approx(estimate(LOG).estimate, abs=0.008)


@pytest.mark.usefixtures("cmdstan")
def test_cmdstan_runs_the_logit_model_as_stanli_does_even_with_no_cache(monkeypatch, tmp_path, request):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "cache"))
    compiled = estimate(LOG, link="logit", engine="auto")
    request.getfixturevalue("stanli_only")
    interpreted = estimate(LOG, link="logit", engine="auto")
    assert (compiled.fit.runtime, interpreted.fit.runtime) == ("cmdstanpy", "stanli"), compiled.notes
    assert compiled.fit.converged
    assert compiled.estimate == pytest.approx(interpreted.estimate, abs=0.006)


@pytest.mark.usefixtures("cmdstan")
def test_cmdstan_runs_the_two_class_model():
    log = shaped_log(lambda rng, rows: 4.0 * (rng.random(rows) < 0.15), 600)
    found = estimate(log, engine="stan", model="flexible")
    assert found.fit.models[0].hidden_factor.startswith("two classes")
    assert (found.fit.runtime, found.fit.converged) == ("cmdstanpy", True), found.notes
    assert found.interval == pytest.approx(estimate(log, model="flexible").interval, abs=0.2 * np.ptp(found.interval))
