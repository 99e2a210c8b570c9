"""What is not a loss passes, and is reported as what it is."""

import numpy as np
import pandas as pd
import pytest
from order_batches import orders

import selbias_checks as sb


def check(*batches, **options):
    return sb.detect_new_selection_bias(batches[-1], sb.learn_baseline(batches[:-1]), **options)


def low_values(*shares, rows=2000):
    """A batch for each share of values under 1, among values up to 3."""
    places, spread = np.arange(rows) / rows, np.arange(rows) * 0.618034 % 1
    return [pd.DataFrame({"x": np.where(places < share, spread, 1 + 2 * spread)}) for share in shares]


@pytest.mark.parametrize("seed", range(3))
def test_an_untouched_batch_passes(seed):
    result = check(*(orders(week, seed=seed) for week in range(5)))
    assert (result.verdict, result.regions, result.changes, result.lost_fraction) == ("pass", (), (), 0)
    assert result.skipped_columns == {
        "order_id": "identifiers or free text",
        "email": "identifiers or free text",
        "placed": "moves with the batch",
    }
    assert all(name in " ".join(result.notes) for name in result.skipped_columns)


def test_a_thinned_region_is_drift_and_a_nearly_empty_one_is_not():
    assert [check(*low_values(0.3, 0.3, 0.3, share)).verdict for share in (0.09, 0.03)] == ["pass", "fail"]


def test_a_region_that_comes_and_goes_is_not_missed():
    assert check(*low_values(0.3, 0.05, 0.5, 0.08, 0.35, 0.01)).passed


@pytest.mark.parametrize("earlier", [(0.3, 0.3, 0.3, 0.1), (0.3, 0.3, 0, 0.3, 0.3, 0.3), (0.3,) * 7 + (0,) * 7])
def test_a_decline_or_an_earlier_outage_does_not_excuse_a_region(earlier):
    result = check(*low_values(*earlier, 0))
    assert [region.columns for region in result.regions] == [("x",)]
    assert result.losses[0].expected_share > 0.2


@pytest.mark.parametrize(
    ("recode", "column", "turned_up"),
    [
        (lambda t: t.assign(score=t.score.fillna(-999)), "score", "score = -999"),
        (lambda t: t.assign(age=t.age.clip(upper=65)), "age", "age = 65"),
        (lambda t: t.assign(age=t.age.mask(t.age > 50, 0)), "age", "age = 0"),
        (lambda t: t.assign(income=t.income.mask(t.income < 40_000, 0)), "income", "another income"),
    ],
)
def test_rows_that_turned_up_as_a_placeholder_fail_and_say_so(recode, column, turned_up, baseline, batch):
    result = sb.detect_new_selection_bias(recode(batch), baseline)
    assert [region.columns for region in result.regions] == [(column,)]
    assert f"now have {turned_up}." in result.reason


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda t: t.drop(columns="income"), "absent"),
        (lambda t: t.assign(income=np.where(t.income > 50_000, "high", "low")), "retyped"),
        (lambda t: t.rename(columns={"income": "salary"}), "absent"),
    ],
)
def test_a_column_that_can_no_longer_be_examined_is_inconclusive(change, kind, history, batch):
    baseline, table = sb.learn_baseline([t[["income", "age"]] for t in history]), change(batch[["income", "age"]])
    result = sb.detect_new_selection_bias(table, baseline)
    assert (result.verdict, result.changes[0].kind) == ("inconclusive", kind)
    assert "'income' can no longer be examined" in result.reason
    assert "`exclude`" in result.reason
    assert sb.detect_new_selection_bias(table, baseline, exclude=["income"]).verdict == "pass"
    assert [*map(str, sb.detect_new_selection_bias(table.query("age >= 30"), baseline).regions)] == ["age < 30"]


@pytest.mark.parametrize("shift", [-3, 2.5, 100])
def test_a_number_that_drifts_has_lost_no_rows_and_is_named(shift):
    rng = np.random.default_rng(0)
    result = check(*(pd.DataFrame({"x": rng.normal(mean, 1, 3000)}) for mean in (0, 0, 0, 0, shift)))
    assert (result.verdict, [change.kind for change in result.changes]) == ("pass", ["moved"])
    assert "values of 'x' have shifted" in result.reason


