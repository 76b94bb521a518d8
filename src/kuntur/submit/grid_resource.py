"""The values of `grid_resource` that Kuntur can send a job to."""

from typing import NamedTuple

from kuntur.errors import KunturError

REMEDY = "Write 'batch slurm', or 'condor ACCESS_POINT POOL'."


class GridResource(NamedTuple):
    system: str
    """slurm or condor"""
    name: str = ""
    pool: str = ""

    def __str__(self) -> str:
        return "batch slurm" if self.system == "slurm" else f"condor {self.name} {self.pool}".strip()


class BadResource(KunturError):
    """Its text is one sentence, without the remedy."""


def parse_resource(text: str) -> GridResource:
    words = text.split()
    if not words:
        raise BadResource("No GridResource says where the job is to run.")
    kind = " ".join(words[: 2 if words[0].lower() == "batch" else 1]).lower()
    if kind == "condor":
        if len(words) != 3 or any(word.startswith("-") for word in words):
            raise BadResource("The grid type condor needs the name of an access point, and then its pool.")
        return GridResource("condor", *words[1:])
    if kind != "batch slurm":
        raise BadResource(f"Kuntur cannot send a job to the grid type {kind[:40]!r}.")
    if len(words) > 2:
        raise BadResource("Kuntur reaches Slurm through the access point's own commands, and not over ssh.")
    return GridResource("slurm")
