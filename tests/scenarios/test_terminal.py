"""Watching a pool from a terminal, from Nagios and by mail."""

import os
import pty
import re
import select
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness.pool import RUNNING, USER_A, USER_B, until
from harness.steps import daemons, gated, open_gate

from kuntur.protocol.admin import DaemonFacts


def test_insight_health_speaks_nagios(pool):
    well = pool.start().run("kuntur", "health", user="root")
    assert re.match(r".*\bOK\b.*\| *\S+=\d", well.stdout)
    gated(pool, "hold = true")
    assert pool.run("kuntur", "health", "--max-held", "0", check=False).returncode == 1
    assert pool.run("kuntur", "health", "--no-such-flag", check=False).returncode == 3
    pool.stop()
    down = pool.run("kuntur", "health", user="root", check=False)
    assert down.returncode == 2
    assert "CRITICAL" in down.stdout


def test_logs_and_watch_q_follow_a_job_from_idle_to_its_end(pool):
    pool.write(
        "job.sh", f"#!/bin/sh\necho one; echo oops >&2\nuntil [ -e {pool.work}/gate ]; do sleep 0.1; done\necho two\n"
    )
    pool.start("NUM_CPUS = 1")
    gated(pool, gate="first")
    job = pool.submit(
        "executable = job.sh\nshould_transfer_files = YES\noutput = out\nerror = err\nbatch_name = fit\nqueue"
    )
    with ThreadPoolExecutor() as threads:
        following = threads.submit(pool.run, "kuntur", "logs", "-f", job)
        watching = threads.submit(pool.run, "condor_watch_q", "-batches", "fit", "-exit", "all,done,7", check=False)
        try:
            pool.write("first", "")
            until(lambda: pool.run("kuntur", "logs", job).stdout == "one\n", "the output so far")
            assert "belongs to" in pool.run("kuntur", "logs", job, user=USER_B, check=False).stderr
        finally:
            open_gate(pool)
    assert (following.result().stdout, following.result().stderr) == ("one\ntwo\n", "oops\n")
    assert pool.out("kuntur", "logs", job) == "one\ntwo"
    assert watching.result().returncode == 7
    assert re.findall(r"(?m)^fit +(.*?) *$", watching.result().stdout)[-1].split() == [
        "1",
        "-",
        "-",
        "-",
        "1",
        f"{job}.0",
    ]


def test_logs_does_not_open_for_root_whatever_another_users_job_names(pool):
    held = "executable = /bin/true\nhold = true\nlog = events\n"
    pool.start().write("theirs", "theirs")
    os.mkfifo(pool.work / "pipe")
    (pool.work / "secret").write_text("secret")
    (pool.work / "link").symlink_to("secret")

    def logs(name):
        job = pool.submit(f'{held}+Out = "{name}"\nqueue')
        done = pool.run("kuntur", "logs", job, user="root", check=False)
        return done.stdout or done.stderr

    assert logs("theirs") == "theirs"
    assert "is not shown" in logs("link")
    assert "is not a plain file" in logs("pipe")
    watched = pool.run("condor_watch_q", "-files", "events", "-exit", "all,held", user="root")
    assert "3 held" in watched.stdout


def test_top_redraws_when_a_job_starts(pool):
    pool.start()
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text in screen

    with subprocess.Popen(["kuntur", "top"], env=pool.env | {"TERM": "xterm", "COLUMNS": "100"}, stdout=theirs) as top:
        try:
            until(lambda: shows(b"0 of 4 cores"), "the first view")
            pool.reaches(gated(pool, count=3), RUNNING)
            until(lambda: shows(b"3 of 4 cores") and shows(USER_A.encode()), "the jobs to show")
        finally:
            top.terminate()
    os.close(ours)
    os.close(theirs)


