import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import pytest

import selbias_checks as sb
from selbias_checks.cli import main
from selbias_checks.tables.files import opening as files


def flights(day):
    random = np.random.default_rng(day)
    return pd.DataFrame(
        {
            "day": day,
            "origin": random.choice(["EWR", "JFK", "LGA"], 1200),
            "gate": random.choice(["1", "2", "007"], 1200),
            "distance": random.gamma(4, 250, 1200).round(1),
        }
    )


DAYS = [flights(day) for day in (1, 2, 3, 4)]
CUT = DAYS[3].query("origin != 'JFK'")
LOST = ["origin = 'JFK'"]


@pytest.fixture(autouse=True)
def folder(tmp_path, selbias):
    tables = {"new": DAYS[3], "cut": CUT, "tiny": CUT[:5], "all": pd.concat(DAYS[:3])}
    for name, frame in (tables | {f"day{n}": DAYS[n - 1] for n in (1, 2, 3)}).items():
        frame.to_csv(f"{name}.csv", index=False)
    return tmp_path


def regions(out):
    return json.loads(out)["regions"]


def batches():
    return [batch.name for batch in sb.Baseline.load("b").batches]


@pytest.mark.parametrize(
    ("sources", "names"),
    [
        ("day1.csv day2.csv day3.csv", ["day1.csv", "day2.csv", "day3.csv"]),
        ("'day*.csv'", ["day1.csv", "day2.csv", "day3.csv"]),
        ("all.csv --batch-by day", ["1", "2", "3"]),
        ("new.csv 'day*.csv' --keep 3", ["day1.csv", "day2.csv", "day3.csv"]),
        ("day3.csv day1.csv day2.csv --batch-by day --columns origin,distance", ["1", "2", "3"]),
    ],
)
def test_a_baseline_is_learned_and_compared_with(selbias, sources, names):
    assert selbias(f"baseline {sources} --out b")[0] == 0
    assert batches() == names
    assert regions(selbias("compare cut.csv --baseline b --json")[1]) == LOST


def test_exit_codes(selbias):
    sb.learn_baseline(DAYS[:3]).save("b")
    lines = ("new.csv", "cut.csv", "tiny.csv", "tiny.csv --no-volume")
    assert [selbias(f"compare {line} --baseline b")[0] for line in lines] == [0, 1, 1, 3]


def test_json_is_the_core_result_and_html_its_report(selbias, folder):
    selbias("baseline 'day*.csv' --out b")
    _, out, _ = selbias("compare cut.csv --baseline b --json --html report.html")
    core = sb.detect_new_selection_bias("cut.csv", "b")
    assert (regions(out), json.loads(out)) == (LOST, core.to_dict())
    assert (folder / "report.html").read_text() == core.to_html()


def test_the_printed_next_step_makes_the_table_pass(selbias, folder):
    line = "compare cut.csv --upstream new.csv"
    code, out, _ = selbias(line)
    (flags,) = [row for row in out.splitlines() if "--known-regions" in row]
    (folder / "known.txt").write_text(f"# Closed\n{LOST[0]}\n")
    assert (code, selbias(f"{line} {flags}")[0], selbias(f"{line} --known-regions @known.txt")[0]) == (1, 0, 0)


def test_an_upstream_table_can_be_stored(selbias):
    selbias("baseline new.csv --no-drift --out b")
    assert not sb.Baseline.load("b").drift
    assert regions(selbias("compare cut.csv --baseline b --json")[1]) == LOST


def test_batches_are_added_and_the_oldest_forgotten(selbias):
    selbias("baseline day1.csv day2.csv --out b")
    assert selbias("baseline day3.csv new.csv --add --keep 3 --out b")[0] == 0
    assert batches() == ["day2.csv", "day3.csv", "new.csv"]
    selbias("baseline day1.csv --add --keep 2 --name Friday --out b")
    assert batches() == ["new.csv", "Friday"]


def test_labels_stay_labels_when_only_plain_digits_are_left(selbias):
    DAYS[3].query("gate != '007'").to_csv("cut.csv", index=False)
    assert regions(selbias("compare cut.csv --upstream new.csv --json")[1]) == ["gate = '007'"]
    DAYS[0].query("gate != '007'").to_csv("day1.csv", index=False)
    DAYS[3].query("gate != '2'").to_csv("other.csv", index=False)
    selbias("baseline 'day*.csv' --out b")
    assert regions(selbias("compare other.csv --baseline b --json")[1]) in (["gate = 2"], ["gate = '2'"])


def test_days_begin_in_the_zone_that_is_asked_for(selbias):
    DAYS[0].assign(at="2025-03-03 20:00:00").to_csv("utc.csv", index=False)
    command = "baseline utc.csv --out b --batch-by at --every day --timezone Asia/Tokyo"
    assert "2025-03-03" in selbias(command)[1]
    assert "2025-03-04" in selbias(f"{command} --stored-timezone UTC")[1]


