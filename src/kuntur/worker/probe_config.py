"""The STARTD_CRON knobs, and the text that a probe prints."""

import logging
import math
import re
from dataclasses import dataclass

from kuntur.classad import Expr, ParseError, parse, unparse
from kuntur.classad.wire import WireAd, from_wire, to_wire
from kuntur.config import Config
from kuntur.config.repair import without_comment
from kuntur.slots.board import Reading
from kuntur.slots.slot import CLAIM_ATTRIBUTES
from kuntur.worker.settings import arguments_knob, environment_knob

PERIODIC, WAIT_FOR_EXIT, ON_DEMAND = "periodic", "waitforexit", "ondemand"
MODES = (PERIODIC, WAIT_FOR_EXIT, "oneshot", ON_DEMAND)
MOST_ATTRIBUTES = 10_000

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_RESERVED = CLAIM_ATTRIBUTES | {"name", "machine", "mytype", "slotid", "slottype", "requirements", "failedprobes"}
_SELECTORS = ("slotmergeconstraint", "slotname", "slottypeid", "slotid")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProbeSpec:
    name: str
    argv: list[str]
    environment: dict[str, str]
    cwd: str
    mode: str
    period: float
    timeout: float
    prefix: str
    slots: list[int]
    condition: Expr | None
    hears_reconfig: bool
    reruns_at_reconfig: bool


def probe_specs(config: Config) -> list[ProbeSpec]:
    names = {name.upper(): name for name in config.words("STARTD_CRON_JOBLIST")}
    return [_spec(config, name) for name in names.values()]


def _spec(config: Config, name: str) -> ProbeSpec:
    knob = f"STARTD_CRON_{name}_"
    if not config.get(knob + "EXECUTABLE"):
        raise config.mistake("STARTD_CRON_JOBLIST", f"The probe {name} has no program.", f"Set {knob}EXECUTABLE.")
    mode = without_comment(config.string(knob + "MODE")).strip().lower() or PERIODIC
    if mode not in MODES:
        raise config.mistake(knob + "MODE", f"{mode!r} is no mode.", "Use Periodic, WaitForExit, OneShot or OnDemand.")
    period = _seconds(config, knob + "PERIOD")
    if mode == PERIODIC and not period:
        raise config.mistake(knob + "EXECUTABLE", f"The probe {name} has no period.", f"Set {knob}PERIOD, such as 5m.")
    usual = {PERIODIC: period if config.boolean(knob + "KILL", False) else max(2 * period, 30), WAIT_FOR_EXIT: math.inf}
    return ProbeSpec(
        name=name,
        argv=[config.string(knob + "EXECUTABLE"), *arguments_knob(config, knob + "ARGS")],
        environment=environment_knob(config, knob + "ENV"),
        cwd=config.string(knob + "CWD"),
        mode=mode,
        period=period,
        timeout=_seconds(config, knob + "TIMEOUT") or usual.get(mode, 600),
        prefix=config.string(knob + "PREFIX"),
        slots=[int(word) for word in config.words(knob + "SLOTS") if word.isdecimal()],
        condition=config.expression(knob + "CONDITION"),
        hears_reconfig=config.boolean(knob + "RECONFIG", False),
        reruns_at_reconfig=config.boolean(knob + "RECONFIG_RERUN", False),
    )


def _seconds(config: Config, knob: str) -> float:
    text = without_comment(config.string(knob)).strip().lower() or "0"
    if found := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]*)?) *([smh]?)", text):
        return float(found[1]) * _UNITS[found[2]]
    return max(config.number(knob), 0.0)


class Output:
    """Reads `Name = value` lines. A line that starts with a dash ends an ad, and may give it a tag."""

    def __init__(self, spec: ProbeSpec) -> None:
        self.ads: dict[str, Reading] = {}
        self._spec = spec
        self._attributes: WireAd = {}
        self._selectors: dict[str, str] = {}
        self._has_complained = False

    def take(self, line: str, now: float) -> bool:
        """Whether the line ended an ad. Raises ValueError past the limit."""
        line = line.strip().removeprefix("\ufeff")
        if line.startswith("-"):
            self.finish(" ".join(word for word in line[1:].split() if not word.lower().startswith("update:")), now)
        elif line and not line.startswith("#"):
            self._assign(line)
        if len(self._attributes) > MOST_ATTRIBUTES or len(self.ads) > MOST_ATTRIBUTES:
            raise ValueError(f"printed more than {MOST_ATTRIBUTES} attributes or ads")
        return line.startswith("-")

    def finish(self, tag: str, now: float) -> None:
        if self._attributes:
            stamp = {f"{self._spec.prefix}LastUpdate": int(now)}
            self.ads[tag] = Reading(self._attributes | stamp, self._constraint())
        self._attributes, self._selectors = {}, {}

    def _assign(self, line: str) -> None:
        name, _, text = (part.strip() for part in line.partition("="))
        try:
            value = to_wire(parse(text)) if name.isascii() and name.isidentifier() else None
        except ParseError:
            value = None
        if value is not None and name.lower() in _SELECTORS:
            self._selectors[name.lower()] = unparse(from_wire(value))
        elif value is not None and (self._spec.prefix + name).lower() not in _RESERVED:
            self._attributes[self._spec.prefix + name] = value
        elif not self._has_complained:
            self._has_complained = True
            _log.warning("The probe %s printed %.200r, which is no attribute that it may set.", self._spec.name, line)

    def _constraint(self) -> Expr | None:
        tests = {
            "slotmergeconstraint": "({0})",
            "slotname": "substr(Name, 0, size({0})) == {0}",
            "slottypeid": "SlotTypeID == ({0})",
            "slotid": "SlotID == ({0})",
        }
        clauses = [tests[name].format(self._selectors[name]) for name in _SELECTORS if name in self._selectors][:1]
        if self._spec.slots:
            clauses.append(f"member(SlotID, {{{','.join(map(str, self._spec.slots))}}})")
        return parse(" && ".join(clauses)) if clauses else None
