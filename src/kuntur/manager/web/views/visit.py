"""One request for a page."""

from collections.abc import Collection
from dataclasses import dataclass

from kuntur.manager.manager import Manager
from kuntur.manager.web.observer import Observer
from kuntur.manager.web.viewers import Viewer
from kuntur.protocol.message import Refusal

Facts = dict[str, object]

_MOST_DIGITS = 18


@dataclass(frozen=True, slots=True)
class Visit:
    manager: Manager
    observer: Observer
    viewer: Viewer
    query: dict[str, str]

    def text(self, name: str) -> str:
        return self.query.get(name, "").strip()

    def choice(self, name: str, choices: Collection[str]) -> str:
        """By default the first."""
        chosen = self.text(name) or next(iter(choices))
        if chosen not in choices:
            raise Refusal(f"In this address, {name} must be one of: {', '.join(filter(None, choices))}.")
        return chosen

    def numbers(self, name: str) -> list[int]:
        """Those of a value such as 12.0."""
        text = self.text(name)
        if text and not is_id(text):
            raise Refusal(f"In this address, {name} must be a number, or two with a dot between them.")
        return [int(word) for word in text.split(".") if word]


def is_id(text: str) -> bool:
    return all(word.isascii() and word.isdigit() and len(word) <= _MOST_DIGITS for word in text.split(".", 1))
