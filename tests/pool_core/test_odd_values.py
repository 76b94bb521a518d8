"""Whatever a user puts in a job's attributes, the core goes on, and what it stores and sends can be read again."""

import random
import re
from pathlib import Path

import pytest
from harness.virtual import VirtualPool, expr

import kuntur
from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.queue.attributes import FIXED

SOURCES = [
    path for core in ("queue", "pool", "scheduler", "slots") for path in Path(kuntur.__path__[0], core).glob("*.py")
]
NAMES = sorted(
    {name for path in SOURCES for name in re.findall(r'"([A-Z][a-z]+[A-Z]\w+|Rank|Iwd)"', path.read_text())}
    | {"RequestCpus", "RequestMemory", "RequestDisk", "CpusUsage", "PeriodicHoldReason", "OnExitHoldReason"}
)
EDITABLE = [name for name in NAMES if name.lower() not in FIXED]
ODD = [1e300, -1e300, 1.7e308, 2**63 - 1, -(2**63), -1, 0, 0.5, True, "", "é\n\t$$(", "x" * 5000]
ODD += [(text,) for text in ("undefined", "error", "{1, {2}}", "[a = 1]", 'real("NaN")', 'real("INF")', "-1e300 * 2")]


@pytest.fixture
def virtual():
    return VirtualPool()


def live_through(virtual, **attributes):
    """Run, evict, hold, release, edit and finish a job, with a restart between the steps."""
    virtual.join(cpus=2)
    cluster = virtual.submit(2, **attributes)
    for kind in ("evicted", "failed", "exited", "exited"):
        for start in virtual.starts(1):
            virtual.execute(start)
            virtual.core.reports.progress("w", start.attempt.id, {"ResidentSetSize": 5000}, {}, virtual.now)
            for is_paused in (True, False):
                virtual.core.reports.paused("w", start.attempt.id, is_paused, virtual.now, virtual.now)
            virtual.end(start, kind, usage={"RemoteUserCpu": 1.0})
        if job := virtual.job(cluster):
            virtual.core.actions.hold(job, "why not", 1, 0, virtual.now)
            virtual.core.actions.edit(job, attributes, "alice", virtual.now)
            virtual.core.actions.release(job, "go on", virtual.now)
        virtual.settle()
        virtual.core.scheduler.save(virtual.now)
        virtual.settle()
        virtual.restart()
        virtual.join(cpus=2)
    for ad in virtual.history().values():
        ClassAd.from_wire(ad)


@pytest.mark.parametrize("value", ODD, ids=lambda value: ascii(value)[:20])
def test_no_odd_value_stops_the_core_or_spoils_its_store(value):
    drawn = random.Random(ascii(value))
    names = drawn.sample(EDITABLE, len(EDITABLE))
    for first in range(0, len(names), 8):
        virtual = VirtualPool()
        live_through(virtual, **dict.fromkeys(names[first : first + 8], value))
        assert virtual.job(1) or (1, 0) in virtual.history() or virtual.core.queue.factories


@pytest.mark.parametrize("universe", [0, 99, 2**40, "5", 5.0, expr("time() > 5 ? 12 : 5")])
def test_a_universe_is_one_of_the_known_numbers(virtual, universe):
    with pytest.raises(KunturError, match="JobUniverse"):
        virtual.submit(JobUniverse=universe)


def test_a_count_of_holds_too_long_to_print_starts_afresh(virtual):
    cluster = virtual.submit(NumHoldsByReason=("[UserRequest=2;a={" + '"123456789",' * 85_000 + "1}]",))
    virtual.core.actions.hold(virtual.job(cluster), "why not", 1, 0, virtual.now)
    virtual.settle()
    assert virtual.job(cluster).ad.evaluate("NumHoldsByReason").items() == [("UserRequest", 3)]


def test_an_on_evict_transform_cannot_grow_a_job_past_the_limits(virtual):
    body = "\x1e".join(f"EVALSET A{n} Long" for n in range(9))
    cluster, start = virtual.run_one(Long="x" * 600_000, TransformOnEvict="grow", TransformBody_grow=body)
    virtual.end(start, "failed", reason="No memory.", code=34)
    virtual.settle()
    ad = virtual.job(cluster).ad
    assert ad.string("HoldReason") == "No memory."
    assert "grow was not applied" in ad.string("KunturTimeline")


def test_match_macros_cannot_grow_a_job_past_the_limit(virtual):
    virtual.join()
    cluster = virtual.submit(Long="x" * 500_000, Args="$$([Long])" * 50_000, Env="$$([" * 200_000)
    assert virtual.starts() == []
    assert "past the limit" in virtual.job(cluster).ad.string("HoldReason")


def test_a_job_remembers_a_bounded_number_of_well_named_slot_attributes(virtual):
    names = "a-b Machine " + " ".join(f"n{number}" for number in range(100_000))
    cluster, _ = virtual.run_one(JobMachineAttrs=names, JobMachineAttrsHistoryLength=100)
    ad = virtual.job(cluster).ad
    assert ad.string("MachineAttrMachine0") == "w"
    assert "MachineAttra-b0" not in ad
    assert len(ad) < 200


def test_a_policys_reason_is_cut_short(virtual):
    cluster = virtual.submit(PeriodicHold=True, PeriodicHoldReason="x" * 900_000)
    virtual.settle()
    assert len(virtual.job(cluster).ad.string("HoldReason")) == 4000


def test_an_accounts_name_is_short_enough_for_any_store(virtual):
    virtual.run_one(AccountingGroup="a." * 400_000)
    assert [len(name) for name in virtual.core.scheduler.state.accountant.accounts] == [255 + len("@example.org")]


def test_a_job_with_countless_concurrency_limits_waits(virtual):
    virtual.join()
    virtual.submit(ConcurrencyLimits=" ".join(f"n{number}" for number in range(100_000)))
    assert virtual.starts() == []
