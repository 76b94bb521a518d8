"""Real pools in network namespaces, whose jobs flock to each other."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness.namespaces import Network
from harness.pool import HELD, IDLE, RUNNING, USER_A, USER_B, account, until
from harness.steps import EVICTED, TERMINATED, alive, daemons, slots, static

from kuntur.federation.flock.bridge import _tamed
from kuntur.protocol import work
from kuntur.slots.outcome import Outcome

pytestmark = [pytest.mark.pool, pytest.mark.root]

TRAVELS = "should_transfer_files = YES\nlog = log\n"
GUEST = f"{USER_A}@home.example.org"
HOME = "UID_DOMAIN = home.example.org\nFILESYSTEM_DOMAIN = home.example.org\nFLOCK_PATIENCE = 0.5\n"


@pytest.fixture
def network():
    with Network() as network:
        yield network


def hand_token(host, home, *options):
    token = home.root / "tokens.d" / host.name
    token.parent.mkdir(mode=0o700, exist_ok=True)
    token.touch(mode=0o600)
    options = options or ("--domain", "home.example.org")
    token.write_text(host.run("kuntur", "token", "flock", *options, user="root").stdout)
    return token


def flock(network, *host_configs, home_config="START = False\n"):
    """A home, and a host for each config."""
    home, hosts = network.machine("home"), [network.machine(f"host{n}") for n, _ in enumerate(host_configs, 1)]
    for host, config in zip(hosts, host_configs, strict=True):
        host.launch(config)
    for host in hosts:
        until(host._is_ready, f"{host.name} to come up")
        hand_token(host, home)
    home.start(f"{HOME}FLOCK_TO = {', '.join(host.address for host in hosts)}\n{home_config}")
    return home, *hosts


def waiter(pool, *commands, count=1, first="", user=USER_A):
    """Jobs that last until the file `gate` is in the pool's folder. Each notes its pid in `starts` there."""
    starts = pool.work / "starts"
    starts.touch()
    starts.chmod(0o666)
    lines = ["#!/bin/sh", f"echo $$ >> {starts}", first, f"until [ -e {pool.work}/gate ]; do sleep 0.1; done\n"]
    script = pool.write(f"wait{time.monotonic_ns()}.sh", "\n".join(lines), user)
    return pool.submit("\n".join([f"executable = {script}", TRAVELS, *commands, f"queue {count}\n"]), user=user)


def started(pool, count):
    return until(lambda: len(pids := pool.read("starts").split()) >= count and pids, f"{count} starts")


def why(pool, job, words):
    return until(lambda: words in (said := pool.out("kuntur", "why", job)) and said, f"why to say {words}")


def test_jobs_overflow_from_pool_to_pool_and_owners_there_preempt_them(network):
    classic = (
        "NEGOTIATOR_CONSIDER_PREEMPTION = true\nPREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio\n"
    )
    open_to_view = "ACCOUNTANT_LOCAL_DOMAIN = example.org\nREMOTE_PRIO_FACTOR = 50000\nALLOW_READ = *\n"
    home, first, second = flock(network, static(2) + classic + open_to_view, static(2), home_config=static(1))
    job = waiter(home, count=3)
    home.reaches(job, RUNNING)
    places = [name.partition("@")[2] for name in home.queued(job, "RemoteHost")]
    assert sorted(places) == ["home", "host1", "host1"]
    seen_from_home = home.lines("condor_status", "-pool", first.address, "-af", "RemoteOwner")
    assert seen_from_home == [GUEST, GUEST]
    priorities = home.out("condor_userprio", "-pool", first.address, "-all")
    assert "50000.00" in next(line for line in priorities.splitlines() if GUEST in line)
    assert first.lines("condor_q", "-allusers", "-af", "ClusterId") == []

    owners = waiter(first, count=2, user=USER_B)
    first.reaches(owners, RUNNING)
    until(lambda: slots(second, "RemoteOwner") == [GUEST, GUEST], "the guests to move on")
    home.write("gate", "")
    first.write("gate", "")
    assert home.finished(job, "ExitCode", "NumJobStarts") == ["0 1", "0 2", "0 2"]
    assert (home.events("log").count(EVICTED), home.events("log").count(TERMINATED)) == (2, 3)
    assert GUEST in first.out("kuntur", "sql", "SELECT submitter FROM usage", user="root")
    assert first.lines("condor_history", "-constraint", f'User == "{GUEST}"', "-af", "ClusterId") == []


