"""The rows that each rule dropped, and where the first of them cuts."""

from matplotlib.axes import Axes

from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.report.figure import GREY, VERMILION, ReportFigure, caption, name_ticks
from selbias_checks.report.profile_plots import draw_profile


def draw(result: BaselineResult, figure: ReportFigure) -> None:
    if not result.losses:
        return
    profiles = result.profiles[:2]
    first, *others = figure.panels(1 + len(profiles))
    _draw_counts(first, result, narrow=len(others) > 1)
    for axes, profile in zip(others, profiles, strict=True):
        draw_profile(axes, profile, "upstream", narrow=len(others) > 1)


def _draw_counts(axes: Axes, result: BaselineResult, narrow: bool) -> None:
    assert result.keys is not None
    counts = {str(n): loss.rows_lost for n, loss in enumerate(result.losses, 1)}
    counts |= {"known": result.keys.accepted} if result.keys.accepted else {}
    counts["none"] = result.keys.unexplained
    colours = [VERMILION if name.isdecimal() else GREY for name in counts]
    bars = axes.bar(range(len(counts)), list(counts.values()), 0.7, color=colours)
    axes.bar_label(bars, [f"{count:,}" for count in counts.values()], fontsize=9, color=GREY, padding=2)
    name_ticks(axes, list(counts), narrow)
    axes.margins(y=0.1)
    caption(axes, "Lost rows by rule", "rule", "rows", narrow=narrow)
