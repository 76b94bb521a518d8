"""Small durable dictionaries, for state that is not a job."""

from collections.abc import Iterator, MutableMapping
from typing import Any

import msgspec


class Records(MutableMapping[str, Any]):
    """A value is stored when it is assigned, as JSON. Changing one in place stores nothing."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values
        self.unstored: dict[str, bytes | None] = {}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.unstored[key] = msgspec.json.encode(value)
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]
        self.unstored[key] = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
