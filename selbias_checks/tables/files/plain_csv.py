"""A quick way through a large CSV file that a program wrote.

Arrow parses and converts rows in about 60% of DuckDB's time. It is trusted only with a file that holds no surprise:
at the first it gives up, and the file is read as any other is.
"""

import functools
from collections.abc import Collection, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from selbias_checks.tables.files.arrow import gathered
from selbias_checks.tables.files.csv_layout import Layout
from selbias_checks.tables.files.forms import ABSENT, WITH_MARK, Form
from selbias_checks.tables.types.numerals import MISSING_AMONG_NUMBERS

_MISSING = sorted({"NaN", "None", "\\N", *MISSING_AMONG_NUMBERS, *map(str.upper, MISSING_AMONG_NUMBERS)})
"""Arrow minds their letter case."""


def plain_type(forms: Form) -> pa.DataType | None:
    """The type to try for a column whose first rows have these forms; None if it must be read as text."""
    present = forms & ~ABSENT
    if present == Form.ISO_DATE:
        return pa.timestamp("us")
    if present and present in Form.WHOLE | Form.LONG:
        return pa.int64()
    if Form.POINT in present and present in Form.WHOLE | Form.EXPONENT | WITH_MARK["."]:
        return pa.float64()
    return None


def copy_plain(
    path: Path, layout: Layout, types: Mapping[str, pa.DataType], needed: Collection[str], copy: Path
) -> bool:
    """Write the `needed` cells to a Parquet file, with these `types` or as text. False if a row does not allow it."""
    cells = [f"c{i}" for i in range(len(layout.names))]
    schema = pa.schema([(cell, types.get(cell, pa.string())) for cell in needed])
    parsed = {cell: pa.float64() if types.get(cell) == pa.float64() else pa.string() for cell in cells}
    labels = [cell for cell in needed if cell not in types]
    try:
        with (
            pyarrow.csv.open_csv(
                path,
                pyarrow.csv.ReadOptions(use_threads=False, skip_rows=layout.header_line, column_names=cells),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter, quote_char=layout.quote or False, newlines_in_values=True
                ),
                pyarrow.csv.ConvertOptions(column_types=parsed, null_values=_MISSING),
            ) as batches,
            pyarrow.parquet.ParquetWriter(
                copy, schema, compression="none", use_dictionary=labels, write_statistics=False
            ) as writer,
        ):
            for rows in gathered(batches):
                columns = {cell: _convert(rows[cell], types.get(cell), layout.quote) for cell in cells}
                if _may_have_empty_row(columns, types):
                    return False
                writer.write_table(pa.table([columns[cell] for cell in needed], schema=schema))
    except ValueError:  # Among them Arrow's own.
        return False
    return True


def _convert(values: pa.ChunkedArray, kind: pa.DataType | None, quote: str) -> pa.ChunkedArray:
    if values.type == kind:
        return values
    if kind is None:
        if pc.any(pc.match_substring_regex(pc.unique(values), f"[\r\n{quote}]")).as_py():
            raise ValueError("These quotes may be stray ones.")
        return pc.if_else(pc.equal(values, ""), None, values)
    text = pc.if_else(pc.is_in(values, pa.array(_MISSING)), None, values)
    converted = text.cast(kind)
    if kind == pa.int64() and not converted.cast(pa.string()).equals(text):
        raise ValueError("A number such as 007 is a code.")
    return converted


def _may_have_empty_row(columns: Mapping[str, pa.ChunkedArray], typed: Collection[str]) -> bool:
    blank = functools.reduce(pc.and_, (columns[cell].is_null() for cell in typed))
    texts = (values.filter(blank) for cell, values in columns.items() if cell not in typed)
    filled = (pc.match_substring_regex(text, r"[\pL\pN]").fill_null(False) for text in texts)
    return bool(pc.any(blank).as_py()) and not pc.all(functools.reduce(pc.or_, filled, False)).as_py()
