"""Labels and keys that are gone or thinned, one by one or many at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.new_selection.concealing import MAX_LABELS
from selbias_checks.new_selection.excuses import COMPARABLE
from selbias_checks.new_selection.history.forecast import THINNED, Whole, run_starts
from selbias_checks.new_selection.history.keys import unusual_absence
from selbias_checks.new_selection.history.situation import GONE, USUAL, Situation, Streak
from selbias_checks.new_selection.history.tallies import ColumnCounts
from selbias_checks.new_selection.result import LossKind, Unwatched
from selbias_checks.new_selection.search.columns import Floats, Scale
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.new_selection.sizes import Found

_CANDIDATE = 5.0
"""A value whose absence would be less surprising could never fail, so it takes no part of `alpha` (Tarone's rule)."""

_FEWEST_TESTS = 10
"""A table with few labels has other things tested too."""

_USUAL_OUTAGES, _USUAL_MARGIN = 3, 1.5
"""Where a column's values dropped out in three earlier batches, a loss must be half again as surprising as those."""

MAX_LISTED_KEYS = 2000
"""In one rule. SQL Server takes 2,100 parameters."""

_SURPLUS = 2.0
"""A value has gained rows if it has this many times the most that it ever had."""

_MAX_SHOWN = 5
"""Values in one note."""


@dataclass(frozen=True, eq=False)
class Shortfall:
    """For each regular value of a column, among the rows in play."""

    expected: Floats
    found: Floats
    surprise: Floats

    @property
    def kept(self) -> Floats:
        return self.found / np.maximum(self.expected, 1e-9)


class LabelTests:
    def __init__(self, tallies: Sequence[ColumnCounts], situation: Situation) -> None:
        self.tallies, self._situation = tallies, situation
        self._absence = {tally.column: tally.fitted.surprise(0.0, situation.size) for tally in tallies}
        self._tests = max(sum(int((absence > _CANDIDATE).sum()) for absence in self._absence.values()), _FEWEST_TESTS)
        self._bars = {tally.column: self._bar(tally) for tally in tallies}
        self._settled = {tally.column: np.zeros(tally.regular, bool) for tally in tallies}
        self.notes: list[str] = []

    def findings(self) -> Iterator[tuple[Found, ColumnCounts, Whole]]:
        """Each with the values that it is about."""
        for tally in self.tallies:
            short = self.shortfall(tally)
            gone, thinned = self.failing(tally, short)
            whole = self._many(tally, short) or self._few(tally, short, gone)
            for found, values in filter(None, (whole, self._few(tally, short, thinned))):
                yield found, tally, values

    def settle(self, tally: ColumnCounts, values: Whole) -> None:
        """Take values out of play, whether or not the sample has a row of them."""
        self._settled[tally.column][values[values < tally.regular]] = True

    def set_aside_old_losses(self) -> Mask:
        """Make a note of each value that has been missing for too long to fail, and give its sampled rows."""
        rows = np.zeros(len(self._situation.out), bool)
        for tally in self.tallies:
            short = self.shortfall(tally)
            failing = np.flatnonzero(np.any(self.failing(tally, short), axis=0)).tolist()
            runs = {n: self._run(tally, short, n) for n in failing}
            for since in sorted({run.since or "" for run in runs.values() if run.old}):
                values = np.array([n for n, run in runs.items() if run.old and run.since == since])
                self.settle(tally, values)
                rows |= np.isin(tally.codes, values)
                which = tally.region(values[:_MAX_SHOWN], self._situation.comparison) or f"some {tally.column}"
                self.notes.append(f"Rows with {which} have been missing since {since}, and no longer fail the check.")
        return rows

    def unwatched(self) -> dict[str, Unwatched]:
        found = {}
        for tally in self.tallies:
            rows = tally.counts[:-1].sum(axis=0)
            rows[: tally.regular][self._absence[tally.column] > self._bars[tally.column]] = 0
            if tally.measured or not rows.any():
                continue
            largest = [n for n in np.argsort(-rows, kind="stable")[:_MAX_SHOWN] if rows[n] and not tally.is_hashed[n]]
            is_label = self._situation.comparison.columns[tally.column].kind == Scale.LABEL and len(rows) <= MAX_LABELS
            found[tally.column] = Unwatched(
                values=int(np.count_nonzero(rows)),
                share=float(rows.sum() / tally.sizes.sum()),
                largest=tuple(tally.names[largest]) if is_label else (),
            )
        return found

    def shortfall(self, tally: ColumnCounts) -> Shortfall:
        """A value is expected to keep its proportion to the other rows, up to the batch's usual size."""
        situation, (before, now) = self._situation, tally.in_play(self._situation)
        before = before * ~self._settled[tally.column]
        share, found = tally.fitted.least * before, tally.found * now
        expected_in_play, found_in_play = situation.in_play
        others = (situation.comparison.rows[-1] * found_in_play - found) / np.maximum(expected_in_play - share, 1e-9)
        size = situation.size
        expected = share * np.clip(others, size, situation.usual_rows)
        return Shortfall(expected, found, tally.fitted.surprise(found, before * size))

    def failing(self, tally: ColumnCounts, short: Shortfall) -> tuple[Mask, Mask]:
        """The values that are gone, and those that are thinned."""
        options, lost = self._situation.options, short.expected - short.found
        size = self._situation.size
        plain = (short.surprise > self._bars[tally.column]) & (short.kept <= THINNED)
        if tally.measured and self._surplus(tally) >= COMPARABLE * lost[plain].sum() / size:
            plain[:] = False
        if not self._situation.is_long and tally.usual_retirement() >= USUAL * lost[plain].sum() / size:
            plain[:] = False
        gone = plain & (short.kept <= GONE)
        if lost[gone].sum() < (options.min_lost_fraction or 0) * (size + lost[gone].sum()):
            gone[:] = False
        return gone, plain & (short.kept > GONE) & (lost >= options.material_fraction * size)

    def _bar(self, tally: ColumnCounts) -> float:
        fitted, earlier = tally.fitted, tally.counts[:-1, : tally.regular]
        began = run_starts(fitted.outage, fitted.comparable) & (earlier <= GONE * fitted.least * tally.sizes[:, None])
        values = np.asarray(began.any(axis=0))
        past = fitted.of(values).surprise(earlier[:, values], tally.sizes[:, None]) * began[:, values]
        usual = np.sort(np.append(np.zeros(_USUAL_OUTAGES), past.max(axis=1, initial=0)))[-_USUAL_OUTAGES]
        return max(math.log(self._tests / self._situation.options.alpha), _USUAL_MARGIN * float(usual))

    def _surplus(self, tally: ColumnCounts) -> float:
        """The share of the rows that values have gained. Rounding and capping add rows; a filter adds none."""
        rows, usual = self._situation.comparison.rows[-1], self._situation.usual_rows
        most = (tally.counts[:-1] / np.maximum(tally.sizes, 1)[:, None]).max(axis=0)
        most *= max(usual, rows) if usual < math.inf else rows
        return float((tally.counts[-1] - most)[tally.counts[-1] > _SURPLUS * most].sum() / rows)

    def _run(self, tally: ColumnCounts, short: Shortfall, n: int) -> Streak:
        return self._situation.run(tally.shares([n]), tally.fitted, n, float(short.kept[n]))

    def _few(self, tally: ColumnCounts, short: Shortfall, failing: Mask) -> tuple[Found, Whole] | None:
        if not len(values := np.flatnonzero(failing)):
            return None
        values = values[np.argsort(-short.expected[values], kind="stable")][:MAX_LISTED_KEYS]
        p_value = min(1.0, self._tests * math.exp(-short.surprise[values].max()))
        description = f"{len(values):,} values of {tally.column}" if values[1:].size else f"one value of {tally.column}"
        found = self._found("label", tally, values, p_value, description)
        return replace(found, since=self._run(tally, short, values[0]).since), values

    def _many(self, tally: ColumnCounts, short: Shortfall) -> tuple[Found, Whole] | None:
        situation, fitted = self._situation, tally.fitted
        in_play = (tally.in_play(situation)[0] > 1 / 2) & ~self._settled[tally.column]
        if not (absence := unusual_absence(tally, in_play, situation.size, situation.timeline.phases)):
            return None
        p_value, excess = len(self.tallies) * absence.p_value, absence.share - absence.usual_share
        if p_value >= situation.options.alpha or excess < situation.options.material_fraction:
            return None
        if tally.measured and self._surplus(tally) >= COMPARABLE * excess:
            return None
        expected = tally.counts[:-1, : tally.regular].sum(axis=0) / tally.sizes.sum() * situation.size
        values = np.flatnonzero(in_play & (short.kept <= GONE) & ((fitted.least > 0) | (expected >= 1)))
        values = values[np.argsort(-expected[values], kind="stable")][:MAX_LISTED_KEYS]
        found = self._found("keys", tally, values, p_value, f"{len(values):,} values of {tally.column}")
        began = {self._run(tally, short, n).since for n in values[:_MAX_SHOWN]}
        # Some of them would have been absent anyway.
        new = found.new[0] * excess / absence.share, found.new[1]
        return replace(found, since=began.pop() if len(began) == 1 else None, new=new), values

    def _found(self, kind: LossKind, tally: ColumnCounts, values: Whole, p_value: float, description: str) -> Found:
        situation, fitted, rows = self._situation, tally.fitted, self._situation.comparison.rows[-1]
        (before, now), shares = tally.in_play(situation), tally.shares(values)
        return Found(
            kind=kind,
            region=tally.region(values, situation.comparison),
            mask=np.isin(tally.codes, values),
            shares=np.append(shares, tally.found[values].sum() / rows),
            expected=float(fitted.share[values].sum()),
            new=(float(fitted.share[values] @ before[values]), float(tally.found[values] @ now[values] / rows)),
            p_value=p_value,
            exact=True,
            usual=situation.usual_shares(shares, fitted, values[0], float(fitted.share[values].sum())),
            sound=fitted.sound[:, values[0]],
            description=description,
        )
