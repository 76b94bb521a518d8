import tracemalloc

import pytest
from scheduler.bench import FITS, Bench

from kuntur.classad import Expr
from kuntur.classad.limits import MAX_STEPS
from kuntur.classad.meter import METER


def machines(matches):
    return "".join(match.machine for match in matches)


@pytest.fixture
def evaluations(monkeypatch):
    counted, evaluate = [], Expr.evaluate_counting
    monkeypatch.setattr(Expr, "evaluate_counting", lambda *given: counted.append(1) or evaluate(*given))
    return counted


@pytest.mark.parametrize(("rank", "order"), [("TotalCpuBusy", "aaabbb"), ("-TotalCpuBusy", "ababab")])
def test_a_rank_on_busy_cores_fills_depth_first_or_breadth_first_exactly(rank, order):
    bench = Bench(f"NEGOTIATOR_PRE_JOB_RANK = {rank}")
    bench.machine("a", cpus=1, static=3), bench.machine("b", cpus=1, static=3)
    bench.submit(6)
    assert machines(bench.settle()) == order


def test_the_jobs_rank_overrides_best_fit_which_breaks_ties():
    bench = Bench()
    bench.machine("a", cpus=16), bench.machine("b", cpus=2)
    bench.submit(1), bench.submit(1, Rank="TARGET.Cpus")
    assert machines(bench.settle()) == "ba"


def test_a_change_to_an_attribute_that_a_job_reads_wakes_it():
    bench = Bench()
    bench.machine(Healthy=False, Start="Healthy")
    bench.submit()
    assert bench.settle() == []
    bench.scheduler.machine_changed("m", 0, {"Unread": 1}, bench.now)
    assert bench.scheduler.next_wake is None
    bench.scheduler.machine_changed("m", 0, {"Healthy": True}, bench.now)
    assert len(bench.settle()) == 1


def test_a_machine_that_reads_a_new_attribute_tells_apart_jobs_that_looked_alike():
    bench = Bench()
    bench.machine("a", Start=False)
    bench.submit(6, each=lambda proc: {"Colour": proc % 3})
    bench.settle()
    bench.machine("b", Start="TARGET.Colour == 1")
    assert [match.job.id for match in bench.settle()] == ["1.1", "1.4"]


def test_an_expression_that_builds_its_own_references_sees_every_attribute():
    bench = Bench()
    bench.machine(Start='eval(strcat("TARGET.", "Proc", "Id")) == 2')
    bench.submit(4)
    assert [match.job.id for match in bench.settle()] == ["1.2"]


def test_a_requirement_on_the_clock_wakes_the_scheduler():
    bench = Bench()
    bench.machine()
    bench.submit(Requirements=f"time() >= {int(bench.now) + 5}")
    assert bench.settle() == []
    assert bench.scheduler.next_wake <= bench.now + 2
    assert len(bench.wait(5)) == 1


def test_a_slot_that_declines_a_job_is_asked_again_ever_more_slowly():
    bench = Bench()
    bench.machine()
    bench.submit()
    (match,) = bench.settle()
    for pause in (0.25, 0.5, 1):
        bench.end(match, requeue=True, declined="START is false.")
        assert bench.wait(pause * 0.9) == []
        (match,) = bench.wait(pause * 0.2)


def test_a_closed_machine_gets_nothing_even_after_it_joins_again():
    bench = Bench()
    bench.scheduler.close_machine("m", "Every job fails there.", bench.now)
    bench.machine()
    bench.submit()
    assert bench.settle() == []
    bench.scheduler.close_machine("m", "", bench.now)
    assert len(bench.settle()) == 1


def test_a_large_cluster_costs_a_few_bytes_a_job():
    bench = Bench()
    bench.machine(Start=False)
    jobs = bench.jobs(50_000, each=lambda proc: {"Args": proc})
    tracemalloc.start()
    bench.scheduler.jobs_idle(jobs, bench.now)
    bench.settle()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept / len(jobs) < 24


