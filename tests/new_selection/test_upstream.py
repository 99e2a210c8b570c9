"""Against the table's own source, thinning and gradual selection count too."""

import numpy as np
import pandas as pd
import pytest
from keyed_tables import corpus
from order_batches import orders, overlap
from scipy.special import ndtr

import selbias_checks as sb


@pytest.fixture(scope="module")
def raw():
    return orders(0, rows=8000, drift=False)


@pytest.fixture(scope="module")
def source(raw):
    return sb.learn_baseline(raw, drift=False)


def test_the_source_itself_and_random_parts_of_it_pass(raw, source):
    tables = [raw, raw.sample(frac=0.3, random_state=0), orders(0, seed=1, drift=False)]
    assert [sb.detect_new_selection_bias(table, source).verdict for table in tables] == ["pass"] * 3


def test_p_values_are_not_too_small_when_nothing_is_lost():
    rng = np.random.default_rng(0)
    tables = [pd.DataFrame({"x": rng.normal(size=400), "y": rng.gamma(1, size=400)}) for _ in range(40)]
    pairs = zip(tables[::2], tables[1::2], strict=True)
    p_values = [sb.detect_new_selection_bias(a, sb.learn_baseline(b, drift=False)).p_value for a, b in pairs]
    assert np.mean(np.array(p_values) < 0.1) <= 0.2


def test_a_thinned_label_is_named_and_weights_restore_it(raw, source):
    south = (raw.region == "south").to_numpy()
    kept = raw[~south | (np.cumsum(south) % 2 == 0)]
    result = sb.detect_new_selection_bias(kept, source)
    assert [*map(str, result.regions)] == ["region = 'south'"]
    assert result.lost_fraction == pytest.approx(south.mean() / 2, abs=0.005)
    assert "of the upstream table" in result.reason
    weights = sb.BaselineResult.from_dict(result.to_dict()).weights(kept).weights
    assert np.average(kept.region == "south", weights=weights) == pytest.approx(south.mean(), abs=0.01)


def test_weights_offset_a_noisy_score(raw, source):
    score = (raw.age - 45) / 18 + (raw.income - 50_000) / 20_000
    kept = raw[np.random.default_rng(0).random(len(raw)) < ndtr(0.5 + 0.6 * score)]
    result = sb.detect_new_selection_bias(kept, source)
    assert set(result.regions[0].columns) == {"age", "income"}
    weights = result.weights(kept).weights
    for column in ("age", "income"):
        bias = kept[column].mean() - raw[column].mean()
        assert abs(np.average(kept[column], weights=weights) - raw[column].mean()) < 0.2 * bias


def test_a_filter_on_a_dropped_column_shows_through_many_weak_correlations():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=6000)
    raw = pd.DataFrame(0.15 * hidden[:, None] + rng.normal(size=(6000, 16))).add_prefix("x").assign(hidden=hidden)
    table, source = raw[hidden > -0.6].drop(columns="hidden"), sb.learn_baseline(raw, drift=False)
    result = sb.detect_new_selection_bias(table, source)
    assert (result.verdict, result.changes[0].kind) == ("fail", "absent")
    assert result.regions
    assert sb.detect_new_selection_bias(table, source, known_regions=["hidden <= -0.6"]).verdict == "pass"


def test_no_weights_are_offered_where_they_could_not_work(raw, source, baseline, batch):
    kept = raw[raw.age >= 30]
    result = sb.detect_new_selection_bias(kept, source)
    assert overlap(result, raw, (raw.age < 30).to_numpy()) == 1
    with pytest.raises(sb.InputError, match="Too few rows with age < 30"):
        result.weights(kept)
    with pytest.raises(sb.InputError, match="no selection to undo"):
        sb.detect_new_selection_bias(raw, source).weights(raw)
    with pytest.raises(sb.InputError, match="Weights need the upstream table"):
        sb.detect_new_selection_bias(batch, baseline).weights(batch)


SMALL = orders(0, rows=3000, drift=False).drop(columns=["email", "debt"])
SPLIT = np.random.default_rng(0).random(len(SMALL)) < 0.8
TRANSFORMED = {
    "filled forward": (SMALL.ffill().bfill(), "moved"),
    "filled with the mean": (SMALL.fillna({"score": 700.5}), "moved"),
    "rounded": (SMALL.assign(income=SMALL.income.round(-2)), "moved"),
    "scaled": (SMALL.assign(age=SMALL.age / 100), "moved"),
    "cut to dates": (SMALL.assign(placed=SMALL.placed.dt.floor("D")), "moved"),
    "recoded": (SMALL.replace({"east": "East"}), "moved"),
    "labels merged and split": (SMALL[SPLIT].replace({"west": "north"}), "moved"),
    "filled and split": (SMALL.ffill()[SPLIT], "moved"),
    "filtered and scaled": (SMALL[SMALL.income > 40_000].assign(income=lambda t: np.log(t.income)), "moved"),
    "labels merged": (SMALL.replace({"west": "north"}), "moved"),
    "oversampled": (pd.concat([SMALL, *[SMALL[~SMALL.member]] * 3]), "repeated"),
}


