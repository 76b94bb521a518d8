"""How a process ended, from a status as `subprocess` gives it: the exit code, or minus the signal."""


def ending_in_words(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def shell_status(status: int) -> int:
    return status if status >= 0 else 128 - status
