"""Expressions that parse, but cannot give what their author meant."""

from __future__ import annotations

import re

from kuntur.classad.wire import from_wire
from kuntur.submit.commands import COMMANDS
from kuntur.submit.job import Job

_MATCHING = ("requirements", "rank")
_POLICIES = (
    "periodic_hold",
    "periodic_release",
    "periodic_remove",
    "periodic_vacate",
    "on_exit_hold",
    "on_exit_remove",
    "retry_until",
    "leave_in_queue",
)
_REQUESTS = {"request_cpus": "2", "request_gpus": "1", "request_memory": "2 GB", "request_disk": "2 GB"}
_OF_GRID_SITES = ("HAS_SINGULARITY",)
_STRING = r'"(?>(?:[^"\\]|\\.)*)"'
_WORD = r"[A-Za-z_]\w*+"
_TEXT_TEST = (
    r"(?i)\b(?:Arch|OpSys|OpSysAndVer|OpSysName|Machine|Name)\s*+(?:[=!]=|=[?!]=)\s*+"
    r"(?!(?:my|target)\.)([A-Za-z_][\w.-]*+)(?!\s*+[(\[])"
)


def review_expressions(job: Job) -> None:
    for command in (*_MATCHING, *_POLICIES):
        text = job.text(command)
        if text and not job.text(f"my.{COMMANDS[command].attribute.lower()}"):
            _attributes(job, command, text)
            _functions(job, command, text)
            _limits(job, command)
    for command, example in _REQUESTS.items():
        if job.text(command):
            _amount(job, command, example)
    for name in job.macros.names():
        given = job.get(name.removeprefix("my.")) if name.startswith("my.") else None
        if isinstance(given, tuple) and re.fullmatch(_WORD, given[0], re.ASCII):
            _bare_word(job, name, given[0])


def _own_attributes(job: Job) -> list[str]:
    return [*job.spelling.values(), *job.config.words("STARTD_ATTRS"), *_OF_GRID_SITES]


def _attributes(job: Job, command: str, text: str) -> None:
    from kuntur.config.attributes import MAX_NAMES_COMPARED, misspelt_attributes

    for written, meant in misspelt_attributes(text, _own_attributes(job)):
        job.advise(command, f"{written} in {command} is not a known attribute.", f"Did you mean {meant}?")
    for word in re.findall(_TEXT_TEST, re.sub(_STRING, '""', text))[:MAX_NAMES_COMPARED]:
        if _bare_word(job, command, word):
            return


def _is_unknown(job: Job, word: str) -> bool:
    from kuntur.config.attributes import is_unknown_name

    return is_unknown_name(word, _own_attributes(job))


def _bare_word(job: Job, command: str, word: str) -> bool:
    if is_unknown := _is_unknown(job, word):
        problem = f"Without quotes, {word} in {job.written(command)} names an attribute, and no ad is known to have it."
        job.advise(command, problem, f'If it is text, write "{word}".')
    return is_unknown


def _functions(job: Job, command: str, text: str) -> None:
    called = re.findall(rf"\b({_WORD})\s*+\(", re.sub(_STRING, '""', text))
    if not called:
        return
    from kuntur.classad.functions import FUNCTION_NAMES
    from kuntur.config.spelling import nearest

    known = {"is", "isnt", *(name.lower() for name in FUNCTION_NAMES)}
    if name := next((name for name in called if name.lower() not in known), None):
        meant = nearest(name, FUNCTION_NAMES)
        remedy = f"Did you mean {meant}?" if meant else "The page on ClassAds lists the functions."
        job.advise(command, f"{name}() in {command} is not a function, so it gives error.", remedy)


def _limits(job: Job, command: str) -> None:
    if limit := job.ad().limit_passed(COMMANDS[command].attribute, now=job.context.now):
        job.advise(command, f"{command} cannot be evaluated. {limit}", "Make it simpler.")


def _amount(job: Job, command: str, example: str) -> None:
    """No slot fits a request that is text, or a word that stands for nothing."""
    text, given = job.text(command) or "", job.get(COMMANDS[command].attribute)
    if given is None or "$$(" in text:
        return
    amount = from_wire(given)
    is_word = text.isalpha() and _is_unknown(job, text)
    if isinstance(amount, str) or is_word or re.match(r"-[0-9]", text):
        problem = f"{job.written(command)} = {text} is not an amount that a slot can give."
        job.advise(command, problem, f"Write, for example: {command} = {example}")