@pytest.mark.parametrize("name", TRANSFORMED)
def test_where_values_may_have_moved_no_loss_is_claimed_and_a_key_is_asked_for(name):
    table, kind = TRANSFORMED[name]
    result = sb.detect_new_selection_bias(table, upstream=SMALL)
    assert (result.verdict, result.lost_fraction, {c.kind for c in result.changes}) == ("inconclusive", 0, {kind})
    assert "`key`" in result.reason


def test_the_number_of_rows_tells_dropped_nulls_and_repeats_where_rows_look_alike():
    raw = SMALL[["member", "tier"]].assign(tier=SMALL.tier.where(SMALL.score.notna()))
    tables = raw.dropna(), raw.dropna()[::2], pd.concat([raw, raw[~raw.member][::2]])
    verdicts = [sb.detect_new_selection_bias(table, upstream=raw).verdict for table in tables]
    assert verdicts == ["fail", "inconclusive", "inconclusive"]


def test_a_column_that_may_have_been_encoded_is_no_pass():
    raw = SMALL[["region", "age"]]
    assert (
        sb.detect_new_selection_bias(pd.get_dummies(raw[raw.region != "east"]), upstream=raw).verdict == "inconclusive"
    )
    assert sb.detect_new_selection_bias(raw[["age"]], upstream=raw).verdict == "pass"


def test_a_filter_is_named_beside_repeats_and_changed_values():
    kept = SMALL[SMALL.age >= 30]
    for table in (pd.concat([kept, *[kept[~kept.member]] * 3]), kept.assign(income=np.log(kept.income))):
        assert [*map(str, sb.detect_new_selection_bias(table, upstream=SMALL).regions)] == ["age < 30"]


def test_a_table_may_not_be_a_small_part_of_its_upstream_unless_that_is_allowed():
    raw = SMALL[["region", "age"]]
    result = sb.detect_new_selection_bias(raw[::4], upstream=raw)
    assert (result.verdict, result.lost_fraction, "--max-loss 0.8" in result.to_html()) == ("fail", 0.75, True)
    assert sb.detect_new_selection_bias(raw[::4], upstream=raw, max_loss=0.8).verdict == "pass"


def test_a_small_class_that_is_lost_whole_fails_unless_it_was_merged():
    raw = SMALL[["age", "tier"]].assign(outcome=np.where(SMALL.index % 100 == 0, "fraud", "sound"))
    kept = raw[raw.outcome != "fraud"]
    assert [*map(str, sb.detect_new_selection_bias(kept, upstream=raw).regions)] == ["outcome = 'fraud'"]
    assert sb.detect_new_selection_bias(kept, upstream=raw, min_lost_fraction=0.02).verdict == "pass"
    assert sb.detect_new_selection_bias(raw.assign(outcome="sound"), upstream=raw).verdict == "inconclusive"


def test_a_stored_baseline_shows_a_filter_on_the_length_of_texts(tmp_path):
    raw, _ = corpus(1500)
    sb.learn_baseline(raw, drift=False).save(path := tmp_path / "corpus.selbias")
    kept = raw[raw.text.str.len() > 100]
    result = sb.detect_new_selection_bias(kept, path)
    assert overlap(result, raw, ~raw.index.isin(kept.index)) == 1
    assert sb.detect_new_selection_bias(kept, path, known_regions=result.regions).verdict == "pass"
    assert sb.detect_new_selection_bias(kept, path, exclude=["text"]).verdict == "pass"


@pytest.mark.parametrize(("kept", "verdict"), [(1, "pass"), (0.6, "fail"), (0, "fail")])
def test_a_new_value_in_a_few_rows_leaves_its_column_examined(kept, verdict):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame({"age": rng.integers(18, 60, 10_000)})
    table = raw[(raw.age >= 30) | (rng.random(len(raw)) < kept)]
    result = sb.detect_new_selection_bias(table.assign(age=table.age.mask(table.index < 130, 150)), upstream=raw)
    assert (result.verdict, result.columns) == (verdict, ("age",))
    assert [change.explanation for change in result.changes] == [
        "A few rows have new values of 'age', and were left out."
    ]
