"""The result of the failure-rate check. A rate is failures under the policy / all cases, unless it says otherwise."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from selbias_checks.labels.options import FailureRateOptions
from selbias_checks.results import Result

MAX_STORED_GROUPS = 100
MAX_STORED_NAME = 80

_KEPT: Any = object()

Range = tuple[float, float]

Basis = Literal["data", "random_assignment", "model"]
"""What a verdict rests on, from the fewest assumptions to the most."""

WARNINGS = {
    "weak_identification": "Decision makers differ too little in leniency to reveal hidden selection, "
    "so the interval leans on the model's shape.",
    "nonrandom_assignment": "Decision makers saw different kinds of cases, so the lenient bounds may not hold "
    "and the interval may be off.",
    "extrapolation": "The policy accepts kinds of cases that nobody accepted before, "
    "so their outcomes are extrapolated.",
    "not_converged": "The fit did not converge, so its estimate and interval cannot be trusted.",
    "no_failures": "No failure was observed, so the model cannot tell which cases are risky.",
    "separation": "The features separate failures from successes almost perfectly; "
    "one of them may have been recorded after the outcome.",
    "policy_beyond_features": "The policy predicts outcomes beyond the features, so it was added to them; "
    "if it was trained on these very rows, the estimate is too low.",
    "model_conflict": "The interval lies outside the lenient bounds, so the model or random assignment is wrong.",
}
"""Each code in `FailureRateResult.warnings`, with its sentence for the reader."""


@dataclass(frozen=True, kw_only=True)
class Rates:
    """A failure rate and its ranges. A field is None where the data does not give it."""

    estimate: float | None = None
    """The posterior mean: observed failures, plus the imputed outcomes of the cases that have none."""
    interval: Range | None = None
    """The central posterior interval at `level`. It rests on the model."""
    lenient_bounds: Range | None = None
    """The worst case among the most lenient decision makers, plus sampling error. It rests on random assignment."""
    worst_case: Range | None = None
    """With every missing outcome a success, then a failure. It rests on the data alone."""
    naive: float | None = None
    """The rate if all cases that the policy accepts failed as often as the labelled ones among them."""
    contraction: float | None = None
    """From the most lenient decision maker alone. It needs a score, and an acceptance rate no higher than theirs."""

    def among(self, share: float) -> "Rates":
        """The same failures as shares of a part of the cases; all None if the part is empty."""

        def divided(value: Any) -> Any:
            if value is None or not share:
                return None
            return tuple(map(divided, value)) if isinstance(value, tuple) else min(value / share, 1.0)

        return Rates(**{name: divided(getattr(self, name)) for name in Rates.__dataclass_fields__})


@dataclass(frozen=True, kw_only=True)
class CurvePoint(Rates):
    """The rates of the policy that accepts this share of cases, lowest scores first."""

    acceptance_rate: float


@dataclass(frozen=True, kw_only=True)
class SensitivityPoint:
    """The rate if hidden selection were known to have this strength."""

    hidden_selection: float
    estimate: float
    interval: Range


@dataclass(frozen=True, kw_only=True)
class DecisionMaker:
    name: str
    cases: int
    """Among the fitted rows."""
    leniency: float
    """The share of their cases that they accepted."""
    failure_rate: float | None
    """Among their labelled cases."""
    lenient: bool
    """Whether the lenient bounds use any of their cases."""


@dataclass(frozen=True, kw_only=True)
class GroupRate:
    """One segment. Its stored rates are shares of all its own cases, whatever `per` says."""

    name: str
    """As in `region=north, year=2024`."""
    cases: int
    acceptance_rate: float
    estimate: float
    interval: Range
    worst_case: Range
    naive: float | None

    def rates(self, per: str) -> Rates:
        """Its rates per "case" or per "accepted" case."""
        own = Rates(estimate=self.estimate, interval=self.interval, worst_case=self.worst_case, naive=self.naive)
        return own.among(self.acceptance_rate) if per == "accepted" else own


@dataclass(frozen=True, kw_only=True)
class CaseCounts:
    """Over the whole table. The policy's counts are fractions where its cut-off falls among tied scores."""

    accepted: int = 0
    """By the past decision makers."""
    rejected: int = 0
    pending: int = 0
    """Accepted, with no outcome yet."""
    failures: int = 0
    ignored_outcomes: int = 0
    """Outcomes recorded on rejected rows."""
    policy_accepted: float = 0
    policy_unlabelled: float = 0
    """Accepted by the policy, with an outcome that had to be imputed."""
    policy_failures: float = 0
    """Accepted by the policy, and seen to fail."""


