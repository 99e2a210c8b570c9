"""Failure rates by the date of each case. Open cases that are recorded as successes show as a fall in the newest."""

import pandas as pd
from scipy.special import bdtr

from selbias_checks.failure_rate.fields import Vintage, Vintages
from selbias_checks.failure_rate.log.cases import Mask

MIN_DATED_SHARE = 0.9
"""Of the known outcomes. A date that fewer have, such as that of a default, is no date of the case."""
MAX_SPAN = pd.Timedelta(days=25 * 365)
"""Of the middle nine tenths of the dates. Those that spread further are dates of birth."""
NEWEST_SHARES = (0.05, 0.1, 0.2, 0.4)
"""Of the known outcomes, each compared with the oldest half, since failures may take days to show or years."""
USUAL_FALL = 2 / 3
"""The newest cases may fail this many times as often as the oldest for ordinary reasons, such as a better economy."""
ALPHA = 0.001
"""The chance of an alarm at that fall, for each date column."""
MAX_VINTAGES = 20
"""The rows that a report's table shows."""


def vintages(dates: pd.DataFrame, accepted: Mask, labelled: Mask, failed: Mask) -> Vintages | None:
    """By the column of `dates` whose newest cases most clearly fail too seldom, or else by the first that suits."""
    p_values = {
        str(name): _fall_p_value(column[labelled], failed[labelled])
        for name, column in dates.items()
        if _dates_the_cases(column[labelled])
    }
    if not p_values:
        return None
    falling = [name for name in sorted(p_values, key=p_values.__getitem__) if p_values[name] < ALPHA]
    column = (falling or list(p_values))[0]
    return Vintages(
        column=column, newest_fall=bool(falling), periods=_periods(dates[column], accepted, labelled, failed)
    )


def _dates_the_cases(dates: pd.Series) -> bool:
    if not len(dates) or dates.notna().mean() < MIN_DATED_SHARE:
        return False
    first, last = dates.quantile([0.05, 0.95], interpolation="nearest")
    return bool(pd.Timedelta(0) < last - first <= MAX_SPAN)


def _fall_p_value(dates: pd.Series, failed: Mask) -> float:
    """Given the failures of the newest and the oldest together, that so few are among the newest."""
    old = (dates <= dates.quantile(0.5, interpolation="lower")).to_numpy()
    p_values = []
    for share in NEWEST_SHARES:
        new = (dates >= dates.quantile(1 - share, interpolation="higher")).to_numpy() & ~old
        expected = USUAL_FALL * new.sum() / (USUAL_FALL * new.sum() + old.sum())
        p_values.append(bdtr(failed[new].sum(), failed[new | old].sum(), expected))
    return float(min(p_values) * len(p_values))


def _periods(dates: pd.Series, accepted: Mask, labelled: Mask, failed: Mask) -> tuple[Vintage, ...]:
    """The newest, in the finest of days, months, quarters and years that covers all."""
    counts = pd.DataFrame({"accepted": accepted, "outcomes": labelled, "failures": failed})[accepted]
    days = pd.DatetimeIndex(dates[accepted])
    for unit in "DMQY":
        periods = days.to_period(unit)
        if periods.nunique() <= MAX_VINTAGES:
            break
    sums = counts.groupby(periods).sum().tail(MAX_VINTAGES)
    rows = zip(sums.index, sums.to_numpy().tolist(), strict=True)
    return tuple(Vintage(period=str(period), **dict(zip(sums.columns, row, strict=True))) for period, row in rows)
