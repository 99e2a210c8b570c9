"""Pass, fail or inconclusive, and why."""

from collections.abc import Sequence

from selbias_checks.new_selection.history.stored import Baseline
from selbias_checks.new_selection.losses import Findings
from selbias_checks.new_selection.result import Change, Loss
from selbias_checks.results import Verdict

MUST_SHOW = 0.1
"""A pass means little unless the samples could have shown the loss of a tenth of the rows."""


def decide(
    losses: Sequence[Loss],
    findings: Findings,
    changes: Sequence[Change],
    lost_columns: Sequence[str],
    examined: int,
    baseline: Baseline,
) -> tuple[Verdict, str]:
    """`lost_columns` could be examined in the baseline and cannot in this table; `examined` counts the others."""
    if losses:
        others = len(losses) - 1
        more = f" {others} more {'kinds of row are' if others > 1 else 'kind of row is'} missing." if others else ""
        return "fail", _sentence(losses[0], baseline) + more
    listed = ", ".join(map(repr, lost_columns[:5])) + ", ..." * (len(lost_columns) > 5)
    named = {name.casefold() for name in baseline.named or ()}
    if not findings.start.sizes.all():
        return "inconclusive", "No rows are left to compare."
    if not examined and not lost_columns:
        return "inconclusive", "No column could be examined."
    if (
        (baseline.drift and len(lost_columns) > examined)
        or not examined
        or named & {name.casefold() for name in lost_columns}
    ):
        return "inconclusive", f"Columns that the baseline watches can no longer be examined: {listed}."
    if findings.detectable_fraction > (needed := max(MUST_SHOW, findings.options.min_lost_fraction)):
        before, now = findings.start.sample_sizes
        return (
            "inconclusive",
            f"{now:,} rows against {before:,} in the baseline are too few to show the loss of {needed:.0%}.",
        )
    if not findings.finished:
        return "inconclusive", "The table differs from the baseline in so many ways that the search was cut short."
    reason = f"No kind of row is missing that {'every earlier batch' if baseline.drift else 'the upstream table'} held"
    if lost_columns:
        return "pass", f"{reason}, but {listed} could not be examined."
    moved = [change for change in changes if change.kind == "moved"]
    return "pass", f"{reason}, but values of {moved[0].columns[0]!r} have changed." if moved else f"{reason}."


def _sentence(loss: Loss, baseline: Baseline) -> str:
    expected, observed = _percent(loss.expected_share), _percent(loss.observed_share)
    if not loss.shares:
        return f"Rows with {loss.region} should be about {expected} of this batch and are {observed}."
    source = (
        "the upstream table" if not baseline.drift else "earlier batches" if loss.shares[1:] else "the earlier batch"
    )
    return f"Rows with {loss.region} were {expected} of {source} and are {observed} of this one."


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.0%}" if 0.095 <= share <= 0.99 else f"{share:.1%}".replace(".0%", "%")
