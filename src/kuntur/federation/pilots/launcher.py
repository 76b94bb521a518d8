"""A site as the config describes it: its limits, its batch system, and the job that starts a pilot there."""

import hashlib
import re
import shlex
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from kuntur.classad import ClassAd
from kuntur.client.personal import is_users_own
from kuntur.config import Config
from kuntur.config.durations import seconds_of
from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.federation.batch import BatchSystem, Commands, HTCondor, Slurm, Work
from kuntur.federation.pilots.allocation import UNKNOWN, Allocation
from kuntur.federation.pilots.site import Pilot, Site, Size
from kuntur.federation.pilots.terms import Timetable, lines_of, worker_config
from kuntur.protocol.pilots import EVERYONE
from kuntur.slots.claim import SlotSpec
from kuntur.submit import values

Forecast = Callable[[Config, int, ClassAd], SlotSpec]

_SYSTEMS = {"slurm": "SLURM", "condor": "HTCondor", "htcondor": "HTCondor"}
_LEAST_MEMORY, _LEAST_DISK = 1024, 2**20
"""The pilot's own processes and files need some."""
_SHORTEST_LIFE = 10
_OF_A_PILOT = (
    *("SYSTEM", "BIN", "ENVIRONMENT", "QUEUE", "PROJECT", "SUBMIT", "SETUP", "COMMAND", "SCRATCH", "USERS"),
    *("CPUS", "MEMORY", "GPUS", "DISK", "SHRINK", "LIFETIME", "IDLE"),
)


def site_names(config: Config) -> list[str]:
    names = config.words("PILOT_SITES")
    for name in names:
        if not re.fullmatch(r"\w{1,40}", name, re.ASCII):
            raise config.mistake("PILOT_SITES", f"{name[:80]!r} cannot name a site.", "Use letters, digits and _.")
    return list({name.lower(): name for name in names}.values()) or ["default"]


