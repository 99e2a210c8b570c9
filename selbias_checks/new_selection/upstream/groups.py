"""Who was hit hardest: what each value of the label columns has kept."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from selbias_checks.new_selection.kept import Group
from selbias_checks.new_selection.search.features import Mask
from selbias_checks.new_selection.upstream.marked import TESTS, kept_rate
from selbias_checks.new_selection.upstream.privacy import is_public, looks_personal
from selbias_checks.new_selection.upstream.rates import FOUR_FIFTHS, Cells, few_kept
from selbias_checks.new_selection.upstream.sample import Label
from selbias_checks.tables.groups import label_text

_PRIOR_ROWS = 30
"""Groups are ranked as if each had so many more rows, kept at the overall rate. Three lost rows then count for little,
and three hundred in full."""


def groups_of(
    labels: Sequence[Label], cells: Cells, trials: Sequence[Cells], steps: Mapping[str, Mask], alpha: float, all_: bool
) -> tuple[Group, ...]:
    """The hardest hit first.

    Args:
        steps: The cells of each accepted region and rule, of which none is in two.
        all_: Whether to list values that may be personal.
    """
    totals, found = cells.totals, []
    for n, label in enumerate(labels, 1):
        if not label.listed:
            continue
        values, rows = cells.patterns.by_value(n, cells.everything)
        # The columns that gate share `alpha` among themselves, whatever other columns the table has.
        rivals = sum(other.gates == label.gates for other in labels)
        unlikely = set(_unlikely(trials, n, alpha / TESTS / rivals))
        by_step = [cells.patterns.by_value(n, own)[1][0] for own in steps.values()]
        largest = np.argmax([rows[0] - np.sum(by_step, axis=0), *by_step], axis=0)
        for value, own, step in zip(values, rows.T, largest, strict=True):
            hit = value in unlikely and kept_rate(own) < FOUR_FIFTHS * kept_rate(totals)
            shown = is_public(value, own.sum() / totals.sum()) or (hit and not looks_personal(value))
            if label.gates or (len(values) > 1 and (shown or all_)):
                found.append(
                    Group(
                        column=label.name,
                        value=_plain(value),
                        rows=int(own.sum()),
                        lost=int(own[0]),
                        kept_share=kept_rate(own),
                        hit=hit,
                        gates=label.gates,
                        rule=[None, *steps][step],
                    )
                )

    def rank(group: Group) -> tuple[bool, float]:
        return not group.hit, (group.rows - group.lost + _PRIOR_ROWS * kept_rate(totals)) / (group.rows + _PRIOR_ROWS)

    return tuple(sorted(found, key=rank))


def _unlikely(trials: Sequence[Cells], label: int, alpha: float) -> Iterator[Any]:
    """The values that have kept fewer rows than chance explains."""
    for cells in trials:
        values, rows = cells.patterns.by_value(label, cells.everything)
        p_values = few_kept(rows, kept_rate(rows.sum(axis=1))) * len(values) * len(trials)
        yield from (values[n] for n in np.flatnonzero(p_values < alpha))


def _plain(value: Any) -> Any:
    """The same on every engine, and after a round trip through JSON."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if math.isfinite(value) else label_text(value)
    return value if isinstance(value, str | int | None) else label_text(value)
