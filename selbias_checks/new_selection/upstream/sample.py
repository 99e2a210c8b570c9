"""The upstream rows on which rules are sought. Lost and kept rows are drawn apart, so that neither is scarce."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.best import Proposal, Search
from selbias_checks.new_selection.search.conditions import Span
from selbias_checks.new_selection.search.contrast import Contrast, Counts
from selbias_checks.new_selection.search.features import Codes
from selbias_checks.new_selection.upstream.explain import TESTS, Marked
from selbias_checks.new_selection.upstream.values import DerivedValues, values_of
from selbias_checks.tables.base import Table
from selbias_checks.tables.filters import Filter
from selbias_checks.tables.marks import Marks

_EXAMPLES = 3
_EXAMPLE_LETTERS = 80
"""A line of a report. More of a document would put more of the user's data into every stored result."""


@dataclass(frozen=True, eq=False)
class MarkedSample:
    frame: pd.DataFrame
    key: Sequence[str]
    contrast: Marked
    values: DerivedValues
    examined: tuple[str, ...]
    """The columns but the key's of which more than the nulls are examined."""

    def example_keys(self, rows: Codes) -> tuple[str, ...]:
        keys = self.frame[list(self.key)].iloc[rows[:_EXAMPLES]].astype(object).itertuples(index=False)
        return tuple(_short(", ".join(str(part).removesuffix(" 00:00:00") for part in key)) for key in keys)

    def example_texts(self, rows: Codes, sources: Sequence[object] | None) -> tuple[str, ...]:
        """From the first column of text among `sources`, or with None from the first of all."""
        for vocabulary in self.values.vocabularies:
            if sources is None or vocabulary.feature.subject in sources:
                return tuple(_short(text) for text in vocabulary.texts.take(rows[:_EXAMPLES]).drop_null().to_pylist())
        return ()

    def log_p_value_of_filter(self, share: float) -> float:
        """Had a limit on one column dropped this share of the upstream rows."""
        contrast, features = self.contrast, self.values.features
        upstream_rows = float(contrast.sizes @ contrast.weights)
        lost = min(round(share * upstream_rows / contrast.weights[0]), contrast.sizes[0])
        search = Search(features, contrast, len(features))
        cost = max(search.cost(Proposal((Span(feature, high=0.0),))) for feature in features)
        return contrast.log_p_value(np.array([lost, 0])) + cost + math.log(TESTS)

    def against_upstream(self) -> Contrast:
        """For a plot: all rows against the kept ones, both in the proportions of the whole upstream table."""
        weights = np.array(self.contrast.weights)[self.contrast.group]
        ends = np.cumsum(weights)
        everything = np.searchsorted(ends, np.arange(0.5, len(ends) * 4) * ends[-1] / (len(ends) * 4))
        kept = everything[self.contrast.group[everything] == 1]
        group = np.repeat([0, 1], [len(everything), len(kept)])
        return Contrast(np.concatenate([everything, kept]), group, np.full(2, len(everything)), 1.0)


def draw_sample(
    marks: Marks, upstream: Table, excluded: Sequence[str], rows: Counts, where: Filter | None, options: BaselineOptions
) -> MarkedSample:
    """`rows` counts the lost and the kept rows that meet `where`. Each kind gets half the sample, if it can fill it."""
    key = [upstream.resolve(name) for name in options.key]
    columns = [name for name in upstream.kinds if name not in excluded]
    lost_rate, kept_rate = np.minimum(np.maximum(options.max_rows / 2, options.max_rows - rows[::-1]) / rows, 1)
    frame, kept = marks.sample(list(dict.fromkeys([*key, *columns])), (lost_rate, kept_rate), options.seed, where)
    lost_weight, kept_weight = rows / np.maximum(np.bincount(kept, minlength=2), 1)
    values = values_of(frame[columns], upstream, key)
    examined = tuple(name for name in columns if name not in key and name not in values.skipped)
    return MarkedSample(frame, key, Marked.of(kept, (lost_weight, kept_weight)), values, examined)


def _short(text: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: _EXAMPLE_LETTERS + 1])
    return line if len(line) <= _EXAMPLE_LETTERS else f"{line[: _EXAMPLE_LETTERS - 3]}..."
