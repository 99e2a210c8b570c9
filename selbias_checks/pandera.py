"""The checks for Pandera. Importing this module also makes their names known to models and to stored schemas."""

import copy
import json
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import metadata
from itertools import pairwise, takewhile
from types import FrameType
from typing import Any, NoReturn

import narwhals as nw
import pandas as pd

from selbias_checks.errors import MissingDependencyError, SelbiasError
from selbias_checks.gates import FAILURE_RATE, NEW_SELECTION, SELECTION, Gate
from selbias_checks.report.words import one_line
from selbias_checks.results import Result
from selbias_checks.stored_options import run_stored, stored_options

try:
    from pandera.api.base.checks import CheckResult
    from pandera.api.base.schema import BaseSchema
    from pandera.api.checks import Check
    from pandera.errors import SchemaDefinitionError, SchemaError, SchemaErrors, SchemaWarning
except ImportError:
    raise MissingDependencyError.for_extra("Pandera", "pandera") from None

__all__ = ["collect_results", "decision_failure_rate_below", "no_linear_selection_bias", "no_new_selection_bias"]

_PANDERA_KEYWORDS = ("raise_warning", "name", "title", "description", "error")

_IN_MEMORY = "<a frame in memory>"
"""What a result or a stored schema has for an upstream frame. Such a schema then fails, for want of that file."""

_collectors: ContextVar[tuple[list[Result], ...]] = ContextVar("selbias_collectors", default=())


def no_linear_selection_bias(columns: Any = None, **options: Any) -> Check:
    """A check that fails when rows are missing beyond a linear boundary in `columns`.

    It takes the other options of `selbias_checks.detect_selection_bias`, and Pandera's `raise_warning`, `name`,
    `title`, `description` and `error`. Give it to the schema, not to a column.

    Returns:
        A Pandera check. `collect_results` gives the results of its runs.
    """
    return _GateCheck(SELECTION, {"columns": columns, **options})


def no_new_selection_bias(baseline: str | os.PathLike[str] | None = None, **options: Any) -> Check:
    """A check that fails when a kind of row is missing that earlier batches, or the upstream table, held.

    It takes one reference: `batch_by`, the path of a `baseline` file, or `upstream`, a path or a frame. It takes the
    other options of `selbias_checks.detect_new_selection_bias`, and Pandera's `raise_warning`, `name`, `title`,
    `description` and `error`. Give it to the schema, not to a column.

    Returns:
        A Pandera check. `collect_results` gives the results of its runs.
    """
    upstream = options.get("upstream")
    if isinstance(upstream, str | os.PathLike | None):
        return _GateCheck(NEW_SELECTION, {"baseline": baseline, **options})
    return _GateCheck(NEW_SELECTION, {"baseline": baseline, **options, "upstream": _IN_MEMORY}, upstream)


def decision_failure_rate_below(threshold: float | None = None, **options: Any) -> Check:
    """A check that passes when a policy's failure rate, over labelled and unlabelled cases, is below `threshold`.

    It takes the options of `selbias_checks.estimate_failure_rate`, and Pandera's `raise_warning`, `name`, `title`,
    `description` and `error`. Give it to the schema, not to a column.

    Returns:
        A Pandera check. `collect_results` gives the results of its runs.
    """
    return _GateCheck(FAILURE_RATE, {"threshold": threshold, **options})


@contextmanager
def collect_results() -> Iterator[list[Result]]:
    """A list that gains the result of each check that this thread or task runs inside the block, passed or not."""
    results: list[Result] = []
    token = _collectors.set((*_collectors.get(), results))
    try:
        yield results
    finally:
        _collectors.reset(token)


