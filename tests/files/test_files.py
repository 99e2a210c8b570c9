import gzip

import numpy as np
import pandas as pd
import pytest
from file_tables import read_path
from hypothesis import given, settings
from hypothesis import strategies as st

from selbias_checks.errors import InputError, SourceError
from selbias_checks.tables.files import cells

CLEAN = pd.DataFrame({"city": ["Köln", "Oslo", "Oslo"], "income": [1234.5, -20.25, 7.0], "age": [31, 45, 28]})
PLAIN = "city,income,age\nKöln,1234.5,31\nOslo,-20.25,45\nOslo,7,28\n"


def assert_clean(frame):
    assert frame.to_dict("list") == CLEAN.to_dict("list")


SPELLINGS = {
    "plain": PLAIN,
    "byte order mark": "\ufeff" + PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "windows line ends": PLAIN.replace("\n", "\r\n"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2),
    "old mac line ends": PLAIN.replace("\n", "\r"),
    "spaces": PLAIN.replace(",", " , ").replace("\n", " \n"),
    "title": "Incomes\n\n" + PLAIN,
    "comments": "# Incomes, ages, cities, 2024\n# Do not edit\n" + PLAIN,
    "padded title": "Incomes,,\nExported,2024,\n,,\n" + PLAIN,
    "excel separator line": "sep=,\n" + PLAIN,
    "group names": "Place,Person,\n" + PLAIN,
    "empty rows": PLAIN.replace("31\n", "31\n\n,,\n  \n") + ",,\n",
    "totals": PLAIN + "Total,1221.25,104\n\n",
    "rules drawn with dashes": PLAIN.replace("age\n", "age\n,-,-\n") + "Total,1221.25,104\n---,---,---\n",
    "empty last column": PLAIN.replace("\n", ",\n"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": "city;income;age\nKöln;1.234,5;31\nOslo;-20,25;45\nOslo;7;28\n",
    "thousands spaces": "city;income;age\nKöln;1\xa0234,5;31\nOslo;-20,25;45\nOslo;7;28\n",
    "thousands commas": PLAIN.replace("1234.5", '"1,234.5"'),
    "typographic minus": PLAIN.replace("-", "\N{MINUS SIGN}"),
    "brackets": PLAIN.replace("-20.25", "(20.25)"),
    "trailing minus": PLAIN.replace("-20.25", "20.25-"),
    "currency": "city,income,age\nKöln,$1234.5,31\nOslo,-$20.25,45\nOslo,$7,28\n",
    "row numbers": CLEAN.to_csv(),
    "row numbers that pandas read back": "Unnamed: 0" + CLEAN.to_csv(),
    "quoted totals": PLAIN + '"Total","1,221.25",104\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


def test_other_formats_give_the_clean_table(read):
    assert_clean(read(gzip.compress(PLAIN.encode()), "t.csv.gz"))
    assert_clean(read(CLEAN.to_json(orient="records", lines=True), "t.jsonl"))
    assert_clean(read(CLEAN.to_json(orient="records", lines=True).replace("1234.5", '"1,234.5"'), "t.jsonl"))
    assert_clean(read("\ufeff" + CLEAN.to_json(orient="records"), "t.json"))
    assert_clean(read(CLEAN.to_parquet(), "t.parquet"))
    assert_clean(read(CLEAN.astype(str).to_parquet(), "table", format="parquet"))


@pytest.mark.parametrize(("name", "content"), [("t[1]*.csv", PLAIN), ("t[1]*.parquet", CLEAN.to_parquet())])
def test_a_file_name_is_not_a_pattern(read, name, content):
    assert_clean(read(content, name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_named(read, encoding):
    with pytest.raises(InputError, match="`encoding"):
        read(PLAIN.encode(encoding))
    assert_clean(read(PLAIN.encode(encoding), encoding=encoding))


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [("x;y\n1.234;1\n5;2\n", 1.234, 1234), ('x,y\n"1,234",1\n5,2\n', 1234, 1.234)],
)
def test_an_ambiguous_mark_is_refused_until_named(read, content, as_point, as_comma):
    with pytest.raises(InputError, match=r"'x'.*1[.,]234.*`decimal"):
        read(content)
    assert read(content, decimal=".")["x"][0] == as_point
    assert read(content, decimal=",")["x"][0] == as_comma


def test_another_column_settles_the_mark(read):
    assert read("x;y\n1.234;0,5\n")["x"][0] == 1234
    assert read("x;y\n1.234;0.5\n")["x"][0] == 1.234
    assert read("x,y\n1.234,5\n")["x"][0] == 1.234


@pytest.mark.parametrize("stray", ["#DIV/0!", "about 3", "3 kg", "<5", "1.2.3"])
def test_a_stray_among_numbers_is_named_with_the_flags_that_help(read, stray):
    content = "x,y\n" + "1.5,2\n" * 5000 + f"{stray},3\n"
    with pytest.raises(InputError, match=r"'x'.*row 5,001.*`null_values.*`text_columns"):
        read(content)
    assert read(content, null_values=[stray])["x"].isna().sum() == 1
    assert read(content, text_columns=["x"])["x"].iloc[-1] == stray
    assert list(read(content, columns=["Y"])) == ["y"]


def test_numbers_outnumbered_by_one_word_are_not_taken_for_text(read):
    content = "x,y\n" + "".join(f"{n}.5,1\nunknown,1\nunknown,1\n" for n in range(50))
    with pytest.raises(InputError, match="`null_values='unknown'"):
        read(content)


def test_a_numeric_null_value_holds_in_every_format(read):
    frame = pd.DataFrame({"x": [1.5, -999.0], "y": [-999, 2]})
    for content, name in ((frame.to_csv(index=False), "t.csv"), (frame.to_parquet(), "t.parquet")):
        assert read(content, name, null_values=["-999"]).isna().equals(frame == -999)


def test_so_does_one_among_dates_or_written_numbers(read):
    frame = read("day;x\n1900-01-01;-999,0\n2024-03-01;1,5\n", null_values=["-999", "1900-01-01"])
    assert frame.isna().to_numpy().tolist() == [[True, True], [False, False]]


def test_missing_values_flags_and_codes(read):
    frame = read("x,ok,zip,kind,void\nn/a,TRUE,01234,None,\n2,false,99999,NA,\n-,,10001,a,\n")
    assert frame["x"].isna().tolist() == [True, False, True]
    assert frame["ok"].tolist() == [True, False, pd.NA]
    assert frame["zip"][0] == "01234"
    assert frame["kind"].tolist() == ["None", "NA", "a"]
    assert frame["void"].dtype == float


def test_text_stays_text(read):
    content = "street,day,note\n" + "".join(f'{n} {chr(65 + n)}way,0{n}.02.2024,"a,\n""b"""\n' for n in range(1, 10))
    assert read(content).iloc[0].tolist() == ["1 Bway", "01.02.2024", 'a,\n"b"']


def test_labels_that_start_with_a_digit_stay_text(read):
    assert read("a,b\n1st,1_good\n2nd,2_fair\n").to_dict("list") == {"a": ["1st", "2nd"], "b": ["1_good", "2_fair"]}


def test_each_liberty_is_told(read):
    notes = []
    read("Title\n,x,y\n0,$1,a\n1,$2,NA\n2,$3,null\n,Total,\n", notes=notes)
    assert [note.split()[0] for note in notes] == ["Took", "Left", "Left", "Kept", "Read", "Read"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "no header row"),
        ("1.5,2.5\n3.5,4.5\n", "t.csv", "should name the columns"),
        ("Title\nx,y\n1,2\n3,4,5\n6,7\n8,9\n", "t.csv", r"Line: 4\b.*`delimiter"),
        ("x,y\n1,2\n3,4\n5,6\n7\n", "t.csv", r"Line: 5\b"),
        ("x,y\nkg,cm\n1,2\n3,4\n", "t.csv", "gives units"),
        ('{"x": 1}\n{"x": \n', "t.jsonl", "one JSON object"),
        ("", "t.jsonl", "is empty"),
        ("PK", "t.zip", "Save the table as CSV"),
    ],
)
def test_a_refusal_names_its_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_unreadable_sources(read, tmp_path):
    with pytest.raises(SourceError, match="No such file"):
        read_path(tmp_path / "absent.csv")
    with pytest.raises(SourceError, match="Cannot read"):
        read(PLAIN, "t.parquet")
    with pytest.raises(InputError, match="Did you mean 'income'"):
        read(PLAIN, columns=["incme"])


def test_a_header_alone_is_an_empty_table(read):
    frame = read("x,y\n")
    assert (list(frame), len(frame)) == (["x", "y"], 0)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(st.floats(allow_nan=False), min_size=1, max_size=8),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
)
def test_floats_survive_exactly(tmp_path_factory, values, style):
    path = tmp_path_factory.mktemp("floats") / "t.csv"
    pd.DataFrame({"x": values, "y": 0.5}).to_csv(path, sep=style[0], decimal=style[1])
    np.testing.assert_array_equal(read_path(path)["x"], values)


