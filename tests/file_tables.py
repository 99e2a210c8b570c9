"""Reading files as the command line does."""

from selbias_checks.tables.files.opening import open_files
from selbias_checks.tables.files.options import FileOptions, Needs


def read_path(path, measures=None, labels=(), flags=(), notes=None, dates_only=False, **options):
    needs = Needs(measures or (), labels, flags, others=None if measures is None else (), dates_only=dates_only)
    with open_files([path], FileOptions(**options), needs, ([] if notes is None else notes).append) as table:
        return table.sample_rows(list(table.kinds), None, 0)
