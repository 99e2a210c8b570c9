"""What the roundness of a limit would add to the fitted decision on one column, in tables that it was not fitted on."""

import numpy as np
import pandas as pd

from benchmarks import fit_decision
from benchmarks.corpus import whole_tables
from benchmarks.edge_examples import column_examples
from benchmarks.markdown import share, table


def outcomes(fitted_on: pd.DataFrame, held_out: pd.DataFrame, unused: tuple[str, ...]) -> list[pd.Series]:
    """Whether each untouched column, each cut at a round limit and each other cut reaches the gate's bar, by table."""
    fitted = fit_decision.fit(
        fitted_on, fit_decision.ALARMS["one_column"], fit_decision.SHRINKAGE["one_column"], unused
    )
    edges = held_out.assign(
        fails=[fit_decision.score(fitted, edge) >= fitted.gate for edge in held_out.to_dict("records")]
    )
    untouched = edges[~edges.cut].groupby(["table", "search"]).fails.any().droplevel("search")
    return [untouched, *(edges[edges.round_limit.eq(kind)].set_index("table").fails for kind in (True, False))]


def change(before: pd.Series, after: pd.Series) -> str:
    """In points, with a 95% interval that takes tables, and not their columns, to be independent."""
    gained = after.astype(float) - before
    error = np.sqrt(np.square((gained - gained.mean()).groupby("table").sum()).sum()) / len(gained)
    return f"{100 * gained.mean():+.1f} ± {196 * error:.1f}"


def report(scale: float = 1.0) -> str:
    fitted_on, tables = (
        fit_decision.examples("one_column", round_limits=True),
        whole_tables(held_out=True, step=max(round(1 / scale), 1)),
    )
    held_out = pd.DataFrame(edge for name, frame in tables for edge in column_examples(name, frame, round_limits=True))
    without = outcomes(fitted_on[fitted_on.round_limit.ne(True)], held_out, ("roundness",))
    names = "An untouched column fails", "A cut at a round limit is found", "A cut at any value is found"
    lines = [
        [name, share(before), share(after), change(before, after), f"{len(after):,}"]
        for name, before, after in zip(names, without, outcomes(fitted_on, held_out, ()), strict=True)
    ]
    return f"""## Round limits

People filter at round numbers, yet the check does not weigh how round a column's end is. This is what it would change.
The decision on one column is fitted with and without that measurement and cuts at round limits among its examples, and
tried on single columns of {held_out.table.nunique()} tables that took no part in fitting.
Cuts remove 5% to 60% of the rows, and a third have exceptions. A round limit is the simplest number that removes about
the intended share. The change has a 95% interval over tables.

{table(["", "Without roundness", "With it", "Change (points)", "Trials"], lines)}
"""
