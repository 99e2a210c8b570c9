"""Whether a boundary that was found is one that the user has accepted."""

from collections.abc import Mapping, Sequence

import numpy as np

from selbias_checks.regions.boundary import Boundary
from selbias_checks.regions.parsing import Inequality, parse_rule
from selbias_checks.selection.candidate import Candidate, spread_of
from selbias_checks.selection.sample import Floats, Sample
from selbias_checks.tables.base import Table

Accepted = tuple[str, Inequality]
"""A rule as the user wrote it, and one of its inequalities on the table's own column names."""


def resolve_rules(rules: Sequence[str], table: Table) -> list[Accepted]:
    return [
        (rule, part._replace(coefficients={table.resolve_number(name): c for name, c in part.coefficients.items()}))
        for rule in rules
        for part in parse_rule(rule)
    ]


def written_as(boundary: Boundary, accepted: Sequence[Accepted]) -> str | None:
    """The accepted rule that is the boundary's printed text, which silences it however loose the fit was."""
    (printed,) = parse_rule(str(boundary))
    return next((rule for rule, part in accepted if part == printed), None)


def accepted_as(
    candidate: Candidate, sample: Sample, columns: Mapping[str, Floats], accepted: Sequence[Accepted], material: float
) -> str | None:
    """The accepted rule that runs along the candidate's border, to within `material` as a share of the rows.

    A face may also be covered by several rules together, as a slightly curved one is.
    """
    if not accepted:
        return None
    margin, border = candidate.margin(sample), candidate.border
    spread, shifts = spread_of(margin), []
    for rule, (coefficients, intercept, strict) in accepted:
        if not coefficients.keys() <= columns.keys():
            continue
        with np.errstate(all="ignore"):
            own = sum(c * columns[name] for name, c in coefficients.items()) + intercept
            own = own / np.abs(own).max()
            own *= spread / np.float64(spread_of(own))
            shift = (own - margin)[border.rows]
        if np.isfinite(shift).all():
            cell = _cell(candidate, sample, own, len(coefficients))
            gap = float(np.median(shift))
            # A shift that admits no further level of a grid is none, as from `age >= 18` to `age > 17`.
            shifts.append((rule, shift - gap if 0 <= gap < cell * (1.001 if strict else 0.999) else shift))
    if not shifts:
        return None
    rule, nearest = min(shifts, key=lambda item: border.distance(item[1]))
    together = np.min([shift for _, shift in shifts], axis=0)
    allowed = border.precision + material
    turned = candidate.sharp and np.ptp(nearest) > 1e-9 and np.mean(nearest / border.depth) <= allowed
    if turned and border.distance(nearest) <= border.leeway:
        return rule
    return rule if min(border.distance(nearest), border.distance(together)) <= allowed else None


def _cell(candidate: Candidate, sample: Sample, values: Floats, columns: int) -> float:
    """The step between the `values` that a rule on so many columns takes; 0 off a grid."""
    used = np.flatnonzero(candidate.weights)
    if not candidate.sharp or len(used) != columns:
        return 0.0
    if columns == 1:
        return float(abs(candidate.weights[used[0]]) * np.median(sample.cells[candidate.border.rows, used[0]]))
    levels = np.unique(np.round(values, 6))
    return float(np.diff(levels).min()) if 1 < len(levels) < len(values) / 3 else 0.0
