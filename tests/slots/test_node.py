"""The worker's core: events go in, and the effects that come out are compared whole."""

import signal

import msgspec
import pytest

from kuntur.classad import ClassAd, parse
from kuntur.slots.claim import Claim, SlotSpec
from kuntur.slots.machine import Machine
from kuntur.slots.node import Node, Rules
from kuntur.slots.policy import Closing
from kuntur.slots.run import CannotRun, Eviction, Exit, Measurement, Run, Status

CLAIM = Claim(1, 1, {"Cpus": 1, "Memory": 128, "Disk": 1024})
MB = 2**20


class World:
    def __init__(self, has_files=False, **policy):
        ad = {"Requirements": ("Start",), "Start": True} | {name: (text,) for name, text in policy.items()}
        self.spec = SlotSpec(1, ad, {"Cpus": 2, "Memory": 256, "Disk": 2048}, is_partitionable=True)
        self.node = Node(Machine("node", [self.spec], 0), self)
        self.has_files, self.done, self.outcomes, self.saved = has_files, [], {}, {}

    def __getattr__(self, name):
        return lambda run, *values: self.done.append((name, run.id, *values))

    def prepare(self, run):
        return self.has_files

    def deliver(self, run):
        self.done += [("deliver", run.id, run.status.occasion)] * self.has_files
        return self.has_files

    def save(self, run):
        self.saved[run.id] = msgspec.msgpack.encode(run.status)

    def report_ended(self, run, outcome):
        self.outcomes[run.id] = outcome
        self.done.append(("ended", run.id, outcome.kind))

    def take(self):
        """What was done to processes and files, and the ends reported."""
        done, self.done = self.done, []
        return [step for step in done if not step[0].startswith("report_") and step[0] != "clean"]

    def run(self, id=1, claim=CLAIM, **attributes):
        self.node.offer(Run(id, ClassAd(attributes), claim), True, 0)
        if self.has_files:
            self.node.fetched(id, b"manifest", 0)
        self.node.started(id, 0.001)
        self.take()
        return self

    def activity(self):
        ad = self.node.machine.claim_ad(CLAIM)
        return f"{ad.string('State')} {ad.string('Activity')}"

    def set(self, **attributes):
        self.node.machine.set_attributes(0, attributes)

    def restart(self, now):
        runs, self.node = self.node.runs, Node(Machine("node", [self.spec], now), self)
        for id, saved in self.saved.items():
            self.node.restore(Run(id, runs[id].ad, runs[id].claim, msgspec.msgpack.decode(saved, type=Status)), now)


def exit_code(code, **fields):
    return Exit(1.0, code << 8, **fields)


def test_a_standby_attempt_starts_in_the_turn_that_frees_its_claim_and_can_be_recalled_before():
    world = World().run()
    for id in (2, 3):
        world.node.offer(Run(id, ClassAd(), CLAIM), True, 0)
    world.node.stop(2, Eviction("recall", ""), 0)
    assert world.take() == [("ended", 2, "declined")]
    world.node.exited(1, exit_code(0), 1)
    assert world.take() == [("ended", 1, "exited"), ("spawn", 3)]
    world.node.stop(3, Eviction("recall", ""), 1)
    assert world.take() == []


def test_a_job_is_declined_if_start_is_not_true_or_it_does_not_fit():
    world = World(Start="TARGET.IsWelcome")
    world.node.offer(Run(1, ClassAd(), CLAIM), True, 0)
    world.node.offer(Run(2, ClassAd({"IsWelcome": True}), Claim(1, 1, {"Cpus": 3})), True, 0)
    assert world.take() == [("ended", 1, "declined"), ("ended", 2, "declined")]
    assert "START" in world.outcomes[1].reason and "no room" in world.outcomes[2].reason


def test_an_order_waits_for_a_renewal_and_a_stale_one_never_starts():
    world = World()
    world.node.offer(Run(1, ClassAd(), CLAIM), False, 0)
    world.node.offer(Run(2, ClassAd(), None), False, 0)
    world.node.stop(1, Eviction("kill", "Its lease has ended."), 0)
    world.node.covered(0)
    assert world.take() == [("ended", 1, "declined"), ("spawn", 2)]


