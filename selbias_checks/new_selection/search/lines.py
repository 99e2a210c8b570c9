"""The search for a ratio or a weighted sum of columns whose tail has gone missing."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from selbias_checks.new_selection.search.columns import LARGEST, Floats, Scale
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Feature
from selbias_checks.tables.filters import Count, Quotient, Sum, Value

MAX_TERMS = 5
TERM_DISCOUNT = 0.96
"""Each further term or condition must add 4% to the evidence. Under drift, almost any addition adds a little."""

_MIN_DISTINCT = 8
_MAX_COLUMNS = 24
_MAX_TRIPLE_COLUMNS = 12
"""Only the columns whose tails changed most enter sums, and fewer still the first guesses with three terms."""

_RANGE = 1e60
"""Larger numbers, and smaller ones than its inverse, take no part in finding a direction. They would overflow."""

_ROWS = 2400
"""Of the baseline and of the table, for finding a direction. Its limit is then set on all rows."""

_SLOPES = (0.35, 1.0, 2.8)
"""First guesses for two columns, in units of their spreads: about every 25 degrees."""

_COARSE_TAILS = (0.001, 0.012, 0.06)
_FINE_TAILS = (0, 0.001, 0.003, 0.007, 0.015, 0.03, 0.07, 0.15, 0.3)
"""Shares of the table that may have slipped past a limit."""

_STARTS = 4
_STEPS = (0.4, 0.3, 0.22, 0.16, 0.11, 0.08, 0.05, 0.03)
_TRIALS = 24
"""Each of the best first guesses is moved by shrinking random steps, the best of so many trials each time."""
_FEWEST_ROWS = 300  # Of each pool of earlier batches, so that a tail of 2% has several.
_GUESSES_AT_ONCE = 64  # Their sums then fit a processor's cache.


def sum_feature(coefficients: Mapping[Value, float], columns: Mapping[Value, Feature]) -> Feature:
    with np.errstate(all="ignore"):
        values = np.sum([c * columns[name].values for name, c in coefficients.items()], axis=0).clip(-LARGEST, LARGEST)
    return Feature(Sum(coefficients), Scale.NUMBER, values, repeats=max(columns[name].repeats for name in coefficients))


def best_lines(features: Sequence[Feature], contrast: Contrast, rng: np.random.Generator) -> list[Feature]:
    """A few ratios and sums, each of which may have a missing tail."""
    measured = [f for f in features if f.kind == Scale.NUMBER and f.is_column and len(f.distinct) >= _MIN_DISTINCT]
    if len(measured) < 2 or not (contrast.group == len(contrast.sizes) - 1).any():
        return []
    tails = _Tails(contrast, rng)
    change = np.maximum(*(tails.evidence(sign * tails.take(measured)) for sign in (1, -1)))
    measured = [measured[n] for n in np.argsort(-change, kind="stable")[:_MAX_COLUMNS]]
    # Nobody filters on a weighted sum of a text's counts, but one can mimic a topic.
    summed = [feature for feature in measured if not isinstance(feature.subject, Count)]
    return [*_best_ratios(measured, tails), *(_best_sums(summed, tails, rng) if summed[1:] else ())]


class _Tails:
    """Scores the lower tails of many quantities at once, on a subsample."""

    def __init__(self, contrast: Contrast, rng: np.random.Generator) -> None:
        groups = len(contrast.sizes)
        members = [contrast.rows[contrast.group == n] for n in range(groups)]
        quotas = [max(_ROWS // (groups - 1), _FEWEST_ROWS)] * (groups - 1) + [_ROWS]
        chosen = [rng.permutation(rows)[:quota] for rows, quota in zip(members, quotas, strict=True)]
        self.rows, self._bounds = np.concatenate(chosen), np.cumsum([0, *map(len, chosen)])
        kept = np.array([len(few) / len(all_) if len(all_) else 1 for few, all_ in zip(chosen, members, strict=True)])
        self._strict = replace(contrast, sizes=np.round(contrast.sizes * kept).astype(int))
        self._loose = replace(self._strict, max_ratio=1.0)

    def take(self, features: Sequence[Feature]) -> Floats:
        values = np.array([feature.values[self.rows] for feature in features])
        return np.where((abs(values) < _RANGE) & ((abs(values) > 1 / _RANGE) | (values == 0)), values, np.nan)

    def evidence(self, values: NDArray[np.floating], fine: bool = False) -> Floats:
        """For each row of `values`, the best of a few limits, set where the table's own tail has some small share."""
        current = values[:, self._bounds[-2] :]
        shares = [share for share in (_FINE_TAILS if fine else _COARSE_TAILS) if share < self._strict.max_ratio / 2]
        places = (np.array(shares) * current.shape[1]).astype(int)
        limits = np.sort(np.partition(current, places[-1], axis=1)[:, : places[-1] + 1], axis=1)[:, places]
        below = values[:, None, :] < limits[:, :, None]
        counts = [
            below[:, :, a:b].view(np.uint8).sum(axis=2, dtype=np.uint16) for a, b in itertools.pairwise(self._bounds)
        ]
        table = np.array(counts, dtype=float)
        # A direction that is only near the true one has a thin tail, not an empty one, so thin ones earn half.
        evidence = np.maximum(self._strict.evidence(table), self._loose.evidence(table) * (0.5 if fine else 1))
        return np.asarray(evidence.max(axis=1))


