"""The edge detector: planes at which the rows stop abruptly, whatever the columns' shapes."""

import dataclasses

import numpy as np

from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.detectors.base import Detector, Search
from selbias_checks.selection.detectors.edge.caps import cap_edges, traces_a_pile
from selbias_checks.selection.detectors.edge.column_ends import column_edges
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.ghosts import Clumping, draw_ghosts, normal_scores
from selbias_checks.selection.detectors.edge.limits import natural_limits
from selbias_checks.selection.detectors.edge.oblique import Scene, oblique_edges, separate
from selbias_checks.selection.detectors.edge.sharpness import window_rows
from selbias_checks.selection.sample import Sample

_GHOSTS = 10_000


def find_edges(sample: Sample, rng: np.random.Generator) -> list[Edge]:
    """Distinct edges, strongest first."""
    limits = natural_limits(sample)
    jitter = sample.cells * rng.uniform(-0.5, 0.5, sample.z.shape)
    edges = list(column_edges(sample, limits, jitter))
    if sample.width > 1:
        scores = normal_scores(sample.z)
        ghosts = draw_ghosts(sample.z, scores, _GHOSTS, rng)
        edges += cap_edges(sample)
        harmless = [edge for edge in edges if edge.doubt]
        oblique = oblique_edges(Scene(sample, limits, jitter, ghosts), rng)
        edges += [edge for edge in oblique if not traces_a_pile(edge, harmless)]
        clumping = Clumping(normal_scores(sample.z + jitter) if jitter.any() else scores, rng)
        along = window_rows(sample.rows) // 4
        edges = [
            dataclasses.replace(edge, clumping=clumping.around(edge.border_rows(along)[:: 1 + along // 50]))
            if edge.sharpness > 3 and not edge.doubt
            else edge
            for edge in edges
        ]
    return sorted(edges, key=lambda edge: -edge.strength)


def _find(search: Search) -> list[Candidate]:
    """Every edge with any evidence, or else the best one."""
    edges = find_edges(search.sample, search.rng)
    harmless = [edge for edge in edges if edge.doubt and edge.surprise > 0]
    suspects = separate([edge for edge in edges if not edge.doubt])
    chosen = [edge for edge in suspects if edge.surprise > 0] or suspects[:1]
    return [edge.to_candidate() for edge in [*chosen, *harmless] or edges[:1]]


DETECTOR = Detector(
    name="edge",
    step="Searching for edges",
    assumption="The edge method looks only for sharp boundaries, and misses gradual selection.",
    fewest_rows=100,
    find=_find,
)
