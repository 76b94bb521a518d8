"""A scenario file: a small pool and its users' jobs, in TOML."""

import random
import re
import tomllib
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import msgspec

from kuntur.classad import ParseError, parse, to_wire
from kuntur.classad.wire import WireAd
from kuntur.config.text import read_text
from kuntur.errors import InputError
from kuntur.scheduler.administration import Setting
from kuntur.simulator.workload import DOMAIN, MEMORY_PER_CORE, MOST_JOBS, MOST_SLOTS, Arrival, Workload, job_ad, machine

_MOST_BYTES = 16 * 2**20
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_REMEDY = "The manual's page on sharing describes scenario files."

_Count = Annotated[int, msgspec.Meta(ge=1, le=MOST_JOBS)]
_Name = Annotated[str, msgspec.Meta(pattern=r"^[\w.-]+\Z")]
_Attributes = dict[Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*\Z")], str | int | float | bool]


class _Time(float):
    """Seconds, written as a number or as 90s, 10m, 5h, 2d or 1w."""


class _Expressions:
    def __init__(self, wire: WireAd) -> None:
        self.wire = wire


class _Machines(msgspec.Struct, forbid_unknown_fields=True):
    cpus: _Count
    count: _Count = 1
    memory: _Count | None = None
    static: bool = False
    attributes: _Expressions = _Expressions({})


class _Jobs(msgspec.Struct, forbid_unknown_fields=True):
    user: _Name
    duration: _Time
    count: _Count = 1
    at: _Time = _Time(0)
    every: _Time = _Time(0)
    endless: bool = False
    spread: Literal["fixed", "uniform", "exponential"] = "fixed"
    declared: bool = False
    cpus: _Count = 1
    memory: _Count = 128
    nodes: _Count | None = None
    group: _Name | None = None
    nice: bool = False
    attributes: _Expressions = _Expressions({})


class _User(msgspec.Struct, forbid_unknown_fields=True):
    factor: Annotated[float, msgspec.Meta(ge=1, le=1e30)] | None = None
    priority: Annotated[float, msgspec.Meta(ge=0, le=1e30)] | None = None
    floor: Annotated[int, msgspec.Meta(ge=0)] | None = None
    ceiling: Annotated[int, msgspec.Meta(ge=0)] | None = None


class _Scenario(msgspec.Struct, forbid_unknown_fields=True):
    machines: Annotated[list[_Machines], msgspec.Meta(min_length=1)]
    jobs: Annotated[list[_Jobs], msgspec.Meta(min_length=1)]
    users: dict[_Name, _User] = {}
    until: _Time = _Time(0)
    seed: int = 0


def seconds_in(text: str) -> float:
    """Raises ValueError."""
    found = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)\s*([smhdw]?)", text.strip().lower())
    if not found:
        raise ValueError(f"{text[:40]!r} is not a time such as 90, 10m, 5h or 2d")
    return float(found[1]) * _SECONDS[found[2] or "s"]


def _decode(kind: type, value: object) -> object:
    if kind is _Time:
        return _Time(seconds_in(str(value)))
    try:
        given = msgspec.convert(value, _Attributes)
        return _Expressions({name: to_wire(parse(v) if isinstance(v, str) else v) for name, v in given.items()})
    except (ParseError, msgspec.ValidationError) as error:
        raise ValueError(f"An attribute is not a name and a ClassAd expression: {error}") from None


def read_scenario(path: str) -> Workload:
    text = read_text(path, _MOST_BYTES)
    try:
        scenario = msgspec.convert(tomllib.loads(text), _Scenario, dec_hook=_decode)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        raise InputError(path, int(line[1]) if line else 0, f"This is not TOML: {error}.", _REMEDY) from None
    except msgspec.ValidationError as error:
        raise InputError(path, _line_of(text, str(error)), f"{error}.".replace("$.", ""), _REMEDY) from None
    _check(scenario, path, text)
    arrivals = [each for index, jobs in enumerate(scenario.jobs) for each in _arrivals(scenario, index, jobs)]
    workload = Workload({}, arrivals, scenario.until or None)
    for kind in scenario.machines:
        for _ in range(kind.count):
            name, memory = f"m{len(workload.machines) + 1:04}", kind.memory or kind.cpus * MEMORY_PER_CORE
            workload.machines[name] = machine(name, kind.cpus, memory, kind.static, kind.attributes.wire)
    for name, user in scenario.users.items():
        given: dict[Setting, float | None] = {"factor": user.factor, "priority": user.priority}
        given |= {"floor": user.floor, "ceiling": user.ceiling}
        workload.settings += [(f"{name}@{DOMAIN}", key, value) for key, value in given.items() if value is not None]
    return workload


