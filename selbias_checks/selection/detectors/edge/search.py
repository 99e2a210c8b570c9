"""The search for flat edges of the rows: screen many directions, then settle each on its nearest edge."""

import numpy as np

from selbias_checks.selection.numerics.shape import Floats, whitener
from selbias_checks.selection.numerics.sharpness import window_rows

_SCREEN_ROWS, _DIRECTIONS, _STARTS_PER_SCREEN = 1000, 400, 10
"""The screen's budget. Pairs and triples have a search of their own, so it serves rules on more columns."""
_DISTINCT = 0.96
"""The cosine above which two starts are one. A cut a few degrees from a natural rim needs its own start."""
_FIRST_BEHIND, _SCREEN_BEHIND, _LAST_BEHIND = 10, 150, 300
"""One row in so many lies behind a plane: as it starts to settle, in the screen, and once it has settled."""
_AHEAD = 4
"""The rows that press on a plane are at least this many times those behind it."""
_BLUR, _LONGEST_STEP = 0.6, 3
"""The smoothing, as a share of the space that the rows behind take up; and a step's limit, in units of it."""
_OUT_OF_REACH, _RIDGE = 1e7, 1e-6
"""The fit is in single precision: the first keeps a fourth power finite, and the second exceeds rounding error."""


def screen(z: Floats, room: Floats, synthetic: Floats, scatter: Floats, rng: np.random.Generator) -> Floats:
    """Promising directions: those with many synthetic rows behind the last rows, and those where rows end densely."""
    d = z.shape[1]
    count = min(_DIRECTIONS, 8**d)
    directions: list[Floats] = [rng.normal(size=(count, d)) @ whitener(scatter), rng.normal(size=(count // 2, d))]
    weights = unit(np.concatenate(directions), scatter).astype(np.float32)

    rows = min(len(z), _SCREEN_ROWS)
    margins = weights @ z[:rows].T.astype(np.float32)
    last = 1 + rows // _SCREEN_BEHIND
    margins -= np.partition(margins, last, axis=1)[:, [last]]
    offsets = margins[:, :1] - weights @ z[:1].T.astype(np.float32)
    left_behind = np.count_nonzero(weights @ synthetic[: 2 * _SCREEN_ROWS].T.astype(np.float32) < -offsets, axis=1)

    margins /= np.sqrt(np.square(weights) @ np.square(room[:rows].T).astype(np.float32)) + 1e-9
    margins.sort(axis=1)
    near, far = margins[:, last : rows // _FIRST_BEHIND].mean(axis=1), margins[:, rows // 4 : rows // 2].mean(axis=1)
    abruptness = np.where(near > 0, far / np.maximum(near, 1e-9), 0)
    weights = weights.astype(np.float64)
    return np.concatenate(
        [distinct(weights, score, scatter, _DISTINCT)[:_STARTS_PER_SCREEN] for score in (left_behind, abruptness)]
    )


def unit(weights: Floats, scatter: Floats) -> Floats:
    return weights / np.sqrt(((weights @ scatter) * weights).sum(axis=-1, keepdims=True))


def distinct(weights: Floats, score: Floats, scatter: Floats, cosine: float) -> Floats:
    """Unit directions by falling score, without any that is close to a better one."""
    remaining = weights[np.argsort(-score, kind="stable")]
    chosen: list[Floats] = []
    while len(remaining) and len(chosen) < 2 * _STARTS_PER_SCREEN:
        chosen.append(remaining[0])
        remaining = remaining[1:][remaining[1:] @ (scatter @ remaining[0]) < cosine]
    return np.array(chosen)


def settle(
    z: Floats,
    room: Floats,
    weights: Floats,
    scatter: Floats,
    *,
    coarse: int,
    fine: int,
    strays: int = 0,
) -> tuple[Floats, Floats, Floats]:
    """Turn each direction until it lies flat against the rows; returns weights, offsets and the weights' covariance.

    This is a smoothed quantile regression at a low quantile, by Newton steps: the rows near the plane press on it, a
    few rows behind it pull it back, and rows far behind it are ignored as strays. The `coarse` steps lower the
    quantile from a tenth; the `fine` steps stay at the lowest. A weight of zero stays so.
    The quantile stays above the expected number of `strays`, on which the plane would otherwise come to rest.
    """
    n, d = z.shape
    design = np.ones((d + 1, n), dtype=np.float32)
    design[:d] = z.T
    room_squared = np.square(np.ascontiguousarray(room.T, dtype=np.float32))
    movable = np.column_stack([weights != 0, np.ones(len(weights))])
    lowest = d + 1 + max(n / _LAST_BEHIND, 2 * strays)
    to_go = np.append(np.linspace(1, 0, coarse), np.zeros(fine))
    behind = lowest * max(n / _FIRST_BEHIND / lowest, 1) ** to_go
    ahead = window_rows(n) / 2 * (n / window_rows(n)) ** to_go

    weights = unit(weights, scatter)
    first = int(behind[0])
    offsets = -np.partition(weights @ z.T, first, axis=1)[:, first]
    for rows_behind, rows_ahead in zip(behind, ahead, strict=True):
        plane = np.column_stack([weights, offsets]).astype(np.float32)
        spread = np.sqrt(np.square(plane[:, :d]) @ room_squared) + 1e-9
        distance = plane @ design / spread
        low, high = int(rows_behind), min(int(rows_behind + max(rows_ahead, _AHEAD * rows_behind)), n * 3 // 4)
        ordered = np.sort(distance, axis=1)
        reach = (ordered[:, [high]] - ordered[:, [low]]).clip(min=1e-6)
        blur = reach * float(_BLUR * rows_behind / (high - low))

        squared = np.square(np.minimum(np.abs(distance / reach), _OUT_OF_REACH))
        pull = 0.5 - 0.5 * np.tanh(distance / (2 * blur))
        trusted = 1 / (1 + 4 * squared)
        stiffness = pull * (1 - pull) / blur
        pull *= trusted
        press = 1 / (1 + squared * squared)
        press *= float(rows_behind) / press.sum(axis=1, keepdims=True)
        stiffness += press * (0.5 / reach)

        gradient = ((pull - press) / spread) @ design.T * movable
        hessian = ((stiffness / np.square(spread))[:, None, :] * design) @ design.T
        step, covariance = _constrained_step(hessian.astype(float), gradient, weights @ scatter, movable)
        moved = np.sqrt(np.einsum("si,sij,sj->s", step, hessian, step).clip(min=1e-30) / stiffness.sum(axis=1))
        step *= np.minimum(1, _LONGEST_STEP * blur[:, 0] / moved)[:, None]
        weights, offsets = weights + step[:, :d], offsets + step[:, d]
        length = np.sqrt(((weights @ scatter) * weights).sum(axis=1))
        weights, offsets = weights / length[:, None], offsets / length
    return weights, offsets, covariance[:, :d, :d] * blur[:, :, None]


def _constrained_step(hessian: Floats, gradient: Floats, normal: Floats, movable: Floats) -> tuple[Floats, Floats]:
    """The Newton step that moves only `movable` entries and keeps `normal . weights` fixed, and the inverse used."""
    size = np.einsum("sii->si", hessian) + 1e-12
    hessian = hessian * movable[:, :, None] * movable[:, None, :]
    np.einsum("sii->si", hessian)[...] = size * (1 + _RIDGE)
    inverse = np.linalg.inv(hessian) * movable[:, :, None] * movable[:, None, :]
    normal = np.column_stack([normal, np.zeros(len(normal))])
    response = np.einsum("sij,sj->si", inverse, normal)
    inverse -= response[:, :, None] * (response / (response * normal).sum(axis=1, keepdims=True))[:, None, :]
    return np.einsum("sij,sj->si", inverse, gradient), inverse
