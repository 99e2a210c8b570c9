"""The history check, replayed over a table's past batches."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError
from selbias_checks.new_selection.history.advice import advice
from selbias_checks.new_selection.history.own import read_history
from selbias_checks.new_selection.options import MAX_REPLAYED, REPLAYED, BaselineOptions
from selbias_checks.new_selection.result import BacktestResult, BaselineResult
from selbias_checks.new_selection.verdict import recorded
from selbias_checks.regions.base import Region
from selbias_checks.tables.sources import as_table

_FEWEST_EARLIER = 7
"""Where the table is long enough, the replay begins after so many batches. The check is switched on no sooner."""


def backtest(
    table: Any,
    *,
    batch_by: str,
    every: str | None = None,
    lookback: int = BaselineOptions.lookback,
    batch: Any = None,
    delay: str | datetime.timedelta | None = None,
    timezone: str | None = None,
    stored_timezone: str | None = None,
    holidays: str | datetime.date | Sequence[str | datetime.date] = (),
    recheck: int = BaselineOptions.recheck,
    last: int = REPLAYED,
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
    progress: Callable[[int, int, BaselineResult], None] | None = None,
) -> BacktestResult:
    """Show how often `detect_new_selection_bias` would have stopped a table's past batches, and for what.

    Args:
        table: A frame, the path of a file, or what `open_table` gives. It is counted and sampled once.
        batch_by: The column that splits it into batches.
        every: "hour", "day", "week" or "month". Without it, each value of the column is a batch.
        lookback: How many earlier batches each is judged by.
        batch: The newest batch to replay. By default, the table's newest.
        delay: With `batch="last_complete"`, how long after a period's end its rows are all there, such as "6 hours".
        timezone: Where a day begins, for times with a zone.
        stored_timezone: The zone of times that are stored without one, such as "UTC".
        holidays: Days on which a batch may be small or empty: country codes such as "US" or "GB-ENG", and dates.
        recheck: How many earlier batches must be whole too.
        last: How many batches to replay, at most 400.
        volume: Whether a batch with far too few rows fails.
        known_regions: Kinds of row whose loss is intended.
        exclude: Columns to leave out.
        max_loss: The most that a label or the whole batch may lose, as a share of what was expected.
        min_lost_fraction: The smallest share of the rows whose loss fails a batch.
        alpha: The significance level for each batch.
        max_rows: The size of each judged batch's sample.
        examples: Whether the result quotes keys, texts and other values that no rule needs.
        on_inconclusive: "fail" or "pass": whether an inconclusive batch counts as stopped.
        seed: The same seed gives the same result.
        progress: Called after each batch with the number done, the number in all, and its result.

    Returns:
        Each batch's result, the alarms among them, and advice on options that would have spared some.

    >>> import pandas as pd
    >>> sales = pd.DataFrame([(day, shop) for day in range(10) for shop in "AB" * 200], columns=["day", "shop"])
    >>> replay = backtest(sales.query("day != 8 or shop != 'B'"), batch_by="day")
    >>> [(result.batch, result.verdict) for result in replay.batches]
    [('7', 'pass'), ('8', 'fail'), ('9', 'pass')]
    """
    given = {name: value for name, value in locals().items() if name not in ("table", "last", "progress")}
    return backtest_with_options(table, BaselineOptions.create(given), last, progress)


def backtest_with_options(
    source: Any,
    options: BaselineOptions,
    last: int = REPLAYED,
    progress: Callable[[int, int, BaselineResult], None] | None = None,
) -> BacktestResult:
    if options.batch_by is None:
        raise InputError("A backtest needs `batch_by`.")
    try:
        last = o.whole_number(1, MAX_REPLAYED)(last)
    except o.Expected as allowed:
        raise InputError(f"last must be {allowed}; got {last!r}.") from None
    history = read_history(as_table(source), options, last)
    if (count := len(history.batches)) < 2:
        raise InputError(f"Under two batches of {options.batch_by!r} have rows, so there is nothing to replay.")
    first = max(count - last, min(_FEWEST_EARLIER, options.lookback, count - 1))
    alone = {n: history.judge(n) for n in range(max(first - options.recheck, 1), first)}
    results = []
    for n in range(first, count):
        alone[n] = history.judge(n)
        results.append(history.with_rechecked(alone[n], [alone[m] for m in range(max(n - options.recheck, 1), n)]))
        if progress:
            progress(len(results), count - first, results[-1])
    replay = BacktestResult(options=recorded(options), batches=tuple(results))
    return replace(replay, advice=advice(replay.alarms, options))
