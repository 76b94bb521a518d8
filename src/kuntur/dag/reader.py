"""Reads DAG files into a Dag. It goes on past a mistake, so that all are reported at once."""

from __future__ import annotations

import gc
import os
from collections.abc import Sequence
from typing import NamedTuple

from kuntur.config.spelling import nearest
from kuntur.config.text import read_text
from kuntur.dag.directives import DIRECTIVES
from kuntur.dag.forms import FORMS
from kuntur.dag.model import FINAL, JOB, JOIN, PROVISIONER, SERVICE, SUBDAG, Dag, Mistake
from kuntur.dag.properties import NO_NODE, PROPERTIES, read_script
from kuntur.dag.scope import RESERVED, Scope
from kuntur.dag.shortcuts import take_plain_line
from kuntur.dag.words import BadLine, Lines, Words, unexpected
from kuntur.errors import InputError

MAX_FILES = 200_000
MAX_DEPTH = 100
_MAX_MISTAKES = 10_000
_NODE_KEYWORDS = (JOB, SUBDAG, FINAL, SERVICE, PROVISIONER)
_NO_FOLDER = "No directory path provided for DIR subcommand"


class Reading(NamedTuple):
    uses_dag_folder: bool = False
    allows_any_name: bool = False
    numbers_files: bool = True
    """With several files, each node's name starts with the number of its file."""
    uses_joins: bool = True
    as_checker: bool = False
    """Count the edges at the ends of splices as HTCondor's checker does. Such a Dag is not for running."""


def read_dag(files: Sequence[str], reading: Reading) -> Dag:
    """Raises InputError only for what is no text, or is past a limit."""
    reader = _Reader(reading)
    # Nothing made here is garbage, and searching it would take a third of the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for number, file in enumerate(files):
            reader.read_top(file, f"{number}." if len(files) > 1 and reading.numbers_files else "")
    finally:
        if was_collecting:
            gc.enable()
    return reader.dag


