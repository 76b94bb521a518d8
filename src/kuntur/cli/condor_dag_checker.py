"""condor_dag_checker: find the mistakes in DAG files, and measure their shape."""

from __future__ import annotations

import json
import sys

from kuntur.classad import quote
from kuntur.cli.dag_flags import in_lower_case
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.terminal import harmless
from kuntur.config import load_config
from kuntur.dag.model import Dag, Mistake
from kuntur.dag.reader import Reading, read_dag
from kuntur.dag.shape import Figures, cycle_finding, statistics
from kuntur.errors import InputError

COMMAND = Command(
    "condor_dag_checker",
    "Find the mistakes in DAG files. Exits 1 if there is one, and 2 if the command line is wrong.",
    "[options] DAG_FILE...",
    [
        Option("json", "Print the mistakes and the shape of each DAG as JSON"),
        Option("stat|istics", "Print the shape of each DAG"),
        Option("use|dagdir", "Take each DAG's paths from its own folder"),
        Option("allow|illegalchars", "Let a node's name have a +"),
        Option("nojoin|nodes", "Count an edge from each parent of a line to each child"),
        Option("join|nodes", "Count a join between many parents and many children; the default"),
    ],
    "condor_dag_checker -statistics diamond.dag",
)
_WRONG_USE = 2


def main() -> int:
    try:
        argv = in_lower_case(sys.argv[1:])
        _check_use(COMMAND.parse(argv))
    except UsageError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return _WRONG_USE
    return COMMAND.run(_action, argv)


def _check_use(arguments: Arguments) -> None:
    if not arguments.words and "help" not in arguments:
        raise UsageError("Name a DAG file, as in: condor_dag_checker diamond.dag")
    if "json" in arguments and "statistics" in arguments:
        raise UsageError("Give -json or -statistics, not both.")


def _action(arguments: Arguments) -> int:
    allows_any_name = load_config("DAGMAN").boolean("DAGMAN_ALLOW_ANY_NODE_NAME_CHARACTERS")
    reading = Reading(
        uses_dag_folder="usedagdir" in arguments,
        allows_any_name=allows_any_name or "allowillegalchars" in arguments,
        uses_joins=arguments.last("joinnodes", "nojoinnodes") != "nojoinnodes",
        as_checker="json" in arguments or "statistics" in arguments,
    )
    reports, has_failed = [], False
    for file in arguments.words:
        dag = _read(file, reading)
        figures = statistics(dag)
        has_failed |= bool(dag.mistakes) or "IsCyclic" in figures
        if "json" in arguments:
            reports.append(json.dumps({"DagFile": file, **figures, **_errors(dag)}, indent=2))
        elif "statistics" in arguments:
            _print_figures(file, figures)
        else:
            _print_mistakes(file, dag, figures)
        _advise(dag)
    if reports:
        print("[", ",\n".join(reports), "]", sep="\n")
    return int(has_failed)


def _read(file: str, reading: Reading) -> Dag:
    try:
        return read_dag([file], reading)
    except InputError as error:
        dag, found = Dag(), error.finding
        dag.mistakes.append(Mistake(found.file, found.line, "", found.problem.rstrip("."), found.remedy))
        return dag


def _errors(dag: Dag) -> dict[str, object]:
    errors = [
        {"Reason": each.reason, "SourceFile": each.file, "SourceLine": each.line}
        | ({"DagCommand": each.keyword} if each.keyword else {})
        for each in dag.mistakes
    ]
    return {"NumErrors": len(errors), "Errors": errors} if errors else {}


def _print_figures(file: str, figures: Figures) -> None:
    print(f"=== {file} statistics ===")
    for name, value in sorted(figures.items()):
        if isinstance(value, list):
            print(f"{name} = {{ {','.join(map(str, value))} }}")
        else:
            print(f"{name} = {quote(value) if isinstance(value, str) else str(value).lower()}")
    print()


def _print_mistakes(file: str, dag: Dag, figures: Figures) -> None:
    lines = [
        f"{each.file}:{each.line} {f'Failed to parse {each.keyword} command: ' * bool(each.keyword)}{each.reason}"
        for each in dag.mistakes
    ]
    if "IsCyclic" in figures:
        lines.append(f"{file}:0 Cycle detected: {figures['DetectedCycle']}")
    if lines:
        print(f"Detected {len(lines)} issue{'s' * (len(lines) > 1)} in {file}:")
        print(*(f"\t* {harmless(line)}" for line in lines), "", sep="\n")


def _advise(dag: Dag) -> None:
    sys.stdout.flush()
    for finding in filter(None, (*dag.mistakes, cycle_finding(dag), *dag.objections, *dag.warnings)):
        print(harmless(str(finding)), file=sys.stderr)
