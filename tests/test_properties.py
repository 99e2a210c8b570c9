"""Any table, at any entry point, gives a result in strict JSON or one of our own errors, and no unfounded pass.

Each test also says which tables must be refused and which must be judged, so refusing them all would not pass.
"""

import contextlib
import io
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest
from gx_projects import frame_batches
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pipeline_tables import COLUMNS, DECISION_LOG, LOOSE, applicants, cut
from selbias_expectations import ExpectDecisionFailureRateBelow, ExpectNoLinearSelectionBias, ExpectNoNewSelectionBias

import selbias_checks as sb
from selbias_checks.cli import main
from selbias_checks.pandera import (
    collect_results,
    decision_failure_rate_below,
    no_linear_selection_bias,
    no_new_selection_bias,
)
from selbias_checks.report.words import one_line

BASE = applicants(300)
SELECTION = {"columns": COLUMNS, "method": "exp"}
FAILURE_RATE = {"threshold": LOOSE, **DECISION_LOG}
CHECKS = {
    "check": (sb.detect_selection_bias, ExpectNoLinearSelectionBias, no_linear_selection_bias),
    "compare": (sb.detect_new_selection_bias, ExpectNoNewSelectionBias, no_new_selection_bias),
    "failure-rate": (sb.estimate_failure_rate, ExpectDecisionFailureRateBelow, decision_failure_rate_below),
}


def every(step, value):
    return lambda frame, name: frame.assign(
        **{name: frame[name].astype(float).mask(np.arange(len(frame)) % step == 0, value)}
    )


DAMAGE = {
    "all null": lambda frame, name: frame.assign(**{name: None}),
    "constant": lambda frame, name: frame.assign(**{name: 1.0}),
    "some null": every(3, np.nan),
    "infinite": every(7, np.inf),
    "one huge value": every(1000, -1e300),
    "near 1e300": lambda frame, name: frame.assign(**{name: frame[name].astype(float).clip(-1e3, 1e3) * 1e300}),
    "near 1e-300": lambda frame, name: frame.assign(**{name: frame[name].astype(float) * 1e-300}),
    "a copy of income": lambda frame, name: frame.assign(**{name: frame["income"]}),
    "two rows": lambda frame, name: frame[:2],
    "no rows": lambda frame, name: frame[:0],
    "one row repeated": lambda frame, name: frame[:1].loc[frame.index[:1].repeat(200)],
}
LAST_DAMAGE = {
    "text": lambda frame, name: frame.assign(**{name: "high"}),
    "dates": lambda frame, name: frame.assign(**{name: pd.Timestamp("2024-01-01")}),
    "duplicate name": lambda frame, name: pd.concat([frame, frame[name]], axis=1),
    "missing column": lambda frame, name: frame.drop(columns=name),
    "other names": lambda frame, name: frame.rename(columns={"region": 0}),
}
names = st.sampled_from([name for name in BASE if name != "region"])


TOO_FEW_ROWS = {"two rows", "no rows", "one row repeated"}
RESCALED = {"near 1e300", "near 1e-300"}
UNUSABLE = {"text", "duplicate name", "missing column"}


@dataclass
class Damaged:
    frame: pd.DataFrame = field(repr=False)
    is_cut: bool
    done: list[tuple[str, str]]

    def damage_to(self, *columns):
        """What was done to these columns, or to all rows."""
        return {damage for damage, name in self.done if name in columns or damage in TOO_FEW_ROWS} - {"other names"}


@st.composite
def tables(draw):
    is_cut = draw(st.booleans())
    frame = cut(BASE) if is_cut else BASE
    damages = draw(st.lists(st.sampled_from(list(DAMAGE)), max_size=2, unique=True))
    if draw(st.integers(0, 3)) == 3:
        damages.append(draw(st.sampled_from(list(LAST_DAMAGE))))
    done = [(damage, draw(names)) for damage in damages]
    for damage, name in done:
        frame = (DAMAGE | LAST_DAMAGE)[damage](frame, name)
    return Damaged(frame, is_cut, done)


