import pytest

from kuntur.config import Config
from kuntur.config.attributes import misspelt_attributes
from kuntur.config.catalog import catalog
from kuntur.config.check import check_config, require_safeguards
from kuntur.config.defaults import knob_tables, knobs
from kuntur.errors import InputError


def findings(text):
    return check_config(Config.from_text(text), counts_accepted=True)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\nPRIORITY_HALF_LIFE= 1800", 2, "Write PRIORITY_HALFLIFE"),
        ("DAEMON_LIST = MASTER, STARD", 1, "Did you mean STARTD?"),
        ("JOB_DEFAULT_REQUESTMEMORY = 2 gigs", 1, "not a valid expression"),
        ("NUM_CPU = 4", 1, "Did you mean NUM_CPUS?"),
        ("STARTD.PREEMTP = False", 1, "Did you mean PREEMPT?"),
        ("ALLOW_WIRTE = *", 1, "Did you mean ALLOW_WRITE?"),
        ("NUM_SLOT_TYPE_2 = 1", 1, "Did you mean NUM_SLOTS_TYPE_2?"),
        ("STARTD_CRON_DISK_PERIDO = 5m", 1, "Did you mean STARTD_CRON_DISK_PERIOD?"),
        ("STARD.START = True", 1, "Write STARTD.START"),
        ("UWCS_PREEMPTION_REQUIREMENTS = True", 1, "PREEMPTION_REQUIREMENTS = $(UWCS_PREEMPTION_REQUIREMENTS)"),
        ("NIGHT_START = ClockMin > 1200", 1, "Nothing reads NIGHT_START"),
        ("STARTD_CRON_DISK_EXECUTABLE = /p", 1, "STARTD_CRON_JOBLIST does not list DISK"),
        ("JAVA_MAXHEAP_ARGUMENT = -Xmx", 1, "no effect"),
        ("use FEATURE : Ganglia", 1, "no effect"),
        ("OnlyMulticore = False # legacy\nSTARTD_ATTRS = OnlyMulticore", 1, "Kuntur uses False"),
        ("A = True # why\nSTART = $(A) && Cpus > 1", 1, "Kuntur uses True"),
        ("START = True # why\nSTART = $(START) && Cpus > 1", 1, "Kuntur uses True"),
        ("UID_DOMAIN = example.org # ours", 1, "which is 'example.org # ours'"),
        ("BASE_CGROUP = # see below", 1, "uses the default"),
        ("APPEND_REQ_VANILLA = (($(APPEND_REQ_VANILLA)) && Cpus > 1)", 1, "no earlier value"),
        ("APPEND_RANK = ($(APPEND_RANK)) + 1\nAPPEND_RANK = ($(APPEND_RANK)) + 2", 1, "no earlier value"),
        ("APPEND_REQ_VANILLA = ($(APPEND_REQ_VANILLA)) && $(A)\nA = True", 1, "no earlier value"),
        ("START = ($(Unknown)) && Cpus > 1", 1, "Unknown has no value"),
        ("START = Owner == \u201cann\u201d", 1, "curly quotes"),
        ("START = Cpus >\u00a01", 1, "no-break space"),
        ("Idle = KeyboardIdel > 60\nSTART = $(Idle)", 1, "Did you mean KeyboardIdle?"),
        ("START = TARGET.RequestMemroy < 4", 1, "Did you mean RequestMemory?"),
        ("StartJobs = True\nSTARTD_ATTRS = StartJobs\nSTART = StartJob", 3, "Did you mean StartJobs?"),
        ("Healthy = True\nSTART = Healthy", 2, "Add it to STARTD_ATTRS"),
        ("Place = Main Street\nSTARTD_ATTRS = Place", 1, "double quotes"),
        ("Days = 3\nEXECUTE = /$(Dyas)", 2, "Did you mean $(Days)?"),
        ("START = (Cpus > 1", 1, "not a valid expression"),
        ("MEMORY = 4 GB", 1, "whole number"),
        ("START = True\nTOOL.START = $INT(START)", 2, "in a loop"),
        ("STARTD_ATTR = $(STARTD_ATTR) Site", 1, "Did you mean STARTD_ATTRS?"),
        ("TOO_BIG = MemoryUsage > Memory", 1, "Nothing reads TOO_BIG"),
        ("PREEMPTION_REQUIREMENT = RemoteUserPrio > 1", 1, "Did you mean PREEMPTION_REQUIREMENTS?"),
        ("MAX JOBS = 4", 1, "no space"),
        ("FULL_HOSTNAME = a.b", 1, "NETWORK_HOSTNAME"),
        ("NO_JOB_NETWORKING = True", 1, "cannot enforce"),
    ],
)
def test_a_mistake_gives_one_finding_with_its_line_and_remedy(text, line, words):
    (finding,) = findings(text)
    assert finding.line == line
    assert words in str(finding)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "WORK = /w\nMY_OWN = 1\nSHIFT_START = 8\nMINUTE = 60",
        "UWCS_PREEMPTION_REQUIREMENTS = True\nPREEMPTION_REQUIREMENTS = $(UWCS_PREEMPTION_REQUIREMENTS)",
        'Rack = "a # b"\nSLOT2_Rack = "c"\nSTARTD_EXPRS = Rack\nSTART = Rack != "d" && time() > 0 && NODE_IS_HEALTHY',
        "APPEND_REQ_VANILLA = True\nAPPEND_REQ_VANILLA = ($(APPEND_REQ_VANILLA)) && Cpus > 1",
        "RELEASE_DIR = /opt/site\nUSER_JOB_WRAPPER = $(RELEASE_DIR)/wrapper",
        "WHEN = NIGHT\nNIGHT_START = Cpus > 1\nSTART = $($(WHEN)_START)",
        "GROUP_NAMES = a, a.b\nGROUP_QUOTA_a.b = 4\nMATLAB_LIMIT = 3",
        "MACHINE_RESOURCE_GPUs = 2\nMACHINE_RESOURCE_Tpus = 2\nSTART = RequestTpus > 0 || RequestGPUs > 0",
        "MEMORY_LIMIT = Memory * 2\nPREEMPT = MemoryUsage > $(MEMORY_LIMIT)",
        "Page = https://example.org/#top\nNote = the admin\u2019s",
        "HOSTALLOW_READ = *\nSlotWeight = Cpus\nFLOCK_TO = a.b\nENABLE_CEDAR_GATEWAY = true",
        "JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A @=end\nSET B $INT(MY.C)\n@end",
    ],
)
def test_a_clean_config_gives_no_finding(text):
    assert findings(text) == []


