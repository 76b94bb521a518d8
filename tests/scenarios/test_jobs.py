"""Submitting, steering and querying ordinary jobs."""

import json
import re
import signal

from harness.pool import HELD, IDLE, REMOVED, RUNNING, USER_A, USER_B, until

SHOW_ARGUMENTS = """
    #!/bin/sh
    for argument in "$@"; do printf '<%s>\\n' "$argument"; done
"""
WAIT_FOR_FILE = """
    #!/bin/sh
    until [ -e "$1" ] || [ ! -d "${1%/*}" ]; do sleep 0.1; done
"""
SUCCEED = "#!/bin/sh\n"


def in_order(wanted, seen):
    rest = iter(seen)
    return all(item in rest for item in wanted)


def submit_gated(pool, extra=""):
    """Submit a job that runs until the test writes the file `gate`."""
    pool.write("wait.sh", WAIT_FOR_FILE)
    return pool.submit(f"executable = wait.sh\narguments = {pool.work}/gate\n{extra}\nqueue")


def test_a_job_reads_its_input_writes_output_and_error_and_logs_its_life_in_order(pool):
    pool.write("shout.sh", "#!/bin/sh\ntr a-z A-Z\necho grumble >&2\n")
    pool.write("words", "one\ntwo\n")
    job = pool.start().submit("""
        executable = shout.sh
        input = words
        output = out
        error = err
        log = log
        queue
    """)
    assert pool.finished(job, "JobStatus", "ExitCode") == ["4 0"]
    assert (pool.read("out"), pool.read("err")) == ("ONE\nTWO\n", "grumble\n")
    until(lambda: 5 in pool.events("log"), "the terminate event")
    assert in_order([0, 1, 5], pool.events("log"))


def test_history_and_the_event_log_tell_an_exit_code_from_a_signal(pool):
    pool.write("end.sh", '#!/bin/sh\n[ "$1" = 0 ] && exit 42\nkill -KILL $$\n')
    job = pool.start().submit("executable = end.sh\narguments = $(Process)\nlog = log.$(Process)\nqueue 2")
    assert pool.finished(f"{job}.0", "ExitBySignal", "ExitCode") == ["false 42"]
    assert pool.finished(f"{job}.1", "ExitBySignal", "ExitSignal") == ["true 9"]
    until(lambda: "(1) Normal termination (return value 42)" in pool.read("log.0"), "the exit code in the log")
    until(lambda: "(0) Abnormal termination (signal 9)" in pool.read("log.1"), "the signal in the log")


def test_arguments_arrive_as_written_in_the_new_and_the_old_syntax(pool):
    pool.write("show.sh", SHOW_ARGUMENTS)
    pool.start()
    new = pool.submit("""
        executable = show.sh
        arguments = "-n 'red fox' 'it''s' ""big"" '' a\\b *"
        output = new
        queue
    """)
    old = pool.submit("""
        executable = show.sh
        arguments = -n   'red fox' \\"big\\" *
        output = old
        queue
    """)
    assert pool.finished(new, "ExitCode") == pool.finished(old, "ExitCode") == ["0"]
    assert pool.read("new").splitlines() == ["<-n>", "<red fox>", "<it's>", '<"big">', "<>", "<a\\b>", "<*>"]
    assert pool.read("old").splitlines() == ["<-n>", "<'red>", "<fox'>", '<"big">', "<*>"]


def test_the_environment_arrives_as_written_in_both_syntaxes_and_the_submitters_own_stays_behind(pool):
    pool.write("env.sh", '#!/bin/sh\nprintf "%s|" "$FIRST" "$SECOND" "$THIRD" "${PRIVATE-unset}"\n')
    pool.start().env["PRIVATE"] = "mine"
    new = pool.submit("""
        executable = env.sh
        environment = "FIRST='it''s a fox' SECOND=""q"" THIRD=a=b;c"
        output = new
        queue
    """)
    old = pool.submit("""
        executable = env.sh
        environment = FIRST=red fox;SECOND='q';THIRD=a=b
        output = old
        queue
    """)
    assert pool.finished(new, "ExitCode") == pool.finished(old, "ExitCode") == ["0"]
    assert pool.read("new") == 'it\'s a fox|"q"|a=b;c|unset|'
    assert pool.read("old") == "red fox|'q'|a=b|unset|"


