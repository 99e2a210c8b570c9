"""The examples that the edge decision is fitted on: the edges of untouched tables, and those of cuts made in them."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.corpus import measured
from benchmarks.simulated import SHAPES, draw
from selbias_checks.regions.rounding import round_numbers, simplest_between
from selbias_checks.selection.data.columns import choose_columns
from selbias_checks.selection.data.prepare import prepare
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.edge import find_edges
from selbias_checks.selection.detectors.edge.column_ends import column_edges
from selbias_checks.selection.detectors.edge.copula import SYNTHETIC_ROWS, draw_synthetic
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.planes import Planes
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.tables.frames.table import FrameTable

MOST_COLUMNS, NARROW = 12, 4
LOSSES = (0.08, 0.5)
_CUTS_PER_COLUMN, _MOST_CUTS = 4, 14
_CUT_WIDTHS = (2, 2, 2, 2, 3, 3, 3, 4)
_FACE_SHARE, _ROUND_SHARE = 0.6, 0.25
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
            yield from (_example(name, edge, 1, None) for edge in _column_edges(table))
            continue
        removed = score < np.quantile(score, np.exp(rng.uniform(np.log(0.03), np.log(0.5))))
        other_end = score > np.quantile(score, rng.choice([1, rng.uniform(0.75, 0.95)]))
        for edge in _column_edges(table[~removed & ~other_end]):
            if _is_the_cut(edge, table, removed):
                yield _example(name, edge, 1, removed.mean())


def column_examples(name: str, frame: pd.DataFrame, round_limits: bool = False) -> Iterator[Example]:
    """The ends of one table's columns, untouched and cut at any value. With `round_limits`, also cut at round ones."""
    frame, rng = _examined(name, frame)
    for number, column in enumerate([*frame, *frame]):
        for edge in _column_edges(_thinned(frame[[column]], rng)) or [None]:
            yield _example(name, edge, 1, None) | {"search": number}
    for at_round_limit in (False, True) if round_limits else (False,):
        for column in measured(frame) * _CUTS_PER_COLUMN:
            view = frame[[column]].dropna()
            if cut := _cut(rng.choice([-1, 1]) * view[column].to_numpy(), rng, at_round_limit):
                removed, kept = cut
                found = [edge for edge in _column_edges(view[kept]) if _is_the_cut(edge, view, removed)]
                yield _example(name, next(iter(found), None), 1, removed.mean()) | {"round_limit": at_round_limit}


def plane_examples(name: str, frame: pd.DataFrame) -> Iterator[Example]:
    """What the search finds in one untouched table, whole and in a few of its columns; and cuts on several columns."""
    frame, rng = _examined(name, frame)
    cuttable = measured(frame)
    untouched = [frame] * (frame.shape[1] > 1)
    if len(cuttable) > 1 and frame.shape[1] > NARROW:
        untouched.append(frame[rng.permutation(cuttable)[: rng.integers(2, NARROW + 1)]].dropna())
    for number, table in enumerate(untouched):
        samples = _samples(_thinned(table, rng))
        edges = [edge for edge in find_edges(*samples, rng) if edge.columns > 1 and not edge.doubt] if samples else []
        for edge in edges or [None]:
            yield _example(name, edge, table.shape[1], None) | {"search": number}
    for _ in range(min(_CUTS_PER_COLUMN * (len(cuttable) - 1), _MOST_CUTS)):
        view = frame[rng.permutation(cuttable)[: rng.choice(_CUT_WIDTHS)]].dropna()
        weights = _random_weights(view, rng)
        if cut := _cut(view.to_numpy() @ weights, rng):
            removed, kept = cut
            edge = _edge_near(weights, view[kept], rng, face=(removed != kept).all() and rng.random() < _FACE_SHARE)
            found = edge is not None and _is_the_cut(edge, view, removed)
            yield _example(name, edge if found else None, view.shape[1], removed.mean())


def _examined(name: str, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.random.Generator]:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    chosen, _ = choose_columns(FrameTable(frame.select_dtypes("number")), SelectionOptions(), ())
    return frame[rng.permutation(chosen)[:MOST_COLUMNS]].astype(float), rng


