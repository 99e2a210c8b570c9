"""Laying planes against the rows of several columns, and measuring the edges that they make."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import kl_div

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.edge import search
from selbias_checks.selection.detectors.edge.copula import clumping, rank_correlations
from selbias_checks.selection.detectors.edge.edges import LOG_RANGE, Edge, log_ratio
from selbias_checks.selection.detectors.edge.faces import best_faces
from selbias_checks.selection.detectors.edge.limits import natural_limits
from selbias_checks.selection.detectors.edge.vacancy import promise, vacancy_measurements
from selbias_checks.selection.numerics.shape import Floats, distinct_rows, robust_shape
from selbias_checks.selection.numerics.sharpness import abruptness, count_strays, sharpness, window_rows

_SEARCH_ROWS, _SEARCH_ROWS_PER_COLUMN, _SEARCH_SHARE = 2500, 250, 4
"""Planes are sought on the most of: so many rows, so many for each column, and one row in so many."""
_OTHER_FACE = 0.98
"""The cosine below which two faces are different edges."""
ROUGH_ROWS = 1500
"""On these, a cut that took a tenth of the rows still stands out from the other directions."""
_SHAPE_ROUNDS = 5
"""The scatter only scales the directions, so it may be rough."""
_LIFT = 0.02
"""The share of exceptions that the manual allows."""
_COST_PER_DIRECTION = 3.0
"""What the search gains by chance, in log-likelihood, for each column after the first; seen on simulated tables."""
_STEPS = 4
"""Newton steps at one quantile. They are a budget: the rounding of the rule takes up what error is left."""
_COARSE = 100
"""A grid matters when its blur is over one part in so many of a window."""
_LEAST_BLURS = 10
"""On such a grid, a window spans this many times the blur."""
_LATTICE_PARTS, _LATTICE_TURN = 3, 0.3
"""Lines as fine as `3*a + 4*b` are tried, and taken if a typical row moves by under this share of their spacing."""
_TYPICAL_VACANCY = 0.04
"""Of the rows, behind a cut that took a quarter."""
_LENT = 0.3
"""The share of its sharpness that an edge may count as vacancy."""
_CLUMPING_ROWS = 60
"""Clumping is a median, which this many of the rows along an edge give."""
_ON_THE_GRID = 0.6
"""Of the rows within a cell of an edge. With more of them right on it, the edge is a line of the grid."""


def search_rows(sample: Sample) -> int:
    return max(_SEARCH_ROWS, _SEARCH_ROWS_PER_COLUMN * sample.width, sample.rows // _SEARCH_SHARE)


class Planes:
    """For one sample of complete rows."""

    def __init__(self, sample: Sample, synthetic: Floats) -> None:
        self.sample, self.synthetic = sample, synthetic
        self.limits, self.steps = natural_limits(sample), np.median(sample.cells[:ROUGH_ROWS], axis=0)

    @functools.cached_property
    def scatter(self) -> Floats:
        return robust_shape(self.sample.z[:ROUGH_ROWS], rounds=_SHAPE_ROUNDS)[1]

    def faces(self) -> Iterator[Edge]:
        """The likeliest face of the hull, and the next that runs along other rows."""
        faces = best_faces(self.sample.z, self.synthetic)
        if faces:
            others = [face for face in faces if face[1] @ faces[0][1] < _OTHER_FACE and face[0] > faces[0][0] / 2]
            yield from (self.edge(weights, offset) for _, weights, offset in (faces[0], *others[:1]))

    def rough(self, starts: Floats) -> tuple[Floats, Floats]:
        """Turn directions towards their nearest edges, on a few of the rows; with the promise of each."""
        z, room = self.sample.z[:ROUGH_ROWS], self.limits.room[:ROUGH_ROWS]
        weights, offsets, _ = search.settle(z, room, starts, self.scatter, coarse=2 * _STEPS, fine=2)
        margins = weights @ z[distinct_rows(z)].T + offsets[:, None]
        return weights, promise(np.where(margins < 0, np.inf, margins), weights @ self.synthetic.T + offsets[:, None])

    def settle(self, weights: Floats, strays: int = 0) -> list[tuple[Edge, Floats]]:
        """The edge near each direction, with the covariance of its weights. A weight of zero stays so."""
        fits = search.settle(
            self.sample.z, self.limits.room, weights, self.scatter, coarse=0, fine=_STEPS, strays=strays
        )
        return [(self.edge(w, offset), covariance) for w, offset, covariance in zip(*fits, strict=True)]

    def lifted(self, starts: Floats) -> list[Edge]:
        """Turn planes while they ride above all the strays there may be."""
        rows = search_rows(self.sample)
        z, room = self.sample.z[:rows], self.limits.room[:rows]
        fits = search.settle(z, room, starts, self.scatter, coarse=_STEPS, fine=2, strays=int(_LIFT * len(z)))
        return [self.edge(weights, offset) for weights, offset, _ in zip(*fits, strict=True)]

    def lowered(self, edge: Edge) -> tuple[Edge, Floats]:
        """Let a lifted plane down on the strays that there are."""
        return self.settle(edge.weights[None], edge.strays)[0]

    def edge(self, weights: Floats, offset: float) -> Edge:
        """Move the plane onto the outermost rows that are not strays, and weigh the evidence for an edge there."""
        sample, n, weights = self.sample, self.sample.rows, self._along_lattice(weights)
        spread, score = self.limits.spread(weights), sample.z @ weights
        distance = (score + offset) / spread
        order = np.argsort(distance)
        offset = 1e-8 - score[order[count_strays(distance[order]) :]].min()
        margin = score + offset
        distance = margin / spread
        ordered = np.sort(distance[order], kind="stable")  # Nearly in order already, which a merge exploits.
        sharp = sharpness(ordered)

        near = order[: window_rows(n)]
        blur = np.median(np.sqrt(np.square(sample.cells[near]) @ np.square(weights) / 12) / spread[near])
        coarseness = log_ratio(_COARSE * blur + ordered[window_rows(n)], ordered[window_rows(n)])
        if coarseness > math.log(2):
            # On a grid the rows come in clumps, so they are also tried spread over their cells.
            sharp = max(sharp, sharpness(np.sort(distance + sample.jitter @ weights / spread), _LEAST_BLURS * blur))
            cell = np.max(np.median(sample.cells[near], axis=0) * np.abs(weights))
            if np.mean(np.abs(margin) < 0.1 * cell) > _ON_THE_GRID * np.mean(np.abs(margin) < 0.9 * cell):
                # The edge runs along a line of the grid. The rows' order is random, so it can spread them evenly.
                distance = distance + (margin >= 0) * np.linspace(0, cell, n) / spread
        expected, strays = n * float(np.mean(self.synthetic @ weights < -offset)), int(np.count_nonzero(margin < 0))
        vacancy = float(kl_div(strays, expected)) if expected > strays else 0.0
        # An edge must be both sharp and empty behind, so each lends the other only so much.
        step = max(sharp, abruptness(ordered[strays:], strays) / 2)
        evidence = min(vacancy - 2 + min(_LENT * step, vacancy / 2), step + min(vacancy / 2, step))
        return Edge(
            sample=sample,
            weights=weights,
            offset=offset,
            margin=margin,
            distance=distance,
            stretch=spread,
            sharpness=sharp,
            evidence=evidence - _COST_PER_DIRECTION * (np.count_nonzero(weights) - 1),
            own_measurements={"vacancy": log_ratio(vacancy + 1, _TYPICAL_VACANCY * n), "coarseness": coarseness},
        )

    def _along_lattice(self, weights: Floats) -> Floats:
        """A plane that nearly follows a line of the grid is put on it. Askew, it takes rows on the line for strays."""
        used = weights != 0
        moves = weights * self.steps
        if not moves[used].all():
            return weights
        for unit in np.abs(moves[used]).min() / np.arange(1, _LATTICE_PARTS + 1):
            turn = np.divide(np.round(moves / unit) * unit - moves, self.steps, out=np.zeros_like(moves), where=used)
            if turn @ self.scatter @ turn < (_LATTICE_TURN * unit) ** 2:
                return weights + turn
        return weights

    def measured(self, edge: Edge) -> Edge:
        """With the measurements that cost too much to take of every plane tried. The edge uses every column."""
        along = edge.border_rows(window_rows(self.sample.rows) // 2)
        scores, influence = self.sample.scores, np.abs(edge.weights)
        behind = self.synthetic @ edge.weights + edge.offset
        measurements = {
            **vacancy_measurements(self.sample, edge.margin, self.synthetic, behind),
            "columns": math.log(edge.columns),
            "clumping": min(clumping(self.sample, along[:: 1 + len(along) // _CLUMPING_ROWS]), LOG_RANGE),
            # An edge at which one column hardly varies, or that one column hardly moves, is about something else.
            "breadth": log_ratio(float((scores[along].std(axis=0) / scores.std(axis=0)).min()), 1),
            "balance": log_ratio(influence.min(), influence.max()),
            "dependence": log_ratio(max(np.linalg.eigvalsh(rank_correlations(self.sample))[0], 0), 1),
        }
        return dataclasses.replace(edge, own_measurements=edge.own_measurements | measurements)
