"""Labels whose rows are all there under another name. A rename conserves rows, and explains one label only."""

import difflib
import functools
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.forecast import THINNED
from selbias_checks.new_selection.history.labels import LabelTests
from selbias_checks.new_selection.history.situation import Situation
from selbias_checks.new_selection.history.tallies import ColumnCounts
from selbias_checks.new_selection.result import Change
from selbias_checks.new_selection.search.columns import CodedColumn, Floats, Scale
from selbias_checks.new_selection.search.features import Codes, Mask, even_starts
from selbias_checks.regions.writing import literal
from selbias_checks.wording import listed

_NEW = 0.25
"""A label is a destination if, while the old one was there, it had no more than this much of its present share."""

_CLOSE, _FAR, _ERRORS = 1.2, 1.6, 2.5
"""Two counts agree within a factor of 1.2, or up to 1.6 if that is within 2.5 of the label's standard deviations."""

_MIN_OTHERS = 0.05
"""The other labels give the batch's scale if they have this share of it."""

_UNLIKE = 0.25
"""Rows look different if this much more of a column's histogram has moved among them than among the other rows."""

_BINS = 8
_MAX_PAIRS = 50
"""Of the largest lost labels, and of the largest new ones."""

NULL = -1


def renames(tally: ColumnCounts, tests: LabelTests, situation: Situation) -> dict[int, int]:
    """For each renamed value its new one, or `NULL`, by position in the tally."""
    if tally.measured:
        return {}
    short = tests.shortfall(tally)
    pairs = dict(_respelled(tally, (short.kept <= THINNED) & (tally.fitted.least > 0)))
    failing = np.any(tests.failing(tally, short), axis=0)
    lost = [n for n in np.argsort(-short.expected, kind="stable") if failing[n] and n not in pairs][:_MAX_PAIRS]
    likeness = _Likeness(tally, situation.comparison)
    for _, old, new in sorted(_conserving(tally, lost, situation.comparison)):
        if old not in pairs and new not in pairs.values() and likeness.holds(old, new):
            pairs[old] = new
    return pairs


def merge(tally: ColumnCounts, pairs: dict[int, int], comparison: Comparison) -> dict[str, str | None]:
    """Give the sampled rows of each old label its new one, and remark on it. Returns the same by name."""
    column = comparison.columns[tally.column]
    values = column.values.copy()
    for old, new in pairs.items():
        values[tally.codes == old] = np.nan if new == NULL else next(iter(values[tally.codes == new]), np.nan)
    comparison.columns[tally.column] = replace(column, values=values)
    names = {str(tally.names[old]): None if new == NULL else str(tally.names[new]) for old, new in pairs.items()}
    shown = [f"{literal(old)} is now {'null' if new is None else literal(new)}" for old, new in names.items()]
    comparison.changes.append(Change("moved", (tally.column,), f"In {tally.column!r}, {listed(shown, most=3)}."))
    return names


def _respelled(tally: ColumnCounts, low: Mask) -> Iterator[tuple[int, int]]:
    """Low values that have a new one with the same letters and digits. Their rows are then judged as one label's."""
    counts, hashed = tally.counts, tally.is_hashed
    absent = np.flatnonzero(low & ~hashed[: tally.regular])
    fresh = np.flatnonzero((counts[-1] > 0) & (np.median(counts[:-1], axis=0) == 0)) if len(absent) else ()
    by_spelling = {_bare(tally.names[n]): int(n) for n in fresh}
    for old in absent:
        new = by_spelling.get(_bare(tally.names[old]))
        if new is not None and new != old and not (counts[:-1, old] * counts[:-1, new])[:-1].any():
            yield int(old), new


