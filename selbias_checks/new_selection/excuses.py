"""Why a region of numbers, dates or nulls that is nearly empty may still have lost no rows."""

from dataclasses import dataclass
from enum import StrEnum

from selbias_checks.new_selection.search.best import Candidate
from selbias_checks.new_selection.search.conditions import Span, best_condition, sharpened
from selbias_checks.new_selection.search.contrast import Contrast

COMPARABLE = 0.5
"""A surplus explains a region if it is at least this much of its size."""

_SURPLUS_RATIO = 0.5
"""A surplus holds at least twice the rows that the loss of others would leave there."""

_LEAST_LEFT = 0.02
"""Stands in for the share of rows outside a region that holds nearly all."""

_SLIPPED, _SLIPPED_ROWS = 0.08, 2
"""A region is all but empty if no more than this much of its least share is left, and a few rows more."""


class Excuse(StrEnum):
    """Each completes the sentence "Rows with ... are all but gone, but"."""

    RECODED = "their share has turned up with"
    SHIFTED = "the values have shifted, and their share has turned up with"
    CALENDAR = "a short month has no such days"
    UNSTEADY = "earlier batches had as few, or their number varies as much"
    OLD = "they have been for so long that they no longer fail the check"
    USUAL = "earlier batches differed as much in the same way"
    SOFT = "their neighbours have thinned too, as under drift"
    INTRICATE = "drift can thin a region on several columns as much"


@dataclass(frozen=True)
class Explanation:
    excuse: Excuse
    elsewhere: Candidate | None = None
    """Where the share has turned up."""


def turned_up(candidate: Candidate, contrast: Contrast) -> Explanation | None:
    """Where, on the region's own columns, the table has a share that no earlier batch had."""
    expected, observed = map(float, contrast.expected_and_observed(contrast.count(candidate.mask)))
    left = max((1 - expected) / max(1 - observed, 1e-9), _LEAST_LEFT)
    surplus = contrast.reversed(_SURPLUS_RATIO * left)
    for n, part in enumerate(candidate.parts):
        around = candidate.around(n, surplus)
        if (best := best_condition(part.feature, around)) and best[0] > 0:
            other = candidate.replacing(n, sharpened(best[1], around))
            now, before = surplus.expected_and_observed(surplus.count(other.mask))
            if now - before >= COMPARABLE * (expected - observed):
                by_value = contrast.within(other.mask).histogram(part.feature.ranks, len(part.feature.distinct) + 1)
                now, before = surplus.expected_and_observed(by_value)
                one_value = (now - before).max() >= COMPARABLE * (expected - observed)
                shifted = isinstance(best[1], Span) and not one_value
                return Explanation(Excuse.SHIFTED if shifted else Excuse.RECODED, other)
    return None


def is_clean_cut(candidate: Candidate, contrast: Contrast) -> bool:
    """Whether a region is so empty that it counts even where a wider one, which is put down to drift, fits better."""
    if candidate.columns[1:]:
        return not contrast.count(candidate.mask)[-1]
    return is_all_but_empty(candidate, contrast)


def is_all_but_empty(candidate: Candidate, contrast: Contrast) -> bool:
    counts = contrast.count(candidate.mask)
    return bool(counts[-1] <= _SLIPPED * contrast.shares(counts)[:-1].min() * contrast.sizes[-1] + _SLIPPED_ROWS)
