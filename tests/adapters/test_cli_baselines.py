import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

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
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SELBIAS_URL", raising=False)
    tables = {"new": DAYS[3], "cut": CUT, "tiny": CUT[:5], "all": pd.concat(DAYS[:3])}
    for name, frame in (tables | {f"day{n}": DAYS[n - 1] for n in (1, 2, 3)}).items():
        frame.to_csv(f"{name}.csv", index=False)
    return tmp_path


@pytest.fixture
def selbias(capsys):
    def run(line):
        code = main(shlex.split(line))
        return code, *capsys.readouterr()

    return run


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
        ("day3.csv day1.csv day2.csv --batch-by day --columns origin,distance", ["1", "2", "3"]),
    ],
)
def test_a_baseline_is_learned_and_compared_with(selbias, sources, names):
    assert selbias(f"baseline {sources} --out b")[0] == 0
    assert batches() == names
    assert [selbias(f"compare {name}.csv --baseline b")[0] for name in ("new", "cut", "tiny")] == [0, 1, 3]


def test_json_is_the_core_result_and_html_its_report(selbias, folder):
    selbias("baseline 'day*.csv' --out b")
    _, out, _ = selbias("compare cut.csv --baseline b --json --html report.html")
    core = sb.detect_new_selection_bias(CUT, "b")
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
    selbias("baseline new.csv --add --keep 2 --name Friday --out b")
    assert batches() == ["new.csv", "Friday"]


def test_labels_stay_labels_when_only_plain_digits_are_left(selbias):
    DAYS[3].query("gate != '007'").to_csv("cut.csv", index=False)
    assert regions(selbias("compare cut.csv --upstream new.csv --json")[1]) == ["gate = '007'"]
    selbias("baseline cut.csv new.csv --out b")
    assert [batch.columns["gate"].kind for batch in sb.Baseline.load("b").batches] == ["labels"] * 2


def test_a_column_that_is_left_out_is_not_refused(selbias):
    DAYS[3].assign(distance=[*range(1199), "far"]).to_csv("odd.csv", index=False)
    code, _, err = selbias("baseline day1.csv odd.csv --out b")
    assert (code, "odd.csv: Column 'distance'" in err) == (2, True)
    assert selbias("compare odd.csv --upstream odd.csv --exclude distance")[0] == 0
    for choice in ("--exclude distance", "--columns origin"):
        assert selbias(f"baseline day1.csv odd.csv {choice} --out b")[0] == 0
        assert selbias("compare odd.csv --baseline b")[0] == 0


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
        ("compare cut.csv --baseline b --html b", "overwrite"),
        ("compare cut.csv --baseline b --exclude orign", "--exclude names 'orign'"),
        ("compare day1.csv day2.csv --baseline b", "pattern in quotes"),
        ("baseline --out b", "Give a FILE"),
        ("baseline day1.csv", "--out"),
        ("baseline 'day*.csv' --out day2.csv", "overwrite"),
        ("baseline day1.csv --out day2.csv", "no baseline"),
        ("baseline day1.csv absent.csv --out b", "absent.csv"),
        ("baseline day1.csv --out absent --add", "absent"),
        ("baseline day1.csv --out b --add --exclude day", "keeps its settings"),
        ("baseline day1.csv --out b --add --keep 99", "keep must be"),
        ("baseline day1.csv --out b --keep 2", "go with --add"),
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
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_neither_command_loads_what_it_does_not_use():
    script = (
        "import sys; from selbias_checks.cli import main; main(['baseline', 'day*.csv', '--out', 'b']);"
        "print(main(['compare', 'cut.csv', '--baseline', 'b']), {'torch', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("1 set()\n")
