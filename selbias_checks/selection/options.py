"""The options of the selection-bias check."""

from dataclasses import dataclass
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError
from selbias_checks.regions import known

DETECTORS = ("edge", "gap", "exp", "inv")
"""In the order that `auto` runs them: each is told what those before it found. Each name is also a `method`."""
MAX_COLUMNS = 1000
"""The sample of so many takes 80 MB, and several copies of it are made."""


def _columns(value: Any) -> tuple[str, ...]:
    names = o.column_names(value)
    if not names:
        raise o.Expected("at least one column name, or None for every numeric column")
    check_column_count(len(names))
    return names


def check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"There are more than {MAX_COLUMNS:,} columns to examine, which is the limit. "
            "Name in `columns` those that a rule could use."
        )


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(o.Options):
    columns: tuple[str, ...] | None = o.option(
        o.optional(_columns), "Columns of numbers or dates to examine. By default, all that are measurements.", None
    )
    exclude: tuple[str, ...] = o.option(
        lambda value: () if value is None else o.column_names(value), "Columns to leave out.", ()
    )
    method: str = o.option(
        o.Choice(("auto", *DETECTORS)),
        "auto fails only on what ordinary shapes do not explain; exp assumes a family, inv a symmetry; "
        "edge seeks sharp boundaries, gap empty bands.",
        "auto",
    )
    sensitivity: str = o.option(
        o.Choice(("gate", "audit")), "An audit also fails on the borderline boundaries that a gate only notes.", "gate"
    )
    alpha: float = o.option(o.fraction(), "Significance level for the whole search.", 0.01)
    known_boundaries: tuple[str, ...] = o.option(
        known.known_boundaries, 'Rules that are accepted, such as "age >= 18".', ()
    )
    group_by: tuple[str, ...] = o.group_by_option("Columns whose values split the table into segments, each tested.")
    min_lost_fraction: float = o.option(
        o.fraction(zero=True), "Smallest estimated share of lost rows that fails the check.", 0.02
    )
    family: str = o.option(o.Choice(("gaussian", "gamma", "poisson")), "The population that exp assumes.", "gaussian")
    max_rows: int = o.option(
        o.whole_number(100, 1_000_000), "A larger table or segment is fitted on a uniform sample of this size.", 10_000
    )
    on_inconclusive: str = o.on_inconclusive_option()
    seed: int = o.seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.family != "gaussian" and self.method != "exp":
            raise InputError(f'family={self.family!r} needs method="exp"; got method={self.method!r}.')
        if both := sorted(set(self.columns or ()) & set(self.group_by)):
            raise InputError(f"{both[0]!r} is in both columns and group_by. Keep it in one.")
