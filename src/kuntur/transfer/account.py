"""The local account that a helper runs as."""

import msgspec


class Account(msgspec.Struct, frozen=True):
    uid: int
    gid: int
    groups: tuple[int, ...]
    name: str
