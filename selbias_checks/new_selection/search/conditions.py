"""Conditions on one feature, and the search for the one that has lost most.

A condition's `cost` is the logarithm of the number of conditions like it, which the p-value pays for the search.
"""

import datetime
import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.new_selection.search.columns import RARE, Floats, Label, Scale
from selbias_checks.new_selection.search.contrast import Contrast, Counts, log_choose
from selbias_checks.new_selection.search.features import Feature, Mask
from selbias_checks.regions.base import Region
from selbias_checks.regions.rounding import with_digits
from selbias_checks.tables import filters as f
from selbias_checks.tables.types.time_units import EPOCH

MAX_LISTED = 12
"""Labels in one rule. A longer list is reported as several regions."""

MAX_EMPTIED = 1000
"""Values in the one rule for a key that has lost many. SQL Server takes 2,100 parameters in a statement."""

_EXACT_DIGITS = 15
"""Further digits of a float are noise."""

_SHAPES = 4
"""A limit, a band, a set of labels, and nulls."""


@dataclass(frozen=True, eq=False)
class _OnFeature(ABC):
    feature: Feature

    @abstractmethod
    def filter(self) -> f.Filter: ...

    def region(self) -> Region:
        return Region(self.filter())


@dataclass(frozen=True, eq=False)
class Span(_OnFeature):
    low: float = -math.inf
    high: float = math.inf
    strict_low: bool = False
    strict_high: bool = False

    @functools.cached_property
    def mask(self) -> Mask:
        values = self.feature.values
        above = values > self.low if self.strict_low else values >= self.low
        return above & (values < self.high if self.strict_high else values <= self.high)

    @property
    def ends(self) -> int:
        return math.isfinite(self.low) + math.isfinite(self.high)

    @property
    def cost(self) -> float:
        return float(_span_cost(self.feature, self.ends))

    def filter(self) -> f.Filter:
        feature, inside = self.feature, np.unique(self.feature.values[self.mask]).tolist()
        if (
            self.low == self.high
            and feature.cell
            and feature.kind == Scale.NUMBER
            and _is_middle(self.low, feature.cell)
        ):
            start = with_digits(math.floor(self.low / feature.cell) * feature.cell, _EXACT_DIGITS)
            return f.interval(
                feature.quantity, start, with_digits(start + feature.cell, _EXACT_DIGITS), strict_high=True
            )
        is_point = self.low == self.high or (feature.coded and len(feature.distinct) == 2)
        if is_point and len(inside) == 1 and feature.is_column and feature.kind == Scale.NUMBER:
            return f.OneOf(feature.subject, tuple(inside))
        low, high = self._limit(self.low), self._limit(self.high)
        return f.interval(self.feature.quantity, low, high, self.strict_low, self.strict_high)

    def _limit(self, value: float) -> f.Limit | None:
        if math.isinf(value):
            return None
        return as_time(value) if self.feature.kind == Scale.DATE else float(value)


@dataclass(frozen=True, eq=False)
class Levels(_OnFeature):
    values: tuple[float, ...]

    @functools.cached_property
    def mask(self) -> Mask:
        return np.append(np.isin(self.feature.distinct, self.values), False)[self.feature.ranks]

    @property
    def cost(self) -> float:
        return float(list_cost(len(self.feature.distinct), len(self.values)))

    def filter(self) -> f.Filter:
        """By the labels that it lacks, if those are far fewer or it holds the rare labels, which have no names."""
        feature = self.feature
        others = [value for value in feature.distinct.tolist() if value not in self.values]
        # A long list of the others would hold every value that is yet to come.
        negated = len(others) <= MAX_LISTED and len(self.values) > min(2 * len(others), MAX_LISTED)
        if feature.kind == Scale.LABEL and RARE in feature.distinct:
            negated = RARE in self.values
        listed = sorted(others if negated else self.values)
        if not listed:
            return f.Not(f.IsNull(feature.subject))
        labels: list[Label] = list(map(bool if feature.kind == Scale.FLAG else float, listed))
        if feature.kind == Scale.LABEL:
            labels = [feature.labels[int(value)] for value in listed]
        return f.NoneOf(feature.subject, tuple(labels)) if negated else f.OneOf(feature.subject, tuple(labels))


