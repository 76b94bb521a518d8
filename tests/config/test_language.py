import pytest

from kuntur.config import Config
from kuntur.errors import InputError


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a=1\n\tA\t=\t2  ", "2"),
        ("A = 1 \\\n   2", "1 2"),
        ("A = 1 \\\n# aside \\\n2", "1 2"),
        ("# aside \\\nA = 1", "1"),
        ("A = 1 \\\n\nB = 2", "1"),
        ("A = x # y", "x # y"),
        ("[Section]\nA : 1", "1"),
        ("A @=end\n  one\n\n  # aside\n  if two\n  @end", "one\nif two"),
        ("A = $(B)\nB = 1\nB = 2", "2"),
        ("A = x\nA = $(A)y\nA = $(a)z", "xyz"),
        ("A = $(A:first) second", "first second"),
        ("A = /x/y.z\nA = $Fn(A)", "y"),
        ("N = A\n$(N) = named", "named"),
        ("A = 1\nTOOL.A = $(A) 2\nMASTER.A = 3", "1 2"),
        ("A = $(HOUR) $(StateTimer)", "3600 (time() - EnteredCurrentState)"),
        ("WANT_HOLD = $(WANT_HOLD:unset)\nA = $(WANT_HOLD)", "unset"),
        ("if defined B\nA = 1\nelif ! $(B)\nA = 2\nelse\nA = 3\nendif", "2"),
        ("B =\nif defined B\nA = 1\nelse\nA = 2\nendif", "2"),
        ("if false\nif nonsense here\nA = 1\nendif\nelse\nA = 2\nendif", "2"),
        ("if version >= 8.1.6\nif version < 99.0\nif version == 25.7\nA = 1\nendif\nendif\nendif", "1"),
        ("B = 2 > 1\nIF $INT(B)\nA = 1\nENDIF", "1"),
        ("if defined use ROLE:Submit\nA = 1\nendif", "1"),
        ("A = 0\nif $(IsStartd)\nA = 1\nendif", "0"),
    ],
)
def test_lines_mean_what_they_do_in_htcondor(text, value):
    assert Config.from_text(text).get("A") == value


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("A = 1\n&& B", 2, "backslash"),
        ("\nA-B = 1", 2, "cannot be a name"),
        ("A\u00a0= 1", 1, "xa0"),
        ("if true\nA = 1", 1, "never closed"),
        ("A = 1\nendif", 2, "no 'if'"),
        ("if true\nelse\nelse\nendif", 3, "follows an 'else'"),
        ("if 1 == 1\nendif", 1, "not a condition"),
        ("if true\n" * 64, 64, "limit of 63"),
        ("A @=end\nB", 1, "never ends"),
        ("\n\nuse ROLE : Nothing", 3, "no template"),
        ("use ROLE : Submit # why", 1, "line of its own"),
        ("\nuse POLICY : Want_Hold_If(X)", 2, "needs a macro's name"),
        ("B = stop\nerror : $(B) here", 2, "stop here"),
        ("A = x\n" + "A = $(A)$(A)\n" * 60, 24, "limit of 4 MB"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_cause(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        Config.from_text(text)
    assert raised.value.finding.line == line


def test_a_local_name_comes_before_the_subsystem(site):
    text = "A = 0\nSCHEDD.A = 1\nB = 0\nSCHEDD.B = 1\nTWO.B = 2\nC = $(A)$(B)$(D)\nTWO.D = 2\nSCHEDD.TWO.D = 3"
    assert site.load(text, "SCHEDD", "two").get("C") == "123"


def test_typed_readers_evaluate_constants_and_fall_back_on_the_default():
    config = Config.from_text("A = 2 * $(MINUTE)\nB = 1 < 2\nC = a, b  c\nREQUIRE_LOCAL_CONFIG_FILE =")
    assert (config.integer("A"), config.number("A"), config.boolean("B")) == (120, 120.0, True)
    assert config.words("C") == ["a", "b", "c"]
    assert config.boolean("REQUIRE_LOCAL_CONFIG_FILE") is True
    assert config.integer("Unknown", default=7) == 7


def test_a_value_of_the_wrong_type_names_its_line():
    with pytest.raises(InputError, match="line 2: MEMORY must be a whole number, and '4 GB' is not"):
        Config.from_text("\nMEMORY = 4 GB").integer("MEMORY")


def test_a_trailing_comment_is_dropped_from_expressions_and_kept_in_strings():
    config = Config.from_text('Only = False # legacy\nN = 4 # cores\nE = $(Only) || Name == "a # b" # why')
    assert (config.boolean("Only"), config.integer("N")) == (False, 4)
    assert config.expression_text("E") == 'False || Name == "a # b"'
    assert config.get("Only") == "False # legacy"


def test_a_clause_added_after_a_commented_line_is_not_lost():
    config = Config.from_text("E = A # first\nE = $(E) && B # second\nE = $(E) && C")
    assert config.expression_text("E") == "A && B && C"
    assert Config.from_wire(config.to_wire(), "STARTD").expression_text("E") == "A && B && C"


def test_a_value_that_is_only_a_comment_gives_the_default():
    config = Config.from_text("LOCAL_DIR = /d\nLOG = # see below")
    assert (config.path("LOG"), config.is_set("LOG")) == ("/d/log", False)


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("APPEND_REQ_VANILLA", "(($(APPEND_REQ_VANILLA)) && X)", "((True) && X)"),
        ("PREEMPT", "(($(U))) || X", "((False)) || X"),
        ("PREEMPT", "($(U))", "false"),
        ("START", 'time () > 0 && X == "()"', 'time () > 0 && X == "()"'),
    ],
)
def test_an_empty_pair_of_parentheses_changes_nothing(name, value, meant):
    assert Config.from_text(f"{name} = {value}").expression_text(name).lower() == meant.lower()


def test_old_names_count():
    config = Config.from_text("STARTD_ATTRS = A\nSTARTD_EXPRS = B\nHOSTALLOW_READ = host\nPRIORITY_HALF_LIFE = 5")
    assert config.words("STARTD_ATTRS") == ["A", "B"]
    assert (config.words("ALLOW_READ"), config.origin("ALLOW_READ")) == (["host"], ("<text>", 3))
    assert config.integer("PRIORITY_HALFLIFE") == 5


def test_host_names_take_the_default_domain_and_blank_domains_take_the_host():
    config = Config.from_text("NETWORK_HOSTNAME = node\nDEFAULT_DOMAIN_NAME = example.org\nUID_DOMAIN = $(UNSET)")
    assert [config.get(name) for name in ("HOSTNAME", "FULL_HOSTNAME", "UID_DOMAIN")] == ["node"] + 2 * [
        "node.example.org"
    ]


def test_a_detected_value_that_needs_itself_is_refused():
    with pytest.raises(InputError, match="FULL_HOSTNAME is needed to work out"):
        Config.from_text("NETWORK_HOSTNAME = $(FULL_HOSTNAME)").get("UID_DOMAIN")


def test_a_derived_config_leaves_its_source_alone():
    config = Config.from_text("A = 1\nSTARTD.A = 2")
    assert config.for_subsystem("STARTD").get("A") == "2"
    assert config.with_values({"A": "$(A)0"}).get("A") == "10"
    assert config.get("A") == "1"
