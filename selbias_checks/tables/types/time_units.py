"""The units in which times are counted."""

import datetime

EPOCH = datetime.datetime(1970, 1, 1)
HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
"""In seconds."""
MICROS_AN_HOUR, MICROS_A_DAY = HOUR * 10**6, DAY * 10**6
