"""The runner's core, against a queue and scripts that the test plays."""

import random
from collections import Counter
from itertools import count
from types import SimpleNamespace

import msgspec
import pytest

from kuntur.dag import board as states
from kuntur.dag import effects
from kuntur.dag.core import REMOVAL, Workflow
from kuntur.dag.gateway import Gateway
from kuntur.dag.journal import Began, Mark, Past, Record, Stopped
from kuntur.dag.rules import Rules
from kuntur.dag.scripts import command_line
from kuntur.eventlog import event


class Crash(Exception):
    pass


class World:
    """`statuses` has, for a node or a (node, script), the status of each try; the last repeats."""

    def __init__(self, dag, statuses=None, sizes=None, seed=0, crashes=0.0, **rules):
        self.dag, self.rules, self.rng, self.crashes = dag, Rules(**rules), random.Random(seed), crashes
        self.statuses, self.sizes, self.tries = statuses or {}, sizes or {}, Counter()
        self.ids, self.journal, self.log, self.queue, self.taken = count(1), [], [], {}, set()
        self.story, self.commands, self.rescued, self.exit_code, self.now, self.most = [], [], None, None, 0.0, 0
        self.restart()

    def restart(self):
        past = Past()
        for line in self.journal:
            past.add(msgspec.json.decode(line, type=Record))
        self.core, self.scripts, self.read = Workflow(self.dag, self.rules, past), [], 0

    def record(self, record):
        self.journal.append(msgspec.json.encode(record))

    def may_crash(self):
        if self.rng.random() < self.crashes:
            raise Crash

    def settle(self):
        while self.exit_code is None:
            for logged in self.log[self.read :]:
                self.core.steps.job_event(*logged)
            self.read = len(self.log)
            if not (asked := self.core.advance(self.now)):
                break
            self.may_crash()
            for effect in asked:
                if isinstance(effect, Mark | Stopped):
                    self.record(effect)
            for effect in asked:
                self.may_crash()
                self.do(effect)
        return self

    def do(self, effect):
        match effect:
            case effects.Submit(run):
                self.submit(run, run.node.name)
            case effects.RunScript(run, kind):
                self.scripts.append((run, kind))
                self.story.append(f"{kind} {run.node.name}")
                self.commands.append(" ".join(command_line(run, kind, run.node.script(kind), self.core.board, 1)))
            case effects.KillScripts():
                self.scripts.clear()
            case effects.Remove(clusters):
                for job in [job for job in self.queue if job[0] in clusters]:
                    self.end(job, event.ABORTED)
            case effects.WriteRescue():
                self.rescued = {run.node.name for run in self.core.board.work() if run.state == states.DONE}
            case effects.Finish(exit_code):
                self.exit_code = exit_code

    def submit(self, run, name):
        if not (size := self.sizes.get(name, 1)):
            self.story.append(f"refused {name}")
            self.core.steps.submit_failed(run, "No such file.", self.now)
            return
        cluster = run.jobs.cluster if run.jobs else next(self.ids)
        self.may_crash()
        self.record(self.core.steps.prepared(run, cluster, size))
        self.may_crash()
        if cluster not in self.taken:
            self.taken.add(cluster)
            self.story.append(name)
            self.queue |= {(cluster, proc): name for proc in range(size)}
            self.most = max(self.most, len(self.queue))
        self.may_crash()
        self.core.steps.submitted(run)

    def status(self, key):
        statuses = self.statuses.get(key, [0])
        self.tries[key] += 1
        return statuses[min(self.tries[key], len(statuses)) - 1]

    def end(self, job, code=event.TERMINATED):
        name = self.queue.pop(job)
        self.log.append((*job, code, self.status(name) if code == event.TERMINATED else 0))

    def step(self):
        if self.scripts:
            run, kind = self.scripts.pop(0)
            self.core.steps.script_ended(run, kind, self.status((run.node.name, kind)), self.now)
        elif jobs := [job for job, name in self.queue.items() if name != "Service"]:
            self.end(self.rng.choice(jobs) if self.crashes else jobs[0])
        elif self.read == len(self.log):
            self.now = self.core.next_wake(self.now)
            assert self.now is not None, "The DAG hangs."

    def run(self):
        while True:
            try:
                if self.settle().exit_code is not None:
                    return self
                self.step()
            except Crash:
                self.restart()


@pytest.fixture
def world(read):
    def make(names, text="", **choices):
        dag = read("".join(f"JOB {name} a.sub\n" for name in names) + text.replace("; ", "\n"))
        assert dag.mistakes == []
        return World(dag, **choices)

    return make


