"""By key, nothing is estimated, and what later steps did to the kept rows does not matter."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from keyed_tables import by_key, corpus
from order_batches import orders, overlap
from scipy.special import expit

import selbias_checks as sb
from selbias_checks.report.upstream_words import describe

RAW = orders(0, rows=3000, drift=False).rename(columns={"order_id": "id"})
SPLIT = np.random.default_rng(1).random(len(RAW)) < 0.8
TEXTS, TOPICS = corpus()
TEXT_SPLIT = SPLIT[: len(TEXTS)]


def rules(result):
    return sorted(map(str, result.regions))


def losing(gone, raw=RAW, **options):
    return by_key(raw[["id"]][~np.asarray(gone)], raw, **options)


def test_a_random_split_passes_and_says_how_much_it_dropped():
    result = losing(~SPLIT)
    assert (result.verdict, result.lost_fraction, result.regions) == ("pass", (~SPLIT).mean(), ())
    assert f"{(~SPLIT).sum():,} of 3,000 rows" in result.reason


def test_p_values_are_not_too_small_under_a_split():
    raw = TEXTS[:300].assign(vector=list(np.random.default_rng(0).normal(size=(300, 40))))
    splits = np.random.default_rng(0).random((7, 300)) < 0.3
    assert np.mean([losing(gone, raw).p_value < 0.1 for gone in splits]) <= 0.3


def test_several_filters_and_a_split_give_several_rules_whose_counts_add_up():
    gone = (RAW.age < 25) | (RAW.debt / RAW.income > 0.45) | RAW.score.isna() | (RAW.member & (RAW.region == "west"))
    result = losing(gone | ~SPLIT, examples=True)
    assert rules(result) == ["age < 25", "debt / income > 0.45", "region = 'west' and member = true", "score is null"]
    assert result.keys.unexplained == pytest.approx((~gone & ~SPLIT).sum(), abs=3)
    assert sum(loss.rows_lost for loss in result.losses) + result.keys.unexplained == result.keys.lost
    for loss in result.losses:
        assert len(loss.example_keys) == 3
        assert set(loss.example_keys) <= set(RAW.id[loss.region.contains(RAW)].astype(str))
    assert losing(gone | ~SPLIT, known_regions=rules(result)).verdict == "pass"


def test_two_filters_are_not_joined_across_the_rows_between_them():
    assert rules(losing((RAW.age < 30) | RAW.age.between(32, 40))) == ["age < 30", "age between 32 and 40"]


def test_what_a_straight_limit_leaves_of_a_curved_one_is_unexplained():
    result = losing(RAW.age * RAW.income > 3e6)
    assert all(loss.rows_lost >= 0.02 * len(RAW) for loss in result.losses if loss.region.columns[1:])
    assert 0 < result.keys.unexplained < 0.2 * result.keys.lost


def test_a_region_that_is_lost_whole_fails_however_small_unless_a_least_size_is_set():
    raw = RAW.assign(fraud=RAW.index % 100 == 0)
    assert rules(losing(raw.fraud | ~SPLIT, raw)) == ["fraud = true"]
    assert rules(losing(RAW.income > 130_000)) == ["income > 130000"]
    outliers = losing(RAW.income > 130_000, min_lost_fraction=0.02)
    assert (outliers.verdict, "all by rules too small to count" in outliers.reason) == ("pass", True)
    assert "Rows with income > 130000 were dropped" in outliers.notes[0]


def test_a_class_too_rare_for_the_sample_is_counted_in_the_whole_table():
    raw = pd.DataFrame({"id": range(20_000), "fraud": np.arange(20_000) % 400 == 0})
    result = losing(raw.fraud | (np.random.default_rng(0).random(20_000) < 0.2), raw, max_rows=800)
    assert (rules(result), result.losses[0].rows_lost) == (["fraud = true"], 50)


def test_dropped_infinities_are_named_and_drawn():
    raw = RAW[["id"]].assign(rate=RAW.debt / (RAW.tier - 1))
    result = losing(RAW.tier == 1, raw)
    assert overlap(result, raw, (RAW.tier == 1).to_numpy()) == 1
    assert max(result.profiles[0].edges) < 1e6


def test_an_inner_join_is_one_loss_of_many_keys():
    raw = RAW.assign(shop=np.random.default_rng(0).integers(0, 150, len(RAW)))
    (loss,) = losing(raw.shop % 5 == 0, raw).losses
    assert (loss.kind, loss.description, loss.rows_found) == ("keys", "one of 30 values of shop", 0)


def test_weights_follow_the_key_whatever_became_of_the_columns():
    chance = 0.8 * expit((RAW.age - 40) / 20)
    kept = RAW[np.random.default_rng(0).random(len(RAW)) < chance]
    result = by_key(kept, RAW)
    scaled = kept.assign(age=kept.age / 100)[::-1]
    weights = pickle.loads(pickle.dumps(result)).weights(scaled)
    assert abs(weights.probabilities[::-1] - chance[kept.index]).mean() < 0.05
    assert abs(np.average(kept.age[::-1], weights=weights.weights) - RAW.age.mean()) < 1
    assert len(result.regions) == 1
    stored = sb.BaselineResult.from_dict(json.loads(json.dumps(result.to_dict())))
    assert stored.weights(kept).weights == pytest.approx(weights.weights[::-1])
    with pytest.raises(sb.InputError, match="before any scaling"):
        stored.weights(scaled)
    with pytest.raises(sb.InputError, match="Too few rows with age < 30"):
        losing(RAW.age < 30).weights(RAW)


def test_a_filter_on_something_else_shows_through_many_weak_correlations():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=1500)
    raw = pd.DataFrame(0.1 * hidden[:, None] + rng.normal(size=(1500, 20))).add_prefix("x").reset_index(names="id")
    assert losing(hidden < 0, raw).verdict == "fail"


@pytest.mark.parametrize("raw", [RAW[:12], TEXTS[["id"]].assign(tokens=[[1, 2]] * len(TEXTS))], ids=["few", "opaque"])
def test_a_loss_that_could_not_have_shown_is_inconclusive(raw):
    assert losing(raw.index % 3 == 0, raw).verdict == "inconclusive"


def test_a_measurement_that_a_typo_has_turned_into_text_is_refused():
    raw = RAW[["id", "tier"]].assign(income=RAW.income.astype(str).mask(RAW.index == 5, "#REF!"))
    with pytest.raises(sb.InputError, match=r"upstream table.*'#REF!'"):
        losing(~SPLIT, raw)
    assert losing(~SPLIT, raw, exclude="income").passed


def test_keys_that_mostly_differ_get_a_message_and_no_rule():
    with pytest.raises(sb.InputError, match="Few values of the key 'id' match"):
        by_key(RAW.assign(id=RAW.id + 1), RAW)
    with pytest.raises(sb.InputError, match="spelled differently"):
        by_key(TEXTS.assign(id=TEXTS.id.where(TEXTS.source != "code", TEXTS.id.str.upper())), TEXTS)
    with pytest.raises(sb.InputError, match="numbers upstream and dates in the table"):
        by_key(RAW.assign(id=RAW.placed), RAW)
    with pytest.raises(sb.InputError, match="lost the last digits"):
        by_key(RAW.assign(id=RAW.id + 2.0**60), RAW.assign(id=RAW.id + 2**60))
    with pytest.raises(sb.InputError, match="The upstream table has no column 'id'"):
        by_key(RAW, RAW.drop(columns="id"))


def test_texts_are_named_by_their_length_characters_and_words():
    marked = TEXTS.text + np.select(
        [TEXTS.index % 11 == 0, TEXTS.index % 13 == 0, TEXTS.index % 17 == 0],
        [" caf\u00e9", " Casino!", " (poker)"],
        ".",
    )
    raw = TEXTS.assign(text=marked)
    gone = (marked.str.split().str.len() > 35) | marked.str.contains("Casino|poker")
    result = losing(gone | ~TEXT_SPLIT, raw)
    assert overlap(result, raw, gone.to_numpy()) == 1
    assert [sb.parse_region(str(region)) for region in result.regions] == list(result.regions)


def test_a_blocklist_gains_no_word_by_chance():
    words = [f"rare{n} other{n}" for n in range(1200)] * 5
    raw = pd.DataFrame(
        {"id": range(6000), "text": [f"{w} {'casino' if n % 47 == 0 else 'garden'} b" for n, w in enumerate(words)]}
    )
    gone = raw.text.str.contains("casino|rare7 ") | (np.random.default_rng(0).random(6000) < 0.15)
    assert rules(losing(gone, raw)) == ["contains_word(text, 'casino')"]


def test_a_lost_topic_is_described_by_its_words():
    result = losing((TOPICS == 1) | ~TEXT_SPLIT, TEXTS, examples=True)
    assert result.losses[0].kind == "words"
    assert overlap(result, TEXTS, TOPICS == 1) > 0.75
    assert result.losses[0].examples[0][:20] in set(TEXTS.text[TOPICS == 1].str[:20])


def test_a_list_of_words_that_a_text_must_have_is_found():
    common = TEXTS.text.str.split().explode().value_counts().index[:2]
    gone = ~TEXTS.text.str.contains("|".join(common))
    assert overlap(losing(gone, TEXTS), TEXTS, gone.to_numpy()) == 1


@pytest.mark.parametrize("stored", [dict, json.dumps])
def test_a_nested_field_is_named(stored):
    metadata = [stored({"origin": {"source": source}, "shard": n % 7}) for n, source in enumerate(TEXTS.source)]
    result = losing((TEXTS.source == "code") | ~TEXT_SPLIT, TEXTS[["id"]].assign(metadata=metadata))
    assert rules(result) == ["metadata.origin.source = 'code'"]
    assert result.groups[0].name == "metadata.origin.source = 'code'"


def test_odd_cells_hide_no_field_and_an_odd_key_stops_no_report():
    answers = [json.dumps({"Smoker?": "yn"[n % 2]}) for n in range(300)]
    raw = pd.DataFrame({"id": range(300), "form": ["", "n/a", *answers[2:]]})
    result = losing(raw.index % 2 == 1, raw)
    assert result.regions[0].contains(raw)[2:].tolist() == [False, True] * 149
    assert not any(step.query for step in describe(result).steps)


def test_a_direction_among_vectors_is_described_by_examples():
    vectors = np.random.default_rng(0).normal(size=(len(TEXTS), 24))
    gone = vectors.sum(axis=1) > 5
    raw = TEXTS.assign(vector=[*vectors[:-2], None, []])
    result = losing(gone | ~TEXT_SPLIT, raw, examples=True)
    (loss,) = result.losses
    assert (result.verdict, loss.kind, loss.region, len(loss.examples)) == ("fail", "direction", None, 3)
    assert set(loss.example_keys) <= set(raw.id[gone])
    assert loss.rows_lost == pytest.approx(gone.sum(), rel=0.25)
    assert "vector far along one direction" in result.to_html()
    assert losing(gone | ~TEXT_SPLIT, raw, exclude=["vector"]).verdict == "pass"


def test_examples_are_short_and_stay_text():
    raw = TEXTS.assign(text=TEXTS.text.mask(TOPICS == 0, "<script>\x1b[2J\n" + TEXTS.text * 9))
    result = losing(TOPICS == 0, raw, examples=True)
    assert all(len(text) <= 80 and text.isprintable() for text in result.losses[0].examples)
    assert "&lt;script&gt;" in result.to_html()
    assert "<script>" not in result.to_html()


def test_the_search_stops_at_its_limit_and_the_rest_is_unexplained(monkeypatch):
    monkeypatch.setattr("selbias_checks.new_selection.upstream.explain.MAX_RULES", 1)
    result = losing((RAW.age < 30) | RAW.score.isna())
    assert (rules(result), result.keys.unexplained) == (["age < 30"], (RAW.score.isna() & (RAW.age >= 30)).sum())


def test_a_list_of_words_has_a_limit(monkeypatch):
    monkeypatch.setattr("selbias_checks.new_selection.search.words.MAX_WORDS", 2)
    regions = losing(TOPICS == 0, TEXTS[["id", "text"]]).regions
    assert max(len(region.filter().words) for region in regions) == 2


def test_no_rule_shows_a_secret_or_a_label_of_one_or_two_rows():
    secret, gone = "fade" * 10, np.arange(len(TEXTS)) % 10 == 0
    letters = np.random.default_rng(0).choice(list("abcdef"), (len(TEXTS), len(secret)))
    tokens = np.where(gone, secret, [*map("".join, letters)])
    assert secret not in str(rules(losing(gone, TEXTS.assign(text=TEXTS.text + " " + tokens))))
    named = TEXTS.assign(source=TEXTS.source.mask(TEXTS.index < 2, "rare"))
    assert rules(losing(named.source.isin(["code", "rare"]), named)) == ["source not in ('books', 'web')"]


def test_two_keys_that_happen_to_differ_only_in_case_are_no_respelling():
    raw = pd.DataFrame({"id": [f"old-{n}" for n in range(1000)], "x": np.arange(1000) % 7})
    table = pd.concat([raw[300:], pd.DataFrame({"id": ["OLD-0", *(f"new-{n}" for n in range(299))]})])
    assert by_key(table, raw).keys.added == 300


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (lambda n: {f"f{k}": n % 2 for k in range(51)}, "more fields than the 50"),
        (lambda n: {"a": {"b": {"c": {"d": {"e": {"f": n % 2}}}}}}, "holds lists or bytes"),
        (lambda n: np.full(4097, n / 7), "holds lists or bytes"),
    ],
    ids=["wide", "deep", "long"],
)
def test_a_nested_value_past_a_limit_is_said_to_be_unexamined(value, reason):
    raw = pd.DataFrame({"id": range(200), "x": np.arange(200) % 9, "nested": [*map(value, range(200))]})
    assert reason in str(losing(~SPLIT[:200], raw).skipped_columns)
