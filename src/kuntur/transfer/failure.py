"""Why a transfer failed, with HTCondor's hold codes."""

from kuntur.errors import KunturError

OUTPUT_ERROR = 12
INPUT_ERROR = 13
INPUT_TOO_LARGE = 32
OUTPUT_TOO_LARGE = 33
CHECKPOINT_ERROR = 36


class TransferFailed(KunturError):
    """Trying again would not help. With `is_stale`, the attempt no longer counts and the job is not at fault."""

    def __init__(self, reason: str, code: int, subcode: int = 0, is_stale: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.code = code
        self.subcode = subcode
        self.is_stale = is_stale
