"""The ClassAd class, matching, and what an expression reads."""

import copy
import json
import math
import pickle
import subprocess
import sys

import pytest

from kuntur.classad import ERROR, UNDEFINED, ClassAd, ParseError, matches, parse, parse_ads, reads


def ad_of(text):
    return next(parse_ads(f"[ {text} ]"))


def test_names_ignore_case_and_each_ad_keeps_its_own_spelling():
    first, second = ClassAd({"SpelledOnce": 1}), ClassAd({"SPELLEDONCE": 2})
    second["spelledonce"] = 3
    assert (first.items(), second.copy().items()) == ([("SpelledOnce", 1)], [("SPELLEDONCE", 3)])
    del second["SpelledOnce"]
    assert "spelledOnce" not in second
    with pytest.raises(KeyError):
        del second["SpelledOnce"]


def test_a_child_overrides_its_parent_even_in_the_parents_expressions():
    cluster = ad_of("Cpus = 1; Memory = Cpus * 100")
    job = ClassAd({"cpus": 4}, parent=cluster)
    assert (job.evaluate("Memory"), cluster.evaluate("Memory")) == (400, 100)
    assert job.to_text() == "cpus = 4\nMemory = Cpus * 100\n"
    assert job.to_wire(inherited=False) == {"cpus": 4}
    assert (job.pop("Memory"), job.pop("CPUS"), job.get("Cpus")) == (None, 4, 1)


def test_a_string_is_never_an_expression_and_a_literal_is_stored_plain():
    ad = ClassAd({"A": "1 + 1", "B": parse("-2"), "C": parse('{ 1, "x" }')})
    assert (ad.evaluate("A"), ad.get("B"), ad.get("C")) == ("1 + 1", -2, [1, "x"])


def test_typed_readers_give_the_default_for_another_type():
    ad = ad_of('I = 1 + 1; R = 2.9; S = "x"; B = true; N = real("NaN")')
    assert [ad.integer(name, -1) for name in "IRSBNZ"] == [2, 2, -1, -1, -1, -1]
    assert [ad.number(name, -1.0) for name in "IRSB"] == [2.0, 2.9, -1.0, -1.0]
    assert [ad.string(name, "?") for name in "ISZ"] == ["?", "x", "?"]
    assert [ad.boolean(name) for name in "IBSZ"] == [True, True, False, False]


def test_an_ad_survives_the_wire_as_json():
    plain = {"I": 2**63 - 1, "R": 0.1 + 0.2, "S": 'a"\n\\', "B": False}
    ad = ClassAd({**plain, "U": UNDEFINED, "N": math.nan, "L": ["x\\", 1], "E": parse("I - 1"), "A": ad_of("x = B")})
    back = ClassAd.from_wire(json.loads(json.dumps(ad.to_wire(), allow_nan=False)))
    assert {name: back.get(name) for name in plain} == plain
    assert [back.evaluate(name) for name in "ULE"] == [UNDEFINED, ["x\\", 1], 2**63 - 2]
    assert math.isnan(back.evaluate("N"))
    assert parse("A.x").evaluate(back) is False
    with pytest.raises(ParseError):
        ClassAd.from_wire({"Bad": ("1 +",)})


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda ad: pickle.loads(pickle.dumps(ad))])
def test_an_ad_can_be_cloned(clone):
    twin = clone(ClassAd({"E": parse("U is undefined"), "U": UNDEFINED}, ClassAd({"P": ERROR})))
    assert twin.evaluate("E") is True
    assert twin.get("P") is ERROR


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("X", 1),
        ("TARGET.X", 2),
        ("OnlyTheirs", 3),
        ("MY.OnlyTheirs", UNDEFINED),
        ("TARGET.Both", [2, 1]),
        ("TARGET.Both[0]", 2),
        ('TARGET["X"]', 2),
        ("TARGET.Sub.y", 2),
        ("[ a = TARGET.X ].a", 2),
        ("[ a = OnlyTheirs ].a", UNDEFINED),
        ("countMatches(MY.RequireGpus, TARGET.AvailableGpus)", 1),
    ],
)
def test_an_attribute_is_evaluated_on_the_side_that_holds_it(text, value):
    job = ad_of("X = 1; Least = 5; RequireGpus = Capability >= Least")
    slot = ad_of(
        "X = 2; OnlyTheirs = 3; Both = { X, TARGET.X }; Sub = [ y = X ];"
        "AvailableGpus = { Old, New }; Old = [ Capability = 3 ]; New = [ Capability = 8 ]"
    )
    assert parse(text).evaluate(job, slot) == value


@pytest.mark.parametrize(
    ("job", "slot", "verdict"),
    [
        ("Requirements = Memory > 1; Owner = 1", "Requirements = Owner; Memory = 2", True),
        ("Requirements = Memory > 1", "Requirements = Owner; Memory = 2", False),
        ("Requirements = true", "Memory = 2", False),
        ("Owner = 1", "Requirements = true", False),
    ],
)
def test_a_match_needs_both_requirements(job, slot, verdict):
    assert matches(ad_of(job), ad_of(slot)) is verdict
    assert matches(ad_of(slot), ClassAd(parent=ClassAd(parent=ad_of(job)))) is verdict


def test_reads_follows_references_and_ends_on_cycles():
    ad = ad_of("Requirements = TARGET.Memory >= Need && HasGpu; Need = MY.Size + Need; Unused = time()")
    found = reads(ad, ["Requirements"])
    assert found.own == {"requirements", "need", "size", "hasgpu"}
    assert found.target == {"memory", "hasgpu"}
    assert not (found.clock or found.random or found.opaque)


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("CurrentTime", "clock"),
        ("{ time() }", "clock"),
        ("formatTime()", "clock"),
        ("random(2)", "random"),
        ('eval("x")', "opaque"),
        ('TARGET["x"]', "opaque"),
    ],
)
def test_reads_tells_what_names_cannot(text, flag):
    found = reads(ClassAd({"A": parse(text)}), [parse("A")])
    assert [name for name in ("clock", "random", "opaque") if getattr(found, name)] == [flag]


def test_a_command_that_evaluates_once_imports_neither_the_compiler_nor_pcre2():
    script = "import sys; from kuntur.classad import parse; parse('size(x) > 1').evaluate(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "kuntur.classad.interpreter" in loaded
    assert not {"kuntur.classad.compiler", "pcre2", "json"} & set(loaded)
