"""Whether a boundary that was found is one that the user has accepted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from selbias_checks.regions.base import resolved
from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.grammar import parse
from selbias_checks.regions.linear import Inequality, inequality, lines_of
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.numerics.shape import Floats, spread_of
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table, wrong_kind

DRIFT = 0.1
"""The share of rows by which an accepted edge can drift. Outwards it hides no row that the rule kept, and is known.
Inwards by more, it is a new cut even if it is faint."""


class Accepted(NamedTuple):
    """One line that a rule draws, on the table's own column names."""

    rule: str
    """As the user wrote it."""
    part: Inequality
    otherwise: Inequality | None = None
    """For a gap, the inequality that the rows on its other side meet."""
    innermost: Inequality | None = None
    """For an edge that moves, how far in it may come. `part` is how far out."""


def resolve_rule(rule: str, table: Table) -> f.Filter:
    where = resolved(parse(rule, "boundary"), table)
    for leaf in f.leaves(where):
        if isinstance(leaf, f.Compare) and isinstance(leaf.quantity, f.Moment):
            (name,) = leaf.columns
            if table.kinds[name] == "number":
                raise wrong_kind(name, "number", "date")
    return where


def accepted_lines(rule: str, where: f.Filter) -> Iterator[Accepted]:
    """Every comparison accepts its line, whatever it is joined to. Two on one column are a gap or a moving edge."""
    for part in f.conjuncts(where):
        lines = [line for leaf in f.leaves(part) if (line := inequality(leaf))]
        if whole := lines_of(part):
            yield Accepted(rule, *whole[0])
        elif len(lines) == 2 and len(lines[0].coefficients) == 1 and end_of(lines[0]) == end_of(lines[1]):
            inner, outer = sorted(lines, key=lambda line: line.intercept / abs(sum(line.coefficients.values())))
            yield Accepted(rule, outer, innermost=inner)
        else:
            yield from (Accepted(rule, line) for line in lines)


def end_of(line: Inequality | Boundary) -> frozenset[tuple[str, bool]]:
    """The columns of a line, each with whether it is the low values that lie beyond."""
    return frozenset((name, c > 0) for name, c in line.coefficients.items())


def accepted_as(
    candidate: Candidate,
    boundary: Boundary,
    columns: Mapping[str, Floats],
    accepted: Sequence[Accepted],
    material: float,
) -> str | None:
    """The accepted rule that runs along the candidate's border, to within `material` as a share of the rows."""
    usable = [known for known in accepted if known.part.coefficients.keys() <= columns.keys()]
    if candidate.band:
        return next((known.rule for known in usable if _same_gap(candidate, known, material)), None)
    # A rule on other columns can run along the border by chance: most rows lie on the limit of a column of zeros.
    own = boundary.coefficients.keys()
    usable = [known for known in usable if not known.otherwise and own & known.part.coefficients.keys()]
    # The printed text silences a boundary, however loose the fit was.
    printed = inequality(parse(str(boundary)))
    if written := [known.rule for known in usable if known.part == printed]:
        return written[0]

    border = candidate.border
    shifts = [(known, shift) for known in usable if (shift := _nearest_shift(candidate, known, columns)) is not None]
    if not shifts:
        return None
    (rule, *_), nearest = min(shifts, key=lambda item: border.distance(item[1]))
    # An edge may be covered by several rules on its columns together, as a slightly curved one is.
    together = np.min([nearest, *(shift for known, shift in shifts if len(known.part.coefficients) > 1)], axis=0)
    allowed = border.precision + material
    turned = candidate.sharp and np.ptp(nearest) > 1e-9 and np.mean(nearest / border.depth) <= allowed
    loosened = candidate.sharp and np.median(nearest) < 0 and border.distance(nearest) <= DRIFT
    if loosened or (turned and border.distance(nearest) <= border.leeway + material):
        return rule
    return rule if min(border.distance(nearest), border.distance(together)) <= allowed else None


def tightens(
    candidate: Candidate, boundary: Boundary, columns: Mapping[str, Floats], accepted: Sequence[Accepted]
) -> bool:
    """Whether an edge on one column lies well inside every accepted rule on that end of it."""
    same_end = [known for known in accepted if not known.otherwise and end_of(known.part) == end_of(boundary)]
    if any(np.any(_margin(candidate, known.part, columns)[candidate.margin >= 0] < 0) for known in same_end):
        return False
    shifts = [shift for known in same_end if (shift := _nearest_shift(candidate, known, columns)) is not None]
    swept = min((float(np.mean(shift / candidate.border.depth)) for shift in shifts), default=0)
    return len(boundary.coefficients) == 1 and swept > DRIFT


def _nearest_shift(candidate: Candidate, known: Accepted, columns: Mapping[str, Floats]) -> Floats | None:
    """From the nearest place at which the rule accepts the edge."""
    outer = _shift(candidate, known.part, columns)
    if outer is None or not known.innermost or (inner := _shift(candidate, known.innermost, columns)) is None:
        return outer
    return np.clip(0, inner, np.maximum(inner, outer))


def _margin(candidate: Candidate, part: Inequality, columns: Mapping[str, Floats]) -> Floats:
    """Of the candidate's rows, from an accepted line."""
    terms = [c * columns[name][candidate.sample.positions] for name, c in part.coefficients.items()]
    return np.asarray(np.sum(terms, axis=0) + part.intercept)


def _shift(candidate: Candidate, part: Inequality, columns: Mapping[str, Floats]) -> Floats | None:
    """How much further inside the accepted line each border row lies than inside the candidate's."""
    margin, rows = candidate.margin, candidate.border.rows
    with np.errstate(all="ignore"):
        own = _margin(candidate, part, columns)
        if np.isnan(own[rows]).any() or np.isinf(own).any():
            return None
        present = ~np.isnan(own)
        own = own / np.abs(own[present]).max()
        own *= spread_of(margin[present]) / np.float64(spread_of(own[present]))
        shift = (own - margin)[rows]
    if not np.isfinite(shift).all() or (own[present] - own[present].mean()) @ margin[present] <= 0:
        return None
    # A shift that admits no further level of a grid is none, as from `age >= 18` to `age > 17`.
    cell, gap = _cell(candidate, own[present], len(part.coefficients)), float(np.median(shift))
    return shift - gap if 0 <= gap < cell * (1.001 if part.strict else 0.999) else shift


def _cell(candidate: Candidate, values: Floats, columns: int) -> float:
    """The step between the `values` that a rule on so many columns takes; 0 off a grid."""
    used = np.flatnonzero(candidate.weights)
    if not candidate.sharp or len(used) != columns:
        return 0.0
    if columns == 1:
        cells = candidate.sample.cells[candidate.border.rows, used[0]]
        return float(abs(candidate.weights[used[0]]) * np.median(cells))
    levels = np.unique(np.round(values, 6))
    return float(np.diff(levels).min()) if 1 < len(levels) < len(values) / 3 else 0.0


def _same_gap(candidate: Candidate, known: Accepted, material: float) -> bool:
    """Whether the accepted band leaves little of the found one uncovered."""
    column, border = candidate.sample, candidate.border
    if not (known.otherwise and candidate.band) or list(known.part.coefficients) != list(column.names):
        return False
    low, high = sorted(-part.intercept / sum(part.coefficients.values()) for part in (known.part, known.otherwise))
    uncovered = np.maximum([low - candidate.band[0], candidate.band[1] - high], 0) / column.scale[0]
    beyond_cells = np.maximum(uncovered - np.median(column.cells[border.rows]), 0).sum()
    return bool(beyond_cells / border.depth[0] <= border.precision + material)
