"""Values such as -999 that stand for "missing". Left in, they look like rows beyond a cut, and hide it."""

import re
from collections.abc import Mapping

import numpy as np

from selbias_checks.regions.writing import write
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.numerics.shape import Floats
from selbias_checks.tables.filters import OneOf

_CODE = re.compile(r"0|-[1-9]|-?9+[5-9](\.9+)?|-?(77+|88+)|-10+")
"""How surveys and legacy systems spell a missing value: 0, -1, 98, 999.9, 77, -100."""
_MOST_CODES = 4
"""At one end of a column, as surveys have 97, 98 and 99."""
_NEIGHBOURS = 8
"""The distinct values that a code is compared with. A column with fewer is a scale, whose every level is a code."""
_APART = 3
"""A code lies this many of its neighbours' usual steps from them."""


def find_placeholders(column: Floats) -> list[float]:
    """Repeated values at either end that are spelled like a code and lie apart from the rest.

    A zero that most rows hold is the column's usual value, as in an amount that few people owe.

    >>> find_placeholders(np.array([-999.0, -999.0, *range(600, 700)]))
    [-999.0]
    """
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(levels) < _MOST_CODES + _NEIGHBOURS:
        return []
    codes = {*_at_start(levels, counts), *_at_start(levels[::-1], counts[::-1])}
    return sorted(codes - {0} if 2 * counts[levels == 0].sum() > counts.sum() else codes)


def exception_to(coefficients: Mapping[str, float], sample: Sample) -> str | None:
    """The placeholders that break a boundary, as a rule such as `fico = -999`. On several columns, any of them can."""
    beyond = []
    for name, c in coefficients.items():
        center = sample.center[sample.names.index(name)]
        codes = sample.placeholders.get(name, [])
        if codes := [code for code in codes if len(coefficients) > 1 or (code < center) == (c > 0)]:
            beyond.append(write(OneOf(name, tuple(codes))))
    return " or ".join(beyond) or None


def _at_start(levels: Floats, counts: np.ndarray) -> list[float]:
    codes = next((k for k in range(_MOST_CODES) if not _CODE.fullmatch(f"{levels[k] + 0:.15g}")), _MOST_CODES)
    for k in range(codes, 0, -1):
        steps = np.abs(np.diff(levels[k - 1 : k + _NEIGHBOURS] / 2))
        quarter = abs(levels[k] / 2 - levels[len(levels) // 4] / 2)
        if counts[:k].sum() > 1 and steps[0] > max(_APART * np.median(steps[1:]), quarter / 2):
            return levels[:k].tolist()
    return []
