"""The results that release 0.2.0 stored open whole, and have reports."""

import json
from pathlib import Path

import pytest
from promises.test_stored_files import assert_holds

import selbias_checks as sb

STORED = Path(__file__).parents[1] / "stored" / "0.2.0-results"
TYPES = {each.check: each for each in (sb.BaselineResult, sb.BacktestResult, sb.SelectionResult, sb.FailureRateResult)}


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_a_result_opens_whole_and_has_a_report(name):
    stored = json.loads((STORED / name).read_text())
    result = TYPES[stored["check"]].from_dict(stored)
    assert_holds(result.to_dict(), stored)
    assert stored.get("verdict", "alarm") in result.to_html()
