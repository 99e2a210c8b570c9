"""Writing, reading and accepting boundaries."""

import numpy as np
import pandas as pd
import pytest
from selection_tables import loans, rules

import selbias_checks as sb


@pytest.mark.parametrize("rule", ["print('x') >= 0", "a * b >= 1", "1 >= 0", "a / 0 > 1", "a >= 1e999"])
def test_what_is_not_a_rule_is_refused(rng, rule):
    with pytest.raises(sb.InputError, match="Cannot read the boundary"):
        sb.detect_selection_bias(loans(rng, 200), known_boundaries=[rule])


def test_a_rule_on_an_unknown_column_is_refused(rng):
    with pytest.raises(sb.InputError, match="Did you mean 'fico'"):
        sb.detect_selection_bias(loans(rng, 200), known_boundaries=["fcio >= 660"])


@pytest.mark.parametrize(
    ("known", "left"),
    [
        (["fico >= 660", "dti <= 25"], []),
        (["659 < fico <= 900", "2*dti - 50 <= 0"], []),
        (["fico >= 660"], ["dti <= 25"]),
        (["fico >= 645", "dti <= 25"], ["fico >= 660"]),
        (["fico >= 675", "dti <= 25"], ["fico >= 660"]),
        (["fico <= 660", "dti <= 25"], ["fico >= 660"]),
    ],
    ids=["both", "other spellings", "one", "tightened", "loosened", "other side"],
)
def test_known_boundaries_silence_themselves_and_nothing_else(rng, known, left):
    table = loans(rng, 8000).query("fico >= 660 and dti <= 25")
    result = sb.detect_selection_bias(table, method="edge", known_boundaries=known)
    assert (rules(result), result.verdict) == (left, "fail" if left else "pass")


@pytest.mark.parametrize(
    ("known", "verdict"), [("a + b >= 26", "pass"), ("a + b > 25", "pass"), ("a + b >= 25", "fail")]
)
def test_rules_that_keep_the_same_whole_numbers_are_the_same(rng, known, verdict):
    table = pd.DataFrame({"a": rng.poisson(8, 4000), "b": rng.poisson(20, 4000)}).query("a + b >= 26")
    assert sb.detect_selection_bias(table, known_boundaries=[known]).verdict == verdict


def test_suggestions_pass_the_next_batch_and_not_a_new_cut(rng):
    first, second = (loans(rng, 6000).query("fico - 5*dti >= 550").rename(columns={"dti": "debt %"}) for _ in range(2))
    known = sb.suggest_known_boundaries(first)
    assert "`debt %`" in known[0]
    assert sb.detect_selection_bias(second, known_boundaries=known).verdict == "pass"
    cut_again = sb.detect_selection_bias(second.query("income >= 5000"), known_boundaries=known)
    assert [list(boundary.coefficients) for boundary in cut_again.boundaries] == [["income"]]


def test_nothing_is_suggested_from_too_few_rows(rng):
    with pytest.raises(sb.InputError, match="20 usable rows"):
        sb.suggest_known_boundaries(loans(rng, 20))


@pytest.mark.parametrize("method", ["auto", "exp", "inv"])
def test_pasting_the_printed_boundaries_always_passes_the_same_table(rng, method):
    failed = 0
    for rows in (80, 200, 500):
        table = loans(rng, 2 * rows)
        table["squared"] = rng.normal(table.dti**2, 20)
        table = table[table.fico - rng.uniform(2, 9) * table.dti > 560]
        result = sb.detect_selection_bias(table, method=method)
        failed += result.verdict == "fail"
        assert sb.detect_selection_bias(table, method=method, known_boundaries=rules(result)).verdict != "fail"
    assert failed


def test_suggestions_extend_a_list_and_take_the_checks_options(rng):
    table = loans(rng, 6000).query("fico >= 660 and dti <= 25")
    known = sb.suggest_known_boundaries(table, ["fico", "dti"], method="edge", known_boundaries=["fico > 659"])
    assert known[:2] == ["fico > 659", "dti <= 25"]
    with pytest.raises(sb.InputError, match="Did you mean 'group_by'"):
        sb.suggest_known_boundaries(table, groupby="fico")


