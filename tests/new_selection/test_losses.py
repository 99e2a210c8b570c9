"""What went missing is named, and measured."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from order_batches import orders, overlap

import selbias_checks as sb
from selbias_checks.report.new_selection_words import upstream_query


@pytest.mark.parametrize(
    "rule",
    [
        "region = 'O''Hare'",
        "region in ('east', 'west')",
        "member = false",
        "tier in (2, 6)",
        "age < 25",
        "age between 40 and 49",
        "score is null",
        "score < 650",
        "hour(placed) < 4",
        "placed >= '2024-01-31' and placed < '2024-02-01'",
    ],
)
def test_a_simple_rule_is_named_as_it_was_written(rule, baseline, batch):
    gone = sb.parse_region(rule).contains(batch)
    result = sb.detect_new_selection_bias(batch[~gone], baseline)
    assert (result.verdict, [*map(str, result.regions)]) == ("fail", [rule])
    assert result.lost_fraction == pytest.approx(gone.mean(), abs=0.06)
    assert result.losses[0].rows_found == 0


@pytest.mark.parametrize(
    "rule",
    [
        "debt / income > 0.45",
        "region = 'north' and age >= 50",
        "score is not null and tier <= 2 and age < 45",
        "score + 3*age < 760",
        "2*score + 5*age + 0.005*income > 2150",
    ],
)
def test_a_rule_on_several_columns_is_found_on_those_columns(rule, baseline, batch):
    truth = sb.parse_region(rule)
    result = sb.detect_new_selection_bias(batch[~truth.contains(batch)], baseline)
    assert [set(region.columns) for region in result.regions] == [set(truth.columns)]
    assert overlap(result, batch, truth.contains(batch)) > 0.85
    assert len(str(result.regions[0])) <= len(rule) + 10


@pytest.mark.parametrize("rule", ["age < 28", "region = 'south'", "region = 'north' and age >= 40"])
def test_rows_that_slip_through_do_not_hide_a_rule(rule, baseline):
    batch = orders(4, rows=5000)
    gone = sb.parse_region(rule).contains(batch)
    slipped = gone & (np.cumsum(gone) % 25 == 0)
    result = sb.detect_new_selection_bias(batch[~gone | slipped], baseline)
    assert overlap(result, batch, gone) > 0.9
    assert result.losses[0].rows_found == pytest.approx(slipped.sum(), abs=3)


def test_a_rule_on_two_columns_is_named_though_one_of_its_conditions_is_nearly_empty_by_itself(baseline, batch):
    older = batch.age > 55
    gone = (older & (batch.income > batch.income[older].quantile(0.23))).to_numpy()
    result = sb.detect_new_selection_bias(batch[~gone], baseline)
    assert overlap(result, batch, gone) > 0.9


def test_a_policy_of_five_rules_gives_five_regions_largest_first():
    *earlier, batch = (orders(week, rows=6000) for week in range(5))
    baseline = sb.learn_baseline(earlier)
    rules = ["score < 660", "debt / income > 0.5", "age < 23", "region = 'O''Hare'", "tier = 4"]
    gone = np.any([sb.parse_region(rule).contains(batch) for rule in rules], axis=0)
    result = sb.detect_new_selection_bias(batch[~gone], baseline)
    assert {frozenset(r.columns) for r in result.regions} == {frozenset(sb.parse_region(r).columns) for r in rules}
    assert overlap(result, batch, gone) > 0.95
    lost = [loss.rows_lost for loss in result.losses]
    assert lost == sorted(lost, reverse=True)
    assert sum(lost) == pytest.approx(gone.sum(), rel=0.12)


def test_values_that_have_moved_do_not_shrink_another_loss(baseline, batch):
    gone = (batch.region == "north").to_numpy()
    result = sb.detect_new_selection_bias(batch[~gone].assign(age=lambda t: t.age.clip(45)), baseline)
    lost = {str(loss.region): loss.rows_lost for loss in result.losses}
    assert lost["region = 'north'"] == pytest.approx(gone.sum(), rel=0.2)


def test_a_large_table_is_searched_on_a_sample_and_counted_whole(baseline):
    batch = orders(4, rows=20_000)
    gone = (batch.age < 30).to_numpy()
    kept = batch[~gone | (np.cumsum(gone) <= 7)]
    result = sb.detect_new_selection_bias(kept, baseline, max_rows=3000, volume=False)
    (loss,) = result.losses
    assert (result.rows.seen, result.rows.used, loss.rows_found) == (len(kept), 3000, 7)
    assert loss.rows_lost_interval[0] < gone.sum() - 7 < loss.rows_lost_interval[1] < 1.3 * gone.sum()


def test_a_known_region_is_accepted_and_hides_no_other(baseline, batch):
    kept = batch[batch.region != "east"]
    known = sb.detect_new_selection_bias(kept, baseline).regions
    assert sb.detect_new_selection_bias(kept, baseline, known_regions=known).verdict == "pass"
    result = sb.detect_new_selection_bias(kept[kept.age >= 30], baseline, known_regions="REGION = 'east'")
    assert [*map(str, result.regions)] == ["age < 30"]


def test_a_known_region_that_is_stale_or_misspelled_is_pointed_out(baseline, batch):
    notes = sb.detect_new_selection_bias(batch, baseline, known_regions=["age < 30", "region = 'East'"]).notes
    assert any("age < 30 has lost no rows" in note for note in notes)
    assert any("'East' matches no row" in note for note in notes)
    with pytest.raises(sb.InputError, match="'agee', which is not a column"):
        sb.detect_new_selection_bias(batch, baseline, known_regions=["agee < 30"])


def test_a_loss_must_be_material_and_significant(baseline, batch):
    kept = batch[batch.age >= 21]
    verdicts = [
        sb.detect_new_selection_bias(kept, baseline, **options).verdict
        for options in ({}, {"min_lost_fraction": 0.08}, {"alpha": 1e-60})
    ]
    assert verdicts == ["fail", "pass", "pass"]
    small = sb.detect_new_selection_bias(kept, baseline, min_lost_fraction=0.08)
    assert "which `min_lost_fraction` allows" in small.reason


@pytest.mark.parametrize("rows", [0, 1, 60])
def test_a_small_batch_fails_and_a_sample_too_small_to_show_a_loss_is_inconclusive(rows, baseline, batch):
    losses = sb.detect_new_selection_bias(batch[:rows], baseline).losses
    assert (losses[0].kind, losses[0].rows_found, sum(x.rows_lost for x in losses)) == ("volume", rows, 2000 - rows)
    result = sb.detect_new_selection_bias(batch[:rows], baseline, volume=False)
    assert (result.verdict, result.passed) == ("inconclusive", False)
    assert sb.detect_new_selection_bias(batch[:rows], baseline, volume=False, on_inconclusive="pass").passed


def test_tiny_earlier_batches_are_joined_instead_of_hiding_every_loss(batch):
    baseline = sb.learn_baseline([orders(0, 20, seed) for seed in range(24)], exclude="placed")
    assert [*map(str, sb.detect_new_selection_bias(batch[batch.tier != 3], baseline, volume=False).regions)] == [
        "tier = 3"
    ]


def test_other_frames_letter_case_and_dates_as_text_give_the_same_rule(baseline, batch):
    kept = batch[batch.placed.dt.day != 31]
    respelled = kept.assign(placed=kept.placed.astype(str), member=kept.member * 1).rename(columns=str.upper)
    rules = [sb.detect_new_selection_bias(t, baseline).regions for t in (kept, pl.from_pandas(kept), respelled)]
    assert len({str(region).lower() for (region,) in rules}) == 1


def test_a_missing_word_among_numbers_does_not_hide_their_column(history, baseline, batch):
    def with_word(table):
        return table.assign(age=table.age.astype(object).mask(table.index == 5, "n/a"))

    for learned in (baseline, sb.learn_baseline([*map(with_word, history)])):
        result = sb.detect_new_selection_bias(with_word(batch[batch.age >= 30].reset_index(drop=True)), learned)
        assert ([*map(str, result.regions)], result.changes) == (["age < 30"], ())
        assert result.regions[0].contains(with_word(batch)).sum() == (batch.age.drop(5) < 30).sum()


def test_postcodes_stay_labels_even_if_some_are_not_numbers():
    plain = pd.DataFrame({"zip": np.resize([str(code) for code in range(98100, 98130)], 3000)})
    extended = plain.assign(zip=plain.zip.mask(plain.index == 7, "98144-2530"))
    result = sb.detect_new_selection_bias(plain[plain.zip != "98105"], sb.learn_baseline([plain, extended, plain]))
    assert [region.contains(extended).sum() for region in result.regions] == [(extended.zip == "98105").sum()]


def test_a_limit_on_a_date_that_stays_put_is_named():
    rng = np.random.default_rng(0)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 18_000, (4, 3000)).ravel(), "D")
    *history, batch = (pd.DataFrame({"born": born[n::4]}) for n in range(4))
    result = sb.detect_new_selection_bias(batch[batch.born < "1990-01-01"], sb.learn_baseline(history))
    assert overlap(result, batch, (batch.born >= "1990-01-01").to_numpy()) > 0.97


def test_a_wide_table_is_searched_for_rules_on_two_columns():
    rng = np.random.default_rng(0)
    *history, batch = (pd.DataFrame(rng.normal(size=(1500, 120))).add_prefix("x") for _ in range(4))
    gone = ((batch.x17 > 0.2) & (batch.x101 < 0)).to_numpy()
    assert overlap(sb.detect_new_selection_bias(batch[~gone], sb.learn_baseline(history)), batch, gone) > 0.9


def test_a_result_is_stored_whole_and_reported_with_text_as_text(history, batch):
    hostile = "<script>'; --$x$"
    *earlier, table = (
        t.replace({"region": {"east": hostile}}).rename(columns={"region": 'a "b'}) for t in (*history, batch)
    )
    baseline = sb.learn_baseline(earlier)
    result = sb.detect_new_selection_bias(table[table['a "b'] != hostile], baseline)
    stored = sb.BaselineResult.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False)))
    assert stored == result
    assert stored.baseline.digest == baseline.digest
    assert "<script>" not in stored.to_html()
    assert len(stored.plot().axes) == 1

    import duckdb

    with duckdb.connect() as connection:
        connection.register("upstream", table)
        assert len(connection.execute(upstream_query(result)).fetchall()) == (table['a "b'] == hostile).sum()


@pytest.mark.parametrize("seed", range(6))
def test_any_fail_names_a_region_that_is_nearly_empty_and_reads_back(seed):
    rng = np.random.default_rng(seed)

    def table():
        columns = {
            "huge": rng.normal(0, 1e300, 1000),
            "tiny": rng.normal(0, 1e-300, 1000),
            "endless": rng.choice([1.0, 2, 3, np.inf, -np.inf, np.nan], 1000),
            "in": pd.Categorical(rng.integers(0, 4, 1000)),
            "same": 1,
            "empty": np.nan,
            "plain": rng.normal(size=1000),
        }
        return pd.DataFrame(columns)

    baseline, batch = sb.learn_baseline([table() for _ in range(3)], drift=True), table()
    column = ["huge", "tiny", "endless", "in", "plain", "endless"][seed]
    gone = batch[column] == 2 if column == "in" else batch[column].rank(pct=True, ascending=seed < 5) < 0.2
    result = sb.detect_new_selection_bias(batch[~gone], baseline)
    assert overlap(result, batch, gone.to_numpy()) > 0.9
    assert all(sb.parse_region(str(region)).contains(batch[~gone]).mean() < 0.01 for region in result.regions)
    assert result.to_html()


@pytest.mark.parametrize("columns", [["income", "debt"], ["debt", "income"]])
@pytest.mark.parametrize("seed", range(2))
def test_a_sum_is_written_in_the_order_of_the_columns(columns, seed):
    rng = np.random.default_rng(seed)
    *earlier, table = (pd.DataFrame(rng.normal(size=(3000, 2)), columns=["income", "debt"])[columns] for _ in range(4))
    result = sb.detect_new_selection_bias(table.query("income + 2*debt >= -1"), sb.learn_baseline(earlier))
    assert list(result.regions[0].columns) == columns
