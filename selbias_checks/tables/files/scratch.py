"""The private DuckDB database through which files are read, and how names and text are written in its SQL."""

import glob
import os
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from selbias_checks.tables.files.options import FileOptions, Needs, Use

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
    usual_decimal: str | None = "."
    """What the format suggests when no value settles it."""
    has_nulls: bool = True
    """Whether the format can mark a value as missing, so that it needs no word such as NA to do so."""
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

    def copy(self, query: str) -> str:
        """A source of the query's rows, in their order, which is far quicker to read again than text is.

        It is a Parquet file: a table that outgrows the memory limit would be written out again by each query.
        """
        file = self.new_file()
        with self.in_order():
            self.database.execute(
                f"""SET preserve_insertion_order = false; -- For the limit in bytes. One thread keeps the order anyway.
                COPY ({query}) TO {literal(str(file))} (FORMAT parquet, COMPRESSION uncompressed,
                    ROW_GROUP_SIZE_BYTES '{_ROW_GROUP}', DICTIONARY_SIZE_LIMIT {_DICTIONARY_VALUES})"""
            )
        return numbered_rows(file)

    def store(self, query: str) -> str:
        """The name of a new table with the query's rows, in their order."""
        name = f"stored_{next(self._numbers)}"
        with self.in_order():
            self.database.execute(f"CREATE TABLE {name} AS {query}")
        return name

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
    needs: Needs
    work: Scratch
    tell: Tell

    def use(self, name: str) -> Use | None:
        return self.needs.use(name, self.options.text_columns)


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


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: Iterable[Path]) -> str:
    """These very files, though DuckDB takes every name for a pattern."""
    return f"[{literals(glob.escape(str(path.absolute())) for path in paths)}]"


def numbered_rows(file: Path) -> str:
    return f"read_parquet({file_list([file])}, file_row_number = true, hive_partitioning = false)"


def tidy_names(names: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", name.strip()) or f"unnamed_{i}" for i, name in enumerate(names, 1)]
