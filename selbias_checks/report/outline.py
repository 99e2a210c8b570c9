"""What a report says, apart from how it is shown, and how it writes numbers."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from selbias_checks.results import Result, RowCounts
from selbias_checks.rules_file import RULE_OPTIONS, printable_rule
from selbias_checks.wording import percent

MAX_TABLE_ROWS = 20
"""About a screenful."""


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Listing:
    """A table. Reports show its first `limit` rows."""

    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    brief: bool = True
    """Whether it belongs in a first look. If not, the terminal omits it and a page folds it."""
    record: bool = False
    """Whether a page shows it unfolded all the same, so that it is there in print."""
    limit: int = MAX_TABLE_ROWS

    @property
    def shown(self) -> Sequence[tuple[str, ...]]:
        return self.rows[: self.limit]

    @property
    def caption(self) -> str:
        if len(self.rows) > self.limit:
            return f"{self.title} (first {self.limit} of {len(self.rows):,})"
        return self.title


@dataclass(frozen=True)
class Step:
    """Something to do next, with the options that do it."""

    text: str
    options: dict[str, Any] = field(default_factory=dict)
    query: str = ""
    """SQL for the reader to run."""

    @property
    def as_keywords(self) -> str:
        return ", ".join(
            f"{name}={value if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)}"
            for name, value in self.options.items()
        )

    @property
    def as_flags(self) -> str:
        return " ".join(
            _flag(name, item)
            for name, value in self.options.items()
            for item in (value if isinstance(value, list) else [value])
        )


@dataclass(frozen=True, kw_only=True)
class Outline:
    title: str
    verdict: str
    headline: str
    """The verdict in a sentence or two."""
    figures: Sequence[str]
    """The few numbers that fit in a table's cell or an error message."""
    facts: Sequence[Fact]
    listings: Sequence[Listing]
    warnings: Sequence[str] = ()
    notes: Sequence[str]
    assumptions: Sequence[str]
    steps: Sequence[Step]


def _flag(option: str, value: Any) -> str:
    if value is True:
        return flag_name(option)
    return f"{flag_name(option)} {_shell_word(printable_rule(value) if option in RULE_OPTIONS else str(value))}"


def _shell_word(text: str) -> str:
    """In double quotes where they are safe and spare a rule's own single quotes their escapes."""
    return f'"{text}"' if "'" in text and not set(text) & set('"$`\\!') else shlex.quote(text)


def flag_name(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def verdict_word(result: Result) -> str:
    return "inconclusive (let through)" if result.verdict == "inconclusive" and result.passed else result.verdict


def percent_range(ends: tuple[float, float]) -> str:
    return f"{percent(ends[0])} to {percent(ends[1])}"


def probability(p: float) -> str:
    return "< 1e-12" if p < 1e-12 else f"{p:.2g}"


def rows_fact(rows: RowCounts) -> Fact:
    parts = [f"{rows.used:,} fitted"] if 0 < rows.used < rows.seen else []
    parts += [f"{rows.dropped:,} could not be used"] if rows.dropped else []
    return Fact("Rows", f"{rows.seen:,}", ", ".join(parts))