def _line_of(text: str, complaint: str) -> int:
    """msgspec names a place as in `$.jobs[1].count`, and an unknown field apart from that."""
    place = re.search(r"`\$\.(\w+)(?:\[(\d+)\])?(?:\[\.\.\.\])?(?:\.(\w+))?", complaint)
    unknown = re.search(r"unknown field `(.*?)`", complaint)
    start = 0
    if place and place[2]:
        headings = [found.start() for found in re.finditer(rf"(?m)^[ \t]*\[\[\s*{place[1]}\s*\]\]", text)]
        start = headings[int(place[2])] if int(place[2]) < len(headings) else 0
    key = unknown[1] if unknown else place and (place[3] or (not place[2] and place[1]))
    found = re.compile(rf"(?m)^[ \t\[]*{re.escape(key)}\b").search(text, start) if key else None
    return text.count("\n", 0, found.start() if found else start) + 1 if found or start else 0


def _check(scenario: _Scenario, path: str, text: str) -> None:
    for index, jobs in enumerate(scenario.jobs):
        line = _line_of(text, f"`$.jobs[{index}]")
        if (jobs.endless or jobs.every) and not scenario.until:
            raise InputError(path, line, "These jobs never stop coming.", 'Give the scenario an end: until = "7d".')
        if not jobs.duration:
            raise InputError(path, line, "These jobs take no time.", "Give them a duration above 0.")
    if sum(jobs.count * (scenario.until / jobs.every if jobs.every else 1) for jobs in scenario.jobs) > MOST_JOBS:
        raise InputError(path, 0, f"It has more jobs than the limit of {MOST_JOBS:,}.", "Scale it down.")
    if sum(kind.count * (kind.cpus if kind.static else 1) for kind in scenario.machines) > MOST_SLOTS:
        raise InputError(path, 0, f"It has more slots than the limit of {MOST_SLOTS:,}.", "Scale it down.")
    known = {f"{jobs.group}.{jobs.user}" if jobs.group else jobs.user for jobs in scenario.jobs}
    for name in scenario.users.keys() - known:
        raise InputError(path, 0, f"No jobs belong to the user {name}.", f"Name one of {', '.join(sorted(known))}.")


def _arrivals(scenario: _Scenario, index: int, jobs: _Jobs) -> Iterator[Arrival]:
    ad = job_ad(jobs.cpus, jobs.memory, jobs.nodes or 0)
    if jobs.group:
        ad |= {"AcctGroup": jobs.group, "AccountingGroup": f"{jobs.group}.{jobs.user}"}
    if jobs.nice:
        ad |= {"NiceUser": True, "MaxJobRetirementTime": 0}
    if jobs.declared:
        ad["AllowedExecuteDuration"] = int(_longest(jobs)) + 1
    ad |= jobs.attributes.wire
    times = 1 + max(0, int((scenario.until - jobs.at) // jobs.every)) if jobs.every else 1
    for time in range(times):
        durations = partial(_durations, f"{scenario.seed}/{index}/{time}", jobs)
        yield Arrival(jobs.at + time * jobs.every, f"{jobs.user}@{DOMAIN}", ad, jobs.count, durations, jobs.endless)


def _longest(jobs: _Jobs) -> float:
    return jobs.duration * {"fixed": 1, "uniform": 2, "exponential": 20}[jobs.spread]


def _durations(seed: str, jobs: _Jobs) -> Iterator[float]:
    chance = random.Random(seed)
    while True:
        if jobs.spread == "exponential":
            yield min(chance.expovariate(1 / jobs.duration), _longest(jobs))
        else:
            yield chance.uniform(0, _longest(jobs)) if jobs.spread == "uniform" else jobs.duration
