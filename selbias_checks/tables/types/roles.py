"""What a column is for, as judged from its name and a probe of its values."""

import re
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.tables.groups import EXACT_FLOATS


class Role(StrEnum):
    MEASUREMENT = "measurement"
    """Numbers whose size means something, whole ones included."""
    LABEL = "label"
    """One of a few values."""
    FLAG = "flag"
    """True and false, or 0 and 1."""
    TIME = "time"
    KEY = "key"
    """A code that recurs: a number that names something, or text with many values."""
    IDENTIFIER = "identifier"
    """A code that is unique, or nearly so."""
    TEXT = "text"
    """Free text."""
    NESTED = "nested"
    """Lists, structs, vectors and bytes, which cannot be compared."""


MAX_LABELS = 250
"""About the number of countries. Text with more values is a key."""
_ROWS_PER_LABEL = 2
"""Text whose values have fewer rows each, on average, has not shown that it has only a few."""
_NEARLY_UNIQUE = 0.95
"""Distinct values over rows. In a full probe, a key with 10,000 values gives 0.79, and one with 50,000 gives 0.95."""
_RARELY_REPEATED = 0.8
"""Distinct values over rows. Free text may have stock phrases, and the names of things recur more."""
_PHRASE_WORDS, _PARAGRAPH_BYTES = 3, 64
"""A person's name has fewer words, and a SHA-256 digest is no longer."""

_FEWEST_FOR_SHAPE = 30
"""So many distinct numbers are needed to tell a code from a measurement by anything but its name."""
_REPEATS_EXPECTED = 8
"""A measurement with this many repeats to be expected shows none once in 3,000 times."""
_CODE_DIGITS = 8
"""Salaries, prices and most populations are shorter."""
_SAME_LENGTH = 0.85
"""Nine in ten codes keep their length when a leading zero is lost."""
_ROUND_SHARE = 0.3
"""A tenth of all codes end in zero, and most large amounts do."""
_RECURRING = 0.02
"""Of the distinct values. Measurements that long hardly ever repeat, except at a heap such as zero."""
_UNEVEN = 0.15
"""The largest distance from an even spread. A bell curve's is about 0.2."""
_MOMENTS = ((19000101, 21001231), *((10**n, 2 * 10**n) for n in (9, 12, 15, 18)))
"""`yyyymmdd`, and the time since 1970 in seconds down to nanoseconds."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CODE_NAME = re.compile(
    r"(.* )?(id|key|pk|fk|uuid|ssn|zip|postcode|fips?|sic|naics|sku|ean|upc|isbn|phone|rownames|unnamed|[a-z]*code)"
    # A word run into "id", as in `unitid`, but not an English word that ends so.
    r"|(.* )?(?![a-z]*(aid|acid|bid|grid|humid|kid|lipid|mid|oid|quid|fluid|solid|valid|covid|rapid|brid)$)[a-z]+id"
    r"|id .*|.* (no|nr|number)|index"
    # A count of these would have a name in the plural.
    r"|account|branch|client|customer|employee|flight|merchant|patient|shop|station|store|supplier|user|vendor"
)


def name_words(name: str) -> list[str]:
    """The words of a column's name, in lower case.

    >>> name_words("customerID"), name_words("Store_no_2")
    (['customer', 'id'], ['store', 'no'])
    """
    return [word.lower() for word in _WORD.findall(name)]


def role_of_numbers(name: str, probe: pd.Series) -> Role:
    """`probe` has no nulls, and holds long whole numbers exactly."""
    numbers = probe.to_numpy(np.float64)
    floats, counts = np.unique(numbers, return_counts=True)
    levels = floats[np.isfinite(floats)]
    if np.array_equal(levels, [0, 1]):
        return Role.FLAG
    if not len(levels) or (levels != np.round(levels)).any():
        return Role.MEASUREMENT
    distinct = probe.nunique() if np.abs(levels).max() > EXACT_FLOATS else len(floats)
    too_close_to_measure = distinct > len(floats)
    if too_close_to_measure or _CODE_NAME.fullmatch(" ".join(name_words(name))) or _are_codes(levels, counts):
        return _role_of_codes(distinct, len(probe))
    return Role.MEASUREMENT


def role_of_labels(probe: pd.Series) -> Role:
    """For values that name things, whatever their type. `probe` has no nulls."""
    distinct = probe.nunique()
    if distinct <= min(MAX_LABELS, max(len(probe) / _ROWS_PER_LABEL, 1)):
        return Role.LABEL
    return _role_of_codes(distinct, len(probe))


def role_of_text(probe: pd.Series) -> Role:
    """`probe` has no nulls."""
    if (role := role_of_labels(probe)) is Role.LABEL:
        return role
    texts = probe.unique().tolist()
    joined = "".join(texts)
    is_long = len(joined.encode()) / len(texts) > _PARAGRAPH_BYTES
    has_words = joined.count(" ") / len(texts) + 1 >= _PHRASE_WORDS
    # A product's description has words too, but recurs.
    if is_long or (has_words and len(texts) > _RARELY_REPEATED * len(probe)):
        return Role.TEXT
    return role


def _role_of_codes(distinct: int, rows: int) -> Role:
    return Role.IDENTIFIER if distinct >= _NEARLY_UNIQUE * rows else Role.KEY


def _are_codes(levels: NDArray[np.float64], counts: NDArray[np.intp]) -> bool:
    """Whether these distinct whole numbers, each found in so many rows, are a counter or serial numbers."""
    low, high, rows = float(levels[0]), float(levels[-1]), int(counts.sum())
    if len(levels) < _FEWEST_FOR_SHAPE or any(first <= low and high <= last for first, last in _MOMENTS):
        return False
    repeats_expected = rows**2 / 2 / (high - low)
    if len(levels) == rows and repeats_expected >= _REPEATS_EXPECTED:
        return True
    digits = np.floor(np.log10(np.maximum(levels, 1))) + 1
    usual = np.median(digits)
    if usual < _CODE_DIGITS or np.mean(digits == usual) < _SAME_LENGTH or np.mean(levels % 10 == 0) > _ROUND_SHARE:
        return False
    is_even = np.abs((levels - low) / (high - low) - np.linspace(0, 1, len(levels))).max() < _UNEVEN
    return bool(is_even or np.mean(counts > 1) > _RECURRING)
