"""A job's story. Its ad already dates the ordinary steps, so only the others are noted, and only the latest."""

from kuntur.classad import ClassAd
from kuntur.queue.factory import MADE_AT

ATTRIBUTE = "KunturTimeline"
_NOTES_KEPT = 20
_NOTE_LENGTH = 400


def note(ad: ClassAd, at: float, text: str, supersedes: str = "") -> None:
    """The last note is dropped if it starts with `supersedes`, so that a run of like ones does not crowd out others."""
    notes = _notes(ad)
    if supersedes and notes and notes[-1].partition(" ")[2].startswith(supersedes):
        notes.pop()
    line = f"{int(at)} {' '.join(text.split())[:_NOTE_LENGTH]}"
    ad[ATTRIBUTE] = "\t".join([*notes, line][-_NOTES_KEPT:])


def entries(ad: ClassAd) -> list[tuple[int, str]]:
    """What befell the job, and when, in order."""
    told = [(ad.integer("QDate"), "Submitted.")]
    if made_at := ad.integer(MADE_AT):
        told.append((made_at, "Materialised."))
    queued = len(told)
    told += [(int(at), text) for at, _, text in (line.partition(" ") for line in _notes(ad))]
    if "RemoteHost" in ad:
        told.append((ad.integer("JobCurrentStartDate"), f"Started on {ad.string('RemoteHost')}."))
    elif ad.integer("CompletionDate"):
        told.append((ad.integer("JobCurrentStartDate"), f"Started on {ad.string('LastRemoteHost')}."))
        told.append((ad.integer("CompletionDate"), f"It {ending(ad)}."))
    elif "LastRemoteHost" in ad and (started := ad.integer("JobCurrentStartDate")):
        # Within one second, the start came before whatever ended the run.
        told.insert(queued, (started, f"Started on {ad.string('LastRemoteHost')}."))
    return sorted(told, key=lambda entry: entry[0])


def ending(ad: ClassAd) -> str:
    if ad.boolean("ExitBySignal"):
        return f"was killed by signal {ad.integer('ExitSignal')}"
    return f"exited with code {ad.integer('ExitCode')}"


def _notes(ad: ClassAd) -> list[str]:
    return [line for line in ad.string(ATTRIBUTE).split("\t") if line]
