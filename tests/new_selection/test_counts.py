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


@pytest.mark.parametrize(("today", "max_loss", "verdict"), [(110, 0.5, "pass"), (90, 0.5, "fail"), (110, 0.3, "fail")])
def test_a_label_fails_once_it_has_lost_more_than_the_limit(today, max_loss, verdict):
    assert with_b(*[200] * 10, today, max_loss=max_loss).verdict == verdict


def test_a_pass_names_a_significant_loss_that_is_under_the_limit():
    result = with_b(*[200] * 10, 110)
    assert "source = 'b' are 45% short" in result.reason
    assert "No kind of row is missing" not in result.reason
    assert "No kind of row is missing" in with_b(*[200] * 10, 190).reason


def test_a_label_that_swings_must_be_clearly_past_the_limit():
    swinging = [2000, 2250, 1750, 2000, 1750, 2250, 2000] * 4
    near, past = (check([{"a": 9000, "b": b} for b in (*swinging, today)], "W") for today in (950, 700))
    assert (near.verdict, past.verdict) == ("pass", "fail")
    assert "short of the usual 2,000, which is not clearly more than `max_loss` allows" in near.reason


@pytest.mark.parametrize(("others", "verdict"), [(1000, "fail"), (20_000, "pass")])
def test_where_labels_come_and_go_a_small_one_must_stand_out_further(others, verdict):
    def week(n):
        retired = {f"s{k}": 40 for k in range(5) if n < 10 + 3 * k}
        return {"a": others + n, "b": 90 * (n < 28), **retired}

    assert check([*map(week, range(29))], "W").verdict == verdict


def test_a_thinned_label_must_be_material_and_one_that_is_gone_only_if_that_is_asked():
    def small(today, **options):
        return check([{"a": 9000 + n, "b": 120} for n in range(10)] + [{"a": 9000, "b": today}], **options).verdict

    assert [small(30), small(3), small(0, min_lost_fraction=0.02)] == ["pass", "fail", "pass"]


def test_a_label_has_lost_nothing_when_another_has_grown():
    assert check([{"a": 500 + n, "b": 200, "c": 300} for n in range(10)] + [{"a": 9000, "b": 200, "c": 300}]).passed


def test_a_quiet_day_thins_no_label():
    assert check([{"a": 500 + n, "b": 200} for n in range(10)] + [{"a": 290, "b": 90}]).passed


def test_a_label_that_varies_by_nature_may_be_absent():
    assert with_b(*[5, 60, 20, 90, 12, 35, 70, 8, 45] * 2, 0).passed
    assert not with_b(*[35] * 18, 0).passed


def test_a_leak_fails_once_it_has_taken_half():
    leak = [*[500] * 16, *np.round(500 * 0.88 ** np.arange(1, 14)).astype(int)]
    assert [with_b(*leak[:days]).passed for days in (20, 24, 29)] == [True, False, False]


def test_a_leak_does_not_widen_its_own_spread():
    growing_then_leaking = [round(100 * 1.035**day * 0.88 ** max(day - 16, 0)) for day in range(29)]
    assert rules(with_b(*growing_then_leaking)) == ["source = 'b'"]


def test_steady_growth_raises_what_is_expected():
    growing = [{"a": round(100 * 1.12**n)} for n in range(28)]
    assert [check([*growing, {"a": rows}]).verdict for rows in (2390, 700)] == ["pass", "fail"]


@pytest.mark.parametrize("days", [9, 28])
def test_a_backfill_a_week_ago_raises_nothing(days):
    assert check([{"a": (500 + n) * (10 if n == days - 7 else 1), "b": 200} for n in range(days + 1)]).passed


@pytest.mark.parametrize("working", [range(5), [5, 6]])
def test_a_source_is_watched_on_its_own_weekdays_only(working):
    counts = [200 * (day % 7 in working) for day in range(35)]
    assert [with_b(*counts[:day], 0).passed for day in (30, 33)] == [2 not in working, 5 not in working]


@pytest.mark.parametrize(("others", "verdict"), [(0, "fail"), (8, "pass")])
def test_a_weekly_source_is_watched_unless_its_column_is_full_of_such_visitors(others, verdict):
    visits = [{f"once {day}": 150} if day < others else {} for day in range(28)]
    batches = [{"a": 900 + day, "b": 150 * (day % 7 == 0)} | visits[day] for day in range(28)]
    assert check([*batches, {"a": 930}]).verdict == verdict


@pytest.mark.parametrize(("visit", "verdict"), [(2, "fail"), (8, "pass")])
def test_a_large_weekly_customer_may_stay_away_where_small_ones_bring_their_rows_at_once(visit, verdict):
    batches = [{"a": 900 + day, "b": 400 * (day % 7 == 0), f"c{day % 9}": visit} for day in range(28)]
    assert check([*batches, {"a": 930}]).verdict == verdict


