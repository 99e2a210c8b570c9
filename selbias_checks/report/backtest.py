"""A backtest as a page: a timeline of the batches, and a line for each."""

from collections import Counter

from selbias_checks.new_selection.result import BacktestResult, BaselineResult
from selbias_checks.report.figure import BLUE, ORANGE, VERMILION, ReportFigure, caption
from selbias_checks.report.html import document
from selbias_checks.report.new_selection_plots import name_batches
from selbias_checks.report.outline import Fact, Listing, Outline, Step, verdict_word
from selbias_checks.wording import percent

_STYLES = {"pass": (BLUE, ""), "inconclusive": (ORANGE, ".."), "fail": (VERMILION, "xx")}


def page(replay: BacktestResult) -> str:
    return document(describe(replay), "fail" if replay.stopped else "pass", plot(replay))


def describe(replay: BacktestResult) -> Outline:
    options, stopped, (first, *_), last = replay.options, replay.stopped, replay.batches, replay.batches[-1]
    causes = Counter(loss.name for result in stopped for loss in result.losses if loss.kind in ("label", "region"))
    facts = [
        *([Fact("Table", last.table_name)] if last.table_name else []),
        Fact("Batches", f"{first.batch} to {last.batch}", f"by {options['every'] or 'value'} of {options['batch_by']}"),
        Fact("Each judged by", f"up to {options['lookback']} before it"),
        Fact("Stopped", percent(len(stopped) / len(replay))),
        *(Fact("Accepted", rule) for rule in options["known_regions"]),
    ]
    header = ("Batch", "Verdict", "Rows", "Why")
    listings = [
        Listing("Stopped", header, [*map(_line, stopped)], limit=len(replay)),
        Listing("All batches", header, [*map(_line, replay)], brief=False, limit=len(replay)),
    ]
    recurring = [f"{rule} ({times} times)" for rule, times in causes.most_common() if times > 1]
    return Outline(
        title="Backtest",
        verdict=f"{len(stopped)} of {len(replay)} stopped",
        headline=f"The gate would have stopped {len(stopped)} of the last {len(replay)} batches.",
        figures=[],
        facts=facts,
        listings=[listing for listing in listings if listing.rows],
        notes=[f"Found more than once: {'; '.join(recurring)}."] * bool(recurring),
        assumptions=["The batches are as the table holds them now. Rows that came late or were mended since count."],
        steps=[Step("For the full report on one batch, run the gate on it:", {"batch": x.batch}) for x in stopped[-1:]],
    )


def plot(replay: BacktestResult) -> ReportFigure:
    figure = ReportFigure(figsize=(10.5, 4.2), layout="constrained", facecolor="white")
    (axes,) = figure.panels(1)
    for verdict, (colour, hatch) in _STYLES.items():
        if rows := {n: result.rows.seen for n, result in enumerate(replay) if result.verdict == verdict}:
            axes.bar([*rows], [*rows.values()], 0.75, color=colour, hatch=hatch, ec="white", lw=0, label=verdict)
    if lacking := {n: result for n, result in enumerate(replay) if result.losses}:
        found = [result.rows.seen for result in lacking.values()]
        lost = [sum(loss.rows_lost for loss in result.losses) for result in lacking.values()]
        axes.bar([*lacking], lost, 0.75, bottom=found, fill=False, ec=VERMILION, ls="--", label="missing")
    name_batches(axes, [str(result.batch) for result in replay])
    caption(axes, "Rows and verdict of each batch", "batch", "rows")
    figure.set_label("Rows and verdict of each batch.")
    return figure


def _line(result: BaselineResult) -> tuple[str, ...]:
    return str(result.batch), verdict_word(result), f"{result.rows.seen:,}", result.reason
