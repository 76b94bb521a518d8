"""Absolute and relative times as text."""

from __future__ import annotations

import re
import time

from kuntur.classad.values import AbsTime, RelTime, truncate

_ZONE = r"(?a)(?:[zZ]\s*|([-+])(\d\d):?(\d\d))\Z"
_FIELDS = r"(?a)\D*+(\d{4})" + r"(?:\D*+(\d\d))?" * 5 + r"\D*+"
# Matched against the reversed text, since what a colon means depends on how many follow it.
_REVERSED_SPAN = (
    r"(?ai)\s*+s?\s*+(\d*+(?:\.\d*+)?)" + r"\s*+(?:[%s]\s*+(\d*+))?" * 3 % ("m:", "h:", "d+") + r"\s*+(-?)\s*+"
)
_LONGEST = 200
_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800


def _within_calendar(seconds: int) -> int:
    return max(_YEAR_1, min(seconds, _YEAR_10000 - 1))


def local_offset(seconds: int) -> int:
    return time.localtime(_within_calendar(seconds)).tm_gmtoff


def wall_clock(instant: AbsTime) -> time.struct_time:
    """What a clock shows in the instant's own zone."""
    return time.gmtime(_within_calendar(instant.seconds + instant.offset))


def read_absolute(text: str) -> AbsTime | None:
    from calendar import timegm

    if len(text) > _LONGEST:
        return None
    zone = re.search(_ZONE, text)
    fields = re.fullmatch(_FIELDS, text[: zone.start()] if zone else text)
    if not fields:
        return None
    year, month, *rest = (int(field or 0) for field in fields.groups())
    more_years, month = divmod(max(month - 1, 0), 12)
    if not 0 < year + more_years < 10_000:
        return None
    wall = timegm((year + more_years, month + 1, *rest))
    if zone:
        offset = int(zone[1] + "1") * (int(zone[2]) * 3600 + int(zone[3]) * 60) if zone[1] else 0
    else:
        offset = local_offset(wall - local_offset(wall))
    return AbsTime(wall - offset, offset)


def read_relative(text: str) -> RelTime | None:
    fields = re.fullmatch(_REVERSED_SPAN, text[::-1]) if len(text) <= _LONGEST else None
    if not fields:
        return None
    seconds, minutes, hours, days = (float("0" + (field or "")[::-1]) for field in fields.groups()[:4])
    total = days * 86400 + hours * 3600 + minutes * 60 + seconds
    return RelTime(-total if fields[5] else total)


def write_absolute(instant: AbsTime) -> str:
    hours, minutes = divmod(abs(instant.offset) // 60, 60)
    wall = wall_clock(instant)
    sign = "+" if instant.offset > 0 else "-"
    return f"{wall.tm_year:04}{time.strftime('-%m-%dT%H:%M:%S', wall)}{sign}{hours % 100:02}:{minutes:02}"


def split_span(seconds: float) -> tuple[int, int, int, float]:
    """The days, hours, minutes and seconds of a length of time, without its sign."""
    whole = abs(truncate(seconds))
    fraction = abs(seconds) - whole
    return whole // 86400, whole // 3600 % 24, whole // 60 % 60, whole % 60 + (fraction if 0 < fraction < 1 else 0.0)


def write_relative(span: RelTime) -> str:
    days, hours, minutes, seconds = split_span(span.seconds)
    larger = f"{days}+{hours:02}:{minutes:02}:" if days else f"{hours:02}:{minutes:02}:" if hours else ""
    if minutes and not larger:
        larger = f"{minutes:02}:"
    last = f"{seconds:f}" if 0 < seconds < 1e-4 else f"{seconds:02g}"
    return f"{'-' * (span.seconds < 0)}{larger}{last}"
