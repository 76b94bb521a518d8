"""Which files a job moves, and their names at each end. Both ends work this out from the job's ad.

Names are bytes, as a file's name may be any.
"""

import os
import re

import msgspec

from kuntur.classad import ClassAd
from kuntur.job_terms import NODE_MARK

STDOUT = b"_condor_stdout"
STDERR = b"_condor_stderr"
SPOOLED_LOG = b"_condor_log"
SPOOLED_LOGS = "/dev/null/spool/"
"""With a job's id after it, a UserLog that means a log in the spool. No real path begins so."""
NULL = os.devnull.encode()

_URL = re.compile(rb"([A-Za-z][A-Za-z0-9+.-]*)://")


class JobFiles(msgspec.Struct, omit_defaults=True):
    """A name that is not absolute starts from `iwd`, but for those of outputs, which start from the sandbox."""

    iwd: bytes
    executable: bytes = b""
    """Empty if it does not travel."""
    inputs: list[bytes] = []
    """Each is a file, a folder, a folder's contents if it ends in a slash, or a URL."""
    flat_inputs: list[bytes] = []
    """Standard input and the job's plugins, which arrive under their last names whatever `preserves_paths` is."""
    credentials: dict[str, bytes] = {}
    """By the environment variable that names each."""
    plugins: dict[str, bytes] = {}
    """The job's own, by scheme."""
    outputs: list[bytes] | None = None
    """With None, the files at the top of the sandbox that are new or changed."""
    streams: dict[bytes, bytes] = {}
    """Where STDOUT and STDERR go, if they come back."""
    streamed: list[bytes] = []
    """Those of `streams` that come back while the job runs."""
    remaps: dict[bytes, bytes] = {}
    output_directory: bytes = b""
    """Stands in for `iwd` when output is put in place."""
    destination: bytes = b""
    """A URL under which all output goes."""
    preserves_paths: bool = False
    checkpoint: list[bytes] | None = None
    has_checkpoints: bool = False

    def arrival_name(self, entry: bytes) -> bytes:
        """What an entry of a list is called at the other end; empty if its contents are spilled there."""
        if scheme_of(entry):
            return last_name(entry)
        if self.preserves_paths and is_plain(path := os.path.normpath(entry)):
            return path
        name = os.path.basename(entry)
        return b"" if name in (b".", b"..") else name

    def remapped(self, name: bytes) -> bytes:
        """Where an output goes: a URL, or a path that starts from `iwd`."""
        if name in self.streams:
            place = self.remaps.get(name) or self.remaps.get(self.streams[name]) or self.streams[name]
            if self.destination and not scheme_of(place):
                place = os.path.basename(place)
        else:
            key = next((key for key in prefixes(name) if key in self.remaps), None)
            place = name if key is None else self.remaps[key] + name[len(key) :]
        if self.destination and not scheme_of(place):
            return self.destination.rstrip(b"/") + b"/" + place.lstrip(b"/")
        return place


def job_files(ad: ClassAd, node: int = 0, uses_transfer: bool = True) -> JobFiles:
    def text(name: str) -> bytes:
        return with_node(ad.string(name), node).encode()

    files = JobFiles(text("Iwd"))
    for variable, attribute in (("X509_USER_PROXY", "x509userproxy"), ("BEARER_TOKEN_FILE", "ScitokensFile")):
        if attribute in ad and text(attribute):
            files.credentials[variable] = text(attribute)
    if not uses_transfer:
        return files
    files.executable = text("Cmd") if ad.boolean("TransferExecutable", True) else b""
    files.inputs = _listed(text("TransferInput")) + _listed(text("PublicInputFiles"))
    for plugin in filter(bytes.strip, text("TransferPlugins").split(b";")):
        schemes, _, path = plugin.partition(b"=")
        files.plugins |= dict.fromkeys(schemes.decode().lower().replace(",", " ").split(), path.strip())
    files.flat_inputs = list(dict.fromkeys(files.plugins.values()))
    if ad.boolean("TransferIn", True) and (stdin := text("In")) not in (b"", NULL):
        files.flat_inputs.append(stdin)
    for name, attribute in ((STDOUT, "Out"), (STDERR, "Err")):
        path = text(attribute)
        if path not in (b"", NULL, *files.streams.values()) and ad.boolean(f"Transfer{attribute}", True):
            files.streams[name] = path
            files.streamed += [name] if ad.boolean(f"Stream{attribute}") else []
    files.outputs = _listed(text("TransferOutput")) if "TransferOutput" in ad else None
    files.remaps = _remaps(text("TransferOutputRemaps"))
    files.output_directory = text("OutputDirectory")
    files.destination = text("OutputDestination")
    files.preserves_paths = ad.boolean("PreserveRelativePaths")
    files.checkpoint = _listed(text("TransferCheckpoint")) if "TransferCheckpoint" in ad else None
    files.has_checkpoints = _may_checkpoint(ad)
    return files


def _may_checkpoint(ad: ClassAd) -> bool:
    is_self_checkpointing = "SuccessCheckpointExitCode" in ad or ad.boolean("WantFTOnCheckpoint")
    return is_self_checkpointing or ad.string("WhenToTransferOutput").upper() == "ON_EXIT_OR_EVICT"


def with_node(text: str, node: int) -> str:
    return text.replace(NODE_MARK, str(node))


def _listed(text: bytes) -> list[bytes]:
    return list(dict.fromkeys(filter(None, map(bytes.strip, text.split(b","))))) if text else []


def _remaps(text: bytes) -> dict[bytes, bytes]:
    halves = (re.split(rb"(?<!\\)=", entry, maxsplit=1) for entry in re.split(rb"(?<!\\);", text))
    pairs = ([re.sub(rb"\\([;=])", rb"\1", side).strip() for side in pair] for pair in halves if len(pair) == 2)
    return {os.path.normpath(name): place for name, place in pairs if name and place}


def scheme_of(name: bytes) -> str:
    """Empty for what is no URL."""
    found = _URL.match(name)
    return found[1].decode().lower() if found else ""


def last_name(source: bytes) -> bytes:
    return os.path.basename(source.partition(b"?")[0] if scheme_of(source) else source)


def is_plain(name: bytes) -> bool:
    """Whether a name stays beneath the folder that it starts from."""
    return b"\0" not in name and not {b"", b".", b".."} & set(name.split(b"/"))


def prefixes(name: bytes) -> list[bytes]:
    """`a/b/c`, `a/b`, `a`."""
    parts = name.split(b"/")
    return [b"/".join(parts[:count]) for count in range(len(parts), 0, -1)]


def shown(name: bytes) -> str:
    """A name for a message. A URL loses its password and its query, which may be secrets."""
    if scheme_of(name):
        name = re.sub(rb"//[^/]*@", b"//", name.partition(b"?")[0], count=1)
    text = name.decode(errors="backslashreplace")
    return text if text.isprintable() else repr(text)[1:-1]
