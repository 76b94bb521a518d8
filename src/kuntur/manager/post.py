"""The outbox's committed parcels, on their way to access points."""

import asyncio
from collections.abc import Iterable

from kuntur.protocol.access import Deliver
from kuntur.protocol.link import Link
from kuntur.queue.outbox import AnyParcel


class Post:
    def __init__(self) -> None:
        self.links: dict[str, Link] = {}
        self.pending: dict[int, AnyParcel] = {}
        self._troubles: dict[int, str] = {}
        self._news = asyncio.Event()

    def start_over(self, parcels: list[AnyParcel]) -> None:
        self.pending, self._troubles = {parcel.serial: parcel for parcel in parcels}, {}
        for name, link in self.links.items():
            self.connect(name, link)

    def connect(self, name: str, link: Link) -> None:
        self.links[name] = link
        self._send(parcel for parcel in self.pending.values() if parcel.access_point == name)

    def add(self, parcels: list[AnyParcel]) -> None:
        self.pending |= {parcel.serial: parcel for parcel in parcels}
        self._send(parcels)

    def _send(self, parcels: Iterable[AnyParcel]) -> None:
        for parcel in parcels:
            if link := self.links.get(parcel.access_point):
                link.send_lazily(Deliver([parcel]))

    def delivered(self, access_point: str, serials: list[int]) -> list[int]:
        """Forget these parcels, and return the serials of those that were this access point's to deliver."""
        own = [serial for serial in dict.fromkeys(serials) if self.parcel(access_point, serial)]
        for serial in own:
            del self.pending[serial]
            self._troubles.pop(serial, None)
        self._announce()
        return own

    def parcel(self, access_point: str, serial: int) -> AnyParcel | None:
        parcel = self.pending.get(serial)
        return parcel if parcel and parcel.access_point == access_point else None

    def failed(self, serial: int, reason: str) -> None:
        self._troubles[serial] = reason
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def written(self, serials: Iterable[int], patience: float) -> list[str]:
        """Wait until these committed parcels are in their logs. Returns warnings about those that are not."""
        troubles = []
        try:
            async with asyncio.timeout(patience):
                for serial in serials:
                    while serial in self.pending and serial not in self._troubles:
                        await self._news.wait()
                    if serial in self._troubles:
                        troubles.append(self._troubles[serial])
        except TimeoutError:
            troubles.append("The job's log is slow to take its events. They are kept, and will be written.")
        return list(dict.fromkeys(troubles))

    def owed_to(self, owner: str) -> list[int]:
        return [serial for serial, parcel in self.pending.items() if parcel.owner == owner]