def records(count, cell="plain"):
    return [f"{n}.5,{cell},{n % 7}\n" for n in range(count)]


@pytest.mark.parametrize("first_names", ["x,y", "a,b"])
@pytest.mark.parametrize("rows", [2, 59])
def test_an_earlier_narrower_export_is_not_dropped_as_titles(read, first_names, rows):
    content = f"{first_names}\n" + "1.5,2\n" * rows + "x,y,z\n" + "1,2,3\n" * 400
    with pytest.raises(InputError, match=rf"another table.*`skip_rows={rows + 1}`"):
        read(content)
    assert len(read(content, skip_rows=rows + 1)) == 400


@pytest.mark.parametrize("first", ["x,name\n1,a\n2,b\n", "p,q\n" + "a,1\n" * 30])
def test_nor_is_one_that_holds_text(read, first):
    with pytest.raises(InputError, match="another table"):
        read(first + "x,name,z\n" + "".join(records(400)))


def test_a_block_of_settings_is_still_a_title(read):
    assert_clean(read("Station,12\nLatitude,50.9\nLongitude,6.9\n" + PLAIN + "Oslo,1,2\n" * 9).head(3))


def test_a_repeated_header_is_named_as_one(read):
    with pytest.raises(InputError, match=r"row 4 holds 'income'.*repeats the header"):
        read(PLAIN + PLAIN)


