"""From a candidate to a `Boundary` in the columns' own units, printed as simply as the data allow."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from selbias_checks.regions.boundary import Boundary, write_rule
from selbias_checks.regions.grammar import parse
from selbias_checks.regions.rounding import simplest_between, with_digits
from selbias_checks.regions.writing import write
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.numerics.shape import Floats, spread_of
from selbias_checks.tables.filters import Compare, Quotient, Sum

_PIVOTS = 4
"""Each of the columns that weigh most is tried with the coefficient 1."""
_SLACK_ROWS = 4
"""A limit may be rounded outwards across the space that so many rows take up."""
ROUNDING = 1e-12
"""The relative error of a short sum of floats, with room to spare."""


def simplify(candidate: Candidate) -> Candidate:
    """A sharp boundary with round ratios if those fit the rows better.

    On a grid the fit can rest on one corner, while the true line runs through a whole row of points.
    """
    sample, margin, border = candidate.sample, candidate.margin, candidate.border
    used, sizes = np.flatnonzero(candidate.weights), np.abs(candidate.weights)
    if not candidate.sharp or len(used) < 2:
        return candidate
    with np.errstate(all="ignore"):
        for rounded in _simple_coefficients(candidate.weights[used] / sample.scale[used], sizes[used], 1):
            weights = np.zeros(sample.width)
            weights[used] = rounded * sample.scale[used]
            weights *= sizes.sum() / np.abs(weights).sum()
            score = sample.z @ weights
            offset = 1e-8 - score[margin >= 0].min()
            tighter = np.mean((score + offset - margin)[border.rows] / border.depth) < -border.precision
            if tighter and np.isfinite(weights).all() and np.count_nonzero(weights) == len(used):
                return dataclasses.replace(candidate, weights=weights, offset=offset)
    return candidate


def to_boundary(candidate: Candidate) -> Boundary:
    """The exact boundary, scaled so that the kept rows' margins have unit spread, with its rounded text."""
    sample, margin = candidate.sample, candidate.margin
    used = np.flatnonzero(candidate.weights)
    names = [sample.names[j] for j in used]
    spread = spread_of(margin)
    weights = candidate.weights[used] / spread
    with np.errstate(over="ignore", invalid="ignore"):
        coefficients = weights / sample.scale[used]
        intercept = candidate.offset / spread - weights @ (sample.center[used] / sample.scale[used])
        dated = names[0] in sample.dates
        if candidate.band:
            text = write_rule({names[0]: -1.0}, candidate.band[0], dated=dated)
        else:
            exact = dict(zip(names, coefficients, strict=True))
            text = _rounded_rule(candidate, spread, exact, dated)
            if text and (ratios := list(_as_ratios(candidate, spread, exact))):
                text = min([*ratios, text], key=_complexity)
    return Boundary(dict(zip(names, map(float, coefficients), strict=True)), float(intercept), text)


def _rounded_rule(candidate: Candidate, spread: float, exact: dict[str, float], dated: bool) -> str:
    """The first that the data cannot tell from the fit, or else three digits. Empty if the numbers overflow."""
    values, coefficients = candidate.sample.take(exact).values, np.array(list(exact.values()))
    importance, margin = np.abs(candidate.weights[candidate.weights != 0]), candidate.margin
    for rounded in _simple_coefficients(coefficients, importance):
        if (threshold := _threshold(candidate, margin, spread, values @ rounded)) is not None:
            return write_rule(dict(zip(exact, rounded, strict=True)), -threshold, dated=dated)
    for rounded in list(_simple_coefficients(coefficients, importance, 3))[-1:]:
        score = values @ rounded
        anchor, slack = np.quantile(score, np.mean(margin < 0), method="higher"), spread_of(score) / 100
        if np.isfinite(anchor - slack):
            return write_rule(
                dict(zip(exact, rounded, strict=True)), -simplest_between(anchor - slack, anchor), dated=dated
            )
    return ""


