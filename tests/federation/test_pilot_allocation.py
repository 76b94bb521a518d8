"""What a pilot takes its allocation to be."""

import math
import os

import pytest

from kuntur.errors import KunturError
from kuntur.federation.pilots.allocation import detect

SLURM = {"SLURM_JOB_ID": "7", "SLURM_CPUS_ON_NODE": "6", "SLURM_JOB_END_TIME": "5000", "SLURM_MEM_PER_CPU": "100"}


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, (6, 600, "")),
        ({"SLURM_MEM_PER_NODE": "900", "CUDA_VISIBLE_DEVICES": "0,1"}, (6, 900, "")),
        ({"SLURM_GPUS_ON_NODE": "0"}, (6, 600, "")),
        ({"SLURM_JOB_GPUS": "0"}, (6, 600, "0")),
        ({"SLURM_JOB_GPUS": "2,3", "CUDA_VISIBLE_DEVICES": "0,1"}, (6, 600, "0,1")),
    ],
)
def test_slurms_variables_give_the_size(tmp_path, more, expected):
    found = detect(SLURM | more, 1000, tmp_path)
    assert (found.cpus, found.memory, found.gpus, found.ends_at) == (*expected, 5000)


def test_a_nodes_second_task_does_not_offer_it_again(tmp_path):
    with pytest.raises(KunturError, match="ntasks-per-node"):
        detect(SLURM | {"SLURM_LOCALID": "1"}, 0, tmp_path)


def test_the_affinity_mask_narrows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {8, 9})
    assert detect(SLURM, 0, tmp_path).cpus == detect({}, 0, tmp_path).cpus == 2


@pytest.mark.parametrize(
    "files",
    [
        {"": "0::/job/step", "job/memory.max": "524288000", "job/step/memory.max": "max", "job/cpu.max": "350 100"},
        {"": "0::/hidden/from/a/container", "memory.max": "524288000\n", "cpu.max": "300000 100000\n"},
        {
            "": "4:memory:/job\n2:cpu,cpuacct:/job\n1:name=systemd:/\n",
            "memory/job/memory.limit_in_bytes": "524288000",
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "cpu,cpuacct/job/cpu.cfs_quota_us": "300000",
            "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
            "cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_the_tightest_cgroup_narrows_it(tmp_path, files):
    tree(tmp_path, {f"sys/fs/cgroup/{name}" if name else "proc/self/cgroup": text for name, text in files.items()})
    found = detect({}, 0, tmp_path)
    assert (found.cpus, found.memory, found.ends_at) == (3, 500, math.inf)


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_htcondors_ads_give_the_size_the_place_and_the_end(tmp_path, mark, end):
    slot = ["Cpus = 3", "Memory = 700", "Disk = 9000", 'AssignedGPUs = "GPU-aa, GPU-bb"', 'Name = "slot1_2@n"']
    job = ["ClusterId = 4", "ProcId = 1", 'GlobalJobId = "ap.lab#4.1#9"', "AllowedJobDuration = 600"]
    tree(tmp_path, {"slot": mark + end.join([*slot, "GLIDEIN_ToDie = 9000"]), "job": mark + end.join(job)})
    found = detect({"_CONDOR_MACHINE_AD": f"{tmp_path}/slot", "_CONDOR_JOB_AD": f"{tmp_path}/job"}, 1000, tmp_path)
    assert (found.cpus, found.memory, found.disk, found.gpus, found.ends_at) == (3, 700, 9000, "GPU-aa,GPU-bb", 1600)
    assert (found.system, found.queue, found.job, found.slot) == ("HTCondor", "ap.lab", "4.1", "slot1_2")


def test_an_empty_slot_ad_is_not_taken_for_the_whole_machine(tmp_path):
    with pytest.raises(KunturError, match="size is unknown"):
        detect({"_CONDOR_MACHINE_AD": str(tree(tmp_path, {"slot": ""}) / "slot")}, 0, tmp_path)
