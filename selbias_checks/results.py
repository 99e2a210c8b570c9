"""What the results of the checks share: the verdict, the row counts, and the stored form."""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from selbias_checks.errors import InputError
from selbias_checks.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pydantic import TypeAdapter

Verdict = Literal["pass", "fail", "inconclusive"]

Progress = Callable[[str], None]
"""Told, in a few words, which step of a check is starting."""


@dataclass(frozen=True)
class RowCounts:
    seen: int
    """Rows in the table, or in the batch that was judged."""
    used: int
    """Rows that the fit ran on; fewer than `seen - dropped` when the table was sampled."""
    dropped: int
    """Rows that could not be used."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Fields marked `exclude` in their metadata (per-row arrays) stay out of the stored form."""

    check: ClassVar[str]
    options_type: ClassVar[type[Options]]
    schema_version: ClassVar[int] = 1

    verdict: Verdict
    reason: str
    """Why, in a sentence or a few."""
    options: dict[str, Any]
    """Every option as it took effect."""
    rows: RowCounts

    @property
    def passed(self) -> bool:
        """Whether a gate lets the table through. `inconclusive` does so only with `on_inconclusive="pass"`."""
        return self.verdict == "pass" or (self.verdict == "inconclusive" and self.options["on_inconclusive"] == "pass")

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {self.reason}>"

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values. It holds binned counts, never the table's rows."""
        fields = self.__dataclass_fields__
        unstored = {name for name, field in fields.items() if field.metadata.get("exclude")}
        stored = json.loads(_adapter(type(self)).dump_json(self, exclude=unstored))
        return {"schema_version": self.schema_version, "check": self.check, **stored}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Open `stored`, which `to_dict` wrote in this release or an earlier one. Newer options get their defaults."""
        from pydantic import ValidationError

        if stored.get("check") != cls.check or stored.get("schema_version") != cls.schema_version:
            raise InputError(
                f"Expected a {cls.check!r} result of schema_version {cls.schema_version}; "
                f"got {stored.get('check')!r}, version {stored.get('schema_version')!r}."
            )
        try:
            result: Self = _adapter(cls).validate_python(
                {k: v for k, v in stored.items() if k not in ("check", "schema_version")}
            )
        except ValidationError as error:
            raise InputError(f"This is not a complete {cls.check!r} result: {error}") from None
        return replace(result, options=cls.options_type.defaults() | result.options)

    def plot(self) -> "Figure":
        """The evidence as one matplotlib figure."""
        from selbias_checks.report.plots import plot

        return plot(self)

    def to_html(self) -> str:
        """A self-contained page that opens offline."""
        from selbias_checks.report.html import page

        return page(self)

    def _repr_html_(self) -> str:
        from selbias_checks.report.html import fragment

        return fragment(self)


def _new_adapter(result_type: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(result_type)


_adapter: Callable[[type], "TypeAdapter[Any]"] = functools.cache(_new_adapter)
