"""A sheet of a workbook, written out as CSV so that titles, totals and text get the treatment that they get there."""

import csv
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from selbias_checks.errors import InputError, MissingDependencyError, SourceError
from selbias_checks.options import suggestion
from selbias_checks.tables.files.scratch import Tell
from selbias_checks.wording import counted

_ERROR_CELL = re.compile(rb"""\st=["']e["']""")
"""How the XML of a sheet marks one."""


def export_sheet(path: Path, sheet: str | None, copy: Path, tell: Tell) -> None:
    """Each row keeps its number. Formulas give the values that were saved with them."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise MissingDependencyError.for_extra("python-calamine", "excel") from None
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if sheet is None:
            shown = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            sheet = _only_table(path, [book.get_sheet_by_name(name) for name in shown], tell)
        elif sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}.{suggestion(sheet, book.sheet_names)}")
        rows = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise SourceError(f"Cannot read {path} as a workbook: {error}") from None
    if any("" in row for row in rows):
        _tell_of_errors(path, sheet, tell)
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows(map(_cell, row) for row in rows)


def _only_table(path: Path, sheets: list[Any], tell: Tell) -> str:
    """The name of the sheet to read. Beside a table, a sheet of one row or one column is taken for notes."""
    filled = [sheet for sheet in sheets if sheet.start is not None]
    tables = [str(sheet.name) for sheet in [each for each in filled if min(each.height, each.width) > 1] or filled]
    if not tables:
        raise InputError(f"{path} has nothing on its visible sheets.")
    if len(tables) > 1:
        raise InputError(
            f"{path} has {len(tables)} sheets with a table. Name one with `sheet`.{suggestion('', tables)}"
        )
    if len(filled) > 1:
        tell(f"Took {tables[0]!r} as the sheet with the table. If that is wrong, pass `sheet`.")
    return tables[0]


def _tell_of_errors(path: Path, sheet: str, tell: Tell) -> None:
    """Calamine reads an error such as #DIV/0! as an empty cell. openpyxl knows them, but is ten times slower."""
    sheets = []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            sheets = [name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
            if sheets and not any(_ERROR_CELL.search(archive.read(name)) for name in sheets):
                return
    if not sheets:
        tell("Read empty cells as missing. In this format, errors such as #DIV/0! cannot be told from them.")
        return
    try:
        import openpyxl
    except ImportError:
        raise MissingDependencyError.for_extra("openpyxl", "excel") from None
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # Of features that it would not save.
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()  # Some programs record them wrongly.
        errors = [cell for row in cells.iter_rows() for cell in row if cell.data_type == "e"]
    if errors:
        count = counted(len(errors), "cell that holds an error", "cells that hold errors")
        tell(f"Read {count} as missing, starting with {errors[0].value} in {errors[0].coordinate}.")


def _cell(value: Any) -> Any:
    """Workbooks store whole numbers as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