@pytest.mark.parametrize(
    ("pre", "job", "post", "always", "story", "exit_code"),
    [
        (0, 0, 0, False, ["PRE A", "A", "POST A"], 0),
        (0, 1, 0, False, ["PRE A", "A", "POST A"], 0),
        (0, 0, 1, False, ["PRE A", "A", "POST A"], 1),
        (1, 0, 0, False, ["PRE A"], 1),
        (1, 0, 0, True, ["PRE A", "POST A"], 0),
        (9, 1, 1, True, ["PRE A"], 0),
    ],
)
def test_what_ran_last_decides_a_node(world, pre, job, post, always, story, exit_code):
    statuses = {("A", "PRE"): [pre], "A": [job], ("A", "POST"): [post]}
    ran = world("A", "SCRIPT PRE A p; SCRIPT POST A p; PRE_SKIP A 9", statuses=statuses, always_run_post=always).run()
    assert (ran.story, ran.exit_code) == (story, exit_code)


def test_a_retry_runs_the_whole_node_until_the_status_that_rules_it_out(world):
    ran = world("A", "SCRIPT PRE A p $RETRY $MAX_RETRIES; RETRY A 5 UNLESS-EXIT 7", statuses={"A": [1, 7]}).run()
    assert (ran.story, ran.commands, ran.exit_code) == (["PRE A", "A", "PRE A", "A"], ["p 0 5", "p 1 5"], 1)


def test_a_failure_makes_its_descendants_futile_and_spares_the_rest(world):
    ran = world("ABCDE", "PARENT A B CHILD C D; PARENT B CHILD E", statuses={"A": [1]}).run()
    assert (ran.story, ran.rescued, ran.core.board.counts[states.FUTILE]) == (["A", "B", "E"], {"B", "E"}, 2)


def test_one_failed_job_takes_the_others_of_its_node_along(world):
    text = "SCRIPT POST A p $RETURN $EXIT_CODE_LIST $JOB_ABORT_COUNT $JOBID $SUCCESS x=$RETURN"
    assert world("A", text, statuses={"A": [0, 5]}, sizes={"A": 3}).run().commands == ["p 5 0,5, 1 1.2 False x=$RETURN"]


@pytest.mark.parametrize(("rule", "exit_code", "rescued"), [("10", 10, set()), ("10 RETURN 0", 0, None)])
def test_an_abort_overrules_retries_and_removes_the_other_nodes(world, rule, exit_code, rescued):
    ran = world("ABC", f"RETRY A 3; ABORT-DAG-ON A {rule}; PARENT B CHILD C", statuses={"A": [10]}).run()
    assert (ran.story, ran.queue, ran.exit_code, ran.rescued) == (["A", "B"], {}, exit_code, rescued)


@pytest.mark.parametrize(("node", "final", "exit_code"), [(0, 0, 0), (1, 0, 0), (0, 1, 1)])
def test_the_final_node_has_the_last_word(world, node, final, exit_code):
    text = "FINAL F a.sub; SCRIPT PRE F p $DAG_STATUS $FAILED_COUNT"
    ran = world("A", text, statuses={"A": [node], "F": [final]}).run()
    assert (ran.story, ran.commands, ran.exit_code) == (["A", "PRE F", "F"], [f"p {2 * node} {node}"], exit_code)
    assert (ran.rescued is not None) == bool(exit_code)


def test_a_removed_dag_starts_only_its_final_node_even_after_a_restart(world):
    ran = world("AB", "FINAL F a.sub; RETRY A 1; PARENT A CHILD B").settle()
    ran.core.stop(REMOVAL)
    ran.settle().restart()
    assert (ran.run().story, ran.exit_code, ran.rescued) == (["A", "F"], 0, set())


def test_a_script_that_ends_just_as_its_dag_is_removed_starts_nothing(world):
    ran = world("A", "SCRIPT PRE A p; RETRY A 1", statuses={("A", "PRE"): [1]}).settle()
    ran.core.stop(REMOVAL)
    ran.step()
    assert (ran.run().story, ran.exit_code) == (["PRE A"], 2)


def test_priority_orders_the_nodes_that_a_throttle_holds_back(world):
    ran = world("ABCD", "PRIORITY C 5; PRIORITY A -1", max_jobs=1).run()
    assert (ran.story, ran.most) == (["C", "B", "D", "A"], 1)


def test_a_full_category_holds_back_only_its_own_nodes(world):
    ran = world("ABCD", "CATEGORY ALL_NODES slow; CATEGORY D fast; MAXJOBS slow 1").settle()
    assert ran.story == ["A", "D"]
    assert ran.run().story == ["A", "D", "B", "C"]


def test_idle_jobs_hold_back_the_next_node_until_they_run(world):
    ran = world("AB", sizes={"A": 3}, max_idle=3).settle()
    assert ran.story == ["A"]
    ran.log.append((1, 0, event.EXECUTE))
    assert ran.settle().story == ["A", "B"]


def test_scripts_are_throttled_and_one_that_defers_makes_room(world):
    ran = world("AB", "SCRIPT DEFER 4 30 PRE ALL_NODES p", statuses={("A", "PRE"): [4, 0]}, max_pre=1).settle()
    assert ran.story == ["PRE A"]
    assert (ran.run().story, ran.now) == (["PRE A", "PRE B", "B", "PRE A", "A"], 30)


