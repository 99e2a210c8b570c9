"""The shortest numbers for a region's rule that fit about as well as the exact ones."""

import math
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.columns import Scale
from selbias_checks.new_selection.search.conditions import Span, sharpened
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.lines import sum_feature
from selbias_checks.regions.rounding import round_numbers, round_times, with_digits
from selbias_checks.tables.filters import Sum

_LIMIT_TOLERANCE = 3.0
"""Evidence that a rounder limit may give up: about the edge of a 95% interval for the place of a sharp cut."""

_COEFFICIENT_TOLERANCE = 0.02
"""The share of the evidence that rounder coefficients may give up."""


def rounded(proposal: Proposal, search: Search) -> Proposal:
    for n, part in enumerate(proposal.parts):
        if isinstance(part, Span):
            contrast = proposal.around(n, search.contrast)
            part = _rounded_sum(part, search, contrast)
            part = _rounded_end(_rounded_end(part, "low", contrast), "high", contrast)
            proposal = proposal.replacing(n, _inclusive(part))
    return proposal


def _inclusive(span: Span) -> Span:
    """A band of whole numbers by its first and last, which reads as `between`."""
    values = span.feature.distinct
    if span.ends < 2 or span.feature.kind == Scale.DATE or (values % 1).any() or abs(values).max() > 2**52:
        return span
    low = math.floor(span.low) + 1 if span.strict_low else math.ceil(span.low)
    return Span(span.feature, low, math.ceil(span.high) - 1 if span.strict_high else math.floor(span.high))


def _rounded_sum(span: Span, search: Search, contrast: Contrast) -> Span:
    quantity = span.feature.quantity
    if not isinstance(quantity, Sum) or span.feature.is_column:
        return span
    columns = {feature.subject: feature for feature in search.features if feature.is_column}
    enough = (1 - _COEFFICIENT_TOLERANCE) * contrast.evidence_of(span.mask)
    # Terms follow the table's order, so that a rule reads the same whichever way the search came to it.
    terms = {name: quantity.coefficients[name] for name in columns if name in quantity.coefficients}
    # The column with the smallest coefficient gets 1, so that the others are not long fractions.
    lead = math.copysign(min(map(abs, terms.values())), next(iter(terms.values())))
    for digits in range(1, 7):
        coefficients = {name: with_digits(c / lead, digits) for name, c in terms.items()}
        low, high = sorted((span.low / lead, span.high / lead))
        trial = sharpened(Span(sum_feature(coefficients, columns), low, high), contrast)
        if isinstance(trial, Span) and contrast.evidence_of(trial.mask) >= enough:
            return trial
    return span


def _rounded_end(span: Span, end: str, contrast: Contrast) -> Span:
    limit = getattr(span, end)
    if math.isinf(limit) or span.low == span.high:
        return span
    enough = max(contrast.evidence_of(span.mask) - _LIMIT_TOLERANCE, np.finfo(float).tiny)
    for limits in (round_times if span.feature.kind == Scale.DATE else round_numbers)(limit):
        trials = [replace(span, **{end: x, f"strict_{end}": strict}) for strict in (False, True) for x in limits]  # type: ignore[arg-type]
        # A band reads best as `between`. A limit reads best as the opposite of the usual filter, `x >= limit`.
        trials = trials if span.ends == 2 else trials[::-1]
        best = max(trials, key=lambda trial: contrast.evidence_of(trial.mask))
        if contrast.evidence_of(best.mask) >= enough:
            return best
    return span
