"""What a result keeps for its plot. It loads no numerical library."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Shares of the reference's and the table's rows along one condition of the largest loss."""

    title: str
    among: str
    """The region's other conditions, which all these rows meet; empty if it has none."""
    labels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    """Of the bins, where there are no labels. Dates are in seconds since 1970."""
    dates: bool = False
    expected: tuple[float, ...]
    observed: tuple[float, ...]
    inside: tuple[bool, ...]
