"""The declared holidays among the days of a history."""

import datetime
from collections.abc import Sequence

import numpy as np

from selbias_checks.errors import InputError
from selbias_checks.new_selection.history.timeline import Timeline
from selbias_checks.tables.types.time_units import DAY, WEEK


def holiday_names(given: Sequence[str], timeline: Timeline) -> dict[np.datetime64, str]:
    """By date, for the years that the batches touch. `given` holds country codes and dates."""
    if not given:
        return {}
    if np.isnan(timeline.starts).all():
        raise InputError("`holidays` needs batches that have dates, and these have none.")
    ends = np.array([np.nanmin(timeline.starts) - WEEK, np.nanmax(timeline.ends) + DAY]).astype("datetime64[s]")
    first, last = (end.year for end in ends.tolist())
    names: dict[datetime.date, str] = {}
    for entry in given:
        if entry[0].isdigit():
            names.setdefault(datetime.date.fromisoformat(entry), "a declared holiday")
        else:
            names |= of_country(entry, range(first, last + 1))
    return {np.datetime64(day, "D"): name for day, name in names.items()}


def of_country(code: str, years: range) -> dict[datetime.date, str]:
    import holidays

    country, _, part = code.partition("-")
    try:
        return dict(holidays.country_holidays(country, subdiv=part or None, years=years, language="en_US"))
    except NotImplementedError:
        raise InputError(
            f'No holidays are known for {code!r}. Give an ISO 3166 code, such as "US" or "GB-ENG".'
        ) from None
