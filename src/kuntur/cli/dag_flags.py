"""The flags that condor_submit_dag passes on to condor_dagman."""

from __future__ import annotations

import re

from kuntur.cli.options import Arguments, Option, UsageError
from kuntur.dag.options import NUMBER_FLAGS, SWITCHES, VALUE_FLAGS, Options

RUN_OPTIONS = [
    Option("maxj|obs", "The most nodes with jobs in the queue", "N"),
    Option("maxi|dle", "Submit no node while this many jobs are idle", "N"),
    Option("maxpr|e", "The most PRE scripts at once", "N"),
    Option("maxpo|st", "The most POST scripts at once", "N"),
    Option("maxh|old", "The most HOLD scripts at once", "N"),
    Option("p|riority", "Add this to the priority of each node", "N"),
    Option("f|orce", "Start afresh: replace the DAG's files, and set its rescue files aside"),
    Option("au|torescue", "Whether to start from the newest rescue file", "0|1"),
    Option("dores|cuefrom", "Start from the rescue file with this number", "N"),
    Option("res|cuefile", "Start from this rescue file", "FILE"),
    Option("loa|d_save", "Start from this save-point file", "FILE"),
    Option("dorec|overy", "Go on with a run that did not finish"),
    Option("con|fig", "A config file for this DAG alone", "FILE"),
    Option("us|edagdir", "Take each DAG's paths from its own folder"),
    Option("o|utfile_dir", "The folder for the .dagman.out file", "FOLDER"),
    Option("loc|kfile", "The file that keeps a DAG from running twice at once", "FILE"),
    Option("alw|aysrunpost", "Run a POST script even if the PRE script fails"),
    Option("donta|lwaysrunpost", "Do not"),
    Option("not|ification", "The notification command of the DAG's own job", "WHEN"),
    Option("sup|press_notification", "Give each node notification = never"),
    Option("dont_|suppress_notification", "Do not"),
    Option("im|port_env", "Give the DAG's job the whole of this environment"),
    Option("inc|lude_env", "Give it these variables too", "NAME,NAME"),
    Option("insert_e|nv", "Set these variables for it", "NAME=VALUE;NAME=VALUE"),
    Option("dagm|an", "The program that runs the DAG", "PATH"),
]


def in_lower_case(argv: list[str]) -> list[str]:
    """The flags of the DAG commands ignore case."""
    return [word.lower() if re.fullmatch(r"-[A-Za-z_-]+", word) else word for word in argv]


def run_options(arguments: Arguments, dags: list[str]) -> Options:
    if not dags:
        raise UsageError("Name a DAG file, as in: condor_submit_dag diamond.dag")
    options = Options(dags)
    for flag, field in VALUE_FLAGS.items():
        name = flag.lower()
        if isinstance(getattr(options, field), list):
            setattr(options, field, arguments.values(name))
        elif name in arguments:
            setattr(options, field, _number(arguments, name) if flag in NUMBER_FLAGS else arguments.value(name))
    switches = {flag.lower(): effect for flag, effect in SWITCHES.items()}
    for given in arguments.every(*switches):
        setattr(options, *switches[given.name])
    if sum(map(bool, (options.rescue_number, options.rescue_file, options.save_file))) > 1:
        raise UsageError("Give only one of -DoRescueFrom, -RescueFile and -load_save.")
    return options


def _number(arguments: Arguments, name: str) -> int:
    number = arguments.integer(name) or 0
    if abs(number) >= 2**31 or (number < 0 and name != "priority"):
        raise UsageError(f"-{name} cannot be {number}. Give a number from 0 to {2**31 - 1}.")
    return number