def test_a_range_that_is_gone_is_named_before_a_thinning_that_it_tips_over_the_limit():
    rng = np.random.default_rng(0)
    *earlier, now = (
        pd.DataFrame({"x": rng.random(3000), "y": np.where(rng.random(3000) < filled, 1.0, np.nan)})
        for filled in (1, 1, 1, 1, 0.55)
    )
    baseline = sb.learn_baseline(earlier)
    assert sb.detect_new_selection_bias(now, baseline).passed
    result = sb.detect_new_selection_bias(now[now.x > 0.2], baseline)
    assert [region.columns for region in result.regions] == [("x",)]


@pytest.mark.parametrize("earlier", [[200] * 21 + [0] + [200] * 6, [200] * 26 + [120, 40], [200] * 6 + [60]])
def test_an_earlier_outage_or_decline_does_not_blind_the_gate(earlier):
    assert rules(with_b(*earlier, 0)) == ["source = 'b'"]


@pytest.mark.parametrize("dead", [2, 10, 20])
def test_a_dead_source_goes_on_failing_and_says_since_when(dead):
    result = with_b(*[200] * (29 - dead), *[0] * dead)
    assert result.losses[0].since == str(pd.Timestamp("2024-01-30") - pd.Timedelta(days=dead))[:10]
    assert f"This began in batch {result.losses[0].since}." in result.reason


def test_a_source_is_watched_once_it_has_run_for_over_a_week():
    assert [with_b(*[0] * (28 - days), *[200] * days, 0).passed for days in (5, 9)] == [True, False]


def test_a_label_in_another_normal_form_is_the_same_label():
    assert check([{"a": 500, "K\u00f6ln": 200}] * 8 + [{"a": 501, "Ko\u0308ln": 330}]).passed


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
    assert (loss.kind, loss.rows_lost) == ("keys", pytest.approx(240, rel=0.3))
    assert loss.region.contains(pd.DataFrame({"source": [f"k{n}" for n in lost]})).all()
    assert check([*history, keys(12, range(0, 400, 25))]).passed


def test_keys_may_turn_over_at_their_usual_rate_and_no_faster():
    history = [keys(day, first=15 * day) for day in range(12)]
    assert [check([*history, keys(12, first=first)]).verdict for first in (180, 300)] == ["pass", "fail"]


def test_many_keys_stay_missing_until_they_are_back():
    batches = [keys(day, range(0, 400, 4) if day >= 22 else ()) for day in range(29)]
    assert [(loss.kind, loss.since) for loss in check(batches).losses] == [("keys", "2024-01-23")]
    assert check([*batches[:-1], keys(28)]).passed


def test_absent_keys_date_from_the_night_on_which_most_of_them_went():
    batches = [keys(day, range({27: 100, 28: 150}.get(day, 0))) for day in range(29)]
    assert [(loss.kind, loss.since) for loss in check(batches).losses] == [("keys", "2024-01-28")]


@pytest.mark.parametrize(("examples", "largest"), [(False, ()), (True, ("tiny",))])
def test_what_is_too_rare_to_watch_is_counted_and_quoted_only_if_asked(examples, largest):
    result = check([{"a": 500 + n, "b": 300, "tiny": 2} for n in range(10)], examples=examples)
    assert [(name, rare.values, rare.largest) for name, rare in result.unwatched.items()] == [("source", 1, largest)]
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


def test_whole_numbers_with_any_name_may_be_codes():
    *earlier, today = (sales(day).rename(columns={"shop": "dock"}) for day in range(8))
    baseline = sb.learn_baseline(earlier)
    (region,) = sb.detect_new_selection_bias(today[today.dock % 3 > 0], baseline).regions
    assert (region.contains(today) == (today.dock % 3 == 0)).all()


@pytest.mark.parametrize(
    ("rename", "rule", "remark"),
    [
        (lambda t: t.replace({"FR": "France"}), "country = 'FR'", "now have country = 'France'"),
        (lambda t: t.assign(country=t.country.mask(t.country == "FR")), "country = 'FR'", "have no value in country"),
        (lambda t: t.replace({"shop": {101: 901}}), "shop = 101", "now have shop = 901"),
    ],
)
def test_a_rename_fails_and_says_where_the_rows_have_turned_up(rename, rule, remark, week):
    result = sb.detect_new_selection_bias(rename(sales(7)), week)
    assert (rules(result), [change.kind for change in result.changes]) == ([rule], ["moved"])
    assert remark in result.reason
    assert sb.detect_new_selection_bias(rename(sales(7)), week, known_regions=[rule]).passed