@pytest.mark.parametrize(("renumbered", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_range_within_a_label_has_drifted_if_its_rows_have_other_values_of_that_number(renumbered, verdict):
    rng = np.random.default_rng(0)
    *earlier, now = (pd.DataFrame({"line": rng.choice([*"abc"], 3000), "x": rng.random(3000)}) for _ in range(5))
    band = (now.line == "a") & now.x.between(0.3, 0.7)
    elsewhere = (0.7 + 0.6 * rng.random(3000)) % 1
    assert check(*earlier, now.assign(x=now.x.mask(band, elsewhere)) if renumbered else now[~band]).verdict == verdict


@pytest.mark.parametrize("zeros", [300, 3000, 9000])
def test_a_surplus_at_a_new_value_hides_no_loss_on_the_same_number(zeros):
    *earlier, now = low_values(0.3, 0.3, 0.3, 0.3)
    surplus = pd.DataFrame({"x": [-1.0] * zeros})
    assert [check(*earlier, pd.concat([kept, surplus])).verdict for kept in (now, now[now.x < 2.2])] == ["pass", "fail"]


def test_a_number_that_wanders_off_in_a_batch_of_the_usual_size_has_lost_no_rows():
    rng = np.random.default_rng(0)
    means = [15] * 20 + [5, 5] + [15] * 6 + [8]
    assert check(*(pd.DataFrame({"heat": rng.normal(mean, 2, 1200)}) for mean in means)).passed


def test_a_range_of_customers_who_all_happen_to_stay_away_is_no_loss():
    rng = np.random.default_rng(0)

    def day(n):
        due = np.arange(350)[np.arange(350) % 7 == n % 7]
        due = due[(n < 28) | (abs(due - 175) > 15)]
        return pd.DataFrame({"customer_id": rng.choice(due, 1500)})

    assert check(*map(day, range(29))).passed


def test_a_counter_that_rises_slowly_moves_with_the_batch():
    rng = np.random.default_rng(0)
    result = check(*(pd.DataFrame({"n": day + 4 * rng.random(900), "x": rng.random(900)}) for day in range(12)))
    assert (result.verdict, result.skipped_columns) == ("pass", {"n": "moves with the batch"})


def test_spaces_around_a_header_are_no_rename(history, batch):
    assert check(*(t[["age", "tier"]] for t in history), batch[["age", "tier"]].add_suffix(" ")).verdict == "pass"


@pytest.mark.parametrize("rows", [2000, 40_000])
def test_the_few_values_that_a_filter_has_left_are_not_where_the_others_went(rows):
    rng = np.random.default_rng(0)
    *history, table = (pd.DataFrame({"x": rng.normal(45, 12, size)}) for size in (2000, 2000, 2000, rows))
    result = check(*history, table.query("40 <= x <= 43"))
    assert result.verdict == "fail"
    assert result.regions[0].contains(table).mean() > 0.3


def test_a_region_keeps_its_rows_when_the_rest_of_the_batch_grows():
    *history, table = low_values(0.3, 0.3, 0.3, 0.3)
    grown = pd.concat([table, *[table[table.x >= 1]] * 15])
    assert check(*history, grown).verdict == "pass"
    assert sb.detect_new_selection_bias(grown, sb.learn_baseline(history), volume=False).verdict == "fail"


def test_a_table_of_identifiers_alone_is_inconclusive(history, batch):
    assert check(*(table[["order_id", "email"]] for table in (*history, batch))).verdict == "inconclusive"


def test_a_table_whose_only_other_column_never_varies_is_inconclusive(history, batch):
    assert check(*(table[["email"]].assign(source="web") for table in (*history, batch))).verdict == "inconclusive"


def test_a_new_column_is_named(baseline, batch):
    result = sb.detect_new_selection_bias(batch.assign(channel="web"), baseline)
    assert (result.verdict, [(c.kind, c.columns) for c in result.changes]) == ("pass", [("new", ("channel",))])


def test_rows_without_an_identifier_can_go_missing(history, batch):
    *earlier, table = (
        t.assign(email=t.email.mask(t.tier.sample(frac=1, random_state=0).to_numpy() == 1)) for t in (*history, batch)
    )
    assert [*map(str, check(*earlier, table.dropna(subset="email")).regions)] == ["email is null"]


def test_counters_and_calendar_columns_raise_no_alarm():
    def with_calendar(week):
        table = orders(week)
        return table.assign(row=np.arange(2000) + 2000 * week, load=f"load-{week}", month=table.placed.dt.month)

    result = check(*map(with_calendar, (1, 2, 3, 4, 5)))
    assert (result.verdict, result.changes) == ("pass", ())
    assert {"row", "load", "month"} <= result.skipped_columns.keys()


def month(number, weekdays_only=False):
    days = pd.date_range(f"2023-{number}", periods=pd.Period(f"2023-{number}").days_in_month)
    days = (days[days.day_of_week < 5] if weekdays_only else days).repeat(100)
    return pd.DataFrame({"date": days, "day": days.day, "kind": np.random.default_rng(number).choice(2, len(days))})


def test_a_short_month_has_lost_no_days():
    assert check(*(month(number) for number in (10, 11, 12, 2))).verdict == "pass"


def test_batches_of_thirty_days_are_not_taken_for_months_that_end_early():
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=5 * 1440, freq="30min")
    batches = [pd.DataFrame({"at": times[n : n + 1440], "x": rng.random(1440)}) for n in range(0, len(times), 1440)]
    assert check(*batches).verdict == "pass"


def test_weekends_are_no_gap_and_a_missing_wednesday_is():
    *history, batch = (month(number, weekdays_only=True) for number in range(1, 6))
    assert check(*history, batch).verdict == "pass"
    result = check(*history, batch[batch.date != "2023-05-10"])
    assert [*map(str, result.regions)] == ["date >= '2023-05-10' and date < '2023-05-11'"]
    assert result.losses[0].rows_lost == pytest.approx(100, abs=5)
    assert len(result.plot().axes) == 2
    assert sb.detect_new_selection_bias(
        batch[batch.date != "2023-05-10"], sb.learn_baseline(history), known_regions=map(str, result.regions)
    )


def test_a_lull_is_no_gap_where_rows_come_in_bursts():
    def batch(number, days):
        return pd.DataFrame({"date": pd.Timestamp(2023, 1, 16) + pd.to_timedelta(28 * number + days, "D"), "kind": "a"})

    rng, lull = np.random.default_rng(0), np.delete(np.arange(28), 14).repeat(50)
    bursts = [batch(number, np.arange(28).repeat(rng.choice([15, 15, 15, 150], 28))) for number in (1, 2, 3)]
    assert check(*bursts, batch(4, lull)).verdict == "pass"
    assert check(*(batch(number, np.arange(28).repeat(50)) for number in (1, 2, 3)), batch(4, lull)).verdict == "fail"


def test_a_stray_date_opens_no_gap():
    *history, batch = map(month, range(1, 5))
    assert check(*history, batch.assign(date=batch.date.mask(batch.index < 3, pd.Timestamp("1970-01-01")))).passed


def test_with_one_earlier_batch_drift_is_not_learned_and_dates_still_move(history, batch):
    result = check(history[-1], batch)
    assert (result.verdict, result.changes) == ("pass", ())
    assert any("drift could not be learned" in note for note in result.notes)
    assert check(history[-1], batch[batch.age >= 30]).verdict == "fail"


def test_an_ageing_panel_loses_its_youngest_every_year_but_not_its_oldest():
    rng = np.random.default_rng(0)
    born = rng.integers(1970, 1990, 3000)
    years = [pd.DataFrame({"born": born, "age": year - born}) for year in range(2010, 2015)]
    assert check(*years).verdict == "pass"
    assert check(*years[:-1], years[-1].query("age < 38")).verdict == "fail"


def test_labels_that_retire_at_their_usual_rate_are_not_missed():
    def batch(retired):
        return pd.DataFrame({"model": np.resize([f"m{n}" for n in range(retired, 12)], 2000)})

    assert check(*map(batch, (0, 1, 2, 3, 4))).verdict == "pass"
    assert check(*map(batch, (0, 1, 2, 3, 7))).verdict == "fail"


def test_units_that_repeat_on_many_rows_count_once():
    rng = np.random.default_rng(1)
    batches = [pd.DataFrame({"takings": rng.normal(size=40).repeat(60)}) for _ in range(5)]
    assert check(*batches).passed


def test_a_tail_may_go_as_it_always_does_and_no_faster():
    years = [pd.DataFrame({"age": np.resize(np.arange(youngest, 50), 3000)}) for youngest in range(20, 30, 2)]
    assert check(*years).verdict == "pass"
    assert check(*years[:-1], years[-1].query("age < 40")).verdict == "fail"


def test_a_sum_is_named_and_not_the_thin_tails_that_it_leaves_on_its_columns():
    rng = np.random.default_rng(0)
    *history, table = (pd.DataFrame(rng.normal(size=(4000, 2)), columns=["x", "y"]) for _ in range(5))
    result = check(*history, table.query("x + 0.8*y > -0.3"))
    assert [region.columns for region in result.regions] == [("x", "y")]


def test_a_column_that_steps_up_now_and_then_moves_with_the_batch():
    weeks = [pd.DataFrame({"month": month, "kind": np.resize(["a", "b"], 1000)}) for month in (1, 1, 2, 2, 3)]
    assert check(*weeks).skipped_columns == {"month": "moves with the batch"}


def test_the_year_turns():
    years = [pd.DataFrame({"year": year, "kind": np.resize(["a", "b"], 1000)}) for year in (2024, 2024, 2024, 2025)]
    assert check(*years).skipped_columns == {"year": "moves with the batch"}


def test_stock_phrases_in_free_text_may_go_and_a_common_one_may_not():
    def batch(number):
        phrases = [f"phrase {n}" for n in range(10)] * 20
        return pd.DataFrame({"remarks": [f"remark {number}-{n}" for n in range(1700)] + ["none"] * 100 + phrases})

    *history, table = map(batch, range(5))
    assert check(*history, table[~table.remarks.str.startswith("phrase")]).verdict == "pass"
    assert [*map(str, check(*history, table.query("remarks != 'none'")).regions)] == ["remarks = 'none'"]


def test_a_long_history_shows_that_rows_come_in_clusters():
    def day(seed):
        rng = np.random.default_rng(seed)
        lines = rng.integers(40, size=(150, 3)).repeat(rng.geometric(1 / 30, 150), axis=0) + 0.5
        return pd.DataFrame(lines, columns=["size", "weight", "zone"])

    baseline = sb.learn_baseline([day(seed) for seed in range(28)])
    results = [sb.detect_new_selection_bias(day(seed), baseline) for seed in range(28, 31)]
    assert sum(result.passed and not result.changes for result in results) >= 2


def test_a_value_whose_share_has_risen_but_not_its_rows_explains_no_loss():
    def batch(zeros, middle, high):
        return pd.DataFrame({"x": np.r_[np.zeros(zeros), np.linspace(1, 2, middle), np.linspace(2.01, 3, high)]})

    result = check(*(batch(400 + n, 2400, 1200) for n in range(4)), batch(400, 800, 0))
    assert ("x",) in [region.columns for region in result.regions]


def test_a_column_whose_values_are_new_in_each_batch_moves_with_it():
    rng = np.random.default_rng(0)
    result = check(*(pd.DataFrame({"x": rng.normal(size=500), "lot": n + rng.random(500)}) for n in (5, 1, 9, 3, 7)))
    assert (result.verdict, result.skipped_columns) == ("pass", {"lot": "moves with the batch"})


def test_a_day_of_the_month_that_is_not_the_batchs_own_is_watched():
    months = [pd.DataFrame({"due": np.arange(3000 + n) % 31 + 1}) for n in range(5)]
    assert [*map(str, check(*months[:-1], months[-1].query("due < 22")).regions)] == ["due >= 22"]


def test_the_search_stops_at_its_limit_and_says_so(monkeypatch, baseline, batch):
    for module in ("findings", "verdict"):
        monkeypatch.setattr(f"selbias_checks.new_selection.history.{module}.MAX_FINDINGS", 1)
    result = sb.detect_new_selection_bias(batch.query("age >= 25 and region != 'west'"), baseline)
    assert len(result.losses) == 1
    assert result.notes[0].startswith("The check stops at 1 finding")


def test_a_loss_on_one_earlier_night_is_not_what_a_column_usually_does():
    assert check(*low_values(0.3, 0.3, 0.3, 0.3, 0.03, 0.3, 0)).verdict == "fail"
