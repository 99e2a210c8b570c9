"""The six promises of the history check, on random tables."""

from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
import pytest

import selbias_checks as sb
from selbias_checks.new_selection.history.shortfall import SHARES_OF_ALPHA

FREQUENCIES = {"hour": "h", "day": "D", "week": "W-MON", "month": "MS"}

# Each is the length of a batch, the earlier batches, the rows of one, and a further trait.
SHAPES = {
    "days": ("day", 28, 400, None),
    "hours": ("hour", 60, 200, None),
    "weeks": ("week", 12, 500, None),
    "months": ("month", 6, 600, None),
    "a short history": ("day", 3, 900, None),
    "small batches": ("day", 28, 130, None),
    "snapshots": ("day", 14, 500, "snapshots"),
    "many keys": ("day", 8, 5000, "keys"),
}


@dataclass
class World:
    table: pd.DataFrame
    """Its index holds each row's batch."""
    every: str
    starts: pd.DatetimeIndex
    rng: np.random.Generator

    @property
    def last(self):
        return len(self.starts) - 2

    def check(self, table, **options):
        given = {"batch": self.starts[-2].isoformat(), "lookback": self.last, "max_rows": 2000} | options
        return sb.detect_new_selection_bias(table, batch_by="at", every=self.every, **given)

    def lacking(self, rows, depth=1.0, batches=1):
        """The table less this share of those rows, in its newest batches."""
        luck = np.random.default_rng(0).random(len(self.table))
        return self.table[~(np.asarray(rows) & (self.table.index > self.last - batches) & (luck < depth))]


@pytest.fixture(params=SHAPES)
def world(request):
    every, earlier, size, trait = SHAPES[request.param]
    rng = np.random.default_rng([*request.param.encode()])
    starts = pd.date_range(
        pd.Timestamp("2022-01-03") + pd.Timedelta(days=rng.integers(300)), periods=earlier + 2, freq=FREQUENCIES[every]
    )
    rhythm = {
        "day": np.where(starts.day_of_week >= 5, 0.7, 1),
        "hour": 1 + np.sin(starts.hour.to_numpy() * np.pi / 12) / 4,
    }
    sizes = (
        size
        * rhythm.get(every, 1)
        * rng.uniform(1, 1.02) ** np.arange(earlier + 2)
        * rng.lognormal(0, 0.03, earlier + 2)
    )
    batch = np.repeat(np.arange(earlier + 1), rng.poisson(sizes[:-1]))
    at = starts[batch] + np.diff(starts)[batch] * rng.random(len(batch))
    row = np.arange(len(batch))
    if trait == "snapshots":
        batch = np.repeat(np.arange(earlier + 1), size + 3 * np.arange(earlier + 1))
        at, row = starts[batch], pd.Series(batch).groupby(batch).cumcount().to_numpy()
    columns = {
        "country": rng.choice(["US", "DE", "FR", "JP"], len(row), p=[0.35, 0.3, 0.2, 0.15])[row],
        "amount": rng.lognormal(3, 0.7, len(row)).round(2)[row],
    }
    if trait == "keys":
        columns["customer_id"] = rng.integers(30_000, size=len(row))
    return World(pd.DataFrame({"at": at.floor("s"), **columns}, index=batch), every, starts, rng)


def test_a_deeper_or_longer_loss_never_turns_a_fail_into_a_pass(world):
    assert world.check(world.table).passed
    rows = world.rng.choice([world.table.country == "DE", np.ones(len(world.table), bool)])
    ladder = [(0.7, 1), (0.9, 1), (0.9, 2), (1, 2), (1, max(world.last // 3, 2))]
    stopped = [not world.check(world.lacking(rows, *step)) for step in ladder]
    assert stopped == sorted(stopped)
    assert stopped[-1]


def test_more_rows_of_other_kinds_never_turn_a_fail_into_a_pass(world):
    table = world.lacking(world.table.country == "DE", 0.95)
    assert not world.check(table)
    for batch, change in ((world.last, {"country": "TEST", "amount": 0.0}), (world.rng.integers(world.last), {})):
        more = table[(table.index == batch) & (table.country != "DE")].assign(**change)
        result = world.check(pd.concat([table, *[more] * world.rng.integers(1, 6)]))
        assert "country = 'DE'" in map(str, result.regions)


def test_a_loss_fails_while_the_lookback_shows_it_and_until_it_is_accepted(world):
    table = world.lacking(world.table.country == "DE", batches=world.last // 2 + 1)
    result = world.check(table)
    assert [*map(str, result.regions)] == ["country = 'DE'"]
    assert world.check(table, known_regions=result.regions).passed
    assert world.check(world.table[world.table.index == 0]).verdict == "fail"


def test_no_more_is_expected_than_the_table_has_shown(world):
    table = world.table
    today = (table.index == world.last) & (table.country != "JP")
    result = world.check(pd.concat([table[~today], *[table[today].assign(country="unknown")] * 3]))
    assert result.losses
    for loss in result.losses:
        assert loss.rows_expected <= max(loss.counts[:-1])


@pytest.mark.parametrize("world", ["days", "months"], indirect=True)
def test_counts_depend_on_neither_the_seed_nor_the_engine_and_a_searched_region_is_counted_too(world):
    counted = world.lacking(world.table.country == "FR", 0.8).reset_index(drop=True)
    runs = [(counted, 0), (counted, 1), (duckdb.from_df(counted).to_arrow_table(), 2)]
    losses = [world.check(table, seed=seed, max_rows=100).losses for table, seed in runs]
    assert len({(str(loss.region), loss.p_value, loss.counts) for (loss,) in losses}) == 1

    searched = world.lacking(world.table.amount > 25, 0.95)
    (loss,) = world.check(searched, max_rows=200).losses
    assert loss.counts == tuple(np.bincount(searched.index, loss.region.contains(searched)))


def test_alpha_is_spent_once_over_all_findings():
    assert sum(SHARES_OF_ALPHA.values()) == pytest.approx(1)
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(40), rng.poisson(300, 40))
    table = pd.DataFrame({"day": day} | {f"c{n}": rng.choice(list("abcdefgh"), len(day)) for n in range(4)})
    loose = {"max_loss": 0, "min_lost_fraction": 0, "alpha": 0.2, "lookback": 10}
    assert len(sb.backtest(table, batch_by="day", **loose).stopped) <= 0.2 * 30
