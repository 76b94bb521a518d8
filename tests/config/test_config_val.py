"""The expected output has the form of HTCondor 25.7.2's."""

import pytest

CONFIG = "A = 1\nb = $(A) x\nE =\nuse ROLE : Submit\nM @=end\n one $(A)\n two\n@end\nMASTER.A = 7\nSTART = TRUE\n"


@pytest.fixture
def ask(site):
    main = site.write("main", CONFIG)

    def ask(*argv):
        done = site.run("condor_config_val", *argv)
        return done.returncode, done.stdout.replace(main, "FILE"), done.stderr

    return ask


def test_values_go_to_standard_output_and_unset_names_to_standard_error(ask):
    assert ask("a", "b", "E", "nope", "M", "START") == (
        1,
        "1\n1 x\none 1\ntwo\nTrue\n",
        "Not defined: E\nNot defined: NOPE\n",
    )


def test_verbose_gives_the_file_the_line_and_the_template(ask):
    assert ask("-v", "B", "DAEMON_LIST", "HOUR")[1] == (
        "b = 1 x\n # at: FILE, line 2\n # raw: b = $(A) x\n\n"
        "DAEMON_LIST = MASTER SCHEDD\n # at: FILE, line 4, use ROLE:Submit+0\n # raw: DAEMON_LIST = MASTER SCHEDD\n\n"
        "HOUR = 3600\n # at: <Default>\n # raw: HOUR = 3600\n\n"
    )


@pytest.mark.parametrize(
    ("argv", "output"),
    [
        ("-raw b", "$(A) x\n"),
        ("-subsystem MASTER b", "7 x\n"),
        ("-evaluate MaxSuspendTime", "600\n"),
        ("-default DAEMON_LIST", "MASTER\n"),
        ("-macro x$(A)y", "x1y\n"),
        ("-config", "\tFILE\n"),
        ("use role:submit", "use ROLE:Submit is\n\tDAEMON_LIST = $(DAEMON_LIST) SCHEDD\n"),
    ],
)
def test_a_flag_chooses_the_view(ask, argv, output):
    assert ask(*argv.split())[:2] == (0, output)


def test_a_dump_has_the_names_that_match(ask):
    assert ask("-dump", "^[bm]$")[1].split("\n", 1)[1] == (
        "\n# Parameters with names that match ^[bm]$:\nb = $(A) x\nM @=end\n   one $(A)\n   two\n@end\n"
        "# Contributing configuration file(s):\n#\tFILE\n"
    )
    assert "b = $(A) x\n # at: FILE, line 2\n # expanded: 1 x\n" in ask("-dump", "-verbose")[1]


def test_a_summary_has_what_differs_from_the_defaults_and_is_itself_a_config(ask, site):
    text = ask("-summary")[1]
    assert text.split("\n", 1)[1].startswith(
        "\n#\n# from FILE\n#\nA = 1\nb = $(A) x\nE = \nDAEMON_LIST = MASTER SCHEDD\n"
    )
    assert "START" not in text
    site.write("main", text)
    assert ask("-summary")[1] == text


def test_a_broken_macro_spoils_only_its_own_value(ask, site):
    site.write("main", "A = $(B)\nB = $(A)\nC = 1")
    assert ask("C") == (0, "1\n", "")
    status, _, said = ask("A")
    assert status == 1
    assert "line 1: Macros refer to each other in a loop: B -> A -> B." in said
