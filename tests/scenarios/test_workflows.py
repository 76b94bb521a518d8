"""DAGs, on a real pool."""

import json
import os
import random
import re
import signal
import time
from pathlib import Path

from harness.pool import HELD, REMOVED, USER_A, until
from harness.steps import alive, submit_dag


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


def running_nodes(pool, dag):
    return sorted(pool.lines("condor_q", "-constraint", f"DAGManJobId == {dag} && JobStatus == 2", "-af", "ClusterId"))


def trace(pool):
    return pool.read("trace").splitlines()


def test_a_diamond_dag_runs_parents_before_children_and_hands_each_node_its_vars(pool):
    write_steps(pool)
    pool.write(
        "diamond.dag",
        """
        JOB Bottom step.sub
        JOB Left step.sub
        JOB Right step.sub
        JOB Top step.sub
        VARS Top word="split the data"
        VARS Left word="left"
        VARS Right word="right"
        VARS Bottom word="merge at $(JOB)"
        PARENT Top CHILD Left Right
        PARENT Left Right CHILD Bottom
    """,
    )
    assert pool.finished(submit_dag(pool.start(), "diamond.dag"), "ExitCode") == ["0"]
    first, *middle, last = trace(pool)
    assert (first, sorted(middle), last) == ("split the data", ["left", "right"], "merge at Bottom")


def test_pre_and_post_scripts_surround_a_node_and_the_post_script_has_the_last_word(pool):
    write_steps(pool)
    pool.write("work.broken", "")
    pool.write(
        "scripts.dag",
        """
        JOB Work step.sub
        JOB After step.sub
        VARS Work word="work"
        VARS After word="after"
        SCRIPT PRE Work step.sh pre $JOB
        SCRIPT POST Work step.sh post $NODE $RETURN
        PARENT Work CHILD After
    """,
    )
    assert pool.finished(submit_dag(pool.start(), "scripts.dag"), "ExitCode") == ["0"]
    assert trace(pool) == ["pre Work", "work", "post Work 1", "after"]


def test_retry_runs_a_failing_node_again_until_it_succeeds(pool):
    write_steps(pool)
    pool.write("try0.broken", "")
    pool.write("try1.broken", "")
    pool.write("retry.dag", 'JOB Flaky step.sub\nVARS Flaky word="try$(RETRY)"\nRETRY Flaky 5\n')
    assert pool.finished(submit_dag(pool.start(), "retry.dag"), "ExitCode") == ["0"]
    assert trace(pool) == ["try0", "try1", "try2"]


def test_a_failed_dag_leaves_a_rescue_file_and_the_next_run_does_only_what_is_left(pool):
    write_steps(pool)
    fault = pool.write("B.broken", "")
    pool.write(
        "chain.dag",
        """
        JOB A step.sub
        JOB B step.sub
        JOB C step.sub
        JOB Aside step.sub
        VARS ALL_NODES word="$(JOB)"
        PARENT A CHILD B Aside
        PARENT B CHILD C
    """,
    )
    assert pool.finished(submit_dag(pool.start(), "chain.dag"), "ExitCode") == ["1"]
    assert sorted(trace(pool)) == ["A", "Aside", "B"]
    assert sorted(re.findall(r"(?m)^DONE (\S+)", pool.read("chain.dag.rescue001"))) == ["A", "Aside"]
    fault.unlink()
    assert pool.finished(submit_dag(pool, "chain.dag"), "ExitCode") == ["0"]
    assert trace(pool)[3:] == ["B", "C"]


def test_a_splice_and_a_subdag_each_run_whole_in_their_place(pool):
    write_steps(pool)
    for part in ("spliced", "nested"):
        pool.write(
            f"{part}.dag",
            f"""
            JOB One step.sub
            JOB Two step.sub
            VARS One word="{part} one"
            VARS Two word="{part} two"
            PARENT One CHILD Two
        """,
        )
    pool.write(
        "outer.dag",
        """
        JOB Last step.sub
        VARS Last word="last"
        SUBDAG EXTERNAL Nested nested.dag
        SPLICE Spliced spliced.dag
        PARENT Spliced CHILD Nested
        PARENT Nested CHILD Last
    """,
    )
    dag = submit_dag(pool.start(), "outer.dag")
    until(lambda: (pool.work / "trace").exists() and "nested one" in trace(pool), "the subdag to start")
    assert pool.finished(dag, "ExitCode") == ["0"]
    assert trace(pool) == ["spliced one", "spliced two", "nested one", "nested two", "last"]