def _thinned(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """As many rows go at random as a cut would take, or the number of rows would give the answer away."""
    return table[rng.random(len(table)) > rng.uniform(*LOSSES)]


def _cut(
    score: np.ndarray, rng: np.random.Generator, at_round_limit: bool = False
) -> tuple[np.ndarray, np.ndarray] | None:
    """The rows that a rule removes, and those that are left: in one cut in three, with up to 2% of exceptions."""
    lost = rng.uniform(*LOSSES)
    removed = score <= np.quantile(score, lost)
    if at_round_limit:  # The simplest number that removes about as many. People write `>=` more often than `>`.
        limit = simplest_between(*np.quantile(score, [0.7 * lost, 1.3 * lost]))
        removed = score < limit if rng.random() < 2 / 3 else score <= limit
    if not 0.05 < removed.mean() < 0.6:
        return None
    overridden = rng.random(len(score)) < rng.choice([0, 0, rng.uniform(0, 0.02)]) * (1 / removed.mean() - 1)
    return removed, ~removed | overridden


def _random_weights(view: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """By the columns' spreads. People write round weights, which on a grid put many rows exactly on the line."""
    spread = view.std().to_numpy()
    if rng.random() < 0.5:
        quartiles = np.subtract(*np.quantile(view, [0.75, 0.25], axis=0))
        spread = np.where(quartiles > 0, quartiles, spread)
    weights = rng.uniform(0.4, 1, len(spread)) / spread
    if rng.random() < _ROUND_SHARE:
        weights = np.array([float(f"{weight:.0e}") for weight in weights / weights[0]])
    return weights * rng.choice([-1, 1], len(weights))


def _edge_near(weights: np.ndarray, table: pd.DataFrame, rng: np.random.Generator, *, face: bool) -> Edge | None:
    """The cut as the search would have it, as a face of the hull or as a settled plane, for a tenth of the time."""
    if not (samples := _samples(table)) or samples[0].width < len(weights):
        return None
    if not (sample := samples[0].on(table)).can_be_fitted:
        return None
    planes, weights = Planes(sample, draw_synthetic(sample, SYNTHETIC_ROWS, rng)), weights * sample.scale
    edges = list(planes.faces()) if face and sample.width < NARROW else []
    edges = [edge for edge in edges if np.corrcoef(edge.margin, sample.z @ weights)[0, 1] > 0.98]
    edge = edges[0] if edges else planes.lowered(planes.lifted(weights[None] / np.abs(weights).max())[0])[0]
    return planes.measured(edge) if edge.evidence > 0 else None


def _samples(table: pd.DataFrame) -> tuple[Sample, Sample, Sample] | None:
    return prepare(list(table), table.to_numpy()).samples if len(table) >= 100 else None


def _column_edges(table: pd.DataFrame) -> list[Edge]:
    samples = _samples(table)
    return [edge for edge in column_edges(samples[2]) if not edge.doubt] if samples else []


def _is_the_cut(edge: Edge, table: pd.DataFrame, removed: np.ndarray) -> bool:
    sample = edge.sample
    beyond = (table[list(sample.names)].to_numpy() - sample.center) / sample.scale @ edge.weights + edge.offset < -1e-7
    return bool(beyond[removed].mean() > 0.8 and beyond[~removed].mean() < 0.05)


def _roundness(values: np.ndarray) -> float:
    """The log of the coarsest grid with a number at the lowest value, or up to two steps before it, in the values' steps."""
    levels = np.unique(values)[:9]
    step = np.median(np.diff(levels))
    lowest = levels[0] + step / 100  # In single precision, 0.7 is a little less than 0.7.
    coarsest = next((near for near in round_numbers(lowest) if lowest - near[0] <= 2.02 * step), (0.0,))
    return float(np.log(np.clip((coarsest[-1] - coarsest[0]) / step, 1, np.exp(4))))


def _example(name: str, edge: Edge | None, width: int, lost: float | None) -> Example:
    """`lost` is None for an untouched table, and `edge` where none was found."""
    about = {"table": name, "width": width, "cut": lost is not None, "truly_lost": lost, "p_value": 1.0}
    if edge is None:
        return about
    estimate = edge.loss[0] if edge.loss_is_meaningful else None
    if edge.columns == 1:
        about["roundness"] = _roundness(edge.weights[0] * edge.sample.values[edge.margin >= 0, 0])
    return about | {"p_value": edge.p_value(width), "estimated_loss": estimate, **edge.measurements}
