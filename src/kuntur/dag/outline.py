"""A DAG as the dashboard draws it. It travels in the ad of the DAG's job, so a large one is folded by depth."""

from __future__ import annotations

from collections import Counter

import msgspec

from kuntur.dag import board as states
from kuntur.dag.board import Run
from kuntur.dag.model import JOIN, Node
from kuntur.protocol.dashboard import MOST_ARROWS, MOST_BOXES, BoxProgress, NodeState, Outline

_MOST_BANDS = 40
"""Few enough that an arrow between every two is within MOST_ARROWS."""
_LABEL_LENGTH = 60
_STATES: dict[int, NodeState] = {
    states.NOT_READY: "waiting",
    states.READY: "ready",
    states.IN_PRE: "script",
    states.SUBMITTED: "idle",
    states.IN_POST: "script",
    states.DONE: "done",
    states.FAILED: "failed",
    states.FUTILE: "futile",
}


class Sketch:
    def __init__(self, runs: list[Run]) -> None:
        self._boxes = _boxes(runs)

    def outline(self) -> str:
        box_of = {run.node: number for number, box in enumerate(self._boxes) for run in box}
        arrows = {(box_of[node], box_of[child]) for node in box_of for child in node.children}
        labels = [_label(box) for box in self._boxes]
        return msgspec.json.encode(Outline(1, labels, sorted((a, b) for a, b in arrows if a != b))).decode()

    def progress(self) -> str:
        return msgspec.json.encode([_progress(box) for box in self._boxes]).decode()


def _boxes(runs: list[Run]) -> list[list[Run]]:
    depths = _depths([run.node for run in runs])
    if len(runs) <= MOST_BOXES and sum(len(run.node.children) for run in runs) <= MOST_ARROWS:
        return [[run] for run in sorted(runs, key=lambda run: depths[run.node])]
    height = max(depths.values()) + 1
    bands: list[list[Run]] = [[] for _ in range(min(height, _MOST_BANDS))]
    for run in runs:
        bands[depths[run.node] * len(bands) // height].append(run)
    return bands


def _depths(nodes: list[Node]) -> dict[Node, int]:
    """The length of the longest path down to each node."""
    depths, waiting = dict.fromkeys(nodes, 0), {node: len(node.parents) for node in nodes}
    free = [node for node in nodes if not node.parents]
    for node in free:
        for child in node.children:
            depths[child] = max(depths[child], depths[node] + 1)
            waiting[child] -= 1
            if not waiting[child]:
                free.append(child)
    return depths


def _label(box: list[Run]) -> str:
    names = [run.node.name for run in box if run.node.kind != JOIN]
    return "".join(names[:1])[:_LABEL_LENGTH] + (f" +{len(names) - 1:,}" if len(names) > 1 else "")


def _progress(box: list[Run]) -> BoxProgress:
    counts = Counter(_state(run) for run in box if run.node.kind != JOIN)
    return BoxProgress(dict(counts), box[0].jobs.cluster if len(box) == 1 and box[0].jobs else 0)


def _state(run: Run) -> NodeState:
    if run.state == states.SUBMITTED and run.jobs and (run.jobs.held or run.jobs.running):
        return "held" if run.jobs.held else "running"
    return _STATES[run.state]
