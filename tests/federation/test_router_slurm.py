"""Routes and grid universe jobs, against a real Slurm."""

import re
import shutil
import time

import pytest
from harness.namespaces import Network
from harness.pool import IDLE, RUNNING, SUSPENDED, USER_A, until
from harness.routing import ROUTER, TO_SLURM, hold_reason, is_tidy, kill_router, router_of, script, staged
from harness.slurm import Slurm
from harness.steps import written

pytestmark = [pytest.mark.pool, pytest.mark.root]

GRID = "universe = grid\ngrid_resource = batch slurm\n"
ROUTED = "+WantJobRouter = true\n"
# Each command dies with the router once, before or after it acts, when a file of that name is there.
SABOTEUR = """#!/bin/sh
if rm {work}/kill-before-{name} 2>/dev/null; then {kill}; exit 1; fi
{real} "$@"; status=$?
if rm {work}/kill-after-{name} 2>/dev/null; then {kill}; fi
exit $status
"""
# A transfer plugin that does the same with half of an input written.
HALVES = """#!/bin/sh
[ "$1" = -classad ] && echo 'SupportedMethods = "halves"' && exit
echo first >> "$2"
if rm {work}/kill-staging 2>/dev/null; then {kill}; exit 1; fi
echo second >> "$2"
"""


@pytest.fixture(scope="module")
def cluster():
    with Network() as network:
        yield Slurm(network, config="KillWait=2\nMinJobAge=2")


@pytest.fixture(scope="module")
def started(cluster):
    machine = cluster.neighbour("ap")
    wait = f"touch {machine.work}/kill; while [ -e {machine.work}/kill ]; do sleep 0.1; done"
    for name in ("sbatch", "squeue", "scontrol", "scancel"):
        machine.write(f"bin/{name}", SABOTEUR.format(work=machine.work, name=name, real=shutil.which(name), kill=wait))
    route = TO_SLURM.format("REQUIREMENTS TARGET.WantJobRouter\nFailureRateThreshold = 10\nDEFAULT BatchRuntime 600")
    plugin = machine.write("halves", HALVES.format(work=machine.work, kill=wait), "root")
    programs = f"JOB_ROUTER_SLURM_BIN = {machine.work}/bin\nFILETRANSFER_PLUGINS = {plugin}\n"
    return machine.start_manager(f"{ROUTER}{staged(machine)}{route}{programs}")


@pytest.fixture
def ap(started, cluster):
    yield started
    until(lambda: not cluster.queue() and not any((started.root / "staging").iterdir()), "nothing to be left")
    assert "Traceback" not in (started.root / "local/log/JobRouterLog").read_text()


def lasting(ap, name, first=""):
    body = (
        f"{first}\necho $SLURM_JOB_ID >> {ap.work}/{name}.runs\nuntil [ -e {ap.work}/{name}.gate ]; do sleep 0.2; done"
    )
    return f"executable = {script(ap, name, body)}\n"


def test_a_routed_job_runs_as_its_owner_and_its_state_and_output_come_back(ap):
    ap.write("data/in put.txt", "one\n")
    ap.write("stdin.txt", "two\n")
    body = (
        'cat "data/in put.txt" -; id -un; echo "$1|$2|$ODD|$SLURM_CPUS_PER_TASK" >&2; mkdir d; echo 3 >d/made; exit 137'
    )
    job = ap.submit(f"""
        executable = {script(ap, "whole.sh", body)}
        arguments = "'a ''b' `c`;$HOME"
        environment = "ODD='x ""y"" $z'"
        input = stdin.txt
        transfer_input_files = data
        transfer_output_files = d/made
        transfer_output_remaps = "made = renamed"
        output = whole.out
        error = whole.err
        log = whole.log
        request_cpus = 2
        {ROUTED}queue
    """)
    ap.run("condor_wait", "whole.log")
    assert (ap.read("whole.out"), ap.read("renamed")) == (f"one\ntwo\n{USER_A}\n", "3\n")
    assert ap.read("whole.err") == """a 'b|`c`;$HOME|x "y" $z|2\n"""
    assert ap.events("whole.log") == [0, 27, 1, 5]
    told = ap.finished(job, "ExitCode", "ExitBySignal", "RouteName", "GridResource", "GridJobStatus", "NumJobStarts")
    assert told == ["137 false Far batch slurm COMPLETED 1"]


