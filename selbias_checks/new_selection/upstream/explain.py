"""A short list of rules that hold the lost rows of a sample, with a key or without.

Filters come first, and take their rows out of play. A class that was only thinned stays in play as a stratum of its
own: rows are compared only with others of their stratum, so the search goes on inside it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.conditions import Levels, Missing, Span, Words, emptied_values
from selbias_checks.new_selection.search.contrast import Contrast, p_value_of
from selbias_checks.new_selection.search.features import Codes, Feature, Mask
from selbias_checks.new_selection.search.rounding import rounded
from selbias_checks.new_selection.search.words import Vocabulary
from selbias_checks.new_selection.upstream.marked import FEWEST_KEPT, TESTS, WHOLE, Known, Marked, Rule, excess
from selbias_checks.new_selection.upstream.retention import shift_p_value
from selbias_checks.tables import filters as f

MAX_RULES = 12
"""More than a pipeline has filters, and few enough to count in one query."""

_MAX_STRATA = 6
"""The largest are each searched for thinned regions. Filters are sought in all at once."""


@dataclass
class RuleSearch:
    """One run of the search."""

    features: Sequence[Feature]
    vocabularies: Sequence[Vocabulary]
    start: Marked
    """Without the known regions that are not watched."""
    alpha: float
    material_rows: float
    """The fewest upstream rows that count as a loss."""
    rated: Sequence[Known] = ()
    apart: Mask | None = None
    """Rows that were kept at a rate of their own, for a reason that no rule can name."""
    rules: list[Rule] = field(default_factory=list)
    p_value: float = 1.0
    """The least of what did not become a rule."""
    _nearest: Proposal | None = None
    """In the largest stratum, the best region that did not stand out."""
    _exhausted: set[bytes] = field(default_factory=set)
    """The rows of each stratum in which nothing more was found."""

    def run(self, rng: np.random.Generator) -> "RuleSearch":
        while len(self.rules) < MAX_RULES and (rule := self._best_filter(rng) or self._best_in_strata(rng)):
            self.rules.append(rule)
        self._drop_redundant()
        if self._nearest and not any(self._is_material(rule.mask, self.start) for rule in self.rules):
            self._add_gradual(self._nearest)
        return self

    @property
    def cut_short(self) -> bool:
        return len(self.rules) >= MAX_RULES

    def strata(self) -> list[Marked]:
        """The rows in play that were all treated alike, as far as is known; the largest set first."""
        rest, strata = self._rest, self._strata(self._dividers)
        sizes = rest.histogram(strata, strata.max() + 1).T
        order = np.argsort(-sizes.sum(axis=1), kind="stable")
        return [rest.without(strata != n) for n in order[sizes[order].all(axis=1)][:_MAX_STRATA]]

    @property
    def detectable_fraction(self) -> float:
        """Without a key: about the smallest share of the rows that `could_show`."""
        m, n = self.start.sample_sizes
        return min(1.0, (self._limit_cost - math.log(self.alpha)) / (m * math.log1p(n / m))) if m and n else 1.0

    @property
    def _limit_cost(self) -> float:
        """Of a limit on the column with the most values."""
        search = Search((), self.start, len(self.features))
        costs = (search.cost(Proposal((Span(feature, high=0.0),))) for feature in self.features)
        return max(costs, default=math.inf) + math.log(TESTS)

    def could_show(self, share: float) -> bool:
        """Whether it would stand out if a limit on one column had dropped this share of the rows in play."""
        if not (start := self.start).sizes.all():
            return False
        lost = min(round(share * start.upstream_rows().sum() / start.means[0]), start.sizes.sum() - 1)
        sizes = start.sizes + max(lost - start.sizes[0], 0) * np.array([1, -1])
        log_p = Contrast(start.rows, start.group, sizes, 1.0).log_p_value(np.array([lost, 0]))
        return p_value_of(log_p + self._limit_cost) < self.alpha

    @property
    def _rest(self) -> Marked:
        return self.start.outside(rule for rule in self.rules if not _is_stratum(rule))

    @property
    def _dividers(self) -> list[Known | Rule]:
        return [*self.rated, *filter(_is_stratum, self.rules)]

    def _strata(self, dividers: Sequence[Known | Rule]) -> Codes:
        strata = np.zeros(len(self.start.weights), np.intp) + (0 if self.apart is None else self.apart)
        for region in dividers:
            strata = pd.factorize(2 * strata + region.mask)[0]
        return strata

    def _search(self, contrast: Marked) -> Search:
        """Gradual selection would be reported step by step, so a column is not used again once it has thinned rows."""
        gradual = (rule.proposal for rule in self.rules if rule.thinned and rule.proposal and not _is_stratum(rule))
        used = {
            v for one in gradual for part in one.parts if not isinstance(part, Levels) for v in part.feature.sources
        }
        return Search([one for one in self.features if used.isdisjoint(one.sources)], contrast, len(self.features))

    def _word_lists(self, search: Search) -> list[Proposal]:
        usable = {source for feature in search.features for source in feature.sources}
        vocabularies = (one for one in self.vocabularies if one.feature.subject in usable)
        lists = (one.best(search.contrast, negated) for one in vocabularies for negated in (False, True))
        return [Proposal((words,)) for words in lists if words]

    def _best_filter(self, rng: np.random.Generator) -> Rule | None:
        if not (rest := self._rest).sizes.all():
            return None
        search = self._search(replace(rest, filters_only=True))

        def simplest(proposals: list[Proposal]) -> Proposal | None:
            whole = [one for one in search.ranked(proposals) if rest.keeps(one.mask) <= WHOLE]
            return self._simplest(whole, search, rest)

        best = simplest([*search.shortlist(search.singles(), rng), *self._word_lists(self._search(rest))])
        # A long list of values can mimic any rule on what those values determine, so it competes only with a short one.
        listed = {part.feature.subject for part in best.parts if isinstance(part, Levels | Words)} if best else None
        codes = (feature for feature in search.features if listed is None or feature.subject in listed)
        lists = [Proposal((values,)) for feature in codes if (values := emptied_values(feature, rest))]
        best = simplest([*filter(None, [best]), *lists])
        return self._rule(rounded(best, search), rest) if best else None

    def _best_in_strata(self, rng: np.random.Generator) -> Rule | None:
        for n, stratum in enumerate(self.strata()):
            if stratum.rows.tobytes() in self._exhausted:
                continue
            search = self._search(stratum)
            shortlist = search.ranked([*search.shortlist(search.singles(), rng), *self._word_lists(search)])
            if best := self._simplest(shortlist, search, stratum):
                return self._confined(self._rule(rounded(best, search), stratum), stratum)
            self._exhausted.add(stratum.rows.tobytes())
            self.p_value = min([self.p_value, *(self._p_value(one, stratum) for one in shortlist)])
            self._nearest = self._nearest if n else next(iter(shortlist), None)
        return None

    def _simplest(self, ranked: list[Proposal], search: Search, contrast: Marked) -> Proposal | None:
        """The best that stands out from chance, less any condition that it does not need."""
        for proposal in ranked:
            if self._p_value(proposal, contrast) < self.alpha:
                pruned = search.pruned(proposal)
                return pruned if self._p_value(pruned, contrast) < self.alpha else proposal
        return None

    def _rule(self, proposal: Proposal, contrast: Marked) -> Rule:
        """A sum or a list of words seldom fits exactly, so the few rows that it keeps say nothing of a step."""
        is_exact = all(part.feature.is_column and not isinstance(part, Words) for part in proposal.parts)
        thinned = contrast.keeps(proposal.mask) > WHOLE or (
            is_exact and contrast.count(proposal.mask)[1] >= FEWEST_KEPT
        )
        return Rule(proposal.region().filter(), proposal.mask, self._p_value(proposal, contrast), thinned, proposal)

    def _confined(self, rule: Rule, stratum: Marked) -> Rule:
        """To the stratum in which it was found, if the others have kept their rows of its region."""
        sides = [(one.where, one.mask) for one in self._dividers]
        sides = [
            (where, mask) if mask[stratum.rows[0]] else (outside(where, self.features), ~mask) for where, mask in sides
        ]
        own = np.all([np.ones(len(rule.mask), bool), *(mask for _, mask in sides)], axis=0)
        others = self._rest.without(own)
        if not others.count(rule.mask).any() or others.keeps(rule.mask) < (1 + stratum.keeps(rule.mask)) / 2:
            return rule
        needed = [where for where, mask in sides if (rule.mask & ~mask).any()]
        return replace(rule, where=f.all_of(*needed, rule.where), mask=rule.mask & own)

    def _p_value(self, proposal: Proposal, contrast: Marked) -> float:
        return self._p_value_of(proposal, proposal.mask, contrast, self._strata(self._dividers))

    def _p_value_of(self, proposal: Proposal, mask: Mask, contrast: Marked, strata: Codes) -> float:
        searches = TESTS * (min(strata.max(), _MAX_STRATA) + 1)
        cost = Search((), contrast, len(self.features)).cost(proposal) + math.log(searches)
        return p_value_of(contrast.log_p_within(mask, strata) + cost)

    def _is_material(self, mask: Mask, contrast: Marked) -> bool:
        return excess(contrast.upstream_rows(mask), contrast.keeps(mask)) >= self.material_rows

    def _drop_redundant(self) -> None:
        """A rule stays if it stands out, given all others.

        A small one on several columns, of which another rule has one, is what that one's imperfect limit has left over.
        """
        for rule in sorted(self.rules, key=lambda rule: rule.mask.sum()):
            others = [other for other in self.rules if other is not rule]
            if not others or not rule.proposal:
                continue
            filters = [other for other in others if not other.thinned]
            alone = self.start.outside(filters)
            strata = self._strata([*self.rated, *(other for other in others if other.thinned)])
            is_beside = any(set(other.where.columns) & set(rule.where.columns) for other in filters)
            is_left_over = is_beside and not rule.proposal.is_simple and not self._is_material(rule.mask, alone)
            if is_left_over or self._p_value_of(rule.proposal, rule.mask, alone, strata) >= self.alpha:
                self.rules.remove(rule)

    def _add_gradual(self, nearest: Proposal) -> None:
        """Selection that is spread over many columns can be plain in all of them together, and in no one region."""
        for stratum in self.strata()[:1]:
            if self._is_material(nearest.mask, stratum):
                search = self._search(stratum)
                p_value = min(1.0, TESTS * shift_p_value(search.features, stratum))
                self.p_value = min(self.p_value, p_value)
                if p_value < self.alpha:
                    rule = self._rule(rounded(search.pruned(nearest), search), stratum)
                    self.rules.append(replace(rule, p_value=p_value))


def outside(where: f.Filter, features: Sequence[Feature]) -> f.Filter:
    """The other rows, in the plainest words that hold them all."""
    own = [one for one in features if one.subject in where.operands]
    if not own or any(np.isnan(one.values).any() for one in own):
        return f.complement(where)
    match f.negated(where):
        case f.NoneOf(column, (bool(flag),)):
            return f.OneOf(column, (not flag,))
        case other:
            return other


def _is_stratum(rule: Rule) -> bool:
    """A thinned class has an exact edge. A limit that was fitted to gradual selection has none."""
    return rule.thinned and bool(rule.proposal and all(map(_is_class, rule.proposal.parts)))


def _is_class(part: object) -> bool:
    return isinstance(part, Levels | Missing) or (isinstance(part, Span) and part.feature.coded)
