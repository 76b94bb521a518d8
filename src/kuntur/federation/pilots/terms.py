"""The config of a pilot's worker: what it offers, to whom, and until when."""

from collections.abc import Mapping
from dataclasses import dataclass

from kuntur.classad import quote
from kuntur.errors import KunturError
from kuntur.federation.pilots.allocation import Allocation
from kuntur.protocol.pilots import EVERYONE

DECLARED_DURATIONS = {
    "AllowedExecuteDuration": 1,
    "AllowedJobDuration": 1,
    "BatchRuntime": 1,
    "MaxRuntime": 1,
    "RequestRuntime": 1,
    "JOB_EXPECTED_MAX_LIFETIME": 1,
    "pegasus_job_runtime": 1,
    "MaxWallTime": 60,
    "MaxWallTimeMins": 60,
    "MaxRuntimeHours": 3600,
}
"""The attributes in which jobs say how long they may run, each with its unit in seconds."""
TOKEN_ATTRIBUTE = "PilotTokenId"
_LEAVING_SECONDS = 20


@dataclass(frozen=True)
class Timetable:
    retire_at: int
    """No job starts later."""
    die_at: int
    """Jobs get their kill signal."""
    grace: int
    """So much later they are killed. The rest of the time is for their files and reports."""
    ends_at: int

    @classmethod
    def of(cls, now: float, ends_at: float, grace: int, retirement: int | None = None) -> "Timetable":
        life = ends_at - now
        grace = int(min(grace, life / 4))
        die_at = int(ends_at - grace - min(_LEAVING_SECONDS, life / 4))
        return cls(int(die_at - (life / 10 if retirement is None else retirement)), die_at, grace, int(ends_at))

    @property
    def attributes(self) -> dict[str, int]:
        return {"GLIDEIN_ToRetire": self.retire_at, "GLIDEIN_ToDie": self.die_at}


def literal(text: str) -> str:
    """A config value that is read back as this text."""
    if "\n" in text or "\r" in text or text.endswith("\\"):
        raise KunturError(f"{text[:80]!r} cannot go into a config, as it has a line break or ends in a backslash.")
    return text.replace("$", "$(DOLLAR)")


def lines_of(values: Mapping[str, object]) -> str:
    return "".join(f"{name} = {literal(str(value))}\n" for name, value in values.items())


def worker_config(allocation: Allocation, times: Timetable, users: list[str], token_id: str, own: str) -> str:
    """`own` is the config text of whoever starts the pilot. It may change the sizes, and can only narrow START."""
    usual = {"START": "True", "NUM_CPUS": allocation.cpus, "MEMORY": allocation.memory}
    usual |= {"DISK": allocation.disk} if allocation.disk else {}
    usual |= {"STARTD_DETECT_GPUS": "false"} if allocation.gpus == "" else {}
    texts = {
        "GLIDEIN_Site": allocation.site,
        "GLIDEIN_SiteWMS": allocation.system,
        "GLIDEIN_SiteWMS_Queue": allocation.queue,
        "GLIDEIN_SiteWMS_JobId": allocation.job,
        "GLIDEIN_SiteWMS_Slot": allocation.slot,
        TOKEN_ATTRIBUTE: token_id,
    }
    advertised = {name: quote(text) for name, text in texts.items()} | times.attributes | {"IS_GLIDEIN": "true"}
    ending = {
        "STARTD_RETIRE_AT": times.retire_at,
        "MaxJobRetirementTime": 0,
        "MachineMaxVacateTime": times.grace,
        "SHUTDOWN_GRACEFUL_TIMEOUT": (times.grace + times.ends_at - times.die_at) // 2,
    }
    return (
        f"{lines_of(usual)}{own}\n{lines_of(advertised | ending)}"
        f"STARTD_ATTRS = $(STARTD_ATTRS) {' '.join(advertised)}\n"
        f"START = ($(START)) && {literal(' && '.join(_conditions(users)))}\n"
    )


def _conditions(users: list[str]) -> list[str]:
    whose = [] if EVERYONE in users else [f"member(TARGET.User, {{{', '.join(map(quote, users))}}})"]
    # `real` reads a number that was given as a string.
    durations = (f"real(TARGET.{name})" + f" * {unit}" * (unit > 1) for name, unit in DECLARED_DURATIONS.items())
    return [*whose, *(f"({duration} > GLIDEIN_ToDie - time()) =!= true" for duration in durations)]
