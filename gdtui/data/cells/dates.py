"""Parses and formats dates as Unix timestamps in seconds."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

SECONDS_PER_DAY = 86_400
FULL_YEAR_PATTERN = re.compile(r"\d{4}")
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MIN_TIMESTAMP = (datetime.min - _EPOCH).days * SECONDS_PER_DAY
_MAX_TIMESTAMP = (datetime.max - _EPOCH).days * SECONDS_PER_DAY
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_TIME_PATTERN = re.compile(
    r"[ T](\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([AP])M)?(?: UTC| GMT)?$", re.IGNORECASE
)
_MERIDIEM_HOURS = {"A": 0, "P": 12}
_YEAR_PATTERN = r"(?P<year>\d{4}|\d\d)"
_DOTTED_MONTH_PATTERN = r"(?P<month>0[1-9]|1[0-2])\.(?P<year>(?:19|20)\d\d)"
_DATE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<day_or_month>\d\d?)(?P<separator>[-/.]) ?(?P<month>\d\d?)(?P=separator) ?{_YEAR_PATTERN}",
        r"(?P<year>\d{4})(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR_PATTERN}",
        r"(?P<month>[a-z]{3,9})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ](?P<year>\d{4})",
        r"(?P<year>[12]\d{3})[-/ ](?P<month>\d\d|[a-z]{3,9})",
        r"(?P<month>\d\d?|[a-z]{3,9})[-/ ](?P<year>[12]\d{3})",
        _DOTTED_MONTH_PATTERN,
        r"(?P<year>[12]\d{3})[- ]?Q(?P<quarter>[1-4])",
    )
]


def are_dotted_months(cells: Sequence[str]) -> bool:
    """Return True if `cells` are three or more months such as `11.2023`. A single such cell is a number."""
    return len(cells) > 2 and all(re.fullmatch(_DOTTED_MONTH_PATTERN, cell.strip()) for cell in cells)


def parse_date(cell: str) -> tuple[float | None, float | None]:
    """Return the day-first and month-first timestamps of `cell`. They differ only for dates such as `1/2/2024`."""
    cell = cell.strip()
    if not 6 <= len(cell) <= 40:
        return None, None
    if cell[4] == "-" == cell[7:8]:
        try:
            iso_date = datetime.fromisoformat(cell)
        except ValueError:
            pass
        else:
            timestamp = (iso_date - (_UTC_EPOCH if iso_date.tzinfo else _EPOCH)).total_seconds()
            return timestamp, timestamp
    if ":" not in cell or not (time_match := _TIME_PATTERN.search(cell)):
        return _parse_calendar_date(cell)
    hour, minute, second, meridiem = time_match.groups()
    hours = int(hour) % 12 + _MERIDIEM_HOURS[meridiem.upper()] if meridiem else int(hour)
    if hours > 24:
        return None, None
    seconds = 3600 * hours + 60 * int(minute) + float(second or 0)
    day_first, month_first = _parse_calendar_date(cell[: time_match.start()].rstrip(", "))
    return None if day_first is None else day_first + seconds, None if month_first is None else month_first + seconds


@lru_cache(maxsize=1 << 14)
def _parse_calendar_date(text: str) -> tuple[float | None, float | None]:
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(text):
            fields = match.groupdict()
            year, month = fields["year"], fields.get("month") or str(3 * int(fields["quarter"]) - 2)
            if day_or_month := fields.get("day_or_month"):
                return _compute_timestamp(year, month, day_or_month), _compute_timestamp(year, day_or_month, month)
            timestamp = _compute_timestamp(year, month, fields.get("day", "1"))
            return timestamp, timestamp
    return None, None


def _compute_timestamp(year: str, month: str, day: str) -> float | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        date = datetime(century + int(year), _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    except ValueError:
        return None
    return (date - _EPOCH).total_seconds()


def format_date(timestamp: float) -> str:
    """Return `timestamp` in ISO format, clamped to the range of `datetime`, and without a time of 00:00:00."""
    clamped_timestamp = min(max(timestamp, _MIN_TIMESTAMP), _MAX_TIMESTAMP)
    return (_EPOCH + timedelta(seconds=clamped_timestamp)).isoformat(" ", "seconds").removesuffix(" 00:00:00")
