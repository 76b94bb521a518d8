"""Fuzz the DAG reader: `python fuzz/dag_parser.py -max_total_time=60`. Needs atheris.

A DAG may earn mistakes, but nothing else may go wrong, and both searches for a cycle must agree. It can name only
files of an empty temporary folder, and itself.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["kuntur.dag"]):
    from kuntur.dag.forms import FORMS
    from kuntur.dag.reader import Reading, read_dag
    from kuntur.dag.shape import cycle_finding, statistics
    from kuntur.errors import InputError

# Each byte above 127 stands for a word.
WORDS = [
    *(f"\n{keyword} " for keyword in FORMS),
    *(
        f" {word} "
        for word in [
            "A",
            "B",
            "C",
            "CHILD",
            "EXTERNAL",
            "DIR",
            "NOOP",
            "DONE",
            "ALL_NODES",
            "PRE",
            "POST",
            "DEFER",
            "DEBUG",
            "ALL",
            "1",
            "-1",
        ]
    ),
    *(f" {word} " for word in ["UNLESS-EXIT", "RETURN", "APPEND", "SET", "GET", "UPDATE", "top", "part", "{", "@=e"]),
    *["\n}", "\n@e", "\\\n", 'x="', "9" * 30, "é", "\u00a0", "\u201c", "\nJOB A a\nJOB B b\nJOB C c\n"],
]


def check(data):
    text = "".join(chr(byte) if byte < 128 else WORDS[(byte - 128) % len(WORDS)] for byte in data)
    Path("top").write_text(text.replace("/", "_").replace(".", "_"))
    try:
        dag = read_dag(["top"], Reading())
    except InputError:
        return
    assert all(mistake.remedy and mistake.line for mistake in dag.mistakes)
    assert ("IsCyclic" in statistics(dag)) == (cycle_finding(dag) is not None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("part").write_text("JOB A a\nJOB B b\nJOB C c\nPARENT A CHILD B\n")
        atheris.Setup(sys.argv, check)
        atheris.Fuzz()
