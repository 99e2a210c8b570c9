"""Checks for tables that were filtered before they arrived, and for policies judged on selective labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selbias_checks.errors import InputError, MissingDependencyError, SelbiasError, SourceError
from selbias_checks.version import __version__ as __version__

if TYPE_CHECKING:
    from selbias_checks.failure_rate.estimate import estimate_failure_rate
    from selbias_checks.failure_rate.result import FailureRateResult
    from selbias_checks.new_selection.baseline.stored import Baseline, learn_baseline
    from selbias_checks.new_selection.detect import detect_new_selection_bias
    from selbias_checks.new_selection.history.backtest import backtest
    from selbias_checks.new_selection.result import BacktestResult, BaselineResult
    from selbias_checks.regions.base import Region
    from selbias_checks.regions.boundary import Boundary
    from selbias_checks.regions.reading import parse_region
    from selbias_checks.selection.detect import detect_selection_bias
    from selbias_checks.selection.result import SelectionResult
    from selbias_checks.selection.suggest.rules import suggest_known_boundaries
    from selbias_checks.tables.database import open_table
    from selbias_checks.tables.sources import read_table

__all__ = [
    "BacktestResult",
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
    "backtest",
    "detect_new_selection_bias",
    "detect_selection_bias",
    "estimate_failure_rate",
    "learn_baseline",
    "open_table",
    "parse_region",
    "read_table",
    "suggest_known_boundaries",
]

# Imported on first use, so that `import selbias_checks` does not load the numerical stack.
_HOMES = {
    "BacktestResult": "new_selection.result",
    "backtest": "new_selection.history.backtest",
    "Baseline": "new_selection.baseline.stored",
    "BaselineResult": "new_selection.result",
    "Boundary": "regions.boundary",
    "FailureRateResult": "failure_rate.result",
    "Region": "regions.base",
    "SelectionResult": "selection.result",
    "detect_new_selection_bias": "new_selection.detect",
    "detect_selection_bias": "selection.detect",
    "estimate_failure_rate": "failure_rate.estimate",
    "learn_baseline": "new_selection.baseline.stored",
    "open_table": "tables.database",
    "parse_region": "regions.reading",
    "read_table": "tables.sources",
    "suggest_known_boundaries": "selection.suggest.rules",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
