"""What the results of the history check and the upstream check take from their reference and their options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Change
from selbias_checks.storage import shown


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What is known of the reference besides its batches."""

    digest: str = ""
    named: Sequence[str] = ()
    """Columns that the user asked to have watched."""
    changes: Sequence[Change] = ()
    notes: Sequence[str] = ()


def history_notes(batches: int) -> tuple[str, ...]:
    note = "With one earlier batch, drift could not be learned. Three or more give fewer false alarms."
    return (note,) if batches == 1 else ()


def recorded(options: BaselineOptions) -> dict[str, Any]:
    """The options for a result, with no password in a URL."""
    given = options.to_dict()
    return given | {name: shown(given[name]) for name in ("baseline", "upstream") if given[name]}
