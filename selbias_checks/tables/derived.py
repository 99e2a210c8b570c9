"""What a rule can derive from a text or a nested column, and how that is worked out in memory.

Every definition is one that SQL engines can follow to the letter, so none rests on a locale or a version of Unicode.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.tables.base import comparable
from selbias_checks.tables.filters import Count, Field, Unit, Value, column_of
from selbias_checks.tables.groups import EXACT_FLOATS

CHARACTER_RANGES: dict[Unit, tuple[str, ...]] = {
    "digit": ("09",),
    "letter": ("AZ", "az"),
    "upper": ("AZ",),
    "punctuation": ("!/", ":@", "[`", "{~"),
    "space": ("\t\r", "  "),
}
"""The first and last character of each range in a class. A word, when words are counted, is a run without space."""

WORD_CHARACTERS = "0-9A-Za-z_\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1ffc\uac00-\ud7a3"
"""What may not stand beside a word that is looked for: ASCII's, the alphabets from Latin to Greek Extended, and Hangul.
Chinese and Japanese put no space between words, so their signs are left out."""

_NUMERAL = r"^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
_FIRST_LEAD_BYTE = 0xC0
"""In UTF-8, each character outside ASCII has exactly one byte of at least this."""
_BLOCK_BYTES = 2**19
"""Text is counted in blocks that stay in the processor's cache, so memory does not grow with it."""


def derive(value: Value, column: Any) -> Any:
    """A value for every row, as an Arrow array.

    Args:
        value: A field or a count.
        column: The stored column that it comes from, as an Arrow array or a pandas series.

    >>> derive(Count("text", "word"), pd.Series(["to be, or not", "", None])).to_pylist()
    [4, 0, None]
    >>> derive(Field("metadata", ("source",)), pd.Series([{"source": "web"}, {}])).to_pylist()
    ['web', None]
    """
    match value:
        case Field(_, path):
            return _field(column, path)
        case Count(source, unit):
            texts = as_texts(source, derive(source, column))
            if unit == "character":
                return pc.utf8_length(texts).cast(pa.int64())
            counts = [_count(block, unit) for block in _blocks(texts)]
            return pa.array(np.concatenate([np.empty(0, np.int64), *counts]), mask=np.asarray(texts.is_null()))
    return _arrow(column)


def has_words(texts: Any, words: Sequence[str]) -> Any:
    """Whether each of these Arrow strings holds one of the words; null for a null."""
    return pc.match_substring_regex(texts, words_pattern(words), ignore_case=True)


