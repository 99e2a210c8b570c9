"""The example shows what it claims: labelled rows alone would pass a policy that breaks the promise."""

import runpy
from pathlib import Path

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "credit_model.py"))


def test_both_gates_stop_the_policy_that_labelled_rows_would_pass():
    log, would_default = EXAMPLE["scored_applications"]()
    result = EXAMPLE["gate_with_gx"](log, 0.8)
    truth = would_default[log.risk.rank(pct=True) <= 0.8].mean()
    assert result.gated.naive < EXAMPLE["GATE"]["threshold"] < truth
    assert abs(result.gated.estimate - truth) < 0.025
    assert result.verdict == "fail"
    assert not EXAMPLE["gate_with_pandera"](log, 0.8)


def test_the_script_also_shows_a_stricter_policy_passing(capsys):
    EXAMPLE["main"]()
    lenient, strict = capsys.readouterr().out.strip().split("\n\n")
    assert "Great Expectations: fail" in lenient
    assert "Great Expectations: pass" in strict
    assert strict.endswith("Pandera: pass.")
