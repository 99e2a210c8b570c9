"""Learning a symmetry of whitened rows on a kernel mean embedding (Kaltenpoth and Vreeken, 2023).

A row y has the image `centre + (y - centre) @ B @ R`. B is a fixed reflection, which keeps the search away from the
identity. `R = (I + A)^-1 (I - A)` is the Cayley transform of a skew-symmetric A, and so a rotation.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from selbias_checks.selection.numerics.optimise import maximise
from selbias_checks.selection.numerics.shape import Floats

_LANDMARKS = 1000
"""The embedding is a mean over this many rows, which keeps time and memory linear."""
_TRAINING_ROWS = 300
"""The rotation is learned on these. Each step takes the square of their number."""
_VARIANCE_PER_COLUMN = 0.15
"""Of the kernel. It grows with the columns, as the squared distances between rows do."""
_LEAST_FIT = 0.25
"""A row fits when the embedding at its image is at least this share of the embedding at the row itself."""
_TURNING_COST = 1.0
"""An elliptical population fits every rotation alike. This small charge then keeps the plain reflection."""


@dataclass(frozen=True)
class Misfit:
    """Where a symmetry fails."""

    images: Floats
    """Those that fall where rows are scarce."""
    share: float
    added: Floats
    """The images that it would take to make the rows symmetric: each in proportion to the density that it lacks."""
    confidence: float
    """The share by which the mean embedding at the images falls when the rows that do not fit are counted."""


class Embedding:
    """Whitened rows in random order, with their embedding and their centre."""

    def __init__(self, y: Floats) -> None:
        n, d = y.shape
        self._rows = torch.from_numpy(y).float()
        self._variance = _VARIANCE_PER_COLUMN * d
        self._density = self._embedding(self._rows, self._variance)
        # Selection drags the mean away from the centre far more than it drags the dense core.
        core = self._embedding(self._rows, d / 3 * min(n, _LANDMARKS) ** (-2 / (d + 4))).double().square()
        self._centre = (core @ self._rows.double() / core.sum()).float()

    def misfit(self, matrix: Floats, rows: int | None = None) -> Misfit:
        """Of the first `rows`. At least a twentieth are returned, so that there is always a best boundary."""
        images, at_images = (part.double().numpy() for part in self._apply(torch.from_numpy(matrix).float(), rows))
        fit = at_images / self._density[:rows].numpy()
        misses = fit <= max(_LEAST_FIT, np.quantile(fit, 0.05))
        fitting = at_images if misses.all() else at_images[~misses]
        confidence = float(np.clip(1 - at_images.mean() / fitting.mean(), 0, 1))
        added = np.diff(np.cumsum(np.maximum(1 - fit, 0)) // 1, prepend=0) > 0
        return Misfit(images[misses], float(misses.mean()), images[added], confidence)

    def learn(self, reflection: Floats, rng: np.random.Generator, rounds: int = 2) -> Floats:
        """`B @ R`, by maximising the embedding at the images of the rows that fit, and choosing those rows anew."""
        d = len(reflection)
        if d == 1:
            return reflection
        base = torch.from_numpy(reflection)
        fits = torch.ones_like(self._density[:_TRAINING_ROWS])

        def objective(generator: Tensor) -> Tensor:
            _, at_images = self._apply((base @ _cayley(generator)).float(), len(fits), landmarks=_TRAINING_ROWS)
            return (fits @ at_images).log() - _TURNING_COST * generator.square().sum()

        generator: Floats = rng.normal(0, 0.05 / d, (d, d))  # The plain reflection can be a saddle point.
        matrix = base
        for round_ in range(rounds):
            if round_:
                _, at_images = self._apply(matrix.float(), len(fits))
                fits = (at_images > _LEAST_FIT * self._density[: len(fits)]).float() + 1e-6
            # A few steps on purpose: the rows that fit are chosen anew before the rotation goes far.
            (generator,) = maximise(objective, [generator], steps=3).arguments
            matrix = base @ _cayley(torch.from_numpy(generator))
        return matrix.numpy()

    def _apply(self, matrix: Tensor, rows: int | None, landmarks: int = _LANDMARKS) -> tuple[Tensor, Tensor]:
        images = self._centre + (self._rows[:rows] - self._centre) @ matrix
        return images, self._embedding(images, self._variance, landmarks)

    def _embedding(self, points: Tensor, variance: float, landmarks: int = _LANDMARKS) -> Tensor:
        """The mean Gaussian kernel to the landmarks. Point i never meets row i, of which it may be the image."""
        rows = self._rows[:landmarks]
        sums: list[Tensor] = []
        for block in points.split(_LANDMARKS):
            exponent = torch.addmm(rows.square().sum(dim=1), block, rows.T, beta=-0.5 / variance, alpha=1 / variance)
            exponent -= block.square().sum(dim=1, keepdim=True) * (0.5 / variance)
            if not sums:
                exponent.diagonal().fill_(-torch.inf)
            sums.append(exponent.clamp_(-40, 0).exp().mean(dim=1))
        return torch.cat(sums)


def _cayley(generator: Tensor) -> Tensor:
    skew = generator - generator.T
    identity = torch.diag(skew.new_ones(len(skew)))
    return torch.linalg.solve(identity + skew, identity - skew)
