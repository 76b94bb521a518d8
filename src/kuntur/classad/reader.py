"""Files of ads: `Name = value` lines, new syntax or JSON."""

from __future__ import annotations

import re

from kuntur.classad import limits
from kuntur.classad.ad import ClassAd, ad_of
from kuntur.classad.expr import parse
from kuntur.classad.lexer import END
from kuntur.classad.limits import ParseError
from kuntur.classad.nodes import Literal, Node, Record
from kuntur.classad.parser import Parser, list_node, parse_tree
from kuntur.classad.values import INT_MAX, INT_MIN, UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_JSON = r'\s*+(?:\[\s*+[{\]]\s*+(?:["}]|\Z)|\{\s*+")'
_NEW = r"\s*+(?:[\[{]|/[/*])"
_ATTRIBUTE = r"(?as)([A-Za-z_][\w.]*+|'(?>(?:\\'|[^'])+)')[ \t]*+=(?!=)[ \t]*+(.*)"


def parse_ads(text: str) -> Iterator[ClassAd]:
    """The ads of a text, whose form is told by how it starts. A ParseError's message starts with the line."""
    text = text.removeprefix("\ufeff")
    if re.match(_JSON, text):
        return _json_ads(text)
    return _new_ads(text) if re.match(_NEW, text) else _old_ads(text)


def _old_ads(text: str) -> Iterator[ClassAd]:
    attribute = re.compile(_ATTRIBUTE)
    ad = ClassAd()
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \t\r\f\v")
        if match := attribute.fullmatch(line):
            name = match[1][1:-1].replace("\\'", "'") if line[0] == "'" else match[1]
            try:
                ad[name] = parse(match[2])
            except ParseError as error:
                raise ParseError(f"line {number}: the value of {name[:80]} is wrong. {error}") from None
        elif not line or line.startswith(("***", "--")):  # History files and condor_q's banners part ads too.
            if ad.own:
                yield ad
                ad = ClassAd()
        elif not line.startswith("#"):
            raise ParseError(f"line {number}: {line[:40]!r} is not an attribute. Write Name = value.")
    if ad.own:
        yield ad


def _new_ads(text: str) -> Iterator[ClassAd]:
    parser = Parser(text, new_syntax=True)
    try:
        closer = "}" if parser.accept("{") else END
        while not parser.accept(closer):
            yield ad_of(parser.next_record())
            parser.accept(",")
        parser.expect(END)
    except ParseError as error:
        raise ParseError(f"line {parser.line()}: {error}") from None


def _json_ads(text: str) -> Iterator[ClassAd]:
    import json

    # Only its escaped slash tells an expression from a string, so mark it with a NUL, which no string holds.
    text = re.sub(r'(?<!\\)"\\/Expr\(', r'"\\u0000', text)
    decoder = json.JSONDecoder(strict=False, parse_int=_json_integer)
    visible = re.compile(r"[^\s,]")
    end = 0
    while found := visible.search(text, end):
        try:
            document, end = decoder.raw_decode(text, found.start())
            ads = document if isinstance(document, list) else [document]
            records = limits.with_deep_stack(lambda ads: [_json_node(ad, 0) for ad in ads], ads)
            for record in records:
                if not isinstance(record, Record):
                    raise ParseError("An ad in JSON is an object.")
                yield ad_of(record)
        except json.JSONDecodeError as error:
            raise ParseError(f"line {error.lineno}: this is not JSON. {error.msg}.") from None
        except (ParseError, RecursionError) as error:
            line = text.count("\n", 0, found.start()) + 1
            raise ParseError(f"line {line}: {error if isinstance(error, ParseError) else limits.TOO_NESTED}") from None


def _json_integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 and INT_MIN <= int(digits) <= INT_MAX else float(digits)


def _json_node(data: object, depth: int) -> Node:
    if isinstance(data, str) and data.startswith("\0"):
        return parse_tree(data[1:].removesuffix(")/"), new_syntax=True)
    if isinstance(data, (str, int, float)) or data is None:
        return Literal(UNDEFINED if data is None else data)
    if depth > limits.MAX_NESTING:
        raise ParseError(limits.TOO_NESTED)
    if isinstance(data, dict):
        return Record([(name, _json_node(item, depth + 1)) for name, item in data.items()])
    assert isinstance(data, list)
    return list_node([_json_node(item, depth + 1) for item in data])
