"""The warnings that a log can raise, and why a verdict can be inconclusive, each with what would settle it."""

from typing import NamedTuple

from selbias_checks.failure_rate.fields import Doubt

WARNINGS = {
    "weak_identification": "Differences in leniency are too small or absent to reveal hidden selection, "
    "so the interval allows for a wide range of it.",
    "nonrandom_assignment": "Decision makers saw different kinds of cases, so the lenient bounds may not hold, "
    "and the interval allows for a wide range of hidden selection.",
    "backward_selection": "The cases that decision makers rejected seem better than those that they accepted. "
    "Hard cases may have gone to the strict ones, or the lenient ones may be more skilled.",
    "extrapolation": "The policy accepts kinds of cases that nobody accepted before, "
    "so their outcomes are extrapolated.",
    "not_converged": "The fit did not converge, so its estimate and interval cannot be trusted.",
    "no_failures": "No failure was observed, so the model cannot tell which cases are risky.",
    "separation": "The features separate failures from successes almost perfectly; "
    "one of them may have been recorded after the outcome.",
    "policy_beyond_features": "The policy predicts outcomes beyond the features; "
    "if it was trained on these very rows, the estimate is too low.",
    "score_backwards": "The score ranks the known outcomes backwards, so the policy accepts the worst cases first.",
    "model_conflict": "The interval lies outside the lenient bounds, so the model or random assignment is wrong.",
    "rankings_differ": "Decision makers differ in how they rank cases, and not only in where they draw the line.",
    "pending_outcomes": "Many accepted cases have no outcome. If failures are recorded sooner than successes the rate "
    "is too high, and if later too low.",
    "open_cases": "The newest cases have far fewer failures than the older ones, "
    "as when open cases are recorded as successes. The rate is then too low.",
    "early_failures": "Cases younger than the horizon have already failed more often than the older ones predict.",
    "probabilities_contradicted": "Cases were not accepted as often as accept_probability says.",
}
"""Each code in `FailureRateResult.warnings`, with its sentence for the reader."""

_EVERY_BASIS = ("data", "known_probabilities", "random_assignment", "model")

NO_PASS: dict[Doubt, tuple[str, ...]] = {
    "score_backwards": _EVERY_BASIS,
    "open_cases": _EVERY_BASIS,
    "separation": ("model",),
    "no_failures": ("model",),
    "probabilities_contradicted": ("model",),
    "pending_outcomes": ("model",),
    "early_failures": ("model",),
    "backward_selection": ("random_assignment", "model"),
    "rankings_differ": ("model",),
}
"""The warnings that show a flaw in the log, easiest to mend first, with the bases that then carry no pass."""


class Wording(NamedTuple):
    cause: str
    """Follows the figure and a comma."""
    remedy: str


_HOLDOUT = "A random holdout of the rejected cases would settle it"

DOUBTS: dict[Doubt, Wording] = {
    "score_backwards": Wording(
        "but it cannot pass {limit} with a score that ranks the known outcomes backwards",
        "If {score} runs the other way, give higher_is_safer={reversed}",
    ),
    "open_cases": Wording(
        "but it cannot pass {limit} while the newest cases by {date} fail so seldom that many seem to be still open",
        "Give outcome_age with a horizon, or horizon=0 if every recorded outcome is final",
    ),
    "separation": Wording(
        "but it cannot pass {limit} by a model whose features give the outcome away",
        "Leave out any feature that was recorded after the decision",
    ),
    "no_failures": Wording(
        "but it cannot pass {limit} by a model that has seen no failure",
        "Check failure_value, and the join that brought the outcomes",
    ),
    "probabilities_contradicted": Wording(
        "but it cannot pass {limit} by probabilities of acceptance that the decisions contradict",
        "Correct accept_probability, for overrides too",
    ),
    "pending_outcomes": Wording(
        "but it cannot be compared with {limit} while so many accepted cases have no outcome",
        "Give outcome_age with a horizon, or horizon=0 if they will turn out like the finished ones",
    ),
    "early_failures": Wording(
        "but it cannot pass {limit} by taking recent cases to be like older ones, since they are worse",
        "Check the recent cases apart, with a shorter horizon",
    ),
    "backward_selection": Wording(
        "but it cannot pass {limit} by a log in which the rejected cases seem the better ones",
        "Name the queues that cases were routed to as strata; if there are none, it takes a random holdout",
    ),
    "rankings_differ": Wording(
        "but it cannot pass {limit} by a model in which decision makers share one ranking, since these do not",
        "Name their separate queues as strata; if there are none, it takes a random holdout",
    ),
    "model_conflict": Wording(
        "but the model and the lenient bounds disagree, and the worst case spans {limit}", _HOLDOUT
    ),
    "spans_limit": Wording("which may lie on either side of {limit}", "More known outcomes would settle it"),
    "weak_identification": Wording(
        "which may lie on either side of {limit}, since the log does not show how strong hidden selection is",
        "If you can say how strong it is at most, give max_hidden_selection",
    ),
    "unseen_cases": Wording(
        "below {limit} only if the kinds of case that nobody accepted do not fail much more often than predicted",
        "If you can say how much more often they fail at most, give unseen_factor",
    ),
    "hidden_selection": Wording(
        "below {limit}, but not if hidden selection is {strength:g}, which unequal skill or routing could mask",
        "If you can say that it is weaker, give max_hidden_selection",
    ),
    "policy_beyond_features": Wording(
        "below {limit} only because the policy predicts outcomes beyond the features, as if trained on these rows",
        "If it never saw their outcomes, give out_of_sample=True",
    ),
    "require": Wording("below {limit}, but that cannot be shown from {required}, as required", _HOLDOUT),
    "no_rate": Wording("so it cannot be compared with {limit}", 'Compare the policies with per="case"'),
    "segments_not_stored": Wording("", "Run the check again, since a stored result keeps only the worst segments"),
}
