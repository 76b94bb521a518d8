"""Where the macros are in a text. A text is split once, and expanded as often as needed."""

import re

from kuntur.errors import InputError, KunturError

MAX_VALUE_LENGTH = 4 * 2**20

FUNCTION_NAMES = frozenset(
    (
        "ENV",
        "RANDOM_CHOICE",
        "RANDOM_INTEGER",
        "CHOICE",
        "SUBSTR",
        "INT",
        "REAL",
        "STRING",
        "EVAL",
        "BASENAME",
        "DIRNAME",
    )
)

# `$$(...)` belongs to the match, and is consumed here so that its second dollar opens nothing.
_OPENER = re.compile(r"\$(\$?\w*+)(\()?", re.ASCII)
# A default with any other character leaves the whole reference as plain text, as it does in HTCondor.
_NAME_AND_DEFAULT = re.compile(r"([\w./]*+)(?::((?>(?:[\w./$ ,\\:]++|\([^)]{0,1024}+\)){0,64})))?\)", re.ASCII)


class MacroError(KunturError):
    """A macro that cannot be expanded. Whoever knows where it was written turns this into an InputError."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem} {remedy}")
        self.problem = problem
        self.remedy = remedy

    def at(self, file: str, line: int) -> InputError:
        return InputError(file, line, self.problem, self.remedy)


class Macro:
    """`$(name:default)`, whose `function` is empty, `$ENV(name:default)`, or `$FUNCTION(name)`."""

    __slots__ = ("default", "function", "key", "name", "text")

    def __init__(self, text: str, function: str, name: str, default: str | None) -> None:
        self.text = text
        self.function = function
        self.name = name
        self.key = name.lower()
        self.default = default


class Template:
    """A text as plain pieces and macros. `is_open` says that it may spell new macros, as `$(A_$(B))` does."""

    __slots__ = ("has_macros", "is_open", "parts")

    def __init__(self, text: str) -> None:
        self.parts: list[str | Macro] = []
        self.is_open = False
        done = position = 0
        last_close = text.rfind(")")
        while opener := _OPENER.search(text, position, last_close + 1):
            position = opener.end()
            if not opener[2] or opener[1].startswith("$"):
                continue
            macro = _macro_at(text, opener)
            if macro is None:
                self.is_open = True
            elif macro.function or macro.key != "dollar" or macro.default is not None:
                self.parts += [text[done : opener.start()], macro]
                done = position = opener.start() + len(macro.text)
        self.has_macros = bool(self.parts)
        self.parts = [part for part in (*self.parts, text[done:]) if part]


def _macro_at(text: str, opener: re.Match[str]) -> Macro | None:
    function = opener[1]
    if function in ("", "ENV"):
        body = _NAME_AND_DEFAULT.match(text, opener.end())
        return Macro(text[opener.start() : body.end()], function, body[1], body[2]) if body else None
    if function in FUNCTION_NAMES or is_file_function(function):
        close = text.index(")", opener.end())
        return Macro(text[opener.start() : close + 1], function, text[opener.end() : close], None)
    return None


def is_file_function(function: str) -> bool:
    return function.startswith("F") and not function[1:].lower().strip("pnxdqabfwu")


_CACHED_TEXTS = 4096
_CACHED_LENGTH = 16_384
_templates: dict[str, Template] = {}


def template_of(text: str) -> Template:
    template = _templates.get(text)
    if template is None:
        template = Template(text)
        if len(text) <= _CACHED_LENGTH:
            if len(_templates) >= _CACHED_TEXTS:
                _templates.clear()
            _templates[text] = template
    return template


def join_within_limit(pieces: list[str]) -> str:
    if sum(map(len, pieces)) > MAX_VALUE_LENGTH:
        raise MacroError(
            f"This value grows past the limit of {MAX_VALUE_LENGTH >> 20} MB as its macros are expanded.",
            "Look for macros that each repeat the one before.",
        )
    return "".join(pieces)
