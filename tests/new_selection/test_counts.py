"""Labels and keys are counted in every batch, and judged by what the earlier counts lead one to expect."""

import numpy as np
import pandas as pd
import pytest
from order_batches import sales

import selbias_checks as sb


def table_of(batches, start="2024-01-01", step="D"):
    """From each batch's rows by label. The first is a Monday."""
    days = pd.date_range(start, periods=len(batches), freq=step)
    rows = [(day, label, count) for day, counts in zip(days, batches, strict=True) for label, count in counts.items()]
    frame = pd.DataFrame(rows, columns=["day", "source", "rows"])
    return frame.loc[frame.index.repeat(frame.pop("rows"))].reset_index(drop=True)


def check(batches, step="D", **options):
    return sb.detect_new_selection_bias(table_of(batches, step=step), batch_by="day", **options)


def with_b(*counts, step="D", **options):
    """Source 'b' has these rows, beside two steady ones."""
    return check([{"a": 500 + n, "b": count, "c": 300 - n} for n, count in enumerate(counts)], step, **options)


def rules(result):
    return [*map(str, result.regions)]


def test_a_small_label_that_is_gone_is_named_with_its_rows():
    result = check([{"a": 9000, "b": 5000 + n, "small": 25} for n in range(10)] + [{"a": 9000, "b": 5000}])
    (loss,) = result.losses
    assert (str(loss.region), loss.kind, loss.rows_found, loss.since) == ("source = 'small'", "label", 0, None)
    assert loss.rows_expected == pytest.approx(25, abs=1)
    assert loss.counts == (25,) * 10 + (0,)


@pytest.mark.parametrize(("today", "verdict"), [(110, "pass"), (60, "fail")])
def test_a_label_fails_when_under_two_fifths_of_it_came(today, verdict):
    assert with_b(*[200] * 10, today).verdict == verdict


def test_a_thinned_label_must_be_material_and_one_that_is_gone_only_if_that_is_asked():
    def small(today, **options):
        return check([{"a": 9000 + n, "b": 120} for n in range(10)] + [{"a": 9000, "b": today}], **options).verdict

    assert [small(30), small(3), small(0, min_lost_fraction=0.02)] == ["pass", "fail", "pass"]


def test_a_label_has_lost_nothing_when_another_has_grown():
    assert check([{"a": 500 + n, "b": 200, "c": 300} for n in range(10)] + [{"a": 9000, "b": 200, "c": 300}]).passed


def test_a_quiet_day_thins_no_label():
    assert check([{"a": 500 + n, "b": 200} for n in range(10)] + [{"a": 250, "b": 75}]).passed


def test_a_label_that_varies_by_nature_may_be_absent():
    assert with_b(*[5, 60, 20, 90, 12, 35, 70, 8, 45] * 2, 0).passed
    assert not with_b(*[35] * 18, 0).passed


def test_a_label_that_often_drops_out_may_do_so_again():
    counts = [0 if n in (3, 9, 14, 22) else 28 for n in range(28)]
    assert with_b(*counts, 0).passed


def test_a_trend_is_no_loss():
    counts = np.round(np.linspace(900, 100, 29)).astype(int)
    assert with_b(*counts[:-1], 90).passed
    assert rules(with_b(*[500] * 28, 90)) == ["source = 'b'"]


@pytest.mark.parametrize("working", [range(5), [5, 6]])
def test_a_source_is_watched_on_its_own_weekdays_only(working):
    counts = [200 * (day % 7 in working) for day in range(35)]
    assert [with_b(*counts[:day], 0).passed for day in (30, 33)] == [2 not in working, 5 not in working]


def test_bursts_that_happened_to_fall_on_one_weekday_are_no_pattern():
    counts = [40 * (day % 7 == 0 or day in (3, 11, 12, 18, 23)) for day in range(28)]
    assert with_b(*counts, 0).passed


