"""A finding, whichever test made it, and how many rows it has lost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from selbias_checks.new_selection.comparison import Comparison
from selbias_checks.new_selection.result import Loss, LossKind
from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import Floats
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.regions.base import Region, resolved
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import ALWAYS, Filter, all_of

LEVEL = 0.95
"""One end of a 90% interval."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Found:
    """All shares are of a batch's whole number of rows."""

    kind: LossKind
    region: Region | None
    mask: Mask
    """Its sampled rows."""
    shares: Floats
    """In each earlier batch and then in the table."""
    expected: float
    """The share that the table should have had."""
    new: tuple[float, float]
    """The expected and found share of those of its rows that no earlier finding or known region holds."""
    p_value: float
    exact: bool = False
    """Whether `shares` were counted, not sampled."""
    usual: Floats | None = None
    """The share that each earlier batch should have had, if that is not `expected`."""
    sound: Mask | None = None
    """The earlier batches that show how much the share varies, if not all do."""
    since: str | None = None
    description: str = ""
    profiles: tuple[Profile, ...] = ()


def found_by_search(proposal: Proposal, p_value: float, comparison: Comparison, out: Mask) -> Found:
    """`out` marks the rows of known regions and earlier findings."""
    mask, earlier = proposal.mask, ~comparison.current
    return Found(
        kind="region",
        region=proposal.region(),
        mask=mask,
        shares=comparison.shares(mask),
        expected=float(mask[earlier].mean()),
        new=(float((mask & ~out)[earlier].mean()), float(comparison.shares(mask & ~out)[-1])),
        p_value=p_value,
    )


def count_rows(
    found: Sequence[Found], comparison: Comparison, table: Table | None, batch: Filter = ALWAYS
) -> list[int]:
    """Each finding's rows in the whole batch: counted in `table`, or without one estimated from the sample."""
    current = comparison.batches[-1]
    rows = [round(one.shares[-1] * current.rows_seen) for one in found]
    regions = {n: one.region for n, one in enumerate(found) if one.region and not one.exact}
    if table is not None and current.rows_kept < current.rows_seen:
        counts = table.count([all_of(batch, resolved(region.filter(), table)) for region in regions.values()])
        for n, count in zip(regions, counts, strict=True):
            rows[n] = count
    return rows


def measure(
    found: Sequence[Found], counts: Sequence[int], comparison: Comparison, known: Mask
) -> tuple[list[Loss], tuple[int, int]]:
    """A loss for each finding, and the interval of the rows that they have lost together.

    Rows outside every finding and known region are taken to be all there. If they should be the share 1 - P of the
    table and are 1 - Q, the table should be (1 - Q) / (1 - P) times as large as it is.
    """
    rows, sampled = comparison.rows[-1], np.count_nonzero(~comparison.current)
    total, total_found = np.sum([(0.0, 0.0), *(one.new for one in found)], axis=0)
    rest, rest_found = 1 - known[~comparison.current].mean(), 1 - comparison.shares(known)[-1] - total_found

    def lost_rows(expected: float, observed: float, reach: float) -> int:
        """With the expected share off by `reach`."""
        reach = float(np.clip(reach, -expected, max(rest - total, 0) / 2))
        growth = rest_found / max(rest - total - reach, 1 / sampled)
        return max(0, round(rows * (growth * (expected + reach) - observed)))

    losses, reaches = [], [_reach(one, comparison) for one in found]
    for one, count, reach in zip(found, counts, reaches, strict=True):
        lost = lost_rows(*one.new, 0)
        earlier = np.round(one.shares[:-1] * comparison.rows[:-1])
        usual = np.full(len(earlier), one.expected) if one.usual is None else one.usual
        # Had each batch's other rows been all there.
        should = np.where(usual < 1, (comparison.rows[:-1] - earlier) * usual / np.maximum(1 - usual, 1e-9), earlier)
        loss = Loss(
            region=one.region,
            kind=one.kind,
            expected_share=one.expected,
            observed_share=count / max(rows, 1),
            shares=() if one.kind == "gap" else tuple(one.shares[:-1].tolist()),
            rows_found=count,
            rows_lost=lost,
            rows_lost_interval=(lost_rows(*one.new, -reach), lost_rows(*one.new, reach)),
            p_value=one.p_value,
            description=one.description,
            since=one.since,
            counts=(*map(int, earlier), count),
            expected_counts=(*map(round, should.tolist()), count + lost),
        )
        losses.append(loss)
    reach = float(np.hypot.reduce([0, *reaches]))
    return losses, (lost_rows(total, total_found, -reach), lost_rows(total, total_found, reach))


def _reach(one: Found, comparison: Comparison) -> float:
    """Half the interval of the expected share: by sampling, or by the batches' spread if wider."""
    m, n = float((~comparison.current).sum()), float(comparison.current.sum())
    if one.exact:
        m, n = comparison.rows[:-1].sum(), comparison.rows[-1]
    share = min(one.new[0], 1.0)
    sampling = ndtri(LEVEL) * np.sqrt(share * (1 - share) * (1 / m + 1 / max(n, 1)))
    earlier = one.shares[:-1] if one.sound is None else one.shares[:-1][one.sound]
    return max(float(sampling), spread(earlier) * share / max(one.expected, 1e-9))


def spread(earlier: Floats) -> float:
    """Half of a t interval for the next of these values."""
    if (count := len(earlier)) < 2:
        return 0.0
    return float(stdtrit(count - 1, LEVEL) * earlier.std(ddof=1) * np.sqrt(1 + 1 / count))
