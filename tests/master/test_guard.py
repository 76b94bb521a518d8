"""`condor_master -guard`, as the systemd units run it."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from harness.machine import MANAGER_ONLY
from harness.pool import PATIENCE, until
from harness.steps import alive

pytestmark = pytest.mark.pool


def guard_says(machine, text):
    until(lambda: text in (machine.root / "master.out").read_text(), f"the guard to say {text!r}")


def test_a_crashed_master_is_started_again_even_if_its_config_is_broken_for_a_while(machine):
    first = machine.start(MANAGER_ONLY, "-guard").facts().pid
    machine.configure("this is no setting")
    os.kill(first, signal.SIGKILL)
    guard_says(machine, "The master was killed by signal 9")
    guard_says(machine, "The master exited with status 1")
    machine.configure(MANAGER_ONLY)
    assert until(machine.facts, "a new master").pid != first


def test_signals_reach_the_master_and_the_guard_ends_with_it(machine):
    master = machine.start(MANAGER_ONLY, "-guard").facts().pid
    machine.configure(MANAGER_ONLY + "PRIORITY_HALFLIVE = 1")
    machine.master.send_signal(signal.SIGHUP)
    until(lambda: "PRIORITY_HALFLIVE" in machine.log("MasterLog"), "the reconfig")
    machine.master.send_signal(signal.SIGTERM)
    assert machine.master.wait(PATIENCE) == 0
    assert "Stopping the manager: graceful" in machine.log("MasterLog")
    assert not alive(master)


def test_a_stop_that_comes_between_two_masters_is_carried_out_by_the_second(machine):
    os.kill(machine.start(MANAGER_ONLY, "-guard").facts().pid, signal.SIGKILL)
    guard_says(machine, "starts again")
    machine.master.send_signal(signal.SIGQUIT)
    assert machine.master.wait(PATIENCE) == 0
    assert "The master has stopped" in machine.log("MasterLog")


def test_a_master_that_is_turned_off_stays_off(machine):
    machine.start(MANAGER_ONLY, "-guard").run("condor_off", "-master")
    assert machine.master.wait(PATIENCE) == 0


def test_a_first_start_that_is_refused_ends_the_guard_with_the_reason(machine):
    machine.configure("this is no setting")
    said = machine.fails("condor_master", "-guard")
    machine.configure("")
    assert "line 8" in said


def test_a_restart_that_is_refused_is_tried_again_however_soon_it_comes(machine):
    machine.start(MANAGER_ONLY, "-guard")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        machine.configure(MANAGER_ONLY + f"COLLECTOR_HOST = 127.0.0.1:{taken.getsockname()[1]}")
        machine.run("condor_restart", check=False)
        guard_says(machine, "The master exited with status 1. It starts again")
    until(machine.facts, "a new master")


def test_a_stop_that_no_master_can_carry_out_says_that_jobs_may_be_left(machine):
    first = machine.start(MANAGER_ONLY, "-guard").facts().pid
    machine.configure("this is no setting")
    os.kill(first, signal.SIGKILL)
    guard_says(machine, "starts again")
    machine.master.send_signal(signal.SIGQUIT)
    assert machine.master.wait(PATIENCE) == 1
    guard_says(machine, "go on until their leases end")


def test_the_guard_outlasts_a_missing_program_and_the_reader_of_its_messages(tmp_path):
    master = tmp_path / "master"
    master.write_text('#!/bin/sh\nmv "$0" "$0.gone"; kill -USR1 $KUNTUR_GUARD_PID; kill -9 $$\n')
    master.chmod(0o755)
    program = f"""
import signal
from kuntur.master.guard import Guard
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
print(Guard([{str(master)!r}]).run(), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as guard:
        try:
            assert any(b"Cannot run the master" in line for line in guard.stderr)
            guard.stderr.close()
            (tmp_path / "master.gone").rename(master)
            until(lambda: not master.exists(), "the second run")
            master.symlink_to("/bin/true")
            assert guard.stdout.readline() == b"0\n"
        finally:
            guard.kill()
