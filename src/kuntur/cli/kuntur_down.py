"""Stop a personal pool."""

from kuntur.cli.administering import MODE_OPTIONS, mode_of
from kuntur.cli.options import Arguments, Command, UsageError
from kuntur.client.personal import running_master, shut_down
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.protocol.admin import Switch

COMMAND = Command(
    "kuntur down",
    "Stop your personal pool. The queue is kept, and interrupted jobs run again when it is next up.",
    "[--peaceful | --fast]",
    MODE_OPTIONS,
    "kuntur down --peaceful",
)


def _down(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError("kuntur down takes no arguments. To remove jobs, use condor_rm.")
    config = load_config()
    facts = running_master(config)
    if facts is None:
        print("The pool is not running.")
        return 0
    if facts.is_shared:
        raise KunturError("This pool is shared. Its administrator stops it with systemctl, or 'condor_off -master'.")
    shut_down(config, facts, Switch("off", ["MASTER"], mode_of(arguments)))
    print("The pool is down.")
    return 0


def main() -> int:
    return COMMAND.run(_down)
