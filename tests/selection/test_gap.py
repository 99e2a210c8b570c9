import numpy as np
import pandas as pd
import pytest
from selection_tables import loans

import selbias_checks as sb


@pytest.fixture
def population(rng):
    return loans(rng, 5000)


@pytest.mark.parametrize("slipped", [0, 0.02])
def test_an_empty_band_is_the_missing_region(population, rng, slipped):
    removed = population.fico.between(680, 699)
    table = population[~removed | (rng.random(5000) < slipped)]
    result = sb.detect_selection_bias(table, method="gap")
    assert (result.verdict, result.boundaries, len(result.regions)) == ("fail", (), 1)
    assert np.mean(result.regions[0].contains(population) == removed) > 0.98
    assert result.findings[0].rows_beyond == result.regions[0].contains(table).sum()
    assert sb.SelectionResult.from_dict(result.to_dict()) == result
    assert result.findings[0].rule in result.to_html().replace("&lt;", "<").replace("&gt;", ">")


def test_under_auto_a_gap_is_a_note(population):
    result = sb.detect_selection_bias(population.query("not 5500 < income < 7000"), sensitivity="audit")
    assert (result.verdict, result.regions) == ("pass", ())
    assert "gap" in result.notes[0]
    assert "income" in result.notes[0]


def test_an_accepted_gap_silences_neither_a_wider_one_nor_a_cut(population):
    table = population.query("not 680 <= fico < 700")
    known = sb.suggest_known_boundaries(table, method="gap")
    assert known == ["fico <= 679 or fico >= 700"]
    assert sb.detect_selection_bias(table, method="gap", known_boundaries=known).verdict == "pass"
    for rule, method in (("fico < 680 or fico >= 720", "gap"), ("fico < 680", "edge")):
        assert sb.detect_selection_bias(table.query(rule), method=method, known_boundaries=known).verdict == "fail"


def test_a_column_may_be_called_or():
    assert sb.Boundary.parse("or >= 1").coefficients == {"or": 1}


def test_clusters_grids_heaps_and_zeros_leave_no_gap(rng):
    amount = rng.lognormal(8, 1, 5000)
    shapes = {
        "clusters": rng.normal(size=5000) + 20 * (rng.random(5000) < 0.4),
        "grid": rng.normal(0, 3, 5000).round() * 5,
        "heaps": np.where(rng.random(5000) < 0.8, amount.round(-3), amount.round()),
        "widening steps": [float(f"{value:.1g}") for value in amount],
        "zeros": np.where(rng.random(5000) < 0.3, 0, amount + 3000),
    }
    assert sb.detect_selection_bias(pd.DataFrame(shapes), method="gap").verdict == "pass"
