"""Which cases are old enough for their outcomes to be known."""

import datetime
from dataclasses import dataclass

import pandas as pd

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.cases import Mask
from selbias_checks.tables.filters import Compare, Filter, Moment, Sum
from selbias_checks.tables.frames import FrameTable


@dataclass(frozen=True)
class Maturity:
    """A case with no age is not known to be old enough."""

    mature: Mask
    where: Filter | None
    """The same for the whole table. None for a column of durations, which only a frame can compare."""
    note: str | None = None


def read_maturity(ages: pd.Series, horizon: float | str) -> Maturity:
    """`horizon` is as the options hold it: a number, "365 days" or a date as text."""
    name, table, note = str(ages.name), FrameTable(ages.to_frame()), None
    duration = isinstance(horizon, str) and horizon.endswith(" days")
    if ages.dtype.kind == "m" or isinstance(next(iter(ages.dropna()[:1]), None), datetime.timedelta):
        if not duration:
            raise _mismatch(name, "durations", 'a duration such as "365 days"', horizon)
        return Maturity((pd.to_timedelta(ages) >= _span(horizon)).to_numpy(bool, na_value=False), None)
    if table.kinds[name] == "number":
        if isinstance(horizon, str) and ages.notna().any():
            raise _mismatch(name, "numbers", "a number in the same unit", horizon)
        where = Compare(Sum({name: 1.0}), ">=", 0.0 if isinstance(horizon, str) else horizon)
    elif table.kinds[name] != "date":
        raise InputError(f"Column {name!r} is the outcome_age, so it must hold numbers, dates or durations.")
    elif not isinstance(horizon, str):
        raise _mismatch(name, "dates", 'the last date that is old enough, or a duration such as "365 days"', horizon)
    elif duration and ages.notna().any():
        # The log was drawn no earlier than its latest case, so this counts no case as older than it is.
        where = Compare(Moment(name), "<=", (ages.max() - _span(horizon)).to_pydatetime())
        note = f"Ages are counted up to {ages.max():%Y-%m-%d}, the latest date read from {name!r}."
    else:
        where = Compare(Moment(name), "<=", datetime.datetime.fromisoformat("1970-01-01" if duration else horizon))
    return Maturity(table.mask(where), where, note)


def _span(horizon: float | str) -> pd.Timedelta:
    try:
        return pd.Timedelta(days=float(str(horizon).removesuffix(" days")))
    except (OverflowError, ValueError):
        raise InputError(f"horizon={horizon!r} is too long.") from None


def _mismatch(name: str, holds: str, wanted: str, horizon: float | str) -> InputError:
    return InputError(f"Column {name!r} holds {holds}, so horizon must be {wanted}; got {horizon!r}.")
