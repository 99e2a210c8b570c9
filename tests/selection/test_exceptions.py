"""Cuts as real systems make them: with overrides, placeholders, nulls and other rules beside them."""

import numpy as np
import pandas as pd
import pytest
from selection_tables import cosine, gaussian, loans, rules

import selbias_checks as sb
from selbias_checks.selection.data.placeholders import find_placeholders


def test_overrides_do_not_hide_a_cut(rng):
    table = loans(rng, 5000)
    table = table[(table.fico >= 660) | (rng.random(5000) < 0.05)]
    result = sb.detect_selection_bias(table, method="edge")
    assert rules(result) == ["fico >= 660"]
    assert result.findings[0].rows_beyond == np.sum(table.fico < 660) > 0.012 * len(table)


def test_a_placeholder_is_named_and_neither_hides_nor_breaks_a_rule(rng):
    table = loans(rng, 5000)
    coded = table.assign(fico=table.fico.mask(rng.random(5000) < 0.05, -999))
    result = sb.detect_selection_bias(coded[table.fico >= 660], method="edge")
    assert (rules(result), result.findings[0].rows_beyond) == (["fico >= 660"], 0)
    assert any("-999 in fico" in note for note in result.notes)
    assert sb.detect_selection_bias(coded, method="edge").verdict == "pass"


@pytest.mark.parametrize(
    ("extra", "codes"),
    [([98, 98, 99], [98, 99]), ([0] * 9, [0]), ([-1, -1, 999, 999], [-1, 999]), ([123, 123], []), ([99], [])],
)
def test_a_placeholder_is_a_repeated_code_that_lies_apart(extra, codes):
    assert find_placeholders(np.array([*range(18, 70), *extra], dtype=float)) == codes


def test_zero_and_99_are_ordinary_values_among_their_neighbours():
    assert find_placeholders(np.repeat(np.arange(100.0), 5)) == []


@pytest.mark.parametrize("method", ["auto", "exp", "inv"])
@pytest.mark.parametrize("blanked", ["a < -0.5", "a + b < -0.7"])
def test_nulls_elsewhere_invent_no_cut(rng, method, blanked):
    table = gaussian(rng, 4000)
    table = table.assign(c=table.c.mask(table.eval(blanked)))
    assert sb.detect_selection_bias(table, method=method, alpha=0.001).verdict == "pass"


def test_a_rule_that_leans_a_little_on_the_blanked_column_is_judged_without_it():
    table = gaussian(np.random.default_rng(1), 4000)  # On these rows, INV's first fit is `a + b - 0.2*c >= -1.3`.
    assert sb.detect_selection_bias(table.assign(c=table.c.mask(table.a + table.b < -0.7)), alpha=0.001).passed


@pytest.mark.parametrize("blanked", ["a + b < 0.3", "a + b < 2.5"], ids=["near the cut", "most rows"])
def test_nulls_elsewhere_hide_no_cut(rng, blanked):
    table = gaussian(rng, 4000).query("a + b >= -0.5")
    result = sb.detect_selection_bias(table.assign(c=table.c.mask(table.eval(blanked))), list(table), method="edge")
    assert (rules(result), result.findings[0].rows_beyond) == (["a + b >= -0.5"], 0)


@pytest.mark.parametrize("known", [[], ["fico >= 660"]], ids=["found", "accepted"])
def test_a_hard_cut_does_not_mask_a_noisy_one(rng, known):
    table = gaussian(rng, 14_000)[["a", "b"]].assign(fico=rng.normal(690, 50, 14_000).round())
    table = table[(table.a + table.b + rng.normal(0, 0.45, len(table)) > 0) & (table.fico >= 660)]
    result = sb.detect_selection_bias(table, known_boundaries=known)
    assert len(result.boundaries) == 2 - len(known)
    assert max(cosine(boundary, {"a": 1, "b": 1}) for boundary in result.boundaries) > 0.97


def test_exp_looks_past_an_accepted_cut_and_does_not_fail_its_trace(rng):
    table = gaussian(rng, 9000).query("a >= -0.3")
    options = {"method": "exp", "known_boundaries": ["a >= -0.3"], "alpha": 0.001}
    assert sb.detect_selection_bias(table, **options).verdict == "pass"
    result = sb.detect_selection_bias(table[table.b + table.c + rng.normal(0, 0.4, len(table)) > 0], **options)
    assert result.verdict == "fail"
    assert cosine(result.boundary, {"b": 1, "c": 1}) > 0.9


