"""Each function on well-typed arguments, beside HTCondor's own classad2."""

import itertools
import math
import os
import random
import time

import pytest

from kuntur.classad import (
    ERROR,
    UNDEFINED,
    AbsTime,
    ClassAd,
    ParseError,
    RelTime,
    Special,
    parse,
    parse_ads,
    parse_new,
    unparse,
)
from kuntur.classad.functions import FUNCTION_NAMES
from kuntur.classad.usermaps import set_user_maps

AD = """[ Count = 3; Name = "slot1@node7"; Twice = Count * 2; Wants = Count + Missing + TARGET.Memory + Twice;
    Fits = Memory > Count; Gpu = [ Memory = 2 ]; Gpus = { Gpu, [ Memory = 8 ], [ Model = "x" ] } ]"""

NUMBER = ["0", "1", "-7", "12", "2.5", "-3.5", "0.49", "1e10", "4294967297"]
TEXT = ['""', '"a"', '"Abc"', '"abc"', '"año"', '"x y"']
ANY = [
    *NUMBER[:5],
    *TEXT[:3],
    "true",
    "{1, Count}",
    "[a = 1]",
    'relTime("1:30")',
    "relTime(90)",
    "absTime(86400, 3600)",
    "undefined",
]
CONVERTIBLE = [*ANY, '"12"', '" -3.7e1x"', '"0x1A"', '"TRUE"', '".5"', '"inf"']
NUMBERS = ["{}", "{4}", "{1, 2, 4}", "{1.5, -2, Count}", "{1, undefined, 3}", "{true, 2}"]
STRINGS = ["{}", '{"a"}', '{"abc", "B", ""}', '{"x y", "it\'s"}', "{Name, undefined}"]
VERSION = ['"8.9.10"', '"8.10.1"', '"8.9"', '"8.09"', '"8.009"', '"v1"', '"v1a"', '"10"', '"0"', '""']
LISTED = ['""', '"a"', '"a, B,c"', '"a b;c"', '" a ,, b "', '"A"', '","']
FIGURES = ['""', '"1,2, 4"', '"1.5 -2"', '"3;4"', '"1e2"']
PATTERN = ['"a"', '"^A.c$"', r'"(\\w)(b)?"', '"^b"', '"a.b"', '"a b"', '"("', r'"\\x{61}"', '"x*"', '"[[:upper:]]+"']
SUBJECT = ['""', '"abc"', '"banana"', r'"a\nb"', '"Año"']
OPTIONS = ['""', '"i"', '"ms"', '"x"']
TEMPLATE = ['"-"', r'"<\\0>"', r'"\\2\\1"', r'"\\q"']
INSTANT = ["absTime(0, 0)", 'absTime("2024-02-29T23:59:58+05:30")', 'absTime("20031225 0405Z")', "absTime(1700000000)"]
SPAN = ["relTime(0)", "relTime(93784.5)", "relTime(-3725)", 'relTime("2d 3h")', "relTime(59)"]
ARGUMENTS = ['""', '"a  b"', "\"a 'b c' 'it''s' ''\"", '"\'open"']
ENVIRONMENT = ['""', '"B=1 A=2"', "\"A='x y' C=\"", '"oops"', "undefined"]


def each(names, *forms):
    return dict.fromkeys(names.split(), forms)


