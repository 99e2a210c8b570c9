"""A table's own history, and its upstream table by key, give the core's result at every entry point."""

import copy
import datetime
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import great_expectations as gx
import pandera.pandas as pa
import pytest
from gx_projects import frame_batches
from pipeline_tables import CLOSED, DAY_BEFORE, HISTORY, LAST_DAY, deliveries
from selbias_expectations import ExpectNoNewSelectionBias

import selbias_checks as sb
from selbias_checks.pandera import collect_results, no_new_selection_bias

LOG, RAW = deliveries(), deliveries(closed=False)
PREPARED = RAW.query("depot != 'east'")[["id"]].assign(weight=0.5)
KEYED = {"upstream": "raw.parquet", "key": "id"}


@pytest.fixture(autouse=True)
def tables(selbias):
    with closing(sqlite3.connect("shop.db")) as database:
        for name, frame in {"log": LOG, "raw": RAW, "prepared": PREPARED}.items():
            frame.to_parquet(f"{name}.parquet", index=False)
            frame.to_sql(name, database, index=False)


def finding(stored):
    return stored["verdict"], stored["regions"], stored["lost_fraction"], stored["rows"]["seen"]


def on_frame(frame):
    return frame_batches(gx.get_context(mode="ephemeral")).get_batch({"dataframe": frame})


def in_database(name):
    source = gx.get_context(mode="ephemeral").data_sources.add_sqlite(
        "shop", connection_string=f"sqlite:///{Path('shop.db').resolve()}"
    )
    return source.add_table_asset(name, name).add_batch_definition_whole_table("all").get_batch()


@pytest.mark.parametrize(
    ("name", "frame", "options", "regions"),
    [
        ("log", LOG, HISTORY, [CLOSED]),
        ("log", LOG, HISTORY | {"batch": datetime.date.fromisoformat(DAY_BEFORE), "lookback": 7}, []),
        ("prepared", PREPARED, KEYED, [CLOSED]),
    ],
    ids=["newest batch", "earlier batch", "key"],
)
def test_every_entry_point_agrees(selbias, name, frame, options, regions):
    core = sb.detect_new_selection_bias(frame, **options).to_dict()
    assert (core["verdict"], core["regions"]) == ("fail" if regions else "pass", regions)

    suite = json.dumps(gx.ExpectationSuite("stored", [ExpectNoNewSelectionBias(**options)]).to_json_dict())
    (outcome,) = on_frame(frame).validate(gx.ExpectationSuite(**json.loads(suite))).results
    assert (outcome.success, outcome.result["details"]) == (not regions, core)

    schema = pa.DataFrameSchema(checks=no_new_selection_bias(**options))
    with collect_results() as results:
        try:
            passed = pa.DataFrameSchema.from_yaml(schema.to_yaml()).validate(frame) is not None
        except pa.errors.SchemaError:
            passed = False
    assert (passed, results[0].to_dict()) == (not regions, core)

    flags = " ".join(f"--{option.replace('_', '-')} {value}" for option, value in options.items())
    in_place = flags.replace("--upstream raw.parquet", "--upstream-table raw")
    for line in (f"{name}.parquet {flags}", f"--url sqlite:///shop.db --table {name} {in_place}"):
        code, out, _ = selbias(f"compare {line} --json")
        assert (code, finding(json.loads(out))) == (len(regions), finding(core))

    beside = options | {"upstream": "raw"} if "upstream" in options else options
    assert finding(in_database(name).validate(ExpectNoNewSelectionBias(**beside)).result["details"]) == finding(core)


@pytest.mark.parametrize(
    ("name", "frame", "options", "flags"),
    [
        (
            "log",
            LOG,
            HISTORY
            | {"batch": "last_complete", "delay": datetime.timedelta(hours=6), "stored_timezone": "UTC"}
            | {"holidays": ["us", datetime.date(2025, 3, 3)], "recheck": 2, "max_loss": 0.3},
            "--batch-by at --every day --batch last_complete --delay '360 minutes' --stored-timezone UTC "
            "--holidays us,2025-03-03 --recheck 2 --max-loss 0.3",
        ),
        (
            "prepared",
            PREPARED.rename(columns={"id": "parcel"}),
            {"upstream": "raw.parquet", "key": {"parcel": "id"}, "split_by": "id", "group_by": ["depot"]}
            | {"known_regions": ["depot = 'west' keeps 90%"], "examples": True},
            "--upstream raw.parquet --key parcel=id --split-by id --group-by depot --examples "
            "--known-regions \"depot = 'west' keeps 90%\"",
        ),
    ],
    ids=["history", "upstream"],
)
def test_every_option_has_one_name_and_survives_storing(selbias, monkeypatch, name, frame, options, flags):
    monkeypatch.setattr("selbias_checks.tables.calendar.now", lambda: datetime.datetime(2025, 3, 11, 7))
    core = sb.detect_new_selection_bias(frame, **options).to_dict()
    assert (core["verdict"], CLOSED in core["regions"]) == ("fail", True)
    suite = json.dumps(gx.ExpectationSuite("stored", [ExpectNoNewSelectionBias(**options)]).to_json_dict())
    assert on_frame(frame).validate(gx.ExpectationSuite(**json.loads(suite))).results[0].result["details"] == core
    schema = pa.DataFrameSchema.from_yaml(pa.DataFrameSchema(checks=no_new_selection_bias(**options)).to_yaml())
    with collect_results() as results, pytest.raises(pa.errors.SchemaError):
        schema.validate(frame)
    assert results[0].to_dict() == core
    frame.to_parquet(f"{name}.parquet", index=False)
    printed = json.loads(selbias(f"compare {name}.parquet {flags} --json")[1])
    assert (printed["options"], finding(printed)) == (core["options"], finding(core))


