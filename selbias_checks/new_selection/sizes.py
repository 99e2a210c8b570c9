"""How many rows each region has lost."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from selbias_checks.new_selection.batch import Floats
from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.losses import Found
from selbias_checks.new_selection.result import Loss
from selbias_checks.new_selection.search.contrast import Contrast

_LEVEL = 0.95
"""One end of a 90% interval."""


def measure(
    found: Sequence[Found], counts: Sequence[int], rows_seen: int, comparison: Comparison, contrast: Contrast
) -> tuple[list[Loss], float, tuple[float, float]]:
    """The losses, largest first, and the fraction that they have lost together, with its interval.

    Rows outside every region are taken to be all there. If they should be the share 1 - P of the table and are 1 - Q,
    the table should be (1 - Q) / (1 - P) times as large as it is.

    Args:
        counts: Each region's rows in the whole table.
    """
    together = np.sum([one.shares for one in found], axis=0)
    total, *total_ends = _expected_share(together, contrast)
    rows_in_play = rows_seen * contrast.sizes[-1] / np.count_nonzero(comparison.group == comparison.groups)

    def lost_rows(share: float, own: float, now: float) -> int:
        """With the region's expected share at `share` instead of `own`."""
        growth = (1 - together[-1]) / max(1 - total + own - share, 1 / contrast.sample_sizes[0])
        return max(0, round(rows_in_play * (growth * share - now)))

    losses = []
    for one, count in zip(found, counts, strict=True):
        own, low, high = _expected_share(one.shares, contrast)
        inside = np.bincount(comparison.batch, one.candidate.mask)[:-1]
        sizes = np.bincount(comparison.batch)[:-1]
        loss = Loss(
            region=one.candidate.region(),
            expected_share=one.gap.expected_share if one.gap else float(inside.sum() / sizes.sum()),
            observed_share=count / rows_seen,
            shares=() if one.gap else tuple((inside / sizes).tolist()),
            rows_found=count,
            rows_lost=lost_rows(own, own, one.shares[-1]),
            rows_lost_interval=(lost_rows(low, own, one.shares[-1]), lost_rows(high, own, one.shares[-1])),
            p_value=one.p_value,
        )
        losses.append(loss)
    rows = [lost_rows(share, total, together[-1]) for share in (total, *total_ends)]
    fraction, low, high = (lost / (lost + rows_seen) for lost in rows)
    return sorted(losses, key=lambda loss: -loss.rows_lost), fraction, (low, high)


def _expected_share(shares: Floats, contrast: Contrast) -> tuple[float, float, float]:
    """The share that the table should have had, and its interval: by sampling, or by the batches' spread if wider."""
    earlier, (m, n) = shares[:-1], contrast.sample_sizes
    share = min(float(np.average(earlier, weights=contrast.sizes[:-1])), 1.0)
    reach = ndtri(_LEVEL) * np.sqrt(share * (1 - share) * (1 / m + 1 / n))
    if (count := len(earlier)) > 1:
        reach = max(reach, stdtrit(count - 1, _LEVEL) * earlier.std(ddof=1) * np.sqrt(1 + 1 / count))
    return share, max(share - float(reach), 0.0), min(share + float(reach), (1 + share) / 2)
