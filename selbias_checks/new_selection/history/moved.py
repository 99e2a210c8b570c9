"""Where the rows of a finding have turned up: under a new label, as null, or as a placeholder."""

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.kinds import Kinds, by_batch, sampled_parts
from selbias_checks.new_selection.result import Change
from selbias_checks.new_selection.search.columns import RARE, Scale
from selbias_checks.regions.writing import literal

_SURPLUS = 1.5
"""A value has gained rows if it has this many times its usual ones. A common value varies by less."""


def turned_up(kinds: Kinds, low_for: int, comparison: Comparison) -> Change | None:
    """For a loss on one column, the value that has gained at least half as many rows, if one has."""
    name, *others = kinds.columns
    if others or kinds.kind == "gap":
        return None
    values, codes = np.unique(comparison.columns[name].values, return_inverse=True)
    rows = by_batch(codes, len(values), comparison) / sampled_parts(comparison)[:, None]
    before = np.flatnonzero(comparison.rows[: -1 - low_for])
    # A batch that is larger in every value has gained in none.
    growth = max(comparison.rows[-1] / np.median(comparison.rows[before]), 1)
    usual = growth * np.maximum(np.median(rows[before], axis=0), rows[before[-1]])
    gains = (rows[-1] - usual) * (rows[-1] > _SURPLUS * usual)
    found = kinds.counts.sum(axis=1) / kinds.parts
    if gains.max() < max(growth * np.median(found[before]) - found[-1], 2) / 2:
        return None
    where = _described(name, values[np.argmax(gains)], comparison)
    return Change("moved", (name,), f"About {round(gains.max()):,} more rows than usual now have {where}.")


def _described(name: str, value: float, comparison: Comparison) -> str:
    column = comparison.columns[name]
    if np.isnan(value):
        return f"no value in {name}"
    if column.kind == Scale.LABEL and value != RARE:
        return f"{name} = {literal(column.labels[int(value)])}"
    if column.kind in (Scale.FLAG, Scale.NUMBER) and not any(name in batch.grids for batch in comparison.batches):
        return f"{name} = {literal(bool(value) if column.kind == Scale.FLAG else float(value))}"
    return f"another {name}"