@dataclass(frozen=True, eq=False)
class Missing(_OnFeature):
    negated: bool = False

    @functools.cached_property
    def mask(self) -> Mask:
        return np.asarray(np.isnan(self.feature.values) != self.negated)

    @property
    def cost(self) -> float:
        return math.log(2 * _SHAPES)

    def filter(self) -> f.Filter:
        null = f.IsNull(self.feature.subject)
        return f.Not(null) if self.negated else null


@dataclass(frozen=True, eq=False)
class Words(_OnFeature):
    """Texts with any of the words, or if `negated` with none. The most telling word comes first."""

    words: tuple[str, ...]
    negated: bool
    mask: Mask
    cost: float

    def filter(self) -> f.Filter:
        return f.HasWords(self.feature.subject, self.words, self.negated)


class Prefixes(Words):
    """Texts that begin with any of the `words`, or with none."""

    def filter(self) -> f.Filter:
        return f.StartsWith(self.feature.subject, tuple(sorted(self.words)), self.negated)


Condition = Span | Levels | Missing | Words
Scored = tuple[float, Condition]
"""Evidence less cost, and the condition."""


def _is_middle(value: float, cell: float) -> bool:
    return math.isclose(value % cell, (cell - (cell > 1)) / 2, rel_tol=1e-6)


def as_time(seconds: float) -> datetime.datetime:
    """A float rounds the last microsecond of year 9999 up, to a time that Python does not have."""
    return EPOCH + min(datetime.timedelta(seconds=seconds), datetime.datetime.max - EPOCH)


def best_condition(feature: Feature, contrast: Contrast) -> Scored | None:
    """The best limit, band, set of labels or test for null, with limits at the edges of bins."""
    counts = contrast.histogram(feature.bins, len(feature.starts))
    found = []
    if feature.is_column:
        evidence = contrast.evidence(np.column_stack([counts[:, -1], counts[:, :-1].sum(axis=1)]))
        found += [(e - (c := Missing(feature, bool(n))).cost, c) for n, e in enumerate(evidence) if e > 0]
    options: list[Scored | None] = [*found]
    if len(feature.distinct) > 1:
        options += [_best_levels(feature, counts[:, :-1], contrast)] if feature.coded else []
        options += [_best_span(feature, counts[:, :-1], contrast)] if feature.ordered else []
    return max(filter(None, options), key=lambda option: option[0], default=None)


def emptied_values(feature: Feature, contrast: Contrast) -> Levels | None:
    """The best list, however long, of labels or whole numbers that the table lacks altogether."""
    is_whole = feature.kind == Scale.NUMBER and feature.is_column and not (feature.distinct % 1).any()
    if (feature.kind != Scale.LABEL and not is_whole) or isinstance(feature.subject, f.Count):
        return None
    counts = contrast.histogram(feature.ranks, len(feature.distinct) + 1)[:, :-1]
    rows = counts.sum(axis=0) * (counts[-1] == 0) * (feature.distinct != RARE)
    order = np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows > 1), MAX_EMPTIED)]
    if not len(order):
        return None
    sizes = np.arange(1, len(order) + 1)
    value = contrast.evidence(np.cumsum(counts[:, order], axis=1)) - list_cost(len(feature.distinct), sizes)
    return Levels(feature, tuple(feature.distinct[order[: np.argmax(value) + 1]].tolist()))


def span_of_bins(feature: Feature, first: int, last: int) -> Span:
    starts, distinct = feature.starts, feature.distinct
    low = distinct[starts[first]] if first > 0 else -math.inf
    return Span(feature, float(low), float(distinct[starts[last + 1] - 1]) if last < len(starts) - 2 else math.inf)


