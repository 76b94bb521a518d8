"""condor_submit_dag, condor_dag_checker and kuntur check, with no pool."""

import json
import os
import subprocess
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from kuntur.classad import ClassAd
from kuntur.cli import condor_dagman
from kuntur.cli.dag_flags import in_lower_case, run_options
from kuntur.config import Config
from kuntur.dag import launch, rescue
from kuntur.dag.board import Board
from kuntur.dag.check import Unfit, check_dag_file
from kuntur.dag.core import Workflow
from kuntur.dag.journal import Journal, Mark, read_journal
from kuntur.dag.options import Options
from kuntur.dag.publisher import Publisher
from kuntur.dag.rules import Rules
from kuntur.dag.submitter import Submitter
from kuntur.errors import InputError, KunturError
from kuntur.submit import Context, Description
from kuntur.submit.argv import job_arguments, job_environment

CONFIG = Config.from_text("", "DAGMAN")
TRUE = "executable = /bin/true\nqueue\n"


def command(*argv, config="/dev/null"):
    env = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": config}
    return subprocess.run(argv, capture_output=True, text=True, env=env)


def prepare(options, may_replace=False):
    warnings = []
    return launch.prepare(options, CONFIG, [], may_replace, warnings.append), warnings


def runner_job(file):
    (plan,) = Description.from_file(file).clusters(
        Context(CONFIG, "ada", os.getcwd(), {"B": "2"}, 0, count(1).__next__)
    )
    return ClassAd.from_wire(plan.ad)


def node_job(dag, own=None, options=None):
    submitter = Submitter(options or Options(["top.dag"]), CONFIG, CONFIG, ClassAd(own), "/log")
    board = Board(dag)
    return ClassAd.from_wire(submitter.build(board.runs[-1], board, lambda: 5)[1])


def test_the_options_reach_the_runner_whatever_the_file_is_called(write):
    options = Options([write('it\'s a "$(x)".dag', "JOB A none NOOP\n")], max_jobs=0, priority=-2, is_forced=True)
    options.always_run_post, options.copied_variables = False, ["A", "B"]
    prepare(options)
    arguments = condor_dagman.COMMAND.parse(in_lower_case(job_arguments(runner_job(options.file("condor.sub")))))
    assert run_options(arguments, [arguments.value("dag")]) == options


def test_the_runner_takes_the_command_line_that_htcondor_writes():
    argv = "-p 0 -f -l . -Lockfile x.lock -AutoRescue 1 -DoRescueFrom 0 -Dag x -Suppress_notification -CsdVersion v"
    options = run_options(condor_dagman.COMMAND.parse(in_lower_case([*argv.split(), "-Dagman", "/d"])), ["x"])
    assert (options.is_forced, options.priority, options.lock_file, options.program) == (False, None, "x.lock", "/d")


def test_no_submit_writes_the_submit_file_with_what_the_dag_and_the_flags_add(write):
    write("a.dag", "JOB A none NOOP\nENV SET A=one two;C=3\nENV GET B\nSET_JOB_ATTR Size = 1\nSET_JOB_ATTR Kind = 2\n")
    done = command("condor_submit_dag", "-No_Submit", "-batch-name", "fit", "-append", "My.Size = 9", "a.dag")
    assert (done.returncode, done.stderr) == (0, "")
    assert "File for submitting this DAG to HTCondor           : a.dag.condor.sub\n" in done.stdout
    job = runner_job("a.dag.condor.sub")
    assert (job.integer("Size"), job.integer("Kind"), job.string("JobBatchName")) == (9, 2, "fit")
    assert job_environment(job) == {"A": "one two", "B": "2", "C": "3"}


def test_do_recurse_writes_the_submit_file_of_each_subdag_in_its_folder(write):
    write("in/inner.dag", "JOB A none NOOP\n")
    write("a.dag", "SUBDAG EXTERNAL S inner.dag DIR in\nPRIORITY S 4\n")
    assert command("condor_submit_dag", "-no_submit", "-do_recurse", "-priority", "1", "a.dag").returncode == 0
    assert job_arguments(runner_job("in/inner.dag.condor.sub")) == ["-Dag", "inner.dag", "-Priority", "5"]


def test_a_dag_that_found_no_pool_can_be_submitted_again(write):
    write("a.dag", "JOB A none NOOP\n")
    write("config", f"LOCAL_DIR = {os.getcwd()}\n")
    done = command("condor_submit_dag", "a.dag", config="config")
    assert (done.returncode, sorted(os.listdir())) == (1, ["a.dag", "config"])


