"""Open slots, sorted into classes whose members no shape of a given lens can tell apart."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.inventory import Berth, Inventory
from kuntur.scheduler.journal import Journal
from kuntur.scheduler.vocabulary import fingerprint

_CLOSED_CLASSES_KEPT = 500


class SlotClass:
    __slots__ = ("members",)

    def __init__(self) -> None:
        self.members: dict[Berth, None] = {}

    @property
    def sample(self) -> Berth:
        return next(iter(self.members))


class Lens:
    """The slot attributes that some shapes read, and the classes that follow. None stands for all attributes.

    A class outlives its members, so that verdicts on it still hold when a busy slot returns to a former state.
    """

    def __init__(self, inventory: Inventory, names: tuple[str, ...] | None, is_volatile: bool) -> None:
        self.names = names
        self.is_volatile = is_volatile
        """A verdict may change by itself, with the clock or by chance."""
        self.open: Journal[SlotClass] = Journal()
        """Touched whenever a class gains a member."""
        self.class_of: dict[Berth, SlotClass] = {}
        self.generation = 0
        """Counts the times that classes were forgotten."""
        self._changes = inventory.changes
        self._classes: dict[tuple[object, ...], SlotClass] = {}
        self._seen = 0
        self._backlog: list[Berth] = []

    def refresh(self, budget: Budget) -> None:
        changes, backlog = self._changes, self._backlog
        while backlog or self._seen != changes.stamp:
            if not backlog:
                backlog += changes.since(self._seen)
                self._seen = changes.stamp
                continue
            budget.spend(8 if backlog[-1].is_open else 1)
            self._classify(backlog.pop())

    def expire(self) -> None:
        """Void every verdict."""
        for slot_class in self.open.items:
            slot_class.members.clear()
        self.open.items.clear()
        self.class_of.clear()
        self._classes.clear()
        self._backlog.clear()
        self._seen = 0
        self.generation += 1

    def _classify(self, berth: Berth) -> None:
        old = self.class_of.pop(berth, None)
        new = self._class_for(berth) if berth.is_open else None
        if new is not None:
            self.class_of[berth] = new
        if new is old:
            return
        if old is not None:
            del old.members[berth]
            if not old.members:
                del self.open.items[old]
        if new is not None:
            new.members[berth] = None
            self.open.touch(new)

    def _key(self, ad: ClassAd) -> tuple[object, ...]:
        return fingerprint(ad, _names_in(ad) if self.names is None else self.names)

    def _class_for(self, berth: Berth) -> SlotClass:
        key = self._key(berth.slot.ad)
        found = self._classes.get(key)
        if found is None:
            if len(self._classes) > _CLOSED_CLASSES_KEPT + 2 * len(self.open.items):
                self._classes = {key: kept for key, kept in self._classes.items() if kept.members}
                self.generation += 1
            found = self._classes[key] = SlotClass()
        return found


class WideLens(Lens):
    """For shapes that read different attributes. It tells slots apart by all of them, so every verdict still holds."""

    def __init__(self, inventory: Inventory, is_volatile: bool) -> None:
        super().__init__(inventory, None, is_volatile)
        self._read: set[str] = set()

    def widen(self, names: tuple[str, ...]) -> None:
        if not self._read.issuperset(names):
            self._read.update(names)
            self.expire()

    def _key(self, ad: ClassAd) -> tuple[object, ...]:
        # Jobs can name far more attributes than a slot has.
        present = tuple(sorted(self._read.intersection(_names_in(ad))))
        return present, fingerprint(ad, present)


def _names_in(slot: ClassAd) -> list[str]:
    return [*slot.own, "totalcpubusy"]
