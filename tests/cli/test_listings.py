import re
import subprocess
import sys
from pathlib import Path

import pytest

# What HTCondor 25.7.2's commands print for the samples. A bar marks the end of a line that ends in white space.
_TRANSCRIPT = (Path(__file__).parent / "samples" / "transcript.txt").read_text()
_CASES = dict(case.split("\n", 1) for case in re.split(r"(?m)^\$ ", _TRANSCRIPT)[1:])


@pytest.mark.parametrize("line", _CASES)
def test_the_output_is_htcondors_byte_for_byte(offline, line):
    assert offline(line) == (0, re.sub(r"(?m)(?<=[ \t])\|$", "", _CASES[line]), "")


def rows(outcome):
    return [line.split() for line in outcome.out.strip().splitlines()[2:] if line and not line.startswith("Total")]


def test_parallel_run_and_dag_draw_one_tree_with_a_slot_for_each_node(offline):
    shown = rows(offline("condor_q -jobads jobs.ads -parallel -dag -run 7"))
    assert [(row[0], row[1], row[-1]) for row in shown[1:]] == [
        ("9.0", "|-Solve", "slot1_1@n2"),
        ("9.0", "|-subproc1", "slot1_2@n2"),
        ("9.0", "|-subproc2", "slot1@n10"),
    ]


def test_parallel_alone_keeps_the_jobs_that_are_not_running(offline):
    shown = rows(offline("condor_q -jobads jobs.ads -parallel"))
    assert [row[0] for row in shown] == ["7.0", "8.2", "8.3", "9.0", "9.0", "9.0", "10.0", "11.0"]


def test_a_limit_counts_no_job_as_done_that_it_merely_leaves_out(offline):
    (row,) = rows(offline("condor_q -jobads jobs.ads -limit 1 8"))
    assert row[-5:] == ["_", "_", "1", "4", "8.2"]


@pytest.mark.parametrize("line", ["condor_q -jobads", "condor_q -nobatch -jobads", "condor_history -file"])
def test_control_characters_never_leave_a_standard_table(offline, line):
    text = "a\\u001b[2Jb\\nc\\u009b\\u202e"
    Path("job.json").write_text(f'[{{"ClusterId": 1, "JobStatus": 1, "JobBatchName": "{text}", "Cmd": "{text}"}}]')
    assert "a?[2Jb c??" in offline(f"{line} job.json").out


def test_a_size_never_loses_a_digit_before_its_point(offline):
    Path("job.ad").write_text('ClusterId = 1\nJobStatus = 1\nMemoryUsage = 64000\nCmd = "x"\n')
    assert rows(offline("condor_q -nobatch -jobads job.ad"))[0][-2:] == ["64000", "x"]


def test_a_format_prints_all_64_bits_and_converts_only_once(offline):
    shown = offline("condor_q -jobads jobs.ads 7 -format '%d %s\\n' 5000000000")
    assert shown.out == "5000000000 %s\n"


def test_a_machine_may_be_named_without_its_domain(offline):
    assert offline("condor_status -ads slots.ads n10 -af Name").out == "slot1@n10.example.org\nslot2@n10.example.org\n"
    assert offline("condor_status -ads slots.ads n1 -af Name").out == ""


def test_sorting_compares_integers_and_reals_by_value(offline):
    Path("ads").write_text("X = 2\n\nX = -10\n\nX = 1.5\n\nX = -3\n\nY = 1\n")
    assert offline("condor_status -ads ads -sort X -af X").out.split() == ["-10", "-3", "1.5", "2"]


def test_a_removed_job_does_not_end_a_scan_by_completion_date(offline):
    Path("past").write_text("".join(f"CompletionDate = {date}\n***\n" for date in (50, 200, 0, 300)))
    assert offline("condor_history -file past -completedsince 100 -af CompletionDate").out == "300\n0\n200\n"


