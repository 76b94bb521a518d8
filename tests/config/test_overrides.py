import os

import pytest

from kuntur.config.overrides import RuntimeSettings, Setting, levels_that_may_set, set_persistent
from kuntur.errors import KunturError

SWITCHES = """
StartJobs = True
STARTD_ATTRS = StartJobs
ENABLE_RUNTIME_CONFIG = True
ENABLE_PERSISTENT_CONFIG = True
PERSISTENT_CONFIG_DIR = @DIR/kept
STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs, MY_*
"""


def test_a_persistent_setting_is_for_one_subsystem_until_it_is_taken_back(site):
    config = site.load(SWITCHES, "STARTD")
    set_persistent(config, Setting("StartJobs = Maybe", True))
    set_persistent(config, Setting("startjobs = False", True))
    assert [site.load(subsystem=name).get("StartJobs") for name in ("STARTD", "SCHEDD")] == ["False", "True"]
    set_persistent(config, Setting("STARTJOBS", False))
    assert site.load(subsystem="STARTD").get("StartJobs") == "True"
    assert os.listdir(site.folder / "kept") == [".config.STARTD"]


def test_persistent_settings_that_htcondor_wrote_stay_in_force(site):
    site.write("kept/.config.STARTD", "RUNTIME_CONFIG_ADMIN = startjobs\n")
    site.write("kept/.config.STARTD.startjobs", "StartJobs = False")
    assert site.load(SWITCHES, "STARTD").get("StartJobs") == "False"


def test_a_folder_that_anyone_can_write_is_not_trusted(site):
    (site.folder / "kept").mkdir()
    (site.folder / "kept").chmod(0o777)
    with pytest.raises(KunturError, match="chmod o-w"):
        site.load(SWITCHES, "STARTD")


def test_a_runtime_setting_lies_over_the_files(site):
    config, runtime = site.load(SWITCHES, "STARTD"), RuntimeSettings()
    runtime.set(config, Setting("StartJobs = $(StartJobs) && False", True))
    assert runtime.applied_to(config).get("StartJobs") == "True && False"
    runtime.set(config, Setting("StartJobs", False))
    assert runtime.applied_to(config).get("StartJobs") == "True"


def test_settings_need_their_switch(site):
    config = site.load("", "STARTD")
    with pytest.raises(KunturError, match="ENABLE_RUNTIME_CONFIG"):
        RuntimeSettings().set(config, Setting("A = 1", True))
    with pytest.raises(KunturError, match="ENABLE_PERSISTENT_CONFIG"):
        set_persistent(config, Setting("A = 1", True))


@pytest.mark.parametrize(
    "text", ["START = (", "MEMORY = lots", "StartJobs = a b", "MY_A = $(STARTD_ATTRS:x) $INT(MY_A)"]
)
def test_a_setting_that_would_break_the_daemon_is_not_kept(site, text):
    with pytest.raises(KunturError, match="The new setting"):
        set_persistent(site.load(SWITCHES, "STARTD"), Setting(text, True))
    assert not (site.folder / "kept").exists()


@pytest.mark.parametrize("text", ["A = 1\nB = 2", "A = 1 \\", "../A = 1", "include : /x", "A @=x", "if = 1", "A"])
def test_a_setting_is_one_assignment(text):
    with pytest.raises(KunturError, match="is not a setting"):
        Setting(text, True)


def test_only_listed_names_are_settable(site):
    config = site.load(SWITCHES, "STARTD")
    assert [levels_that_may_set(config, name) for name in ("startjobs", "My_X", "START")] == [["ADMINISTRATOR"]] * 2 + [
        []
    ]
    assert levels_that_may_set(config.for_subsystem("SCHEDD"), "StartJobs") == []


def test_a_running_worker_is_asked_and_changed_by_its_name(pool):
    pool.start(SWITCHES.replace("@DIR", str(pool.root)) + "Url = postgresql://ann:secret@db/pool\n")
    (machine,) = set(pool.out("condor_status", "-af", "Machine").split())
    worker = ("condor_config_val", "-name", machine, "-startd")
    assert "ADMINISTRATOR" in pool.run(*worker, "-rset", "StartJobs = False", check=False).stderr
    assert "SETTABLE_ATTRS" in pool.run(*worker, "-rset", "START = False", user="root", check=False).stderr
    pool.run(*worker, "-rset", "StartJobs = False", user="root")
    assert pool.out(*worker, "StartJobs") == "True"
    pool.run("condor_reconfig", user="root")
    assert pool.out(*worker, "StartJobs", "Url").split() == ["False", "postgresql://ann:***@db/pool"]
    assert "# from <runtime>\n#\nStartJobs = False" in pool.out(*worker, "-summary")
    assert pool.out("condor_config_val", "StartJobs") == "True"
