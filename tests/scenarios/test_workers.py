"""What an administrator asks of a worker node: slots, start and eviction policy, maintenance, inspection."""

import time

from harness.pool import HELD, IDLE, RUNNING, SUSPENDED, USER_A, USER_B, until
from harness.steps import (
    EVICTED,
    QUIET,
    SUSPEND,
    UNSUSPEND,
    alive,
    gated,
    open_gate,
    slots,
    slots_show,
    static,
    stays_idle,
    written,
)

START_JOBS_SWITCH = """
    StartJobs = True
    STARTD_ATTRS = StartJobs, $(STARTD_ATTRS)
    START = StartJobs =?= True
    ENABLE_RUNTIME_CONFIG = True
    ENABLE_PERSISTENT_CONFIG = True
    PERSISTENT_CONFIG_DIR = $(WORK)/../persistent
    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs
"""


def statuses(pool, job):
    return sorted(pool.queued(job, "JobStatus"))


def reconfigure(pool, config):
    pool.configure(config)
    pool.run("condor_reconfig", user="root")


def test_a_partitionable_slot_mixes_job_sizes_and_gets_its_resources_back(pool):
    pool.start("""
        NUM_SLOTS = 1
        NUM_SLOTS_TYPE_1 = 1
        SLOT_TYPE_1 = 100%
        SLOT_TYPE_1_PARTITIONABLE = true
    """)
    gated(pool, "request_cpus = 2", "request_memory = 1024")
    gated(pool, "request_cpus = 1", "request_memory = 512", count=2)
    slots_show(pool, ["1 512 Busy", "1 512 Busy", "2 1024 Busy"], "Cpus", "Memory", "Activity", where="DynamicSlot")
    slots_show(pool, ["0 2048"], "Cpus", "Memory", where="PartitionableSlot")

    whole = pool.submit('executable = /bin/sh\narguments = "-c true"\nrequest_cpus = 4\nqueue\n')
    stays_idle(pool, whole)
    open_gate(pool)
    assert pool.finished(whole, "ExitCode", "CpusProvisioned") == ["0 4"]
    slots_show(pool, ["Partitionable Unclaimed 4 4096"], "SlotType", "State", "Cpus", "Memory")


def test_static_slots_are_laid_out_as_configured_and_keep_their_size(pool):
    pool.start("""
        SLOT_TYPE_1 = cpus=1, memory=512
        NUM_SLOTS_TYPE_1 = 2
        SLOT_TYPE_1_PARTITIONABLE = false
        SLOT_TYPE_2 = cpus=2, memory=75%
        NUM_SLOTS_TYPE_2 = 1
        SLOT_TYPE_2_PARTITIONABLE = false
    """)
    layout = ["1 Static 1 512", "2 Static 1 512", "3 Static 2 3072"]
    slots_show(pool, layout, "SlotID", "SlotType", "Cpus", "Memory")

    job = gated(pool, "request_memory = 1024", count=2)
    slots_show(pool, ["3"], "SlotID", where='Activity == "Busy"')
    time.sleep(QUIET)
    assert statuses(pool, job) == [IDLE, RUNNING]
    assert slots(pool, "SlotID", "SlotType", "Cpus", "Memory") == layout


def test_each_job_is_handed_its_own_unit_of_a_custom_resource(pool):
    pool.start("""
        MACHINE_RESOURCE_Dongles = red, blue
        ENVIRONMENT_FOR_AssignedDongles = DONGLE
    """)
    slots_show(pool, ["2 2"], "TotalDongles", "Dongles")

    job = gated(
        pool, "request_dongles = 1", "arguments = $(ProcId)", count=3, first=f'echo "$DONGLE" > {pool.work}/dongle.$1'
    )
    assert sorted([written(pool, "dongle.0"), written(pool, "dongle.1")]) == ["blue", "red"]
    slots_show(pool, ["blue", "red"], "AssignedDongles", where="DynamicSlot")
    stays_idle(pool, f"{job}.2")

    open_gate(pool)
    assert pool.finished(job, "ExitCode") == ["0", "0", "0"]
    assert written(pool, "dongle.2") in ("blue", "red")
    slots_show(pool, ["2 2"], "TotalDongles", "Dongles")


