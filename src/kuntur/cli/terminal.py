"""Showing text that someone else has chosen, on a terminal."""

import re
import sys

_CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def harmless(text: str) -> str:
    """One user's text must not steer another's terminal, or forge a row."""
    return text if text.isprintable() else re.sub(_CONTROLS, lambda found: " " if found[0].isspace() else "?", text)


def warn(text: str) -> None:
    print(f"WARNING: {harmless(text)}", file=sys.stderr)
