"""Delimited text and JSON Lines. A file is parsed once, into a copy of the needed columns."""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa

from selbias_checks.errors import InputError
from selbias_checks.tables.files.cells import Cells
from selbias_checks.tables.files.csv_layout import HEAD_LINES, Layout, find_layout, is_total_row
from selbias_checks.tables.files.options import is_among
from selbias_checks.tables.files.paths import COMPRESSED
from selbias_checks.tables.files.scratch import Reading, Rows, file_list, identifier, literal, tidy_names
from selbias_checks.tables.types.columns import PROBE_ROWS

_LONGEST_ROW = 2_000_000
"""Bytes. DuckDB keeps a larger buffer for each file that it has open."""
_TAIL_BYTES = 65_536
"""Room for a row of totals, and the empty rows below it."""
_ROW_LIKE = 0.9
"""If this share of a cell's lines have as many cells as the header, they are rows."""
_INDEX_NAMES = ("unnamed_1", "Unnamed: 0")
"""What a header that pandas or R left blank is called here, and once pandas has read it and written it again."""
_PLAIN_JSON = ("BOOLEAN", "BIGINT", "DOUBLE")


def csv_rows(path: Path, reading: Reading) -> Rows:
    options = reading.options
    with _open_text(path, options.encoding) as lines:
        head = list(islice(lines, HEAD_LINES + (options.skip_rows or 0)))
        if any("\0" in line for line in head[:1]):
            raise UnicodeError
        layout = find_layout(head, options.delimiter, options.skip_rows, options.quote)
        if options.skip_rows is None and layout.has_titles:
            reading.tell(f"Took line {layout.header_line} as the header. If that is wrong, pass `skip_rows`.")
        # DuckDB counts the rows that it skips. Quotes may hold a line break, and some releases pass over blank lines.
        titles = head[: layout.header_line - 1]
        countable = all(line.strip() and not set(layout.quote) & set(line) for line in titles)
        if countable and _is_plain_file(path, options.encoding):
            # It also refuses mixed line ends and lines of spaces, which the copy is rid of.
            with suppress(duckdb.InvalidInputException):
                return _data_rows(path, layout, reading)
        copy = reading.work.new_file()
        _copy_rows(chain(head[layout.header_line :], lines), copy, layout)
    return replace(_data_rows(copy, layout, reading), source=path)


def _data_rows(path: Path, layout: Layout, reading: Reading) -> Rows:
    """Without empty rows, a row of totals, row numbers, and columns that have neither name nor value."""
    names = {f"c{i}": name for i, name in enumerate(tidy_names(layout.names))}
    unnamed = [cell for cell, name in zip(names, layout.names, strict=True) if not name]
    needed = {cell: name for cell, name in names.items() if reading.needs(name) or cell in unnamed}
    scan, lines = _scan(path, layout)
    last = _last_row(path, layout)
    has_total = is_total_row(last) and list(map(str.strip, last)) != layout.names
    reading.work.limit_memory(len(names))
    cells = Cells(needed, reading, layout.delimiter)
    source = cells.copy(scan, f"{lines} AS lines", has_total)
    if reading.options.quote is None:
        _check_quotes(source, reading)
    if has_total:
        reading.tell("Left out the last row, which holds totals.")
    for cell in unnamed:
        if not reading.work.fetch(f"SELECT 1 FROM {source} WHERE {cell} NOT NULL LIMIT 1"):
            del names[cell]
    if "c0" in needed and len(names) > 1 and _holds_row_numbers(names.get("c0", ""), source, reading):
        reading.tell(f"Left out the first column, {names.pop('c0')!r}, which holds row numbers.")
    values = cells.values(source)
    columns = ", ".join(f"{values.get(cell, 'NULL')} AS c{i}" for i, cell in enumerate(names))
    return Rows(f"SELECT {columns} FROM {source}", list(names.values()), path, cells.open_marks, cells.forms)


