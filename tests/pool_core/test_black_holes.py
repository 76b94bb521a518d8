"""A machine that fails every job is closed; a job that fails everywhere is not excused."""

from harness.virtual import VirtualPool

from kuntur.eventlog.event import TERMINATED


def play(virtual, exit_code_of, seconds=60):
    """Each job ends at the step after it starts, with the code that `exit_code_of` gives for its order."""
    starts = []
    for _ in range(seconds * 10):
        for start in starts:
            virtual.end(start, exit_code=exit_code_of(start))
        starts = virtual.starts(0.1)
        for start in starts:
            virtual.execute(start)


def two_machines(jobs):
    virtual = VirtualPool("BLACK_HOLE_CLOSED_SECONDS = 100")
    virtual.join("good")
    virtual.join("hole")
    virtual.submit(jobs, JobLeaseDuration=10**6)
    return virtual


def closed_reason(virtual):
    return next(virtual.core.scheduler.machines["hole"].ads()).string("ClosedReason")


def test_its_victims_run_again_at_no_cost_and_it_reopens_later():
    virtual = two_machines(40)
    play(virtual, lambda start: 127 if start.worker == "hole" else 0)
    assert [(ad["ExitCode"], ad["NumJobCompletions"]) for ad in virtual.history().values()] == [(0, 1)] * 40
    assert [event.code for event in virtual.events].count(TERMINATED) == 40
    assert "jobs in a row failed" in closed_reason(virtual)
    virtual.restart()
    virtual.join("hole")
    assert "jobs in a row failed" in closed_reason(virtual)
    virtual.settle(100)
    assert closed_reason(virtual) == ""


def test_jobs_that_fail_on_both_machines_run_once_and_close_neither():
    virtual = two_machines(40)
    play(virtual, lambda start: start.attempt.proc % 3)
    assert [(ad["ExitCode"], ad["NumJobStarts"]) for _, ad in sorted(virtual.history().items())] == [
        (n % 3, 1) for n in range(40)
    ]
    assert closed_reason(virtual) == ""


def test_a_failure_in_doubt_counts_after_a_restart():
    virtual = two_machines(2)
    good, hole = sorted(virtual.starts(), key=lambda start: start.worker)
    virtual.end(good)
    virtual.end(hole, exit_code=9)
    virtual.settle()
    assert len(virtual.history()) == 1
    virtual.restart()
    virtual.settle()
    assert sorted(ad["ExitCode"] for ad in virtual.history().values()) == [0, 9]


def test_one_users_jobs_cannot_close_more_than_half_of_the_pool():
    virtual = VirtualPool()
    for name in "abcd":
        virtual.join(name)
    for victim in "abc":
        virtual.submit(60, JobLeaseDuration=10**6)
        play(virtual, lambda start, victim=victim: int(start.worker == victim), 20)
    assert list(virtual.core.records("black_hole")) == ["a", "b"]
