"""The selection-bias check."""

from collections.abc import Hashable, Iterable
from typing import Any

from selbias_checks.regions.boundary import Boundary
from selbias_checks.results import Progress
from selbias_checks.selection.counting import with_exact_rows, with_rows_beyond
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.selection.result import SelectionResult
from selbias_checks.selection.survey import survey_table
from selbias_checks.selection.verdict import conclude
from selbias_checks.tables.sources import as_table

Columns = Hashable | Iterable[Hashable] | None


def detect_selection_bias(
    table: Any,
    columns: Columns = None,
    *,
    exclude: Columns = None,
    method: str = SelectionOptions.method,
    sensitivity: str = SelectionOptions.sensitivity,
    alpha: float = SelectionOptions.alpha,
    known_boundaries: Iterable[str | Boundary] = (),
    group_by: Columns = None,
    min_lost_fraction: float = SelectionOptions.min_lost_fraction,
    family: str = SelectionOptions.family,
    max_rows: int = SelectionOptions.max_rows,
    on_inconclusive: str = SelectionOptions.on_inconclusive,
    seed: int = SelectionOptions.seed,
    progress: Progress | None = None,
    **unknown: Any,
) -> SelectionResult:
    """Look, in one table, for a linear boundary behind which rows are missing.

    Args:
        table: A pandas, Polars, Arrow or Spark data frame. It is never changed.
        columns: Up to 1,000 columns of numbers or dates. By default, the numbers that are not identifiers, flags, or
            parts of a date or time.
        exclude: Columns to leave out.
        method: "auto" fails only on evidence that ordinary shapes do not explain. "exp" assumes that the population
            is of `family`, "inv" that it is symmetric; "edge" seeks only sharp boundaries, and "gap" only empty bands.
        sensitivity: "gate", or "audit" to fail also on the borderline boundaries that a gate only notes.
        alpha: The significance level for the whole search, over all detectors and segments.
        known_boundaries: Accepted rules, such as "age >= 18".
        group_by: Columns whose values split the table into segments, each tested.
        min_lost_fraction: The smallest estimated share of lost rows that fails the check.
        family: "gaussian", or with `method="exp"` also "gamma" or "poisson".
        max_rows: A larger table or segment is fitted on a uniform sample of this size.
        on_inconclusive: Whether an inconclusive verdict should "fail" or "pass" a gate; see `SelectionResult.passed`.
        seed: The same rows and seed give the same result, whatever the rows' order.
        progress: Called with a few words as each step starts.

    Returns:
        The verdict, with the boundaries that fail the table and all else that was found.

    Raises:
        InputError: For an unknown or unsuitable column, or a bad option.

    Example:
        >>> import numpy as np, pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> loans = pd.DataFrame({"fico": rng.normal(690, 50, 3000).round(), "dti": rng.gamma(6, 3, 3000)})
        >>> result = detect_selection_bias(loans[loans.fico >= 660])
        >>> result.verdict, str(result.boundary)
        ('fail', 'fico >= 660')

    Reference:
        Kaltenpoth and Vreeken, "Identifying Selection Bias from Observational Data", AAAI 2023.
    """
    given = {name: value for name, value in locals().items() if name in SelectionOptions.__dataclass_fields__}
    return run_selection(table, SelectionOptions.create(given | unknown), progress)


def run_selection(table: Any, options: SelectionOptions, progress: Progress | None = None) -> SelectionResult:
    """`detect_selection_bias` with its options already gathered."""
    survey = survey_table(as_table(table), options, progress)
    if progress:
        progress("Counting rows beyond the boundaries")
    survey = with_exact_rows(survey)
    return with_rows_beyond(conclude(survey, options), survey)
