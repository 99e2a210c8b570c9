"""An S3 server on this machine. Import both fixtures into a conftest.py or a test module."""

import logging
import uuid

import fsspec
import pytest


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("s3fs")
    moto = pytest.importorskip("moto.server")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = moto.ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of an empty bucket. This process and its children reach S3 only at that server, with dummy keys."""
    settings = {"endpoint_url": s3_server, "key": "dummy-id", "secret": "dummy-secret"}
    monkeypatch.setitem(fsspec.config.conf, "s3", settings)
    for name, value in settings.items():
        monkeypatch.setenv(f"FSSPEC_S3_{name.upper()}", value)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    fsspec.filesystem("s3").mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"
