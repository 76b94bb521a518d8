"""max_idle and max_materialize, as users and their scripts meet them."""

import os
import signal
import sys

import htcondor2
import pytest
from harness.pool import USER_B, until
from harness.steps import daemons, submit_dag

STUCK = "executable = /bin/true\nrequirements = false\nlog = late.log\n"
QUICK = "executable = /bin/true\nlog = late.log\nmax_materialize = 1\n"
Type = htcondor2.JobEventType


def lists(pool, cluster, procs):
    until(lambda: pool.queued(cluster, "ProcId") == list(map(str, procs)), f"the queue to have {procs}")


def test_a_factory_is_listed_steered_and_removed_across_a_crash(pool):
    cluster = pool.start().submit(STUCK + "max_idle = 2\nqueue 10")
    assert pool.queued(cluster, "ProcId") == ["0", "1"]
    pool.run("condor_rm", f"{cluster}.0")
    lists(pool, cluster, [1, 2])
    assert f" 1 _ 2 10 {cluster}.1-2" in " ".join(pool.out("condor_q").split())
    why = " ".join(pool.out("kuntur", "why", f"{cluster}.7").split())
    assert "has not materialised" in why and "max_idle allows 2 idle or held: 2 are idle, and 0 held." in why
    assert "Wait, or raise JobMaterializeMaxIdle with" in why and "max_materialize" not in why
    assert "Materialised." in pool.out("kuntur", "why", f"{cluster}.2")
    assert "is for jobs" in pool.run("condor_q", "-factory", "-analyze", check=False).stderr

    assert pool.run("condor_rm", cluster, user=USER_B, check=False).returncode == 1
    pool.run("condor_hold", cluster)
    pool.run("condor_rm", f"{cluster}.1", f"{cluster}.2")
    os.kill(daemons(pool)["manager"], signal.SIGKILL)
    heading, row = until(lambda: pool.run("condor_q", "-factory", check=False).stdout, "the manager").splitlines()[-2:]
    assert heading.split()[3:] == ["LIMIT", "PRESNT", "RUN", "IDLE", "HOLD", "NEXTID", "MODE", "DIGEST"]
    assert row.split()[4:] == ["10", "0", "0", "0", "0", "3", "Held"]
    for job in ([], [cluster], [f"{cluster}.7"]):
        assert pool.run("condor_wait", "-wait", "1", "late.log", *job, check=False).stdout == "Time expired.\n"

    pool.run("condor_qedit", cluster, "JobMaterializeMaxIdle=3", "Colour=7")
    pool.run("condor_release", cluster)
    lists(pool, cluster, [3, 4, 5])
    assert pool.queued(cluster, "Colour") == ["7"] * 3
    pool.run("condor_rm", cluster)
    assert pool.out("condor_wait", "late.log", f"{cluster}.7") == "All jobs done."
    assert pool.finished(cluster, "ProcId") == list("012345")
    events = [each for each in htcondor2.JobEventLog(str(pool.work / "late.log")).events(0) if each.proc == -1]
    kinds = [Type.CLUSTER_SUBMIT, Type.FACTORY_PAUSED, Type.FACTORY_RESUMED, Type.CLUSTER_REMOVE]
    assert [each.type for each in events] == kinds
    assert (events[1]["PauseCode"], events[3]["NextProcId"], events[3]["Completion"]) == (1, 6, 0)


@pytest.mark.parametrize("more", ["", "log_xml = true"])
def test_the_log_is_waited_on_until_the_cluster_is_complete(pool, more):
    cluster = pool.start().submit(f"{QUICK}{more}\nqueue 6")
    assert pool.out("condor_wait", "late.log") == "All jobs done."
    first, *_, last = htcondor2.JobEventLog(str(pool.work / "late.log")).events(0)
    assert (first.type, last.type, last["NextProcId"], last["Completion"]) == (35, 36, 6, 1)
    assert len(pool.finished(cluster, "JobMaterializeDate")) == 6


