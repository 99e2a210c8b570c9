"""The search for a list of words or prefixes, such that the texts with any of them are missing, or those with none."""

import functools
import math
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from selbias_checks.new_selection.search.conditions import Prefixes, Words, list_cost
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.search.features import Feature
from selbias_checks.tables.derived import WORD_CHARACTERS

MAX_WORDS = 150
"""In one rule. A topic of news takes about 50, and every engine must still run the rule as one pattern."""

_MIN_TEXTS = 3
"""A word in fewer texts can never pay for its place in a list."""

_STRAY_WORDS = 0.1
"""At most this many of the vocabulary's words are expected to get into an exact list by chance."""

_MAX_LETTERS = 30
"""A longer word is a hash or a secret, or a whole sentence in a script without spaces."""

_MAX_PREFIX = 16
"""Characters: enough for a source's name and a month."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    feature: Feature
    """Whether each row has a text."""
    texts: pa.Array
    condition: ClassVar[type[Words]] = Words

    def best(self, contrast: Contrast, negated: bool) -> Words | None:
        words, by_row = self._words
        chosen = self._greedy(contrast, negated)
        if not chosen:
            return None
        mask = ((by_row[:, chosen].sum(axis=1) > 0) != negated) & ~np.isnan(self.feature.values)
        cost = float(list_cost(len(words), len(chosen)))
        return self.condition(self.feature, tuple(words[n] for n in chosen), negated, mask, cost)

    def _greedy(self, contrast: Contrast, negated: bool) -> list[int]:
        """Add the word that adds most evidence, for as long as that is more than it adds to the list's cost."""
        words, by_row = self._words
        by_word, group = by_row.tocsc(), np.full(by_row.shape[0], -1)
        group[contrast.rows] = contrast.group
        open_rows = (group == np.arange(len(contrast.sizes))[:, None]) & ~np.isnan(self.feature.values)
        open_counts = open_rows.astype(np.int32) @ by_row
        inside = open_rows.sum(axis=1) * negated
        chosen: list[int] = []
        gains: list[float] = []
        value = -math.inf
        while len(chosen) < min(MAX_WORDS, len(words)):
            trials = inside[:, None] + (-open_counts if negated else open_counts)
            evidence = contrast.evidence(trials)
            word = int(np.argmax(evidence))
            longer = evidence[word] - list_cost(len(words), len(chosen) + 1)
            if longer <= value or evidence[word] <= sum(gains) or word in chosen:
                break
            chosen.append(word)
            gains.append(evidence[word] - sum(gains))
            value, inside = longer, trials[:, word]
            rows = by_word.indices[by_word.indptr[word] : by_word.indptr[word + 1]]
            open_counts -= open_rows[:, rows].astype(np.int32) @ by_row[rows]
            open_rows[:, rows] = False
        # An exact list reads as somebody's blocklist, so it holds no word that chance could have put there.
        while not inside[-1] and not negated and gains[1:] and gains.pop() < math.log(len(words) / _STRAY_WORDS):
            chosen.pop()
        return chosen

    @functools.cached_property
    def _words(self) -> tuple[list[str], sparse.csr_array]:
        """The words in lower case, and a matrix with 1 where a text (row) has a word (column)."""
        pieces = pc.utf8_split_whitespace(self.texts)
        # Splitting by a pattern is slow, so it is done once for each distinct piece.
        distinct = pc.dictionary_encode(pieces.flatten())
        split = pc.split_pattern_regex(pc.utf8_lower(distinct.dictionary), f"[^{WORD_CHARACTERS}]+")
        words = pc.dictionary_encode(split.flatten())
        matrix = (_members(pieces, distinct) @ _members(split, words)).astype(bool).astype(np.int32)
        letters = pc.utf8_length(words.dictionary).to_numpy()
        usable = np.flatnonzero((matrix.sum(axis=0) >= _MIN_TEXTS) & (letters > 0) & (letters <= _MAX_LETTERS))
        return words.dictionary.take(usable).to_pylist(), matrix[:, usable]


class Beginnings(Vocabulary):
    """The prefixes that several codes share. A list of them is a source of keys, or a range of codes."""

    condition = Prefixes

    @functools.cached_property
    def _words(self) -> tuple[list[str], sparse.csr_array]:
        encoded = pc.dictionary_encode(self.texts.fill_null(""))
        starts = [
            [code[:n] for n in range(1, min(len(code), _MAX_PREFIX) + 1)] for code in encoded.dictionary.to_pylist()
        ]
        codes = Counter(start for own in starts for start in own)
        # Of the prefixes that the same codes share, take the shortest, or one that ends at a separator: 'EU-', not 'E'.
        chosen = []
        for own in starts:
            by_size: dict[int, str] = {}
            for start in own:
                if _MIN_TEXTS <= codes[start] < len(starts) and (
                    codes[start] not in by_size or not start[-1].isalnum()
                ):
                    by_size[codes[start]] = start
            chosen.append(list(by_size.values()))
        lists = pa.array(chosen, pa.list_(pa.string()))
        prefixes = pc.dictionary_encode(lists.flatten())
        return prefixes.dictionary.to_pylist(), _members(lists, prefixes)[encoded.indices.to_numpy()]


def _members(lists: pa.Array, items: pa.DictionaryArray) -> sparse.csr_array:
    """How often each list (row) holds each distinct item (column)."""
    starts = np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()))
    entries = (np.ones(len(items), np.int32), items.indices.to_numpy(), starts)
    return sparse.csr_array(entries, shape=(len(lists), len(items.dictionary)))
