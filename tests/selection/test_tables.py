"""What the check makes of a table's form: types, order, units, segments and size."""

import contextlib
import json
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import torch
from selection_tables import gaussian, loans, rules, student

import selbias_checks as sb


@pytest.fixture
def cut(rng):
    return loans(rng, 1500).query("fico - 5*dti >= 570")


@pytest.mark.parametrize("method", ["auto", "exp", "inv", "edge"])
def test_row_order_changes_nothing_and_units_change_one_coefficient(cut, method):
    def run(table):
        return sb.detect_selection_bias(table, ["fico", "dti"], method=method)

    result, rescaled = run(cut), run(cut.assign(dti=cut.dti * 1000 / 7))
    assert run(cut.sort_values("dti").set_index("income")).to_dict() == result.to_dict()
    assert rescaled.p_value == pytest.approx(result.p_value, rel=1e-3, abs=0)
    expected = result.boundary.coefficients | {"dti": result.boundary.coefficients["dti"] * 7 / 1000}
    assert rescaled.boundary.coefficients == pytest.approx(expected, rel=1e-6)


def test_number_types_agree_and_the_frame_is_left_alone(cut):
    whole = cut.assign(dti=(cut.dti * 10).round())
    expected = sb.detect_selection_bias(whole, method="edge").to_dict()
    for table in (*map(whole.astype, ["int64", "Int32", "Float64", "double[pyarrow]"]), whole.map(Decimal)):
        before = table.copy(deep=True)
        assert sb.detect_selection_bias(table, method="edge").to_dict() == expected
        pd.testing.assert_frame_equal(table, before)


def test_nulls_are_counted_and_idle_columns_are_named(cut):
    table = cut.assign(country=1.0, monthly=cut.income / 12)
    table.iloc[:3, 0], table.iloc[3:5, 1] = np.nan, np.inf
    result = sb.detect_selection_bias(table, list(table))
    assert (result.verdict, result.rows.dropped, result.rows.used) == ("fail", 5, len(cut) - 5)
    assert result.skipped_columns == {"country": "constant", "monthly": "collinear with income"}


def test_identifiers_flags_and_text_are_skipped_unless_named(cut, rng):
    rows = len(cut)
    table = cut.assign(
        row=np.arange(rows), branchId=rng.integers(50, size=rows), new=rng.integers(2, size=rows), to="x"
    )
    result = sb.detect_selection_bias(table, method="edge")
    assert result.columns == ("fico", "dti", "income")
    assert result.skipped_columns == {"row": "identifier", "branchId": "identifier", "new": "flag", "to": "text"}
    assert sb.detect_selection_bias(table, ["row", "fico"], method="edge").columns == ("row", "fico")


@pytest.mark.parametrize("rows", [0, 1, 30, 80])
def test_small_tables_are_inconclusive(rng, rows):
    result = sb.detect_selection_bias(gaussian(rng, rows))
    assert (result.verdict, result.passed) == ("inconclusive", False)
    assert sb.detect_selection_bias(gaussian(rng, rows), on_inconclusive="pass").passed


def test_segments_are_judged_apart_and_share_one_boundary(rng):
    table = loans(rng, 9000).assign(region=np.repeat(["north", "south", "west", "isle"], [3000, 3000, 2970, 30]))
    table["wait"] = rng.exponential(5, len(table))
    result = sb.detect_selection_bias(table.query("income >= 5000 or region == 'west'"), group_by="region")
    verdicts = {group.name.removeprefix("region="): group.verdict for group in result.groups}
    assert verdicts == {"north": "fail", "south": "fail", "west": "pass", "isle": "inconclusive"}
    assert len(result.boundaries) == 1
    assert sum("wait >= 0 is a natural limit" in note for note in result.notes) == 1
    assert "region=isle" in result.notes[-1]


def test_the_error_rate_is_shared_among_segments(rng):
    table = gaussian(rng, 6000).assign(shop=np.arange(6000) % 40)
    result = sb.detect_selection_bias(table, method="exp", group_by="shop", alpha=0.001)
    assert result.verdict == "pass"
    assert result.p_value == pytest.approx(min(1, 40 * result.findings[0].p_value))


def test_a_large_sorted_table_is_sampled_evenly_and_counted_whole(rng):
    table = loans(rng, 400_000).sort_values("fico")
    assert sb.detect_selection_bias(table, method="edge").verdict == "pass"
    leaky = table[(table.fico >= 660) | (rng.random(len(table)) < 0.002)]
    tracemalloc.start()
    result = sb.detect_selection_bias(leaky, method="edge", max_rows=2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rules(result), result.rows.seen, result.rows.used) == (["fico >= 660"], len(leaky), 2000)
    assert result.findings[0].rows_beyond == np.sum(leaky.fico < 660)
    assert peak < 100e6


def test_the_widest_result_stays_small(rng):
    table = pd.DataFrame(rng.normal(size=(1500, 50))).add_prefix("a_rather_long_name_for_a_measurement_")
    result = sb.detect_selection_bias(table[table.iloc[:, 0] > 0], method="exp")
    assert len(json.dumps(result.to_dict(), allow_nan=False)) < 100_000


@contextlib.contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def test_the_callers_torch_settings_neither_matter_nor_change(rng):
    table = student(rng, 2000)[["a", "b"]]
    table = table[table.a + table.b + rng.normal(0, 0.3, 2000) > 0]  # This one is weighed against the alternatives too.

    def run():
        gamma = sb.detect_selection_bias(table.head(100).abs(), ["a"], method="exp", family="gamma")
        return sb.detect_selection_bias(table).to_dict(), gamma.to_dict()

    expected, state = run(), torch.get_rng_state()
    with torch.no_grad(), torch.autocast("cpu"), double_precision():
        assert run() == expected
    with torch.inference_mode(), torch.device("meta"):
        assert run() == expected
    assert torch.equal(torch.get_rng_state(), state)


def test_a_pass_needs_most_of_the_rows(rng):
    table = gaussian(rng, 10_000)
    result = sb.detect_selection_bias(table.assign(c=table.c.where(table.index < 300)), list(table))
    assert result.verdict == "inconclusive"
    assert "null" in result.reason


def test_nulls_are_counted_on_every_row_of_a_sampled_segment(rng):
    table = gaussian(rng, 3000).assign(shop=np.arange(3000) % 2)
    table.loc[[0, 2, 4, 1], "a"] = np.nan
    result = sb.detect_selection_bias(table, group_by="shop", max_rows=200, method="gap")
    assert [group.rows.dropped for group in result.groups] == [3, 1]
