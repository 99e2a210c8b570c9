import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import ndtr
from selection_tables import CORRELATION, agreement, cosine, gaussian

import selbias_checks as sb
from selbias_checks.selection.detectors.exp import calibration, skew_normal
from selbias_checks.selection.numerics.optimise import maximise


def test_derivatives_agree_with_automatic_differentiation(rng):
    design = torch.from_numpy(np.column_stack([rng.normal(size=(200, 3)), np.ones(200)]))
    theta = torch.from_numpy(rng.normal(0.5, 0.3, 6))

    def value(point):
        return skew_normal.objective(design, point[None])[0][0]

    _, gradient, hessian = skew_normal.objective(design, theta[None])
    torch.testing.assert_close(gradient[0], torch.autograd.functional.jacobian(value, theta))
    torch.testing.assert_close(hessian[0], torch.autograd.functional.hessian(value, theta))


def test_a_hard_cut_gives_back_the_population(rng):
    table = gaussian(rng, 12_000) * [10, 1, 100] + [50, 0, -300]
    kept = table.a - 10 * table.b >= 45
    result = sb.detect_selection_bias(table[kept], method="exp")
    assert (result.verdict, result.noise_scale, result.affected_columns) == ("fail", 0.0, ("a", "b"))
    assert agreement(result.boundary, table, kept) > 0.995
    assert result.lost_fraction == pytest.approx(1 - kept.mean(), abs=0.07)
    low, high = result.lost_fraction_interval
    assert low < result.lost_fraction < high < low + 0.15
    mean = np.array(list(result.population.mean.values()))
    np.testing.assert_allclose((mean - [50, 0, -300]) / [10, 1, 100], 0, atol=0.15)
    covariance = np.array(result.population.covariance) / np.outer([10, 1, 100], [10, 1, 100])
    np.testing.assert_allclose(covariance, CORRELATION, atol=0.12)


def test_a_noisy_cut_gives_each_row_its_chance_of_being_kept(rng):
    table = gaussian(rng, 20_000)
    chance = ndtr((table.a + table.c) / 0.4)
    sample = table[rng.random(len(table)) < chance]
    result = sb.detect_selection_bias(sample, method="exp")
    assert result.findings[0].kind == "noisy_cut"
    assert cosine(result.boundary, {"a": 1, "c": 1}) > 0.99
    assert np.abs(result.weights(sample).probabilities - chance[sample.index]).mean() < 0.04


def test_weights_shrink_the_bias_of_a_mean(rng):
    table = gaussian(rng, 20_000)
    sample = table[table.a + table.c + rng.normal(0, 0.7, len(table)) > -0.5]
    offset = sb.detect_selection_bias(sample, method="exp").weights(sample)
    assert abs(np.average(sample.a, weights=offset.weights)) < 0.6 * sample.a.mean()
    assert offset.weights.mean() == pytest.approx(1)
    assert 100 < offset.effective_sample_size < len(sample)


def test_weights_are_refused_for_a_hard_cut_and_for_a_clean_table(rng):
    table = gaussian(rng, 3000)
    with pytest.raises(sb.InputError, match="cannot restore the missing region"):
        sb.detect_selection_bias(table.query("a + b > 0")).weights(table)
    with pytest.raises(sb.InputError, match="no noisy selection"):
        sb.detect_selection_bias(table).weights(table)


@pytest.mark.parametrize(("rows", "columns"), [(200, 2), (600, 7)])
def test_p_values_are_uniform_between_the_simulated_sizes(rng, rows, columns):
    tables = (pd.DataFrame(rng.normal(size=(rows, columns))) for _ in range(60))
    p_values = np.array([sb.detect_selection_bias(table, method="exp").p_value for table in tables])
    # The mean of 60 uniform draws has a standard deviation of 0.037.
    assert p_values.mean() == pytest.approx(0.5, abs=0.14)
    assert np.sum(p_values < 0.05) <= 10


@pytest.mark.parametrize(("rows", "columns"), [(40, 1), (1000, 3), (1_000_000, 50)])
def test_p_values_fall_from_one_to_zero(rows, columns):
    p_values = [calibration.p_value(statistic, rows, columns) for statistic in np.linspace(-5, 400, 500)]
    assert p_values[0] == 1
    assert p_values[-1] < 1e-10
    assert np.all(np.diff(p_values) <= 0)


