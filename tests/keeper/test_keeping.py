"""Starting jobs, and keeping their records through the death of a worker or of the keeper itself."""

import contextlib
import marshal
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness.keeper import NO_LIMITS, is_dead, state, until

ESCAPE = "(env -i setsid sh -c 'trap \"\" TERM HUP; echo $$ > escaped; exec sleep 600' &)"


def test_the_keeper_imports_only_the_standard_library():
    program = "import sys; a = set(sys.modules); import kuntur.keeper.main; print(*set(sys.modules) - a)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    foreign = [name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names]
    assert all(name == "kuntur" or name.startswith("kuntur.keeper") for name in foreign)


def test_a_member_that_a_cgroup_lists_as_0_is_not_taken_for_the_keeper_itself():
    program = "from kuntur.keeper.kernel import send_signal; send_signal([0], 9)"
    assert subprocess.run([sys.executable, "-c", program], start_new_session=True).returncode == 0


def test_a_job_that_waits_on_a_fifo_holds_up_nothing_and_can_be_signalled(keeper):
    os.mkfifo(keeper.root / "fifo")
    keeper.start(1, "true", stdin="fifo")
    keeper.start(2, "exit 3")
    assert os.WEXITSTATUS(keeper.result(2)["status"]) == 3
    keeper.send("signal", 1, int(signal.SIGTERM))
    result = keeper.result(1)
    assert (result["status"], result["was_stopped"]) == (signal.SIGTERM, True)


def test_old_news_of_a_start_is_not_taken_for_the_failure_of_a_job_that_reuses_its_descriptor(tracking):
    def pipes_watched():
        folder = Path(f"/proc/{tracking.link.pid}")
        watched = re.findall(r"tfd: *(\d+)", "".join(file.read_text() for file in folder.glob("fdinfo/*")))
        return [number for number in watched if os.readlink(folder / "fd" / number).startswith("pipe")]

    for name in "abc":
        os.mkfifo(tracking.root / name)
    tracking.start(1, "true", stdin="a")
    tracking.start(2, "true", stdin="b")
    pids = {id: kept.pid for id, kept in tracking.connect().items()}
    until(lambda: len(pipes_watched()) == 2, "both starts to be watched")
    os.kill(tracking.link.pid, signal.SIGSTOP)
    until(lambda: state(tracking.link.pid) == "T", "the keeper to stop")
    # In one round it then hears of a dead child, of the order to start job 3, and of the start of job 1.
    os.kill(pids[2], signal.SIGKILL)
    until(lambda: state(pids[2]) == "Z", "job 2 to die")
    tracking.start(3, "exit 3", stdin="c")
    (tracking.root / "a").write_text("")
    until(lambda: state(pids[1]) == "Z", "job 1 to end")
    os.kill(tracking.link.pid, signal.SIGCONT)
    tracking.result(1)
    (tracking.root / "c").write_text("")
    result = tracking.result(3)
    assert (os.WEXITSTATUS(result["status"]), result.get("failure")) == (3, None)


def test_a_job_that_had_ended_by_itself_does_not_count_as_stopped(tracking):
    tracking.start(1, "exit 7")
    tracking.result(1)
    tracking.send("kill", 1)
    result = tracking.connect()[1].result
    assert (os.WEXITSTATUS(result["status"]), "was_stopped" in result) == (7, False)


def test_a_job_that_is_killed_while_the_kernel_clears_it_away_does_not_count_as_stopped(tracking):
    program = "import mmap, os; m = mmap.mmap(-1, 2**29, mmap.MAP_PRIVATE | mmap.MAP_POPULATE); os._exit(7)"
    tracking.start(1, f"exec {sys.executable} -c '{program}'")
    _, pid = tracking.hear("started", 1)
    with contextlib.suppress(OSError):  # It is gone already, and the answer is the same.
        until(lambda: Path(f"/proc/{pid}/statm").read_text().startswith("0 "), "the job to give up its memory")
    tracking.send("kill", 1)
    result = tracking.result(1)
    assert (os.WEXITSTATUS(result["status"]), "was_stopped" in result) == (7, False)


def test_a_record_outlives_its_worker_until_it_is_forgotten(tracking):
    tracking.start(1, "until [ -e gate ]; do sleep 0.01; done; exit 5")
    tracking.send("note", 1, b"halfway")
    _, pid = tracking.hear("started", 1)
    tracking.link.close()
    (tracking.root / "gate").touch()
    until(lambda: not os.path.exists(f"/proc/{pid}"), "the job to be reaped")
    kept = tracking.connect()[1]
    assert (kept.order, kept.note, os.WEXITSTATUS(kept.result["status"])) == (b"order", b"halfway", 5)
    tracking.send("forget", 1)
    assert tracking.connect() == {}


def test_the_last_whole_frame_of_a_dead_worker_counts_before_the_next_is_answered(tracking):
    def frame(*commands):
        return len(body := marshal.dumps(list(commands))).to_bytes(4) + body

    def order(attempt):
        return frame(("keep", attempt, b"", 1e9, 0.0), ("spawn", attempt, "", NO_LIMITS, tracking.launch("true")))

    tracking.link.close()
    os.kill(tracking.link.pid, signal.SIGSTOP)
    with socket.socket(socket.AF_UNIX) as dying:
        dying.connect(str(tracking.folder / "socket"))
        dying.sendall(frame(("hello",)) + order(1) + order(2)[:-1])
    waker = subprocess.Popen(["sh", "-c", f"sleep 0.2; kill -CONT {tracking.link.pid}"])
    assert list(tracking.connect()) == [1]
    waker.wait()