def through_core(check, frame, options):
    """The stored result, or None for one of our errors."""
    before = frame.copy()
    try:
        result = CHECKS[check][0](frame, **options)
    except sb.SelbiasError:
        return None
    pd.testing.assert_frame_equal(frame, before)
    stored = result.to_dict()
    assert len(json.dumps(stored, allow_nan=False)) < 100_000
    assert type(result).from_dict(stored).to_dict() == stored
    assert one_line(result).startswith(result.verdict)
    if result.passed:
        assert result.rows.used > 2
        assert (result.worst_case if check == "failure-rate" else result.p_value) is not None
    return stored


def through_gx(check, frame, options):
    batch = frame_batches(gx.get_context(mode="ephemeral")).get_batch({"dataframe": frame})
    outcome = batch.validate(CHECKS[check][1](**options))
    stored = outcome.result.get("details")
    assert outcome.success is (stored is not None and stored["verdict"] == "pass")
    if stored is None:
        assert "selbias_checks.errors." in outcome.exception_info["exception_traceback"]
    return stored


def through_pandera(check, frame, options):
    passed = True
    with collect_results() as results:
        try:
            pa.DataFrameSchema(checks=CHECKS[check][2](**options)).validate(frame, lazy=True)
        except pa.errors.SchemaErrors as errors:
            passed = False
            assert "CHECK_ERROR" not in errors.error_counts  # noqa: PT017
    assert passed is (bool(results) and results[0].passed)
    return results[0].to_dict() if results else None