@pytest.mark.parametrize(("opens", "closes"), [(10, 200), (250, 440), (300, 302)])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(read, opens, closes):
    rows = records(464)
    rows[opens], rows[closes] = '1.5,"big,1\n', '2.5,12",1\n'
    content = "x,note,y\n" + "".join(rows)
    with pytest.raises(InputError, match=rf"row {opens + 1} .* {closes - opens} lines.*`quote=none`"):
        read(content, columns=["x"])
    assert len(read(content, quote="none")) == 464
    assert len(read(content, quote="double")) == 464 - (closes - opens)


def test_paragraphs_are_not_taken_for_swallowed_rows(read):
    cells = ['"Dear all,\n\nthanks"'] * 5 + ['"a, b\nc, d, e\nf, g"']
    assert len(read("x,note,y\n" + "".join(f"1.5,{cell},2\n" for cell in cells))) == 6


@pytest.mark.parametrize("row", [0, 5, 300])
@pytest.mark.parametrize("cell", ["w" * 200_000, '"' + 'w, ""w""\n' * 20_000 + '"'], ids=["word", "document"])
def test_a_long_cell_is_read(read, row, cell):
    rows = records(400)
    rows[row] = f"1.5,{cell},1\n"
    assert len(read("x,note,y\n" + "".join(rows), columns=["x"])) == 400


@pytest.mark.parametrize("row", [0, 5, 300])
def test_an_open_quote_gets_a_short_error(read, row):
    rows = records(464)
    rows[row] = '1.5,"big,1\n'
    with pytest.raises(InputError, match=rf"Line: {row + 2}\b.*`quote=none`") as error:
        read("x,note,y\n" + "".join(rows))
    assert len(str(error.value)) < 500


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("title", ["", "\n\n", "Title\n\n\n", '"A title\nof two lines"\n', 'A 5" title\n', "\ufeff\n"])
def test_no_row_is_skipped_with_the_titles(read, title, line_end):
    assert_clean(read((title + PLAIN).replace("\n", line_end)))
    assert len(read((title + PLAIN.replace("income", '"net\nincome"')).replace("\n", line_end))) == 3


def test_a_cut_off_archive_is_refused(read):
    with pytest.raises(SourceError, match="Cannot read"):
        read(gzip.compress(("x,note,y\n" + "".join(records(5000))).encode())[:-2000], "t.csv.gz")


@pytest.mark.parametrize("word", ["NA", "n/a", "null", "-", " "])
def test_a_word_for_missing_among_plain_numbers(read, word):
    frame = read(f"x,y\n1.5,1\n{word},2\n2.5,{word}\n")
    assert frame.fillna(-1).to_dict("list") == {"x": [1.5, -1, 2.5], "y": [1, 2, -1]}


@pytest.mark.parametrize(
    "late",
    [
        "8,NA,,,",
        ',,2024-03-01T10:00:00,"a, b",5',
        ",,,Total,",
        "1.5,2,,,x",
        "007,0.250,,,true",
        '8,"1,234.5",,,',
        "8,2,2024-02-31,,",
        "8,2,2024-03-01T12:00+02:00,,",
        f"{2**63},2,,,",
    ],
)
def test_what_a_file_starts_with_does_not_decide_how_the_rest_is_read(read, monkeypatch, late):
    content, notes, same_notes = "n,x,day,kind,rare\n" + "7,0.25,2024-03-01,a,\n" * 4 + late, [], []
    expected = read(content, notes=notes)
    monkeypatch.setattr(cells, "PROBE_ROWS", 2)
    pd.testing.assert_frame_equal(read(content, notes=same_notes), expected)
    assert same_notes == notes


def test_a_named_decimal_mark_is_the_only_one(read):
    with pytest.raises(InputError, match=r"'0.50'.*`decimal=','`"):
        read("x;y\n1.234;0.50\n", decimal=",")


def test_a_first_column_without_a_name_is_data_unless_it_numbers_the_rows(read):
    assert list(read(",x\nMazda,1\nFiat,2\n")) == ["unnamed_1", "x"]
    assert list(read(",x\n0,1\n1,2\n", columns=["unnamed_1", "x"])) == ["unnamed_1", "x"]


def test_the_last_line_of_a_cell_is_no_row_of_totals(read):
    assert len(read('x,note\n1,a\n2,b\n3,"see the\nTotal,5"\n', quote="double")) == 3


def test_a_file_of_several_parts_keeps_its_order_and_loses_only_its_total(read):
    frame = pd.DataFrame({"row": range(12_000)} | {f"label{n}": " a label" for n in range(30)})
    assert read(frame.to_csv(index=False))["row"].tolist() == list(range(12_000))
    assert read(frame.to_csv(index=False) + "1,Total" + "," * 29)["row"].tolist() == list(range(12_000))
