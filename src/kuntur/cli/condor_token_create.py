"""Issue a token as HTCondor's command does."""

import os

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.config import load_config
from kuntur.durable import write_whole
from kuntur.protocol.addresses import manager_addresses
from kuntur.security.issuing import issue_recorded
from kuntur.security.wallet import save_token

COMMAND = Command(
    "condor_token_create",
    "Issue a token that may do what the ALLOW rules grant its identity. It never vouches for other users.",
    "-identity USER@DOMAIN [OPTIONS]",
    [
        Option("i|dentity", "Who its holder will be", "USER@DOMAIN"),
        Option("a|uthz", "Limit it to this permission; may be repeated", "LEVEL"),
        Option("l|ifetime", "Seconds until it expires. By default it never does", "SECONDS"),
        Option("t|oken", "Save it under this name in your tokens.d", "NAME"),
        Option("f|ile", "Save it in this file", "FILE"),
        Option("k|ey", "The signing key. A pool has one, named POOL", "NAME"),
    ],
    "condor_token_create -identity condor@example.org -authz ADVERTISE_STARTD -authz ADVERTISE_MASTER",
    ineffective="d|ebug",
)


def _create(arguments: Arguments) -> int:
    identity, name = arguments.value("identity"), arguments.value("token")
    if not identity or arguments.words:
        raise UsageError("Say who the token is for, with -identity USER@DOMAIN.")
    if arguments.value("key") not in (None, "POOL"):
        raise UsageError("A pool has one signing key, POOL. To withdraw tokens, use 'kuntur token --revoke'.")
    if name is not None and (not name or name.startswith(".") or os.sep in name):
        raise UsageError("-token takes a plain name. For a path, use -file.")
    config, lifetime = load_config(), arguments.integer("lifetime")
    levels = [word for given in arguments.every("authz") for word in given.values[0].upper().replace(",", " ").split()]
    if "authz" in arguments and not levels:
        raise UsageError("-authz needs a permission, such as READ.")
    seconds = None if lifetime is None or lifetime < 0 else lifetime
    token, _ = issue_recorded(config, identity, "", seconds, tuple(levels), manager_addresses(config)[0][0])
    if name:
        save_token(config, name, token)
    elif path := arguments.value("file"):
        write_whole(path, token + "\n", 0o600)
    else:
        print(token)
    return 0


def main() -> int:
    return COMMAND.run(_create)