class _Reader:
    def __init__(self, reading: Reading) -> None:
        self.dag = Dag()
        self._reading = reading
        self._open: list[str] = []
        self._files = 0

    def read_top(self, file: str, prefix: str) -> None:
        scope = Scope(self.dag, prefix, os.path.dirname(file) if self._reading.uses_dag_folder else "", is_splice=False)
        try:
            self._read(scope, file, self._text(file, f"Failed to open DAG {os.path.basename(file)}", ""))
        except BadLine as bad:
            self.dag.mistakes.append(Mistake(file, 0, "", bad.reason, bad.remedy))
        scope.close()

    def _text(self, path: str, if_unreadable: str, if_open: str) -> str:
        if not os.path.isfile(path):
            fault = "is not a file" if os.path.exists(path) else "does not exist"
            raise BadLine(f"{if_unreadable}: Provided file path {fault}", f"Check the name {path!r}.")
        if os.path.realpath(path) in self._open:
            raise BadLine(if_open, f"{path} leads back to itself. Remove this line.")
        self._files += 1
        if self._files > MAX_FILES or len(self._open) > MAX_DEPTH:
            problem = f"Splices and includes pass the limit of {MAX_FILES:,} files, {MAX_DEPTH} deep."
            raise InputError(path, 0, problem, "Run parts as SUBDAG EXTERNAL.")
        try:
            return read_text(path)
        except OSError as error:
            raise BadLine(f"{if_unreadable}: Failed to open file", f"{path}: {error.strerror}.") from None

    def _read(self, scope: Scope, file: str, text: str) -> None:
        self._open.append(os.path.realpath(file))
        lines, malformed = Lines(text, file), list[Mistake]()
        for line in lines:
            scope.file, scope.line = file, lines.number
            if take_plain_line(scope, line):
                continue
            words, keyword = Words(line), ""
            try:
                keyword = _keyword(words.take(), len(malformed))
                self._command(scope, keyword, words, lines)
            except BadLine as bad:
                malformed.append(scope.mistake(keyword, bad))
                if len(malformed) > _MAX_MISTAKES:
                    first = malformed[0]
                    raise InputError(file, first.line, first.problem, "It has too many such lines for a DAG.") from None
        self.dag.mistakes += malformed
        self._open.pop()

    def _command(self, scope: Scope, keyword: str, words: Words, lines: Lines) -> None:
        if keyword in _NODE_KEYWORDS:
            self._node(scope, keyword, words, lines)
        elif keyword in PROPERTIES:
            name, (attribute, read) = words.take(NO_NODE), PROPERTIES[keyword]
            value = read(words)
            value = scope.category(str(value)) if keyword == "CATEGORY" else value
            scope.defer(keyword, scope.set_property, name, attribute, value)
        elif keyword == "PARENT":
            parents, children = _family(words.take_all())
            scope.defer(keyword, scope.link, parents, children, self._reading.uses_joins, self._reading.as_checker)
        elif keyword == "SCRIPT":
            scope.defer(keyword, scope.set_property, *read_script(words))
        elif keyword == "SUBMIT_DESCRIPTION":
            _description(scope, words, lines)
        elif keyword == "SPLICE":
            self._splice(scope, words)
        elif keyword == "INCLUDE":
            self._include(scope, words)
        else:
            DIRECTIVES[keyword](scope, words)

    def _node(self, scope: Scope, kind: str, words: Words, lines: Lines) -> None:
        if kind == SUBDAG and not words.take_if("EXTERNAL"):
            raise BadLine("Missing EXTERNAL keyword")
        name = words.take("Missing node name")
        if name.upper() in RESERVED:
            raise BadLine("Node name is a reserved word", "Rename it.")
        if "+" in name and not self._reading.allows_any_name:
            raise BadLine("Node name contains illegal charater", "A + marks the nodes of a splice. Rename it.")
        source, inline = words.take("No submit description provided", is_path=True), None
        if kind != SUBDAG and source.startswith(("{", "@=")):
            inline, words = lines.block(source)
        folder, flags = _node_flags(words, scope)
        try:
            node = scope.add_node(name, kind, source, folder)
        except BadLine as bad:
            self.dag.mistakes.append(scope.mistake(kind, bad))
            return
        if inline or flags:
            node.inline, node.is_noop, node.is_done = inline, "NOOP" in flags, "DONE" in flags

    def _splice(self, scope: Scope, words: Words) -> None:
        name, file = words.take("Missing splice name"), words.take("Missing DAG file", is_path=True)
        folder = scope.path(words.take(_NO_FOLDER, is_path=True)) if words.take_if("DIR") else scope.folder
        words.end()
        path, failure, first = os.path.join(folder, file), f"Failed to read splice {name}", len(self.dag.nodes)
        try:
            if scope.prefix + name in self.dag.named or name in scope.splices:
                raise BadLine(f"Splice name {name} is already defined in the DAG", "Rename one of them.")
            self.dag.splice_count += 1
            if not os.path.isdir(folder or "."):
                raise BadLine(f"{failure}: No such file or directory", f"Check the folder {folder}.")
            text = self._text(path, failure, "Recursive splicing detected")
        except BadLine as bad:
            self.dag.mistakes.append(scope.mistake("SPLICE", bad))
            return
        inner = Scope(self.dag, f"{scope.prefix}{name}+", folder, is_splice=True)
        self._read(inner, path, text)
        inner.close()
        nodes = [node for node in self.dag.nodes[first:] if node.kind in (JOB, SUBDAG, JOIN)]
        if not nodes and not self._reading.as_checker:
            # Its parents must still come before its children.
            nodes = [inner.add_join()]
        scope.splices[name] = [n for n in nodes if not n.parents], [n for n in nodes if not n.children]

    def _include(self, scope: Scope, words: Words) -> None:
        path = scope.path(words.take("No include file specified", is_path=True))
        words.end()
        try:
            text = self._text(path, "Failed to read include file", "Recursive file inclusion detected")
        except BadLine as bad:
            self.dag.mistakes.append(scope.mistake("INCLUDE", bad))
        else:
            self._read(scope, path, text)


def _keyword(word: str, earlier_mistakes: int) -> str:
    keyword = word.upper().replace("-", "_")
    if keyword in FORMS:
        return keyword
    meant = "JOB" if keyword == "NODE" else nearest(keyword, FORMS) if earlier_mistakes < 100 else None
    remedy = f"Did you mean {meant}?" if meant else "Mend it, or start it with #. A submit file is for condor_submit."
    raise BadLine(f"'{word.replace('-', '_')}' is not a valid DAG command", remedy)


def _node_flags(words: Words, scope: Scope) -> tuple[str, list[str]]:
    folder, flags = scope.folder, []
    while word := words.take():
        if word.upper() == "DIR":
            folder = scope.path(words.take(_NO_FOLDER, is_path=True))
        elif word.upper() in ("NOOP", "DONE"):
            flags.append(word.upper())
        else:
            raise unexpected(word)
    return folder, flags


def _family(names: list[str]) -> tuple[list[str], list[str]]:
    marks = [at for at, name in enumerate(names) if name.upper() == "CHILD"]
    if not names or marks[:1] == [0]:
        raise BadLine("No parent node(s) specified")
    if not marks:
        raise BadLine("Missing CHILD specifier")
    if marks[-1] == len(names) - 1:
        raise BadLine("No children node(s) specified")
    children = names[marks[0] + 1 :]
    return names[: marks[0]], children if len(marks) == 1 else [name for name in children if name.upper() != "CHILD"]


def _description(scope: Scope, words: Words, lines: Lines) -> None:
    name, opening = words.take("No submit description name provided"), words.take()
    if not opening.startswith(("{", "@=")):
        raise BadLine("No inline description provided")
    scope.descriptions[name] = lines.block(opening)[0]
