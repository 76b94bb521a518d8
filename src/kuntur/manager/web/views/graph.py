"""Placing the boxes of a DAG's outline in columns, each to the right of its parents."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

import msgspec

from kuntur.classad import ClassAd
from kuntur.protocol.dashboard import DAG_OUTLINE, DAG_PROGRESS, BoxProgress, NodeState, Outline

_WIDTH, _HEIGHT = 150, 42
_COLUMN, _ROW = _WIDTH + 50, _HEIGHT + 14


@dataclass(slots=True)
class Box:
    label: str
    counts: dict[NodeState, int]
    cluster: int
    x: float = 0
    y: float = 0

    @property
    def state(self) -> str:
        return next((state for state in get_args(NodeState) if self.counts.get(state)), "waiting")

    @property
    def width(self) -> int:
        return _WIDTH if self.label else 0


@dataclass(frozen=True, slots=True)
class Drawing:
    boxes: list[Box]
    arrows: list[tuple[Box, Box]]
    totals: dict[NodeState, int]
    width: float
    height: float
    box_height: int = _HEIGHT


def drawing_of(ad: ClassAd) -> Drawing | None:
    """None for a job that is no DAG. Its owner can edit the attributes, so they are not trusted to be sound."""
    try:
        outline = msgspec.json.decode(ad.string(DAG_OUTLINE), type=Outline)
        progress = msgspec.json.decode(ad.string(DAG_PROGRESS), type=list[BoxProgress])
    except (msgspec.DecodeError, RecursionError):
        return None
    if len(progress) != len(outline.labels) or not all(0 <= a < b < len(progress) for a, b in outline.arrows):
        return None
    boxes = [Box(label, each.counts, each.cluster) for label, each in zip(outline.labels, progress, strict=True)]
    width, height = _place(boxes, outline.arrows)
    sums: Counter[NodeState] = Counter()
    for box in boxes:
        sums.update(box.counts)
    totals = {state: sums[state] for state in get_args(NodeState) if sums[state]}
    return Drawing(boxes, [(boxes[a], boxes[b]) for a, b in outline.arrows], totals, width, height)


def _place(boxes: list[Box], arrows: list[tuple[int, int]]) -> tuple[float, float]:
    """Returns the size of the whole. A column is in the order of its boxes' parents, so that few arrows cross."""
    parents, columns, depths = defaultdict(list), defaultdict(list), list[int]()
    for parent, child in arrows:
        parents[child].append(parent)
    for number in range(len(boxes)):
        depths.append(max((depths[parent] + 1 for parent in parents[number]), default=0))
        columns[depths[number]].append(number)
    height, x = max(map(len, columns.values())) * _ROW, 0
    for _, column in sorted(columns.items()):
        column.sort(key=lambda number: fmean([boxes[parent].y for parent in parents[number]] or [0]))
        for row, number in enumerate(column):
            boxes[number].x, boxes[number].y = x, height / 2 + (row - (len(column) - 1) / 2) * _ROW
        x += _COLUMN - _WIDTH + max(boxes[number].width for number in column)
    return x - (_COLUMN - _WIDTH), height
