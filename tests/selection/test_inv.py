import numpy as np
import pandas as pd
import pytest
from selection_tables import cosine, student

import selbias_checks as sb
from selbias_checks.selection.detectors.inv.symmetry import Embedding
from selbias_checks.selection.numerics.asymmetry import asymmetry_p_value


def test_a_cut_of_a_heavy_tailed_population_is_found(rng):
    table = student(rng, 4000) + np.array([100, -5, 0])
    result = sb.detect_selection_bias(table[table.a - table.b >= 104.7], method="inv")
    assert result.verdict == "fail"
    assert cosine(result.boundary, {"a": 1, "b": -1}) > 0.95
    assert {"a", "b"} <= set(result.affected_columns)
    assert "symmetric" in result.reason


def test_a_rotation_is_learned_where_the_plain_reflection_fails(rng):
    angles = rng.integers(5, size=1000) * 2 * np.pi / 5
    star = 1.4 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.15, (1000, 2))
    matrix = Embedding(star).learn(-np.eye(2), rng)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(2), atol=1e-9)
    # Of a five-pointed star's symmetries, two fifths of a turn is the nearest to half a turn.
    assert abs(np.degrees(np.arctan2(matrix[0, 1], matrix[0, 0]))) == pytest.approx(144, abs=10)


def test_a_mirror_finds_the_cut_when_another_column_is_skewed(rng):
    table = pd.DataFrame({"even": rng.normal(size=4000), "skewed": rng.lognormal(0, 0.4, 4000)})
    result = sb.detect_selection_bias(table.query("even + skewed <= 1.5"), method="inv")
    assert cosine(result.boundary, {"even": -1, "skewed": -1}) > 0.9


@pytest.mark.parametrize(
    "draw",
    [lambda rng: student(rng, 500).to_numpy() + 0.2, lambda rng: rng.uniform(-1.7, 1.7, (500, 2))],
    ids=["heavy tails, off centre", "box"],
)
def test_p_values_are_uniform_on_symmetric_rows(rng, draw):
    p_values = np.array([asymmetry_p_value(draw(rng), rng) for _ in range(100)])
    # The mean of 100 uniform draws has a standard deviation of 0.029.
    assert p_values.mean() == pytest.approx(0.5, abs=0.12)
    assert np.sum(p_values < 0.05) <= 14
