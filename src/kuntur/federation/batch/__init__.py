"""Other batch systems, driven through their own commands. Every call blocks, so a daemon makes it in a thread."""

from kuntur.federation.batch.commands import Commands, Refused, Unreachable
from kuntur.federation.batch.htcondor import HTCondor
from kuntur.federation.batch.slurm import Slurm
from kuntur.federation.batch.system import BatchSystem, Seen, Work, take_stock

__all__ = ["BatchSystem", "Commands", "HTCondor", "Refused", "Seen", "Slurm", "Unreachable", "Work", "take_stock"]
