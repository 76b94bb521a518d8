"""The expected values are those that HTCondor 25.7.2 prints."""

import pytest

from kuntur.config.macros import Expander
from kuntur.config.syntax import MacroError

TABLE = {
    "n": "3",
    "e": "",
    "s": "hello",
    "i": "$(N)+1",
    "r": "2.5*3",
    "l": "a, b,c",
    "p": "/a/b/c.tar.gz",
    "q": '"x/y z.txt"',
    "h": ".rc",
    "x_3": "nested",
    "die": "$RANDOM_INTEGER(1,1000000000)",
}


def expand(text, table=TABLE):
    return Expander(table.get, {"FOO": "bar"}, "/cwd").expand(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$(N) $(n) $(U).", "3 3 ."),
        ("$(U:d) $(E:d) $(U:a b,c)", "d d a b,c"),
        ("$(U:$(N)) $(U:$(V:x)) $(U:(1+2))", "3 x (1+2)"),
        ("$(U:a-b) $( N ) $(N", "$(U:a-b) $( N ) $(N"),
        ("$(X_$(N)) $($(U:S))", "nested hello"),
        ("$$(N) $$([$(N)+1]) $$$(N)", "$$(N) $$([3+1]) $$3"),
        ("$(DOLLAR)(N) $$(DOLLAR)", "$(N) $$(DOLLAR)"),
        ("$ENV(FOO) $ENV(NOPE) $ENV(NOPE:d) $env(FOO)", "bar UNDEFINED d $env(FOO)"),
        ("$INT(I) $INT(R) $INT(I,%04d) $INT(N,a%db) $INT(-1,%x) $INT(true)", "4 7 0004 a3b ffffffff 1"),
        ("$REAL(R) $REAL(N) $REAL(N,%.2f) $REAL(N,%g) $REAL(1e20)", "7.5 3 3.00 3.0 1E+20"),
        ("$STRING(Q)|$STRING(S)|$STRING(S,%-8s)|", "x/y z.txt|hello|hello   |"),
        ("$EVAL(I) $EVAL(R) $EVAL(1<2) $EVAL(S)", "4 7.500000000000000E+00 true undefined"),
        ("$SUBSTR(S,1) $SUBSTR(S,1,2) $SUBSTR(S,-2) $SUBSTR(S,0,-1) $SUBSTR(S,N)", "ello el lo hell lo"),
        ("$CHOICE(1,L) $CHOICE(N,a,b,c,d) $CHOICE(1,a,,c)", "b d c"),
        ("$RANDOM_CHOICE(a) $RANDOM_CHOICE(S) $RANDOM_INTEGER(4, 5, 3)", "a hello 4"),
        ("$BASENAME(P) $BASENAME(P,.tar.gz) $DIRNAME(P)", "c.tar.gz c /a/b/"),
        ("$Fp(P) $Fpb(P) $Fd(P) $Fdd(P) $Fdb(P)", "/a/b/ /a/b b/ a/b/ b"),
        ("$Fn(P) $Fx(P) $Fxb(P) $Fnx(P) $Fpn(P) $Fn(H)", "c.tar .gz gz c.tar.gz /a/b/c.tar .rc"),
        ("$F(Q)|$Fqn(Q)|$Fqa(Q)|$Ff(S)|$Fw(P)", "x/y z.txt|\"y z\"|'x/y z.txt'|/cwd/hello|\\a\\b\\c.tar.gz"),
    ],
)
def test_a_text_expands_as_in_htcondor(text, value):
    assert expand(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("$INT(S)", "'hello' is not one"),
        ("$INT($(N)+1)", "ends at the first"),
        ("$INT(N,%s)", "not a format"),
        ("$INT(N,%999999999d)", "not a format"),
        ("$INT(1e999)", "whole number"),
        ("$CHOICE(5,L)", "3 items"),
        ("$CHOICE()", "whole number"),
        ("$SUBSTR(S)", "no start"),
        ("$RANDOM_INTEGER(5,1)", "not a range"),
        ("$RANDOM_INTEGER(5)", "not a range"),
        ("$RANDOM_INTEGER(0)", "not a range"),
    ],
)
def test_a_bad_call_names_its_cause(text, cause):
    with pytest.raises(MacroError, match=cause):
        expand(text)


def test_each_reference_to_a_random_macro_draws_again_and_is_counted():
    expander = Expander(TABLE.get)
    assert len(set(expander.expand("$(DIE) $(DIE) $(DIE)").split())) > 1
    assert expander.draws == 3


@pytest.mark.parametrize(
    ("table", "loop"),
    [
        ({"a": "$(B)", "b": "x $(A)"}, "A -> B -> A"),
        ({"a": "$INT(A)"}, "A -> A"),
        ({"a": "$(U:$(A))"}, "A -> A"),
        ({"a": "$(A$(U))"}, "A -> A"),
    ],
)
def test_a_loop_is_shown(table, loop):
    with pytest.raises(MacroError, match=loop):
        expand("$(A)", table)


def doubling(first, form="$(m{0})$(m{0})"):
    return {"m0": first} | {f"m{step + 1}": form.format(step) for step in range(45)}


def test_macros_that_double_at_each_step_name_the_limit():
    with pytest.raises(MacroError, match="limit of 4 MB"):
        expand("$(m45)", doubling("x"))


def test_doubling_of_nothing_is_nothing():
    assert expand("$(m45)", doubling("$(U)")) == ""
    assert expand("$(m45)", doubling("$(U)", "$F(m{0})$F(m{0})")) == ""


def test_doubling_that_only_multiplies_the_work_names_the_limit():
    with pytest.raises(MacroError, match="100,000 substitutions"):
        expand("$(m45)", doubling("$SUBSTR(die,0,0)") | TABLE)


def test_a_chain_past_the_depth_limit_names_it():
    chain = {f"m{step + 1}": f"$(m{step})" for step in range(500)} | {"m0": "end"}
    assert expand("$(m99)", chain) == "end"
    with pytest.raises(MacroError, match="limit of 100"):
        expand("$(m500)", chain)
