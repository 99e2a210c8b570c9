"""Shares, counts and lists as they stand in a sentence."""

from collections.abc import Iterable

_MOST_ITEMS = 10
"""A longer list hides the sentence that it stands in."""


def percent(share: float) -> str:
    """Never rounds a share to 0% or 100% unless it is.

    >>> [percent(share) for share in (0, 0.00004, 0.0004, 0.123, 0.5, 0.9996, 1)]
    ['0%', '<0.01%', '0.04%', '12.3%', '50%', '>99.9%', '100%']
    """
    if 0 < share < 0.001:
        return f"{share:.2%}" if share >= 0.0001 else "<0.01%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def rough_percent(share: float) -> str:
    """As `percent`, but to two digits where those say enough.

    >>> [rough_percent(share) for share in (0.042, 0.123, 0.996, 0.9996)]
    ['4.2%', '12%', '99.6%', '>99.9%']
    """
    return f"{share:.0%}" if 0.095 <= share <= 0.99 else percent(share)


def counted(count: int, one: str, many: str = "") -> str:
    """
    >>> counted(1, "row"), counted(1200, "row"), counted(2, "rule holds", "rules hold")
    ('1 row', '1,200 rows', '2 rules hold')
    """
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: Iterable[str], most: int = _MOST_ITEMS, separator: str = ", ") -> str:
    """
    >>> listed("a"), listed("abc"), listed("abcde", most=2)
    ('a', 'a, b and c', 'a, b and 3 more')
    """
    words = list(items)
    if words[most:]:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [separator.join(words[:-1]), *words[-1:]]))
