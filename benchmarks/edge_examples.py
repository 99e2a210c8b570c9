"""The examples that the edge decision is fitted on: the edges of untouched tables, and those of cuts made in them."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.corpus import measured
from benchmarks.cuts import random_score
from benchmarks.simulated import SHAPES, draw
from selbias_checks.selection.columns import choose_columns
from selbias_checks.selection.detectors.edge import find_edges
from selbias_checks.selection.detectors.edge.column_ends import column_edges
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.prepare import prepare
from selbias_checks.tables.frames import FrameTable

MOST_COLUMNS = 10
LOSSES = (0.08, 0.5)
Example = dict[str, Any]


def simulated_tables(count: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Smooth shapes, so that the decision also knows tables that are tidier than public ones."""
    rng, shapes = np.random.default_rng(0), list(SHAPES)
    for i in range(count):
        rows = round(np.exp(rng.uniform(np.log(250), np.log(12_000))))
        yield f"simulated {i % 5}/{i}", draw(shapes[i % len(shapes)], rows, rng, rng.choice([2, 3, 3, 4, 6]))


def plain_cuts(count: int) -> Iterator[Example]:
    """Edges of bells and skewed bells on grids of any step: untouched, cut slightly or deeply, or cut at both ends.

    A third have heaps at round numbers, so that many of their cuts lie on a heap, as a cut at a round number does.
    Public tables hold many such cuts, as at `age >= 18`, under the label of untouched. These offset them.
    """
    rng = np.random.default_rng(1)
    for i in range(count):
        z = rng.normal(size=round(np.exp(rng.uniform(np.log(400), np.log(14_000)))))
        skew, step = rng.choice([0.01, 0.01, 0.2, 0.5]), rng.choice([0.001, 0.02, 0.08, 0.2])
        values = (np.expm1(skew * z) / skew + max(1 / skew if skew > 0.1 else 0, rng.uniform(3, 15))) / step
        if i % 3 == 0:
            heap = np.ceil(rng.uniform(0.2, 0.6) * values.std())
            values = np.where(rng.random(len(z)) < rng.uniform(0.1, 0.5), (values / heap).round() * heap, values)
        table, score = pd.DataFrame({"x": values.round()}), rng.choice([-1, 1]) * values.round()
        name = f"simulated {i % 5}/column {i}"
        if i % 4 == 0:
            yield from (_example(name, edge, 1, None) for edge in _edges(table, rng, several=False))
            continue
        removed = score < np.quantile(score, np.exp(rng.uniform(np.log(0.03), np.log(0.5))))
        other_end = score > np.quantile(score, rng.choice([1, rng.uniform(0.75, 0.95)]))
        for edge in _edges(table[~removed & ~other_end], rng, several=False):
            if _is_the_cut(edge, table, removed):
                yield _example(name, edge, 1, removed.mean())


def examples(name: str, frame: pd.DataFrame, *, several: bool) -> Iterator[Example]:
    """One table's edges on one column, or on several. A cut's edge is kept only if it is where the cut was made."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    chosen, _ = choose_columns(FrameTable(frame), SelectionOptions(), ())
    frame = frame[rng.permutation(chosen)[:MOST_COLUMNS]].astype(float)
    cuttable = measured(frame)
    if several:
        views = [
            frame[rng.permutation(cuttable)[: rng.integers(2, 5)]].dropna() for _ in range(3 * (len(cuttable) > 1))
        ]
        untouched = [frame, *views[:1]] if frame.shape[1] > 1 else []
    else:
        views = [frame[[column]].dropna() for column in cuttable for _ in range(4)]
        untouched = [frame[[column]] for column in frame for _ in range(2)]
    for number, table in enumerate(untouched):
        # As many rows go at random as a cut would take, or the number of rows would give the answer away.
        edges = _edges(table[rng.random(len(table)) > rng.uniform(*LOSSES)], rng, several)
        for edge in edges or [None]:
            yield _example(name, edge, table.shape[1], None) | {"search": number}
    for view in views:
        score = random_score(view, rng, one_column=not several)
        removed = score <= np.quantile(score, rng.uniform(*LOSSES))
        if not 0.05 < removed.mean() < 0.6:
            continue
        overridden = rng.random(len(view)) < rng.choice([0, 0, rng.uniform(0, 0.02)]) * (1 / removed.mean() - 1)
        found = [edge for edge in _edges(view[~removed | overridden], rng, several) if _is_the_cut(edge, view, removed)]
        yield _example(name, max(found, key=lambda edge: edge.evidence, default=None), view.shape[1], removed.mean())


def _edges(table: pd.DataFrame, rng: np.random.Generator, several: bool) -> list[Edge]:
    if len(table) < 100 or not (samples := prepare(list(table), table.to_numpy()).samples):
        return []
    edges = find_edges(*samples, rng) if several else column_edges(samples[2])
    return [edge for edge in edges if not edge.doubt and (edge.columns > 1) == several]


def _is_the_cut(edge: Edge, table: pd.DataFrame, removed: np.ndarray) -> bool:
    sample = edge.sample
    beyond = (table[list(sample.names)].to_numpy() - sample.center) / sample.scale @ edge.weights + edge.offset < -1e-7
    return bool(beyond[removed].mean() > 0.8 and beyond[~removed].mean() < 0.05)


def _example(name: str, edge: Edge | None, width: int, lost: float | None) -> Example:
    """`lost` is None for an untouched table, and `edge` where none was found."""
    about = {"table": name, "width": width, "cut": lost is not None, "truly_lost": lost, "p_value": 1.0}
    if edge is None:
        return about
    estimate = edge.loss[0] if edge.loss_is_meaningful else None
    return about | {"p_value": edge.p_value(width), "estimated_loss": estimate, **edge.measurements}
