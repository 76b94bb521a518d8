"""Feeds the factory's core from the pool and the batch systems, and carries out what it decides."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator

from kuntur.classad import ClassAd, reads
from kuntur.classad.wire import WireAd
from kuntur.client.session import Session
from kuntur.federation.batch import Refused, Seen, Unreachable, take_stock
from kuntur.federation.pilots.demand import RESOURCES, Shape
from kuntur.federation.pilots.desk import Desk, SiteStatus, Status
from kuntur.federation.pilots.factory import Cancel, Ended, Factory, Submit, Survey
from kuntur.federation.pilots.launcher import Launcher
from kuntur.federation.pilots.site import Pilot
from kuntur.federation.pilots.terms import TOKEN_ATTRIBUTE
from kuntur.job_terms import IDLE, UNIVERSES
from kuntur.protocol.admin import Switch
from kuntur.protocol.jobs import JobGroup, Selection
from kuntur.protocol.message import Refusal
from kuntur.protocol.pilots import ExtendPilotTokens, IssuePilotToken, WithdrawPilotTokens
from kuntur.protocol.status import QueryStatus
from kuntur.security.claims import peek

MOST_SHAPES = 2000
_IDLE_JOBS = f"JobStatus == {IDLE} && (JobUniverse == {UNIVERSES['vanilla']} || JobUniverse == {UNIVERSES['java']})"
_LEAVING_SECONDS = 15
_CANCEL_SECONDS = 120
_ARRIVING_SECONDS = 60
_log = logging.getLogger(__name__)


class Shell:
    def __init__(
        self, session: Session, manager: str, name: str, launchers: list[Launcher], desk: Desk, token_seconds: int
    ) -> None:
        """`name` tells this factory's pilots from any other's."""
        self._session, self._manager, self._name, self._desk = session, manager, name, desk
        self._token_seconds = token_seconds
        self._launchers = {launcher.site.name: launcher for launcher in launchers}
        self.factory = Factory([launcher.site for launcher in launchers])
        self._fingerprints = {launcher.site.name: launcher.fingerprint for launcher in launchers}
        self._said: set[str] = set()
        self._spent: list[str] = []
        """The ids of tokens that are yet to be withdrawn."""
        self._projection = {"Requirements", "RequireGPUs", *(f"Request{name}" for name in RESOURCES)}
        for site in (launcher.site for launcher in launchers):
            self._projection |= reads(ClassAd.from_wire(site.offer(site.largest).ad), ["Start"]).target
        for site_name, before in status.sites.items() if (status := desk.read()) else ():
            fleet = self.factory.fleets.get(site_name)
            if fleet and before.settings == self._fingerprints[site_name]:
                fleet.failures, fleet.paused_until = before.failures, before.paused_until
                fleet.last_failure = before.last_failure

    def turn(self) -> None:
        try:
            self._act(self._survey())
        except Refusal as refusal:
            if refusal.code != "unavailable":
                raise
            for fleet in self.factory.fleets.values():
                fleet.reasons = [f"Nothing is decided while the pool does not answer. {refusal}"]
        self._report()

    def stop(self, pause: Callable[[float], bool]) -> list[str]:
        """Have every pilot leave. `pause` waits, and says whether to hurry. Returns what may have stayed behind."""
        began, asked, cancelled = time.monotonic(), set[str](), set[str]()
        patience = max(launcher.site.grace for launcher in self._launchers.values()) + _LEAVING_SECONDS
        while True:
            # A pilot that its pool dismisses gives its jobs their time to save their work. Slurm's signal does not.
            leaving = self._dismiss(asked) if time.monotonic() < began + patience else set()
            left = []
            for name, launcher in self._launchers.items():
                try:
                    alive = [seen for seen in launcher.system.survey(self._prefix(name)) if not seen.has_ended]
                    pilots = {seen.id: pilot for seen in alive if (pilot := Pilot.from_tag(seen.tag))}
                    for pilot in pilots.values():
                        self.factory.submitted(name, pilot)
                    due = [id for id, pilot in pilots.items() if pilot.token_id not in leaving | cancelled]
                    launcher.system.cancel(due)
                    cancelled |= {pilots[id].token_id for id in due}
                    left += [f"{name}: pilot {id}" for id in pilots]
                except Unreachable as error:
                    left.append(f"{name}: {error}")
            if not left or time.monotonic() > began + patience + _CANCEL_SECONDS:
                break
            if pause(0.5):
                if not patience:
                    break
                patience = 0
        self._close_books(is_empty=not left)
        return left

    def _dismiss(self, asked: set[str]) -> set[str]:
        try:
            for id, slot in self._slots().items():
                if id not in asked:
                    self._session.call(Switch("off", ["MASTER"], machine=str(slot["Name"])))
                    asked.add(id)
        except Refusal as refusal:
            _log.debug("A pilot cannot be dismissed through the pool, and is cancelled. %s", refusal)
        return asked

    def _close_books(self, is_empty: bool) -> None:
        for fleet in self.factory.fleets.values():
            fleet.reasons = ["It has stopped."]
            while is_empty and fleet.pilots:
                self._spent.append(fleet.pilots.popitem()[0])
                self._desk.clear(self._spent[-1], has_failed=False)
        try:
            self._withdraw()
        except Refusal as refusal:
            _log.warning("The pilots' tokens are left to expire. %s", refusal)
        self._report()

    def _survey(self) -> Survey:
        ids = [id for fleet in self.factory.fleets.values() for id in fleet.pilots]
        lapsed = self._session.call(ExtendPilotTokens(ids, self._token_seconds)).ids if ids else []
        # In the other order, a job that starts between the two would count as idle and as taking up room.
        slots = self._slots()
        shapes = self._shapes(self._arriving() if slots else Counter())
        is_quiet = not (shapes or self.factory.is_wanted)
        listings = {name: [] if is_quiet else self._listing(name) for name in self._launchers}
        return Survey(shapes, listings, slots, frozenset(lapsed))

    def _arriving(self) -> Counter[object]:
        """By shape, the jobs that have their room in a pilot, and are idle until it says that they have begun."""
        recent = f"DynamicSlot && {TOKEN_ATTRIBUTE} =!= undefined && time() - JobStart < {_ARRIVING_SECONDS}"
        told = (str(ad.get("JobId")).partition(".") for ad in self._session.ads(QueryStatus("slot", recent, ["JobId"])))
        ids = [(int(cluster), int(proc)) for cluster, _, proc in told if cluster.isdecimal() and proc.isdecimal()]
        arriving = Counter[object]()
        for group in self._idle_groups(ids) if ids else ():
            arriving[frozenset(group.ad.items())] += group.counts[IDLE]
        return arriving

    def _idle_groups(self, ids: list[tuple[int, int]]) -> Iterator[JobGroup]:
        """With no ids, of all jobs."""
        return self._session.groups(Selection(ids, constraint=_IDLE_JOBS, access_point="*"), list(self._projection))

    def _shapes(self, arriving: Counter[object]) -> list[Shape]:
        shapes: dict[object, Shape] = {}
        for group in self._idle_groups([]):
            if (key := frozenset(group.ad.items())) not in shapes:
                if len(shapes) == MOST_SHAPES:
                    break
                shapes[key] = Shape(ClassAd.from_wire(group.ad), -arriving[key], f"{group.cluster}.{group.first}")
            shapes[key].count += group.counts[IDLE]
        return [shape for shape in shapes.values() if shape.count > 0]

    def _slots(self) -> dict[str, WireAd]:
        ours = {id for fleet in self.factory.fleets.values() for id in fleet.pilots}
        query = QueryStatus("slot", f"PartitionableSlot && {TOKEN_ATTRIBUTE} =!= undefined")
        return {id: ad for ad in self._session.ads(query) if (id := str(ad[TOKEN_ATTRIBUTE])) in ours} if ours else {}

    def _listing(self, name: str) -> list[Seen] | str:
        system, pilots = self._launchers[name].system, self.factory.fleets[name].pilots.values()
        try:
            return take_stock(system, self._prefix(name), {each.seen.tag: each.seen.id for each in pilots if each.seen})
        except Unreachable as error:
            return str(error)

    def _act(self, survey: Survey) -> None:
        for effect in self.factory.step(survey, time.time()):
            match effect:
                case Ended(name, pilot, failure):
                    self._spent.append(pilot.token_id)
                    last_words = self._desk.clear(pilot.token_id, bool(failure))
                    if failure:
                        self.factory.fleets[name].last_failure = failure = f"{failure} {last_words}".strip()
                        _log.info("%s: %s", name, failure)
                    elif pilot.seen:
                        _log.info("%s: Pilot %s has left.", name, pilot.seen.id)
                case Cancel(name, job, reason):
                    if reason:
                        _log.info("%s: Cancelling pilot %s. %s", name, job, reason)
                    try:
                        self._launchers[name].system.cancel([job])
                    except Unreachable as error:
                        _log.warning("%s: Pilot %s will be cancelled later. %s", name, job, error)
                case Submit() if time.time() >= self.factory.fleets[effect.site].paused_until:
                    self._submit(effect)
        self._withdraw()

    def _submit(self, order: Submit) -> None:
        launcher, fleet = self._launchers[order.site], self.factory.fleets[order.site]
        token = self._session.call(IssuePilotToken(launcher.users, self._token_seconds, fleet.site.lifetime)).token
        pilot = Pilot(order.size, peek(token).id)
        tag = pilot.tag(self._prefix(order.site))
        self.factory.submitted(order.site, pilot)
        try:
            job = launcher.system.submit(launcher.work(pilot, tag, token, self._manager, self._desk.folder))
        except (Refused, Unreachable) as error:
            self.factory.not_submitted(order.site, pilot, f"A pilot of {order.size} was refused: {error}", time.time())
            _log.info("%s: %s", order.site, fleet.last_failure)
        else:
            pilot.seen = Seen(id=job, tag=tag, state="waiting")
            _log.info("%s: Submitted pilot %s, of %s.", order.site, job, order.size)

    def _withdraw(self) -> None:
        if self._spent:
            self._session.call(WithdrawPilotTokens(self._spent))
            self._spent = []

    def _report(self) -> None:
        """Each reason is logged when it is new."""
        status, said = Status(1, time.time(), {}), set()
        for name, fleet in self.factory.fleets.items():
            joined = sum(pilot.has_joined for pilot in fleet.pilots.values())
            coming = sum(not (pilot.has_joined or pilot.is_cancelled) for pilot in fleet.pilots.values())
            lines = [f"{joined} pilot(s) joined, {coming} on the way.", *fleet.reasons]
            failures = fleet.failures, fleet.paused_until, fleet.last_failure
            status.sites[name] = SiteStatus(lines, *failures, self._fingerprints[name])
            for line in (f"{name}: {line}" for line in lines):
                said.add(line)
                if line not in self._said:
                    _log.info("%s", line)
        self._said = said
        self._desk.write(status)

    def _prefix(self, site: str) -> str:
        return f"pilot-{self._name}-{site}-"