def test_a_config_of_bombs_gives_a_few_findings_that_name_the_limit():
    found = findings("M0 = x\n" + "".join(f"M{step + 1} = $(M{step})$(M{step})\n" for step in range(2000)))
    assert len(found) == 5
    assert all("limit of 4 MB" in finding.problem for finding in found)


def test_a_daemon_hears_of_an_accepted_knob_that_nothing_honours():
    name = next(entry.name for entry in catalog().plain.values() if entry.support == "accepted")
    config = Config.from_text(f"{name} = 0")
    assert check_config(config, counts_accepted=True) == []
    assert [finding.problem for finding in check_config(config)] == [f"This version of Kuntur does not act on {name}."]


def test_a_restriction_that_would_not_be_enforced_is_refused():
    require_safeguards(Config.from_text("ENCRYPT_EXECUTE_DIRECTORY = False"))
    with pytest.raises(InputError, match="line 2: Kuntur cannot enforce ENCRYPT_EXECUTE_DIRECTORY"):
        require_safeguards(Config.from_text("\nSTARTD.ENCRYPT_EXECUTE_DIRECTORY = True"))


def test_only_near_misses_of_attributes_are_reported():
    text = 'TARGET.Memroy > 1 && Rack == "Memroy" && Site && slot2_Stat && has_avx3 && Arhc && strcat(Cpus)'
    assert misspelt_attributes(text) == [("Memroy", "Memory"), ("Stat", "Start"), ("Arhc", "Arch")]


def test_each_knob_is_declared_once_and_its_default_has_its_type():
    names = [knob.name.lower() for table in knob_tables().values() for knob in table]
    assert sorted(names) == sorted(knobs())
    defaults = (knob for knob in knobs().values() if knob.default is not None and "<" not in knob.name)
    assert findings("".join(f"{knob.name} = {knob.default}\n" for knob in defaults)) == []


def test_kuntur_check_reads_the_pools_config_or_the_files_named(site):
    site.write("main", "LOCAL_CONFIG_DIR = @DIR/d\nSTART = $(NIGHT_START)")
    site.write("d/policy", "NIGHT_START = ClockMin > 1200")
    assert site.run("kuntur", "check").returncode == 0
    assert site.run("kuntur", "check", "d/policy").returncode == 0
    site.write("draft", "\nNUM_CPU = 1")
    site.write("job", "executable = /bin/true\nrequest_memroy = 1GB\nqueue")
    done = site.run("kuntur", "check", "draft", "job", "missing")
    assert done.returncode == 1
    for words in ("draft, line 2: NUM_CPU", "job, line 2: ", "request_memory", "missing: Cannot read", "3 findings"):
        assert words in done.stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("NUM_CPUS = 2\nSLOT_TYPE_1 = cpus=2\nNUM_SLOTS_TYPE_1 = 2", "line 3: The slots need 4 Cpus"),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cpus=two", "line 2: SLOT_TYPE_1 has the item"),
        ("SLOT_TYPE_1 = cpus=1", "line 1: No slot has SLOT_TYPE_1. Set NUM_SLOTS_TYPE_1"),
        ("USER_JOB_WRAPPER = /absent", "line 1: USER_JOB_WRAPPER names /absent"),
        ("CGROUP_MEMORY_LIMIT_POLICY = strict", "Use hard, soft or none"),
        ("STARTD_CRON_JOBLIST = A\nSTARTD_CRON_A_EXECUTABLE = /bin/true", "line 2: The probe A has no period"),
        ("DAEMON_LIST = MASTER STARTD", "line 1: DAEMON_LIST has no COLLECTOR"),
        ("DAEMON_LIST = MASTER COLLECTOR\nNUM_CPUS = 1\nNUM_SLOTS = 2", "No findings"),
    ],
)
def test_kuntur_check_finds_what_would_stop_this_machines_worker(site, text, said):
    site.write("main", text)
    assert said in site.run("kuntur", "check").stdout


def test_kuntur_check_runs_no_command_of_a_file_that_it_is_only_shown(site):
    site.write("main", "")
    site.write("draft", "include command : touch @DIR/ran\nLOCAL_CONFIG_FILE = touch @DIR/ran |")
    assert site.run("kuntur", "check", "draft").returncode == 0
    assert not (site.folder / "ran").exists()
