"""The right side of `use CATEGORY : Name(arguments), Name`."""

import re
from collections.abc import Callable, Iterator

from kuntur.config.syntax import MacroError, join_within_limit

_CHOICE = re.compile(r"[\s,]*+([^\s,(]++)\s*+")
_ARGUMENT = re.compile(r"\$\((\d{1,3})([?#+]?)(?::((?>(?:[^()]++|\([^)]*+\))*)))?\)", re.ASCII)


def chosen_templates(
    category: str, choices: str, template: Callable[[str, str], str | None]
) -> Iterator[tuple[str, str]]:
    """The name and the text of each template, with its arguments filled in."""
    position = 0
    while choice := _CHOICE.match(choices, position):
        name, position, arguments = choice[1], choice.end(), ""
        if choices.startswith("(", position):
            close = _closing(choices, position)
            arguments, position = choices[position + 1 : close], close + 1
        text = template(category.lower(), name.lower())
        if text is None:
            remedy = "The reference page of knobs lists the templates."
            if name.startswith("#"):
                remedy = "A comment needs a line of its own."
            raise MacroError(f"There is no template '{category[:80]} : {name[:80]}'.", remedy)
        yield name, _fill(text, arguments)


def _closing(text: str, start: int) -> int:
    depth = 0
    for position in range(start, len(text)):
        depth += (text[position] == "(") - (text[position] == ")")
        if not depth:
            return position
    raise MacroError("The arguments of this template are never closed.", "Add the ')'.")


def _fill(text: str, arguments: str) -> str:
    """`$(1)` is an argument, `$(0)` all, `$(1?)` whether there is one, `$(2+)` the rest, and `$(0#)` their count."""
    words = [word.strip() for word in arguments.split(",") if word.strip()]

    def value(reference: re.Match[str]) -> str:
        number, suffix = int(reference[1]), reference[2]
        if suffix in ("#", "+"):
            found = "".join(arguments.split(",", number - 1)[number - 1 :]) if number else str(len(words))
        else:
            found = "".join(words[number - 1 : number]) if number else arguments
        found = found.strip() or _ARGUMENT.sub(value, reference[3] or "").strip()
        return str(int(bool(found))) if suffix == "?" else found

    return join_within_limit([_ARGUMENT.sub(value, text)])
