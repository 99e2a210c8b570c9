"""From a candidate to a finding: its status, and the sentence that goes with it."""

import dataclasses

import numpy as np

from selbias_checks.regions.base import Region
from selbias_checks.regions.boundary import Boundary, write_rule
from selbias_checks.regions.grammar import parse
from selbias_checks.selection.data.placeholders import exception_to
from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.findings.finding import HARMLESS, Doubt, Evidence, Finding, Status
from selbias_checks.selection.numerics.shape import spread_of
from selbias_checks.selection.options import SelectionOptions
from selbias_checks.tables.filters import negated
from selbias_checks.wording import rough_percent

_NEARLY_ALL = 0.95
"""A fit that may have lost this share has run off into a tail, which says that the model is wrong and no more."""
_STRAY_NEGATIVES = 0.01
"""Amounts may hold this share of negative values, such as refunds."""


def to_finding(candidate: Candidate, boundary: Boundary, options: SelectionOptions, group: str | None) -> Finding:
    """Its status is what it would be if significant, which depends on the number of segments."""
    printed, other_side = Boundary.parse(str(boundary)), None
    if candidate.band:
        above = write_rule({candidate.sample.names[0]: 1.0}, -candidate.band[1], dated=printed.dated)
        other_side = Boundary.parse(above)
    evidence = {name: getattr(candidate, name) for name in Evidence.__dataclass_fields__}
    if not candidate.assumption and _is_part_and_whole(printed, candidate.sample):
        evidence |= {"kind": "part_and_whole", "lost_fraction_interval": None}
    if candidate.borderline and options.sensitivity == "audit":
        evidence["doubt"] = None
    if candidate.noise_scale:
        evidence["noise_scale"] /= spread_of(candidate.margin)
    exception = None if other_side else exception_to(printed.coefficients, candidate.sample)
    finding = Finding(
        **evidence, status="note", explanation="", boundary=boundary, other_side=other_side, exception=exception
    )
    finding = dataclasses.replace(finding, group=group, region=Region(negated(parse(finding.rule))))
    status, explanation = _judge(candidate, finding, options.min_lost_fraction)
    if not candidate.converged:
        explanation += " A fit behind this did not converge."
    return dataclasses.replace(finding, status=status, explanation=explanation)


def _judge(candidate: Candidate, finding: Finding, least_lost: float) -> tuple[Status, str]:
    rule = finding.rule
    if known := finding.accepted_as:
        return "known", f"{rule} {'is a known boundary' if rule == known else 'matches the known boundary ' + known}."
    if finding.doubt:
        return "note", _doubted(candidate, finding, finding.doubt)
    if finding.lost_fraction < least_lost:
        lost = rough_percent(finding.lost_fraction)
        return "note", f"The boundary {rule} loses {lost} of rows, less than min_lost_fraction={least_lost:g}."
    in_audit = f" Only an audit fails on it: {candidate.doubt.clause}." if candidate.doubt else ""
    return "counts", _evidence(candidate, finding) + in_audit


def dismissed(finding: Finding) -> Finding:
    explanation = f"The evidence for {finding.rule} could be due to chance."
    return dataclasses.replace(finding, status="insignificant", explanation=explanation)


def _evidence(candidate: Candidate, finding: Finding) -> str:
    seen, interval = _observation(candidate, finding), finding.lost_fraction_interval
    lost = " to ".join(dict.fromkeys(map(rough_percent, interval))) if interval and interval[1] <= _NEARLY_ALL else ""
    if finding.kind == "part_and_whole":
        return f"{seen}, which looks like a part-and-whole constraint."
    if candidate.assumption:
        lost = f"{rough_percent(finding.lost_fraction)} or more" if finding.kind == "asymmetry" else lost
        return f"{seen}. If {candidate.assumption}, that is selection{f', and {lost} are missing' if lost else ''}."
    if candidate.clumped:
        return f"{seen}, but they come in clumps, as in a time series or repeated measurements."
    return f"{seen}; if a filter did that, it removed {lost} of the rows." if lost else f"{seen}."


def _doubted(candidate: Candidate, finding: Finding, doubt: Doubt) -> str:
    if finding.kind in HARMLESS and doubt not in (Doubt.FAINT, Doubt.FLAT):
        return f"{finding.rule} is {HARMLESS[finding.kind]}: {doubt.clause}."
    assumed = f". That is selection if {candidate.assumption}" if candidate.assumption else ""
    return f"{_observation(candidate, finding)}{assumed}, but {doubt.clause}."


def _observation(candidate: Candidate, finding: Finding) -> str:
    if candidate.band:
        return f"There is a gap: almost no rows have {finding.region}, and many lie on either side"
    if not candidate.sharp:
        return f"Rows thin out across {finding.rule}"
    return f"Rows stop {'' if finding.doubt or candidate.assumption else 'abruptly '}at {finding.rule}"


def _is_part_and_whole(rule: Boundary, sample: Sample) -> bool:
    """Whether a rule says that amounts sum to no more than another amount, or shares to no more than the whole."""
    signs = sorted(rule.coefficients.values())
    are_amounts = np.mean(sample.take(rule.coefficients).values < 0) <= _STRAY_NEGATIVES
    if len(signs) < 2 or set(signs[:-1]) != {-1} or not are_amounts:
        return False
    return (signs[-1], rule.intercept) in ((1, 0), (-1, 1), (-1, 100))
