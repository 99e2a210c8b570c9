"""The binned shares from which a report draws a region."""

import math
from dataclasses import replace

import numpy as np

from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import LARGEST, RARE, Floats, Scale
from selbias_checks.new_selection.search.conditions import Condition, Missing, Span, Words
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Codes
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.regions.writing import literal

_BINS = 30
_LABELS = 14
"""So many bins, or bars with names, can still be read in a plot that is half a page wide."""


def profiles(proposal: Proposal, contrast: Contrast) -> tuple[Profile, ...]:
    """One for each condition, among the rows that meet the others."""
    among = [str(proposal.less(n).region()) if proposal.parts[1:] else "" for n in range(len(proposal.parts))]
    return tuple(_of_part(part, proposal.around(n, contrast), among[n]) for n, part in enumerate(proposal.parts))


def _of_part(part: Condition, contrast: Contrast, among: str) -> Profile:
    feature, edges = part.feature, np.zeros(0)
    labels: list[str] = []
    if isinstance(part, Missing):
        codes, labels = np.isnan(feature.values).astype(np.intp), ["not null", "null"]
    elif isinstance(part, Words):
        codes, labels = (part.mask != part.negated).astype(np.intp), ["without", "with one of them"]
    elif isinstance(part, Span) and (len(feature.distinct) > _LABELS or feature.kind == Scale.DATE):
        part = _within_range(part)
        edges = _edges(part, feature.values[contrast.rows])
        codes = np.clip(np.searchsorted(edges, feature.values) - 1, 0, len(edges) - 2)
        codes[np.isnan(feature.values)] = len(edges) - 1
    else:
        codes, labels = _commonest(part, contrast)
    length = len(labels) or len(edges) - 1
    counts = contrast.histogram(codes, length + 1)[:, :-1]
    inside = contrast.within(part.mask).histogram(codes, length + 1)[:, :-1].sum(axis=0)
    marked = 2 * inside > counts.sum(axis=0)
    if isinstance(part, Span) and len(edges):
        centres = (edges[1:] + edges[:-1]) / 2
        marked = (centres >= part.low) & (centres <= part.high)
    return Profile(
        title=feature.name,
        among=among,
        labels=tuple(labels),
        edges=tuple(edges.tolist()),
        dates=feature.kind == Scale.DATE,
        expected=_short(counts[:-1].sum(axis=0) / contrast.sample_sizes[0]),
        observed=_short(counts[-1] / contrast.sample_sizes[1]),
        inside=tuple(marked.tolist()),
    )


def _within_range(span: Span) -> Span:
    """A limit that only infinities pass is drawn at the last finite value."""
    finite = span.feature.distinct[abs(span.feature.distinct) < LARGEST]
    return replace(span, low=min(span.low, finite[-1]), high=max(span.high, finite[0])) if len(finite) else span


def _edges(span: Span, values: Floats) -> Floats:
    """Equal bins over all but the far tails, with an edge at each limit."""
    values = np.append(values[abs(values) < LARGEST], [span.low, span.high])
    values = values[np.isfinite(values)]
    limits = [limit for limit in (span.low, span.high) if math.isfinite(limit)]
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    width = (max(high, *limits) - min(low, *limits)) / _BINS or 1.0
    whole = bool((values == np.round(values)).all())
    # Whole numbers get whole bins, with edges between them.
    if math.isfinite(span.low):
        limits[0] = (
            (math.floor(span.low) + 0.5 if span.strict_low else math.ceil(span.low) - 0.5) if whole else span.low
        )
    if math.isfinite(span.high):
        limits[-1] = (
            (math.ceil(span.high) - 0.5 if span.strict_high else math.floor(span.high) + 0.5) if whole else span.high
        )
    if band := limits[-1] - limits[0]:
        width = max(band / max(round(band / width), 1), width / 4)
    width = math.ceil(width) if whole else width
    first, last = math.floor((low - limits[0]) / width), math.ceil((high - limits[0]) / width)
    return limits[0] + width * np.arange(min(first, -1), max(last, round(band / width) + 1) + 1, dtype=float)


def _commonest(part: Condition, contrast: Contrast) -> tuple[Codes, list[str]]:
    """A code for each row, and the labels that are shown: those of the region, then the commonest others."""
    feature = part.feature
    counts = np.bincount(feature.ranks[contrast.rows], minlength=len(feature.distinct) + 1)[:-1]
    inside = np.bincount(feature.ranks, part.mask, len(feature.distinct) + 1)[:-1] > 0
    order = np.argsort(-counts, kind="stable")
    first = order[inside[order]][: _LABELS - min(4, int((~inside).sum()))]
    shown = np.concatenate([first, order[~inside[order]]])[:_LABELS]
    shown = np.sort(shown) if feature.ordered else order[np.isin(order, shown)]
    codes = np.full(len(feature.distinct) + 1, len(shown))
    codes[shown] = np.arange(len(shown))

    def name(value: float) -> str:
        if feature.kind == Scale.LABEL:
            return "(rare)" if value == RARE else str(feature.labels[int(value)])
        return literal(bool(value) if feature.kind == Scale.FLAG else value)

    return codes[feature.ranks], [name(value) for value in feature.distinct[shown].tolist()]


def _short(shares: Floats) -> tuple[float, ...]:
    return tuple(np.round(shares, 5).tolist())