def test_removing_a_dag_removes_its_running_nodes_and_starts_no_others(pool):
    write_waiter(pool)
    pool.write("long.dag", "JOB A wait.sub\nJOB B wait.sub\nJOB C wait.sub\nPARENT A B CHILD C\n")
    dag = submit_dag(pool.start(), "long.dag")
    until(lambda: len(running_nodes(pool, dag)) == 2, "two nodes to run")
    pool.run("condor_rm", dag)
    until(lambda: not pool.queued(USER_A, "ClusterId"), "the queue to empty")
    assert pool.finished(USER_A, "DAGNodeName", "JobStatus") == [f"A {REMOVED}", f"B {REMOVED}", f"undefined {REMOVED}"]


def test_condor_q_dag_draws_the_nodes_as_a_tree_under_their_dag(pool):
    write_waiter(pool)
    pool.write("pair.dag", "JOB Left wait.sub\nJOB Right wait.sub\n")
    dag = submit_dag(pool.start(), "pair.dag")
    until(lambda: len(running_nodes(pool, dag)) == 2, "two nodes to run")
    _, header, top, left, right, *_ = (line.split() for line in pool.lines("condor_q", "-dag", "-nobatch"))
    assert header[:2] == ["ID", "OWNER/NODENAME"]
    assert top[:2] == [f"{dag}.0", USER_A]
    assert sorted([left[1], right[1]]) == ["|-Left", "|-Right"]
    assert sorted([left[0], right[0]]) == [f"{node}.0" for node in running_nodes(pool, dag)]


def nothing_is_queued(pool):
    return pool.lines("condor_q", "-allusers", "-af", "ClusterId") == []


def test_workflow_an_unclosed_quote_is_refused_at_submit_with_its_line(pool):
    pool.write("node.sub", "executable = /bin/true\nqueue\n")
    pool.write("bad.dag", 'JOB A node.sub\nJOB B node.sub\nVARS B word="open\nPARENT A CHILD B\n')
    done = pool.start().run("condor_submit_dag", "bad.dag", check=False)
    assert done.returncode == 1
    assert re.search(r"bad\.dag\D{1,10}3\b", done.stderr)
    assert nothing_is_queued(pool)


def runner_pid(pool, name):
    """That of the process that last began to run the DAG."""
    out = pool.work / f"{name}.dagman.out"
    pids = re.findall(r"condor_dagman of .* pid (\d+):", out.read_text()) if out.exists() else []
    return int(pids[-1]) if pids else None


def test_a_runner_that_is_killed_again_and_again_submits_each_node_once(pool):
    write_steps(pool)
    rng, names = random.Random(7), [f"n{number}" for number in range(60)]
    edges = [(rng.choice(names[max(0, at - 4) : at]), names[at]) for at in range(1, len(names))]
    lines = [f"JOB {name} step.sub" for name in names] + [f"PARENT {a} CHILD {b}" for a, b in edges]
    # However slowly this test runs, the DAG cannot end before the last kill.
    pool.write("gate.sh", "#!/bin/sh\ntouch at_gate\nuntil [ -e gate ]; do sleep 0.1; done\n")
    lines += ["JOB last step.sub NOOP", "SCRIPT POST last gate.sh", f"PARENT {' '.join(names)} CHILD last"]
    pool.write("long.dag", "\n".join([*lines, 'VARS ALL_NODES word="$(JOB)"\n']))
    dag, journal, killed = submit_dag(pool.start(), "long.dag"), pool.work / "long.dag.journal", set()
    for _ in range(8):
        pid = until(lambda: (pid := runner_pid(pool, "long.dag")) not in killed and pid, "a new runner")
        # The journal grows just before a submission, which is the worst moment to die.
        size = (journal.stat().st_size if journal.exists() else 0) + rng.randrange(100, 400)
        while not ((journal.exists() and journal.stat().st_size > size) or (pool.work / "at_gate").exists()):
            time.sleep(0.0005)
        time.sleep(rng.choice([0, 0, 0.002, 0.01]))
        os.kill(pid, signal.SIGKILL)
        killed.add(pid)
    pool.write("gate", "")
    assert pool.finished(dag, "ExitCode", "NumJobStarts", "DAG_NodesDone") == ["0 9 61"]
    assert sorted(pool.lines("condor_history", "-constraint", f"DAGManJobId == {dag}", "-af", "DAGNodeName")) == sorted(
        names
    )
    ran = trace(pool)
    assert sorted(ran) == sorted(names)
    assert all(ran.index(parent) < ran.index(child) for parent, child in edges)


