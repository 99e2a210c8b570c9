"""Who was hit hardest: what each value of the label columns has kept."""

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

_Z = 3.0
"""Groups are ranked by the highest rate that their counts allow, at so many standard errors. Among a few hundred small
groups, one is then seldom first by chance."""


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
    return tuple(sorted(found, key=_highest_rate))


def _unlikely(trials: Sequence[Cells], label: int, alpha: float) -> Iterator[Any]:
    """The values that have kept fewer rows than chance explains."""
    for cells in trials:
        values, rows = cells.patterns.by_value(label, cells.everything)
        p_values = few_kept(rows, kept_rate(rows.sum(axis=1))) * len(values) * len(trials)
        yield from (values[n] for n in np.flatnonzero(p_values < alpha))


def _highest_rate(group: Group) -> tuple[bool, float, int]:
    """The upper end of Wilson's interval, with the groups that were hit before the others."""
    share, pull = group.kept_share, _Z**2 / group.rows
    end = (share + pull / 2 + (pull * share * (1 - share) + pull**2 / 4) ** 0.5) / (1 + pull)
    return not group.hit, round(end, 12), -group.rows


def _plain(value: Any) -> Any:
    """The same on every engine, and after a round trip through JSON."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float | None) else label_text(value)
