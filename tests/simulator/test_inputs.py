import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kuntur.cli import kuntur_simulate
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.simulator.engine import simulate
from kuntur.simulator.scenario import read_scenario
from kuntur.simulator.trace import read_trace

EXAMPLES = Path(__file__).parents[2] / "examples" / "simulation"
SMALL = '[[machines]]\ncpus = 2\n\n[[jobs]]\nuser = "ana"\nduration = "1h"\ncount = 4\n'
TRACE = """; MaxNodes: 2
; MaxProcs: 8
1 1000 0 100  4 -1 -1  4 200 -1 1 1 1 -1 1 1 -1 -1
2 1010 0  50  8 -1 -1  8  60 -1 1 2 1 -1 1 1 -1 -1
3 1020 0  -1 -1 -1 -1  2  60 -1 5 2 1 -1 1 1 -1 -1
"""


def written(tmp_path, text, name="input.toml"):
    path = tmp_path / name
    path.write_bytes(text.encode())
    return str(path)


def run(monkeypatch, *argv):
    monkeypatch.setattr("sys.argv", ["kuntur", *map(str, argv)])
    return kuntur_simulate.main()


@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n").replace(" ", "\t")])
def test_a_trace_runs_with_a_gang_for_a_job_wider_than_a_machine(tmp_path, as_saved):
    workload = read_trace(written(tmp_path, as_saved(TRACE)))
    results = simulate(workload, Config.from_text(""))
    assert workload.notes == ["Left out 1 jobs that never ran, or are wider than the pool."]
    assert results.tallies["user2@simulated"].waits == [90]
    assert (results.length, results.utilisation()) == (150, pytest.approx(800 / 1200))


def test_a_line_of_a_trace_that_is_cut_short_is_named(tmp_path):
    with pytest.raises(InputError, match="line 6: This is not a line of the Standard Workload Format"):
        read_trace(written(tmp_path, TRACE + "4 1030 0"))


@pytest.mark.parametrize(
    ("addition", "complaint"),
    [
        ("cores = 2", "line 8: .*unknown field `cores`"),
        ("cpus = 0", "line 8: .*>= 1"),
        ('at = "soon"', "line 8: 'soon' is not a time"),
        ("endless = true", "line 4: These jobs never stop coming"),
        ('attributes = {Rank = "1 +"}', "line 8: .*ClassAd expression"),
        ("cpus =", "line 8: This is not TOML"),
        ("[users.anna]\nceiling = 1", "No jobs belong to the user anna. Name one of ana"),
    ],
)
def test_a_mistake_in_a_scenario_is_named_with_its_line(tmp_path, addition, complaint):
    with pytest.raises(InputError, match=complaint):
        read_scenario(written(tmp_path, SMALL + addition + "\n"))


def test_the_configs_policy_for_slots_and_for_submissions_applies(tmp_path):
    workload = read_scenario(written(tmp_path, SMALL))
    assert simulate(workload, Config.from_text("")).length == 7200
    assert simulate(workload, Config.from_text("START = Cpus > 1")).length == 14400
    assert simulate(workload, Config.from_text("START = false")).figures()["ana@simulated"]["never_started"] == 4
    refusing = Config.from_text("SUBMIT_REQUIREMENT_NAMES = No\nSUBMIT_REQUIREMENT_No = false")
    assert "were refused" in "".join(simulate(workload, refusing).notes)


def test_two_configs_are_reported_and_plotted_side_by_side(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(EXAMPLES)
    argv = ["--config", "patient.conf", "--config", "preempting.conf", "--until", "4h", "newcomer.toml"]
    assert run(monkeypatch, *argv, "--json", "--plot", tmp_path / "plot.svg") == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["patient.conf"]["users"]["second@simulated"]["share"] == 0
    assert figures["preempting.conf"]["users"]["first@simulated"]["lost_core_hours"] >= 80
    texts = [text.text for text in ElementTree.parse(tmp_path / "plot.svg").iterfind(".//{*}text")]
    assert {"patient.conf: cores in use", "preempting.conf: core-hours lost to eviction", "second"} <= set(texts)

    assert run(monkeypatch, *argv) == 0
    assert ["utilisation", "100.0%", "100.0%"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_a_misspelt_knob_in_a_policy_on_trial_is_named(tmp_path, monkeypatch, capsys):
    config = written(tmp_path, "PREEMPTON_REQUIREMENTS = true\n", "new.conf")
    assert run(monkeypatch, "--config", config, written(tmp_path, SMALL)) == 0
    assert "line 1: PREEMPTON_REQUIREMENTS" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argv", "remedy"),
    [(["t.swf.gz"], "gunzip"), (["--plot", "a.png", "x"], "a.svg"), (["--plot", "/absent/a.svg", "x"], "no folder")],
)
def test_a_file_that_cannot_serve_is_refused_before_the_simulation(monkeypatch, capsys, argv, remedy):
    assert run(monkeypatch, *argv) == 1
    assert remedy in capsys.readouterr().err


def test_a_policy_on_trial_reads_its_user_maps(tmp_path):
    groups = written(tmp_path, "* ana physics\n", "groups.map")
    config = f"GROUP_NAMES = physics\nGROUP_QUOTA_physics = 1\nuse FEATURE : AssignAccountingGroup({groups})"
    results = simulate(read_scenario(written(tmp_path, SMALL)), Config.from_text(config))
    assert (list(results.notes), results.length) == ([], 4 * 3600)