def test_a_signal_and_the_cpu_time_come_back_from_a_job_that_runs_in_place(ap):
    body = "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done; pwd; echo also >&2; kill -9 $$"
    lines = "should_transfer_files = NO\noutput = both.txt\nerror = both.txt"
    job = ap.submit(f"{GRID}executable = {script(ap, 'busy.sh', body)}\n{lines}\nqueue")
    assert ap.finished(job, "ExitBySignal", "ExitSignal", "RemoteUserCpu > 0.02") == ["true 9 true"]
    assert ap.read("both.txt") == f"{ap.work}\nalso\n"


def test_a_running_job_is_shown_tailed_suspended_vacated_held_and_removed(ap, cluster):
    job = ap.submit(f"{lasting(ap, 'long', 'echo begun')}output = long.out\n{ROUTED}queue")
    ap.reaches(job, RUNNING)
    first = written(ap, "long.runs")
    assert cluster.queue("%i %u %l") == [f"{first} {USER_A} 10:00"]
    assert ap.run("condor_router_q", "-S").stdout == (
        "   JOBS ST Route                GridResource\n      1  R Far                  batch slurm\n"
    )
    assert ap.lines("condor_router_q", "-route", "Far", "-af", "RoutedToJobId") == [first]
    assert ap.lines("condor_router_q", "-idle", "-af", "RoutedToJobId") == []
    assert f"Its copy {first} is running in Slurm" in ap.out("kuntur", "why", job)
    assert ap.out("condor_tail", f"{job}.0") == "begun"
    assert ap.lines("condor_q", "-grid")[-1].split() == [f"{job}.0", USER_A, "RUNNING", "batch->slurm", first]
    assert f"srun --jobid {first} " in ap.run("condor_ssh_to_job", job, "true", check=False).stderr
    ap.run("condor_suspend", job)
    ap.reaches(job, SUSPENDED)
    until(lambda: "stopped" in {process.status() for process in cluster.job_processes()}, "the copy to stop")
    ap.run("condor_continue", job)
    ap.reaches(job, RUNNING)
    ap.run("condor_vacate_job", job)
    until(lambda: len(ap.read("long.runs").split()) == 2, "a second run")
    assert cluster.queue() == ap.read("long.runs").split()[1:]
    ap.run("condor_hold", job)
    until(lambda: not cluster.queue() and ap.queued(job, "RouteName") == ["undefined"], "the copy to go")
    ap.run("condor_release", job)
    until(lambda: len(ap.read("long.runs").split()) == 3, "a third run")
    ap.run("condor_rm", job)
    assert ap.finished(job, "JobStatus") == ["3"]
    assert cluster.job_processes() == []


def test_an_edit_reaches_a_copy_that_waits(ap, cluster):
    job = ap.submit(
        f"{GRID}executable = /bin/true\nbatch_runtime = 120\nbatch_extra_submit_args = --begin=now+1hour\nqueue"
    )
    until(lambda: cluster.queue("%l %r") == ["2:00 BeginTime"], "the copy to wait")
    assert ap.queued(job, "JobStatus", "GridJobStatus") == [f"{IDLE} IDLE"]
    ap.run("condor_qedit", job, "BatchExtraSubmitArgs", '""')
    assert ap.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("batch_queue = none", "0 Slurm does not take it: sbatch: error: invalid partition"),
        ("batch_extra_submit_args = --array=1-3", "With --array=1-3 in batch_extra_submit_args"),
        ("batch_extra_submit_args = --arr 1-3", "With --arr in batch_extra_submit_args"),
        ("batch_extra_submit_args = -Qa1-3", "With -Qa1-3 in batch_extra_submit_args"),
        ('+RequestGPUs = real("INF")', "RequestGPUs is inf, which is no amount"),
        ("executable = /no/such\ntransfer_executable = false", "6 Slurm's node cannot execute /no/such"),
        ("transfer_output_files = absent", "12 Transfer output files failure"),
        ('+GridResource = "arc far"', "Kuntur cannot send a job to the grid type 'arc'"),
    ],
)
def test_a_job_that_cannot_run_there_is_held_with_the_reason(ap, lines, words):
    assert words in hold_reason(ap, ap.submit(f"{GRID}executable = /bin/true\n{lines}\nqueue"))


