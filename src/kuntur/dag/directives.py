"""The commands that are about the DAG as a whole."""

from __future__ import annotations

import os
from collections.abc import Callable

from kuntur.classad import ParseError, parse
from kuntur.dag.model import DotFile, StatusFile
from kuntur.dag.properties import NO_NODE
from kuntur.dag.scope import ALL_NODES, Scope
from kuntur.dag.words import BadLine, Words, integer, unexpected

_STATUS_SECONDS = 60


def _takes_effect(scope: Scope, keyword: str, earlier: object = None) -> bool:
    if scope.is_splice:
        scope.dag.warnings.append(scope.finding(f"{keyword} has no effect in a splice.", "Move it to the outer DAG."))
    elif earlier:
        scope.dag.warnings.append(scope.finding(f"Only the first {keyword} has an effect.", "Keep one."))
    return not (scope.is_splice or earlier)


def _maxjobs(scope: Scope, words: Words) -> None:
    category = scope.category(words.take("No category name specified"))
    limit = words.number("No throttle limit specified", "Invalid throttle limit '{}'", 0)
    words.end()
    if not limit:
        scope.dag.warnings.append(scope.finding(f"No node of {category} can start.", "Allow at least 1."))
    scope.dag.category_lines[category] = scope.file, scope.line
    # Deferred, so that an outer DAG overrules its splices.
    scope.defer("MAXJOBS", scope.dag.category_limits.__setitem__, category, limit)


def _config(scope: Scope, words: Words) -> None:
    path = scope.path(words.take("No configuration file specified", is_path=True))
    words.end()
    scope.defer("CONFIG", _set_config, scope, os.path.join(os.getcwd(), path))


def _set_config(scope: Scope, path: str) -> None:
    dag, had_one, scope.has_config = scope.dag, scope.has_config, True
    if had_one:
        raise BadLine("DAG configuration file is already defined", "Keep one CONFIG line.")
    if not os.path.exists(path):
        raise BadLine(f"Configuration file {path} does not exist", "Create it, or mend its name.")
    if _takes_effect(scope, "CONFIG"):
        if dag.config_file and not os.path.samefile(dag.config_file, path):
            dag.objections.append(scope.finding(f"Another DAG names {dag.config_file}.", "Give them one CONFIG."))
        dag.config_file = path


def _dot(scope: Scope, words: Words) -> None:
    dot = DotFile(scope.path(words.take("No file specified", is_path=True)), False, True, "")
    while word := words.take():
        if word.upper() in ("UPDATE", "DONT-UPDATE"):
            dot = dot._replace(updates=word.upper() == "UPDATE")
        elif word.upper() in ("OVERWRITE", "DONT-OVERWRITE"):
            dot = dot._replace(overwrites=word.upper() == "OVERWRITE")
        elif word.upper() == "INCLUDE":
            dot = dot._replace(header=scope.path(words.take("Missing INCLUDE header file", is_path=True)))
        else:
            raise unexpected(word)
    if _takes_effect(scope, "DOT", scope.dag.dot_file):
        scope.dag.dot_file = dot
        _check_folder(scope, dot.path)


def _status_file(scope: Scope, words: Words) -> None:
    status = StatusFile(scope.path(words.take("No file specified", is_path=True)), _STATUS_SECONDS, False)
    while word := words.take():
        if word.upper() == "ALWAYS-UPDATE":
            status = status._replace(always=True)
        elif (seconds := integer(word)) is not None:
            status = status._replace(seconds=seconds)
        else:
            raise unexpected(word)
    if _takes_effect(scope, "NODE_STATUS_FILE", scope.dag.status_file):
        scope.dag.status_file = status
        _check_folder(scope, status.path)


def _jobstate_log(scope: Scope, words: Words) -> None:
    path = scope.path(words.take("No include file specified", is_path=True))
    words.end()
    if _takes_effect(scope, "JOBSTATE_LOG", scope.dag.jobstate_file):
        scope.dag.jobstate_file = path
        _check_folder(scope, path)


def _check_folder(scope: Scope, report: str) -> None:
    if not os.path.isdir(folder := os.path.dirname(report) or "."):
        scope.dag.warnings.append(scope.finding(f"{report} cannot be written.", f"Create the folder {folder}."))


def _save_point(scope: Scope, words: Words) -> None:
    name = words.take(NO_NODE)
    if name.upper() == ALL_NODES:
        raise BadLine("ALL_NODES cannot be used for save point file command", "Name one node.")
    file = words.take(is_path=True) or f"{scope.prefix}{name}-{os.path.basename(scope.file)}.save"
    words.end()
    scope.defer("SAVE_POINT_FILE", _set_save_point, scope, name, file)


def _set_save_point(scope: Scope, name: str, file: str) -> None:
    if node := scope.dag.named.get(scope.prefix + name):
        node.save_file = file
    else:
        scope.dag.objections.append(scope.finding(f"There is no node {name}.", scope.remedy_for(name)))


def _job_attribute(scope: Scope, words: Words) -> None:
    if not (text := words.rest()):
        raise BadLine("No attribute line (key = value) provided")
    if fault := _attribute_fault(text):
        scope.dag.objections.append(scope.finding(fault, 'Write it like this: SET_JOB_ATTR Project = "moon"'))
    elif _takes_effect(scope, "SET_JOB_ATTR"):
        scope.dag.attributes.append(text)


def _attribute_fault(text: str) -> str:
    name, equals, value = text.partition("=")
    if not (equals and name.strip().isidentifier()):
        return "It sets no attribute."
    try:
        if value.strip() and "$" not in value:
            parse(value)
    except ParseError as error:
        return f"The value is not an expression: {error}"
    return ""


def _environment(scope: Scope, words: Words) -> None:
    verb = words.take("Missing action (SET or GET) and variables")
    if verb.upper() not in ("GET", "SET"):
        raise unexpected(verb)
    if not (text := words.rest()):
        raise BadLine("No environment variables provided")
    if _takes_effect(scope, "ENV"):
        (scope.dag.set_variables if verb.upper() == "SET" else scope.dag.copied_variables).append(text)


def _reject(scope: Scope, words: Words) -> None:
    def refuse() -> None:
        raise BadLine("DAG marked with REJECT command", "Remove the line if the DAG is fit to run.")

    words.end()
    scope.defer("REJECT", refuse)


def _pin(scope: Scope, words: Words) -> None:
    words.take(NO_NODE)
    words.number("No pin number specified", "Invalid pin number '{}'", 1)
    words.end()


def _connect(scope: Scope, words: Words) -> None:
    for _ in range(2):
        words.take("Missing splice(s) to connect")
    words.end()
    remedy = "Join the nodes by their whole names: PARENT First+Out CHILD Second+In"
    scope.dag.objections.append(scope.finding("Kuntur does not support CONNECT.", remedy))


DIRECTIVES: dict[str, Callable[[Scope, Words], None]] = {
    "MAXJOBS": _maxjobs,
    "CONFIG": _config,
    "DOT": _dot,
    "NODE_STATUS_FILE": _status_file,
    "JOBSTATE_LOG": _jobstate_log,
    "SAVE_POINT_FILE": _save_point,
    "SET_JOB_ATTR": _job_attribute,
    "ENV": _environment,
    "REJECT": _reject,
    "PIN_IN": _pin,
    "PIN_OUT": _pin,
    "CONNECT": _connect,
}
