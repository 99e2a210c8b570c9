"""The sentence that goes with each finding."""

from selbias_checks.selection.candidate import Candidate
from selbias_checks.selection.doubt import Doubt

_HARMLESS = {
    "natural_limit": "a natural limit",
    "clipping": "clipping",
    "part_and_whole": "a part-and-whole constraint",
}


def percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.0%}" if share >= 0.0295 else f"{share:.1%}"


def evidence(candidate: Candidate, rule: str) -> str:
    lost = candidate.lost_fraction
    if candidate.kind == "part_and_whole":
        return f"Rows stop abruptly at {rule}, which looks like a part-and-whole constraint."
    if candidate.assumption:
        share = f"{percent(lost)} or more" if candidate.kind == "asymmetry" else f"about {percent(lost)}"
        share = "nearly all" if lost > 0.95 else share
        return f"If {candidate.assumption}, rows {_verb(candidate)} {rule} and {share} are missing."
    if candidate.clumped:
        return f"Rows stop abruptly at {rule}, in clumps such as a time series or repeated units also leave."
    share = "most" if lost > 0.7 else f"roughly {percent(lost)}"
    return f"Rows stop abruptly at {rule}; {share} of the population would lie beyond it."


def doubted(candidate: Candidate, rule: str, doubt: Doubt) -> str:
    if doubt is Doubt.FAINT:
        return f"There is an edge at {rule}, but {doubt.clause}."
    if candidate.kind in _HARMLESS:
        return f"{rule} is {_HARMLESS[candidate.kind]}: {doubt.clause}."
    return f"Rows {_verb(candidate)} {rule}. That is selection if {candidate.assumption}, but {doubt.clause}."


def immaterial(candidate: Candidate, rule: str, least: float) -> str:
    return (
        f"The boundary {rule} loses {percent(candidate.lost_fraction)} of rows, less than min_lost_fraction={least:g}."
    )


def known(rule: str, accepted: str) -> str:
    return f"{rule} is a known boundary." if rule == accepted else f"{rule} matches the known boundary {accepted}."


def insignificant(rule: str) -> str:
    return f"The evidence for {rule} is within what chance gives."


def _verb(candidate: Candidate) -> str:
    return "stop at" if candidate.sharp else "thin out across"
