"""A result as a short summary for a terminal."""

import re
import textwrap
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.report.words import describe
from selbias_checks.results import Result

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


def plain(text: str, style: str = "") -> Text:
    """Text that is shown as it is: neither Rich's markup nor a terminal's control codes act."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text), style)


def batch_line(result: BaselineResult) -> Text:
    """One batch of a backtest. Only a batch that is not a pass needs its reason."""
    verdict = (result.verdict.upper().ljust(max(map(len, _STYLES))), _STYLES[result.verdict])
    line = Text.assemble(plain(f"{result.batch}  "), verdict, f"{result.rows.seen:>11,} rows")
    if result.verdict != "pass":
        line.append(plain(f"  {result.reason}"))
    return line


def print_summary(result: Result, console: Console) -> None:
    outline = describe(result)
    console.print(Text.assemble((outline.verdict.upper(), _STYLES[result.verdict]), "  ", plain(outline.headline)))
    console.print()
    _print_pairs(
        console,
        (
            (fact.label, Text.assemble(plain(fact.value), plain(f"  ({fact.remark})" if fact.remark else "", "dim")))
            for fact in outline.facts
        ),
    )
    for listing in outline.listings:
        if listing.brief:
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for name in listing.header:
                table.add_column(name, overflow="fold")
            for row in listing.shown:
                table.add_row(*map(plain, row))
            console.print(plain(f"\n{listing.caption}", "bold"))
            console.print(Padding(table, (0, 2), expand=False))
    for title, sentences in (
        ("Warnings", outline.warnings),
        ("Notes", outline.notes),
        ("Assumptions", outline.assumptions),
    ):
        if sentences:
            console.print(plain(f"\n{title}", "bold"))
            _print_pairs(console, (("-", plain(sentence)) for sentence in sentences), gap=1)
    if outline.steps:
        console.print(plain("\nNext", "bold"))
    for step in outline.steps:
        _print_pairs(console, [("-", plain(step.text))], gap=1)
        if step.query:
            console.print(plain(textwrap.indent(step.query, " " * 6), "cyan"), soft_wrap=True)
        if step.options:
            # Left unwrapped, so that it can be pasted.
            console.print(plain(f"      {step.as_flags}", "cyan"), soft_wrap=True)


def _print_pairs(console: Console, pairs: Iterable[tuple[str, Text]], gap: int = 2) -> None:
    grid = Table.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in pairs:
        grid.add_row(f"  {label}", text)
    console.print(grid)