def test_a_source_that_was_there_before_a_loss_is_not_where_the_rows_went():
    result = check([{"a": 500 + n, "b": 200 * (n < 10), "new": 150 * (n >= 7)} for n in range(11)])
    assert (rules(result), result.changes) == (["source = 'b'"], ())


def test_letter_case_and_spacing_do_not_make_another_label(week):
    today = sales(7).assign(country=lambda t: t.country.str.lower() + " ")
    assert sb.detect_new_selection_bias(today, week).passed
    assert rules(sb.detect_new_selection_bias(today.query("country != 'de '"), week)) == ["country = 'DE'"]


@pytest.mark.parametrize("arrival", [sales(9, 300), sales(9, 500).assign(amount=500.0)])
def test_new_rows_cover_for_no_lost_label(arrival, week):
    today = pd.concat([sales(7).query("country != 'DE'"), arrival.assign(country="BR", at=sales(7)["at"])])
    assert rules(sb.detect_new_selection_bias(today, week)) == ["country = 'DE'"]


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


def test_the_rows_with_a_value_are_a_kind_of_row():
    *earlier, today = (t.assign(coupon=t.amount.where(t.index % 3 == 0)) for t in map(sales, range(6)))
    baseline = sb.learn_baseline(earlier)
    dropped, blanked = (
        sb.detect_new_selection_bias(t, baseline) for t in (today[today.coupon.isna()], today.assign(coupon=np.nan))
    )
    assert rules(dropped) == rules(blanked) == ["coupon is not null"]
    assert ("no value in coupon" in dropped.reason, "no value in coupon" in blanked.reason) == (False, True)


def test_a_pair_of_labels_is_counted_and_held_to_the_limit_of_a_label():
    table = pd.concat(sales(day, 4000).assign(web=lambda t: t.index % 3 == 0) for day in range(10))
    pair = (table["at"] >= "2024-01-10") & (table.country == "US") & table.web & (table.shop % 4 > 0)
    result = sb.detect_new_selection_bias(table[~pair], batch_by="at", every="day", max_rows=100)
    assert (rules(result), result.losses[0].rows_lost) == (
        ["country = 'US' and web = true"],
        pytest.approx(pair.sum(), rel=0.2),
    )


def test_a_label_that_is_respelled_over_two_batches_has_lost_nothing():
    batches = [{"a": 500 + n, "b  ": 300} for n in range(10)]
    assert check([*batches, {"a": 510, "b  ": 100, "b": 200}, {"a": 511, "b  ": 3, "b": 290}]).passed


@pytest.mark.parametrize(("absent", "kinds"), [(20, []), (40, ["keys"])])
def test_many_small_keys_count_once_they_have_six_rows_in_a_hundred(absent, kinds):
    keys = {f"k{n}": 4 for n in range(500)}
    batches = [keys | {"k499": 4 + n} for n in range(10)]
    assert [loss.kind for loss in check([*batches, dict(list(keys.items())[absent:])]).losses] == kinds


def test_labels_that_come_once_hide_no_steady_one():
    earlier = [{"a": 500 + n, "b": 100, f"campaign {n}": 100} for n in range(20)]
    assert rules(check([*earlier, {"a": 520, "campaign 20": 100}])) == ["source = 'b'"]


def test_whole_numbers_with_very_many_values_are_measurements():
    def scores(day):
        return pd.DataFrame({"day": day, "score": np.repeat(np.arange(300), 30 + (np.arange(300) + day) % 3)})

    table = pd.concat([*map(scores, range(8)), scores(8).query("score != 77")])
    assert sb.detect_new_selection_bias(table, batch_by="day").passed
    assert rules(sb.detect_new_selection_bias(table.query("score < 200"), batch_by="day")) == ["score = 77"]


def test_a_long_list_of_values_is_told_by_their_number():
    labels = [f"warehouse number {n}" for n in range(40)]
    result = check([*({"a": 900 + day} | dict.fromkeys(labels, 40) for day in range(8)), {"a": 900, labels[0]: 40}])
    assert "Rows with 39 values of source, such as 'warehouse number 1', " in result.reason


def test_a_label_that_is_gone_keeps_its_rows_beside_a_larger_loss_that_overlaps_it(week):
    today = sales(7).query("country != 'DE'")
    result = sb.detect_new_selection_bias(today[(today.amount < 30) | (today.index % 12 == 0)], week)
    lost = {str(loss.region): loss.rows_lost for loss in result.losses}
    assert (len(lost), lost["country = 'DE'"]) == (2, pytest.approx(500, rel=0.15))
