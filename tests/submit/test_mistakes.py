import pytest

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.submit.check import check_submit_file
from kuntur.submit.context import this_process


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("request_memroy = 2000", "Did you mean request_memory?"),
        ("request_cpu = 2", "Did you mean request_cpus?"),
        ("tranfer_input_files = a", "Did you mean transfer_input_files?"),
        ("colour = red", "+colour"),
        ("request_memory = 8", "only 8 MB"),
        ("requirements = TARGET.Memory > 4000", "request_memory"),
        ("requirements = TARGET.OpSysMajorVr == 9", "OpSysMajorVer"),
        ("arguments = -m 'two words'", "arguments = \"-m 'two words'\""),
        (r"arguments = -m \"two words\"", "arguments = \"-m 'two words'\""),
        ("arguments = \u201ca b\u201d", "curly quotes"),
        ('environment = "A=1;B=2"', 'environment = "A=1 B=2"'),
        ('environment = "A=1; B=2"', 'environment = "A=1 B=2"'),
        ("environment = A=1 B=2", 'environment = "A=1 B=2"'),
        ('environment = A="x y"', "environment = \"'A=x y'\""),
        ("output = out # the result", "starts no comment"),
        ("output = out.$(Proces)", "$(Process)"),
        ("output = absent/out", "does not exist"),
        ("stream_input = true", "no effect"),
        ("transfer_executable = NO", "transfer_executable = false"),
        ("getenv = yes", "getenv = true"),
        ("machine_count = 4", "request_cpus"),
        ("batch_runtime = 3600", "+BatchRuntime = 3600"),
        ("batch_queue = short", '+BatchQueue = "short"'),
        ("gpus_minimum_memory = 4 GB", "request_gpus = 1"),
        ("request_memory = 1,5GB", "1.5 GB"),
        ("request_memory = -1", "not an amount"),
        ('request_memory = "2GB"', "request_memory = 2 GB"),
        ("request_cpus = two", "request_cpus = 2"),
        ("requirements = OpSys == LINUX", '"LINUX"'),
        ("requirements = TARGET.Machine != node1.example.org", '"node1.example.org"'),
        ("+Project = physics", '"physics"'),
        ('requirements = regex("a", Name)', "Did you mean regexp?"),
        ("periodic_remove = JobStatis == 5", "JobStatus"),
        ("on_exit_hold = ExitCod != 0", "ExitCode"),
        (f'requirements = regexp("(a+)+$", "{"a" * 50}b")', "limit"),
        ("output = out.${Process}", "Write $(Process)"),
        ("arguments = $Process", "Write $(Process)"),
        ('output = "my out"', "part of the file's name"),
        ("input = absent", "does not exist"),
        ("scitokens_file = absent", "does not exist"),
        ("arguments = a\u00a0b", "no-break space"),
        ("transfer_input_files = /bin/sh /bin/ls", "commas"),
    ],
)
def test_a_mistake_that_htcondor_passes_is_found_at_its_line(desk, line, said):
    desk.job(line)
    (finding,) = desk.findings
    assert (finding.file, finding.line) == ("job.sub", 2)
    assert said in str(finding)


@pytest.mark.parametrize(
    "lines",
    [
        "name = a\noutput = $(name)",
        "n = false\nif $(n)\nunread = 1\noutput = $(unread)\nendif",
        "request_memory = 8 MB\nrequirements = Memory > 4",
        "batch_runtime = 60\n+BatchRuntime = $(batch_runtime)",
        "request_licences = 1\nnotification = never\ncopy_to_spool = false\nmachine_count = 1",
        "arguments = it's o'clock $(FROM_A_DAG)",
        "environment = \"PATH='a;b' OPTIONS='-a -b'\"",
        "+Mine = 1\nrequirements = Mine > 0 && HasGluster",
        "requirements = Machine != LastRemoteHost && Name =!= undefined && Machine != TARGET.Mine",
        "requirements = target.machine =!= MachineAttrMachine1",
        'requirements = Name is ("a") || Machine == toLower("X") || Name == "f(x) Arch == y"',
        "+A = true\n+B = RequestCpus\n+C = A\n+D = undefined\nrequest_cpus = Cpus\nrequest_gpus = undefined",
        "request_memory = 2 GB, 4 GB\nretry_until = 3",
        "transfer_input_files = /bin/sh, https://example.org/a, $$(Arch).dat\narguments = $Processes",
    ],
)
def test_a_sound_file_earns_no_finding(desk, lines):
    desk.job(lines)
    assert desk.findings == []


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("request_memory = 2GiB", "2 GB"),
        ("allowed_execute_duration = 2h", "in seconds"),
        ("periodic_hold = RemoteWallClockTime > 30 min", "in seconds"),
        (f"rank = {'(' * 600}1{')' * 600}", "smaller"),
        ("+Project = my project", "double quotes"),
        ("request_memory = 1\u00a0GB", "no-break space"),
        ("output\u00a0= out", "Type the line again"),
        ("executable = ls", "bin/ls"),
    ],
    ids=lambda text: text[:30],
)
def test_the_remedy_for_a_refused_line_fits_its_mistake(desk, line, remedy):
    assert remedy in desk.error(f"{line}\nqueue").remedy


def test_a_current_folder_that_was_removed_is_named_as_the_cause(desk):
    desk.folder.rmdir()
    with pytest.raises(KunturError, match="current folder has been removed"):
        this_process()


def test_a_tilde_is_not_taken_for_the_home_folder_in_silence(desk):
    desk.job("transfer_input_files = /bin/sh, ~/data", dry_run=True)
    assert [finding.remedy for finding in desk.findings] == ["Write $ENV(HOME)."]


