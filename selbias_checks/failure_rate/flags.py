"""From the user's labels for decisions and outcomes to true and false."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selbias_checks.errors import InputError
from selbias_checks.failure_rate.cases import Mask
from selbias_checks.failure_rate.options import FailureRateOptions, Label


@dataclass(frozen=True)
class Flags:
    """What each row says. A row that is empty in every column is no case, and is false throughout."""

    case: Mask
    accepted: Mask
    has_outcome: Mask
    """True also on a rejected row, whose outcome is ignored."""
    failed: Mask
    policy: Mask | None
    versus: Mask | None

    @property
    def labelled(self) -> Mask:
        return self.accepted & self.has_outcome


def read_flags(frame: pd.DataFrame, options: FailureRateOptions) -> Flags:
    """Code the decision, the outcome, and the policies that are given as decisions."""
    decision = _Column(frame[options.decision])
    case = decision.present.copy()
    undecided = frame[~case]
    if any(_Column(undecided[name]).present.any() for name in frame):
        raise incomplete(options.decision, "a decision")
    accepted = decision.equals(options.accept_value, "accept_value", case)
    outcome = _Column(frame[options.outcome])
    failed = outcome.equals(options.failure_value, "failure_value", accepted)

    def accepted_by(name: str | None) -> Mask | None:
        if name is None:
            return None
        column = _Column(frame[name])
        if not column.present[case].all():
            raise incomplete(name, "the policy's decision")
        return column.equals(_policy_accept_value(column, options), "policy_accept_value", case)

    return Flags(case, accepted, outcome.present, failed, accepted_by(options.policy), accepted_by(options.versus))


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
    def __init__(self, values: pd.Series) -> None:
        self.name = values.name
        self._codes, self._labels = factorize(values)
        self.meanings = [meaning(label) for label in self._labels]
        self.present: Mask = np.array([item is not None for item in self.meanings])[self._codes]

    def equals(self, wanted: Label | None, option: str, rows: Mask) -> Mask:
        """Which of `rows` hold `wanted`. A third value, or a `wanted` that cannot be one of the two, is an error."""
        used = np.flatnonzero(np.bincount(self._codes[rows & self.present]))
        found = {self.meanings[code]: self._labels[code] for code in used}
        listed = ", ".join(sorted(repr(label)[:40] for label in found.values())[:6]) + ", ..." * (len(found) > 6)
        target = 1.0 if wanted is None else meaning(wanted)
        if len(found) > 2:
            raise InputError(
                f"Column {self.name!r} holds {len(found):,} values ({listed}) and must hold two. "
                "Recode it, with nulls for what is unknown."
            )
        if wanted is None and not found.keys() <= {0, 1}:
            raise InputError(f"Column {self.name!r} holds {listed}. Name the value that means accepted in {option}.")
        if target not in found and (len(found) == 2 or any(type(item) is not type(target) for item in found)):
            raise InputError(f"{option}={wanted!r} does not occur in column {self.name!r}, which holds {listed}.")
        return rows & np.array([item == target for item in self.meanings])[self._codes] & self.present


def _policy_accept_value(policy: _Column, options: FailureRateOptions) -> Label | None:
    """`versus` may be coded as the policy is, as the decisions are, or as true and false."""
    named = options.policy_accept_value
    if named is not None and (
        policy.name == options.policy or (policy.name != options.decision and meaning(named) in policy.meanings)
    ):
        return named
    if policy.name == options.decision or not set(policy.meanings) <= {0, 1, None}:
        return options.accept_value
    if meaning(options.accept_value) == 0:
        raise InputError(
            f"With accept_value={options.accept_value!r}, column {policy.name!r} could be read either way. "
            "Name the value that means accepted in policy_accept_value."
        )
    return None
