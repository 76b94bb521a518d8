"""Whatever a job's attributes hold, its worker goes on, and the job can still be stopped."""

import marshal
import math
import re
from pathlib import Path

import msgspec
import pytest

import kuntur
from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.protocol.work import Start
from kuntur.slots.claim import Claim, SlotSpec
from kuntur.slots.machine import Machine
from kuntur.slots.node import Node
from kuntur.slots.run import CannotRun, Eviction, Exit, Measurement, Run
from kuntur.transfer.account import Account
from kuntur.transfer.plan import Plan
from kuntur.worker.ad_files import AdWriter
from kuntur.worker.launch import job_launch
from kuntur.worker.order import Order
from kuntur.worker.settings import Settings

SOURCES = [path for part in ("slots", "worker", "transfer") for path in Path(kuntur.__path__[0], part).glob("*.py")]
NAMES = sorted(
    {name for path in SOURCES for name in re.findall(r'"([A-Z][a-z]+[A-Z]\w+|Cmd|Iwd|In|Out|Err)"', path.read_text())}
    | {"Args", "Arguments", "Env", "Environment", "Grace"}
)
ODD = [1.7e308, -1.7e308, 2**63 - 1, -(2**63), -1, 0.5, True, "", "/", "é\n\t'\"=", "9" * 5000]
ODD += [(text,) for text in ("undefined", "error", "{1}", "[a = 1]", 'real("NaN")', 'real("INF")', '-real("INF")')]
CLAIM = Claim(1, 1, {"Cpus": 1, "Memory": 128})
SLOT = {"Requirements": True, "MachineMaxVacateTime": ("TARGET.Grace ?: 600",), "MaxJobRetirementTime": 100}
SETTINGS = Settings(Config.from_text(""), is_shared=True)
NOW = 1_000_000.0


class Effects:
    """It works out all that a real start would, and starts nothing."""

    def __init__(self, machine):
        self.machine = machine
        self.outcome = None

    def __getattr__(self, name):
        return lambda *_: None

    def spawn(self, run):
        start, account = Start(1, b"{}", {}, CLAIM, 60, "ticket", ""), Account(1, 1, (), "a")
        slot = self.machine.claim_ad(CLAIM)
        AdWriter().text(run.ad), AdWriter().text(slot)
        try:
            for uses_transfer in (True, False):
                plan = Plan(start, run.ad, "/scratch", account, uses_transfer)
                marshal.dumps(job_launch(Order(start, account, "/scratch", True), run.ad, plan, slot, SETTINGS))
        except KunturError as error:
            raise CannotRun(str(error), 6) from None

    def save(self, run):
        msgspec.msgpack.encode(run.status)

    def report_ended(self, run, outcome):
        self.outcome = outcome


def evict(name, value, mode):
    machine = Machine("m", [SlotSpec(1, SLOT, {"Cpus": 2, "Memory": 256}, is_partitionable=True)], NOW)
    node = Node(machine, effects := Effects(machine))
    node.offer(Run(1, ClassAd.from_wire({"Cmd": "/bin/true", "Iwd": "/", name: value}), CLAIM), True, NOW)
    node.started(1, NOW)
    node.measured({1: Measurement(1.0, peak=2**20)}, NOW + 5)
    node.disk_measured(1, 10, NOW + 5)
    node.stop(1, Eviction(mode, "Make room."), NOW + 5)
    for _ in range(2):
        if (wake := node.next_wake) not in (None, math.inf):
            assert not math.isnan(wake), name
            node.wake(wake)
    node.exited(1, Exit(NOW + 6, 9, was_stopped=True), NOW + 6)
    return effects.outcome


@pytest.mark.parametrize("value", ODD, ids=lambda value: ascii(value)[:20])
def test_no_odd_value_crashes_a_worker_or_keeps_a_job_from_being_stopped(value):
    for name in NAMES:
        for mode in ("retire", "hold", "remove"):
            assert evict(name, value, mode).kind in ("evicted", "failed"), name
