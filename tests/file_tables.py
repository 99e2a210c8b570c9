"""Reading files as the command line does."""

from selbias_checks.tables.file_options import FileOptions, Needs
from selbias_checks.tables.files import open_file


def read_path(path, measures=None, labels=(), flags=(), notes=None, **options):
    needs = Needs(measures or (), labels, flags, others=measures is None)
    with open_file(path, FileOptions(**options), needs, ([] if notes is None else notes).append) as frame:
        return frame
