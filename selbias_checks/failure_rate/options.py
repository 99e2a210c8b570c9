"""The options of the failure-rate check."""

import contextlib
import datetime
import math
import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError

Label = bool | int | float | str

VERDICT_OPTIONS = ("threshold", "per", "require", "unseen_factor", "max_difference", "on_inconclusive")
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


def _number(low: float, high: float, allowed: str) -> o.Parser:
    def parse(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
            raise o.Expected(allowed)
        return float(value)

    return parse


def _horizon(value: Any) -> float | str:
    """A number; or as text, a duration such as "365 days" or a date."""
    if isinstance(value, datetime.timedelta):
        value = f"{value / datetime.timedelta(days=1):f} days"
    text = "" if isinstance(value, bool) else str(value).strip()
    if days := re.fullmatch(r"(\d+(?:\.\d+)?) *(?:d|days?)", text, re.IGNORECASE):
        return f"{float(days[1]):.12g} days"
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(text)
        in_utc = moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return in_utc.isoformat().removesuffix("T00:00:00")
    raise o.Expected('a number from 0 up, a duration such as "365 days", or a date such as "2024-06-30"')


def _column(help: str) -> Any:
    return o.option(o.optional(o.column_name), help, None)


@dataclass(frozen=True, kw_only=True)
class FailureRateOptions(o.Options):
    decision: str = o.option(o.column_name, "Column of the past decisions: who was accepted.")
    outcome: str = o.option(o.column_name, "Column of outcomes, known only for accepted cases.")
    failure_value: Label = o.option(_label, "The value in the outcome column that means failure.")
    features: tuple[str, ...] = o.option(o.column_names, "Numeric or categorical columns known at decision time.")
    decision_maker: str | None = _column("Column of who made each decision.")
    policy: str | None = _column("Column of the evaluated policy's decisions.")
    risk_score: str | None = _column("Instead of policy: a column of scores, where higher is riskier.")
    acceptance_rate: float | None = o.option(
        o.optional(o.fraction(one=True)), "With risk_score: the share of cases accepted, lowest scores first.", None
    )
    accept_value: Label | None = o.option(
        o.optional(_label), "The value in the decision column that means accepted. By default, true or 1.", None
    )
    policy_accept_value: Label | None = o.option(
        o.optional(_label), "The value in the policy column that means accepted, if it is coded another way.", None
    )
    accept_probability: str | None = _column(
        "Column of the known chance that each case had of acceptance, as with a random holdout."
    )
    strata: tuple[str, ...] = o.group_by_option("Columns within whose values cases go to decision makers by lot.")
    outcome_age: str | None = _column("Column of how long each case has run, or of the date on which it began.")
    horizon: float | str | None = o.option(
        o.optional(_horizon),
        "With outcome_age: the age at which an outcome is known, or the last date of a case that is old enough.",
        None,
    )
    weight: str | None = _column("Column of amounts, so that rates are shares of their total.")
    versus: str | None = _column("Column of another policy's decisions, to compare the evaluated one with.")
    threshold: float | None = o.option(
        o.optional(o.fraction(one=True)), "The failure rate to stay below. Without it nothing passes.", None
    )
    per: str = o.option(
        o.OneOf(("case", "accepted")), "Whether threshold is a share of all cases or of those accepted.", "case"
    )
    require: str = o.option(
        o.OneOf(("model", "random_assignment", "known_probabilities", "data")),
        "The most that a pass may rest on: the model, random assignment of cases, accept_probability, or the data.",
        "model",
    )
    unseen_factor: float | None = o.option(
        o.optional(_number(1, 1e6, "a number from 1 to 1,000,000")),
        "Kinds of case that nobody accepted fail at most this many times as often as predicted. By default all may.",
        None,
    )
    max_difference: float | None = o.option(
        o.optional(_number(-1, 1, "a number from -1 to 1")),
        "With versus: the policy's rate less the other's must be below this. 0 demands that it be better.",
        None,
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
    segments: str = o.option(
        o.OneOf(("report", "gate")), "With gate, every segment of group_by must be below threshold too.", "report"
    )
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
        names = (*self.features, self.risk_score, self.accept_probability, self.outcome_age, self.weight)
        return [name for name in names if name is not None]

    @property
    def label_columns(self) -> list[str]:
        """The columns whose values are only told apart."""
        names = (
            self.decision,
            self.outcome,
            self.policy,
            self.versus,
            self.decision_maker,
            *self.strata,
            *self.group_by,
        )
        return [name for name in names if name is not None]

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.policy is None) == (self.risk_score is None):
            raise InputError("Give the policy to evaluate in one way: policy, or risk_score with acceptance_rate.")
        if (self.risk_score is None) != (self.acceptance_rate is None):
            raise InputError("risk_score and acceptance_rate go together: give both, or policy alone.")
        if self.policy is None and self.versus is None and self.policy_accept_value is not None:
            raise InputError("policy_accept_value needs policy.")
        if (self.outcome_age is None) != (self.horizon is None):
            raise InputError("outcome_age and horizon go together: give both, or neither.")
        if self.max_difference is not None and self.versus is None:
            raise InputError("max_difference needs versus.")
        if self.segments == "gate" and not self.group_by:
            raise InputError('segments="gate" needs group_by.')
        if self.link == "logit":
            object.__setattr__(self, "model", "bell")
        if self.link == "logit" and self.engine == "laplace":
            raise InputError('link="logit" runs in Stan only. Use engine="stan", or link="probit".')
