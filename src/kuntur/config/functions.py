"""The macro functions: `$INT(...)`, `$F(...)` and the rest."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from kuntur.config.syntax import MacroError
from kuntur.config.values import as_integer, as_number, evaluate_constant

if TYPE_CHECKING:
    from kuntur.config.macros import Expansion

# One conversion, whose width and precision are small enough to print, amid any plain text.
_FORMAT = re.compile(r"((?>(?:[^%]|%%)*)%[-+ #0]*+\d{0,3}(?:\.\d{0,3})?)(?:ll|l|h|L)?([a-zA-Z])((?>(?:[^%]|%%)*))")


def call(expansion: Expansion, function: str, body: str) -> str:
    if function in _FUNCTIONS:
        return _FUNCTIONS[function](expansion, body)
    return _file_parts(_value_or_text(expansion, body), function[1:].lower(), expansion.expander.cwd)


def _value_or_text(expansion: Expansion, word: str) -> str:
    value = expansion.argument(word)
    return word if value is None else value


def _integer_argument(expansion: Expansion, function: str, word: str) -> int:
    text = _value_or_text(expansion, word)
    value = as_integer(text)
    if value is None:
        raise _not_a_number(function, text, "a whole number")
    return value


def _not_a_number(function: str, text: str, wanted: str) -> MacroError:
    remedy = f"Give it a number, or the bare name of a macro that holds one, as in ${function}(NAME)."
    if "(" in text and ")" not in text:
        remedy = f"Its argument ends at the first ')': put the expression in a macro, and write ${function}(NAME)."
    return MacroError(f"${function}() needs {wanted}, and '{text[:80]}' is not one.", remedy)


def _printf(function: str, form: str, conversions: str, value: float | str) -> str:
    parts = _FORMAT.fullmatch(form)
    if not parts or parts[2] not in conversions:
        raise MacroError(
            f"'{form[:80]}' is not a format for ${function}().",
            f"Write one such as ${function}(NAME,%{conversions[0]}).",
        )
    if isinstance(value, int) and parts[2] in "uxXo":
        value %= 2**64 if "l" in form[parts.end(1) : parts.start(2)] else 2**32
    return "".join(parts.groups()) % value


def _int(expansion: Expansion, body: str) -> str:
    name, comma, form = body.partition(",")
    value = _integer_argument(expansion, "INT", name)
    return _printf("INT", form, "diuxXo", value) if comma else str(value)


def _real(expansion: Expansion, body: str) -> str:
    name, comma, form = body.partition(",")
    text = _value_or_text(expansion, name)
    value = as_number(text)
    if value is None:
        raise _not_a_number("REAL", text, "a number")
    if not comma:
        return f"{value:.16G}"
    printed = _printf("REAL", form, "feEgG", value)
    return printed if "." in printed else printed + ".0"


def _string(expansion: Expansion, body: str) -> str:
    name, comma, form = body.partition(",")
    text = _value_or_text(expansion, name)
    value = evaluate_constant(text)
    text = value if isinstance(value, str) else text
    return _printf("STRING", form, "s", text) if comma else text


def _eval(expansion: Expansion, body: str) -> str:
    from kuntur.classad import unparse

    value = evaluate_constant(_value_or_text(expansion, body))
    if value is None:
        return ""
    return value if isinstance(value, str) else unparse(value, new_syntax=True)


def _substr(expansion: Expansion, body: str) -> str:
    name, *bounds = body.split(",", 2)
    if not bounds:
        raise MacroError("$SUBSTR() has no start.", "Write $SUBSTR(NAME,start) or $SUBSTR(NAME,start,length).")
    start, *length = (_integer_argument(expansion, "SUBSTR", word) for word in bounds)
    rest = (expansion.argument(name) or "")[start:]
    return rest[: length[0]] if length else rest


def _choice(expansion: Expansion, body: str) -> str:
    first, *items = _items(body) or [""]
    index = _integer_argument(expansion, "CHOICE", first)
    if len(items) == 1:
        listed = expansion.argument(items[0])
        if listed is None:
            raise MacroError(f"$CHOICE() finds no macro named {items[0]}.", "Define it as a list with commas.")
        items = _items(listed)
    if not 0 <= index < len(items):
        raise MacroError(f"$CHOICE() has {len(items)} items, and none is number {index}.", "Items count from 0.")
    return items[index]


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _random_choice(expansion: Expansion, body: str) -> str:
    import random

    items = _items(body)
    if len(items) == 1 and (listed := expansion.argument(items[0])) is not None:
        items = listed.replace(",", " ").split()
    if not items:
        raise MacroError("$RANDOM_CHOICE() has nothing to choose from.", "Write $RANDOM_CHOICE(a,b,c).")
    expansion.expander.draws += 1
    return random.choice(items)


def _random_integer(expansion: Expansion, body: str) -> str:
    import random

    expansion.expander.draws += 1
    try:
        low, high, *step = map(int, _items(body))
        return str(random.randrange(low, high + 1, max(step[0], 0) if step else 1))
    except ValueError:
        raise MacroError(
            f"$RANDOM_INTEGER({body[:80]}) is not a range.",
            "Write $RANDOM_INTEGER(lowest,highest) or $RANDOM_INTEGER(lowest,highest,step), in plain whole numbers.",
        ) from None


def _basename(expansion: Expansion, body: str) -> str:
    name, comma, suffix = body.rpartition(",")
    base = _file_parts(_value_or_text(expansion, name if comma else body), "nx", "")
    suffix = suffix.lstrip().lower()
    return base[: len(base) - len(suffix)] if comma and base.lower().endswith(suffix) else base


def _dirname(expansion: Expansion, body: str) -> str:
    return _file_parts(_value_or_text(expansion, body), "p", "")


def _file_parts(path: str, letters: str, cwd: str) -> str:
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "f" in letters and cwd and not path.startswith("/"):
        path = f"{cwd.removesuffix('/')}/{path.removeprefix('./')}"
    if "u" in letters:
        path = path.replace("\\", "/")
    elif "w" in letters:
        path = path.replace("/", "\\")
    if any(letter in letters for letter in "pdnx"):
        path = _chosen_parts(path, letters)
    quote = "" if "q" not in letters else "'" if "a" in letters else '"'
    return f"{quote}{path}{quote}"


def _chosen_parts(path: str, letters: str) -> str:
    cut = path.rfind("/") + 1
    folder, base = path[:cut], path[cut:]
    dot = base.rfind(".")
    stem, extension = (base[:dot], base[dot:]) if dot > 0 else (base, "")
    if "d" in letters:
        folder = "/".join(folder.split("/")[-1 - letters.count("d") :])
    elif "p" not in letters:
        folder = ""
    if "x" not in letters:
        return folder + stem if "n" in letters else folder.removesuffix("/") if "b" in letters else folder
    if folder or "n" in letters:
        return folder + base
    return extension[1:] if "b" in letters else extension


_FUNCTIONS: dict[str, Callable[[Expansion, str], str]] = {
    "INT": _int,
    "REAL": _real,
    "STRING": _string,
    "EVAL": _eval,
    "SUBSTR": _substr,
    "CHOICE": _choice,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "BASENAME": _basename,
    "DIRNAME": _dirname,
}
