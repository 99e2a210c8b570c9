"""The tests of dbt_package/ that a dbt project declares, as its manifest has them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selbias_checks.errors import InputError
from selbias_checks.gates import BY_CHECK

_PACKAGE = "selbias_checks"


@dataclass(frozen=True)
class DeclaredTest:
    node: dict[str, Any]
    parents: dict[str, dict[str, Any]]
    """The models and sources that it reads, by id."""

    @property
    def name(self) -> str:
        return str(self.node["name"])

    @property
    def check(self) -> str:
        return str(self.node["test_metadata"]["name"]).removeprefix("expect_")

    @property
    def declared(self) -> dict[str, Any]:
        """`options`, `subject`, `upstream_where` and `verdict_table`, which the test's macro has rendered."""
        if text := self.node["config"].get("meta", {}).get("selbias"):
            return dict(json.loads(text))
        raise InputError(f"The project has an older {_PACKAGE} package. Update it with `dbt deps`, and run dbt again.")

    @property
    def model(self) -> dict[str, Any]:
        """dbt attaches a test to its model, but names a source only in the argument `model`."""
        if attached := self.node.get("attached_node"):
            return self.parents[attached]
        names = re.findall(r"""['"]([^'"]+)['"]""", self.node["test_metadata"]["kwargs"]["model"])
        return next(node for node in self.parents.values() if [node.get("source_name"), node["name"]] == names)

    @property
    def subject(self) -> str:
        """As the macro names it."""
        model = self.model
        table = f"{model['schema']}.{model.get('alias') or model.get('identifier')}"
        return self.declared["subject"] or (self.name if self.node["config"].get("where") else table)

    @property
    def names(self) -> set[str]:
        """What `--select` knows it by."""
        return {self.name, self.model["name"], *(f"tag:{tag}" for tag in [*self.node["tags"], *self.model["tags"]])}

    def tables(self) -> list[tuple[str, str | None]]:
        """The model's quoted name and the condition on its rows, and then the upstream's if there is one."""
        found = [(_relation(self.model), self.node["config"].get("where"))]
        if upstream := self.node["test_metadata"]["kwargs"].get("upstream"):
            others = [node for node in self.parents.values() if node is not self.model]
            if not re.search(r"\b(ref|source)\s*\(", upstream) or others[1:]:
                raise InputError(f"upstream must be one ref() or source(); got {upstream!r}.")
            found.append((_relation(others[0] if others else self.model), self.declared["upstream_where"]))
        return found


def read_tests(path: Path) -> list[DeclaredTest]:
    try:
        manifest = json.loads(path.read_bytes())
        nodes = manifest["nodes"] | manifest["sources"]
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}. dbt writes it with each `dbt run`.") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{str(path)!r} is not a manifest of dbt.") from None
    tests = (
        DeclaredTest(node, {parent: nodes[parent] for parent in node["depends_on"]["nodes"]})
        for node in nodes.values()
        if (node.get("test_metadata") or {}).get("namespace") == _PACKAGE and node["config"].get("enabled", True)
    )
    return sorted((test for test in tests if test.check in BY_CHECK), key=lambda test: (test.model["name"], test.name))


def _relation(node: dict[str, Any]) -> str:
    if not node.get("relation_name"):
        raise InputError(f"{node['name']} is an ephemeral model, which cannot be read. Make it a view or a table.")
    return str(node["relation_name"])
