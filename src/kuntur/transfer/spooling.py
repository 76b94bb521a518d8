"""A user's side of the spool. The command plays the part that the user's helper plays for any other job."""

import os
import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, repeat

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.protocol.addresses import parse_address
from kuntur.protocol.files import Exchange, Purpose
from kuntur.protocol.message import PROTOCOL_VERSION, Refusal
from kuntur.protocol.spool import RequestSpoolPass, SpoolPass
from kuntur.security import tls
from kuntur.security.claims import ACCESS_NAME
from kuntur.transfer import wire
from kuntur.transfer.delivery import Delivery, output_places, summary
from kuntur.transfer.files import SPOOLED_LOG, JobFiles, job_files, last_name
from kuntur.transfer.records import Fault, File, Record, Talk, fault, read_body
from kuntur.transfer.sending import Source, input_sources, send_file, walk
from kuntur.transfer.wire import Severed, Wire

_DIAL_SECONDS = 20
_STALL_SECONDS = 600
_PAUSES = (0.1, 0.5, 1, 2, 4, 8, 15)
_BETWEEN_EVENTS = re.compile(rb"(?<=\n\.\.\.\n)|(?<=\n</c>\n)")


class Spooler:
    """One connection serves all the jobs of an access point."""

    def __init__(self, ask: Callable[[RequestSpoolPass], SpoolPass]) -> None:
        self._ask = ask
        self._open: tuple[str, ssl.SSLSocket, Wire] | None = None

    def upload(self, ad: ClassAd) -> None:
        self._insist(ad, "spool", lambda talk: _upload(job_files(ad), talk))

    def download(self, ad: ClassAd) -> None:
        self._insist(ad, "retrieve", lambda talk: _download(ad, talk))

    def close(self) -> None:
        if self._open:
            with suppress(OSError):  # It is closed all the same.
                self._open[1].shutdown(socket.SHUT_RDWR)
            self._open[1].close()
            self._open = None

    def _insist(self, ad: ClassAd, purpose: Purpose, converse: Callable[[Talk], Fault | None]) -> None:
        cluster, proc = ad.integer("ClusterId"), ad.integer("ProcId")
        pauses = list(_PAUSES)
        while True:
            permit = self._ask(RequestSpoolPass(cluster, proc))
            try:
                line = self._line(permit)
                line.send(wire.OPEN, wire.encode(Exchange(PROTOCOL_VERSION, purpose, 0, permit.ticket)))
                failure = converse(Talk(line))
                break
            except (Severed, Refusal) as error:
                self.close()
                if not pauses or (isinstance(error, Refusal) and error.code != "unavailable"):
                    problem = f"The files of job {cluster}.{proc} were not moved, at {permit.files_at}: {error}"
                    raise KunturError(problem) from None
            time.sleep(pauses.pop(0))
        if failure:
            raise KunturError(f"Moving the files of job {cluster}.{proc} failed: {failure.reason}.")

    def _line(self, permit: SpoolPass) -> Wire:
        if self._open is None or self._open[0] != permit.files_at:
            self.close()
            context = tls.client_context()
            context.load_verify_locations(cadata=permit.authority)
            try:
                with socket.create_connection(parse_address(permit.files_at), _DIAL_SECONDS) as plain:
                    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    secured = context.wrap_socket(plain, server_hostname=ACCESS_NAME)
            except OSError as error:
                raise Severed(str(error)) from error
            secured.settimeout(_STALL_SECONDS)
            self._open = permit.files_at, secured, Wire(secured.makefile("rwb"))
        return self._open[2]


def _upload(files: JobFiles, talk: Talk) -> Fault | None:
    credentials = [walk(os.path.join(files.iwd, path), last_name(path)) for path in files.credentials.values()]
    for found, mode in chain(input_sources(files), zip(chain(*credentials), repeat(0o600))):
        if isinstance(found, Source):
            send_file(talk, found.path, found.name, mode)
        else:
            talk.put(found)
    talk.over()
    return summary([record for record in talk.listen() if isinstance(record, Fault)])


def _download(ad: ClassAd, talk: Talk) -> Fault | None:
    files, log = job_files(ad), bytearray()
    talk.over()
    with Delivery(output_places(files), f"{ad.integer('ClusterId')}.{ad.integer('ProcId')}") as delivery:
        delivery.take(_without_log(talk.listen(), log))
        delivery.commit()
    if path := ad.string("SUBMIT_UserLog").encode():
        try:
            _add_events(os.path.join(files.iwd, path), bytes(log))
        except OSError as error:
            delivery.faults.append(fault("writing to file", path, error))
    return summary(delivery.faults)


def _without_log(records: Iterator[Record], log: bytearray) -> Iterator[Record]:
    for record in records:
        if not (isinstance(record, File) and record.name == SPOOLED_LOG):
            yield record
        elif failure := read_body(record, records, log.extend):
            yield failure


def _add_events(path: bytes, text: bytes) -> None:
    """Other jobs may share the log, and this job's events may have been fetched before."""
    with open(path, "a+b") as file:
        file.seek(0)
        present = set(_BETWEEN_EVENTS.split(file.read()))
        file.write(b"".join(entry for entry in _BETWEEN_EVENTS.split(text)[:-1] if entry not in present))
