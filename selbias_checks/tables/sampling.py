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
_Run = tuple[NDArray[np.intp], NDArray[np.int64], Positions]
"""Of a run of tied rows: which of the wanted ranks it holds, those ranks within it, and its rows."""


class SortKey(Protocol):
    """An array, or something that works out only the part that is asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Positions, /) -> NDArray[Any]:
        """Numbers that sort as these rows' values do. Those from different calls need not be comparable."""


TICKETS = 2**31 - 1
"""Tickets lie below this prime, which is small enough that a product of two fits a signed 64-bit integer."""

_DEGREE = 5
"""Of the polynomial that gives tickets. Any six of them are then independent."""
_BLOCK = 1 << 16
"""Rows that are worked on at once, so that temporary arrays stay small beside the table."""
_LONG_RUN = 1 << 11
"""A longer run of ties is searched on its own, and shorter ones are sorted together."""
_LANES = 1 << 14
"""Tickets that advance together. Their six differences fit a processor's cache."""
_SLOTS = 1 << 19
"""Many more than a sample has rows, so that most slots hold no winner and their rows are never sorted."""
_RANGE_ROWS = 1 << 10
"""Rows that show a column's usual range. A poor guess only costs time."""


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
    rows = np.arange(len(columns[0]), dtype=np.min_scalar_type(len(columns[0]))) if among is None else among
    return _rows_at(_winning_ranks(len(rows), size, seed) - 1, rows, columns) if len(rows) else rows


def sample_in_order(among: Positions, size: int, seed: int) -> Positions:
    """As `sample_positions`, with rows ranked as they stand. It is far quicker, and depends on their order."""
    return among[_winning_ranks(len(among), size, seed) - 1] if len(among) else among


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


def _slots(values: NDArray[Any], count: int) -> NDArray[np.unsignedinteger]:
    """For each value, one of `count` even slots over the usual range. A higher value never has a lower slot."""
    probe = values[:: 1 + len(values) // _RANGE_ROWS].astype(float)
    probe = probe[np.isfinite(probe)]
    low, high = (probe.min(), probe.max()) if len(probe) else (0.0, 0.0)
    # In halves, which cannot overflow.
    width = (high / 2 - low / 2) / (count - 2) or np.inf
    slots = np.empty(len(values), dtype=np.min_scalar_type(count - 1))
    for start in range(0, len(values), _BLOCK):
        scaled = (values[start : start + _BLOCK].astype(float).clip(low, high) / 2 - low / 2) / width
        slots[start : start + _BLOCK] = np.fmin(scaled, count - 1)
    return slots


def _narrowed(ranks: NDArray[np.int64], values: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The ranks among the rows that share a slot with one of them, and those rows. Counting is faster than sorting."""
    slots = _slots(values, min(len(values), _SLOTS) + 2)
    counts = np.bincount(slots)
    slot_of = np.searchsorted(np.cumsum(counts), ranks, side="right")
    counts[slot_of] = 0
    return ranks - np.cumsum(counts)[slot_of], (counts == 0)[slots]


def _order(values: NDArray[Any]) -> NDArray[np.intp]:
    """As `argsort`, and much faster for a column of few values, since NumPy sorts 16-bit numbers by radix."""
    order = np.argsort(_slots(values, 1 << 16), kind="stable")
    return order[np.argsort(values[order], kind="stable")]


def _rows_at(ranks: NDArray[np.int64], rows: Positions, columns: Sequence[SortKey]) -> Positions:
    """The rows that stand at `ranks` in lexicographic order, found without sorting the others.

    Later columns are sorted only within the runs of tied rows that hold one of `ranks`.
    """
    chosen = np.empty(len(ranks), dtype=rows.dtype)
    # Not by recursion: a run can stay tied through thousands of columns.
    pending = [(np.arange(len(ranks)), ranks, rows, columns)]
    while pending:
        places, ranks, rows, columns = pending.pop()
        chosen[places], long_runs = _by_first_column(ranks, rows, columns)
        pending += [(places[inside], within, tied, columns[1:]) for inside, within, tied in long_runs]
    return chosen


def _by_first_column(
    ranks: NDArray[np.int64], rows: Positions, columns: Sequence[SortKey]
) -> tuple[Positions, list[_Run]]:
    """The rows at `ranks`, and the long runs of ties in which the later columns have yet to choose."""
    first, *later = columns
    values = first[rows]
    if (values == values[0]).all():
        return rows[ranks], [(np.arange(len(ranks)), ranks, rows)] if later else []
    ranks, keep = _narrowed(ranks, values)
    rows, values = rows[keep], values[keep]
    order = _order(values)
    rows, values = rows[order], values[order]
    wanted, run_of = np.unique(values[ranks], return_inverse=True)
    starts = np.searchsorted(values, wanted)
    sizes = np.searchsorted(values, wanted, side="right") - starts
    within_run = ranks - starts[run_of]
    del values, order, keep
    chosen = rows[starts[run_of] + within_run]
    if not later:
        return chosen, []

    long_runs = []
    for run in np.flatnonzero(sizes > _LONG_RUN):
        held = np.flatnonzero(run_of == run)
        long_runs.append((held, within_run[held], rows[starts[run] : starts[run] + sizes[run]]))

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
    return chosen, long_runs


def _break_ties(rows: Positions, run: Positions, places: Positions, columns: Sequence[SortKey]) -> Positions:
    """The rows that stand at `places` once each run is sorted. `run` gives the place at which each row's run starts."""
    wanted = np.zeros(len(rows), dtype=bool)
    wanted[places] = True
    undecided = np.arange(len(rows))
    for column in columns:
        values = column[rows[undecided]]
        splits = (run[1:] == run[:-1]) & _unequal(values[1:], values[:-1])
        if not splits.any():
            continue
        # Copies of a row stay tied in every column, so only the runs in which this one varies are sorted.
        mixed = np.flatnonzero(np.isin(run, run[1:][splits], kind="table"))
        order = mixed[np.lexsort([values[mixed], run[mixed]])]
        rows[undecided[mixed]], values[mixed] = rows[undecided[order]], values[order]
        starts = np.flatnonzero(np.append(True, (run[1:] != run[:-1]) | _unequal(values[1:], values[:-1])))
        sizes = np.diff(starts, append=len(run))
        still = np.repeat((sizes > 1) & np.logical_or.reduceat(wanted[undecided], starts), sizes)
        run, undecided = np.repeat(undecided[starts], sizes)[still], undecided[still]
        if not len(undecided):
            break
    return rows[places]


def _unequal(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))