def _scan(path: Path, layout: Layout) -> tuple[str, str]:
    """SQL for the rows that hold something, as text, and for the `lines` of such a row that `_check_quotes` needs."""
    cells = [f"c{i}" for i in range(len(layout.names))]
    delimiter, quote = literal(layout.delimiter), literal(layout.quote)
    scan = (
        f"read_csv({file_list([path])}, auto_detect = false, header = false, skip = {layout.header_line}, "
        f"delim = {delimiter}, quote = {quote}, escape = {quote}, columns = {dict.fromkeys(cells, 'VARCHAR')}, "
        f"max_line_size = {_LONGEST_ROW}, buffer_size = {2 * _LONGEST_ROW}, compression = 'none', "
        "hive_partitioning = false)"
    )
    line = f"concat({f', {delimiter}, '.join(cells)})"
    filler = literal(f"[-\\s\\x{{{ord(layout.delimiter):x}}}]*")
    # The first test only saves time.
    filled = (
        "CASE WHEN ascii(c0) > ascii(' ') AND NOT suffix(c0, '-') THEN true "
        f"ELSE NOT regexp_full_match({line}, {filler}) END"
    )
    lines = f"[part FOR part IN string_split({line}, chr(10)) IF trim(part, chr(13)) <> '']"
    fits = f"[(len(string_split(part, {delimiter})) = {len(cells)})::INT FOR part IN {lines}]"
    has_lines = " OR ".join(f"contains({cell}, chr(10))" for cell in cells)
    inner = f"CASE WHEN {has_lines} THEN (len({lines}) - 1) * if(list_avg({fits}) >= {_ROW_LIKE}, 1, -1) END"
    return f"{scan} WHERE {filled}", inner


def _check_quotes(source: str, reading: Reading) -> None:
    """Two stray quotes make one cell of all the rows between them. Its lines then have as many cells as the header.

    For a row of several lines, `lines` counts those after the first. It is negative unless they look like rows.
    """
    ((inside, swallowed, first),) = reading.work.fetch(
        f"""SELECT sum(abs(lines)), sum(lines) FILTER (lines > 0), min(file_row_number + 1) FILTER (lines > 0)
        FROM {source} WHERE lines NOT NULL"""
    )
    # In a file of real paragraphs, a few have the right number of commas by chance.
    if not swallowed or 2 * swallowed <= inside:
        return
    doubt = (
        f"A quote in data row {first:,} is closed only on a later line, and so {swallowed:,} "
        f"{'lines that look like rows are' if swallowed > 1 else 'line that looks like a row is'} read as part of a "
        "cell. Remove stray quotes, pass `quote=none` if the file quotes nothing, or `quote=double` to accept it."
    )
    if swallowed > 1:
        raise InputError(doubt)
    reading.tell(doubt)


def _last_row(path: Path, layout: Layout) -> Sequence[str]:
    """The cells of the last line that holds something; none if that is only the end of a row."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        lines = [line.decode(errors="replace") for line in file.read().splitlines()]
    last = next((line for line in reversed(lines) if line.strip(f"- \t{layout.quote}{layout.delimiter}")), "")
    if layout.quote and last.count(layout.quote) % 2:
        return []
    cells = next(csv.reader([last], delimiter=layout.delimiter, quotechar=layout.quote or None), [])
    return cells if len(cells) == len(layout.names) else []


def _holds_row_numbers(name: str, source: str, reading: Reading) -> bool:
    """Whether the first column is an index that nobody named, and that no option asks for."""
    if name not in _INDEX_NAMES or is_among(name, [*(reading.columns or ()), *reading.options.text_columns]):
        return False
    return bool(reading.work.fetch(f"SELECT bool_and(typeof(c0) = 'BIGINT' AND c0 NOT NULL) FROM {source}")[0][0])


def _copy_rows(lines: Iterator[str], copy: Path, layout: Layout) -> None:
    """Write the data rows alone, each on its own line number, so that the parser's errors point into the file."""
    filler = f" \t\n{layout.quote}{layout.delimiter}"
    with copy.open("w", encoding="utf-8", newline="\n") as out:
        out.write("-\n" * layout.header_line)
        for line in lines:
            holds_something = line.strip(filler) or (layout.quote and line.count(layout.quote) % 2)
            out.write(line.rstrip(" \n") + "\n" if holds_something else "\n")


