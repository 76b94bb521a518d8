"""From a DAG's nodes, through its job's ad, to a drawing."""

import random

import pytest

from kuntur.classad import ClassAd
from kuntur.dag.board import DONE, Run
from kuntur.dag.model import JOB, Node
from kuntur.dag.outline import Sketch
from kuntur.manager.web.views.graph import drawing_of
from kuntur.protocol.dashboard import DAG_OUTLINE, DAG_PROGRESS


def runs_of(count, edges):
    nodes = [Node(number, f"n{number}", JOB, "", "", "", 0) for number in range(count)]
    for parent, child in edges:
        nodes[parent].children.append(nodes[child])
        nodes[child].parents.append(nodes[parent])
    return [Run(node) for node in nodes]


def drawn(runs):
    sketch = Sketch(runs)
    return drawing_of(ClassAd({DAG_OUTLINE: sketch.outline(), DAG_PROGRESS: sketch.progress()}))


@pytest.mark.parametrize("count", [1, 2, 30, 150, 151, 3000])
def test_any_dag_has_every_node_counted_arrows_that_point_right_and_no_box_on_another(count):
    chance = random.Random(count)
    order = chance.sample(range(count), count)
    edges = [(order[chance.randrange(n)], order[n]) for n in range(1, count) for _ in range(chance.randrange(12))]
    drawing = drawn(runs_of(count, edges))
    assert drawing.totals == {"waiting": count}
    assert all(parent.x + parent.width < child.x for parent, child in drawing.arrows)
    assert len({(box.x, box.y) for box in drawing.boxes}) == len(drawing.boxes)


def test_a_wide_dag_is_folded_into_its_levels():
    runs = runs_of(5002, [edge for n in range(1, 5001) for edge in ((0, n), (n, 5001))])
    for run in runs[:11]:
        run.state = DONE
    boxes = [(box.label, box.counts) for box in drawn(runs).boxes]
    assert boxes == [("n0", {"done": 1}), ("n1 +4,999", {"done": 10, "waiting": 4990}), ("n5001", {"waiting": 1})]


@pytest.mark.parametrize(
    ("outline", "progress"),
    [
        ("", ""),
        ('{"version":2,"labels":["a"],"arrows":[]}', "[[{}]]"),
        ('{"version":1,"labels":[],"arrows":[]}', "[]"),
        ('{"version":1,"labels":["a"],"arrows":[[0,5]]}', "[[{}]]"),
        ('{"version":1,"labels":["a","b"],"arrows":[[0,1],[1,0]]}', "[[{}],[{}]]"),
        ('{"version":1,"labels":["a"],"arrows":[]}', '[[{"<b>":1}]]'),
        ('{"version":1,"labels":["a"],"arrows":[]}', f'[[{{"done":{10**400}}}]]'),
        ('{"more":' + "[" * 100_000, "[[{}]]"),
    ],
    ids=["none", "later version", "empty", "stray arrow", "cycle", "unknown state", "huge count", "deep"],
)
def test_attributes_that_are_not_sound_are_not_drawn(outline, progress):
    assert drawing_of(ClassAd({DAG_OUTLINE: outline, DAG_PROGRESS: progress})) is None
