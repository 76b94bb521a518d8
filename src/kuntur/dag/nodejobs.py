"""Turns a node into the submit description of its jobs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kuntur.config import Config
from kuntur.dag.model import JOIN, SUBDAG, Node
from kuntur.errors import Finding
from kuntur.submit.description import COMMAND_LINE, Description

_PARENT_NAMES_LENGTH = 2000
_QUEUE_STATEMENT = re.compile(r"(?im)^[ \t]*(queue|iterate)\b(?![ \t]*=)")


def literal(text: str) -> str:
    """As the value of a submit command, it stands for `text` and names no macro."""
    return re.sub(r"\$(?=\$?\w*\()", "$(DOLLAR)", text)


def parent_names(node: Node) -> str:
    """Nothing if they are too many."""
    names: dict[str, None] = {}
    length = 0
    for parent in _parents(node):
        length += 0 if parent.name in names else len(parent.name) + 1
        names[parent.name] = None
        if length > _PARENT_NAMES_LENGTH:
            return ""
    return ",".join(names)


def _parents(node: Node) -> Iterator[Node]:
    pending, joins = [iter(node.parents)], set()
    while pending:
        parent = next(pending[-1], None)
        if parent is None:
            pending.pop()
        elif parent.kind != JOIN:
            yield parent
        elif parent not in joins:
            joins.add(parent)
            pending.append(iter(parent.parents))


def node_macros(node: Node, dag_id: int, retry: int, status: int, failed: int) -> list[str]:
    macros = {
        "JOB": node.name,
        "DAG_NODE_NAME": node.name,
        "RETRY": retry,
        "DAG_STATUS": status,
        "FAILED_COUNT": failed,
        "DAGManJobId": dag_id,
        "DAG_PARENT_NAMES": parent_names(node),
    }
    return [f"{name} = {literal(str(value))}" for name, value in macros.items()]


def describe(node: Node, config: Config, before: Sequence[str], after: Sequence[str] = ()) -> Description:
    """Call it, and use the description, in the node's folder. The node's VARS overrule `before` and `after`."""
    appends_by_default = config.boolean("DAGMAN_DEFAULT_APPEND_VARS")
    before, after = list(before), list(after)
    for name, value, appends in {variable.name.lower(): variable for variable in node.variables}.values():
        # A backslash at the very end would continue the line.
        line = f"{name} = {value}" + "$(_no_macro_)" * value.endswith("\\")
        (after if (appends_by_default if appends is None else appends) else before).append(line)
    if node.inline:
        queue = None if _QUEUE_STATEMENT.search(node.inline.text) else ""
        return Description.from_text(node.inline.text, node.inline.file, before=before, after=after, queue=queue)
    file = f"{node.source}.condor.sub" if node.kind == SUBDAG else node.source
    return Description.from_file(file, before=before, after=after)


def placed(node: Node, finding: Finding, path: str) -> Finding:
    """A finding about the node's description, at the file and line where it is to be mended."""
    if finding.file == COMMAND_LINE:
        return Finding(node.file, node.line, f"In the VARS of {node.name}: {finding.problem}", finding.remedy)
    if node.inline and finding.file == node.inline.file:
        return Finding(finding.file, node.inline.line + finding.line, finding.problem, finding.remedy)
    return Finding(path if finding.file == node.source else finding.file, finding.line, finding.problem, finding.remedy)