def test_a_held_dag_leaves_its_nodes_running_and_goes_on_when_released_even_without_their_log(pool):
    write_steps(pool)
    write_waiter(pool)
    pool.write("two.dag", 'JOB A wait.sub\nJOB B step.sub\nVARS B word="b"\nPARENT A CHILD B\n')
    dag = submit_dag(pool.start(), "two.dag")
    (node,) = until(lambda: running_nodes(pool, dag), "a node to run")
    assert "is running now" in pool.run("condor_submit_dag", "-force", "two.dag", check=False).stderr
    pool.run("condor_hold", dag)
    until(lambda: not alive(runner_pid(pool, "two.dag")), "the runner to stop")
    assert running_nodes(pool, dag) == [node]
    pool.write("gate", "")
    assert pool.finished(node, "ExitCode") == ["0"]
    assert (pool.queued(dag, "JobStatus"), (pool.work / "trace").exists()) == ([HELD], False)
    (pool.work / "two.dag.nodes.log").unlink()
    pool.run("condor_release", dag)
    assert pool.finished(dag, "ExitCode") == ["0"]
    assert pool.finished(USER_A, "DAGNodeName") == ["A", "B", "undefined"]


def test_a_throttled_dag_reports_its_progress_takes_a_new_limit_and_runs_its_final_node_when_removed(pool):
    write_steps(pool)
    write_waiter(pool)
    pool.write(
        "wide.dag",
        """
        JOB First step.sub
        JOB A wait.sub
        JOB B wait.sub
        JOB C wait.sub
        FINAL Last step.sub
        VARS First word="first"
        VARS Last word="last $(DAG_STATUS)"
        RETRY ALL_NODES 3
        PARENT First CHILD A B C
        SET_JOB_ATTR Project = "moon"
    """,
    )
    dag = re.search(r"cluster (\d+)", pool.start().out("condor_submit_dag", "-MaxJobs", "1", "wide.dag"))[1]
    counts = ("DAG_NodesTotal", "DAG_NodesDone", "DAG_NodesQueued", "DAG_NodesReady", "DAG_JobsRunning", "Project")
    until(lambda: pool.queued(dag, *counts) == ["5 1 1 2 1 moon"], "the DAG to publish its counts")
    (row,) = (line.split() for line in pool.lines("condor_q") if "wide.dag" in line)
    assert (row[1], row[4:8]) == (f"wide.dag+{dag}", ["1", "1", "_", "5"])
    assert pool.queued(running_nodes(pool, dag)[0], "DAGParentNodeNames", "JobBatchId") == [f"First {dag}.0"]
    lines = pool.read("wide.dag.dagman.out").splitlines()
    header = " Done     Pre   Queued    Post   Ready   Un-Ready   Failed"
    table = lines[max(at for at, line in enumerate(lines) if header in line) + 2]
    assert re.fullmatch(
        r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d     1       0        1       0       2          1        0        0", table
    )
    pool.run("condor_qedit", dag, "DAGMan_MaxJobs", "2")
    until(lambda: len(running_nodes(pool, dag)) == 2, "a second node to run")
    pool.run("condor_rm", dag)
    until(lambda: "EXITING WITH STATUS 0" in pool.read("wide.dag.dagman.out"), "the runner to end")
    assert trace(pool) == ["first", "last 4"]
    assert pool.finished(USER_A, "DAGNodeName") == ["A", "B", "First", "Last", "undefined"]
    assert re.findall(r"(?m)^DONE (\S+)", pool.read("wide.dag.rescue001")) == ["First"]


def test_a_dag_writes_the_files_that_it_names_and_starts_again_from_a_save_point(pool):
    write_steps(pool)
    pool.write("in/say.sh", '#!/bin/sh\necho "$*"\n')
    pool.write(
        "files.dag",
        """
        JOB A step.sub
        JOB B {
            executable = ../step.sh
            arguments = B $ENV(COLOUR)
            queue 2
        } DIR in
        VARS A word="A"
        SCRIPT DEBUG said STDOUT POST B say.sh $JOB_COUNT $EXIT_CODE_COUNTS $SUCCESS $DONE_COUNT
        PARENT A CHILD B
        SAVE_POINT_FILE B
        ENV SET COLOUR=red
        NODE_STATUS_FILE status
        JOBSTATE_LOG states
        DOT picture UPDATE
    """,
    )
    assert pool.finished(submit_dag(pool.start(), "files.dag"), "ExitCode") == ["0"]
    assert pool.read("in/said").splitlines()[1:] == ["2 0:2 True 1"]
    assert re.findall(r"(?:Node|Dag)Status = (\d)", pool.read("status")) == ["5", "5", "5"]
    states = [line.split()[2] for line in pool.read("states").splitlines() if line.split()[1] == "A"]
    assert states == ["SUBMIT", "EXECUTE", "JOB_TERMINATED", "JOB_SUCCESS"]
    assert '"A" -> "B";' in pool.read("picture") and "B (Done)" in pool.read("picture")
    metrics = json.loads(pool.read("files.dag.metrics"))
    assert (metrics["nodes_succeeded"], metrics["jobs_submitted"], metrics["DagStatus"]) == (2, 3, 0)
    assert "already exists" in pool.run("condor_submit_dag", "files.dag", check=False).stderr
    again = re.search(r"cluster (\d+)", pool.out("condor_submit_dag", "-load_save", "B-files.dag.save", "files.dag"))[1]
    assert pool.finished(again, "ExitCode") == ["0"]
    assert trace(pool) == ["A", "B red", "B red", "B red", "B red"]


