"""What a failure-rate result holds.

A rate is failures under the policy / all cases, unless it says otherwise. With `weight`, both are sums of weights.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from selbias_checks.results import Result, Verdict

Range = tuple[float, float]

Basis = Literal["data", "known_probabilities", "random_assignment", "model"]
"""What a verdict rests on, from the fewest assumptions to the most."""

Doubt = Literal[
    "score_backwards",
    "open_cases",
    "separation",
    "no_failures",
    "probabilities_contradicted",
    "pending_outcomes",
    "early_failures",
    "backward_selection",
    "rankings_differ",
    "model_conflict",
    "spans_limit",
    "weak_identification",
    "unseen_cases",
    "hidden_selection",
    "policy_beyond_features",
    "require",
    "no_rate",
    "segments_not_stored",
]


@dataclass(frozen=True, kw_only=True)
class Unseen:
    """The kinds of case that the policy accepts and nobody accepted before. Each field is on the rate's own scale."""

    share: float
    predicted: float
    """Their part of the estimate."""
    high_as_predicted: float
    """The upper end of the interval, if the model is right about them."""
    high_at_worst: float
    """The same, if every one of them fails."""


@dataclass(frozen=True, kw_only=True)
class Rates:
    """A failure rate and its ranges. A field is None where the data does not give it."""

    estimate: float | None = None
    """The posterior mean: observed failures, plus the imputed outcomes of the cases that have none."""
    interval: Range | None = None
    """The central posterior interval at `level`. It rests on the model, or on `accept_probability` if given."""
    weighted_bounds: Range | None = None
    """With `accept_probability`: the interval, widened by the worst case of the outcomes that are pending."""
    lenient_bounds: Range | None = None
    """The worst case among the most lenient decision makers, plus sampling error. It rests on random assignment."""
    worst_case: Range | None = None
    """With every missing outcome a success, then a failure. It rests on the data alone."""
    naive: float | None = None
    """The rate if all cases that the policy accepts failed as often as the labelled ones among them."""
    contraction: float | None = None
    """From the most lenient decision maker alone. It needs a score, and an acceptance rate no higher than theirs."""
    unseen: Unseen | None = None
    """None when the policy accepts no unseen kind of case."""
    optimism: float | None = None
    """How much higher the rate would be without the policy's power beyond the features."""
    exposure: float | None = None
    """How fast the rate rises with the log odds of failure of the rejected cases, those of unseen kinds apart."""

    def among(self, share: float) -> "Rates":
        """The same failures as shares of a part of the cases; all None if the part is empty."""

        def divided(value: Any) -> Any:
            if value is None or not share:
                return None
            if isinstance(value, Unseen):
                return Unseen(**{name: divided(each) for name, each in vars(value).items()})
            return tuple(map(divided, value)) if isinstance(value, tuple) else min(value / share, 1.0)

        return Rates(**{name: divided(getattr(self, name)) for name in Rates.__dataclass_fields__})


@dataclass(frozen=True, kw_only=True)
class CurvePoint(Rates):
    """The rates of the policy that accepts this share of cases, lowest scores first."""

    acceptance_rate: float
    accepted_weight: float | None = None
    """With `weight`: the share of it that these cases hold."""
    cutoff: float | None = None
    """The riskiest score of which it accepts every case."""

    def rates(self, per: str) -> Rates:
        """Its rates per "case" or per "accepted" case."""
        return self.among(_accepted_share(self)) if per == "accepted" else self


@dataclass(frozen=True, kw_only=True)
class SwapSet:
    """The cases that one policy accepts and the other rejects. Its rates are shares of these cases."""

    cases: float
    share: float
    """Of all cases."""
    estimate: float | None
    interval: Range | None


@dataclass(frozen=True, kw_only=True)
class Difference(Rates):
    """The policy's rate less that of `versus`: below 0 when the policy fails less."""

    per_accepted: Rates
    """The same for the rates per accepted case, each policy over its own."""
    versus_estimate: float
    versus_acceptance_rate: float
    newly_accepted: SwapSet
    newly_rejected: SwapSet

    def rates(self, per: str) -> Rates:
        """The difference in rates per "case" or per "accepted" case."""
        return self.per_accepted if per == "accepted" else self


@dataclass(frozen=True, kw_only=True)
class Record:
    """Where and when the result was made."""

    source: str | None
    """The file or database table; None for a frame."""
    date: str
    """In UTC, as in 2025-03-31."""
    version: str
    """Of selbias-checks."""
    fingerprint: str | None = None
    """A digest of the values that were read from the cases, whatever their order and their labels' spelling."""


@dataclass(frozen=True, kw_only=True)
class ScoreBand:
    """About a tenth of the fitted cases. Its rates count cases, also with `weight`."""

    scores: Range
    cases: int
    outcomes: int
    """How many of them have a known outcome."""
    known_rate: float | None
    inferred_rate: float | None
    """Among the cases with no outcome."""


@dataclass(frozen=True, kw_only=True)
class Vintage:
    period: str
    """As in 2024, 2024Q3, 2024-07 or 2024-07-31."""
    accepted: int
    outcomes: int
    failures: int


