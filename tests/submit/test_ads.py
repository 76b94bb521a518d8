"""The expected values are those of HTCondor 25.7.2's condor_submit."""

import pytest

from kuntur.classad import ClassAd, matches, parse, unparse
from kuntur.submit.commands import COMMANDS, REFUSED

SLOT = {"Arch": "X86_64", "OpSys": "LINUX", "Disk": 10**7, "Memory": 4096, "Cpus": 2, "HasFileTransfer": True}


@pytest.mark.parametrize(
    ("lines", "attribute", "value"),
    [
        ("", "RequestMemory", "128"),
        ("request_memory = 1.5 GB", "RequestMemory", "1536"),
        ("request_memory = 1024.000KB", "RequestMemory", "1"),
        ("request_memory = 1025k", "RequestMemory", "2"),
        ("request_disk = 2G", "RequestDisk", "2097152"),
        ("RequestCpus = MY.Cores", "RequestCpus", "MY.Cores"),
        ("request_Tapes = 2", "RequestTapes", "2"),
        ("request_memory = 1G, 2G, 4G", "RetryRequestMemory", "{2048, 4096}"),
        ("request_gpus = 1\ngpus_minimum_runtime = 12.4", "GPUsMinRuntime", "12040"),
        (
            "request_gpus = 1\nrequire_gpus = a || b\ngpus_minimum_memory = 4G",
            "RequireGPUs",
            "(a || b) && GlobalMemoryMb >= GPUsMinMemory",
        ),
        ('+Group = "a"\nMY.group = "b"', "Group", '"b"'),
        ("+ProjectName =", "ProjectName", "undefined"),
        ('MY.JobId = "$(ClusterId).$(ProcId)"\nbatch_name = $F(MY.JobId)', "JobBatchName", '"1.0"'),
        ("JobBatchName = a b", "JobBatchName", '"a b"'),
        ("priority = 2 * -3", "JobPrio", "-6"),
        ("hold = True", "HoldReasonCode", "15"),
        ("kill_sig = 2", "KillSig", '"SIGINT"'),
        ("universe = Local", "KillSig", '"SIGTERM"'),
        ("initialdir = /tmp/\nlog = a//b", "UserLog", '"/tmp/a/b"'),
        ("transfer_input_files = a b , c,,d/", "TransferInput", '"a b,c,d/"'),
        ('transfer_output_files = ""', "TransferOutput", '""'),
        ('transfer_output_remaps = "a = b ; c = d"', "TransferOutputRemaps", '"a = b ; c = d"'),
        ("when_to_transfer_output = on_exit_or_evict", "ShouldTransferFiles", '"YES"'),
        ("output = o\nstream_output = true", "StreamOut", "true"),
        ("checkpoint_exit_code = 85", "WantFTOnCheckpoint", "true"),
        ("max_retries = 3", "OnExitRemove", "NumJobCompletions > JobMaxRetries || ExitCode =?= 0"),
        (
            "success_exit_code = 2\nretry_until = 7\non_exit_remove = a ? b : c",
            "OnExitRemove",
            "NumJobCompletions > JobMaxRetries || ExitCode =?= JobSuccessExitCode || ExitCode =?= 7 || (a ? b : c)",
        ),
        ("accounting_group = physics", "AccountingGroup", '"physics.ada"'),
        ("nice_user = true", "AccountingGroup", '"nice-user.ada"'),
        ("concurrency_limits = Sql:2, DB", "ConcurrencyLimits", '"db,sql:2"'),
        ("max_idle = 5", "JobMaterializeMaxIdle", "5"),
        ("max_materialize = 7", "JobMaterializeLimit", "7"),
        ("initialdir = /tmp\nscitokens_file = token", "ScitokensFile", '"/tmp/token"'),
        ("universe = parallel\nmachine_count = 3\noutput = o.$(Node)", "Out", '"o.#pArAlLeLnOdE#"'),
        ("universe = parallel\nmachine_count = 3\nrequest_cpus = 4", "RequestCpus", "4"),
        ("container_image = images/a.sif", "TransferInput", '"images/a.sif"'),
        ("universe = docker\ndocker_image = debian", "WantDocker", "true"),
        ("universe = java\narguments = Main", "Cmd", '"java"'),
        ("universe = grid\ngrid_resource = batch slurm\nbatch_queue = q", "BatchQueue", '"q"'),
        ("universe = vm\nvm_type = KVM\nvm_memory = 1G\nvm_disk = a:b:w", "ExecutableSize", "1048576"),
    ],
)
def test_a_command_gives_the_attribute_that_htcondor_gives(desk, lines, attribute, value):
    assert unparse(desk.job(lines, dry_run=True).get(attribute)) == str(parse(value))


