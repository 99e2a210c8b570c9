"""Binning the fitted rows around a boundary, so that a result can be drawn without holding any row."""

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.writing import quote
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import Picture
from selbias_checks.selection.numerics.shape import Floats, spread_of

_BINS_PER_ROOT, _BINS = 1.5, (24, 60)
"""Bins grow with the root of the rows, from enough to show a line to as many as keep a stored result small."""
_OUTLYING, _REACH = 0.02, 0.75
"""The picture shows all but this share at each end, and rows up to this share of that range further out."""
_SIGMAS = 4.0
"""How far from the boundary and the median the distances are binned."""


def draw(candidate: Candidate, boundary: Boundary, joint: Sample) -> Picture | None:
    """None when the values are too near the limits of a float to be binned."""
    sample = candidate.sample
    by_importance = np.argsort(-np.abs(candidate.weights), kind="stable")
    used = np.count_nonzero(candidate.weights)
    first = by_importance[0]
    if used == 2:
        first, by_importance[1] = sorted(by_importance[:2])
    x_name, x = sample.names[first], sample.values[:, first]
    a = boundary.coefficients[x_name]
    bins = int(np.clip(_BINS_PER_ROOT * np.sqrt(sample.rows), *_BINS))

    with np.errstate(all="ignore"):
        y: Floats = np.zeros(sample.rows)
        y_name, b = None, 0.0
        if sample.width > 1:
            y_name, y = sample.names[by_importance[1]], sample.values[:, by_importance[1]]
            b = boundary.coefficients.get(y_name, 0.0)
        elif joint.width > 1 and x_name in joint.names and joint.rows == sample.rows:
            # A rule on one column is drawn against another, if that costs no rows.
            y_name = next(name for name in joint.names if name != x_name)
            x, y = joint.take([x_name, y_name]).values.T
        if used > 2:
            terms = {j: boundary.coefficients[sample.names[j]] / b for j in by_importance[2:used]}
            y = y + sum(ratio * sample.values[:, j] for j, ratio in terms.items())
            y_name = quote(str(y_name)) + "".join(
                f" {'-' if r < 0 else '+'} {abs(r):.3g}*{quote(sample.names[j])}" for j, r in terms.items()
            )
        x_edges, y_edges = _edges(x, bins), _edges(y, bins) if y_name is not None else np.array([-0.5, 0.5])
        if not all(np.isfinite(edges).all() and (np.diff(edges) > 0).all() for edges in (x_edges, y_edges)):
            return None
    counts = np.histogram2d(x, y, [x_edges, y_edges])[0].astype(int)

    margin = candidate.margin
    margin, unselected = margin / spread_of(margin), candidate.unselected / spread_of(margin)
    margin_edges = _margin_edges(margin, unselected, bins // 2)
    per_draw = sample.rows / max(1 - candidate.lost_fraction, 1e-3) / len(unselected)
    return Picture(
        x_column=x_name,
        x_edges=tuple(x_edges.tolist()),
        y_column=y_name,
        y_edges=tuple(y_edges.tolist()),
        counts=tuple(map(tuple, counts.tolist())),
        line=(a, b, boundary.intercept),
        y_is_sum=bool(used > 2),
        band=candidate.band,
        x_is_date=x_name in sample.dates,
        margin_edges=tuple(margin_edges.tolist()),
        observed=tuple(np.histogram(margin, margin_edges)[0].tolist()),
        expected=tuple(np.round(np.histogram(unselected, margin_edges)[0] * per_draw, 2).tolist()),
    )


def _edges(values: Floats, bins: int) -> Floats:
    """Even bins over all but far outliers. On a grid each bin holds a whole number of levels, to avoid stripes."""
    inner_low, inner_high = np.quantile(values, [_OUTLYING, 1 - _OUTLYING], method="nearest")
    reach = _REACH * (inner_high - inner_low) or np.inf
    shown = values[(values >= inner_low - reach) & (values <= inner_high + reach)]
    if not len(shown) or not 0 < (span := np.ptp(shown)) < np.inf:
        return np.array([np.nan])
    step = np.diff(np.unique(shown)).min()
    if step < span / (20 * bins):
        return np.linspace(shown.min(), shown.max(), bins + 1)
    width = step * np.ceil(span / step / bins)
    return shown.min() - step / 2 + width * np.arange((span + step / 2) // width + 2)


def _margin_edges(margin: Floats, unselected: Floats, bins: int) -> Floats:
    """Even bins with an edge at the boundary."""
    low = float(np.clip(np.minimum(np.quantile(unselected, 0.002), np.quantile(margin, 0.002)), -_SIGMAS, -0.5))
    high = float(np.clip(np.quantile(margin, 0.99), 1.0, np.maximum(np.median(margin), 0) + _SIGMAS))
    width = (high - low) / bins
    step = np.diff(np.unique(np.round(margin, 6))).min(initial=np.inf)
    if width / 10 < step < np.inf:
        width = step * np.ceil(width / step)
        return width * np.arange(np.floor(low / width), np.ceil(high / width) + 1) - 1e-4 * step
    return width * np.arange(np.floor(low / width), np.ceil(high / width) + 1)
