"""HTCondor's transfer-plugin protocol."""

import errno
import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from kuntur.classad import ClassAd, ParseError, parse_ads, quote
from kuntur.exit_status import ending_in_words
from kuntur.transfer import wire
from kuntur.transfer.delivery import create
from kuntur.transfer.files import JobFiles, last_name, shown
from kuntur.transfer.records import Fault
from kuntur.transfer.sending import open_regular
from kuntur.transfer.strays import end_children
from kuntur.transfer.tasks import Plugin
from kuntur.transfer.wire import Wire

BUILT_IN = dict.fromkeys(("file", "http", "https"), Plugin(""))

_PROBE_SECONDS = 20
_MOST_REPORT_BYTES = 2**26
_MOST_REASON = 500
_INHERITED = ("PATH", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "X509_CERT_DIR")
_log = logging.getLogger(__name__)


def find_plugins(paths: list[str]) -> dict[str, Plugin]:
    """Ask each program which schemes it serves. One that does not answer is left out, with a warning."""
    plugins = dict(BUILT_IN)
    for path in paths:
        try:
            said = subprocess.run(
                [path, "-classad"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS, check=True
            )
            ad = next(parse_ads(said.stdout.decode(errors="replace")), ClassAd())
        except (OSError, subprocess.SubprocessError, ParseError) as error:
            _log.warning("FILETRANSFER_PLUGINS names %s, which cannot be used: %s", path, error)
            continue
        schemes = ad.string("SupportedMethods").lower().replace(",", " ").split()
        if not schemes:
            _log.warning("FILETRANSFER_PLUGINS names %s, whose -classad gives no SupportedMethods.", path)
        plugins |= dict.fromkeys(schemes, Plugin(path, ad.boolean("MultipleFileSupport")))
    return plugins


def run_plugin(
    plugin: Plugin,
    pairs: list[tuple[bytes, bytes]],
    scratch: bytes,
    files: JobFiles,
    seconds: int,
    line: Wire,
    is_upload: bool,
) -> Fault | None:
    run = _Run(plugin.path, scratch, files, seconds, line)
    try:
        with _running.plugin():
            if plugin.takes_many:
                return run.many(pairs, is_upload)
            return next(filter(None, (run.one(url, path, is_upload) for url, path in pairs)), None)
    except OSError as error:
        return Fault(f"the plugin {run.name} could not move {shown(pairs[0][0])}: {error.strerror}", error.errno or 0)


class _Running:
    """Counts this helper's plugins. When the last has ended, any child that is left is a stray."""

    def __init__(self) -> None:
        self._count = 0
        self._lock = threading.Lock()

    @contextmanager
    def plugin(self) -> Iterator[None]:
        with self._lock:
            self._count += 1
        try:
            yield
        finally:
            with self._lock:
                self._count -= 1
                if not self._count:
                    end_children()


_running = _Running()


class _Run:
    def __init__(self, program: str, scratch: bytes, files: JobFiles, seconds: int, line: Wire) -> None:
        self.name = shown(os.fsencode(os.path.basename(program)))
        self._program = program
        self._scratch = os.fsdecode(scratch)
        self._seconds = seconds
        self._line = line
        self._environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        named = {"_CONDOR_JOB_AD": b".job.ad", "_CONDOR_MACHINE_AD": b".machine.ad"} | files.credentials
        self._environment |= {name: self._path(os.fsdecode(last_name(path))) for name, path in named.items()}
        self._environment["_CONDOR_SCRATCH_DIR"] = self._scratch

    def one(self, url: bytes, path: bytes, is_upload: bool) -> Fault | None:
        status = self._call([os.fsdecode(word) for word in ((path, url) if is_upload else (url, path))])
        return self._failure(url, status, "") if status else None

    def many(self, pairs: list[tuple[bytes, bytes]], is_upload: bool) -> Fault | None:
        orders, report = self._path("_condor_plugin.in"), self._path("_condor_plugin.out")
        with _fresh(orders) as file, _fresh(report):
            for url, path in pairs:
                ad = f"[ Url = {_quoted(url)}; LocalFileName = {_quoted(path)} ]\n"
                file.write(os.fsencode(ad))
        status = self._call(["-infile", orders, "-outfile", report, *["-upload"] * is_upload])
        try:
            results = list(parse_ads(_read(report, _MOST_REPORT_BYTES)))
        except ParseError as error:
            return self._failure(pairs[0][0], status, f"its report is not made of ads: {error}")
        for result in results:
            if result.get("TransferSuccess") is not True:
                url = str(result.get("TransferUrl") or "").encode(errors="replace") or pairs[0][0]
                return self._failure(url, status, str(result.get("TransferError") or ""))
        if status or len(results) < len(pairs):
            unreported = pairs[min(len(results), len(pairs) - 1)][0]
            return self._failure(unreported, status, "" if status else "it gave no result for that file")
        return None

    def _call(self, arguments: list[str]) -> int:
        deadline = time.monotonic() + self._seconds
        with _fresh(self._path("_condor_plugin.log")) as said:
            process = subprocess.Popen(
                [self._program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                cwd=self._scratch,
                env=self._environment,
                start_new_session=True,
            )
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.5)
                self._line.send(wire.PULSE)
            raise OSError(errno.ETIME, f"It ran for more than {self._seconds} s (MAX_FILE_TRANSFER_PLUGIN_LIFETIME)")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _failure(self, url: bytes, status: int, detail: str) -> Fault:
        """The subcode is the plugin's wait status, as in HTCondor."""
        detail = detail or _read(self._path("_condor_plugin.log"), _MOST_REASON).strip() or "it gave no reason"
        ending = ending_in_words(status)
        reason = f"the plugin {self.name} {ending} and did not move {shown(url)}: {detail[:_MOST_REASON]}"
        return Fault(reason, -status if status < 0 else status << 8)

    def _path(self, name: str) -> str:
        return os.path.join(self._scratch, name)


def _quoted(name: bytes) -> str:
    return quote(os.fsdecode(name))


def _fresh(path: str) -> BinaryIO:
    """The job may have left a pipe under this name, which would block."""
    return open(create(os.fsencode(path), 0o600), "wb")


def _read(path: str, most_bytes: int) -> str:
    with open(open_regular(os.fsencode(path))[0], "rb") as file:
        return file.read(most_bytes).decode(errors="replace")