def test_queue_n_numbers_the_jobs_and_initialdir_gives_each_its_own_folder(pool):
    pool.write("copy.sh", '#!/bin/sh\necho "$1 $(cat)"\n')
    for number in range(3):
        pool.write(f"run{number}/in", f"sample{number}\n")
    job = pool.start().submit("""
        executable = copy.sh
        arguments = $(Cluster).$(Process)
        initialdir = run$(Process)
        input = in
        output = out
        log = log
        queue 3
    """)
    assert pool.finished(job, "ProcId", "ExitCode") == ["0 0", "1 0", "2 0"]
    for number in range(3):
        assert pool.read(f"run{number}/out") == f"{job}.{number} sample{number}\n"
        assert pool.events(f"run{number}/log").count(0) == 1


def test_queue_in_from_and_matching_make_one_job_for_each_item(pool):
    pool.write("job.sh", SUCCEED)
    pool.write("table", "a.dat, 10\nb.dat 20 and the rest\n")
    for name in ("x.csv", "y.csv", "z.txt"):
        pool.write(name, "")
    pool.start()

    def items(value, queue):
        job = pool.submit(f'executable = job.sh\nhold = true\n+Picked = "{value}"\n{queue}')
        return pool.queued(job, "Picked")

    assert items("$(Item)", "queue in (red, green blue)") == ["red", "green", "blue"]
    assert items("$(size)/$(Step)", "queue 2 size in (s, m)") == ["s/0", "s/1", "m/0", "m/1"]
    assert items("$(name):$(more)", "queue name, more from table") == ["a.dat:10", "b.dat:20 and the rest"]
    assert items("$(name):$(more)", "queue name, more from (\nc 1\nd 2\n)") == ["c:1", "d:2"]
    assert sorted(items("$(name)", "queue name matching files *.csv")) == ["x.csv", "y.csv"]


def test_a_running_job_can_be_held_released_and_removed(pool):
    job = submit_gated(pool.start(), "log = log")
    until(lambda: 1 in pool.events("log"), "the job to start")
    pool.run("condor_hold", "-reason", "wrong dataset", job)
    pool.reaches(job, HELD)
    assert pool.queued(job, "HoldReasonCode") == ["1"]
    assert "wrong dataset" in pool.queued(job, "HoldReason")[0]
    until(lambda: 12 in pool.events("log"), "the hold event")
    pool.run("condor_release", job)
    until(lambda: pool.events("log").count(1) == 2, "the job to start again")
    pool.run("condor_rm", job)
    assert pool.finished(job, "JobStatus") == [REMOVED]
    until(lambda: 9 in pool.events("log"), "the abort event")
    assert in_order([0, 1, 12, 13, 1, 9], pool.events("log"))


def test_condor_qedit_makes_an_unmatchable_job_run(pool):
    pool.write("job.sh", SUCCEED)
    greedy = pool.start().submit("executable = job.sh\nrequest_memory = 1 TB\nqueue")
    modest = pool.submit("executable = job.sh\nqueue")
    assert pool.finished(modest, "ExitCode") == ["0"]
    assert pool.queued(greedy, "JobStatus", "RequestMemory") == [f"{IDLE} 1048576"]
    pool.run("condor_qedit", greedy, "RequestMemory", "128")
    assert pool.finished(greedy, "ExitCode", "RequestMemory") == ["0 128"]


def test_condor_prio_decides_which_of_a_users_jobs_runs_first(pool):
    pool.write("note.sh", f"#!/bin/sh\necho $1 >> {pool.work}/order\n")
    pool.reaches(submit_gated(pool.start("NUM_CPUS = 1")), RUNNING)
    job = pool.submit("executable = note.sh\narguments = $(Process)\nqueue 4")
    pool.run("condor_prio", "-p", "10", f"{job}.2")
    pool.run("condor_prio", "-5", f"{job}.0")
    assert pool.queued(job, "JobPrio") == ["-5", "0", "10", "0"]
    pool.write("gate", "")
    pool.finished(job, "ProcId")
    assert pool.read("order").split() == ["2", "1", "3", "0"]


