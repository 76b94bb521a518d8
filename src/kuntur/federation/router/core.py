"""The router's decisions. Messages, findings and the time go in; effects come out, in order, from `settle`."""

import math
from collections.abc import Iterable

from kuntur.classad import ClassAd, is_true
from kuntur.errors import KunturError
from kuntur.federation.router import fates
from kuntur.federation.router.chooser import GRID_OUTLET, TRAIL, Chooser, cluster_ad
from kuntur.federation.router.effects import Effect, Result, Sighting, Tell, Visit
from kuntur.federation.router.errand import FORMAT, GRID, Errand
from kuntur.federation.router.errands import Errands
from kuntur.federation.router.routes import Table
from kuntur.federation.router.sites import Site
from kuntur.federation.router.visits import Contacts
from kuntur.protocol import away, work
from kuntur.protocol.message import Message
from kuntur.slots.outcome import Outcome
from kuntur.submit.grid_resource import GridResource


class Router:
    def __init__(self, table: Table, instance: str, stored: Iterable[Errand], now: float) -> None:
        self.prefix = f"kuntur-{instance}-"
        """Of the tag of every copy."""
        self.next_wake = math.inf
        self._instance = instance
        self._effects: list[Effect] = []
        self._contacts = Contacts()
        self._chooser = Chooser(table, instance, self._contacts)
        self._strays: dict[Site, list[str]] = {}
        self._watched: set[Site] = set()
        self._last_shared = b""
        self.errands = Errands(self._contacts, self._effects)
        for errand in stored:
            self.errands.restore(errand, now)

    def attempts(self) -> list[int]:
        """For the hello."""
        return [attempt for attempt, errand in self.errands.items() if not errand.is_stored]

    def linked(self, now: float) -> None:
        for attempt in self.attempts():
            self.errands.repeat_reports(self.errands[attempt], now)
        self.configure(self._chooser.table)

    def unlinked(self) -> None:
        self._chooser.start_over()
        self._chooser.taken.clear()

    def configure(self, table: Table) -> None:
        self._chooser.table = table
        self._chooser.start_over()
        self._effects.append(Tell(away.Wants(self._chooser.outlets())))

    def hear(self, message: Message, now: float) -> None:
        errands = self.errands
        match message:
            case away.Offer():
                self._chooser.offered(message)
            case away.Retract(cluster, proc):
                self._chooser.retracted((cluster, proc))
            case work.Start():
                self._start(message, now)
            case work.Stop(attempt) if attempt in errands:
                errands.stop(errands[attempt], message, now)
            case work.Pause(attempt, is_paused) if attempt in errands:
                errands.pause(errands[attempt], is_paused, now)
            case work.Stored(attempts):
                for attempt in errands.keys() & attempts:
                    errands.stored(errands[attempt])

    def finished(self, attempt: int, result: Result, now: float) -> None:
        self.errands.finished(self.errands[attempt], result, now)

    def visited(self, visit: Visit, sighting: Sighting, now: float) -> None:
        site, period = visit.site, self._chooser.table.polling_period
        self._contacts.end(site, sighting.copies is not None, sighting.trouble, period, now)
        if sighting.copies is None:
            return
        # Anyone can give a job of their own the same tag.
        copies = {seen.tag: seen for seen in sighting.copies if visit.expected.get(seen.tag, "") in ("", seen.id)}
        tags = {errand.tag for errand in self.errands.values()}
        # A submission that arrived after its errand was dropped is still gated.
        self._strays[site] = [
            seen.id for tag, seen in copies.items() if tag not in tags and seen.is_gated and seen.state == "waiting"
        ]
        for errand in [errand for errand in self.errands.values() if errand.site == site]:
            self.errands.sighted(errand, copies.get(errand.tag), visit, not sighting.trouble, now)

    def prospects(self, question: away.AskProspects, now: float) -> away.Prospects:
        if errand := self.errands.get(question.attempt):
            contact, lines = self._contacts[errand.site], [fates.story(errand)]
            if trouble := self.errands.troubles.get(errand.attempt) or contact.trouble:
                lines.append(f"The router keeps trying: {trouble}")
            return away.Prospects([away.Visit(errand.route or GRID_OUTLET, lines)])
        obstacles = self._chooser.obstacles(question.job, self.errands.values(), now)
        visits = [away.Visit(name, [text or "It has room for the job."]) for name, text in obstacles.items()]
        if GRID_OUTLET not in obstacles:
            for name, route in self._chooser.table.routes.items():
                if name not in obstacles:
                    visits.append(away.Visit(name, [self._chooser.mismatch(question.job, route, now)]))
        return away.Prospects(visits)

    def silences(self) -> list[tuple[str, str]]:
        """Each system that jobs depend on and that did not answer, with what went wrong."""
        silent = [(site, self._contacts[site]) for site in self._watched if self._contacts[site].is_silent]
        return sorted((f"{site.title}, as {site.owner}", contact.trouble) for site, contact in silent)

    def settle(self, now: float) -> list[Effect]:
        """Call it after any events, and at `next_wake`."""
        self.errands.retry(now)
        self._count_verdicts(now)
        self._effects += map(Tell, self._chooser.choose(self.errands.values(), now))
        self.next_wake = min(self._chooser.next_wake, self.errands.next_retry, self._plan_visits(now))
        effects = self._effects[:]
        self._effects.clear()
        return effects

    def _count_verdicts(self, now: float) -> None:
        for errand, outcome in self.errands.verdicts:
            route, has_failed = self._chooser.table.routes.get(errand.route), outcome.kind != "exited"
            if route and route.failure_test and not has_failed:
                ad = fates.ad_at_the_end(errand, outcome)
                has_failed = is_true(route.failure_test.evaluate(ad, ad, now))
            self._chooser.count(errand.route, has_failed, now)
        self.errands.verdicts.clear()

    def _plan_visits(self, now: float) -> float:
        watched = self._chooser.wanted | {errand.site for errand in self.errands.values() if errand.has_copy}
        watched |= {site for site, strays in self._strays.items() if strays}
        self._watched = watched
        free = [site for site in watched if not self._contacts[site].is_visited]
        visits = {site: Visit(site) for site in free if self._contacts[site].due <= now}
        for errand in self.errands.values():
            if errand.site in visits:
                self.errands.plan(errand, visits[errand.site])
        for site, visit in visits.items():
            visit.cancel += self._strays.pop(site, [])
            self._contacts.begin(site)
            self._effects.append(visit)
        return min((self._contacts[site].due for site in free), default=math.inf)

    def _start(self, start: work.Start, now: float) -> None:
        start.shared = self._last_shared = start.shared or self._last_shared
        if start.attempt in self.errands:
            return
        job = ClassAd.from_wire(start.own, cluster_ad(start.shared))
        job_id, owner = (job.integer("ClusterId"), job.integer("ProcId")), job.string("User")
        route, _ = self._chooser.taken.pop(job_id, (None, None))
        table = self._chooser.table
        errand = Errand(
            format=FORMAT,
            start=start,
            job=job_id,
            route=route or GRID,
            site=Site(owner, GridResource("")),
            tag=f"{self.prefix}{job_id[0]}.{job_id[1]}-{start.attempt}",
            staging=table.config.string("JOB_ROUTER_STAGING_DIR"),
            copy={},
            began_at=now,
        )
        if route is None or (route != GRID and route not in table.routes):
            errand.outcome = Outcome("declined", now, reason="Its route has gone.")
        else:
            self._prepare(errand, job, now)
        errand.has_folder = errand.outcome is None
        self.errands.begin(errand)

    def _prepare(self, errand: Errand, job: ClassAd, now: float) -> None:
        try:
            copy, errand.site = self._chooser.plan(job, errand.site.owner, errand.route, now)
        except KunturError as error:
            errand.outcome = fates.failure(errand, f"it cannot be sent on: {error}", now)
            return
        original, errand.copy = job.to_wire(), copy.to_wire()
        errand.changed = [name.lower() for name, value in errand.copy.items() if original.get(name) != value]
        errand.copy[TRAIL] = f"{job.string(TRAIL)},{self._instance}".lstrip(",")
        if errand.route != GRID:
            errand.copy["RoutedBy"] = self._chooser.table.config.string("JOB_ROUTER_NAME")
            errand.copy["RoutedFromJobId"] = "{}.{}".format(*errand.job)
