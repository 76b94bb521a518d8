"""Jobs on a real worker: what they find, how they are held, and what survives a crash."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from harness.keeper import cgroups_with
from harness.pool import HELD, RUNNING, USER_A, USER_B, account, until
from harness.steps import add_config, alive, gated, open_gate, slots, slots_show, written

QUICK = "POLLING_INTERVAL = 0.2\n"


def worker_of(pool):
    """None while the master has yet to start the next one."""
    for pid in pool.processes():
        try:
            if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(b"kuntur.worker\0"):
                return pid
        except OSError:
            continue
    return None


def shell(pool, script, *commands, user=USER_A):
    name = f"shell{len(list(pool.work.glob('shell*')))}.sh"
    pool.write(name, f"#!/bin/sh\n{script}\n", user)
    return pool.submit("\n".join([f"executable = {name}", *commands, "queue"]), user=user)


def hold_of(pool, job):
    pool.reaches(job, HELD)
    code, subcode, reason = pool.queued(job, "HoldReasonCode", "HoldReasonSubCode", "HoldReason")[0].split(" ", 2)
    return int(code), int(subcode), reason


def test_a_job_finds_its_ads_and_htcondors_variables_and_leaves_nothing_behind(pool):
    pool.start("STARTER_JOB_ENVIRONMENT = \"SITE='north hall' MINE=site\"\nJOB_RENICE_INCREMENT = 5\n")
    script = 'env; echo NICE=$(nice); grep -h "^Cpus \\|^ProcId " $_CONDOR_MACHINE_AD $_CONDOR_JOB_AD | tr -d " "'
    litter = "cd $_CONDOR_SCRATCH_DIR; mkdir -p a/b; ln -s /etc link; chmod 0 a"
    job = shell(pool, f"{script}; {litter}", "request_cpus = 2", "output = out", "environment = MINE=job")
    assert pool.finished(job, "ExitCode", "ResidentSetSize > 0") == ["0 true"]
    seen = dict(line.split("=", 1) for line in pool.read("out").splitlines())
    execute = pool.root / "local/execute"
    assert Path(seen["_CONDOR_SCRATCH_DIR"]).parent == execute and seen["TMPDIR"] == seen["_CONDOR_SCRATCH_DIR"]
    wanted = {"OMP_NUM_THREADS": "2", "Cpus": "2", "ProcId": "0", "_CONDOR_SLOT": "slot1_1", "NICE": "5"}
    wanted |= {"SITE": "north hall", "MINE": "job", "HOME": account(USER_A).pw_dir, "PWD": str(pool.work)}
    assert {name: seen[name] for name in wanted} == wanted
    assert "CONDOR_CONFIG" not in seen

    local = shell(pool, "id -un", "universe = local", "output = local")
    assert (pool.finished(local, "ExitCode"), pool.read("local")) == (["0"], f"{USER_A}\n")
    until(lambda: not list(execute.glob("*_[0-9]*")), "the sandboxes to be removed")
    processes = pool.processes()
    pool.stop()
    until(lambda: not any(map(alive, processes)), "the keepers to leave")
    assert not cgroups_with(pool.root.name)


def test_a_job_that_cannot_start_is_held_with_the_cause_and_htcondors_code(pool):
    pool.write("closed/keep", "", "root")
    pool.start()
    absent = pool.submit("executable = /absent\ntransfer_executable = false\nqueue")
    unwritable = pool.submit("executable = /bin/true\noutput = closed/out\nskip_filechecks = true\nqueue")
    nowhere = shell(pool, "true", '+Iwd = "/absent"', "should_transfer_files = NO")
    assert hold_of(pool, absent)[:2] == (6, 2)
    assert hold_of(pool, nowhere)[:2] == (14, 2)
    code, subcode, reason = hold_of(pool, unwritable)
    assert (code, subcode) == (7, 13) and f"{pool.work}/closed/out" in reason


def test_a_job_killed_for_memory_is_held_or_runs_again_with_more(pool):
    pool.start(QUICK)
    if slots(pool, "CgroupEnforced") != ["true"]:
        pytest.skip("this machine has no memory cgroup")
    hoard = r"hoard=$(head -c 150000000 /dev/zero | tr '\0' x)"
    greedy = shell(pool, hoard, "request_memory = 100")
    growing = shell(pool, hoard, "request_memory = 100", "retry_request_memory = 1000")
    code, subcode, reason = hold_of(pool, greedy)
    assert (code, subcode) == (34, 102) and "asked for 100 MB" in reason and "request_memory = " in reason
    assert pool.finished(growing, "ExitCode", "NumJobStarts", "RequestMemory", "MemoryUsage > 140") == ["0 2 1000 true"]


def test_a_job_that_outgrows_its_disk_is_held(pool):
    pool.start(QUICK + "STARTD_ENFORCE_DISK_LIMITS = true\n")
    fill = "cd $_CONDOR_SCRATCH_DIR; for n in $(seq 99); do head -c 50000 /dev/zero > $n; done"
    greedy, modest = (gated(pool, f"request_disk = {size}", first=fill) for size in ("1M", "10M"))
    assert hold_of(pool, greedy)[:2] == (34, 104)
    open_gate(pool)
    assert pool.finished(modest, "ExitCode", "DiskUsage >= 4800") == ["0 true"]


def test_a_wrapper_starts_each_job_in_a_private_folder_and_can_refuse_one(pool):
    pool.write(
        "wrap.sh",
        """
        #!/bin/sh
        [ "$2" = refuse ] && echo no licence > $_CONDOR_WRAPPER_ERROR_FILE && exit 1
        WRAPPED=yes exec "$@"
    """,
        "root",
    )
    pool.write("private/theirs", "")
    pool.start("USER_JOB_WRAPPER = $(WORK)/wrap.sh\nMOUNT_UNDER_SCRATCH = /tmp, $(WORK)/private\n")
    job = shell(pool, "touch private/mine; echo $WRAPPED $(ls private)", "output = out")
    assert (pool.finished(job, "ExitCode"), pool.read("out")) == (["0"], "yes mine\n")
    assert os.listdir(pool.work / "private") == ["theirs"]
    assert "no licence" in hold_of(pool, shell(pool, "true", "arguments = refuse"))[2]


def test_a_job_sees_only_the_gpus_that_it_was_given(pool):
    smi = """
        #!/bin/sh
        echo '0, GPU-aaaaaaaa-0, 40960, 8.0, 00000000:17:00.0, Enabled, 550.54, NVIDIA A100'
        echo '1, GPU-bbbbbbbb-0, 15360, 7.5, 00000000:65:00.0, Enabled, 550.54, Tesla T4'
    """
    pool.env["PATH"] = f"{pool.write('bin/nvidia-smi', smi, 'root').parent}:{pool.env['PATH']}"
    pool.start("use FEATURE : GPUs\n")
    wishes = {
        "small": "request_gpus = 1\nrequire_gpus = GlobalMemoryMb < 20000",
        "both": "request_gpus = 2",
        "none": "",
    }
    jobs = [shell(pool, "echo $CUDA_VISIBLE_DEVICES", f"output = {name}", wish) for name, wish in wishes.items()]
    assert [pool.finished(job, "ExitCode") for job in jobs] == [["0"]] * 3
    assert [pool.read(name).strip() for name in wishes] == ["GPU-bbbbbbbb", "GPU-aaaaaaaa,GPU-bbbbbbbb", "10000"]


def test_strangers_run_as_slot_users_and_never_share_one(pool):
    pool.start("STARTD.UID_DOMAIN = elsewhere.org\n")
    for name, user in (("a1", USER_A), ("a2", USER_A), ("b", USER_B)):
        gated(pool, "should_transfer_files = YES", user=user, first=f"id -u > {pool.work}/{name}")
        written(pool, name)
    assert [written(pool, name) for name in ("a1", "a2", "b")] == ["65534", "65534", "60706"]


def test_without_cgroups_a_job_is_pinned_and_tracked_and_its_slot_says_so(pool):
    pool.start("BASE_CGROUP =\n")
    assert slots(pool, "Confinement") == ["process tracking, affinity"]
    job = shell(
        pool,
        "env -i nproc; (setsid sh -c 'echo $$ > pid; exec sleep 600' &); until [ -s pid ]; do :; done; env -i nproc",
        "output = out",
    )
    assert (pool.finished(job, "ExitCode"), pool.read("out")) == (["0"], "1\n1\n")
    assert not alive(written(pool, "pid"))


def test_a_probe_that_hangs_or_crashes_closes_the_node_until_it_answers_again(pool):
    pool.write("mode", "true\n")
    pool.write("probe.sh", f"#!/bin/sh\necho IS_BROKEN = False\n. {pool.work}/mode\n", "root")
    pool.write("stream.sh", "#!/bin/sh\necho Beat = 1; echo -; echo Beat = 2; echo -; exec sleep 600\n", "root")
    pool.start("""
        use FEATURE : StartdCronPeriodic(DISK, 1s, $(WORK)/probe.sh)
        use FEATURE : StartdCronContinuous(HEART, $(WORK)/stream.sh)
        use FEATURE : StartdCronOneShot(BOOT, kuntur, probe --uptime 1 --mount / --mount $(WORK))
        STARTD_CRON_DISK_KILL = true
        STARTD_CRON_HEART_PREFIX = Heart
        START = IS_BROKEN =!= True
    """)
    slots_show(pool, [f"2 false {pool.work} is not mounted"], "HeartBeat", "NODE_IS_HEALTHY", "NODE_STATUS")
    for mode, words in (("sleep 600", "did not finish"), ("kill -SEGV $$", "signal 11")):
        pool.write("mode", f"{mode}\n")
        slots_show(
            pool,
            ["DISK false undefined"],
            "FailedProbes",
            "Requirements",
            "IS_BROKEN",
            where=f'regexp("{words}", ClosedReason)',
        )
    pool.write("mode", "sleep 600\n")
    os.kill(worker_of(pool), signal.SIGKILL)
    slots_show(pool, ["DISK false"], "FailedProbes", "Requirements", where='regexp("did not finish", ClosedReason)')
    job = shell(pool, "true")
    assert "The probe DISK" in pool.run("kuntur", "why", str(job)).stdout
    pool.write("mode", "true\n")
    assert pool.finished(job, "ExitCode") == ["0"]


def test_a_probe_that_fails_from_the_first_closes_the_node_if_start_reads_what_it_printed(pool):
    pool.write("probe.sh", "#!/bin/sh\necho IS_BROKEN = True\nexit 3\n", "root")
    pool.start("use FEATURE : StartdCronPeriodic(DISK, 1m, $(WORK)/probe.sh)\nSTART = IS_BROKEN =!= True\n")
    slots_show(pool, ["DISK false"], "FailedProbes", "Requirements", where='regexp("status 3", ClosedReason)')


def test_an_administrator_sees_vacates_and_drains_a_machine_and_a_user_only_sees(pool):
    pool.start("MaxJobRetirementTime = 3600\n")
    job = gated(pool, "arguments = $(ProcId)", count=2, first=f"echo $$ >> {pool.work}/starts.$1")
    pid, (node,) = written(pool, "starts.0"), slots(pool, "Machine", where="PartitionableSlot")
    slots_show(pool, ["2"], "NumDynamicSlots", where="PartitionableSlot")
    pool.reaches(job, RUNNING)
    assert [f"{USER_A}@example.org", f"{job}.0", pid] in [
        row.split()[::3][:2] + row.split()[5:6] for row in pool.lines("condor_who")
    ]
    for command in (["condor_vacate"], ["condor_drain", node]):
        assert pool.run(*command, check=False).returncode == 1
    assert "No worker named" in pool.run("condor_drain", "absent", user="root", check=False).stderr
    assert "has no slot9" in pool.run("condor_vacate", f"slot9@{node}", user="root", check=False).stderr
    assert "not true" in pool.run("condor_drain", "-check", "Cpus > 99", node, user="root", check=False).stderr

    pool.run("condor_vacate", *pool.queued(f"{job}.0", "RemoteHost"), user="root")
    until(lambda: pool.queued(job, "NumJobStarts") == ["2", "1"], "only the first job to start again")
    pool.run("condor_drain", "-quick", "-resume-on-completion", node, user="root")
    until(lambda: pool.queued(job, "NumJobStarts", "VacateReasonCode") == ["3 1014", "2 1014"], "both to start again")

    pool.run("condor_drain", node, user="root")
    os.kill(worker_of(pool), signal.SIGKILL)
    open_gate(pool)
    assert pool.finished(job, "NumJobStarts") == ["2", "3"]
    slots_show(pool, ["Drained Idle"], "State", "Activity")
    pool.run("condor_drain", "-cancel", node, user="root")
    pool.run("condor_drain", "-exit-on-completion", node, user="root")
    slots_show(pool, [], "Name")


def test_a_reconfig_with_impossible_slots_keeps_the_old_ones_and_a_good_one_keeps_the_job(pool):
    job = gated(pool.start())
    pool.reaches(job, RUNNING)
    pool.configure("NUM_SLOTS = 99\n")
    refused = pool.run("condor_reconfig", user="root", check=False)
    assert refused.returncode and "NUM_CPUS" in refused.stderr
    add_config(pool, "NUM_SLOTS = 2")
    slots_show(pool, ["1 1", "2 2"], "SlotID", "Cpus", where="PartitionableSlot")
    open_gate(pool)
    assert pool.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]


def test_a_killed_keepers_job_is_dead_before_it_runs_again(pool):
    first = f"""
        (setsid flock -n {pool.work}/lock sleep 600 || echo >> {pool.work}/overlap) &
        sleep 0.2; echo $PPID >> {pool.work}/keepers
    """
    job = gated(pool.start(), first=first)
    os.kill(int(written(pool, "keepers")), signal.SIGKILL)
    until(lambda: len(set(pool.read("keepers").split())) == 2, "the job to run under a new keeper")
    assert not (pool.work / "overlap").exists()
    open_gate(pool)
    assert pool.finished(job, "ExitCode") == ["0"]


def test_a_frozen_workers_job_dies_with_its_lease_and_runs_again(pool):
    job = gated(pool.start(), "+JobLeaseDuration = 2", first=f"echo $$ >> {pool.work}/starts")
    pid, worker = written(pool, "starts"), worker_of(pool)
    time.sleep(3)
    assert alive(pid)
    os.kill(worker, signal.SIGSTOP)
    try:
        until(lambda: not alive(pid), "the lease to end")
    finally:
        os.kill(worker, signal.SIGCONT)
    until(lambda: len(pool.read("starts").split()) == 2, "the job to run again")
    open_gate(pool)
    assert pool.finished(job, "ExitCode") == ["0"]


def test_a_worker_killed_at_random_loses_no_job_and_runs_none_twice(pool):
    chance, count = random.Random(8), 150
    pool.write("job.sh", f"#!/bin/sh\necho $1 >> {pool.work}/runs\nsleep 0.0$(($1 % 9))\necho $1 > result.$1\n")
    job = pool.start().submit(f"""
        executable = job.sh
        arguments = $(ProcId)
        should_transfer_files = YES
        queue {count}
    """)
    written(pool, "runs")
    for _ in range(3):
        goal = min(len(pool.read("runs").split()) + chance.randint(9, 30), count)
        while len(pool.read("runs").split()) < goal:
            assert pool.master.poll() is None
            time.sleep(0.005)
        os.kill(until(lambda: worker_of(pool), "a worker"), signal.SIGKILL)
    assert pool.finished(job, "ExitCode", "NumJobStarts") == ["0 1"] * count
    assert sorted(map(int, pool.read("runs").split())) == list(range(count))
    assert [pool.read(f"result.{number}") for number in range(count)] == [f"{number}\n" for number in range(count)]