def words_pattern(words: Sequence[str]) -> str:
    """A regular expression, in the syntax that all engines share, for a text whose ASCII letters are in lower case."""
    by_ends: dict[tuple[bool, bool], list[str]] = {}
    for word in words:
        spelled = "".join(letter_cases(c) or re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", c) for c in word)
        by_ends.setdefault(word_ends(word), []).append(spelled)
    before, after = f"(^|[^{WORD_CHARACTERS}])", f"($|[^{WORD_CHARACTERS}])"
    return "|".join(f"{before * left}({'|'.join(group)}){after * right}" for (left, right), group in by_ends.items())


def word_ends(word: str) -> tuple[bool, bool]:
    """Whether its first and its last character need a break beside them. The end of 'http://' does not."""
    first, last = (bool(re.match(f"[{WORD_CHARACTERS}]", c)) for c in (word[0], word[-1]))
    return first, last


def letter_cases(character: str) -> str:
    """What matches a letter in a text whose ASCII is in lower case; empty if it is no letter that has cases."""
    if character.isascii():
        return character.lower() if character.isalpha() else ""
    cases = {character, character.lower(), character.upper(), character.upper().lower()}
    single = sorted(case for case in cases if len(case) == 1)
    return f"[{''.join(single)}]" if single[1:] else ""


def field_labels(labels: Sequence[Any]) -> tuple[list[str], list[float]]:
    """The labels that a field, which has no declared type, matches by its text, and those that it matches by value."""
    texts, numbers = [], []
    for label in labels:
        if isinstance(label, bool | np.bool_):
            texts.append(str(label).lower())
        elif isinstance(label, int | float | np.number) and abs(float(label)) < EXACT_FLOATS:
            numbers.append(label)
        else:
            texts.append(str(label))
    return texts, list(map(float, comparable(with_singles(numbers), "number")))


def with_singles(labels: Sequence[Any]) -> list[Any]:
    """With each fraction that a float32 can stand for in both its forms.

    >>> with_singles([0.1, 0.20000000298023224, 0.123456789012, "a"])
    [0.1, 0.10000000149011612, 0.20000000298023224, 0.2, 0.123456789012, 'a']
    """
    found = []
    for label in labels:
        found.append(label)
        if isinstance(label, float) and label % 1:
            single = np.float32(label)
            if label in (forms := {float(single), float(str(single))}):
                found += forms - {label}
    return found


def as_texts(value: Value, array: Any) -> Any:
    """The Arrow strings of a value. Any field has a text, as it has in JSON, but a column must hold text."""
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return array
    if isinstance(value, str) and array.null_count < len(array) and array.type != pa.string_view():
        raise InputError(f"Column {column_of(value)!r} does not hold text, so it has no length and no words.")
    if pa.types.is_nested(array.type) or array.type in (pa.binary(), pa.large_binary()):
        return pa.array(map(_json_text, array.to_pylist()), pa.large_string())
    return array.cast(pa.large_string())


def as_numbers(value: Value, array: Any) -> NDArray[np.float64]:
    """The numbers of a derived value, with NaN for all else."""
    if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
        texts = as_texts(value, array)
        array = pc.if_else(pc.match_substring_regex(texts, _NUMERAL), texts, None)
    return np.asarray(array.cast(pa.float64(), safe=False), dtype=np.float64)


def _arrow(column: Any) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        array = column
    else:
        try:
            array = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(map(_json_text, column), pa.large_string())
    return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array


def _field(column: Any, path: tuple[str, ...]) -> Any:
    if isinstance(column, pd.Series) and column.dtype == object:
        return _from_objects(column, path)
    array = _arrow(column)
    if not pa.types.is_nested(array.type):
        return _from_objects(array.to_pylist(), path)
    for key in path:
        if pa.types.is_map(array.type) and array.type.key_type in (pa.string(), pa.large_string()):
            array = pc.map_lookup(array, pa.scalar(key, array.type.key_type), "first")
        elif pa.types.is_struct(array.type) and (place := array.type.get_field_index(key)) >= 0:
            array = pc.struct_field(array, [place])
        else:
            return pa.nulls(len(array))
    return _arrow(array)


def _from_objects(cells: Any, path: tuple[str, ...]) -> Any:
    found = []
    for stored in cells:
        cell = stored
        if isinstance(cell, str):
            with contextlib.suppress(ValueError, RecursionError):
                cell = json.loads(cell)
        for key in path:
            if isinstance(cell, list):  # A map reaches pandas as a list of pairs.
                cell = dict(pair for pair in cell if isinstance(pair, tuple) and len(pair) == 2)
            cell = cell.get(key) if isinstance(cell, dict | Mapping) else None
        found.append(cell)
    # Beside floats, Arrow would take true for 1.
    if {bool, float} <= set(map(type, found)):
        found = list(map(_json_text, found))
    return _arrow(found)


def _json_text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair, and UTF-8 cannot.
    return None if pd.isna(cell) is True else json.dumps(cell, default=str, separators=(",", ":"))


def _blocks(texts: Any) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.int64]]]:
    """The bytes of some whole texts, and where each text starts, with the end of the last."""
    for chunk in filter(len, texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]):
        _, offsets, data = chunk.buffers()
        width = np.int64 if pa.types.is_large_string(chunk.type) else np.int32
        starts = np.frombuffer(offsets, width, chunk.offset + len(chunk) + 1)[chunk.offset :].astype(np.int64)
        stream, row = np.frombuffer(data or b"", np.uint8), 0
        while row < len(chunk):
            stop = max(int(np.searchsorted(starts, starts[row] + _BLOCK_BYTES, "right")) - 1, row + 1)
            yield stream[starts[row] : starts[stop]], starts[row : stop + 1] - starts[row]
            row = stop


def _count(block: tuple[NDArray[np.uint8], NDArray[np.int64]], unit: Unit) -> NDArray[np.int64]:
    stream, starts = block
    if unit == "line":
        return _marks_in_each(stream == ord("\n"), starts) + 1
    if unit == "non_ascii":
        return _marks_in_each(stream >= _FIRST_LEAD_BYTE, starts)
    if unit == "word":
        space = _in_ranges(stream, CHARACTER_RANGES["space"])
        after_space = np.concatenate([[True], space])
        after_space[starts] = True
        return _marks_in_each(after_space[:-1] & ~space, starts)
    return _marks_in_each(_in_ranges(stream, CHARACTER_RANGES[unit]), starts)


def _in_ranges(stream: NDArray[np.uint8], ranges: Sequence[str]) -> NDArray[np.bool_]:
    inside = np.zeros(len(stream), dtype=bool)
    for first, last in map(str.encode, ranges):
        inside |= stream - np.uint8(first) <= last - first  # A byte below the range wraps round to above it.
    return inside


def _marks_in_each(marks: NDArray[np.bool_], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many marks lie between each start and the next. Counted 64 to a machine word, they take a tenth the time."""
    words = np.zeros(len(marks) // 64 + 1, dtype="<u8")
    packed = np.packbits(marks, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    whole = np.cumsum(np.bitwise_count(words), dtype=np.int64)
    word, bit = np.divmod(starts, 64)
    return np.diff(whole[word] - np.bitwise_count(words[word] >> bit.astype(np.uint64)))
