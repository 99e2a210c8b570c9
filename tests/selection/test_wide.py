"""Whole tables: many columns, of which many are not measurements."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from selection_tables import loans, rules

import selbias_checks as sb
from selbias_checks.selection.data.prepare import prepare
from selbias_checks.selection.data.sample import ROWS_PER_COLUMN


def test_a_wide_table_is_screened_and_its_rules_are_short(rng):
    table = pd.DataFrame(rng.normal(size=(2000, 56))).add_prefix("x").query("x3 >= -0.7 and x50 + x55 >= -0.5")
    result = sb.detect_selection_bias(table, method="edge")
    assert sorted(sorted(boundary.coefficients) for boundary in result.boundaries) == [["x3"], ["x50", "x55"]]
    assert len(result.columns) == 56
    assert any("the table's width" in note for note in result.notes)


def test_too_many_columns_are_refused(rng):
    with pytest.raises(sb.InputError, match="more than 1,000 columns"):
        sb.detect_selection_bias(pd.DataFrame(rng.normal(size=(20, 1001))))


def test_an_excluded_column_is_named_and_not_examined(rng):
    table = loans(rng).query("fico >= 660")
    result = sb.detect_selection_bias(table, exclude="FICO", method="edge")
    assert (result.verdict, result.skipped_columns) == ("pass", {"fico": "excluded"})
    with pytest.raises(sb.InputError, match="Did you mean 'fico'"):
        sb.detect_selection_bias(table, exclude=["fcio"])
    with pytest.raises(sb.InputError, match="leaves none"):
        sb.detect_selection_bias(table, ["fico"], exclude=["fico"])


def test_calendars_clocks_and_codes_are_recognised(rng):
    def whole(low, high):
        return rng.integers(low, high + 1, 500)

    others = {
        "Mo_Sold": ("calendar", whole(1, 12)),
        "day": ("calendar", whole(1, 20)),
        "built": ("calendar", whole(1900, 2010)),
        "created_at": ("calendar", whole(1_600_000_000, 1_700_000_000)),
        "departure": ("clock", 100 * whole(5, 23) + whole(0, 59)),
        "unitid": ("identifier", whole(1, 99)),
        "county_fips": ("identifier", whole(1000, 56_000)),
    }
    measurements = {"paid": whole(1, 99), "visits_last_month": whole(0, 9), "hours_per_week": whole(1, 52)}
    table = pd.DataFrame({name: values for name, (_, values) in others.items()} | measurements)
    result = sb.detect_selection_bias(table, method="edge")
    assert result.skipped_columns == {name: reason for name, (reason, _) in others.items()}


@pytest.mark.parametrize("as_text", [False, True])
def test_a_cut_on_a_named_date_is_found_counted_and_accepted(rng, as_text):
    born = pd.Timestamp("1985-01-01") + pd.to_timedelta(rng.normal(0, 300, 6000).round(), unit="D")
    population = pd.DataFrame({"born": born, "income": rng.lognormal(8, 0.5, 6000)})
    kept = population.born <= "1985-06-01"
    table = population[kept].astype({"born": str}) if as_text else population[kept]
    result = sb.detect_selection_bias(table, ["born", "income"])
    assert (rules(result), result.findings[0].rows_beyond) == (["born <= '1985-06-01'"], 0)
    assert np.array_equal(result.boundary.margin(population) >= 0, kept)
    assert np.array_equal(result.boundary.contains(population), kept)
    assert np.array_equal(result.regions[0].contains(population), ~kept)
    assert sb.SelectionResult.from_dict(result.to_dict()) == result
    for rule, verdict in (("born < '1985-06-02'", "pass"), ("born <= '1985-12-01'", "fail")):
        assert sb.detect_selection_bias(table, "born", known_boundaries=rule, method="edge").verdict == verdict


def test_a_date_is_not_compared_with_a_number(rng):
    with pytest.raises(sb.InputError, match="fico"):
        sb.detect_selection_bias(loans(rng, 200), known_boundaries=["fico >= '2024-01-01'"])


def test_notes_are_few_and_harmless_shapes_come_last(rng):
    table = pd.DataFrame(rng.exponential(size=(3000, 12))).add_prefix("wait")
    table["size"] = rng.normal(100, 10, 3000)
    table["size"] += 10 * (table["size"] > 100)
    notes = sb.detect_selection_bias(table).notes
    assert "gap" in notes[0]
    assert len(notes) == 7
    assert "not listed" in notes[-1]


def test_a_method_loads_only_what_it_uses():
    code = """
