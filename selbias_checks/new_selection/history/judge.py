"""What one batch lacks, given the batches before it. Proposers offer kinds of row, and one test judges them all."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from selbias_checks.new_selection.comparison import EXCLUDED
from selbias_checks.new_selection.history import counted, losses, remarks, repeats
from selbias_checks.new_selection.history.findings import Finder
from selbias_checks.new_selection.history.forecast import Forecast
from selbias_checks.new_selection.history.kinds import Kinds
from selbias_checks.new_selection.history.lineup import Lineup
from selbias_checks.new_selection.history.movement import moves, rows_a_unit
from selbias_checks.new_selection.history.searched import Searcher
from selbias_checks.new_selection.history.shortfall import MIN_ROWS, SHARES_OF_ALPHA, Test
from selbias_checks.new_selection.history.stretches import thin_stretches
from selbias_checks.new_selection.result import Change, Loss, Unwatched
from selbias_checks.new_selection.search.columns import CodedColumn, Floats, Scale
from selbias_checks.new_selection.search.features import Feature
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.results import Verdict
from selbias_checks.tables.types.time_units import DAY, WEEK


@dataclass(frozen=True, kw_only=True)
class Evidence:
    losses: Sequence[Loss] = ()
    settled: tuple[Verdict, str] | None = None
    """The verdict and its reason, where the batch was not examined."""
    usual_rows: int | None = None
    p_value: float | None = None
    examined: Sequence[str] = ()
    """The columns whose values could have shown a loss."""
    opaque: Sequence[str] = ()
    detectable_fraction: float | None = None
    changes: Sequence[Change] = ()
    short: Sequence[str] = ()
    """Sentences on significant losses that do not fail the check."""
    notes: Sequence[str] = ()
    unwatched: dict[str, Unwatched] = field(default_factory=dict)
    profiles: tuple[Profile, ...] = ()


def judge(lineup: Lineup) -> Evidence:
    comparison, rhythm = lineup.comparison, lineup.rhythm
    if not len(rhythm.taught):
        return Evidence(settled=("inconclusive", "No earlier batch has rows to learn from."))
    usual = round(replace(rhythm, quiet=np.zeros_like(rhythm.quiet)).usual_rows[-1]) if lineup.options.volume else None
    if lineup.out[~comparison.current].all():
        return Evidence(settled=("pass", "The known regions accept the whole batch."), usual_rows=usual)
    rest = 1 - comparison.shares(lineup.out)
    if comparison.rows[-1] * rest[-1]:
        return replace(_old_rows(lineup) or _examined(lineup), usual_rows=usual)
    if not lineup.options.volume:
        return Evidence(settled=("inconclusive", "No rows are left to compare."))
    lacking, _ = _volume(lineup, rest)
    why = "may be on a holiday" if lineup.holiday else "is usual at this time"
    return Evidence(losses=lacking, settled=("pass", f"It is empty, as {why}."), usual_rows=usual)


def _old_rows(lineup: Lineup) -> Evidence | None:
    """If the table's rows are those of earlier batches."""
    comparison, case = lineup.comparison, lineup.case
    held, is_all = repeats.held_batches(comparison, [name for name in lineup.moving if name != case.column])
    names = [comparison.batches[n].name for n in held]
    if held and not is_all and not case.column:
        span = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
        reason = (
            f"The table still holds the rows of the baseline (batch {span}), which would hide what the newest batch "
            "lacks. Check the new rows alone, or give `batch_by` in place of the baseline."
        )
        return Evidence(settled=("inconclusive", reason))
    if (copied := repeats.copied_batch(comparison, lineup.steady)) is not None and not lineup.rhythm.quiet[-1]:
        description = f"the rows of batch {comparison.batches[copied].name}"
    elif is_all:
        description = f"rows with the dates of batch {names[0]}"
    else:
        return None
    fitted = replace(lineup.rhythm, rows=comparison.rows).volume(lineup.options.max_loss)
    return (
        None
        if lineup.holiday
        else Evidence(losses=[losses.of_batch("repeat", case.rows, fitted, comparison, 0, description)])
    )


