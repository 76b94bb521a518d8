"""Jobs that together are far larger than one message may be."""

from harness.pool import until


def test_large_jobs_can_be_listed_edited_and_removed_and_their_access_point_goes_on(pool):
    long = f'+Long = "{"x" * 900_000}"\nwhen_to_transfer_output = ON_EXIT_OR_EVICT\nshould_transfer_files = YES'
    cluster = pool.start().submit(f"executable = /bin/true\nlog = log\nhold = true\n{long}\nqueue 80")
    assert pool.lines("condor_q", cluster, "-af", "size(Long)") == ["900000"] * 80
    pool.run("condor_qedit", cluster, "Wide", f'"{"y" * 100_000}"')
    constraint = " || ".join(f"ProcId == {proc}" for proc in range(79, 3000))
    assert pool.lines("condor_q", "-constraint", constraint, "-af", "size(Wide)") == ["100000"]
    pool.run("condor_rm", cluster)
    until(lambda: pool.lines("condor_history", cluster, "-af", "size(Long)") == ["900000"] * 80, "the history")
    assert pool.events("log").count(9) == 80

    job = pool.submit("executable = /bin/true\nlog = later\nqueue")
    assert pool.finished(job, "ExitCode") == ["0"]
    until(lambda: 5 in pool.events("later"), "the termination event")


def test_jobs_that_are_slow_to_take_in_arrive_whole_and_in_order(pool):
    doubling = "".join(f"+A{n} = A{n + 1} + A{n + 1}\n" for n in range(12)) + "+A12 = 1\n"
    cluster = pool.start().submit(
        f"executable = /bin/true\nlog = log\nhold = true\n{doubling}+JobPrio = A0 + $(Process)\nqueue 10"
    )
    assert pool.lines("condor_q", cluster, "-af", "JobPrio") == [str(4096 + proc) for proc in range(10)]
    assert pool.events("log") == [0] * 10
