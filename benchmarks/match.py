"""A typical two-sided match, in Kuntur and in HTCondor's classad2, in one run.

The job is what condor_submit makes of a plain submit file, and the slot is a partitionable one with HTCondor's
WithinResourceLimits and a small START policy. Every pair is evaluated in full each time: no verdict is kept.
"""

import argparse
import random
import time

import classad2

from kuntur.classad import ClassAd, is_true, matches, parse_ads

CLUSTER = """
MyType = "Job"
Owner = "ana"
JobUniverse = 5
Cmd = "/home/ana/analyse"
FileSystemDomain = "example.org"
ImageSize = 2500
DiskUsage = 4000
RequestCpus = 1
RequestDisk = DiskUsage
RequestMemory = ifThenElse(MemoryUsage =!= undefined, MemoryUsage, (ImageSize + 1023) / 1024)
Requirements = (TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk) \
&& (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) \
&& ((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))
"""
SLOT = """
MyType = "Machine"
Name = "slot1@node{number}.example.org"
Arch = "X86_64"
OpSys = "LINUX"
FileSystemDomain = "node{number}.example.org"
HasFileTransfer = true
NodeIsHealthy = true
Cpus = {cpus}
Memory = {memory}
Disk = 90000000
Start = NodeIsHealthy =?= true && TARGET.Owner != "guest"
WithinResourceLimits = (MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 \
&& TARGET.RequestMemory <= MY.Memory && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk)
Requirements = START && WithinResourceLimits
"""


def draw(rng):
    """The texts of some jobs' own attributes, and of some slots. About four pairs in five match."""
    procs = [f"ProcId = {number}\nRequestCpus = {rng.choice([1, 1, 1, 4])}\n" for number in range(20)]
    slots = [
        SLOT.format(number=number, cpus=rng.choice([0, 2, 8, 16, 32, 64]), memory=rng.choice([4000, 64000]))
        for number in range(50)
    ]
    return procs, slots


def general_match(job, slot):
    """What a match costs when the ads are too varied to specialise for."""
    return is_true(job.evaluate("Requirements", slot)) and is_true(slot.evaluate("Requirements", job))


def seconds_per_match(match, pairs, repeats):
    start = time.process_time()
    for _ in range(repeats):
        for job, slot in pairs:
            match(job, slot)
    return (time.process_time() - start) / repeats / len(pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="the best round of each side counts")
    rounds = parser.parse_args().rounds

    procs, slots = draw(random.Random(1))
    cluster = next(parse_ads(CLUSTER))
    our_jobs = [ClassAd(dict(next(parse_ads(proc)).items()), parent=cluster) for proc in procs]
    our_slots = [next(parse_ads(slot)) for slot in slots]
    their_jobs = [classad2.parseOne((CLUSTER + proc).lstrip(), classad2.ParserType.Old) for proc in procs]
    their_slots = [classad2.parseOne(slot.lstrip(), classad2.ParserType.Old) for slot in slots]
    ours = [(job, slot) for job in our_jobs for slot in our_slots]
    theirs = [(job, slot) for job in their_jobs for slot in their_slots]

    verdicts = [matches(job, slot) for job, slot in ours]
    if verdicts != [job.symmetricMatch(slot) for job, slot in theirs]:
        raise SystemExit("The two disagree on which pairs match.")
    contenders = [(classad2.ClassAd.symmetricMatch, theirs, 1), (matches, ours, 10), (general_match, ours, 3)]
    times = [[seconds_per_match(*contender) for contender in contenders] for _ in range(rounds)]
    htcondor, *kuntur = map(min, zip(*times, strict=True))
    print(f"{len(ours)} pairs, of which {sum(verdicts)} match")
    print(f"{'classad2 symmetricMatch':30}{htcondor * 1e6:6.2f} µs a match")
    for label, seconds in zip(("Kuntur matches()", "Kuntur, two evaluate() calls"), kuntur, strict=True):
        print(f"{label:30}{seconds * 1e6:6.2f} µs a match: {htcondor / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
