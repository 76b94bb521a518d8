"""Reading DAG files."""

import random

import pytest

from kuntur.dag.check import errors_of
from kuntur.dag.model import Script
from kuntur.dag.reader import Reading, read_dag
from kuntur.dag.shape import statistics
from kuntur.errors import InputError


def edges(dag):
    return {(node.name, child.name) for node in dag.nodes for child in node.children}


def values(node):
    return {variable.name: variable.value for variable in node.variables}


def test_a_file_saved_on_windows_in_any_case_and_order_reads_as_a_clean_one(read):
    dag = read("\ufeffparent\tA \\\r\n# note\r\n  Child é\r\n\r\n// note\r\njob A a.sub\r\nJob é 'b c.sub' dir d noop")
    assert (dag.mistakes, edges(dag)) == ([], {("A", "é")})
    node = dag.named["é"]
    assert (node.source, node.folder, node.is_noop, node.is_done) == ("b c.sub", "d", True, False)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('a="x y" b = "z"', {"a": "x y", "b": "z"}),
        (r'a="\"\"Andy\"\"" b="back\\ slash"', {"a": '""Andy""', "b": "back\\ slash"}),
        ("""a="'one two' 'three'" b=bare c="" """, {"a": "'one two' 'three'", "b": "bare", "c": ""}),
        (r'+Colour="\"red\"" My.Size="3"', {"My.Colour": '"red"', "My.Size": "3"}),
        ('APPEND a="#=$(JOB)"', {"a": "#=$(JOB)"}),
    ],
)
def test_vars_are_unquoted(read, text, wanted):
    assert values(read(f"JOB A a.sub\nVARS A {text}\n").named["A"]) == wanted


def test_all_nodes_spares_final_service_and_spliced_nodes_and_the_last_line_wins(read, write):
    write("part.dag", "JOB In a.sub\n")
    dag = read("""
        RETRY A 1
        RETRY all_nodes 3
        RETRY B 10 UNLESS-EXIT 2
        JOB A a.sub
        JOB B a.sub
        FINAL F a.sub
        SERVICE S a.sub
        SPLICE P part.dag
    """)
    retries = {node.name: node.retries for node in dag.nodes if node.retries[0]}
    assert retries == {"A": (3, None), "B": (10, 2)}


def test_a_script_keeps_its_arguments_as_typed(read):
    dag = read("JOB A a.sub\nSCRIPT DEFER 4 30 DEBUG out all POST A check.sh it's $RETURN\n")
    assert dag.named["A"].post == Script(("check.sh", "it's", "$RETURN"), 4, 30, "out", "ALL")


def test_descriptions_may_be_inline_or_shared(read):
    dag = read("""
        JOB A Shared
        JOB B @=end
          executable = b
          }
        @end DIR sub DONE
        SUBMIT-DESCRIPTION Shared {
          executable = a
        }
    """)
    a, b = dag.nodes
    assert (a.inline.text.split(), a.inline.line) == (["executable", "=", "a"], 6)
    assert (b.inline.text.split(), b.folder, b.is_done) == (["executable", "=", "b", "}"], "sub", True)


def test_every_line_that_names_a_splice_reaches_its_ends(read, write):
    write("in/part.dag", "JOB X x.sub DIR deep\nINCLUDE more.dag\nPARENT X CHILD Y\nCATEGORY X own\nMAXJOBS own 5\n")
    write("in/more.dag", "JOB Y y.sub\nCATEGORY Y +all\nMAXJOBS +all 1\n")
    dag = read("""
        JOB A a.sub
        JOB B a.sub
        JOB C a.sub
        MAXJOBS +all 2
        SPLICE S part.dag DIR in
        PARENT A CHILD S
        PARENT B CHILD S
        PARENT S CHILD C
    """)
    assert edges(dag) == {("A", "S+X"), ("B", "S+X"), ("S+X", "S+Y"), ("S+Y", "C")}
    assert (dag.named["S+X"].folder, dag.named["S+X"].category) == ("in/deep", "S+own")
    assert dag.category_limits == {"S+own": 5, "+all": 2}


def test_an_empty_splice_still_orders_its_parents_before_its_children(read, write):
    write("none.dag", "")
    dag = read("JOB A a.sub\nJOB B a.sub\nSPLICE S none.dag\nPARENT A CHILD S\nPARENT S CHILD B\n")
    assert dag.named["A"].children[0].children == [dag.named["B"]]


def test_dags_that_run_together_keep_their_names_and_folders_apart(write):
    files = [write(f"{folder}/x.dag", "JOB A a.sub\n") for folder in ("one", "two")]
    dag = read_dag(files, Reading(uses_dag_folder=True))
    assert [(node.name, node.folder) for node in dag.nodes] == [("0.A", "one"), ("1.A", "two")]