class _Shared:
    """Holds a frame for a check. Pandera copies and compares checks, and a frame should have neither done to it."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def __deepcopy__(self, memo: Any) -> "_Shared":
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Shared) and self.frame is other.frame


class _GateCheck(Check):
    """Pandera's check functions can return only truth values, so this class takes over the call to say more."""

    def __init__(self, gate: Gate, keywords: dict[str, Any], upstream: Any = None) -> None:
        own = {name: keywords.pop(name) for name in _PANDERA_KEYWORDS if name in keywords}
        self._gate, self._upstream = gate, _Shared(upstream)
        # Every option is stored, so that a saved schema keeps its meaning if a default changes.
        super().__init__(gate.run, statistics=stored_options(gate, keywords), **{"name": self.registry_name, **own})

    @property
    def registry_name(self) -> str:
        return self._gate.result_type.check

    def __call__(self, check_obj: Any, column: str | None = None) -> CheckResult:
        table = nw.to_native(check_obj, pass_through=True)
        if column not in (None, "*") or isinstance(table, pd.Series):
            raise _Refusal(f"{self.registry_name} examines a whole table. Give it to the schema's checks.")
        schema = _calling_schema(self, sys._getframe(1))
        if _drops_rows(schema):
            table = _rows_kept(schema, table)
        try:
            result = run_stored(self._gate, table, self.statistics or {}, self._upstream.frame)
        except SelbiasError as error:
            return self._fail(check_obj, schema, self._message(f"could not run: {error}"), {"error": str(error)})
        for results in _collectors.get():
            results.append(result)
        if not result.passed:
            if not self.raise_warning:
                return self._fail(check_obj, schema, self._message(one_line(result)), result.to_dict())
            warnings.warn(self._message(one_line(result)), SchemaWarning, stacklevel=2)
        return _outcome(check_obj, True)

    def _message(self, finding: str) -> str:
        return f"{self.error or self.name}: {finding}"

    def _fail(self, check_obj: Any, schema: Any, message: str, details: dict[str, Any]) -> CheckResult:
        """Stop validation, in the most readable way that the back end has."""
        # One string, not a table: `drop_invalid_rows` would take a table for rows to drop, and then pass.
        case = json.dumps({name: details[name] for name in ("verdict", "reason") if name in details} | details)
        if isinstance(check_obj, pd.DataFrame):
            raise SchemaError(None, None, message, failure_cases=case)
        on_spark = type(nw.to_native(check_obj, pass_through=True)).__module__.startswith("pyspark.")
        if on_spark or self.raise_warning or getattr(schema, "drop_invalid_rows", False):
            raise FailedCheckError(None, None, message, failure_cases=case)
        # They show any other raised error as a crash of the check, with a traceback.
        outcome = _outcome(check_obj, False)
        if (polars := sys.modules.get("polars")) and isinstance(check_obj, polars.LazyFrame):
            return outcome._replace(failure_cases=polars.LazyFrame({"failure_case": [message]}))
        if isinstance(check_obj, nw.LazyFrame | nw.DataFrame) and check_obj.implementation.name in ("POLARS", "PANDAS"):
            cases = nw.from_dict({"failure_case": [message]}, backend=check_obj.implementation)
            return outcome._replace(failure_cases=cases)
        return outcome


class FailedCheckError(SchemaError, SchemaDefinitionError):
    """A failure, where Pandera would let the table through on any error but a `SchemaDefinitionError`."""


class _Refusal(Exception):
    """Gets a `SchemaDefinitionError` out of a check.

    Pandera catches most exceptions there, and with `drop_invalid_rows` or on Spark then returns the table. Its
    handlers all begin by reading `args`, so the error is raised from that.
    """

    @property
    def args(self) -> NoReturn:  # type: ignore[override]
        raise SchemaDefinitionError(str(self)) from None


def _calling_schema(check: Check, caller: FrameType) -> Any:
    """The schema under validation, or None if the check was called by itself.

    Pandera hands a check neither its schema nor word that the table is one partition of many. Both are read from the
    call stack, by no private name. If the stack shows no schema, the check refuses to run.
    """
    frames = [frame for frame, _ in traceback.walk_stack(caller)]
    inside = list(takewhile(lambda frame: _module(frame).startswith("pandera."), frames))
    if not inside:
        return None
    for frame, outer in pairwise(frames):
        # A Dask task that validates a whole frame enters Pandera by a public method.
        is_inner = _module(frame).startswith("pandera.api.") and frame.f_code.co_name not in ("validate", "__call__")
        if is_inner and _module(outer).startswith("dask."):
            raise _Refusal(
                f"{check.name} examines a whole table, and Pandera hands it one Dask partition at a time. "
                "Validate frame.compute(), or a sample of the columns that the check needs."
            )
    for value in (value for frame in inside for value in frame.f_locals.values()):
        if isinstance(value, BaseSchema) and any(each is check for each in value.checks):
            return value
    raise _Refusal(
        f"{check.name} cannot find its schema in Pandera {metadata.version('pandera')}, so it cannot tell which rows "
        "validation would drop. Upgrade selbias-checks, or install an earlier Pandera."
    )


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _drops_rows(schema: Any) -> bool:
    parts = [schema, *getattr(schema, "columns", {}).values(), getattr(schema, "index", None)]
    return any(getattr(part, "drop_invalid_rows", False) for part in parts)


def _rows_kept(schema: Any, table: Any) -> Any:
    """The rows that validation will return. Pandera drops the invalid ones only after every check has run."""
    rest = copy.deepcopy(schema)
    for part in (rest, *rest.columns.values()):
        part.checks = [check for check in part.checks if not (isinstance(check, _GateCheck) or check.raise_warning)]
        part.parsers = []  # They have run on `table` already.
    try:
        return rest.validate(table, lazy=True)
    except SchemaErrors:
        return table  # Dropping rows cannot mend it, so Pandera raises and returns nothing.


def _outcome(check_obj: Any, passed: bool) -> CheckResult:
    """A bare verdict, in the form that the table's back end expects."""
    return Check(lambda _: passed)(check_obj)


# What `register_check_method` does, except that options are then validated when a model or a stored schema is read.
Check.REGISTERED_CUSTOM_CHECKS.update(
    {check.__name__: check for check in (no_linear_selection_bias, no_new_selection_bias, decision_failure_rate_below)}
)
