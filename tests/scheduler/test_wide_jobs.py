import pytest
from scheduler.bench import Bench


def draining(config="", **narrow):
    """Four cores, of which ana's stream holds three, and one is reserved for bo's job of four."""
    bench = Bench(config)
    bench.machine(cpus=4)
    bench.submit(50, "ana", **narrow)
    bench.settle()
    (wide,) = bench.submit(1, "bo", RequestCpus=4)
    for _ in range(2):
        bench.wait(20)
        bench.end(bench.running[-1])
        bench.settle()
    return bench, wide


def test_a_wide_job_that_keeps_being_overtaken_gets_the_cores_as_they_come_free():
    bench, wide = draining()
    while len(bench.running) > 1:
        bench.end(bench.running[0])
        assert bench.wait(5) == []
    bench.end(bench.running[0])
    assert [match.job for match in bench.settle()] == [wide]


def test_only_a_job_whose_declared_duration_fits_is_backfilled():
    bench, _ = draining(AllowedExecuteDuration=1000)
    (
        bench.submit(1, "cy", AllowedExecuteDuration=990),
        bench.submit(1, "cy"),
        bench.submit(1, "cy", AllowedJobDuration=900),
    )
    assert [match.job.id for match in bench.settle()] == ["5.0"]


def test_the_reservation_ends_when_its_job_is_removed():
    bench, wide = draining()
    bench.scheduler.job_withdrawn(wide)
    bench.settle()
    assert len(bench.wait(1)) == 1


def test_the_reservation_ends_when_the_machine_would_no_longer_take_its_job():
    bench, _ = draining()
    bench.machine(cpus=4, Start="TARGET.RequestCpus == 1")
    bench.settle()
    bench.wait(1)
    assert bench.cores() == {"ana": 4}


@pytest.mark.parametrize(
    "config",
    [
        "RESERVATION_DELAY = -1",
        "DEFRAG_REQUIREMENTS = TotalCpuBusy > 100",
        "DEFRAG_MAX_CONCURRENT_DRAINING = 0",
        "DEFRAG_DRAINING_MACHINES_PER_HOUR = 0",
        "DEFRAG_MAX_WHOLE_MACHINES = 1\nDEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 1",
    ],
)
def test_a_site_can_forbid_it(config):
    assert draining(config)[0].cores() == {"ana": 4}


def test_a_job_that_no_machine_could_run_reserves_nothing():
    bench = Bench("RESERVATION_DELAY = 0")
    bench.machine(cpus=4)
    bench.submit(1, "bo", RequestCpus=5), bench.submit(9, "zoe")
    assert len(bench.settle()) == 4


def test_memory_is_reserved_as_cores_are_even_against_the_users_own_later_jobs():
    bench = Bench("RESERVATION_DELAY = 0")
    bench.machine(cpus=8, memory=4096)
    bench.submit(1, RequestMemory=2048)
    bench.settle()
    bench.submit(1, RequestMemory=3072), bench.submit(1, RequestMemory=128)
    assert bench.settle() == []
    bench.end(*bench.running)
    assert [match.job.id for match in bench.settle()] == ["2.0", "3.0"]


def test_a_sites_rank_chooses_the_machine_that_drains():
    bench = Bench('STANDBY_JOBS = 0\nRESERVATION_DELAY = 0\nDEFRAG_RANK = Machine == "b"')
    bench.machine("a", cpus=2), bench.machine("b", cpus=2)
    bench.submit(9, "zoe")
    bench.settle()
    bench.submit(1, "bo", RequestCpus=2)
    started = []
    for match in list(bench.running):
        bench.end(match)
        started += bench.wait(5)
    assert [(match.job.id, match.machine) for match in started] == [("1.4", "a"), ("1.5", "a"), ("2.0", "b")]
