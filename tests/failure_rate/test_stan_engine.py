"""The Stan engine on stanli, briefly. CmdStan and the long runs are in tests/integration/test_stan.py."""

import dataclasses
import sys

import pandas as pd
import pytest
from decision_logs import estimate, lending_log

import selbias_checks as sb
from selbias_checks.failure_rate.fit.engines import laplace, mcmc, runtimes
from selbias_checks.failure_rate.options import AUTO_STAN_ROWS

LOG = lending_log(400, officers=4)


@pytest.fixture(autouse=True)
def _no_cmdstan(monkeypatch, tmp_path):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))


def install_makefile(folder, version):
    folder.mkdir(parents=True)
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def test_auto_takes_stan_for_a_small_log_and_agrees_with_laplace(capfd):
    stan, fast = estimate(LOG, engine="auto"), estimate(LOG)
    assert (stan.fit.engine, stan.fit.runtime, stan.fit.converged) == ("stan", "stanli", True)
    assert 0.99 < stan.fit.r_hat < 1.05
    assert stan.fit.effective_sample_size > 100
    assert stan.interval == pytest.approx(fast.interval, abs=0.012)
    assert stan.hidden_selection == pytest.approx(fast.hidden_selection, abs=0.06)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("log", [lending_log(AUTO_STAN_ROWS + 1), LOG.assign(officer=LOG.index), LOG[:15]])
def test_auto_takes_laplace_where_stan_would_be_slow_or_idle(log):
    assert estimate(log, engine="auto").fit.engine == "laplace"


def test_chains_that_have_not_converged_cannot_pass(monkeypatch):
    monkeypatch.setattr(mcmc, "ATTEMPTS", [runtimes.Settings(warmup=10, samples=10, target_acceptance=0.8)])
    found = estimate(LOG, engine="stan", threshold=0.99)
    assert (found.verdict, found.passed) == ("inconclusive", False)
    assert "not_converged" in found.warnings


def test_only_the_heaviest_model_is_sampled(monkeypatch):
    sampled, sample = [], mcmc.sample
    monkeypatch.setattr(mcmc, "sample", lambda model, *rest: sampled.append(model.name) or sample(model, *rest))
    heaviest, *lighter = estimate(LOG, engine="stan", model="flexible").fit.models
    assert lighter
    assert sampled == [heaviest.hidden_factor]


def test_a_lighter_model_that_has_not_converged_cannot_pass(monkeypatch):
    monkeypatch.setattr(laplace.Grid, "converged", False)
    found = estimate(LOG, engine="stan", model="flexible", threshold=0.99)
    assert found.fit.r_hat < mcmc.MAX_R_HAT
    assert (found.fit.converged, found.verdict) == (False, "inconclusive")


def test_a_cmdstan_that_does_not_work_gives_way_to_stanli(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(install_makefile(tmp_path / "cmdstan", "2.39.0")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    found = estimate(LOG[:100], engine="stan")
    assert found.fit.runtime == "stanli"
    assert any(note.startswith("stanli ran in place of CmdStan") for note in found.notes)


def test_with_no_runtime_the_error_names_the_way_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "stanli", None)
    assert not any(runtime.available for runtime in runtimes.stan_runtimes())
    with pytest.raises(sb.MissingDependencyError, match='engine="laplace"'):
        estimate(LOG, engine="stan")


def test_the_runtimes_say_what_is_there_and_how_to_get_the_rest(tmp_path):
    cmdstan, stanli = runtimes.stan_runtimes()
    assert (cmdstan.available, stanli.available) == (False, True)
    assert "conda install" in cmdstan.detail
    install_makefile(tmp_path / ".cmdstan" / "cmdstan-2.9.0", "2.9.0")
    assert "older than 2.37" in runtimes.stan_runtimes()[0].detail
    install_makefile(tmp_path / ".cmdstan" / "cmdstan-2.38.0", "2.38.0")
    assert runtimes.stan_runtimes()[0].detail.startswith("CmdStan 2.38.0")


def test_stan_refuses_a_huge_log_before_it_starts():
    with pytest.raises(sb.InputError, match="up to 200,000 rows"):
        estimate(lending_log(mcmc.MAX_ROWS + 1), engine="stan")


@pytest.mark.parametrize("fault", [{"r_hat": 1.06}, {"effective_sample_size": 99}, {"divergences": 10}], ids=str)
def test_each_fault_of_the_chains_stops_a_pass(fault, monkeypatch):
    sound = {"r_hat": 1.0, "effective_sample_size": 500, "divergences": 0}
    run = runtimes.run
    monkeypatch.setattr(mcmc, "ATTEMPTS", [runtimes.Settings(warmup=10, samples=10, target_acceptance=0.8)])
    monkeypatch.setattr(runtimes, "run", lambda *job: dataclasses.replace(run(*job), **sound | fault))
    assert "not_converged" in estimate(LOG, engine="stan").warnings


def test_auto_takes_laplace_for_a_wide_design():
    codes = {f"code {n}": pd.Categorical(LOG.index * (n + 1) // 3 % 40) for n in range(3)}
    assert estimate(LOG.assign(**codes), features=list(codes), engine="auto").fit.engine == "laplace"
