"""The core of `kuntur pilots`: what the queues hold and the time go in, submissions and cancellations come out."""

import re
from collections import Counter
from dataclasses import dataclass, field

from kuntur.classad.wire import WireAd
from kuntur.federation.batch import Seen
from kuntur.federation.pilots.demand import Demand, Shape, expected_slot, objections, room_in
from kuntur.federation.pilots.site import Pilot, Site, Size
from kuntur.scheduler.why.answer import span

GOT_NO_JOB = 3
"""The exit status of a pilot that left without having run a job."""
LONGEST_PAUSE = 3600
_OBJECTIONS_SHOWN = 5
_NEVER_STARTS = re.compile(r"BadConstraints|Partition(Config|TimeLimit|NodeLimit)|Max\w+PerJob")
_TOO_LARGE = "No wait will mend that: lower PILOT_CPUS, PILOT_MEMORY or PILOT_LIFETIME, or change PILOT_QUEUE."


@dataclass(frozen=True)
class Submit:
    site: str
    size: Size


@dataclass(frozen=True)
class Cancel:
    site: str
    job: str
    reason: str


@dataclass(frozen=True)
class Ended:
    site: str
    pilot: Pilot
    failure: str


Effect = Submit | Cancel | Ended


@dataclass
class Survey:
    shapes: list[Shape]
    listings: dict[str, list[Seen] | str]
    """For each site, its pilots, or why it could not be asked."""
    slots: dict[str, WireAd] = field(default_factory=dict)
    """Of the pilots that are in the pool, by the ids of their tokens."""
    lapsed: frozenset[str] = frozenset()


@dataclass
class Fleet:
    """The pilots at one site."""

    site: Site
    pilots: dict[str, Pilot] = field(default_factory=dict)
    """By the ids of their tokens, the oldest first."""
    failures: int = 0
    paused_until: float = 0.0
    last_failure: str = ""
    reasons: list[str] = field(default_factory=list)
    """Why it has the pilots that it has, and no more."""

    def fail(self, failure: str, now: float) -> None:
        """Pilots that fail within one pause share a cause, and count once."""
        self.last_failure = failure
        if now >= self.paused_until:
            self.failures += 1
            self.paused_until = now + self.pause

    @property
    def pause(self) -> int:
        return min(self.site.backoff << min(self.failures - 1, 30), max(LONGEST_PAUSE, self.site.backoff))

    def succeed(self, pilot: Pilot) -> None:
        if not pilot.has_worked:
            pilot.has_worked, self.failures, self.paused_until = True, 0, 0.0


class Factory:
    def __init__(self, sites: list[Site]) -> None:
        self.fleets = {site.name: Fleet(site) for site in sites}
        self.is_wanted = True
        """Whether there is a pilot, or a job that one could run."""

    def submitted(self, site: str, pilot: Pilot) -> None:
        self.fleets[site].pilots[pilot.token_id] = pilot

    def not_submitted(self, site: str, pilot: Pilot, failure: str, now: float) -> None:
        """If only the answer was lost, the next listing shows the pilot, and it is cancelled."""
        pilot.is_cancelled = True
        fleet = self.fleets[site]
        fleet.fail(failure, now)
        fleet.reasons[:1] = [_restraint(fleet, 0, now)]

    def step(self, survey: Survey, now: float) -> list[Effect]:
        effects: list[Effect] = []
        demand, against = Demand(survey.shapes, now), dict[str, list[str]]()
        for name, fleet in self.fleets.items():
            against[name] = objections(fleet.site, survey.shapes, now)
            if not isinstance(listing := survey.listings[name], str):
                effects += _take_stock(fleet, listing, survey, not all(against[name]), now)
        # A job that stays idle beside a pilot that has room for it lacks something else, such as a quota.
        for ad in survey.slots.values():
            demand.place(room_in(ad, now))
        for name, fleet in self.fleets.items():
            if not isinstance(survey.listings[name], str):
                effects += _count_on(fleet, demand, now)
        for name, fleet in self.fleets.items():
            if isinstance(listing := survey.listings[name], str):
                fleet.reasons = [f"No pilot is submitted, as the batch system cannot be asked: {listing}"]
                continue
            sizes, reason = _grow(fleet, demand, now)
            effects += [Submit(name, size) for size in sizes]
            is_hopeless = all(against[name])
            reason = "No idle job could run in a pilot." if is_hopeless and survey.shapes else reason
            fleet.reasons = [reason if survey.shapes else "No job is idle.", *_misfits(survey.shapes, against[name])]
            fleet.reasons += _delays(fleet)
        self.is_wanted = any(fleet.pilots or not all(against[name]) for name, fleet in self.fleets.items())
        return effects


