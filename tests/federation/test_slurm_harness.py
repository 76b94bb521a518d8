"""The Slurm that the other tests rely on."""

import psutil
from harness.namespaces import Network
from harness.pool import until
from harness.slurm import Slurm


def test_two_clusters_run_a_neighbours_jobs_and_leave_nothing_behind():
    with Network() as network:
        clusters = [Slurm(network, name) for name in ("east", "west")]
        for each in clusters:
            login = each.neighbour(f"login-{each.machine.name}")
            login.run("sbatch", "--output=out", "--wrap=setsid -f sleep 600; echo $(id -un) $(hostname); sleep 600")
            said = until(lambda login=login: (login.work / "out").exists() and login.read("out"), "the job")
            assert said == f"pooltest_a {each.machine.name}\n"
            assert each.queue("%T") == ["RUNNING"]
        started = [process for each in clusters for process in each.job_processes()]
        started += [process.parent() for process in started if process.parent().name() == "slurmstepd"]
        started += [psutil.Process(daemon.pid) for each in clusters for daemon in each.daemons.values()]
    assert not [each for each in started if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    assert not any(each.folder.exists() for each in clusters)
