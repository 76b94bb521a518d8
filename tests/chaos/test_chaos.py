"""Jobs on a pool of seven machines, under seeded faults. What happened is judged from the jobs' own traces.

CHAOS_JOBS, CHAOS_FAULTS and CHAOS_SEED make a longer or another run.
"""

import os
import random
import re
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from harness.campus import Campus
from harness.pool import until

pytestmark = [pytest.mark.pool, pytest.mark.root]

JOBS, FAULTS, SEED = (
    int(os.environ.get(f"CHAOS_{name}", usual)) for name, usual in (("JOBS", 300), ("FAULTS", 14), ("SEED", 1))
)
LEASE = 8
SECONDS_BETWEEN_FAULTS = 2
LINES = 2000
JOB = f"""
    #!/bin/sh
    # The lock lasts as long as any process of this attempt.
    exec 9> "$1/lock.$2"
    flock --nonblock 9 || echo "$2" >> "$1/overlaps"
    echo "$2" >> "$1/starts"
    sleep "$3"
    seq --format "$2 $$ %g" {LINES} > "result.$2" && echo "$2 $$" >> "$1/ends"
"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def submit(campus, access_point, durations):
    """Returns the jobs' names."""
    ledger = campus.managers[0].work
    access_point.write("job.sh", JOB)
    names = [f"{access_point.name}-{number}" for number in range(len(durations))]
    access_point.write("items", "".join(f"{name} {seconds}\n" for name, seconds in zip(names, durations, strict=True)))
    access_point.submit(f"""
        executable = job.sh
        arguments = {ledger} $(name) $(seconds)
        should_transfer_files = YES
        request_disk = 100 KB
        log = log
        +JobLeaseDuration = {LEASE}
        on_exit_remove = ExitCode =?= 0
        periodic_release = true
        queue name, seconds from items
    """)
    return names


def noted(campus, name):
    path = campus.managers[0].work / name
    return path.read_text().splitlines() if path.exists() else []


def ended(access_point):
    return Counter(re.findall(r"(?m)^005 \(\d+\.(\d+)\.", access_point.read("log")))


def broken_promises(campus, jobs):
    broken = [f"{name} had two attempts running at once" for name in noted(campus, "overlaps")]
    finishers = set(noted(campus, "ends"))
    for access_point, names in jobs.items():
        ends = {int(proc): count for proc, count in ended(access_point).items()}
        filed = Counter(map(int, access_point.lines("condor_history", "-constraint", "ExitCode == 0", "-af", "ProcId")))
        for proc, name in enumerate(names):
            if (ends.get(proc), filed[proc]) != (1, 1):
                broken.append(f"{name} ended {ends.get(proc, 0)} times in its log, and {filed[proc]} in the history")
                continue
            lines = access_point.read(f"result.{name}").splitlines() or [""]
            author = lines[0].rpartition(" ")[0]
            if author not in finishers or lines != [f"{author} {n + 1}" for n in range(LINES)]:
                broken.append(f"the output of {name} is not whole")
    return broken


def wait_for_ends(jobs, seconds):
    for access_point, names in jobs.items():
        until(
            lambda at=access_point, names=names: len(ended(at)) == len(names),
            f"the jobs of {access_point.name}",
            seconds,
        )
        until(lambda at=access_point: at.run("condor_q", check=False).returncode == 0, "the queue to answer")


def faults(campus, rng):
    """Each kind in turn, in a drawn order, for ever. A fault is what it strikes, and a context in which it holds."""
    while True:
        worker, access_point = rng.choice(campus.workers), rng.choice(campus.access_points)
        machine, role = rng.choice([(worker, "worker"), (access_point, "access")])
        anyone = rng.choice(campus.machines)
        kinds = [
            ("cm", campus.killed, campus.leader, "manager"),
            ("cm", campus.frozen, campus.leader, "manager"),
            ("cm", campus.database_down),
            ("cm", campus.cut_off, campus.leader, campus.workers),
            (machine, campus.killed, machine, role),
            (machine, campus.frozen, machine, role),
            (worker, campus.killed, worker, "keeper"),
            (anyone, campus.killed, anyone, "master"),
            (worker, campus.cut_off, worker, campus.managers),
            (access_point, campus.cut_off, access_point, rng.choice([campus.managers, campus.workers])),
            (access_point, campus.disk_full, access_point.work),
            (worker, campus.disk_full, worker.root / "execute"),
        ]
        yield from rng.sample(kinds, len(kinds))


