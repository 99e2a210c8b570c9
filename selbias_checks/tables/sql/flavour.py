"""All that has to be known of a SQL engine. `dialects` has a record for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from selbias_checks.tables.types.columns import Storage


def quoted_keys(keys: Sequence[str]) -> str:
    return ".".join(f'"{key}"' for key in keys)


@dataclass(frozen=True)
class Flavour:
    """Mostly templates for `templates.call`. None means that the engine is not known to have the function.

    The defaults serve an engine that has no record.
    """

    # Numbers
    number: str | None = None
    """A column of any numeric type as a double."""
    short_number: str | None = None
    """The same, but with a float32 as its short decimal, where the engine's text for one has enough digits."""
    text_number: str | None = None
    """Text as a double; null if it is no number."""
    nan_to_null: str = "CASE WHEN {} > 0 AND -({}) > 0 THEN NULL ELSE {} END"
    """Of a double."""
    nan_is_highest: bool = True
    """If not, every comparison with NaN is false."""
    is_nan: str | None = None
    """Whether a column of any type holds NaN."""
    long_integer: str = "{}"
    """A constant for the digits of a whole number that does not fit 64 bits."""
    dividend: str = "{}"
    """What `number` gave, in a type that is not divided as whole numbers are."""
    nearest: str = "ROUND({})"
    """The whole number nearest to a double."""
    partition: str = "{}"
    """A double that can follow PARTITION BY."""

    # Times in a column of known type
    micros: str | None = None
    """Microseconds since 1970, of a date or a time without a zone."""
    zoned_micros: str | None = None
    """The same of a time with a zone, if it differs."""
    text_time: str | None = None
    """ISO 8601 text without a zone, as a time for `micros`."""
    zoned_text_time: str | None = None
    """ISO 8601 text with a zone, as a time for `zoned_micros`, if it differs."""
    written_time: str | None = None
    """Text in a format of `strptime`, as a time for `micros`; null if it is in another."""
    text_duration: str | None = None
    """Text such as `2 days 03:00:00` as a number of seconds."""
    duration: str | None = None
    """A duration as a number of seconds."""
    time_of_day: str | None = None
    """A time of day as seconds since midnight."""
    day: str | None = None
    """A quoted date such as '2024-03-01', in a form that compares with any column of dates or times."""

    # Times in a column of unknown type, as in a rule's SQL
    utc_time: str = "{}"
    """A date, a time with or without a zone, or ISO 8601 text, as a time in UTC."""
    time: str = "TIMESTAMP '{}'"
    """A constant to compare that with."""
    hour: str = "EXTRACT(HOUR FROM {})"

    # Text and fields
    exact_text: str = "{}"
    """Text that compares letter for letter, whatever the column's collation."""
    label: str | None = None
    """The same for a rule's SQL, if it differs."""
    text: str | None = None
    """Text for the three functions below, where `exact_text` will not do."""
    length: str | None = "LENGTH({})"
    replace_all: str | None = "REGEXP_REPLACE({}, {#1}, {#2})"
    """Of a text, a regular expression and its replacement."""
    matches: str | None = None
    """Whether a regular expression matches anywhere in a text."""
    is_re2: bool = False
    """Whether `matches` is RE2, which takes one pass over a text whatever the pattern."""
    json_field: str | None = None
    """The text of what a struct, a map or JSON holds at a path."""
    path: Callable[[Sequence[str]], Sequence[str]] = lambda keys: [f"$.{quoted_keys(keys)}"]
    """The arguments that give `json_field` its path."""

    # Names and values in SQL that is written without a driver
    name_marks: str = '""'
    unsafe_name: str = r"\x00"
    """A pattern for what no quotes can hold in a name."""
    by_code: str = r"[\x00-\x1f\x7f\\]"
    """A pattern for the characters of a text that are written by their code."""
    character: str | None = "CHR({})"
    """None where a backslash starts an escape under every setting, so that the code can stand inside the quotes."""
    joint: str = " || "
    joined: str = "({})"
    text_prefix: str = ""
    has_booleans: bool = True

    # Types, as patterns of the driver's codes for them
    type_codes: Mapping[Storage, str] = field(default_factory=dict)
    """Of those whose values are costly, misleading or impossible to bring to Python."""
    time_codes: str | None = None
    """These three, in any letter case, tell how to compare a column with a window before any value is read."""
    text_codes: str | None = None
    number_codes: str | None = None
    mixes_types: bool = False
    """Whether a column of numbers may hold text in some rows."""

    # Statements
    grouping_sets: bool = True
    counts_per_query: int = 200
    """Well within the columns that any engine allows in an answer."""
    sort_keys: int | None = None
    """The most columns that rows can be ranked by."""
    sorting_hint: str = ""
    """What follows the first SELECT of a statement, so that the engine can sort long rows."""
    long_text: str | None = None
    """The type of a column that holds a whole result, if not SQLAlchemy's `Text`."""
    precise_time: str | None = None
    """The type of a column of times with fractions of a second, if not SQLAlchemy's `DateTime`."""
