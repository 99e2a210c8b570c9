"""A backtest as a page: a timeline of the batches, the causes of its alarms, and what would have spared them."""

from selbias_checks.new_selection.result import BacktestResult, BaselineResult, Loss
from selbias_checks.report.figure import BLUE, INK, ORANGE, VERMILION, ReportFigure, caption
from selbias_checks.report.html import document
from selbias_checks.report.new_selection_plots import name_batches
from selbias_checks.report.outline import Fact, Listing, Outline, Step, verdict_word
from selbias_checks.wording import counted, listed

_STYLES = {"pass": BLUE, "inconclusive": ORANGE, "fail": VERMILION}

_CAUSES = {"volume": "too few rows", "gap": "a stretch of time with no rows", "repeat": "old rows again"}


def page(replay: BacktestResult) -> str:
    return document(describe(replay), "fail" if replay.stopped else "pass", plot(replay))


def describe(replay: BacktestResult) -> Outline:
    options, stopped, alarms = replay.options, replay.stopped, replay.alarms
    first, last = replay.batches[0], replay.batches[-1]
    facts = [
        *([Fact("Table", last.table_name)] if last.table_name else []),
        Fact("Batches", f"{first.batch} to {last.batch}", f"by {options['every'] or 'value'} of {options['batch_by']}"),
        Fact("Each judged by", f"up to {options['lookback']} before it"),
        *(Fact("Accepted", rule) for rule in options["known_regions"]),
    ]
    listings = [
        Listing("Causes", ("Cause", "Alarms", "Batches stopped", "Began in"), _causes(replay)),
        Listing("All batches", ("Batch", "Verdict", "Why"), [*map(_line, replay)], brief=False, limit=len(replay)),
    ]
    steps = [
        Step(f"This would have spared up to {len(each.batches)} of the {len(alarms)} alarms:", each.options)
        for each in replay.advice
    ]
    steps += [Step("For the full report on one batch, run the check on it:", {"batch": x.batch}) for x in alarms[-1:]]
    headline = (
        f"The check would have raised {counted(len(alarms), 'alarm')} in {counted(len(replay), 'batch', 'batches')}."
    )
    if len(stopped) > len(alarms):
        headline += f" With the losses that went on and were not accepted, it would have stopped {len(stopped)}."
    return Outline(
        title="How often would the history check have stopped this table?",
        verdict=counted(len(alarms), "alarm"),
        headline=headline,
        figures=[],
        facts=facts,
        listings=[listing for listing in listings if listing.rows],
        notes=[],
        assumptions=["The batches are as the table holds them now. Rows that came late or were mended since count."],
        steps=steps,
    )


def plot(replay: BacktestResult) -> ReportFigure:
    figure = ReportFigure(figsize=(10.5, 4.2), layout="constrained", facecolor="white")
    (axes,) = figure.panels(1)
    for verdict, colour in _STYLES.items():
        if rows := {n: result.rows.seen for n, result in enumerate(replay) if result.verdict == verdict}:
            axes.bar([*rows], [*rows.values()], 0.8, color=colour, lw=0, label=verdict)
    lost = [sum(loss.rows_lost for loss in result.losses if not loss.batch) for result in replay]
    found = [result.rows.seen for result in replay]
    if any(lost):
        axes.bar(range(len(replay)), lost, 0.8, bottom=found, color=(VERMILION, 0.25), lw=0, label="missing")
    top, alarms = 1.05 * max(*map(sum, zip(lost, found, strict=True)), 1), {result.batch for result in replay.alarms}
    marks = {
        "new alarm": ([n for n, result in enumerate(replay) if result.batch in alarms], "v", VERMILION, top),
        "holiday": ([n for n, result in enumerate(replay) if result.holiday], "o", INK, 1.05 * top),
    }
    for label, (places, marker, colour, height) in marks.items():
        if places:
            axes.plot(places, [height] * len(places), marker, color=colour, markersize=5, label=label)
    name_batches(axes, [str(result.batch) for result in replay])
    caption(axes, "Rows and verdict of each batch", "batch", "rows")
    figure.set_label("Rows and verdict of each batch.")
    return figure


def _causes(replay: BacktestResult) -> list[tuple[str, ...]]:
    """By the largest finding of each stopped batch, those with the most alarms first."""
    alarms, by_cause = {result.batch for result in replay.alarms}, dict[str, list[BaselineResult]]()
    for result in replay.stopped:
        by_cause.setdefault(_cause(result.losses[0]) if result.losses else "inconclusive", []).append(result)
    rows = []
    for cause, results in by_cause.items():
        began = [_day(result) for result in results if result.batch in alarms]
        rows.append((cause, str(len(began)), str(len(results)), listed(began, most=3)))
    return sorted(rows, key=lambda row: -int(row[1]))


def _cause(loss: Loss) -> str:
    if loss.kind in _CAUSES or loss.region is None:
        return _CAUSES.get(loss.kind, loss.name)
    if loss.kind == "keys":
        return f"many values of {loss.region.columns[0]}"
    return f"values of {loss.region.columns[0]}" if loss.name == loss.description else loss.name


def _day(result: BaselineResult) -> str:
    return f"{result.batch} ({result.holiday})" if result.holiday else str(result.batch)


def _line(result: BaselineResult) -> tuple[str, ...]:
    return str(result.batch), verdict_word(result), result.reason
