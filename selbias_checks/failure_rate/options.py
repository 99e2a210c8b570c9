"""The options of the failure-rate check."""

import contextlib
import datetime
import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from selbias_checks import options as o
from selbias_checks.errors import InputError

Label = bool | int | float | str

Labels = Label | tuple[Label, ...]

VERDICT_OPTIONS = ("threshold", "per", "require", "unseen_factor", "out_of_sample", "max_difference", "on_inconclusive")
"""The options that leave the fit as it is: `FailureRateResult.with_threshold` applies them afterwards."""

DECISION_LABELS = ("accept_value", "reject_value", "withdrawn_value", "not_taken_value")
OUTCOME_LABELS = ("failure_value", "success_value", "pending_value", "not_taken_value")
LABEL_OPTIONS = tuple(dict.fromkeys((*DECISION_LABELS, *OUTCOME_LABELS, "policy_accept_value")))
"""The options that take one value of a column, or a list of them."""

AUTO_STAN_ROWS = 2000
"""`engine="auto"` runs Stan on up to this many rows."""

PLAUSIBLE_SELECTION = 0.55
"""The hidden selection that a pass must survive by default. In simulated logs, 0.5 still let through some bad policies
where hard cases leaned to the strict decision makers, and 0.6 began to stop good ones on sound logs."""

SKILL_SPREAD = 0.04
"""The default `skill_spread`: about the least with which the interval held its level where the lenient decision makers
saw twice as much as the strict."""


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
    raise o.Expected("a value of the column: true or false, a number or a text label; or a list of them")


def _labels(value: Any, label: o.Parser = _label) -> Labels:
    """A list of one is that one, so that it is stored the same however it was given."""
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable) or getattr(value, "shape", None) == ():
        return label(value)
    labels = tuple(map(label, sorted(value, key=str) if isinstance(value, set | frozenset) else value))
    if not labels:
        raise o.Expected("one value of the column, or more")
    return labels if len(labels) > 1 else labels[0]


def _labels_or_blank(value: Any) -> Labels:
    return _labels(value, lambda item: "" if isinstance(item, str) and not item.strip() else _label(item))


def stressed_selection(stated: float | None) -> float:
    """The hidden selection that a pass by the model must survive, given `max_hidden_selection`."""
    return PLAUSIBLE_SELECTION if stated is None else stated


