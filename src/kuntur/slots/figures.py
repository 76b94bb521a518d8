"""What the machine that runs a job may write into its ad.

Any other attribute could name more of the owner's files for the machine to fetch, or give it the right to edit the job.
"""

from kuntur.classad.wire import WireAd

MEASURED = frozenset(
    {"RemoteUserCpu", "RemoteSysCpu", "CpusUsage", "ImageSize", "ResidentSetSize", "DiskUsage", "BytesSent"}
    | {"BytesRecvd", "JobLastCheckpointTime", "JobCurrentStartExecutingDate"}
)


def figures_in(reported: WireAd) -> WireAd:
    return {
        name: value
        for name, value in reported.items()
        if name in MEASURED and isinstance(value, (int, float)) and 0 <= value < 2**63
    }
