"""What a job may take, and how it is measured. tests/keeper/guest.sh runs these again on cgroup v2."""

import os
import signal
import sys
import time

import pytest
from harness.keeper import Keeper, is_dead, until

MB = 2**20
BUSY = "while :; do :; done"
ONE_CORE = [min(os.sched_getaffinity(0))]


def hoard(megabytes, then=""):
    return f"{sys.executable} -S -c 'x = b\"x\" * ({megabytes} << 20); {then}'"


def seconds(usage):
    return usage["user"] + usage["system"]


def test_a_cgroup_is_named_after_its_slot_and_goes_when_it_has_been_idle(confined):
    confined.start(1, "cat /proc/self/cgroup > where", slot="1_7@node")
    confined.result(1)
    assert f"{confined.base}/{confined.prefix}1_7@node\n" in confined.written("where") + "\n"
    until(lambda: not confined.cgroups(), "the cgroup to be removed")


def test_two_keepers_under_one_base_leave_each_other_alone(confined):
    other = Keeper(confined.base)
    confined.start(1, "echo $$ > pid; sleep 600", slot="1_1@node")
    other.start(1, "echo $$ > pid; sleep 600", slot="1_1@node")
    mine, theirs = confined.written("pid"), other.written("pid")
    other.close()
    assert (is_dead(mine), is_dead(theirs)) == (False, True)


def test_a_keeper_makes_the_base_again_if_another_removed_it(confined):
    Keeper(confined.base).close()
    confined.start(1, "cat /proc/self/cgroup > where")
    assert confined.result(1)["status"] == 0
    assert confined.prefix in confined.written("where")


def test_a_keeper_survives_the_removal_of_an_idle_cgroup(confined):
    confined.start(1, "true", slot="1")
    confined.result(1)
    for folder in confined.cgroups():
        folder.rmdir()
    for attempt in (2, 3):
        confined.start(attempt, "true", slot="1")
        result = confined.result(attempt)
    assert result["status"] == 0


def test_a_hard_limit_kills_for_memory_and_a_soft_one_does_not(confined):
    confined.start(1, hoard(100), limits={"memory": 48 * MB})
    confined.start(2, hoard(100), limits={"soft_memory": 48 * MB})
    hard, soft = confined.result(1), confined.result(2)
    assert hard["usage"]["oom"] and hard["status"] != 0
    assert 44 * MB <= hard["usage"]["peak"] <= 49 * MB
    assert (soft["usage"]["oom"], soft["status"]) == (0, 0)
    assert soft["usage"]["peak"] >= 100 * MB


def test_the_peak_is_that_of_all_processes_together(keeper):
    wait = "import time; print(flush=True); time.sleep(600)"
    keeper.start(1, f"{hoard(40, wait)} > a & {hoard(40, wait)} > b & wait")
    keeper.written("a"), keeper.written("b")
    assert 80 * MB <= keeper.measure()[1]["peak"] <= 130 * MB


def test_file_cache_is_not_counted_as_memory(confined):
    if "tmpfs" in os.popen(f"stat -f -c %T {confined.root}").read():
        pytest.skip("files are memory here")
    confined.start(1, "head -c 100000000 /dev/zero > large")
    assert confined.result(1)["usage"]["peak"] < 30 * MB


def test_a_slots_next_job_inherits_no_usage_no_limit_and_no_pause(confined):
    confined.start(1, f"{hoard(40)}; echo > done; {BUSY}", slot="1", limits={"memory": 64 * MB})
    confined.written("done")
    until(lambda: seconds(confined.measure()[1]) > 0.8, "some CPU time")
    confined.send("pause", 1, True)
    confined.send("kill", 1)
    first = confined.result(1)["usage"]
    confined.start(2, "true", slot="1", limits={"memory": 64 * MB})
    second = confined.result(2)["usage"]
    assert seconds(second) < seconds(first) and second["peak"] < 16 * MB
    confined.start(3, hoard(80), slot="1")
    assert confined.result(3)["status"] == 0


def test_a_reused_cgroup_counts_from_nothing(confined):
    confined.start(1, BUSY, slot="1")
    until(lambda: seconds(confined.measure()[1]) > 0.8, "some CPU time")
    confined.send("signal", 1, int(signal.SIGTERM))
    first = confined.result(1)["usage"]
    confined.start(2, "true", slot="1")
    assert seconds(confined.result(2)["usage"]) < seconds(first)


def test_the_cpu_time_of_an_orphan_counts(keeper):
    spin = f'{sys.executable} -S -c "import time\nwhile time.process_time() < 0.3: pass"'
    keeper.start(1, f"( ({spin}; echo > done) & ); until [ -e done ]; do sleep 0.1; done; sleep 0.1")
    assert seconds(keeper.result(1)["usage"]) >= 0.3


def test_a_job_cannot_pass_its_process_limit(confined):
    confined.start(1, "for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & echo $n > count; done", limits={"processes": 5})
    assert confined.result(1)["status"] != 0
    assert confined.written("count") == "4"


def test_a_paused_job_gets_no_cpu_and_can_go_on(keeper):
    keeper.start(1, f"({BUSY}) & echo > up; until [ -e gate ]; do :; done")
    keeper.written("up")
    keeper.send("pause", 1, True)
    keeper.measure()
    time.sleep(0.3)
    before = seconds(keeper.measure()[1])
    (keeper.root / "gate").touch()
    time.sleep(0.3)
    assert seconds(keeper.measure()[1]) == pytest.approx(before, abs=0.011)
    keeper.send("pause", 1, False)
    assert keeper.result(1)["status"] == 0


def test_fifty_busy_guests_in_a_one_core_slot_leave_a_neighbour_its_share(confined):
    confined.start(1, "sleep 600", cpus=ONE_CORE)
    confined.start(2, BUSY, cpus=ONE_CORE, limits={"cores": 2})
    crowd = f"for n in $(seq 50); do (until [ -e go ]; do sleep 1; done; {BUSY}) & done; echo > up; wait"
    confined.send("join", 1, 77, confined.launch(crowd, cpus=ONE_CORE))
    confined.written("up")
    (confined.root / "go").touch()
    time.sleep(1.2)
    before = confined.measure()
    until(lambda: seconds(confined.measure()[1]) > seconds(before[1]) + 0.4, "the guests to use some CPU")
    after = confined.measure()
    crowded, neighbour = (seconds(after[attempt]) - seconds(before[attempt]) for attempt in (1, 2))
    assert neighbour > crowded  # It is due twice as much; without cgroups it would get a fiftieth.


def test_a_hard_cap_keeps_a_job_to_its_cores(confined):
    confined.start(1, f"({BUSY}) & ({BUSY}) & {BUSY}", limits={"cpu_cap": 1})
    confined.hear("started", 1)
    quotas = [
        file.read_text().split()[0]
        for folder in confined.cgroups()
        for name in ("cpu.max", "cpu.cfs_quota_us")
        for file in folder.glob(name)
    ]
    assert quotas == ["100000"]
