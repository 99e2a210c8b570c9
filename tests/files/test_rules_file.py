import shlex

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from selbias_checks import Boundary, InputError
from selbias_checks.report.outline import Step
from selbias_checks.report.terminal import plain
from selbias_checks.rules_file import expand_rules, read_rules, write_rules


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(name=st.text(min_size=1), line_end=st.sampled_from(["\n", "\r\n"]))
@example(name="net\r\n# income", line_end="\n")
def test_a_rule_on_any_column_is_read_back(tmp_path_factory, name, line_end):
    rule = str(Boundary({name: 1.0}, -18.0))
    path = tmp_path_factory.mktemp("rules") / "known.txt"
    path.write_text(write_rules({rule: f"No row has\n{name} below 18."}), encoding="utf-8", newline=line_end)
    assert read_rules(path) == [rule]


def test_files_are_expanded_in_place(tmp_path):
    path = tmp_path / "known.txt"
    path.write_text('# Why\n"net income" >= "rent"\n\nb >= 2\n')
    rules = ['"net income" >= "rent"', "b >= 2"]
    assert expand_rules(["a >= 1", f"@{path}", "c >= 3"]) == ["a >= 1", *rules, "c >= 3"]
    assert expand_rules(path) == expand_rules(f"@{path}") == rules
    assert (expand_rules(None), expand_rules("a >= 1")) == ([], ["a >= 1"])
    with pytest.raises(InputError, match=r"absent\.txt"):
        expand_rules(f"@{tmp_path}/absent.txt")


@pytest.mark.parametrize("label", ["a\tb", "a\nb", "it''s \x1b[0m", "a\N{NO-BREAK SPACE}b", '$HOME "x" \\t'])
def test_a_flag_as_the_terminal_shows_it_gives_the_rule_back(label):
    rule = f"kind = '{label}'"
    shown = str(plain(Step("Accept it.", {"known_regions": [rule], "out_of_sample": True}).as_flags))
    flag, word, switch = shlex.split(shown)
    assert (flag, expand_rules(word), switch) == ("--known-regions", [rule], "--out-of-sample")
