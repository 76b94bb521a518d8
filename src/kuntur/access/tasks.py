"""What an access point asks of its helpers, beside writing event logs."""

import msgspec

from kuntur.protocol.files import Purpose
from kuntur.transfer.files import JobFiles


class ServeExchange(msgspec.Struct, tag=True):
    """All of this comes from the ad that the manager has granted, and nothing from the worker but the purpose."""

    purpose: Purpose
    files: JobFiles
    job: str
    """cluster.proc.node"""
    folder: bytes
    """The job's, in the spool. It is made when it is first needed."""
    most_bytes: int
    seal_key: bytes

    @property
    def checkpoint(self) -> bytes:
        return b"%s/checkpoint.%s" % (self.folder, self.job.rpartition(".")[2].encode())


class FreeSpool(msgspec.Struct, tag=True):
    paths: list[str]
