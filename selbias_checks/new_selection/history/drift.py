"""Reasons why a region that is nearly empty may still have lost no rows.

The constants were chosen on the streams that benchmarks/streams.py lists as used for tuning. Each is about where it
lets 1% to 2% of real losses through.
"""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from selbias_checks.new_selection.search.best import Candidate, Search
from selbias_checks.new_selection.search.conditions import Span, best_condition, sharpened
from selbias_checks.new_selection.search.contrast import Contrast

_COMPARABLE = 0.5
"""A surplus explains a region if it is at least this much of its size."""

_SURPLUS_RATIO = 0.5
"""A surplus holds at least twice the rows that the loss of others would leave there."""

_LARGE = 0.3
"""Trends add rows at one end of a column in every batch. They explain only a loss this large, or a lost tail if they
are this many."""

_FADED = 1 / 3
_STILL_FALLING = 0.75
"""The newest earlier batch held under a third of the largest share, and under three quarters of every other."""

_SOFT_EDGE = 0.4
_EDGE_DEPTH = 0.3
_EDGE_ROWS = 20
"""An edge is soft if under 40% is left of the rows just outside it: 30% as many as the region has, and at least 20."""

_SLIPPED = 0.08
_SLIPPED_ROWS = 2
"""A region is all but empty if no more than this much of its least share is left, and a few rows more."""

_DRIFT_MARGIN = 1.4
_MARGIN_FOR_SLIPS = 30
"""A region on several columns needs evidence of 1.4 times its search's cost if empty, and 2.9 times if 5% is left."""

_USUAL = 0.6
_REHEARSALS = 3
"""A loss is usual if one of the three newest earlier batches lost 60% as much."""


class Excuse(StrEnum):
    """Each completes the sentence "Rows with ... are all but gone, but"."""

    RECODED = "their share has turned up with"
    SHIFTED = "the values have shifted, and their share has turned up with"
    CALENDAR = "a short month has no such days"
    FADING = "they were already fading in earlier batches"
    SOFT = "their neighbours have thinned too, as under drift"
    INTRICATE = "drift can thin a region on several columns as much"
    USUAL = "earlier batches differed as much in the same way"


@dataclass(frozen=True)
class Explanation:
    excuse: Excuse
    elsewhere: Candidate | None = None
    """Where the share has turned up."""


def explain(candidate: Candidate, search: Search, drifts: bool) -> Explanation | None:
    """None if nothing but a loss explains the region."""
    contrast = search.contrast
    expected, observed = map(float, contrast.expected_and_observed(contrast.count(candidate.mask)))
    if moved := _turned_up(candidate, contrast, expected, observed):
        learned = drifts and len(contrast.sizes) > 3
        if moved.excuse == Excuse.RECODED or not learned or candidate.parts[1:] or _jumped(candidate, moved, contrast):
            ages = drifts and isinstance(candidate.parts[0], Span) and not candidate.columns[1:]
            return Explanation(Excuse.USUAL) if ages and _usual_loss(candidate, search) >= _USUAL * expected else moved
    if not drifts:
        return None
    if _is_end_of_month(candidate):
        return Explanation(Excuse.CALENDAR)
    if _was_fading(candidate, contrast):
        return Explanation(Excuse.FADING)
    if _has_soft_edge(candidate, contrast, expected):
        return Explanation(Excuse.SOFT)
    if _is_intricate(candidate, search):
        return Explanation(Excuse.INTRICATE)
    return Explanation(Excuse.USUAL) if _usual_loss(candidate, search) >= _USUAL * expected else None


def _turned_up(candidate: Candidate, contrast: Contrast, expected: float, observed: float) -> Explanation | None:
    """Where, on the region's own columns, the table holds rows that no earlier batch did. A filter adds none."""
    left = max((1 - expected) / max(1 - observed, 1e-9), 0.02)
    surplus = contrast.reversed(_SURPLUS_RATIO * left)
    for n, part in enumerate(candidate.parts):
        around = candidate.around(n, surplus)
        if (best := best_condition(part.feature, around)) and best[0] > 0:
            other = candidate.replacing(n, sharpened(best[1], around))
            now, before = surplus.expected_and_observed(surplus.count(other.mask))
            if now - before >= _COMPARABLE * (expected - observed):
                rows = contrast.within(other.mask).rows
                one_value = np.bincount(part.feature.ranks[rows]).max() > len(rows) / 2
                return Explanation(
                    Excuse.SHIFTED if isinstance(best[1], Span) and not one_value else Excuse.RECODED, other
                )
    return None


def _jumped(candidate: Candidate, moved: Explanation, contrast: Contrast) -> bool:
    """Whether more rows have moved than a trend would shift from one batch to the next."""
    part = candidate.parts[0]
    if moved.elsewhere and isinstance(part, Span) and part.ends == 1:
        *earlier, now = contrast.shares(contrast.count(moved.elsewhere.mask))
        if now - max(earlier) >= _LARGE:
            return True
    return bool(contrast.expected_and_observed(contrast.count(candidate.mask))[0] >= _LARGE)