def test_a_reserved_slot_runs_only_its_owner_and_its_owner_runs_only_there(pool):
    pool.start(f"""
        SLOT_TYPE_1 = cpus=1
        NUM_SLOTS_TYPE_1 = 3
        SLOT_TYPE_1_PARTITIONABLE = false
        IsInstallSlot = False
        SLOT3_IsInstallSlot = True
        STARTD_ATTRS = $(STARTD_ATTRS), IsInstallSlot
        START = (MY.IsInstallSlot =!= True || TARGET.Owner == "{USER_B}") && ($(START))
        APPEND_REQ_VANILLA = (MY.Owner != "{USER_B}" || TARGET.IsInstallSlot =?= True)
    """)
    slots_show(pool, ["3"], "SlotID", where="IsInstallSlot")
    busy = 'Activity == "Busy"'

    install = gated(pool, count=2, user=USER_B)
    slots_show(pool, [f"3 {USER_B}@example.org"], "SlotID", "RemoteOwner", where=busy)
    time.sleep(QUIET)
    assert statuses(pool, install) == [IDLE, RUNNING]
    pool.run("condor_rm", install, user=USER_B)
    slots_show(pool, ["Unclaimed"] * 3, "State")

    ordinary = gated(pool, count=3)
    slots_show(pool, [f"1 {USER_A}@example.org", f"2 {USER_A}@example.org"], "SlotID", "RemoteOwner", where=busy)
    time.sleep(QUIET)
    assert statuses(pool, ordinary) == [IDLE, RUNNING, RUNNING]


def test_a_node_takes_jobs_only_once_its_health_check_passes(pool):
    pool.write(
        "health.sh",
        f"""
        #!/bin/sh
        if [ -e {pool.work}/mounted ]; then
            echo 'NODE_IS_HEALTHY = True'; echo 'NODE_STATUS = "fine"'
        else
            echo 'NODE_IS_HEALTHY = False'; echo 'NODE_STATUS = "mount missing"'
        fi
    """,
        "root",
    )
    pool.start("""
        STARTD_CRON_JOBLIST = NODEHEALTH
        STARTD_CRON_NODEHEALTH_EXECUTABLE = $(WORK)/health.sh
        STARTD_CRON_NODEHEALTH_PERIOD = 1s
        STARTD_CRON_NODEHEALTH_MODE = Periodic
        START = NODE_IS_HEALTHY =?= True
    """)
    slots_show(pool, ["mount missing"], "NODE_STATUS", where="!NODE_IS_HEALTHY")
    job = gated(pool)
    stays_idle(pool, job)

    pool.write("mounted", "")
    pool.reaches(job, RUNNING)
    slots_show(pool, ["true fine"], "NODE_IS_HEALTHY", "NODE_STATUS", where="PartitionableSlot")


def test_a_persistent_setting_keeps_a_node_closed_across_a_restart(pool):
    (pool.root / "persistent").mkdir()
    pool.start(START_JOBS_SWITCH)
    pool.run("condor_config_val", "-startd", "-set", "StartJobs = False", user="root")
    pool.run("condor_reconfig", user="root")
    slots_show(pool, ["false"], "StartJobs")

    pool.stop()
    pool.start()
    assert pool.out("condor_config_val", "-startd", "StartJobs").lower() == "false"
    job = gated(pool)
    stays_idle(pool, job)

    pool.run("condor_config_val", "-startd", "-set", "StartJobs = True", user="root")
    pool.run("condor_reconfig", user="root")
    pool.reaches(job, RUNNING)


def test_a_runtime_setting_is_for_administrators_and_is_forgotten_at_a_restart(pool):
    (pool.root / "persistent").mkdir()
    pool.start(START_JOBS_SWITCH)
    for how in ("-set", "-rset"):
        assert pool.run("condor_config_val", "-startd", how, "StartJobs = False", check=False).returncode != 0
    pool.run("condor_reconfig", user="root")
    time.sleep(QUIET)
    assert slots(pool, "StartJobs") == ["true"]

    pool.run("condor_config_val", "-startd", "-rset", "StartJobs = False", user="root")
    pool.run("condor_reconfig", user="root")
    slots_show(pool, ["false"], "StartJobs")
    job = gated(pool)
    stays_idle(pool, job)

    pool.stop()
    pool.start()
    pool.reaches(job, RUNNING)


