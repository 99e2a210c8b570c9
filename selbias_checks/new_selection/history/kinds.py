"""What a proposer offers to the test: kinds of row, each as a series of counts by batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.result import LossKind
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Codes, Mask
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.regions.base import Region

NEARLY_ALL = 0.8
"""What a range, a stretch of time or a searched region must lose. Ordinary drift thins them by less."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Kinds:
    """Kinds of row that go by the same columns, such as the values of one."""

    kind: LossKind
    columns: tuple[str, ...]
    counts: Floats
    """Batches by kinds."""
    parts: Floats
    """The part of each batch that was counted, which is 1 unless it was a sample."""
    limit: float
    """The share of its rows that a kind may lose."""
    codes: Codes
    """For each sampled row, the position of its kind, or -1."""
    rule: Callable[[Codes], Region | None]
    """The region of the kinds with some `ids`. Kinds from one proposer share this function."""
    picked: Codes | None = None
    """Which of the proposer's kinds these are, if not all."""
    any_size: bool = False
    """Whether a kind that is gone counts however small it is."""
    cost: float | None = None
    """For a kind that a search has picked, the logarithm of the number that it could have picked."""
    description: str = ""
    profiles: tuple[Profile, ...] = ()

    @property
    def ids(self) -> Codes:
        return np.arange(self.counts.shape[1]) if self.picked is None else self.picked

    @property
    def region(self) -> Region | None:
        """Of all these kinds together. None if a baseline holds them only as hashes."""
        return self.rule(self.ids)

    def only(self, positions: Codes) -> "Kinds":
        codes = np.full(self.counts.shape[1] + 1, -1)
        codes[positions] = np.arange(len(positions))
        return replace(self, counts=self.counts[:, positions], codes=codes[self.codes], picked=self.ids[positions])

    def outside(self, rows: Mask, comparison: Comparison) -> Floats:
        """For each batch and kind, the part of its rows that is not among these sampled `rows`."""
        if not rows.any():
            return np.ones(self.counts.shape)
        sampled = by_batch(self.codes, self.counts.shape[1], comparison)
        left = by_batch(np.where(rows, -1, self.codes), self.counts.shape[1], comparison)
        # What the sample has no row of is taken to be like the rest.
        overall = left.sum() / sampled.sum() if sampled.any() else 1.0
        pooled = np.where(sampled.any(axis=0), left.sum(axis=0) / np.maximum(sampled.sum(axis=0), 1), overall)
        return np.where(sampled > 0, left / np.maximum(sampled, 1), pooled)


def by_batch(codes: Codes, kinds: int, comparison: Comparison) -> Floats:
    """The sampled rows of each code, as batches by codes."""
    cells = np.bincount(comparison.batch * (kinds + 1) + codes + 1, minlength=len(comparison.batches) * (kinds + 1))
    return cells.reshape(-1, kinds + 1)[:, 1:].astype(float)


def sampled_parts(comparison: Comparison) -> Floats:
    return np.array([batch.rows_kept / batch.rows_seen if batch.rows_seen else 1.0 for batch in comparison.batches])
