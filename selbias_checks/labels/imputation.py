"""Missing outcomes, and the posterior of how many of them are failures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from selbias_checks.labels.cases import Array
from selbias_checks.labels.fitting import Member
from selbias_checks.labels.models.base import MISFIT_SD

_SAMPLED_CASES = 600
_SAMPLED_SHARE = 0.005
_SAMPLED_PER_STRATUM = 30
_CHUNK = 16_000
_REPLICATES = 4000


def probabilities(members: Sequence[Member]) -> Array:
    """Each case's probability of failure at the posterior mean of each model's parameters, averaged over the models."""
    return np.average([_central(member) for member in members], axis=0, weights=[len(m.draws) for m in members])


def _central(member: Member) -> Array:
    cases, centre = member.cases, member.draws.mean()
    chunks = (cases.take(slice(start, start + _CHUNK)) for start in range(0, len(cases), _CHUNK))
    return np.concatenate([np.empty(0), *(member.model.failure_probability(chunk, centre)[:, 0] for chunk in chunks)])


def drift(members: Sequence[Member], parts: NDArray[np.intp], count: int, weights: Array | None = None) -> Array:
    """For each part of the cases and each draw: how far the mean probability of failure lies from `probabilities`.

    Cases move together from draw to draw, so the first few of each part tell the move of all.
    """
    sizes = np.bincount(parts, minlength=count)
    share = max(_SAMPLED_CASES / max(len(parts), 1), _SAMPLED_SHARE)
    by_part = np.argsort(parts.astype(np.int16), kind="stable")
    rank = np.arange(len(parts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rows = by_part[rank < np.repeat(np.maximum(share * sizes, _SAMPLED_PER_STRATUM), sizes)]
    if not len(rows):
        return np.zeros((count, sum(len(member.draws) for member in members)))
    weight = np.ones(len(rows)) if weights is None else weights[rows]
    weight = weight / np.bincount(parts[rows], weight)[parts[rows]]
    average = sparse.csr_array((weight, (parts[rows], np.arange(len(rows)))), shape=(count, len(rows)))
    samples, step = [member.take(rows) for member in members], max(_CHUNK // len(rows), 1)
    means = [
        average @ sample.model.failure_probability(sample.cases, sample.draws.take(slice(i, i + step)))
        for sample in samples
        for i in range(0, len(sample.draws), step)
    ]
    return np.hstack(means) - (average @ probabilities(samples))[:, None]


def posterior_means(central: Array, strata: NDArray[np.intp], moves: Array) -> Array:
    """Shift probabilities from `probabilities`, evenly in log odds, by their stratum's mean `drift`."""
    room = central * (1 - central) + 1e-12
    mean_room = np.bincount(strata, room)[strata] / np.bincount(strata)[strata]
    return np.clip(central + moves.mean(axis=1)[strata] * room / mean_room, 0, 1)


def hidden_failures(
    expected: Array, variance: float, in_sample: float, in_table: float, rng: np.random.Generator
) -> Array:
    """Draws of the number of failures among `in_table` cases without outcomes, of which `in_sample` were fitted.

    `expected` holds draws of the sum of the fitted cases' probabilities, and `variance` is the sum of p(1 - p): even
    with known parameters each outcome is a coin toss. The toss is binomial, narrowed to that variance.
    """
    repeats = -(-_REPLICATES // len(expected))
    expected = np.tile(expected, repeats)
    # A small shift in the log odds moves each probability by that shift times p(1 - p).
    expected = np.clip(expected + variance * rng.normal(0, MISFIT_SD, len(expected)), 0, in_sample)
    failures = np.zeros(len(expected))
    if in_sample > 0:
        share, trials = expected / in_sample, int(np.ceil(in_sample))
        narrowing = min(variance / max(in_sample * share.mean() * (1 - share.mean()), 1e-12), 1)
        tosses = rng.binomial(trials, share) * (in_sample / trials)
        failures = expected + np.sqrt(narrowing) * (tosses - expected)
    if abs(in_table - in_sample) > 1e-3:
        # The cases outside the sample fail at a rate that the sample tells only so well.
        rate = rng.beta(expected + 0.5, in_sample - expected + 0.5)
        outside = int(np.ceil(max(in_table - in_sample, 0)))
        failures = (failures + rng.binomial(outside, rate)) * in_table / max(in_sample + outside, 1e-12)
    return np.minimum(failures.round(), in_table)
