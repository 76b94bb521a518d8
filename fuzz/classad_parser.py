"""Fuzz the ClassAd readers: `python fuzz/classad_parser.py -max_total_time=60`. Needs atheris.

Only ParseError may be raised. What parses must print as text that parses back, and must have the same value
interpreted and compiled.
"""

import contextlib
import sys

import atheris

with atheris.instrument_imports(include=["kuntur"]):
    from kuntur.classad import ClassAd, Expr, ParseError, parse, parse_ads, parse_new, reads, unparse
    from kuntur.classad.compiler import compile_expr
    from kuntur.classad.formats import write_ads
    from kuntur.classad.functions import FUNCTION_NAMES, find_function

    for name in FUNCTION_NAMES:
        find_function(name.lower(), 0)

# Each byte above 127 stands for a word, so that mutations reach beyond the lexer.
WORDS = [
    *[f"{name}(" for name in FUNCTION_NAMES if name != "random"],
    *["MY.", "TARGET.", "a", "b", "true", "undefined", "error", " is ", "=?=", "&&", "||", "?:", ">>>", '"a,b"', '"é"'],
    *["9223372036854775807", "1e308", "1e999", "-1", "2.5", "{1,a}", "[a=1]", "relTime(5)", "absTime(5)", ",", ")"],
]
AD = ClassAd({"a": parse("b + 1"), "b": 2, "c": "text"})


def check_expression(text, read, new_syntax):
    try:
        expr = Expr(read(text).node)
    except ParseError:
        return
    printed = unparse(expr, new_syntax)
    assert unparse(read(printed), new_syntax) == printed
    parse(str(expr))
    reads(AD, [expr])
    interpreted = unparse(expr.evaluate(AD, AD, now=0))
    parse(interpreted)
    expr.code = compile_expr(expr)
    assert "random" in text.lower() or unparse(expr.evaluate(AD, AD, now=0)) == interpreted


def check(data):
    text = "".join(chr(byte) if byte < 128 else WORDS[(byte - 128) % len(WORDS)] for byte in data)
    check_expression(text, parse, new_syntax=False)
    check_expression(text, parse_new, new_syntax=True)
    ads = []
    with contextlib.suppress(ParseError):
        ads = list(parse_ads(text))
    for form in ("long", "new", "json"):
        list(parse_ads("".join(write_ads(ads, form))))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
