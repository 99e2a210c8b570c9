"""Edges on several columns: edges at which the rows stop abruptly and behind which the ghosts go on."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selbias_checks.selection.detectors.edge import search
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.limits import Limits
from selbias_checks.selection.detectors.edge.sharpness import count_strays, sharpness, window_rows
from selbias_checks.selection.pruning import eliminate
from selbias_checks.selection.sample import Floats, Sample, skewed_directions, whitener

_SEARCH_ROWS = 2000
_FINALISTS = 6


@dataclass(frozen=True)
class Scene:
    """Everything that an edge is judged on."""

    sample: Sample
    limits: Limits
    jitter: Floats
    ghosts: Floats

    def edge(self, weights: Floats, offset: float) -> Edge:
        """Move the plane onto the outermost rows that are not strays, and weigh the evidence for an edge there."""
        n = self.sample.rows
        spread, score = self.limits.spread(weights), self.sample.z @ weights
        distance = (score + offset) / spread
        order = np.argsort(distance)
        offset = 1e-8 - score[order[count_strays(distance[order]) :]].min()
        margin = score + offset
        distance = margin / spread
        ordered = np.sort(distance)
        evidence = sharpness(ordered)

        near = order[: window_rows(n)]
        blur = np.median(np.sqrt(np.square(self.sample.cells[near]) @ np.square(weights) / 12) / spread[near])
        if blur > 0.01 * ordered[window_rows(n)]:
            # On a grid the rows come in clumps, so they are also tried spread over their cells.
            evidence = max(evidence, sharpness(np.sort(distance + self.jitter @ weights / spread), 10 * blur))
            cell = np.max(np.median(self.sample.cells[near], axis=0) * np.abs(weights))
            if np.mean(np.abs(margin) < 0.1 * cell) > 0.6 * np.mean(np.abs(margin) < 0.9 * cell):
                # The edge runs along a line of the grid. The rows' order is random, so it can spread them evenly.
                distance = distance + (margin >= 0) * np.linspace(0, cell, n) / spread
        ghosts = n * float(np.mean(self.ghosts @ weights < -offset))
        return Edge(
            weights=weights,
            offset=offset,
            margin=margin,
            distance=distance,
            stretch=spread,
            sharpness=evidence,
            ghosts=ghosts,
        )


def oblique_edges(scene: Scene, rng: np.random.Generator) -> list[Edge]:
    """The best edges from screened and from skewed directions, each on no more columns than it needs."""
    z, room, scatter = scene.sample.z, scene.limits.room, scene.sample.robust_shape[1]
    whitening = whitener(np.cov(z.T))
    skewed = skewed_directions((z - z.mean(axis=0)) @ whitening, rng) @ whitening
    starts = np.vstack([skewed, search.screen(z, room, scene.ghosts, scatter, rng)])
    weights, _, _ = search.settle(z[:_SEARCH_ROWS], room[:_SEARCH_ROWS], starts, scatter, coarse=8, fine=2)
    weights = search.distinct(weights, np.zeros(len(weights)), scatter, 0.998)
    weights, offsets, covariances = search.settle(z, room, weights, scatter, coarse=0, fine=4)
    edges = [scene.edge(w, b) for w, b in zip(weights, offsets, strict=True)]
    by_edge = dict(zip(map(id, edges), covariances, strict=True))
    finalists = [_past_strays(scene, edge, by_edge[id(edge)]) for edge in separate(edges)[:_FINALISTS]]
    simplified = [_simplest(scene, *finalist) for finalist in finalists]
    return [edge for edge in simplified if np.count_nonzero(edge.weights) > 1]


def separate(edges: Sequence[Edge]) -> list[Edge]:
    """The edges by falling evidence, without any whose border rows mostly belong to a better one."""
    chosen: list[tuple[Edge, np.ndarray]] = []
    for edge in sorted(edges, key=lambda edge: -edge.strength):
        window = window_rows(len(edge.margin))
        rows = edge.border_rows(window // 4)
        if all(claimed[rows].mean() < 0.7 for _, claimed in chosen):
            own = np.zeros(len(edge.margin), dtype=bool)
            own[edge.border_rows(window // 2)] = True
            chosen.append((edge, own))
    return [edge for edge, _ in chosen]


def _past_strays(scene: Scene, edge: Edge, covariance: Floats) -> tuple[Edge, Floats]:
    """Lift the plane over any strays that hold it askew and let it down again, if that makes it clearly sharper."""
    sample, lifted = scene.sample, edge
    if edge.ghosts is None or edge.ghosts < 0.02 * sample.rows:
        return edge, covariance
    for strays in (sample.rows // 60, None):
        weights, offsets, covariances = search.settle(
            sample.z,
            scene.limits.room,
            lifted.weights[None],
            sample.robust_shape[1],
            coarse=0,
            fine=5,
            strays=strays or lifted.strays,
        )
        lifted = scene.edge(weights[0], offsets[0])
    return (lifted, covariances[0]) if lifted.sharpness > 1.2 * max(edge.sharpness, 0) + 2 else (edge, covariance)


def _simplest(scene: Scene, edge: Edge, covariance: Floats) -> Edge:
    """Of the edges left as columns are dropped one by one, the best; each column must pay for itself."""
    if edge.sharpness < 3:
        return edge
    plausible = itertools.takewhile(lambda step: step[0] < 40, eliminate(edge.weights, covariance))
    reduced = np.array([weights for _, weights in plausible][-4:])
    if not len(reduced):
        return edge
    sample = scene.sample
    weights, offsets, _ = search.settle(
        sample.z,
        scene.limits.room,
        reduced,
        sample.robust_shape[1],
        coarse=0,
        fine=4,
        free=(reduced != 0) * 1.0,
        strays=edge.strays,
    )
    options = [edge, *(scene.edge(w, b) for w, b in zip(weights, offsets, strict=True))]
    return max(options, key=lambda option: option.sharpness - (2 + 0.05 * edge.sharpness) * option.columns)
