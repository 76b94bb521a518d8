"""The files of a job that was submitted with -spool.

Its folder has `input`, with all that goes into the sandbox, and `output`, with all that came back under the names that
it had there. Remaps apply when the user fetches it. Its event log is beside the folder.
"""

import os

from kuntur.access.outputs import take_folder
from kuntur.access.tasks import ServeExchange
from kuntur.transfer.files import SPOOLED_LOG, JobFiles, last_name, prefixes, scheme_of
from kuntur.transfer.records import Folder, Talk
from kuntur.transfer.sending import Source, send_file, walk


def in_spool(files: JobFiles, folder: bytes) -> JobFiles:
    """What the access point reads and writes for such a job, in place of the paths that its ad names."""
    return JobFiles(
        folder + b"/output",
        inputs=[folder + b"/input/"],
        credentials={name: b"%s/input/%s" % (folder, last_name(path)) for name, path in files.credentials.items()},
        outputs=None if files.outputs is None else [files.arrival_name(entry) or b"." for entry in files.outputs],
        streams={name: name for name in files.streams},
        streamed=files.streamed,
        remaps={name: place for name, place in files.remaps.items() if scheme_of(place)},
        destination=files.destination,
        preserves_paths=True,
        has_checkpoints=files.has_checkpoints,
    )


def take_inputs(task: ServeExchange, talk: Talk) -> None:
    take_folder(task, talk, task.folder + b"/input")


def send_outputs(task: ServeExchange, talk: Talk) -> None:
    talk.hear_nothing()
    listed = set(task.files.outputs or ())
    # The folders above an output are not outputs themselves, and are made when it arrives.
    above = {step for name in listed for step in prefixes(name)[1:] if listed.isdisjoint(prefixes(step))}
    for path, name in ((task.folder + b"/output", b""), (task.folder + b".log", SPOOLED_LOG)):
        for found in walk(path, name, _is_unfinished) if os.path.exists(path) else ():
            if isinstance(found, Source):
                send_file(talk, found.path, found.name)
            elif not (isinstance(found, Folder) and found.name in above):
                talk.put(found)


def _is_unfinished(entry: os.DirEntry[bytes]) -> bool:
    return entry.name.startswith(b".kuntur-")
