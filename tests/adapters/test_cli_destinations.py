"""No output replaces a file of another kind, or lands among the inputs."""

import sqlite3
from contextlib import closing
from pathlib import Path

import fsspec
import pytest
from pipeline_tables import deliveries

import selbias_checks as sb

ROWS = deliveries()[:900]
DATABASE = "--url sqlite:///shop.db --table sales"


@pytest.fixture(autouse=True)
def inputs(selbias):
    Path("parts").mkdir()
    ROWS.to_csv("t.csv", index=False)
    ROWS.to_parquet("parts/0.parquet")
    with closing(sqlite3.connect("shop.db")) as database:
        ROWS.to_sql("sales", database, index=False)
    sb.learn_baseline(ROWS).save("b")
    Path("empty-rules.txt").touch()
    Path("notes.txt").write_text("Not a page.")
    Path("page.html").write_text("<!DOCTYPE html>")
    Path("soft").symlink_to("empty-rules.txt")
    Path("hard").hardlink_to("empty-rules.txt")
    Path("folder").symlink_to("parts")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        f"baseline {DATABASE} --out shop.db",
        f"check {DATABASE} --html shop.db",
        f"check {DATABASE} --html shop.db-journal",
        f"backtest {DATABASE} --batch-by at --html shop.db",
        "check t.csv --url sqlite:///new.db --verdict-table v --subject t --html new.db",
        "check t.csv --html ./t.csv",
        "check t.csv --html notes.txt",
        "check parts --html parts/0.parquet",
        "check parts --html parts/report.html",
        "check parts --html folder/report.html",
        "check 't*' --html today.html",
        "check t.csv --known-boundaries @empty-rules.txt --html empty-rules.txt",
        "compare t.csv --baseline b --known-regions @empty-rules.txt --html soft",
        "compare t.csv --baseline b --known-regions @soft --html hard",
        "compare t.csv --baseline b --html b",
        "compare t.csv --upstream parts --html parts/report.html",
        "baseline t.csv --out t.csv",
        "baseline t.csv --out notes.txt",
        "baseline t.csv --out page.html --add",
        "baseline parts --out parts/b",
    ],
)
def test_an_output_is_refused_and_nothing_changes(selbias, line):
    before = contents()
    code, out, err = selbias(line)
    assert (code, out, "would overwrite" in err) == (2, "", True), err
    assert contents() == before


def test_an_earlier_output_or_an_empty_file_is_replaced(selbias):
    for path in ("page.html", "page.html", "empty-rules.txt"):
        selbias(f"compare t.csv --baseline b --html {path}")
        assert "selbias-verdict" in Path(path).read_text(encoding="utf-8")
    assert selbias("baseline t.csv --columns depot --out b")[0] == 0
    assert sb.Baseline.load("b").columns == ("depot",)


def test_tables_baselines_rules_and_reports_may_be_at_urls(selbias, tmp_path):
    store, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.pipe(f"{url}/whole.csv", ROWS.to_csv(index=False).encode())
    store.pipe(f"{url}/cut.csv", ROWS.query("depot != 'east'").to_csv(index=False).encode())
    store.pipe(f"{url}/rules.txt", b"depot = 'east'")
    assert selbias(f"baseline {url}/whole.csv --no-drift --out {url}/b")[0] == 0
    compare = f"compare {url}/cut.csv --baseline {url}/b"
    assert selbias(f"{compare} --html {url}/report.html")[0] == 1
    assert b"east" in store.cat(f"{url}/report.html")
    assert selbias(f"{compare} --known-regions @{url}/rules.txt")[0] == 0
    assert [selbias(f"{compare} --html {url}/{name}")[0] for name in ("b", "whole.csv")] == [2, 2]
