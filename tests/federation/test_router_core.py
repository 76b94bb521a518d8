"""The router's core between a model manager and a model batch system, with crashes, partitions and lost answers."""

import random
from collections import Counter

import msgspec
import pytest

from kuntur.config import Config
from kuntur.federation.batch import Seen
from kuntur.federation.router import fates
from kuntur.federation.router.core import Router
from kuntur.federation.router.effects import Drop, Interrupt, Result, Save, Sighting, Step, Tell, Visit
from kuntur.federation.router.errand import Errand
from kuntur.federation.router.routes import Table
from kuntur.protocol import away, work

ROUTE = 'JOB_ROUTER_ROUTE_{} @=end\nGridResource = "batch slurm"\n{}\n@end\n'
OWNER = "ada@example.org"
LIVE = ("waiting", "running", "leaving")


def table(extra="", **routes):
    text = "".join(ROUTE.format(*route) for route in routes.items())
    return Table(Config.from_text(f"JOB_ROUTER_ROUTE_NAMES = {' '.join(routes)}\n{text}{extra}"))


class World:
    """What the router has asked for takes effect at one random moment, and is answered at a later one."""

    def __init__(self, routes, jobs, seed=0):
        self.random, self.routes, self.now = random.Random(seed), routes, 1000.0
        self.idle, self.attempts, self.last_attempt = set(range(jobs)), {}, 0
        self.completed, self.endings, self.stops, self.routed = Counter(), [], {}, []
        self.copies, self.folders, self.journal, self.runs = {}, set(), {}, Counter()
        self.asked, self.orphans, self.answers = [], [], []
        self.is_reachable, self.loses_answers, self.runs_jobs, self.exit_code = True, False, True, 0
        self.start()

    def start(self):
        self.orphans += [effect for effect in self.asked if isinstance(effect, Visit) or effect[1] == "submitting"]
        self.asked, self.answers = [], []
        stored = [msgspec.json.decode(text, type=Errand) for text in self.journal.values()]
        self.router = Router(self.routes, "one", stored, self.now)
        self.link()

    def link(self):
        self.router.unlinked()
        self.to_manager, self.to_router, self.offered, self.is_wanted = [], [], set(), False
        for attempt in set(self.attempts) - set(self.router.attempts()):
            self.requeue(attempt)
        self.to_router += [order for attempt, order in self.stops.items() if attempt in self.attempts]
        self.router.linked(self.now)

    def requeue(self, attempt):
        job = self.attempts.pop(attempt)
        assert not [tag for tag, seen in self.copies.items() if self.job_of(tag) == job and self.may_run(seen)]
        self.idle.add(job)

    def may_run(self, seen):
        return seen.state in LIVE and not seen.is_gated

    def job_of(self, tag):
        return int(tag.split(".")[1].partition("-")[0])

    def settle(self, crashes=False):
        effects = self.router.settle(self.now)
        for effect in effects[: self.random.randint(0, len(effects))] if crashes else effects:
            match effect:
                case Save(errand):
                    self.journal[errand.attempt] = msgspec.json.encode(errand)
                case Drop(attempt):
                    self.journal.pop(attempt, None)
                case Tell(message):
                    self.to_manager.append(message)
                case Step(errand):
                    self.asked.append((errand, errand.phase))
                case Visit():
                    self.asked.append(effect)
                case _:
                    assert isinstance(effect, Interrupt)
        if crashes:
            self.run_manager(self.random.randint(0, len(self.to_manager)))
            self.start()

    def run_manager(self, count):
        heard, self.to_manager = self.to_manager[:count], self.to_manager[count:]
        for message in heard:
            match message:
                case away.Wants():
                    self.offered, self.is_wanted = set(), True
                case away.Take(_, job) if job in self.offered:
                    self.offered.remove(job)
                    self.idle.remove(job)
                    self.last_attempt += 1
                    self.attempts[self.last_attempt] = job
                    own = {"ClusterId": 1, "ProcId": job, "User": OWNER}
                    self.to_router.append(work.Start(self.last_attempt, b"{}", own, None, 0, "", ""))
                case away.Placed(attempt, attributes) if isinstance(attributes.get("RouteName"), str):
                    self.routed += {(attempt, attributes["RouteName"])} - set(self.routed)
                case work.Ended(attempt, outcome):
                    self.to_router.append(work.Stored([attempt]))
                    self.end(attempt, outcome)
        for job in sorted(self.idle - self.offered) if self.is_wanted else ():
            self.offered.add(job)
            self.to_router.append(away.Offer(1, job, OWNER, list(self.routes.routes), b"{}", {"ProcId": job}))

    def end(self, attempt, outcome):
        if attempt in self.attempts:
            self.endings.append(outcome)
            job = self.attempts[attempt]
            self.requeue(attempt)
            if outcome.kind == "exited":
                self.idle.remove(job)
                self.completed[job] += 1

    def perform(self, effect):
        """Returns what gives the router its answer."""
        is_lost = self.loses_answers and self.random.random() < 0.15
        if isinstance(effect, Visit):
            sighting = self.visit(effect) if self.is_reachable else None
            sighting = Sighting(None, "It is down.") if is_lost or sighting is None else sighting
            return lambda: self.router.visited(effect, sighting, self.now)
        errand, phase = effect
        result = Result()
        if phase == "staging":
            self.folders.add(errand.tag)
        elif phase == "submitting":
            if self.is_reachable:
                assert errand.tag not in self.copies
                self.copies[errand.tag] = Seen(id=f"id-{errand.tag}", tag=errand.tag, state="waiting", is_gated=True)
            is_known = self.is_reachable and not is_lost
            result = Result(copy_id=f"id-{errand.tag}") if is_known else Result(trouble="No answer came.")
        elif phase == "returning":
            result = Result(outcome=fates.verdict_on_ended(errand, self.now))
        else:
            self.folders.discard(errand.tag)
        return lambda: self.router.finished(errand.attempt, result, self.now)

    def visit(self, visit):
        for tag, seen in list(self.copies.items()):
            seen.is_gated &= seen.id not in visit.admit
            if seen.id in visit.cancel and seen.state == "running":
                seen.state = "leaving"
            elif seen.id in (*visit.cancel, *visit.forget) and seen.state != "leaving":
                del self.copies[tag]
        return Sighting([msgspec.structs.replace(seen) for seen in self.copies.values()])

    def run_system(self):
        for tag, seen in list(self.copies.items()):
            if self.random.random() < 0.7 or not self.runs_jobs:
                continue
            if seen.state == "waiting" and not seen.is_gated:
                seen.state = "running"
                self.runs[self.job_of(tag)] += 1
            elif seen.state == "running":
                seen.state, seen.exit_code = "exited", self.exit_code
            elif seen.state == "leaving":
                del self.copies[tag]
        running = Counter(self.job_of(tag) for tag, seen in self.copies.items() if self.may_run(seen))
        assert max(running.values(), default=0) <= 1

    def some(self, pending):
        chosen = [each for each in pending if self.random.random() < 0.6]
        pending[:] = [each for each in pending if not any(each is one for one in chosen)]
        return chosen

    def turn(self, seconds=0.3, crashes=False):
        self.now += seconds
        self.run_manager(self.random.randint(0, len(self.to_manager)))
        count = self.random.randint(0, len(self.to_router))
        for message in self.to_router[:count]:
            self.router.hear(message, self.now)
        del self.to_router[:count]
        for answer in self.some(self.answers):
            answer()
        for effect in self.some(self.orphans):
            self.perform(effect)
        self.answers += map(self.perform, self.some(self.asked))
        self.run_system()
        self.settle(crashes)

    def run(self, turns, seconds=0.3):
        for _ in range(turns):
            self.turn(seconds)

    def finish(self):
        self.is_reachable, self.loses_answers = True, False
        for _ in range(2000):
            self.turn(3)
            if not (self.idle or self.attempts or self.journal or self.orphans):
                return
        raise AssertionError(f"It never settled: {self.idle} {self.attempts} {self.journal}")

    def why(self, job):
        offer = away.Offer(1, job, OWNER, list(self.routes.routes), b"{}", {})
        return [
            line for visit in self.router.prospects(away.AskProspects(offer), self.now).visits for line in visit.lines
        ]


