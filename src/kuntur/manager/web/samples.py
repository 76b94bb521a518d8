"""The pool's use over time: for each span, from an hour to a year, a fixed number of averages."""

from collections import Counter
from collections.abc import Mapping, MutableMapping
from typing import Any

import msgspec

SPANS = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400, "year": 365 * 86400}
POINTS = 120
MOST_NAMES = 24
"""In one point. The use of the rest is kept under OTHERS."""
OTHERS = ""

_VERSION = 1
_NAME_LENGTH = 100


class Point(msgspec.Struct):
    """Each amount is integrated over `seconds`, the part of the point's time that was observed."""

    version: int
    number: int
    """Its start, in widths of a point since 1970."""
    seconds: float = 0.0
    capacity: float = 0.0
    use: dict[str, dict[str, float]] = {}
    """By "user" or "group", and then by name."""


class Samples:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._points = {
            key: msgspec.convert(body, Point) for key, body in stored.items() if body["version"] == _VERSION
        }
        self._unsaved: set[str] = set()

    def add(self, now: float, seconds: float, capacity: float, use: Mapping[str, Mapping[str, float]]) -> None:
        """This was the use for the last `seconds`."""
        for span, length in SPANS.items():
            number = int(now * POINTS // length)
            key = _key(span, number)
            point = self._points.get(key)
            if point is None or point.number != number:
                point = self._points[key] = Point(_VERSION, number)
            point.seconds += seconds
            point.capacity += capacity * seconds
            for kind, amounts in use.items():
                point.use[kind] = _added(point.use.get(kind, {}), amounts, seconds)
            self._unsaved.add(key)

    def save(self, stored: MutableMapping[str, Any]) -> None:
        for key in self._unsaved:
            stored[key] = msgspec.to_builtins(self._points[key])
        self._unsaved.clear()

    def series(self, span: str, kind: str, now: float, most: int) -> tuple[list[float], dict[str, list[float]]]:
        """The mean capacity and use at each point, oldest first, for the `most` largest names and then OTHERS."""
        last = int(now * POINTS // SPANS[span])
        capacity = [0.0] * POINTS
        means: list[dict[str, float]] = [{} for _ in range(POINTS)]
        sums: Counter[str] = Counter()
        for index, number in enumerate(range(last - POINTS + 1, last + 1)):
            point = self._points.get(_key(span, number))
            if point and point.number == number and point.seconds:
                capacity[index] = point.capacity / point.seconds
                means[index] = {name: amount / point.seconds for name, amount in point.use.get(kind, {}).items()}
                sums.update(means[index])
        names = sorted([name for name, _ in sums.most_common() if name != OTHERS][:most])
        series = {name: [mean.pop(name, 0.0) for mean in means] for name in names}
        return capacity, series | ({OTHERS: [sum(mean.values()) for mean in means]} if any(means) else {})


def _key(span: str, number: int) -> str:
    """Keys go round, so a point replaces the one of a span ago."""
    return f"{span}/{number % POINTS}"


def _added(before: dict[str, float], amounts: Mapping[str, float], seconds: float) -> dict[str, float]:
    sums = dict(before)
    for name, amount in amounts.items():
        sums[name[:_NAME_LENGTH]] = sums.get(name[:_NAME_LENGTH], 0.0) + amount * seconds
    for name in sorted(sums.keys() - {OTHERS}, key=lambda name: (-sums[name], name))[MOST_NAMES:]:
        sums[OTHERS] = sums.get(OTHERS, 0.0) + sums.pop(name)
    return sums
