"""A result in words."""

from selbias_checks.failure_rate.result import FailureRateResult
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.report import failure_words, new_selection_words, selection_words, upstream_words
from selbias_checks.report.outline import Outline
from selbias_checks.results import Result
from selbias_checks.selection.result import SelectionResult


def describe(result: Result) -> Outline:
    if isinstance(result, SelectionResult):
        return selection_words.describe(result)
    if isinstance(result, BaselineResult) and not result.baseline.drift:
        return upstream_words.describe(result)
    if isinstance(result, BaselineResult):
        return new_selection_words.describe(result)
    assert isinstance(result, FailureRateResult)
    return failure_words.describe(result)


def one_line(result: Result) -> str:
    """The verdict, its reason and its figures, for a log or an exception."""
    outline = describe(result)
    return f"{outline.verdict}: {outline.headline}" + (f" ({'; '.join(outline.figures)})" if outline.figures else "")