def disturb(world, stops):
    for _ in range(250):
        chance = world.random.random()
        if chance < 0.03:
            world.is_reachable = not world.is_reachable or chance < 0.015
        elif chance < 0.05:
            world.link()
        elif chance < 0.15 and stops and world.attempts:
            attempt = world.random.choice(sorted(world.attempts))
            world.stops[attempt] = work.Stop(attempt, world.random.choice(["recall", "vacate", "hold", "kill"]))
            world.to_router.append(world.stops[attempt])
        world.turn(crashes=chance > 0.95)


@pytest.mark.parametrize("seed", range(60))
def test_whatever_fails_every_job_completes_once_never_runs_twice_at_once_and_leaves_nothing(seed):
    world, stops = World(table(far="MaxJobs = 5\nFailureRateThreshold = 100"), 12, seed), bool(seed % 2)
    world.loses_answers = True
    disturb(world, stops)
    world.finish()
    assert world.completed == Counter(range(12))
    assert (world.copies, world.folders, world.router.errands) == ({}, set(), {})
    if not stops:
        assert world.runs == Counter(range(12))


def test_a_job_is_not_given_back_while_the_other_system_cannot_confirm_its_end():
    world = World(table(far=""), 1)
    world.runs_jobs = False
    world.run(60)
    world.is_reachable = False
    world.to_router.append(work.Stop(1, "vacate"))
    world.run(200, seconds=60)
    assert world.attempts == {1: 0}
    question = away.AskProspects(away.Offer(1, 0, OWNER, [], b"{}", {}), attempt=1)
    waits, trouble = world.router.prospects(question, world.now).visits[0].lines
    assert "waits for Slurm to confirm" in waits and "It is down." in trouble
    world.runs_jobs = True
    world.finish()
    assert [outcome.kind for outcome in world.endings] == ["declined", "exited"]


