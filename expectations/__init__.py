"""The checks for Great Expectations. Importing this package registers them."""

from importlib.util import find_spec

from selbias_checks.errors import MissingDependencyError

if find_spec("great_expectations") is None:
    raise MissingDependencyError.for_extra("Great Expectations", "gx")

# A project with the store hook loads this class from here, and so imports the expectations before any suite.
from great_expectations.data_context.store import ExpectationsStore
from selbias_expectations.failure_rate import ExpectDecisionFailureRateBelow
from selbias_expectations.new_selection import ExpectNoNewSelectionBias
from selbias_expectations.selection import ExpectNoLinearSelectionBias
from selbias_expectations.store_hook import install_store_hook

__all__ = [
    "ExpectDecisionFailureRateBelow",
    "ExpectNoLinearSelectionBias",
    "ExpectNoNewSelectionBias",
    "ExpectationsStore",
    "install_store_hook",
]
