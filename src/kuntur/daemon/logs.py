"""A daemon logs to its standard error, which the master has opened on its log file, so that crashes land there too."""

import logging
import re

from kuntur.config import Config

_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class _OneLineFormatter(logging.Formatter):
    """Users' text cannot forge a line of the log."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], super().formatMessage(record))


def log_to(handler: logging.Handler) -> None:
    handler.setFormatter(_OneLineFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger().addHandler(handler)
    logging.getLogger().setLevel(logging.INFO)


def set_verbosity(config: Config, subsystem: str) -> None:
    flags = f"{config.string('ALL_DEBUG')} {config.string(f'{subsystem}_DEBUG')}".upper()
    is_verbose = "D_FULLDEBUG" in flags or "D_ALL" in flags
    logging.getLogger("kuntur").setLevel(logging.DEBUG if is_verbose else logging.INFO)
