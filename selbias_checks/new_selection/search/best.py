"""The search for the one region that best explains a loss: the simplest that fits about as well as any."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selbias_checks.new_selection.search.conditions import Condition, Missing, Span, best_condition, sharpened
from selbias_checks.new_selection.search.contrast import Contrast, log_choose
from selbias_checks.new_selection.search.features import Feature, Mask
from selbias_checks.new_selection.search.lines import MAX_TERMS, TERM_DISCOUNT, best_lines
from selbias_checks.new_selection.search.pairs import best_pairs
from selbias_checks.regions.base import Region
from selbias_checks.tables.filters import Quotient, all_of

MAX_PARTS = 3
_SHORTLIST = 4
"""So many single conditions and so many pairs get exact limits, and so many of all shapes a further condition."""


@dataclass(frozen=True, eq=False)
class Proposal:
    parts: tuple[Condition, ...]

    @functools.cached_property
    def mask(self) -> Mask:
        return functools.reduce(np.logical_and, (part.mask for part in self.parts))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.feature.quantity.columns))

    @property
    def is_simple(self) -> bool:
        """Whether it is one condition on one value."""
        return sum(part.feature.terms for part in self.parts) == 1

    @property
    def repeats(self) -> float:
        return max(1.0 if isinstance(part, Missing) else part.feature.repeats for part in self.parts)

    def region(self) -> Region:
        return Region(all_of(*(part.filter() for part in sorted(self.parts, key=lambda part: isinstance(part, Span)))))

    def around(self, n: int, contrast: Contrast) -> Contrast:
        """The rows that meet every condition but the nth."""
        return contrast.within(self.less(n).mask) if len(self.parts) > 1 else contrast

    def less(self, n: int) -> "Proposal":
        return Proposal((*self.parts[:n], *self.parts[n + 1 :]))

    def replacing(self, n: int, part: Condition) -> "Proposal":
        return Proposal((*self.parts[:n], part, *self.parts[n + 1 :]))


@dataclass(frozen=True)
class Search:
    features: Sequence[Feature]
    contrast: Contrast
    width: int
    """The features that the whole check could have used."""

    def cost(self, proposal: Proposal) -> float:
        """The logarithm of a bound on the number of regions like it. Over all regions, exp(-cost) sums to at most 1."""
        return math.log(MAX_PARTS) + sum(part.cost + self._feature_cost(part.feature) for part in proposal.parts)

    def value(self, proposal: Proposal) -> float:
        terms = sum(_terms(part) for part in proposal.parts)
        evidence = self.contrast.evidence_of(proposal.mask) / proposal.repeats
        return evidence * TERM_DISCOUNT ** (terms - 1) - self.cost(proposal)

    def singles(self) -> list[Proposal]:
        """The best few conditions on one column, best first."""
        found = filter(None, (best_condition(feature, self.contrast) for feature in self.features))
        best = sorted(found, key=lambda scored: -scored[0])[:_SHORTLIST]
        return self.ranked([Proposal((sharpened(condition, self.contrast),)) for _, condition in best])

    def shortlist(self, singles: list[Proposal], rng: np.random.Generator) -> list[Proposal]:
        """The best few regions of any shape, best first."""
        pairs = map(Proposal, best_pairs(self.features, self.contrast, _SHORTLIST))
        refitted = map(self.refitted, filter(self._has_a_chance, pairs))
        found = self.ranked([*singles, *refitted, *self._lines(self.contrast, rng)])
        grown = map(self._grown, filter(self._has_a_chance, found[:_SHORTLIST]))
        return self.ranked([*found, *filter(None, grown)])

    def _has_a_chance(self, proposal: Proposal) -> bool:
        """With evidence for under half of its cost, a region is not worth refining."""
        return self.value(proposal) > -self.cost(proposal) / 2

    def refitted(self, proposal: Proposal) -> Proposal:
        """Each condition in turn becomes the best on its feature, given the others."""
        for n in [*range(len(proposal.parts)), 0]:
            contrast = proposal.around(n, self.contrast)
            options = [proposal.parts[n], *(best_condition(proposal.parts[n].feature, contrast) or (0,))[1:]]
            trials = [proposal.replacing(n, sharpened(option, contrast)) for option in options]
            proposal = max([proposal, *trials], key=self.value)
        return proposal

    def _lines(self, contrast: Contrast, rng: np.random.Generator) -> list[Proposal]:
        found = filter(None, (best_condition(line, contrast) for line in best_lines(self.features, contrast, rng)))
        return [Proposal((sharpened(condition, contrast),)) for _, condition in found]

    def _grown(self, proposal: Proposal) -> Proposal | None:
        if len(proposal.parts) == MAX_PARTS:
            return None
        inside, used = self.contrast.within(proposal.mask), [part.feature for part in proposal.parts]
        found = filter(None, (best_condition(feature, inside) for feature in self.features if feature not in used))
        best = max(found, key=lambda scored: scored[0], default=None)
        return best and self.refitted(Proposal((*proposal.parts, best[1])))

    def pruned(self, proposal: Proposal) -> Proposal:
        while len(proposal.parts) > 1:
            simpler = max((self.refitted(proposal.less(n)) for n in range(len(proposal.parts))), key=self.value)
            if self.value(simpler) < self.value(proposal):
                break
            proposal = simpler
        return proposal

    def ranked(self, proposals: list[Proposal]) -> list[Proposal]:
        return sorted(proposals, key=lambda proposal: -self.value(proposal))

    def _feature_cost(self, feature: Feature) -> float:
        """Half of the budget goes to plain columns, and the rest evenly to ratios and to sums of each length.

        n rows can be split by a sum of d terms in fewer than 2 n^d ways, and the limit has paid for one factor n.
        """
        terms = feature.terms
        if terms == 1:
            return math.log(2 * self.width)
        choice = math.log(2 * MAX_TERMS) + float(log_choose(self.width, terms))
        if isinstance(feature.quantity, Quotient):
            return choice + math.log(2)
        return choice + terms * math.log(len(feature.values)) - math.log(len(feature.distinct)) - math.lgamma(terms + 1)


def _terms(part: Condition) -> float:
    """A ratio is simpler than a sum of two columns, and a band than two conditions."""
    if isinstance(part.feature.quantity, Quotient) or (
        isinstance(part, Span) and part.ends == 2 and part.low < part.high
    ):
        return 1.5
    return part.feature.terms