def test_a_rescue_file_may_keep_the_retries_that_are_left(read):
    dag = read("JOB A a.sub\nJOB B a.sub\nRETRY ALL_NODES 5 UNLESS-EXIT 3\n")
    board = Board(dag)
    board.succeed(board.runs[0])
    board.runs[1].retry = 2
    rescue.write_rescue("rescue", Options(["top.dag"]), board, resets_retries=False)
    rescue.apply_start_file(dag, "rescue", CONFIG)
    assert [(node.is_done, node.retries) for node in dag.nodes] == [(True, (5, 3)), (False, (3, 3))]


def test_a_dag_is_submitted_again_only_by_force_or_from_a_rescue_file(write):
    options = Options([write("a.dag", "JOB A none NOOP\nJOB B none NOOP\n")])
    prepare(options)
    with pytest.raises(KunturError, match="already exists"):
        prepare(options)
    write("a.dag.rescue001", "DONE A\n")
    write("a.dag.rescue002", "DONE A\nDONE B\n")

    def done(**choices):
        return [node.name for node in prepare(Options(["a.dag"], **choices))[0].nodes if node.is_done]

    assert (done(), done(rescue_number=1), done(), done(is_forced=True)) == (["A", "B"], ["A"], ["A"], [])
    assert sorted(name for name in os.listdir() if "rescue" in name) == ["a.dag.rescue001.old", "a.dag.rescue002.old"]


def test_a_rescue_file_that_names_an_unknown_node_is_refused(write):
    write("a.dag.rescue001", "# Old\nDONE Gone\n")
    with pytest.raises(Unfit, match=r"a\.dag\.rescue001, line 2: The DAG has no node Gone"):
        prepare(Options([write("a.dag", "JOB A none NOOP\n")]))


def test_a_bad_submit_file_stops_the_dag_unless_a_pre_script_may_write_it(write):
    write("in/bad.sub", "executable = /bin/true\nrequirements = (\nqueue\n")
    with pytest.raises(Unfit, match=r"in/bad.sub, line 2"):
        prepare(Options([write("a.dag", "JOB A bad.sub DIR in\n")]))
    assert not os.path.exists("a.dag.condor.sub")
    _, warnings = prepare(Options([write("a.dag", "JOB A bad.sub DIR in\nSCRIPT PRE A /bin/true\n")]))
    assert [warning.partition(":")[0] for warning in warnings] == ["in/bad.sub, line 2"]


def test_a_missing_submit_file_gets_one_warning(write):
    _, warnings = prepare(Options([write("a.dag", "JOB A later.sub\nJOB B later.sub\nJOB C never.sub NOOP\n")]))
    assert [warning.partition(".sub")[0] for warning in warnings] == ["a.dag, line 1: later"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("MAXJOBS Large 2", "limits nothing. Did you mean large?"),
        ("MAXJOBS other 2", "Add a line: CATEGORY NODE other"),
        ("DOT absent/a.dot", "Create the folder absent."),
        ("NODE_STATUS_FILE absent/status", "Create the folder absent."),
        ("JOBSTATE_LOG absent/states", "Create the folder absent."),
    ],
)
def test_a_line_that_would_do_nothing_gets_a_warning(write, line, said):
    _, (warning,) = prepare(Options([write("a.dag", f"JOB A a NOOP\nCATEGORY A large\nMAXJOBS large 1\n{line}\n")]))
    assert warning.startswith("a.dag, line 4: ") and said in warning


def test_a_config_that_would_stop_the_runner_is_refused_at_submit(write):
    write("own.config", "# Ours\nDAGMAN_MAX_JOBS_IDLE = lots\n")
    with pytest.raises(Unfit, match=r"own.config, line 2"):
        prepare(Options([write("a.dag", "JOB A a NOOP\nCONFIG own.config\n")]))
    assert len(check_dag_file("a.dag", CONFIG)) == 1


def test_a_rescue_file_counts_no_service_as_failed(read):
    board = Board(read("JOB A a.sub\nSERVICE S s.sub\n"))
    for run in board.runs:
        board.fail(run)
    rescue.write_rescue("rescue", Options(["top.dag"]), board, True)
    assert "# Nodes that failed: 1\n#   A,<ENDLIST>\n" in Path("rescue").read_text()


