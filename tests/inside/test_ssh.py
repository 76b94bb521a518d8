"""condor_ssh_to_job with OpenSSH's real clients, and interactive jobs."""

import contextlib
import fcntl
import os
import pty
import select
import shutil
import socket
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from harness.files import in_new_folder, running_pool
from harness.pool import RUNNING, SUSPENDED, USER_A, account, free_port, until
from harness.steps import alive, gated, open_gate, written
from worker.test_containers import build_image

pytestmark = [
    pytest.mark.pool,
    pytest.mark.root,
    pytest.mark.skipif(not shutil.which("ssh"), reason="OpenSSH's client is not installed"),
]
CONFIG = """
    ENABLE_SSH_TO_JOB = TARGET.Closed =!= true
    SCHEDD_ENABLE_SSH_TO_JOB = Sealed =!= true
    PREEMPT = TARGET.Brief =?= true && TotalJobRunTime > 5
    POLLING_INTERVAL = 0.5
"""


@pytest.fixture(scope="module")
def running():
    yield from running_pool(CONFIG)


@pytest.fixture
def site(running):
    yield in_new_folder(running)
    running.run("condor_rm", "-all", check=False)


def entered(site, *commands, first=""):
    job = gated(site, "should_transfer_files = YES", *commands, first=first)
    site.run("condor_ssh_to_job", "-auto-retry", "-ssh", "true", job)  # It only waits.
    return job


@contextlib.contextmanager
def started(site, *argv, **options):
    who = account(USER_A)
    options = {"stdin": subprocess.DEVNULL, **options}
    environment = {**site.env, "TERM": "vt220", "SHELL": "/bin/sh", "HOME": who.pw_dir}
    with subprocess.Popen(
        argv, cwd=site.work, env=environment, user=who.pw_uid, group=who.pw_gid, extra_groups=[], **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.resize(30, 100)
        self.shown = b""
        self.options = {"stdin": self.slave, "preexec_fn": lambda: os.login_tty(0)}

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        while text.encode() not in self.shown:
            assert select.select([self.master], [], [], 30)[0], f"no {text!r} in {self.shown}"
            self.shown += os.read(self.master, 4096)


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.master)
    os.close(terminal.slave)


def test_a_command_has_the_jobs_variables_separate_streams_and_its_own_status(site):
    job = entered(site, "environment = \"COLOUR='deep red' PYTHONHOME=/nowhere\"", first=f"echo $$ > {site.work}/pid")
    done = site.run(
        "condor_ssh_to_job", job, "echo $COLOUR $_CONDOR_JOB_PIDS; rev >&2; kill $$", stdin="ab\n", check=False
    )
    assert (done.stdout, done.stderr, done.returncode) == (f"deep red {written(site, 'pid')}\n", "ba\n", 143)


def test_a_shell_has_a_terminal_that_follows_the_users_window_and_keys(site, terminal):
    job = entered(site)
    with started(site, "condor_ssh_to_job", job, **terminal.options) as ssh:
        terminal.expect("Welcome to slot1_")
        terminal.type("echo $TERM $(stty size)\n")
        terminal.expect("vt220 30 100")
        terminal.resize(41, 133)
        terminal.type(
            "until [ \"$(stty size)\" = '41 133' ]; do sleep 0.1; done; sh -c 'echo $((6*7))!; exec sleep 99'\n"
        )
        terminal.expect("42!")
        terminal.type("\x03")
        terminal.expect("^C")
        terminal.type("sleep 99 & exit 5\nexit 5\n")
        assert ssh.wait(30) == 5
    assert site.queued(job, "JobStatus") == [RUNNING]


@pytest.mark.skipif(not shutil.which("rsync"), reason="rsync is not installed")
def test_scp_sftp_and_rsync_carry_files_both_ways_as_the_jobs_user(site):
    job, contents = entered(site), os.urandom(3_000_000)
    site.write("big", "").write_bytes(contents)
    site.run("condor_ssh_to_job", "-ssh", "scp", job, "big", "remote:one")
    site.run("condor_ssh_to_job", "-ssh", "sftp -b -", job, stdin="rename one two\nget two by-sftp\n")
    site.run("rsync", "-e", "condor_ssh_to_job", f"{job}.0:two", "by-rsync")
    site.run("condor_ssh_to_job", "-ssh", "scp -O", job, "remote:two", "by-scp")
    assert {(site.work / name).read_bytes() for name in ("by-sftp", "by-rsync", "by-scp")} == {contents}
    secret = site.write("secret", "root's", "root")
    secret.chmod(0o600)
    refused = site.run("condor_ssh_to_job", "-ssh", "scp", job, f"remote:{secret}", "stolen", check=False)
    assert "Permission denied" in refused.stderr


