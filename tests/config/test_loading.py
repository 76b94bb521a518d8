import json
import os
import sys

import pytest

from kuntur.config import Config, load_config
from kuntur.errors import InputError


def adds(word):
    return f"ORDER = $(ORDER) {word}\n"


def test_sources_are_read_in_htcondors_order(site):
    for name in ("d/9", "d/10", "d/9~", "d/.hidden", "d/x.rpmsave", "d/x.sh", "d/sub/y", "later/a", "third"):
        site.write(name, adds(name))
    site.write("first", adds("first") + "LOCAL_CONFIG_FILE = @DIR/first @DIR/third\nLOCAL_CONFIG_DIR = @DIR/later")
    text = "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/d @DIR/none\nLOCAL_CONFIG_FILE = @DIR/first, @DIR/dropped\n" + adds(
        "main"
    )
    config = site.load(text, _condor_Order="$(ORDER) environment")
    assert config.get("ORDER") == "main d/10 d/9 first third later/a environment"
    assert config.origin("LOCAL_CONFIG_DIR") == (f"{site.folder}/first", 3)


@pytest.mark.parametrize(("user", "value"), [(0, "site"), (1000, "mine")])
def test_a_user_config_counts_except_for_root(site, monkeypatch, user, value):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    site.write(".condor/user_config", "A = mine")
    assert site.load("A = site").get("A") == value


@pytest.mark.skipif(os.path.exists("/etc/condor/condor_config"), reason="this machine has a pool's config")
def test_with_no_config_the_pool_is_personal(tmp_path):
    config = load_config(environ={"HOME": str(tmp_path)})
    assert config.is_personal
    assert config.path("SPOOL") == f"{tmp_path}/.local/state/kuntur/spool"
    assert load_config(environ={"XDG_STATE_HOME": "/state"}).path("RUN") == "/state/kuntur/run"


def test_only_env_reads_no_file(site):
    site.write(".condor/user_config", "B = 1")
    config = site.load(CONDOR_CONFIG="ONLY_ENV", _CONDOR_A="1")
    assert (config.get("A"), config.get("B"), config.sources) == ("1", None, [])


def test_a_missing_file_is_an_error_unless_it_may_be_missing(site):
    with pytest.raises(InputError, match="CONDOR_CONFIG"):
        site.load()
    with pytest.raises(InputError, match=r"line 2: Cannot read /none.*REQUIRE_LOCAL_CONFIG_FILE"):
        site.load("\nLOCAL_CONFIG_FILE = /none")
    with pytest.raises(InputError, match="include ifexist"):
        site.load("include : /none")
    text = "LOCAL_CONFIG_FILE = /none\nREQUIRE_LOCAL_CONFIG_FILE = False\ninclude ifexist : /none\nA = 1"
    assert site.load(text).get("A") == "1"


def test_a_command_can_print_config(site):
    config = site.load("include : /bin/echo A = 1 |\ninclude command : echo 'B = 2'\nLOCAL_CONFIG_FILE = echo C = 3|")
    assert [config.get(name) for name in "ABC"] == ["1", "2", "3"]


def test_a_cached_command_runs_once_and_a_failed_one_is_not_cached(site):
    assert site.load("include command into @DIR/cache : echo A = 1").get("A") == "1"
    assert site.load("include command into @DIR/cache : echo A = 2").get("A") == "1"
    with pytest.raises(InputError, match="status 1"):
        site.load("include command into @DIR/other : false")
    assert not (site.folder / "other").exists()


def test_the_output_of_a_failed_command_counts_with_a_warning(site):
    config = site.load("include command : sh -c 'echo A = 1; exit 3'")
    assert config.get("A") == "1"
    assert "status 3" in str(config.warnings[0])


def test_a_command_that_never_stops_printing_names_the_limit(site):
    with pytest.raises(InputError, match="16 MB"):
        site.load("include command : yes")


def test_an_include_loop_is_shown(site):
    site.write("other", "include : @DIR/main")
    with pytest.raises(InputError, match=r"limit of 20.*main -> .*other -> .*main"):
        site.load("include : @DIR/other")


def test_includes_that_double_at_each_step_name_the_limit(site):
    site.write("f18", "A = 1")
    for step in range(18):
        site.write(f"f{step}", f"include : @DIR/f{step + 1}\n" * 2)
    with pytest.raises(InputError, match="limit of 2,000"):
        site.load("include : @DIR/f0")


CLEAN = 'Site = "Zürich" \\\n  "x"\nBlock @=end\n  a\n@end\nif defined Site\n  Last = yes\nendif\n'


@pytest.mark.parametrize(
    "saved",
    [CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), "\ufeff" + CLEAN, CLEAN.replace("  ", "\t"), CLEAN[:-1]],
)
def test_a_file_gives_the_same_however_it_was_saved(site, saved):
    config = site.load(saved)
    assert [config.get(name) for name in ("Site", "Block", "Last")] == ['"Zürich" "x"', "a", "yes"]


def test_a_comment_need_not_be_utf8(site):
    assert site.load("# by José\nA = 1".encode("latin-1")).get("A") == "1"


@pytest.mark.parametrize(("encoding", "cause"), [("latin-1", "line 1: The byte 0xFC"), ("utf-16", "UTF-16")])
def test_a_value_in_another_encoding_is_named(site, encoding, cause):
    with pytest.raises(InputError, match=cause):
        site.load(CLEAN.encode(encoding))


def test_a_config_travels_as_plain_data_with_only_the_variables_that_it_names(site):
    wire = site.load("STARTD.A = $ENV(WANTED)", WANTED="yes", SECRET="no").to_wire()
    assert wire["environ"] == {"WANTED": "yes"}
    config = Config.from_wire(json.loads(json.dumps(wire)), "STARTD")
    assert (config.get("A"), config.origin("A")) == ("yes", (f"{site.folder}/main", 1))


def test_loading_detects_nothing_and_imports_no_classads(site):
    site.write(
        "main", "use ROLE : Execute\nUID_DOMAIN = $(FULL_HOSTNAME)\nMEMORY = $(DETECTED_MEMORY)/2\nLOCAL_DIR = /d"
    )
    program = "import sys, kuntur.config as c; print(c.load_config().path('RUN'), *sys.modules)"
    words = site.run(sys.executable, "-c", program).stdout.split()
    assert words[0] == "/d/run"
    assert not {"socket", "psutil", "platform", "subprocess", "kuntur.classad"} & set(words)