def json_rows(path: Path, reading: Reading) -> Rows:
    if _is_plain_file(path, reading.options.encoding) and path.stat().st_size:
        # It refuses a byte order mark, and cannot say that the encoding is at fault.
        with suppress(duckdb.InvalidInputException, duckdb.BinderException):
            return _records(path, reading)
    copy = reading.work.new_file()
    with _open_text(path, reading.options.encoding) as text, copy.open("w", encoding="utf-8") as out:
        shutil.copyfileobj(text, out)
    if not copy.stat().st_size:
        raise InputError(f"{path} is empty.")
    return replace(_records(copy, reading), source=path)


def _records(path: Path, reading: Reading) -> Rows:
    scan = f"read_json({file_list([path])}, records = true, hive_partitioning = false"
    # No sampling and no maps: a key that first appears in the last record is still a column.
    found = reading.work.database.sql(
        f"FROM {scan}, sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1)"
    )
    names = tidy_names(found.columns)
    kinds = dict(zip(found.columns, map(_json_type, found.types), strict=True))

    def declared(kinds: dict[str, str]) -> str:
        return f"{scan}, columns = {{{', '.join(f'{literal(key)}: {literal(kind)}' for key, kind in kinds.items())}}})"

    texts = [key for key, name in zip(kinds, names, strict=True) if is_among(name, reading.options.text_columns)]
    reading.work.limit_memory(len(names))
    # Integers too long for their type would be refused, or taken for floats, in which identifiers are alike.
    if numbers := {key: "DOUBLE" for key, kind in kinds.items() if kind in ("BIGINT", "DOUBLE")}:
        first = f"FROM {declared(numbers)} LIMIT {PROBE_ROWS}"
        texts += compress(numbers, reading.work.fetch(f"SELECT median(abs(COLUMNS(*))) >= {2**63} FROM ({first})")[0])
    columns = ", ".join(f"{f'#{i + 1}' if reading.needs(name) else 'NULL'} AS c{i}" for i, name in enumerate(names))
    query = f"SELECT {columns} FROM {declared(kinds | dict.fromkeys(texts, 'VARCHAR'))}"
    return Rows(
        f"SELECT * EXCLUDE (file_row_number) FROM {reading.work.copy(query, reading.work.new_file())}", names, path
    )


def _json_type(kind: Any) -> str:
    """Strings, mixed values and very long integers are text, and not what DuckDB guesses."""
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{identifier(name)} {_json_type(child)}' for name, child in kind.children)})"
    if kind.id == "list":
        return f"{_json_type(kind.child)}[]"
    return str(kind) if str(kind) in _PLAIN_JSON else "VARCHAR"


def _is_plain_file(path: Path, encoding: str) -> bool:
    return path.is_file() and encoding == "utf-8" and path.suffix.lower() not in COMPRESSED


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    with path.open("rb") as raw:
        compression = COMPRESSED.get(path.suffix.lower())
        stream = pa.CompressedInputStream(raw, compression) if compression else raw
        with io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding) as text:
            yield text


def diagnosis(error: duckdb.Error) -> str:
    """DuckDB's account of a file, in brief and without its advice, which names settings that the user cannot reach."""
    text = re.sub(
        r"(?s)Original Line: ([^\n]{0,100}).*?\n(?=Expected Number|Value with|Maximum line)", r"\1\n", str(error)
    )
    text = re.split(r"\n\s*(?:Possible|Try |LINE \d)|\n\n", text)[0].split("Error: ", 1)[-1]
    text = " ".join(line[:160] for line in re.sub(r' in file "[^"]*"', "", text).splitlines()[:4]).rstrip(". ")
    if "CSV" in text and re.search("quote|Maximum line", text):
        return f"{text}. Close the quote that opens there, or pass `quote=none`. A row can have up to 2 MB."
    if "CSV" in text:
        return f"{text}. Correct that line, or pass `delimiter` or `skip_rows`."
    if "JSON" not in text:
        return f"{text}."
    # DuckDB's count of JSON lines can be one too high.
    text = re.sub(r"at byte \d+ in (line|record/value)", "near line", text)
    return f"{text}. Each line must be one JSON object; for another kind of file, pass `format`."
