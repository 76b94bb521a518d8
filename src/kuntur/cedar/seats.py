"""Who is connected, in memory that the gateway shares with its children, so that nobody can crowd the others out."""

import mmap

SEATS = 256
SEATS_PER_USER = 64
_FREE, _STRANGER = -1, -2


class Seats:
    """A seat holds the uid of its client, once that is known."""

    def __init__(self) -> None:
        self._holders = memoryview(mmap.mmap(-1, 8 * SEATS)).cast("q")
        for seat in range(SEATS):
            self.free(seat)

    def take(self) -> int | None:
        holders = self._holders.tolist()
        if _FREE not in holders:
            return None
        self._holders[seat := holders.index(_FREE)] = _STRANGER
        return seat

    def free(self, seat: int) -> None:
        self._holders[seat] = _FREE

    def has_stranger(self, seat: int) -> bool:
        return self._holders[seat] == _STRANGER

    def claim(self, seat: int, uid: int) -> bool:
        """Whether the user is within their share."""
        self._holders[seat] = uid
        return self._holders.tolist().count(uid) <= SEATS_PER_USER
