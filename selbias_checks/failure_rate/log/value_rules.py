"""What the columns of probabilities and weights may hold. The rules are filters, so they cover a sampled table too."""

from dataclasses import dataclass
from typing import Literal

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.tables.filters import AllOf, Compare, Filter, IsFinite, Not, Sum


@dataclass(frozen=True)
class ValueRule:
    among: Literal["all", "accepted", "rejected"]
    broken_by: Filter
    fault: str

    def check(self, breaches: int) -> None:
        if breaches:
            rows = "a row" if breaches == 1 else f"{breaches:,} rows"
            raise InputError(f"Column {self.broken_by.columns[0]!r} has {rows} with {self.fault}")


def value_rules(options: FailureRateOptions) -> list[ValueRule]:
    rules = []
    if (name := options.accept_probability) is not None:
        chance = Sum({name: 1.0})
        valid = AllOf((Compare(chance, ">=", 0.0), Compare(chance, "<=", 1.0)))
        rules += [
            ValueRule("all", Not(valid), "a probability that is missing or outside 0 to 1."),
            ValueRule("accepted", Compare(chance, "<=", 0.0), "probability 0 on a case that was accepted."),
            ValueRule("rejected", Compare(chance, ">=", 1.0), "probability 1 on a case that was rejected."),
        ]
    if (name := options.weight) is not None:
        valid = AllOf((IsFinite(name), Compare(Sum({name: 1.0}), ">=", 0.0)))
        rules.append(ValueRule("all", Not(valid), "a weight that is missing, infinite or negative."))
    return rules
