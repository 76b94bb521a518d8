"""What an access point's flocking daemon and another pool's manager say, beyond `away.py`, which it relays."""

from kuntur.protocol.message import Message


class HomeHello(Message):
    """It is answered with `GuestsHere`, and then with the reports of each attempt that is listed there."""

    access_point: str
    pool: str
    authority: str
    """The certificates by which a worker checks the access point: DER, in base64."""


class GuestsHere(Message):
    instance: str
    """Random, and kept in the store."""
    attempts: list[int]
    sent_at: float