@pytest.mark.parametrize("earlier", [[200] * 21 + [0] + [200] * 6, [200] * 26 + [120, 40], [200] * 6 + [60]])
def test_an_earlier_outage_or_decline_does_not_blind_the_gate(earlier):
    assert rules(with_b(*earlier, 0)) == ["source = 'b'"]


@pytest.mark.parametrize(("sound", "remark"), [(7, "are all but gone"), (21, "have been missing since")])
def test_a_dead_source_fails_for_a_week_and_is_then_a_remark(sound, remark):
    result = with_b(*[200] * sound, *[0] * 8)
    assert result.losses[0].since == str(pd.Timestamp("2024-01-01") + pd.Timedelta(days=sound))[:10]
    assert result.reason.endswith(f"They have been missing since {result.losses[0].since}.")
    later = with_b(*[200] * sound, *[0] * 10)
    assert later.passed
    assert any(f"source = 'b' {remark}" in note for note in later.notes)


def test_a_label_in_another_normal_form_is_the_same_label():
    assert check([{"a": 500, "K\u00f6ln": 200}] * 8 + [{"a": 501, "Ko\u0308ln": 330}]).passed


def test_in_weekly_batches_a_dead_source_fails_twice():
    assert [with_b(*[200] * 10, *[0] * dead, step="7D").passed for dead in (2, 3)] == [False, True]


def test_where_values_drop_out_all_the_time_another_one_is_no_news():
    def batches(absent):
        return [{f"k{n}": 40 + day % 2 for n in range(60) if absent.get(day) != n} for day in range(29)]

    assert rules(check(batches({28: 0}))) == ["source = 'k0'"]
    assert check(batches({5: 1, 11: 2, 17: 3, 22: 4, 28: 0})).passed


def keys(day, lost=(), first=0):
    """400 keys with three rows each on average, so that no single one can be missed."""
    rows = np.random.default_rng(day).poisson(3, 400)
    return {f"k{first + n}": rows[n] for n in range(400) if n not in lost}


def test_many_keys_that_are_gone_at_once_are_one_finding():
    history, lost = [*map(keys, range(12))], range(0, 400, 5)
    assert check([*history, keys(12)]).passed
    (loss,) = check([*history, keys(12, lost)]).losses
    assert (loss.kind, loss.rows_lost) == ("keys", pytest.approx(240, rel=0.2))
    assert loss.region.contains(pd.DataFrame({"source": [f"k{n}" for n in lost]})).all()
    assert check([*history, keys(12, range(0, 400, 25))]).passed


def test_keys_that_give_way_to_new_ones_are_turnover():
    assert check([*map(keys, range(12)), keys(12, first=80)]).passed


def test_what_is_too_rare_to_watch_is_listed():
    result = check([{"a": 500 + n, "b": 300, "tiny": 2} for n in range(10)])
    assert [(name, rare.values, rare.largest) for name, rare in result.unwatched.items()] == [("source", 1, ("tiny",))]
    assert any("too rare" in note for note in result.notes)


def test_one_of_ten_thousand_keys_is_missed():
    store = np.arange(10_000).repeat(np.where(np.arange(10_000) == 7777, 40, 2))
    table = pd.concat(pd.DataFrame({"day": day, "store_id": store}) for day in range(6))
    result = sb.detect_new_selection_bias(table.query("day < 5 or store_id != 7777"), batch_by="day")
    assert rules(result) == ["store_id = 7777"]


def test_a_column_past_the_limit_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr("selbias_checks.new_selection.batch.MAX_VALUES", 2)
    result = with_b(*[200] * 6, 0)
    assert rules(result) == ["source = 'b'"]
    assert any("sampled and not counted: source" in note for note in result.notes)


@pytest.fixture(scope="module")
def week():
    return sb.learn_baseline([sales(day) for day in range(7)])


