"""Findings about the batch as a whole: far too few rows, old rows, and a column's rows all gone."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from selbias_checks.new_selection.batch import Batch, named
from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.concealing import HASHED
from selbias_checks.new_selection.history.forecast import THINNED
from selbias_checks.new_selection.history.movement import ranges
from selbias_checks.new_selection.history.situation import Situation
from selbias_checks.new_selection.result import Loss, LossKind
from selbias_checks.new_selection.search.columns import RARE, Scale
from selbias_checks.new_selection.sizes import Found, spread
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import IsNull, Not

_MIN_IN_PLAY = 0.05
"""With less of the batch outside the findings and known regions, the rest says nothing of its size."""

_HELD = 0.5
"""The table holds an earlier batch if it has this much of that batch's rows within that batch's range."""

_BEYOND = 0.25
"""It holds more than that batch if this share of its rows lies elsewhere."""

_TELLING_COUNTS = 20
"""So many counts that usually change do not all stay the same by chance."""


def too_small(situation: Situation, region: Region | None, notes: list[str]) -> Loss | None:
    """The rows that no finding or known region explains, if the batch is far under its usual size without them."""
    fitted, rows, (in_play, _) = situation.volume, situation.comparison.rows, situation.in_play
    if not situation.options.volume or in_play < _MIN_IN_PLAY:
        return None
    full, usual = situation.full_rows, float(fitted.share[0])
    p_value = math.exp(-fitted.surprise(full, 1.0)[0])
    if full > THINNED * fitted.least[0] or p_value >= situation.options.alpha:
        return None
    if full > (1 - situation.options.material_fraction) * usual:
        return None
    run = situation.run(rows[:-1], fitted, 0, full / usual)
    if run.old and full:
        notes.append(f"Batches have been far smaller since {run.since}, and no longer fail the check.")
        return None
    return _whole_batch("volume", situation, region, usual - full, p_value, "the batch as a whole", run.since)


def is_short(situation: Situation, share: float) -> bool:
    """Whether the batch's size bears out that this share of its rows is gone, and has not just changed."""
    return situation.options.volume and bool(situation.full_rows <= (1 - share / 2) * situation.volume.share[0])


def emptied_columns(situation: Situation) -> Iterator[Found]:
    """Of the columns with no values, report those that should have some, or find that their rows are what is gone."""
    comparison = situation.comparison
    sizes = comparison.count(np.ones(len(situation.out), bool))
    is_plainly_short = situation.volume.surprise(situation.full_rows, 1.0)[0] > -math.log(situation.options.alpha)
    for name, kind in comparison.empty.items():
        filled = ~np.isnan(comparison.columns[name].values)
        fitted = situation.forecast(comparison.count(filled)[:-1, None], sizes[:-1])
        share, left = float(fitted.share[0]), float((filled & ~situation.out)[~comparison.current].mean())
        in_play = left / filled[~comparison.current].mean()
        p_value = math.exp(-fitted.surprise(0.0, sizes[-1] * in_play)[0])
        if kind == "blank" and share < 1 and left and is_short(situation, share * in_play) and is_plainly_short:
            shares, region = comparison.shares(filled), Region(Not(IsNull(name)))
            new = (share * in_play, 0.0)
            yield Found(
                kind="region", region=region, mask=filled, shares=shares, expected=share, new=new, p_value=p_value
            )
        elif p_value < situation.options.alpha or (kind == "absent" and named(comparison.batches[-2].columns, name)):
            comparison.report_empty(name)


def held_batches(comparison: Comparison, moving: Collection[str]) -> tuple[list[int], bool]:
    """The earlier batches whose dates or batch numbers the table has, and whether it has only one batch's dates."""
    for name in sorted(moving, key=lambda name: comparison.columns[name].kind != Scale.DATE):
        column = comparison.columns[name]
        *earlier, now = comparison.by_batch(column.values)
        if column.kind == Scale.LABEL:
            inside = np.array([np.isin(now, part[part != RARE]).sum() for part in earlier])
        else:
            ends = ranges(earlier)
            dated = ends[~np.isnan(ends[:, 0])]
            if not (dated[1:, 0] > dated[:-1, 1]).all():
                continue
            inside = np.array([np.count_nonzero((now >= low) & (now <= high)) for low, high in ends])
        shares = inside / max(len(now), 1)
        held = np.flatnonzero((shares * comparison.rows[-1] >= _HELD * comparison.rows[:-1]) & (shares > 0)).tolist()
        is_all = len(held) == 1 and shares[held[0]] > 1 - _BEYOND
        # A month's number comes round again, and a date does not.
        if held and (column.kind == Scale.DATE or not is_all):
            return held, is_all
    return [], False


def copied_batch(comparison: Comparison, moving: Collection[str]) -> int | None:
    """The earlier batch with the very same rows but for its dates, unless batches are usually the same."""
    *earlier, now = batches = comparison.batches
    names = [name for name in comparison.usable if name not in moving]
    same_size = [n for n, batch in enumerate(earlier) if batch.rows_seen == now.rows_seen]
    if not same_size or len(earlier) < 2:
        return None
    samples = [np.split(comparison.feature(name).values, np.cumsum([b.rows_kept for b in earlier])) for name in names]

    def same_samples(one: int, other: int) -> bool:
        size = min(batches[one].rows_kept, batches[other].rows_kept)
        return all(np.array_equal(parts[one][:size], parts[other][:size], equal_nan=True) for parts in samples)

    pairs = [(n - 1, n) for n in range(1, len(earlier))]
    usual = np.median([changed_counts(batches[one], batches[other], names) for one, other in pairs])
    if usual < _TELLING_COUNTS and 2 * sum(same_samples(*pair) for pair in pairs) >= len(pairs):
        return None
    copies = (n for n in same_size if not changed_counts(earlier[n], now, names))
    return next((n for n in copies if usual >= _TELLING_COUNTS or same_samples(n, len(earlier))), None)


def changed_counts(earlier: Batch, later: Batch, columns: Sequence[str]) -> int:
    """How many of the values that the earlier batch holds by name have another count in the later one."""
    changed = 0
    for name in columns:
        before, now = named(earlier.counts, name), named(later.counts, name)
        if before is not None and now is not None:
            before = before[~before.index.str.startswith(HASHED)] if len(before) else before
            changed += int((now.reindex(before.index, fill_value=0) != before).sum())
    return changed


def repeated(situation: Situation, region: Region | None, description: str) -> Loss:
    usual = float(situation.volume.share[0]) or situation.comparison.rows[-1]
    return _whole_batch("repeat", situation, region, usual, 0.0, description, None)


def _whole_batch(
    kind: LossKind,
    situation: Situation,
    region: Region | None,
    lost: float,
    p_value: float,
    description: str,
    since: str | None,
) -> Loss:
    fitted, rows = situation.volume, situation.comparison.rows
    usual, reach = float(fitted.share[0]), spread(rows[:-1][fitted.sound[:, 0]])
    found = int(rows[-1]) * (kind != "repeat")
    return Loss(
        region=region,
        kind=kind,
        expected_share=1.0,
        observed_share=found / max(usual, found, 1),
        shares=(),
        rows_found=found,
        rows_lost=round(lost),
        rows_lost_interval=(max(round(lost - reach), 0), round(lost + reach)),
        p_value=p_value,
        description=description,
        since=since,
        counts=(*map(int, rows[:-1]), found),
        expected_counts=(*map(round, situation.usual_shares(rows[:-1], fitted, 0, usual).tolist()), round(usual)),
    )
