"""Laying planes against the rows of several columns, and measuring the edges that they make."""

import dataclasses
import math

import numpy as np

from selbias_checks.selection.detectors.edge import search
from selbias_checks.selection.detectors.edge.edges import LOG_RANGE, Edge, log_ratio
from selbias_checks.selection.detectors.edge.ghosts import clumping, draw_ghosts, rank_correlations
from selbias_checks.selection.detectors.edge.limits import natural_limits
from selbias_checks.selection.sample import Sample
from selbias_checks.selection.shape import Floats
from selbias_checks.selection.sharpness import abruptness, count_strays, sharpness, window_rows

_GHOSTS = 6000
_ROUGH_ROWS = 1500
_LIFT = 0.02
_COST_PER_DIRECTION = 3.0
"""What the search gains by chance, in log-likelihood, for each column after the first; seen on simulated tables."""
_STEPS = 4
_COARSE = 100
"""A grid matters when its blur is over one part in so many of a window."""
_LEAST_BLURS = 10
"""On such a grid, a window spans this many times the blur."""
_LATTICE_PARTS, _LATTICE_TURN = 3, 0.3
"""Lines as fine as `3*a + 4*b` are tried, and taken if a typical row moves by under this share of their spacing."""
_TYPICAL_VACANCY = 0.04
"""Of the rows, behind a cut that took a quarter."""
_LENT = 0.3


class Planes:
    """For one sample of complete rows."""

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample, self.scatter = sample, sample.robust_shape[1]
        self.limits, self.steps = natural_limits(sample), np.median(sample.cells, axis=0)
        self.ghosts = draw_ghosts(sample, _GHOSTS, rng)

    def rough(self, starts: Floats) -> Floats:
        """Turn directions towards their nearest edges, on a few of the rows."""
        z, room = self.sample.z[:_ROUGH_ROWS], self.limits.room[:_ROUGH_ROWS]
        return search.settle(z, room, starts, self.scatter, coarse=2 * _STEPS, fine=2)[0]

    def settle(self, weights: Floats, strays: int = 0) -> list[tuple[Edge, Floats]]:
        """The edge near each direction, with the covariance of its weights. A weight of zero stays so."""
        fits = search.settle(
            self.sample.z, self.limits.room, weights, self.scatter, coarse=0, fine=_STEPS, strays=strays
        )
        return [(self.edge(w, offset), covariance) for w, offset, covariance in zip(*fits, strict=True)]

    def past_strays(self, start: Floats) -> tuple[Edge, Floats]:
        """Turn a plane while it rides above all the strays there may be, then let it down on those there are."""
        sample = self.sample
        lifted = search.settle(
            sample.z,
            self.limits.room,
            start[None],
            self.scatter,
            coarse=_STEPS,
            fine=2,
            strays=int(_LIFT * sample.rows),
        )
        edge = self.edge(lifted[0][0], lifted[1][0])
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
            if np.mean(np.abs(margin) < 0.1 * cell) > 0.6 * np.mean(np.abs(margin) < 0.9 * cell):
                # The edge runs along a line of the grid. The rows' order is random, so it can spread them evenly.
                distance = distance + (margin >= 0) * np.linspace(0, cell, n) / spread
        ghosts, strays = n * float(np.mean(self.ghosts @ weights < -offset)), int(np.count_nonzero(margin < 0))
        vacancy = 0.0 if ghosts <= strays else ghosts - strays - (strays * math.log(ghosts / strays) if strays else 0.0)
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
        measurements = {
            "columns": math.log(edge.columns),
            "clumping": min(clumping(self.sample, along), LOG_RANGE),
            # An edge at which one column hardly varies, or that one column hardly moves, is about something else.
            "breadth": log_ratio(float((scores[along].std(axis=0) / scores.std(axis=0)).min()), 1),
            "balance": log_ratio(influence.min(), influence.max()),
            "dependence": log_ratio(max(np.linalg.eigvalsh(rank_correlations(self.sample))[0], 0), 1),
        }
        return dataclasses.replace(edge, own_measurements=edge.own_measurements | measurements)
