"""The commands that give a node a property. Each reader is called after the node's name."""

from __future__ import annotations

import re
from collections.abc import Callable

from kuntur.dag.model import HOLD, POST, PRE, Script, Variable
from kuntur.dag.words import WORD, BadLine, Words, unclosed_quote, unescaped

NO_NODE = "No node name specified"

_PAIR = re.compile(rf"""\s*([^\s="']++)\s*=\s*(?!=)({WORD})(?!\S)""")
_PAIR_FAULTS = (
    (r"""[^\s=]*["']""", "Key contains quotation mark"),
    (r"=", "Key value pair missing key"),
    (r"[^\s=]+$", "Key value pair missing operator and value"),
    (r"[^\s=]+\s*=\s*=", "Key value pair missing value: Double operator"),
    (r"[^\s=]+\s+[^\s=]", "Key value pair missing value: Failed to locate operator"),
    (r"[^\s=]+\s*=\s*$", "Key value pair missing value: No value specified"),
)


def read_script(words: Words) -> tuple[str, str, Script]:
    """The node, the attribute of it, and the script."""
    script = Script(())
    while (word := words.take().upper()) not in (PRE, POST, HOLD):
        if word == "DEFER":
            status = words.number("DEFER missing status value", "Invalid DEFER status value '{}'")
            seconds = words.number("DEFER missing time value", "Invalid DEFER time value '{}'")
            script = script._replace(defer_status=status, defer_seconds=seconds)
        elif word == "DEBUG":
            file = words.take("DEBUG missing filename", is_path=True)
            stream = words.take("DEBUG missing output stream type (STDOUT, STDERR, ALL)")
            if stream.upper() not in ("STDOUT", "STDERR", "ALL"):
                raise BadLine(f"Unknown DEBUG output stream type '{stream}'")
            script = script._replace(debug_file=file, debug_stream=stream.upper())
        else:
            raise BadLine("Missing script type (PRE, POST, HOLD) and optional sub-commands (DEFER, DEBUG)")
    node, command = words.take(NO_NODE), words.rest().split()
    if not command:
        raise BadLine("No script specified")
    return node, word.lower(), script._replace(words=tuple(command))


def _retries(words: Words) -> tuple[int, int | None]:
    count = words.number("Missing max retry value", "Invalid max retry value '{}' (Must be positive integer)", 0)
    unless = None
    if words.take_if("UNLESS-EXIT"):
        unless = words.number("UNLESS-EXIT missing exit code", "Invalid UNLESS-EXIT code '{}' specified")
    words.end()
    return count, unless


def _abort(words: Words) -> tuple[int, int | None]:
    status, own = words.number("Missing exit status to abort on", "Invalid exit status '{}' specified"), None
    if words.take_if("RETURN"):
        own = words.number("RETURN is missing value", "Invalid RETURN code '{}' (Must be between 0 and 255)", 0, 255)
    words.end()
    return status, own


def _variables(words: Words) -> tuple[Variable, ...]:
    appends = False if words.take_if("PREPEND") else True if words.take_if("APPEND") else None
    text, at, found = words.rest(), 0, []
    if not text:
        raise BadLine("No key=value pairs specified")
    while at < len(text):
        pair = _PAIR.match(text, at)
        if pair and pair[2][0] in "\u201c\u201d\u2018\u2019":
            raise BadLine(f"The value of {pair[1]} starts with a typographic quote", 'Use straight quotes: "value"')
        if pair is None:
            rest = text[at:].lstrip()
            raise next((BadLine(reason) for form, reason in _PAIR_FAULTS if re.match(form, rest)), unclosed_quote())
        value, at = unescaped(pair[2], keeps_quotes=True), pair.end()
        is_quoted = value[0] in "\"'" and value[-1] == value[0]
        found.append(Variable(_variable_name(pair[1]), value[1:-1] if is_quoted else value, appends))
    return tuple(found)


def _variable_name(name: str) -> str:
    if name in ("+", "My."):
        raise BadLine("Variable name must contain at least one alphanumeric character")
    if name.lower().startswith("queue"):
        raise BadLine(f"Illegal variable name '{name}': name can not begin with 'queue'", "Rename it.")
    return f"My.{name[1:]}" if name[0] == "+" else name


def _priority(words: Words) -> int:
    priority = words.number("Missing priority value", "Invalid priority value '{}'")
    words.end()
    return priority


def _skip_status(words: Words) -> int:
    status = words.number("Missing exit code", "Invalid exit code '{}'")
    words.end()
    return status


def _done(words: Words) -> bool:
    words.end()
    return True


def _category(words: Words) -> str:
    name = words.take("No category name specified")
    words.end()
    return name


PROPERTIES: dict[str, tuple[str, Callable[[Words], object]]] = {
    "RETRY": ("retries", _retries),
    "ABORT_DAG_ON": ("abort", _abort),
    "VARS": ("variables", _variables),
    "PRIORITY": ("priority", _priority),
    "PRE_SKIP": ("skip_status", _skip_status),
    "DONE": ("is_done", _done),
    "CATEGORY": ("category", _category),
}
"""By keyword: the attribute of Node that it sets, and its reader."""
