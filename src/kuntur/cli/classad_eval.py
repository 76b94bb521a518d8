"""classad_eval: try expressions against ads, with no pool."""

from __future__ import annotations

import sys
from itertools import islice

from kuntur.classad import ERROR, ClassAd, ParseError, parse_ads, parse_new, unparse
from kuntur.classad.ad import ad_of
from kuntur.classad.nodes import Record
from kuntur.cli.options import Arguments, Command, Option
from kuntur.config.text import read_text
from kuntur.errors import KunturError

COMMAND = Command(
    "classad_eval",
    "Evaluate ClassAd expressions, in new syntax. An ad or an assignment adds to the ad they are evaluated in.",
    "[options] AD|ASSIGNMENT|EXPRESSION...",
    [
        Option("file my-file ad-file", "Start from the first ad of this file", "FILE"),
        Option("target-file target-ad", "Take the first ad of this file as TARGET", "FILE"),
        Option("evaluate", "An ad, assignment or expression; the flag may be left out", "TEXT"),
        Option("quiet", "From here on, print values without the ad"),
        Option("debug", "Has no effect"),
    ],
    "classad_eval -quiet 'Cpus = 4' 'Cpus * 2048'",
)


def _assignments(text: str) -> ClassAd | None:
    for candidate in (text, f"[{text}\n]"):
        try:
            node = parse_new(candidate).node
        except ParseError:
            continue
        if isinstance(node, Record):
            return ad_of(node)
    return None


def _first_ad(path: str) -> ClassAd:
    text = read_text(path)
    try:
        return _assignments(text) or next(parse_ads(text), ClassAd())
    except ParseError as error:
        raise KunturError(f"{path}, {error}") from None


def _print_value(text: str, my: ClassAd, target: ClassAd | None) -> None:
    try:
        expr = parse_new(text)
    except ParseError as error:
        raise KunturError(f"{text[:80]!r} is neither an assignment nor an expression. {error}") from None
    value = expr.evaluate(my, target)
    print(unparse(value))
    if value is ERROR and (limit := expr.limit_passed(my, target)):
        print(limit, file=sys.stderr)


def _evaluate_in_order(arguments: Arguments) -> int:
    my, target = ClassAd(), None
    quiet = shown = False
    for given in arguments.given:
        if given.name == "file":
            my = _first_ad(given.values[0])
        elif given.name == "target-file":
            target = _first_ad(given.values[0])
        elif given.name == "quiet":
            quiet = True
        elif given.name == "debug":
            print("-debug has no effect in Kuntur.", file=sys.stderr)
        elif more := _assignments(given.values[0]):
            my.update(more)
            shown = False
        else:
            if not (quiet or shown):
                print(unparse(my) if len(my) else "[ ]")
            shown = True
            _print_value(given.values[0], my, target)
    return 0


def _with_flags(argv: list[str]) -> list[str]:
    """Words and flags act in order, and `-x` is an expression, so each word is given its flag."""
    flagged = []
    words = iter(argv)
    for word in words:
        option = next((o for o in COMMAND.options if word[:1] == "-" and o.answers_to(word.lstrip("-"))), None)
        flagged += [word, *islice(words, len(option.takes))] if option else ["-evaluate", word]
    return flagged


def main() -> int:
    return COMMAND.run(_evaluate_in_order, _with_flags(sys.argv[1:]))
