"""A Spark session in local mode on 127.0.0.1, for the integration tests and the benchmarks."""

import os
import socket
import sys
import tempfile
from contextlib import contextmanager
from unittest import mock


@contextmanager
def spark_session(connect=False):
    """With `connect`, it also serves Spark Connect, on the port in its setting spark.connect.grpc.binding.port."""
    from pyspark.sql import SparkSession

    variables = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory(prefix="spark-") as folder, mock.patch.dict(os.environ, variables):
        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # Short jobs never repay full compilation.
            "spark.driver.host": "127.0.0.1",
            "spark.sql.session.timeZone": "America/Los_Angeles",  # No answer may depend on it.
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.warehouse.dir": folder,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        if connect:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                settings["spark.connect.grpc.binding.port"] = str(probe.getsockname()[1])
            settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
            settings["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
