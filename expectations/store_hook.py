"""Making a project import these expectations by itself."""

from great_expectations.data_context import AbstractDataContext, FileDataContext

from selbias_checks.errors import InputError

_MODULE = "selbias_expectations"


def install_store_hook(context: AbstractDataContext) -> None:
    """Name this package in the project's `great_expectations.yml`. Call it once, and commit the file.

    Great Expectations drops an expectation whose class is not imported, and the checkpoint then succeeds without it.
    With the hook, opening the project imports the classes, or fails if the package is not installed.

    Args:
        context: The project's file context.
    """
    if not isinstance(context, FileDataContext):
        raise InputError('The store hook needs a file context, as from gx.get_context(mode="file").')
    store = context.config.stores[context.config.expectations_store_name]
    module = store.get("module_name", _MODULE)
    if store["class_name"] != "ExpectationsStore" or module.partition(".")[0] not in (_MODULE, "great_expectations"):
        raise InputError(f"The project has its own expectations store. Add `import {_MODULE}` to that store's module.")
    store["module_name"] = _MODULE
    context.variables.save()
