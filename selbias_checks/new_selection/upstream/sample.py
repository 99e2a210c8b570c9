"""The upstream rows on which rules are sought. Lost and kept rows are drawn apart, so that neither is scarce."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.columns import Floats, Scale
from selbias_checks.new_selection.search.conditions import Words
from selbias_checks.new_selection.search.contrast import Contrast, Counts
from selbias_checks.new_selection.search.features import Codes, Feature, Mask
from selbias_checks.new_selection.upstream.marked import Known, Marked
from selbias_checks.new_selection.upstream.values import DerivedValues, values_of
from selbias_checks.tables import filters as f
from selbias_checks.tables.base import Table
from selbias_checks.tables.frames.table import FrameTable
from selbias_checks.tables.groups import check_group_count
from selbias_checks.tables.marks import Marks, Matches
from selbias_checks.tables.types.roles import MAX_LABELS, Role

MAX_LABEL_COLUMNS = 40
"""Counted by value in the whole table. A database takes time with the square of this."""

_UNWATCHED = 0.1
"""Of `max_rows`, drawn besides from the known regions that are not watched, only to learn which labels they hold."""

_EXAMPLES = 3
_EXAMPLE_LETTERS = 80
"""A line of a report. More of a document would put more of the user's data into a stored result."""


@dataclass(frozen=True)
class Request:
    """The options that name columns, as the upstream table spells them."""

    key: Sequence[str]
    excluded: Sequence[str]
    split_by: Sequence[str]
    group_by: Sequence[str | f.Field]
    known: Sequence[tuple[f.Filter, float | None]]


@dataclass(frozen=True)
class Label:
    """A column or field that is counted by value."""

    value: str | f.Field
    listed: bool
    """Whether its values are groups. Those of a measurement with few values are only tested for a lost class."""
    gates: bool
    searched: bool

    @property
    def name(self) -> str:
        return self.value if isinstance(self.value, str) else self.value.dotted


@dataclass(frozen=True, eq=False)
class MarkedSample:
    frame: pd.DataFrame
    kept: Mask
    request: Request
    values: DerivedValues
    weights: Floats
    """How many upstream rows each stands for."""

    @functools.cached_property
    def table(self) -> FrameTable:
        return FrameTable(self.frame, labels=list(self.frame.columns))

    @functools.cached_property
    def known(self) -> list[Known]:
        return [Known(where, rate, self.table.mask(where)) for where, rate in self.request.known]

    @functools.cached_property
    def watched(self) -> Marked:
        return Marked.of(self.kept, self.weights).outside(one for one in self.known if not one.rate)

    def independent(self, rng: np.random.Generator) -> tuple[Mask, Mask]:
        """Two sets of rows whose marks are independent, though a split has kept or dropped groups whole.

        With each group's rows in random order: the first of every group, and those after a group's first kept row.
        A row with a null among the group's columns is a group of its own.
        """
        order = rng.permutation(len(self.kept))
        columns = self.frame[list(self.request.split_by)].iloc[order]
        group = columns.groupby(list(columns), observed=True, sort=False).ngroup().to_numpy(float, na_value=np.nan)
        by_group = pd.Series(self.kept[order]).groupby(np.where(group >= 0, group, -1 - order))
        first, later = np.zeros((2, len(order)), bool)
        first[order], later[order] = by_group.cumcount() == 0, by_group.cumsum() > self.kept[order]
        return first, later

    def labels(self, upstream: Table) -> list[Label]:
        """Those of `group_by`, and the others in which the sample has lost most of some value."""
        gates, everything = self.request.group_by, Marked.of(self.kept, self.weights)
        for name in gates:
            if isinstance(name, str):
                check_group_count(len(self.table.tally([name], limit=len(self.kept))), [name])

        def is_label(feature: Feature) -> bool:
            is_text = feature.kind in (Scale.LABEL, Scale.FLAG)
            return (
                (feature.subject in self.values.labels)
                if is_text
                else feature.coded and feature.subject in upstream.kinds
            )

        def evidence(feature: Feature) -> float:
            return float(everything.evidence(everything.histogram(feature.ranks, len(feature.distinct) + 1)).max())

        features = sorted(filter(is_label, self.values.features), key=evidence, reverse=True)[:MAX_LABEL_COLUMNS]
        found: dict[object, Label] = {name: Label(name, True, True, False) for name in gates}
        for feature in features:
            value: str | f.Field = feature.subject  # type: ignore[assignment]
            listed = (
                value in gates or feature.kind != Scale.NUMBER or upstream.roles[str(value)] is not Role.MEASUREMENT
            )
            found[value] = Label(value, listed, value in gates, len(feature.distinct) <= MAX_LABELS)
        return list(found.values())

    def examples(self, rows: Codes, columns: Sequence[str] | None) -> dict[str, tuple[str, ...]]:
        """A loss's fields for the first of these rows. Texts are from the first of `columns`, or with None of all."""
        keys = self.frame[list(self.request.key)].iloc[rows[:_EXAMPLES]].astype(object).itertuples(index=False)
        texts = (
            vocabulary.texts.take(rows[:_EXAMPLES]).drop_null().to_pylist()
            for vocabulary in self.values.vocabularies
            if vocabulary.condition is Words and (columns is None or f.column_of(vocabulary.feature.subject) in columns)
        )
        return {
            "example_keys": tuple(_short(", ".join(str(one).removesuffix(" 00:00:00") for one in key)) for key in keys),
            "examples": tuple(map(_short, next(texts, ()))),
        }

    def against_upstream(self) -> Contrast:
        """For a plot: all rows against the kept ones, both in the proportions of the whole upstream table."""
        rows = self.watched.rows
        ends = np.cumsum(self.weights[rows])
        everything = rows[np.searchsorted(ends, np.arange(0.5, len(ends) * 4) * ends[-1] / (len(ends) * 4))]
        kept = everything[self.kept[everything]]
        group = np.repeat([0, 1], [len(everything), len(kept)])
        return Contrast(np.concatenate([everything, kept]), group, np.full(2, len(everything)), 1.0)


