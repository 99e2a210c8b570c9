"""A preparation's steps are named, sized and accepted one by one, and the check goes on watching."""

import json

import numpy as np
import pandas as pd
import pytest
from keyed_tables import by_key

import selbias_checks as sb
from selbias_checks.report.upstream_words import describe


def people(rows=5000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"age": rng.integers(18, 80, rows), "state": rng.choice(list("ABCDEF"), rows)}
    return pd.DataFrame({"id": range(rows), **columns, "bad": rng.random(rows) < 0.08})


RAW = people()
U, V, W = np.random.default_rng(1).random((3, len(RAW)))
BALANCED, KEEPS = RAW.bad | (U < 0.3), ["bad = false keeps 30%"]


def keeping(kept, raw=RAW, **options):
    return by_key(raw[["id"]][np.asarray(kept)], raw, **options)


def rules(result):
    return sorted(map(str, result.regions))


def offered(result):
    return {name: value for step in describe(result).steps for name, value in step.options.items()}


@pytest.mark.parametrize("rate", [0.3, 0.04])
def test_filters_beside_undersampling_keep_their_sizes_and_the_offer_accepts_all(rate):
    kept = (RAW.bad | (rate > U)) & (RAW.age >= 30) & (RAW.state != "A")
    result = keeping(kept)
    lost = {str(loss.region): loss.rows_lost for loss in result.losses}
    assert lost["age < 30"] + lost["state = 'A'"] == ((RAW.age < 30) | (RAW.state == "A")).sum()
    assert [loss.keeps for loss in result.losses] == [pytest.approx(rate, rel=0.3), None, None]
    assert offered(result)["known_regions"][0].startswith("bad = false keeps ")
    assert keeping(kept, **offered(result)).passed


def test_a_thinning_inside_another_is_named_with_its_own_rate():
    result = keeping(BALANCED & ((RAW.state != "B") | (V < 0.4)))
    rates = {str(loss.region): loss.keeps for loss in result.losses}
    assert rates == {"bad = false": pytest.approx(0.3, abs=0.04), "state = 'B'": pytest.approx(0.4, abs=0.12)}


@pytest.mark.parametrize(
    ("kept", "found"),
    [
        (BALANCED & (V < 0.7), []),
        (RAW.bad | (U < 0.5), []),
        (RAW.bad | (U < 0.27), []),
        ((RAW.bad | (U < 0.375)) & (V < 0.8), []),
        (RAW.bad | (U < 0.2), ["bad = false"]),
        (BALANCED & ~RAW.bad, ["bad = true"]),
        (BALANCED & (~RAW.bad | (V < 0.55)), ["bad = true"]),
        (BALANCED & (RAW.age >= 30), ["age < 30"]),
        (BALANCED & (RAW.bad | (RAW.age >= 50) | (V < 0.3)), ["bad = false and age < 50"]),
    ],
    ids=[
        "split",
        "higher",
        "a little lower",
        "stated after a split",
        "lower",
        "others lost",
        "others thinned",
        "filter",
        "thinned inside",
    ],
)
def test_a_region_that_is_accepted_at_a_rate_is_still_watched(kept, found):
    result = keeping(kept, known_regions=KEEPS)
    assert (result.verdict, rules(result)) == ("fail" if found else "pass", found)
    assert result.keys.lost == result.keys.accepted + result.keys.unexplained + sum(x.rows_lost for x in result.losses)
    assert not found or keeping(kept, **offered(result)).passed


def test_the_few_rows_outside_an_undersampled_class_are_all_searched():
    raw = people(60_000).assign(bad=np.arange(60_000) % 100 == 0)
    kept = np.where(raw.bad, raw.age >= 25, np.random.default_rng(1).random(len(raw)) < 0.3)
    assert rules(keeping(kept, raw, known_regions=KEEPS, max_rows=2000)) == ["bad = true and age < 25"]


def test_what_an_accepted_limit_has_missed_is_a_note_and_a_moved_limit_is_not():
    raw = RAW[["id"]].assign(x=np.random.default_rng(2).permutation(len(RAW)))
    assert keeping(raw.x >= 1510, raw, known_regions=["x < 1500"]).notes[0].startswith("Rows with x < 1510")
    assert rules(keeping(raw.x >= 1550, raw, known_regions=["x < 1500"])) == ["x < 1550"]


def customers(seed, groups):
    """Customers differ in size, and each has one state. A fifth of them are held out."""
    rng = np.random.default_rng(seed)
    customer = (rng.random(3000) ** 2 * groups).astype(int)
    state = np.where(np.arange(groups) < groups / 8, "A", rng.choice(list("BCDEF"), groups))[customer]
    raw = people(3000, seed).assign(customer=customer, state=state)
    return raw, (rng.random(groups) < 0.8)[customer] & (raw.bad | (rng.random(3000) < 0.3))


@pytest.mark.parametrize("groups", [25, 900])
def test_a_split_by_group_passes_and_hides_no_filter(groups):
    options = {"split_by": "customer", "known_regions": KEEPS, "max_loss": 0.7}
    cases = [customers(seed, groups) for seed in range(3)]
    assert [keeping(kept, raw, max_rows=2000, **options).verdict for raw, kept in cases].count("pass") >= 2
    raw, kept = cases[0]
    assert rules(keeping(kept & (raw.age >= 30), raw, **options)) == ["age < 30"]