def test_what_fails_at_a_lenient_alpha_is_suggested(rng):
    tables = (pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]) for _ in range(200))
    table = next(table for table in tables if 0.02 < sb.detect_selection_bias(table, method="exp").p_value < 0.1)
    options = {"method": "exp", "alpha": 0.1, "min_lost_fraction": 0}
    assert sb.detect_selection_bias(table, **options).verdict == "fail"
    known = sb.suggest_known_boundaries(table, **options)
    assert sb.detect_selection_bias(table, known_boundaries=known, **options).verdict == "pass"


def floors_and_dti(known):
    """Without the ceiling of `fico`, which is suggested or not by how evenly its rows happen to be spread."""
    return [rule for rule in known if not rule.startswith("fico <=")]


def test_of_several_batches_only_what_persists_is_suggested(rng):
    batches = [loans(rng, 3000).query("fico >= 660") for _ in range(3)]
    batches[-1] = batches[-1].query("dti <= 22")
    assert "dti <= 22" in sb.suggest_known_boundaries(batches[-1], method="edge")
    assert floors_and_dti(sb.suggest_known_boundaries(batches, method="edge")) == ["fico >= 660"]
    with pytest.raises(sb.InputError, match="list of batches is empty"):
        sb.suggest_known_boundaries([])


def test_an_edge_that_drifts_outwards_passes_with_a_note(rng):
    table = loans(rng, 6000).query("fico >= 660")
    result = sb.detect_selection_bias(table, method="edge", known_boundaries=["fico >= 666", "dti >= 0"])
    assert result.verdict == "pass"
    assert [note for note in result.notes if "no longer holds" in note] == [
        f"The known boundary fico >= 666 no longer holds: {np.sum(table.fico < 666)} of {len(table):,} rows break it."
    ]
    assert sb.detect_selection_bias(table, method="edge", known_boundaries=["fico >= 654"]).verdict == "fail"


def test_a_limit_that_has_moved_well_inside_an_accepted_one_fails_however_plain(rng):
    table = pd.DataFrame({"age": rng.integers(18, 51, 3000)})
    for known, failing in (
        ([], []),
        (["age <= 51"], []),
        (["age >= 0"], ["age >= 18"]),
        (["age <= 65"], ["age <= 50"]),
    ):
        assert rules(sb.detect_selection_bias(table, method="edge", known_boundaries=known)) == failing


@pytest.mark.parametrize(
    "rule", ["not (fico < 660)", "fico >= 660 or site = 'north'", "(fico >= 660 and dti < 90) or dti is null"]
)
def test_a_comparison_anywhere_in_a_rule_accepts_its_line(rng, rule):
    table = loans(rng, 3000).query("fico >= 660").assign(site="south")
    assert sb.detect_selection_bias(table, method="edge", known_boundaries=[rule]).verdict == "pass"
    assert rules(sb.detect_selection_bias(table.query("fico >= 680"), method="edge", known_boundaries=[rule]))


def test_a_rule_on_labels_accepts_nothing_and_is_counted(rng):
    table = loans(rng, 3000).query("fico >= 660").assign(site="south")
    result = sb.detect_selection_bias(table, method="edge", known_boundaries=["site = 'north'"])
    assert rules(result) == ["fico >= 660"]
    assert f"{len(table):,} of {len(table):,} rows break it" in result.notes[0]


@pytest.mark.parametrize("rule", ["debt / income <= 0.43", "income / debt >= 3", "debt <= income"])
def test_a_cut_on_a_ratio_is_printed_as_it_was_written_and_accepted(rng, rule):
    population = pd.DataFrame({"debt": rng.lognormal(7.8, 0.6, 8000), "income": rng.lognormal(8.7, 0.5, 8000)})
    table = population.query(rule)
    result = sb.detect_selection_bias(table, method="edge")
    assert (rules(result), result.findings[0].rows_beyond) == ([rule], 0)
    assert np.array_equal(result.regions[0].contains(population), ~population.eval(rule))
    assert sb.SelectionResult.from_dict(result.to_dict()) == result
    assert sb.detect_selection_bias(table, method="edge", known_boundaries=[rule]).verdict == "pass"


def test_a_line_that_misses_the_origin_is_no_ratio(rng):
    table = pd.DataFrame({"debt": rng.lognormal(7.8, 0.6, 8000), "income": rng.lognormal(8.7, 0.5, 8000)})
    (rule,) = rules(sb.detect_selection_bias(table.query("income - 2*debt >= 700"), method="edge"))
    assert "/" not in rule