def _best_ratios(measured: Sequence[Feature], tails: _Tails) -> Iterator[Feature]:
    amounts = sorted((f for f in measured if f.distinct[0] >= 0), key=lambda f: -np.count_nonzero(f.values == 0))
    if pairs := list(itertools.combinations(range(len(amounts)), 2)):
        values = tails.take(amounts)
        ratios = _divide(*(values[list(side)] for side in zip(*pairs, strict=True)))
        evidence = np.maximum(tails.evidence(ratios, fine=True), tails.evidence(-ratios, fine=True))
        evidence /= [max(amounts[i].repeats, amounts[j].repeats) for i, j in pairs]
        for a, b in (map(amounts.__getitem__, pairs[n]) for n in np.argsort(-evidence)[:2]):
            quotient = Quotient(a.subject, b.subject)
            yield Feature(quotient, Scale.NUMBER, _divide(a.values, b.values), repeats=max(a.repeats, b.repeats))


def _divide(numerator: Floats, denominator: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(denominator == 0, np.nan, numerator / denominator).clip(-LARGEST, LARGEST)


def _best_sums(measured: Sequence[Feature], tails: _Tails, rng: np.random.Generator) -> Iterator[Feature]:
    values = tails.take(measured)
    centres, spreads = np.array([_centre_and_spread(row) for row in values]).T
    repeats = np.array([feature.repeats for feature in measured])
    nulls = np.isnan(values).astype(np.float32)
    scaled = np.nan_to_num((values - centres[:, None]) / spreads[:, None]).clip(-1e30, 1e30).astype(np.float32)

    def evidence(weights: Floats, fine: bool = True) -> Floats:
        sums = weights.astype(np.float32) @ scaled
        if nulls.any():
            sums[(weights != 0).astype(np.float32) @ nulls > 0] = np.nan
        discount = TERM_DISCOUNT ** np.count_nonzero(weights, axis=1) / ((weights != 0) * repeats).max(axis=1)
        return np.asarray(tails.evidence(sums, fine) * discount)

    guesses = np.array(list(_first_guesses(len(measured))))
    blocks = np.array_split(guesses, len(guesses) // _GUESSES_AT_ONCE + 1)
    scores = np.concatenate([evidence(block, False) for block in blocks])
    starts: dict[bytes, Floats] = {}
    for guess in guesses[np.argsort(-scores, kind="stable")]:
        if len(starts) < _STARTS:
            starts.setdefault((guess != 0).tobytes(), guess)
    columns = {feature.subject: feature for feature in measured}
    for weights in starts.values():
        for step in _STEPS:
            trials = _trials(weights / np.linalg.norm(weights), step, rng)
            weights = trials[np.argmax(evidence(trials))]
        if np.count_nonzero(weights) > 1:
            terms = sorted(zip(columns, weights, spreads, strict=True), key=lambda term: -abs(term[1]))
            unit = terms[0][1] / terms[0][2]
            yield sum_feature({name: float(w / spread / unit) for name, w, spread in terms if w}, columns)


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and the narrowest central range that is not empty."""
    present = values[~np.isnan(values)]
    if not len(present):
        return 0.0, 1.0
    ends = np.quantile(present, [0.5, 0.75, 0.25, 0.95, 0.05, 1, 0])
    return ends[0], next((width for width in ends[1::2] - ends[2::2] if 0 < width < math.inf), 1.0)


def _first_guesses(count: int) -> Iterator[Floats]:
    pairs = [(columns, (1, slope)) for columns in itertools.combinations(range(count), 2) for slope in _SLOPES]
    triples = [(c, (1, 1, 1)) for c in itertools.combinations(range(min(count, _MAX_TRIPLE_COLUMNS)), 3)]
    for columns, sizes in [*pairs, *triples]:
        for signs in itertools.product((1, -1), repeat=len(columns)):
            weights = np.zeros(count)
            weights[list(columns)] = np.multiply(signs, sizes)
            yield weights


def _trials(weights: Floats, step: float, rng: np.random.Generator) -> Floats:
    """The direction itself, random steps from it, and it with one term fewer or, in the early steps, one more."""
    used, unit = weights != 0, np.eye(len(weights))
    trials = [weights[None], weights + step * used * rng.standard_normal((_TRIALS, len(weights)))]
    trials += [weights * (1 - unit[used])] if used.sum() > 2 else []
    if used.sum() < MAX_TERMS and step in _STEPS[::2]:
        trials += [weights + sign * step * unit[~used] for sign in (1, -1)]
    return np.concatenate(trials)
