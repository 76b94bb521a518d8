"""One DAG file with those that it includes: its names, and the commands that wait until all are known."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from kuntur.config.spelling import nearest
from kuntur.dag.forms import FORMS
from kuntur.dag.model import FINAL, JOB, JOIN, PROVISIONER, SERVICE, SUBDAG, Dag, Inline, Mistake, Node
from kuntur.dag.words import BadLine
from kuntur.errors import Finding, InputError

ALL_NODES = "ALL_NODES"
RESERVED = ("PARENT", "CHILD", ALL_NODES)
MAX_NODES = 2_000_000
_SUGGESTIONS = 5
_NAMES_SEARCHED = 5000


class Scope:
    def __init__(self, dag: Dag, prefix: str, folder: str, is_splice: bool) -> None:
        self.dag = dag
        self.prefix = prefix
        self.folder = folder
        self.is_splice = is_splice
        self.has_config = False
        self.nodes: list[Node] = []
        """Without those of its splices."""
        self.splices: dict[str, tuple[list[Node], list[Node]]] = {}
        """The first and the last nodes of each."""
        self.descriptions: dict[str, Inline] = {}
        self.file = ""
        self.line = 0
        self.deferred: dict[str, list[tuple[str, int, Callable[..., None], tuple[Any, ...]]]] = defaultdict(list)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def category(self, name: str) -> str:
        return name if name.startswith("+") or not self.is_splice else self.prefix + name

    def finding(self, problem: str, remedy: str) -> Finding:
        return Finding(self.file, self.line, problem, remedy)

    def mistake(self, keyword: str, bad: BadLine) -> Mistake:
        return Mistake(self.file, self.line, keyword, bad.reason, bad.remedy or f"Write: {FORMS[keyword]}")

    def defer(self, keyword: str, action: Callable[..., None], *arguments: Any) -> None:
        self.deferred[keyword].append((self.file, self.line, action, arguments))

    def close(self) -> None:
        for keyword in FORMS:
            for file, line, action, arguments in self.deferred.pop(keyword, ()):
                self.file, self.line = file, line
                try:
                    action(*arguments)
                except BadLine as bad:
                    self.dag.mistakes.append(self.mistake("" if keyword == "REJECT" else keyword, bad))
        if self.descriptions:
            for node in self.nodes:
                if node.kind != SUBDAG and node.inline is None:
                    node.inline = self.descriptions.get(node.source)

    def is_free(self, name: str) -> bool:
        return name not in self.splices and name.upper() not in RESERVED

    def add_node(self, name: str, kind: str, source: str, folder: str) -> Node:
        dag = self.dag
        if len(dag.nodes) >= MAX_NODES:
            problem = f"That is past the limit of {MAX_NODES:,} nodes."
            raise InputError(self.file, self.line, problem, "Run parts as SUBDAG EXTERNAL.")
        if (twin := dag.named.get(self.prefix + name)) or name in self.splices:
            place = f": the first is at {twin.file}, line {twin.line}" if twin else ""
            raise BadLine(f"Node {name} is already defined in the DAG", f"Give each a name of its own{place}.")
        if kind == FINAL and self.is_splice:
            raise BadLine("Spliced DAGs can not contain a final node", "Move it out, or use SUBDAG EXTERNAL.")
        if (kind == FINAL and dag.final) or (kind == PROVISIONER and dag.provisioner):
            raise BadLine(f"{kind.capitalize()} node is already defined in the DAG", "Keep one.")
        node = Node(len(dag.nodes), self.prefix + name, kind, source, folder, self.file, self.line)
        dag.nodes.append(node)
        dag.named[node.name] = node
        self.nodes.append(node)
        if kind == FINAL:
            dag.final = node
        elif kind == PROVISIONER:
            dag.provisioner = node
        return node

    def set_property(self, name: str, attribute: str, value: Any) -> None:
        if node := self.dag.named.get(self.prefix + name):
            nodes = [node]
        elif name.upper() == ALL_NODES and attribute != "is_done":
            nodes = [node for node in self.nodes if node.kind not in (FINAL, SERVICE)]
        else:
            raise self._not_a_node(name, attribute)
        for node in nodes:
            setattr(node, attribute, node.variables + value if attribute == "variables" else value)

    def _not_a_node(self, name: str, attribute: str) -> BadLine:
        if attribute == "category":
            return BadLine(f"References to undefined nodes: {name}", self.remedy_for(name))
        if name.upper() == ALL_NODES:
            return BadLine("ALL_NODES can not be used with DONE command", "Name each node.")
        if name in self.splices:
            return BadLine(f"Cannot be applied to splice {name}", "Put the line in its file, or use SUBDAG EXTERNAL.")
        return BadLine(f"References undefined node {name}", self.remedy_for(name))

    def remedy_for(self, name: str) -> str:
        """What to do about a name that no node has."""
        if name.startswith("#"):
            return "A comment needs a line of its own."
        if "," in name:
            return "Part the names with spaces, not commas."
        if len(self.dag.mistakes) < _SUGGESTIONS:
            names = [node.name.removeprefix(self.prefix) for node in self.nodes[:_NAMES_SEARCHED]]
            if meant := next((each for each in names if each.lower() == name.lower()), None) or nearest(name, names):
                return f"Did you mean {meant}?"
        return "Add a JOB line for it, or mend the name."

    def link(self, parent_names: list[str], child_names: list[str], uses_joins: bool, as_checker: bool) -> None:
        parents, no_parents = self._ends(parent_names, True, as_checker)
        children, no_children = self._ends(child_names, False, as_checker)
        self.dag.links.append((parents, children, self.file, self.line))
        if uses_joins and len(parents) > 1 and len(children) > 1:
            join = self.add_join()
            _connect(parents, [join])
            parents = [join]
        _connect(parents, children)
        if no_parents or no_children:
            lists = (("Parents", no_parents), ("Children", no_children))
            missing = "".join(f" {role} [{','.join(sorted(names))}]" for role, names in lists if names)
            names = no_parents + no_children
            culprit = next((name for name in names if name.startswith("#")), names[0])
            raise BadLine(f"References to undefined nodes:{missing}", self.remedy_for(culprit))

    def _ends(self, names: list[str], are_parents: bool, as_checker: bool) -> tuple[list[Node], list[str]]:
        """The nodes that `names` stand for, and the names that stand for none."""
        found, missing = [], []
        for name in names if len(names) == 1 else dict.fromkeys(names):
            node = self.dag.named.get(self.prefix + name)
            if node and node.kind in (JOB, SUBDAG):
                found.append(node)
            elif node:
                bad = BadLine(f"{node.kind} node {name} can not have dependencies", "Take it out of this line.")
                self.dag.mistakes.append(self.mistake("PARENT", bad))
            elif name not in self.splices:
                missing.append(name)
            elif as_checker:
                # HTCondor's checker counts only the first line that reaches each end of a splice.
                ends = self.splices[name][are_parents]
                found += [end for end in ends if not (end.children if are_parents else end.parents)]
            else:
                found += self.splices[name][are_parents]
        return found, missing

    def add_join(self) -> Node:
        dag = self.dag
        dag.join_count += 1
        name = f"{self.prefix}_condor_join_node{dag.join_count}"
        dag.nodes.append(Node(len(dag.nodes), name, JOIN, "", "", self.file, self.line))
        return dag.nodes[-1]


def _connect(parents: list[Node], children: list[Node]) -> None:
    for parent in parents:
        parent.children += children
    for child in children:
        child.parents += parents
