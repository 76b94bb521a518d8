import subprocess
import sys
import time

import pytest

from kuntur.eventlog import event as codes
from kuntur.eventlog.event import Event
from kuntur.eventlog.markup import as_xml
from kuntur.eventlog.text import as_text

NOON = time.mktime((2025, 3, 4, 12, 0, 0, 0, 0, -1))
EVENTS = [
    Event(codes.SUBMIT, 7, 0, NOON, {"SubmitHost": "<192.0.2.1:9618>"}, 2),
    Event(codes.EXECUTE, 7, 0, NOON, {"ExecuteHost": "<192.0.2.8:9618?alias=a>"}),
    Event(codes.EXECUTE, 7, 1, NOON, {"ExecuteHost": "<192.0.2.9:9618>"}),
    Event(codes.EVICTED, 7, 0, NOON + 1800, {"RemoteUserCpu": 1700}),
    Event(codes.EXECUTE, 7, 0, NOON + 3600, {"ExecuteHost": "<192.0.2.9:9618>"}),
    Event(codes.TERMINATED, 7, 0, NOON + 9000, {"ExitCode": 0, "RemoteUserCpu": 2400, "RemoteSysCpu": 300}),
    Event(codes.TERMINATED, 7, 1, NOON + 90000, {"ExitCode": 1, "RemoteUserCpu": 90000}),
]
RUNS = [
    "7.0      192.0.2.8        3/4  12:00  3/4  12:30   0+00:30   0+00:00   0+00:00",
    "7.0      192.0.2.9        3/4  13:00  3/4  14:30   0+01:30   0+01:30   0+00:45",
    "7.1      192.0.2.9        3/4  12:00  3/5  13:00   1+01:00   1+01:00   1+01:00",
]
HEADING = "Job      Host            Start Time  Evict Time  Wall Time Good Time CPU Usage"
SUMS = """
Host/Job        Wall Time Good Time CPU Usage Avg Alloc  Avg Lost Goodput  Util.

192.0.2.8         0+00:30   0+00:00   0+00:00   0+00:30   0+00:30    0.0%   0.0%
192.0.2.9         1+02:30   1+02:30   1+01:45   0+13:15   0+00:00  100.0%  97.2%

7.0               0+02:00   0+01:30   0+00:45   0+01:00   0+00:30   75.0%  50.0%
7.1               1+01:00   1+01:00   1+01:00   1+01:00   0+00:00  100.0% 100.0%

Total             1+03:00   1+02:30   1+01:45   0+09:00   0+00:30   98.1%  97.2%
""".splitlines()
TEXT = b"".join(entry for event in EVENTS for entry in as_text(event))


def userlog(*argv):
    main = "import sys; from kuntur.cli.condor_userlog import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", main, *argv], capture_output=True, text=True)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
        TEXT.replace(b"2025-03-0", b"03/0"),
        b"".join(entry for event in EVENTS for entry in as_xml(event)),
    ],
    ids=["text", "saved on Windows", "with no years", "XML"],
)
def test_runs_are_listed_and_added_up_by_host_and_job(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    assert userlog(tmp_path / "log").stdout.splitlines() == ["", HEADING, *RUNS, *SUMS]


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ("-total", SUMS),
        ("-raw", RUNS),
        ("-r -j 7.1", RUNS[2:]),
        ("-r -j 8", []),
        ("-r -evict", RUNS[:1]),
        ("-r -e -j 7.1 -all", RUNS),
    ],
)
def test_flags_choose_what_is_shown(tmp_path, flags, lines):
    (tmp_path / "log").write_bytes(TEXT)
    assert userlog(*flags.split(), tmp_path / "log").stdout.splitlines() == lines


def test_a_missing_log_is_named(tmp_path):
    done = userlog(tmp_path / "absent")
    assert (done.returncode, done.stderr) == (1, f"ERROR: {tmp_path}/absent: No such file or directory\n")


def test_a_file_that_is_no_log_gets_a_warning(tmp_path):
    (tmp_path / "job.out").write_text("hello\n")
    assert "job.out holds no whole event" in userlog(tmp_path / "job.out").stderr
