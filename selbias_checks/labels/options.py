"""The options of the failure-rate check."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError

Label = bool | int | float | str

VERDICT_OPTIONS = ("threshold", "per", "require", "on_inconclusive")
"""The options that leave the fit as it is: `FailureRateResult.with_threshold` applies them afterwards."""

AUTO_STAN_ROWS = 2000
"""`engine="auto"` runs Stan on up to this many rows."""


def _label(value: Any) -> Label:
    if getattr(value, "shape", None) == ():  # A NumPy scalar.
        value = value.item()
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip():
        return str.__str__(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise o.Expected("a value of the column: true or false, a number or a text label")


@dataclass(frozen=True, kw_only=True)
class FailureRateOptions(o.Options):
    decision: str = o.option(o.column_name, "Column of the past decisions: who was accepted.")
    outcome: str = o.option(o.column_name, "Column of outcomes, known only for accepted cases.")
    failure_value: Label = o.option(_label, "The value in the outcome column that means failure.")
    features: tuple[str, ...] = o.option(o.column_names, "Numeric or categorical columns known at decision time.")
    decision_maker: str | None = o.option(o.optional(o.column_name), "Column of who made each decision.", None)
    policy: str | None = o.option(o.optional(o.column_name), "Column of the evaluated policy's decisions.", None)
    risk_score: str | None = o.option(
        o.optional(o.column_name), "Instead of policy: a column of scores, where higher is riskier.", None
    )
    acceptance_rate: float | None = o.option(
        o.optional(o.fraction(one=True)), "With risk_score: the share of cases accepted, lowest scores first.", None
    )
    accept_value: Label | None = o.option(
        o.optional(_label), "The value in the decision column that means accepted. By default, true or 1.", None
    )
    policy_accept_value: Label | None = o.option(
        o.optional(_label), "The value in the policy column that means accepted, if it is coded another way.", None
    )
    threshold: float | None = o.option(
        o.optional(o.fraction(one=True)), "The failure rate to stay below. Without it nothing passes.", None
    )
    per: str = o.option(
        o.OneOf(("case", "accepted")), "Whether threshold is a share of all cases or of those accepted.", "case"
    )
    require: str = o.option(
        o.OneOf(("model", "random_assignment", "data")),
        "The most that a pass may rest on: the model, random assignment of cases, or the data alone.",
        "model",
    )
    level: float = o.option(o.fraction(), "Probability of the interval and of the lenient bounds.", 0.9)
    engine: str = o.option(
        o.OneOf(("auto", "stan", "laplace")),
        f"auto takes stan for up to {AUTO_STAN_ROWS:,} rows and the much faster laplace above that.",
        "auto",
    )
    model: str = o.option(
        o.OneOf(("flexible", "bell")),
        "flexible allows a skewed or rare hidden factor and curved effects; bell allows neither, and is faster.",
        "flexible",
    )
    link: str = o.option(
        o.OneOf(("probit", "logit")),
        "logit is the paper's bell-shaped model; it is slower and runs in Stan only.",
        "probit",
    )
    group_by: tuple[str, ...] = o.group_by_option("Columns whose values split the table into segments, each reported.")
    max_rows: int = o.option(
        o.whole_number(1000, 10_000_000),
        "A larger table in a database or Spark is fitted on a uniform sample of this size.",
        200_000,
    )
    on_inconclusive: str = o.on_inconclusive_option()
    seed: int = o.seed_option()

    @property
    def measured_columns(self) -> list[str]:
        """The columns whose values count as amounts where they are numbers."""
        return [name for name in (*self.features, self.risk_score) if name is not None]

    @property
    def label_columns(self) -> list[str]:
        """The columns whose values are only told apart."""
        names = (self.decision, self.outcome, self.policy, self.decision_maker, *self.group_by)
        return [name for name in names if name is not None]

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.policy is None) == (self.risk_score is None):
            raise InputError("Give the policy to evaluate in one way: policy, or risk_score with acceptance_rate.")
        if (self.risk_score is None) != (self.acceptance_rate is None):
            raise InputError("risk_score and acceptance_rate go together: give both, or policy alone.")
        if self.policy is None and self.policy_accept_value is not None:
            raise InputError("policy_accept_value needs policy.")
        if self.link == "logit":
            object.__setattr__(self, "model", "bell")
        if self.link == "logit" and self.engine == "laplace":
            raise InputError('link="logit" runs in Stan only. Use engine="stan", or link="probit".')