def test_an_index_spares_setting_each_shape_against_each_slot(evaluations):
    bench = Bench()
    bench.machine(cpus=1, static=300)
    requirements = f"TARGET.SlotID * 2 == MY.Wanted * 2 && {FITS}"
    bench.submit(501, each=lambda proc: {"Wanted": 7 if proc == 500 else 1000 + proc}, Requirements=requirements)
    (match,) = bench.settle()
    assert (match.job.id, match.claim.slot) == ("1.500", 7)
    assert len(evaluations) < 4 * (300 + 501)


def test_jobs_that_fit_nowhere_cost_nothing_while_others_come_and_go(evaluations):
    bench = Bench("STANDBY_JOBS = 0")
    bench.machine(cpus=2)
    bench.submit(200, each=lambda proc: {"RequestMemory": 10_000 + proc})
    bench.submit(100)
    bench.settle()
    for turn in range(50):
        if turn == 5:
            evaluations.clear()
        bench.end(bench.running[0])
        assert len(bench.settle()) == 1
    assert evaluations == []


def test_a_costly_expression_takes_one_slice_and_then_lets_others_by():
    bench = Bench()
    bench.machine(cpus=1, static=50)
    doubling = {f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(40)}
    bench.submit(1, "ana", Requirements="A0 > 0", A40="TARGET.SlotID + random(2)", **doubling)
    bench.submit(1, "bo")
    decisions = bench.scheduler.decide(bench.now) + bench.scheduler.decide(bench.now)
    assert [match.job.id for match in decisions] == ["2.0"]
    assert bench.scheduler.next_wake > bench.now


@pytest.mark.parametrize(
    "costly",
    [
        {"RequestMemory": "isError(A0) ? 1e9 : 1"},
        {"RequestCpus": "isError(A0) ? 1 : 2", "ConcurrencyLimits": 'strcat("none")'},
        {"AccountingGroup": "A0", "each": lambda proc: {"RequestDisk": proc}},
        {"JobUniverse": 11, "MinHosts": 30, "Requirements": "isError(A0)"},
        {"JobUniverse": 11, "MinHosts": 30, "Scheduler": "A0"},
    ],
    ids=["request", "offer", "account", "gang", "eligibility"],
)
def test_no_attribute_of_a_job_makes_one_slice_cost_an_evaluation_for_each_slot_or_job(costly):
    bench = Bench("NONE_LIMIT = 0")
    bench.machine(cpus=1, static=30)
    doubling = {f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(40)} | {"A40": "TARGET.SlotID ?: random(2)"}
    bench.submit(30 if "each" in costly else 1, **{"Requirements": True, **doubling, **costly})
    bench.submit(1, "bo")
    before = METER.steps
    decisions = bench.scheduler.decide(bench.now)
    assert METER.steps - before < 10 * MAX_STEPS
    decisions += bench.scheduler.decide(bench.now)
    assert "2.0" in [match.job.id for match in decisions]


@pytest.mark.parametrize("clock", ["true", "time() > 0"])
def test_jobs_that_each_read_another_attribute_neither_slow_a_start_nor_miss_their_machine(clock):
    bench = Bench("STANDBY_JOBS = 0")
    bench.machine("a", cpus=2, HasSet1=False)
    bench.submit(1500, each=lambda proc: {"Requirements": f"TARGET.HasSet{proc} && {clock} && {FITS}"})
    bench.submit(3)
    assert machines(bench.settle()) == "aa"
    bench.end(bench.running[0])
    assert [match.job.id for match in bench.scheduler.decide(bench.now)] == ["2.2"]
    bench.machine("b", HasSet700=True), bench.machine("c", HasSet1400=True), bench.machine("d")
    assert [(match.job.id, match.machine) for match in bench.settle()] == [("1.700", "b"), ("1.1400", "c")]
