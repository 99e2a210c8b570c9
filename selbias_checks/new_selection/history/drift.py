"""Whether a region that the search has found nearly empty is a loss, or what drift does to these batches.

The constants were chosen on the streams that benchmarks/streams.py lists as used for tuning. Each is about where it
lets 1% to 2% of real losses through.
"""

import math
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.excuses import COMPARABLE, Excuse, Explanation, is_all_but_empty, turned_up
from selbias_checks.new_selection.history.forecast import THINNED, Forecast
from selbias_checks.new_selection.history.gaps import NEARLY_EMPTY
from selbias_checks.new_selection.history.movement import SHORTEST_MONTH, is_day_of_month, joined
from selbias_checks.new_selection.history.situation import USUAL, Situation, Streak
from selbias_checks.new_selection.losses import TESTS
from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.columns import Floats, Scale
from selbias_checks.new_selection.search.conditions import Levels, Span
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.sizes import Found
from selbias_checks.tables.filters import Hour

_REGION_TESTS = 40
"""A region's count is held to the bar of a label in a table with so many. Its own p-value pays for the search."""

_LARGE = 0.3
"""Trends add rows at one end of a column in every batch. They explain only a loss this large, or a lost tail if they
are this many."""

_MOST_ROWS, _NEW_VALUES, _TAIL = 0.5, 0.02, 0.005
"""When most rows are gone, what is left may just fill the table. It has moved only if 2% of its values are new: past
the earlier ones, or in a batch of the usual size past all but their tails."""

_SOFT_EDGE, _EDGE_DEPTH, _EDGE_ROWS = 0.4, 0.3, 20
"""An edge is soft if under 40% is left of the rows just outside it: 30% as many as the region has, and at least 20."""

_DRIFT_MARGIN, _MARGIN_FOR_SLIPS = 1.4, 30
"""A region on several columns needs evidence of 1.4 times its search's cost if empty, and 2.9 times if 5% is left."""

_REHEARSALS = 3
"""So many of the newest earlier batches play the table."""


def explain(proposal: Proposal, search: Search, situation: Situation) -> Explanation | None:
    """None if nothing but a loss explains the region."""
    contrast = search.contrast
    if (moved := turned_up(proposal, contrast)) and _has_moved(proposal, moved, contrast, situation):
        # Where rows come in clusters, some region is always short and another over. That is no change to remark on.
        return (_by_its_counts(proposal, search, situation) if situation.is_long else None) or moved
    if _is_end_of_month(proposal):
        return Explanation(Excuse.CALENDAR)
    if _has_soft_edge(proposal, contrast):
        return Explanation(Excuse.SOFT)
    if _is_intricate(proposal, search):
        return Explanation(Excuse.INTRICATE)
    if unsteady := _by_its_counts(proposal, search, situation):
        return unsteady
    if not situation.is_long and _is_usual(proposal, search, situation):
        return Explanation(Excuse.USUAL)
    return None


def with_history(found: Found, situation: Situation) -> Found:
    """A region of the search, expected to be as large as in the sound earlier batches and not in all."""
    comparison = situation.comparison
    fitted = situation.forecast(comparison.count(found.mask)[:-1, None], comparison.count(found.mask | True)[:-1])
    share = float(fitted.share[0]) or found.expected
    return replace(
        found,
        expected=share,
        new=(found.new[0] * share / found.expected, found.new[1]),
        usual=situation.usual_shares(found.shares[:-1], fitted, 0, share),
        sound=fitted.sound[:, 0],
        since=_run(found.shares, fitted, situation).since,
    )


def _run(shares: Floats, fitted: Forecast, situation: Situation) -> Streak:
    return situation.run(shares[:-1], fitted, 0, shares[-1] / max(fitted.share[0], 1e-9))


def _by_its_counts(proposal: Proposal, search: Search, situation: Situation) -> Explanation | None:
    """The region must have been steady from batch to batch, as a label must."""
    comparison, in_play = situation.comparison, np.zeros(len(proposal.mask), bool)
    in_play[search.contrast.rows] = True
    counts, sizes = comparison.count(proposal.mask & in_play), comparison.count(in_play)
    fitted = situation.forecast(counts[:-1, None], sizes[:-1])
    size = sizes[-1] * min(1.0, situation.usual_rows / max(situation.full_rows, 1))
    cost, tests = 0.0, _REGION_TESTS
    if not situation.is_long and proposal.is_simple and is_all_but_empty(proposal, search.contrast):
        tests = TESTS  # Drift seldom empties one condition, and so short a history overstates its spread.
    if situation.is_long:
        # Rows come in clusters, such as the lines of an order, and the search finds those that happen to be absent.
        # A cluster has more of its rows in the table's larger sample.
        larger = max(size / np.median(sizes[:-1][sizes[:-1] > 0]), 1)
        fitted, cost = replace(fitted, dispersion=1 + (fitted.dispersion - 1) * larger), search.cost(proposal)
    is_plain = fitted.surprise(counts[-1], size, cost)[0] > math.log(tests / situation.options.alpha)
    if not is_plain or counts[-1] > THINNED * fitted.least[0] * size:
        return Explanation(Excuse.UNSTEADY)
    if _run(counts / np.maximum(sizes, 1), fitted, situation).old:
        return Explanation(Excuse.OLD)
    return None


