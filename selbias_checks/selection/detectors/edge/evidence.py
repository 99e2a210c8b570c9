"""Two questions about an edge: could chance have made it, and is it more marked than ordinary tables' edges?

The constants were set on simulated shapes and on public tables, with and without cuts; docs/benchmarks.md has the
error rates that they give.
"""

import math

from selbias_checks.selection.detectors.edge.sharpness import window_rows

_COST_PER_DIRECTION = 3.0
"""What the search gains by chance, in log-likelihood, for each column after the first."""
_FULL_GHOST_SHARE = 0.04
"""An edge with a smaller share of ghosts behind it is largely explained by the columns' own shapes."""


def surprise(sharpness: float, *, strays: int, ghosts: float | None, columns: int, width: int) -> float:
    """Minus the log of the p-value of an edge on `columns` of the table's `width` columns, for the whole search.

    An edge on several columns must be both sharp and empty behind, so each lends the other only so much.
    """
    if ghosts is None:
        # The widest window alone holds 1.6 times the pooled evidence of a cut.
        return 1.25 * sharpness - math.log(2 * width)
    vacancy = 0.0 if ghosts <= strays else ghosts - strays - (strays * math.log(ghosts / strays) if strays else 0.0)
    search = math.log(math.comb(width, columns)) + _COST_PER_DIRECTION * (columns - 1)
    return min(vacancy - 2 + min(0.3 * sharpness, vacancy / 2), sharpness + min(vacancy / 2, sharpness)) - search


def prominence(
    sharpness: float, *, rows: int, strays: int, ghosts: float | None, clumping: float, lost: float
) -> float:
    """The sharpness over the least that counts; 1 is the threshold.

    Rows of real tables are not independent draws from smooth shapes, so with enough of them some natural edge is
    always significant. The threshold therefore grows with the window, and strays and clumps count against an edge.
    """
    window = window_rows(rows)
    marked = sharpness / (1 + 40 * strays / window) / (1 + 0.33 * max(clumping - 0.5, 0))
    if ghosts is None:
        return marked / (3.3 + 0.027 * window)
    if lost > 0.7:
        marked *= 0.6  # Rows crowd against a line like this when one column is computed from the others.
    return marked * min(1, ghosts / rows / _FULL_GHOST_SHARE) / (3.15 + 0.0126 * window)
