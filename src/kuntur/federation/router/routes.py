"""The routing table: which jobs each route takes, within what limits, and what it makes of them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from kuntur.classad import ClassAd, Expr, ParseError, parse
from kuntur.config import Config
from kuntur.config.values import as_boolean
from kuntur.errors import Finding, InputError
from kuntur.federation.router.doubts import doubts
from kuntur.federation.router.outline import Outline
from kuntur.queue.transform import Transform
from kuntur.submit.grid_resource import REMEDY, BadResource, parse_resource

_N = TypeVar("_N", int, float)

_REFUSED = {
    "editjobinplace": ("EditJobInPlace", "Change queued jobs with JOB_TRANSFORM_NAMES instead."),
    "usesharedx509userproxy": ("UseSharedX509UserProxy", "Let each job bring its own x509userproxy."),
    "sendidtokens": ("SendIDTokens", "Let each job bring its token as an input."),
}
_WITHOUT_EFFECT = {
    "jobshouldbesandboxed": "JobShouldBeSandboxed has no effect: a job that transfers files always gets a sandbox.",
    "overrideroutingentry": "OverrideRoutingEntry has no effect.",
}
_SETTINGS = ("maxjobs", "maxidlejobs", "failureratethreshold", "jobfailuretest", "requirements", "universe")
_TARGET = re.compile(r'("(?:\\.|[^"\\])*")|\btarget\.', re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    name: str
    requirements: str
    is_vanilla: bool
    """Its jobs go to JOB_ROUTER_SCHEDD2_NAME, and not to a GridResource."""
    most_jobs: int
    most_idle: int
    failure_rate: float
    failure_test: Expr | None
    transform: Transform


class Table:
    """A route with a mistake is left out, and so is every route if a transform that they share has one."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.mistakes: list[Finding] = []
        self.advice: list[Finding] = []
        self.routes: dict[str, Route] = {}
        self.most_jobs = config.integer("JOB_ROUTER_MAX_JOBS")
        self.most_grid_jobs = config.integer("GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE")
        self.takes_turns = config.boolean("JOB_ROUTER_ROUND_ROBIN_SELECTION")
        self.polling_period = max(0.1, config.number("JOB_ROUTER_POLLING_PERIOD"))
        for name in config.words("JOB_ROUTER_ROUTE_NAMES"):
            try:
                self.routes[name] = self._route(name)
            except InputError as error:
                self.mistakes.append(error.finding)
        try:
            self._before, self._after = self._transforms("PRE"), self._transforms("POST")
        except InputError as error:
            self.mistakes.append(error.finding)
            self.routes = {}
        if self.routes and config.is_set("DAEMON_LIST") and "JOB_ROUTER" not in config.string("DAEMON_LIST").upper():
            problem = "No job takes these routes, as DAEMON_LIST has no JOB_ROUTER."
            self.advice.append(Finding(*config.origin("JOB_ROUTER_ROUTE_NAMES"), problem, "Add it to that list."))
            self.routes = {}

    def transformed(self, route: Route, job: ClassAd, now: float) -> ClassAd:
        """The ad of the job's copy. Raises InputError."""
        ad, macros = ClassAd.from_wire(job.to_wire()), dict[str, str]()
        # Where a routed job goes is the site's choice.
        ad.pop("GridResource")
        ad["RouteName"] = route.name
        for transform in self._before:
            transform.apply(ad, now, macros)
        route.transform.apply(ad, now, macros, is_route=True)
        for transform in self._after:
            transform.apply(ad, now, macros)
        return ad

    def _outline(self, listing: str, knob: str) -> Outline:
        if self.config.raw(knob) is None:
            raise self.config.mistake(listing, f"{listing} calls for {knob}, which is not set.", "Set it, or drop it.")
        return Outline(self.config, knob)

    def _transform(self, name: str, outline: Outline) -> Transform:
        return Transform(name, outline.body, self.config, outline.file, outline.line)

    def _transforms(self, when: str) -> list[Transform]:
        listing = f"JOB_ROUTER_{when}_ROUTE_TRANSFORM_NAMES"
        names = self.config.words(listing)
        return [self._transform(name, self._outline(listing, f"JOB_ROUTER_TRANSFORM_{name}")) for name in names]

    def _route(self, name: str) -> Route:
        config, outline = self.config, self._outline("JOB_ROUTER_ROUTE_NAMES", f"JOB_ROUTER_ROUTE_{name}")
        self._judge_settings(outline)
        config.expression("JOB_ROUTER_SOURCE_JOB_CONSTRAINT")
        source = config.expression_text("JOB_ROUTER_SOURCE_JOB_CONSTRAINT")
        own = _expression(outline, "requirements") and outline.value("requirements")
        tests = " && ".join(f"({test})" for test in (source, own) if test) or "true"
        return Route(
            name,
            # Routes were once matched against jobs, and many still call the job TARGET.
            _TARGET.sub(lambda found: found[1] or "", tests),
            _is_vanilla(outline),
            _number(outline, "MaxJobs", int, config.integer("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE")),
            _number(outline, "MaxIdleJobs", int, config.integer("JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE")),
            _number(outline, "FailureRateThreshold", float, 0.03),
            _expression(outline, "jobfailuretest"),
            self._transform(name, outline),
        )

    def _judge_settings(self, outline: Outline) -> None:
        for key, (name, remedy) in _REFUSED.items():
            if (text := outline.value(key)) and as_boolean(text) is not False:
                raise outline.mistake(outline.line_of(key), f"Kuntur does not support {name}", remedy)
        for key in outline.is_only_in_if.keys() & _SETTINGS:
            problem = f"{key.upper()} is inside an if, but is read before any job is at hand"
            raise outline.mistake(outline.is_only_in_if[key], problem, "Move it out.")
        for key in outline.settings.keys() & _WITHOUT_EFFECT.keys():
            self.advice.append(Finding(outline.file, outline.line_of(key), _WITHOUT_EFFECT[key], "Remove it."))
        shared = (self.config.words(f"JOB_ROUTER_{when}_ROUTE_TRANSFORM_NAMES") for when in ("PRE", "POST"))
        around = [self.config.raw(f"JOB_ROUTER_TRANSFORM_{name}") or "" for names in shared for name in names]
        self.advice += doubts(outline, "\n".join([outline.body, *around]))


