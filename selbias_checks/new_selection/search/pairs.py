"""A quick look at every two columns, for two conditions that have lost rows together."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selbias_checks.new_selection.search.columns import RARE, Floats
from selbias_checks.new_selection.search.conditions import Condition, Levels, Missing, span_of_bins
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Codes, Feature, even_starts

_COARSE_BINS = 10
_COMMON_LABELS = 14
"""Each condition of a material pair holds far more than 2% of the rows, so coarse bins and common labels will do."""

_MAX_PAIRS = 1200
"""All pairs of 49 columns. In a wider table, one column of each pair must be among those that changed most."""


@dataclass(frozen=True, eq=False)
class _Menu:
    conditions: list[Condition]
    bins: Codes
    """The coarse bin of each row in play."""
    members: Floats
    """1 where a condition (row) holds a coarse bin (column)."""


def best_pairs(features: Sequence[Feature], contrast: Contrast, count: int) -> list[tuple[Condition, Condition]]:
    """The best two conditions for each of the `count` best pairs of features."""
    menus = [menu for feature in features if (menu := _menu(feature, contrast)).conditions]
    menus.sort(key=lambda menu: -_change(menu, contrast))
    scored = []
    for a, b in itertools.islice(itertools.combinations(menus, 2), max(_MAX_PAIRS, 8 * len(menus))):
        shape = (len(contrast.sizes), a.members.shape[1], b.members.shape[1])
        cells = np.bincount((contrast.group * shape[1] + a.bins) * shape[2] + b.bins, minlength=np.prod(shape))
        evidence = contrast.evidence(a.members @ cells.reshape(shape) @ b.members.T)
        i, j = np.unravel_index(np.argmax(evidence), evidence.shape)
        if evidence[i, j] > 0:
            one, other = a.conditions[i], b.conditions[j]
            repeats = max(one.feature.repeats, other.feature.repeats)
            scored.append((evidence[i, j] / repeats - one.cost - other.cost, one, other))
    return [(a, b) for _, a, b in sorted(scored, key=lambda entry: -entry[0])[:count]]


def _change(menu: _Menu, contrast: Contrast) -> float:
    """The largest fall in one condition's share, in standard errors but for a constant."""
    length = menu.members.shape[1]
    counts = np.bincount(contrast.group * length + menu.bins, minlength=len(contrast.sizes) * length)
    expected, observed = contrast.expected_and_observed(counts.reshape(-1, length) @ menu.members.T)
    return float((np.arcsin(np.sqrt(expected)) - np.arcsin(np.sqrt(observed.clip(max=1)))).max())


def _menu(feature: Feature, contrast: Contrast) -> _Menu:
    fine = feature.bins[contrast.rows]
    counts = np.bincount(fine, minlength=len(feature.starts))
    length = len(counts) - 1
    entries: list[tuple[Condition, Sequence[int]]] = []
    if feature.ordered:
        firsts = even_starts(counts[:-1], _COARSE_BINS)
        coarse, size = np.searchsorted(firsts, np.arange(length), side="right") - 1, len(firsts)
        lasts = np.append(firsts[1:], length) - 1
        spans = [(0, n) for n in range(size - 1)] + [(n, size - 1) for n in range(1, size)]
        spans += [(n, n) for n in range(1, size - 1)]
        entries += [(span_of_bins(feature, firsts[i], lasts[j]), range(i, j + 1)) for i, j in spans]
    else:
        common = np.argsort(-counts[:-1], kind="stable")
        common = common[feature.distinct[common] != RARE][:_COMMON_LABELS]
        coarse, size = np.full(length, len(common)), len(common) + 1
        coarse[common] = np.arange(len(common))
        values = feature.distinct.tolist()
        for n, position in enumerate(common if length > 1 else []):
            entries.append((Levels(feature, (values[position],)), [n]))
            if length > 2 and n < 2:
                others = Levels(feature, (*values[:position], *values[position + 1 :]))
                entries.append((others, [m for m in range(size) if m != n]))
    if feature.is_column and 0 < counts[-1] < len(fine):
        entries += [(Missing(feature), [size]), (Missing(feature, negated=True), range(size))]
    members = np.zeros((len(entries), size + 1))
    for row, (_, bins) in zip(members, entries, strict=True):
        row[list(bins)] = 1
    return _Menu([condition for condition, _ in entries], np.append(coarse, size)[fine], members)
