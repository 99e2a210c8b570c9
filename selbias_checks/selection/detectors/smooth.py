"""What EXP and INV share: fitting one smooth model to rows that nulls and other cuts have already bent."""

import dataclasses
from collections.abc import Callable

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import DetectorInput
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import HARMLESS, Doubt
from selbias_checks.selection.numerics.ranking import normal_scores
from selbias_checks.selection.numerics.shape import Floats

_SAME_DIRECTION = 0.98
"""Margins that correlate more would make the regression on them unstable."""
_MORE_ROWS = 1.01
"""A second fit on hardly more rows would give the same."""
_MATTERS = 0.2
"""A column whose weight is under this share of the largest does not decide which rows a boundary is judged on."""
_MATTERS_IF_BLANKED = 0.5
"""The same, for a column whose nulls lie mostly beyond the boundary, and so may be all that is missing there."""

Fit = Callable[[Sample], Candidate | None]
"""It may give None where it has no evidence."""


def fit_smooth(search: DetectorInput, fit: Fit) -> list[Candidate]:
    """Fit the columns together, and again on all the rows that have the boundary's own, if those are more."""
    if not search.joint.width or not search.joint.can_be_fitted:
        return []
    candidate = _past_other_cuts(search, search.joint, fit)
    if candidate and candidate.p_value <= search.level:
        own = search.sample.on(_own_columns(candidate, search.sample))
        if own.rows > _MORE_ROWS * search.joint.rows:
            candidate = _past_other_cuts(search, own, fit)
    return [candidate] if candidate else []


def _own_columns(candidate: Candidate, whole: Sample) -> list[str]:
    names, influence = candidate.sample.names, np.abs(candidate.weights)
    nulls, beyond = np.isnan(whole.take(names).z), margin_on(candidate, whole, whole) < 0
    least = np.where(2 * nulls[beyond].sum(axis=0) > nulls.sum(axis=0), _MATTERS_IF_BLANKED, _MATTERS) * influence.max()
    return [name for name, matters in zip(names, influence > least, strict=True) if matters]


def margin_on(candidate: Candidate, sample: Sample, whole: Sample) -> Floats:
    """The margins of the rows of `sample`, whose columns need not be the candidate's. A null counts as the median."""
    z = np.nan_to_num(whole.take(candidate.sample.names, sample.positions).z)
    return z @ candidate.weights + candidate.offset


def _past_other_cuts(search: DetectorInput, sample: Sample, fit: Fit) -> Candidate | None:
    """A cut skews one direction and leaves the rest, given that one, as they were.

    So each row is moved along the regression on the cuts' margins, until those are normal. A Gaussian population is
    then Gaussian again, unless something else selected it too.
    """
    margins: list[Floats] = []
    cut_columns = []
    for other in search.earlier:
        if other.band is None and other.p_value <= search.level and (other.accepted_as or other.borderline):
            margin = margin_on(other, sample, search.sample)
            if np.ptp(margin) and all(abs(np.corrcoef(margin, seen)[0, 1]) < _SAME_DIRECTION for seen in margins):
                margins.append((margin - margin.mean()) / margin.std())
                cut_columns.append(other.sample.named(other.weights).keys())
    if not margins:
        return fit(sample)
    cuts = np.column_stack(margins)
    moved = sample.z + (normal_scores(cuts) - cuts) @ np.linalg.lstsq(cuts, sample.z, rcond=None)[0]
    if not (candidate := fit(sample.moved(moved))):
        return None
    candidate = dataclasses.replace(candidate, sample=sample, population=None)
    affected = {sample.names[j] for j in candidate.affected}
    if not candidate.doubt and len(affected) - sum(bool(affected & columns) for columns in cut_columns) < 2:
        # Only one direction is left to it, so the skew of one column, bent by the move, would look the same.
        return dataclasses.replace(candidate, doubt=Doubt.TRACE, borderline=False)
    return candidate


def found_margins(search: DetectorInput, sample: Sample) -> list[Floats]:
    """Of the boundaries, harmless ones too, that a smooth fit could merely retrace."""
    return [
        margin_on(other, sample, search.sample)
        for other in search.earlier
        if other.p_value <= search.level and (other.borderline or other.accepted_as or other.kind in HARMLESS)
    ]
