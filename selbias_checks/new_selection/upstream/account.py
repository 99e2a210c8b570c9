"""Which rule each lost row is credited to, and which rules fail the check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Loss
from selbias_checks.new_selection.search.conditions import MAX_LISTED
from selbias_checks.new_selection.search.contrast import Counts
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.new_selection.upstream.marked import WHOLE, Rule, excess
from selbias_checks.new_selection.upstream.rates import Cells
from selbias_checks.regions.base import Region
from selbias_checks.regions.rounding import with_digits
from selbias_checks.regions.writing import write_value
from selbias_checks.tables import filters as f
from selbias_checks.wording import listed

_REMAINDER = 0.02
"""A limit is placed on a sample, and misses a few rows. A rule that adds only this share to others on its columns
holds those rows, and is no step of its own."""

_ROUNDING = 0.05
"""How far a rate may be moved to print it with one digit: half of the leeway that it gets once it is accepted."""

_WORDS_SHOWN = 8
"""Enough to recognise a topic, on one line."""


@dataclass(frozen=True, eq=False)
class Entry:
    loss: Loss
    rule: Rule
    fails: bool
    cells: Mask | None = None
    """Those that are credited to it."""
    remark: str = ""


def settle(rules: Sequence[Rule], cells: Cells, options: BaselineOptions) -> list[Entry]:
    """An entry for each rule that has lost rows of its own. `cells` has a filter for each rule."""
    patterns, totals = cells.patterns, cells.totals
    material, usual = options.material_fraction * totals.sum(), cells.level(cells.rest) or 1.0
    entries, rates = [], cells.rates
    # An outer step's rate is needed to tell that of a step inside it.
    for rule, inside, own in reversed(list(_credited(rules, cells))):
        rows, lost = patterns.count(inside & cells.watched), patterns.count(own)[0]
        if round(lost) <= 0:
            continue
        keeps = (cells.level(own, rates) or 0.0) / usual
        thinned = keeps > WHOLE or (rule.thinned and keeps > 0)
        rates = rates * np.where(inside & thinned, keeps, 1)
        any_size = options.min_lost_fraction is None and keeps <= WHOLE and not _is_remainder(rule, own, rules, cells)
        fails = any_size or excess(patterns.count(own) if thinned else rows, keeps) >= material
        entries.append(Entry(loss_of(rule, rows, lost, totals, keeps if thinned else None), rule, bool(fails), own))
    return entries[::-1]


def _credited(rules: Sequence[Rule], cells: Cells) -> Iterator[tuple[Rule, Mask, Mask]]:
    """Each rule with its cells, and those of them that no earlier rule holds.

    Filters come first, from the largest, since their rows were lost whatever else happened. Thinned regions follow from
    the smallest, so that a step inside another keeps its size.
    """
    left, waiting = cells.watched, dict(zip(rules, cells.of_rules, strict=True))

    def turn(rule: Rule) -> tuple[bool, float]:
        lost = cells.patterns.count(waiting[rule] & left)[0]
        return rule.thinned, lost if rule.thinned else -lost

    while waiting:
        inside = waiting.pop(rule := min(waiting, key=turn))
        yield rule, inside, inside & left
        left = left & ~inside


def _is_remainder(rule: Rule, own: Mask, rules: Sequence[Rule], cells: Cells) -> bool:
    columns, inside = set(rule.where.columns), cells.of_rules[list(rules).index(rule)]
    wheres = [*(f.NEVER if one.rate else one.where for one in cells.known), *(other.where for other in rules)]
    regions = zip(wheres, cells.patterns.meets, strict=True)
    beside = [mask for where, mask in regions if where is not rule.where and columns & set(where.columns)]
    has_limit = any(isinstance(leaf, f.Compare) for leaf in f.leaves(rule.where))
    covered = cells.patterns.count(inside & ~own & cells.any_of(beside))[0]
    return has_limit and bool(cells.patterns.count(own)[0] < _REMAINDER * covered)


def loss_of(rule: Rule, rows: Counts, lost: float, totals: Counts, keeps: float | None) -> Loss:
    """`rows` and `totals` are the lost and the kept rows of its region and of all, and `lost` those credited to it."""
    share = float(rows.sum() / totals.sum())
    if keeps:
        short = with_digits(keeps, 1)
        keeps = min(short if abs(short - keeps) <= _ROUNDING * keeps else with_digits(keeps, 2), 1.0)
    return Loss(
        region=Region(rule.where),
        expected_share=share,
        observed_share=float(rows[1] / max(totals[1], 1)),
        shares=(share,),
        rows_found=round(rows[1]),
        rows_lost=round(lost),
        rows_lost_interval=(round(lost), round(lost)),
        p_value=rule.p_value,
        keeps=keeps or None,
        **_described(rule.where),
    )


def _described(where: f.Filter) -> dict[str, Any]:
    """A loss's kind, and a few words where its rule is a long list."""
    match where:
        case f.HasWords(text, words, negated) if words[_WORDS_SHOWN:]:
            shown = f"{'none' if negated else 'any'} of the words {listed(map(repr, words), _WORDS_SHOWN)}"
            return {"kind": "words", "description": f"{shown} in {write_value(text)}"}
        case f.HasWords():
            return {"kind": "words"}
        case f.OneOf(column, values) if values[MAX_LISTED:]:
            return {"kind": "keys", "description": f"one of {len(values):,} values of {write_value(column)}"}
        case f.OneOf() | f.NoneOf():
            return {"kind": "label"}
    return {}