def test_gamma_parameters_and_boundary_are_recovered(rng):
    table = pd.DataFrame({"a": rng.gamma(3, 2, 6000), "b": rng.gamma(5, 10, 6000)})
    kept = table.a + 0.2 * table.b <= 19
    result = sb.detect_selection_bias(table[kept], method="exp", family="gamma")
    assert result.verdict == "fail"
    assert agreement(result.boundary, table, kept) > 0.99
    assert result.population.parameters["a"] == pytest.approx({"shape": 3, "scale": 2}, rel=0.15)
    assert result.population.parameters["b"] == pytest.approx({"shape": 5, "scale": 10}, rel=0.15)
    assert sb.detect_selection_bias(table, method="exp", family="gamma").verdict == "pass"


def test_poisson_rates_and_boundary_are_recovered(rng):
    table = pd.DataFrame({"a": rng.poisson(8, 4000), "b": rng.poisson(20, 4000), "c": rng.poisson(3, 4000)})
    result = sb.detect_selection_bias(table.query("a + b >= 26"), method="exp", family="poisson")
    assert (result.verdict, str(result.boundary)) == ("fail", "a + b >= 26")
    rates = {name: fitted["rate"] for name, fitted in result.population.parameters.items()}
    assert rates == pytest.approx({"a": 8, "b": 20, "c": 3}, rel=0.05)
    assert sb.detect_selection_bias(table, method="exp", family="poisson").verdict == "pass"


@pytest.mark.parametrize(("family", "needs"), [("gamma", "above 0"), ("poisson", "whole numbers")])
def test_values_outside_the_family_are_refused(rng, family, needs):
    with pytest.raises(sb.InputError, match=f"{needs}.*'a'"):
        sb.detect_selection_bias(gaussian(rng, 200), method="exp", family=family)


def test_the_optimiser_follows_a_curved_valley_and_avoids_undefined_points():
    def valley(x, y):
        return -((1 - x[0]) ** 2) - 100 * (y - x[0] ** 2) ** 2 + x[1].log() - 50 * x[1]

    assert not maximise(valley, [np.array([-1.2, 1.0]), 1.0], steps=3).converged
    _, (x, y), converged = maximise(valley, [np.array([-1.2, 1.0]), 1.0], steps=300)
    assert converged
    np.testing.assert_allclose([*x, y], [1, 0.02, 1], rtol=0.01)


@pytest.mark.parametrize("options", [{"method": "exp"}, {"method": "inv"}, {"method": "exp", "family": "poisson"}])
@pytest.mark.parametrize("width", [1, 3])
def test_identical_rows_and_an_outlier_support_no_model(options, width):
    table = pd.DataFrame([[2.0] * width] * 199 + [[50.0] * width])
    result = sb.detect_selection_bias(table, list(table), **options)
    assert (result.verdict, "too few different values" in result.reason) == ("inconclusive", True)


def test_copies_of_a_few_rows_support_no_model(rng):
    table = pd.DataFrame(np.repeat(rng.exponential(size=(12, 2)), 50, axis=0))
    result = sb.detect_selection_bias(table, method="exp")
    assert (result.verdict, "only 12 of its rows differ" in result.reason) == ("inconclusive", True)


def test_a_column_that_supports_no_model_is_no_silent_pass(rng):
    table = pd.DataFrame({"x": rng.normal(size=500), "mostly_zero": rng.normal(-1, 1, 500).clip(0)})
    assert sb.detect_selection_bias(table, list(table), method="exp", alpha=1e-4).verdict == "inconclusive"
    assert list(sb.detect_selection_bias(table, method="exp").skipped_columns) == ["mostly_zero"]


def test_a_column_of_four_values_cannot_support_a_bell(rng):
    table = pd.DataFrame({"grade": rng.choice([1.5, 2.5, 3.5, 4.5], 2000, p=[0.4, 0.3, 0.2, 0.1])})
    assert sb.detect_selection_bias(table, ["grade"], method="exp").verdict == "inconclusive"
