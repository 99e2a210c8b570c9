"""The rules of a sample, counted on the whole upstream table. What fails the check is decided on these counts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.result import Loss
from selbias_checks.new_selection.search.best import Proposal
from selbias_checks.new_selection.search.columns import RARE
from selbias_checks.new_selection.search.conditions import MAX_LISTED, Levels, Missing, Words
from selbias_checks.new_selection.search.contrast import Contrast, Counts, p_value_of
from selbias_checks.new_selection.search.features import Codes
from selbias_checks.new_selection.upstream.directions import lost_direction
from selbias_checks.new_selection.upstream.explain import TESTS, Marked, Rule, RuleSearch, excess, is_whole, kept_rate
from selbias_checks.new_selection.upstream.sample import MarkedSample
from selbias_checks.tables.filters import Filter, any_of
from selbias_checks.tables.marks import Marks, Matches, Patterns
from selbias_checks.tables.types.roles import MAX_LABELS
from selbias_checks.wording import listed

_MAX_SUSPECTS = 20
"""Classes that the sample cannot judge and that are counted all the same. Each is one more column of one query."""

_WORDS_SHOWN = 8
"""Enough to recognise a topic, on one line."""


@dataclass(frozen=True, eq=False)
class Entry:
    loss: Loss
    proposal: Proposal
    rows: Counts
    """The lost and the kept rows of its region, those that a larger one covers included."""
    fails: bool


@dataclass(frozen=True, eq=False)
class Account:
    entries: list[Entry]
    """The largest first."""
    rest: Counts
    """The lost and the kept rows outside every entry and every known region."""
    p_value: float

    @property
    def unexplained(self) -> int:
        return int(self.rest[0])

    @property
    def usual_loss(self) -> float:
        return 1 - kept_rate(self.rest)


def settle(
    sample: MarkedSample, marks: Marks, matches: Matches, known: Sequence[Filter], options: BaselineOptions
) -> Account:
    values, rng = sample.values, np.random.default_rng(options.seed)
    material = options.material_fraction * matches.upstream
    found = RuleSearch(values.features, values.vocabularies, sample.contrast, options.alpha, material)
    found.run(rng)
    rules = found.rules
    suspects = _suspects(sample, found.outside(rules))
    proposals = [*(rule.proposal for rule in rules), *suspects]
    if proposals or known:
        patterns = marks.patterns([any_of(*known), *(proposal.region().filter() for proposal in proposals)])
    else:
        patterns = Patterns.of([(False, False, matches.lost), (False, True, matches.kept)])
    in_play = ~patterns.meets[0]
    meets = patterns.meets[1:] & in_play
    regions = dict(zip(rules, meets, strict=False))
    for suspect, inside in zip(suspects, meets[len(rules) :], strict=True):
        rest = in_play & ~np.any([*regions.values(), ~in_play], axis=0)
        p_value = _class_p_value(patterns.count(rest & inside), patterns.count(rest & ~inside), len(values.features))
        if p_value < options.alpha:
            regions[Rule(suspect, p_value)] = inside
    rules = list(regions)

    rest_rows = patterns.count(~np.any([*regions.values(), ~in_play], axis=0))
    entries, uncounted, unshown = [], in_play, sample.contrast.group == 0
    while regions:
        rule = max(regions, key=lambda rule: patterns.count(regions[rule] & uncounted)[0])
        inside, proposal = regions.pop(rule), rule.proposal
        rows, lost = patterns.count(inside), int(patterns.count(inside & uncounted)[0])
        examples = rng.permutation(np.flatnonzero(proposal.mask & unshown))
        if lost:
            loss = _loss(rule, rows, (lost, lost, lost), matches, sample, examples, **_described(proposal))
            any_size = options.min_lost_fraction is None and _is_class(proposal) and is_whole(rows, rest_rows)
            entries.append(Entry(loss, proposal, rows, any_size or excess(rows, rest_rows) >= material))
        uncounted, unshown = uncounted & ~inside, unshown & ~proposal.mask

    for entry in _directions(sample, found.outside(rules), rest_rows, matches, options, rng):
        entries.append(entry)
        rest_rows = rest_rows - entry.rows
    p_value = min([found.p_value, *(entry.loss.p_value for entry in entries if entry.fails)])
    return Account(sorted(entries, key=lambda entry: -entry.loss.rows_lost), rest_rows, p_value)


def _is_class(proposal: Proposal) -> bool:
    """Some of the few values of a label, a flag or a code."""
    part, *others = proposal.parts
    few = part.feature.coded and len(part.feature.distinct) <= MAX_LABELS
    return few and not others and not isinstance(part, Missing)


def _suspects(sample: MarkedSample, rest: Marked) -> list[Proposal]:
    """Classes of which the sample has only lost rows, but too few to tell. The whole table may have enough."""
    if max(rest.weights) == 1:
        return []
    found = []
    for feature in (feature for feature in sample.values.features if feature.coded):
        lost, kept = rest.histogram(feature.ranks, len(feature.distinct) + 1)[:, :-1]
        for n in np.flatnonzero((lost > 0) & (kept == 0) & (feature.distinct != RARE)):
            found.append((lost[n], Proposal((Levels(feature, (float(feature.distinct[n]),)),))))
    return [proposal for _, proposal in sorted(found, key=lambda pair: -pair[0]) if _is_class(proposal)][:_MAX_SUSPECTS]


def _class_p_value(inside: Counts, outside: Counts, width: int) -> float:
    """Fisher's test on the whole table, as if every class of every column had been tried."""
    if not is_whole(inside, outside):
        return 1.0
    none = np.zeros(0, np.intp)
    return p_value_of(
        Contrast(none, none, inside + outside, 1.0).log_p_value(inside) + math.log(TESTS * width * MAX_LABELS)
    )


