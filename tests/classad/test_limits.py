"""Up to a limit an expression works, and past it the answer names the limit."""

import sys

import pytest

from kuntur.classad import (
    ERROR,
    ClassAd,
    ParseError,
    conjuncts,
    from_wire,
    matches,
    parse,
    parse_ads,
    reads,
    to_wire,
    unparse,
)
from kuntur.classad.formats import write_ads

NESTINGS = {
    "({})": 1,
    "(1 + {})": 501,
    "-({})": 1,
    "int({})": 1,
    "ifThenElse(One, {}, 0)": 1,
    "false ? 0 : {}": 1,
    "[ a = {} ].a": 1,
    "{{ 0, 1 }}[{}]": 1,
    "(0 || 1 && 0 | 0 ^ 1 & 1 == 1 < 1 << 1 + 1 * -{} ?: 1)": ERROR,
}


def nested(form, depth):
    before, after = form.format("@").split("@")
    return before * depth + "One" + after * depth


def chain(first, step, length):
    return ClassAd({"A0": parse(first), **{f"A{n + 1}": parse(step.replace("@", f"A{n}")) for n in range(length)}})


@pytest.mark.parametrize(("form", "value"), NESTINGS.items())
def test_500_levels_parse_print_compile_and_evaluate(form, value):
    usual = sys.getrecursionlimit()
    expr = parse(nested(form, 500))
    ad = ClassAd({"One": 1, "Requirements": expr})
    assert parse(str(expr)) == expr
    assert expr.limit_passed(ad) is None
    assert expr.evaluate(ad) == value
    expr.compile()
    assert expr.evaluate(ad) == value
    assert "one" in reads(ad, [expr]).own
    assert len(conjuncts(expr)) == 1
    assert sys.getrecursionlimit() == usual


@pytest.mark.parametrize("form", ["new", "json", "long"])
def test_500_levels_of_lists_are_written_and_read_back(form):
    ad = ClassAd({"One": 1, "Deep": parse(nested("{{ {} }}", 500))})
    assert unparse(ad.evaluate("Deep")) == str(ad["Deep"])
    assert next(parse_ads("".join(write_ads([ad], form))))["Deep"] == ad["Deep"]


@pytest.mark.parametrize("form", [*NESTINGS, "!{}"])
@pytest.mark.parametrize("depth", [501, 10_000])
def test_deeper_nesting_is_refused(form, depth):
    with pytest.raises(ParseError, match="limit of 500 levels"):
        parse(nested(form, depth))


def test_a_rank_of_10000_machines_is_ordinary():
    rank = parse(" + ".join(f'{n} * (Machine == "node{n}.example.org")' for n in range(10_000)))
    for number in range(0, 10_000, 50):
        assert rank.evaluate(None, ClassAd({"Machine": f"NODE{number}.example.org"})) == number
    assert from_wire(to_wire(rank)) == rank


def test_a_megabyte_is_the_longest_expression_and_travels_though_it_prints_longer():
    text = "abcdefg+" * 131_071 + "abcdefg "
    assert len(text) == 1 << 20
    assert from_wire(to_wire(parse(text))).evaluate(ClassAd({"abcdefg": 1})) == 131_072
    with pytest.raises(ParseError, match="limit of 1 MB"):
        parse(text + " ")


@pytest.mark.parametrize(
    ("first", "step", "limit"),
    [
        ("1", "@ + @", "250,000 steps"),
        ("1", "{ @, @ }", "250,000 steps"),
        ("[ a = 1 ]", "[ a = @.a + @.a ]", None),
        ("1", 'eval("@ + @")', "250,000 steps"),
        ("1", "sum(evalInEachContext(@ + 0, { [], [] }))", "250,000 steps"),
        ('"x"', "strcat(@, @)", "250,000 steps"),
        ('"x"', r'regexps(".*", @, "\0\0", "s")', "limit of"),
        ('"xx"', "join(@, 1, 2, 3)", "limit of"),
    ],
)
def test_doubling_at_each_step_ends_at_a_limit(first, step, limit):
    ad = chain(first, step, 60)
    probe = parse("A60" if limit else "A60.a")
    for _ in range(2):
        assert probe.evaluate(ad) is ERROR
    assert (limit or "250,000 steps") in probe.limit_passed(ad)


