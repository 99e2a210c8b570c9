"""Awkward rows, random rules on them, and what each rule means, worked out row by row in plain Python."""

import datetime
import json
import math
import operator
import random
import re
import string

import pyarrow as pa

import selbias_checks as sb
from selbias_checks.regions.base import resolved

ODD = 'odd `"name]. %s :x'
BIG = 2**62
LABELS = [
    "JFK",
    "jfk",
    "JFK ",
    "é",
    "e",
    "O'Hare",
    "a\\",
    "\\' or 1=1 --",
    "50%",
    "${spark.master}",
    ":x",
    "?",
    "a\nb",
    "😀",
]
TEXTS = [
    "",
    " ",
    "Free CASINO chips!",
    "casinos (and) )( more",
    "Ärger im Büro,\n\tzweite Zeile\r\n",
    "ärgerlich",
    "one\vtwo\fthree",
    "see http://example.org/a_b?c=[1]",
    "C++ {x} \\ 2024 *",
    "lorem ipsum  dolor ",
    "我爱中国。😀",
    "Привет, мир",
]
WORDS = [
    "casino",
    "ÄRGER",
    "http://",
    "c++",
    "{",
    "lorem ipsum",
    "中国",
    "привет",
    "a",
    "\\",
    "*",
    "[1]",
    "2024",
    "büro",
]
# Around the hours that Los Angeles, where the engines are set to be, skips and repeats.
TIMES = [
    datetime.datetime.fromisoformat(text)
    for text in (
        *("1969-12-31 23:30", "2024-01-02", "2024-01-02 00:00:00.250", "2024-01-02 05:59:59", "2024-01-02 06:00"),
        *("2024-03-10 02:30", "2024-11-03 08:30", "2024-11-03 09:30"),
    )
]
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COUNTS = {
    "length": len,
    "word_count": lambda text: len(text.split()),
    "line_count": lambda text: len(text.split("\n")),
    "digit_count": lambda text: sum(c in string.digits for c in text),
    "letter_count": lambda text: sum(c in string.ascii_letters for c in text),
    "upper_count": lambda text: sum(c in string.ascii_uppercase for c in text),
    "punctuation_count": lambda text: sum(c in string.punctuation for c in text),
    "space_count": lambda text: sum(c in string.whitespace for c in text),
    "non_ascii_count": lambda text: sum(not c.isascii() for c in text),
}


def awkward_rows(size=60):
    """`meta` is a struct, and `tags` is the same as JSON text."""
    rng = random.Random(0)

    def column(*values):
        return [rng.choice([*values, None]) for _ in range(size)]

    inner = [{"the text": text} for text in column(*TEXTS)]
    fields = zip(column(*LABELS), column(0.1, 2.0, 120.0), column(True, False), inner, strict=True)
    meta = [dict(zip(("source", "score", "ok", "inner"), row, strict=True)) for row in fields]
    meta[::9] = [None] * len(meta[::9])
    return pa.table(
        {
            "x": column(-1.5, 0.0, 0.1, 1 / 3, 2.0, 120.0, math.nan),
            "n": column(-1, 0, 2, 3, 120),
            "id": column(BIG - 1, BIG, BIG + 1, 7),
            "flag": column(True, False),
            ODD: column(*LABELS),
            "text": column(*TEXTS),
            "at": pa.array(column(*TIMES), pa.timestamp("us")),
            "zoned": pa.array(column(*TIMES[1:]), pa.timestamp("us", "UTC")),
            "day": column(*(time.date() for time in TIMES)),
            "meta": meta,
            "tags": [cell and json.dumps(cell, ensure_ascii=False) for cell in meta],
        }
    )


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