def test_a_job_gets_its_kill_signal_and_then_sigkill_after_the_vacate_time():
    world = World(MachineMaxVacateTime="30").run(KillSig="SIGUSR1", JobMaxVacateTime=900)
    world.node.stop(1, Eviction("vacate", "Make room.", 1004), 10)
    world.node.stop(1, Eviction("vacate", "Again.", 1004), 20)
    assert (world.take(), world.activity()) == ([("signal", 1, signal.SIGUSR1)], "Preempting Vacating")
    assert world.node.next_wake == 40
    world.node.wake(40)
    assert (world.take(), world.activity()) == ([("kill", 1)], "Preempting Killing")
    world.node.exited(1, Exit(40, 9, was_stopped=True), 40)
    assert (world.outcomes[1].kind, world.outcomes[1].reason, world.node.next_wake) == ("evicted", "Make room.", None)


@pytest.mark.parametrize(("mode", "number"), [("vacate", 2), ("hold", 10), ("remove", 12)])
def test_each_kind_of_stop_has_its_own_signal(mode, number):
    world = World().run(KillSig=2, HoldKillSig="usr1", RemoveKillSig="SIGUSR2")
    world.node.stop(1, Eviction(mode, ""), 0)
    assert world.take() == [("signal", 1, number)]


def test_a_job_that_ended_before_its_signal_came_keeps_its_result():
    world = World().run()
    world.node.stop(1, Eviction("vacate", ""), 1)
    world.node.exited(1, exit_code(7), 1)
    assert (world.outcomes[1].kind, world.outcomes[1].exit_code) == ("exited", 7)


def test_a_preempted_job_retires_and_its_time_suspended_does_not_count():
    world = World(PREEMPT="true", MaxJobRetirementTime="1000", MachineMaxVacateTime="100").run()
    world.node.pause(1, True, 10)
    world.node.pause(1, False, 60)
    world.take()
    world.node.review(70)
    assert (world.take(), world.activity(), world.node.next_wake) == ([], "Claimed Retiring", 950)
    world.node.wake(950)
    assert world.take() == [("signal", 1, signal.SIGTERM)]


def test_want_suspend_puts_suspension_before_preemption():
    world = World(WANT_SUSPEND="true", SUSPEND="Busy", CONTINUE="!Busy", PREEMPT="Urgent").run()
    world.set(Busy=False, Urgent=True)
    world.node.review(1)
    assert world.take() == []
    world.set(Busy=True, Urgent=False)
    world.node.review(2)
    assert (world.take(), world.activity()) == ([("pause", 1, True)], "Claimed Suspended")
    world.set(Urgent=True)
    world.node.review(3)
    assert world.take() == [("pause", 1, False), ("signal", 1, signal.SIGTERM)]


def test_the_machines_continue_does_not_undo_a_users_suspend():
    world = World().run()
    world.node.pause(1, True, 1)
    world.node.review(2)
    assert (world.take(), world.activity()) == ([("pause", 1, True)], "Claimed Suspended")


def test_kill_ends_the_vacate_time_and_want_vacate_can_skip_it():
    world = World(PREEMPT="true", KILL="true").run()
    world.node.review(1)
    world.node.review(2)
    assert world.take() == [("signal", 1, signal.SIGTERM), ("kill", 1)]
    world = World(PREEMPT="true", WANT_VACATE="false").run()
    world.node.review(1)
    assert world.take() == [("kill", 1)]


def test_want_hold_holds_a_job_for_what_was_measured_with_the_sites_reason():
    world = World(
        PREEMPT="MemoryUsage > Memory", WANT_HOLD="true", WANT_HOLD_REASON='"Too big."', WANT_HOLD_SUBCODE="7"
    ).run()
    world.node.measured({1: Measurement(peak=200 * MB)}, 5)
    world.node.review(5)
    world.node.exited(1, Exit(5, 15, was_stopped=True), 5)
    outcome = world.outcomes[1]
    assert (outcome.kind, outcome.code, outcome.subcode) == ("failed", 21, 7)
    assert outcome.reason == "Error from slot1_1@node: Too big."


