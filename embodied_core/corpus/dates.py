"""A document's date, however it is spelled."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser

DATE_FIELDS = (
    "input_date",
    "created_at",
    "created_utc",
    "timestamp",
    "datetime",
    "published",
    "published_at",
    "created",
)

_CLOCK = re.compile(
    r"(?:\bat)?[T ]*\d{1,2}(?::\d\d(?::\d\d(?:[.,]\d+)?)?|(?= ?[AP]M\b)) ?(?:[AP]\.?M\b\.?)? ?"
    r"(?:Z|UTC|GMT|(?-i:[A-Z]{2,3}T)\b)?(?:[+-]\d\d(?::?\d\d)?)?",
    re.I,
)
_NUMERIC = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{1,2})[./ -]+(\d{1,2})[./ -]+(\d{4}|\d\d)", re.I
)
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)


class Readings(NamedTuple):
    """The two differ only for a date such as 01/02/2004 or 13/02/2004."""

    dmy: date | None
    mdy: date | None


def read_date(text: str) -> Readings:
    return _read_day(_CLOCK.sub(" ", text[:80]).strip(" ,"))


@lru_cache(maxsize=50_000)
def _read_day(text: str) -> Readings:
    if numeric := _NUMERIC.fullmatch(text):
        first, second, year = map(int, numeric.groups())
        year += 0 if year >= 100 else 1900 if year >= 69 else 2000
        return Readings(_day(year, second, first), _day(year, first, second))
    day = None
    with suppress(ValueError, OverflowError, OSError):
        day = _from_number(text) if re.fullmatch(r"\d{4,}(\.\d+)?", text) else _from_words(text)
    return Readings(day, day)


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _from_number(text: str) -> date | None:
    """A year, a spreadsheet's day number, yyyymmdd, or Unix time in seconds or milliseconds."""
    number = int(float(text))
    match len(str(number)):
        case 4:
            return date(number, 1, 1)
        case 5:
            return _SPREADSHEET_DAY_ZERO + timedelta(number)
        case 8:
            return date.fromisoformat(str(number))
        case 9 | 10 | 12 | 13 as digits:
            return datetime.fromtimestamp(number / (1000 if digits > 10 else 1), UTC).date()
    return None


def _from_words(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    day = parser.parse(text.replace(",", " "), default=datetime(4, 1, 1), ignoretz=True).date()
    return day if day.year != 4 else None  # no year was given
