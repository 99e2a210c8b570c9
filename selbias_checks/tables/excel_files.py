"""A sheet of a workbook, written out as CSV so that titles, totals and text get the treatment that they get there."""

import csv
from pathlib import Path
from typing import Any

from selbias_checks.errors import InputError, MissingDependencyError, SourceError
from selbias_checks.options import suggestion


def export_sheet(path: Path, sheet: str | None, copy: Path) -> None:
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
            filled = [name for name in shown if book.get_sheet_by_name(name).start is not None]
            if len(filled) != 1:
                raise InputError(
                    f"{path} has {len(filled)} sheets in view with something on them. Name one with `sheet`."
                    f"{suggestion('', filled or book.sheet_names)}"
                )
            (sheet,) = filled
        elif sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}.{suggestion(sheet, book.sheet_names)}")
        rows = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise SourceError(f"Cannot read {path} as a workbook: {error}") from None
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    """Workbooks store whole numbers as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