def test_acting_on_a_job_that_is_still_to_come_says_so(pool):
    cluster = pool.start().submit(STUCK + "max_idle = 2\nqueue 10")
    assert pool.run("condor_rm", f"{cluster}.7", f"{cluster}.8", check=False).stderr.splitlines() == [
        f"Job {cluster}.7 not found",
        f"Job {cluster}.8 not found",
        f"The jobs from {cluster}.2 on have yet to materialise. Name each once it has, or name the whole cluster, 1.",
    ]
    assert pool.run("condor_hold", f"{cluster}.10", check=False).stderr == f"Job {cluster}.10 not found\n"


@pytest.mark.parametrize("command", ["max_idle = -1", "max_materialize = 0"])
def test_a_limit_that_is_none_gets_a_warning(pool, command):
    pool.start().write("late.sub", f"{STUCK}{command}\nqueue 3")
    assert f"{command} sets no limit." in pool.run("condor_submit", "late.sub").stderr
    lists(pool, "1", [0, 1, 2])


def test_the_flag_makes_a_factory_with_no_limit(pool):
    pool.start().submit(STUCK + "queue 3", "-factory")
    assert pool.lines("condor_q", "-factory", "-af", "JobMaterializeLimit", "JobsPresent") == ["3 3"]


def test_each_way_of_waiting_waits_for_the_whole_cluster(pool):
    pool.start().write("late.sub", QUICK + "queue 8")
    assert pool.lines("kuntur", "run", "late.sub")[-1] == "All 8 job(s) succeeded."
    cluster = pool.submit(QUICK.replace("true", "sleep") + "arguments = 0.5\nqueue 6")
    assert "6 jobs; 6 completed\n" in pool.out("condor_watch_q", "-clusters", cluster, "-exit", "all,done")
    script = "import kuntur, pathlib; p = kuntur.Pool(); print(len(p.wait(p.submit(pathlib.Path('late.sub')))))"
    assert pool.out(sys.executable, "-c", script) == "8"


def test_kuntur_run_returns_when_held_jobs_fill_the_window(pool):
    pool.start().write("late.sub", QUICK + "hold = true\nqueue 8")
    assert "7 job(s) have not materialised." in pool.run("kuntur", "run", "late.sub", check=False).stdout


def test_a_job_behind_held_ones_is_told_to_release_them(pool):
    cluster = pool.start().submit(STUCK + "hold = true\nmax_materialize = 3\nqueue 8")
    why = " ".join(pool.out("kuntur", "why", f"{cluster}.7").split())
    assert "max_materialize allows 3 in the queue, which has 3." in why
    assert f"with condor_release {cluster}, or raise JobMaterializeLimit with" in why


def test_a_node_ends_with_its_last_job_or_with_its_factory(pool):
    pool.start("DAGMAN_CHECK_QUEUE_INTERVAL = 1")
    pool.write("slow.sub", QUICK.replace("true", "sleep") + "arguments = 1\nqueue 4")
    pool.write("bad.sub", QUICK.replace("true", "false") + "queue 500")
    pool.write("two.dag", "JOB A slow.sub\nJOB B bad.sub\nPARENT A CHILD B\n")
    dag = submit_dag(pool, "two.dag")
    assert pool.finished(dag, "ExitCode", "DAG_NodesDone", "DAG_NodesFailed") == ["1 1 1"]
    ended = pool.lines("condor_history", "-constraint", f"DAGManJobId == {dag}", "-af", "DAGNodeName")
    assert ended.count("A") == 4
    assert 0 < ended.count("B") < 500


def test_removing_a_dag_ends_the_factories_of_its_nodes(pool):
    pool.start().write("stuck.sub", STUCK + "max_idle = 2\nqueue 50")
    pool.write("one.dag", "JOB A stuck.sub\n")
    dag = submit_dag(pool, "one.dag")
    (node,) = until(lambda: pool.lines("condor_q", "-factory", "-af", "ClusterId"), "the node's factory")
    pool.run("condor_rm", dag)
    assert pool.finished(node, "ProcId") == ["0", "1"]
    assert not pool.lines("condor_q", "-factory", "-af", "ClusterId")
