"""Labels and keys that are gone or thinned, one by one or many at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from selbias_checks.new_selection.concealing import MAX_LABELS
from selbias_checks.new_selection.excuses import COMPARABLE
from selbias_checks.new_selection.history.forecast import THINNED, Forecast, Whole, forecast, run_starts
from selbias_checks.new_selection.history.situation import GONE, Run, Situation
from selbias_checks.new_selection.history.tallies import Tally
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

_MIN_KEYS, _MIN_KEYS_SHARE = 5, 0.06
"""Many keys are gone if this many more than usual are, with this share of the rows. Ordinary turnover takes less."""

_KEYS_SPREAD = 1.4
"""Keys do not go independently. Their number varies by this much more than it would if they did."""

_KEYS_REHEARSALS = 6
"""Earlier batches that play the table, to show how many keys are usually absent."""

_SPREAD_OF_NORMAL = 1.48
"""The standard deviation of a normal distribution over its median absolute deviation."""

MAX_LISTED_KEYS = 2000
"""In one rule. SQL Server takes 2,100 parameters."""

_SURPLUS = 2.0
"""A value has gained rows if it has this many times the most that it ever had."""

_MAX_SHOWN = 5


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
    def __init__(self, tallies: Sequence[Tally], situation: Situation) -> None:
        self.tallies, self._situation = tallies, situation
        size = min(situation.full_rows, situation.usual_rows)
        self._absence = {tally.column: tally.fitted.surprise(0.0, size) for tally in tallies}
        self._tests = max(sum(int((absence > _CANDIDATE).sum()) for absence in self._absence.values()), _FEWEST_TESTS)
        self._bars = {tally.column: self._bar(tally) for tally in tallies}
        self._settled = {tally.column: np.zeros(tally.regular, bool) for tally in tallies}
        self._rehearsals: dict[str, tuple[Floats, Floats]] = {}
        self.notes: list[str] = []

    def findings(self) -> Iterator[tuple[Found, Tally, Whole]]:
        """Each with the values that it is about."""
        for tally in self.tallies:
            short = self.shortfall(tally)
            gone, thinned = self.failing(tally, short)
            for found, values in filter(None, (self._many(tally, short), self._few(tally, short, gone))):
                yield found, tally, values
                break
            if found_thinned := self._few(tally, short, thinned):
                yield found_thinned[0], tally, found_thinned[1]

    def settle(self, tally: Tally, values: Whole) -> None:
        """Take values out of play, whether or not the sample has a row of them."""
        self._settled[tally.column][values[values < tally.regular]] = True

    def set_aside_old_losses(self) -> Mask:
        """Make a note of each value that has been missing for too long to fail, and give its sampled rows."""
        rows = np.zeros(len(self._situation.out), bool)
        for tally in self.tallies:
            short = self.shortfall(tally)
            runs = {n: self._run(tally, short, n) for n in np.flatnonzero(np.any(self.failing(tally, short), axis=0))}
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

    def shortfall(self, tally: Tally) -> Shortfall:
        """A value is expected to keep its proportion to the other rows, up to the batch's usual size."""
        situation, (before, now) = self._situation, tally.in_play(self._situation)
        before = before * ~self._settled[tally.column]
        share, found = tally.fitted.least * before, tally.found * now
        expected_in_play, found_in_play = situation.in_play
        others = (situation.comparison.rows[-1] * found_in_play - found) / np.maximum(expected_in_play - share, 1e-9)
        size = min(situation.full_rows, situation.usual_rows)
        expected = share * np.clip(others, size, situation.usual_rows)
        return Shortfall(expected, found, tally.fitted.surprise(found, before * size))

    def failing(self, tally: Tally, short: Shortfall) -> tuple[Mask, Mask]:
        """The values that are gone, and those that are thinned."""
        options, lost = self._situation.options, short.expected - short.found
        size = min(self._situation.full_rows, self._situation.usual_rows)
        plain = (short.surprise > self._bars[tally.column]) & (short.kept <= THINNED)
        if tally.measured and self._surplus(tally) >= COMPARABLE * lost[plain].sum() / size:
            plain[:] = False
        gone = plain & (short.kept <= GONE)
        if lost[gone].sum() < (options.min_lost_fraction or 0) * (size + lost[gone].sum()):
            gone[:] = False
        return gone, plain & (short.kept > GONE) & (lost >= options.material_fraction * size)

    def _bar(self, tally: Tally) -> float:
        fitted, earlier = tally.fitted, tally.counts[:-1, : tally.regular]
        began = run_starts(fitted.outage, fitted.comparable) & (earlier <= GONE * fitted.least * tally.sizes[:, None])
        values = began.any(axis=0)
        past = fitted.of(values).surprise(earlier[:, values], tally.sizes[:, None]) * began[:, values]
        usual = np.sort(np.append(np.zeros(_USUAL_OUTAGES), past.max(axis=1, initial=0)))[-_USUAL_OUTAGES]
        return max(math.log(self._tests / self._situation.options.alpha), _USUAL_MARGIN * float(usual))

    def _surplus(self, tally: Tally) -> float:
        """The share of the rows that values have gained. Rounding and turnover add rows; a filter adds none."""
        rows, usual = self._situation.comparison.rows[-1], self._situation.usual_rows
        most = (tally.counts[:-1] / np.maximum(tally.sizes, 1)[:, None]).max(axis=0)
        most *= max(usual, rows) if usual < math.inf else rows
        return float((tally.counts[-1] - most)[tally.counts[-1] > _SURPLUS * most].sum() / rows)

    def _run(self, tally: Tally, short: Shortfall, n: int) -> Run:
        return self._situation.run(tally.shares([n]), tally.fitted, n, float(short.kept[n]))

    def _few(self, tally: Tally, short: Shortfall, failing: Mask) -> tuple[Found, Whole] | None:
        if not len(values := np.flatnonzero(failing)):
            return None
        values = values[np.argsort(-short.expected[values], kind="stable")][:MAX_LISTED_KEYS]
        p_value = min(1.0, self._tests * math.exp(-short.surprise[values].max()))
        description = f"{len(values):,} values of {tally.column}" if values[1:].size else f"one value of {tally.column}"
        found = self._found("label", tally, values, p_value, description)
        return replace(found, since=self._run(tally, short, values[0]).since), values

    def _many(self, tally: Tally, short: Shortfall) -> tuple[Found, Whole] | None:
        """Far more of the keys are absent than usually are, each weighed by how reliably it comes."""
        situation, size = self._situation, min(self._situation.full_rows, self._situation.usual_rows)
        in_play = short.expected / np.maximum(tally.fitted.least * size, 1e-9) > 1 / 2
        rate, weight, share = _absent(tally.fitted.of(in_play), short.found[in_play], size)
        needed = max(_MIN_KEYS_SHARE, situation.options.material_fraction)
        if rate * weight < _MIN_KEYS or share < needed:
            return None
        usual, spread, usual_share = self._usual_absence(tally, size)
        spread = max(spread, math.sqrt(max(usual * (1 - usual), 1 / weight) / weight))
        p_value = min(1.0, len(self.tallies) * float(ndtr((usual - rate) / spread / _KEYS_SPREAD)))
        is_plain = p_value < situation.options.alpha and (rate - usual) * weight >= _MIN_KEYS
        if (
            not is_plain
            or share - usual_share < needed
            or self._surplus(tally) - usual_share >= COMPARABLE * (share - usual_share)
        ):
            return None
        expected = tally.counts[:-1].sum(axis=0) / tally.sizes.sum() * size
        absent = np.append(short.kept <= GONE, np.zeros(len(expected) - tally.regular, bool))
        absent[: tally.regular] &= in_play | (
            (tally.fitted.least == 0) & (tally.found == 0) & (expected[: tally.regular] > 1)
        )
        absent[: tally.regular] &= ~self._settled[tally.column]
        values = np.flatnonzero(absent)
        values = values[np.argsort(-expected[values], kind="stable")][:MAX_LISTED_KEYS]
        found = self._found("keys", tally, values, p_value, f"{len(values):,} values of {tally.column}")
        runs = [self._run(tally, short, n) for n in values[:_MAX_SHOWN]]
        since = runs[0].since if len({run.since for run in runs}) == 1 else None
        return replace(found, since=since, new=(found.new[0] * (1 - usual_share / share), found.new[1])), values

    def _usual_absence(self, tally: Tally, size: float) -> tuple[float, float, float]:
        """In a batch of this size: the usual rate of absence, its spread, and the absent keys' share of the rows."""
        if tally.column not in self._rehearsals:
            self._rehearsals[tally.column] = _rehearsed(tally, self._situation.timeline.phases)
        rates, shares = self._rehearsals[tally.column]
        by_chance = _absent_by_chance(tally.fitted, size)
        if not len(rates):
            return by_chance[0], 0.0, by_chance[1]
        # A smaller batch lacks more of them.
        more = (by_chance - _absent_by_chance(tally.fitted, float(np.median(tally.sizes[tally.sizes > 0])))).clip(0)
        spread = _SPREAD_OF_NORMAL * float(np.median(abs(rates - np.median(rates))))
        return float(np.median(rates) + more[0]), spread, float(np.median(shares) + more[1])

    def _found(self, kind: LossKind, tally: Tally, values: Whole, p_value: float, description: str) -> Found:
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