CASES = {
    **each("isUndefined isError isString isInteger isReal isBoolean isList isClassAd isAbsTime isRelTime", [ANY]),
    **each("int real string bool floor ceil ceiling round debug", [CONVERTIBLE], [["0.5", "1.5", "-2.5"]]),
    **each("size", [TEXT + NUMBERS + ["Gpu", "Gpus"]]),
    **each("pow", [NUMBER, NUMBER]),
    **each("quantize", [NUMBER, NUMBER + NUMBERS[:4]]),
    **each("member identicalMember", [NUMBER[:4] + TEXT + ["1.0", "undefined"], NUMBERS + STRINGS]),
    **each("sum avg min max", [NUMBERS]),
    **each("anyCompare allCompare", [['"<"', '"=="', '">="', '"is"', '"isnt"', '"?"'], NUMBERS, ["1", "2.5"]]),
    **each("ifThenElse", [ANY, ["1"], ["Name"]]),
    **each("eval", [['"Count + 1"', '"1 +"', "7", r'"\"a\\tb\""', '"{Count}[0]"']]),
    **each("unparse", [["Twice", "Name", "Missing", "Wants"]]),
    **each("unresolved", [["Wants", "Twice", "Missing"]], [["Wants"], ['"^mem"', '"^z"']]),
    **each("evalInEachContext countMatches", [["Fits", "Memory * 2", "Memory > 2"], ["Gpus", "{}", "Missing"]]),
    **each("strcat", [], [ANY], [TEXT, ANY]),
    **each("join", [STRINGS + NUMBERS], [['", "'], STRINGS + NUMBERS], [['"-"'], ANY, TEXT]),
    **each("substr", [['"abcdef"'], NUMBER[:4]], [['"abcdef"'], ["0", "2", "-2", "9"], ["0", "2", "-1", "9", "-9"]]),
    **each("toUpper toLower", [TEXT + ANY]),
    **each("strcmp stricmp", [[*TEXT, "12"], [*TEXT, "12"]]),
    **each("versioncmp versionLT versionLE versionEQ versionGE versionGT", [VERSION, VERSION]),
    **each("version_in_range", [VERSION, VERSION[:3], VERSION[:3]]),
    **each("split", [LISTED], [LISTED, ['";"', '", "', '""']]),
    **each("splitUserName splitSlotName", [["Name", '"a"', '"a@b@c"', '""']]),
    **each("stringListSize", [LISTED], [LISTED, ['";"', '""']]),
    **each("stringListSum stringListAvg stringListMin stringListMax", [FIGURES], [FIGURES, ['";"']]),
    **each(
        "stringListMember stringListIMember stringListSubsetMatch stringListISubsetMatch stringListsIntersect",
        [[*LISTED, "undefined"], [*LISTED, "undefined"]],
        [[*LISTED, '"c"'], LISTED, ['";"', '","']],
    ),
    **each("regexp", [PATTERN, SUBJECT], [PATTERN, SUBJECT, OPTIONS]),
    **each("regexpMember", [PATTERN, STRINGS], [PATTERN, STRINGS, ['"i"']]),
    **each("stringList_regexpMember", [PATTERN, LISTED], [PATTERN, LISTED, ['";"'], ['"I"']]),
    **each(
        "regexps replace replaceAll",
        [PATTERN[:8], SUBJECT[:4], TEMPLATE],
        [PATTERN[:3], SUBJECT[:3], ['"-"'], ['"gi"']],
    ),
    **each(
        "absTime", [["0", "1700000000.7", '"2001-09-09"', '"2001-09-09 01:46:40 -0700"', *INSTANT]], [["5"], ["-7200"]]
    ),
    **each("relTime", [[*NUMBER[:7], '"1+02:03:04.5"', '"-5m"', '"10:00"', '"3 s"', *SPAN]]),
    **each("splitTime", [INSTANT + SPAN + ["1000000000"]]),
    **each("formatTime", [[*INSTANT, "1000000000"]], [[*INSTANT, "splitTime(5)"], ['"%Y-%m-%d %H:%M:%S %a %j"', '""']]),
    **each("interval", [[*NUMBER[:6], "60", "3600", "86400", "-90061", "600"]]),
    **each("getYear getMonth getDayOfYear getDayOfMonth getDayOfWeek", [INSTANT]),
    **each("getDays getHours getMinutes getSeconds", [INSTANT + SPAN]),
    **each("timeZoneOffset", []),
    **each("argsToList", [ARGUMENTS], [ARGUMENTS, ["1", "3"]]),
    **each("listToArgs", [STRINGS], [STRINGS[:2] + STRINGS[3:], ["1"]]),
    **each("envV1ToV2", [['""', '"B=1;A=x y"', '"|A=1;2|B=\'"', '"oops"', "undefined"]]),
    **each("mergeEnvironment", [], [ENVIRONMENT, ENVIRONMENT]),
    **each("userHome", [['"root"', '"no such"', "1", "undefined"]], [['"root"', "1"], ['"/home"']]),
    **each("userMap", [['"none"'], ['"ana"']], [['"none"'], ['"ana"', "error"], ['"x"'], ['"fallback"']]),
}
CHANGING = {"time", "currentTime", "dayTime", "random"}