def draw_sample(
    marks: Marks, matches: Matches, upstream: Table, request: Request, options: BaselineOptions
) -> MarkedSample:
    """The lost and the kept rows of each accepted rate, and of the rest, get equal parts of the sample if they can.

    With `split_by`, all rows have the same chance, or else large groups would seem to be kept more often.
    """
    layers: list[f.Filter] = []
    rows = np.array([[matches.lost, matches.kept]])
    if request.known and not request.split_by:
        layers = [f.any_of(*(where for where, rate in request.known if not rate))]
        layers += [where for where, rate in request.known if rate]
        patterns = marks.patterns(layers)
        rows = np.array([patterns.count(_first(patterns.meets) == n) for n in range(len(layers) + 1)])
    rates = np.full(rows.shape, min(options.max_rows / matches.upstream, 1.0))
    if not request.split_by:
        watched = slice(1 if layers else 0, None)
        rates[0], rates[watched] = (
            _rates(rows[0], _UNWATCHED * options.max_rows),
            _rates(rows[watched], options.max_rows),
        )
    searched = [name for name in upstream.kinds if name not in request.excluded]
    measured = (name for name in searched if name not in (*request.key, *request.split_by))
    upstream.refuse_strays(name for name in measured if upstream.types[name].spoilt)
    named = [*request.key, *request.split_by, *map(f.column_of, request.group_by)]
    named += [name for where, _ in request.known for name in where.columns]
    frame, kept = marks.sample(list(dict.fromkeys([*named, *searched])), layers, rates, options.seed)
    values = values_of(frame[searched], upstream, request.key, request.split_by)
    sample = MarkedSample(frame, kept, request, values, np.ones(len(kept)))
    box = 2 * _first(np.reshape([*map(sample.table.mask, layers)], (len(layers), len(kept)))) + kept
    return replace(sample, weights=rows.ravel()[box] / np.bincount(box)[box])


def _first(meets: Mask) -> Codes:
    """For each column, the first row that is true, or one past the last."""
    return np.argmax([*meets, np.ones(meets.shape[1], bool)], axis=0)


def _rates(rows: Counts, size: float) -> Floats:
    """Chances that draw `size` rows in all, and as many from each count as from any other unless it has fewer."""
    ascending = np.sort(rows, axis=None)
    parts = (size - np.cumsum(ascending) + ascending) / np.arange(len(ascending), 0, -1)
    return np.minimum(parts.max() / np.maximum(rows, 1), 1)


def _short(text: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: _EXAMPLE_LETTERS + 1])
    return line if len(line) <= _EXAMPLE_LETTERS else f"{line[: _EXAMPLE_LETTERS - 3]}..."
