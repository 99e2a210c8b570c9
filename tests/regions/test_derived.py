"""Counts, words and fields of the columns of a frame."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from random_rules import COUNTS, TEXTS

import selbias_checks as sb
from selbias_checks.regions.tokens import COUNT_NAMES
from selbias_checks.tables import derived
from selbias_checks.tables.filters import UNITS, Count

CELLS = [{"source": "web", "score": 3}, {"source": "books", "score": None}, None]
STRUCTS = pa.table({"meta": CELLS})
PAIRS = [[("source", "web"), ("score", "3")], [("source", "books")], None]
MAPS = pa.table({"meta": pa.array(PAIRS, pa.map_(pa.string(), pa.string()))})


def mask(rule, frame):
    return sb.parse_region(rule).contains(frame).tolist()


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("type_", [pa.string(), pa.large_string()])
def test_counts_across_blocks_chunks_and_slices(unit, type_, monkeypatch):
    monkeypatch.setattr(derived, "_BLOCK_BYTES", 100)
    texts = [*TEXTS, None, "word " * 50, "a", "b", *TEXTS]
    column = pa.chunked_array([pa.array(texts, type_)[3:], pa.array([], type_), pa.array(texts, type_)])
    expected = [None if text is None else COUNTS[COUNT_NAMES[unit]](text) for text in texts[3:] + texts]
    assert derived.derive(Count("text", unit), column).to_pylist() == expected


@pytest.mark.parametrize(
    "frame",
    [
        STRUCTS,
        MAPS,
        STRUCTS.to_pandas(),
        STRUCTS.to_pandas(types_mapper=pd.ArrowDtype),
        MAPS.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(STRUCTS).lazy(),
        pd.DataFrame({"META": [*map(json.dumps, CELLS[:2]), "{not json"]}),
        pd.DataFrame({"meta.source": ["web", "books", None], "meta.score": [3, None, None], "meta.a": None}),
    ],
    ids=["struct", "map", "dicts", "pandas struct", "pandas map", "polars", "json", "flattened"],
)
def test_a_field_is_the_same_however_it_is_stored(frame):
    assert mask("meta.source <> 'web'", frame) == [False, True, False]
    assert mask("meta.score > 2 and length(meta.source) = 3", frame) == [True, False, False]
    assert mask("meta.a.b is null", frame) == [True, True, True]


def test_a_field_of_mixed_types():
    frame = pd.DataFrame({"meta": [{"x": cell} for cell in (1.0, "1", True, "one", [1], "2024-03-01T23:00:00-02:00")]})
    assert mask("meta.x = 1", frame) == [True, True, False, False, False, False]
    assert mask("meta.x = true", frame) == [False, False, True, False, False, False]
    assert mask("meta.x >= '2024-03-02'", frame) == [False] * 5 + [True]
    assert mask("meta.x = 1", frame.iloc[[0, 2]]) == [True, False]


@pytest.mark.parametrize("cells", [['{"a": "\\ud800"}', '{"a": "x"}'], [{"a": b"\xff"}, {"a": b"x"}]])
def test_a_field_that_is_not_unicode_still_has_a_length(cells):
    assert mask("length(meta.a) > 0", pd.DataFrame({"meta": cells})) == [True, True]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_words_are_whole_and_of_any_case(dtype):
    frame = pd.DataFrame({"text": pd.Series(["ÉTÉ chaud", "étés", "l'été", "variété", None], dtype=dtype)})
    assert mask("contains_word(text, 'été')", frame) == [True, False, True, False, False]
    assert mask("not contains_word(text, 'été')", frame) == [False, True, False, True, False]


@pytest.mark.parametrize("texts", [[], [None]])
def test_a_column_without_text(texts):
    frame = pd.DataFrame({"text": pd.Series(texts, dtype=object)})
    assert not any(mask("word_count(text) < 5 or contains_word(text, 'a') or text.key = 'a'", frame))


def test_an_unknown_field_is_refused_by_its_whole_name():
    with pytest.raises(sb.InputError, match=r"no column 'met\.source'"):
        mask("met.source = 'web'", STRUCTS)


def test_a_long_number_in_a_field_is_told_from_its_neighbour():
    table = pd.DataFrame({"meta": [json.dumps({"id": 2**60}), json.dumps({"id": 2**60 + 1})]})
    assert sb.parse_region(f"meta.id = {2**60 + 1}").contains(table).tolist() == [False, True]
