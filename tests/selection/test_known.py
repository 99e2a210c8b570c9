"""Writing, reading and accepting boundaries."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selection_tables import loans, rules

import selbias_checks as sb
from selbias_checks.regions.parsing import parse_rule
from selbias_checks.selection.rounding import simplest_between

quick = settings(derandomize=True, deadline=None, database=None, max_examples=200)
numbers = st.floats(-1e300, 1e300)


@quick
@given(st.dictionaries(st.text(), numbers.filter(bool), min_size=1, max_size=4), numbers)
def test_any_boundary_reads_back_from_its_text(coefficients, intercept):
    read = sb.Boundary.parse(str(sb.Boundary(coefficients, intercept)))
    assert (read.coefficients, read.intercept) == (coefficients, intercept)


@quick
@given(st.text('ab1.e <>=+-*/`"()', max_size=14))
def test_any_text_is_read_or_refused_by_name(text):
    try:
        parts = parse_rule(text)
    except sb.InputError as error:
        message = str(error)
    else:
        message = repr(text) if all(part.coefficients for part in parts) else ""
    assert repr(text) in message


@quick
@given(numbers, numbers)
def test_the_simplest_number_lies_in_its_range(one, other):
    low, high = sorted([one, other])
    assert low <= simplest_between(low, high) <= high


@pytest.mark.parametrize("rule", ["print('x') >= 0", "a * b >= 1", "a == 3", "1 >= 0", "a / 0 > 1", "a >= 1e999"])
def test_what_is_not_a_linear_rule_is_refused(rng, rule):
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
    for rows in (80, 150, 300, 600):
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


def test_of_several_batches_only_what_persists_is_suggested(rng):
    batches = [loans(rng, 3000).query("fico >= 660") for _ in range(3)]
    batches[-1] = batches[-1].query("dti <= 22")
    assert "dti <= 22" in sb.suggest_known_boundaries(batches[-1], method="edge")
    assert sb.suggest_known_boundaries(batches, method="edge") == ["fico >= 660"]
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
