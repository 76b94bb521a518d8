"""The text of .job.ad and .machine.ad."""

from kuntur.classad import ClassAd, unparse
from kuntur.classad.printer import name_text

_MOST_LINES = 5000


class AdWriter:
    """Ads that follow each other are nearly the same, so it remembers the line of each attribute."""

    def __init__(self) -> None:
        self._lines: dict[str, tuple[object, bytes]] = {}

    def text(self, ad: ClassAd) -> bytes:
        known, lines = self._lines, []
        if len(known) > _MOST_LINES:
            known.clear()
        names: dict[str, str] = {}
        for key, value in (ad.parent.own | ad.own if ad.parent else ad.own).items():
            last = known.get(key)
            if last is None or last[0] is not value:
                name = last[1].partition(b" = ")[0].decode() if last and key.isidentifier() else ""
                if not name:
                    names = names or {name.lower(): name_text(name) for name in ad}
                    name = names[key]
                last = known[key] = value, f"{name} = {unparse(value)}\n".encode(errors="replace")
            lines.append(last[1])
        return b"".join(lines)