def _is_end_of_month(candidate: Candidate) -> bool:
    feature = candidate.parts[0].feature
    is_day = feature.ordered and len(feature.distinct) >= 30 and np.isin(feature.distinct, range(1, 32)).all()
    return bool(is_day and not candidate.parts[1:] and (feature.values[candidate.mask] > 28).all())


def _was_fading(candidate: Candidate, contrast: Contrast) -> bool:
    """The share had sunk to its lowest yet: by a step as large as the one now, or far below its highest."""
    *before, newest, now = contrast.shares(contrast.count(candidate.mask))
    if not before:
        return False
    return bool(
        newest - now <= min(before) - newest or newest <= min(_FADED * max(before), _STILL_FALLING * min(before))
    )


def _is_intricate(candidate: Candidate, search: Search) -> bool:
    """Of all the shapes on several columns, drift alone thins some. The more rows one keeps, the more it must show."""
    contrast = search.contrast
    if not candidate.columns[1:]:
        return False
    *earlier, now = contrast.shares(contrast.count(candidate.mask))
    needed = search.cost(candidate) * (_DRIFT_MARGIN + _MARGIN_FOR_SLIPS * now / min(earlier))
    return not _is_all_but_empty(candidate, contrast) or contrast.evidence_of(candidate.mask) < needed


def is_clean_cut(candidate: Candidate, contrast: Contrast) -> bool:
    """Whether a region is so empty that it counts even where a wider one, which is put down to drift, fits better."""
    return not contrast.count(candidate.mask)[-1] if candidate.columns[1:] else _is_all_but_empty(candidate, contrast)


def _is_all_but_empty(candidate: Candidate, contrast: Contrast) -> bool:
    counts = contrast.count(candidate.mask)
    return bool(counts[-1] <= _SLIPPED * contrast.shares(counts)[:-1].min() * contrast.sizes[-1] + _SLIPPED_ROWS)


def _has_soft_edge(candidate: Candidate, contrast: Contrast, expected: float) -> bool:
    """A filter leaves the rows next to its limit alone. A drifting column thins them as well."""
    m, n = contrast.sample_sizes
    depth = int(max(_EDGE_DEPTH * expected * m, _EDGE_ROWS * m / n))
    for position, part in enumerate(candidate.parts):
        around = candidate.around(position, contrast)
        limits = ((-1, part.low), (1, part.high)) if isinstance(part, Span) else ()
        for outward, limit in (end for end in limits if math.isfinite(end[1])):
            values = outward * part.feature.values
            earlier = values[around.rows[around.group < len(around.sizes) - 1]]
            if len(outside := np.sort(earlier[earlier > outward * limit])):
                edge = (values > outward * limit) & (values <= outside[min(depth, len(outside) - 1)])
                before, now = around.expected_and_observed(around.count(edge))
                if now * (1 - expected) < _SOFT_EDGE * before:
                    return True
    return False


def _usual_loss(candidate: Candidate, search: Search) -> float:
    """The most that the same search finds missing on the region's columns, when an earlier batch plays the table."""
    contrast, last = search.contrast, len(search.contrast.sizes) - 1
    features = [f for f in (*search.features, *search.apart) if f.quantity.columns[0] in candidate.columns]
    losses = [0.0]
    # A rehearsal against a single batch finds more than the real search could, so it is the last resort.
    for held in range(max(min(2, last - 1), last - _REHEARSALS, 1), last):
        until = contrast.group <= held
        rehearsal = Contrast(
            contrast.rows[until], contrast.group[until], contrast.sizes[: held + 1], contrast.max_ratio
        )
        trial = replace(search, features=features, apart=(), contrast=rehearsal)
        best = next(iter(trial.shortlist(trial.singles(), np.random.default_rng(0))), None)
        if best and trial.value(best) > 0 and _alike(candidate, best) and not _is_intricate(best, trial):
            losses.append(float(rehearsal.expected_and_observed(rehearsal.count(best.mask))[0]))
    return max(losses)


def _alike(candidate: Candidate, earlier: Candidate) -> bool:
    """A column that keeps losing its lower tail excuses neither its upper tail nor its nulls."""
    if candidate.columns[1:]:
        is_tail = not earlier.columns[1:] and isinstance(part := earlier.parts[0], Span) and part.ends == 1
        return not is_tail or bool(candidate.mask[earlier.mask].mean() > 0.5)
    one, other = candidate.parts[0], earlier.parts[0]
    if isinstance(one, Span) and isinstance(other, Span):
        return (math.isinf(one.low), math.isinf(one.high)) == (math.isinf(other.low), math.isinf(other.high))
    return type(one) is type(other) and getattr(one, "negated", None) == getattr(other, "negated", None)
