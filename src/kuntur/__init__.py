"""Kuntur, a high-throughput batch system that speaks HTCondor's languages.

The names below are its Python API, and all that is public. Every command and the keeper import this module, so each
name is loaded on first use.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur._api.ads import Ad, Job, JobId, JobStatus
    from kuntur._api.events import Event, EventCode, follow
    from kuntur._api.executor import Executor, JobError
    from kuntur._api.pool import Pool
    from kuntur._api.submitting import SubmitWarning
    from kuntur.errors import KunturError
    from kuntur.protocol.message import Refusal
else:
    _MODULES = {
        "_api.ads": "Ad Job JobId JobStatus",
        "_api.events": "Event EventCode follow",
        "_api.executor": "Executor JobError",
        "_api.pool": "Pool",
        "_api.submitting": "SubmitWarning",
        "errors": "KunturError",
        "protocol.message": "Refusal",
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = getattr(__import__(f"{__name__}.{module}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Ad",
    "Event",
    "EventCode",
    "Executor",
    "Job",
    "JobError",
    "JobId",
    "JobStatus",
    "KunturError",
    "Pool",
    "Refusal",
    "SubmitWarning",
    "follow",
]
