"""Tables that are more than one text file: folders, patterns, Delta Lake and workbooks."""

import datetime
import os

import deltalake
import openpyxl
import pandas as pd
import pytest
from file_tables import read_path

from selbias_checks.errors import InputError, SourceError


def write(folder, files):
    for name, columns in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frame = pd.DataFrame(columns)
        (frame.to_csv if name.endswith(".csv") else frame.to_parquet)(path, index=False)


@pytest.fixture(params=["parquet", "csv"])
def read_parts(request, tmp_path):
    def read(*parts, **more):
        write(tmp_path, {f"{i}.{request.param}": part for i, part in enumerate(parts)})
        return read_path(tmp_path if request.param == "parquet" else tmp_path / "*.csv", **more)

    return read


def test_a_column_that_the_first_file_lacks_is_read_from_the_others(read_parts):
    notes = []
    frame = read_parts({"debt": [1]}, {"income": [5.5], "debt": [2]}, notes=notes)
    assert frame.fillna(-1).to_dict("list") == {"debt": [1, 2], "income": [-1, 5.5]}
    assert "0." in notes[0]
    assert "no column 'income'" in notes[0]


def test_names_are_matched_in_any_case_and_order_and_types_are_widened(read_parts):
    frame = read_parts({"income": [1], "a": [0]}, {"a": [0], "Income": [2.5]}, {"INCOME": ["3.5"], "a": [0]})
    assert frame.to_dict("list") == {"income": [1, 2.5, 3.5], "a": [0, 0, 0]}


def test_what_one_file_holds_of_a_column_does_not_decide_its_type(tmp_path):
    first = {"app": ["1.10"], "ok": ["True"], "id": [2**62 + 1], "day": ["2024-03-01"], "void": [None]}
    second = {"app": ["1.1"], "ok": ["unknown"], "id": [None], "day": [None], "void": [None]}
    write(tmp_path, {"0.csv": first, "1.csv": second})
    frame = read_path(tmp_path / "*.csv").sort_values("app")
    assert frame[["app", "ok"]].to_dict("list") == {"app": ["1.1", "1.10"], "ok": ["unknown", "True"]}
    assert frame.iloc[1].tolist()[2:4] == [2**62 + 1, pd.Timestamp("2024-03-01")]
    assert frame["void"].isna().all()


def test_many_files(read_parts):
    assert sorted(read_parts(*({"x": [n], "y": [0]} for n in range(21)))["x"]) == list(range(21))


def test_partitions_are_columns_and_markers_are_not_data(tmp_path):
    root = tmp_path / "run=1" / "table"
    regions = ["NA", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]
    write(root, {f"year=2024/region={name}/part-0": {"x": [1]} for name in regions} | {"_temporary/p": {"x": [9]}})
    (root / "_SUCCESS").touch()
    frame = read_path(root).fillna({"region": "null"})
    assert sorted(frame[["x", "year", "region"]].itertuples(index=False)) == [
        (1, 2024, name) for name in ("NA", "a/b", "null")
    ]
    assert "run" not in frame


def test_a_bad_file_among_several_is_named(tmp_path):
    write(tmp_path, {"p/0.parquet": {"x": [1]}, "0.csv": {"x": [1], "y": [2]}})
    (tmp_path / "p" / "1.parquet").write_text("no")
    (tmp_path / "1.csv").write_text("x,y\n1,2\n3,4\n5,6\n7\n")
    with pytest.raises(SourceError, match=r"1\.parquet"):
        read_path(tmp_path / "p")
    with pytest.raises(InputError, match=r"1\.csv.*Line: 5"):
        read_path(tmp_path / "*.csv")
    with pytest.raises(InputError, match="different formats"):
        read_path(tmp_path / "**" / "0.*")
    with pytest.raises(SourceError, match="No file matches"):
        read_path(tmp_path / "*.tsv")


def test_a_delta_table_is_read_without_its_deleted_rows(tmp_path):
    deltalake.write_deltalake(tmp_path, pd.DataFrame({"Net x": range(10), "g": ["a", "b"] * 5}), partition_by="g")
    deltalake.DeltaTable(tmp_path).delete('"Net x" >= 3')
    assert sorted(read_path(tmp_path).itertuples(index=False)) == [(0, "a"), (1, "b"), (2, "a")]
    assert sorted(read_path(tmp_path, columns=["net x"])["Net x"]) == [0, 1, 2]
    for inside in ("g=a", "*/*.parquet"):
        with pytest.raises(InputError, match=r"Delta Lake.*Name that folder"):
            read_path(tmp_path / inside)


@pytest.mark.parametrize(
    ("mark", "name"),
    [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi"), ("_spark_metadata/0", "Spark")],
)
@pytest.mark.parametrize("given", ["", "data", "data/*.parquet"])
def test_other_table_formats_are_refused_by_name(tmp_path, mark, name, given):
    write(tmp_path, {"data/0.parquet": {"x": [1]}, mark: {"x": [1]}})
    with pytest.raises(InputError, match=name):
        read_path(tmp_path / given)


def test_a_sheet_is_read_like_a_csv_file(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    sheet = book.create_sheet("Loans")
    day = datetime.date(2024, 3, 1)
    for row in (["Loans"], [], ["id", "income", "day"], [1, 1.234, day], [2, "n/a", day], ["Total", 1.234]):
        sheet.append(row)
    book.save(path)
    expected = {"id": [1, 2], "income": [1.234, -1], "day": [pd.Timestamp(day)] * 2}
    assert read_path(path).fillna({"income": -1}).to_dict("list") == expected

    book.active.append(["Read me"])
    book.save(path)
    assert len(read_path(path, notes=(notes := []))) == 2
    assert "Took 'Loans'" in notes[0]
    book.active.append(["Rate", 0.05])
    book.save(path)
    with pytest.raises(InputError, match=r"2 sheets.*`sheet`.*'Loans'"):
        read_path(path)
    with pytest.raises(InputError, match="Did you mean 'Loans'"):
        read_path(path, sheet="loans")
    assert len(read_path(path, sheet="Loans")) == 2
    os.truncate(path, 100)
    with pytest.raises(SourceError, match="as a workbook"):
        read_path(path)


def test_error_cells_are_missing_with_a_remark(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in (["id", "ratio"], [1, 0.5], [2, "#DIV/0!"], [3, None], [4, "#REF!"]):
        book.active.append(row)
    book.copy_worksheet(book.active).delete_cols(2)
    book.worksheets[1].title = "Clean"
    book["Clean"]["B1"] = "blank"
    book.save(path)
    notes = []
    assert read_path(path, sheet="Sheet", notes=notes)["ratio"].isna().tolist() == [False, True, True, True]
    read_path(path, sheet="Clean", notes=notes)
    assert notes == ["Read 2 cells that hold errors as missing, starting with #DIV/0! in B3."]
