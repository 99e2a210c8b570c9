"""What this installation can do."""

import platform
from importlib import metadata

from selbias_checks import __version__
from selbias_checks.cli.output import write
from selbias_checks.failure_rate.fit.engines.runtimes import stan_runtimes

_EXTRAS = {
    "gx": "great_expectations",
    "pandera": "pandera",
    "postgres": "psycopg",
    "mysql": "pymysql",
    "delta": "deltalake",
    "s3": "s3fs",
    "excel": "python-calamine",
    "polars": "polars",
    "spark": "pyspark",
    "dbt": "dbt-duckdb",
}
"""Each extra, with the distribution that shows it is installed."""


def print_diagnosis() -> None:
    write(f"selbias {__version__}, Python {platform.python_version()}, PyTorch {_version('torch')}")
    write("\nStan runtimes (the first that is available is used; --engine laplace needs neither)")
    for runtime in stan_runtimes():
        _line(runtime.name, runtime.available, runtime.detail)
    write("\nIntegrations")
    for extra, distribution in _EXTRAS.items():
        version = _version(distribution)
        _line(extra, bool(version), f"{distribution} {version}" if version else f'in a clone: pip install ".[{extra}]"')


def _line(name: str, available: bool, detail: str) -> None:
    write(f"  {name:<11}{'yes' if available else 'no':<5}{detail}")


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
