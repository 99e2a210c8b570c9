"""Checks for tables that were filtered before they arrived, and for policies judged on selective labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selbias_checks.errors import InputError, MissingDependencyError, SelbiasError, SourceError
from selbias_checks.version import __version__ as __version__

if TYPE_CHECKING:
    from selbias_checks.baseline.detect import detect_new_selection_bias
    from selbias_checks.baseline.result import BaselineResult
    from selbias_checks.baseline.stored import Baseline, learn_baseline
    from selbias_checks.labels.estimate import estimate_failure_rate
    from selbias_checks.labels.result import FailureRateResult
    from selbias_checks.regions.base import Region
    from selbias_checks.regions.boundary import Boundary
    from selbias_checks.regions.reading import parse_region
    from selbias_checks.selection.detect import detect_selection_bias
    from selbias_checks.selection.result import SelectionResult
    from selbias_checks.selection.suggest import suggest_known_boundaries

__all__ = [
    "Baseline",
    "BaselineResult",
    "Boundary",
    "FailureRateResult",
    "InputError",
    "MissingDependencyError",
    "Region",
    "SelbiasError",
    "SelectionResult",
    "SourceError",
    "detect_new_selection_bias",
    "detect_selection_bias",
    "estimate_failure_rate",
    "learn_baseline",
    "parse_region",
    "suggest_known_boundaries",
]

# Imported on first use, so that `import selbias_checks` does not load the numerical stack.
_HOMES = {
    "Baseline": "baseline.stored",
    "BaselineResult": "baseline.result",
    "Boundary": "regions.boundary",
    "FailureRateResult": "labels.result",
    "Region": "regions.base",
    "SelectionResult": "selection.result",
    "detect_new_selection_bias": "baseline.detect",
    "detect_selection_bias": "selection.detect",
    "estimate_failure_rate": "labels.estimate",
    "learn_baseline": "baseline.stored",
    "parse_region": "regions.reading",
    "suggest_known_boundaries": "selection.suggest",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
