"""Dates as files write them, and the SQL that reads each spelling."""

from selbias_checks.tables.files.scratch import Scratch, literal, literals

_DAYS = (
    *(mark.join(order) for mark in "/-." for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))),
    *("%d/%m/%y", "%m/%d/%y", "%d-%b-%y"),
    *(spelling.replace("%b", month) for spelling in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y") for month in ("%b", "%B")),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")

ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:.*)?"
SHAPE = r"(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?, \d{4})( \d\d?:.*)?"
"""What any of the other spellings looks like."""


def iso_timestamp(text: str) -> str:
    """SQL that reads a value of the form `ISO`, in UTC if it has a zone; null if it is no date."""
    zoned = f"regexp_matches({text}, ':.*[-+A-Za-z]')"
    return f"CASE WHEN {zoned} THEN try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP ELSE try_cast({text} AS TIMESTAMP) END"


def as_timestamp(text: str, spelling: str) -> str:
    """SQL that reads a value in this spelling, with or without a time of day; null if it is in another."""
    formats = [spelling] if "%H" in spelling or "%I" in spelling else [spelling + time for time in _TIMES]
    return f"CAST(try_strptime({text}, [{literals(formats)}]) AS TIMESTAMP)"


def fitting_spellings(table: str, column: str, given: str | None, work: Scratch) -> list[str]:
    """The spellings that read every value, each to other dates than the rest. If `given` fits, it is the only one."""

    def readings(spellings: list[str]) -> dict[int, str]:
        values = f"SELECT DISTINCT {column} AS v FROM {table} WHERE {column} NOT NULL"
        dates = [as_timestamp("v", spelling) for spelling in spellings]
        # %Y also takes a year of two digits, as one in the first century.
        checks = (
            f"CASE WHEN count(*) = count_if(year({date}) >= 1000) THEN sum(hash(v, {date})) END" for date in dates
        )
        (digests,) = work.fetch(f"SELECT {', '.join(checks)} FROM ({values})") if spellings else ((),)
        return {digest: spelling for digest, spelling in zip(digests, spellings, strict=True) if digest is not None}

    if given and readings([given]):
        return [given]
    ((first,),) = work.fetch(f"SELECT {column} FROM {table} WHERE {column} NOT NULL LIMIT 1")
    (fits,) = work.fetch(f"SELECT {', '.join(as_timestamp(literal(first), day) + ' NOT NULL' for day in _DAYS)}")
    return list(readings([day for day, fit in zip(_DAYS, fits, strict=True) if fit]).values())