def test_the_limit_of_a_column_of_zeros_accepts_no_cut_on_others(rng):
    table = loans(rng, 4000).query("fico - 5*dti >= 560")
    table["claims"] = (table.fico - 5 * table.dti - 690).clip(lower=0) * rng.random(len(table))
    result = sb.detect_selection_bias(table, method="edge", known_boundaries=["claims >= 0"])
    assert {"fico", "dti"} in [set(boundary.coefficients) for boundary in result.boundaries]


def test_a_suggested_limit_exposes_a_cut_that_would_pass_as_natural(rng):
    first, second = (loans(rng, 3000).assign(seat=rng.uniform(0, 60, 3000)) for _ in range(2))
    cut = second.query("seat >= 15")
    assert sb.detect_selection_bias(cut, method="edge").verdict == "pass"
    known = sb.suggest_known_boundaries(first, method="edge")
    assert "seat >= 0" in known
    assert not any("fico" in rule for rule in known)
    assert sb.detect_selection_bias(second, method="edge", known_boundaries=known).verdict == "pass"
    assert rules(sb.detect_selection_bias(cut, method="edge", known_boundaries=known)) == ["seat >= 15"]


def moving(rng, limits):
    """Daily batches whose lowest score is reset each day."""
    days = pd.date_range("2025-03-03 09:00", periods=len(limits))
    return pd.concat(
        loans(rng, 2500).query(f"fico >= {low}").assign(at=day) for day, low in zip(days, limits, strict=True)
    )


@pytest.mark.parametrize("split", [{"batch_by": "at"}, {"batch_by": "at", "every": "day"}])
def test_an_edge_that_moves_is_accepted_over_its_range_and_no_further(rng, split):
    known = sb.suggest_known_boundaries(moving(rng, [640, 646, 652, 658]), ["fico"], method="edge", **split)
    assert len(floors_and_dti(known)) == 1
    assert " or " in known[0]
    for low, verdict in ((664, "pass"), (645, "pass"), (685, "fail")):
        assert sb.detect_selection_bias(moving(rng, [low]), method="edge", known_boundaries=known).verdict == verdict


def test_one_odd_batch_widens_no_limit(rng):
    table = moving(rng, [660, 690, 660, 660])
    known = sb.suggest_known_boundaries(table, ["fico"], method="edge", batch_by="at")
    assert floors_and_dti(known) == ["fico >= 660"]


def test_an_accepted_floor_does_not_hide_a_new_ceiling(rng):
    first, second = (loans(rng, 3000)[["fico"]].query("fico >= 660") for _ in range(2))
    known = sb.suggest_known_boundaries(first, method="edge")
    assert rules(sb.detect_selection_bias(second.query("fico <= 730"), known_boundaries=known)) == ["fico <= 730"]


def test_an_edge_on_two_columns_that_moves_is_suggested_in_each_place(rng):
    batches = [loans(rng, 3000)[["fico", "dti"]].query(f"fico - 5*dti >= {low}") for low in (530, 555, 580)]
    known = sb.suggest_known_boundaries(batches, method="edge")
    assert all(sb.detect_selection_bias(batch, method="edge", known_boundaries=known) for batch in batches)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"every": "day"}, "needs `batch_by`"),
        ({"batch_by": "att"}, "Did you mean 'at'"),
        ({"batch_by": "at", "every": "fortnight"}, "every"),
        ({"batch_by": "dti", "every": "day"}, "dti"),
        ({"batch_by": "income"}, "No batch"),
    ],
)
def test_a_wrong_split_is_refused(rng, split, message):
    with pytest.raises(sb.InputError, match=message):
        sb.suggest_known_boundaries(moving(rng, [660, 660]), method="edge", **split)


def test_an_end_past_its_accepted_limit_has_not_moved_inwards(rng):
    """The values span so many orders that the largest are clipped when standardised, and look like an edge."""
    values = np.append(rng.random(800), 10 ** rng.uniform(3, 8, 200))
    known = [f"value <= {0.9 * values.max():.0f}"]
    assert sb.detect_selection_bias(pd.DataFrame({"value": values}), method="edge", known_boundaries=known).passed
