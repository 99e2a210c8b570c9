"""`detect_new_selection_bias`: a table against its own history, a stored baseline or the upstream table."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.new_selection.against_baseline import against_baseline
from selbias_checks.new_selection.baseline.stored import Baseline, sample_upstream
from selbias_checks.new_selection.batch import folded
from selbias_checks.new_selection.history.own import read_history
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.new_selection.upstream.keyed import compare_by_key
from selbias_checks.regions.base import Region
from selbias_checks.results import Progress
from selbias_checks.tables.base import Table
from selbias_checks.tables.key_marks import about
from selbias_checks.tables.sources import as_table


def detect_new_selection_bias(
    table: Any,
    baseline: Baseline | str | os.PathLike[str] | None = None,
    *,
    batch_by: str | None = None,
    every: str | None = None,
    lookback: int = BaselineOptions.lookback,
    batch: Any = None,
    delay: str | datetime.timedelta | None = None,
    timezone: str | None = None,
    stored_timezone: str | None = None,
    holidays: str | datetime.date | Sequence[str | datetime.date] = (),
    recheck: int = BaselineOptions.recheck,
    upstream: Any = None,
    key: str | Sequence[str] | Mapping[str, str] | None = None,
    split_by: str | Sequence[str] = (),
    group_by: str | Sequence[str] = (),
    volume: bool = BaselineOptions.volume,
    known_regions: Sequence[str | Region] = (),
    exclude: Sequence[str] = (),
    max_loss: float = BaselineOptions.max_loss,
    min_lost_fraction: float | None = None,
    alpha: float = BaselineOptions.alpha,
    max_rows: int = BaselineOptions.max_rows,
    examples: bool = BaselineOptions.examples,
    on_inconclusive: str = BaselineOptions.on_inconclusive,
    seed: int = BaselineOptions.seed,
) -> BaselineResult:
    """Name the kinds of row that a table lacks. Give one of `baseline`, `batch_by` and `upstream`.

    Args:
        table: A pandas, Polars, Arrow or Spark frame, the path of a file, or what `open_table` gives.
        baseline: What `learn_baseline` returned, or the path of its file.
        batch_by: A column that splits the table into batches, of which one is judged by those before it.
        every: "hour", "day", "week" from Monday, or "month". Without it, each value of the column is a batch.
        lookback: How many earlier batches to learn from.
        batch: The batch to judge, such as "2025-03-04", or "last_complete" to go by the clock. By default, the newest.
        delay: With `batch="last_complete"`, how long after a period's end its rows are all there, such as "6 hours".
        timezone: Where a day begins, for times with a zone. By default, in the column's own zone, or else in UTC.
        stored_timezone: The zone of times that are stored without one, such as "UTC".
        holidays: Days on which a batch may be small or empty: country codes such as "US" or "GB-ENG", and dates.
        recheck: How many earlier batches must be whole too.
        upstream: The table that this one was made from, or its path.
        key: The column or columns that identify a row in both, or a mapping from the table's names to the upstream
            table's. Without it, their distributions are compared.
        split_by: With `key`, the columns whose groups a split kept or dropped whole, such as "customer".
        group_by: With `key`, fail if a value of one of these columns keeps under four fifths of the overall share of
            rows, whether or not the rules that took them are accepted.
        volume: Whether a batch with far too few rows fails. Turn it off if you check a sample of each batch.
        known_regions: Kinds of row whose loss is intended, as rules or as the regions of an earlier result. With
            `key`, "bad = false keeps 30%" accepts a rate, and the region is still watched.
        exclude: Columns to leave out of this check.
        max_loss: The most that a label or the whole batch may lose, as a share of what was expected. Against
            `upstream`, the most that may be dropped evenly, beyond what is accepted.
        min_lost_fraction: The smallest share of the rows whose loss fails the check. By default 0.02, and any share
            for a label that is gone, or against `upstream` for any region that is.
        alpha: The significance level for the whole search.
        max_rows: A larger table is searched on a uniform sample of this size. Regions are counted on all of it.
        examples: Whether the result quotes keys, texts and other values that no rule needs.
        on_inconclusive: "fail" or "pass": what `passed` makes of an inconclusive verdict.
        seed: The same seed gives the same result.

    Returns:
        A `BaselineResult`, with the `verdict`, its `reason`, and the `regions` that are missing with their `losses`.

    >>> import pandas as pd
    >>> flights = pd.DataFrame({"origin": ["EWR", "JFK", "LGA"] * 800, "day": sorted([1, 2, 3, 4] * 600)})
    >>> detect_new_selection_bias(flights.query("day < 4 or origin != 'JFK'"), batch_by="day").reason
    "Batch 4 has 400 rows, where about 600 are usual. Rows with origin = 'JFK' are missing: 0 came, of about 200."
    """
    given = {name: value for name, value in locals().items() if name != "table"}
    if not isinstance(baseline, Baseline | str | os.PathLike | None):
        raise InputError(
            f"baseline must be what learn_baseline returns, or a path; got {type(baseline).__name__}. "
            "Give the table that this one was made from as `upstream`."
        )
    reference = None
    if isinstance(baseline, Baseline):
        if batch_by is not None or upstream is not None:
            raise InputError("A table is compared with one reference. Give baseline, batch_by or upstream.")
        reference, given["baseline"] = baseline, None
    elif not isinstance(upstream, str | os.PathLike | None):
        reference, given["upstream"] = (
            upstream,
            getattr(upstream, "source", None) if isinstance(upstream, Table) else None,
        )
        given["upstream"] = given["upstream"] or "the upstream table"
    return compare_with_options(table, reference, BaselineOptions.create(given))


def compare_with_options(
    source: Any, reference: Any, options: BaselineOptions, progress: Progress | None = None
) -> BaselineResult:
    """`reference` is a `Baseline` or the upstream table. If it is None, the options name one."""
    announce = progress or (lambda step: None)
    if options.batch_by is not None:
        announce("Counting the batches")
        history = read_history(as_table(source), options)
        announce("Searching for missing rows")
        return history.result()
    if reference is None:
        if options.baseline is None and options.upstream is None:
            raise InputError("Say what to compare the table with: `baseline`, `batch_by` or `upstream`.")
        reference = options.upstream if options.baseline is None else Baseline.load(options.baseline)
    if isinstance(reference, Baseline):
        return against_baseline(as_table(source), reference, options, announce)
    options.refuse_batch_options()
    with about("upstream table"):
        upstream = as_table(reference)
    with about("table"):
        table = as_table(source, options.key or None)
    if options.key:
        return compare_by_key(table, upstream, options, announce)
    announce("Sampling the upstream table")
    excluded = [name for name in options.exclude if folded(name) in map(folded, upstream.kinds)]
    with about("upstream table"):
        baseline = sample_upstream(upstream, excluded, options.seed)
    return against_baseline(table, baseline, options, announce)
