"""The shape of a DAG: its cycles, and the figures that condor_dag_checker prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from kuntur.dag.model import JOB, JOIN, SERVICE, SUBDAG, Dag, Node
from kuntur.errors import Finding

Figures = dict[str, int | str | list[int]]

_SHOWN_NODES = 30


def cycle_finding(dag: Dag) -> Finding | None:
    """One cycle, at the last of the lines that make it."""
    if not (whole := _cycle(dag)):
        return None
    cycle = [node for node in whole if node.kind != JOIN] or whole
    after, place = dict(pairwise([*cycle, cycle[0]])), (cycle[0].file, cycle[0].line)
    for parents, children, file, line in dag.links:
        if not {after.get(parent) for parent in parents}.isdisjoint(children):
            place = file, line
    names = [node.name for node in cycle[:_SHOWN_NODES]] + ["..."] * (len(cycle) > _SHOWN_NODES) + [cycle[0].name]
    return Finding(*place, f"These nodes form a cycle: {' -> '.join(names)}.", "Remove one of its dependencies.")


def _cycle(dag: Dag) -> list[Node]:
    waiting = [len(node.parents) for node in dag.nodes]
    free = [node for node in dag.nodes if not node.parents]
    for node in free:
        for child in node.children:
            waiting[child.number] -= 1
            if not waiting[child.number]:
                free.append(child)
    if len(free) == len(dag.nodes):
        return []
    # Each node that is left has a parent that is left, so a walk upwards comes round.
    node, seen = next(node for node in dag.nodes if waiting[node.number]), dict[Node, int]()
    while node not in seen:
        seen[node] = len(seen)
        node = next(parent for parent in node.parents if waiting[parent.number])
    cycle = list(seen)[seen[node] :][::-1]
    first = cycle.index(min(cycle, key=attrgetter("number")))
    return cycle[first:] + cycle[:first]


def statistics(dag: Dag) -> Figures:
    # HTCondor counts the joins of a splice as ordinary nodes.
    kinds = Counter(JOB if node.kind == JOIN and "+" in node.name else node.kind for node in dag.nodes)
    figures: Figures = {
        "NumNodes": kinds[JOB],
        "NumJoinNodes": kinds[JOIN],
        "NumServiceNodes": kinds[SERVICE],
        "NumSubDAGs": kinds[SUBDAG],
        "NumArcs": sum(len(set(node.children)) for node in dag.nodes),
        "NumSplices": dag.splice_count,
        "FinalNode": dag.final.name if dag.final else "",
        "ProvisionerNode": dag.provisioner.name if dag.provisioner else "",
    }
    graph = [node for node in dag.nodes if node.kind in (JOB, SUBDAG, JOIN)]
    known: Figures = {name: value for name, value in figures.items() if value}
    return {"TotalNodes": len(dag.nodes), **known, **(_layers(graph) if graph else {})}


def _layers(graph: list[Node]) -> Figures:
    """A node's depth is that at which a depth-first walk, in the order of the file, first meets it."""
    widths: Counter[int] = Counter()
    met: set[Node] = set()
    path: dict[Node, None] = {}
    pending: list[Iterator[Node]] = [(node for node in graph if not node.parents)]
    while pending:
        node = next(pending[-1], None)
        if node is None:
            pending.pop()
            if path:
                path.popitem()
        elif node in path:
            return _cyclic(" -> ".join(each.name for each in (*path, node)))
        elif node not in met:
            met.add(node)
            widths[len(path)] += 1
            path[node] = None
            pending.append(iter(sorted(node.children, key=attrgetter("number"))))
    if not met:
        return _cyclic("No initial nodes discovered")
    if len(met) < len(graph):
        return _cyclic("Failed to visit nodes " + ",".join(node.name for node in graph if node not in met))
    return {"GraphHeight": len(widths), "GraphWidth": max(widths.values()), "WidthByDepth": list(widths.values())}


def _cyclic(description: str) -> Figures:
    return {"IsCyclic": True, "DetectedCycle": description}
