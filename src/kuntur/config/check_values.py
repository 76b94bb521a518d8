"""Finds values that do not mean what they seem to."""

import re
from collections.abc import Iterator

from kuntur.config.catalog import catalog, read_as_its_type, split_prefix
from kuntur.config.defaults import default_of
from kuntur.config.detected import DETECTED
from kuntur.config.reader import Definition
from kuntur.config.repair import has_comment, without_comment, without_empty_parentheses, without_strings
from kuntur.config.spelling import nearest
from kuntur.config.survey import EVALUATED_TYPES, Line, Survey, is_rule_set, macros_in
from kuntur.errors import Finding, InputError

_EMPTY_PAIR = "Kuntur reads that as True beside &&, as False beside ||, and alone as the default."
_SIZES = ("job_default_requestmemory", "job_default_requestdisk")
_SIZE = r"(?i)\s*+(?:[0-9.]++\s*+(?:[kmgt]b?)?\s*+(?:,.*)?)?"
_DAEMONS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD")
_MOST_DAEMONS = 300
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"
_LOOKALIKES = {
    "\u00a0": "a no-break space",
    "\u200b": "a zero-width space",
    "\u2013": "a dash",
    "\u2212": "a minus sign",
}


def value_findings(survey: Survey) -> Iterator[Finding]:
    pasted: set[str] = set()
    for definition in [*survey.config.slips, *(line.definition for line in survey.lines if line.is_written)]:
        key = split_prefix(definition.name)[1].lower()
        yield from _comment_findings(definition, key in survey.evaluated)
        if key in survey.evaluated:
            yield from _empty_parentheses(survey, definition)
        if finding := _pasted_character(definition, key in survey.evaluated):
            pasted.add(key)
            yield finding
    for line in survey.lines:
        type = survey.type_of(line)
        if type in EVALUATED_TYPES and line.expands and not (pasted and pasted & survey.reached([line.key])):
            yield from _type_findings(survey, line, type)
        elif line.key in _SIZES and line.expands and not re.fullmatch(_SIZE, survey.expression_text(line)):
            yield from _type_findings(survey, line, "expression")
        elif line.key == "daemon_list" and line.is_written:
            yield from _daemon_findings(survey, line)


def _daemon_findings(survey: Survey, line: Line) -> Iterator[Finding]:
    """A site's own daemon has a knob of its name, which says what to run."""
    for name in re.split(r"[,\s]+", without_comment(line.definition.written))[:_MOST_DAEMONS]:
        if name.isalpha() and name.lower() not in survey.by_key and (meant := nearest(name, _DAEMONS)):
            yield line.finding(f"{name} in DAEMON_LIST is no daemon, so it starts nothing.", f"Did you mean {meant}?")


def _at(definition: Definition, problem: str, remedy: str) -> Finding:
    return Finding(definition.file, definition.line, problem, remedy)


def _comment_findings(definition: Definition, is_evaluated: bool) -> Iterator[Finding]:
    text, name = definition.written, definition.name
    # The lines of a route are judged one by one, with their own numbers.
    if "\n" in text and name.upper().startswith(("JOB_ROUTER_ROUTE_", "JOB_ROUTER_TRANSFORM_")):
        return
    # Amid a word of a plain string, as in a URL, a # is meant.
    if not has_comment(text) or not (is_evaluated or re.search(r"(^|\s)#", without_strings(text))):
        return
    meant = without_comment(text)
    if not meant:
        if not (is_evaluated or text[1:2] in " \t" or catalog().find(name)):
            return
        problem = f"The value of {name} is only a comment, which HTCondor takes as its text. Kuntur uses the default."
    elif is_evaluated:
        problem = (
            f"The comment after {name} is part of its value, and spoils it in HTCondor. Kuntur uses {meant[-80:]}."
        )
    else:
        problem = f"The comment after {name} is part of its value, which is '{text[-120:]}'."
    yield _at(definition, problem, "Move the comment to a line of its own.")


def _empty_parentheses(survey: Survey, definition: Definition) -> Iterator[Finding]:
    """A pair that holds only a macro with no value, or only a reference to an earlier value that there was not."""
    name = definition.name
    for macro in macros_in(definition.written) if "(" in definition.value else ():
        if macro.function or not re.search(
            rf"(?<![\w\s])\s*\(\s*{re.escape(macro.text)}\s*\)", "&" + definition.written
        ):
            continue
        if macro.key in (name.lower(), split_prefix(name)[1].lower()):
            is_empty = definition.written.lower().replace(macro.text.lower(), "") == definition.value.lower()
            cause, remedy = f"{macro.name} has no earlier value", f"Put '{macro.name} = True' before it."
        else:
            values = [each.definition.value for each in survey.by_key.get(macro.key, ())] or [
                default_of(macro.key) or ""
            ]
            is_empty = not (macro.default or macro.key in DETECTED or "." in macro.key or any(values))
            cause, remedy = f"{macro.name} has no value", f"Define it, or write $({macro.name}:True)."
        if is_empty:
            yield _at(definition, f"{cause}, which leaves '()' in {name}. {_EMPTY_PAIR}", remedy)
            return
    if _has_empty_pair(without_comment(definition.written)):
        yield _at(definition, f"{name} has an empty '()'. {_EMPTY_PAIR}", "Fill it in, or remove it.")


def _has_empty_pair(text: str) -> bool:
    return without_empty_parentheses(text) != text


def _pasted_character(definition: Definition, is_evaluated: bool) -> Finding | None:
    text = definition.written
    if text.isascii():
        return None
    bare = without_comment(without_strings(text))
    # Amid a word of plain text, a single curly quote is an apostrophe.
    bare = bare if is_evaluated else re.sub(r"(?<=\w)\u2019(?=\w)", "", bare)
    if any(quote in bare for quote in _CURLY_QUOTES):
        problem = f"{definition.name} has curly quotes, as text pasted from a web page does. They do not quote."
        return _at(definition, problem, 'Type straight ones: ".')
    for character, kind in _LOOKALIKES.items():
        if character in bare and (is_evaluated or character.isspace() or character == "\u200b"):
            problem = f"{definition.name} has {kind} (U+{ord(character):04X}), as text pasted from a web page does."
            return _at(definition, problem, "Type that part again.")
    return None


def _type_findings(survey: Survey, line: Line, type: str) -> Iterator[Finding]:
    config = survey.view(line)
    if is_rule_set(line.key) or config.definition(line.name) is not line.definition:
        return
    try:
        read_as_its_type(config, line.name, type)
    except InputError as error:
        is_text = line.entry is None and '"' not in line.definition.value
        yield line.finding(
            error.finding.problem, "If it is text, put it in double quotes." if is_text else error.finding.remedy
        )
