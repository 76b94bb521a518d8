"""Carries a keeper's records through the exec that replaces it with another version. Its jobs stay its children.

A change that the last version's records do not fit needs a new `_HANDOVER_FORMAT` in the worker's keeper_link.py.
"""

import marshal
import os

from kuntur.keeper import kernel
from kuntur.keeper.attempts import Record
from kuntur.keeper.cgroups import CgroupV1, CgroupV2
from kuntur.keeper.enclosure import Enclosure

_VARIABLE = "KUNTUR_KEEPER_HANDOVER_1"
_KINDS: dict[str, type[Enclosure]] = {kind.__name__: kind for kind in (Enclosure, CgroupV1, CgroupV2)}


def replace_process(argv: list[str], records: list[Record], descriptors: list[int]) -> None:
    """Returns only if the exec fails."""
    saved = [
        (vars(record) | {"enclosure": vars(record.enclosure or Enclosure())}, type(record.enclosure).__name__)
        for record in records
    ]
    with open(kernel.memory_file("handover"), "w+b") as state:
        marshal.dump((descriptors, saved), state, 4)
        state.seek(0)
        passed = [state.fileno(), *descriptors, *(record.report for record in records if record.report >= 0)]
        for descriptor in passed:
            os.set_inheritable(descriptor, True)
        try:
            os.execve(argv[0], argv, {**os.environ, _VARIABLE: str(state.fileno())})
        except OSError as error:
            print(f"The keeper carries on as it is, as {argv[0]} did not start: {error}", flush=True)


def take_over() -> tuple[list[int], list[Record]] | None:
    """What the previous version of this process handed over. An attribute that it lacked keeps its default."""
    if _VARIABLE not in os.environ:
        return None
    with open(int(os.environ.pop(_VARIABLE)), "rb") as state:
        descriptors, saved = marshal.load(state)
    records = []
    for fields, kind in saved:
        record, enclosure = Record(), _KINDS[kind]() if kind in _KINDS else None
        if enclosure:
            vars(enclosure).update(fields["enclosure"])
        vars(record).update(fields, enclosure=enclosure)
        records.append(record)
    return descriptors, records