@pytest.mark.parametrize("text", ["[ x = @ ].x", "{ One, @ }[1]", "countMatches([ x = @ ].x, { [] })", "Text"])
def test_reading_something_large_again_and_again_ends_at_a_limit(text):
    ad = ClassAd({"Large": parse(text.replace("@", "+".join(["1"] * 10_000))), "Text": "x" * 100_000})
    assert ad.limit_passed("Large") is None
    assert "250,000 steps" in parse("{" + "Large," * 100 + "}").limit_passed(ad)


def test_a_string_may_not_pass_a_megabyte():
    ad = ClassAd({"Half": "x" * (1 << 19)})
    assert parse("size(strcat(Half, Half))").evaluate(ad) == 1 << 20
    assert "1 MB" in parse('strcat(Half, Half, "x")').limit_passed(ad)


@pytest.mark.parametrize("text", ["A", "A + A", "isError(A)", "{ A }", 'eval("A")', "[ x = A ].x", "TARGET.A"])
def test_self_reference_makes_the_whole_evaluation_an_error(text):
    ad = ClassAd({"A": parse(text), "Requirements": parse("A =!= 1 && size(string(A))")})
    assert ad.evaluate("A", ad) is ERROR
    assert "refers to itself" in ad.limit_passed("A", ad)
    assert not matches(ad, ad)


def test_references_go_400_deep():
    assert chain("1", "@ + 1", 400).evaluate("A400") == 401
    assert chain("1", "@ + 1", 402).evaluate("A402") is ERROR


@pytest.mark.parametrize(
    ("pattern", "subject"),
    [
        ("(a+)+$", "a" * 40 + "!"),
        ("(*LIMIT_MATCH=999999999)(a+)+$", "a" * 40 + "!"),
        ("(a+)+$", ("a" * 16 + "!") * 5000),
        ("a*[bc]", "a" * 500_000),
        ("a{60000}[bc]", ("a" * 59_999 + "!") * 8),
        (r"(a*)\1*[bc]", "a" * 50_000),
    ],
    ids=range(6),
)
def test_a_regular_expression_that_would_not_end_names_its_limit(pattern, subject):
    ad = ClassAd({"P": pattern, "S": subject, "Test": parse("regexp(P, S)")})
    assert ad.evaluate("Test") is ERROR
    assert "regular expression" in ad.limit_passed("Test")


def test_large_but_honest_regular_expressions_work():
    hosts = "^(" + "|".join(f"node{n}[.]example[.]org" for n in range(800)) + ")$"
    ad = ClassAd({"Hosts": hosts, "Env": "PATH=/usr/bin:/opt/x/bin " * 2000 + "MARK=7"})
    assert parse('regexp(Hosts, "node799.example.org")').evaluate(ad) is True
    assert parse(r'regexps("MARK=(\d+)", Env, "\1")').evaluate(ad) == "7"
    assert parse(r'regexp(".*ABSENT.*", Env)').evaluate(ad) is False
    assert parse(" || ".join(f'regexp("^n{n}[.]", "n999.example.org")' for n in range(1000))).evaluate() is True


def test_an_ordinary_error_names_no_limit():
    assert parse("1 / 0").evaluate() is ERROR
    assert parse("1 / 0").limit_passed() is None


def test_an_evaluation_can_tell_its_steps():
    ad = chain("1", "@ + @", 60)
    (two, few), (many, more) = parse("A1").evaluate_counting(ad), parse("A10").evaluate_counting(ad)
    assert (two, many) == (2, 1024)
    assert 0 < few < more / 100
    assert parse("A60").evaluate_counting(ad) == (ERROR, 250_000)
    assert parse("+".join(["A0"] * 5000)).evaluate_counting(ad)[1] > 5000
