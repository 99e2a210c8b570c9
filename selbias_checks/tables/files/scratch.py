"""The private DuckDB database through which files are read, and how names and text are written in its SQL."""

import glob
import os
import tempfile
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from selbias_checks.tables.files.options import FileOptions, is_among
from selbias_checks.tables.types.text import Hints

Tell = Callable[[str], None]
"""Hears of each liberty that is taken with a file."""

_MOST_THREADS = 4
"""Each takes memory of its own, and more gain little on one disk."""
# What one thread needs to read and sort rows. DuckDB moves the rest of its work to the temporary folder.
_MEGABYTES = 128
_MEGABYTES_PER_COLUMN = 2
_ROW_GROUP = "16MB"
"""How much of a copy is gathered in memory before it is written."""
_DICTIONARY_VALUES = 1000
"""Enough for labels. To look for repeats among more values took a sixth of the time to make a copy."""


@dataclass(frozen=True)
class Rows:
    """Rows as a file holds them: a query whose columns are c0, c1, ..., and the file's names for those."""

    query: str
    names: list[str]
    source: Path
    """The first of the files that they come from."""
    open_marks: Mapping[str, str] = field(default_factory=lambda: Hints().open_marks)
    """As in `Hints`."""
    forms: Mapping[str, str | None] = field(default_factory=dict)
    """Of delimited text: the pattern of each column's cells; None if they were left text, and "" if none is filled."""
    zones: Mapping[str, str] = field(default_factory=dict)
    """The time zones that the file stores for its columns, which DuckDB drops."""
    categories: frozenset[str] = frozenset()
    """Columns that the file itself declares to hold labels."""
    block_bytes: int = 0
    """The most that a reader may have to unpack at once."""


@dataclass(frozen=True)
class Scratch:
    database: duckdb.DuckDBPyConnection
    folder: Path
    threads: int
    _numbers: Iterator[int] = field(default_factory=count)

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def copy(self, query: str, file: Path) -> str:
        """A source of the query's rows, in their order, which is far quicker to read again than text is.

        It is a Parquet file: a table that outgrows the memory limit would be written out again by each query.
        """
        with self.in_order():
            self.database.execute(
                f"""SET preserve_insertion_order = false; -- For the limit in bytes. One thread keeps the order anyway.
                COPY ({query}) TO {literal(str(file))} (FORMAT parquet, COMPRESSION uncompressed,
                    ROW_GROUP_SIZE_BYTES '{_ROW_GROUP}', DICTIONARY_SIZE_LIMIT {_DICTIONARY_VALUES})"""
            )
        return numbered_rows(file)

    @contextmanager
    def in_order(self) -> Iterator[None]:
        """Keep rows in the file's order. On several threads, DuckDB 2.0 can swap the parts of a CSV file."""
        self.database.execute("SET threads = 1")
        try:
            yield
        finally:
            self.database.execute(f"SET threads = {self.threads}; SET preserve_insertion_order = true")

    def new_file(self) -> Path:
        return self.folder / f"copy_{next(self._numbers)}"

    def limit_memory(self, columns: int, block_bytes: int = 0) -> None:
        # A block is held both packed and unpacked, each in a buffer that may be twice its size.
        megabytes = _MEGABYTES + _MEGABYTES_PER_COLUMN * columns + 4 * block_bytes // 1_000_000
        self.database.execute(f"SET memory_limit = '{max(self.threads, 2) * megabytes}MB'")


@dataclass(frozen=True)
class Reading:
    """What every step of reading one table goes by."""

    options: FileOptions
    work: Scratch
    tell: Tell
    columns: Collection[str] | None = None
    """The only ones to read, in any letter case."""
    labels: Collection[str] = ()
    """Columns whose text stays text, as it was in the table that this one is compared with."""

    def needs(self, name: str) -> bool:
        return self.columns is None or is_among(name, self.columns)

    def keeps_text(self, name: str) -> bool:
        return is_among(name, [*self.labels, *self.options.text_columns])


@contextmanager
def scratch() -> Iterator[Scratch]:
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with tempfile.TemporaryDirectory(prefix="selbias-") as folder:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": folder, "threads": threads}
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield Scratch(database, Path(folder), threads)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def is_one_of(value: str, texts: Iterable[str]) -> str:
    """Not `IN`, of which DuckDB makes a join: a few hundred of those take it half a minute to plan."""
    return f"list_contains([{literals(texts)}], {value})"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: Iterable[Path]) -> str:
    """These very files, though DuckDB takes every name for a pattern."""
    return f"[{literals(glob.escape(str(path.absolute())) for path in paths)}]"


def numbered_rows(file: Path) -> str:
    return f"read_parquet({file_list([file])}, file_row_number = true, hive_partitioning = false)"


def tidy_names(names: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", name.strip()) or f"unnamed_{i}" for i, name in enumerate(names, 1)]
