"""Signs that values were changed or rows repeated, which without a key look like a loss.

A filter adds no row anywhere. So where the table has more rows of some kind than upstream had, or more copies of a
value or of a row, something else has happened.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selbias_checks.new_selection.search.conditions import best_condition
from selbias_checks.new_selection.search.features import Codes, Feature, Mask
from selbias_checks.new_selection.upstream.marked import Marked, Rule, kept_rate
from selbias_checks.tables.filters import IsNull

_ROOM = 2.0
"""The table may be another draw, of the same size, from upstream's source. A filter that took half would then double
the other rows."""

_ROOM_FOR_REPEATS = 10.0
"""Oversampling seldom makes more copies of a class."""

_MATERIAL = 0.02
"""The share of the table that a change must touch, as for a loss."""

_COMPARABLE = 0.5
"""Rows explain a loss if they are at least this much of it."""

_CLEAR = 10.0
"""The log-likelihood ratio from which a sign counts, beyond the cost of looking for it: odds of 20,000 to 1."""

_FEW_TIES = 10
"""Pairs of equal rows that a sample may lack by chance."""


@dataclass(frozen=True, eq=False)
class Traces:
    repeated: bool
    changed: list[str]
    """Columns whose values can no longer be compared."""
    strays: dict[str, Mask]
    """Other columns in which a few rows have new values, with those rows."""


def traces_of(features: Sequence[Feature], sample: Marked) -> Traces:
    if not sample.sizes.all() or not features:
        return Traces(False, [], {})
    room, rows = _ROOM * max(kept_rate(sample.upstream_rows()), 1), _MATERIAL * sample.upstream_rows()[1]

    def within(room: float) -> Traces:
        gains = [(one, _gained(one, sample, room, _CLEAR)) for one in features]
        changed = {
            one.quantity.columns[0]
            for one, gained in gains
            if sample.upstream_rows(gained)[1] >= rows or (one.ordered and _has_ties([one], sample, room, rows))
        }
        strays = {one.quantity.columns[0]: gained for one, gained in gains if gained.any()}
        return Traces(False, sorted(changed), {name: mask for name, mask in strays.items() if name not in changed})

    traces = within(room)
    others = [one for one in features if one.quantity.columns[0] not in traces.changed]
    if _has_ties(others or features, sample, room, rows):
        return replace(within(room * _ROOM_FOR_REPEATS), repeated=True)
    return traces


def may_have_moved(rule: Rule, rules: Sequence[Rule], features: Sequence[Feature], sample: Marked) -> bool:
    """Whether the rows that one of the rules lacks may be in the table all the same."""
    others = sample.outside([rule, *(other for other in rules if not other.thinned)])
    rate, (lost, kept) = kept_rate(others.upstream_rows()), sample.upstream_rows(rule.mask)
    lacking = min(rate, 1) * (lost + kept) - kept
    if rule.thinned and lacking < _COMPARABLE * (rate * (lost + kept) - kept):
        return True  # Its share fell because the other rows grew.
    if isinstance(rule.where, IsNull):
        # Nulls can be filled so as to leave no mark, so the table must lack just the rows of the rules.
        return bool(abs(sample.outside(rules).upstream_rows()[0]) > _COMPARABLE * lacking)
    if not others.sizes.all() or abs(sample.upstream_rows()[0]) < _COMPARABLE * lacking:
        return True
    # Here a sign only raises a doubt, so it need not be clear.
    gains = (_gained(one, others, max(rate, 1), 0) for one in features if one.quantity.columns[0] in rule.where.columns)
    surplus = ((others.upstream_rows(gained), kept_rate(others.upstream_rows(~gained))) for gained in gains)
    return any(rows[1] - usual * rows.sum() >= _COMPARABLE * lacking for rows, usual in surplus)


def _gained(feature: Feature, sample: Marked, room: float, clear: float) -> Mask:
    """The values of which the table has over `room` times as many rows as upstream, if there are any."""
    # With far larger sizes, in proportion to the sampling rates, shares compare as whole tables' counts do.
    sizes = np.array([1, room]) / sample.means * sample.means.max() * sample.sizes.max() * 100
    best = best_condition(feature, replace(sample, sizes=sizes.astype(np.int64)).reversed(1.0))
    return best[1].mask if best and best[0] > clear else np.zeros(len(sample.weights), bool)


def _has_ties(features: Sequence[Feature], sample: Marked, room: float, pairs: float) -> bool:
    """Whether so many `pairs` of the table's rows agree in all these, and more than `room` times its rows explain."""
    codes: Codes = np.zeros(len(sample.weights), np.intp)
    for feature in features:
        codes = pd.factorize(codes * (len(feature.distinct) + 1) + feature.ranks)[0]
    present = np.any([~np.isnan(feature.values) for feature in features], axis=0)
    counts = sample.within(present).histogram(codes, codes.max() + 1)
    before, now = ((counts * (counts - 1) / 2).sum(axis=1) + np.array([_FEW_TIES, 0])) * sample.means**2
    return bool(now > max(room**2 * before, pairs))