def test_a_node_that_cannot_be_submitted_fails_after_its_tries_and_is_not_retried(world):
    ran = world(
        "A", "RETRY A 4; SCRIPT POST A p $RETURN", sizes={"A": 0}, statuses={("A", "POST"): [1]}, submit_tries=3
    )
    assert (ran.run().story, ran.commands) == (["refused A"] * 3 + ["POST A"], ["p -1001"])


def test_a_hold_runs_the_hold_script_and_too_many_remove_the_job(world):
    ran = world("A", "SCRIPT HOLD A p", max_job_holds=2).settle()
    ran.log += [(1, 0, event.HELD), (1, 0, event.RELEASED), (1, 0, event.HELD)]
    assert (ran.run().story, ran.exit_code) == (["A", "HOLD A", "HOLD A"], 1)


def test_a_halted_dag_finishes_what_runs_and_leaves_a_rescue_file(world):
    ran = world("ABC", "SCRIPT POST A p; SCRIPT PRE C p; PARENT A CHILD B C").settle()
    ran.core.is_halted = True
    assert (ran.run().story, ran.rescued, ran.core.board.status) == (["A", "POST A"], {"A"}, states.HALTED)


def test_services_come_first_escape_the_throttle_and_end_with_the_dag(world):
    ran = world("A", "SERVICE Service a.sub; JOB N none NOOP; JOB D none DONE; PARENT N D CHILD A", max_jobs=1).run()
    assert (ran.story, ran.queue, ran.exit_code) == (["Service", "A"], {}, 0)


def test_nothing_starts_if_the_provisioner_fails(world):
    ran = world("A", "PROVISIONER P a.sub; RETRY P 1", statuses={"P": [1]}).run()
    assert (ran.story, ran.exit_code) == (["P", "P"], 1)


def test_a_new_submission_takes_over_an_unfinished_run_and_repeats_what_failed_or_was_removed(world):
    ran = world("ABCD", statuses={"B": [1, 0]}).settle()
    for job, code in (((1, 0), event.TERMINATED), ((2, 0), event.TERMINATED)):
        ran.end(job, code)
    ran.settle().end((3, 0), event.ABORTED)
    ran.record(Began(1, "another job", 0, "", 1))
    ran.restart()
    assert (sorted(ran.run().story), ran.exit_code) == (["A", "B", "B", "C", "C", "D"], 0)


def test_a_run_that_is_taken_over_in_another_pool_runs_a_node_again_whose_id_that_pool_gives_out(world):
    ran = world("AB", max_jobs=1).settle()
    ran.log.append((1, 0, event.SUBMIT))
    ran.record(Began(1, "another job", 0, "", 1))
    ran.ids, ran.queue, ran.taken, ran.rules = count(1), {}, set(), Rules()
    ran.restart()
    assert (ran.run().story, ran.exit_code) == (["A", "B", "A"], 0)


def test_the_search_for_lost_ends_takes_no_other_job_for_a_nodes(world):
    ran = world("AB").settle()
    jobs = [{"ClusterId": id, "ProcId": 0, "JobStatus": 4, "ExitCode": 0, "DAGNodeName": "A"} for id in (1, 2)]
    gateway, clusters = (
        Gateway(SimpleNamespace(ads=lambda query: jobs, unmade=lambda selection: {}), print),
        ran.core.steps.clusters,
    )
    assert list(gateway.unlogged_ends(clusters)) == [(1, 0, event.TERMINATED, 0)]
    assert list(gateway.unlogged_ends(clusters))[1:] == [(2, 0, event.ABORTED, 0)]


@pytest.mark.parametrize("seed", range(150))
def test_crashes_at_any_moment_change_nothing_that_is_submitted(world, seed):
    rng, names = random.Random(seed), [f"n{number}" for number in range(12)]
    lines = [
        f"PARENT {' '.join(rng.sample(names[:at], 2))} CHILD {' '.join(names[at : at + 2])}" for at in (3, 5, 8, 10)
    ]
    lines += [f"SCRIPT PRE {name} p" for name in rng.sample(names, 3)]
    lines += [f"CATEGORY {name} few" for name in rng.sample(names, 5)]
    lines += ["RETRY ALL_NODES 2", "MAXJOBS few 1", "SERVICE Service a.sub"] + ["FINAL F a.sub"] * (seed % 2)
    statuses = {name: [1] * rng.choice([0, 0, 0, 0, 1, 1, 2, 3]) + [0] for name in names}
    calm, rough = (
        world(names, "; ".join(lines), statuses=statuses, seed=seed, crashes=crashes, max_jobs=3).run()
        for crashes in (0, 0.08)
    )
    jobs = [Counter(name for name in ran.story if not name.startswith("PRE")) for ran in (calm, rough)]
    assert jobs[0] == jobs[1]
    assert (calm.exit_code, calm.rescued, calm.core.board.counts) == (
        rough.exit_code,
        rough.rescued,
        rough.core.board.counts,
    )
    assert rough.most <= 4 and not rough.queue