def test_a_filter_on_whole_groups_and_on_their_nulls_shows_beside_their_split():
    raw = RAW.assign(customer=np.where(V < 0.05, np.nan, RAW.id // 4), state=RAW.state[RAW.id // 4].to_numpy())
    kept = (U[RAW.id // 4] < 0.8) & (raw.state != "C") & raw.customer.notna()
    assert rules(keeping(kept, raw, split_by="customer")) == ["customer is null", "state = 'C'"]


def test_an_undeclared_split_by_group_is_offered_as_such_and_covers_no_newcomer():
    raw = RAW.assign(customer=RAW.id * 7919 % 900)
    result = keeping(U[raw.customer] < 0.8, raw)
    assert offered(result) == {"split_by": ["customer"]}
    assert not result.regions[0].contains(pd.DataFrame({"customer": [10_000]})).any()


POOR = RAW.assign(age=np.where(RAW.state == "A", RAW.age - 25, RAW.age))


def test_the_group_hit_hardest_is_named_with_the_rule_that_took_its_rows():
    raw = POOR.assign(state=POOR.state.mask(POOR.id == POOR.age.idxmin(), "Z"))
    result = keeping(raw.age >= 25, raw, known_regions=["age < 25"], examples=True)
    first, own = result.groups[0], raw.age[raw.state == "A"]
    assert (first.name, first.rows, first.lost, first.rule) == ("state = 'A'", len(own), (own < 25).sum(), "age < 25")
    assert [group.name for group in result.groups if group.hit] == ["state = 'A'"]
    assert result.passed
    assert "all in accepted regions. Of the rows with state = 'A'" in result.reason
    assert "Who was hit hardest" in result.plot().get_label()
    assert sb.BaselineResult.from_dict(json.loads(json.dumps(result.to_dict()))).groups == result.groups


def test_a_gate_on_groups_ignores_acceptance_but_not_chance():
    assert "under four fifths" in keeping(POOR.age >= 25, POOR, known_regions=["age < 25"], group_by="state").reason
    assert keeping(RAW.age >= 25, known_regions=["age < 25"], group_by="state", exclude="state").passed
    raw = RAW.assign(state=RAW.state.mask(RAW.id == U.argmax(), "Z"))
    result = keeping(U < 0.8, raw, group_by="state")
    assert (result.verdict, result.notes[0].endswith("With 1 row, that may be chance.")) == ("pass", True)
    with pytest.raises(sb.InputError, match="more than 1,000 groups"):
        keeping(U < 0.8, group_by="id")


def test_a_tiny_group_does_not_outrank_a_large_one_and_the_most_unequal_columns_are_counted(monkeypatch):
    monkeypatch.setattr("selbias_checks.new_selection.upstream.sample.MAX_LABEL_COLUMNS", 1)
    raw = RAW[["id", "bad"]].assign(state=RAW.state.mask(RAW.id == U.argmax(), "Z"))
    result = keeping(np.where(raw.state == "B", 0.85, 0.95) > U, raw, examples=True)
    assert ([group.value for group in result.groups[:2]], len(result.groups)) == (["B", "Z"], 7)


def test_an_even_loss_is_limited_but_for_chance():
    result = keeping(U < 0.1)
    assert (result.verdict, result.regions, result.keys.even_loss) == ("fail", (), pytest.approx((U >= 0.1).mean()))
    assert keeping(U < 0.1, **offered(result)).passed
    assert keeping(U.argsort() < 0.495 * len(U)).passed
    assert not keeping(BALANCED & (V < 0.4), known_regions=KEEPS).passed


def test_a_prefix_of_the_key_and_a_range_of_codes_are_named():
    raw = RAW.assign(id=[f"{'EU' if u < 0.3 else 'US'}{n:05}" for n, u in enumerate(U)])
    assert keeping(U >= 0.3, raw).regions[0].contains(raw).tolist() == (U < 0.3).tolist()
    raw = RAW.assign(code=[f"{chr(65 + int(u * 10))}{int(v * 100):02}" for u, v in zip(U, V, strict=True)])
    assert rules(keeping(~raw.code.between("C00", "D19") & (W < 0.8), raw)) == ["starts_with(code, 'C', 'D0', 'D1')"]


@pytest.mark.parametrize("owners", [4, 230])
def test_a_result_holds_no_personal_value_unless_asked(owners):
    name = "user{}@example.org" if owners < 100 else "user{} Smith"
    raw = RAW.assign(owner=[name.format(int(v * owners)) for v in V], id=[f"user{n}@example.org" for n in RAW.id])
    kept = np.where(raw.age < 40, 0.4, 0.9) - 0.045 * (V < 0.25) > U
    stored = [json.dumps(keeping(kept, raw, examples=asked, min_lost_fraction=0.05).to_dict()) for asked in (0, 1)]
    assert ["user" in text for text in stored] == [False, True]


def test_a_plot_names_no_personal_label_beside_that_of_its_rule():
    raw = RAW.assign(owner=RAW.state + "@example.org")
    assert set(keeping(raw.state != "A", raw.drop(columns="state")).profiles[0].labels) == {"A@example.org", "(other)"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lookback": 7}, "`lookback` is about batches"),
        ({"volume": False}, "raise `max_loss`"),
        ({"recheck": 2}, "recheck needs batch_by"),
        ({"key": None, "split_by": "state"}, "split_by needs key"),
        ({"key": None, "known_regions": KEEPS}, "needs `upstream` and `key`"),
        ({"known_regions": ["bad = false keeps 0.3"]}, "such as 30%"),
        ({"known_regions": ["height > 2"]}, "The upstream table has no column 'height'"),
        ({"group_by": "land"}, "The upstream table has no column 'land'"),
        ({"key": "age"}, "The table has no column 'age'"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(options, message):
    with pytest.raises(sb.InputError, match=message):
        keeping(U < 0.8, **options)
