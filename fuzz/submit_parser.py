"""Fuzz submit descriptions: `python fuzz/submit_parser.py -max_total_time=60`. Needs atheris.

A description may earn findings, but nothing else may go wrong, and every attribute of its jobs must parse. No
command is run, and no line that would read another file is kept.
"""

import sys
from itertools import count

import atheris

with atheris.instrument_imports(include=["kuntur.submit", "kuntur.config"]):
    import kuntur.submit.steps.foreign  # noqa: F401
    from kuntur.classad import ClassAd
    from kuntur.config import Config
    from kuntur.errors import InputError
    from kuntur.submit.commands import COMMANDS
    from kuntur.submit.context import Context
    from kuntur.submit.description import Description

# Each byte above 127 stands for a word, and 127 for the command that the next byte picks.
WORDS = [
    *["\nqueue ", " in ", " from ", " matching ", "table(", "files ", "[1:", "(\n", "\n)\n", "header=", "sep=", "\n+"],
    *["$(Process)", "$(Item)", "$(x)", "$INT(", "$Fn(", "$$(", "\nx = ", "\nif ", "\nendif\n", "true", "1e999", "é"],
    *[
        "grid",
        "vm",
        "java",
        "docker",
        "parallel",
        "ec2 u",
        "2G",
        "9" * 30,
        "\u201c",
        "\u00a0",
        "\u0663",
        "MY.",
        "s3://",
    ],
]
LINES = [f"\n{name.replace('*', 'x')} = " for name in COMMANDS]
CONFIG = Config.from_text("", "SUBMIT")


def check(data):
    pieces, rest = ["executable = a\n"], iter(data)
    for byte in rest:
        if byte == 127:
            pieces.append(LINES[next(rest, 0) % len(LINES)])
        else:
            pieces.append(chr(byte) if byte < 128 else WORDS[(byte - 128) % len(WORDS)])
    text = "".join(pieces).replace("/", "_").replace("s3:__", "s3://").replace("..", "_")
    if "include" in text.lower():
        return
    context = Context(
        CONFIG, "ada", "/nonexistent", {"A": "b"}, 0, count(1).__next__, False, dry_run=True, only_judges=True
    )
    try:
        for plan in Description.from_text(text).clusters(context):
            for ad in (plan.ad, *plan.procs):
                ClassAd.from_wire(ad).to_text().encode()
    except InputError:
        return


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
