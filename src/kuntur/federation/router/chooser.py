"""Which of the jobs on offer are taken, along which route, and why the others are not."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from kuntur.classad import ClassAd, is_true, parse, quote
from kuntur.errors import KunturError
from kuntur.federation.batch.htcondor import GATE
from kuntur.federation.job_values import values_read
from kuntur.federation.router.errand import GRID, Errand
from kuntur.federation.router.routes import Route, Table
from kuntur.federation.router.sites import Site, site_of
from kuntur.federation.router.throttle import Throttle
from kuntur.federation.router.visits import Contacts
from kuntur.protocol.away import Offer, Outlet, Take
from kuntur.protocol.work import decode_shared

TRAIL = "KunturRoutedThrough"
"""The routers that a job's originals have passed. None takes it again."""
GRID_OUTLET = "The grid universe"
_FRESH_PERIODS = 3

JobId = tuple[int, int]


@dataclass
class _Candidate:
    offer: Offer
    sites: dict[str, Site | str] = field(default_factory=dict)
    """For each route that has been tried, where the job would go, or why it cannot."""


class Load:
    """The jobs that are out, or are being taken."""

    def __init__(self, errands: Iterable[Errand], taken: Iterable[tuple[str, Site | None]]) -> None:
        self.jobs: Counter[str] = Counter()
        self.idle: Counter[str] = Counter()
        self.of_grid: Counter[Site | None] = Counter()
        for errand in errands:
            if errand.is_out:
                self.add(errand.route, errand.site, errand.is_waiting)
        for route, site in taken:
            self.add(route, site, True)

    def add(self, route: str, site: Site | None, is_idle: bool) -> None:
        if route == GRID:
            self.of_grid[site] += 1
        else:
            self.jobs[route] += 1
            self.idle[route] += is_idle


