"""`condor_master -guard`, as the systemd units run it."""

import os
import signal

import pytest
from harness.machine import MANAGER_ONLY, Machine
from harness.pool import PATIENCE, until
from harness.steps import alive

pytestmark = pytest.mark.pool


@pytest.fixture
def machine():
    with Machine() as machine:
        yield machine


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