def test_nodes_wait_for_the_provisioner_and_a_service_ends_with_its_dag(pool):
    write_steps(pool)
    write_waiter(pool)
    pool.write("serve.sub", "universe = local\nexecutable = /bin/sleep\narguments = 600\nqueue\n")
    pool.write("site.dag", 'PROVISIONER Up wait.sub\nSERVICE Watch serve.sub\nJOB A step.sub\nVARS A word="a"\n')
    dag = submit_dag(pool.start(), "site.dag")
    until(lambda: len(running_nodes(pool, dag)) == 2, "the provisioner and the service to run")
    assert sorted(pool.queued(USER_A, "DAGNodeName")) == ["Up", "Watch", "undefined"]
    pool.run("condor_qedit", "-constraint", 'DAGNodeName == "Up"', "ProvisionerState", "2")
    until(lambda: (pool.work / "trace").exists(), "the node to run")
    pool.write("gate", "")
    assert pool.finished(USER_A, "DAGNodeName", "JobStatus") == ["A 4", "Up 4", f"Watch {REMOVED}", "undefined 4"]


def test_kuntur_run_names_the_nodes_that_failed_with_the_end_of_their_stderr(pool):
    pool.write("try.sh", f'#!/bin/sh\necho "no luck for $1" >&2\n[ -e {pool.work}/mended ]\n')
    pool.write("try.sub", "executable = try.sh\narguments = $(JOB)\nerror = $(JOB).err\nqueue\n")
    pool.write("inner.dag", "JOB Deep try.sub\n")
    pool.write(
        "top.dag",
        "JOB Fit try.sub\nJOB Idle none.sub NOOP\nSUBDAG EXTERNAL Sub inner.dag\nSCRIPT PRE Idle try.sh pre\n",
    )
    done = pool.start().run("kuntur", "run", "top.dag", check=False)
    assert done.returncode == 1
    assert re.search(
        r"Node Fit failed. Its job \S+ exited with status 1.\n.*Fit.err:\n +no luck for Fit\n", done.stdout
    )
    assert re.search(r"Node Sub > Deep failed.*\n.*\n +no luck for Deep\n", done.stdout)
    assert "Node Idle failed. Its PRE script exited with status 1.\n    no luck for pre\n" in done.stdout
    pool.write("mended", "")
    assert pool.lines("kuntur", "run", "top.dag")[-1] == "All 3 node(s) succeeded."


def test_kuntur_run_ends_when_only_held_nodes_are_left(pool):
    pool.write("held.dag", "JOB Stuck {\nexecutable = /bin/true\nhold = true\n}\n")
    done = pool.start().run("kuntur", "run", "held.dag", check=False)
    assert done.returncode == 1
    assert "Node Stuck, job 2.0, is held" in done.stdout


def test_a_dag_outlasts_a_shutdown_of_its_pool(pool):
    write_steps(pool)
    write_waiter(pool)
    pool.write(
        "three.dag",
        'JOB A step.sub\nJOB B wait.sub\nJOB C step.sub\nVARS ALL_NODES word="$(JOB)"\n'
        "PARENT A CHILD B\nPARENT B CHILD C\n",
    )
    dag = submit_dag(pool.start(), "three.dag")
    until(lambda: "B 2" in pool.queued(USER_A, "DAGNodeName", "JobStatus"), "the second node to run")
    pool.stop()
    pool.write("gate", "")
    assert pool.start().finished(dag, "ExitCode") == ["0"]
    assert (trace(pool), pool.finished(USER_A, "DAGNodeName")) == (["A", "C"], ["A", "B", "C", "undefined"])


def test_a_parallel_node_of_unlike_parts_ends_as_one(pool):
    parts = "machine_count = 1\nqueue\n" * 2
    pool.write("gang.dag", f"JOB Gang {{\nuniverse = parallel\nexecutable = /bin/true\n{parts}}}\n")
    assert pool.finished(submit_dag(pool.start(), "gang.dag"), "ExitCode") == ["0"]


def test_the_diamond_example_checks_its_sums(pool):
    for name in ("diamond.dag", "step.sub", "step.sh"):
        pool.write(name, (Path(__file__).parents[2] / "examples/diamond" / name).read_text())
    pool.write("results/.keep", "")
    assert pool.start().lines("kuntur", "run", "diamond.dag")[-1] == "All 4 node(s) succeeded."
    assert pool.read("results/Check.out") == "The numbers from 1 to 1000000 add up to 500000500000.\n"