def test_config_d_is_read_in_name_order_and_editor_backups_are_skipped(pool):
    pool.write("config.d/9naf.conf", 'Role = "naf"\nORDER = $(ORDER) naf\n', "root")
    pool.write(
        "config.d/10grid.conf",
        """
        Role = "grid"
        ORDER = $(ORDER) grid
        GRID_RESOURCE = true
        STARTD_ATTRS = $(STARTD_ATTRS), GRID_RESOURCE
    """,
        "root",
    )
    pool.write("config.d/00worker.conf", 'Role = "worker"\nORDER = worker\nSTARTD_ATTRS = Role\n', "root")
    pool.write("config.d/9naf.conf~", 'Role = "backup"\nORDER = $(ORDER) backup\n', "root")
    pool.start("LOCAL_CONFIG_DIR = $(WORK)/config.d\n")

    assert pool.out("condor_config_val", "ORDER") == "worker grid naf"
    assert f"{pool.work}/config.d/9naf.conf, line 1" in pool.out("condor_config_val", "-verbose", "Role")
    assert slots(pool, "Role", "GRID_RESOURCE") == ["naf true"]


def test_preempt_lets_a_job_retire_and_soft_kills_one_that_waived_retirement(pool):
    policy = "MaxJobRetirementTime = 3600\nMachineMaxVacateTime = 60\n"
    pool.start(policy)
    listen = f"trap 'echo USR1 > {pool.work}/$1.signal; exit 1' USR1; echo up > {pool.work}/$1.up"
    patient = gated(pool, "arguments = patient", "kill_sig = SIGUSR1", first=listen)
    hasty = gated(
        pool, "arguments = hasty", "kill_sig = SIGUSR1", "max_job_retirement_time = 0", "log = hasty.log", first=listen
    )
    written(pool, "patient.up")
    written(pool, "hasty.up")

    reconfigure(pool, policy + "START = False\nPREEMPT = True\n")
    assert written(pool, "hasty.signal") == "USR1"
    until(lambda: EVICTED in pool.events("hasty.log"), "an eviction event")
    pool.reaches(hasty, IDLE)
    slots_show(pool, [f"{patient}.0 Retiring"], "JobId", "Activity", where='State == "Claimed"')

    open_gate(pool)
    assert pool.finished(patient, "ExitCode", "NumJobStarts") == ["0 1"]
    assert not (pool.work / "patient.signal").exists()


def test_suspend_freezes_a_job_and_continue_lets_it_carry_on(pool):
    policy = "WANT_SUSPEND = True\nSUSPEND = $(CONSOLE_BUSY:False)\nCONTINUE = !$(CONSOLE_BUSY:False)\n"
    pool.start(policy)
    job = gated(pool, "log = job.log", first=f"echo up > {pool.work}/up")
    written(pool, "up")

    reconfigure(pool, policy + "CONSOLE_BUSY = True\n")
    pool.reaches(job, SUSPENDED)
    slots_show(pool, ["Suspended"], "Activity", where='State == "Claimed"')
    open_gate(pool)
    time.sleep(QUIET)
    assert statuses(pool, job) == [SUSPENDED]

    reconfigure(pool, policy)
    assert pool.finished(job, "ExitCode", "NumJobStarts", "TotalSuspensions") == ["0 1 1"]
    assert [code for code in pool.events("job.log") if code in (SUSPEND, UNSUSPEND)] == [SUSPEND, UNSUSPEND]


def test_a_draining_node_finishes_its_job_and_takes_no_other_until_the_drain_is_cancelled(pool):
    pool.start("MaxJobRetirementTime = 3600\n")
    (node,) = slots(pool, "Name")
    running = gated(pool, first=f"echo up > {pool.work}/up")
    written(pool, "up")

    pool.run("condor_drain", "-reason", "new kernel", node, user="root")
    slots_show(pool, ["true new kernel"], "Draining", "DrainReason", where="PartitionableSlot")
    waiting = gated(pool)
    stays_idle(pool, waiting)

    open_gate(pool)
    assert pool.finished(running, "ExitCode", "NumJobStarts") == ["0 1"]
    slots_show(pool, ["Drained Idle"], "State", "Activity")
    assert statuses(pool, waiting) == [IDLE]

    pool.run("condor_drain", "-cancel", node, user="root")
    assert pool.finished(waiting, "ExitCode") == ["0"]


def test_a_peaceful_off_waits_for_the_running_job_and_condor_on_brings_the_node_back(pool):
    pool.start()
    running = gated(pool, first=f"echo up > {pool.work}/up")
    written(pool, "up")

    pool.run("condor_off", "-peaceful", "-startd", user="root")
    slots_show(pool, ["Retiring"], "Activity", where='State == "Claimed"')
    waiting = gated(pool, user=USER_B)
    stays_idle(pool, waiting)

    open_gate(pool)
    assert pool.finished(running, "ExitCode", "NumJobStarts") == ["0 1"]
    slots_show(pool, [], "Name")
    stays_idle(pool, waiting)

    pool.run("condor_on", "-startd", user="root")
    assert pool.finished(waiting, "ExitCode") == ["0"]


