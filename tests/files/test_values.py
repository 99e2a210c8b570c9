from decimal import Decimal

import pandas as pd
import pytest

from selbias_checks.tables.sources import as_table

LONG_IDS = ["12345678901234567890", "12345678901234567891"]


@pytest.mark.parametrize("labels", [["1.10", "1.1"], ["1.9", "1.10"], ["1e3", "1000"], ["01", "1"], LONG_IDS])
def test_labels_that_are_one_number_stay_apart(read, labels):
    frame = pd.DataFrame({"g": labels})
    for content, name in (
        (frame.to_csv(index=False, quoting=1), "t.csv"),
        (frame.to_parquet(), "t.parquet"),
        (frame.to_json(orient="records", lines=True), "t.jsonl"),
    ):
        assert read(content, name, skip_rows=0)["g"].tolist() == labels


def test_long_identifiers_stay_apart_however_they_are_stored(read, tmp_path):
    pd.DataFrame({"g": list(map(Decimal, LONG_IDS))}).to_parquet(tmp_path / "t.parquet")
    assert as_table(tmp_path / "t.parquet").tally(["g"]) == {(int(each),): 1 for each in LONG_IDS}
    assert read("g\n" + "\n".join(LONG_IDS))["g"].tolist() == LONG_IDS
    for ids in (LONG_IDS, [f"9{each}" for each in LONG_IDS]):
        assert read("".join(f'{{"g": {each}}}\n' for each in ids), "t.jsonl")["g"].tolist() == ids
    near = [2**62, 2**62 + 1]
    assert read(f"g\n{near[0]}\n{near[1]}\n")["g"].tolist() == near
    assert read(f"g,x\n{near[0]},1\n{near[1]},1\n,1\n")["g"].nunique() == 2


def test_labels_that_print_as_written_are_numbers(read):
    frame = read("year,rate,x\n2024,0.5,1\n2023,2.0,1\n,,1\n").dropna()
    assert frame[["year", "rate"]].to_dict("list") == {"year": [2024, 2023], "rate": [0.5, 2.0]}


def test_the_spellings_of_an_outcome_are_one(read):
    assert read("y;x\n1;1\n1,0;1\n0,0;1\nNA;1\n")["y"].dropna().tolist() == [1, 1, 0]
    assert read(pd.DataFrame({"y": ["1", "1.0", "0", "NA"]}).to_parquet(), "t.parquet")["y"].sum() == 2


def test_labels_are_what_they_were_in_python(read):
    labels = ["NA", "n/a", "de", "DE", "None"]
    frame, notes = pd.DataFrame({"g": [*labels, None], "x": 1}), []
    for more in ({}, {"text_columns": ["g"]}):
        assert read(frame.to_parquet(), "t.parquet", **more)["g"].tolist() == [*labels, pd.NA]
        assert read(frame.to_csv(index=False), notes=notes, **more)["g"].tolist() == [*labels, pd.NA]
    assert "`null_values='NA'`" in notes[0]
    for content, name in ((frame.to_parquet(), "t.parquet"), (frame.to_csv(), "t.csv")):
        assert read(content, name, null_values=["NA"])["g"].isna().sum() == 2


@pytest.mark.parametrize("labels", [["null", " a ", "NaN"], ["NA", "NA"]])
def test_a_format_that_has_nulls_needs_no_word_for_them(read, labels):
    assert read(pd.DataFrame({"g": labels}).to_parquet(), "t.parquet")["g"].tolist() == labels


def test_what_programs_write_for_a_null_is_one_in_a_csv_file(read):
    content, notes = "g,x\na,1\n\\N,1\nNULL,1\n NA ,1\n", []
    assert read(content, notes=notes)["g"].tolist() == ["a", pd.NA, pd.NA, "NA"]
    assert "`text_columns='g'`" in notes[-1]
    assert read(content, text_columns=["g"])["g"].tolist() == ["a", "\\N", "NULL", "NA"]


def test_types_that_a_file_declares_are_kept(read):
    frame = pd.DataFrame({"grade": pd.Categorical(["1", "2"]), "a": 1, "A": 2})
    assert read(frame.to_parquet(), "t.parquet").to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y.%m.%d",
    ],
)
def test_dates_are_read_in_any_spelling_that_leaves_no_doubt(read, spelling):
    days = pd.Series(pd.date_range("2024-05-01", periods=40), name="day")
    assert read(days.dt.strftime(spelling).to_csv())["day"].tolist() == days.tolist()


def test_times_with_a_zone_are_read_in_utc_and_a_false_date_is_not_dropped(read):
    times = read("t,x\n2024-03-01T12:00:00+02:00,1\n2024-03-01T10:00:00Z,1\n2024-03-01 10:00,1\nNA,1\n")["t"]
    assert times.tolist() == [pd.Timestamp("2024-03-01 10:00")] * 3 + [pd.NaT]
    assert read("t\n2024-03-01\n2024-02-31\n")["t"].tolist() == ["2024-03-01", "2024-02-31"]


def test_dates_that_could_be_read_two_ways_are_not_guessed(read):
    content, notes = "day,x\n01/02/2024,1\n03/02/2024,2\n", []
    assert read(content, notes=notes)["day"][0] == "01/02/2024"
    assert "`date_format='%d/%m/%Y'`" in notes[0]
    assert read(content, date_format="%d/%m/%Y")["day"][0] == pd.Timestamp("2024-02-01")
    assert read(content, date_format="%m/%d/%Y")["day"][0] == pd.Timestamp("2024-01-02")


def test_codes_and_a_few_amounts_with_a_unit_are_labels_unless_they_are_measured(read):
    content = "departs,term\n0517,36 months\n1230,60 months\n"
    assert read(content).iloc[0].tolist() == ["0517", "36 months"]
    assert read(content, measures=["departs", "term"]).iloc[0].tolist() == [517, 36]


@pytest.mark.parametrize(("odd", "remarks"), [("KÖLN", 1), ("Ko\N{COMBINING DIAERESIS}ln", 1), ("Bonn", 0)])
def test_a_label_in_two_spellings_is_two_labels_with_a_remark(read, odd, remarks):
    notes = []
    assert read("city\n" + "Köln\n" * 30 + odd, notes=notes)["city"].nunique() == 2
    assert len(notes) == remarks
