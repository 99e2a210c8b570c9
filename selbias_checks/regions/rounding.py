"""Round numbers, so that a rule is printed with no more digits than the data support."""

import math
from collections.abc import Iterator

from selbias_checks.tables.types.time_units import DAY, HOUR

_FLOAT_DIGITS = 16
_LEAST_EXPONENT = -307
"""Below this power of ten, floats lose digits."""

_TIME_STEPS = (DAY, HOUR, 60, 1)
"""A day, an hour, a minute and a second."""


def round_numbers(value: float, coarsest: int | None = None) -> Iterator[tuple[float, ...]]:
    """The two neighbours of a value on ever finer grids, whose steps are 1 or 5 times a power of ten.

    The first step is ten to the power `coarsest`; by default, the first power above the value.

    >>> grids = round_numbers(663.0)
    >>> [next(grids) for _ in range(4)]
    [(0.0, 1000.0), (500.0, 1000.0), (600.0, 700.0), (650.0, 700.0)]
    """
    if coarsest is None:
        coarsest = _exponent(value) + 1 if value else 0
    for power in range(coarsest, max(coarsest - _FLOAT_DIGITS, _LEAST_EXPONENT), -1):
        for step in (10, 5):
            below = math.floor(value / float(f"{step}e{power - 1}"))
            # Read from text, 0.3 is the float that prints as 0.3. Three times 0.1 is not.
            yield tuple(filter(math.isfinite, (float(f"{n * step}e{power - 1}") for n in (below, below + 1))))


def round_times(seconds: float) -> Iterator[tuple[float, ...]]:
    """The two neighbours of a time, in seconds since 1970, among whole days, then hours, minutes and seconds."""
    return ((seconds // step * step, (seconds // step + 1) * step) for step in _TIME_STEPS)


def simplest_between(low: float, high: float) -> float:
    """The number in the range that takes the fewest digits to write, counting a final 5 as half a digit.

    >>> simplest_between(0.4237, 0.4391)
    0.43
    """
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    for neighbours in round_numbers(middle, _exponent(max(abs(low), abs(high)))):
        if inside := [number for number in neighbours if low <= number <= high]:
            return min(inside, key=lambda number: abs(number - middle))
    return low


def with_digits(value: float, digits: int) -> float:
    """Rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))
