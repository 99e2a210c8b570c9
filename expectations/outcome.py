"""A validation result whose description is short enough for XCom and notifications."""

import json
from typing import Any

from great_expectations.core import ExpectationValidationResult

MAX_DESCRIPTION_BYTES = 12_000
"""Leaves room under 15 kB for what a suite and a checkpoint add around one result."""

_CHECKPOINT_INDENT = 16
"""The spaces that a checkpoint's `describe()` adds to each line of a result's description."""

_ALWAYS_DESCRIBED = ("schema_version", "check", "verdict", "reason", "warnings")


class GateOutcome(ExpectationValidationResult):
    """`result` is whole, for programs and Data Docs. Only `describe` and `describe_dict` leave anything out."""

    def describe_dict(self) -> dict[str, Any]:
        """The description, less the largest fields of `details` until it fits. `details["left_out"]` names them."""
        description = super().describe_dict()
        details = description["result"].get("details", {})
        for name in sorted(details.keys() - _ALWAYS_DESCRIBED, key=lambda name: (-_size(details[name]), name)):
            if _size(description) <= MAX_DESCRIPTION_BYTES:
                break
            del details[name]
            details.setdefault("left_out", []).append(name)
        return description


def _size(value: Any) -> int:
    text = json.dumps(value, indent=4)
    return len(text) + _CHECKPOINT_INDENT * text.count("\n")
