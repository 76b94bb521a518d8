import select
import subprocess

import pytest

from kuntur.errors import InputError
from kuntur.eventlog.event import ABORTED, EXECUTE, SUBMIT, TERMINATED, Event
from kuntur.eventlog.markup import as_xml
from kuntur.eventlog.reader import EventLogReader
from kuntur.eventlog.text import as_text

LIFE = [
    Event(SUBMIT, 4, 0, 0, {"LogNotes": "DAG Node: é<1>"}, count=2),
    Event(EXECUTE, 4, 0, 0, {"ExecuteHost": "<w:1>"}),
    Event(TERMINATED, 4, 0, 0, {"ExitCode": 3}),
]


def text(events, render=as_text):
    return b"".join(entry for event in events for entry in render(event))


def add(log, data):
    with log.open("ab") as file:
        file.write(data)


def wait(*words):
    done = subprocess.run(["condor_wait", *map(str, words)], capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return tmp_path / "log"


@pytest.mark.parametrize(
    "data", [text(LIFE), text(LIFE)[:-1], text(LIFE, as_xml), b"\xef\xbb\xbf" + text(LIFE).replace(b"\n", b"\r\n")]
)
def test_events_are_read_whole_though_they_arrive_a_byte_at_a_time(log, data):
    events = []
    with EventLogReader(str(log)) as reader:
        for byte in data:
            add(log, bytes([byte]))
            events += reader.events()
    assert [(event.code, event.cluster, event.proc) for event in events] == [(0, 4, 0), (0, 4, 1), (1, 4, 0), (5, 4, 0)]
    assert (events[0].notes, events[2].host) == ("DAG Node: é<1>", "<w:1>")
    assert (events[3].exit_code, events[3].signal, data[events[3].end :].strip()) == (3, None, b"")
    with EventLogReader(str(log), events[2].end) as reader:
        assert [event.code for event in reader.events()] == [TERMINATED]


def test_a_change_wakes_the_reader_and_a_replaced_or_truncated_log_is_read_afresh(log):
    with EventLogReader(str(log)) as reader:
        notices = reader.watch()
        for change in (lambda: None, log.unlink, lambda: log.write_bytes(b"")):
            assert not list(reader.events())
            change()
            assert not list(reader.events())
            add(log, text(LIFE))
            assert len(list(reader.events())) == 4
        assert not select.select([notices], [], [], 0)[0]
        add(log, b"0")
        assert select.select([notices], [], [], 0)[0]


def test_a_file_that_is_no_log_is_refused_before_it_fills_memory(log):
    add(log, b"x" * 5_000_000)
    with EventLogReader(str(log)) as reader, pytest.raises(InputError, match="No event ends"):
        list(reader.events())


def test_condor_wait_answers_as_htcondor_does(log):
    add(log, text(LIFE))
    assert wait("-wait", 1, log) == (1, "Time expired.\n")
    assert wait(log, "4.0") == (0, "All jobs done.\n")
    assert wait("-num", 1, log) == (0, "Specifed number of jobs (1) done.\n")
    assert wait("-event-id:2", 0, log) == (0, "Got 2 events of id 0\n")
    assert wait("-all", "-echo", log) == (0, text(LIFE).decode())
    assert wait(log.with_name("absent"))[0] == wait(log, "four")[0] == 1


def test_condor_wait_returns_when_the_last_job_ends(log):
    add(log, text(LIFE))
    with subprocess.Popen(["condor_wait", "-status", "-wait", "60", log], stdout=subprocess.PIPE, text=True) as waiting:
        lines = [waiting.stdout.readline() for _ in range(4)]
        assert lines[1:] == ["4.1.0 submitted\n", "4.0.0 executing on host <w:1>\n", "4.0.0 completed\n"]
        add(log, text([Event(ABORTED, 4, 1, 0, {})]))
        assert waiting.stdout.read() == "4.1.0 aborted\nAll jobs done.\n"
    assert waiting.returncode == 0
