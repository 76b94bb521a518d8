"""The mail that a job's `notification` asks for, and how much of it one user gets."""

import time
from collections import defaultdict, deque
from collections.abc import Callable

from kuntur.classad import ClassAd, unparse
from kuntur.eventlog import event
from kuntur.queue import timeline
from kuntur.queue.codes import USER_REQUEST
from kuntur.queue.job import Job
from kuntur.queue.outbox import Letter

_ALWAYS, _COMPLETE, _ERROR, _START = range(1, 5)
_HOUR = 3600
_LONGEST_VALUE = 1000
_MOST_ATTRIBUTES = 50


class Mailroom:
    def __init__(self, take_serial: Callable[[], int]) -> None:
        self._take_serial = take_serial
        self._sent: dict[str, deque[float]] = defaultdict(deque)
        self.most_an_hour = 0

    def letter(self, job: Job, ad: ClassAd, code: int, at: float) -> Letter | None:
        """The letter about this event, if the job wants one and its owner may have another."""
        news = _news(ad, code)
        if not news:
            return None
        sent = self._sent[job.cluster.owner]
        while sent and sent[0] < at - _HOUR:
            sent.popleft()
        if len(sent) >= self.most_an_hour:
            return None
        sent.append(at)
        lines = [f"Job {job.id} {news}", "", *_details(ad)]
        if len(sent) == self.most_an_hour:
            lines += ["", f"That makes {len(sent)} mails within an hour, which is the limit. More will be dropped."]
        cluster, to = job.cluster, ad.string("NotifyUser")[:_LONGEST_VALUE]
        return Letter(self._take_serial(), cluster.access_point, cluster.owner, to, f"Job {job.id}", "\n".join(lines))


def _news(ad: ClassAd, code: int) -> str:
    wish = ad.integer("JobNotification")
    if code == event.TERMINATED:
        has_failed = ad.boolean("ExitBySignal") or ad.integer("ExitCode") != ad.integer("JobSuccessExitCode")
        return f"{timeline.ending(ad)}." if wish in (_ALWAYS, _COMPLETE) or (wish == _ERROR and has_failed) else ""
    if code == event.HELD and wish in (_ALWAYS, _ERROR) and ad.integer("HoldReasonCode") != USER_REQUEST:
        return f"is held: {ad.string('HoldReason')}"
    if code == event.EXECUTE and wish == _START and ad.integer("NumJobStarts") == 1:
        return f"has started on {ad.string('RemoteHost')}."
    return ""


def _details(ad: ClassAd) -> list[str]:
    names = [
        "Cmd",
        "Args",
        "Arguments",
        "Iwd",
        *ad.string("EmailAttributes").replace(",", " ").split()[:_MOST_ATTRIBUTES],
    ]
    lines = [f"{name} = {unparse(ad[name])}"[:_LONGEST_VALUE] for name in names if ad.get(name) not in (None, "")]
    story = [(time.gmtime(min(max(0, at), 2**34)), text) for at, text in timeline.entries(ad)]
    return [*lines, "", *(f"{time.strftime('%F %T UTC', at)}  {text}" for at, text in story)]
