"""Why a region of numbers, dates or nulls that is nearly empty may still have lost no rows."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.conditions import Span, best_condition, sharpened
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Codes, Mask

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
    elsewhere: Proposal | None = None
    """Where the share has turned up."""
    recoded: Mask | None = None
    """As many of the table's rows there as the region lacks. They go out of play with it, and explain nothing else."""


def turned_up(proposal: Proposal, contrast: Contrast) -> Explanation | None:
    """Where, on the region's own columns, the table has a share that no earlier batch had."""
    expected, observed = map(float, contrast.expected_and_observed(contrast.count(proposal.mask)))
    left = max((1 - expected) / max(1 - observed, 1e-9), _LEAST_LEFT)
    surplus = contrast.reversed(_SURPLUS_RATIO * left)
    for n, part in enumerate(proposal.parts):
        around = proposal.around(n, surplus)
        if (best := best_condition(part.feature, around)) and best[0] > 0:
            other = proposal.replacing(n, sharpened(best[1], around))
            now, before = surplus.expected_and_observed(surplus.count(other.mask))
            if now - before >= COMPARABLE * (expected - observed):
                inside, ranks = surplus.within(other.mask), part.feature.ranks
                gains = np.subtract(*inside.expected_and_observed(inside.histogram(ranks, ranks.max() + 1)))
                if isinstance(best[1], Span) and gains.max() < COMPARABLE * (expected - observed):
                    return Explanation(Excuse.SHIFTED, other)
                return Explanation(Excuse.RECODED, other, _gained_rows(inside, ranks, gains, expected - observed))
    return None


def _gained_rows(inside: Contrast, ranks: Codes, gains: Floats, share: float) -> Mask:
    """This share of the table's rows, from what each value has gained, starting with the one that gained most."""
    rows = inside.rows[inside.group == len(inside.sizes) - 1]
    place = pd.Series(rows).groupby(ranks[rows]).cumcount().to_numpy()  # A sample is in random order.
    rows = rows[place < gains[ranks[rows]] * inside.sizes[-1]]
    gained = np.zeros(len(ranks), bool)
    gained[rows[np.argsort(-gains[ranks[rows]], kind="stable")][: round(share * inside.sizes[-1])]] = True
    return gained


def is_clean_cut(proposal: Proposal, contrast: Contrast) -> bool:
    """Whether a region is so empty that it counts even where a wider one, which is put down to drift, fits better."""
    if proposal.columns[1:]:
        return not contrast.count(proposal.mask)[-1]
    return is_all_but_empty(proposal, contrast)


def is_all_but_empty(proposal: Proposal, contrast: Contrast) -> bool:
    counts = contrast.count(proposal.mask)
    return bool(counts[-1] <= _SLIPPED * contrast.shares(counts)[:-1].min() * contrast.sizes[-1] + _SLIPPED_ROWS)
