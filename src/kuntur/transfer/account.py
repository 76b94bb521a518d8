"""The local account that a helper runs as."""

import os
import pwd

import msgspec


class Account(msgspec.Struct, frozen=True):
    uid: int
    gid: int
    groups: tuple[int, ...]
    name: str


def account_of(name: str, entry: pwd.struct_passwd) -> Account:
    return Account(entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(name, entry.pw_gid)), name)
