"""Uniform samples that depend on the rows and the seed, and not on the rows' order or the columns' units.

Rows are ranked by their values, each rank gets a lottery ticket, and the lowest tickets win. Copies of a row have
different ranks, so they are drawn independently. Tickets take only integer arithmetic, so that a database draws the
same rows as NumPy does.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.integer]


class SortKey(Protocol):
    """An array, or something that works out only the part that is asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Positions, /) -> NDArray[Any]:
        """Numbers that sort as these rows' values do. Those from different calls need not be comparable."""


TICKETS = 2**31 - 1
"""Tickets lie below this prime, which is small enough that a product of two fits a signed 64-bit integer."""

_DEGREE = 5
_BLOCK = 1 << 16
_LONG_RUN = 1 << 11
_LANES = 1 << 14
_SLOT_BITS = 20


def ticket(rank: Any, seed: int, constant: Callable[[int], Any] = int) -> Any:
    """A random polynomial of `rank` (an int64 array or a SQL expression), so that any six tickets are independent."""
    prime = constant(TICKETS)
    value, *coefficients = map(constant, np.random.default_rng(seed).integers(1, TICKETS, _DEGREE + 1).tolist())

    def reduce(number: Any) -> Any:
        # NumPy divides by a constant several times faster than it takes a remainder.
        return number - number // prime * prime if isinstance(number, np.ndarray) else number % prime

    rank = reduce(rank)
    for coefficient in coefficients:
        value = reduce(value * rank + coefficient)
    return value


def shortlist_size(size: int) -> int:
    """Keep each row with probability `shortlist_size(size) / rows`, and the `size` winners are all but surely kept."""
    return size + 8 * math.isqrt(size) + 50


def sample_positions(columns: Sequence[SortKey], size: int, seed: int, among: Positions | None = None) -> Positions:
    """Positions of `size` rows, drawn without replacement and in random order; of all rows if there are no more.

    `among` limits the draw to some positions. NaN ranks last.
    """
    rows = np.arange(len(columns[0]), dtype=np.min_scalar_type(len(columns[0]))) if among is None else among.copy()
    return _rows_at(_winning_ranks(len(rows), size, seed) - 1, rows, columns) if len(rows) else rows


def _winning_ranks(count: int, size: int, seed: int) -> NDArray[np.int64]:
    """Ranks count from 1, as in SQL."""
    bar = shortlist_size(size) * TICKETS // count
    found = [start + np.flatnonzero(tickets <= min(bar, TICKETS)) for start, tickets in _all_tickets(count, seed)]
    shortlist = np.concatenate(found)
    return shortlist[np.argsort(ticket(shortlist, seed), kind="stable")[:size]]


def _all_tickets(count: int, seed: int) -> Iterator[tuple[int, NDArray[np.uint32]]]:
    """The tickets of ranks 1 to `count`, a block at a time, each with its first rank.

    A polynomial's differences from block to block take only additions, which is several times faster than `ticket`.
    """
    known = ticket(np.arange(1, min(count, (_DEGREE + 1) * _LANES) + 1, dtype=np.int64), seed)
    if len(known) == count:
        yield 1, known.astype(np.uint32)
        return
    blocks = known.reshape(-1, _LANES)
    steps = [(np.diff(blocks, order, axis=0)[0] % TICKETS).astype(np.uint32) for order in range(_DEGREE + 1)]
    for start in range(0, count, _LANES):
        yield start + 1, steps[0][: count - start]
        for lower, higher in itertools.pairwise(steps):
            lower += higher
            np.minimum(lower, lower - np.uint32(TICKETS), out=lower)  # Below zero, it wraps round to more.


def _near(wanted: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    """True for each of `values` that is wanted and for a few that are not, alike for equal values."""

    def slots(numbers: NDArray[Any]) -> NDArray[np.int64]:
        floats = numbers + 0.0
        floats[np.isnan(floats)] = np.inf
        return (floats.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS)).view(np.int64)

    taken = np.zeros(1 << _SLOT_BITS, dtype=bool)
    taken[slots(wanted)] = True
    return np.concatenate([taken[slots(values[i : i + _BLOCK])] for i in range(0, len(values), _BLOCK)])


def _rows_at(ranks: NDArray[np.int64], rows: Positions, columns: Sequence[SortKey]) -> Positions:
    """The rows that stand at `ranks` in lexicographic order, at the cost of one sort for continuous data.

    Later columns are sorted only within the runs of tied rows that hold one of `ranks`. `rows` may be reordered.
    """
    first, *later = columns
    values = first[rows]
    ordered = np.sort(values)
    wanted, run_of = np.unique(ordered[ranks], return_inverse=True)
    starts = np.searchsorted(ordered, wanted)
    sizes = np.searchsorted(ordered, wanted, side="right") - starts
    within_run = ranks - starts[run_of]
    del ordered
    if 4 * sizes.sum() < len(rows):
        # Sorting values is several times faster than sorting rows by them, and has shown that few rows matter.
        keep = np.flatnonzero(_near(wanted, values))
        rows, values = rows[keep], values[keep]
        starts = np.searchsorted(np.sort(values), wanted)
    rows[:] = rows[np.argsort(values)]
    del values
    chosen = rows[starts[run_of] + within_run]
    if not later:
        return chosen

    for run in np.flatnonzero(sizes > _LONG_RUN):
        inside = run_of == run
        chosen[inside] = _rows_at(within_run[inside], rows[starts[run] : starts[run] + sizes[run]], later)

    # Shorter runs are laid end to end, a block at a time.
    short = np.flatnonzero((sizes > 1) & (sizes <= _LONG_RUN))
    block_of = np.cumsum(sizes[short]) // _BLOCK
    for block in np.unique(block_of):
        runs = short[block_of == block]
        offsets = np.cumsum(sizes[runs]) - sizes[runs]
        tied = rows[np.arange(sizes[runs].sum()) + np.repeat(starts[runs] - offsets, sizes[runs])]
        inside = np.isin(run_of, runs)
        places = offsets[np.searchsorted(runs, run_of[inside])] + within_run[inside]
        chosen[inside] = _break_ties(tied, np.repeat(offsets, sizes[runs]), places, later)
    return chosen


def _break_ties(rows: Positions, run: Positions, places: Positions, columns: Sequence[SortKey]) -> Positions:
    """The rows that stand at `places` once each run is sorted. `run` gives the place at which each row's run starts."""
    wanted = np.zeros(len(rows), dtype=bool)
    wanted[places] = True
    undecided = np.arange(len(rows))
    for column in columns:
        tied = rows[undecided]
        key = run * len(rows) + np.unique(column[tied], return_inverse=True)[1]
        order = np.argsort(key)
        rows[undecided] = tied[order]
        starts = np.flatnonzero(np.diff(key[order], prepend=-1))
        sizes = np.diff(starts, append=len(key))
        still = np.repeat((sizes > 1) & np.logical_or.reduceat(wanted[undecided], starts), sizes)
        run, undecided = np.repeat(undecided[starts], sizes)[still], undecided[still]
        if not len(undecided):
            break
    return rows[places]
