"""What a worker asks of its helpers."""

import os

import msgspec

from kuntur.transfer.files import JobFiles
from kuntur.transfer.records import Fault

_NOT_OUTPUT = frozenset({b".job.ad", b".machine.ad", b".chirp.config", b".update.ad"})
_MOUNTED = (b"tmp", b"var")


def is_workers_own(entry: os.DirEntry[bytes]) -> bool:
    """Whether something at the top of a sandbox is the worker's and not the job's."""
    name = entry.name
    return name in _NOT_OUTPUT or name.startswith(b"_condor_") or (name in _MOUNTED and entry.is_dir())


class Plugin(msgspec.Struct, frozen=True):
    path: str
    """Empty for a scheme that is built in."""
    takes_many: bool = True


class Site(msgspec.Struct):
    """What the worker's config says."""

    plugins: dict[str, Plugin]
    plugin_seconds: int
    cache_bytes: int


class Manifest(msgspec.Struct):
    """What the inputs were when the job began. The worker stores it with the attempt."""

    version: int
    bytes_received: int = 0
    stamps: dict[bytes, tuple[int, int, int]] = {}
    """The inode, size and modification time of each file at the top of the sandbox."""


MANIFEST_VERSION = 1


class _SandboxTask(msgspec.Struct, tag=True):
    scratch: bytes
    files: JobFiles


class FetchInputs(_SandboxTask):
    site: Site
    origin: str
    """The access point and the owner. A cached input serves only the same origin."""


class FetchCredentials(_SandboxTask):
    pass


class SendOutputs(_SandboxTask):
    site: Site
    manifest: Manifest
    only_streams: bool


class SendCheckpoint(_SandboxTask):
    manifest: Manifest
    is_eviction: bool
    keeps_streams: bool


class SendStreams(_SandboxTask):
    offsets: dict[bytes, int]


class Tail(msgspec.Struct, tag=True):
    paths: list[bytes]
    offsets: list[int]
    most_bytes: int


Task = FetchInputs | FetchCredentials | SendOutputs | SendCheckpoint | SendStreams | Tail


class Moved(msgspec.Struct, omit_defaults=True):
    size: int = 0
    fault: Fault | None = None
    manifest: Manifest | None = None
    offsets: dict[bytes, int] = {}
