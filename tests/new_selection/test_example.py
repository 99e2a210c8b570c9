import re
import runpy
from pathlib import Path


def printed(name, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")
    return capsys.readouterr().out.splitlines()


def test_the_training_set_audit_names_both_steps_and_its_weights_restore_the_mean(capsys):
    *steps, _, means = printed("training_set_audit.py", capsys)
    assert sorted(step.split(":")[0] for step in steps) == ["annual_income >= 150000", "emp_length is null"]
    raw, joined, weighted = (float(number.replace(",", "")) for number in re.findall(r"\d+,\d+", means))
    assert abs(weighted - raw) < 0.1 * abs(joined - raw)


def test_each_cleaning_step_of_the_corpus_is_named(capsys):
    markup, short, pets = (line.split(":")[0].strip() for line in printed("corpus_cleaning.py", capsys)[1::2])
    assert (markup, short) == ("contains_word(text, 'br')", "word_count(text) < 25")
    assert set(re.findall(r"'(\w+)'", pets)) == {"dog", "dogs", "cat", "cats"}
