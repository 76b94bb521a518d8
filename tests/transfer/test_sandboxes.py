"""Files that travel to and from real jobs."""

import os
import stat
import subprocess

import pytest
from harness.files import hold_of, outcome, sandboxed
from harness.pool import RUNNING, USER_A, USER_B, account, until
from harness.steps import open_gate, written


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_any_byte_in_a_name_modes_and_empty_folders_survive_both_ways(pool):
    names = [b"caf\xe9", b"new\nline", b" a,b;c=d\\ ", bytes(range(48, 256)), b"-"]
    pool.write("in/tool", "#!/bin/sh\n").chmod(0o4750)
    pool.write("in/secret", "s").chmod(0o400)
    (pool.work / "in/empty").mkdir()
    for name in names:
        (pool.work / "in" / os.fsdecode(name)).write_bytes(name)
    outcome(pool, sandboxed(pool, "mv in back", "transfer_input_files = in\ntransfer_output_files = back"))
    back = pool.work / "back"
    assert [(back / os.fsdecode(name)).read_bytes() for name in names] == names
    assert (mode(back / "tool"), mode(back / "secret"), (back / "empty").is_dir()) == (0o750, 0o400, True)
    assert not list(pool.work.rglob(".kuntur*"))


def test_relative_paths_are_preserved_and_remapped(pool):
    pool.write("data/a/x", "x\n")
    pool.write("stdin/text", "typed\n")
    commands = r"""
        preserve_relative_paths = true
        input = stdin/text
        error = out
        transfer_input_files = data/a/x
        transfer_output_files = r/one, r/sub, s/two, t=u
        transfer_output_remaps = "s = elsewhere/deep; r/sub/skip = /dev/null; t\=u = v\;w"
    """
    script = "cat data/a/x -; echo oops >&2; mkdir -p r/sub s; touch r/one r/sub/kept r/sub/skip s/two t=u"
    assert outcome(pool, sandboxed(pool, script, commands)) == "x\ntyped\noops\n"
    made = {
        str(path.relative_to(pool.work)) for path in pool.work.rglob("*") if path.is_file() and not path.stat().st_size
    }
    assert made == {"r/one", "r/sub/kept", "elsewhere/deep/two", "v;w"}


def test_output_directory_takes_all_output(pool):
    pool.finished(sandboxed(pool, "echo said; echo 1 > tmp", "output_directory = runs/$(Process)"), "ExitCode")
    assert (pool.read("runs/0/tmp"), pool.read("runs/0/out")) == ("1\n", "said\n")


def test_on_success_a_failed_job_returns_only_its_streams(pool):
    commands = "when_to_transfer_output = ON_SUCCESS\narguments = $(Process)"
    assert outcome(pool, sandboxed(pool, "echo ran; touch made$1; exit $1", commands, count=2)) == "ran\n"
    assert [path.name for path in pool.work.glob("made*")] == ["made0"]


def test_an_evicted_job_finds_its_files_again_and_its_spool_is_freed(pool):
    script = f"""
        if [ -e state ]; then cat state; exit; fi
        echo saved > state; echo up > {pool.work}/up; pause
    """
    job = sandboxed(pool, script, "when_to_transfer_output = ON_EXIT_OR_EVICT")
    written(pool, "up")
    pool.run("condor_vacate_job", job)
    assert (outcome(pool, job), pool.read("state")) == ("saved\n", "saved\n")
    spool = pool.root / "local/spool/access/users" / USER_A / f"{job}.0"
    until(lambda: not spool.exists(), "the spool to be freed")


def test_streams_and_tails_show_a_running_job_to_its_owner_alone(pool):
    script = "echo one; echo bad >&2; seq 1000 > notes; pause; echo two; pause last"
    job = sandboxed(pool, script, "stream_output = true\nerror = err")
    assert written(pool, "out") == "one"
    inode = (pool.work / "out").stat().st_ino
    until(lambda: pool.run("condor_tail", "-maxbytes", "9", job, "notes", check=False).stdout == "999\n1000\n", "notes")
    assert pool.out("condor_tail", "-stderr", job) == "bad"
    assert "belongs to" in pool.run("condor_tail", job, user=USER_B, check=False).stderr
    assert "not within" in pool.run("condor_tail", job, "../x", check=False).stderr
    follow = subprocess.Popen(["condor_tail", "-f", job], env=pool.env, stdout=subprocess.PIPE, text=True)
    with follow:
        assert follow.stdout.readline() == "one\n"
        open_gate(pool)
        assert follow.stdout.readline() == "two\n"
        pool.write("last", "")
    assert (follow.returncode, outcome(pool, job), pool.read("err")) == (0, "one\ntwo\n", "bad\n")
    assert (pool.work / "out").stat().st_ino == inode


