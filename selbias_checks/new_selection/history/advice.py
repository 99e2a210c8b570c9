"""What a backtest's alarms have in common, and which option would have spared how many of them."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from selbias_checks.new_selection.history.forecast import GONE
from selbias_checks.new_selection.history.holidays import of_country
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Advice, BaselineResult, Loss

_COUNTRIES = ("US", "GB-ENG", "DE", "FR", "ES", "IT", "NL", "PL", "SE", "CA", "MX", "BR", "AU", "JP", "IN")
"""Tried where no holidays are declared. Among all countries, some calendar would fit any alarms by chance."""

_LIMITS = (0.6, 0.7, 0.8)
"""Values of `max_loss` to try. A higher one would let through what is all but gone."""

_MAX_ADVICE = 5

Spares = Callable[[BaselineResult, Loss], bool]


def advice(alarms: Sequence[BaselineResult], options: BaselineOptions) -> tuple[Advice, ...]:
    """The changes that would each have done away with every finding of two alarms or more, the most useful first.

    The counts come from the findings. With a column left out, another may show the same rows, so they are upper bounds.
    """
    best: dict[tuple[str, ...], Advice] = {}
    for change, spares in _changes(alarms, options):
        spared = tuple(str(r.batch) for r in alarms if r.losses and all(spares(r, loss) for loss in r.losses))
        if len(spared) > 1 and not any(set(spared) <= set(other) for other in best):
            best[spared] = Advice(options=change, batches=spared)
    return tuple(sorted(best.values(), key=lambda each: -len(each.batches))[:_MAX_ADVICE])


def _changes(alarms: Sequence[BaselineResult], options: BaselineOptions) -> Iterator[tuple[dict[str, Any], Spares]]:
    """The narrowest first, since a wider one is offered only if it spares more."""
    if options.every in ("day", "hour") and not options.holidays and len(alarms) > 1:
        yield _holidays(alarms)
    losses = [loss for result in alarms for loss in result.losses if loss.kind in ("label", "keys", "region")]
    for rule in dict.fromkeys(loss.name for loss in losses if loss.name == str(loss.region)):
        yield {"known_regions": [*options.known_regions, rule]}, _with_rule(rule)
    for column in dict.fromkeys(name for loss in losses if loss.region for name in loss.region.columns):
        yield {"exclude": [*options.exclude, column]}, _in_column(column)
    if options.min_lost_fraction is None:
        yield {"min_lost_fraction": options.material_fraction}, _smaller_than(options.material_fraction)
    for limit in _LIMITS:
        yield {"max_loss": limit}, _within(limit)


def _holidays(alarms: Sequence[BaselineResult]) -> tuple[dict[str, Any], Spares]:
    days = {r.batch: datetime.date.fromisoformat(str(r.batch)[:10]) for r in alarms}
    years = range(min(days.values()).year, max(days.values()).year + 1)
    calendars = {code: of_country(code, years) for code in _COUNTRIES}
    code = max(calendars, key=lambda code: sum(day in calendars[code] for day in days.values()))

    def spares(result: BaselineResult, loss: Loss) -> bool:
        is_dead_source = loss.kind == "label" and loss.rows_found <= GONE * loss.rows_expected
        is_small = _smaller_than(BaselineOptions().material_fraction)(result, loss)
        return days[result.batch] in calendars[code] and (not is_dead_source or is_small)

    return {"holidays": [code]}, spares


def _with_rule(rule: str) -> Spares:
    return lambda _, loss: loss.name == rule


def _in_column(column: str) -> Spares:
    return lambda _, loss: loss.region is not None and column in loss.region.columns


def _smaller_than(share: float) -> Spares:
    return lambda result, loss: loss.rows_lost < share * (result.rows.seen + loss.rows_lost)


def _within(limit: float) -> Spares:
    return lambda _, loss: loss.kind != "keys" and loss.rows_lost <= limit * loss.rows_expected
