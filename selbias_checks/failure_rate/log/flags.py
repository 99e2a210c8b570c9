"""From the user's labels for decisions and outcomes to true and false."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.fields import CaseCounts
from selbias_checks.failure_rate.log.cases import Mask
from selbias_checks.failure_rate.options import (
    DECISION_LABELS,
    LABEL_OPTIONS,
    OUTCOME_LABELS,
    FailureRateOptions,
    Labels,
    as_tuple,
)
from selbias_checks.tables.types.numerals import MISSING
from selbias_checks.wording import listed

_ADVICE = {
    "accept_value": "Name those that mean accepted in accept_value, rejected in reject_value, accepted but not "
    "taken up in not_taken_value, and withdrawn before a decision in withdrawn_value.",
    "failure_value": "Name those that mean failure in failure_value, success in success_value, and never taken up in "
    "not_taken_value. Name those of open cases in pending_value, and give outcome_age and horizon with it: failures "
    "close sooner than successes, so leaving open cases out makes the rate too high.",
    "policy_accept_value": "Name all that mean accepted in policy_accept_value, and give the rejections one value.",
}
"""What to do about a column with too many values, by the option that it cannot do without."""


@dataclass(frozen=True)
class Flags:
    """What each row says. A row that is withdrawn, or empty in every column, is no case and is false in all else."""

    case: Mask
    withdrawn: Mask
    accepted: Mask
    not_taken: Mask
    labelled: Mask
    """Accepted, with an outcome that counts once the case is old enough."""
    failed: Mask
    ignored: Mask
    """Rejected, and yet with an outcome."""
    policy: Mask | None
    versus: Mask | None

    def set_aside(self, rows: NDArray[np.int64] | int = 1) -> CaseCounts:
        """The counts that no other array keeps, where each entry stands for so many `rows`."""
        ignored, withdrawn, not_taken = (int((m * rows).sum()) for m in (self.ignored, self.withdrawn, self.not_taken))
        return CaseCounts(ignored_outcomes=ignored, withdrawn=withdrawn, not_taken=not_taken)


def read_flags(frame: pd.DataFrame, options: FailureRateOptions) -> Flags:
    """Code the decision, the outcome, and the policies that are given as decisions. One error names every fault."""
    faults: list[str] = []
    decision, outcome = (
        _Column(frame[options.decision], options, faults),
        _Column(frame[options.outcome], options, faults),
    )
    decided = decision.classify({name: getattr(options, name) for name in DECISION_LABELS}, decision.present)
    understood = not faults
    blank_is_withdrawn = "" in as_tuple(options.withdrawn_value)
    if not blank_is_withdrawn:
        undecided = frame.loc[
            ~decision.present, frame.columns.isin([*options.label_columns, *options.measured_columns])
        ]
        if any(_Column(values, options, faults).present.any() for _, values in undecided.items()):
            faults.append(str(no_decision(options.decision)))
    case = decision.present & ~decided["withdrawn_value"]
    taken = decided["accept_value"] if decided["accept_value"].any() or understood else case
    ended = outcome.classify({name: getattr(options, name) for name in OUTCOME_LABELS}, taken)
    labelled = taken & outcome.present & ~ended["not_taken_value"]
    if options.outcome_age is None:
        labelled &= ~ended["pending_value"]
    accepted = taken | decided["not_taken_value"]

    def accepted_by(name: str | None) -> Mask | None:
        if name is None:
            return None
        if name == options.decision and (name != options.policy or options.policy_accept_value is None):
            return accepted
        column = _Column(frame[name], options, faults)
        if not understood and set(column.meanings) <= set(decision.meanings):
            return None  # What mends the decision's labels mends these too.
        if not column.present[case].all():
            faults.append(str(incomplete(name, "the policy's decision")))
        named = {"policy_accept_value": _policy_accept_value(column, options)}
        return column.classify(named, case)["policy_accept_value"]

    policy, versus = accepted_by(options.policy), accepted_by(options.versus)
    if faults:
        raise InputError("\n".join(faults))
    return Flags(
        case=case,
        withdrawn=decided["withdrawn_value"] | (~decision.present & blank_is_withdrawn),
        accepted=accepted,
        not_taken=decided["not_taken_value"] | ended["not_taken_value"],
        labelled=labelled,
        failed=ended["failure_value"],
        ignored=case & ~accepted & outcome.present,
        policy=policy,
        versus=versus,
    )


def no_decision(column: str) -> InputError:
    return InputError(
        f"Column {column!r} has missing values, and every case needs a decision. "
        "If those applications ended before one, pass `withdrawn_value=''`."
    )


def incomplete(column: object, needed: str) -> InputError:
    return InputError(
        f"Column {column!r} has missing values, and every case needs {needed}. Fill or remove those rows."
    )


def factorize(values: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Each row's position among the distinct values. Null comes last, as None, whether or not it occurs."""
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise InputError(f"Column {values.name!r} holds nested values, which cannot be used here.") from None
    return np.where(codes < 0, len(distinct), codes), [*distinct.tolist(), None]