def test_a_guest_is_steered_and_seen_as_at_home_and_runs_as_nobody_known(network):
    home, host = flock(network, 'Site = "uphill"\nSTARTD_ATTRS = Site\n')
    home.write("words", "far away\n")
    first = "tr a-z A-Z < words > loud; echo $1 $(id -u); $_CONDOR_BIN/condor_chirp set_job_attr Progress 7"
    commands = "transfer_input_files = words", "output = out", "arguments = $$(Site)", "want_io_proxy = true"
    job = waiter(home, *commands, "job_machine_attrs = Site", "request_memory = 200", first=first)
    until(lambda: home.queued(job, "Progress") == ["7"], "the job's chirp")
    site, uid = home.out("condor_tail", job).split()
    assert site == "uphill"
    assert int(uid) not in (0, account(USER_A).pw_uid)
    assert home.out("condor_ssh_to_job", job, "cat", "loud") == "FAR AWAY"
    assert "guest there" in home.out("kuntur", "why", job)
    assert home.queued(job, "RemotePool") == [host.address]

    home.run("condor_suspend", job)
    until(lambda: slots(host, "Activity", where="DynamicSlot") == ["Suspended"], "the suspension")
    home.run("condor_continue", job)
    home.reaches(job, RUNNING)
    home.run("condor_hold", job)
    home.reaches(job, HELD)
    until(lambda: not alive(started(home, 1)[0]), "the held job to die")
    home.run("condor_release", job)
    removed = waiter(home)
    home.reaches(removed, RUNNING)
    home.run("condor_rm", removed)
    assert home.finished(removed, "JobStatus") == ["3"]
    home.write("gate", "")
    assert home.finished(job, "ExitCode", "MachineAttrSite0", "CpusProvisioned") == ["0 uphill 1"]
    assert home.finished(job, "RemotePool", "LastRemotePool") == [f"undefined {host.address}"]
    assert home.read("loud") == "FAR AWAY\n"
    until(lambda: slots(host, "State") == ["Unclaimed"], "the host to be empty")
    assert host.out("kuntur", "sql", "--csv", "SELECT count(*) FROM runs", user="root").endswith("3")


def test_a_guest_outlives_every_daemon_and_dies_before_its_lease_at_home_ends(network):
    home, host = flock(network, "", home_config="START = NumJobStarts > 0\n")
    job = waiter(home, "job_lease_duration = 12")
    (pid,) = started(home, 1)
    for machine, role in ((home, "federation.flock"), (host, "manager"), (home, "manager"), (host, "worker")):
        os.kill(daemons(machine)[role], signal.SIGKILL)
        until(lambda: "guest there" in home.run("kuntur", "why", job, check=False).stdout, f"the {role} to be back")
    until(lambda: (host.root / "local/log/ManagerLog").read_text().count("The worker host1 joined") == 3, "the worker")
    assert home.run("condor_tail", job).returncode == 0
    assert alive(pid)

    home.unplug()
    until(lambda: len(home.read("starts").split()) == 2 or not alive(pid), "the lease to end")
    assert not alive(pid)
    started(home, 2)
    home.plug_in()
    home.write("gate", "")
    assert home.finished(job, "ExitCode", "NumJobStarts") == ["0 2"]
    assert home.events("log").count(TERMINATED) == 1
    until(lambda: slots(host, "State") == ["Unclaimed"], "the host to be empty")


def test_why_covers_every_pool(network):
    home, picky, closed = flock(network, "START = FlockedFrom is undefined\n", "FLOCK_FROM = *.other.example.org\n")
    job = waiter(home)
    said = why(home, job, "no entry of FLOCK_FROM matches")
    assert f"In the pool {closed.address}" in said
    assert "FlockedFrom" in why(home, job, "START").partition(f"In the pool {picky.address}")[2]
    assert home.queued(job, "JobStatus") == [IDLE]
    status = home.out("kuntur", "status")
    assert f"No job flocks to {closed.address}" in status and picky.address not in status