def sharpened(condition: Condition, contrast: Contrast) -> Condition:
    """A span with each limit moved to the best value of all."""
    if not isinstance(condition, Span) or len(condition.feature.starts) > len(condition.feature.distinct):
        return condition
    distinct = condition.feature.distinct
    counts = contrast.histogram(condition.feature.ranks, len(distinct) + 1)[:, :-1]
    before = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    first, stop = np.searchsorted(distinct, condition.low), np.searchsorted(distinct, condition.high, side="right")
    if math.isfinite(condition.low):
        first = np.argmax(contrast.evidence(before[:, [stop]] - before[:, :stop]))
        condition = replace(condition, low=float(distinct[first]), strict_low=False)
    if math.isfinite(condition.high):
        last = first + np.argmax(contrast.evidence(before[:, first + 1 :] - before[:, [first]]))
        condition = replace(condition, high=float(distinct[last]), strict_high=False)
    return condition


def _best_span(feature: Feature, counts: Counts, contrast: Contrast) -> Scored | None:
    first, last, ends = _spans(counts.shape[1], feature.terms == 1)
    before = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    evidence = contrast.evidence(before[:, last + 1] - before[:, first])
    value = np.where(evidence > 0, evidence / feature.repeats - _span_cost(feature, ends), -np.inf)
    if not len(value) or not evidence[best := np.argmax(value)]:
        return None
    span = span_of_bins(feature, first[best], last[best])
    return (float(value[best]), span) if span.ends == ends[best] else None


@functools.cache
def _spans(bins: int, bands: bool) -> tuple[Counts, Counts, Counts]:
    """The first and last bin of each span, and how many limits it has."""
    first, last = np.triu_indices(bins)
    ends = (first > 0).astype(int) + (last < bins - 1)
    keep = (ends > 0) & (ends <= 1 + bands)
    return first[keep], last[keep], ends[keep]


def _best_levels(feature: Feature, counts: Counts, contrast: Contrast) -> Scored | None:
    """The best set is among the first few labels, in the order of what is left of each, or lacks only the last few."""
    expected, observed = contrast.expected_and_observed(counts)
    half_a_row = 0.5 / max(contrast.sample_sizes[1], 1)
    order = np.argsort((observed + half_a_row) / (expected + half_a_row), kind="stable")
    rare = feature.distinct[order] == RARE if feature.kind == Scale.LABEL else np.zeros(len(order), bool)
    sizes = np.arange(1, len(order))
    # The rare labels have no names, so a set that holds them can be written only by the labels that it lacks.
    ways = (
        (np.r_[order[~rare], order[rare]], sizes <= MAX_LISTED),
        (np.r_[order[rare], order[~rare]], len(order) - sizes <= MAX_LISTED),
    )
    found = []
    for order, short in ways:
        evidence = contrast.evidence(np.cumsum(counts[:, order[:-1]], axis=1)) * short
        value = np.where(evidence > 0, evidence - list_cost(len(order), sizes), -np.inf)
        if evidence[best := np.argmax(value)]:
            found.append((float(value[best]), Levels(feature, tuple(feature.distinct[order[: best + 1]].tolist()))))
    return max(found, key=lambda scored: scored[0], default=None)


def _span_cost(feature: Feature, ends: Counts | int) -> Floats:
    return np.asarray(math.log(2 * _SHAPES) + ends * math.log(max(len(feature.distinct), 1)))


def list_cost(choices: int, size: Counts | int) -> Floats:
    """Sets of k labels, and those that lack k, each get the share 1 / (2k (k + 1)), which sums to 1."""
    k = np.maximum(np.minimum(size, choices - size), 1)
    return np.asarray(log_choose(choices, k) + np.log(2 * _SHAPES * k * (k + 1)))