def test_a_job_killed_for_memory_is_held_with_its_request_its_use_and_the_line_to_change():
    world = World(has_files=True).run(RequestMemory=100)
    world.node.exited(1, Exit(1, 9, usage=Measurement(peak=128 * MB, oom=1)), 1)
    assert world.take() == [("deliver", 1, "failure")]
    world.node.delivered(1, {}, None, 2)
    outcome = world.outcomes[1]
    assert (outcome.kind, outcome.code, outcome.subcode) == ("failed", 34, 102)
    assert all(part in outcome.reason for part in ("asked for 100 MB", "at 128 MB", "request_memory = 256"))


@pytest.mark.parametrize("peak, kind", [(128, "failed"), (20, "evicted")])
def test_a_kill_for_memory_counts_though_it_was_measured_just_before_the_job_died_of_it(peak, kind):
    world, killed = World().run(), Measurement(peak=peak * MB, oom=1)
    world.node.measured({1: killed}, 1)
    world.node.exited(1, Exit(1, 9, usage=killed), 1)
    assert world.outcomes[1].kind == kind


def test_a_job_within_its_memory_that_the_machine_killed_runs_again():
    world = World().run()
    world.node.exited(1, Exit(1, 9, usage=Measurement(peak=20 * MB, oom=1)), 1)
    assert world.outcomes[1].kind == "evicted"


def test_disk_is_a_limit_only_if_the_site_says_so():
    world = World().run()
    world.node.disk_measured(1, 5000, 1)
    assert world.take() == []
    world.node.rules = Rules(enforces_disk=True)
    world.node.disk_measured(1, 5000, 2)
    world.node.exited(1, Exit(2, 9, was_stopped=True), 2)
    assert (world.outcomes[1].code, world.outcomes[1].subcode, world.outcomes[1].usage["DiskUsage"]) == (34, 104, 5000)


def test_a_checkpoint_is_sent_before_the_restart_and_cpu_time_adds_up():
    world = World(has_files=True).run(SuccessCheckpointExitCode=85)
    world.node.exited(1, exit_code(85, usage=Measurement(user=2.0)), 1)
    assert world.take() == [("deliver", 1, "checkpoint")]
    world.node.delivered(1, {}, None, 2)
    assert world.take() == [("spawn", 1)]
    world.node.exited(1, exit_code(0, usage=Measurement(user=3.0)), 3)
    world.node.delivered(1, {}, None, 4)
    assert (world.outcomes[1].exit_code, world.outcomes[1].usage["RemoteUserCpu"]) == (0, 5.0)


def test_a_missing_output_after_a_crash_names_both():
    world = World(has_files=True).run()
    world.node.exited(1, Exit(1, signal.SIGSEGV), 1)
    world.node.delivered(1, {}, CannotRun("There is no result.dat.", 12, 2), 1)
    assert world.outcomes[1].code == 12
    assert "result.dat" in world.outcomes[1].reason and "signal 11" in world.outcomes[1].reason


def test_a_restarted_worker_carries_on_at_every_step_and_starts_nothing_twice():
    world = World(has_files=True)
    world.node.offer(Run(1, ClassAd(), CLAIM), True, 0)
    world.take()
    world.restart(1)
    assert world.take() == [("fetch", 1)]
    world.node.fetched(1, b"manifest", 1)
    world.restart(2)
    assert world.take() == [("spawn", 1)]
    world.node.exited(1, exit_code(3), 2)
    world.restart(3)
    world.node.exited(1, exit_code(3), 3)
    assert world.take() == [("deliver", 1, "exit")] * 2
    assert world.node.runs[1].status.manifest == b"manifest"
    world.node.delivered(1, {}, None, 3)
    world.restart(4)
    world.node.repeat_reports()
    world.node.stored(1)
    assert world.take() == [("ended", 1, "exited")] * 2 + [("forget", 1)]
    assert (world.outcomes[1].exit_code, world.node.machine.cpu_busy) == (3, 0)


def test_a_restarted_worker_still_kills_at_the_end_of_the_vacate_time():
    world = World(MachineMaxVacateTime="30").run()
    world.node.stop(1, Eviction("vacate", ""), 10)
    world.restart(20)
    assert (world.node.next_wake, world.activity()) == (40, "Preempting Vacating")


