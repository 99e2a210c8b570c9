"""Tests on counts: whether rows were kept at the rate that the accepted steps leave, and whether a class is gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc

from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.new_selection.upstream.marked import TESTS, WHOLE, Known
from selbias_checks.tables.marks import Patterns

_LEEWAY = 0.9
"""Of an accepted rate, which was rounded, and estimated from one run."""

FOUR_FIFTHS = 0.8
"""Rows that were kept at less than this much of the others' rate were treated differently, by the rule of thumb of
American employment law."""

_FEWEST_IN_CLASS = 3
"""A rarer label may be somebody's name."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts whose first filters are the known regions, and whose others are rules."""

    patterns: Patterns
    known: Sequence[Known]

    @property
    def of_known(self) -> Sequence[Mask]:
        return list(self.patterns.meets[: len(self.known)])

    @property
    def of_rules(self) -> Sequence[Mask]:
        return list(self.patterns.meets[len(self.known) :])

    def any_of(self, masks: Sequence[Mask]) -> Mask:
        return np.any([np.zeros(len(self.patterns.rows), bool), *masks], axis=0)

    @property
    def everything(self) -> Mask:
        return np.ones(len(self.patterns.rows), bool)

    @property
    def totals(self) -> Floats:
        """All lost and all kept rows."""
        return self.patterns.count(self.everything)

    @property
    def watched(self) -> Mask:
        return ~self.any_of([inside for inside, one in zip(self.of_known, self.known, strict=True) if not one.rate])

    @property
    def rest(self) -> Mask:
        """The watched cells that no rule holds."""
        return self.watched & ~self.any_of(self.of_rules)

    @property
    def rates(self) -> Floats:
        """What the accepted steps keep of each cell."""
        steps = [np.where(inside, one.rate or 1, 1) for inside, one in zip(self.of_known, self.known, strict=True)]
        return np.prod([np.ones(len(self.patterns.rows)), *steps], axis=0)

    def level(self, cells: Mask, rates: Floats | None = None) -> float | None:
        """The rows that were kept, over those that the `rates` would keep; None if there are no rows."""
        due = self.patterns.count(cells, self.rates if rates is None else rates).sum()
        return float(self.patterns.count(cells)[1] / due) if due else None

    def p_value_under(self, cells: Mask, level: float, noise: float = 0.0) -> float:
        """Of so few kept rows, had they been kept at this level, which is known to a relative variance of `noise`."""
        rows, due = self.patterns.count(cells), level * self.patterns.count(cells, self.rates).sum()
        return float(
            few_kept(rows / (1 + noise * due / max(1 - due / max(rows.sum(), 1), 1e-9)), due / max(rows.sum(), 1))
        )


def few_kept(rows: Any, rate: Any) -> Floats:
    """The binomial chance that no more were kept, for lost and kept rows that need not be whole numbers."""
    return np.where(rows[0] > 0, betainc(np.maximum(rows[0], 1e-9), rows[1] + 1, 1 - np.minimum(rate, 1)), 1.0)


@dataclass(frozen=True)
class Shortfall:
    region: int | None
    """Its place among the known regions; None for the rows outside all of them."""
    keeps: float
    p_value: float


def shortfalls(trials: Sequence[Cells], alpha: float) -> list[Shortfall]:
    """The regions that keep less than their accepted rate, which is taken relative to the other rows.

    The rows outside them are held to that as well. But a region may also keep more than its rate, and a split beside
    that looks the same, so they get more leeway.
    """
    rated = [n for n, one in enumerate(trials[0].known) if one.rate]
    found: dict[int | None, Shortfall] = {}
    for cells in trials if rated else ():
        for n in (*rated, None):
            inside = ~cells.any_of(cells.of_known) if n is None else cells.of_known[n]
            own, others = cells.rest & inside, cells.rest & ~inside
            (lost, kept), usual = cells.patterns.count(others), cells.level(others)
            usual, noise = 1.0 if usual is None else min(usual, 1), lost / max(kept * (lost + kept), 1)
            p_value = cells.p_value_under(own, usual * (FOUR_FIFTHS if n is None else _LEEWAY), noise)
            if (p_value := p_value * TESTS * len(trials) * (len(rated) + 2)) < alpha:
                rate = 1.0 if n is None else cells.known[n].rate or 1
                found.setdefault(n, Shortfall(n, rate * (cells.level(own) or 0) / usual, p_value))
    return list(found.values())


def lost_classes(trials: Sequence[Cells], label: int, labels: int, alpha: float) -> Iterator[tuple[Any, float]]:
    """The values of one of so many label columns that are lost whole, each with its p-value."""
    for cells in trials:
        values, rows = cells.patterns.by_value(label, cells.rest)
        due = (cells.level(cells.rest) or 0) * cells.patterns.by_value(label, cells.rest, cells.rates)[1].sum(axis=0)
        p_values = few_kept(rows, due / np.maximum(rows.sum(axis=0), 1)) * TESTS * len(trials) * labels * len(values)
        for n in np.flatnonzero((p_values < alpha) & (rows[1] <= WHOLE * due) & (rows[0] >= _FEWEST_IN_CLASS)):
            if values[n] is not None:
                yield values[n], float(p_values[n])