def test_a_job_that_outgrows_its_memory_request_is_held_and_its_neighbour_is_not(pool):
    pool.start("use POLICY : Hold_If_Memory_Exceeded\n")
    modest = gated(pool, "request_memory = 128")
    greedy = gated(pool, "request_memory = 128", first=r"hoard=$(head -c 200000000 /dev/zero | tr '\0' x)")

    pool.reaches(greedy, HELD)
    assert "memory" in pool.queued(greedy, "HoldReason")[0].lower()
    open_gate(pool)
    assert pool.finished(modest, "ExitCode", "NumJobStarts") == ["0 1"]


def test_a_daemonised_child_does_not_outlive_its_job(pool):
    pool.write(
        "daemon.sh",
        f"""
        #!/bin/sh
        trap '' TERM HUP
        echo $$ > {pool.work}/daemon.pid
        while [ -e {pool.work}/daemon.pid ]; do sleep 0.2; done
    """,
    )
    pool.start()
    job = gated(pool, first=f"(setsid {pool.work}/daemon.sh < /dev/null > /dev/null 2>&1 &)")
    pid = written(pool, "daemon.pid")
    assert alive(pid)

    open_gate(pool)
    assert pool.finished(job, "ExitCode") == ["0"]
    until(lambda: not alive(pid), "the job's daemon to be gone")


def test_condor_status_finds_dedicated_slots_that_are_not_running_the_preferred_user(pool):
    pool.start(f"""
        SLOT_TYPE_1 = cpus=1
        NUM_SLOTS_TYPE_1 = 2
        SLOT_TYPE_1_PARTITIONABLE = false
        IsDedicated = True
        STARTD_ATTRS = IsDedicated
        RANK = 5 * (TARGET.Owner == "{USER_A}")
    """)
    began = int(time.time())
    gated(pool, "requirements = SlotID == 1")
    gated(pool, "requirements = SlotID == 2", user=USER_B)
    slots_show(pool, ["1 Busy 5", "2 Busy 0"], "SlotID", "Activity", "int(CurrentRank)")
    (name,) = slots(pool, "Name", where="SlotID == 2")

    def guests(age):
        where = f"CurrentRank <= 0 && Cpus>0 && IsDedicated && CurrentTime-EnteredCurrentState{age}"
        return pool.lines(
            "condor_status", "-p", f"127.0.0.1:{pool.port}", "-const", where, "-af", "Name", "-af", "RemoteOwner"
        )

    assert guests("<3600") == [f"{name} {USER_B}@example.org"]
    assert guests(">3600") == []
    assert all(began - QUIET <= int(entered) <= time.time() for entered in slots(pool, "EnteredCurrentState"))


def test_every_job_that_leaves_the_queue_leaves_a_record_for_the_accounting_probe(pool):
    records = pool.work / "records"
    records.mkdir()
    records.chmod(0o777)
    pool.start("PER_JOB_HISTORY_DIR = $(WORK)/records\n")
    done = gated(pool, "arguments = $(ProcId)", count=2, first="exit $1")
    removed = gated(pool, "hold = true", user=USER_B)
    pool.run("condor_rm", removed, user=USER_B)

    expected = {
        f"history.{done}.0": {f'Owner = "{USER_A}"', "JobStatus = 4", "ExitCode = 0"},
        f"history.{done}.1": {f'Owner = "{USER_A}"', "JobStatus = 4", "ExitCode = 1"},
        f"history.{removed}.0": {f'Owner = "{USER_B}"', "JobStatus = 3"},
    }
    until(lambda: {path.name for path in records.iterdir()} == set(expected), "one record for each job")
    for name, lines in expected.items():
        assert lines <= set((records / name).read_text().splitlines())


def test_every_slot_counts_the_claimed_cores_of_its_machine_though_the_jobs_sleep(pool):
    pool.start(static(4))
    slots_show(pool, ["0"] * 4, "TotalCpuBusy")
    gated(pool, count=3)
    slots_show(pool, ["3"] * 4, "TotalCpuBusy")
    open_gate(pool)
    slots_show(pool, ["0"] * 4, "TotalCpuBusy")
