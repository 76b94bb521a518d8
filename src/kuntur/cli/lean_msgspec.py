"""Loads msgspec for a command, which imports this before any message.

msgspec prefers typing_extensions if that is installed, and does as well with the standard library's typing. Hiding it
for that one import saves a sixth of condor_q's time.
"""

import sys

_is_hidden = "typing_extensions" not in sys.modules
if _is_hidden:
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]
try:
    from msgspec.structs import asdict, replace
finally:
    if _is_hidden:
        del sys.modules["typing_extensions"]

__all__ = ["asdict", "replace"]
