import pytest
from scheduler.bench import Bench, is_standby


def warmed(config="", **attributes):
    """One core, on which a job has just proved short. Returns the bench, the running match and those on standby."""
    bench = Bench(config)
    bench.machine(cpus=1, **attributes)
    bench.submit(20)
    (first,) = bench.settle()
    bench.now += 0.01
    bench.end(first)
    running, *standby = bench.settle()
    return bench, running, standby


def test_the_next_jobs_wait_behind_a_short_one_and_inherit_its_claim():
    bench, running, standby = warmed()
    assert [(match.job.id, is_standby(match), match.claim) for match in standby] == [
        ("1.2", True, running.claim),
        ("1.3", True, running.claim),
    ]
    bench.end(running)
    assert [match.job.id for match in bench.settle()] == ["1.4"]
    assert bench.scheduler.machines["m"].claim_ad(running.claim).string("JobId") == "1.2"
    assert bench.scheduler.submitter_ads(bench.now)[0].number("WeightedRunningJobs") == 1


def test_they_are_recalled_when_the_job_in_front_proves_long():
    bench, _, standby = warmed()
    bench.wait(0.9)
    assert bench.recalls == []
    bench.wait(0.2)
    assert [recall.match for recall in bench.recalls] == standby


def test_they_are_recalled_for_a_user_who_is_owed_the_slot():
    bench, running, standby = warmed("PRIORITY_HALFLIFE = 1")
    bench.submit(1, "bo")
    bench.settle()
    assert [recall.match for recall in bench.recalls] == standby
    bench.end(*standby, requeue=True)
    bench.end(running)
    assert bench.settle()[0].job.id == "2.0"


def test_they_are_recalled_for_a_more_urgent_job_but_not_for_a_later_one():
    bench, _, standby = warmed()
    bench.submit(1, RequestMemory=256)
    bench.settle()
    assert bench.recalls == []
    bench.submit(1, JobPrio=1)
    bench.settle()
    assert [recall.match for recall in bench.recalls] == standby


def test_no_job_waits_on_standby_ahead_of_an_earlier_one_of_another_shape():
    bench = Bench()
    bench.machine(cpus=1)
    bench.submit(9, each=lambda proc: {"RequestMemory": 256 if proc == 3 else 128})
    bench.end(*bench.settle())
    assert [match.job.id for match in bench.settle()] == ["1.1", "1.2"]


def test_a_claim_that_may_not_be_reused_gets_none():
    assert warmed(ClaimWorklife=0)[2] == []


@pytest.mark.parametrize(
    ("seconds", "config", "waiting"), [(0.01, "", 15), (0.5, "", 2), (0.001, "STANDBY_JOBS = 20", 20)]
)
def test_more_wait_behind_quicker_jobs_once_many_have_proved_quick(seconds, config, waiting):
    bench, depths = Bench(config), []
    bench.machine(cpus=1)
    bench.submit(200)
    for _ in range(60):
        bench.settle()
        depths.append(len(bench.running) - 1)
        bench.scheduler.ended(bench.running.pop(0), bench.now, seconds=seconds)
    assert max(depths[:5]) == 2
    assert depths[-1] == waiting
