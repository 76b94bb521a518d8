"""The text of .job.ad and .machine.ad."""

from itertools import compress, count
from operator import is_not

from kuntur.classad import ClassAd, unparse
from kuntur.classad.printer import name_text

_MOST_LINES = 5000


class AdWriter:
    """Ads that follow each other are nearly the same, so it remembers the line of each attribute."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, str, bytes]] = {}
        """Each key's latest value, its name, and their line."""
        self._keys: list[str] = []
        self._values: list[object] = []
        self._lines: list[bytes] = []
        """These three are of the last ad."""

    def text(self, ad: ClassAd) -> bytes:
        attributes = ad.parent.own | ad.own if ad.parent else ad.own
        keys, values, known = list(attributes), list(attributes.values()), self._known
        if keys != self._keys:
            self._values, self._lines = [None] * len(keys), [b""] * len(keys)
        if len(known) > _MOST_LINES:
            known.clear()
        self._keys = []  # In case a value cannot be written.
        names: dict[str, str] = {}
        for place in compress(count(), map(is_not, values, self._values)):
            key, value = keys[place], values[place]
            last = known.get(key)
            if last is None or not (last[0] is value or (type(value) is type(last[0]) is str and value == last[0])):
                if last and key.isidentifier():
                    name = last[1]
                else:
                    names = names or {name.lower(): name for name in ad}
                    name = name_text(names[key])
                text = value if type(value) is int and abs(value) < 2**63 else unparse(value)
                last = known[key] = value, name, f"{name} = {text}\n".encode(errors="replace")
            self._lines[place] = last[2]
        self._keys, self._values = keys, [*values]
        return b"".join(self._lines)