def test_a_command_that_fails_costs_no_job(tracking):
    tracking.start(1, "until [ -e gate ]; do sleep 0.01; done")
    tracking.send("note", 99, b"")
    tracking.measure()
    assert "KeyError" in (tracking.root / "log").read_text()
    (tracking.root / "log").write_text("")
    (tracking.root / "gate").touch()
    assert tracking.result(1)["status"] == 0


def test_a_lease_kills_a_job_unless_it_is_renewed(keeper):
    keeper.start(1, f"{ESCAPE}; sleep 600", lease=600.0)
    escaped = keeper.written("escaped")
    keeper.start(2, "sleep 600", lease=0.3)
    assert keeper.result(2)["status"] == signal.SIGKILL
    keeper.hear("expired", 2)
    keeper.start(3, "sleep 600", lease=0.3)
    keeper.send("renew", time.clock_gettime(time.CLOCK_BOOTTIME) + 600, {})
    time.sleep(0.5)
    records = keeper.connect()
    assert [records[attempt].is_expired for attempt in (1, 2, 3)] == [False, True, False]
    assert not is_dead(escaped)


def test_a_job_whose_lease_has_ended_is_never_started(tracking):
    tracking.start(1, "touch ran", lease=-1.0)
    assert tracking.result(1)["was_stopped"]
    assert tracking.events == [("expired", 1)]
    assert not (tracking.root / "ran").exists()


def test_what_a_job_leaves_behind_is_dead_before_its_end_is_reported_and_its_neighbour_is_not(keeper):
    keeper.start(1, "(setsid sh -c 'echo $$ > neighbour; exec sleep 600' &); sleep 600")
    neighbour = keeper.written("neighbour")
    keeper.start(2, f"{ESCAPE}; until [ -s escaped ]; do sleep 0.01; done")
    assert keeper.result(2)["status"] == 0
    assert is_dead(keeper.written("escaped"))
    assert not is_dead(neighbour)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_killed_keepers_jobs_are_all_dead_before_the_next_keeper_answers(keeper, is_paused):
    keeper.start(1, f"{ESCAPE}; sleep 600")
    escaped, (_, pid), first = keeper.written("escaped"), keeper.hear("started", 1), keeper.link.pid
    keeper.send("pause", 1, is_paused)
    keeper.measure()
    os.kill(first, signal.SIGKILL)
    assert keeper.connect() == {}
    assert is_dead(pid) and is_dead(escaped)
    assert keeper.link.pid != first
    assert keeper.cgroups() == []


def test_a_keeper_kills_its_jobs_and_leaves_once_its_folder_is_gone(keeper):
    keeper.start(1, f"{ESCAPE}; sleep 600")
    escaped = keeper.written("escaped")
    shutil.rmtree(keeper.folder)
    until(lambda: is_dead(keeper.link.pid), "the keeper to leave")
    assert is_dead(escaped)
    assert keeper.cgroups() == []


def test_after_sigterm_a_keeper_serves_its_worker_to_the_end_and_then_leaves(keeper):
    keeper.start(1, f"{ESCAPE}; sleep 600")
    escaped = keeper.written("escaped")
    os.kill(pid := keeper.link.pid, signal.SIGTERM)
    keeper.start(2, "exit 3")
    assert (os.WEXITSTATUS(keeper.result(2)["status"]), is_dead(escaped)) == (3, False)
    keeper.link.close()
    until(lambda: is_dead(pid), "the keeper to leave")
    assert is_dead(escaped)
    assert keeper.connect() == {}


def test_a_keeper_becomes_another_version_and_keeps_its_jobs(keeper):
    os.mkfifo(keeper.root / "fifo")
    keeper.start(1, f"{ESCAPE}; until [ -e gate ]; do sleep 0.01; done; exit 4")
    keeper.start(2, "exit 5", stdin="fifo")
    escaped, pid = keeper.written("escaped"), keeper.link.pid
    assert sorted(keeper.connect(build="next")) == [1, 2]
    assert keeper.link.pid == pid
    assert open(f"/proc/{pid}/cmdline").read().endswith("\0next\0")  # noqa: SIM115
    (keeper.root / "gate").touch()
    (keeper.root / "fifo").write_text("")
    assert [os.WEXITSTATUS(keeper.result(attempt)["status"]) for attempt in (1, 2)] == [4, 5]
    assert is_dead(escaped)


def test_a_further_process_talks_over_a_socket_and_dies_with_the_job(keeper):
    keeper.start(1, "until [ -e gate ]; do sleep 0.01; done")
    with socket.create_server(str(keeper.root / "door"), family=socket.AF_UNIX) as door:
        keeper.send("join", 1, 77, keeper.launch("read word; echo $word$word; sleep 600", socket=door.getsockname()))
        with door.accept()[0] as channel:
            channel.sendall(b"can\n")
            assert channel.recv(100) == b"cancan\n"
            (keeper.root / "gate").touch()
            assert keeper.result(1)["status"] == 0
    assert keeper.hear("left", 77) == (signal.SIGKILL,)
    keeper.send("join", 1, 78, keeper.launch("true"))
    assert keeper.hear("left", 78) == (-1,)


def test_an_attempt_waits_for_a_process_that_lingers_until_it_is_stopped(keeper):
    keeper.start(1, "until [ -s guest ]; do sleep 0.01; done; exit 6")
    _, pid = keeper.hear("started", 1)
    keeper.send("join", 1, 77, keeper.launch("echo $$ > guest; sleep 600", lingers=True))
    until(lambda: is_dead(pid), "the job to end")
    assert not select.select([keeper.link], [], [], 0.2)[0]
    keeper.send("signal", 1, int(signal.SIGTERM))
    result = keeper.result(1)
    assert (os.WEXITSTATUS(result["status"]), "was_stopped" in result) == (6, False)
    assert is_dead(keeper.written("guest"))
