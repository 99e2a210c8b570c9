"""Which labels a result may hold though no rule names them."""

import re
from dataclasses import replace

from selbias_checks.new_selection.search.plotted import Profile

_COMMON = 0.01
"""A label with this share of the rows describes many, where a rarer one may be somebody's name."""

_PERSONAL = re.compile(r"\S@\S|\d(?:[ ().-]{0,2}\d){6}|(?=[^\W_]*\d)[^\W_]{16}")
"""An e-mail address, seven digits as of a phone or a card, or a token."""

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{4}-\d{4}|\d+\.\d+")
"""These have as many digits, and so have ranges of years and fractions."""


def looks_personal(label: object) -> bool:
    """
    >>> [looks_personal(label) for label in ("ann@example.org", "(212) 555-0100", "2020-2024", "Rhode Island")]
    [True, True, False, False]
    """
    return bool(_PERSONAL.search(str(label))) and not _DATE.fullmatch(str(label))


def is_public(label: object, share: float) -> bool:
    return share >= _COMMON and not looks_personal(label)


def without_private_labels(profile: Profile) -> Profile:
    """A profile shows other labels beside those of its rule."""
    bars = zip(profile.labels, profile.expected, profile.inside, strict=False)
    labels = (label if inside or is_public(label, share) else "(other)" for label, share, inside in bars)
    return replace(profile, labels=tuple(labels))