def test_files_that_cannot_be_sent_do_not_keep_an_evicted_job_past_its_vacate_time():
    world = World(has_files=True, MachineMaxVacateTime="30").run()
    world.node.stop(1, Eviction("vacate", ""), 10)
    world.node.exited(1, Exit(11, 15, was_stopped=True), 11)
    assert world.take()[-1] == ("deliver", 1, "eviction")
    world.node.wake(40)
    assert world.take() == [("cancel_transfer", 1), ("ended", 1, "evicted")]


def test_a_policy_can_read_how_long_a_job_has_run():
    world = World(PREEMPT="TotalJobRunTime > 100").run()
    world.node.pause(1, True, 10)
    world.node.pause(1, False, 60)
    world.node.review(150)
    assert world.activity() == "Claimed Busy"
    world.node.review(151)
    assert world.activity() == "Preempting Vacating"


def test_a_job_killed_by_its_lease_is_lost_but_one_that_had_ended_keeps_its_result():
    world = World().run()
    world.node.expired(1, 9)
    assert world.take() == []
    world.node.exited(1, Exit(9, 9, was_stopped=True), 9)
    assert world.outcomes[1].kind == "lost"
    world = World(has_files=True).run()
    world.node.exited(1, exit_code(0), 1)
    world.node.expired(1, 9)
    world.node.delivered(1, {}, None, 10)
    assert world.outcomes[1].kind == "exited"


def test_a_drain_declines_what_stands_by_and_cancelling_it_ends_the_retirement():
    world = World(MaxJobRetirementTime="5000").run()
    world.node.offer(Run(2, ClassAd(), CLAIM), True, 0)
    world.node.close(Closing("graceful", "Draining.", 1014, 1), 1)
    assert (world.take(), world.activity()) == ([("ended", 2, "declined")], "Claimed Retiring")
    world.node.close(None, 2)
    world.node.wake(9000)
    assert (world.take(), world.activity()) == ([], "Claimed Busy")


def test_jobs_that_fill_in_during_a_drain_go_when_the_earlier_ones_have():
    world = World(MaxJobRetirementTime="5000").run()
    world.node.close(Closing("graceful", "Draining.", 1014, 1, fills_in=True), 1)
    world.node.offer(Run(2, ClassAd(), Claim(1, 2, {"Cpus": 1})), True, 2)
    world.node.review(3)
    assert world.take() == [("spawn", 2)]
    world.node.exited(1, exit_code(0), 4)
    world.node.review(5)
    assert world.take() == [("ended", 1, "exited"), ("signal", 2, signal.SIGTERM)]


def test_a_deferred_job_waits_in_its_slot_and_a_late_one_is_held():
    world = World()
    world.node.offer(Run(1, ClassAd({"DeferralTime": parse("100 + 20")}), CLAIM), True, 0)
    assert (world.take(), world.node.next_wake) == ([], 120)
    world.node.wake(122)
    assert world.take() == [("spawn", 1)]
    world.node.offer(Run(2, ClassAd({"DeferralTime": 100, "DeferralWindow": 10}), None), True, 122)
    assert (world.outcomes[2].kind, world.outcomes[2].code) == ("failed", 20)


@pytest.mark.parametrize(("closes_at", "kind"), [(59.9, "evicted"), (60.2, "evicted"), (None, "exited")])
@pytest.mark.parametrize("status", [signal.SIGTERM, 0])
def test_an_end_beside_a_shutdown_is_an_eviction_where_both_may_come_of_one_signal(closes_at, kind, status):
    world = World().run()
    world.node.rules = Rules(doubt=0.5)
    steps = {60: lambda: world.node.exited(1, Exit(60.0, status), 60)}
    if closes_at:
        steps[closes_at] = lambda: world.node.close(Closing("graceful", "It ends.", 1013, closes_at), closes_at)
    for at in sorted(steps):
        steps[at]()
    assert (world.outcomes, world.node.next_wake) == ({}, 60.5)
    world.node.wake(60.5)
    assert (world.outcomes[1].kind, world.node.next_wake) == (kind, None)
