import pytest
from file_tables import read_path
from s3_server import bucket, s3_server  # noqa: F401


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **more):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, **more)

    return read