@pytest.fixture(scope="module")
def theirs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONDOR_CONFIG", os.devnull)
        pytest.importorskip("htcondor2", reason="PyPI's htcondor is the reference")  # It adds half of the functions.
    import classad2

    ad = classad2.ClassAd(AD)

    def evaluate(text):
        ad["Probe"] = classad2.ExprTree(f'string({{ {text} }}[0]) ?: "undefined"')
        ad["IsText"] = classad2.ExprTree(f"isString({text})")
        return "error" if ad.eval("Probe") == classad2.Value.Error else ad.eval("Probe"), ad.eval("IsText")

    return evaluate


def ours(text):
    ad = next(parse_ads(AD))
    value = parse_new(f'string({{ {text} }}[0]) ?: "undefined"').evaluate(ad)
    return "error" if value is ERROR else value, parse_new(f"isString({text})").evaluate(ad)


def test_every_function_is_compared():
    assert set(CASES) | CHANGING == set(FUNCTION_NAMES)


@pytest.mark.parametrize("name", CASES)
def test_a_function_agrees_with_htcondor(name, theirs):
    calls = [f"{name}({', '.join(values)})" for form in CASES[name] for values in itertools.product(*form)]
    assert [(call, ours(call), theirs(call)) for call in calls if ours(call) != theirs(call)] == []


def test_operators_agree_with_htcondor_on_every_pair_of_types(theirs):
    operands = [*ANY, "error", "9223372036854775807", "-9223372036854775808", "64"]
    symbols = [
        "+",
        "-",
        "*",
        "/",
        "%",
        "<",
        ">=",
        "==",
        "!=",
        "is",
        "isnt",
        "&&",
        "||",
        "&",
        "^",
        "<<",
        ">>",
        ">>>",
        "?:",
    ]
    texts = [f"({a}) {symbol} ({b})" for a in operands for b in operands for symbol in symbols]
    texts += [f"{symbol}({a})" for a in operands for symbol in "-+!~"]
    in_range = [text for text in texts if not ("Time" in text and ("922" in text or text.endswith("/ (0)")))]
    assert [(text, ours(text), theirs(text)) for text in in_range if ours(text) != theirs(text)] == []


def test_scopes_and_subscripts_agree_with_htcondor(theirs):
    texts = """Gpu.Memory Gpu.Count Gpu["Count"] Gpu["memory"] Gpus.Memory Gpus[1].Memory Gpus[3] Gpus[-1] Gpus[true]
        Name.x Missing.x MY.Count self.Count .Count parent.Count [a=parent.Count].a [Count=1;a=MY.Count].a
        [Count=1;a=.Count].a [Count=1;a=toplevel.Count].a [a=[b=c];c=Twice].a.b {1,{2,Count}}[1][1] {Count+1}
        [a={1,a[0]}].a[1] [a={size(a)}].a[0] 'Count' Count?:1 Missing?:Missing?:2 Missing?:1+1 -Missing?:2
        0?1:0?2:3 1-1 1--1 2*-3 1<2==true 1|2^3&4 1+2<<3 !0&&1 nonesuch(1) size(1,2)""".split()  # noqa: SIM905
    assert [(text, ours(text), theirs(text)) for text in texts if ours(text) != theirs(text)] == []


@pytest.fixture
def in_lima(monkeypatch):
    monkeypatch.setenv("TZ", "PET5")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("time()", "90000"),
        ("CurrentTime", "90000"),
        ("currentTime()", 'absTime("1970-01-01T20:00:00-05:00")'),
        ("dayTime()", 'relTime("20:00:00")'),
        ("timeZoneOffset()", 'relTime("-05:00:00")'),
        ('formatTime(time(), "%H %Z")', '"20 PET"'),
    ],
)
def test_the_clock_is_the_one_given(text, printed, in_lima):
    assert unparse(parse(text).evaluate(now=90000.9)) == printed


