"""A simulated corpus, and what a comparison by key must find in it wherever the two tables live."""

import numpy as np
import pandas as pd
import pytest

import selbias_checks as sb


def corpus(rows=2000, seed=0):
    """Each text mixes common words with those of one of three topics, which is not a column."""
    rng = np.random.default_rng(seed)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(word) for word in np.random.default_rng(0).choice(letters, (600, 6))])
    topics, sizes = rng.integers(0, 3, rows), rng.integers(5, 40, rows)
    places = (
        np.where(rng.random(n) < 0.2, 300 + 100 * t + rng.zipf(1.3, n) % 100, rng.integers(0, 300, n))
        for t, n in zip(topics, sizes, strict=True)
    )
    table = pd.DataFrame(
        {
            "id": [f"doc-{n}" for n in range(rows)],
            "text": [" ".join(words[place]) for place in places],
            "source": rng.choice(["web", "books", "code"], rows, p=[0.6, 0.3, 0.1]),
            "stars": rng.normal(3, 1, rows).round(2),
        }
    )
    return table, topics


def by_key(table, upstream, key="id", **options):
    return sb.detect_new_selection_bias(table, upstream=upstream, key=key, **options)


class KeyContract:
    """Needs the fixture `load`, which turns a pandas frame into a table. Two of them must be able to join."""

    def test_rules_and_counts_are_exact_though_the_search_sees_a_sample(self, load):
        raw, _ = corpus(1500)
        short, code = raw.text.str.len() < 69, raw.source == "code"
        kept = raw[~short & ~code][["id"]]
        table = pd.concat([kept, kept[:7], pd.DataFrame({"id": ["new", None]})])
        result = by_key(load(table), load(raw), max_rows=600)
        assert (result.keys.lost, result.keys.added, result.keys.repeated) == ((short | code).sum(), 2, 7)
        assert 450 < result.rows.used < 750
        found = {frozenset(raw.index[loss.region.contains(raw)]) for loss in result.losses}
        assert found == {frozenset(raw.index[short]), frozenset(raw.index[code])}
        assert sum(loss.rows_lost for loss in result.losses) == result.keys.lost
        again = by_key(load(table), load(raw), known_regions=[str(result.regions[0])], max_rows=600)
        assert (again.keys.accepted, again.keys.unexplained) == (result.losses[0].rows_lost, 0)
        assert len(again.regions) == 1

    def test_a_key_of_several_types_matches_exactly(self, load):
        n = np.arange(240)
        raw = pd.DataFrame(
            {
                "code": np.array(["a", "A", "a ", "007"])[n % 4],
                "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(n // 4 % 6, "D"),
                "serial": 2**60 + n // 24,
            }
        )
        result = by_key(load(raw[raw.code != "A"]), load(raw), ["code", "day", "serial"])
        assert (result.keys.lost, result.keys.added, [*map(str, result.regions)]) == (60, 0, ["code = 'A'"])

    def test_whole_numbers_match_their_digits_but_not_padded_ones(self, load):
        raw = pd.DataFrame({"id": range(95, 125), "x": 1.5})
        assert by_key(load(raw.astype({"id": str})), load(raw)).keys.lost == 0
        with pytest.raises(sb.InputError, match=r"spelled differently.*'95' where the table has '095'"):
            by_key(load(raw.assign(id=raw.id.map("{:03}".format))), load(raw))

    def test_keys_may_repeat_a_little_be_null_in_part_and_have_another_name(self, load):
        n = np.arange(240)
        raw = pd.DataFrame({"id": n // 2, "part": np.where(n % 2, "x", None), "tier": np.array([*"abc"])[n % 3]})
        raw = pd.concat([raw, raw[:6]])
        table = raw[raw.tier != "a"].rename(columns={"id": "person"})
        result = by_key(load(table), load(raw), {"person": "id", "part": "part"})
        keys = result.keys
        assert (keys.lost, keys.added, keys.repeated, keys.repeated_upstream, keys.partly_null) == (82, 0, 0, 6, 123)
        assert ([*map(str, result.regions)], result.rows.used) == (["tier = 'a'"], 246)

    @pytest.mark.parametrize("shortened", ["floor", "round"])
    def test_times_that_lost_precision_get_a_message(self, load, shortened):
        n = np.arange(60)
        raw = pd.DataFrame({"id": pd.Timestamp("2024-03-01") + pd.to_timedelta(n * 7000 + 750 * (n % 4 == 0), "ms")})
        with pytest.raises(sb.InputError, match="spelled differently"):
            by_key(load(raw.assign(id=getattr(raw.id.dt, shortened)("s"))), load(raw))

    def test_groups_and_rates_are_counted_in_the_whole_table(self, load):
        n = np.arange(1200)
        raw = pd.DataFrame({"id": n, "bad": n % 5 == 0, "land": np.array(["a", "A", None])[n % 3], "size": n % 7 / 2})
        kept = (raw.bad | (n // 105 % 2 == 0)) & (raw.land != "A")
        known = ["bad = false keeps 50%", "land = 'A'"]
        result = by_key(load(raw[kept]), load(raw), known_regions=known, group_by="size", exclude="id", max_rows=300)
        assert (result.verdict, result.groups[0].name, result.groups[0].rule) == ("pass", "land = 'A'", known[1])
        assert {(group.column, group.value): group.lost for group in result.groups} == {
            (name, None if pd.isna(value) else value): lost
            for name in ("bad", "land", "size")
            for value, lost in (~kept).groupby(raw[name], dropna=False).sum().items()
        }

    @pytest.mark.parametrize(("keys", "fault"), [(["a", None], "null in 1 "), (["a", "a", "a"], "repeated in 2 ")])
    def test_a_bad_upstream_key_is_refused(self, load, keys, fault):
        with pytest.raises(sb.InputError, match=fault):
            by_key(load(pd.DataFrame({"id": ["a"]})), load(pd.DataFrame({"id": keys})))

    def test_an_empty_table_has_lost_everything(self, load):
        raw = pd.DataFrame({"id": range(5)})
        result = by_key(load(raw[:0]), load(raw))
        assert (result.verdict, result.lost_fraction) == ("fail", 1)
