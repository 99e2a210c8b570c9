"""Reading files as the command line does."""

from selbias_checks.tables.files.opening import open_files
from selbias_checks.tables.files.options import FileOptions


def read_path(path, columns=None, measures=(), notes=None, **options):
    """Every row. A column that is mostly numbers is refused as by a check that measures them all."""
    with open_files([path], FileOptions(**options), ([] if notes is None else notes).append, columns) as table:
        for name in measures:
            table.resolve_number(name)
        table.refuse_strays(table.kinds)
        return table.sample_rows(list(table.kinds), None, 0)
