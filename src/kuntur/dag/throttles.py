"""The lines in which nodes wait to be submitted, and scripts to be run."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from heapq import heappop, heappush
from itertools import count

from kuntur.dag.board import Run

_Entry = tuple[int, int, Run]


class ReadyLine:
    """By priority, then by arrival. A node whose category is full stands aside until it has room."""

    def __init__(self, category_limits: Mapping[str, int]) -> None:
        self._limits = category_limits
        self._line: list[_Entry] = []
        self._aside: dict[str, list[_Entry]] = defaultdict(list)
        self._arrivals = count(1)
        self._in_category: Counter[str] = Counter()
        self.in_queue = 0

    def __bool__(self) -> bool:
        return bool(self._line)

    def add(self, run: Run, goes_first: bool) -> None:
        arrival = next(self._arrivals)
        heappush(self._line, (-run.node.priority, -arrival if goes_first else arrival, run))

    def take(self) -> Run | None:
        while self._line:
            entry = heappop(self._line)
            category = entry[2].node.category
            if category not in self._limits or self._in_category[category] < self._limits[category]:
                return entry[2]
            heappush(self._aside[category], entry)
        return None

    def entered_queue(self, run: Run) -> None:
        self.in_queue += 1
        self._in_category[run.node.category] += 1

    def left_queue(self, run: Run) -> None:
        self.in_queue -= 1
        self._in_category[run.node.category] -= 1
        if aside := self._aside.get(run.node.category):
            heappush(self._line, heappop(aside))


class ScriptLine:
    def __init__(self) -> None:
        self.waiting: deque[Run] = deque()
        self.running = 0

    def startable(self, limit: int) -> Iterator[Run]:
        while self.waiting and not 0 < limit <= self.running:
            self.running += 1
            yield self.waiting.popleft()
