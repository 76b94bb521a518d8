"""condor_chirp, called by real jobs."""

import os
import signal

import pytest
from harness.files import in_new_folder, outcome, running_pool, sandboxed
from harness.pool import USER_B, until
from harness.steps import open_gate, written
from inside.daemons import daemon_of

pytestmark = [pytest.mark.pool, pytest.mark.root]

CONFIG = """
    PROTECTED_JOB_ATTRS = Budget
    SUBMIT_REQUIREMENT_NAMES = Modest
    SUBMIT_REQUIREMENT_Modest = RequestCpus <= 2
    SUBMIT_REQUIREMENT_Modest_REASON = "Two cores at most."
    CHIRP_DELAYED_UPDATE_MAX_ATTRS = 2
"""
PROXY = "want_io_proxy = true"


@pytest.fixture(scope="module")
def running():
    yield from running_pool(CONFIG)


@pytest.fixture
def site(running):
    return in_new_folder(running)


def refusals(site, cases, commands=PROXY):
    script = "\n".join(f"condor_chirp {words} 2>&1; echo $?" for words in cases)
    lines = outcome(site, sandboxed(site, script, commands)).splitlines()
    assert lines[1::2] == ["1"] * len(cases), lines
    for line, cause in zip(lines[::2], cases.values(), strict=True):
        assert cause in line


def test_a_job_reads_and_sets_its_attributes_and_adds_to_its_log(site):
    script = """
        $(condor_config_val libexec)/condor_chirp set_job_attr Stage '"fitting é"'
        condor_chirp set_job_attr Twice 'Step * -2'
        condor_chirp ulog "$(printf 'half way\\n...\\n005 (1.0.0)')"
        for name in stage Twice Absent; do condor_chirp get_job_attr $name; done
        condor_chirp set_job_attr Step -4
    """
    job = sandboxed(site, script, PROXY)
    assert outcome(site, job).splitlines() == ['"fitting é"', "Step * -2", "UNDEFINED"]
    assert site.finished(job, "Stage", "Twice") == ["fitting é 8"]
    assert [code for code in site.events("log") if code in (1, 5, 8)] == [1, 8, 5]
    assert " half way ... 005 (1.0.0)\n...\n" in site.read("log")


def test_a_job_cannot_edit_past_the_queues_rules(site):
    cases = {
        "set_job_attr Owner '\"root\"'": "is not allowed",
        "set_job_attr Budget 9": "PROTECTED_JOB_ATTRS",
        "set_job_attr RequestCpus 3": "Two cores at most.",
        "set_job_attr 'a b' 3": "cannot name an attribute",
        "set_job_attr Stage 'two words'": "not an expression",
        "set_job_attr_delayed Stage 1": "must be like Chirp*",
        "stat file": "has no command 'stat'",
    }
    refusals(site, cases)


def test_files_go_to_and_from_the_submit_folder(site):
    site.write("big", "").write_bytes(contents := os.urandom(1_000_000))
    site.write("stale", "")
    script = """
        condor_chirp fetch big _condor_big && condor_chirp put -perm 600 _condor_big copy
        for word in one two three; do echo $word | condor_chirp put -mode cwa - words & done; wait
        condor_chirp fetch words - | sort
        condor_chirp remove stale
    """
    assert outcome(site, sandboxed(site, script, PROXY)).split() == ["one", "three", "two"]
    copy = site.work / "copy"
    assert (copy.read_bytes(), copy.stat().st_mode & 0o777) == (contents, 0o600)
    assert not (site.work / "stale").exists()


def test_files_are_opened_only_as_the_owner(site):
    site.write("theirs", "secret", USER_B).chmod(0o600)
    site.write("mine", "kept")
    os.mkfifo(site.work / "pipe")
    cases = {
        "fetch theirs -": "Permission denied",
        "put job.sh theirs": "Permission denied",
        "put -mode cwx job.sh mine": "File exists",
        "fetch pipe -": "Not a regular file",
        "remove absent": "No such file",
    }
    refusals(site, cases)
    assert (site.read("theirs"), site.read("mine")) == ("secret", "kept")


def test_without_want_io_proxy_a_job_has_only_a_few_delayed_updates(site):
    refusals(site, dict.fromkeys(("get_job_attr Owner", "ulog hello", "fetch log -"), "want_io_proxy"), "")
    script = "for name in A B A C; do condor_chirp set_job_attr_delayed Chirp$name $((n+=1)); done"
    job = sandboxed(site, f"{script}; condor_chirp get_job_attr_delayed ChirpA")
    assert outcome(site, job).split() == ["3"]
    assert site.finished(job, "ChirpA", "ChirpB", "ChirpC") == ["3 2 undefined"]


def test_a_jobs_key_opens_nothing_for_another_user_and_a_made_up_key_nothing_at_all(site):
    job = sandboxed(site, f"echo $_CONDOR_CHIRP_CONFIG $_KUNTUR_JOB_KEY > {site.work}/key; pause", PROXY)
    door, key = written(site, "key").split()

    def chirp(key, **options):
        words = f"env _CONDOR_CHIRP_CONFIG={door} _KUNTUR_JOB_KEY={key} condor_chirp get_job_attr ClusterId"
        done = site.run(*words.split(), check=False, **options)
        return done.stdout + done.stderr

    assert chirp(key) == f"{job}\n"
    assert "belongs to no job" in chirp(key, user=USER_B)
    assert "belongs to no job" in chirp(key[:-8] + "00000000")
    open_gate(site)
    outcome(site, job)
    assert "belongs to no job" in chirp(key)


def test_a_delayed_update_does_not_wait_for_an_absent_manager_and_arrives_later(site):
    script = (
        f"echo > {site.work}/ready; pause go; condor_chirp set_job_attr_delayed ChirpN 7; echo $? > {site.work}/set"
    )
    job = sandboxed(site, f"{script}; pause")
    written(site, "ready")
    manager = daemon_of(site, "kuntur.manager")
    os.kill(manager, signal.SIGSTOP)
    try:
        site.write("go", "")
        assert written(site, "set") == "0"
    finally:
        os.kill(manager, signal.SIGKILL)
    until(lambda: site.run("condor_q", job, "-af", "ChirpN", check=False).stdout == "7\n", "the update")
    open_gate(site)


def test_the_nodes_of_a_parallel_job_share_a_spool_folder_that_leaves_with_the_job(site):
    script = """
        contact=$_CONDOR_REMOTE_SPOOL_DIR/contact
        echo $_CONDOR_PROCNO | condor_chirp put -mode cwa - $contact
        [ $_CONDOR_PROCNO = 0 ] || pause
        until [ $(condor_chirp fetch $contact - | wc -l) = 2 ]; do sleep 0.1; done
        condor_chirp fetch $contact - | sort
    """
    job = sandboxed(site, script, "universe = parallel\nmachine_count = 1\nqueue\noutput = other")
    assert outcome(site, job).split() == ["0", "1"]
    until(lambda: not list((site.root / "local/spool").rglob("contact")), "the spool folder to go")