def _has_moved(proposal: Proposal, moved: Explanation, contrast: Contrast, situation: Situation) -> bool:
    """Whether a share that has turned up elsewhere stands for the region's own rows."""
    assert moved.elsewhere
    part, comparison = proposal.parts[0], situation.comparison
    if isinstance(part, Levels) and part.feature.kind == Scale.LABEL and not proposal.parts[1:]:
        return False  # Renames are known from the counts.
    expected, observed = contrast.expected_and_observed(contrast.count(proposal.mask))
    *before, now = contrast.shares(contrast.count(moved.elsewhere.mask))
    # A filter raises the share of the rows that it leaves, but not their number.
    scale = min(1.0, situation.full_rows / comparison.rows[:-1][comparison.rows[:-1] > 0].min())
    if situation.options.volume and now * scale - max(before) < COMPARABLE * (expected - observed * scale) / 2:
        return False
    if expected > _MOST_ROWS and not proposal.parts[1:] and isinstance(part, Span | Levels):
        earlier, values = part.feature.values[~comparison.current], part.feature.values[comparison.current]
        low, high = np.nanquantile(earlier, [_TAIL, 1 - _TAIL] if situation.is_of_usual_size else [0, 1])
        return bool(((values < low) | (values > high)).mean() >= _NEW_VALUES)
    knows_trends = len(comparison.batches) > 3
    # Daylight saving moves the hours of times that are kept in UTC.
    if (
        moved.excuse == Excuse.RECODED
        or not knows_trends
        or proposal.parts[1:]
        or isinstance(part.feature.quantity, Hour)
    ):
        return True
    is_tail = isinstance(part, Span) and part.ends == 1
    return bool(expected >= _LARGE or (is_tail and now - max(before) >= _LARGE))


def _is_end_of_month(proposal: Proposal) -> bool:
    feature = proposal.parts[0].feature
    is_day = feature.ordered and not proposal.parts[1:] and is_day_of_month(feature.values)
    return is_day and bool((feature.values[proposal.mask] > SHORTEST_MONTH).all())


def _is_intricate(proposal: Proposal, search: Search) -> bool:
    """Of all the shapes on several columns, drift alone thins some. The more rows one keeps, the more it must show."""
    contrast = search.contrast
    if not proposal.columns[1:]:
        return False
    *earlier, now = contrast.shares(contrast.count(proposal.mask))
    needed = search.cost(proposal) * (_DRIFT_MARGIN + _MARGIN_FOR_SLIPS * now / min(earlier))
    return not is_all_but_empty(proposal, contrast) or contrast.evidence_of(proposal.mask) < needed


def _has_soft_edge(proposal: Proposal, contrast: Contrast) -> bool:
    """A filter leaves the rows next to its limit alone. A drifting column thins them as well."""
    (m, n), expected = contrast.sample_sizes, float(contrast.expected_and_observed(contrast.count(proposal.mask))[0])
    depth = int(max(_EDGE_DEPTH * expected * m, _EDGE_ROWS * m / n))
    for position, part in enumerate(proposal.parts):
        around = proposal.around(position, contrast)
        limits = ((-1, part.low), (1, part.high)) if isinstance(part, Span) else ()
        for outward, limit in (end for end in limits if math.isfinite(end[1])):
            values = outward * part.feature.values
            earlier = values[around.rows[around.group < len(around.sizes) - 1]]
            if len(outside := np.sort(earlier[earlier > outward * limit])):
                edge = (values > outward * limit) & (values <= outside[min(depth, len(outside) - 1)])
                before, now = around.expected_and_observed(around.count(edge))
                if now * (1 - expected) < _SOFT_EDGE * before:
                    return True
    return False


def _is_usual(proposal: Proposal, search: Search, situation: Situation) -> bool:
    """Whether the same search finds about as much missing on these columns when an earlier batch plays the table.

    A short history cannot show a region's own spread, but it shows what its columns do from batch to batch.
    """
    comparison, rows = situation.comparison, search.contrast.rows
    group = joined(comparison)[comparison.batch[rows]]
    sizes, features = np.bincount(group), [*search.features, *search.apart]
    shares = np.bincount(group, proposal.mask[rows]) / np.maximum(sizes, 1)
    features = [feature for feature in features if feature.quantity.columns[0] in proposal.columns]
    expected, last = search.contrast.expected_and_observed(search.contrast.count(proposal.mask))[0], len(sizes) - 1
    # A rehearsal against a single batch finds more than the real search could, so it is the last resort.
    for held in range(max(min(2, last - 1), last - _REHEARSALS, 1), last):
        if shares[held] <= NEARLY_EMPTY * shares[:held].mean() or not sizes[: held + 1].all():
            continue  # This very loss, on an earlier night.
        rehearsal = Contrast(rows[group <= held], group[group <= held], sizes[: held + 1], NEARLY_EMPTY)
        trial = replace(search, features=features, apart=(), contrast=rehearsal)
        best = next(iter(trial.shortlist(trial.singles(), np.random.default_rng(0))), None)
        is_loss = best and trial.value(best) > 0 and _alike(proposal, best) and not _is_intricate(best, trial)
        if best and is_loss and rehearsal.expected_and_observed(rehearsal.count(best.mask))[0] >= USUAL * expected:
            return True
    return False


def _alike(proposal: Proposal, earlier: Proposal) -> bool:
    """A column that keeps losing its lower tail excuses neither its upper tail nor its nulls."""
    one, other = proposal.parts[0], earlier.parts[0]
    if proposal.columns[1:]:
        is_tail = not earlier.columns[1:] and isinstance(other, Span) and other.ends == 1
        return not is_tail or bool(proposal.mask[earlier.mask].mean() > _MOST_ROWS)
    if isinstance(one, Span) and isinstance(other, Span):
        return (math.isinf(one.low), math.isinf(one.high)) == (math.isinf(other.low), math.isinf(other.high))
    return type(one) is type(other) and getattr(one, "negated", None) == getattr(other, "negated", None)
