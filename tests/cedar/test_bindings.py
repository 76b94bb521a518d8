"""PyPI's htcondor2, in both versions."""

from functools import partial

import pytest
from harness.pool import HELD, USER_A, USER_B, until
from harness.steps import A

pytestmark = [pytest.mark.pool, pytest.mark.root]

CONFIG = 'EXTENDED_SUBMIT_COMMANDS = [ Colour = "string" ]'
HELD_JOB = "executable = /bin/true\nhold = true\n"


@pytest.fixture(params=[24, 25])
def python(gateway, request):
    return partial(gateway.python, version=request.param)


def test_the_bindings_are_of_the_version_that_is_meant(python, request):
    assert python("say(htc.version())").split()[1].startswith(f"{request.node.callspec.params['python']}.")


def test_the_collector_lists_and_locates(gateway, python):
    slots, none, located, everyone, every_type = python("""
        c, T = htc.Collector(), htc.DaemonType
        kinds = [T.Schedd, T.Master, T.Negotiator, T.Startd, T.Collector]
        say([
            rows(c.query(htc.AdType.Startd, "PartitionableSlot", ["TotalCpus"]), "TotalCpus", "Memory"),
            len(c.query(htc.AdType.Schedd, 'Name == "nobody"')),
            [c.locate(T.Schedd)["Name"], c.locate(T.Schedd, "ap@example.org")["Name"]],
            [len(c.locateAll(kind)) > 0 and "MyAddress" in c.locate(kind) for kind in kinds],
            sorted({ad["MyType"] for ad in c.query()}),
        ])
    """)
    assert (slots, none) == ([[4, None]], 0)
    assert located == [gateway.schedd] * 2
    assert everyone == [True] * 5
    assert {"Machine", "Scheduler", "DaemonMaster", "Negotiator", "Collector"} <= set(every_type)


def test_jobs_submitted_by_count_run_and_reach_their_log_and_the_history(gateway, python):
    cluster, count = python("""
        lines = {"executable": "/bin/echo", "arguments": "job $(Process)", "output": "$(Cluster).$(Process).out"}
        schedd = htc.Schedd(htc.Collector().locate(htc.DaemonType.Schedd, "ap@example.org"))
        result = schedd.submit(htc.Submit(lines | {"log": "$(Cluster).log", "Colour": "red"}), count=3)
        schedd.reschedule()
        say([result.cluster(), result.num_procs()])
    """)
    assert count == 3
    assert gateway.finished(str(cluster), "Owner", "Colour", "ExitCode") == [f"{USER_A} red 0"] * 3
    assert gateway.read(f"{cluster}.2.out") == "job 2\n"
    assert gateway.events(f"{cluster}.log").count(5) == 3
    everything, limited, since = python(f"""
        history = htc.Schedd().history
        say([
            sorted(rows(history("ClusterId == {cluster}", ["ProcId"]), "ProcId", "Cmd")),
            len(history("ClusterId == {cluster}", [], match=2)),
            len(history("true", ["ProcId"], since="ClusterId == {cluster}")),
        ])
    """)
    assert (everything, limited, since) == ([[0, None], [1, None], [2, None]], 2, 0)


def test_late_materialisation_makes_the_jobs_that_an_ordinary_submission_does(python):
    ordinary, late = python("""
        import os
        os.makedirs("x/sub", exist_ok=True), os.makedirs("y/sub", exist_ok=True)
        os.environ["COPIED"] = "two words"
        lines = {
            "executable": "/bin/echo", "arguments": '"$(word) \\'$(size) MB\\' $(Step)"', "initialdir": "$(word)",
            "output": "sub/$(Process).out", "log": "$(word).log", "request_memory": "$(size)", "hold": "true",
            "environment": '"WORD=$(word)"', "getenv": "COPIED", "should_transfer_files": "YES",
            "transfer_input_files": "$(word).in", "My.Twice": "2 * $(size)", "My.Fixed": '"same"',
            "accounting_group": "physics", "accounting_group_user": "$(word)", "requirements": "Cpus > 0",
        }
        items = [{"word": "x", "size": "10"}, {"word": "y", "size": "20"}]
        names = ["ProcId", "Cmd", "Arguments", "Iwd", "Out", "UserLog", "RequestMemory", "JobStatus", "Environment"]
        names += ["TransferInput", "Twice", "Fixed", "AccountingGroup", "Requirements", "ShouldTransferFiles"]
        schedd, found = htc.Schedd(), []
        for more in ({}, {"max_idle": "4"}):
            cluster = schedd.submit(htc.Submit(lines | more), count=2, itemdata=iter(items)).cluster()
            found.append([{name: str(ad[name]) for name in names} for ad in schedd.query(f"ClusterId == {cluster}")])
        say(found)
    """)
    assert [job["Arguments"] for job in ordinary] == ["x 10' 'MB 0", "x 10' 'MB 1", "y 20' 'MB 0", "y 20' 'MB 1"]
    assert late == ordinary