def as_tuple(labels: Labels | list[Label] | None) -> tuple[Label, ...]:
    if labels is None:
        return ()
    return tuple(labels) if isinstance(labels, tuple | list) else (labels,)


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
    failure_value: Labels = o.option(_labels, "The value in the outcome column that means failure.")
    features: tuple[str, ...] = o.option(o.column_names, "Numeric or categorical columns known at decision time.")
    decision_maker: str | None = _column("Column of who made each decision.")
    policy: str | None = _column("Column of the evaluated policy's decisions.")
    risk_score: str | None = _column("Instead of policy: a column of scores, where higher is riskier.")
    acceptance_rate: float | None = o.option(
        o.optional(o.fraction(one=True)), "With risk_score: the share of cases accepted, safest first.", None
    )
    cutoff: float | None = o.option(
        o.optional(_number(-sys.float_info.max, sys.float_info.max, "a finite number")),
        "Instead of acceptance_rate: the riskiest score that is accepted.",
        None,
    )
    higher_is_safer: bool = o.option(o.true_or_false, "risk_score runs the other way, as a credit score does.", False)
    accept_value: Labels | None = o.option(
        o.optional(_labels), "The value in the decision column that means accepted. By default, true or 1.", None
    )
    reject_value: Labels | None = o.option(
        o.optional(_labels), "The decisions that mean rejected, if there are several.", None
    )
    withdrawn_value: Labels | None = o.option(
        o.optional(_labels_or_blank),
        "The decision column's value for an application that ended before a decision. Empty text names a blank.",
        None,
    )
    not_taken_value: Labels | None = o.option(
        o.optional(_labels), "The decision or outcome that means accepted, but not taken up.", None
    )
    success_value: Labels | None = o.option(
        o.optional(_labels), "The outcomes that mean success, if there are several.", None
    )
    pending_value: Labels | None = o.option(
        o.optional(_labels), "The outcome of an open case: unknown until horizon, and a success after.", None
    )
    policy_accept_value: Labels | None = o.option(
        o.optional(_labels), "The value in the policy column that means accepted, if it is coded another way.", None
    )
    applicant: str | None = _column("Column that tells which cases are those of one applicant.")
    accept_probability: str | None = _column(
        "Column of the known chance that each case had of acceptance, as with a random holdout."
    )
    strata: tuple[str, ...] = o.group_by_option("Columns within whose values cases go to decision makers by lot.")
    outcome_age: str | None = _column("Column of how long each case has run, or of the date on which it began.")
    horizon: float | str | None = o.option(
        o.optional(_horizon),
        "With outcome_age: the age at which an outcome is known, or the last date of a case that is old enough. "
        "Alone, 0 states that recorded outcomes are final.",
        None,
    )
    weight: str | None = _column("Column of amounts, so that rates are shares of their total.")
    versus: str | None = _column("Column of another policy's decisions, to compare the evaluated one with.")
    threshold: float | None = o.option(
        o.optional(o.fraction(one=True)), "The failure rate to stay below. Without it nothing passes.", None
    )
    per: str = o.option(
        o.Choice(("case", "accepted")), "Whether threshold is a share of all cases or of those accepted.", "case"
    )
    require: str = o.option(
        o.Choice(("model", "random_assignment", "known_probabilities", "data")),
        "The most that a pass may rest on: the model, random assignment of cases, accept_probability, or the data.",
        "model",
    )
    unseen_factor: float | None = o.option(
        o.optional(_number(1, 1e6, "a number from 1 to 1,000,000")),
        "Kinds of case that nobody accepted fail at most this many times as often as predicted. By default all may.",
        None,
    )
    max_hidden_selection: float | None = o.option(
        o.optional(_number(0, 0.99, "a number from 0 to 0.99")),
        f"The strongest plausible hidden selection. By default a pass must survive {PLAUSIBLE_SELECTION}, "
        "and all that the log does not rule out.",
        None,
    )
    skill_spread: float = o.option(
        o.fraction(zero=True), "How much decision makers differ in skill. 0 states that they do not.", SKILL_SPREAD
    )
    out_of_sample: bool = o.option(
        o.true_or_false, "The policy was made without these outcomes, so a pass may rest on all its power.", False
    )
    max_difference: float | None = o.option(
        o.optional(_number(-1, 1, "a number from -1 to 1")),
        "With versus: the policy's rate less the other's must be below this. 0 demands that it be better.",
        None,
    )
    level: float = o.option(o.fraction(), "Probability of the interval and of the lenient bounds.", 0.9)
    engine: str = o.option(
        o.Choice(("auto", "stan", "laplace")),
        f"auto takes stan for up to {AUTO_STAN_ROWS:,} rows and the much faster laplace above that.",
        "auto",
    )
    model: str = o.option(
        o.Choice(("flexible", "bell")),
        "flexible allows a skewed or rare hidden factor and curved effects; bell allows neither, and is faster.",
        "flexible",
    )
    link: str = o.option(
        o.Choice(("probit", "logit")),
        "logit is the paper's bell-shaped model; it is slower and runs in Stan only.",
        "probit",
    )
    group_by: tuple[str, ...] = o.group_by_option("Columns whose values split the table into segments, each reported.")
    segments: str = o.option(
        o.Choice(("report", "gate")), "With gate, every segment of group_by must be below threshold too.", "report"
    )
    max_rows: int = o.option(
        o.whole_number(1000, 10_000_000),
        "A larger table in a database or Spark is fitted on a uniform sample of this size.",
        200_000,
    )
    on_inconclusive: str = o.on_inconclusive_option()
    seed: int = o.seed_option()

    @property
    def score_sign(self) -> int:
        """What turns `risk_score` into a risk."""
        return -1 if self.higher_is_safer else 1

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
            self.applicant,
            *self.strata,
            *self.group_by,
        )
        return [name for name in names if name is not None]

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.policy is None) == (self.risk_score is None):
            raise InputError(
                "Give the policy to evaluate in one way: policy, or risk_score with acceptance_rate or cutoff."
            )
        if (self.acceptance_rate is not None) + (self.cutoff is not None) != (self.risk_score is not None):
            raise InputError(
                "risk_score and one of acceptance_rate and cutoff go together: give those, or policy alone."
            )
        if self.higher_is_safer and self.risk_score is None:
            raise InputError("higher_is_safer needs risk_score.")
        if self.policy is None and self.versus is None and self.policy_accept_value is not None:
            raise InputError("policy_accept_value needs policy.")
        if (self.outcome_age is None) != (self.horizon is None) and self.horizon != 0:
            raise InputError("outcome_age and horizon go together: give both, or neither.")
        if self.max_difference is not None and self.versus is None:
            raise InputError("max_difference needs versus.")
        if self.segments == "gate" and not self.group_by:
            raise InputError('segments="gate" needs group_by.')
        if self.link == "logit":
            object.__setattr__(self, "model", "bell")
        if self.link == "logit" and self.engine == "laplace":
            raise InputError('link="logit" runs in Stan only. Use engine="stan", or link="probit".')
