"""kuntur mpirun: as a job's executable, start an MPI program across the job's slots."""

import os
import shutil

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.errors import KunturError

COMMAND = Command(
    "kuntur mpirun",
    "As a job's executable, start an Open MPI or MPICH program across the job's slots.",
    "[OPTIONS] PROGRAM [ARGUMENTS...]",
    [
        Option("ranks-per-node", "Start this many ranks in the node's slot; by default, one for each core", "N"),
        Option("mpi", "openmpi or mpich; by default, the one that the program is linked to", "NAME"),
    ],
    "kuntur mpirun --ranks-per-node 1 ./allreduce",
    words_end_flags=True,
)


def main() -> int:
    return COMMAND.run(_action)


def _action(arguments: Arguments) -> int:
    from kuntur.cli.mpi.conductor import Conductor
    from kuntur.cli.mpi.launchers import FLAVOURS, find_launcher
    from kuntur.cli.mpi.node import Node

    ranks, flavour = arguments.integer("ranks-per-node"), arguments.value("mpi")
    if not arguments.words:
        raise UsageError("Name a program, as in: kuntur mpirun ./allreduce")
    if ranks is not None and ranks < 1:
        raise UsageError("--ranks-per-node needs at least 1.")
    if flavour not in (None, *FLAVOURS):
        raise UsageError(f"--mpi takes {' or '.join(FLAVOURS)}, not {flavour!r}.")
    node, program = Node(), _program(arguments.words[0])
    hello = node.prepare([program, *arguments.words[1:]], ranks)
    return node.follow(hello) if node.number else Conductor(node, hello).run(find_launcher(program, flavour))


def _program(name: str) -> str:
    path = shutil.which(os.path.abspath(name)) or shutil.which(name)
    if path is None:
        problem = "may not be executed" if os.path.exists(name) else "is not here. Name it in transfer_input_files"
        raise KunturError(f"The program {name} {problem}.")
    return path
