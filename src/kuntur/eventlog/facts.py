"""What the text and XML forms of an event both read from its fields."""

import re

from kuntur.classad.wire import WireAd

# All that any reader takes for the end of a line, and the other control characters but tab.
_UNSAFE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_MAX_LINE = 8191
_MAX_INFO_BYTES = 1022


def line(fields: WireAd, name: str) -> str:
    """A field as text that stays on one line, so that it cannot end its event or begin another."""
    value = fields.get(name, "")
    return one_line(value[0] if isinstance(value, tuple) else str(value))


def one_line(text: str) -> str:
    return text[:_MAX_LINE] if text.isprintable() else _UNSAFE.sub(" ", text[:_MAX_LINE])


def info(fields: WireAd) -> str:
    """HTCondor's reader has little room for it, and would take dots at its start for the end of the event."""
    text = line(fields, "Info").encode()[:_MAX_INFO_BYTES].decode(errors="ignore")
    return "_" + text if text.lstrip().startswith("...") else text


def whole(fields: WireAd, name: str) -> int:
    value = fields.get(name)
    return int(value) if isinstance(value, (int, float)) and abs(value) < 2**63 else 0


def cpu_times(fields: WireAd, prefix: str) -> str:
    """`prefix` is Remote for this run, or CumulativeRemote for all."""
    return f"Usr {_duration(whole(fields, prefix + 'UserCpu'))}, Sys {_duration(whole(fields, prefix + 'SysCpu'))}"


def _duration(seconds: int) -> str:
    if not seconds:
        return "0 00:00:00"
    return f"{seconds // 86400} {seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


NO_CPU_TIME = cpu_times({}, "")


def resources(fields: WireAd) -> list[str]:
    return [name for name in line(fields, "Resources").replace(",", " ").split() if name.isidentifier()]


def slot_properties(fields: WireAd) -> list[str]:
    """The names of the fields of an execute event that describe its slot."""
    names = (name for name in fields if name not in ("ExecuteHost", "SlotName", "Node") and name.isidentifier())
    return sorted(names, key=str.lower)


def has_exited(fields: WireAd) -> bool:
    return "ExitCode" in fields or "ExitSignal" in fields
