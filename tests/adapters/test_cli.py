import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from pipeline_tables import COLUMNS, DECISION_LOG, LOOSE, STRICT, applicants, cut

import selbias_checks as sb
from selbias_checks.cli import output
from selbias_checks.selection import detect
from selbias_checks.tables.files import opening as files

CLEAN = applicants(1500)
CUT = cut(CLEAN)
EXP = "--columns income,debt --method exp"
LOG = (
    "--decision approved --outcome defaulted --failure-value 1 --features income,debt --decision-maker officer "
    "--policy model_approves --engine laplace --model bell"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, selbias):
    for name, frame in (("clean", CLEAN), ("cut", CUT), ("tiny", CLEAN[:3])):
        frame.to_csv(f"{name}.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "code", "opening"),
    [
        (f"check clean.csv {EXP}", 0, "PASS"),
        (f"check cut.csv {EXP}", 1, "FAIL"),
        (f"check tiny.csv {EXP}", 3, "INCONCLUSIVE"),
        (f"check tiny.csv {EXP} --on-inconclusive pass", 0, "INCONCLUSIVE (LET THROUGH)"),
        (f"failure-rate clean.csv {LOG} --threshold {LOOSE}", 0, "PASS"),
        (f"failure-rate clean.csv {LOG} --threshold {STRICT}", 1, "FAIL"),
        (f"failure-rate clean.csv {LOG} --on-inconclusive pass", 3, "INCONCLUSIVE"),
        ("--version", 0, f"selbias {sb.__version__}"),
        ("doctor", 0, "selbias"),
    ],
)
def test_exit_codes(selbias, line, code, opening):
    got, out, _ = selbias(line)
    assert (got, out[: len(opening)]) == (code, opening)


def test_long_work_shows_progress_apart_from_the_result(selbias, monkeypatch):
    monkeypatch.setattr(output, "_LOG_SECONDS", -1)
    _, out, err = selbias(f"check cut.csv {EXP} --json")
    assert json.loads(out)["verdict"] == "fail"
    assert err.count(" ...\n") > 1


