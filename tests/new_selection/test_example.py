import re
import runpy
from pathlib import Path


def test_the_training_set_audit_names_both_steps_and_its_weights_restore_the_mean(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "training_set_audit.py"), run_name="__main__")
    nulls, limit, _, means = capsys.readouterr().out.splitlines()
    assert nulls.startswith("emp_length is null: 817 rows lost")
    assert limit.startswith("annual_income >= 150000")
    raw, joined, weighted = (float(number.replace(",", "")) for number in re.findall(r"\d+,\d+", means))
    assert abs(weighted - raw) < 0.1 * abs(joined - raw)