def test_on_exit_remove_runs_a_job_again_until_it_succeeds(pool):
    pool.write("flaky.sh", '#!/bin/sh\necho run >> "$1"\n[ $(wc -l < "$1") -ge 3 ]\n')
    job = pool.start().submit(f"""
        executable = flaky.sh
        arguments = {pool.work}/runs
        on_exit_remove = ExitBySignal == false && ExitCode == 0
        queue
    """)
    assert pool.finished(job, "ExitCode", "NumJobStarts") == ["0 3"]
    assert pool.read("runs") == "run\n" * 3


def test_max_retries_gives_up_after_that_many_further_attempts(pool):
    pool.write("broken.sh", f"#!/bin/sh\necho run >> {pool.work}/runs\nexit 3\n")
    job = pool.start().submit("executable = broken.sh\nmax_retries = 2\nqueue")
    assert pool.finished(job, "JobStatus", "ExitCode") == ["4 3"]
    assert pool.read("runs") == "run\n" * 3


def test_periodic_hold_stops_a_running_job_and_periodic_release_lets_it_go_on(pool):
    job = submit_gated(
        pool.start(),
        """
        +Approved = false
        periodic_hold = JobStatus == 2 && !Approved
        periodic_hold_reason = "needs approval"
        periodic_hold_subcode = 17
        periodic_release = Approved
    """,
    )
    pool.reaches(job, HELD)
    assert pool.queued(job, "HoldReasonCode", "HoldReasonSubCode", "HoldReason") == ["3 17 needs approval"]
    pool.run("condor_qedit", job, "Approved", "true")
    pool.write("gate", "")
    assert pool.finished(job, "JobStatus", "ExitCode") == ["4 0"]


def test_condor_wait_times_out_on_an_unfinished_job_and_returns_once_it_is_done(pool):
    job = submit_gated(pool.start(), "log = log")
    assert pool.run("condor_wait", "-wait", "1", "log", check=False).returncode == 1
    pool.write("gate", "")
    pool.run("condor_wait", "log", f"{job}.0")
    assert 5 in pool.events("log")


def test_condor_run_passes_on_the_output_and_the_exit_status_of_a_shell_command(pool):
    pool.write("words", "pear\napple\n")
    done = pool.start().run("condor_run", "sort < words; echo grumble >&2; exit 7", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "apple\npear\n", "grumble\n")
    assert pool.finished(USER_A, "ExitCode") == ["7"]
    assert [path.name for path in pool.work.iterdir()] == ["words"]


def test_a_missing_executable_is_refused_by_name_and_nothing_is_queued(pool):
    pool.write("job.sub", "executable = absent.sh\nqueue 3\n")
    done = pool.start().run("condor_submit", "job.sub", check=False)
    assert done.returncode == 1
    assert "absent.sh" in done.stderr
    assert pool.lines("condor_q", "-allusers", "-af", "ClusterId") == []
    assert pool.lines("condor_history", "-af", "ClusterId") == []


def test_one_user_can_neither_remove_nor_edit_the_job_of_another(pool):
    job = submit_gated(pool.start(), 'hold = true\n+Colour = "red"') + ".0"
    for command in (["condor_rm", job], ["condor_release", job], ["condor_qedit", job, "Colour", '"blue"']):
        assert pool.run(*command, user=USER_B, check=False).returncode != 0, command
    for command in (["condor_rm", "-all"], ["condor_rm", USER_A], ["condor_prio", "-p", "5", job]):
        pool.run(*command, user=USER_B, check=False)
    assert pool.queued(job, "JobStatus", "Colour", "JobPrio") == [f"{HELD} red 0"]


def test_each_job_runs_as_the_user_who_submitted_it(pool):
    pool.write("who.sh", "#!/bin/sh\nid -un\n")
    pool.start()
    jobs = {user: pool.submit(f"executable = who.sh\noutput = {user}\nqueue", user=user) for user in (USER_A, USER_B)}
    for user, job in jobs.items():
        assert pool.finished(job, "Owner") == [user]
        assert pool.read(user) == f"{user}\n"
        assert (pool.work / user).owner() == user


