"""The default verdict: quiet on ordinary shapes, and sharp on cuts."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from selection_tables import agreement, cosine, gaussian, loans, rules, student

import selbias_checks as sb

SHAPES = {
    "gaussian": gaussian,
    "heavy tails": student,
    "skewed": lambda rng, rows: np.exp(0.7 * gaussian(rng, rows)),
    "proportions": lambda rng, rows: ndtr(gaussian(rng, rows)),
    "clusters": lambda rng, rows: gaussian(rng, rows) + 3.0 * (rng.random((rows, 1)) < 0.3),
    "coarse grid": lambda rng, rows: (20 + 3 * gaussian(rng, rows)).round(),
    "zeros": lambda rng, rows: (gaussian(rng, rows) + 0.4).clip(lower=0),
}


def notes_of(result, kind):
    return [str(finding.boundary) for finding in result.findings if (finding.status, finding.kind) == ("note", kind)]


@pytest.mark.parametrize("shape", SHAPES)
def test_ordinary_shapes_pass(rng, shape):
    verdicts = [sb.detect_selection_bias(SHAPES[shape](rng, rows)).verdict for rows in (300, 700, 1500)]
    assert verdicts.count("pass") >= 2


@pytest.mark.parametrize("shape", ["gaussian", "heavy tails", "skewed", "proportions", "clusters", "coarse grid"])
def test_an_oblique_cut_is_found_whatever_the_shape(rng, shape):
    table = SHAPES[shape](rng, 3000)
    score = table.a - table.b
    kept = score >= score.quantile(0.3)
    result = sb.detect_selection_bias(table[kept])
    assert result.verdict == "fail"
    assert agreement(result.boundaries[0], table, kept) > 0.97


def test_exceptions_and_wild_values_do_not_hide_a_cut(rng):
    table = loans(rng, 6000)
    kept = table.fico - 5 * table.dti >= 560
    sample = table[kept | (rng.random(len(table)) < 0.01)].copy()
    sample.iloc[:4] *= np.array([[1000], [1000], [-50], [0]])
    result = sb.detect_selection_bias(sample, method="edge")
    assert list(result.boundary.coefficients) == ["fico", "dti"]
    assert agreement(result.boundary, table, kept) > 0.99
    assert 3 <= result.findings[0].rows_beyond <= 50


@pytest.mark.parametrize(
    "cuts", [["dti <= 25", "fico >= 660"], ["fico <= 740", "fico >= 650"]], ids=["two columns", "a range"]
)
def test_several_boundaries_are_found_and_printed_as_they_were_written(rng, cuts):
    assert rules(sb.detect_selection_bias(loans(rng, 8000).query(" and ".join(cuts)))) == cuts


def test_a_cut_at_a_round_number_is_found_among_heaped_values(rng):
    for price in rng.lognormal(5, 0.6, (4, 4000)).round(2):
        table = pd.DataFrame({"price": np.where(rng.random(4000) < 0.3, (price / 50).round() * 50, price)})
        assert rules(sb.detect_selection_bias(table.query("price >= 100"))) == ["price >= 100"]
        assert sb.detect_selection_bias(table).verdict == "pass"


@pytest.mark.parametrize("draw", [gaussian, student])
def test_a_noisy_cut_on_two_columns_fails(rng, draw):
    table = draw(rng, 16_000)
    result = sb.detect_selection_bias(table[table.a + table.b + rng.normal(0, 0.3, len(table)) > 0])
    assert result.verdict == "fail"
    assert cosine(result.boundary, {"a": 1, "b": 1}) > 0.97
    assert len(result.boundaries) == 1


def test_a_noisy_cut_on_one_column_is_a_note_with_its_assumption(rng):
    table = gaussian(rng, 4000)[["a"]]
    result = sb.detect_selection_bias(table[table.a + rng.normal(0, 0.5, len(table)) > 0])
    assert result.verdict == "pass"
    assert any("Gaussian" in note and "natural skew" in note for note in result.notes)
    assert {"exp", "edge"} <= {finding.detector for finding in result.findings}


def test_natural_limits_and_clipping_are_named_and_pass(rng):
    table = pd.DataFrame({"wait": rng.exponential(5, 4000), "age": rng.normal(40, 12, 4000).round().clip(18)})
    result = sb.detect_selection_bias(table)
    assert result.verdict == "pass"
    assert notes_of(result, "natural_limit") == ["wait >= 0"]
    assert notes_of(result, "clipping") == ["age >= 18"]


def test_a_part_that_often_equals_its_whole_passes(rng):
    table = loans(rng).assign(applied=rng.lognormal(7, 0.7, 4000))
    table["accepted"] = np.minimum(table.applied, rng.lognormal(7.3, 0.5, 4000))
    result = sb.detect_selection_bias(table)
    assert result.verdict == "pass"
    assert notes_of(result, "part_and_whole") == ["accepted <= applied"]


def test_a_part_that_stops_at_its_whole_fails_by_name_until_accepted(rng):
    table = pd.DataFrame({"applied": rng.lognormal(7, 0.7, 3000).round()})
    table["accepted"] = (table.applied * rng.beta(3, 1, 3000)).round()
    result = sb.detect_selection_bias(table)
    assert (rules(result), result.findings[0].kind) == (["accepted <= applied"], "part_and_whole")
    assert sb.detect_selection_bias(table, known_boundaries="accepted <= applied").verdict == "pass"


def test_a_significant_cut_must_also_be_material(rng):
    table = gaussian(rng, 10_000).query("a + b > -3.7")  # Loses 1.3%.
    lenient, strict = (sb.detect_selection_bias(table, method="exp", min_lost_fraction=x) for x in (0.03, 0.005))
    assert (lenient.verdict, strict.verdict) == ("pass", "fail")
    assert lenient.p_value < 1e-6
    assert "min_lost_fraction" in lenient.reason


def test_the_loss_on_a_lattice_is_not_inflated_by_the_rows_on_the_line(rng):
    table = pd.DataFrame(rng.poisson([8, 12], (6000, 2)), columns=["a", "b"])
    kept = table.a + table.b >= 17
    result = sb.detect_selection_bias(table[kept], method="edge")
    assert result.lost_fraction == pytest.approx(1 - kept.mean(), abs=0.15)


def test_rows_on_a_line_of_the_lattice_are_no_exceptions(rng):
    tables = [pd.DataFrame(rng.poisson([8, 12], (6000, 2)), columns=["a", "b"]).query("a + b >= 17") for _ in range(6)]
    margins = [sb.detect_selection_bias(table, method="edge").boundary.margin(table) for table in tables]
    on_line = [margin[table.a + table.b == 17] for margin, table in zip(margins, tables, strict=True)]
    assert max(map(np.ptp, on_line)) < 1e-9


def test_a_cut_between_heaps_is_found_on_a_grid(rng):
    age = rng.normal(40, 12, 6000)
    table = pd.DataFrame({"age": np.where(rng.random(6000) < 0.5, (age / 5).round() * 5, age.round())})
    assert rules(sb.detect_selection_bias(table.query("age >= 31"), method="edge")) == ["age >= 31"]
    assert sb.detect_selection_bias(table, method="edge").verdict == "pass"