def test_a_rule_is_listed_once(rng):
    result = sb.detect_selection_bias(loans(rng, 3000).query("fico >= 660"))
    assert [finding.rule for finding in result.findings].count("fico >= 660") == 1


def test_a_cut_is_not_reported_again_in_a_derived_column(rng):
    table = loans(rng).query("income >= 5000").assign(log_income=lambda rows: np.log(rows.income))
    result = sb.detect_selection_bias(table, method="edge")
    assert (len(result.boundaries), result.skipped_columns) == (1, {"log_income": "computed from income"})
    assert sb.detect_selection_bias(table, method="edge", known_boundaries=["income >= 5000"]).verdict == "pass"


def test_a_number_column_with_a_word_for_missing_is_examined(rng):
    table = loans(rng, 2000).query("fico >= 660").astype({"fico": object})
    table.iloc[0, 0] = "n/a"
    assert rules(sb.detect_selection_bias(table, method="edge")) == ["fico >= 660"]


def test_whole_numbers_that_floats_merge_are_skipped_or_refused(rng):
    table = pd.DataFrame({"count": 2**62 + rng.integers(0, 300, 500), "other": rng.normal(size=500)})
    assert sb.detect_selection_bias(table, method="edge").skipped_columns == {"count": "identifier"}
    with pytest.raises(sb.InputError, match="Subtract a constant"):
        sb.detect_selection_bias(table, ["count"], method="edge")


def awkward_table(rng, rows=2000):
    """Cut amounts, rounded or not, with one value repeated in any share of the rows: below, above or among them."""
    amount = rng.lognormal(6, 0.6, 2 * rows).round(rng.choice([0, -1]))
    amount = amount[(amount >= 250) & ((amount < 500) | (amount > rng.choice([500, 620])))][:rows]
    repeated = rng.random(len(amount)) < rng.choice([0.05, 0.3, 0.85])
    return pd.DataFrame(
        {
            "amount": np.where(repeated, rng.choice([0, -999, 123, 225, 555, 9999]), amount),
            "part": amount * np.minimum(rng.uniform(0.2, 1.3, len(amount)), 1),
            "stars": rng.choice(6, len(amount), p=[0.045, 0.28, 0.28, 0.28, 0.1, 0.015]),
        }
    )


def broken_by(rule, table):
    return 1 - sb.parse_region(rule).contains(table).mean()


def test_the_table_obeys_every_sharp_rule_as_it_is_printed(rng):
    for _ in range(25):
        table = awkward_table(rng)
        results = [sb.detect_selection_bias(table, method=method) for method in ("edge", "gap")]
        printed = [finding.rule for result in results for finding in result.findings]
        assert [rule for rule in printed if broken_by(rule, table) > 0.035] == []


def test_a_rule_is_reported_and_suggested_with_the_placeholder_that_breaks_it(rng):
    table = loans(rng, 5000).query("fico >= 660")[["fico"]].assign(even=lambda rows: rng.uniform(20, 60, len(rows)))
    table = table.mask(rng.random(table.shape) < 0.2, -999)
    result = sb.detect_selection_bias(table, method="edge")
    assert (result.findings[0].rule, str(result.regions[0])) == (
        "fico >= 660 or fico = -999",
        "fico < 660 and fico <> -999",
    )
    assert "fico &gt;= 660 or fico = -999" in result.to_html()
    assert result.to_html().count("fico &gt;= 660") == result.to_html().count("fico &gt;= 660 or fico = -999")
    known = sb.suggest_known_boundaries(table, method="edge")
    assert len(known) > 1
    assert [rule for rule in known if broken_by(rule, table) > 0.01] == []
    assert sb.detect_selection_bias(table, method="edge", known_boundaries=known).passed


@pytest.mark.parametrize("least", [50, 300], ids=["near zero", "far from it"])
def test_an_amount_that_is_mostly_zero_passes(rng, least):
    owed = (least + rng.lognormal(5.5, 0.8, 6000) * rng.random(6000)).round() * (rng.random(6000) < 0.15)
    result = sb.detect_selection_bias(pd.DataFrame({"owed": owed}), method="edge")
    assert (result.verdict, result.findings[0].rule) == ("pass", "owed >= 0")
