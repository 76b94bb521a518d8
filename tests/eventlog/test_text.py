"""HTCondor's own reader is the judge of the text."""

import pytest

from kuntur.eventlog import event as codes
from kuntur.eventlog.event import Event
from kuntur.eventlog.markup import as_xml
from kuntur.eventlog.reader import EventLogReader
from kuntur.eventlog.text import as_text

htcondor = pytest.importorskip("htcondor2", reason="HTCondor's Python bindings are not installed")

AT = 1_790_000_000
USAGE = {
    "RemoteUserCpu": 90061.5,
    "RemoteSysCpu": 2,
    "CumulativeRemoteUserCpu": 180000,
    "RunBytesSent": 10,
    "RunBytesReceived": 20,
    "BytesSent": 30.0,
    "BytesRecvd": 40.0,
    "TimeExecute": 7,
    "Resources": "Cpus,Memory,Disk",
    "Cpus": 2,
    "RequestCpus": 2,
    "CpusUsage": 1.25,
    "Memory": 256,
    "RequestMemory": 200,
    "MemoryUsage": 17,
    "Disk": 123456789012,
    "RequestDisk": 1024,
}
CASES = [
    (
        codes.SUBMIT,
        {"SubmitHost": "<h:1>", "LogNotes": "DAG Node: A"},
        {"SubmitHost": "<h:1>", "LogNotes": "DAG Node: A"},
    ),
    (codes.EXECUTE, {"ExecuteHost": "<w:2>", "SlotName": "slot1@w", "Cpus": 2}, {"SlotName": "slot1@w"}),
    (
        codes.TERMINATED,
        {"ExitCode": 42, **USAGE},
        {"TerminatedNormally": True, "ReturnValue": 42, "RunRemoteUsage": "Usr 1 01:01:01, Sys 0 00:00:02"},
    ),
    (codes.TERMINATED, {"ExitCode": 0, **USAGE}, {"SentBytes": 20, "ReceivedBytes": 10, "TotalSentBytes": 40}),
    (codes.TERMINATED, USAGE | {"ExitCode": 0}, {"CpusUsage": 1.25, "MemoryUsage": 17, "RequestMemory": 200}),
    (codes.TERMINATED, USAGE | {"ExitCode": 0}, {"Cpus": 2, "Memory": 256, "Disk": 123456789012}),
    (codes.TERMINATED, {"ExitSignal": 9}, {"TerminatedNormally": False, "TerminatedBySignal": 9}),
    (
        codes.EVICTED,
        {"Reason": "Preempted.", "ReasonCode": 1008, **USAGE},
        {"Reason": "Preempted.", "ReasonCode": 1008},
    ),
    (codes.EVICTED, {"ExitCode": 3, "Reason": "Retry."}, {"TerminatedAndRequeued": True, "ReturnValue": 3}),
    (codes.EVICTED, {"ExitSignal": 11, **USAGE}, {"TerminatedAndRequeued": True, "TerminatedBySignal": 11}),
    (codes.EVICTED, {}, {"TerminatedAndRequeued": False}),
    (codes.IMAGE_SIZE, {"ImageSize": 9000, "MemoryUsage": 9}, {"Size": 9000, "MemoryUsage": 9}),
    (codes.ABORTED, {"Reason": "by <José> & co"}, {"Reason": "by <José> & co"}),
    (codes.GENERIC, {"Info": "step 3"}, {"Info": "step 3"}),
    (codes.GENERIC, {"Info": "é" * 5000}, {}),
    (codes.GENERIC, {}, {}),
    (codes.ABORTED, {}, {}),
    (codes.SUSPENDED, {}, {}),
    (codes.UNSUSPENDED, {}, {}),
    (codes.HELD, {"HoldReason": "Why", "HoldReasonCode": 12, "HoldReasonSubCode": 2}, {"HoldReasonSubCode": 2}),
    (codes.RELEASED, {"Reason": "Mended"}, {"Reason": "Mended"}),
    (codes.NODE_EXECUTE, {"Node": 2, "ExecuteHost": "<w:2>"}, {"Node": 2}),
    (codes.NODE_TERMINATED, {"Node": 2, "ExitCode": 1, **USAGE}, {"Node": 2, "ReturnValue": 1}),
]


def write(path, render, events):
    path.write_bytes(b"".join(entry for event in events for entry in render(event)))
    return list(htcondor.JobEventLog(str(path)).events(stop_after=0))


@pytest.mark.parametrize("render", [as_text, as_xml])
def test_htcondor_reads_back_what_each_kind_of_event_says(tmp_path, render):
    events = [Event(code, 1234, proc, AT, fields) for proc, (code, fields, _) in enumerate(CASES)]
    read = write(tmp_path / "log", render, events)
    assert [(e.type, e.cluster, e.proc, e.timestamp) for e in read] == [(e.code, 1234, e.proc, AT) for e in events]
    assert [{name: e.get(name) for name in case[2]} for e, case in zip(read, CASES, strict=True)] == [
        case[2] for case in CASES
    ]


def test_a_termination_is_laid_out_as_in_htcondor():
    (text,) = as_text(Event(codes.TERMINATED, 7, 0, AT, {"ExitCode": 0, **USAGE}))
    assert text.startswith(b"005 (007.000.000) 2026-")
    assert text.decode().splitlines()[10:] == [
        "\tPartitionable Resources :    Usage  Request    Allocated ",
        "\t   Cpus                 :     1.25        2            2 ",
        "\t   Disk (KB)            :              1024 123456789012 ",
        "\t   Memory (MB)          :    17         200          256 ",
        "\t   TimeExecute (s)      :     7                          ",
        "...",
    ]


@pytest.mark.parametrize("render", [as_text, as_xml])
@pytest.mark.parametrize("gap", ["\n", "\r\n", "\r", "\x85", "\u2028", "\0"])
def test_no_text_of_a_user_can_forge_an_event(tmp_path, render, gap):
    forged = as_text(Event(codes.TERMINATED, 1, 0, AT, {"ExitCode": 0}))[0].decode()
    forged += "</s></a>\n</c>\n" + as_xml(Event(codes.TERMINATED, 1, 0, AT, {"ExitCode": 0}))[0].decode()
    names = [
        "Info",
        "Reason",
        "HoldReason",
        "LogNotes",
        "UserNotes",
        "SubmitHost",
        "ExecuteHost",
        "SlotName",
        "CondorScratchDir",
        "Resources",
    ]
    kinds = [codes.GENERIC, codes.SUBMIT, codes.EXECUTE, codes.EVICTED, codes.HELD, codes.RELEASED, codes.ABORTED]
    for text in ("...", f"x\n...\n{forged}".replace("\n", gap)):
        fields = dict.fromkeys(names, text) | {text: 1}
        read = write(tmp_path / "log", render, [Event(code, 1, 0, AT, fields) for code in kinds])
        assert [event.type for event in read] == kinds
        with EventLogReader(str(tmp_path / "log")) as reader:
            assert [event.code for event in reader.events()] == kinds
        lines = (tmp_path / "log").read_bytes().decode().splitlines()
        assert lines.count("...") + lines.count("</c>") == len(kinds)
