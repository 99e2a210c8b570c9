"""Regions are found one at a time, judged, and taken out of play, until none stands out from chance."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from selbias_checks.new_selection.batch import Floats
from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.history.drift import Excuse, Explanation, explain, is_clean_cut
from selbias_checks.new_selection.history.gaps import Gap, find_gaps
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Change
from selbias_checks.new_selection.search.best import Candidate, Search
from selbias_checks.new_selection.search.conditions import Span, best_condition
from selbias_checks.new_selection.search.contrast import Contrast, p_value_of
from selbias_checks.new_selection.search.rounding import rounded
from selbias_checks.new_selection.upstream.retention import shift_p_value

MAX_REGIONS = 10
_MAX_ROUNDS = 60

_MOST_ROWS = 0.5
"""Drift that covers more rows than this is taken out of play by its column, since too few rows would be left."""

_TESTS = 2
"""The search for regions shares `alpha` with one more test: for gaps in dates, or else for gradual selection."""


@dataclass(frozen=True, eq=False)
class Found:
    candidate: Candidate
    shares: Floats
    """Of each earlier batch and then of the table, less the rows of regions that were found before."""
    p_value: float
    gap: Gap | None = None


@dataclass
class Findings:
    """One run of the search, which changes as it goes."""

    comparison: Comparison
    start: Contrast
    options: BaselineOptions
    drifts: bool
    losses: list[Found] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unexamined: dict[str, str] = field(default_factory=dict)
    p_value: float = 1.0
    finished: bool = False

    def __post_init__(self) -> None:
        self._search = Search(self.comparison.features, self.start, len(self.comparison.features))

    @property
    def detectable_fraction(self) -> float:
        """The smallest share whose loss to a limit would be significant, on the column with the most values."""
        (m, n), search = self.start.sample_sizes, self._search
        costs = (search.cost(Candidate((Span(feature, high=0.0),))) for feature in self.comparison.features)
        needed = max(costs, default=math.inf) - math.log(self.options.alpha / _TESTS)
        return min(1.0, needed / (m * math.log1p(n / m))) if m and n else 1.0

    def run(self) -> None:
        rng = np.random.default_rng(self.options.seed)
        shortlist: list[Candidate] = []
        for _ in range(_MAX_ROUNDS):
            singles = self._search.singles()
            # Drift in one column is cheap to find, and would crowd out everything else among the costly shapes.
            # A soft edge waits, since a rule on several columns leaves one on each of them.
            explanation = self._explain(singles[0]) if singles and self._stands_out(singles[0]) else None
            if explanation and explanation.excuse != Excuse.SOFT:
                self._settle(singles, explanation)
                continue
            shortlist = self._search.shortlist(singles, rng)
            standing = [candidate for candidate in shortlist if self._stands_out(candidate)]
            if len(self.losses) == MAX_REGIONS or not standing:
                self._finish(shortlist)
                break
            if self._stands_out(simplest := self._search.pruned(standing[0])):
                standing[0] = simplest
            self._settle(standing, self._explain(standing[0]))
        if self.drifts:
            self._add_gaps()
        elif shortlist and not self.losses:
            self._add_gradual(self._search.pruned(shortlist[0]))

    def _finish(self, shortlist: list[Candidate]) -> None:
        self.finished = True
        material = [c for c in shortlist if self._lost(c) >= self.options.min_lost_fraction]
        self.p_value = min([self.p_value, *map(self._p_value, material)])
        if len(self.losses) == MAX_REGIONS:
            self.notes.insert(0, f"The search stops at {MAX_REGIONS} regions. Accept or mend these to see any others.")
        elif shortlist and self._p_value(best := shortlist[0]) < self.options.alpha and not best.columns[1:]:
            region = rounded(best, self._search).region()
            self.notes.append(f"Rows with {region} are missing, but too few to count under `min_lost_fraction`.")

    def _settle(self, ranked: list[Candidate], explanation: Explanation | None) -> None:
        """Count the best region, or excuse it. A clean cut inside an excused region must not go out of play with it."""
        best, *others = ranked
        if explanation is None:
            return self._count(best, self._p_value(best))
        if explanation.excuse != Excuse.RECODED and self.drifts:
            for other in others:
                if is_clean_cut(other, self._search.contrast) and self._stands_out(other) and not self._explain(other):
                    return self._count(other, self._p_value(other))
        return self._excuse(best, explanation)

    def _explain(self, candidate: Candidate) -> Explanation | None:
        return explain(candidate, self._search, self.drifts)

    def _count(self, candidate: Candidate, p_value: float) -> None:
        candidate = rounded(candidate, self._search)
        self.p_value = min(self.p_value, p_value)
        self.losses.append(Found(candidate, self._shares(candidate), p_value))
        self._remove(candidate)

    def _stands_out(self, candidate: Candidate) -> bool:
        return self._p_value(candidate) < self.options.alpha and self._lost(candidate) >= self.options.min_lost_fraction

    def _p_value(self, candidate: Candidate) -> float:
        contrast = self._search.contrast
        if not contrast.evidence_of(candidate.mask):
            return 1.0
        return p_value_of(
            contrast.log_p_value(contrast.count(candidate.mask)) / candidate.repeats
            + self._search.cost(candidate)
            + math.log(_TESTS)
        )

    def _shares(self, candidate: Candidate) -> Floats:
        counted = np.any([np.zeros_like(candidate.mask), *(loss.candidate.mask for loss in self.losses)], axis=0)
        return self.start.shares(self.start.count(candidate.mask & ~counted))

    def _lost(self, candidate: Candidate) -> float:
        """The share of all rows that the region lacks, were it as small as in the batch that held least of it."""
        contrast = self._search.contrast
        *earlier, now = contrast.shares(contrast.count(candidate.mask))
        in_play = contrast.sizes[:-1].sum() / self.start.sizes[:-1].sum()
        return float(in_play * (min(earlier) - now) / max(1 - now, 1e-9))

    def _excuse(self, candidate: Candidate, explanation: Explanation) -> None:
        """Say why the region is no loss, and take it out of play."""
        search = self._search
        sentence = f"Rows with {rounded(candidate, search).region()} are all but gone, but {explanation.excuse}"
        if elsewhere := explanation.elsewhere:
            surplus = replace(search, contrast=search.contrast.reversed(1.0))
            self.changes.append(
                Change("moved", candidate.columns, f"{sentence} {rounded(elsewhere, surplus).region()}.")
            )
        else:
            self.notes.append(f"{sentence}.")
        if search.contrast.shares(search.contrast.count(candidate.mask))[:-1].mean() > _MOST_ROWS:
            self._set_aside(candidate)
        else:
            self._remove(candidate)
            if elsewhere and not self.drifts:
                self._remove(elsewhere)

    def _set_aside(self, candidate: Candidate) -> None:
        """Stop using the region's column. Of several, the one that has changed most is only kept from the others."""
        search, loose = self._search, replace(self._search.contrast, max_ratio=1.0)
        if candidate.columns[1:]:
            used = [f for f in search.features if f.quantity.columns[0] in candidate.columns]
            moving = max(used, key=lambda feature: (best_condition(feature, loose) or (-math.inf,))[0])
            apart = (*search.apart, moving)
        else:
            moving = candidate.parts[0].feature
            apart = tuple(f for f in search.apart if f is not moving)
            self.unexamined[candidate.columns[0]] = "has changed in most rows"
        self._search = replace(search, features=[f for f in search.features if f is not moving], apart=apart)

    def _remove(self, candidate: Candidate) -> None:
        self._search = replace(self._search, contrast=self._search.contrast.without(candidate.mask))

    def _add_gaps(self) -> None:
        """Other date columns would show the same missing rows, so only the one with the clearest gaps speaks."""
        dates, contrast = self.comparison.moving_dates, self._search.contrast
        gaps = min(
            (find_gaps(feature, contrast) for feature in dates),
            key=lambda found: sum(g.log_p_value for g in found),
            default=[],
        )
        for gap in gaps:
            p_value = p_value_of(gap.log_p_value + math.log(_TESTS * len(dates)))
            candidate = Candidate((gap.span,))
            self.p_value = min(self.p_value, p_value)
            found = self._shares(candidate)[-1]
            if p_value < self.options.alpha and gap.expected_share - found >= self.options.min_lost_fraction:
                in_play = 1 - sum(
                    (loss.shares[:-1] for loss in self.losses if not loss.gap), np.zeros(len(contrast.sizes) - 1)
                )
                self.losses.append(Found(candidate, np.append(in_play * gap.expected_share, found), p_value, gap))

    def _add_gradual(self, candidate: Candidate) -> None:
        """Selection that is spread over many columns can be plain in all of them together, and in no one region."""
        p_value = min(1.0, _TESTS * shift_p_value(self._search.features, self._search.contrast))
        self.p_value = min(self.p_value, p_value)
        if p_value < self.options.alpha and self._lost(candidate) >= self.options.min_lost_fraction:
            self._count(candidate, p_value)