def _absent(fitted: Forecast, found: Floats, size: float) -> tuple[float, float, float]:
    """The weighted rate at which regular values are absent, their total weight, and the absent ones' share of rows."""
    weights = -np.expm1(-fitted.surprise(0.0, size))
    absent, weight = found == 0, max(float(weights.sum()), 1e-9)
    return float(weights @ absent) / weight, weight, float(fitted.least @ absent)


def _absent_by_chance(fitted: Forecast, size: float) -> Floats:
    """The rate and the share of `_absent`, were all rows independent."""
    weights, chance = -np.expm1(-fitted.surprise(0.0, size)), np.exp(-fitted.least * size)
    return np.array([weights @ chance / max(weights.sum(), 1e-9), fitted.least @ chance])


def _rehearsed(tally: Tally, phases: Whole) -> tuple[Floats, Floats]:
    """The rate and the share of `_absent` when some earlier batches, each in turn, play the table."""
    batches, counts, figures = np.flatnonzero(tally.sizes), tally.counts[:-1, : tally.regular], []
    for held in np.unique(batches[np.linspace(0, len(batches) - 1, _KEYS_REHEARSALS).astype(int)]):
        # The nearest come last, as the newest do in a forecast.
        if len(others := batches[np.argsort(-abs(batches - held), kind="stable")][:-1]):
            fitted = forecast(counts[others], tally.sizes[others], phases[[*others, held]], 0)
            figures.append(_absent(fitted, counts[held], min(tally.sizes[held], np.median(tally.sizes[others]))))
    rates, _, shares = np.reshape(figures, (-1, 3)).T
    return rates, shares
