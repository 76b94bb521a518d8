"""Rows that no longer count, waiting to be deleted together with their neighbours.

Jobs end in no order, so deleting each one's rows at once would rewrite whole pages for every job. Instead its row in
`departed` voids the one in `queued`, and an attempt is void when its job is.
"""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key")


class Leftovers(Generic[Key]):
    """The keys of one table's void rows. Neighbourhoods take turns, so each gathers many meanwhile."""

    def __init__(self) -> None:
        self._neighbourhoods: OrderedDict[Hashable, list[Key]] = OrderedDict()
        self._count = 0

    def add(self, key: Key, neighbourhood: Hashable) -> None:
        self._neighbourhoods.setdefault(neighbourhood, []).append(key)
        self._count += 1

    def take(self, may_stay: int, enough: int) -> list[Key]:
        """Whole neighbourhoods, until no more than `may_stay` keys are left or `enough` are taken."""
        taken: list[Key] = []
        while self._count - len(taken) > may_stay and len(taken) < enough:
            taken += self._neighbourhoods.popitem(last=False)[1]
        self._count -= len(taken)
        return taken
