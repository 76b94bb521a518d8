"""Lines of a route that are well formed, and do not do what they seem to."""

import re
from collections.abc import Iterator

from kuntur.config.attributes import is_unknown_name
from kuntur.config.spelling import nearest
from kuntur.errors import Finding
from kuntur.federation.router.outline import Outline

_SETTINGS = ("MaxJobs", "MaxIdleJobs", "FailureRateThreshold", "JobFailureTest", "GridResource", "Requirements")
_TEXTS = ("BatchQueue", "BatchProject", "BatchExtraSubmitArgs")
_OBEYED = (*_TEXTS, "BatchRuntime", "PeriodicRemove", "PeriodicHold", "RequestCpus", "RequestMemory", "RequestGPUs")

_Doubt = tuple[str, str] | None


def doubts(outline: Outline, all_text: str) -> Iterator[Finding]:
    """`all_text` is that of the route and of the transforms around it. A word that recurs there may be meant."""
    found = [(line, _about_macro(name, value, all_text)) for name, value, line in outline.macros]
    found += [(line, _about_attribute(name, value, all_text)) for name, value, line in outline.attributes]
    return (outline.mistake(line, *doubt).finding for line, doubt in found if doubt)


def _about_macro(name: str, value: str, all_text: str) -> _Doubt:
    if re.search(rf"(?i)(\(|defined\s+){re.escape(name)}\b", all_text):
        return None
    if meant := nearest(name, _SETTINGS):
        return f"nothing reads {name}", f"Did you mean {meant}?"
    if meant := next((each for each in _OBEYED if each.lower() == name.lower()), nearest(name, _OBEYED)):
        return f"'{name} =' only defines a macro, which nothing reads", f"Write: SET {meant} {value[:60]}"
    return None


def _about_attribute(name: str, value: str, all_text: str) -> _Doubt:
    if _is_alone(name, all_text) and is_unknown_name(name) and (meant := nearest(name, _OBEYED)):
        return f"the router does not read {name}", f"Did you mean {meant}?"
    is_bare_word = re.fullmatch(r"[a-z][a-z0-9_-]*", value) and is_unknown_name(value) and _is_alone(value, all_text)
    if is_bare_word and name.lower() in map(str.lower, _TEXTS):
        problem = f"{value[:60]} has no quotes, so it names an attribute, and a job without that gets no {name}"
        return problem, f'Write "{value[:60]}", or MY.{value[:60]} for the attribute.'
    if name.lower() == "batchruntime" and re.fullmatch(r'"[^"]*"', value):
        return "BatchRuntime is text, so it sets no limit", "Give seconds, as in 2 * 3600."
    return None


def _is_alone(word: str, all_text: str) -> bool:
    """Whether nothing else sets or reads an attribute of that name."""
    return len(re.findall(rf"(?i)(?<![\w\"]){re.escape(word)}(?![\w\"])", all_text)) == 1