def test_json_is_the_core_result(selbias):
    assert json.loads(selbias(f"check cut.csv {EXP} --json")[1]) == (
        sb.detect_selection_bias(CUT, COLUMNS, method="exp").to_dict()
    )
    core = sb.estimate_failure_rate(CLEAN, **DECISION_LOG)
    assert json.loads(selbias(f"failure-rate clean.csv {LOG} --json")[1])["interval"] == list(core.interval)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check", "Give a FILE"),
        ("check absent.csv", "absent.csv"),
        ("check cut.csv --columns incme", "Did you mean 'income'"),
        ("check cut.csv --columns region", "holds text"),
        ("check cut.csv --columns ''", "at least one column"),
        ("check cut.csv --alpha 2", "alpha must be"),
        ("check cut.csv --alpha high", "--alpha"),
        ("check cut.csv --colums a", "--columns"),
        ("check cut.csv --known-boundaries @absent.txt", "absent.txt"),
        ("check cut.csv --table loans", "either a FILE"),
        ("check cut.csv --html absent/report.html", "folder that exists"),
        ("check cut.csv --verdict-table verdicts", "needs --url"),
        ("failure-rate cut.csv", "Missing option '--decision'"),
        (f"failure-rate cut.csv {LOG} --decision region", "--accept-value"),
    ],
)
def test_bad_usage_and_input_exit_2_with_the_cause(selbias, line, message):
    code, out, err = selbias(line)
    assert (code, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


@pytest.mark.parametrize("error", [ZeroDivisionError(), EOFError(), MemoryError(), SystemExit(0), SystemExit(1)])
def test_a_crash_is_no_verdict(selbias, monkeypatch, error):
    def crash(*_):
        raise error

    monkeypatch.setattr(detect, "run_selection", crash)
    assert selbias("check cut.csv")[0] >= 4


def test_the_printed_next_step_makes_the_table_pass(selbias):
    CUT.rename(columns={"debt": "debt, 'net' [bold]"}).to_csv("cut.csv", index=False)
    line = """check cut.csv --columns 'income,"debt, '\\''net'\\'' [bold]"'"""
    code, out, _ = selbias(line)
    (flags,) = [row for row in out.splitlines() if "--known-boundaries" in row]
    assert (code, selbias(f"{line} {flags}")[0]) == (1, 0)


def test_suggested_rules_are_read_back(selbias, folder):
    code, out, _ = selbias("suggest cut.csv --columns income,debt --method edge")
    rules = [line for line in out.splitlines() if line and not line.startswith("#")]
    assert (code, rules) == (0, sb.suggest_known_boundaries(CUT, COLUMNS, method="edge"))
    (folder / "known.txt").write_text(out)
    assert selbias("check cut.csv --columns income,debt --method edge --known-boundaries @known.txt")[0] == 0


def test_suggested_rules_are_read_back_though_a_name_has_a_line_break(selbias, folder):
    CUT[COLUMNS].rename(columns={"debt": "net\ndebt"}).to_csv("cut.csv", index=False)
    _, out, err = selbias("suggest cut.csv --method edge")
    (folder / "known.txt").write_text(out)
    assert "header" not in err
    assert [selbias(f"check cut.csv --method edge {more}")[0] for more in ("", "--known-boundaries @known.txt")] == [
        1,
        0,
    ]


def test_only_what_most_batches_show_is_suggested(selbias):
    line = "suggest --columns income,debt --method edge --json"
    found = [json.loads(selbias(f"{line} clean.csv cut.csv {last}.csv")[1]) for last in ("cut", "clean")]
    assert list(map(len, found)) == [1, 0]
    pd.concat([CLEAN, CUT, CUT], keys=[1, 2, 3], names=["week", "row"]).to_csv("weeks.csv")
    assert json.loads(selbias(f"{line} weeks.csv --batch-by week")[1]) == found[0]


def test_an_excluded_column_is_not_refused(selbias):
    CUT.assign(debt=[*CUT["debt"][1:], "ask"]).to_csv("cut.csv", index=False)
    line = "check cut.csv --method edge --sensitivity audit"
    assert [selbias(f"{line} {more}")[0] for more in ("", "--exclude debt", "--exclude debt --columns income")] == [
        2,
        0,
        0,
    ]


def test_a_gap_and_a_cut_in_dates_are_found_and_accepted(selbias):
    people = applicants(4000)
    people["born"] = pd.Timestamp("1980-01-01") + pd.to_timedelta((people["debt"] - 30).round(2) * 700, "D")
    people.query("not 55 < income < 63 and born < '1984-01-01'").to_csv("people.csv", date_format="%d %b %Y")
    for line in ("check people.csv --columns income --method gap", "check people.csv --columns born --method edge"):
        code, out, _ = selbias(line)
        (flags,) = [row for row in out.splitlines() if "--known-boundaries" in row]
        assert (code, selbias(f"{line} {flags}")[0]) == (1, 0)


def test_an_error_in_a_file_names_flags_that_can_be_pasted(selbias):
    CUT.astype({"debt": object}).replace({"debt": {CUT["debt"].iloc[20]: "don't know"}}).to_csv("cut.csv", index=False)
    code, _, err = selbias(f"check cut.csv {EXP}")
    assert (code, "`" in err) == (2, False)
    assert selbias(f"check cut.csv {EXP} {err[err.index('--null-values') : err.index(' if it means')]}")[0] == 1


@pytest.mark.parametrize(
    ("name", "command"),
    [("cut.csv", f"check {EXP} --group-by region --max-rows 200"), ("cut.parquet", f"failure-rate {LOG}")],
    ids=["check", "failure-rate"],
)
def test_a_file_too_large_to_hold_gives_the_same_result(selbias, monkeypatch, name, command):
    CUT.to_parquet("cut.parquet")
    held = json.loads(selbias(f"{command} {name} --json")[1])
    monkeypatch.setattr(files, "MOST_BYTES_HELD", 0)
    in_place = json.loads(selbias(f"{command} {name} --json")[1])
    assert [in_place[key] for key in ("reason", "rows")] == [held[key] for key in ("reason", "rows")]


def test_group_labels_are_kept_as_written(selbias):
    CUT.replace({"region": {"north": "1.10", "south": "1.1"}}).to_csv("cut.csv", index=False)
    result = json.loads(selbias(f"failure-rate cut.csv {LOG} --group-by region --json")[1])
    assert {segment["name"] for segment in result["groups"]} == {"region=1.1", "region=1.10"}
    assert result["record"]["source"] == "cut.csv"
    assert selbias("check cut.csv --columns region --text-columns region")[0] == 2


def test_what_a_lender_knows_can_be_given_as_flags(selbias):
    log = CLEAN.assign(
        opened=pd.date_range("2020-01-01", periods=len(CLEAN)),
        amount=CLEAN["income"].round(),
        old_model=CLEAN["debt"] < 33,
    )
    log.to_csv("log.csv", index=False, date_format="%d/%m/%Y")
    more = {
        "outcome_age": "opened",
        "horizon": "2023-06-30",
        "weight": "amount",
        "versus": "old_model",
        "max_difference": -0.01,
        "strata": "region",
        "unseen_factor": 2,
    }
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in more.items())
    stored = json.loads(selbias(f"failure-rate log.csv {LOG} {flags} --json")[1])
    core = sb.estimate_failure_rate(log, **DECISION_LOG | {"failure_value": "1"}, **more)
    assert sb.FailureRateResult.from_dict(stored) == core


