"""Set priority factors from a file of multipliers."""

import math
import re

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import POOL, open_session
from kuntur.config import load_config
from kuntur.config.text import read_text
from kuntur.errors import InputError
from kuntur.protocol.sharing import ApplyMultipliers, PreviewMultipliers

COMMAND = Command(
    "kuntur priorities",
    "Set priority factors from a file of users or groups, each with a multiplier of DEFAULT_PRIO_FACTOR. "
    "Several files multiply, as a campus's common one and a pool's own.",
    "apply [OPTIONS] FILE...",
    [
        Option("d|ry-run", "Show the changes, and make none"),
        Option("prune", "Also clear the factor of everyone who is not in the file"),
        POOL,
    ],
    "kuntur priorities apply --dry-run priorities.txt",
)
_LINE = re.compile(r"(?P<name>[^\s=,:]+)\s*[\s=,:]\s*(?P<multiplier>[0-9.]+(?:[eE][-+]?[0-9]+)?)")
_FORM = "Write a user or a group and a number above 0, as in 'ana 0.5'."


def read_multipliers(path: str) -> dict[str, float]:
    multipliers: dict[str, float] = {}
    lines: dict[str, int] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        found = _LINE.fullmatch(text)
        if not found or not 0 < _number(found["multiplier"]) < math.inf:
            raise InputError(path, number, f"{text[:80]!r} is not a name and a multiplier.", _FORM)
        if (name := found["name"]) in lines:
            raise InputError(path, number, f"{name} is on line {lines[name]} too.", "Keep one of the lines.")
        multipliers[name], lines[name] = float(found["multiplier"]), number
    if not multipliers:
        raise InputError(path, 0, "It names nobody.", _FORM)
    return multipliers


def _product(paths: list[str]) -> dict[str, float]:
    product: dict[str, float] = {}
    for path in paths:
        for name, multiplier in read_multipliers(path).items():
            product[name] = product.get(name, 1.0) * multiplier
    return product


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0.0


def _apply(arguments: Arguments) -> int:
    if len(arguments.words) < 2 or arguments.words[0] != "apply":
        raise UsageError("Run it as 'kuntur priorities apply FILE...'.")
    kind = PreviewMultipliers if "dry-run" in arguments else ApplyMultipliers
    request = kind(_product(arguments.words[1:]), "prune" in arguments)
    reply = open_session(load_config(), arguments).call(request)
    for name, before, after in reply.changes:
        print(f"{name}: {_factor(before)} -> {_factor(after)}")
    count = f"{len(reply.changes)} factor{'s' * (len(reply.changes) != 1)}"
    print(f"{count} {'would change' if 'dry-run' in arguments else 'changed'}. The default is {reply.default:g}.")
    return 0


def _factor(factor: float | None) -> str:
    return "unset" if factor is None else f"{factor:g}"


def main() -> int:
    return COMMAND.run(_apply)
