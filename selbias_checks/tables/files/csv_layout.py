"""Where the table lies in a delimited text file: its separator, its header, and a row of totals."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Final

from selbias_checks.errors import InputError

HEAD_LINES = 200
"""How many lines `find_layout` needs."""

# The comma is last because it also appears inside the numbers and names of files that use the others.
_DELIMITERS = ("\t", ";", "|", ",")
_QUOTES = {"double": '"', "single": "'", "none": ""}
_MOST_TITLE_ROWS = 20
"""Of two or more cells. An instrument's block of settings is seldom longer."""
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

_Row = tuple[int, list[str]]
"""The number of the line on which a row ends, and its cells."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quote: str
    """Empty if cells are never quoted."""
    names: list[str]
    header_line: int
    """Counted from 1. The rows start on the next line."""
    has_titles: bool


def find_layout(lines: Sequence[str], delimiter: str | None, skip_rows: int | None, quoting: str | None) -> Layout:
    """Of the separators that split most lines evenly, take the one whose header comes first."""
    quote = _QUOTES[quoting or "double"]
    tables = {each: _rows(lines, each, quote, skip_rows or 0) for each in ([delimiter] if delimiter else _DELIMITERS)}
    if not all(tables.values()):
        raise InputError("The file has no header row: it is empty, or `skip_rows` skips all of it.")
    split = {each: rows for each, rows in tables.items() if _usual_width(rows) > 1}
    if not split:
        # One column, unless the first line says otherwise; the reader then names the line that falls short.
        widest = max(reversed(tables), key=lambda each: len(tables[each][0][1]))
        split = {widest: tables[widest]}
    headers = {each: rows[0] if skip_rows is not None else _header(rows) for each, rows in split.items()}
    chosen = min(headers, key=lambda each: headers[each][0])
    line, names = headers[chosen]
    if skip_rows is None and _looks_like_data(names):
        raise InputError(
            f"Line {line} should name the columns, and holds numbers ({chosen.join(names)[:60]!r}). Add a header row, "
            f"give the separator with `delimiter`, or pass `skip_rows={line - 1}` if these are the names."
        )
    above = [row for row in tables[chosen] if row[0] < line]
    if skip_rows is None and _holds_a_table(above, names):
        raise InputError(
            f"Line {line} looks like the header, but the {len(above)} rows above it look like another table, with "
            f"other columns. Give each a file of its own, or pass `skip_rows={line - 1}` to leave those rows out."
        )
    return Layout(chosen, quote, names, line, bool(above))


def is_total_row(cells: Sequence[str]) -> bool:
    """Whether the only text in a row is a word such as "Total"."""
    words = [cell for cell in map(str.strip, cells) if any(map(str.isalpha, cell)) and not _NUMBER.fullmatch(cell)]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def _rows(lines: Sequence[str], delimiter: str, quote: str, skip: int) -> list[_Row]:
    quoting: Final = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    reader = csv.reader(
        lines[skip:], delimiter=delimiter, quotechar=quote or None, quoting=quoting, skipinitialspace=True
    )
    rows = []
    # The reader's limit on a cell's length is the whole process's to set. The rows above such a cell are enough.
    with suppress(csv.Error):
        for row in reader:
            rows.append((skip + reader.line_num, [cell.strip() for cell in row]))
    if len(rows) > 1 and rows[-1][0] - rows[-2][0] > 1:
        rows.pop()  # Its quote may be closed only past these lines, or never.
    return [row for row in rows if any(row[1])]


def _holds_a_table(above: list[_Row], names: list[str]) -> bool:
    """Whether rows that would be skipped as titles are data: under some of the same names, or many, or all numbers."""
    rows = [[cell for cell in cells if cell] for _, cells in above if not cells[0].startswith("#")]
    shared = {name.casefold() for name in names}
    under_header = any(all(cell.casefold() in shared for cell in row) and len(row) > 1 for row in rows[:-1])
    numeric = sum(2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row) > len(row) for row in rows)
    return under_header or numeric > 1 or sum(len(row) > 1 for row in rows) > _MOST_TITLE_ROWS


def _usual_width(rows: list[_Row]) -> int:
    """The commonest number of cells, among the later rows, which are past any title."""
    return Counter(len(cells) for _, cells in rows[len(rows) // 2 :]).most_common(1)[0][0]


def _header(rows: list[_Row]) -> _Row:
    """Titles leave columns blank, so the header is the wordiest row up to the first that fills them all."""
    width = _usual_width(rows)
    body = [cells for _, cells in rows[len(rows) // 2 :] if len(cells) == width]
    rows = [(line, cells) for line, cells in rows if len(cells) == width or not cells[0].startswith("#")]
    # The first column is exempt: an exported index has no name.
    used = [i for i in range(min(1, width - 1), width) if any(cells[i] for cells in body)]
    full = next((n for n, (_, cells) in enumerate(rows) if all(i < len(cells) and cells[i] for i in used)), 0)
    return max(reversed(rows[: full + 1]), key=lambda row: sum(-1 if _NUMBER.fullmatch(c) else 1 for c in row[1] if c))


def _looks_like_data(names: list[str]) -> bool:
    """Mostly numbers, and not a run such as 0, 1, 2 or 2023, 2024."""
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    is_run = all(map(str.isdecimal, numbers)) and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
    return 2 * len(numbers) >= len(names) and not is_run