def test_a_column_that_is_left_out_is_not_refused(selbias):
    DAYS[3].assign(distance=[*range(0, 6000, 10), *range(599), "far"]).to_csv("odd.csv", index=False)
    DAYS[2].assign(distance=[*range(0, 6000, 10), *range(599), "far"]).to_csv("next.csv", index=False)
    code, _, err = selbias("baseline day1.csv odd.csv --out b")
    assert (code, "odd.csv: Column 'distance'" in err) == (2, True)
    assert selbias("compare odd.csv --upstream odd.csv --exclude distance")[0] == 0
    for choice in ("--exclude distance", "--columns origin"):
        assert selbias(f"baseline day1.csv odd.csv {choice} --out b")[0] == 0
        assert selbias("compare next.csv --baseline b")[0] == 0


def test_files_too_large_to_hold_give_the_same_regions(selbias, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES_HELD", 0)
    assert selbias("baseline 'day*.csv' --out b")[0] == 0
    assert regions(selbias("compare cut.csv --baseline b --json")[1]) == LOST


def test_a_database_is_read_and_told_the_verdict(selbias, monkeypatch):
    monkeypatch.setenv("SELBIAS_URL", "sqlite:///flights.db")
    with closing(sqlite3.connect("flights.db")) as database:
        pd.concat(DAYS[:3]).to_sql("history", database, index=False)
        DAYS[3].to_sql("raw", database, index=False)
        CUT.to_sql("model", database, index=False)
        assert selbias("baseline --table history --batch-by day --out b")[0] == 0
        assert selbias("baseline --query 'select * from raw' --add --out b")[0] == 0
        for against in ("--baseline b", "--upstream-table raw", "--upstream-query 'select * from model'"):
            selbias(f"compare --table model {against} --verdict-table verdicts")
        rows = database.execute("select subject, check_name, verdict from verdicts").fetchall()
    assert batches() == ["1", "2", "3", "4"]
    assert rows == [("model", "no_new_selection_bias", verdict) for verdict in ("fail", "fail", "pass")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare cut.csv", "one of --baseline"),
        ("compare cut.csv --baseline b --upstream new.csv", "one of --baseline"),
        ("compare cut.csv --upstream-table raw", "need --url"),
        ("compare cut.csv --baseline absent", "absent"),
        ("compare cut.csv --baseline new.csv", "new.csv"),
        ("compare cut.csv --baseline b --exclude orign", "--exclude names 'orign'"),
        ("compare day1.csv day2.csv --baseline b", "pattern in quotes"),
        ("baseline --out b", "Give a FILE"),
        ("baseline day1.csv", "--out"),
        ("baseline day1.csv --out day2.csv", "no baseline"),
        ("baseline day1.csv absent.csv --out b", "absent.csv"),
        ("baseline day1.csv --out absent --add", "absent"),
        ("baseline day1.csv --out b --add --exclude day", "keeps its settings"),
        ("baseline day1.csv --out b --add --keep 999", "keep must be"),
        ("baseline day1.csv --out b --name x", "goes with --add"),
        ("baseline 'day*.csv' --out b --add --name x", "one batch"),
        ("baseline all.csv --out b --no-drift --batch-by day", "no --batch-by"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(selbias, folder, line, message):
    sb.learn_baseline(DAYS[0]).save("b")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    code, out, err = selbias(line)
    assert (code, out) == (2, "")
    assert message in err
    assert {path: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"} == before


def test_runs_that_add_at_once_lose_no_batch_and_a_retry_adds_none(selbias, monkeypatch):
    selbias("baseline day1.csv --out b")
    add, both_read = sb.Baseline.add, threading.Barrier(2)

    def add_slowly(*arguments, **keywords):
        with suppress(threading.BrokenBarrierError):
            both_read.wait(0.5)  # Without a lock, each run now holds the baseline as it was before the other.
        return add(*arguments, **keywords)

    monkeypatch.setattr(sb.Baseline, "add", add_slowly)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda day: main(["baseline", f"day{day}.csv", "--add", "--out", "b"]), (2, 3))) == [0, 0]
    code, _, err = selbias("baseline day2.csv --add --out b")
    assert (code, "holds these rows already" in err) == (0, True)
    assert sorted(batches()) == ["day1.csv", "day2.csv", "day3.csv"]


def test_the_columns_whose_labels_are_stored_are_named(selbias):
    assert "readable values of: origin (3)" in selbias("baseline 'day*.csv' --columns origin,distance --out b")[1]
    assert "readable" not in selbias("baseline 'day*.csv' --columns distance --out b")[1]