def test_the_owner_of_a_guest_is_told_what_is_out_of_reach(network):
    home, host, worker = map(network.machine, ("home", "host", "w1"))
    worker.join(host.start_manager())
    hand_token(host, home)
    job = waiter(home.start_manager(f"{HOME}FLOCK_TO = {host.address}\n"))
    (pid,) = started(home, 1)
    home.reaches(job, RUNNING)
    host.configure("DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\nDENY_DAEMON = " + worker.address)
    host.run("condor_reconfig", user="root")
    until(lambda: "is out of its pool's reach" in home.run("condor_tail", job, check=False).stderr, "the refusal")
    host.stop()
    why(home, job, f"The pool {host.address} is not connected")
    until(lambda: f"No job flocks to {host.address}" in home.out("kuntur", "status"), "the note")
    assert alive(pid)


def test_a_job_that_must_ask_to_flock_is_told_how(network):
    home, host = flock(network, "", home_config="START = False\nFLOCK_BY_DEFAULT = false\nFLOCK_REQUIREMENTS = Roams\n")
    job = home.submit(f"executable = /bin/true\n{TRAVELS}queue\n")
    why(home, job, "FLOCK_REQUIREMENTS is Roams. For the job, Roams is undefined.")
    home.run("condor_qedit", job, "Roams", "true")
    why(home, job, f'it needs +FlockTo = "{host.address}"')
    home.run("condor_qedit", job, "FlockTo", f'"{host.address}:{host.port}"')
    assert home.finished(job, "ExitCode") == ["0"]


def test_the_manuals_lines_for_a_host_favour_its_own_users_and_shut_none_of_them_out(network):
    page = (Path(__file__).parents[2] / "docs/flocking.md").read_text()
    lines = "".join(re.findall(r"(?m)^    ([A-Z_]+ = .*\n)", page.partition("## Being a host")[2]))
    # The home is the network's first machine.
    home, host = flock(network, lines.replace("ap.physics.example.org", "192.0.2.1"))
    assert host.run("kuntur", "check", user="root", check=False).stdout == "No findings.\n"
    guest = waiter(home, "request_cpus = 4")
    home.reaches(guest, RUNNING)
    host.reaches(waiter(host), RUNNING)
    home.reaches(guest, IDLE)
    said = home.out("condor_userprio", "-pool", host.address, "-allusers", "-af", "Name", "PriorityFactor")
    factors = {name: float(factor) for name, factor in map(str.split, said.splitlines())}
    assert (factors[f"{USER_A}@example.org"], factors[GUEST]) == (1000, 1e7)


def test_a_limit_at_home_holds_for_guests_and_their_group_stays_at_home(network):
    home, host = flock(network, "", home_config="START = False\nSOLVER_LIMIT = 1\n")
    jobs = waiter(home, "concurrency_limits = solver", "accounting_group = physics", count=2)
    started(home, 1)
    why(home, f"{jobs}.1", "sent nowhere else while the concurrency limit solver")
    assert slots(host, "RemoteUser", "AccountingGroup", where="DynamicSlot") == [f"{GUEST} undefined"]
    home.write("gate", "")
    assert home.finished(jobs, "ExitCode", "ResidentSetSize > 0") == ["0 true"] * 2


def test_a_host_cannot_give_itself_the_right_to_edit_a_job():
    said = {"WantIOProxy": True, "TransferInput": ".ssh", "DiskUsage": 7}
    assert _tamed(work.Progress(1, said), "host").job == {"DiskUsage": 7}
    assert _tamed(work.Ended(1, Outcome("evicted", 0, usage=said)), "host").outcome.usage == {"DiskUsage": 7}


def test_a_token_vouches_for_one_domain_and_a_host_may_let_its_own_users_in_as_themselves(network):
    home, host = network.machine("home"), network.machine("host").start("FLOCK_RUN_AS_OWNER = true\n")
    hand_token(host, home, "--domain", "other.example.org")
    home.start(f"START = False\nFLOCK_PATIENCE = 0\nFLOCK_TO = {host.address}\n")
    job = home.submit("executable = /usr/bin/id\narguments = -un\noutput = out\nqueue\n")
    why(home, job, "vouches only for users of other.example.org")

    hand_token(host, home, "--domain", "example.org")
    host.run("kuntur", "token", "--revoke", "condor@other.example.org", user="root")
    assert home.finished(job, "ExitCode") == ["0"]
    assert home.read("out") == f"{USER_A}\n"