def test_a_job_that_slurm_refuses_has_not_started(ap):
    job = ap.submit(f"{GRID}executable = /bin/true\nbatch_queue = none\nqueue")
    ap.reaches(job, "5")
    assert ap.queued(job, "JobStartDate") == ["undefined"]
    ap.run("condor_rm", job)


def test_a_line_of_a_users_text_is_no_option_for_sbatch(ap):
    program = script(ap, "text.sh", 'printf %s "$ODD|$SLURM_ARRAY_TASK_ID"')
    odd = "\n#PBS -q none\n#BSUB -q none\n#SBATCH -p none\n"
    job = ap.submit(f"{GRID}executable = {program}\noutput = text.out\nhold = true\nqueue")
    ap.run("condor_qedit", job, "Environment", f"\"ODD='{odd}'\"")
    ap.run("condor_release", job)
    assert ap.finished(job, "ExitCode") == ["0"]
    assert ap.read("text.out") == f"{odd}|"


def test_a_stray_word_for_sbatch_leaves_no_job_that_nobody_follows(ap):
    stray = script(ap, "stray.sh", "true")
    job = ap.submit(f"{GRID}executable = /bin/true\nbatch_extra_submit_args = {stray}\nqueue")
    assert re.search(r"Its copy \d+ did not begin", hold_reason(ap, job))


def test_a_job_that_writes_in_its_scripts_notes_troubles_nobody(ap):
    body = "printf 'began %05000d\\nended 1 %05000d\\n' 1 1 > ../notes"
    job = ap.submit(f"{GRID}executable = {script(ap, 'notes.sh', body)}\nshould_transfer_files = YES\nqueue")
    assert "did not begin" in hold_reason(ap, job)


def test_a_copy_that_renames_itself_is_not_taken_for_gone(ap, cluster):
    job = ap.submit(f"{GRID}{lasting(ap, 'named', 'scontrol update job=$SLURM_JOB_ID name=mine')}queue")
    until(lambda: cluster.queue("%j") == ["mine"], "the new name")
    # Its whole life takes several looks at the queue.
    assert ap.finished(ap.submit(f"{GRID}executable = /bin/true\nqueue"), "ExitCode") == ["0"]
    ap.write("named.gate", "")
    assert ap.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]


def test_a_copy_that_is_cancelled_there_holds_a_grid_job_and_sends_a_routed_one_again(ap, cluster):
    grid, routed = ap.submit(f"{GRID}{lasting(ap, 'g')}queue"), ap.submit(f"{ROUTED}{lasting(ap, 'r')}queue")
    ids = [written(ap, "g.runs"), written(ap, "r.runs")]
    cluster.machine.run("scancel", *ids)
    assert f"Its copy {ids[0]} was removed in Slurm" in hold_reason(ap, grid)
    until(lambda: len(ap.read("r.runs").split()) == 2, "a second run")
    ap.write("r.gate", "")
    assert ap.finished(routed, "ExitCode", "NumJobStarts") == ["0 2"]


def kill_router_at(ap, step):
    until((ap.work / "kill").exists, f"the step {step}")
    kill_router(ap)
    (ap.work / "kill").unlink()


def test_a_routed_job_survives_the_router_being_killed_with_half_of_its_input_fetched(ap):
    ap.write("kill-staging", "")
    reader = script(ap, "reader.sh", f"cat input >> {ap.work}/reader.saw")
    job = ap.submit(f"executable = {reader}\ntransfer_input_files = halves://site/input\n{ROUTED}queue")
    kill_router_at(ap, "staging")
    assert ap.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]
    assert ap.read("reader.saw") == "first\nsecond\n"


