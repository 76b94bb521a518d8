"""What a knob is when the site does not set it. Each table is loaded only when a look-up gets that far."""

import os
from functools import cache

from kuntur.config.knob import Knob

_FOLDER = os.path.dirname(__file__)


@cache
def knob_tables() -> dict[str, tuple[Knob, ...]]:
    """The table of each area."""
    files = sorted(os.listdir(os.path.join(_FOLDER, "knobs")))
    areas = [file.removesuffix(".py") for file in files if file.endswith(".py") and file[0].isalpha()]
    return {area: __import__(f"kuntur.config.knobs.{area}", fromlist=["KNOBS"]).KNOBS for area in areas}


@cache
def knobs() -> dict[str, Knob]:
    """The knobs that Kuntur honours, by name in lower case."""
    return {knob.name.lower(): knob for table in knob_tables().values() for knob in table}


def data_lines(name: str) -> list[str]:
    with open(os.path.join(_FOLDER, "data", name), encoding="utf-8") as file:
        return [line for line in file.read().split("\n") if line and line[0] != "#"]


def data_words(name: str) -> dict[str, str]:
    """The spelling of each word of a data file, by the word in lower case."""
    return {word.lower(): word for line in data_lines(name) for word in line.split()}


@cache
def htcondor_defaults() -> dict[str, tuple[str, str]]:
    """The spelling and the default of each knob of HTCondor's that has one, by name in lower case."""
    rows = (line.partition(" = ") for line in data_lines("htcondor-defaults.txt"))
    return {name.lower(): (name, default) for name, _, default in rows}


@cache
def htcondor_knobs_without_default() -> dict[str, str]:
    return data_words("htcondor-knobs.txt")


def is_unset_in_htcondor(key: str) -> bool:
    return key not in htcondor_defaults() and key in htcondor_knobs_without_default()


def default_of(key: str) -> str | None:
    knob = knobs().get(key)
    if knob is not None:
        return knob.default
    return htcondor_defaults().get(key, ("", None))[1]


def usual_spelling(key: str, value: str) -> str:
    """HTCondor prints a boolean that equals its default as the default is spelt, and scripts compare that text."""
    if len(value) > 5 or value.lower() not in ("true", "false"):
        return value
    default = htcondor_defaults().get(key.rpartition(".")[2], ("", ""))[1]
    return default if default.lower() == value.lower() else value