@dataclass(frozen=True, kw_only=True)
class ModelWeight:
    """One of the models that were averaged."""

    hidden_factor: str
    """What it takes the hidden factor to be."""
    curves: bool
    """Whether it has curves or interactions in the features."""
    weight: float


@dataclass(frozen=True, kw_only=True)
class FitReport:
    engine: Literal["stan", "laplace"]
    runtime: Literal["cmdstanpy", "stanli"] | None = None
    """What ran the Stan program. This and the sampler's figures below are None for `laplace`."""
    converged: bool
    r_hat: float | None = None
    """The largest rank-normalised split R-hat over the parameters."""
    effective_sample_size: float | None = None
    """The smallest bulk effective sample size over the parameters."""
    divergences: int | None = None
    models: tuple[ModelWeight, ...] = ()
    """The heaviest first."""


@dataclass(frozen=True, kw_only=True, repr=False)
class FailureRateResult(Result, Rates):
    """The fields of `Rates` are here per case, whatever `per` says; `gated` gives them in the threshold's terms."""

    check: ClassVar[str] = "decision_failure_rate_below"

    per_accepted: Rates = Rates()
    """The same rates as shares of the cases that the policy accepts."""
    acceptance_rate: float | None = None
    """The share of all cases that the policy accepts."""
    imputed_share: float | None = None
    """The share of `estimate` that is imputed and not observed."""
    confidence: float | None = None
    """The posterior probability that the rate is below the threshold."""
    basis: Basis | None = None
    """What a pass or a fail rests on; None when inconclusive."""
    hidden_selection: float | None = None
    """The correlation, given the features, between being rejected and failing: above 0 when rejected cases are worse
    than they look."""
    hidden_selection_interval: Range | None = None
    tipping_point: float | None = None
    """The `hidden_selection` at which a pass or fail would be lost; when inconclusive, at which the estimate meets the
    threshold. None when no strength does so."""
    warnings: tuple[str, ...] = ()
    """Keys of `WARNINGS`."""
    notes: tuple[str, ...] = ()
    """Sentences for the reader on how the input was treated."""
    counts: CaseCounts = CaseCounts()
    fit: FitReport | None = None
    """None when no model was fitted: no outcome was missing, or too few were known."""
    leniency_f: float | None = None
    """The F statistic of the decision makers' effect on acceptance; below 10 is weak."""
    balance_p_value: float | None = None
    """Of the test that all decision makers saw the same mix of cases."""
    curve: tuple[CurvePoint, ...] = ()
    """With a risk score: the rates at every twentieth of acceptance and at the policy's own rate, in rising order."""
    sensitivity: tuple[SensitivityPoint, ...] = ()
    """In rising order of hidden selection."""
    decision_makers: tuple[DecisionMaker, ...] = ()
    """In rising order of leniency. Of more than 100, an even spread of 100 that includes both ends."""
    decision_maker_count: int = 0
    groups: tuple[GroupRate, ...] = ()
    """Highest estimate first. They do not enter the verdict. `to_dict` keeps the first 100."""
    group_count: int = 0
    quantiles: tuple[float, ...] = ()
    """Of the rate's posterior, at evenly spaced probabilities from 0 to 1."""
    imputed_outcomes: Any = field(default=None, compare=False, metadata={"exclude": True})
    """A pandas Series in the table's order: 1 for a failure, 0 for a success, and where the outcome is missing, the
    probability of failure had the case been accepted. For a sampled table it covers the sample."""

    @property
    def gated(self) -> Rates:
        """The rates that the threshold is compared with."""
        return self.per_accepted if self.options["per"] == "accepted" else self

    @property
    def passed(self) -> bool:
        """As for any result, but without a threshold nothing passes."""
        return self.options["threshold"] is not None and super().passed

    def with_threshold(
        self,
        threshold: float | None,
        *,
        per: str = _KEPT,
        require: str = _KEPT,
        on_inconclusive: str = _KEPT,
    ) -> "FailureRateResult":
        """The result that these options would have given, with no new fit. It also works after `from_dict`.

        Each is as in `estimate_failure_rate`. One that is not given stays as it is in this result.
        """
        from selbias_checks.labels.verdict import decide

        given = {"threshold": threshold, "per": per, "require": require, "on_inconclusive": on_inconclusive}
        parse = FailureRateOptions.parse_one
        return decide(self, {name: parse(name, value) for name, value in given.items() if value is not _KEPT})

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values. It holds summaries, never the table's rows."""
        stored = super().to_dict()
        del stored["groups"][MAX_STORED_GROUPS:]
        for entry in (*stored["groups"], *stored["decision_makers"]):
            entry["name"] = entry["name"][:MAX_STORED_NAME]
        return stored
