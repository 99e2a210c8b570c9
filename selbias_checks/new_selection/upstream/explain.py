"""A short list of rules that hold the lost rows of a marked sample.

The lost rows play the reference and the kept rows the table, so a contrast's tests are those of the 2 x 2 table of
marks against a region. They stay valid when the two kinds of row are sampled at different rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import xlog1py, xlogy

from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.conditions import Levels, emptied_values
from selbias_checks.new_selection.search.contrast import Contrast, Counts, p_value_of
from selbias_checks.new_selection.search.features import Feature, Mask
from selbias_checks.new_selection.search.rounding import rounded
from selbias_checks.new_selection.search.words import Vocabulary
from selbias_checks.new_selection.upstream.retention import shift_p_value

MAX_RULES = 12
"""More than a pipeline has filters, and few enough to count in one query."""

TESTS = 4
"""`alpha` is shared by the search for rules, and the tests of rare classes, of vectors, and of all columns together."""

WHOLE = 0.1
"""A region is lost whole if its rows were kept at no more than this much of the rate of the others."""

_SLIPS = 1e-5
"""The search for filters expects this much of the usual rate to be kept inside one. A kept row then outweighs about
ten lost ones, so that two filters are not joined across the rows between them."""


@dataclass(frozen=True, eq=False)
class Marked(Contrast):
    """Group 0 is lost, and group 1 kept."""

    weights: tuple[float, float] = (1.0, 1.0)
    """How many upstream rows a sampled row of each group stands for."""
    filters_only: bool = False
    """Whether a region is scored as a filter, which keeps next to nothing. Otherwise a wide region that overlaps
    several filters would beat each of them."""

    @classmethod
    def of(cls, kept: Mask, weights: tuple[float, float]) -> "Marked":
        return cls(np.arange(len(kept)), kept.astype(np.intp), np.bincount(kept, minlength=2), 1.0, weights)

    def evidence(self, counts: Counts) -> Floats:
        evidence = super().evidence(counts)
        if not self.filters_only or not evidence.any():
            return evidence
        (lost, kept), (lost_weight, kept_weight) = counts.reshape(2, *evidence.shape), self.weights
        rate = _SLIPS * kept_rate(self.sizes * self.weights)
        most = rate / kept_weight / (rate / kept_weight + (1 - rate) / lost_weight)
        over = (evidence > 0) & (kept > most * (lost + kept))
        lost, kept = lost[over], kept[over]
        share = kept / (lost + kept)
        evidence[over] -= xlogy(kept, share / most) + xlog1py(lost, -share) - lost * math.log1p(-most)
        return np.maximum(evidence, 0)

    def rows_of(self, mask: Mask) -> tuple[Counts, Counts]:
        """The lost and the kept upstream rows inside a region, and outside it."""
        inside = self.count(mask)
        return inside * self.weights, (self.sizes - inside) * self.weights


def kept_rate(rows: Counts) -> float:
    return float(rows[1] / rows.sum()) if rows.sum() else 0.0


def is_whole(inside: Counts, outside: Counts) -> bool:
    return kept_rate(inside) <= WHOLE * kept_rate(outside)


def excess(inside: Counts, outside: Counts) -> float:
    """The rows that a region owes to a rule: all lost ones if it is lost whole, or else those beyond the usual rate."""
    if is_whole(inside, outside):
        return float(inside[0])
    return float(inside.sum() * (kept_rate(outside) - kept_rate(inside)))


@dataclass(frozen=True, eq=False)
class Rule:
    proposal: Proposal
    p_value: float


@dataclass
class RuleSearch:
    """One run of the search. Filters come first, then regions that were only thinned."""

    features: Sequence[Feature]
    vocabularies: Sequence[Vocabulary]
    start: Marked
    alpha: float
    material_rows: float
    """The fewest upstream rows that count as a loss."""
    rules: list[Rule] = field(default_factory=list)
    p_value: float = 1.0
    """The least of what did not become a rule."""

    def run(self, rng: np.random.Generator) -> None:
        features, vocabularies, shortlist = self.features, self.vocabularies, []
        while len(self.rules) < MAX_RULES and self.rest.sizes.all():
            search = Search(features, self.rest, len(self.features))
            words = [Proposal((w,)) for v in vocabularies for none in (False, True) if (w := v.best(self.rest, none))]
            if best := self._best_filter(search, words, rng):
                self._add(best, search)
                continue
            shortlist = search.ranked([*search.shortlist(search.singles(), rng), *words])
            if not (best := self._simplest(shortlist, search)):
                self.p_value = min([self.p_value, *(self._p_value(c, search.contrast) for c in shortlist)])
                break
            self._add(rounded(best, search), search)
            # Gradual selection would otherwise be reported step by step.
            used = {v for part in best.parts if not isinstance(part, Levels) for v in part.feature.sources}
            features = [feature for feature in features if used.isdisjoint(feature.sources)]
            vocabularies = [v for v in vocabularies if used.isdisjoint(v.feature.sources)]
        self._drop_redundant()
        if shortlist and not any(self._is_material(rule.proposal, self.start) for rule in self.rules):
            self._add_gradual(shortlist[0])

    @property
    def rest(self) -> Marked:
        return self.outside(self.rules)

    def outside(self, rules: Sequence[Rule]) -> Marked:
        contrast = self.start
        for rule in rules:
            contrast = contrast.without(rule.proposal.mask)
        return contrast

    def _best_filter(self, search: Search, words: list[Proposal], rng: np.random.Generator) -> Proposal | None:
        rest = self.rest
        strict = replace(search, contrast=replace(rest, filters_only=True))

        def simplest(proposals: list[Proposal]) -> Proposal | None:
            return self._simplest([c for c in strict.ranked(proposals) if is_whole(*rest.rows_of(c.mask))], strict)

        best = simplest([*strict.shortlist(strict.singles(), rng), *words])
        # A long list of values can mimic any rule on what those values determine, so it competes only with a short one.
        listed = [part.feature for part in best.parts if isinstance(part, Levels)] if best else search.features
        lists = [Proposal((values,)) for feature in listed if (values := emptied_values(feature, rest))]
        best = simplest([*filter(None, [best]), *lists])
        return best and rounded(best, strict)

    def _simplest(self, ranked: list[Proposal], search: Search) -> Proposal | None:
        """The best that stands out from chance, less any condition that it does not need."""
        contrast = self.rest
        for proposal in ranked:
            if self._p_value(proposal, contrast) < self.alpha:
                pruned = search.pruned(proposal)
                return pruned if self._p_value(pruned, contrast) < self.alpha else proposal
        return None

    def _add(self, proposal: Proposal, search: Search) -> None:
        self.rules.append(Rule(proposal, self._p_value(proposal, search.contrast)))

    def _p_value(self, proposal: Proposal, contrast: Contrast) -> float:
        if not contrast.evidence_of(proposal.mask):
            return 1.0
        cost = Search((), contrast, len(self.features)).cost(proposal)
        return p_value_of(contrast.log_p_value(contrast.count(proposal.mask)) + cost + math.log(TESTS))

    def _is_material(self, proposal: Proposal, contrast: Marked) -> bool:
        return excess(*contrast.rows_of(proposal.mask)) >= self.material_rows

    def _drop_redundant(self) -> None:
        """A rule stays if it stands out from the rows outside all others.

        A small one on several columns is only what a larger one's imperfect limit has left over.
        """
        for rule in sorted(self.rules, key=lambda rule: rule.proposal.mask.sum())[:-1]:
            alone, proposal = self.outside([other for other in self.rules if other is not rule]), rule.proposal
            is_left_over = not proposal.is_simple and not self._is_material(proposal, alone)
            if is_left_over or self._p_value(proposal, alone) >= self.alpha:
                self.rules.remove(rule)

    def _add_gradual(self, nearest: Proposal) -> None:
        """Selection that is spread over many columns can be plain in all of them together, and in no one region."""
        rest = self.rest
        if self._is_material(nearest, rest):
            p_value = min(1.0, TESTS * shift_p_value(self.features, rest))
            if p_value >= self.alpha:
                self.p_value = min(self.p_value, p_value)
            else:
                search = Search(self.features, rest, len(self.features))
                self.rules.append(Rule(rounded(search.pruned(nearest), search), p_value))
