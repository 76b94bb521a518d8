"""Lists of ads as `condor_q -long`, `-long:new`, `-json` and `-xml` print them."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import Expr, unparse
from kuntur.classad.limits import with_deep_stack
from kuntur.classad.nodes import ListOf, Literal, Node, Record
from kuntur.classad.printer import escape_new, field_order, name_text, real_text, text_of, time_text
from kuntur.classad.values import ERROR, INFINITY, UNDEFINED, AbsTime, RelTime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    Item = Value | Expr | Node
    Fields = Sequence[tuple[str, Item]]

_XML_HEADER = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_JSON_ESCAPES = {code: f"\\u{code:04X}" for code in range(32)} | str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)


def _plain(item: Item) -> Value | Node:
    node = item.node if isinstance(item, Expr) else item.to_record() if isinstance(item, ClassAd) else item
    return node.value if isinstance(node, Literal) else node


def _json_string(text: str) -> str:
    return text if text.isprintable() and '"' not in text and "\\" not in text else text.translate(_JSON_ESCAPES)


def _json_block(brackets: str, lines: list[str], indent: str | None) -> str:
    if indent is None:
        return brackets[0] + ",".join(lines) + brackets[1]
    return brackets[0] + ",".join([f"\n{indent}  {line}" for line in lines]) + f"\n{indent}{brackets[1]}"


def _json_ad(fields: Fields, indent: str | None) -> str:
    inner = None if indent is None else indent + "  "
    return _json_block("{}", [f'"{_json_string(name)}": {_json(item, inner)}' for name, item in fields], indent)


def _json(item: Item, indent: str | None) -> str:
    value = item if isinstance(item, (str, int)) else _plain(item)
    if isinstance(value, str):
        return f'"{_json_string(value)}"'
    if isinstance(value, int):
        return "true" if value is True else "false" if value is False else f"{value:d}"
    if isinstance(value, float) and abs(value) < INFINITY:
        return real_text(value)
    if isinstance(value, (list, ListOf)):
        inner = None if indent is None else indent + "  "
        items = value.items if isinstance(value, ListOf) else value
        return _json_block("[]", [_json(part, inner) for part in items], indent)
    if isinstance(value, Record):
        return _json_ad(sorted(value.fields, key=field_order), indent)
    return "null" if value is UNDEFINED else f'"\\/Expr({_json_string(text_of(value, new_syntax=True))})\\/"'


def _xml_text(text: str) -> str:
    return escape_new(text).translate(_XML_ESCAPES)


def _xml_ad(fields: Fields, indent: str) -> str:
    inner = indent + "    "
    named = [(_xml_text(name).replace('"', "&quot;"), _xml(item, inner)) for name, item in fields]
    return "<c>\n" + "".join([f'{inner}<a n="{name}">{text}</a>\n' for name, text in named]) + indent + "</c>"


def _xml(item: Item, indent: str) -> str:
    value = _plain(item)
    if isinstance(value, str):
        return f"<s>{_xml_text(value)}</s>"
    if isinstance(value, int):
        return '<b v="t"/>' if value is True else '<b v="f"/>' if value is False else f"<i>{value:d}</i>"
    if isinstance(value, float):
        return f"<r>{f'{value:.15E}'.replace('NAN', 'NaN') if value else '0.0'}</r>"
    if isinstance(value, (AbsTime, RelTime)):
        return f"<at>{time_text(value)}</at>" if isinstance(value, AbsTime) else f"<rt>{time_text(value)}</rt>"
    if isinstance(value, (list, ListOf)):
        items = value.items if isinstance(value, ListOf) else value
        return f"<l>{''.join([_xml(part, indent) for part in items])}</l>"
    if isinstance(value, Record):
        return _xml_ad(sorted(value.fields, key=field_order), indent)
    if value is UNDEFINED or value is ERROR:
        return "<un/>" if value is UNDEFINED else "<er/>"
    return f"<e>{text_of(value, new_syntax=True).translate(_XML_ESCAPES)}</e>"


def _long_ad(fields: Sequence[tuple[str, Value | Expr]]) -> str:
    return "".join([f"{name_text(name)} = {unparse(value)}\n" for name, value in fields])


def _new_ad(fields: Sequence[tuple[str, Value | Expr]]) -> str:
    return f"[ {'; '.join([f'{name_text(name, True)} = {unparse(value, True)}' for name, value in fields])} ]"


# What comes before the first ad, between two and after the last, and how one is written.
_FORMS: dict[str, tuple[str, str, str, Callable[[Sequence[tuple[str, Value | Expr]]], str]]] = {
    "long": ("", "", "", _long_ad),
    "new": ("{\n", ",\n", "}\n", _new_ad),
    "json": ("[\n", ",\n", "]\n", lambda fields: _json_ad(fields, "")),
    "jsonl": ("", "", "", lambda fields: _json_ad(fields, None)),
    "xml": (_XML_HEADER, "", "</classads>\n", lambda fields: _xml_ad(fields, "")),
}


def write_ads(ads: Iterable[ClassAd], form: str, attributes: Iterable[str] | None = None) -> Iterator[str]:
    """Pieces of text in the form "long", "new", "json", "jsonl" or "xml". With no ads, only XML has any."""
    header, between, footer, write = _FORMS[form]
    wanted = None if attributes is None else {name.lower() for name in attributes}
    started = False
    for ad in ads:
        fields = [field for field in ad.items() if wanted is None or field[0].lower() in wanted]
        fields.sort(key=lambda field: field[0].lower())
        if fields or form != "long":
            yield (between if started else header) + with_deep_stack(write, fields) + "\n"
            started = True
    if started or form == "xml":
        yield footer if started else header + footer
