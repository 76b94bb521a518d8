"""Which attributes of a job are the queue's to set, and what a user's attributes must be like."""

import math
import re
from collections.abc import Iterable

from kuntur.classad import ParseError, parse
from kuntur.classad.wire import WireAd, WireValue
from kuntur.errors import KunturError

MAX_AD_BYTES = 3 * 2**20
LONGEST_REASON = 4000

IDENTITY = frozenset({"owner", "user", "osuser", "clusterid", "procid", "globaljobid", "qdate", "totalsubmitprocs"})
"""Set by the queue, whatever a submission says."""
BOOKKEEPING = frozenset({"remotehost", "kunturtimeline", "jobmaterializenextprocid"})
OF_A_TOKEN = frozenset(f"authtoken{part}" for part in ("subject", "issuer", "id", "scopes", "groups"))
"""Set from the token that the submitter showed, whatever a submission says."""
OF_A_PROXY = frozenset(f"x509userproxy{part}" for part in ("subject", "email", "voname", "firstfqan", "fqan"))
FIXED = (
    IDENTITY
    | BOOKKEEPING
    | {"mytype", "targettype", "jobstatus", "jobuniverse", "minhosts", "maxhosts"}
    | OF_A_TOKEN
    | OF_A_PROXY
)
"""Nobody changes these once the job is queued."""

_NAME = re.compile(r"[A-Za-z_][\w.]{0,255}", re.ASCII)


class Rejected(KunturError):
    """The queue's rules do not allow a submission or an edit."""

    def __init__(self, reason: str, code: str = "invalid") -> None:
        super().__init__(reason)
        self.code = code


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if not is_name(name):
            raise Rejected(f"{name[:80]!r} cannot name an attribute. Use letters, digits and underscores.")


def check_values(attributes: WireAd) -> None:
    for name, value in attributes.items():
        if fault := _fault_in(value):
            raise Rejected(f"The value of {name[:80]} {fault}")


def _fault_in(value: WireValue) -> str:
    if isinstance(value, str):
        return "has a NUL character in it." if "\0" in value else ""
    if not isinstance(value, tuple):
        return (
            ""
            if (-(2**63) <= value < 2**63 if isinstance(value, int) else math.isfinite(value))
            else "is out of range."
        )
    try:
        parse(value[0])
    except ParseError as error:
        return f"is not an expression: {error}"
    return ""


def is_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def sound(attributes: WireAd) -> WireAd:
    """Those that may be put in an ad, where there is nobody to refuse the others to."""
    return {name: value for name, value in attributes.items() if is_name(name) and not _fault_in(value)}


def expression_length(ads: Iterable[WireAd]) -> int:
    return sum(len(value[0]) for ad in ads for value in ad.values() if isinstance(value, tuple))


def check_size(encoded: bytes) -> bytes:
    if len(encoded) > MAX_AD_BYTES:
        raise Rejected(f"A job's ad of {len(encoded)} bytes is past the limit of {MAX_AD_BYTES}.")
    return encoded
