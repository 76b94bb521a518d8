"""What a job's process is given, which must be the same whichever way it is forked."""

import ctypes
import errno
import os
import platform
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness.keeper import is_dead, until

from kuntur.keeper.forking import PERFORMER

NOBODY = {"uid": 65534, "gid": 65534, "groups": [65534, 4242]}
CORE = min(os.sched_getaffinity(0))
PER_LINUX32 = 8
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the bare fork")


@pytest.fixture(autouse=True, params=[pytest.param("bare", marks=only_x86), "whole"])
def fork(request):
    """A keeper that takes its machine for a 32-bit one forks as it would on any other kind."""
    personality = ctypes.CDLL(None).personality
    before = personality(PER_LINUX32 if request.param == "whole" else 0)
    yield request.param
    personality(before)


def table(text):
    return {name: " ".join(value.split()) for name, _, value in (line.partition(":") for line in text.splitlines())}


def waiting_child(keeper, **fields):
    """The pid of a child that has got as far as opening its input."""
    os.mkfifo(keeper.root / "fifo")
    keeper.start(1, "true", stdin="fifo", **fields)
    pid = until(lambda: keeper.connect().get(1), "the attempt").pid
    until(lambda: table(Path(f"/proc/{pid}/status").read_text())["State"].startswith("S"), "the child to wait")
    return pid


def test_a_bare_fork_copies_next_to_nothing_and_a_whole_one_is_explained(tracking, fork):
    kilobytes = int(table(Path(f"/proc/{waiting_child(tracking)}/status").read_text())["RssAnon"].split()[0])
    is_explained = "forks the whole keeper" in (tracking.root / "log").read_text()
    assert (kilobytes > 2000, is_explained) == (fork == "whole", fork == "whole")


@only_x86
@pytest.mark.parametrize("fork", ["bare"])
def test_the_machine_instructions_are_what_their_text_says(tmp_path):
    if not shutil.which("as"):
        pytest.skip("binutils is not installed")
    source = "\n".join([".intel_syntax noprefix", *(text for _, text in PERFORMER), ""])
    subprocess.run(["as", "-o", tmp_path / "object"], input=source, text=True, check=True)
    subprocess.run(["objcopy", "-O", "binary", "-j", ".text", tmp_path / "object", tmp_path / "code"], check=True)
    assert (tmp_path / "code").read_bytes().hex() == "".join(code for code, _ in PERFORMER)


def test_arguments_and_environment_arrive_unchanged_however_large(tracking):
    words = ["", "é ü", "\udcff", *["x" * 100_000] * 5]
    tracking.start(1, "", argv=["sh", "-c", 'printf "%s\\0" "$@"', "sh", *words], stdout="words")
    tracking.start(2, "", path="/usr/bin/env", argv=["env"], environment={"É": "a=b", "B": ""}, stdout="some")
    tracking.start(3, "", path="/usr/bin/env", argv=["env"], environment={}, stdout="none")
    assert [tracking.result(attempt)["status"] for attempt in (1, 2, 3)] == [0, 0, 0]
    assert os.fsdecode((tracking.root / "words").read_bytes()).split("\0") == [*words, ""]
    assert [(tracking.root / name).read_text() for name in ("some", "none")] == ["É=a=b\nB=\n", ""]


def test_a_job_has_its_niceness_and_its_core_limit_and_its_streams_append_or_begin_anew(keeper):
    for name in ("out", "err"):
        (keeper.root / name).write_text("old\n")
    keeper.start(1, "nice; ulimit -c", nice=3, core_bytes=0, stdout="out", appends=True)
    keeper.start(2, "echo new >&2", stdin="out", stdout="other", stderr="err")
    assert keeper.result(1)["status"] == keeper.result(2)["status"] == 0
    assert keeper.written("out").split() == ["old", str(min(os.nice(0) + 3, 19)), "0"]
    assert keeper.written("err") == "new"


def test_a_job_talks_over_its_socket(tracking):
    with socket.create_server(str(tracking.root / "door"), family=socket.AF_UNIX) as door:
        tracking.start(1, "read word; echo $word$word", socket=door.getsockname())
        with door.accept()[0] as channel:
            channel.sendall(b"can\n")
            assert channel.recv(100) == b"cancan\n"


def test_a_child_dies_with_its_keeper(tracking):
    pid = waiting_child(tracking, **(NOBODY if os.getuid() == 0 else {}))
    os.kill(tracking.link.pid, signal.SIGKILL)
    until(lambda: is_dead(pid), "the child to die")
    tracking.connect()


@pytest.mark.root
def test_a_child_is_confined_and_has_nothing_of_roots_before_it_opens_a_users_file(confined):
    where = Path(f"/proc/{confined.link.pid}/cgroup").read_text()
    pid = waiting_child(confined, **NOBODY)
    status = table(Path(f"/proc/{pid}/status").read_text())
    assert (status["Uid"], status["Gid"], status["Groups"]) == (*["65534 65534 65534 65534"] * 2, "4242 65534")
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
    assert Path(f"/proc/{pid}/cgroup").read_text().count(confined.prefix) == len(confined.cgroups()) > 0
    own = table(Path(f"/proc/{confined.link.pid}/status").read_text())
    assert (own["Uid"], own["Threads"]) == ("0 0 0 0", "1")
    assert Path(f"/proc/{confined.link.pid}/cgroup").read_text() == where


