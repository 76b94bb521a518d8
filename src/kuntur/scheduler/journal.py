"""A set that remembers the order of its latest changes, so each reader catches up in its own time."""

from collections import OrderedDict
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Journal(Generic[Item]):
    __slots__ = ("items", "stamp")

    def __init__(self) -> None:
        self.items: OrderedDict[Item, int] = OrderedDict()
        self.stamp = 0

    def touch(self, item: Item) -> None:
        self.stamp = self.items[item] = self.stamp + 1
        self.items.move_to_end(item)

    def since(self, stamp: int) -> list[Item]:
        """What was touched after `stamp` and is still in the set, the latest first."""
        items = self.items
        touched = []
        for item in reversed(items):
            if items[item] <= stamp:
                break
            touched.append(item)
        return touched
