"""A result's evidence as a figure, drawn from its stored summaries alone."""

from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.report import failure_plots, new_selection_plots, selection_plots, upstream_plots
from selbias_checks.report.figure import GREY, ReportFigure
from selbias_checks.results import Result
from selbias_checks.selection.result import SelectionResult


def plot(result: Result) -> ReportFigure:
    """The figure has no axes when the result holds nothing to draw. Its label describes it for a screen reader."""
    figure = ReportFigure(figsize=(10.5, 4.8), layout="constrained", facecolor="white")
    if isinstance(result, SelectionResult):
        selection_plots.draw(result, figure)
    elif isinstance(result, BaselineResult) and not result.baseline.drift:
        upstream_plots.draw(result, figure)
    elif isinstance(result, BaselineResult):
        new_selection_plots.draw(result, figure)
    elif isinstance(result, FailureRateResult):
        failure_plots.draw(result, figure)
    if not figure.axes:
        figure.set_figheight(0.8)
        lack = "was found missing" if isinstance(result, BaselineResult) else "was fitted"
        figure.text(0.5, 0.5, f"Nothing {lack}, so there is nothing to plot.", ha="center", va="center", color=GREY)
    figure.set_label(" ".join(f"{axes.get_title('left')}." for axes in figure.axes).replace("\n", " "))
    return figure
