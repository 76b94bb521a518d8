"""Start a personal pool."""

from kuntur.cli.options import Arguments, Command, UsageError
from kuntur.client.masters import ask_master
from kuntur.client.personal import bring_up, is_users_own
from kuntur.config import load_config
from kuntur.protocol.admin import Switch

COMMAND = Command("kuntur up", "Start your personal pool, which needs no config and no root.", "", [], "kuntur up")


def _up(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError("kuntur up takes no arguments. To run a submit file, use 'kuntur run FILE'.")
    config = load_config()
    facts, was_down = bring_up(config)
    if is_users_own(config) and any(daemon.state == "off" for daemon in facts.daemons):
        ask_master(config, Switch("on"))
        bring_up(config)
        was_down = True
    print(f"The pool is {'up' if was_down else 'already up'}. Its files are in {config.path('LOCAL_DIR')}.")
    return 0


def main() -> int:
    return COMMAND.run(_up)
