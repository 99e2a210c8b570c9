"""Delimited text and JSON Lines. DuckDB parses both; CSV in UTF-8 is read where it lies."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import duckdb
import pyarrow as pa

from selbias_checks.errors import InputError
from selbias_checks.tables.files.csv_layout import HEAD_LINES, Layout, find_layout, is_total_row
from selbias_checks.tables.files.options import FileOptions
from selbias_checks.tables.files.paths import COMPRESSED
from selbias_checks.tables.files.scratch import Rows, Scratch, Tell, file_list, literal, tidy_names

_LONGEST_ROW = 2_000_000
"""Bytes. DuckDB keeps a larger buffer for each file that it has open."""
_PLAIN_JSON = ("BOOLEAN", "BIGINT", "DOUBLE")


def csv_rows(path: Path, options: FileOptions, work: Scratch, tell: Tell) -> Rows:
    with _lines(path, options.encoding) as lines:
        head = list(islice(lines, HEAD_LINES + (options.skip_rows or 0)))
        if any("\0" in line for line in head[:1]):
            raise UnicodeError
        layout = find_layout(head, options.delimiter, options.skip_rows, options.quote)
        if options.skip_rows is None and layout.has_titles:
            tell(f"Took line {layout.header_line} as the header. If that is wrong, pass `skip_rows`.")
        # DuckDB counts the rows that it skips. Quotes may hold a line break, and some releases pass over blank lines.
        titles = head[: layout.header_line - 1]
        countable = all(line.strip() and not set(layout.quote) & set(line) for line in titles)
        if countable and path.is_file() and options.encoding == "utf-8" and path.suffix.lower() not in COMPRESSED:
            # It also refuses mixed line ends and lines of spaces, which the copy is rid of.
            with suppress(duckdb.InvalidInputException):
                return _checked_rows(path, layout, options, work, tell)
        copy = work.new_file()
        _copy_rows(chain(head[layout.header_line :], lines), copy, layout)
    return replace(_checked_rows(copy, layout, options, work, tell), source=path)


def _checked_rows(path: Path, layout: Layout, options: FileOptions, work: Scratch, tell: Tell) -> Rows:
    """Parse every row once, and leave out empty rows, a row of totals, and columns with neither name nor value."""
    cells = [f"c{i}" for i in range(len(layout.names))]
    scan = (
        f"read_csv({file_list([path])}, auto_detect = false, header = false, skip = {layout.header_line}, "
        f"delim = {literal(layout.delimiter)}, quote = {literal(layout.quote)}, escape = {literal(layout.quote)}, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}, max_line_size = {_LONGEST_ROW}, compression = 'none', "
        f"buffer_size = {2 * _LONGEST_ROW}, hive_partitioning = false)"
    )
    line = f"concat({f', {literal(layout.delimiter)}, '.join(cells)})"
    filler = f"[\\s\\x{{{ord(layout.delimiter):x}}}]*"
    filled = f"NOT regexp_full_match({line}, {literal(filler)})"
    unnamed = [cell for cell, name in zip(cells, layout.names, strict=True) if not name]
    # Numbering the rows keeps them in order, for `last`.
    numbered = f"SELECT row_number() OVER () AS number, {line} AS line, {filled} AS filled, * FROM {scan}"
    ((seen, kept, last, breaks, *values),) = work.fetch(
        "SELECT max(number), count_if(filled), last(line) FILTER (filled), count_if(contains(line, chr(10)))"
        f"{''.join(f', count({cell})' for cell in unnamed)} FROM ({numbered})"
    )
    if breaks and options.quote is None:
        _check_quotes(numbered, layout, work, tell)
    empty = {cell for cell, count in zip(unnamed, values, strict=True) if not count}
    names = {cell: name for cell, name in zip(cells, tidy_names(layout.names), strict=True) if cell not in empty}
    query = f"SELECT {', '.join(f'{cell} AS c{i}' for i, cell in enumerate(names))} FROM {scan}"
    if seen != kept:
        query += f" WHERE {filled}"
    if last and is_total_row(last.split(layout.delimiter)):
        tell("Left out the last row, which holds totals.")
        query += f" QUALIFY row_number() OVER () < {kept}"
    # Spreadsheets write semicolons exactly where the comma is the decimal mark.
    return Rows(query, list(names.values()), path, None if layout.delimiter == ";" else ".", has_nulls=False)


def _check_quotes(numbered: str, layout: Layout, work: Scratch, tell: Tell) -> None:
    """Two stray quotes make one cell of all the rows between them. Its lines then have as many cells as the header."""
    is_row = f"len(string_split(part, {literal(layout.delimiter)})) = {len(layout.names)}"
    ((inside, swallowed, first),) = work.fetch(
        f"""SELECT sum(len(lines) - 1), sum(len(lines) - 1) FILTER (are_rows), min(number) FILTER (are_rows)
        FROM (SELECT number, [part FOR part IN string_split(line, chr(10)) IF trim(part, chr(13)) <> ''] AS lines,
                len([1 FOR part IN lines IF {is_row}]) >= 0.9 * len(lines) AS are_rows
            FROM ({numbered}) WHERE contains(line, chr(10)))"""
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
    tell(doubt)


def _copy_rows(lines: Iterator[str], copy: Path, layout: Layout) -> None:
    """Write the data rows alone, each on its own line number, so that the parser's errors point into the file."""
    filler = f" \t\n{layout.quote}{layout.delimiter}"
    with copy.open("w", encoding="utf-8", newline="\n") as out:
        out.write("-\n" * layout.header_line)
        for line in lines:
            holds_something = line.strip(filler) or (layout.quote and line.count(layout.quote) % 2)
            out.write(line.rstrip(" \n") + "\n" if holds_something else "\n")


def json_rows(path: Path, options: FileOptions, labels: Collection[str], work: Scratch) -> Rows:
    copy = work.new_file()
    with _lines(path, options.encoding) as lines, copy.open("w", encoding="utf-8") as out:
        out.writelines(lines)
    if not copy.stat().st_size:
        raise InputError(f"{path} is empty.")
    # No sampling and no maps: a key that first appears in the last record is still a column.
    scan = f"read_json({file_list([copy])}, records = true, hive_partitioning = false"
    found = work.database.sql(
        f"FROM {scan}, sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1)"
    )
    # Strings, mixed values and very long integers are typed as a CSV column is, and not by DuckDB's guesses.
    types = {
        name: str(kind) if str(kind) in _PLAIN_JSON or kind.id in ("struct", "list") else "VARCHAR"
        for name, kind in zip(found.columns, found.types, strict=True)
    }
    # An integer too long for any type is taken for a float, in which identifiers are alike.
    types |= {name: "VARCHAR" for name in types if name.casefold() in map(str.casefold, labels)}
    declared = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items())
    columns = ", ".join(f"#{i + 1} AS c{i}" for i in range(len(types)))
    return Rows(f"SELECT {columns} FROM {scan}, columns = {{{declared}}})", tidy_names(found.columns), path)


@contextmanager
def _lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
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