def test_the_clock_is_the_real_one_by_default():
    assert int(time.time()) <= parse("time()").evaluate() <= time.time()


def test_random_numbers_cover_their_range_and_no_more():
    assert {parse("random(3)").evaluate() for _ in range(300)} == {0, 1, 2}
    reals = {parse("random(0.5)").evaluate() for _ in range(50)}
    assert len(reals) > 40
    assert all(0 <= real <= 0.5 for real in reals)
    assert parse("random(0)").evaluate() is ERROR


def test_the_greatest_of_negative_numbers_is_negative():
    assert parse('stringListMax("-3, -2")').evaluate() == -2


@pytest.fixture
def maps():
    text = '\ufeff# groups\r\n* ana physics,Chemistry\r\n* /^(.*)@LAB$/i lab_\\1\r\n* "two words" x\r\nssl ana secure'
    set_user_maps({"Groups": text})
    yield
    set_user_maps({})


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ('"groups", "ana"', "physics,Chemistry"),
        ('"groups", "ana", "chemistry"', "Chemistry"),
        ('"groups", "ana", undefined', "physics"),
        ('"groups", "bo@lab"', "lab_bo"),
        ('"groups", "two words"', "x"),
        ('"groups.ssl", "ana"', "secure"),
        ('"groups", "nobody"', UNDEFINED),
        ('"groups", "nobody", "x", "guest"', "guest"),
    ],
)
def test_a_user_map_is_read_as_registered(arguments, value, maps):
    assert parse(f"userMap({arguments})").evaluate(ClassAd()) == value


def test_a_prefix_map_takes_the_longest_prefix(maps):
    set_user_maps({"Paths": "* data a\n* data/big b"}, prefix_maps=["Paths"])
    assert parse('userMap("Paths", "data/big/1")').evaluate() == "b"


@pytest.mark.parametrize("line", ["* ana", "* /(/ x"])
def test_a_wrong_map_is_refused_with_its_line_and_the_old_one_stays(line, maps):
    with pytest.raises(ParseError, match="Groups, line 2"):
        set_user_maps({"Groups": f"* a b\n{line}"})
    assert parse('userMap("groups", "bo@lab")').evaluate() == "lab_bo"


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_no_argument_makes_a_function_raise_or_give_what_cannot_be_printed(name):
    numbers = [0, -1, 2**63 - 1, -(2**63), 1e308, -1e308, 5e-324, -0.0, math.inf, -math.inf, math.nan, True]
    texts = ["", "é\udc80", "\0", "%", "%c%Z%s", "\\", "9" * 5000, "0x1p99999", "²", "0000-00", "9999 99 99", "(*UTF)."]
    times = [AbsTime(2**63 - 1, -(2**31)), AbsTime(-(2**63), 0), RelTime(math.nan), RelTime(-math.inf), RelTime(1e300)]
    others = [UNDEFINED, ERROR, [], numbers, texts, ClassAd({"Year": 9999, "Day": 2**63 - 1}), ClassAd({"Month": -5})]
    odd = numbers + texts + times + others
    rng = random.Random(name)
    calls = [
        [],
        *[[value] for value in odd],
        *[rng.choices(rng.choice([odd, texts]), k=rng.randint(2, 4)) for _ in range(150)],
    ]
    calls += itertools.product(numbers, numbers) if name in ("pow", "quantize", "absTime") else []
    for arguments in calls:
        ad = ClassAd(dict(zip("ABCD", arguments, strict=False)))
        value = parse(f"{name}({','.join(ad)})").evaluate(ad)
        assert isinstance(value, (int, float, str, list, Special, AbsTime, RelTime, ClassAd))
        assert not isinstance(value, int) or -(2**63) <= value < 2**63
        assert unparse(value)