import sys, numpy, pandas, selbias_checks
table = pandas.DataFrame(numpy.random.default_rng(0).normal(size=(300, 2)))
for method in ("edge", "gap", "auto"):
    selbias_checks.detect_selection_bias(table, method=method)
    print(*(name for name in ("torch", "sklearn", "scipy.stats", "scipy.optimize") if name in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == ["", "", "torch"]


def test_quarters_are_labels_and_not_numbers_with_a_unit(rng):
    quarters = [f"{2000 + row // 4 % 20} Q{1 + row % 4}" for row in range(400)]
    result = sb.detect_selection_bias(loans(rng, 400).assign(quarter=quarters), method="gap")
    assert result.skipped_columns == {"quarter": "text"}


@pytest.mark.parametrize("cut", ["x0 + x1 >= -0.9", "x0 + x1 - x2 >= -1.1", "x0 + log_size >= -0.9"])
def test_other_columns_with_edges_of_their_own_hide_no_cut(rng, cut):
    table = pd.DataFrame(rng.normal(size=(3000, 3))).add_prefix("x").assign(size=rng.lognormal(0, 1, 3000))
    angle = rng.uniform(0, 1.5 * np.pi, (3, 3000))
    arcs = np.vstack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.05, (6, 3000))
    table = table.assign(log_size=np.log(table["size"]), **{f"arc{i}": values for i, values in enumerate(arcs)})
    table["claims"] = rng.normal(-2, 1, 3000).clip(0)  # Nearly every row lies on this column's pile.
    kept = table.eval(cut)
    result = sb.detect_selection_bias(table[kept], method="edge")
    assert any(np.mean((boundary.margin(table) >= 0) == kept) > 0.98 for boundary in result.boundaries)


def test_a_sum_does_not_turn_the_limit_of_its_part_into_a_cut(rng):
    table = pd.DataFrame({"rent": rng.lognormal(6, 0.4, 3000), "extras": rng.exponential(200, 3000)})
    assert sb.detect_selection_bias(table.assign(total=table.rent + table.extras), method="edge").verdict == "pass"


def test_nested_and_binary_columns_are_named_and_crash_nothing(rng):
    table = loans(rng, 600).query("fico >= 670")
    others = {"tags": ["a"], "meta": {"a": 1}, "vector": np.ones(2), "blob": b"x"}
    result = sb.detect_selection_bias(table.assign(**{k: [v] * len(table) for k, v in others.items()}), method="edge")
    assert (result.skipped_columns.keys(), result.columns) == (others.keys(), ("fico", "dti", "income"))


def test_amounts_in_whole_hundreds_are_no_clock_times(rng):
    table = loans(rng, 600).assign(fee=100 * rng.binomial(24, 0.55, 600))
    assert "fee" in sb.detect_selection_bias(table, method="edge").columns


@pytest.mark.parametrize("rows", [120, 300])
def test_with_few_rows_only_as_many_columns_are_fitted_together_as_they_support(rows, rng):
    names = [f"x{j}" for j in range(40)]
    _, _, joint = prepare(names, rng.normal(size=(rows, 40))).samples
    assert joint.width == rows // ROWS_PER_COLUMN


def test_columns_that_never_share_a_row_are_examined_apart(rng):
    table = loans(rng, 3000).query("fico >= 660")
    table = table.assign(dti=table.dti.where(table.index % 2 == 0), income=table.income.where(table.index % 2 == 1))
    assert rules(sb.detect_selection_bias(table)) == ["fico >= 660"]