def test_a_site_can_choose_the_table_and_the_totals(offline, monkeypatch):
    monkeypatch.setenv("_CONDOR_CONDOR_Q_SHOW_OLD_SUMMARY", "true")
    totals = "6 jobs; 0 completed, 0 removed, 2 idle, 3 running, 1 held, 0 suspended"
    assert offline("condor_q -jobads jobs.ads").out.strip().splitlines()[-1] == totals
    monkeypatch.setenv("_CONDOR_CONDOR_Q_DASH_BATCH_IS_DEFAULT", "false")
    monkeypatch.setenv("_CONDOR_Q_DEFAULT_PRINT_FORMAT_FILE", "table.pr")
    assert rows(offline("condor_q -jobads jobs.ads")) == rows(offline("condor_q -jobads jobs.ads -pr table.pr"))


@pytest.mark.parametrize("name", ["jobs.ads", "table.pr"])
def test_a_file_saved_on_windows_gives_the_same_table(offline, name):
    clean = offline("condor_q -jobads jobs.ads -pr table.pr")
    Path(name).write_bytes(b"\xef\xbb\xbf" + Path(name).read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert offline("condor_q -jobads jobs.ads -pr table.pr") == clean


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("select\nOwner", "line 1: This comes before SELECT"),
        ("SELECT\n\nOwner PRINTAS OWNR", "line 3: No function is named OWNR"),
        ("SELECT\nOwner WIDTH wide", "line 2: wide is not a width"),
        ("SELECT\nOwner AS", "line 2: AS ends the line"),
        ("SELECT UNIQUE\nOwner", "line 1: UNIQUE cannot stand here"),
        ("SELECT\nOwner\nWHERE a ==", "line 3: "),
    ],
)
def test_a_mistake_in_a_print_format_is_reported_at_its_line(offline, text, complaint):
    Path("bad.pr").write_text(text)
    status, out, err = offline("condor_q -jobads jobs.ads -pr bad.pr")
    assert (status, out) == (1, "")
    assert f"bad.pr, {complaint}" in err


def test_an_unfinished_event_is_left_out_with_a_warning(offline):
    Path("events.txt").write_text(Path("events.txt").read_text().removesuffix("...\n"))
    status, out, err = offline("condor_history -userlog events.txt -af JobStatus")
    assert (status, out) == (0, "4\n1\n")
    assert "is not a whole event" in err


def test_a_mistake_in_a_history_file_is_reported_at_its_line(offline):
    Path("past").write_text("A = 1\n*** first\nA = 2\nB = (\n*** second\n")
    assert "past, line 4: " in offline("condor_history -file past -af A").err


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("condor_q -autocluster", "does not support HTCondor's -autocluster"),
        ("condor_status -jav", "does not support HTCondor's -java"),
        ("condor_history -epochs:d", "does not support HTCondor's -epochs"),
        ("condor_q -nonsense", "-nonsense is not an option"),
        ("condor_q -const 'a =='", "is not an expression"),
        ("condor_q -af:z Owner", "no modifier 'z'"),
        ("condor_q -json -xml", "both json and xml"),
        ("condor_q -run -hold", "only one of"),
        ("condor_q -jobads absent", "No such file"),
        ("condor_history -forwards -since 1", "cannot be combined"),
        ("condor_rm", "Name jobs"),
        ("condor_rm -all 12", "-all by itself"),
        ("condor_rm 12.0 -const true", "not both"),
        ("condor_qedit 12 Colour", "needs a value"),
        ("condor_qedit 12 'my colour' 1", "not the name of an attribute"),
        ("condor_prio 12", "either -p"),
    ],
)
def test_a_wrong_command_line_fails_with_its_cause_before_any_pool_is_asked(offline, line, complaint):
    status, out, err = offline(line)
    assert (status, out) == (1, "")
    assert complaint in err


def test_a_flag_without_effect_is_reported_and_a_lone_dash_ends_the_attributes(offline):
    shown = offline("condor_q -debug -jobads jobs.ads -af Owner - 11")
    assert shown == (0, "alice\n", "WARNING: -debug has no effect in Kuntur.\n")


def test_literals_are_printed_without_loading_the_language():
    script = """
import sys
from kuntur.cli.condor_q import COMMAND
from kuntur.cli.output.flags import custom_layout
from kuntur.cli.output.record import Record
table = custom_layout(COMMAND.parse("-af a B c Absent".split()), {}).table
table.write([Record({"A": "x", "B": 2.0, "C": True})])
print([name for name in sys.modules if name.startswith("kuntur.classad.")])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "x 2.0 true undefined\n['kuntur.classad.wire']\n"
