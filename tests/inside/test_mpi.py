"""Real MPI programs, across two workers that each have their own network."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness.files import in_new_folder
from harness.namespaces import Network
from harness.pool import IDLE, RUNNING, until
from harness.steps import alive, slots_show, written
from inside.daemons import daemon_of

pytestmark = [pytest.mark.pool, pytest.mark.root]

EXAMPLE = Path(__file__).parents[2] / "examples" / "mpi"
# Each rank does the shell command that it is given, once all have met, and aborts if that fails.
SHELL_RANKS = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int rank, status;
    char number[16];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sprintf(number, "%d", rank);
    setenv("RANK", number, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if ((status = system(argv[1]))) MPI_Abort(MPI_COMM_WORLD, WEXITSTATUS(status));
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        manager = network.machine("cm").start_manager()
        for name in ("w1", "w2"):
            network.machine(name).join(manager, f"NUM_CPUS = 2\nFILESYSTEM_DOMAIN = {name}\nPOLLING_INTERVAL = 1")
        slots_show(manager, ["w1", "w2"], "Machine")
        yield network


@pytest.fixture
def cm(network):
    yield in_new_folder(network.machines[0])
    network.machines[0].run("condor_rm", "-all", check=False)


@pytest.fixture(params=["openmpi", "mpich"])
def build(request, cm):
    if not shutil.which(compiler := f"mpicc.{request.param}"):
        pytest.skip(f"{compiler} is not installed")
    source = {"allreduce": (EXAMPLE / "allreduce.c").read_text(), "ranks": SHELL_RANKS}
    return lambda name: subprocess.run(
        [compiler, "-xc", "-o", cm.work / name, "-"], input=source[name], text=True, check=True
    )


def submit(cm, script, commands="machine_count = 4", flags=""):
    cm.write("rank.sh", f"#!/bin/sh\n{script}\n")
    return cm.submit(f"""
        universe = parallel
        executable = kuntur
        arguments = mpirun {flags} ranks ./rank.sh
        transfer_input_files = ranks, rank.sh
        request_memory = 256
        output = out.$(Node)
        error = err.$(Node)
        log = log
        {commands}
        queue
    """)


def ended(cm, job, log="log"):
    done = cm.run("condor_wait", "-wait", "40", log, job, check=False)
    assert done.returncode == 0, cm.read(log)
    return cm.finished(job, "ExitCode")


def test_the_example_does_an_all_reduce_across_two_workers_and_shares_memory_within_each(cm, build):
    build("allreduce")
    job = cm.submit((EXAMPLE / "allreduce.sub").read_text(), "nodes=4")
    assert ended(cm, job, "allreduce.log") == ["0"], cm.read("err.0")
    assert [cm.read(f"err.{node}") for node in range(4)] == [""] * 4
    lines = sorted(cm.read("out.0").splitlines())
    hosts = [re.search(r" on (\w+):", line)[1] for line in lines]
    assert hosts in (["w1", "w1", "w2", "w2"], ["w2", "w2", "w1", "w1"])
    assert lines == [f"rank {rank} of 4, one of 2 on {host}: pi = 3.1415926536" for rank, host in enumerate(hosts)]
    assert cm.events("allreduce.log").count(15) == 4


def test_every_rank_has_the_cgroup_sandbox_and_variables_of_its_own_slot(cm, build):
    build("ranks")
    facts = 'echo $_CONDOR_PROCNO $_CONDOR_SLOT_NAME $OMP_NUM_THREADS; [ "$PWD" = "$_CONDOR_SCRATCH_DIR" ]'
    job = submit(cm, f"cat /proc/self/cgroup > cgroup.$RANK; ({facts}) > facts.$RANK")
    assert ended(cm, job) == ["0"], cm.read("err.0")
    nodes, slots, threads = zip(*(cm.read(f"facts.{rank}").split() for rank in range(4)), strict=True)
    assert (nodes, len(set(slots)), set(threads)) == (("0", "1", "2", "3"), 4, {"1"})
    if "cgroup" not in cm.out("condor_status", "-af", "Confinement"):
        pytest.skip("this machine lends no cgroups")
    for rank, slot in enumerate(slots):
        assert f"_{slot}\n" in cm.read(f"cgroup.{rank}")


def test_a_rank_that_aborts_gives_the_job_its_status(cm, build):
    build("ranks")
    assert ended(cm, submit(cm, "[ $RANK != 3 ] || exit 9; sleep 30")) == ["9"]


def test_unlike_nodes_run_their_own_commands_with_their_own_number_of_ranks(cm, build):
    build("ranks")
    commands = """
        request_cpus = 2
        machine_count = 1
        queue
        arguments = "mpirun --ranks-per-node 1 ranks './rank.sh threaded'"
        output = out.other
    """
    job = submit(cm, "echo $RANK $OMP_NUM_THREADS $1", commands)
    assert ended(cm, job) == ["0", "0"]
    assert sorted(cm.read("out.0").splitlines()) == ["0 1", "1 1", "2 2 threaded"]


@pytest.mark.parametrize("build", ["openmpi"], indirect=True)
def test_a_script_can_run_two_programs_in_turn_and_a_vanilla_job_has_a_rank_for_each_core(cm, build):
    build("ranks")
    cm.write("twice.sh", '#!/bin/sh -e\nfor turn in a b; do kuntur mpirun ranks "echo $turn\\$RANK"; done\n')
    common = "executable = twice.sh\ntransfer_input_files = ranks\nlog = log\nrequest_memory = 256\n"
    jobs = [
        cm.submit(common + "universe = parallel\nmachine_count = 2\noutput = out.$(Node)\nqueue"),
        cm.submit(common + "request_cpus = 2\noutput = alone\nqueue"),
    ]
    assert [ended(cm, job) for job in jobs] == [["0"], ["0"]]
    assert sorted(cm.read("out.0").split()) == sorted(cm.read("alone").split()) == ["a0", "a1", "b0", "b1"]


@pytest.mark.parametrize("build", ["mpich"], indirect=True)
def test_a_node_without_the_program_ends_the_job_and_says_so(cm, build):
    build("ranks")
    job = submit(cm, "true", "machine_count = 1\nqueue\narguments = mpirun absent\nerror = err.other")
    assert ended(cm, job) == ["1", "1"]
    assert "Node 1 ended before the program could start" in cm.read("err.0")
    assert "absent is not here. Name it in transfer_input_files" in cm.read("err.other")


@pytest.mark.parametrize("build", ["openmpi"], indirect=True)
def test_when_a_worker_is_cut_off_every_rank_stops_and_the_whole_job_runs_again(network, cm, build):
    build("ranks")
    script = f"[ -e {cm.work}/again ] && exit; echo $PPID > {cm.work}/pid.$RANK; exec sleep 100"
    job = submit(cm, script, "machine_count = 4\n+JobLeaseDuration = 5")
    pids = [written(cm, f"pid.{rank}") for rank in range(4)]
    assert cm.queued(job, "JobStatus") == [RUNNING]
    lost = network.machines[2]
    lost.unplug()
    try:
        until(lambda: not any(map(alive, pids)), "every rank to stop", 30)
        until(lambda: cm.queued(job, "JobStatus") == [IDLE], "the job to be queued again", 30)
        cm.write("again", "")
    finally:
        lost.plug_in()
    assert ended(cm, job) == ["0"]
    assert [code for code in cm.events("log") if code in (1, 4, 5)] == [1, 4, 1, 5]
    assert not list(Path("/dev/shm").glob("vader_segment.w[12].*"))


@pytest.mark.parametrize("build", ["mpich"], indirect=True)
def test_a_program_outlasts_a_crash_of_the_manager_and_the_workers(network, cm, build):
    build("ranks")
    job = submit(cm, f"echo >> {cm.work}/up.$RANK; until [ -e {cm.work}/gate ]; do sleep 0.1; done")
    written(cm, "up.3")
    for machine in network.machines:
        os.kill(daemon_of(machine, "kuntur.manager" if machine is cm else "kuntur.worker"), signal.SIGKILL)
    cm.write("gate", "")
    assert ended(cm, job) == ["0"]
    assert [cm.read(f"up.{rank}") for rank in range(4)] == ["\n"] * 4


def test_outside_a_job_mpirun_says_where_it_belongs():
    done = subprocess.run(
        ["kuntur", "mpirun", "true"], env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
    )
    assert (done.returncode, "works only inside a job" in done.stderr) == (1, True)
