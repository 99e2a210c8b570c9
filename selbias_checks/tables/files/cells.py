"""The cells of delimited text, tidied and stored as a format with types would have stored them.

A column is stored as numbers, flags or times only if each cell is written as a program writes one, so that no two
labels can merge. Any other column stays text, and is typed as a frame's text is.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from selbias_checks.tables.files.options import is_among
from selbias_checks.tables.files.scratch import Reading, is_one_of, literal
from selbias_checks.tables.types.columns import PROBE_ROWS, TEXT
from selbias_checks.tables.types.numerals import MISSING, MISSING_AMONG_NUMBERS, decimal_mark
from selbias_checks.tables.types.text import may_be_readable, without_missing

_MAY_BE_LABELS = ("na", "n/a")
"""Of the words for a missing value, those that also name things: Namibia, or an answer in a survey."""
_PROSE_LENGTH = 100
"""A column whose values are mostly longer holds documents, whose spaces are their own."""
_SPACE = "[\\s\\v\\x00\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{IDEOGRAPHIC SPACE}]"
_DAY, _TIME = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[ T][0-9]{2}:[0-9:.]+"


@dataclass(frozen=True)
class _Cast:
    type: str
    pattern: str
    usual: str = "false"
    """SQL for whether the cell `{0}` is in the commonest form, which takes a third of the time of the pattern."""

    def of(self, cell: str, null_values: Sequence[str]) -> str:
        """SQL that is null for a cell that does not fit. Few cells need trimming, which also takes time."""
        tests = [(is_one_of(f"trim({cell})", null_values), "NULL")] if null_values else []
        tests += [(self.usual.format(cell), cell)]
        tests += [(f"regexp_full_match({text}, {literal(self.pattern)})", text) for text in (cell, _trimmed(cell))]
        return f"CASE {' '.join(f'WHEN {test} THEN try_cast({text} AS {self.type})' for test, text in tests)} END"


def _floats(fraction: str, usual: str) -> _Cast:
    pattern = f"-?(?:(?:0|[1-9][0-9]{{0,14}})(?:[.](?:{fraction})(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?|inf)"
    return _Cast("DOUBLE", pattern, f"contains({{0}}, '.') AND NOT contains({{0}}, '_') AND {usual}")


_EXACT = (
    _Cast("DOUBLE", ""),  # For a column with no value.
    _Cast("BIGINT", "0|-?[1-9][0-9]{0,18}", "try_cast({0} AS BIGINT)::VARCHAR = {0}"),
    _Cast("BOOLEAN", "(?i:true|false)"),
)
_TIMES = (
    _Cast("TIMESTAMP", f"{_DAY}(?:{_TIME})?", "{0} LIKE '____-__-_____:__:__' OR {0} LIKE '____-__-__'"),
    _Cast("TIMESTAMPTZ", f"{_DAY}{_TIME}(?:Z|[-+][0-9:]+)"),
)
_SHORTEST_FLOATS = _floats("0|[0-9]*[1-9]", "NOT suffix({0}, '0') AND NOT suffix({0}, ' ')")


class Cells:
    """Some columns of one file. `names` has the header's name for each of the columns c0, c1, ... that is needed."""

    def __init__(self, names: Mapping[str, str], reading: Reading, delimiter: str) -> None:
        self._names, self._reading = names, reading
        self._seen: dict[str, list[str]] = {cell: [] for cell in names}
        self._casts: dict[str, _Cast] = {}
        # Spreadsheets write semicolons exactly where the comma is the decimal mark.
        self.open_marks = {} if delimiter == ";" else {".": "."}

    def copy(self, rows: str, extra: str, has_total: bool) -> str:
        """A source with these cells of `rows`, and the column `extra`.

        The first rows choose each column's cast. If a later cell does not fit, it joins them and the copy is redone.
        """
        work, null_values = self._reading.work, self._reading.options.null_values
        starts = "".join(f"left({cell}, {2 * _PROSE_LENGTH}), " for cell in self._names)
        with work.in_order():
            first = work.fetch(f"SELECT {starts} 0 FROM {rows} LIMIT {PROBE_ROWS + 1}")[: -1 if has_total else None]
        for i, cell in enumerate(self._names):
            values = without_missing(pd.Series([row[i] for row in first], dtype=TEXT)).dropna()
            self._seen[cell] = values[~values.str.lower().isin([*map(str.lower, null_values)])].tolist()
        self._settle_mark()
        self._casts = {cell: cast for cell in self._names if (cast := self._cast(cell))}
        while True:
            casts = "".join(f", {cast.of(cell, null_values)} AS {cell}_cast" for cell, cast in self._casts.items())
            columns, file = ", ".join([*map(self._stored, self._names), extra]), work.new_file()
            source = work.copy(f"SELECT {columns} FROM (SELECT *{casts} FROM {rows})", file)
            if has_total:
                ((count,),) = work.fetch(f"SELECT count(*) FROM {source}")
                source = f"(FROM {source} WHERE file_row_number < {count - 1})"
            if not self._recast(source):
                return source
            file.unlink()

    def values(self, source: str) -> dict[str, str]:
        """SQL for each column of the copy. Among labels, what programs write for a null is one."""
        options, tell = self._reading.options, self._reading.tell
        values = {cell: cell for cell in self._names}
        texts = [
            c for c, name in self._names.items() if c not in self._casts and not is_among(name, options.text_columns)
        ]
        words = [set(_MAY_BE_LABELS), set(MISSING) - set(_MAY_BE_LABELS)]
        tests = "".join(f"bool_or({_is_word(cell, each, options.null_values)}), " for cell in texts for each in words)
        (found,) = self._reading.work.fetch(f"SELECT {tests} count(*) FROM {source}")
        for cell, has_na, has_null in zip(texts, found[::2], found[1::2], strict=False):
            if has_null:
                values[cell] = f"CASE WHEN NOT {_is_word(cell, words[1], ())} THEN {cell} END"
            if not (has_na or has_null) or may_be_readable(pd.Series(self._seen[cell], dtype=TEXT)):
                continue
            name = self._names[cell]
            if has_na:
                tell(f"Kept NA or n/a in {name!r} as a label. If it means missing, pass `null_values='NA'`.")
            if has_null:
                tell(
                    f"Read words such as null and NaN in {name!r} as missing. If they are labels, pass "
                    f"`text_columns={name!r}`."
                )
        return values

    @property
    def forms(self) -> dict[str, str | None]:
        """As in `Rows`. Whole numbers and the shortest floats are one form, since no two of them merge."""
        forms = {cell: _SHORTEST_FLOATS if cast.type == "BIGINT" else cast for cell, cast in self._casts.items()}
        return {name: forms[cell].pattern if cell in forms else None for cell, name in self._names.items()}

    def _settle_mark(self) -> None:
        """A column that shows its decimal mark settles that of the others."""
        columns = (values for cell, values in self._seen.items() if not self._reading.keeps_text(self._names[cell]))
        marks = {decimal_mark(set(values)) for values in columns} - {None}
        if len(marks) == 1:
            self.open_marks = dict.fromkeys(".,", str(marks.pop()))

    def _cast(self, cell: str) -> _Cast | None:
        options, seen = self._reading.options, set(self._seen[cell])
        if self._reading.keeps_text(self._names[cell]):
            return None
        casts = [*_EXACT, *(() if options.date_format else _TIMES)]
        if (options.decimal or self.open_marks.get(".")) == ".":
            places = next((len(match[1]) for match in map(re.compile(r"-?\d+\.(\d+)").match, seen) if match), 1)
            casts += [_SHORTEST_FLOATS, _floats(f"[0-9]{{{places}}}", f"strlen({{0}}) - strpos({{0}}, '.') = {places}")]
        return next((cast for cast in casts if all(map(re.compile(cast.pattern).fullmatch, seen))), None)

    def _stored(self, cell: str) -> str:
        if cell not in self._casts:
            lengths = sorted(map(len, self._seen[cell]))
            is_prose = lengths and lengths[len(lengths) // 2] > _PROSE_LENGTH
            # This test only saves time.
            is_tidy = f"{cell} BETWEEN '!' AND '~' AND right({cell}, 1) BETWEEN '!' AND '~'"
            return (
                cell if is_prose else f"CASE WHEN {is_tidy} THEN {cell} ELSE nullif({_trimmed(cell)}, '') END AS {cell}"
            )
        missing = [*MISSING_AMONG_NUMBERS, *map(str.lower, self._reading.options.null_values)]
        fits = f"WHEN {cell}_cast NOT NULL OR {cell} IS NULL THEN NULL"
        misfit = f"CASE {fits} WHEN NOT {is_one_of(f'lower({_trimmed(cell)})', missing)} THEN {_trimmed(cell)} END"
        return f"{cell}_cast AS {cell}, {misfit} AS {cell}_misfit"

    def _recast(self, source: str) -> Sequence[str]:
        """The columns in which some cell did not fit, each of which now has another cast or none."""
        work, cells = self._reading.work, list(self._casts)
        (counts,) = work.fetch(
            f"SELECT {', '.join([*(f'count({cell}_misfit)' for cell in cells), 'count(*)'])} FROM {source}"
        )
        changed = [cell for cell, count in zip(cells, counts, strict=False) if count]
        for cell in changed:
            misfits = work.fetch(
                f"SELECT DISTINCT {cell}_misfit FROM {source} WHERE {cell}_misfit NOT NULL LIMIT {PROBE_ROWS}"
            )
            self._seen[cell] += [value for (value,) in misfits]
            tried = self._casts.pop(cell)
            if (cast := self._cast(cell)) and cast != tried:
                self._casts[cell] = cast
        return changed


def _is_word(cell: str, words: Collection[str], except_for: Collection[str]) -> str:
    """The test of the length only saves time."""
    is_word = f"{is_one_of(f'lower({cell})', words)} AND NOT {is_one_of(cell, except_for)}"
    return f"CASE WHEN strlen({cell}) <= {max(map(len, words))} THEN {is_word} ELSE false END"


def _trimmed(text: str) -> str:
    # Several times quicker than DuckDB's trim with a set of characters.
    return f"regexp_replace({text}, {literal(f'^{_SPACE}+|{_SPACE}+$')}, '', 'g')"