def test_a_thousand_parents_of_a_thousand_children_need_two_thousand_edges(read):
    parents, children = ([f"{side}{number}" for number in range(1000)] for side in "pc")
    jobs = "".join(f"JOB {name} a.sub\n" for name in parents + children)
    figures = statistics(read(f"{jobs}PARENT {' '.join(parents)} CHILD {' '.join(children)}\n"))
    assert (figures["NumArcs"], figures["WidthByDepth"]) == (2000, [1000, 1, 1000])


def test_a_chain_may_be_deeper_than_the_stack(read):
    dag = read("".join(f"JOB n{n} a.sub\nPARENT n{n} CHILD n{n + 1}\n" for n in range(3000)) + "JOB n3000 a.sub")
    assert (errors_of(dag), statistics(dag)["GraphHeight"]) == ([], 3001)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('VARS Alpha x="open', "no ending quote"),
        ('VARS Alpha x="a" y', "missing operator"),
        ("VARS Alpha x=\u201ctwo words\u201d", "straight quotes"),
        ('VARS Alpha queue_name="a"', "can not begin with 'queue'"),
        ("PARENT Alpha CHILD Alpah", "Did you mean Alpha?"),
        ("PARENT Alpha,Beta CHILD Beta", "not commas"),
        ("PARENT Alpha Beta", "Write: PARENT NODE... CHILD NODE..."),
        ("RETRY beta 1", "Did you mean Beta?"),
        ("RETRY Beta many", "Invalid max retry value 'many'"),
        ("JOB Alpha b.sub", "the first is at top.dag, line 1"),
        ("JOB C c.sub # why", "A comment needs a line of its own"),
        ("PARENT Alpha CHILD Bet # why", "A comment needs a line of its own"),
        ("JOB C {", "closing token: }"),
        ("PARNET Alpha CHILD Beta", "Did you mean PARENT?"),
        ("INCLUDE top.dag", "leads back to itself"),
        ("SPLICE S none.dag", "does not exist"),
        ("SAVE_POINT_FILE Gamma", "no node Gamma"),
        ("SET_JOB_ATTR Project = two words", "not an expression"),
        ("CONNECT A B", "does not support CONNECT"),
        ("PARENT Beta CHILD Beta", "cycle: Beta -> Beta."),
    ],
)
def test_a_mistake_has_its_line_and_a_remedy(read, line, said):
    (error,) = errors_of(read(f"JOB Alpha a.sub\nJOB Beta a.sub\n{line}\n"))
    assert (error.file, error.line) == ("top.dag", 3)
    assert said in str(error)


def test_a_cycle_is_shown_without_the_nodes_around_it_at_the_line_that_closes_it(read):
    jobs = "".join(f"JOB {name} a.sub\n" for name in "ZABCXY")
    (error,) = errors_of(read(f"{jobs}PARENT X A CHILD B Y\nPARENT B CHILD C\nPARENT C CHILD A Z\nPARENT X CHILD Y\n"))
    assert (error.line, error.problem) == (9, "These nodes form a cycle: A -> B -> C -> A.")


@pytest.mark.parametrize("seed", range(20))
def test_the_shortcuts_for_plain_lines_change_nothing(read, monkeypatch, seed):
    rng = random.Random(seed)
    forms = [
        "JOB {} a.sub",
        "FINAL {} 'f'",
        "PARENT {} CHILD {}",
        "parent {} child {} B",
        "RETRY {} {}",
        "PRIORITY {} 4",
    ]
    forms += ['VARS {} x="{}" y="2"', 'VARS {} Queue="1"', "RETRY {} 2 UNLESS-EXIT {}", "JOB {} {} NOOP"]
    names = [*"AABBCCDD3", "ALL_NODES", "child", "a+b"]
    text = "\n".join(rng.choice(forms).format(*rng.choices(names, k=2)) for _ in range(80))

    def meaning(dag):
        nodes = [(node.name, node.source, node.line, node.variables, node.retries, node.priority) for node in dag.nodes]
        return nodes, edges(dag), [(mistake.line, mistake.reason) for mistake in dag.mistakes]

    fast = meaning(read(text))
    monkeypatch.setattr("kuntur.dag.reader.take_plain_line", lambda *_: False)
    assert meaning(read(text)) == fast


def test_splices_that_nest_too_deep_are_refused(read, write):
    for depth in range(120):
        write(f"{depth}.dag", f"SPLICE S {depth + 1}.dag\n")
    with pytest.raises(InputError, match="100 deep"):
        read("SPLICE S 0.dag\n")
