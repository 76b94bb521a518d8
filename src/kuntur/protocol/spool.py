"""Jobs whose files are kept at their access point, for `condor_submit -spool` and condor_transfer_data."""

from kuntur.protocol.access import Grant
from kuntur.protocol.message import Message, Request


class SpoolPass(Message):
    files_at: str
    authority: str
    """The certificate that signed the access point's, in PEM."""
    ticket: str


class RequestSpoolPass(Request[SpoolPass]):
    """Given to a job's owner or to whoever has charge of it."""

    needs = "WRITE"
    cluster: int
    proc: int


class CheckSpoolTicket(Request[Grant]):
    """Refused, as `unavailable`, once it has expired or the manager has restarted: the caller asks for another."""

    needs = "DAEMON"
    ticket: str