def test_labels_are_not_split_at_commas_and_dates_that_no_flag_names_are_seen(selbias):
    late = CLEAN["defaulted"].map({0: "Paid", 1: "Late, 30 days"})
    newest = (CLEAN.index > 1000) & CLEAN["approved"]
    log = CLEAN.assign(defaulted=late.mask(newest, "Paid"), opened=pd.date_range("2020-01-01", periods=len(CLEAN)))
    log.to_csv("log.csv", index=False, date_format="%d %b %Y")
    flags = LOG.replace("--failure-value 1", "--failure-value 'Late, 30 days'")
    code, out, _ = selbias(f"failure-rate log.csv {flags} --threshold {LOOSE}")
    assert (code, "opened" in out) == (3, True)


def test_html_is_written_beside_json(selbias, folder):
    code, out, _ = selbias(f"check cut.csv {EXP} --json --html report.html")
    assert code == 1
    assert (folder / "report.html").read_text() == sb.SelectionResult.from_dict(json.loads(out)).to_html()


def test_a_database_is_read_and_told_the_verdict(selbias, monkeypatch):
    with closing(sqlite3.connect("loans.db")) as database:
        CUT.to_sql("loans", database)
        monkeypatch.setenv("SELBIAS_URL", "sqlite:///loans.db")
        assert selbias(f"check --table loans {EXP} --verdict-table verdicts --run-id r1")[0] == 1
        assert (
            selbias(f"check --query 'select * from loans limit 2' {EXP} --verdict-table verdicts --subject few")[0] == 3
        )
        assert selbias(f"check --table absent {EXP} --verdict-table verdicts")[0] == 2
        rows = database.execute("select subject, run_id, verdict from verdicts").fetchall()
    assert rows == [("loans", "r1", "fail"), ("few", None, "inconclusive")]


@pytest.mark.parametrize(
    "line", ["check URL", "check cut.csv URL", "URL", "check cut.csv --seed URL", "check cut.csv --html URL"]
)
@pytest.mark.parametrize("url", ["nodialect://me:s3cret@127.0.0.1/db", "nodialect:///db?password=s3cret"])
def test_a_misplaced_url_does_not_show_its_password(selbias, line, url):
    code, out, err = selbias(line.replace("URL", url))
    assert code == 2
    assert "s3cret" not in out + err


def test_help_shows_no_url(selbias, monkeypatch):
    monkeypatch.setenv("SELBIAS_URL", "nodialect://me:s3cret@127.0.0.1/db")
    code, out, _ = selbias("check --help")
    assert (code, "SELBIAS_URL" in out, "s3cret" in out) == (0, True, False)


def test_the_demo_shows_each_check_catching_what_it_did(selbias, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code, out, _ = selbias("demo")
    assert code == 0
    verdicts = [line.split()[0] for line in out.splitlines() if line.startswith(("PASS", "FAIL", "INCONCLUSIVE"))]
    assert verdicts == ["PASS", "FAIL", "FAIL", "PASS", "FAIL", "FAIL"]
    assert "ticker in ('AAPL', 'MSFT')" in " ".join(out.split())
    assert len(list(tmp_path.glob("selbias-demo-*/*.html"))) == 4
    assert "simulated" in out
