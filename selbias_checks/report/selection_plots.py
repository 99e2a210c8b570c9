"""The rows with their boundary, and the rows by distance to it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from selbias_checks.regions.linear import to_time
from selbias_checks.report.figure import BLUE, GREY, INK, SKY, VERMILION, ReportFigure, caption
from selbias_checks.selection.findings.finding import Picture
from selbias_checks.selection.result import SelectionResult

_MISSING: dict[str, Any] = {"fc": (VERMILION, 0.08), "ec": (VERMILION, 0.35), "hatch": "//", "linewidth": 0}
_LINES: dict[bool, dict[str, Any]] = {True: {"color": VERMILION}, False: {"color": GREY, "linestyle": "--"}}

_MARGIN = 0.12
"""Space around the bins, as a share of their range, so that the empty side of a boundary shows."""


def draw(result: SelectionResult, figure: ReportFigure) -> None:
    if (picture := result.picture) is None:
        return
    rows, *distances = figure.panels(1 if picture.band else 2)
    failed, gradual = result.verdict == "fail", bool(result.noise_scale)
    group = result.findings[0].group if result.findings else None
    title = "Where rows are missing" if failed else "The best candidate, which does not fail the check"
    _draw_rows(rows, picture, f"{title} ({group})" if group else title, failed, gradual)
    for axes in distances:
        _draw_distances(axes, picture, failed, gradual)


def _draw_rows(axes: Axes, picture: Picture, title: str, failed: bool, gradual: bool) -> None:
    counts = np.array(picture.counts)
    x, x_unit, x_label = _axis(picture.x_edges, picture.x_column)
    a, b, c = picture.line
    if picture.y_column is None:
        y, y_unit, y_label, b = np.array([0.0, max(counts.max(), 1)]), 1.0, "rows", 0.0
        axes.stairs(counts[:, 0], x, fill=True, color=SKY, label="rows")
        y_limits = (0.0, y[1] * 1.05)
    else:
        y, y_unit, y_label = _axis(picture.y_edges, picture.y_column)
        _draw_counts(axes, counts, x, y)
        y_limits = _limits(y)
    x_limits = _limits(x)

    if picture.band:
        axes.axvspan(*np.divide(picture.band, x_unit), label="gap", **(_MISSING if failed else {"fc": (GREY, 0.2)}))
    else:
        beyond = _beyond(np.array([a * x_unit, b * y_unit]), c, np.array([x_limits, y_limits]))
        axes.plot(*beyond[:2].T, linewidth=2, label="boundary", **_LINES[failed])
        if failed:
            axes.fill(*beyond.T, label="rows thin out" if gradual else "missing region", **_MISSING)
    axes.set(xlim=x_limits, ylim=y_limits)
    axes.locator_params(nbins=6)
    if picture.x_is_date:
        axes.locator_params(axis="x", nbins=4)
        spelling = "%Y-%m-%d" if x_limits[1] - x_limits[0] > 4 else "%m-%d %H:%M"
        axes.xaxis.set_major_formatter(lambda days, _: to_time(days).strftime(spelling))
    caption(axes, title, x_label, y_label)


def _beyond(slopes: NDArray[np.float64], intercept: float, limits: NDArray[np.float64]) -> NDArray[np.float64]:
    """A rectangle that covers all that the axes show beyond the boundary. Its first two corners lie on the line."""
    middle, span = limits.mean(axis=1), np.ptp(limits, axis=1)
    length = np.hypot(*(slopes * span))
    normal = slopes * span / length
    inwards, along = normal * span, np.array([-normal[1], normal[0]]) * span
    foot = middle - (slopes @ middle + intercept) / length * inwards
    return foot + np.array([along, -along, -along - 2 * inwards, along - 2 * inwards])


def _draw_counts(axes: Axes, counts: NDArray[np.int_], x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
    """A dot for each bin that holds rows, with an area that grows with their number: it reads at any table size."""
    i, j = np.nonzero(counts)
    cell = 250 / max(counts.shape)
    areas = np.maximum(min(cell, 13) ** 2 * np.minimum(counts[i, j] / max(np.quantile(counts[i, j], 0.97), 4), 1.5), 3)
    centres = (x[i] + x[i + 1]) / 2, (y[j] + y[j + 1]) / 2
    axes.scatter(*centres, s=areas, color=BLUE, linewidths=0, zorder=1.5, label="rows (larger dot, more rows)")


def _draw_distances(axes: Axes, picture: Picture, failed: bool, gradual: bool) -> None:
    edges, observed, expected = picture.margin_edges, np.array(picture.observed), np.array(picture.expected)
    axes.stairs(observed, edges, fill=True, color=SKY, label="rows seen")
    if failed:
        lost = np.where((np.array(edges[:-1]) < 0) | gradual, np.maximum(expected, observed), observed)
        axes.stairs(lost, edges, baseline=observed, fill=True, **_MISSING)
    axes.stairs(expected, edges, color=INK, linewidth=1.3, label="expected with none removed")
    axes.axvline(0, linewidth=2, **_LINES[failed])
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="y", integer=True)
    caption(axes, "Rows by distance to the boundary", "standard deviations (negative is beyond it)", "rows")


def _axis(edges: Sequence[float], name: str) -> tuple[NDArray[np.float64], float, str]:
    """Edges, their unit and a label. Extreme magnitudes, which overflow in drawing, move into the label."""
    power = math.floor(math.log10(max(abs(edges[0]), abs(edges[-1]), 1e-300)))
    if abs(power) < 7:
        return np.array(edges), 1.0, name
    return np.array(edges) / 10.0**power, 10.0**power, f"{name} (in units of 1e{power})"


def _limits(edges: NDArray[np.float64]) -> tuple[float, float]:
    margin = _MARGIN * (edges[-1] - edges[0]) or 1.0
    return edges[0] - margin, edges[-1] + margin