def test_a_query_takes_a_projection_a_limit_and_options(gateway, python):
    cluster = gateway.submit(HELD_JOB + "+Next = ProcId + 1\nqueue 3000")
    limited, count, summary = python(f"""
        query = htc.Schedd().query
        say([
            rows(query("ClusterId == {cluster}", ["Next"], limit=2), "Next", "Cmd"),
            len(query("ClusterId == {cluster}", ["ProcId"])),
            rows(query("ClusterId == {cluster}", opts=htc.QueryOpt.SummaryOnly), "Jobs", "Held", "Idle"),
        ])
    """)
    gateway.run("condor_rm", cluster)
    assert (limited, count, summary) == ([[1, None], [2, None]], 3000, [[3000, 3000, 0]])


def test_jobs_are_edited_and_acted_on(gateway, python):
    cluster = gateway.submit("executable = /bin/true\nrequirements = false\nqueue 3")
    edited, held, state, released, removed, of_none = python(f"""
        schedd, Action, ours = htc.Schedd(), htc.JobAction, "ClusterId == {cluster}"
        def act(*arguments): return rows([schedd.act(*arguments)], "TotalSuccess", "TotalNotFound")[0]
        say([
            [schedd.edit(ours, "Size", "1"), schedd.edit(["{cluster}.1", "{cluster}.2"], "Size", "ProcId * 10")],
            act(Action.Hold, ["{cluster}.0", "{cluster}.7"], ("wrong input", 7)),
            rows(schedd.query(ours), "Size", "HoldReason"),
            act(Action.Release, ours),
            act(Action.Remove, ours + " && ProcId > 0"),
            act(Action.Remove, "false"),
        ])
    """)
    assert (edited, held) == ([3, 2], [1, 1])
    assert state == [[1, f"wrong input (by user {USER_A})"], [10, None], [20, None]]
    assert (released, removed, of_none) == ([1, 0], [2, 0], [0, 0])
    until(lambda: gateway.queued(cluster, "ProcId", "JobStatus") == ["0 1"], "one idle job to be left")


def test_values_cross_unchanged_in_both_directions(gateway, python):
    texts = ['a "b" c', "C:\\dir\\", 'quote\\"d', "é 漢", "", "x" * 200_000]
    cluster = gateway.submit(HELD_JOB + "+Real = 0.1\n+List = {1, [a = 2]}\n+Least = -9007199254740993\nqueue")
    found = python(f"""
        schedd, texts = htc.Schedd(), {texts[:-1]!r} + ["x" * 200_000]
        lines = {{f"My.T{{n}}": '"' + text.replace('"', '\\\\"') + '"' for n, text in enumerate(texts)}}
        ours = schedd.submit(htc.Submit(lines | {{"executable": "/bin/true", "hold": "true"}})).cluster()
        (job,), (other,) = schedd.query(f"ClusterId == {{ours}}"), schedd.query("ClusterId == {cluster}")
        say([[job[f"T{{n}}"] for n in range(len(texts))], other["Real"], other["List"][1]["a"], other["Least"], ours])
    """)
    assert found[:-1] == [texts, 0.1, 2, -9007199254740993]
    assert gateway.queued(str(found[-1]), "T0", "T3") == ['a "b" c é 漢']


def test_a_string_with_line_breaks_does_not_spoil_a_listing(gateway, python):
    cluster = gateway.submit("executable = /bin/true\nrequirements = false\nqueue 2")
    reasons = ["two\nlines", 'a "quote"\nand a \\']
    for proc, reason in enumerate(reasons):
        gateway.run("condor_hold", "-reason", reason, f"{cluster}.{proc}")
    found = python(f'say(rows(htc.Schedd().query("ClusterId == {cluster}"), "HoldReason"))')
    assert found == [[f"{reason} (by user {USER_A})"] for reason in reasons]