def route_findings(config: Config) -> list[Finding]:
    try:
        table = Table(config.for_subsystem("JOB_ROUTER"))
    except InputError as error:
        return [error.finding]
    return table.mistakes + table.advice


def _is_vanilla(outline: Outline) -> bool:
    key = "universe" if "universe" in outline.settings else "targetuniverse"
    universe = (outline.value(key) or "grid").lower()
    if universe not in ("5", "vanilla", "9", "grid"):
        raise outline.mistake(outline.line_of(key), f"the universe is {universe[:40]}", "Use grid or vanilla.")
    if universe in ("5", "vanilla"):
        return True
    # One that is made from a macro may differ from job to job.
    if (resource := outline.settings.get("gridresource", ("$",))[0]) and "$" not in resource:
        try:
            parse_resource(resource.strip('"'))
        except BadResource as error:
            raise outline.mistake(outline.line_of("gridresource"), f"GridResource is wrong. {error}", REMEDY) from None
    elif "gridresource" not in outline.body.lower():
        raise outline.mistake(outline.line, "nothing says where jobs go", 'Add, say, GridResource = "batch slurm".')
    return False


def _expression(outline: Outline, key: str) -> Expr | None:
    try:
        return parse(text) if (text := outline.value(key)) else None
    except ParseError as error:
        raise outline.mistake(outline.line_of(key), f"{key.upper()} is no expression: {error}", "Mend it.") from None


def _number(outline: Outline, name: str, kind: Callable[[float], _N], default: _N) -> _N:
    expression = _expression(outline, name.lower())
    value = default if expression is None else expression.evaluate(ClassAd())
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise outline.mistake(outline.line_of(name.lower()), f"{name} is not a number", f"Try {name} = {default}.")
    return kind(value)