@pytest.mark.parametrize("at_start", [{}, {"DAGMan_MaxJobs": 2}])
def test_a_throttle_that_is_edited_while_the_runner_starts_is_kept(read, at_start):
    dag, queued = read("JOB A a.sub\n"), ClassAd({"ClusterId": 1, "DAGMan_MaxJobs": 3})
    workflow = Workflow(dag, Rules(max_jobs=2), read_journal("absent"))
    gateway = SimpleNamespace(job=lambda *_: queued.copy(), edit=lambda _, attributes: queued.update_wire(attributes))
    diary = SimpleNamespace(say=print, progress=print)
    Publisher(dag, ["top.dag"], workflow, ClassAd({"ClusterId": 1} | at_start), gateway, diary).publish(1.0)
    assert workflow.steps.rules.max_jobs == queued.get("DAGMan_MaxJobs") == 3
    assert queued.get("DAGMan_MaxIdle") == 0


def test_findings_in_inline_descriptions_subdags_and_the_config_have_their_own_lines(write):
    write("inner.dag", "JOB X none NOOP\nRETRY Y 1\n")
    write("own.config", "DAGMAN_MAX_JOBS_IDLE = 5\nDAGMAN_USER_LOG_SCAN_INTERVAL = 1\n")
    write("a.dag", "CONFIG own.config\nJOB A {\n\nexecutable = a\nrequirements = (\n}\nSUBDAG EXTERNAL B inner.dag\n")
    places = [(os.path.basename(finding.file), finding.line) for finding in check_dag_file("a.dag", CONFIG)]
    assert places == [("a.dag", 5), ("inner.dag", 2), ("own.config", 2)]


def test_kuntur_check_tells_a_dag_by_its_content(write):
    write("a.sub", TRUE)
    done = command("kuntur", "check", write("flow", "JOB A a.sub\nPARENT A CHILD A\n"))
    assert done.returncode == 1
    assert done.stdout.startswith("flow, line 2: These nodes form a cycle: A -> A.")


def test_vars_come_before_the_submit_file_unless_they_are_appended(read, write):
    write("a.sub", "executable = /bin/true\none = file\ntwo = file\narguments = $(one) $(two) $(three)\nqueue\n")
    dag = read('JOB A a.sub\nVARS A one="dag" three="old"\nVARS A APPEND two="dag"\nVARS A THREE="$(JOB)\\\\"\n')
    assert job_arguments(node_job(dag)) == ["file", "dag", "A\\"]


def test_a_node_takes_batch_group_and_priority_from_its_dag_and_knows_its_parents(read, write):
    write("a.sub", TRUE)
    dag = read("JOB A a.sub\nJOB B a.sub\nJOB C a.sub\nPRIORITY C 3\nPARENT A B CHILD C\n")
    own = {"ClusterId": 4, "JobBatchName": 'a $(b) "c" d', "AcctGroup": "physics"}
    job = node_job(dag, own, Options(["top.dag"], priority=10))
    wanted = own | {"ClusterId": 5, "DAGManJobId": 4, "JobPrio": 13, "DAGNodeName": "C", "DAGParentNodeNames": "A,B"}
    assert {name: job.evaluate(name) for name in wanted} == wanted


def test_the_checker_prints_mistakes_and_shape_as_json(write):
    write("a.dag", "JOB A a\nJOB B a\nJOB C a\nFINAL F a\nPARENT A CHILD B C\nRETRY Z 1\nBOGUS\n")
    done = command("condor_dag_checker", "-JSON", "a.dag")
    assert done.returncode == 1
    assert json.loads(done.stdout) == [
        {
            "DagFile": "a.dag",
            "TotalNodes": 4,
            "NumNodes": 3,
            "NumArcs": 2,
            "FinalNode": "F",
            "GraphHeight": 2,
            "GraphWidth": 2,
            "WidthByDepth": [1, 2],
            "NumErrors": 2,
            "Errors": [
                {"Reason": "'BOGUS' is not a valid DAG command", "SourceFile": "a.dag", "SourceLine": 7},
                {
                    "Reason": "References undefined node Z",
                    "SourceFile": "a.dag",
                    "SourceLine": 6,
                    "DagCommand": "RETRY",
                },
            ],
        }
    ]


def test_the_checker_exits_2_for_a_wrong_command_line_and_0_in_silence_for_a_sound_dag(write):
    assert command("condor_dag_checker").returncode == 2
    done = command("condor_dag_checker", write("a.dag", "JOB A a.sub\n"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_journal_loses_only_a_line_that_was_cut_short_and_damage_is_reported(write):
    past = read_journal(write("journal", '{"type":"Mark","node":"A","stage":"done"}\n{"type":"Mark","no'))
    Journal("journal", past.length).write([Mark("B", "done")])
    assert list(read_journal("journal").marks) == ["A", "B"]
    with pytest.raises(InputError, match=r"line 1: .*damaged.*-force"):
        read_journal(write("journal", "rubbish\n"))