def test_no_job_is_taken_for_a_system_that_does_not_answer():
    world = World(table(far=""), 3)
    world.is_reachable = False
    world.run(100)
    assert world.last_attempt == 0
    assert world.why(0) == [f"Slurm cannot be reached as {OWNER}: It is down."]


@pytest.mark.parametrize(
    ("route", "config", "words"),
    [
        ("MaxJobs = 3", "", "its MaxJobs is 3"),
        ("MaxIdleJobs = 1 + 2", "", "its MaxIdleJobs is 3"),
        ("", "JOB_ROUTER_MAX_JOBS = 3", "JOB_ROUTER_MAX_JOBS"),
        ("", "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 3", "its MaxJobs is 3"),
    ],
)
def test_a_limit_holds_across_a_restart_and_is_the_reason_given(route, config, words):
    world = World(table(config, far=route), 9)
    world.runs_jobs = False
    world.run(60)
    world.start()
    world.run(60)
    assert len(world.copies) == len(world.attempts) == 3
    assert words in world.why(8)[0]


@pytest.mark.parametrize(("takes_turns", "shares"), [(False, {"a": 6, "b": 2}), (True, {"a": 4, "b": 4})])
def test_routes_fill_in_order_or_in_turn(takes_turns, shares):
    world = World(table(f"JOB_ROUTER_ROUND_ROBIN_SELECTION = {takes_turns}", a="MaxJobs = 6", b=""), 8)
    world.runs_jobs = False
    world.run(80)
    assert Counter(route for _, route in world.routed) == shares


def test_a_route_whose_jobs_fail_is_slowed_to_its_threshold_until_they_succeed():
    world = World(table(far="MaxJobs = 4\nFailureRateThreshold = 0.01\nJobFailureTest = target.ExitCode != 0"), 80)
    world.exit_code = 1
    world.run(1000, seconds=1)
    assert 10 <= world.completed.total() <= 4 + 1000 * 0.01 + 4
    assert "FailureRateThreshold" in world.why(79)[0]
    world.exit_code = 0
    world.run(1200, seconds=1)
    assert world.completed.total() == 80


def test_the_periodic_remove_of_a_route_takes_back_a_copy_that_waits_too_long():
    world = World(table(far="SET PeriodicRemove JobStatus == 1 && time() - QDate > 100"), 1)
    world.runs_jobs = False
    world.run(90, seconds=1)
    assert world.endings == []
    world.run(90, seconds=1)
    assert world.endings[0].kind == "declined" and "PeriodicRemove" in world.endings[0].reason