def meaning(value: Any) -> float | str | None:
    """A label without its spelling: "Yes " is "yes", and True, "true", "1" and 1.0 are all 1. Blank text is None."""
    if value is None:
        return None
    text = str(value).strip().casefold()
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text or None
    return None if math.isnan(number) else number


class _Column:
    def __init__(self, values: pd.Series, options: FailureRateOptions, faults: list[str]) -> None:
        """What is wrong with its labels is added to `faults`."""
        self.name, self.faults = values.name, faults
        self._codes, self._labels = factorize(values)
        # A word such as NA is a missing value, unless an option names it.
        missing = set(MISSING) - {meaning(each) for name in LABEL_OPTIONS for each in as_tuple(getattr(options, name))}
        self.meanings = [None if item in missing else item for item in map(meaning, self._labels)]
        self.present: Mask = np.array([item is not None for item in self.meanings])[self._codes]

    def classify(self, named: Mapping[str, Labels | None], rows: Mask) -> dict[str, Mask]:
        """Which of `rows` hold the values of each option.

        The first option names the event, and is true or 1 by default. The second, if any, names its opposite. Unless
        that is given, one value may go unnamed and is taken for it.
        """
        main, *others = named
        used = np.flatnonzero(np.bincount(self._codes[rows & self.present]))
        found = {self.meanings[code]: self._labels[code] for code in used}
        wanted = {option: set(map(meaning, as_tuple(labels))) - {None} for option, labels in named.items()}
        wanted[main] = wanted[main] or {1.0}
        for first, second in combinations(wanted, 2):
            if wanted[first] & wanted[second]:
                self.faults.append(f"{first} and {second} name the same value of column {self.name!r}.")
        unnamed = found.keys() - set().union(*wanted.values())
        spare = 0 if others and wanted[others[0]] else 1
        absent = not wanted[main] & found.keys()
        of_another_type = {type(item) for item in unnamed} - {type(item) for item in wanted[main]}
        if named[main] is None and len(found) <= 2 and not unnamed <= {0} and absent:
            self.faults.append(
                f"Column {self.name!r} holds {_listed(found.values())}. Name the value that means accepted in {main}."
            )
        elif absent and (len(unnamed) > spare or of_another_type) and named[main] is not None:
            self.faults.append(
                f"{main}={named[main]!r} does not occur in column {self.name!r}, which holds {_listed(found.values())}."
                + (f" {_ADVICE[main]}" if len(unnamed) > spare + 1 else "")
            )
        elif len(unnamed) > spare or (named[main] is None and spare and not unnamed <= {0}):
            self.faults.append(
                f"Column {self.name!r} holds {len(found):,} values, and it is not clear what these mean: "
                f"{_listed(found[item] for item in unnamed)}. {_ADVICE[main]}"
            )
        return {
            option: rows & np.array([item in meanings for item in self.meanings])[self._codes]
            for option, meanings in wanted.items()
        }


def _listed(labels: Iterable[Any]) -> str:
    return listed(sorted(repr(label)[:40] for label in labels))


def _policy_accept_value(policy: _Column, options: FailureRateOptions) -> Labels | None:
    """`versus` may be coded as the policy is, as the decisions are, or as true and false."""
    named = options.policy_accept_value
    if named is not None and (policy.name == options.policy or {*map(meaning, as_tuple(named))} & {*policy.meanings}):
        return named
    if not set(policy.meanings) <= {0, 1, None}:
        return options.accept_value
    if 0 in map(meaning, as_tuple(options.accept_value)):
        policy.faults.append(
            f"With accept_value={options.accept_value!r}, column {policy.name!r} could be read either way. "
            "Name the value that means accepted in policy_accept_value."
        )
    return None
