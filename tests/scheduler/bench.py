"""A scheduler with jobs and machines made by hand, and a clock that the test moves."""

from collections import Counter

from kuntur.classad import parse, to_wire
from kuntur.config import Config
from kuntur.job_terms import IDLE, PARALLEL_UNIVERSE
from kuntur.queue.job import Cluster, Job, encode_ad
from kuntur.scheduler import Match, Preemption, Recall, Scheduler
from kuntur.slots.claim import SlotSpec

FITS = "TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory"


def is_standby(match):
    """It waits behind the job that has the claim now."""
    return match.booking.matches[0] is not match


def wire(attributes):
    """A str is the text of an expression."""
    return {name: to_wire(parse(value) if isinstance(value, str) else value) for name, value in attributes.items()}


def slot_specs(name, cpus=4, memory=4096, static=0, **attributes):
    """One partitionable slot, or `static` slots of that size each."""
    resources = {"Cpus": cpus, "Memory": memory, "Disk": 10**8}
    ad = wire({"Requirements": "START", "Start": True, "Rank": 0.0, "SlotWeight": "Cpus", **attributes})
    return [
        SlotSpec(number, ad | {"Name": f"slot{number}@{name}", "Machine": name}, resources, is_partitionable=not static)
        for number in range(1, (static or 1) + 1)
    ]


class Bench:
    def __init__(self, config="", records=None, now=1_000_000.0):
        self.now = now
        self.records = {} if records is None else records
        self.scheduler = Scheduler(Config.from_text(config), self.records, now)
        self.running = []
        self.preemptions = []
        self.recalls = []
        self._clusters = 0

    def machine(self, name="m", **layout):
        self.scheduler.machine_joined(name, slot_specs(name, **layout), self.now)

    def jobs(self, count=1, user="ana", each=None, **attributes):
        """A cluster that is not yet idle. `each` gives a job's own attributes from its ProcId."""
        self._clusters += 1
        shared = {"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1024, "Requirements": FITS, **attributes}
        identity = {"Owner": user, "User": f"{user}@x", "ClusterId": self._clusters, "JobUniverse": 5}
        cluster = Cluster(self._clusters, f"{user}@x", "ap", encode_ad(identity | wire(shared)))
        for proc in range(count):
            own = wire(each(proc)) if each else {}
            cluster.varying |= {name.lower() for name in own}
            priority = own.get("JobPrio", shared.get("JobPrio", 0))
            cluster.jobs[proc] = Job(cluster, proc, IDLE, priority, encode_ad(own), is_pristine=True)
        cluster.size = count
        return list(cluster.jobs.values())

    def submit(self, count=1, user="ana", each=None, **attributes):
        jobs = self.jobs(count, user, each, **attributes)
        self.scheduler.jobs_idle(jobs, self.now)
        return jobs

    def gang(self, nodes, user="ana", **attributes):
        return self.submit(1, user, JobUniverse=PARALLEL_UNIVERSE, MinHosts=nodes, **attributes)[0]

    def settle(self):
        """Decide until nothing is due, and return the new matches."""
        matches = []
        while (wake := self.scheduler.next_wake) is not None and wake <= self.now:
            for decision in self.scheduler.decide(self.now):
                {Match: matches, Preemption: self.preemptions, Recall: self.recalls}[type(decision)].append(decision)
        for match in matches:
            if not is_standby(match):
                self.scheduler.began(match, self.now)
        self.running += matches
        return matches

    def wait(self, seconds):
        self.now += seconds
        return self.settle()

    def end(self, *matches, requeue=False, declined=""):
        for match in matches:
            self.running.remove(match)
            self.scheduler.ended(match, self.now, declined)
        for job in dict.fromkeys(match.job for match in matches) if requeue else ():
            self.scheduler.jobs_idle([job], self.now)

    def cores(self):
        """Cores in use, by user."""
        used = Counter()
        for match in self.running:
            if match.booking.matches[0] is match:
                used[match.job.cluster.owner.partition("@")[0]] += match.claim.resources["Cpus"]
        return dict(used)
