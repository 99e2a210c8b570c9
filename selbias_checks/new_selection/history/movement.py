"""The columns whose values belong to the batch and not to the row: dates, counters, versions, the weather."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.search.columns import CodedColumn, Floats, Scale

MOVES = "moves with the batch"

_MOST_ROWS = 0.5

_ENDS = 0.02
"""A batch's range leaves out this share of its rows at each end, which may be strays."""

_COMMON_ROWS = 30
"""In two batches. A rarer label comes and goes by chance."""


def moves(column: CodedColumn, comparison: Comparison, cycle: int) -> bool:
    """Whether most rows usually change value within a cycle, or the values of one batch never mix with the next's.

    A counter may rise slowly, so a number also moves if most of its values leave their range within half the history.
    """
    *earlier, now = comparison.by_batch(column.values)
    if column.kind == Scale.DATE and len(earlier) == 1:
        earlier.append(now)
    lag = cycle if len(earlier) > cycle + 1 else 1
    if not (steps := _apart(earlier, lag)) or column.kind == Scale.OPAQUE:
        return False
    if column.kind in (Scale.LABEL, Scale.FLAG):
        return _usually([_relabelled(*step) for step in steps])
    slow = _apart(earlier, len(earlier) // 2) if column.kind == Scale.NUMBER else []
    leaves = any(_usually([_beyond(*step) for step in each]) for each in (steps, slow) if each)
    return leaves or _never_mix([part for part in earlier if len(part)], now)


def days_of_month(columns: Mapping[str, CodedColumn], dates: CodedColumn) -> list[str]:
    """The columns that hold the day of the month of these dates, and so lack the days that a short month lacks."""
    days = dates.series().dt.day.to_numpy()
    return [name for name, c in columns.items() if c.kind == Scale.NUMBER and np.mean(c.values == days) > _MOST_ROWS]


def rows_a_unit(values: Floats, comparison: Comparison) -> float:
    """How many rows move as one, where most values belong to one batch and repeat in it, as a shop's takings do."""
    codes = pd.factorize(values)[0] + 1
    rows, first, second = (np.bincount(codes, comparison.batch**n)[1:] for n in range(3))
    # A heap in the judged batch says nothing of the units, and must not hide a loss.
    earlier = np.bincount(codes, ~comparison.current)[1:]
    own = earlier[rows * second == first**2]  # The batches of their rows do not vary.
    return float(own @ own / own.sum()) if own.sum() > _MOST_ROWS * earlier.sum() else 1.0


def ranges(batches: Sequence[Floats]) -> Floats:
    """Each batch's low and high end; NaN for an empty one."""
    ordered = (np.sort(part) if len(part) else np.full(1, np.nan) for part in batches)
    return np.array([part[[(stray := round(_ENDS * (len(part) - 1))), -1 - stray]] for part in ordered])


def _apart(batches: Sequence[Floats], lag: int) -> list[tuple[Floats, Floats]]:
    return [(one, other) for one, other in zip(batches, batches[lag:], strict=False) if len(one) and len(other)]


def _usually(shares: Sequence[float]) -> bool:
    return bool(np.quantile(shares, 0.5, method="lower") > _MOST_ROWS)


def _relabelled(before: Floats, after: Floats) -> float:
    """The least share of the rows that must change label to turn one batch into the other."""
    length = int(max(before.max(), after.max())) + 2
    one, other = (np.bincount(part.astype(int) + 1, minlength=length) for part in (before, after))
    return float(abs(one / len(before) - other / len(after))[one + other >= _COMMON_ROWS].sum() / 2)


def _beyond(before: Floats, after: Floats) -> float:
    ((low, high),) = ranges([before])
    return float(np.mean((after < low) | (after > high)))


def _never_mix(batches: Sequence[Floats], now: Floats) -> bool:
    """As the month or the year, which keeps one value for many batches and then has another."""
    low, high = np.array([(part.min(), part.max()) for part in (*batches, now) if len(part)]).T
    return bool(low.min() < high.max() and ((low[1:] >= high[:-1]) | (high[1:] <= low[:-1])).all())