def test_a_negative_size_is_rounded_as_htcondor_rounds_it(desk):
    assert [desk.job(f"request_memory = {size}").evaluate("RequestMemory") for size in (-1, -5)] == [0, -4]


def test_advice_is_given_once_however_many_jobs_earn_it(desk):
    desk.jobs("request_memory = 8\nqueue 5\nqueue 5\nrequest_cpus = 2")
    assert [(finding.line, "after the last queue" in finding.problem) for finding in desk.findings] == [
        (2, False),
        (5, True),
    ]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ('arguments = -m "two words"', "arguments = \"-m 'two words'\""),
        ('arguments = "a" "b c"', "arguments = \"a 'b c'\""),
        ('arguments = "it\'s"', "never closed"),
        ("request_memroy = 2 GB", "Did you mean request_memory?"),
        ("requirements = (a", "not a valid expression"),
        ("environment = A", "NAME=value"),
        ("+Name = \u201cx\u201d", "curly quotes"),
        ("hold = true # for now", "starts no comment"),
        ("request_memory = 2 GiB", "request_memory = 2 GiB"),
        ("executable = absent.sh", "absent.sh"),
        ("initialdir = absent", "No such directory"),
        ("universe = standard", "standard"),
        ("universe = docker", "docker_image"),
        ("universe = java", "cannot run the java universe"),
        ("transfer_input_files = a\nshould_transfer_files = NO", "should_transfer_files is NO"),
        ("requirements = Requirements && a", "$(requirements)"),
        ("use_oauth_services = box\nbox_oauth_permissions = read", "does not support use_oauth_services"),
        ("container_is_common = true", "container_is_common"),
        ("WantParallelScheduling = true\nmachine_count = 2", "does not support WantParallelScheduling"),
        ("JOB a a.sub", "condor_submit_dag"),
        ("queue many", "not a number of jobs"),
        ("queue a in [::0] b", "not a slice"),
        ("queue a from (\nb", "never closed"),
        ("queue a from absent", "absent"),
        ("queue 10000001", "limit of 10,000,000"),
    ],
)
def test_a_mistake_that_stops_a_submission_names_its_line_and_cause(desk, lines, said):
    finding = desk.error(f"{lines}\nqueue")
    assert (finding.file, finding.line) == ("job.sub", 2)
    assert said in str(finding)


def test_a_script_with_crlf_is_refused_and_one_without_a_first_line_is_advised_on(desk):
    (desk.folder / "dos").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (desk.folder / "bare").write_bytes(b"true\n")
    assert "CRLF" in desk.error("executable = dos\nqueue").problem
    desk.job("executable = dos", allow_crlf_script=True)
    assert "CRLF" in desk.findings[0].problem
    desk.job("executable = bare")
    assert "#!" in desk.findings[0].problem


@pytest.mark.parametrize(("row", "said"), [("Ana;1", "semicolons"), ('"Ana","1"', "quotes"), ("Ana , 1", "blank")])
def test_a_row_from_a_spreadsheet_earns_advice(desk, row, said):
    desk.jobs(f"queue name, n from (\nBo, 2\nCy 3\nDi\n{row}\n)")
    (finding,) = desk.findings
    assert repr(row) in finding.problem
    assert said in finding.problem


def test_a_nul_in_a_description_given_as_text_is_refused(desk):
    assert "NUL" in desk.error("executable = a\0\nqueue").problem


def rank(terms):
    return "rank = " + " + ".join(f'{n} * (Machine == "node{n}.example.org")' for n in range(terms))


def test_a_rank_of_10000_terms_is_ordinary(desk):
    assert desk.job(rank(10_000)).evaluate("Rank", ClassAd({"Machine": "node9876.example.org"})) == 9876


@pytest.mark.parametrize(
    "lines",
    [
        rank(100_000),
        "a0 = xx\n" + "".join(f"a{n + 1} = $(a{n})$(a{n})\n" for n in range(60)) + "arguments = $(a60)",
        "a0 = $(Process)\n" + "".join(f"a{n + 1} = $(a{n})$(a{n})\n" for n in range(60)) + "arguments = $(a60)",
        "a = xx\n" + "a = $(a)$(a)\n" * 60,
        "include : loop",
    ],
    ids=["rank", "doubling", "doubling a counter", "doubling itself", "include loop"],
)
def test_input_past_a_limit_gets_a_short_answer_that_names_it(desk, lines):
    (desk.folder / "loop").write_text("include : loop\n")
    said = str(desk.error(f"{lines}\nqueue"))
    assert "limit" in said
    assert len(said) < 600


def test_a_check_goes_on_past_mistakes_that_stop_a_submission(desk):
    (desk.folder / "job.sub").write_text(
        "exectuable = a\nrequest_memroy = 2 GB\nhold = yes\nrequest_disk = 2\nqueue 9\n"
    )
    findings = check_submit_file("job.sub", Config.from_text(""))
    assert [finding.line for finding in findings] == [1, 2, 3, 4, 5]
    assert findings[0].remedy == "Did you mean executable?"


def test_a_check_runs_nothing_creates_nothing_and_forgives_missing_files(desk):
    path = desk.folder / "job.sub"
    path.write_text(
        "include command : touch included\nexecutable = absent\nlog = log\nrequest_memory = $(m) GB\n"
        "request_disk = 2\nqueue m from touch queued |\nuniverse = vm\nexecutable = other\nqueue m from absent\n"
    )
    findings = check_submit_file(str(path), Config.from_text(""))
    assert [finding.line for finding in findings][:2] == [5, 7]
    assert list(desk.folder.iterdir()) == [path]
