"""Parallel jobs."""

from harness.pool import IDLE, RUNNING, until
from harness.steps import DEDICATED, slots, static, submit_dag


def write_steps(pool):
    """Write `step.sub`, whose job adds $(word) to `trace` and fails while `$(word).broken` exists."""
    pool.write(
        "step.sh",
        f"""
        #!/bin/sh
        echo "$*" >> {pool.work}/trace
        [ ! -e "{pool.work}/$1.broken" ]
    """,
    )
    pool.write("step.sub", "executable = step.sh\narguments = $(word)\nqueue\n")


def write_waiter(pool):
    """Write `wait.sub`, whose job runs until the test writes the file `gate`."""
    pool.write("wait.sh", f"#!/bin/sh\nuntil [ -e {pool.work}/gate ] || [ ! -d {pool.work} ]; do sleep 0.1; done\n")
    pool.write("wait.sub", "executable = wait.sh\nqueue\n")


def trace(pool):
    return pool.read("trace").splitlines()


def test_the_nodes_of_a_parallel_job_run_together_and_know_their_number(pool):
    pool.write(
        "rank.sh",
        f"""
        #!/bin/sh
        echo "$1 $_CONDOR_PROCNO $_CONDOR_NPROCS"
        cd {pool.work} && touch here.$1
        until [ -e here.0 -a -e here.1 -a -e here.2 ] || [ ! -d {pool.work} ]; do sleep 0.1; done
    """,
    )
    job = pool.start(DEDICATED).submit("""
        universe = parallel
        executable = rank.sh
        arguments = $(NODE)
        output = out.$(NODE)
        machine_count = 3
        +ParallelShutdownPolicy = "WAIT_FOR_ALL"
        queue
    """)
    assert pool.finished(job, "ProcId", "ExitCode") == ["0 0"]
    assert [pool.read(f"out.{node}") for node in range(3)] == ["0 0 3\n", "1 1 3\n", "2 2 3\n"]


def test_no_node_of_a_parallel_job_starts_until_there_is_room_for_all(pool):
    write_steps(pool)
    write_waiter(pool)
    blocker = pool.start(DEDICATED).submit("executable = wait.sh\nrequest_memory = 1536\nqueue")
    pool.reaches(blocker, RUNNING)
    job = pool.submit("""
        universe = parallel
        executable = step.sh
        arguments = node $(NODE)
        machine_count = 2
        request_memory = 1536
        +ParallelShutdownPolicy = "WAIT_FOR_ALL"
        queue
    """)
    small = pool.submit("executable = step.sh\narguments = small\nrequest_memory = 128\nqueue")
    assert pool.finished(small, "ExitCode") == ["0"]
    assert (pool.queued(job, "JobStatus"), trace(pool)) == ([IDLE], ["small"])
    pool.write("gate", "")
    assert pool.finished(job, "ExitCode") == ["0"]
    assert sorted(trace(pool)) == ["node 0", "node 1", "small"]


def test_workflow_condor_q_shows_every_node_of_a_parallel_job_in_the_tree_of_its_dag(pool):
    pool.write("mpi.sub", "universe = parallel\nexecutable = /bin/sleep\narguments = 600\nmachine_count = 3\nqueue\n")
    pool.write("one.dag", "JOB Solve mpi.sub\n")
    submit_dag(pool.start(static(4)), "one.dag")

    def tree():
        shown = pool.lines("condor_q", "-parallel", "-dag", "-run")
        return [row.split() for row in shown if "|-" in row]

    until(lambda: len(tree()) == 3, "three nodes to show")
    rows = tree()
    assert [row[1] for row in rows] == ["|-Solve", "|-subproc1", "|-subproc2"]
    assert {row[0] for row in rows} == {"2.0"}
    assert sorted(row[-1] for row in rows) == slots(pool, "Name", where='State == "Claimed"')


def test_workflow_condor_run_parallel_prints_the_output_of_each_node_in_order(pool):
    lines = pool.start().lines("condor_run", "-parallel", "3", "echo $_CONDOR_PROCNO of $_CONDOR_NPROCS")
    assert lines == ["0 of 3", "1 of 3", "2 of 3"]