def test_ports_are_forwarded_both_ways_and_only_on_loopback(site):
    job, near, far = entered(site), free_port(), free_port()
    with socket.create_server(("127.0.0.1", 0)) as server:
        # In through the job, and out of it again.
        ways = ["-L", f"{near}:127.0.0.1:{far}", "-R", f"{far}:127.0.0.1:{server.getsockname()[1]}"]
        with started(site, "condor_ssh_to_job", job, *ways, "echo; sleep 99", stdout=subprocess.PIPE) as ssh:
            assert ssh.stdout.readline()
            server.settimeout(30)
            with socket.create_connection(("127.0.0.1", near)) as client, server.accept()[0] as served:
                client.sendall(b"there")
                assert served.recv(5) == b"there"
    wide = ["-oExitOnForwardFailure=yes", "-R", f"0.0.0.0:{far}:127.0.0.1:{near}"]
    assert "forwarding failed" in site.run("condor_ssh_to_job", job, *wide, "true", check=False).stderr


def test_an_x11_client_in_the_job_reaches_the_users_display(site):
    # The first bytes of the X protocol, with the cookie of the authority file.
    client = """
        import os, socket
        cookie = open(os.environ["XAUTHORITY"], "rb").read()[-16:]
        with socket.create_connection(("localhost", 6000 + int(float(os.environ["DISPLAY"].split(":")[1])))) as x:
            x.sendall(b"B\\0\\0\\x0b\\0\\0\\0\\x12\\0\\x10\\0\\0MIT-MAGIC-COOKIE-1\\0\\0" + cookie)
            print(x.recv(9).decode())
    """
    job, command = entered(site), f"{sys.executable} {site.write('client.py', client)}"
    with socket.create_server(("127.0.0.1", 0)) as display:
        display.settimeout(30)
        argv = ["env", f"DISPLAY=127.0.0.1:{display.getsockname()[1] - 6000}", "condor_ssh_to_job", "-X", job, command]
        with started(site, *argv, stdout=subprocess.PIPE) as ssh, display.accept()[0] as connection:
            assert b"MIT-MAGIC-COOKIE-1" in connection.recv(99)
            connection.sendall(b"drawn")
            assert ssh.stdout.readline() == b"drawn\n"


def test_a_slot_user_with_no_account_and_a_local_job_are_reached_too(site):
    stranger = entered(site, "+RunAsOwner = false")
    said = site.out("condor_ssh_to_job", stranger, "-tt", "id -u; condor_chirp get_job_attr_delayed ClusterId").split()
    assert (int(said[0]) > 60000, said[1]) == (True, stranger)
    local = gated(site, "universe = local")
    assert site.out("condor_ssh_to_job", "-auto-retry", local, "pwd") == str(site.work)


@pytest.mark.skipif(not shutil.which("apptainer"), reason="apptainer (conda-forge) is not on PATH")
def test_the_shell_of_a_container_job_is_in_its_image(site):
    job = entered(
        site, f"container_image = {build_image(site)}", "transfer_container = false", first="echo up > up; sleep 99"
    )
    assert site.lines("condor_ssh_to_job", job, "cat /etc/whose up") == ["the image's", "up"]
    sending = ["-ssh", "ssh -oSetEnv=APPTAINER_BIND=/etc:/host"]
    assert site.lines("condor_ssh_to_job", *sending, job, "echo /host/passw*") == ["/host/passw*"]


def test_a_refusal_names_its_cause(site):
    closed, sealed = gated(site, "+Closed = true"), gated(site, "+Sealed = true")
    idle, held = gated(site, "requirements = false"), gated(site, "hold = true")
    site.reaches(closed, RUNNING)
    site.reaches(sealed, RUNNING)
    causes = {
        closed: " ENABLE_SSH_TO_JOB is not true",
        sealed: "SCHEDD_ENABLE_SSH_TO_JOB is not true",
        idle: "is not running",
        held: "is held",
        f"{idle}.0.3": "has no node 3",
        "9999": "not in the queue",
        "-X": "Name a job",
    }
    for job, cause in causes.items():
        done = site.run("condor_ssh_to_job", job, "true", check=False)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_a_session_is_suspended_and_removed_with_its_job(site):
    job, ticks = entered(site), site.work / "ticks"
    ticking = f"trap '' TERM HUP; echo $$ > {site.work}/pid; while :; do echo >> {ticks}; sleep 0.02; done"
    with started(site, "condor_ssh_to_job", job, ticking) as ssh:
        pid = written(site, "pid")
        site.run("condor_suspend", job)
        site.reaches(job, SUSPENDED)
        time.sleep(0.3)
        size = ticks.stat().st_size
        time.sleep(0.5)
        assert ticks.stat().st_size == size
        site.run("condor_continue", job)
        until(lambda: ticks.stat().st_size > size, "the session to go on")
        site.run("condor_rm", job)
        assert ssh.wait(30) == 255
    until(lambda: not alive(pid), "the session's process to be gone")