def test_a_second_user_cannot_touch_the_first_ones_jobs(gateway, python):
    cluster = gateway.submit(HELD_JOB + "+Size = 1\nqueue")
    denials, edits, forged = python(
        f"""
        schedd, Action = htc.Schedd(), htc.JobAction
        specs = [["{cluster}.0"], "ClusterId == {cluster}"]
        acts = [schedd.act(action, spec) for action in (Action.Remove, Action.Release) for spec in specs]
        lines = {{"executable": "/bin/true", "hold": "true", "My.Owner": '"{USER_A}"'}}
        say([
            rows(acts, "TotalSuccess", "TotalPermissionDenied"),
            [failure(schedd.edit, spec, "Size", "2") for spec in specs],
            failure(schedd.submit, htc.Submit(lines)),
        ])
        """,
        user=USER_B,
    )
    assert denials == [[0, 1]] * 4
    assert "Only a job's owner" in edits[0] and "Unable to edit" in edits[1]
    assert "Owner is the user who submits it" in forged
    assert gateway.queued(cluster, "JobStatus", "Size") == [f"{HELD} 1"]


def test_what_kuntur_cannot_do_is_refused_with_the_reason(gateway, python):
    before = gateway.lines("condor_q", "-af", "ClusterId")
    reasons = python("""
        schedd, job = htc.Schedd(), {"executable": "/bin/true"}
        say([
            failure(schedd.submit, htc.Submit(job | {"universe": "java", "arguments": "Main"})),
            failure(schedd.submit, htc.Submit(job | {"cron_minute": "5"})),
            failure(schedd.submit, htc.Submit(job), spool=True),
            failure(schedd.jobEpochHistory, "true"),
        ])
    """)
    for reason, words in zip(reasons, ["java universe", "cron_minute", "moves no files", "epochs"], strict=True):
        assert words in reason and words in gateway.log()
    assert gateway.lines("condor_q", "-af", "ClusterId") == before


def test_only_an_administrator_sets_a_factor_and_anyone_reads_it(python, request):
    factor = 100.1 * request.node.callspec.params["python"]
    assert python(f"say(failure(htc.Negotiator().setFactor, {A!r}, 1.0))")
    python(f"htc.Negotiator().setFactor({A!r}, {factor})", user="root")
    reading = 'say(dict(rows(htc.Negotiator().getPriorities(), "Name", "PriorityFactor")))'
    until(lambda: python(reading).get(A) == round(factor, 1), "the factor to be set")


def test_a_dag_runs(gateway, python):
    gateway.write("node.sub", "executable = /bin/echo\narguments = $(JOB)\noutput = $(DAGManJobId).$(JOB)\nqueue")
    cluster = python("""
        name = f"pair{htc.version().split()[1]}.dag"
        open(name, "w").write("JOB a node.sub\\nJOB b node.sub\\nPARENT a CHILD b\\n")
        say(htc.Schedd().submit(htc.Submit.from_dag(name, {"MaxIdle": 5})).cluster())
    """)
    assert gateway.finished(str(cluster), "ExitCode") == ["0"]
    assert gateway.read(f"{cluster}.b") == "b\n"


@pytest.mark.parametrize("version", [24, 25])
def test_only_an_administrator_reconfigures_and_stops_daemons(own_gateway, version):
    pool = own_gateway.start()
    order = "say(failure(htc.send_command, htc.Collector().locate(htc.DaemonType.Master), htc.DaemonCommand.{}))".format
    pool.configure(pool.config_file.read_text() + "Painted = true\nSTARTD_ATTRS = Painted\n")
    assert pool.python(order("Reconfig, None"), version=version)
    assert pool.python(order("OffFast, None"), version=version)
    assert pool.out("condor_status", "-af", "Painted") == "undefined"
    assert not pool.python(order("Reconfig, None"), "root", version)
    until(lambda: pool.out("condor_status", "-af", "Painted") == "true", "the new config")
    assert not pool.python(order("DaemonOff, 'STARTD'"), "root", version)
    until(lambda: not pool.out("condor_status", "-af", "Name"), "the worker to stop")
    assert not pool.python(order("OffGraceful, None"), "root", version)
    assert pool.master.wait(60) == 0
    assert not pool.address_file.exists()