@pytest.mark.parametrize("step", ["before-scancel", "after-scancel"])
def test_a_vacated_job_runs_again_only_after_its_copy_though_the_router_is_killed_as_it_cancels(ap, step):
    alone = f"exec 9>{ap.work}/{step}.lock; flock -n 9 || exit 1"
    job = ap.submit(f"{lasting(ap, step, alone)}{ROUTED}queue")
    written(ap, f"{step}.runs")
    ap.reaches(job, RUNNING)
    ap.write(f"kill-{step}", "")
    ap.run("condor_vacate_job", job)
    kill_router_at(ap, step)
    until(lambda: len(ap.read(f"{step}.runs").split()) == 2, "a second run")
    ap.write(f"{step}.gate", "")
    assert ap.finished(job, "ExitCode", "NumJobStarts") == ["0 2"]


@pytest.mark.parametrize("step", ["before-sbatch", "after-sbatch", "before-scontrol", "after-scontrol", "after-squeue"])
def test_a_routed_job_survives_the_router_being_killed_at_each_step(ap, step):
    """Whichever step the first kill comes at, more come while the job runs and while its end is being reported."""
    ap.write(f"kill-{step}", "")
    job = ap.submit(f"{lasting(ap, step, 'echo made > $1')}arguments = {step}.made\nlog = {step}.log\n{ROUTED}queue")
    kill_router_at(ap, step)
    ap.reaches(job, RUNNING)
    kill_router(ap)
    ap.write(f"{step}.gate", "")
    for phase in ("returning", "clearing", "over"):
        errands = ap.root / "local/spool/router/errands"
        while ap.events(f"{step}.log")[-1] != 5:
            if any(f'"phase":"{phase}"' in text and f'"job":[{job},' in text for text in texts_in(errands)):
                kill_router(ap)
                break
    assert ap.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]
    assert len(ap.read(f"{step}.runs").split()) == 1
    assert ap.read(f"{step}.made") == "made\n"
    assert [code for code in ap.events(f"{step}.log") if code != 27] == [0, 1, 5]


def texts_in(folder):
    time.sleep(0.002)
    for path in folder.glob("[0-9]*"):
        try:
            yield path.read_text()
        except FileNotFoundError:
            continue


def test_a_job_that_slurm_has_forgotten_by_the_time_the_router_is_back_is_not_run_again(ap, cluster):
    job = ap.submit(lasting(ap, "unseen", "trap 'exit 7' EXIT") + f"{ROUTED}queue")
    ap.reaches(job, RUNNING)
    ap.run("condor_off", "-subsystem", "JOB_ROUTER", user="root")
    until(lambda: not router_of(ap), "the router to stop")
    ap.write("unseen.gate", "")
    until(lambda: not cluster.queue(), "the copy to end")
    cluster.stop("slurmctld")
    for state in (cluster.folder / "state").glob("job_state*"):
        state.unlink()
    cluster.start("slurmctld")
    until(lambda: cluster.machine.run("squeue", check=False).returncode == 0, "Slurm")
    assert cluster.queue("%i", "--states=all") == []
    ap.run("condor_on", "-subsystem", "JOB_ROUTER", user="root")
    assert ap.finished(job, "ExitCode", "NumJobStarts") == ["7 1"]


def test_an_access_point_starts_its_router_only_for_a_grid_job_and_again_after_a_restart(cluster):
    plain = cluster.neighbour("plain")
    plain.start_manager(staged(plain))
    assert router_of(plain) is None
    job = plain.submit(f"{GRID}{lasting(plain, 'job')}queue")
    plain.reaches(job, RUNNING)
    plain.stop()
    plain.write("job.gate", "")
    plain.launch()
    until(lambda: plain.run("condor_q", check=False).returncode == 0, "the restart")
    assert plain.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]
    until(lambda: is_tidy(plain), "the journal to empty")
