"""A submitter's shapes in order, and how far down them it is already known that nothing fits."""

import math
from bisect import bisect_left, insort

from kuntur.scheduler.classes import Lens, SlotClass
from kuntur.scheduler.shapes import Shape

_START = -math.inf
_MARKS_KEPT = 1000


class Lane:
    """The shapes of one submitter that share a lens.

    Those before `position` sleep: no open class takes them. A class that opens moves the position back only to its
    mark, before which every shape is known to refuse it. So jobs that fit nowhere cost nothing meanwhile.
    """

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self.orders: list[int] = []
        self.shapes: dict[int, Shape] = {}
        self._position: float = _START
        self._obstacle: float = math.inf  # The first shape that fits, but was kept back by a limit or the like.
        self._marks: dict[SlotClass, float] = {}
        self._highest_mark: float = _START
        self._unmarked: list[SlotClass] = []
        self._seen = 0
        self._epoch = 0

    def add(self, shape: Shape, order: int) -> None:
        insort(self.orders, order)
        self.shapes[order] = shape
        if order < self._position:
            self._position = order
        if order < self._highest_mark:
            self._marks = {key: min(mark, order) for key, mark in self._marks.items()}
            self._highest_mark = order

    def remove(self, order: int) -> None:
        del self.orders[bisect_left(self.orders, order)]
        del self.shapes[order]

    def wake(self, epoch: int) -> None:
        """Take in the classes that have opened. A new `epoch` says that an obstacle may be gone."""
        opened, marks = self.lens.open, self._marks
        if self._unmarked:
            if len(marks) > _MARKS_KEPT + 2 * len(opened.items):
                marks.clear()
            mark = min(self._position, self._obstacle)
            for slot_class in self._unmarked:
                marks[slot_class] = mark
            self._highest_mark = max(self._highest_mark, mark)
            self._unmarked = []
        if self._seen != opened.stamp:
            self._unmarked, self._seen = opened.since(self._seen), opened.stamp
            for slot_class in self._unmarked:
                self._position = min(self._position, marks.get(slot_class, _START))
        if epoch != self._epoch or self._position <= self._obstacle:
            self._position, self._obstacle, self._epoch = min(self._position, self._obstacle), math.inf, epoch

    def next_order(self) -> float:
        """That of the first shape that is awake, or infinity."""
        place = bisect_left(self.orders, self._position)
        return self.orders[place] if place < len(self.orders) else math.inf

    def pass_over(self, order: int, is_kept_back: bool) -> None:
        self._position = order + 1
        if is_kept_back:
            self._obstacle = min(self._obstacle, order)
