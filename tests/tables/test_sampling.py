import numpy as np
import pytest
from scipy import stats

from selbias_checks.tables import sampling
from selbias_checks.tables.sampling import sample_positions


@pytest.mark.parametrize("seed", range(20))
def test_the_shortcut_finds_the_rows_that_a_full_sort_would(seed, monkeypatch):
    monkeypatch.setattr(sampling, "_BLOCK", 64)
    monkeypatch.setattr(sampling, "_LONG_RUN", 64)
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(1, 2000))
    columns = [rng.integers(0, rng.choice([1, 2, 30, 10**6]), rows).astype(float) for _ in range(rng.integers(1, 5))]
    for column in columns:
        column[rng.random(rows) < rng.choice([0, 0.1])] = np.nan
    chosen = sample_positions(columns, 300, seed)
    expected = np.lexsort(columns[::-1])[sample_positions([np.arange(rows)], 300, seed)]
    assert len(set(chosen)) == min(rows, 300)
    np.testing.assert_array_equal(np.column_stack(columns)[chosen], np.column_stack(columns)[expected])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "values",
    [
        [-np.inf, -1.7e308, -1.0, 0.0, 5e-324, 1.7e308, np.inf, np.nan],
        [0.0, -0.0, 5e-324, 1e-323],
        [np.inf, -np.inf, np.nan],
        [-(2**63), 2**62, 2**62 + 1, 2**62 + 2, 2**63 - 1],
    ],
)
def test_extreme_values_are_ranked_as_a_full_sort_ranks_them(values, seed):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(len(values), 0.3))
    columns = [rng.choice(values, 5000, p=shares), rng.choice(values, 5000), rng.permutation(5000)]
    expected = np.lexsort(columns[::-1])[sample_positions([np.arange(5000)], 300, seed)]
    assert np.array_equal(sample_positions(columns, 300, seed), expected)


@pytest.mark.parametrize(("rows", "flagged"), [(300, 0), (4000, 1)])
def test_rows_can_stay_tied_through_a_very_wide_table(rows, flagged):
    columns = [(np.arange(rows) == n) * flagged for n in range(1500)] + [np.arange(rows)[::-1]]
    expected = np.lexsort(columns[::-1])[sample_positions([np.arange(rows)], 50, 0)]
    assert np.array_equal(sample_positions(columns, 50, 0), expected)


def test_every_row_is_equally_likely():
    drawn = np.concatenate([sample_positions([np.arange(400)], 40, seed) for seed in range(500)])
    assert stats.chisquare(np.bincount(drawn, minlength=400)).pvalue > 1e-4


def test_samples_vary_as_random_ones_do():
    """An evenly spread sample would look uniform, and would make every p-value wrong."""
    rows = [np.arange(20_000)]
    p_values = [stats.kstest(sample_positions(rows, 200, seed), "uniform", (0, 20_000)).pvalue for seed in range(150)]
    assert stats.kstest(p_values, "uniform").pvalue > 1e-4


def test_the_draw_can_be_limited_to_some_rows():
    among = np.arange(999, 0, -2)
    assert set(sample_positions([np.arange(1000.0)], 100, 0, among)) < set(among)
    assert among[0] == 999


def test_tickets_by_differences_are_those_of_the_polynomial():
    count = 250_001
    found = np.concatenate([tickets.copy() for _, tickets in sampling._all_tickets(count, 3)])
    assert np.array_equal(found, sampling.ticket(np.arange(1, count + 1), 3))


@pytest.mark.parametrize("levels", [3, 5000, 10**9])
def test_a_large_table_gives_the_rows_that_a_full_sort_would(levels):
    rng = np.random.default_rng(levels)
    first = rng.integers(0, levels, 150_000) * rng.choice([1.0, -1.0, np.nan], 150_000)
    second = rng.normal(size=len(first))
    tickets = sampling.ticket(np.arange(1, len(first) + 1), 0)
    expected = np.lexsort([second, first])[np.argsort(tickets, kind="stable")[:500]]
    assert np.array_equal(sample_positions([first, second], 500, 0), expected)
