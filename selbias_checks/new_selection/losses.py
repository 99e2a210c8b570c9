"""The sampled search, run one region at a time. What is found or excused goes out of play."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.excuses import Excuse, Explanation, is_clean_cut
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Change
from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.conditions import Span, best_condition
from selbias_checks.new_selection.search.contrast import Contrast, p_value_of
from selbias_checks.new_selection.search.features import Feature, Mask
from selbias_checks.new_selection.search.rounding import rounded

MAX_REGIONS = 10
"""A reader can act on no more, and each costs a search."""

_MAX_EXCUSES = 50
"""A table that needs more has changed altogether."""

_MOST_ROWS = 0.5
"""Drift that covers more rows than this is taken out of play by its column, since too few rows would be left."""

_NEARLY_ALL = 0.98
"""A region that still holds this share of the rows has only made room for a few new values, such as a placeholder."""

TESTS = 2
"""The search for regions shares `alpha` with the counts, or else with the test for gradual selection."""

Explain = Callable[[Proposal, Search], Explanation | None]
"""Gives None if nothing but a loss explains the region."""


class RegionSearch:
    def __init__(
        self, features: Sequence[Feature], contrast: Contrast, options: BaselineOptions, explain: Explain
    ) -> None:
        self.search = Search(features, contrast, len(features))
        self.changes: list[Change] = []
        self.notes: dict[str, Mask] = {}
        """On regions that do not count, each with its rows."""
        self.unexamined: dict[str, str] = {}
        self.p_value = 1.0
        """The least of any region that was large enough to count, and not excused."""
        self.cut_short = False
        self.runner_up: Proposal | None = None
        """The best region that did not stand out."""
        self._start, self._options, self._explain = self.search, options, explain
        self._rng, self._excuses, self._is_done = np.random.default_rng(options.seed), 0, False

    @property
    def detectable_fraction(self) -> float:
        """The smallest share whose loss to a limit would be significant, on the column with the most values."""
        m, n = self._start.contrast.sample_sizes
        costs = (self._start.cost(Proposal((Span(feature, high=0.0),))) for feature in self._start.features)
        needed = max(costs, default=math.inf) - math.log(self._options.alpha / TESTS)
        return min(1.0, needed / (m * math.log1p(n / m))) if m and n else 1.0

    def next(self) -> tuple[Proposal, float] | None:
        """The best region that stands out and has no excuse, with its p-value. It stays in play until `remove`."""
        while not self._is_done and self.search.contrast.sizes.all() and (self.search.features or self.search.apart):
            if self._excuses == _MAX_EXCUSES:
                self.cut_short = True
                break
            ranked, explanation = self._best()
            if not ranked:
                self._is_done = True  # Taking more rows out of play makes no region stand out.
                break
            if found := self._unexcused(ranked, explanation):
                self.p_value = min(self.p_value, p_value := self._p_value(found))
                return rounded(found, self.search), p_value
        return None

    def remove(self, mask: Mask) -> None:
        self.search = replace(self.search, contrast=self.search.contrast.without(mask))

    def withdraw_notes(self, found: Mask) -> None:
        """On the regions that another test has found to be lost after all."""
        self.notes = {note: mask for note, mask in self.notes.items() if found[mask].mean() <= _MOST_ROWS}

    def lost(self, proposal: Proposal) -> float:
        """The share of all rows that the region lacks, were it as small as in the batch that held least of it."""
        contrast = self.search.contrast
        *earlier, now = contrast.shares(contrast.count(proposal.mask))
        in_play = contrast.sizes[:-1].sum() / self._start.contrast.sizes[:-1].sum()
        return float(in_play * (min(earlier) - now) / max(1 - now, 1e-9))

    def _best(self) -> tuple[list[Proposal], Explanation | None]:
        """Regions, best first, and the excuse of the first. None at all if none stands out."""
        singles = self.search.singles()
        # Drift in one column is cheap to find, and would crowd out everything else among the costly shapes.
        # A soft edge waits, since a rule on several columns leaves one on each of them.
        if singles and self._stands_out(singles[0]):
            explanation = self._explain(singles[0], self.search)
            if explanation and explanation.excuse != Excuse.SOFT:
                return singles, explanation
        shortlist = self.search.shortlist(singles, self._rng)
        if not (standing := [proposal for proposal in shortlist if self._stands_out(proposal)]):
            self._finish(shortlist)
            return [], None
        if self._stands_out(simplest := self.search.pruned(standing[0])):
            standing[0] = simplest
        return standing, self._explain(standing[0], self.search)

    def _unexcused(self, ranked: list[Proposal], explanation: Explanation | None) -> Proposal | None:
        """The best region, or else a clean cut inside it, which must not go out of play with it."""
        best, *others = ranked
        if explanation is None:
            return best
        if explanation.excuse != Excuse.RECODED:
            for other in filter(self._stands_out, others):
                if is_clean_cut(other, self.search.contrast) and not self._explain(other, self.search):
                    simplest = self.search.pruned(other)
                    return simplest if (simplest.mask == other.mask).all() else other
        self._excuse(best, explanation)
        return None

    def _finish(self, shortlist: list[Proposal]) -> None:
        material = [c for c in shortlist if self.lost(c) >= self._options.material_fraction]
        self.p_value = min([self.p_value, *map(self._p_value, material)])
        best = self.runner_up = next(iter(shortlist), None)
        if best and self._p_value(best) < self._options.alpha and not best.columns[1:]:
            region = rounded(best, self.search).region()
            self.notes[f"Rows with {region} are missing, but too few to count under `min_lost_fraction`."] = best.mask

    def _stands_out(self, proposal: Proposal) -> bool:
        options = self._options
        return self._p_value(proposal) < options.alpha and self.lost(proposal) >= options.material_fraction

    def _p_value(self, proposal: Proposal) -> float:
        contrast = self.search.contrast
        if not contrast.evidence_of(proposal.mask):
            return 1.0
        evidence = contrast.log_p_value(contrast.count(proposal.mask)) / proposal.repeats
        return p_value_of(evidence + self.search.cost(proposal) + math.log(TESTS))

    def _excuse(self, proposal: Proposal, explanation: Explanation) -> None:
        """Say why the region is no loss, and take it out of play."""
        search = self.search
        self._excuses += 1
        sentence = f"Rows with {rounded(proposal, search).region()} are all but gone, but {explanation.excuse}"
        shares = search.contrast.shares(search.contrast.count(proposal.mask))
        if elsewhere := explanation.elsewhere:
            surplus = rounded(elsewhere, replace(search, contrast=search.contrast.reversed(1.0))).region()
            if shares.min() > _NEARLY_ALL:
                self.changes.append(Change("moved", proposal.columns, f"Some rows now have {surplus}."))
                self.remove(elsewhere.mask)
                return
            self.changes.append(Change("moved", proposal.columns, f"{sentence} {surplus}."))
        else:
            self.notes[f"{sentence}."] = proposal.mask
        if shares[:-1].mean() > _MOST_ROWS:
            self._set_aside(proposal)
            return
        self.remove(proposal.mask if explanation.recoded is None else proposal.mask | explanation.recoded)

    def _set_aside(self, proposal: Proposal) -> None:
        """Stop using the region's column. Of several, the one that has changed most is only kept from the others."""
        search, loose = self.search, replace(self.search.contrast, max_ratio=1.0)
        if proposal.columns[1:]:
            used = [f for f in search.features if f.quantity.columns[0] in proposal.columns]
            moving = max(used, key=lambda feature: (best_condition(feature, loose) or (-math.inf,))[0])
            apart = (*search.apart, moving)
        else:
            moving = proposal.parts[0].feature
            apart = tuple(f for f in search.apart if f is not moving)
            self.unexamined[proposal.columns[0]] = "has changed in most rows"
        self.search = replace(search, features=[f for f in search.features if f is not moving], apart=apart)