def test_a_lingering_session_keeps_the_slot_until_policy_ends_it_and_is_charged(site):
    job = gated(site, "+Brief = true")
    with started(site, "condor_ssh_to_job", "-auto-retry", job, "echo; sleep 99", stdout=subprocess.PIPE) as ssh:
        assert ssh.stdout.readline()
        open_gate(site)
        assert ssh.wait(30) == 255
    code, starts, seconds = site.finished(job, "ExitCode", "NumJobStarts", "RemoteWallClockTime")[0].split()
    assert (code, starts) == ("0", "1")
    assert float(seconds) >= 5


def cpu_seconds(pid):
    """By the accounting of the cgroup that the process is in."""
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for mount in Path("/proc/self/mountinfo").read_text().splitlines():
            fields = mount.split()
            folder = Path(fields[4] + "/" + path.removeprefix(fields[3]))
            if "cpuacct" in controllers and "cpuacct" in fields[-1]:
                return int((folder / "cpuacct.usage").read_text()) / 1e9
            if not controllers and fields[-3] == "cgroup2" and "_slot" in path:
                return int((folder / "cpu.stat").read_text().split()[1]) / 1e6
    pytest.skip("no cgroup counts CPU time here")


def test_50_busy_processes_started_over_ssh_leave_the_neighbour_its_share(site):
    if "cpu" not in site.out("condor_status", "-af", "CgroupControllers").split()[0].split(","):
        pytest.skip("this machine lends no cpu cgroup")
    # Both are kept to one core, so that they compete however many the machine has.
    spin = f"taskset -c {min(os.sched_getaffinity(0))} sh -c 'while :; do :; done'"
    job = entered(site, "request_memory = 256", first=f"echo $$ > {site.work}/own")
    gated(site, first=f"{spin} & echo $$ > {site.work}/neighbour")
    pids = written(site, "own"), written(site, "neighbour")
    site.run("condor_ssh_to_job", job, f"for each in $(seq 50); do {spin} >/dev/null 2>&1 & done")
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(3)
    crowd, neighbour = (cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True))
    assert 0.35 < neighbour / (crowd + neighbour) < 0.65  # Outside the job's cgroup, they would leave it 0.02.


def test_an_interactive_job_is_a_shell_in_a_slot_that_ends_at_logout(site, terminal):
    with started(site, "condor_submit", "-interactive", "request_cpus=2", **terminal.options) as submit:
        terminal.expect("You will be logged out after 7200 seconds")
        terminal.type(f"grep ^ClusterId $_CONDOR_JOB_AD > {site.work}/id; echo cores $OMP_NUM_THREADS\n")
        terminal.expect("cores 2")
        job = written(site, "id").split()[-1]
        assert site.queued(job, "JobStatus", "InteractiveJob") == ["2 true"]
        terminal.type("exit 3\n")
        assert submit.wait(30) == 3
    assert site.finished(job, "JobStatus", "ExitCode") == ["4 0"]


def test_an_interactive_job_gets_the_files_of_a_submit_file_and_does_not_run_its_program(site):
    site.write("work.sh", f"#!/bin/sh\ntouch {site.work}/ran\n")
    site.write("data", "input\n")
    site.write("a.sub", "executable = work.sh\ntransfer_input_files = data\nshould_transfer_files = YES\nqueue 5\n")
    said = site.run("condor_submit", "-i", "a.sub", stdin="ls work.sh; cat data; echo made > result\n").stdout
    assert "1 job(s) submitted" in said
    assert said.endswith("work.sh\ninput\n")
    assert (written(site, "result"), (site.work / "ran").exists()) == ("made", False)


def test_an_interactive_job_that_is_given_up_while_it_waits_is_removed(site):
    with started(site, "condor_submit", "-i", "requirements=false", stderr=subprocess.PIPE) as submit:
        until(lambda: b"Waiting" in submit.stderr.readline(), "it to wait")
        submit.terminate()
        assert submit.wait(30) == 130
    assert site.lines("condor_q", "-constraint", "InteractiveJob", "-af", "ClusterId") == []