def test_doctor_passes_a_sound_pool_and_names_what_is_wrong_with_another(pool):
    assert "NOT OK" not in pool.start().out("kuntur", "doctor", user="root")
    pool.stop()
    pool.configure("PRIORITY_HALFLIVE = 5\n")
    (pool.root / "local").chmod(0o700)
    (pool.root / "local/execute").chmod(0o777)
    said = pool.run("kuntur", "doctor", user="root", check=False)
    assert said.returncode == 1
    assert f"chmod o-w {pool.root}/local/execute" in said.stdout
    assert all(text in said.stdout for text in ("PRIORITY_HALFLIFE", f"chmod o+x {pool.root}/local", "No master runs"))


def test_mail_is_sent_as_the_owner_within_a_limit_and_the_administrator_hears_of_a_crash(pool):
    pool.write(
        "mail",
        f'#!/bin/sh\n{{ id -un; echo "$*"; cat; }} > {pool.work}/.$$; mv {pool.work}/.$$ {pool.work}/mail.$$\n',
        "root",
    )
    pool.start("MAIL = $(WORK)/mail\nMAIL_MAX_PER_HOUR = 2\nCONDOR_ADMIN = ops@example.org\n")

    def mails():
        return sorted(path.read_text() for path in pool.work.glob("mail.*"))

    pool.finished(
        pool.submit("executable = /bin/true\nnotification = always\nnotify_user = -X/tmp/x\nqueue", user=USER_B),
        "ProcId",
    )
    pool.finished(pool.submit("executable = /bin/true\nnotification = error\nqueue"), "ProcId")
    pool.finished(pool.submit("executable = /bin/false\nnotification = error\nnotify_user = al, bo\nqueue 5"), "ProcId")
    os.kill(daemons(pool)["worker"], signal.SIGKILL)
    until(lambda: len(mails()) == 3, "three mails")
    *to_user, to_administrator = mails()
    to = "al@example.org bo@example.org"
    for mail in to_user:
        assert re.match(rf"{USER_A}\n-s \[Kuntur\] Job (3\.\d) {to}\nJob \1 exited with code 1\.", mail)
    assert sum("which is the limit" in mail for mail in to_user) == 1
    assert "the worker has died ops@example.org" in to_administrator
    assert to_administrator.count("killed by SIGKILL") == 1


def test_event_log_has_every_users_events_once_and_is_rotated(pool):
    pool.start("EVENT_LOG = $(WORK)/all\nEVENT_LOG_MAX_SIZE = 500\nEVENT_LOG_MAX_ROTATIONS = 20\n")
    for user in (USER_A, USER_B):
        pool.finished(pool.submit("executable = /bin/true\nqueue 2", user=user), "ProcId")

    def events():
        return sorted(code for path in pool.work.glob("all*") for code in pool.events(path.name) if code != 6)

    until(lambda: (pool.work / "all.2").exists(), "two rotations")
    pool.stop()
    assert events() == [0] * 4 + [1] * 4 + [5] * 4


def test_bash_completes_subcommands_and_flags():
    script = """eval "$(kuntur completion bash)"
    try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _kuntur; echo "${COMPREPLY[*]}"; }
    try kuntur heal; try kuntur logs --f; try condor_q -nob"""
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == ["health", "--follow", "-nobatch"]


def test_watch_q_counts_the_jobs_that_a_log_saw_end_and_refuses_a_choice_that_matches_nothing(pool):
    pool.finished(pool.start().submit("executable = /bin/true\nlog = log\nqueue 2"), "ProcId")
    held = pool.submit("executable = /bin/true\nlog = log\noutput = out\nhold = true\nqueue")
    pool.run("condor_wait", "-num", "2", "log")
    assert "3 jobs; 2 completed, 1 held" in pool.out("condor_watch_q", "-files", "log", "-exit", "any,done")
    assert "1 jobs; 1 held" in pool.out("condor_watch_q", "-larger-than", held, "-interval", "1", "-exit", "any,held")
    for choice in (["-clusters", f"{held}.0"], ["-clusters"], ["-batches"]):
        refused = pool.run("condor_watch_q", *choice, "-exit", "all,done", check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
    assert f"Job {held}.0 is held" in pool.run("kuntur", "logs", "-f", held).stderr


def test_a_daemon_has_the_name_that_people_know_it_by():
    assert DaemonFacts("access", "waiting", 0, 1, "", "AccessLog").title == "access point"
