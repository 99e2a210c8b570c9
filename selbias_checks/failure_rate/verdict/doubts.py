"""The words for the warnings that a log can raise, for the doubts that stop a pass, and for what a user can state."""

from typing import NamedTuple, get_args

from selbias_checks.failure_rate.fields import Basis, Doubt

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


class Flaw(NamedTuple):
    bars: tuple[str, ...]
    """The bases that carry no pass while it stands."""
    remedy: str


_EVERY_BASIS = get_args(Basis)
_HORIZON = "Give outcome_age with a horizon, or horizon=0 if "
_QUEUES = "If cases were routed to queues that strata does not name, add them"

FLAWS: dict[Doubt, Flaw] = {
    "score_backwards": Flaw(_EVERY_BASIS, "If {score} runs the other way, give higher_is_safer={reversed}"),
    "open_cases": Flaw(_EVERY_BASIS, _HORIZON + "every recorded outcome is final"),
    "separation": Flaw(("model",), "Leave out any feature that was recorded after the decision"),
    "no_failures": Flaw(("model",), "Check failure_value, and the join that brought the outcomes"),
    "probabilities_contradicted": Flaw(("model",), "Correct accept_probability, for overrides too"),
    "pending_outcomes": Flaw(("model",), _HORIZON + "the open cases will turn out like the finished ones"),
    "early_failures": Flaw(("model",), "Check the recent cases apart, with a shorter horizon"),
    "backward_selection": Flaw(("random_assignment", "model"), _QUEUES),
    "rankings_differ": Flaw(("model",), _QUEUES),
}
"""The warnings that show a flaw in the log, easiest to mend first."""

DOUBTS: dict[Doubt, str] = {
    "score_backwards": "the score ranks the known outcomes backwards",
    "open_cases": "the newest cases by {date} fail so seldom that many seem to be still open",
    "separation": "the features give the outcome away",
    "no_failures": "no failure was observed",
    "probabilities_contradicted": "the decisions contradict accept_probability",
    "pending_outcomes": "many accepted cases have no outcome",
    "early_failures": "recent cases are worse than the older ones that stand in for them",
    "backward_selection": "the rejected cases seem to be the better ones",
    "rankings_differ": "the decision makers do not share one ranking",
    "model_conflict": "the model and the lenient bounds disagree",
    "spans_limit": "the interval reaches the limit",
    "weak_identification": "the interval reaches the limit, as the log does not show how strong hidden selection is",
    "unseen_cases": "the kinds of case that nobody accepted may {unseen}",
    "hidden_selection": "hidden selection may be {strength:g}, which unequal skill or routing could mask",
    "policy_beyond_features": "the policy predicts outcomes beyond the features, as if trained on these rows",
    "require": "a pass may rest on no more than {required}",
    "no_rate": 'the other policy accepts no case, so only per="case" can compare them',
    "segments_not_stored": "a stored result keeps only the worst segments, so the check must be run again",
}
"""Each doubt as a clause."""

BASES: dict[Basis, str] = {
    "data": "the data alone",
    "known_probabilities": "the known probabilities of acceptance",
    "random_assignment": "random assignment of cases to decision makers",
    "model": "the model",
}

STATEMENTS = {
    "horizon": "every recorded outcome is final, and the missing ones will be like them",
    "out_of_sample": "the policy was made without the outcomes of these cases",
    "unseen_factor": "kinds of case that nobody accepted fail at most {:g} times as often as predicted",
    "max_hidden_selection": "hidden selection is at most {:g}",
}
"""What a user claims by giving each option."""