class Launcher:
    def __init__(self, config: Config, name: str, user: str, kuntur: str, forecast: Forecast) -> None:
        """`user` is who runs the factory, and `kuntur` the path of that command."""
        self._config, self._name, self._forecast = config, name, forecast
        self._kind = _SYSTEMS.get(self._text("SYSTEM").lower(), "")
        if not self._kind:
            problem = f"Pilots cannot go to {self._text('SYSTEM')[:80]!r}."
            raise config.mistake(self._knob("SYSTEM"), problem, "Write slurm or condor.")
        variables = dict(word.partition("=")[::2] for word in self._shell_words("ENVIRONMENT"))
        commands = Commands(self._text("BIN"), variables)
        self.system: BatchSystem = Slurm(commands) if self._kind == "SLURM" else HTCondor(commands)
        listed, domain = config.words(self._knob("USERS")), user.rpartition("@")[2]
        self.users = [each if each == EVERYONE or "@" in each else f"{each}@{domain}" for each in listed] or [user]
        self._kuntur = self._text("COMMAND") or kuntur
        self._extra = self._shell_words("SUBMIT") if self._kind == "SLURM" else self._text("SUBMIT").splitlines()
        self.site = self._site()
        self.site.offer(self.site.largest)

    @property
    def fingerprint(self) -> str:
        """Of all that goes into a pilot. Once that has been changed, earlier failures tell nothing."""
        texts = map(self._text, _OF_A_PILOT)
        return hashlib.sha256(repr([*texts, self._settings(self.site.largest)]).encode()).hexdigest()[:16]

    def work(self, pilot: Pilot, tag: str, token: str, manager: str, folder: Path) -> Work:
        """The token is in the script alone, which a batch system shows to nobody but its owner and its own admins."""
        size, site, output = pilot.size, self.site, str(folder / f"{pilot.token_id}.out")
        command = [self._kuntur, "worker", manager, "--token-file=-", "--expect-job"]
        command += [f"--{name}={getattr(site, name)}" for name in ("lifetime", "idle", "grace")]
        command += [f"--site={site.name}"] * self._config.is_set("PILOT_SITES")
        command += [f"--scratch={scratch}"] if (scratch := self._text("SCRATCH")) else []
        command += [f"--set={line}" for line in self._settings(size).splitlines()]
        # A login shell has the site's `module` command.
        shell = "/bin/bash -l" if self._text("SETUP") else "/bin/sh"
        script = f"#!{shell}\n{self._text('SETUP')}\nexec {shlex.join(command)} <<'TOKEN'\n{token}\nTOKEN\n"
        work = Work(tag=tag, folder=str(folder), executable="", output=output, error=output, extra=self._extra)
        work.cpus, work.memory_mb, work.gpus, work.seconds = size.cpus, size.memory, size.gpus, site.lifetime
        work.queue, work.project = self._text("QUEUE"), self._text("PROJECT")
        if self._kind == "SLURM":
            work.script = script
        else:
            work.executable = str(folder / f"{pilot.token_id}.sh")
            work.extra = [f"request_disk = {size.disk}K", 'transfer_output_files = ""', *work.extra]
            write_whole(work.executable, script, 0o700)
        return work

    def _site(self) -> Site:
        memory, disk = self._amount("MEMORY", values.MB), self._amount("DISK", values.KB)
        largest = Size(self._count("CPUS", 1), memory, self._count("GPUS", 0), disk)
        smallest = Size(1, _LEAST_MEMORY, 0, disk if self._kind == "SLURM" else _LEAST_DISK)
        return Site(
            self._name,
            largest,
            smallest if self._config.boolean(self._knob("SHRINK")) else largest,
            *(self._count("MAX", 0), self._count("MAX_WAITING", 1)),
            *(self._seconds("LIFETIME", _SHORTEST_LIFE), self._seconds("IDLE", 1)),
            *(self._seconds("GRACE", 0), self._seconds("BACKOFF", 1)),
            lru_cache(256)(self._offer),
        )

    def _offer(self, size: Size) -> SlotSpec:
        allocation = Allocation(size.cpus, size.memory, size.disk, system=self._kind)
        allocation.site = self._name if self._config.is_set("PILOT_SITES") else UNKNOWN
        allocation.queue = self._text("QUEUE") or UNKNOWN
        own = f"NETWORK_HOSTNAME = pilot.invalid\n{self._settings(size)}"
        text = worker_config(allocation, Timetable(0, 0, 0, 0), self.users, "", own)
        knob = self._knob("GPU_PROPERTIES")
        properties = given.evaluate() if (given := self._config.expression(knob)) else ClassAd()
        if not isinstance(properties, ClassAd):
            raise self._config.mistake(knob, f"{knob} is not a record.", "Write it as [Capability = 8.0].")
        return self._forecast(Config.from_text(text, "STARTD"), size.gpus, properties)

    def _settings(self, size: Size) -> str:
        config, settings = self._config, {}
        for name in config.words(self._knob("ATTRS")):
            if (value := config.expression(name)) is None:
                raise config.mistake(self._knob("ATTRS"), f"{name} has no value to advertise.", f"Set {name}.")
            settings[name] = str(value)
        if settings:
            settings["STARTD_ATTRS"] = " ".join(settings)
        start = [f"({given})"] if (given := config.expression(self._knob("START"))) else []
        if start := start + ["TARGET.RequestGPUs > 0"] * bool(size.gpus):
            settings["START"] = " && ".join(start)
        if config.boolean(self._knob("SHARED_FILES"), self._kind == "SLURM" and is_users_own(config)):
            settings["FILESYSTEM_DOMAIN"] = config.string("FILESYSTEM_DOMAIN")
        return lines_of(settings)

    def _knob(self, setting: str) -> str:
        own = f"PILOT_{self._name}_{setting}"
        return own if self._config.is_set(own) else f"PILOT_{setting}"

    def _text(self, setting: str) -> str:
        return self._config.string(self._knob(setting))

    def _shell_words(self, setting: str) -> list[str]:
        try:
            return shlex.split(self._text(setting))
        except ValueError as error:
            problem = f"PILOT_{setting} cannot be split into words: {error}."
            raise self._config.mistake(self._knob(setting), problem, "Quote it as for a shell.") from None

    def _count(self, setting: str, least: int) -> int:
        return self._at_least(setting, self._config.integer(self._knob(setting)), least)

    def _amount(self, setting: str, unit: int) -> int:
        amount = values.size(self._text(setting), unit)
        if amount is None:
            problem = f"PILOT_{setting} is {self._text(setting)[:80]!r}, which is not a size."
            raise self._config.mistake(self._knob(setting), problem, "Write it as 8G or 500M.")
        return self._at_least(setting, amount, 1)

    def _seconds(self, setting: str, least: int) -> int:
        try:
            seconds = seconds_of(self._text(setting))
        except KunturError as error:
            raise self._config.mistake(self._knob(setting), f"In PILOT_{setting},", str(error)) from None
        return self._at_least(setting, seconds, least)

    def _at_least(self, setting: str, value: int, least: int) -> int:
        if value < least:
            raise self._config.mistake(self._knob(setting), f"PILOT_{setting} is {value}.", f"Give {least} or more.")
        return value
