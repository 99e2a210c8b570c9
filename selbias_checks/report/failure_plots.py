"""The failure rate with its ranges, and the decision makers' leniency."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from selbias_checks.failure_rate.fields import Range, Rates
from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.report.failure_tables import safe_end
from selbias_checks.report.failure_words import denominator, has_lenient_bounds
from selbias_checks.report.figure import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    SKY,
    VERMILION,
    ReportFigure,
    caption,
    name_ticks,
    percent_tick,
)
from selbias_checks.wording import percent

_RANGE_COLOURS = {"worst_case": PALE, "lenient_bounds": "#b9e0f6", "interval": SKY}
_STRESSED = "if unseen kinds all fail"
_MARGIN = 0.25


def draw(result: FailureRateResult, figure: ReportFigure) -> None:
    if result.gated.worst_case is None:
        return
    drawers = [_draw_curve if len(result.curve) > 1 else _draw_own_ranges]
    if result.difference is not None and result.difference.rates(result.options["per"]).estimate is not None:
        drawers.append(_draw_difference)
    elif len(result.decision_makers) > 1:
        drawers.append(_draw_leniency)
    for drawer, axes in zip(drawers, figure.panels(len(drawers)), strict=True):
        drawer(axes, result)


def _range_labels(result: FailureRateResult) -> dict[str, str]:
    interval = f"{percent(result.options['level'])} interval"
    lenient = {"lenient_bounds": "lenient bounds"} if has_lenient_bounds(result) else {}
    return {"worst_case": "worst case", **lenient, "interval": interval}


def _draw_curve(axes: Axes, result: FailureRateResult) -> None:
    points = [point for point in result.curve if point.acceptance_rate > 0]
    accepted = np.array([point.acceptance_rate for point in points])
    gated = [point.rates(result.options["per"]) for point in points]
    for name, label in _range_labels(result).items():
        ends = _values(gated, name, (np.nan, np.nan))
        if not np.isnan(ends).all():
            # The worst case has an outline, which still shows where the lenient bounds are as wide.
            outline = 1.5 if name == "worst_case" else 0
            axes.fill_between(accepted, *ends.T, fc=_RANGE_COLOURS[name], ec=GREY, lw=outline, label=label)
    for name, label, colour, line in (("estimate", "estimate", BLUE, "-"), ("naive", "labelled rows alone", INK, ":")):
        rates = _values(gated, name, np.nan)
        if not np.isnan(rates).all():
            axes.plot(accepted, rates, color=colour, linestyle=line, linewidth=1.8, label=label)
    if any(_stressed(rates) for rates in gated):
        highs = [rates.unseen.high_at_worst if rates.unseen else np.nan for rates in gated]
        axes.plot(accepted, highs, color=ORANGE, linewidth=1.8, marker=".", label=_STRESSED)
    if result.options["threshold"] is not None:
        axes.axhline(result.options["threshold"], color=VERMILION, linestyle="--", label="threshold")
    if result.acceptance_rate is not None and result.gated.estimate is not None:
        axes.plot(result.acceptance_rate, result.gated.estimate, "o", color=INK, mec="white", ms=8, label="this policy")
    axes.set(xlim=(0, 1), ylim=(0, _view(gated, result.options["threshold"])[1]))
    axes.xaxis.set_major_formatter(percent_tick)
    axes.yaxis.set_major_formatter(percent_tick)
    failures = f"failures / {denominator(result)}"
    caption(
        axes,
        "Failure rate against acceptance rate",
        f"accepted, {safe_end(result)} {result.options['risk_score']} first",
        failures,
    )


def _view(shown: Sequence[Rates], limit: float | None) -> Range:
    """The span of the intervals, the naive rates and the limit, with a margin. Wider ranges run off the plot."""
    marks = [limit, *(mark for rates in shown for mark in (rates.naive, *(rates.interval or rates.worst_case or ())))]
    low, high = (extreme(mark for mark in (0, *marks) if mark is not None) for extreme in (min, max))
    margin = _MARGIN * (high - low) or 0.01
    return low - margin, high + margin


def _stressed(rates: Rates) -> bool:
    """Whether the unseen kinds of case, at their worst, reach visibly past the interval."""
    return (
        rates.unseen is not None
        and rates.interval is not None
        and rates.unseen.high_at_worst > rates.interval[1] + 0.02 * abs(rates.interval[1])
    )


def _values(points: Sequence[Rates], name: str, absent: object) -> NDArray[np.float64]:
    return np.array([absent if getattr(point, name) is None else getattr(point, name) for point in points])


def _draw_own_ranges(axes: Axes, result: FailureRateResult) -> None:
    """A policy given as decisions has one acceptance rate, so its ranges stand side by side."""
    _draw_ranges(axes, result, result.gated, "threshold")
    axes.set_xlim(left=0)
    title = f"Failure rate when accepting {percent(result.acceptance_rate or 0)} of cases"
    caption(axes, title, f"failures / {denominator(result)}", "")


def _draw_difference(axes: Axes, result: FailureRateResult) -> None:
    assert result.difference is not None
    axes.axvline(0, color=GREY, linewidth=1)
    _draw_ranges(axes, result, result.difference.rates(result.options["per"]), "max_difference")
    title = f"The policy's rate less that of {result.options['versus']}"
    caption(axes, title, f"failures / {denominator(result)}; below 0 it fails less", "")


def _draw_ranges(axes: Axes, result: FailureRateResult, rates: Rates, option: str) -> None:
    labels = {name: label for name, label in _range_labels(result).items() if getattr(rates, name) is not None}
    for row, name in enumerate(labels):
        low, high = getattr(rates, name)
        axes.barh(row, high - low, left=low, height=0.5, color=_RANGE_COLOURS[name], edgecolor=GREY, linewidth=0.8)
    if rates.estimate is not None:
        axes.plot(rates.estimate, len(labels) - 1, "o", color=INK, mec="white", ms=8, label="estimate")
    left, right = _view([rates], limit := result.options[option])
    if rates.unseen is not None and _stressed(rates):
        axes.plot(rates.unseen.high_at_worst, len(labels) - 1, "|", color=ORANGE, ms=14, mew=3, label=_STRESSED)
        right = max(right, rates.unseen.high_at_worst + 0.05 * (right - left))
    if rates.naive is not None:
        axes.axvline(rates.naive, color=INK, linestyle=":", linewidth=1.8, label="labelled rows alone")
    if limit is not None:
        axes.axvline(limit, color=VERMILION, linestyle="--", label=option)
    axes.set_yticks(range(len(labels)), list(labels.values()))
    axes.set(xlim=(left, right), ylim=(-0.7, len(labels) - 0.3))
    axes.xaxis.set_major_formatter(percent_tick)


def _draw_leniency(axes: Axes, result: FailureRateResult) -> None:
    makers = result.decision_makers
    for lenient, label, colour, hatch in ((False, "others", SKY, ""), (True, "in the lenient bounds", ORANGE, "..")):
        if chosen := [(rank, maker.leniency) for rank, maker in enumerate(makers) if maker.lenient == lenient]:
            ranks, heights = zip(*chosen, strict=True)
            axes.bar(ranks, heights, color=colour, hatch=hatch, edgecolor="white", linewidth=0, label=label)
    if result.acceptance_rate is not None:
        axes.axhline(result.acceptance_rate, color=INK, linestyle="-.", linewidth=1.2, label="this policy")
    name_ticks(axes, [maker.name for maker in makers] if len(makers) <= 20 else [])
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(percent_tick)
    count = result.decision_maker_count
    shown = f"{len(makers)} of {count:,}" if count > len(makers) else f"{count}"
    caption(
        axes,
        f"Leniency by decision maker ({shown})",
        f"{result.options['decision_maker']}, strictest first",
        "cases accepted",
    )