def test_a_job_without_transfer_has_a_tail_and_a_credential_that_is_renewed(pool):
    pool.write("token", "first\n")
    script = """
        stat -c %a "$BEARER_TOKEN_FILE"; [ "$BEARER_TOKEN_FILE" = "$_CONDOR_SCRATCH_DIR/token" ] || exit
        cat "$BEARER_TOKEN_FILE"; while grep -q first "$BEARER_TOKEN_FILE"; do sleep 0.1; done; cat "$BEARER_TOKEN_FILE"
    """
    job = sandboxed(pool, script, "should_transfer_files = NO\nscitokens_file = token")
    until(lambda: pool.run("condor_tail", "-auto-retry", job, check=False).stdout == "600\nfirst\n", "the first token")
    pool.write("token", "second\n")
    assert outcome(pool, job) == "600\nfirst\nsecond\n"


def test_a_proxy_is_named_in_the_environment_and_never_comes_back(pool):
    pool.write("private/proxy", "pem\n")
    script = 'cat "$X509_USER_PROXY"; echo changed >> "$X509_USER_PROXY"'
    assert outcome(pool, sandboxed(pool, script, 'MY.x509userproxy = "private/proxy"')) == "pem\n"
    assert not (pool.work / "proxy").exists()


def test_an_input_that_jobs_share_crosses_once_until_it_changes(pool):
    big = pool.write("big", "a" * 2_000_000)
    commands = "transfer_input_files = big\noutput = out$(Process)\ntransfer_output_files = none"
    script = "head -c 1 big; wc -c < big; echo spoilt > big; touch none"
    for letter in "ab":
        big.write_text(letter * 2_000_000)
        sent = pool.finished(sandboxed(pool, script, commands, count=8), "int(BytesSent / 1e6)")
        assert sent == ["0"] * 7 + ["2"]
        assert {pool.read(f"out{proc}") for proc in range(8)} == {f"{letter}2000000\n"}


@pytest.mark.parametrize(
    ("script", "commands", "code", "subcode", "named"),
    [
        ("true", "transfer_input_files = absent.dat", 13, 2, "absent.dat"),
        ("true", "transfer_input_files = forbidden", 13, 13, "forbidden"),
        ("true", "transfer_input_files = big\nmax_transfer_input_mb = 1", 32, 0, "big"),
        ("head -c 2000000 /dev/zero > huge", "max_transfer_output_mb = 1", 33, 0, "huge"),
        ("touch x", 'transfer_output_remaps = "x = closed/x"', 12, 13, "closed/x"),
        ("mkdir d; ln -s / d/root", "transfer_output_files = d", 12, 40, "d/root"),
        ("ln -s {work}/forbidden peek", "transfer_output_files = peek", 12, 13, "peek"),
        ("ln -s /proc/self/status peek", "transfer_output_files = peek", 12, 22, "peek"),
        ("mkfifo pipe", "transfer_output_files = pipe", 12, 22, "pipe"),
        ("exit 85", "checkpoint_exit_code = 85\ntransfer_checkpoint_files = state", 36, 2, "state"),
    ],
)
def test_a_hold_has_htcondors_code_and_names_the_file(pool, script, commands, code, subcode, named):
    pool.write("forbidden", "b's own", USER_B).chmod(0o600)
    pool.write("big", "x" * 2_000_000)
    (pool.work / "closed").mkdir()
    job = sandboxed(pool, script.format(work=pool.work), commands, "-disable")
    held = hold_of(pool, job)
    assert (held[:2], named in held[2]) == ((code, subcode), True), held


def test_a_slot_users_files_come_from_and_return_to_the_owner(pool):
    pool.write("private", "mine\n").chmod(0o600)
    job = sandboxed(pool, "id -u; cp private copy", "run_as_owner = false\ntransfer_input_files = private")
    assert int(outcome(pool, job)) not in (0, account(USER_A).pw_uid)
    assert (pool.read("copy"), (pool.work / "copy").owner()) == ("mine\n", USER_A)


def test_output_belongs_to_its_owner_and_replaces_the_old_file_whole(pool):
    old = pool.write("result", "old\n")
    with old.open() as reading:
        job = sandboxed(pool, "echo new > result; pause", user=USER_B)
        pool.reaches(job, RUNNING)
        open_gate(pool)
        outcome(pool, job)
        assert (reading.read(), old.read_text(), old.stat().st_uid) == ("old\n", "new\n", account(USER_B).pw_uid)
