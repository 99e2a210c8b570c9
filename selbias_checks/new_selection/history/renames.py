"""Labels whose rows are all there under another name. A rename conserves rows, and explains one label only."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.labels import LabelTests
from selbias_checks.new_selection.history.situation import Situation
from selbias_checks.new_selection.history.tallies import Tally
from selbias_checks.new_selection.result import Change
from selbias_checks.new_selection.search.columns import Floats, Scale
from selbias_checks.new_selection.search.features import Mask, even_starts
from selbias_checks.regions.writing import literal

_NEW = 0.25
"""A label is a destination if, while the old one was there, it had no more than this much of its present share."""

_RECENT = 3
"""That goes by the last few batches that had the old label."""

_CLOSE, _FAR, _ERRORS = 1.2, 1.6, 2.5
"""Two counts agree within a factor of 1.2, or up to 1.6 if that is within 2.5 of the label's standard deviations."""

_MIN_OTHERS = 0.05
"""The other labels give the batch's scale if they have this share of it."""

_UNLIKE = 0.25
"""Rows look different if this much more of a column's histogram has moved among them than among the other rows."""

_BINS = 8
_MAX_PAIRS = 50
"""Of the largest lost labels, and of the largest new ones."""

_MAX_SHOWN = 3

NULL = -1


def renames(tally: Tally, tests: LabelTests, situation: Situation) -> dict[int, int]:
    """For each renamed value its new one, or `NULL`, by position in the tally."""
    if tally.measured:
        return {}
    pairs = dict(_respelled(tally))
    short = tests.shortfall(tally)
    failing = np.any(tests.failing(tally, short), axis=0)
    lost = [n for n in np.argsort(-short.expected, kind="stable") if failing[n] and n not in pairs][:_MAX_PAIRS]
    for _, old, new in sorted(_conserving(tally, lost, situation.comparison)):
        if old not in pairs and new not in pairs.values() and _look_alike(tally, old, new, situation.comparison):
            pairs[old] = new
    return pairs


def merge(tally: Tally, pairs: dict[int, int], comparison: Comparison) -> dict[str, str | None]:
    """Give the sampled rows of each old label its new one, and remark on it. Returns the same by name."""
    column = comparison.columns[tally.column]
    values = column.values.copy()
    for old, new in pairs.items():
        values[tally.codes == old] = np.nan if new == NULL else next(iter(values[tally.codes == new]), np.nan)
    comparison.columns[tally.column] = replace(column, values=values)
    names = {str(tally.names[old]): None if new == NULL else str(tally.names[new]) for old, new in pairs.items()}
    shown = [f"{literal(old)} is now {'null' if new is None else literal(new)}" for old, new in names.items()]
    listed = ", ".join(shown[:_MAX_SHOWN]) + f", and {len(shown) - _MAX_SHOWN} more" * (len(shown) > _MAX_SHOWN)
    comparison.changes.append(Change("moved", (tally.column,), f"In {tally.column!r}, {listed}."))
    return names


def _respelled(tally: Tally) -> Iterator[tuple[int, int]]:
    """Absent values that have a new one with the same letters and digits. Their rows are then judged as one label's."""
    counts, hashed = tally.counts, tally.is_hashed
    absent = np.flatnonzero((tally.found == 0) & (tally.fitted.least > 0) & ~hashed[: tally.regular])
    fresh = np.flatnonzero((counts[-1] > 0) & (np.median(counts[:-1], axis=0) == 0)) if len(absent) else ()
    by_spelling = {_bare(tally.names[n]): int(n) for n in fresh}
    for old in absent:
        new = by_spelling.get(_bare(tally.names[old]))
        if new is not None and not (counts[:-1, old] * counts[:-1, new])[:-1].any():
            yield int(old), new


def _bare(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("0")


def _conserving(tally: Tally, lost: list[int], comparison: Comparison) -> Iterator[tuple[float, int, int]]:
    """Pairs of a lost value and one that has gained as many rows, each with a distance by which the best come first."""
    fitted, rows = tally.fitted, comparison.rows
    counts = np.column_stack([tally.counts, (rows - tally.counts.sum(axis=1)).clip(0)])
    others = (fitted.least > 0) & ~np.isin(np.arange(tally.regular), lost)
    size = rows[-1]
    if fitted.share[others].sum() >= _MIN_OTHERS:
        size = tally.found[others].sum() / fitted.share[others].sum()
    for old in lost:
        sound = np.flatnonzero(fitted.sound[:, old])[-_RECENT:]
        shares = counts[sound] / tally.sizes[sound, None]
        # In the batch in which a rename happens, the new label has what the old one lacks.
        gained = counts[-1] - size * (shares - (fitted.share[old] - shares[:, [old]]).clip(0)).clip(0).max(axis=0)
        missing = max(fitted.share[old] * size - tally.found[old], 1)
        allowed = np.clip(1 + _ERRORS * math.sqrt(fitted.dispersion[old] / missing), _CLOSE, _FAR)
        agree = (gained >= (1 - _NEW) * counts[-1]) & (gained >= missing / allowed) & (gained <= missing * allowed)
        for new in np.flatnonzero(agree)[:_MAX_PAIRS]:
            name = "" if new == len(tally.names) else tally.names[new]
            likeness = difflib.SequenceMatcher(None, _bare(tally.names[old]), _bare(name)).ratio()
            yield abs(math.log(gained[new] / missing)) - likeness, int(old), int(new) if name else NULL


def _look_alike(tally: Tally, old: int, new: int, comparison: Comparison) -> bool:
    """Whether, in every other column that they can be compared on, the new label's rows are like the old one's."""
    before, now = ~comparison.current & (tally.codes == old), comparison.current & (tally.codes == new)
    if new == NULL:
        now &= np.isnan(comparison.columns[tally.column].values)
    if not before.any() or not now.any():
        return False
    noise = math.sqrt(_BINS / 2 * (1 / before.sum() + 1 / now.sum()))
    for name in comparison.usable:
        column = comparison.columns[name]
        # A column whose own labels are new has been renamed alongside.
        is_known = column.kind != Scale.LABEL or np.isin(column.values[now], column.values[~comparison.current]).any()
        if name != tally.column and is_known:
            rest = _distance(column.values, ~comparison.current & ~before, comparison.current & ~now)
            if _distance(column.values, before, now) > rest + _UNLIKE + noise:
                return False
    return True


def _distance(values: Floats, one: Mask, other: Mask) -> float:
    """The total variation distance of two sets of rows, on a few bins. With no rows, nothing can be told apart."""
    if not one.any() or not other.any():
        return 1.0
    _, ranks, counts = np.unique(values[one | other], return_inverse=True, return_counts=True)
    bins = np.searchsorted(even_starts(counts, _BINS), ranks, side="right")
    weights = np.where(one[one | other], 1 / one.sum(), -1 / other.sum())
    return float(abs(np.bincount(bins, weights)).sum() / 2)
