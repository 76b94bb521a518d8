"""kuntur completion"""

import importlib
import os

from kuntur.cli.kuntur import subcommands
from kuntur.cli.options import Arguments, Command, UsageError

COMMAND = Command(
    "kuntur completion",
    "Print a script that completes the commands and their options, in bash or zsh.",
    "bash | zsh",
    [],
    'eval "$(kuntur completion bash)"',
)

_SCRIPT = """_kuntur() {{
    local command=${{COMP_WORDS[0]##*/}} word=${{COMP_WORDS[COMP_CWORD]}} choices=
    if [ "$command" = kuntur ] && [ "$COMP_CWORD" = 1 ]; then
        choices="{subcommands}"
    elif [ "${{word#-}}" != "$word" ]; then
        [ "$command" = kuntur ] && command=kuntur_${{COMP_WORDS[1]}}
        case $command in
{cases}
        esac
    fi
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _kuntur kuntur {commands}"""


def _flags(module: str) -> str:
    command: Command = importlib.import_module(f"kuntur.cli.{module}").COMMAND
    dashes = "--" if module.startswith("kuntur") else "-"
    return " ".join(dashes + whole for option in command.options for _, whole in option.spellings)


def _print_script(arguments: Arguments) -> int:
    if arguments.words not in (["bash"], ["zsh"]):
        raise UsageError("Name the shell: bash or zsh.")
    files = sorted(os.listdir(os.path.dirname(__file__)))
    commands = [file.removesuffix(".py") for file in files if file.startswith(("condor_", "classad_"))]
    modules = [*commands, *(f"kuntur_{name}" for name in subcommands())]
    cases = "\n".join(f'            {module}) choices="{_flags(module)}" ;;' for module in modules)
    if arguments.words == ["zsh"]:
        print("autoload -U +X bashcompinit && bashcompinit")
    print(_SCRIPT.format(subcommands=" ".join(subcommands()), cases=cases, commands=" ".join(commands)))
    return 0


def main() -> int:
    return COMMAND.run(_print_script)