@pytest.mark.parametrize(("name", "frame"), [("history", LOG), ("upstream", PREPARED)])
def test_a_suite_and_a_schema_that_were_stored_before_those_options_still_judge(name, frame):
    stored = Path(__file__).parents[1] / "stored" / "0.2.0-references"
    suite = gx.ExpectationSuite(**json.loads((stored / f"{name}-suite.json").read_text()))
    assert on_frame(frame).validate(suite).results[0].result["details"]["regions"] == [CLOSED]
    with pytest.raises(pa.errors.SchemaError, match=CLOSED):
        pa.DataFrameSchema.from_yaml(stored / f"{name}-schema.yaml").validate(frame)


def test_gx_takes_the_batch_as_a_suite_parameter():
    expectation = ExpectNoNewSelectionBias(**HISTORY, batch={"$PARAMETER": "day"})
    days = (datetime.date.fromisoformat(DAY_BEFORE), LAST_DAY)
    outcomes = [on_frame(LOG).validate(expectation, expectation_parameters={"day": day}) for day in days]
    assert [outcome.success for outcome in outcomes] == [True, False]
    json.dumps([outcome.to_json_dict() for outcome in outcomes])


def test_gx_on_a_database_takes_an_upstream_file_and_never_passes_without_its_upstream():
    batch = in_database("prepared")
    assert batch.validate(ExpectNoNewSelectionBias(**KEYED)).result["details"]["regions"] == [CLOSED]
    absent = batch.validate(ExpectNoNewSelectionBias(upstream="absent", key="id", on_inconclusive="pass"))
    assert (absent.success, "absent" in absent.exception_info["exception_message"]) == (False, True)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (HISTORY, {"batch_by": "at", "every": "day", "lookback": "28"}),
        ({"upstream": "sftp://me:s3cret@host/raw.csv", "key": ["a", "b"]}, {"key": "a, b"}),
        (KEYED | {"key": {"parcel": "id"}, "split_by": "van"}, {"key": "parcel = id", "split_by": "van"}),
    ],
)
def test_the_sentence_of_an_expectation_names_the_reference_and_no_password(options, shown):
    expectation = ExpectNoNewSelectionBias(**options)
    expectation.render()
    params = {name: each["value"] for name, each in expectation.rendered_content[0].value.params.items() if each}
    assert params.items() >= shown.items()
    assert "s3cret" not in str(params)


def test_pandera_takes_the_upstream_as_a_frame_which_it_cannot_store():
    schema = pa.DataFrameSchema(checks=no_new_selection_bias(upstream=RAW, key="id"))
    assert copy.deepcopy(schema).checks == schema.checks
    with pytest.raises(pa.errors.SchemaError, match=CLOSED):
        schema.validate(PREPARED)
    with pytest.raises(pa.errors.SchemaError, match=r"could not run: .*a frame in memory"):
        pa.DataFrameSchema.from_yaml(schema.to_yaml()).validate(RAW)


def test_keys_in_text_files_match_though_only_plain_digits_are_left(selbias):
    raw = RAW.assign(id=[f"{'x' * (depot == 'east')}{n}" for n, depot in enumerate(RAW["depot"])])
    raw.to_csv("raw.csv", index=False)
    raw.query("depot != 'east'").to_csv("cut.csv", index=False)
    assert json.loads(selbias("compare cut.csv --upstream raw.csv --key id --json")[1])["regions"] == [CLOSED]


BACKTEST = "backtest log.parquet --batch-by at --every day --last 3"


def test_a_backtest_prints_a_line_for_each_batch_and_is_no_verdict(selbias):
    code, out, err = selbias(BACKTEST)
    batches, summary, causes, *_, step = out.split("\n\n")
    lines = batches.splitlines()
    assert (code, err, summary) == (0, "", "The check would have raised 1 alarm in 3 batches.")
    assert (CLOSED in causes, step.split()[-2:]) == (True, ["--batch", LAST_DAY])
    assert [line.split()[:2] for line in lines] == [["2025-03-08", "PASS"], [DAY_BEFORE, "PASS"], [LAST_DAY, "FAIL"]]
    assert CLOSED in lines[-1]


def test_a_backtest_as_json_and_html_with_a_bar_on_a_terminal(selbias, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    _, out, err = selbias(f"{BACKTEST} --json --html timeline.html")
    assert [batch["verdict"] for batch in json.loads(out)["batches"]] == ["pass", "pass", "fail"]
    assert LAST_DAY in Path("timeline.html").read_text(encoding="utf-8")
    assert "100%" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("backtest log.parquet", "Give --batch-by"),
        (f"{BACKTEST} --last 0", "--last"),
        ("compare log.parquet --batch-by at --baseline b", "one of --baseline"),
        ("compare log.parquet --batch-by at --key id", "key needs upstream"),
        ("compare log.parquet --batch-by att", "Did you mean 'at'"),
        ("compare --url sqlite:///shop.db --table log --upstream-table ''", "cannot be empty"),
    ],
)
def test_a_wrong_reference_is_refused(selbias, line, message):
    code, out, err = selbias(line)
    assert (code, out) == (2, "")
    assert message in err
