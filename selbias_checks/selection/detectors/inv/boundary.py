"""From a symmetry to a boundary: a linear classifier between the rows and the images that fall into emptiness."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import DetectorInput
from selbias_checks.selection.detectors.inv.symmetry import Embedding
from selbias_checks.selection.detectors.smooth import found_margins
from selbias_checks.selection.findings.candidate import Candidate, soft_border
from selbias_checks.selection.findings.finding import Doubt
from selbias_checks.selection.guards import alternatives
from selbias_checks.selection.guards.smooth import against_alternatives, plain_doubt
from selbias_checks.selection.numerics.asymmetry import asymmetry_p_value
from selbias_checks.selection.numerics.pruning import prune
from selbias_checks.selection.numerics.shape import Floats, whitener

_PRIOR_VARIANCE = 30.0
"""Of the classifier's weights. It keeps them finite when a line separates the images perfectly."""
_NEWTON_STEPS = 30
_LEVERAGE = 1.5
"""Points further out than this many typical radii pull on the classifier no more than points at that radius."""
_QUICK_ROWS, _MIRROR_ROWS = 700, 1000
"""For a rough boundary, and for choosing a mirror. The time grows with the square of each."""
_MOST_INFLATION = 1.5
"""A column is mirrored only if the others explain under a third of its variance."""
_PRECISION = 0.03
"""The share of rows to which a boundary is rounded. The classifier's own error ignores that of the symmetry."""
_AFFECTED_Z = 2.7
"""The z-score at which a column is named as affected: about 5% for the best of eight idle ones."""
_MIRROR_GAIN, _MIRROR_PURITY, _MISS_COST = 0.02, 0.975, 5
"""A mirror must explain this much more of the rows, with this share of its empty images behind the line."""


@dataclass(frozen=True)
class _Split:
    theta: Floats
    """Weights on whitened rows, then the offset."""
    covariance: Floats
    beyond: float
    """The share of the images that lie beyond the boundary."""


def inv_candidate(sample: Sample, p_value: float, rng: np.random.Generator, *, quick: bool = False) -> Candidate:
    """With `quick`, the boundary is fitted on fewer rows, in one round, and no mirrors are tried."""
    (everything, center, whitening), d = sample.whitened, sample.width
    y = everything[:_QUICK_ROWS] if quick else everything
    embedding = Embedding(y)
    reflection = -np.eye(d) if quick or d == 1 else _best_reflection(embedding, y[:_MIRROR_ROWS], whitening)
    misfit = embedding.misfit(embedding.learn(reflection, rng, rounds=1 if quick else 2))
    split = _separate(y, misfit.images)

    full, spread = whitening @ split.theta[:d], whitening @ split.covariance[:d, :d] @ whitening
    weights = prune(full, spread, least_z=1.0)
    offset = split.theta[d] - center @ weights
    return Candidate(
        detector="inv",
        sample=sample,
        kind="asymmetry",
        weights=weights,
        offset=float(offset),
        border=soft_border(sample.z @ weights + offset, _PRECISION),
        sharp=False,
        p_value=p_value,
        assumption="the population is symmetric about its centre",
        confidence=misfit.confidence,
        lost_fraction=len(misfit.added) / (len(y) + len(misfit.added)),
        affected=tuple(np.flatnonzero(prune(full, spread, least_z=_AFFECTED_Z))),
        unselected=np.vstack([y, misfit.added]) @ split.theta[:d] + split.theta[d],
    )


def guarded_inv(search: DetectorInput, sample: Sample) -> Candidate | None:
    """INV under `auto`. None for symmetric rows, on which learning a boundary would take long and show nothing."""
    rng = search.rng
    if (p_value := asymmetry_p_value(sample.whitened[0], rng)) > search.level:
        return None
    candidate = inv_candidate(sample, p_value, rng, quick=True)
    if doubt := plain_doubt(candidate, found_margins(search, sample), rng):
        return replace(candidate, doubt=doubt)
    scores = sample.scores @ whitener(np.cov(sample.scores.T) + 1e-9 * np.eye(sample.width))
    if asymmetry_p_value(scores, rng) > search.level:
        return replace(candidate, doubt=Doubt.SKEWED_COLUMNS)
    log_likelihood, weights = alternatives.selected_symmetric(sample, candidate.weights, candidate.offset)
    return against_alternatives(candidate, weights, log_likelihood, search.level, rng)


def _best_reflection(embedding: Embedding, y: Floats, whitening: Floats) -> Floats:
    """The reflection through the centre, unless the mirror of one column puts clearly more images behind one line.

    Such a mirror is a symmetry when that column is symmetric and independent of the others, however skewed they are.
    A false symmetry leaves empty images on several sides, so the line must explain nearly all of them.
    """
    d = y.shape[1]

    def explained(matrix: Floats, to_beat: float) -> tuple[float, float]:
        misfit = embedding.misfit(matrix, len(y))
        beyond = _separate(y, misfit.images).beyond if misfit.share > to_beat else 0.0
        return misfit.share * (beyond - _MISS_COST * (1 - beyond)), beyond

    best = -np.eye(d)
    to_beat = explained(best, 0.0)[0] + _MIRROR_GAIN
    inflation = np.square(whitening).sum(axis=0) * np.square(np.linalg.inv(whitening)).sum(axis=0)
    for signs in (1 - 2 * np.eye(d))[inflation < _MOST_INFLATION]:
        mirror = np.linalg.solve(whitening, signs[:, None] * whitening)
        score, beyond = explained(mirror, to_beat)
        if score > to_beat and beyond > _MIRROR_PURITY:
            best, to_beat = mirror, score
    return best


def _separate(rows: Floats, images: Floats) -> _Split:
    points, d = np.vstack([rows, images]), rows.shape[1]
    is_row = np.arange(len(points)) < len(rows)
    shrink = 1 / np.maximum(1, np.linalg.norm(points, axis=1) / (_LEVERAGE * math.sqrt(d)))
    design = np.column_stack([points, np.ones(len(points))]) * shrink[:, None]
    # Newton's method needs the information matrix that is wanted anyway, and spares loading scikit-learn.
    theta = np.zeros(d + 1)
    for _ in range(_NEWTON_STEPS):
        kept = expit(design @ theta)
        information = design.T * (kept * (1 - kept)) @ design + np.eye(d + 1) / _PRIOR_VARIANCE
        step = np.linalg.solve(information, (is_row - kept) @ design - theta / _PRIOR_VARIANCE)
        theta = theta + step
        if np.abs(step).max() < 1e-6:
            break
    return _Split(theta, np.linalg.inv(information), float(np.mean(kept[~is_row] < 0.5)))
