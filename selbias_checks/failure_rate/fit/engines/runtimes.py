"""Running a Stan program: through cmdstanpy where CmdStan is installed, or else through stanli."""

import dataclasses
import importlib.metadata
import threading
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from selbias_checks.errors import MissingDependencyError, SelbiasError
from selbias_checks.failure_rate.fit.engines import cmdstan
from selbias_checks.results import Progress

CHAINS = 4  # Stan's default, which the limits on R-hat assume.

GET_CMDSTAN = (
    "To get CmdStan, run `conda install -c conda-forge cmdstan` or `python -m cmdstanpy.install_cmdstan`. "
    "If it is installed elsewhere, set CMDSTAN to its folder."
)

_STANLI_COMPILER = threading.Lock()


@dataclass(frozen=True)
class RuntimeStatus:
    name: str
    available: bool
    detail: str
    """Its version and place, or how to get it."""


@dataclass(frozen=True)
class Settings:
    warmup: int
    samples: int
    """For each chain."""
    target_acceptance: float


@dataclass(frozen=True)
class Job:
    program: str
    data: dict[str, Any]
    variables: list[str]
    """Those to return and to diagnose."""
    seed: int
    settings: Settings


@dataclass(frozen=True)
class Run:
    runtime: Literal["cmdstanpy", "stanli"]
    draws: dict[str, NDArray[np.float64]]
    """One draw in each row."""
    r_hat: float
    effective_sample_size: float
    """Both are NaN where a chain never moved."""
    divergences: int
    notes: tuple[str, ...] = ()


def stan_runtimes() -> tuple[RuntimeStatus, ...]:
    """Each runtime, in order of preference: the first that is available runs."""
    try:
        home, version = cmdstan.locate()
        first = RuntimeStatus(
            "cmdstanpy", True, f"CmdStan {version} in {home}; compiled models are kept in {cmdstan.cache_folder()}."
        )
    except cmdstan.Unusable as problem:
        first = RuntimeStatus("cmdstanpy", False, f"{problem} {GET_CMDSTAN}")
    try:
        _import_stanli()
        second = RuntimeStatus("stanli", True, f"stanli {importlib.metadata.version('stanli')}; it needs no compiler.")
    except MissingDependencyError as problem:
        second = RuntimeStatus("stanli", False, str(problem))
    return first, second


def programs() -> Path:
    return Path(str(resources.files("selbias_stan")))


def run(job: Job, progress: Progress) -> Run:
    """A CmdStan that is there but does not work leaves a note, and stanli runs in its place."""
    notes: tuple[str, ...] = ()
    try:
        home, _ = cmdstan.locate()
        progress("Sampling with CmdStan, which compiles the model on its first use")
        request = {**dataclasses.asdict(job), "chains": CHAINS}
        return Run("cmdstanpy", **cmdstan.sample(home, programs(), request))
    except cmdstan.NotInstalled:
        pass
    except cmdstan.Unusable as problem:
        notes = (f"stanli ran in place of CmdStan. {problem}",)
    progress("Sampling with stanli")
    return dataclasses.replace(_run_stanli(job), notes=notes)


def _import_stanli() -> Any:
    try:
        import stanli
    except (ImportError, OSError) as error:
        raise MissingDependencyError(
            f'stanli could not be loaded ({error}). Reinstall it, install CmdStan, or use engine="laplace".'
        ) from error
    return stanli


def _run_stanli(job: Job) -> Run:
    stanli = _import_stanli()
    try:
        with _STANLI_COMPILER:
            program = stanli.Model(stan_file=str(programs() / f"{job.program}.stan"), data=job.data, seed=job.seed)
        fit = program.sample(
            chains=CHAINS,
            seed=job.seed,
            warmup=job.settings.warmup,
            samples=job.settings.samples,
            delta=job.settings.target_acceptance,
            refresh=0,
        )
    except RuntimeError as error:
        raise SelbiasError(f'Stan could not sample ({error}). Try engine="laplace".') from error
    summary = fit.summary(job.variables)
    draws = {name: fit[name] for name in job.variables}
    return Run("stanli", draws, float(summary.r_hat.max()), float(summary.ess_bulk.min()), int(fit.divergences.sum()))