def test_the_queue_survives_a_restart_of_the_pool(pool):
    running = submit_gated(pool.start())
    held = pool.submit(f"executable = wait.sh\narguments = {pool.work}/gate\nhold = true\nqueue 2")
    pool.run("condor_qedit", f"{held}.1", "Note", '"edited"')
    pool.reaches(running, RUNNING)
    pool.stop(signal.SIGTERM)
    pool.start()
    assert pool.queued(held, "JobStatus", "Note") == [f"{HELD} undefined", f"{HELD} edited"]
    assert int(pool.submit("executable = wait.sh\nhold = true\nqueue")) > int(held)
    pool.write("gate", "")
    pool.run("condor_release", held)
    assert pool.finished(running, "ExitCode") == ["0"]
    assert pool.finished(held, "ExitCode") == ["0", "0"]


def test_a_rank_expression_of_327_terms_is_kept_whole_and_the_job_runs(pool):
    terms = [f'{n} * (Machine == "node{n}.example.org") + 1000 * (40 - TotalCondorLoadAvg)' for n in range(1, 328)]
    job = submit_gated(pool.start(), "rank = " + " + \\\n".join(terms))
    stored = pool.out("condor_q", job, "-af:r", "Rank")
    assert re.findall(r"node(\d+)\.example\.org", stored) == [str(n) for n in range(1, 328)]
    pool.write("gate", "")
    assert pool.finished(job, "ExitCode") == ["0"]


def test_naming_opsys_in_the_requirements_replaces_its_default_but_naming_memory_does_not(pool):
    pool.start()

    def requirements(commands):
        return pool.out("condor_q", submit_gated(pool, f"hold = true\n{commands}"), "-af:r", "Requirements")

    assert re.findall(r'OpSys == "(\w+)"', requirements("")) == ["LINUX"]
    assert re.findall(r'OpSys == "(\w+)"', requirements('requirements = TARGET.OpSys == "WINDOWS"')) == ["WINDOWS"]
    both = requirements("requirements = TARGET.Memory > 10")
    assert "TARGET.Memory > 10" in both
    assert "TARGET.Memory >= RequestMemory" in both
    assert "RequestMemory" not in requirements("requirements = TARGET.Memory > 10\nrequest_memory = undefined")


def test_terse_submission_and_the_nobatch_listing_have_the_columns_that_tools_parse(pool):
    pool.write("job.sh", SUCCEED)
    pool.write("job.sub", "executable = job.sh\narguments = a b\npriority = 7\nhold = true\nqueue 2\n")
    assert pool.start().run("condor_submit", "-terse", "job.sub").stdout == "1.0 - 1.1\n"
    banner, header, first, second, blank, total, *_ = pool.lines("condor_q", "-nobatch")
    assert banner.startswith("-- Schedd: ")
    assert header.split() == ["ID", "OWNER", "SUBMITTED", "RUN_TIME", "ST", "PRI", "SIZE", "CMD"]
    for job, row in (("1.0", first), ("1.1", second)):
        assert re.fullmatch(rf" *{job} +{USER_A} +\d+/\d+ +\d\d:\d\d +0\+00:00:00 +H +7 +\d+\.\d +job\.sh a b *", row)
    assert blank == ""
    assert total.strip() == "Total for query: 2 jobs; 0 completed, 0 removed, 0 idle, 0 running, 2 held, 0 suspended"


def test_autoformat_and_json_print_exactly_what_tools_parse(pool):
    pool.write("job.sh", SUCCEED)
    job = pool.start().submit('executable = job.sh\nhold = true\n+Colour = "red"\n+Twice = ProcId*2\nqueue 2')

    def shown(*flags):
        return pool.run("condor_q", job, *flags).stdout

    assert shown("-af:jr", "Colour", "Twice", "Absent") == (
        f'{job}.0 "red" ProcId * 2 undefined\n{job}.1 "red" ProcId * 2 undefined\n'
    )
    assert shown("-af:lng", "Colour", "Twice") == "\nColour = red\nTwice = 0\n\nColour = red\nTwice = 2\n"
    assert json.loads(shown("-json", "-attributes", "ProcId,Colour,Twice,Absent")) == [
        {"ProcId": proc, "Colour": "red", "Twice": "/Expr(ProcId * 2)/"} for proc in (0, 1)
    ]


def test_condor_version_prints_the_version_and_platform_lines_without_a_running_pool(pool):
    pool.configure()
    version, platform = pool.lines("condor_version")
    assert re.fullmatch(r"\$CondorVersion: \d+\.\d+\.\d+ \d{4}-\d\d-\d\d .*\$", version)
    assert re.fullmatch(r"\$CondorPlatform: \S+ \$", platform)
