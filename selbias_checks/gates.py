"""The checks as the adapters see them. Nothing here loads the numerical stack before a check runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.new_selection.options import REFERENCES, BaselineOptions
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.options import Options
from selbias_checks.results import Progress, Result
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import SelectionResult


@dataclass(frozen=True)
class Gate:
    result_type: type[Result]
    run: Callable[[Any, Any, Progress | None], Result]
    """Takes a table, the options and a listener."""
    needs_one_of: tuple[str, ...] = ()
    """Optional in the core, but a suite or schema with none of them could never pass."""

    @property
    def options_type(self) -> type[Options]:
        return self.result_type.options_type

    def options(self, given: Mapping[str, Any]) -> Options:
        options = self.options_type.create(given)
        if self.needs_one_of and all(getattr(options, name) is None for name in self.needs_one_of):
            first, *others = self.needs_one_of
            raise InputError(f"{', or else '.join([f'{first} is required', *others])}.")
        return options


def _run_selection(table: Any, options: SelectionOptions, progress: Progress | None) -> Result:
    from selbias_checks.selection.detect import run_selection

    return run_selection(table, options, progress)


def _run_new_selection(table: Any, options: BaselineOptions, progress: Progress | None) -> Result:
    from selbias_checks.new_selection.detect import compare_with_options

    return compare_with_options(table, None, options, progress)


def _run_failure_rate(table: Any, options: FailureRateOptions, progress: Progress | None) -> Result:
    from selbias_checks.failure_rate.estimate import estimate_with_options

    return estimate_with_options(table, options, progress)


SELECTION = Gate(SelectionResult, _run_selection)
NEW_SELECTION = Gate(BaselineResult, _run_new_selection, needs_one_of=REFERENCES)
FAILURE_RATE = Gate(FailureRateResult, _run_failure_rate, needs_one_of=("threshold", "max_difference"))

BY_CHECK = {gate.result_type.check: gate for gate in (SELECTION, NEW_SELECTION, FAILURE_RATE)}