class RandomRules:
    """Each method gives some text, and a function of a row that gives its value, with None for SQL's unknown."""

    def __init__(self, seed, nested):
        self.rng, self.nested = random.Random(seed), nested

    def rule(self, depth=2):
        pick = self.rng.random()
        if not depth or pick < 0.4:
            kinds = [self.limit, self.limit, self.time, self.labels, self.null, self.words, self.prefixes]
            return self.rng.choice(kinds)()
        text, meaning = self.rule(depth - 1)
        if pick < 0.55:
            return f"not ({text})", known(operator.not_, meaning)
        if pick < 0.6:
            return f"({text}) is not true", lambda row: meaning(row) is not True
        (other_text, other), decisive = self.rule(depth - 1), pick < 0.8

        def joined(row):
            both = meaning(row), other(row)
            return decisive if decisive in both else None if None in both else not decisive

        return f"({text}) {'or' if decisive else 'and'} ({other_text})", joined

    def limit(self):
        (a, first), (b, second) = self.number(), self.number()
        text, value = self.rng.choice(
            [
                (a, first),
                (f"{a} / {b}", known(lambda top, bottom: top / bottom if bottom else None, first, second)),
                (f"2*{a} - 0.5*{b}", known(lambda one, other: 2 * one - 0.5 * other, first, second)),
            ]
        )
        limits = [-1.5, 0, 1, 2, 2.5, 3, 9, 18] + [0.1, 1 / 3] * (text == a)
        if self.rng.random() < 0.15:
            (text, value), limits = self.column("id"), [BIG - 1, BIG, BIG + 1]
        return self.compared(text, value, limits, repr)

    def time(self):
        name = self.rng.choice(["at", "zoned", "day"])
        value = known(as_time, self.column(name)[1])
        if self.rng.random() < 0.4:
            return self.compared(f"hour({name})", known(lambda time: time.hour, value), [0, 2, 6, 9, 23], repr)
        if self.rng.random() < 0.2:
            time = self.rng.choice(TIMES)
            return f"{name} = '{time}'", known(time.__eq__, value)
        return self.compared(name, value, TIMES, lambda time: f"'{time}'")

    def compared(self, text, value, limits, write):
        low, high = sorted(self.rng.choices(limits, k=2))
        if self.rng.random() < 0.2:
            return f"{text} between {write(low)} and {write(high)}", known(lambda v: low <= v <= high, value)
        symbol, relation = self.rng.choice(list(RELATIONS.items()))
        return f"{text} {symbol} {write(low)}", known(lambda v: relation(v, low), value)

    def labels(self):
        (text, value), pool = self.rng.choice(
            [
                (self.column(ODD), LABELS),
                (self.column(ODD), LABELS),
                (self.column("x"), [0.1, 1 / 3, 2, 120.0]),
                (self.column("n"), [0, 2.0, 2.5, 120]),
                (self.column("id"), [BIG, BIG + 1]),
                (self.column("flag"), [True, False]),
                (self.field("source"), LABELS),
                (self.field("score"), [0.1, 2, 120]),
                (self.field("ok"), [True, False]),
                (self.count(), [0, 1, 3]),
            ]
        )
        chosen = self.rng.sample(pool, self.rng.randint(1, len(pool) // 2))
        listed = ", ".join(quoted(label) if isinstance(label, str) else repr(label) for label in chosen)
        opposite = self.rng.random() < 0.3
        return f"{text} {'not ' * opposite}in ({listed})", known(lambda v: (v in chosen) != opposite, value)

    def null(self):
        text, value = self.rng.choice([self.number(), self.text(), self.column("at"), self.field("absent")])
        return f"{text} is null", lambda row: value(row) is None

    def words(self):
        (text, value), words = self.text(), self.rng.sample(WORDS, self.rng.randint(1, 3))

        def has(cell, word):
            before, after = ("(?<!\\w)" * word[0].isalnum(), "(?!\\w)" * word[-1].isalnum())
            return word in cell if word == "中国" else bool(re.search(before + re.escape(word) + after, cell, re.I))

        meaning = known(lambda cell: any(has(cell, word) for word in words), value)
        return f"contains_word({text}, {', '.join(map(quoted, words))})", meaning

    def prefixes(self):
        text, value = self.rng.choice([self.column(ODD), self.field("source")])
        starts = tuple(label[: self.rng.randint(1, 4)] for label in self.rng.sample(LABELS, 3))
        meaning = known(lambda cell: cell.startswith(starts), value)
        return f"starts_with({text}, {', '.join(map(quoted, starts))})", meaning

    def number(self):
        return self.rng.choice([self.column("x"), self.column("n"), self.field("score"), self.count()])

    def count(self):
        (text, value), name = self.text(), self.rng.choice(list(COUNTS))
        return f"{name}({text})", known(COUNTS[name], value)

    def text(self):
        return self.rng.choice([self.column("text"), self.column("text"), self.field("inner", "the text")])

    def column(self, name):
        return "`" + name.replace("`", "``") + "`", lambda row: row[name] if row[name] == row[name] else None

    def field(self, *keys):
        def value(row):
            cell = row["meta"]
            for key in keys:
                cell = cell and cell.get(key)
            return cell

        return self.rng.choice(self.nested) + "".join(f".`{key}`" for key in keys), value


def known(function, *values):
    """A function of some values, which is unknown where one of them is."""

    def of_row(row):
        given = [value(row) for value in values]
        return None if None in given else function(*given)

    return of_row


def as_time(value):
    return datetime.datetime.fromisoformat(value.isoformat()).replace(tzinfo=None)


def assert_rules_agree(rules, table, count_where, dialect, nested=("tags",)):
    """So many random rules, and one for each count, mean the same by every road.

    `table` holds `awkward_rows()`, and `count_where` counts its rows for each of some SQL conditions.
    """
    rows, maker = awkward_rows(), RandomRules(seed=100, nested=nested)
    drawn = [maker.rule() for _ in range(rules)]
    drawn += [
        (f"{name}(text) >= 3", known(lambda text, of=of: of(text) >= 3, lambda row: row["text"]))
        for name, of in COUNTS.items()
    ]
    texts, cells = [text for text, _ in drawn], rows.to_pylist()
    masks = [[meaning(row) is True for row in cells] for _, meaning in drawn]
    expected = dict(zip(texts, map(sum, masks), strict=True))
    assert sum(0 < count < len(rows) for count in expected.values()) > len(expected) / 2

    regions = list(map(sb.parse_region, texts))
    for text, region, mask in zip(texts, regions, masks, strict=True):
        assert sb.parse_region(str(region)) == region, text
        assert region.contains(rows).tolist() == mask, text
    counted = table.count([resolved(region.filter(), table) for region in regions])
    _assert_counts(texts, counted, expected)
    written = count_where([region.sql(dialect) for region in regions])
    _assert_counts(texts, written, expected)


def _assert_counts(texts, counts, expected):
    wrong = {
        text: (count, expected[text]) for text, count in zip(texts, counts, strict=True) if count != expected[text]
    }
    assert not wrong, wrong


def counts_query(table_name, conditions):
    return f"select {', '.join(f'count(case when {one} then 1 end)' for one in conditions)} from {table_name}"


def counter(engine, table_name, *settings):
    """Sends the conditions through the driver as they are, like a user who pastes them."""

    def count_where(conditions):
        with engine.connect() as connection:
            cursor = connection.connection.cursor()
            for statement in (*settings, counts_query(table_name, conditions)):
                cursor.execute(statement)
            return list(cursor.fetchall()[0])

    return count_where