def strike(campus, rng, count):
    """Two faults may overlap, unless they would strike the same thing."""
    active = {}

    def heal(is_due):
        for target in [target for target, (_, ends) in active.items() if is_due(target, ends)]:
            active.pop(target)[0].close()

    try:
        for _, (target, fault, *arguments) in zip(range(count), faults(campus, rng), strict=False):
            time.sleep(SECONDS_BETWEEN_FAULTS)
            heal(lambda each, ends, target=target: each == target or ends < time.monotonic())
            arguments = [argument() if callable(argument) else argument for argument in arguments]
            print(
                time.strftime("%H:%M:%S"),
                fault.__name__,
                *(getattr(each, "name", each) for each in arguments[:2] if not isinstance(each, list)),
            )
            active[target] = ExitStack(), time.monotonic() + rng.choice([0, 0, 1, 3, 1.5 * LEASE])
            active[target][0].enter_context(fault(*arguments))
    finally:
        heal(lambda *_: True)


@pytest.mark.timeout(600 + JOBS / 2)
def test_under_faults_no_job_is_lost_or_runs_twice_at_once_and_each_ends_once_with_its_output_whole(stack, postgresql):
    rng, campus = random.Random(SEED), Campus(stack, postgresql)
    jobs = {
        access_point: submit(campus, access_point, rng.choices([0.1, 0.5, 1.5 * LEASE], [80, 17, 3], k=JOBS // 2))
        for access_point in campus.access_points
    }
    strike(campus, rng, FAULTS)
    left = JOBS - sum(len(ended(access_point)) for access_point in jobs)
    wait_for_ends(jobs, 180 + JOBS / 5)
    print(
        f"{JOBS} jobs took {len(noted(campus, 'starts'))} starts; {left} were left after the last of {FAULTS} faults."
    )
    assert broken_promises(campus, jobs) == []


def test_the_checker_catches_a_manager_that_does_not_wait_for_leases(stack, postgresql, pool):
    impatient = f"""
        import sys
        if "kuntur.manager" in sys.orig_argv:
            import kuntur.pool.leases
            kuntur.pool.leases._MARGIN_SECONDS = -{LEASE / 2}
    """
    campus = Campus(stack, postgresql, {"PYTHONPATH": str(pool.write("sitecustomize.py", impatient, "root").parent)})
    jobs = {campus.access_points[0]: submit(campus, campus.access_points[0], [LEASE + 2])}
    until(lambda: noted(campus, "starts"), "the job to start")
    host = campus.access_points[0].out("condor_q", "-af", "RemoteHost").partition("@")[2].partition(".")[0]
    with campus.cut_off(next(each for each in campus.workers if each.name == host), campus.managers):
        until(lambda: len(noted(campus, "starts")) > 1, "the job to start again")
    wait_for_ends(jobs, 60)
    assert "ap1-0 had two attempts running at once" in broken_promises(campus, jobs)


def test_a_standby_takes_over_from_a_frozen_leader_and_the_job_runs_on(stack, postgresql):
    campus = Campus(stack, postgresql)
    access_point, (leader, standby) = campus.access_points[0], campus.managers
    access_point.write("job.sub", "executable = /bin/sleep\narguments = 15\nrequest_disk = 1 MB\nlog = log\nqueue\n")
    access_point.run("condor_submit", "job.sub")
    until(lambda: 1 in access_point.events("log"), "the job to start")
    with campus.frozen(leader, "manager"):
        frozen_at = time.monotonic()
        until(lambda: campus.leader() is standby, "the standby to take over")
        print(f"The standby had its first daemon {time.monotonic() - frozen_at:.1f} s after the leader froze.")
    until(lambda: ended(access_point), "the job to end")
    assert access_point.finished("1", "ExitCode", "NumJobStarts") == ["0 1"]
    assert campus.leader() is standby