def _examined(lineup: Lineup) -> Evidence:
    comparison, options, rhythm = lineup.comparison, lineup.options, lineup.rhythm
    tallies = [tally for name in lineup.steady if (tally := counted.tally(name, comparison))]
    labels = [counted.labels(t, options.max_loss).only(np.flatnonzero(~lineup.accepted.values(t))) for t in tallies]
    features = [*_features(lineup)]
    test = Test(rhythm, [*labels, *_others(lineup, tallies, features)], options)
    is_plain_day = rhythm.ordinary[-1] and not rhythm.quiet[-1]
    stretches = {
        stretch: clock
        for clock in (lineup.clocks if is_plain_day else ())
        for stretch in thin_stretches(
            comparison.by_batch(comparison.columns[str(clock.column)].values), clock, options.material_fraction
        )
        if not lineup.accepts(str(clock.column), stretch.lows[-1], stretch.highs[-1])
    }
    searcher = Searcher.of(features, comparison, rhythm, options)
    finder = Finder(test, comparison, labels if is_plain_day else (), stretches, searcher, lineup.case.recount)
    found, short, drifted = finder.findings(lineup.out)

    out = np.any([lineup.out, *(finding.rows for finding in found if not finding.moved)], axis=0)
    measured = [losses.of_finding(finding, finder, out) for finding in found]
    lacking, smaller = _volume(lineup, finder.rest(out), sum(loss.rows_lost for loss in measured))
    largest = max(zip(measured, found, strict=True), key=lambda pair: pair[0].rows_lost, default=None)
    shown = test.of_counted[: len(labels)]
    watched = [each.kinds.ids[test.would_show(each)] for each in shown]
    varied = {feature.quantity.columns[0] for feature in features if len(feature.distinct) > 1}
    varied |= {each.kinds.columns[0] for each in shown if each.kinds.counts.shape[1] > 1}
    varied |= {kinds.columns[0] for kinds in labels if np.count_nonzero(np.count_nonzero(kinds.counts, axis=0) > 1) > 1}
    return Evidence(
        losses=[*measured, *lacking],
        p_value=min((each.p_values[each.large].min(initial=1.0) for each in short), default=1.0),
        examined=[*varied, *(str(clock.column) for clock in lineup.clocks)],
        opaque=[
            f.name for f in features if f.kind == Scale.OPAQUE and f.name in lineup.steady and f.name not in varied
        ],
        detectable_fraction=searcher.detectable_fraction,
        changes=[*(finding.moved for finding in found if finding.moved), *drifted],
        short=[*smaller, *remarks.under_the_limit(short, options, bool(lineup.holiday))],
        notes=[*remarks.earlier_losses(lineup, test, out), *remarks.uncounted(comparison)],
        unwatched=remarks.unwatched(tallies, watched, comparison, options.examples),
        profiles=largest[1].kinds.profiles if largest else (),
    )


def _others(lineup: Lineup, tallies: Sequence[counted.Tally], features: Sequence[Feature]) -> Iterator[Kinds]:
    """The kinds that are counted besides single labels."""
    comparison, max_loss = lineup.comparison, lineup.options.max_loss
    yield from counted.pairs(tallies, comparison, max_loss)
    for name in comparison.columns:
        if name in comparison.usable or comparison.empty.get(name) == "blank":
            yield counted.filled(name, comparison, max_loss)
    for feature in features:
        if feature.ordered and feature.is_column:
            yield counted.bins(feature.quantity.columns[0], feature.values, comparison)
    for clock in lineup.clocks:
        times = comparison.columns[str(clock.column)].values
        is_long = clock.ends[-1] - clock.starts[-1] >= 2 * WEEK
        yield counted.bins(
            str(clock.column), times % WEEK if is_long else times - clock.starts[comparison.batch], comparison
        )


def _features(lineup: Lineup) -> Iterator[Feature]:
    """What the search may use. Of a column that moves with the batch, that is only its nulls and its hours."""
    comparison = lineup.comparison
    for name in comparison.usable:
        feature = comparison.nulls(name) if name in lineup.moving else comparison.feature(name)
        yield (
            replace(feature, repeats=rows_a_unit(comparison.columns[name].values, comparison))
            if feature.ordered
            else feature
        )
        # In a batch of one day, missing hours are a stretch of its time.
        is_stretch = name in lineup.moving and (lineup.timeline.length or math.inf) <= DAY
        hours = None if is_stretch or comparison.skipped.get(name) == EXCLUDED else comparison.hours(name)
        if hours and not moves(CodedColumn(hours.kind, hours.values), comparison, lineup.timeline.cycle):
            yield hours


def _volume(lineup: Lineup, rest: Floats, told: int = 0) -> tuple[list[Loss], list[str]]:
    """The loss of the batch as a whole, or else a sentence on one under the limit, in the part `rest` of each batch.

    Other findings have `told` of so many lost rows.
    """
    options, rhythm = lineup.options, replace(lineup.rhythm, rows=lineup.rhythm.rows * rest)
    if not options.volume or lineup.holiday or not len(rhythm.taught):
        return [], []
    fitted = rhythm.volume(options.max_loss)
    expected, lost = float(fitted.expected[-1, 0]), float(fitted.lost[0])
    p_value = min(float(fitted.p_values(fitted.surprise(), 0)[0]) / SHARES_OF_ALPHA["volume"], 1.0)
    if not lineup.comparison.rows[-1]:
        # No spread excuses a dead table, and the rows that it owes add up from batch to batch.
        is_short = expected >= 1 and _owed(fitted, rhythm.taught[-1]) >= MIN_ROWS
    else:
        is_short = p_value < options.alpha and expected >= MIN_ROWS
    if not is_short or lost < options.material_fraction * lineup.rhythm.usual_rows[-1]:
        return [], []
    if not fitted.is_beyond(options.max_loss)[0]:
        return [], [remarks.short_by("Its rows are", lost, expected, "`max_loss`", options.max_loss)]
    watched = lineup.rhythm.rows * (1 - lineup.comparison.shares(lineup.out))
    fitted = replace(rhythm, rows=watched).volume(options.max_loss)
    described = "the batch outside its known regions" if lineup.out.any() else "the batch as a whole"
    whole = losses.of_batch("volume", lineup.case.rows, fitted, lineup.comparison, p_value, described)
    lost_rows, low, high = (max(rows - told, 0) for rows in (whole.rows_lost, *whole.rows_lost_interval))
    return [replace(whole, rows_lost=lost_rows, rows_lost_interval=(low, high))], []


def _owed(fitted: Forecast, last_alive: int) -> float:
    return float(fitted.expected[last_alive + 1 :].sum())
