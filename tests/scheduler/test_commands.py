import pytest
from scheduler.bench import Bench

from kuntur.classad import ClassAd
from kuntur.cli import condor_userprio
from kuntur.cli.kuntur_priorities import read_multipliers
from kuntur.errors import InputError
from kuntur.scheduler import administration


@pytest.fixture
def userprio(tmp_path, monkeypatch, capsys):
    bench = Bench("GROUP_NAMES = phys, phys.lab\nGROUP_QUOTA_phys = 6\nGROUP_QUOTA_phys.lab = 3")
    bench.machine(cpus=8)
    bench.submit(5, "ana", AccountingGroup='"phys.lab.ana"'), bench.submit(1, "bo")
    bench.settle()
    bench.wait(86400)
    ads = administration.accounting_ads(bench.scheduler.state, False, bench.now)
    (tmp_path / "ads").write_text("\n".join(ClassAd.from_wire(ad).to_text() for ad in ads))

    def run(*argv):
        monkeypatch.setattr("sys.argv", ["condor_userprio", "-inputfile", str(tmp_path / "ads"), *argv])
        assert condor_userprio.main() == 0
        return [line.rstrip() for line in capsys.readouterr().out.splitlines()]

    return run


def test_priorities_are_listed_best_first_in_htcondors_layout(userprio):
    assert userprio("-activefrom", "1", "2", "1970", "-priority")[1:] == [
        "                    Effective     Real   Priority",
        "User Name            Priority   Priority  Factor",
        "------------------ ------------ -------- ---------",
        "bo@x                     750.00     0.75   1000.00",
        "phys.lab.ana@x          1750.00     1.75   1000.00",
        "------------------ ------------ -------- ---------",
        "Number of users: 2",
    ]


def test_quotas_are_listed_for_each_group(userprio):
    rows = [line.split() for line in userprio("-allusers", "-quotas")[4:-2]]
    assert rows == [
        ["<none>", "2.00", "0.00", "yes", "8.00", "1"],
        ["phys", "3.00", "6.00", "no", "6.00", "0"],
        ["phys.lab", "3.00", "3.00", "no", "3.00", "5"],
    ]


def test_one_user_can_be_picked_out(userprio):
    assert userprio("bo@x", "-af", "WeightedAccumulatedUsage") == ["86400.0"]


def test_a_file_of_multipliers_is_read_however_it_was_typed(tmp_path):
    path = tmp_path / "factors"
    path.write_bytes("\ufeff# café\r\nana\t0.5 # lead\r\n\r\nbo@x = 2\r\nphysics, 1e1\r\n".encode())
    assert read_multipliers(str(path)) == {"ana": 0.5, "bo@x": 2, "physics": 10}


@pytest.mark.parametrize("line", ["bo", "bo 0", "bo -1", "bo 0,5", "bo 1.2.3", "bo 1e999", "ana 2"])
def test_a_bad_line_of_multipliers_is_named(tmp_path, line):
    path = tmp_path / "factors"
    path.write_text(f"ana 1\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_multipliers(str(path))
