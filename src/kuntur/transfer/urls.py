"""Moving files that URLs name: http, https and file by the helper itself, and other schemes by plugins."""

import base64
import encodings.idna  # noqa: F401  # Loaded now, as a helper may be unable to later.
import errno
import http.client
import os
import stat
import time
import urllib.error
import urllib.request
from typing import IO
from urllib.parse import quote, unquote_to_bytes, urlsplit

from kuntur.transfer import wire
from kuntur.transfer.delivery import create
from kuntur.transfer.files import JobFiles, is_plain, last_name, scheme_of, shown
from kuntur.transfer.plugins import run_plugin
from kuntur.transfer.records import Fault
from kuntur.transfer.sending import open_regular
from kuntur.transfer.tasks import Moved, Plugin, Site
from kuntur.transfer.wire import Wire

_PAUSES = (0.5, 2.0, 8.0)
_SILENCE_SECONDS = 120
_COPY_BYTES = 2**20
_URL_SIGNS = "%/:=&?~#+!$,;'@()*[]"


def move_urls(
    pairs: list[tuple[bytes, bytes]], scratch: bytes, files: JobFiles, site: Site, line: Wire, is_upload: bool
) -> Moved:
    """Each pair is a URL and a path in the sandbox. It stops at the first that fails."""
    by_plugin: dict[Plugin, list[tuple[bytes, bytes]]] = {}
    for url, path in pairs:
        scheme = scheme_of(url)
        own = files.plugins.get(scheme) if site.plugins else None
        plugin = Plugin(os.fsdecode(os.path.join(scratch, last_name(own)))) if own else site.plugins.get(scheme)
        if plugin is None:
            return Moved(fault=Fault(f"this machine has no plugin for {shown(url)} (FILETRANSFER_PLUGINS)"))
        if not is_upload and not is_plain(last_name(url)):
            return Moved(fault=Fault(f"{shown(url)} does not end in the name of a file", errno.EINVAL))
        by_plugin.setdefault(plugin, []).append((url, path))
    for plugin, group in by_plugin.items():
        if plugin.path:
            failure = run_plugin(plugin, group, scratch, files, site.plugin_seconds, line, is_upload)
        else:
            failure = next(filter(None, (_move(url, path, line, is_upload) for url, path in group)), None)
        if failure:
            return Moved(fault=failure)
    return Moved(sum(os.path.getsize(path) for _, path in pairs if os.path.isfile(path)))


def _move(url: bytes, path: bytes, line: Wire, is_upload: bool) -> Fault | None:
    pauses = list(_PAUSES)
    while True:
        try:
            if scheme_of(url) == "file":
                _copy_file(*((path, _local(url)) if is_upload else (_local(url), path)), line)
            elif is_upload:
                _put(url, path)
            else:
                _get(url, path, line)
        except (OSError, http.client.HTTPException, ValueError) as error:
            if not (pauses and _may_pass(error)):
                return _describe(url, error, is_upload)
            time.sleep(pauses.pop(0))
            line.send(wire.PULSE)
        else:
            return None


def _may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code in (408, 429)
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    return isinstance(cause, (ConnectionError, TimeoutError, http.client.IncompleteRead))


def _describe(url: bytes, error: Exception, is_upload: bool) -> Fault:
    doing = f"{'uploading to' if is_upload else 'downloading'} {shown(url)}"
    if isinstance(error, urllib.error.HTTPError):
        return Fault(f"{doing}: the server answered {error.code} {error.reason}", error.code)
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, OSError) and cause.strerror:
        return Fault(f"{doing}: {cause.strerror}", cause.errno or 0)
    return Fault(f"{doing}: {'it was cut short' if isinstance(cause, http.client.IncompleteRead) else cause}")


def _local(url: bytes) -> bytes:
    host, _, path = url.partition(b"://")[2].partition(b"/")
    if host not in (b"", b"localhost"):
        raise ValueError("a file URL needs three slashes, as in file:///data/x")
    return b"/" + unquote_to_bytes(path)


def _copy_file(source: bytes, target: bytes, line: Wire) -> None:
    file, status = open_regular(source)
    with open(file, "rb") as content:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        _save(content, target, stat.S_IMODE(status.st_mode), line)


def _save(content: IO[bytes], path: bytes, mode: int, line: Wire) -> None:
    waiting = os.path.join(os.path.dirname(path), b".kuntur-" + os.urandom(8).hex().encode())
    file = open(create(waiting, mode), "wb")  # noqa: SIM115
    try:
        with file:
            while data := content.read(_COPY_BYTES):
                file.write(data)
                line.send(wire.PULSE)
        if missing := getattr(content, "length", None):
            raise http.client.IncompleteRead(b"", missing)
        os.rename(waiting, path)
    except BaseException:
        os.unlink(waiting)
        raise


def _get(url: bytes, path: bytes, line: Wire) -> None:
    with _open(_request(url)) as response:
        _save(response, path, 0o644, line)


def _put(url: bytes, path: bytes) -> None:
    file, status = open_regular(path)
    with open(file, "rb") as content:
        request = _request(url)
        request.method, request.data = "PUT", content
        request.add_header("Content-Length", str(status.st_size))
        request.add_header("Content-Type", "application/octet-stream")
        _open(request).close()


def _request(url: bytes) -> urllib.request.Request:
    parts = urlsplit(quote(url, safe=_URL_SIGNS))
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    if login:
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(unquote_to_bytes(login)).decode())
    return request


def _open(request: urllib.request.Request) -> IO[bytes]:
    response: IO[bytes] = urllib.request.urlopen(request, timeout=_SILENCE_SECONDS)
    return response
