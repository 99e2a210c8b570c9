"""From whatever the caller passed to a `Table`."""

import logging
import os
import sys
from collections.abc import Collection
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.storage import Location, shown
from selbias_checks.tables.base import Table
from selbias_checks.tables.files.options import FileOptions
from selbias_checks.tables.frames.table import FrameTable


def as_table(source: Any, columns: Collection[str] | None = None) -> Table:
    """A frame, a Hugging Face `Dataset`, or the path or URL of a table.

    If `columns` are given, no other need be read.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return _read(source, FileOptions(), columns)
    # Whoever holds a Spark frame or a dataset has imported its library, and nobody else should have to.
    if (spark := sys.modules.get("pyspark.sql")) and isinstance(source, spark.DataFrame):
        from selbias_checks.tables.spark import SparkTable

        return SparkTable(source)
    datasets: Any = sys.modules.get("datasets")
    # A project may have a module of that name of its own.
    if hasattr(datasets, "DatasetDict") and isinstance(source, datasets.Dataset | datasets.DatasetDict):
        if isinstance(source, dict):
            raise InputError(f"The dataset has the splits {', '.join(map(str, source))}. Pass one of them.")
        from selbias_checks.tables.files.opening import read_dataset

        return read_dataset(source, columns)
    return FrameTable(source)


def read_table(location: Location, **options: Any) -> Table:
    """Read a file for any check, where its path alone does not do. Remarks are logged as warnings.

    Args:
        location: The path or URL of a file or a folder, or a pattern.
        **options: The command line's flags for reading a file, as in `decimal=","` or `text_columns=["zip"]`.

    Returns:
        A table that every check takes in place of a frame.
    """
    return _read(location, FileOptions(**options))


def _read(location: Location, options: FileOptions, columns: Collection[str] | None = None) -> Table:
    from selbias_checks.tables.files.opening import read_files

    def tell(remark: str) -> None:
        logging.getLogger("selbias_checks").warning("%s: %s", shown(location), remark)

    return read_files(location, options, tell, columns)