def _as_ratios(candidate: Candidate, spread: float, exact: dict[str, float]) -> Iterator[str]:
    """A sharp boundary as a limit on one column over another, either way up, if the data cannot tell that from it."""
    if not candidate.sharp or len(exact) != 2 or math.prod(exact.values()) >= 0:
        return
    for names in itertools.permutations(exact):
        above, below = candidate.sample.take(names).values.T
        if below.min() <= 0:
            continue
        sign = math.copysign(1.0, exact[names[0]])
        ratios = np.sort((sign * above / below)[candidate.margin >= 0])
        slack = (ratios[len(ratios) // 10] - ratios[0]) * _SLACK_ROWS / (len(ratios) / 10)
        if not np.isfinite(slack):
            continue
        limit = simplest_between(ratios[0] - slack - ROUNDING * abs(ratios[0]), ratios[0] + ROUNDING * abs(ratios[0]))
        fits = _threshold(candidate, candidate.margin, spread, sign * above - limit * below) is not None
        if fits and abs(limit) not in (0, 1):  # `a <= b` is simpler than `a / b <= 1`.
            yield write(Compare(Quotient(*names), ">=" if sign > 0 else "<=", sign * limit))


def _complexity(rule: str) -> tuple[int, bool]:
    """A rule's significant digits. Of two ratios with as many, the one that is a share is the simpler."""
    where = parse(rule)
    assert isinstance(where, Compare)
    assert isinstance(where.limit, int | float)
    numbers = [where.limit]
    if isinstance(where.quantity, Sum):
        numbers += [c for c in where.quantity.coefficients.values() if abs(c) != 1]
    digits = sum(len(f"{number:e}".split("e")[0].strip("-0").replace(".", "")) for number in numbers)
    return digits, not (isinstance(where.quantity, Quotient) and abs(numbers[0]) < 1)


def _simple_coefficients(coefficients: Floats, importance: Floats, most_digits: int = 5) -> Iterator[Floats]:
    """Ever more exact versions in which one of the main columns has coefficient 1."""
    pivots = np.sort(np.argsort(-importance)[:_PIVOTS])
    roundings: list[Callable[[float], float]] = [_one_two_or_five]
    roundings += [functools.partial(with_digits, digits=digits) for digits in range(1, most_digits + 1)]
    for rounding in roundings:
        for pivot in pivots:
            ratios = coefficients / abs(coefficients[pivot])
            if np.isfinite(ratios).all() and (np.abs(ratios) > 1e-300).all():
                yield np.array([rounding(ratio) for ratio in ratios])


def _one_two_or_five(x: float) -> float:
    lead, exponent = f"{abs(x):e}".split("e")
    nearest = min((1, 2, 5, 10), key=lambda digit: abs(math.log(float(lead) / digit)))
    return math.copysign(float(f"{nearest}e{exponent}"), x)


def _threshold(candidate: Candidate, margin: Floats, spread: float, score: Floats) -> float | None:
    """The simplest t for which `score >= t` is the same boundary as far as the data can tell, if there is one."""
    border = candidate.border
    largest = np.abs(score).max()
    if not 0 < largest < np.inf or not (stretch := spread_of(score / largest) * largest / spread) > 0:
        return None
    anchor = score[margin >= 0].min() if candidate.sharp else np.median(score - margin * stretch)
    shift = (score[border.rows] - anchor) / stretch - margin[border.rows]
    depth = float(np.median(border.depth)) * stretch
    if not candidate.sharp:
        spare = border.precision - border.distance(shift)
        return simplest_between(anchor - spare * depth, anchor + spare * depth) if spare > 0 else None
    # A line that still holds every kept row is as good, unless it leaves more empty room on the inner side.
    if np.mean(shift / border.depth) > border.precision or border.distance(shift) > border.leeway:
        return None
    jitter = ROUNDING * abs(anchor) + 1e-9 * stretch
    further = score[score > anchor + jitter]
    on_grid = np.count_nonzero(np.abs(score - anchor) <= jitter) > 1 and len(further)
    slack = min(_SLACK_ROWS * depth / len(score), 0.5 * (further.min() - anchor) if on_grid else np.inf)
    if candidate.kind == "natural_limit":
        slack = max(slack, margin[margin >= 0].min() * stretch)
    return simplest_between(anchor - slack - jitter, anchor + jitter)
