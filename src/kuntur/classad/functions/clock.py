"""The time of day, and times as values."""

from __future__ import annotations

import re
import time

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.functions import function
from kuntur.classad.functions.kinds import to_integer
from kuntur.classad.operators import misfit
from kuntur.classad.state import State
from kuntur.classad.times import local_offset, read_absolute, read_relative, split_span, wall_clock
from kuntur.classad.values import ERROR, AbsTime, RelTime, from_bytes, to_bytes, truncate, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_FIELD_NAMES = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_LONGEST_FORMAT = 1023


def _local(seconds: int) -> AbsTime:
    return AbsTime(seconds, local_offset(seconds))


@function("time")
def _time(state: State) -> Value:
    return state.clock()


@function("currentTime")
def _current_time(state: State) -> Value:
    return _local(state.clock())


@function("timeZoneOffset")
def _zone_offset(state: State) -> Value:
    return RelTime(float(local_offset(state.clock())))


@function("dayTime")
def _day_time(state: State) -> Value:
    return RelTime(float((state.clock() + local_offset(state.clock())) % 86400))


def _seconds(value: Value | None) -> float | None:
    if isinstance(value, RelTime):
        return value.seconds
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


@function("absTime")
def _absolute(state: State, value: Value | None = None, zone: Value | None = None) -> Value:
    offset = _seconds(zone)
    if zone is not None and offset is None:
        return ERROR
    if value is None:
        return _local(state.clock())
    if isinstance(value, (str, AbsTime)):
        return value if isinstance(value, AbsTime) else read_absolute(value) or ERROR
    seconds = _seconds(value)
    if seconds is None:
        return misfit(value)
    return _local(truncate(seconds)) if offset is None else AbsTime(truncate(seconds), wrap(truncate(offset), 32))


@function("relTime")
def _relative(value: Value) -> Value:
    if isinstance(value, str):  # In HTCondor a relative time written as a string evaluates to its seconds.
        span = read_relative(value)
        return ERROR if span is None else span.seconds
    seconds = value.seconds if isinstance(value, AbsTime) else _seconds(value)
    return misfit(value) if seconds is None else RelTime(float(seconds))


def _instant(value: Value) -> AbsTime | None:
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        return _local(truncate(value))
    return value if isinstance(value, AbsTime) else None


@function("splitTime")
def _split_time(value: Value) -> Value:
    if isinstance(value, RelTime):
        parts = list(split_span(value.seconds))
        if value.seconds < 0:  # The largest part carries the sign.
            parts[next((place for place, part in enumerate(parts) if part), 3)] *= -1
        return ClassAd({"Type": "RelativeTime", **dict(zip(("Days", *_FIELD_NAMES[3:]), parts, strict=True))})
    instant = _instant(value)
    if instant is None:
        return misfit(value)
    fields = dict(zip(_FIELD_NAMES, wall_clock(instant), strict=False))
    return ClassAd({"Type": "AbsoluteTime", **fields, "Offset": instant.offset})


def _wall_clock_of(value: Value) -> time.struct_time | None:
    if isinstance(value, ClassAd):
        from calendar import timegm

        year, month, *rest = (field if type(field := value.get(name)) is int else 0 for name in _FIELD_NAMES)
        year = year or 1900
        fits = 0 < year < 10_000 and 0 <= month <= 12
        return wall_clock(AbsTime(timegm((year, month or 1, *rest)), 0)) if fits else None
    instant = _instant(value)
    if instant is None:
        return None
    wall = wall_clock(instant)
    if instant == _local(instant.seconds) and 1 < wall.tm_year < 9999:
        return time.localtime(instant.seconds)  # It knows the zone's name.
    return wall


@function("formatTime")
def _format_time(state: State, value: Value | None = None, layout: Value = "%c") -> Value:
    wall = _wall_clock_of(state.clock() if value is None else value)
    if wall is None or not isinstance(layout, str) or len(layout) > _LONGEST_FORMAT:
        return ERROR
    if "\0" in layout or re.search(r"%[-_^#]*+\d{4}", layout):  # A width could ask for any amount of memory.
        return ERROR
    state.spend(len(layout))
    return time.strftime(from_bytes(to_bytes(layout)), wall)


@function("interval")
def _interval(value: Value) -> Value:
    whole = to_integer(value)
    if not isinstance(whole, int):
        return ERROR
    whole = wrap(whole, 32)
    days, hours, minutes, seconds = split_span(whole)
    text = f"{days}+{hours:02}:{minutes:02}:{seconds:02.0f}".lstrip("0+:") or "0"
    return "-" + text if whole < 0 else text


def _field(of_date: Callable[[time.struct_time], int] | None, of_span: int | None = None) -> Callable[[Value], Value]:
    def apply(value: Value) -> Value:
        if isinstance(value, AbsTime) and of_date:
            return of_date(wall_clock(_local(value.seconds)))
        if isinstance(value, RelTime) and of_span is not None:
            return int(split_span(value.seconds)[of_span]) * (-1 if value.seconds < 0 else 1)
        return ERROR

    return apply


function("getYear")(_field(lambda date: date.tm_year))
function("getMonth")(_field(lambda date: date.tm_mon))
function("getDayOfYear")(_field(lambda date: date.tm_yday - 1))
function("getDayOfMonth")(_field(lambda date: date.tm_mday))
function("getDayOfWeek")(_field(lambda date: (date.tm_wday + 1) % 7))
function("getDays")(_field(None, 0))
function("getHours")(_field(lambda date: date.tm_hour, 1))
function("getMinutes")(_field(lambda date: date.tm_min, 2))
function("getSeconds")(_field(lambda date: date.tm_sec, 3))
