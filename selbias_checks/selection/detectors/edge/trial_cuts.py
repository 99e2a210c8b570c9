"""Where each column of a batch ends, from which limits are suggested for later batches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from selbias_checks.selection.data.placeholders import exception_to
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.edge.column_ends import column_edges

_TRIAL_CUT = 0.2
"""The share of rows that is taken off each end, to see whether the check would notice."""


@dataclass(frozen=True)
class End:
    """Rows have `sign * column >= limit`, but for exceptions."""

    column: str
    sign: int
    limit: float
    depth: float
    """The span of values that would hold all rows at the density found at the end."""
    dated: bool
    exception: str | None
    """The placeholders beyond this end, as a rule."""
    marked: bool
    """Whether the end itself might fail the check."""
    trial: float
    """The confidence with which a cut here would be found; 1 where an accepted limit would not help."""


def column_ends(sample: Sample, level: float) -> Iterator[End]:
    for name in sample.names:
        if not (column := sample.on([name])).can_be_fitted:
            continue
        for side, edge in enumerate(column_edges(column)):
            sign, candidate = int(edge.weights[0]), edge.to_candidate(sample.width)
            yield End(
                column=name,
                sign=sign,
                limit=float((sign * edge.sample.values[edge.margin >= 0]).min()),
                depth=float(np.median(candidate.border.depth) * column.scale[0]),
                dated=name in sample.dates,
                exception=exception_to({name: sign}, column),
                marked=candidate.borderline and candidate.p_value < 1,
                trial=_trial_cut(column, side, sample.width, level),
            )


def _trial_cut(column: Sample, side: int, width: int, level: float) -> float:
    values = column.z[:, 0] * (1, -1)[side]
    cut = column.take(column.names, np.flatnonzero(values > np.quantile(values, _TRIAL_CUT)))
    if not cut.can_be_fitted:
        return 1.0
    candidate = list(column_edges(cut))[side].to_candidate(width)
    return candidate.confidence if candidate.p_value <= level and candidate.may_be_a_cut else 1.0
