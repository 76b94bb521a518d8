"""Text to tokens. A token is its own text, and its first character tells its kind."""

from __future__ import annotations

import re

from kuntur.classad.values import from_bytes, to_bytes

# The last choice takes any stray character, so that the parser can name it. Groups are atomic and not
# possessive, which Python before 3.11.5 gets wrong.
_TOKEN = r"""(?x)
    (?>(?: [\ \t-\r]++ | //[^\n]*+ | /\*(?s:.*?)\*/ )*)
    ( [A-Za-z_]\w*+
    | -?+ (?: \d++ (?:\.\d*+)? | \.\d++ ) (?:[eE][-+]?\d*+)?
    | [=!<>]= | && | \|\| | =[?!]= | >>>? | << | \?:
    | %s
    | (?: /\* | ["'] ) (?s:.*)
    | . | \Z )
"""
# In old syntax a backslash escapes only a quote, and not even the quote that ends a line.
_OLD_QUOTED = r"""  " (?>(?: [^"\\]++ | \\"(?!\n|\Z) | \\ )*) "  |  ' (?>(?: [^'\\]++ | \\'(?!\n|\Z) | \\ )*) '  """
# In new syntax, neighbouring strings are one.
_NEW_QUOTED = r"""  (?>(?: \s*+ " (?>(?: [^"\\]++ | \\(?s:.) )*) " )+)  |  ' (?>(?: [^'\\]++ | \\(?s:.) )*) '  """
_ESCAPES = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}

END = ""


def _pattern(new_syntax: bool) -> re.Pattern[str]:
    return re.compile(_TOKEN % (_NEW_QUOTED if new_syntax else _OLD_QUOTED), re.ASCII)


def tokenize(text: str, new_syntax: bool) -> list[str]:
    """The last token is END."""
    return _pattern(new_syntax).findall(text)


def offset_of(index: int, text: str, new_syntax: bool) -> int:
    """Where a token starts, for an error message."""
    starts = (match.start(1) for number, match in enumerate(_pattern(new_syntax).finditer(text)) if number == index)
    return next(starts, len(text))


def unquote(token: str, new_syntax: bool) -> str | None:
    """What stands between a token's quotes, or None if they are not closed or hold a NUL."""
    mark = token[0]
    body = token[1:-1]
    if mark not in body and (not new_syntax or "\\" not in body):
        text = body if len(token) > 1 and token[-1] == mark else None
    elif not re.fullmatch(_NEW_QUOTED if new_syntax else _OLD_QUOTED, token, re.ASCII | re.VERBOSE):
        text = None
    elif new_syntax:
        pieces = re.findall(rf"(?s){mark}((?>(?:[^{mark}\\]++|\\.)*)){mark}", token)
        text = from_bytes(re.sub(rb"(?s)\\([0-3][0-7]{0,2}|[4-7][0-7]?|.)", _unescape, to_bytes("".join(pieces))))
    else:
        text = body.replace("\\" + mark, mark)
    return None if text is None or "\0" in text else text


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 8)]) if code[0] in b"01234567" else _ESCAPES.get(code, code)
