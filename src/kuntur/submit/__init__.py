"""Submit descriptions: from the text of a submit file to the job ads of its clusters.

Each name is imported on first use, so that a worker can import `kuntur.submit.argv` alone.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.context import ClusterPlan, Context
    from kuntur.submit.description import Description
else:
    _MODULES = {"ClusterPlan": "context", "Context": "context", "Description": "description"}

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)


__all__ = ["ClusterPlan", "Context", "Description"]