class Chooser:
    def __init__(self, table: Table, instance: str, contacts: Contacts) -> None:
        self.table = table
        self.taken: dict[JobId, tuple[str, Site | None]] = {}
        self.wanted: set[Site] = set()
        """Jobs wait to hear that these can be reached."""
        self.next_wake = math.inf
        self._instance = instance
        self._contacts = contacts
        self._offers: dict[JobId, _Candidate] = {}
        self._throttles: dict[str, Throttle] = {}
        self._turns: dict[str, int] = {}

    def outlets(self) -> list[Outlet]:
        may_start = f"{GATE} =!= false"
        is_new_here = f'!stringListMember({quote(self._instance)}, isString({TRAIL}) ? {TRAIL} : "")'
        common = f"JobUniverse == 5 && InteractiveJob =!= true && {may_start} && {is_new_here}"
        routes = [Outlet(name, f"{common} && {route.requirements}") for name, route in self.table.routes.items()]
        return [*routes, Outlet(GRID_OUTLET, f"JobUniverse == 9 && {may_start}")]

    def offered(self, offer: Offer) -> None:
        self._offers[offer.cluster, offer.proc] = _Candidate(offer)

    def retracted(self, job: JobId) -> None:
        self._offers.pop(job, None)
        self.taken.pop(job, None)

    def start_over(self) -> None:
        self._offers.clear()

    def count(self, route: str, has_failed: bool, now: float) -> None:
        if route in self.table.routes:
            self._throttle(route).count(has_failed, self.table.routes[route].failure_rate, now)

    def choose(self, errands: Iterable[Errand], now: float) -> list[Take]:
        load, takes = Load(errands, self.taken.values()), []
        self.wanted, self.next_wake = set(), math.inf
        for job, candidate in list(self._offers.items()):
            routes = self._routes_of(candidate.offer)
            if self.table.takes_turns:
                routes.sort(key=lambda route: self._turns.get(route, 0))
            for route in routes:
                if self._fullness(route, load, now):
                    continue
                found = self._site(candidate, route, now)
                site = found if isinstance(found, Site) else None
                # A grid job that can go nowhere is taken, to be held with the reason.
                if (site is None and route != GRID) or (site and self._obstacle_at(site, route, load, now)):
                    continue
                del self._offers[job]
                self.taken[job] = route, site
                load.add(route, site, True)
                self._throttle(route).last_sent_at = now
                self._turns[route] = max(self._turns.values(), default=0) + 1
                takes.append(Take(*job, str(site.resource) if site else "grid", serial=candidate.offer.serial))
                break
        return takes

    def obstacles(self, offer: Offer, errands: Iterable[Errand], now: float) -> dict[str, str]:
        """For each outlet whose constraint the job meets, why it has not been taken; nothing if it is about to be."""
        load, candidate, found = Load(errands, self.taken.values()), _Candidate(offer), {}
        for route in self._routes_of(offer):
            site = self._site(candidate, route, now)
            obstacle = site if isinstance(site, str) else self._obstacle_at(site, route, load, now)
            found[route or GRID_OUTLET] = self._fullness(route, load, now) or obstacle
        return found

    def mismatch(self, offer: Offer, route: Route, now: float) -> str:
        """Why a job does not meet the constraint of a route's outlet."""
        job = ClassAd.from_wire(offer.own, cluster_ad(offer.shared))
        if not is_true(parse(route.requirements).evaluate(job, now=now)):
            return f"It takes only jobs with {route.requirements}. {values_read(job, route.requirements, now)}".strip()
        return "It takes only vanilla jobs that are not interactive, and have not come this way before."

    def plan(self, job: ClassAd, owner: str, route: str, now: float) -> tuple[ClassAd, Site]:
        """The ad of the job's copy, and where it goes. Raises KunturError."""
        table = self.table
        copy = job if route == GRID else table.transformed(table.routes[route], job, now)
        return copy, site_of(copy, owner, route != GRID and table.routes[route].is_vanilla, table.config)

    def _routes_of(self, offer: Offer) -> list[str]:
        return [GRID] if GRID_OUTLET in offer.outlets else [name for name in offer.outlets if name in self.table.routes]

    def _site(self, candidate: _Candidate, route: str, now: float) -> Site | str:
        if route not in candidate.sites:
            offer = candidate.offer
            try:
                job = ClassAd.from_wire(offer.own, cluster_ad(offer.shared))
                candidate.sites[route] = self.plan(job, offer.owner, route, now)[1]
            except KunturError as error:
                candidate.sites[route] = str(error)
        return candidate.sites[route]

    def _fullness(self, name: str, load: Load, now: float) -> str:
        route: Route | None = self.table.routes.get(name)
        if route is None:
            return ""
        if 0 <= self.table.most_jobs <= load.jobs.total():
            return f"The routes together have {load.jobs.total()} jobs, and JOB_ROUTER_MAX_JOBS allows no more."
        if 0 <= route.most_jobs <= load.jobs[name]:
            return f"It has {load.jobs[name]} jobs, and its MaxJobs is {route.most_jobs}."
        if 0 <= route.most_idle <= load.idle[name]:
            return f"{load.idle[name]} of its jobs wait to start, and its MaxIdleJobs is {route.most_idle}."
        if (opens_at := self._throttle(name).opens_at(route.failure_rate, now)) > now:
            self.next_wake = min(self.next_wake, opens_at)
            return (
                f"Its jobs fail faster than its FailureRateThreshold of {route.failure_rate:g} a second, "
                f"so the next leaves in {math.ceil(opens_at - now)} s."
            )
        return ""

    def _obstacle_at(self, site: Site, route: str, load: Load, now: float) -> str:
        if route == GRID and 0 < self.table.most_grid_jobs <= load.of_grid[site]:
            return f"{site.title} has as many of your jobs as GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE allows."
        contact = self._contacts[site]
        if contact.is_silent or now - contact.answered_at > _FRESH_PERIODS * max(self.table.polling_period, 10):
            self.wanted.add(site)
            if contact.is_silent:
                return f"{site.title} cannot be reached as {site.owner}: {contact.trouble}"
            return f"{site.title} has yet to answer."
        return ""

    def _throttle(self, route: str) -> Throttle:
        return self._throttles.setdefault(route, Throttle())


@lru_cache(maxsize=64)
def cluster_ad(shared: bytes) -> ClassAd:
    return ClassAd.from_wire(decode_shared(shared))
