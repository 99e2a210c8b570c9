"""A linear boundary between the rows that were kept and those that were not."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from selbias_checks.errors import InputError
from selbias_checks.regions.base import Region
from selbias_checks.regions.grammar import parse, unreadable
from selbias_checks.regions.linear import inequality, to_time
from selbias_checks.regions.writing import literal, write_sum
from selbias_checks.tables.filters import Compare, Filter, Moment, Quotient, Sum, leaves

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, repr=False)
class Boundary(Region):
    """Kept rows have `sum(coefficients[column] * row[column]) + intercept >= 0`, in the columns' own units.

    As a region, it holds the kept rows.

    >>> str(Boundary({"infect": -1.0, "induct": -1.0}, 8.0))
    'infect + induct <= 8'
    """

    coefficients: dict[str, float]
    intercept: float
    text: str = ""
    """The rule as printed. For a fitted boundary it is rounded as far as the data allow; the numbers above are not."""

    def __post_init__(self) -> None:
        numbers = [*self.coefficients.values(), self.intercept]
        if not any(self.coefficients.values()) or not all(map(math.isfinite, numbers)):
            raise InputError(f"A boundary needs finite numbers and a coefficient that is not zero; got {numbers}.")
        if not self.text:
            object.__setattr__(self, "text", write_rule(self.coefficients, self.intercept))

    def __str__(self) -> str:
        return self.text

    @property
    def dated(self) -> bool:
        """Whether its one column holds dates. The numbers then take them as days since 1970."""
        match parse(self.text, "boundary"):
            case Compare(Moment()):
                return True
        return False

    def filter(self) -> Filter:
        match written := parse(self.text, "boundary"):
            case Compare(Moment() | Quotient()):
                return written
        terms = {name: c for name, c in self.coefficients.items() if c}
        if next(iter(terms.values())) > 0:
            return Compare(Sum(terms), ">=", 0.0 - self.intercept)
        return Compare(Sum({name: -c for name, c in terms.items()}), "<=", float(self.intercept))

    def __hash__(self) -> int:
        return hash(self.text)

    @classmethod
    def parse(cls, rule: str) -> "Boundary":
        """Read a single inequality.

        Args:
            rule: Text such as `str(boundary)`. With `<` or `>`, the limit itself lies beyond the boundary.
                A ratio gives the line that it has where its denominator is positive.
        """
        where = parse(rule, "boundary")
        if (count := len(list(leaves(where)))) > 1:
            raise InputError(f"{rule!r} holds {count} boundaries; parse one at a time.")
        line = inequality(where)
        if line is None:
            raise unreadable(rule, "boundary", "it is no linear inequality, but parse_region reads it")
        coefficients, intercept, strict, _ = line
        if strict:
            intercept = math.nextafter(intercept, -math.inf) if intercept else -sys.float_info.min
        return cls(coefficients, intercept, text=rule.strip())

    def margin(self, frame: Any) -> "NDArray[np.float64]":
        """`sum(c * x) + intercept` for each row: negative beyond the boundary, NaN for nulls.

        Args:
            frame: A table in memory.
        """
        import numpy as np

        from selbias_checks.tables.frames.table import FrameTable

        table = FrameTable(frame)
        resolve = table.resolve if self.dated else table.resolve_number
        terms = [c * table.numbers(resolve(name)) for name, c in self.coefficients.items()]
        with np.errstate(invalid="ignore"):
            return np.asarray(sum(terms) + self.intercept)


def write_rule(coefficients: Mapping[str, float], intercept: float, *, dated: bool = False) -> str:
    """The text of `sum(c * x) + intercept >= 0`, which `Boundary.parse` reads back exactly."""
    terms = [(str(name), float(c)) for name, c in coefficients.items() if c != 0]
    kept, opposed = [term for term in terms if term[1] > 0], [(name, -c) for name, c in terms if c < 0]
    if intercept == 0 and kept and opposed:
        return f"{write_sum(opposed)} <= {write_sum(kept)}"
    sign = math.copysign(1.0, terms[0][1])
    left = write_sum([(name, sign * c) for name, c in terms])
    return f"{left} {'>=' if sign > 0 else '<='} {literal(to_time(-sign * intercept) if dated else -sign * intercept)}"
