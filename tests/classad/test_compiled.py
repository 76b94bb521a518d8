"""The compiler and the specialiser give what the interpreter gives, on drawn expressions and ads."""

import enum
import random

import pytest

from kuntur.classad import ERROR, UNDEFINED, ClassAd, Expr, is_true, matches, parse, unparse
from kuntur.classad.compiler import compile_expr
from kuntur.classad.specializer import specialize

NOW = 1000


class Status(enum.IntEnum):
    IDLE = 1


VALUES = {
    "I": [0, 1, 2, -3, 7, 2**63 - 1, -(2**63), 2**53 + 1, Status.IDLE],
    "F": [0.0, 1.0, 2.5, -1.5, 2.0**53],
    "S": ["a", "A", "b", "ab", "é", "É", "", "\u212a", "k"],
    "B": [True, False],
    "X": [UNDEFINED, ERROR, [1, "a"]],
}
NAMES = [kind + digit for kind in "IFSB" for digit in "12"] + ["Missing", "CurrentTime"]


def draw(rng, kind, depth):
    """An expression that is mostly of that kind."""

    def part(of):
        return draw(rng, of, depth - 1)

    if rng.random() < 0.06:
        kind = rng.choice("IFSBX")
    if depth <= 0 or kind == "X" or rng.random() < 0.15:
        if kind == "X" or rng.random() < 0.35:
            return unparse(rng.choice(VALUES[kind]))
        name = rng.choice(NAMES[-2:]) if rng.random() < 0.12 else kind + rng.choice("12")
        return rng.choice(["", "", "MY.", "TARGET."]) + name
    if rng.random() < 0.15:
        form = rng.choice(["({} ? {} : {})", "ifThenElse({}, {}, {})", "(({1}) ?: ({2}))", "[x = {1}].x"])
        return form.format(part("B"), part(kind), part(kind))
    if rng.random() < 0.08 and kind in "BI":
        joiner = "+" if kind == "I" else rng.choice(["||", "&&"])
        test = rng.choice(["!=", "=!="] if joiner == "&&" else ["==", "=?="])
        name = rng.choice(["S1", "TARGET.S2", "Missing", "I1"])
        weight = rng.choice(["", "3 * "]) * (kind == "I")
        terms = [f"{weight}({name} {test} {unparse(text)})" for text in rng.sample(VALUES["S"], 6)]
        terms.insert(rng.choice([0, 6]), part(kind))
        return "(" + f" {joiner} ".join(terms) + ")"
    if kind == "S":
        return rng.choice(["strcat({}, {})", "toLower({})"]).format(part("S"), part("I"))
    if kind != "B":
        return rng.choice([f"({part(kind)} {rng.choice('+-*/%')} {part('I')})", f"-({part(kind)})"])
    if rng.random() < 0.45:
        return "(" + rng.choice([" && ", " || "]).join(part("B") for _ in range(rng.randint(2, 3))) + ")"
    of = rng.choice("IIFSSB")
    form = rng.choice(["==", "!=", "<", ">=", "=?=", "=!=", "!({2})", "isUndefined({0})", "member({0}, {{ {1} }})"])
    return (form if "{" in form else "({0} " + form + " {1})").format(part(of), part(of), part("B"))


def draw_ad(rng):
    layers = [ClassAd()]
    for _ in range(rng.choice([0, 1, 1, 2])):
        layers.append(ClassAd(parent=layers[-1]))
    for name in rng.sample(NAMES[:-2], 6):
        is_expression = name[1] == "1" and rng.random() < 0.3
        value = parse(draw(rng, name[0], 1).replace(name, "Missing")) if is_expression else rng.choice(VALUES[name[0]])
        rng.choice(layers)[name] = value
    return layers


def disturb(rng, layers):
    """Change a value, and now and then its type or its place."""
    layer = rng.choice(layers)
    name = rng.choice(NAMES[:-2])
    if rng.random() < 0.1:
        layer[rng.choice(NAMES)] = rng.choice(VALUES[rng.choice("IFSBX")])
    elif rng.random() < 0.05:
        layer.pop(name)
    elif name.lower() in layer.own:
        layer[name] = rng.choice(VALUES[name[0]])


@pytest.fixture
def never_compiled(monkeypatch):
    monkeypatch.setattr("kuntur.classad.expr._RUNS_BEFORE_COMPILING", 10**9)


@pytest.mark.parametrize("seed", range(4))
def test_a_compiled_expression_has_the_interpreted_value(seed, never_compiled):
    rng = random.Random(seed)
    for _ in range(250):
        slow = Expr(parse(draw(rng, rng.choice("BBIFS"), 3)).node)
        fast = Expr(slow.node)
        fast.compile()
        for _ in range(5):
            my, target = (draw_ad(rng)[-1] if rng.random() < 0.9 else None for _ in "ab")
            assert unparse(fast.evaluate(my, target, NOW)) == unparse(slow.evaluate(my, target, NOW)), (
                slow,
                my,
                target,
            )


@pytest.mark.parametrize("seed", range(4))
def test_a_specialised_match_has_the_general_verdict_as_the_ads_change(seed, never_compiled):
    rng = random.Random(seed)
    verdicts = []
    for _ in range(400):
        sides = draw_ad(rng), draw_ad(rng)
        a, b = sides[0][-1], sides[1][-1]
        sides[0][0]["Requirements"] = parse(draw(rng, "B", 3))
        sides[1][0]["Requirements"] = parse(draw(rng, "B", 1) + rng.choice(["", " || true"]))
        matcher = specialize(a, b, NOW)
        for _ in range(20 if matcher else 0):
            verdicts.append(matcher(a, b, NOW))
            wanted = is_true(a.evaluate("Requirements", b, NOW)) and is_true(b.evaluate("Requirements", a, NOW))
            assert verdicts[-1] is None or verdicts[-1] is wanted, (a, b)
            disturb(rng, rng.choice(sides))
    assert all(verdicts.count(verdict) > 300 for verdict in (True, False, None))


def test_a_hot_match_follows_changes_to_either_ad():
    cluster = ClassAd({"Requirements": parse("TARGET.Memory >= RequestMemory + 0"), "RequestMemory": 10})
    job, slot = ClassAd(parent=cluster), ClassAd({"Requirements": True, "Memory": 20})
    assert all(matches(job, slot) for _ in range(600))
    assert cluster["Requirements"].matchers
    changes = [(slot, "Memory", 5, False), (job, "RequestMemory", 4.5, True), (slot, "Requirements", UNDEFINED, False)]
    for ad, name, value, verdict in changes:
        ad[name] = value
        assert matches(job, slot) is verdict


def test_no_text_of_an_expression_enters_generated_code(monkeypatch):
    sources = []

    def spy(source, *rest):
        sources.append(source)
        return compile(source, *rest)

    for module in ("compiler", "specializer"):
        monkeypatch.setattr(f"kuntur.classad.{module}.compile", spy, raising=False)
    expr = parse("'secret name' == \"secret text\" && secret_number + 424242 > size(secret_text)")
    ad = ClassAd({"Requirements": expr, "secret name": "x", "secret_number": 424242, "secret_text": "secret"})
    compile_expr(expr)
    specialize(ad, ad, NOW)
    assert len(sources) == 2
    assert not any("secret" in source or "424242" in source for source in sources)