def test_whole_numbers_with_any_name_may_be_codes_unless_they_were_rounded():
    *earlier, today = (sales(day).rename(columns={"shop": "dock"}) for day in range(8))
    baseline = sb.learn_baseline(earlier)
    (region,) = sb.detect_new_selection_bias(today[today.dock % 3 > 0], baseline).regions
    assert (region.contains(today) == (today.dock % 3 == 0)).all()
    assert sb.detect_new_selection_bias(today.assign(dock=today.dock // 5 * 5), baseline).passed


@pytest.mark.parametrize(
    ("rename", "remark"),
    [
        (lambda t: t.replace({"FR": "France"}), "'FR' is now 'France'"),
        (lambda t: t.assign(country=t.country.mask(t.country == "FR")), "'FR' is now null"),
        (lambda t: t.assign(country=t.country.str.lower()), "and 1 more"),
        (lambda t: t.replace({"shop": {101: 901}}), "'101' is now '901'"),
    ],
)
def test_a_rename_is_a_remark_and_covers_for_no_other_loss(rename, remark, week):
    today = sales(7)
    result = sb.detect_new_selection_bias(rename(today), week)
    assert (result.verdict, [change.kind for change in result.changes]) == ("pass", ["moved"])
    assert remark in result.changes[0].explanation
    assert rules(sb.detect_new_selection_bias(rename(today.query("country != 'DE'")), week)) == ["country = 'DE'"]


@pytest.mark.parametrize("arrival", [sales(9, 300), sales(9, 500).assign(amount=500.0)])
def test_a_new_label_of_another_size_or_with_other_rows_is_no_rename(arrival, week):
    today = pd.concat([sales(7).query("country != 'DE'"), arrival.assign(country="BR", at=sales(7)["at"])])
    assert rules(sb.detect_new_selection_bias(today, week)) == ["country = 'DE'"]


def test_a_rename_still_stands_on_the_next_days_and_a_label_that_came_earlier_is_none():
    before = [{"a": 500 + n, "old": 200} for n in range(20)]
    assert check([*before, {"a": 500, "old": 120, "new": 80}, {"a": 501, "new": 200}, {"a": 502, "new": 200}]).passed
    assert rules(check([*before, {"a": 500, "old": 200, "new": 200}, {"a": 501, "new": 200}])) == ["source = 'old'"]


def test_what_follows_from_a_loss_or_a_known_region_is_not_reported_again():
    *earlier, today = (t.assign(shop=t.shop + 100 * (t.country == "DE")) for t in (sales(d, 8000) for d in range(8)))
    baseline, kept = sb.learn_baseline(earlier), today.query("country != 'DE'")
    assert rules(sb.detect_new_selection_bias(kept, baseline)) == ["country = 'DE'"]
    assert sb.detect_new_selection_bias(kept, baseline, known_regions=["country = 'DE'"]).passed
    result = sb.detect_new_selection_bias(kept.query("shop != 105"), baseline, known_regions=["country = 'DE'"])
    assert rules(result) == ["shop = 105"]


@pytest.mark.parametrize("retype", [lambda s: s.astype("category"), lambda s: s.astype(str), lambda s: s * 1.0])
def test_a_change_of_type_alone_is_no_loss_and_hides_none(retype, week):
    today = sales(7).assign(shop=lambda t: retype(t.shop), amount=lambda t: t.amount.astype("float32"))
    result = sb.detect_new_selection_bias(today, week)
    assert (result.verdict, result.changes) == ("pass", ())
    (region,) = sb.detect_new_selection_bias(today[sales(7).shop != 120], week).regions
    assert (region.contains(today) == (sales(7).shop == 120)).all()


def test_a_column_that_was_blank_in_an_earlier_batch_is_still_watched():
    earlier = [sales(day) for day in range(7)]
    earlier[3] = earlier[3].assign(country=None, amount=np.nan)
    baseline, today = sb.learn_baseline(earlier), sales(7)
    assert sb.detect_new_selection_bias(today, baseline).passed
    for column, gone in (("country", today.country == "DE"), ("amount", today.amount < 40)):
        assert [region.columns for region in sb.detect_new_selection_bias(today[~gone], baseline).regions] == [
            (column,)
        ]


def test_a_blank_column_has_lost_its_rows_only_if_the_batch_is_short_of_them():
    *earlier, today = (t.assign(coupon=t.amount.where(t.index % 3 == 0)) for t in map(sales, range(6)))
    baseline = sb.learn_baseline(earlier)
    assert rules(sb.detect_new_selection_bias(today[today.coupon.isna()], baseline)) == ["coupon is not null"]
    assert sb.detect_new_selection_bias(today.assign(coupon=np.nan), baseline).verdict == "inconclusive"


def test_a_loss_that_wavers_does_not_fail_again():
    assert not with_b(*[200] * 20, 0, 40, step="W").passed
    assert with_b(*[200] * 20, 0, 40, 0, step="W").passed


def test_a_label_that_came_now_and_then_is_no_new_name_for_a_lost_one():
    batches = [{"a": 500 + n, "b": 100, "c": 100 * (n in (2, 9))} for n in range(20)]
    assert rules(check([*batches, {"a": 520, "c": 100}])) == ["source = 'b'"]


def test_a_label_that_is_respelled_over_two_batches_has_lost_nothing():
    batches = [{"a": 500 + n, "b  ": 300} for n in range(10)]
    result = check([*batches, {"a": 510, "b  ": 100, "b": 200}, {"a": 511, "b  ": 3, "b": 150}])
    assert (result.verdict, result.changes[0].explanation) == ("pass", "In 'source', 'b  ' is now 'b'.")


@pytest.mark.parametrize(("absent", "verdict"), [(20, "pass"), (40, "fail")])
def test_many_small_keys_count_once_they_have_six_rows_in_a_hundred(absent, verdict):
    keys = {f"k{n}": 5 + n % 2 for n in range(500)}
    batches = [keys | {"k0": 5 + n} for n in range(10)]
    assert check([*batches, dict(list(keys.items())[absent:])]).verdict == verdict


def test_a_common_label_that_grows_is_no_new_name_for_a_lost_one():
    batches = [{"a": 500 + n, "b": 100, "c": 300, "d": 3000} for n in range(10)]
    assert rules(check([*batches, {"a": 510, "c": 400, "d": 3000}])) == ["source = 'b'"]


def test_a_label_that_the_counts_find_gone_is_not_also_excused_by_the_search():
    batches = [{"b": 12, "c": 12} | {f"s{n}": 12 + (n == day % 8) for n in range(8)} for day in range(28)]
    result = check([*batches, {f"s{n}": 12 for n in range(8)}])
    assert rules(result) == ["source in ('b', 'c')"]
    assert not any("all but gone" in note for note in result.notes)


@pytest.mark.parametrize(("arrivals", "verdict"), [(0, "pass"), (100, "fail")])
def test_a_new_label_is_no_new_name_where_others_as_large_arrive_in_every_batch(arrivals, verdict):
    earlier = [{"a": 500 + n, "b": 100, f"campaign {n}": arrivals} for n in range(20)]
    assert check([*earlier, {"a": 520, "campaign 20": 100}]).verdict == verdict


def test_whole_numbers_with_very_many_values_are_measurements():
    def scores(day):
        return pd.DataFrame({"day": day, "score": np.repeat(np.arange(300), 30 + (np.arange(300) + day) % 3)})

    table = pd.concat([*map(scores, range(8)), scores(8).query("score != 77")])
    assert sb.detect_new_selection_bias(table, batch_by="day").passed
    assert rules(sb.detect_new_selection_bias(table.query("score < 200"), batch_by="day")) == ["score = 77"]


def test_the_values_of_a_column_of_very_many_are_not_listed():
    batches = [{"a": 3000 + day, **{f"user {n}": 1 + (n + day) % 2 for n in range(300)}} for day in range(9)]
    assert (check(batches).unwatched["source"].values, check(batches).unwatched["source"].largest) == (300, ())


def test_a_long_list_of_values_is_told_by_their_number():
    labels = [f"warehouse number {n}" for n in range(40)]
    result = check([*({"a": 900 + day} | dict.fromkeys(labels, 40) for day in range(8)), {"a": 900, labels[0]: 40}])
    assert result.reason.startswith("Rows with 39 values of source were")