@pytest.mark.root
def test_a_privileged_program_is_root_but_its_files_are_opened_as_the_account(tracking):
    tracking.start(1, "id -u; id -G", stdout="out", is_privileged=True, **NOBODY)
    assert tracking.result(1)["status"] == 0
    assert (tracking.written("out").split(), (tracking.root / "out").stat().st_uid) == (["0", "0"], 65534)


def test_a_job_is_the_keepers_child_in_its_own_session_with_nothing_inherited(tracking):
    tracking.start(1, "", path="/bin/cat", argv=["cat", "/proc/self/status"], stdout="status", umask=0o027)
    tracking.start(2, "", path="/bin/ls", argv=["ls", "/proc/self/fd"], stdout="descriptors")
    assert tracking.result(1)["status"] == tracking.result(2)["status"] == 0
    status = table(tracking.written("status"))
    assert (int(status["PPid"]), status["NSsid"], status["Umask"]) == (tracking.link.pid, status["Pid"], "0027")
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & 0x7FFFFFFF == 0
    assert tracking.written("descriptors").split() == ["0", "1", "2", "3"]  # ls has its folder open.


@pytest.mark.parametrize(
    ("fields", "failure"),
    [
        ({"cwd": "/absent"}, ("cwd", errno.ENOENT, "/absent")),
        ({"stdin": "absent"}, ("stdin", errno.ENOENT, "absent")),
        ({"stdout": "/"}, ("stdout", errno.EISDIR, "/")),
        ({"stderr": "absent/err"}, ("stderr", errno.ENOENT, "absent/err")),
        ({"path": "/absent"}, ("exec", errno.ENOENT, "/absent")),
        ({"path": "./windows"}, ("interpreter", errno.ENOENT, "/bin/sh\r")),
        ({"path": "./fifo"}, ("exec", errno.EACCES, "./fifo")),
        ({"argv": ["sh", "a\0b"]}, ("exec", errno.EINVAL, "/bin/sh")),
        ({"argv": []}, ("exec", errno.EINVAL, "/bin/sh")),
        ({"environment": {"A=B": "C"}}, ("exec", errno.EINVAL, "/bin/sh")),
        ({"environment": {"A": "x" * 20_000_000}}, ("exec", errno.E2BIG, "/bin/sh")),
        ({"stdout": "a\0b"}, ("stdout", errno.EINVAL, "a\0b")),
        ({"cwd": "é" * 20_000_000}, ("cwd", errno.ENAMETOOLONG, "é" * 900)),
        ({"cpus": [4000]}, ("confine", errno.EINVAL, "")),
        ({"socket": "absent"}, ("confine", errno.ENOENT, "")),
        (NOBODY | {"uid": 2**32}, ("account", errno.EINVAL, "")),
        (NOBODY | {"uid": 2**32 - 1}, ("account", errno.EINVAL, "")),
        (NOBODY | {"gid": -1}, ("account", errno.EINVAL, "")),
    ],
)
def test_a_start_that_fails_names_the_step_the_error_and_the_path(tracking, fields, failure):
    (tracking.root / "windows").write_bytes(b"#!/bin/sh\r\necho\r\n")
    (tracking.root / "windows").chmod(0o755)
    os.mkfifo(tracking.root / "fifo")
    tracking.start(1, "true", **fields)
    assert tracking.result(1)["failure"] == failure
    assert not tracking.events


@pytest.mark.root
def test_a_job_has_its_account_and_its_files_are_opened_only_as_that(tracking):
    secret = tracking.root / "secret"
    secret.write_text("mine\n")
    secret.chmod(0o600)
    tracking.start(1, "id -u; id -G", stdout="out", **NOBODY)
    tracking.start(2, "cat", stdin="secret", **NOBODY)
    tracking.start(3, "true", stdout="secret", **NOBODY)
    assert tracking.result(1)["status"] == 0
    assert tracking.written("out").split() == ["65534", "65534", "4242"]
    assert (tracking.root / "out").stat().st_uid == 65534
    assert [tracking.result(attempt)["failure"][:2] for attempt in (2, 3)] == [("stdin", 13), ("stdout", 13)]
    assert secret.read_text() == "mine\n"


def test_affinity_pins_a_job(tracking):
    tracking.start(1, "grep Cpus_allowed_list /proc/self/status > cores", cpus=[CORE])
    assert tracking.written("cores").split()[1:] == [str(CORE)]


@pytest.mark.root
def test_a_private_folder_hides_the_machines_and_follows_no_link(tracking):
    for name in ("scratch/own", "shared"):
        (tracking.root / name).mkdir(parents=True)
    (tracking.root / "shared/theirs").touch()
    (tracking.root / "scratch/link").symlink_to("/etc")
    scratch, shared = str(tracking.root / "scratch"), str(tracking.root / "shared")
    tracking.start(1, "touch shared/mine; ls shared > seen", mounts=[(scratch, "own", shared)])
    tracking.start(2, "true", mounts=[(scratch, "link", shared)])
    if (failure := tracking.result(1).get("failure")) == ("mount", 1, ""):
        pytest.skip("root may not make mount namespaces here")
    assert (failure, tracking.written("seen")) == (None, "mine")
    assert (os.listdir(shared), os.listdir(f"{scratch}/own")) == (["theirs"], ["mine"])
    assert tracking.result(2)["failure"][0] == "mount"
