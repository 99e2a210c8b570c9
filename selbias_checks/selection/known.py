"""Whether a boundary that was found is one that the user has accepted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.parsing import Inequality, has_date, is_gap, parse_rule
from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.shape import Floats, spread_of
from selbias_checks.tables.base import Table, wrong_kind

_DRIFT = 0.1
"""The share of rows by which an accepted edge can drift. Outwards it hides no row that the rule kept, and is known.
Inwards by more, it is a new cut even if it is faint."""


class Accepted(NamedTuple):
    rule: str
    """As the user wrote it."""
    part: Inequality
    """One of its inequalities, on the table's own column names."""
    otherwise: Inequality | None = None
    """For a gap, the inequality that the rows on its other side meet."""


def rule_columns(rules: Sequence[str]) -> list[str]:
    return [name for rule in rules for part in parse_rule(rule) for name in part.coefficients]


def resolve_rules(rules: Sequence[str], table: Table) -> list[Accepted]:
    accepted = []
    for rule in rules:
        parts = [_resolved(part, table, has_date(rule)) for part in parse_rule(rule)]
        accepted += [Accepted(rule, *parts)] if is_gap(rule) else [Accepted(rule, part) for part in parts]
    return accepted


def _resolved(part: Inequality, table: Table, dated: bool) -> Inequality:
    resolve = table.resolve if dated else table.resolve_number
    coefficients = {resolve(name): c for name, c in part.coefficients.items()}
    for name in coefficients:
        if dated and table.kinds[name] != "date":
            raise wrong_kind(name, table.kinds[name], "date")
    return part._replace(coefficients=coefficients)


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
    usable = [known for known in usable if not known.otherwise]
    # The printed text silences a boundary, however loose the fit was.
    (printed,) = parse_rule(str(boundary))
    if written := [known.rule for known in usable if known.part == printed]:
        return written[0]

    border = candidate.border
    shifts = [(known.rule, shift) for known in usable if (shift := _shift(candidate, known.part, columns)) is not None]
    if not shifts:
        return None
    rule, nearest = min(shifts, key=lambda item: border.distance(item[1]))
    # An edge may be covered by several rules together, as a slightly curved one is.
    together = np.min([shift for _, shift in shifts], axis=0)
    allowed = border.precision + material
    turned = candidate.sharp and np.ptp(nearest) > 1e-9 and np.mean(nearest / border.depth) <= allowed
    loosened = candidate.sharp and np.median(nearest) < 0 and border.distance(nearest) <= _DRIFT
    if loosened or (turned and border.distance(nearest) <= border.leeway + material):
        return rule
    return rule if min(border.distance(nearest), border.distance(together)) <= allowed else None


def tightens(candidate: Candidate, columns: Mapping[str, Floats], accepted: Sequence[Accepted]) -> bool:
    """Whether an edge on one column lies well inside every accepted rule on that end of it."""
    end = {name: weight > 0 for name, weight in candidate.sample.named(candidate.weights).items()}
    parts = [known.part for known in accepted if not known.otherwise]
    same_end = [part for part in parts if {name: c > 0 for name, c in part.coefficients.items()} == end]
    shifts = [shift for part in same_end if (shift := _shift(candidate, part, columns)) is not None]
    return (
        len(end) == 1 and min((float(np.mean(shift / candidate.border.depth)) for shift in shifts), default=0) > _DRIFT
    )


def _shift(candidate: Candidate, part: Inequality, columns: Mapping[str, Floats]) -> Floats | None:
    """How much further inside the accepted line each border row lies than inside the candidate's."""
    margin, rows = candidate.margin, candidate.border.rows
    with np.errstate(all="ignore"):
        terms = [c * columns[name][candidate.sample.positions] for name, c in part.coefficients.items()]
        own = np.sum(terms, axis=0) + part.intercept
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