def _bare(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("0")


def _conserving(tally: ColumnCounts, lost: list[int], comparison: Comparison) -> Iterator[tuple[float, int, int]]:
    """Pairs of a lost value and one that has gained as many rows, each with a distance by which the best come first."""
    fitted, rows = tally.fitted, comparison.rows
    counts = np.column_stack([tally.counts, (rows - tally.counts.sum(axis=1)).clip(0)])
    others = (fitted.least > 0) & ~np.isin(np.arange(tally.regular), lost)
    size = rows[-1]
    if fitted.share[others].sum() >= _MIN_OTHERS:
        size = tally.found[others].sum() / fitted.share[others].sum()
    is_unusual = counts[-1] > _FAR * size * _usual_newcomer(tally)
    for old in lost:
        missing = max(fitted.share[old] * size - tally.found[old], 1)
        allowed = np.clip(1 + _ERRORS * math.sqrt(fitted.dispersion[old] / missing), _CLOSE, _FAR)
        sound = np.flatnonzero(fitted.sound[:, old])
        large = np.flatnonzero(is_unusual & (counts[-1] >= missing / allowed))
        shares, now = counts[np.ix_(sound, large)] / tally.sizes[sound, None], counts[-1, large]
        # In the batch in which a rename happens, the new label has what the old one lacks.
        lacking = (fitted.share[old] - counts[sound, old] / tally.sizes[sound]).clip(0)
        gained = now - size * (shares - lacking[:, None]).clip(0).max(axis=0)
        agree = (gained >= (1 - _NEW) * now) & (gained >= missing / allowed) & (gained <= missing * allowed)
        for new, gain in zip(large[agree][:_MAX_PAIRS], gained[agree], strict=False):
            name = "" if new == len(tally.names) else tally.names[new]
            likeness = difflib.SequenceMatcher(None, _bare(tally.names[old]), _bare(name)).ratio()
            yield abs(math.log(gain / missing)) - likeness, int(old), int(new) if name else NULL


def _usual_newcomer(tally: ColumnCounts) -> float:
    """The share of the largest new value in a typical batch. Among smaller ones, some count always agrees by chance."""
    shares = tally.counts[:-1][tally.sizes > 0] / tally.sizes[tally.sizes > 0, None]
    is_new = np.maximum.accumulate(shares)[:-1] <= _NEW * shares[1:]
    largest = (shares[1:] * is_new).max(axis=1)
    return float(np.quantile(largest, 0.5, method="lower")) if len(largest) > 1 else 0.0


class _Likeness:
    """Compares the sampled rows of an old label with those of a new one."""

    def __init__(self, tally: ColumnCounts, comparison: Comparison) -> None:
        self._current = comparison.current
        self._others = [comparison.columns[name] for name in comparison.usable if name != tally.column]
        # A value that a baseline does not know has the code of null.
        is_null = np.isnan(comparison.columns[tally.column].values)
        self._rows = functools.cache(lambda code: np.flatnonzero(is_null if code == NULL else tally.codes == code))
        self._bins = functools.cache(lambda column: _bins(column.values))
        self._earlier_labels = functools.cache(lambda column: set(column.values[~self._current].tolist()))

    def holds(self, old: int, new: int) -> bool:
        """Whether they are alike in every other column that they can be compared on."""
        before, now = self._rows(old), self._rows(new)
        before, now = before[~self._current[before]], now[self._current[now]]
        if not len(before) or not len(now):
            return False
        allowed = _UNLIKE + math.sqrt(_BINS / 2 * (1 / len(before) + 1 / len(now)))
        return not any(self._differ(column, before, now, allowed) for column in self._others)

    def _differ(self, column: CodedColumn, before: Codes, now: Codes, allowed: float) -> bool:
        """Whether the two differ by over `allowed` more than the other rows of their batches do."""
        bins = _bins(column.values[np.append(before, now)])
        if (distance := _distance(*map(_histogram, np.split(bins, [len(before)])))) <= allowed:
            return False
        # A column whose own labels are new has been renamed alongside.
        if column.kind == Scale.LABEL and self._earlier_labels(column).isdisjoint(column.values[now].tolist()):
            return False
        bins = self._bins(column)
        earlier = _histogram(bins[~self._current]) - _histogram(bins[before])
        return distance > allowed + _distance(earlier, _histogram(bins[self._current]) - _histogram(bins[now]))


def _bins(values: Floats) -> Codes:
    _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.searchsorted(even_starts(counts, _BINS), ranks, side="right")


def _histogram(bins: Codes) -> Codes:
    """A value that fills a part by itself may cut that part in two."""
    return np.bincount(bins, minlength=2 * _BINS + 1)


def _distance(one: Codes, other: Codes) -> float:
    """The total variation distance of two histograms. With no rows, nothing can be told apart."""
    if not one.any() or not other.any():
        return 1.0
    return float(abs(one / one.sum() - other / other.sum()).sum() / 2)
