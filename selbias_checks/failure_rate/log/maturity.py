"""Which cases are old enough for their outcomes to be known."""

import datetime

import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.tables.filters import NEVER, Compare, Filter, Moment, Sum
from selbias_checks.tables.types.columns import ColumnType, Storage
from selbias_checks.tables.types.text import Form


def mature_rows(ages: pd.Series, column: ColumnType, horizon: float | str) -> tuple[Filter, list[str]]:
    """The filter, which no case without an age meets, and notes.

    `horizon` is as the options hold it: a number, "365 days" or a date as text.
    """
    name = str(ages.name)
    duration = isinstance(horizon, str) and horizon.endswith(" days")
    if ages.isna().all():
        return NEVER, []
    if column.storage is Storage.DURATION or (column.notation and column.notation.form is Form.DURATION):
        if not duration:
            raise _mismatch(name, "durations", 'a duration such as "365 days"', horizon)
        return Compare(Sum({name: 1.0}), ">=", _span(horizon).total_seconds()), []
    if column.kind == "number":
        if isinstance(horizon, str):
            raise _mismatch(name, "numbers", "a number in the same unit", horizon)
        return Compare(Sum({name: 1.0}), ">=", horizon), []
    if column.kind != "date":
        raise InputError(f"Column {name!r} is the outcome_age, so it must hold numbers, dates or durations.")
    if not isinstance(horizon, str):
        raise _mismatch(name, "dates", 'the last date that is old enough, or a duration such as "365 days"', horizon)
    if not duration:
        return Compare(Moment(name), "<=", datetime.datetime.fromisoformat(horizon)), []
    # The log was drawn no earlier than its latest case, so this counts no case as older than it is.
    note = f"Ages are counted up to {ages.max():%Y-%m-%d}, the latest date read from {name!r}."
    return Compare(Moment(name), "<=", (ages.max() - _span(horizon)).to_pydatetime()), [note]


def _span(horizon: float | str) -> pd.Timedelta:
    try:
        return pd.Timedelta(days=float(str(horizon).removesuffix(" days")))
    except (OverflowError, ValueError):
        raise InputError(f"horizon={horizon!r} is too long.") from None


def _mismatch(name: str, holds: str, wanted: str, horizon: float | str) -> InputError:
    return InputError(f"Column {name!r} holds {holds}, so horizon must be {wanted}; got {horizon!r}.")
