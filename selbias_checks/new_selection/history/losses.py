"""A finding as a result states it: the rows expected, found and lost, and where they have turned up."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.findings import Finder, Finding
from selbias_checks.new_selection.history.forecast import Forecast
from selbias_checks.new_selection.history.kinds import Kinds
from selbias_checks.new_selection.result import Loss, LossKind
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.regions.base import Region
from selbias_checks.regions.writing import literal
from selbias_checks.wording import counted, listed

_SHOWN_VALUES = 3

_REACH = float(ndtri(0.95))
"""Standard deviations to one end of a 90% interval."""


def of_finding(finding: Finding, finder: Finder, out: Mask) -> Loss:
    """`out` marks the rows of all findings and known regions. The other rows are taken to be complete."""
    kinds, comparison, test = finding.kinds, finder.comparison, finder.test
    together = replace(kinds, counts=kinds.counts.sum(axis=1, keepdims=True), codes=kinds.codes.clip(max=0))
    whole = test.forecast(together, np.ones(1), np.ones(1))
    new = together.outside(finding.before, comparison)
    # The size of a sample says nothing, so there only the other rows show how many are lost.
    most = 1.0 if test.options.volume else np.inf
    fitted = test.forecast(together, new, finder.rest(out & (finding.before | ~finding.rows)), most)
    part, rows = kinds.parts[-1], comparison.rows
    lost = max(float(fitted.lost[0]), 0) / part
    if finding.share is not None:
        usual = test.rhythm.usual_rows[-1] * test.rhythm.sampled[-1]
        lost = finding.share * min(usual, rows[-1] / max(1 - finding.share, 1e-9))
    counts = together.counts[:, 0] / kinds.parts
    expected = whole.expected[:, 0] / part / test.rhythm.sampled[-1] * test.rhythm.sampled
    expected[-1] = counts[-1] + lost
    return Loss(
        region=kinds.region,
        kind=kinds.kind,
        expected_share=float(expected[-1] / max(rows[-1] * finder.rest(out)[-1] + expected[-1], 1)),
        observed_share=float(counts[-1] / max(rows[-1], 1)),
        shares=() if kinds.kind == "gap" else tuple((counts / np.maximum(rows, 1))[:-1].tolist()),
        p_value=finding.p_value,
        description=_listed(kinds) if kinds.any_size else kinds.description,
        since=comparison.batches[-1 - finding.low_for].name if finding.low_for else None,
        **_figures(counts, expected, lost, np.sqrt(fitted.variance[0]) / part),
    )


def of_batch(
    kind: LossKind, region: Region | None, fitted: Forecast, comparison: Comparison, p_value: float, description: str
) -> Loss:
    """Of the batch as a whole. `fitted` is for the rows that no other finding or known region holds."""
    counts, low_for = comparison.rows.copy(), int(fitted.low_for[0])
    expected, lost = fitted.expected[:, 0] + counts - fitted.counts[:, 0], float(fitted.lost[0])
    if kind == "repeat":
        counts[-1], lost, low_for = 0, expected[-1], 0
    return Loss(
        region=region,
        kind=kind,
        expected_share=1.0,
        observed_share=float(counts[-1] / max(expected[-1], 1)),
        shares=(),
        p_value=p_value,
        description=description,
        since=comparison.batches[-1 - low_for].name if low_for else None,
        **_figures(counts, expected, lost, np.sqrt(fitted.variance[0])),
    )


def _listed(kinds: Kinds) -> str:
    """How many values of a column these are, and the largest few."""
    values = f"{counted(kinds.counts.shape[1], 'value')} of {kinds.columns[0]}"
    largest = [kinds.only(np.array([n])).region for n in range(min(kinds.counts.shape[1], _SHOWN_VALUES))]
    shown = [literal(region.filter().values[0]) for region in largest if region]  # type: ignore[union-attr]
    return f"{values}, such as {listed(shown)}" if shown else values


def _figures(counts: Floats, expected: Floats, lost: float, spread: float) -> dict[str, Any]:
    return {
        "rows_found": round(counts[-1]),
        "rows_lost": round(lost),
        "rows_lost_interval": (max(round(lost - _REACH * spread), 0), round(lost + _REACH * spread)),
        "counts": tuple(map(round, counts.tolist())),
        "expected_counts": tuple(map(round, expected.tolist())),
    }