def through_cli(check, frame, options):
    """The verdict, or None."""
    flags = [
        f"--{name.replace('_', '-')}={','.join(value) if isinstance(value, list) else value}"
        for name, value in options.items()
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        frame.to_csv(Path(folder, "table.csv"), index=False)
        code = main([check, str(Path(folder, "table.csv")), "--json", *flags])
    verdict = {0: "pass", 1: "fail", 2: None, 3: "inconclusive"}[code]
    assert verdict == (json.loads(out.getvalue())["verdict"] if out.getvalue() else None)
    return verdict


def outcome(stored):
    return "refused" if stored is None else stored["verdict"]


@pytest.mark.parametrize(
    ("damage", "selection", "failure_rate"),
    [
        ("all null", "inconclusive", "pass"),
        ("constant", "pass", "pass"),
        ("infinite", "pass", "pass"),
        ("near 1e300", "pass", "pass"),
        ("no rows", "inconclusive", "inconclusive"),
        ("duplicate name", "refused", "refused"),
        ("other names", "pass", "pass"),
    ],
)
def test_every_entry_point_gives_the_right_answer(damage, selection, failure_rate):
    frame = (DAMAGE | LAST_DAMAGE)[damage](BASE, "debt")
    for check, options, expected in (("check", SELECTION, selection), ("failure-rate", FAILURE_RATE, failure_rate)):
        stored = through_core(check, frame, options)
        assert outcome(stored) == expected, check
        assert through_gx(check, frame, options) == stored
        assert through_pandera(check, frame, options) == stored
        assert (through_cli(check, frame, options) or "refused") == expected, check


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(tables(), st.sampled_from(["auto", "exp", "inv", "edge"]), st.sampled_from([None, COLUMNS, ["debt"]]))
@example(Damaged(cut(BASE), True, []), "auto", COLUMNS)
def test_selection_bias_in_any_table(table, method, columns):
    got = outcome(through_core("check", table.frame, {"method": method, "columns": columns}))
    damage = table.damage_to(*(columns or BASE))
    if columns and damage & UNUSABLE:
        assert got == "refused"
    elif not damage & {"duplicate name", "dates"}:
        assert got != "refused"
    if damage & {"two rows", "no rows"} or damage == {"one row repeated"}:
        assert got in ("inconclusive", "refused")
    if columns and damage <= RESCALED | {"infinite"}:
        assert got in ("pass", "fail")
    if table.is_cut and columns == COLUMNS and method != "inv" and not damage:
        assert got == "fail"


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(tables(), st.booleans(), st.sampled_from(["case", "accepted"]), st.sampled_from(["bell", "flexible"]))
@example(Damaged(BASE, False, []), False, "case", "flexible")
def test_failure_rate_in_any_table(table, scored, per, model):
    policy = {"policy": None, "risk_score": "debt", "acceptance_rate": 0.7} if scored else {}
    stored = through_core("failure-rate", table.frame, FAILURE_RATE | policy | {"per": per, "model": model})
    to_roles = table.damage_to("approved", "defaulted", "debt" if scored else "model_approves")
    to_others = table.damage_to(*COLUMNS, "officer")
    if (to_roles | to_others) & {"duplicate name", "missing column"}:
        assert stored is None
    elif not to_roles and "dates" not in to_others:
        assert stored["worst_case"][0] <= stored["estimate"] <= stored["worst_case"][1]
    if not to_roles and to_others <= RESCALED and per == "case":
        assert outcome(stored) == "pass"
    if to_roles & {"two rows", "no rows"}:
        assert outcome(stored) in ("inconclusive", "refused")


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "applicants.selbias"
    sb.learn_baseline([applicants(len(BASE), seed) for seed in (1, 2, 3)], [*COLUMNS, "officer"]).save(path)
    return str(path)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (BASE, "pass"),
        (BASE.query("officer > 3"), "fail"),
        (BASE.drop(columns="debt"), "inconclusive"),
        (BASE[["region"]], "refused"),
    ],
    ids=["whole", "cut", "a column less", "other columns"],
)
def test_every_entry_point_compares_alike(baseline, frame, expected):
    options = {"baseline": baseline}
    stored = through_core("compare", frame, options)
    assert through_gx("compare", frame, options) == through_pandera("compare", frame, options) == stored
    assert outcome(stored) == (through_cli("compare", frame, options) or "refused") == expected


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(tables())
@example(Damaged(cut(BASE), True, []))
def test_any_table_against_a_baseline(baseline, table):
    got = outcome(through_core("compare", table.frame, {"baseline": baseline}))
    damage = table.damage_to(*COLUMNS, "officer")
    if "duplicate name" not in table.damage_to(*BASE):
        assert got != "refused"
        if not damage:
            assert got == ("fail" if table.is_cut else "pass")
    if damage & {"all null", "text", "dates", "missing column", "constant", *TOO_FEW_ROWS}:
        assert got != "pass"


@pytest.mark.parametrize("damage", ["one huge value", "near 1e-300", "a copy of income", "one row repeated"])
def test_an_odd_table_has_a_report(damage):
    frame = DAMAGE[damage](cut(BASE), "debt")
    for result in (sb.detect_selection_bias(frame, **SELECTION), sb.estimate_failure_rate(frame, **FAILURE_RATE)):
        assert f"<strong>{result.verdict}</strong>" in result.to_html()


def test_columns_need_not_be_named_with_text():
    frame = cut(BASE)[COLUMNS].set_axis([0, ("a", 1)], axis=1)
    options = {"columns": [0, ("a", 1)], "method": "exp"}
    stored = through_core("check", frame, options)
    assert (stored["verdict"], stored["columns"]) == ("fail", ["0", "('a', 1)"])
    assert through_gx("check", frame, options) == through_pandera("check", frame, options) == stored


def test_threads_get_what_one_thread_gets():
    def run(job):
        check, options, seed = job
        result = CHECKS[check][0](cut(BASE), seed=seed, **options)
        return result.to_dict(), result.to_html() if seed else None

    jobs = [
        (*job, seed) for job in (("check", {"columns": COLUMNS}), ("failure-rate", FAILURE_RATE)) for seed in (0, 1)
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, jobs)) == list(map(run, jobs))