def _directions(
    sample: MarkedSample, rest: Marked, whole: Counts, matches: Matches, options: BaselineOptions, rng: Any
) -> Iterator[Entry]:
    """No engine counts these, so their rows are estimated from the sample's share of the `whole` rest."""
    for name, vectors in sample.values.vectors.items():
        if not rest.sizes.all():
            return
        span, log_p = lost_direction(name, vectors, rest, rng)
        p_value, inside = p_value_of(log_p + math.log(TESTS * len(sample.values.vectors))), rest.count(span.mask)
        if p_value >= options.alpha:
            continue
        rows = np.round(whole * inside / rest.sizes).astype(int)
        low = high = int(rows[0])
        if rest.weights[0] > 1:
            low, high = (whole[0] * betaincinv(inside[0] + 0.5, rest.sizes[0] - inside[0] + 0.5, [0.05, 0.95])).round()
        lost = rest.within(span.mask).rows[rest.within(span.mask).group == 0]
        loss = _loss(
            Rule(Proposal((span,)), p_value),
            rows,
            (int(rows[0]), int(low), int(high)),
            matches,
            sample,
            lost[np.argsort(-span.feature.values[lost])],
            region=None,
            kind="direction",
            description=f"{name} far along one direction",
        )
        fails = excess(rows, whole - rows) >= options.material_fraction * matches.upstream
        yield Entry(loss, Proposal((span,)), rows, fails)
        rest, whole = rest.without(span.mask), whole - rows


def _described(proposal: Proposal) -> dict[str, Any]:
    """A loss's region and kind, and a few words where its rule is a long list."""
    part, fields = proposal.parts[0], dict[str, Any](region=proposal.region())
    if isinstance(part, Words):
        fields["kind"] = "words"
        if part.words[_WORDS_SHOWN:]:
            words = listed(map(repr, part.words), _WORDS_SHOWN)
            fields["description"] = f"{'none' if part.negated else 'any'} of the words {words} in {part.feature.name}"
    elif isinstance(part, Levels) and min(len(part.values), len(part.feature.distinct) - len(part.values)) > MAX_LISTED:
        fields |= {"kind": "keys", "description": f"one of {len(part.values):,} values of {part.feature.name}"}
    elif _is_class(proposal):
        fields["kind"] = "label"
    return fields


def _loss(
    rule: Rule,
    rows: Counts,
    lost: tuple[int, int, int],
    matches: Matches,
    sample: MarkedSample,
    examples: Codes,
    **described: Any,
) -> Loss:
    """`lost` holds the rows that are counted here, and the ends of their interval."""
    share = float(rows.sum() / matches.upstream)
    sources = [source for part in rule.proposal.parts for source in part.feature.sources]
    return Loss(
        expected_share=share,
        observed_share=float(rows[1] / matches.kept),
        shares=(share,),
        rows_found=int(rows[1]),
        rows_lost=lost[0],
        rows_lost_interval=lost[1:],
        p_value=rule.p_value,
        example_keys=sample.example_keys(examples),
        examples=sample.example_texts(examples, sources if described["region"] else None),
        **described,
    )
