"""What is expected of one count, from its earlier values."""

import numpy as np
import pytest

from selbias_checks.new_selection.history.forecast import forecast

SIZE = 100_000


def fitted(*counts):
    return forecast(np.array(counts, float)[:, None], np.full(len(counts), SIZE), np.zeros(len(counts) + 1, int), 8)


def test_the_level_follows_the_last_week():
    found = fitted(*range(300, 160, -5))
    assert (found.share * SIZE, found.least * SIZE) == (pytest.approx(180), pytest.approx(180))


@pytest.mark.parametrize(("lows", "outages"), [(1, 1), (2, 2), (3, 0)])
def test_a_count_that_was_low_three_times_is_unsteady_and_had_no_outage(lows, outages):
    found = fitted(*[200, 200, 0] * lows, *[200] * 12)
    assert (found.outages, found.outage.sum(), found.dispersion > 10) == (outages, outages, not outages)


def test_an_earlier_outage_makes_another_less_surprising():
    steady, once = fitted(*[200] * 20), fitted(*[200] * 10, 0, *[200] * 10)
    assert once.surprise(0, SIZE) == pytest.approx(steady.surprise(0, SIZE) / 1.25)


@pytest.mark.parametrize(("rows", "outages"), [(6, 0), (12, 1)])
def test_a_small_count_may_be_low_by_chance(rows, outages):
    assert fitted(*[rows] * 10, 1, *[rows] * 10).outages == outages


def test_a_count_that_never_moved_may_still_move_by_a_twentieth():
    assert np.exp(-fitted(*[50_000] * 20).surprise(47_500, SIZE)) == pytest.approx(0.16, abs=0.02)
