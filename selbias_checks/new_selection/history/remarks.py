"""What the history check has to say besides its findings: smaller losses, earlier ones, and its blind spots."""

from collections.abc import Iterator, Sequence

import numpy as np

from selbias_checks.new_selection.batch import MAX_VALUES
from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.counted import Tally
from selbias_checks.new_selection.history.lineup import Lineup
from selbias_checks.new_selection.history.shortfall import MIN_ROWS, SHARES_OF_ALPHA, Shortfall, Test
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Unwatched
from selbias_checks.new_selection.search.features import Codes, Mask
from selbias_checks.wording import listed, rough_percent

_MAX_SHOWN = 3
"""Of each sort of remark. The largest come first, and the rest are mostly the same rows seen through other columns."""


def short_by(subject: str, lost: float, expected: float, limit: str, most: float = 1.0) -> str:
    """`limit` names what allows the loss, and `most` is the share that it allows."""
    which = f"which {limit} allows" if lost <= most * expected else f"which is not clearly more than {limit} allows"
    return f"{subject} {rough_percent(lost / expected)} short of the usual {expected:,.0f}, {which}."


def under_the_limit(shortfalls: Sequence[Shortfall], options: BaselineOptions, holiday: bool) -> list[str]:
    """On the largest significant losses that do not fail the check."""
    found = [
        (short.fitted.lost[n] / short.kinds.parts[-1], short, n)
        for short in shortfalls
        for n in np.flatnonzero(short.significant & ~short.large & (short.fitted.expected[-1] >= MIN_ROWS))
    ]
    remarks = []
    for lost, short, n in sorted(found, key=lambda each: -each[0] / len(each[1].kinds.columns))[:_MAX_SHOWN]:
        expected = short.fitted.expected[-1, n] / short.kinds.parts[-1]
        rule = short.kinds.only(np.array([n])).region or f"one value of {short.kinds.columns[0]}"
        if short.fitted.is_beyond(most := short.kinds.limit)[n]:
            limit, most = "a holiday" if holiday else "`min_lost_fraction`", 1.0
        else:
            limit = "`max_loss`" if most == options.max_loss else "the limit for a range"
        remarks.append(short_by(f"Rows with {rule} are", lost, expected, limit, most))
    return remarks


def earlier_losses(lineup: Lineup, test: Test, out: Mask) -> Iterator[str]:
    """On the earlier batches that are short as a whole or of a counted kind, unless that is accepted or found."""
    comparison, options, names = lineup.comparison, lineup.options, np.array([b.name for b in lineup.case.batches])
    found = []
    if options.volume:
        found.append((np.inf, "rows as a whole", np.array([_is_small(lineup, n) for n in range(len(names))])))
    for kinds in test.counted:
        if (lacking := test.earlier_losses(kinds)).any() and (kinds.codes >= 0).any():
            lacking &= kinds.outside(out, comparison).mean(axis=0) > 1 / 2
            for n in np.flatnonzero(lacking.any(axis=0))[:_MAX_SHOWN]:
                if region := kinds.only(np.array([n])).region:
                    found.append((np.ptp(kinds.counts[:, n] / kinds.parts), f"rows with {region}", lacking[:, n]))
    told = np.zeros(len(names), bool)
    for _, rows, batches in sorted(found, key=lambda each: -each[0]):
        if (batches & ~told).any():
            which = listed(names[batches], _MAX_SHOWN)
            yield f"Earlier batches are short of {rows}: {which}. Give `recheck` to fail on such a loss."
            told |= batches


def _is_small(lineup: Lineup, batch: int) -> bool:
    rhythm, options = lineup.rhythm, lineup.options
    is_low = rhythm.rows[batch] < (1 - options.max_loss) * rhythm.usual_rows[batch]
    if not is_low or not rhythm.taught[0] < batch < len(rhythm.rows) - 1 or not rhythm.ordinary[batch]:
        return False
    fitted = rhythm.up_to(batch).volume(options.max_loss)
    p_value = fitted.p_values(fitted.surprise(), 0)[0] / SHARES_OF_ALPHA["volume"]
    return bool(fitted.is_beyond(options.max_loss)[0] and fitted.lost[0] > MIN_ROWS and p_value < options.alpha)


def uncounted(comparison: Comparison) -> Iterator[str]:
    if names := [name for name in comparison.batches[-1].too_many if name not in comparison.skipped]:
        yield f"With over {MAX_VALUES:,} values, these columns are sampled and not counted: {', '.join(names)}."


def unwatched(
    tallies: Sequence[Tally], watched: Sequence[Codes], comparison: Comparison, examples: bool
) -> dict[str, Unwatched]:
    """By column, the values whose absence would not fail the check."""
    found = {}
    for tally, shown in zip(tallies, watched, strict=True):
        rows = (tally.counts / tally.parts[:, None])[:-1].sum(axis=0)
        rows[shown] = 0
        if tally.measured or not rows.any() or (np.count_nonzero(tally.counts, axis=0) < 2).all():
            continue
        largest = [n for n in np.argsort(-rows, kind="stable")[:_MAX_SHOWN] if rows[n] and examples]
        found[tally.column] = Unwatched(
            values=int(np.count_nonzero(rows)),
            share=float(rows.sum() / comparison.rows[:-1].sum()),
            largest=tuple(str(label) for n in largest for label in tally.labels(np.array([n]))[:1]),
        )
    return found
