"""Reading and printing expressions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.classad import ParseError, conjuncts, parse, parse_new, quote, unparse

STRINGS = st.text(st.sampled_from("a\"'\\\n\r\t é\x01\x7f") | st.characters(codec="utf-8", exclude_characters="\0"))


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("a&&(b||TRUE)", "a && (b || true)"),
        ("x IS Undefined", "x =?= undefined"),
        ("!a", " !a"),
        ("a-1 - -1", "a - 1 - -1"),
        ("---0", " - - 0"),
        ("f( 1 ; 2, )", "f(1,2)"),
        ("{1,a}", "{ 1,a }"),
        ("{}", "{  }"),
        ("[bb=1;;c=2;BB=3]", "[ c = 2; bb = 3 ]"),
        ("1e3 + .5 + 1e20", "1000.0 + 0.5 + 1E+20"),
        ("1e999", 'real("INF")'),
        ("target . Memory", "target.Memory"),
        ("'a b'.'true'", "'a b'.'true'"),
        ("a ? : b", "a ?: b"),
        ("a + 1 ? : b", "a + 1 ? : b"),
        ("1 .a", "1 .a"),
        ("1 /* one */ + 2 // two", "1 + 2"),
        (r'"C:\dir\"', r'"C:\dir\"'),
        (r'"say \"hi\"" + 1', r'"say \"hi\"" + 1'),
        ('reltime("90")', 'relTime("01:30")'),
        ("\t1\r\n", "1"),
    ],
)
def test_an_expression_prints_as_in_htcondor_and_parses_back(text, printed):
    assert str(parse(text)) == printed
    assert parse(printed) == parse(text)
    assert hash(parse(printed)) == hash(parse(text))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "ends where a value"),
        ("(1", r"ends where '\)'"),
        ("1 +* 2", "character 4"),
        ("Memory = 4", "Write =="),
        ("False # legacy", "comment"),
        ("Arch == \u201cX86_64\u201d", "curly quotes"),
        ("$(X)", "macro"),
        ('"open', "not closed"),
        ("'", "not closed"),
        ("010", "zero"),
        ("1.", "lacks digits"),
        ("4GB", "Expected an operator"),
        ("0x10", "Expected an operator"),
        ("a.1", "Expected an operator"),
        ("a ?: -b", "Expected a value"),
        ("1 /* open", "Expected an operator"),
        ('absTime("soon")', "cannot read"),
        ("\u0663", "Expected a value"),
    ],
)
def test_a_mistake_is_explained(text, told):
    with pytest.raises(ParseError, match=told):
        parse(text)


def test_new_syntax_has_escapes_and_joins_neighbouring_strings():
    assert parse_new(r'"a\tb\\" "\303\251\""').evaluate() == 'a\tb\\é"'
    assert unparse(parse(r'x =?= "é\" " + 1.5'), new_syntax=True) == r'x is "\303\251\" " + 1.500000000000000E+00'


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(STRINGS)
def test_any_string_stays_itself_wherever_it_is_printed(text):
    assert parse(unparse(text)).evaluate() == text
    assert parse(f"{{ {quote(text)}, {quote(text)} }}").evaluate() == [text, text]
    assert parse_new(unparse(text, new_syntax=True)).evaluate() == text
    assert "\n" not in unparse([text])


def test_conjuncts_are_the_clauses_however_they_are_grouped():
    clauses = conjuncts(parse("((a && (b || c)) && !d) && (e ? f && g : h)"))
    assert [str(clause) for clause in clauses] == ["a", "b || c", " !d", "e ? f && g : h"]
