"""The one reader of users' text files."""

import re
import sys

from kuntur.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
_BLOCK_BYTES = 2**20
_UNDECODED = "[\udc80-\udcff]"


def read_text(path: str, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a UTF-8 file, with no byte-order mark and with LF line ends. Raises OSError if it is unreadable."""
    data = bytearray()
    with open(path, "rb") as file:
        # In blocks, as one read of `limit` bytes would reserve them all, and a pipe has no size to ask for.
        while block := file.read(_BLOCK_BYTES):
            data += block
            if len(data) > limit:
                raise InputError(path, 0, f"It is larger than the limit of {limit >> 20} MB.", "Split it up.")
            if b"\0" in block:
                break
    return decode_text(bytes(data), path)


def read_input(path: str) -> str:
    """As `read_text`, but - is standard input."""
    return decode_text(sys.stdin.buffer.read(), "standard input") if path == "-" else read_text(path)


def decode_text(data: bytes, source: str) -> str:
    """As `read_text`, for what came from standard input or from a command."""
    remedy = "Save it as plain text in UTF-8."
    if b"\0" in data:
        raise InputError(source, 0, "It holds NUL bytes, as UTF-16 text and binary files do.", remedy)
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii() or not re.search(_UNDECODED, text):
        return text
    # An author's name in an old file's comment is no reason to refuse the file.
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if (byte := re.search(_UNDECODED, line)) and not line.lstrip().startswith("#"):
            raise InputError(source, number, f"The byte 0x{ord(byte[0]) & 0xFF:02X} is not UTF-8.", remedy)
    return re.sub(_UNDECODED, "\ufffd", text)