@pytest.mark.parametrize(
    "command", [c for c in COMMANDS.values() if c.is_plain and not c.universe], ids=lambda c: c.name
)
def test_every_plain_command_sets_its_attribute_and_a_refused_one_stops_a_real_submit(desk, command):
    line = f"{command.name} = {'SIGHUP' if command.kind == 'signal' else 25}"
    assert command.attribute in desk.job(line, dry_run=True)
    if command.support == REFUSED:
        assert command.name in desk.error(f"{line}\nqueue").problem


@pytest.mark.parametrize(
    ("lines", "fits", "misfit"),
    [
        ("request_memory = 4G", {}, {"Memory": 4095}),
        ("request_cpus = 2", {}, {"Cpus": 1}),
        ('requirements = OpSys == "MACOS"', {"OpSys": "MACOS"}, {}),
        ("request_gpus = 1", {"GPUs": 1}, {"GPUs": 0}),
        ('request_site = "^a"', {"Site": "ab"}, {"Site": "ba"}),
        ("should_transfer_files = NO", {"FileSystemDomain": "here"}, {"FileSystemDomain": "there"}),
        ("transfer_input_files = https://a/b", {"HasFileTransferPluginMethods": "https"}, {}),
    ],
)
def test_requirements_ask_for_what_the_job_needs(desk, lines, fits, misfit):
    desk.config = "ARCH = X86_64\nFILESYSTEM_DOMAIN = here"
    job = desk.job(lines, dry_run=True)
    assert matches(job, ClassAd({**SLOT, **fits, "Requirements": True}))
    assert not matches(job, ClassAd({**SLOT, **misfit, "Requirements": True}))


def test_inputs_count_towards_disk_usage_for_each_job(desk):
    (desk.folder / "run").write_text("#!/bin/sh\n")
    (desk.folder / "small").write_bytes(bytes(1025))
    (desk.folder / "folder/deep").mkdir(parents=True)
    (desk.folder / "folder/deep/large").write_bytes(bytes(10240))
    text = "executable = run\ntransfer_input_files = $(Item)\nqueue in (small, folder, absent, small)"
    assert desk.column(text, "DiskUsage") == [3, 11, 1, 3]


def test_the_site_adds_to_requirements_and_rank_and_gives_defaults(desk):
    desk.config = """
        APPEND_REQUIREMENTS = Everywhere
        APPEND_REQ_VANILLA = (($(APPEND_REQ_VANILLA)) && Healthy)
        APPEND_RANK = Mips
        JOB_DEFAULT_REQUESTMEMORY = 2 GB
        Team = "site"
        Tier = 2
        JobPrio = 9
        SUBMIT_ATTRS = Team, Tier, +JobPrio
    """
    job = desk.job('requirements = Mine\nrank = Memory\n+Team = "own"\npriority = 1')
    assert str(job["Requirements"]).startswith("(Mine) && (((true) && Healthy)) && ")
    assert str(job["Rank"]) == "(Memory) + (Mips)"
    assert [job[name] for name in ("RequestMemory", "Team", "Tier", "JobPrio")] == [2048, "own", 2, 9]
    assert str(desk.job("universe = local")["Requirements"]).startswith("(Everywhere) && ")


def test_the_site_can_add_commands_and_templates(desk):
    desk.config = """
        EXTENDED_SUBMIT_COMMANDS @=end
          LongJob = true
          Experiment = "name"
        @end
        BIG = 8 GB
        SUBMIT_TEMPLATE_NAMES = Big
        SUBMIT_TEMPLATE_Big = request_memory = $(BIG)
    """
    job = desk.job("longjob = true\nexperiment = atlas\nuse template : big")
    assert [job[name] for name in ("LongJob", "Experiment", "RequestMemory")] == [True, "atlas", 8192]
    assert desk.findings == []


def test_file_checks_are_the_sites_choice_and_create_nothing(desk):
    text = "output = out\ntransfer_input_files = absent\n"
    assert desk.job(text)["TransferInput"] == "absent"
    desk.config = "SUBMIT_SKIP_FILECHECKS = false"
    assert desk.error(text + "queue").line == 3
    assert desk.job(text + "skip_filechecks = true")["Out"] == "out"
    assert list(desk.folder.iterdir()) == []