@dataclass(frozen=True, kw_only=True)
class Vintages:
    """The past acceptances among the fitted cases, by a date."""

    column: str
    newest_fall: bool
    """Whether the newest cases fail far less often than the oldest."""
    periods: tuple[Vintage, ...]


@dataclass(frozen=True, kw_only=True)
class SelfCheck:
    """The failure rate of the marginal acceptances, and what a fit without their outcomes predicts for it."""

    cases: int
    observed: float
    predicted: float
    interval: Range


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
    """Whether the lenient bounds lean on any of their cases."""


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
    weighted_bounds: Range | None = None
    unseen: Unseen | None = None
    optimism: float | None = None
    exposure: float | None = None
    accepted_weight: float | None = None
    verdict: Verdict | None = None
    """With `segments="gate"`, against the threshold."""

    def rates(self, per: str) -> Rates:
        """Its rates per "case" or per "accepted" case."""
        own = Rates(**{name: value for name, value in vars(self).items() if name in Rates.__dataclass_fields__})
        return own.among(_accepted_share(self)) if per == "accepted" else own


@dataclass(frozen=True, kw_only=True)
class CaseCounts:
    """Over the whole table. The policy's counts are fractions where its cut-off falls among tied scores."""

    accepted: int = 0
    """By the past decision makers."""
    rejected: int = 0
    pending: int = 0
    """Accepted, with no outcome."""
    not_taken: int = 0
    """Those of the pending cases that were never taken up."""
    withdrawn: int = 0
    """Rows with no decision, which are no cases."""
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
class FailureRateFields(Result, Rates):
    per_accepted: Rates = Rates()
    """The same rates as shares of the cases that the policy accepts."""
    acceptance_rate: float | None = None
    """The share of all cases that the policy accepts."""
    accepted_weight: float | None = None
    """With `weight`: the share of it that the policy accepts."""
    design_effect: float = 1.0
    """How many cases tell as much as one would if their weights were equal and no applicant recurred."""
    imputed_share: float | None = None
    """The share of `estimate` that is imputed and not observed."""
    confidence: float | None = None
    """The posterior probability that the rate is below the threshold, with every allowance that a pass must survive."""
    basis: Basis | None = None
    """What a pass or a fail rests on; None when inconclusive."""
    doubt: Doubt | None = None
    """The first of `doubts`."""
    doubts: tuple[Doubt, ...] = ()
    """When the comparison with a limit is inconclusive: all that stands in the way of a pass."""
    passes_above: float | None = None
    """Every threshold above this passes with these options, and no other. None when no threshold does."""
    break_even: float | None = None
    """The estimate meets the threshold if the cases with no outcome fail this many times as often as predicted. None
    when no number does so."""
    unseen_break_even: float | None = None
    """The same for the unseen kinds alone and the interval's upper end: a smaller `unseen_factor` meets every limit."""
    holdout_cases: int | None = None
    """When inconclusive: how many of `holdout_pool` to accept at random to settle it. None if no number would."""
    holdout_pool: int = 0
    """How many of the rejected cases the policy accepts. On a sampled table it is an estimate."""
    difference: Difference | None = None
    """With `versus`."""
    hidden_selection: float | None = None
    """The correlation, given the features, between being rejected and failing: above 0 when rejected cases are worse
    than they look."""
    hidden_selection_interval: Range | None = None
    selection_cap: float | None = None
    """Where the log does not show hidden selection: the `max_hidden_selection` at which the fit was cut, or else 1."""
    tipping_point: float | None = None
    """The `hidden_selection` at which a pass or fail would be lost; when inconclusive, at which the estimate meets the
    threshold. None when no strength does so."""
    warnings: tuple[str, ...] = ()
    """Keys of `doubts.WARNINGS`."""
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
    """Highest estimate first. `to_dict` keeps the first 100."""
    group_count: int = 0
    score_bands: tuple[ScoreBand, ...] = ()
    """With a risk score; the safest first."""
    vintages: Vintages | None = None
    """Where the table has a date for each case."""
    self_check: SelfCheck | None = None
    quantiles: tuple[float, ...] = ()
    """Of the rate's posterior, at evenly spaced probabilities from 0 to 1."""
    record: Record | None = field(default=None, compare=False)
    imputed_outcomes: Any = field(default=None, compare=False, metadata={"exclude": True})
    """A pandas Series in the table's order: 1 for a failure, 0 for a success, and where the outcome is missing, the
    probability of failure had the case been accepted. For a sampled table it covers the sample."""

    @property
    def gated(self) -> Rates:
        """The rates that the threshold is compared with."""
        return self.per_accepted if self.options["per"] == "accepted" else self

    @property
    def accepted_share(self) -> float:
        """What a rate per case is divided by to give the rate per accepted case."""
        return _accepted_share(self)


def _accepted_share(rates: CurvePoint | GroupRate | FailureRateFields) -> float:
    return (rates.acceptance_rate or 0.0) if rates.accepted_weight is None else rates.accepted_weight