def _take_stock(fleet: Fleet, listing: list[Seen], survey: Survey, has_demand: bool, now: float) -> list[Effect]:
    effects: list[Effect] = []
    name, listed = fleet.site.name, set()
    for seen in listing:
        found = Pilot.from_tag(seen.tag)
        if found and (found.token_id in fleet.pilots or not seen.has_ended):
            fleet.pilots.setdefault(found.token_id, found).seen = seen
            listed.add(found.token_id)
    for id, pilot in list(fleet.pilots.items()):
        if slot := survey.slots.get(id):
            pilot.has_joined = True
            if slot.get("NumDynamicSlots"):
                fleet.succeed(pilot)
        seen_now = pilot.seen if id in listed else None
        if seen_now.has_ended if seen_now else not slot:
            del fleet.pilots[id]
            if failure := _failure(pilot, seen_now, has_demand):
                fleet.fail(failure, now)
            elif seen_now and seen_now.state == "exited" and not (seen_now.exit_code or pilot.is_cancelled):
                fleet.succeed(pilot)
            effects.append(Ended(name, pilot, failure))
        elif seen_now and seen_now.state != "leaving":
            if pilot.is_cancelled:
                effects.append(Cancel(name, seen_now.id, ""))
            elif seen_now.state == "held":
                fleet.fail(f"Pilot {seen_now.id} was held: {seen_now.reason}", now)
                effects += _cancel(fleet, pilot, fleet.last_failure)
            elif id in survey.lapsed:
                effects += _cancel(fleet, pilot, "Its token has lapsed.")
    return effects


def _failure(pilot: Pilot, seen: Seen | None, has_demand: bool) -> str:
    if pilot.is_cancelled or pilot.has_worked:
        return ""
    if seen is None:
        return "" if pilot.has_joined else "A pilot left the queue before it had joined."
    if seen.state != "exited":
        return f"Pilot {seen.id} was ended by the batch system: {seen.reason or seen.state}."
    if seen.exit_code == GOT_NO_JOB:
        return f"Pilot {seen.id} got no job, though some are idle. 'kuntur why JOB' says why." * has_demand
    ending = f"was killed by signal {seen.signal}" if seen.signal else f"exited with status {seen.exit_code}"
    return f"Pilot {seen.id} {ending}." if seen.signal or seen.exit_code else ""


def _cancel(fleet: Fleet, pilot: Pilot, reason: str) -> list[Effect]:
    assert pilot.seen
    pilot.is_cancelled = True
    return [Cancel(fleet.site.name, pilot.seen.id, reason)]


def _count_on(fleet: Fleet, demand: Demand, now: float) -> list[Effect]:
    """Give the pilots that are on their way their jobs, and cancel those in the queue that are left with none."""
    effects: list[Effect] = []
    alive = [pilot for pilot in fleet.pilots.values() if not pilot.is_cancelled]
    for number, pilot in enumerate(sorted(alive, key=lambda pilot: pilot.is_queued)):
        if pilot.has_joined:
            continue
        if number >= fleet.site.most and pilot.is_queued and pilot.seen:
            effects += _cancel(fleet, pilot, "There are more than PILOT_MAX.")
        elif demand.place(expected_slot(fleet.site, pilot.size, now)):
            pilot.needless_since = None
        elif pilot.needless_since is None:
            pilot.needless_since = now
        elif pilot.is_queued and pilot.seen and now >= pilot.needless_since + fleet.site.idle:
            effects += _cancel(fleet, pilot, "No idle job needs it.")
    return effects


def _grow(fleet: Fleet, demand: Demand, now: float) -> tuple[list[Size], str]:
    site, sizes = fleet.site, list[Size]()
    while size := demand.size_for(site):
        if reason := _restraint(fleet, len(sizes), now):
            return sizes, reason
        demand.place(expected_slot(site, size, now))
        sizes.append(size)
    return sizes, "The pilots have room for every idle job that they could run."


def _restraint(fleet: Fleet, added: int, now: float) -> str:
    site, pilots = fleet.site, fleet.pilots.values()
    if now < fleet.paused_until:
        return f"It backs off for {span(fleet.pause)}, after {fleet.failures} failure(s). {fleet.last_failure}"
    if len(pilots) + added >= site.most:
        return f"More jobs wait, but PILOT_MAX allows {site.most} pilot(s)."
    if fleet.failures and (added or any(not pilot.has_worked for pilot in pilots)):
        return f"It tries one pilot at a time, until one has run a job. {fleet.last_failure}"
    if sum(not pilot.has_joined for pilot in pilots) + added >= site.most_waiting:
        return f"More jobs wait, but PILOT_MAX_WAITING allows {site.most_waiting} pilot(s) that have not joined."
    return ""


def _delays(fleet: Fleet) -> list[str]:
    """What the batch system says of the pilots in its queue."""
    lines: dict[str, str] = {}
    for pilot in fleet.pilots.values():
        if pilot.is_queued and not pilot.is_cancelled and pilot.seen and (why := pilot.seen.reason):
            line = f"A pilot of {pilot.size} is queued. The batch system's reason is: {why}"
            lines.setdefault(why, f"{line}. {_TOO_LARGE}" if _NEVER_STARTS.search(why) else line)
    return list(lines.values())[:_OBJECTIONS_SHOWN]


def _misfits(shapes: list[Shape], against: list[str]) -> list[str]:
    counts, examples = Counter[str](), dict[str, str]()
    for shape, objection in zip(shapes, against, strict=True):
        if objection:
            counts[objection] += shape.count
            examples.setdefault(objection, shape.example)
    shown = counts.most_common(_OBJECTIONS_SHOWN)
    lines = [f"No pilot could run {count} job(s), such as {examples[why]}: {why}." for why, count in shown]
    rest = counts.total() - sum(count for _, count in shown)
    return lines + [f"Nor could one run {rest} further job(s), for other reasons."] * bool(rest)
