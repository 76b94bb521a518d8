"""Reading the token that a command is given."""

from kuntur.config.text import read_input
from kuntur.errors import InputError, KunturError
from kuntur.security.wallet import Held, parse_tokens


def one_token(path: str, kind: str) -> Held:
    """`-` is standard input. `kind` is the one to advise."""
    text = read_input(path)
    held, findings = parse_tokens(text, path)
    for finding in findings if not held else ():
        raise KunturError(str(finding))
    if len(held) != 1:
        raise InputError(path, 0, f"It holds {len(held)} tokens.", f"Give a file with one, from 'kuntur token {kind}'.")
    return held[0]
