"""What `kuntur pilots` decides, under a virtual clock, with the slots that real pilots would advertise."""

import random
import secrets

import pytest

from kuntur.classad import ClassAd, matches, parse
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.federation.batch import Seen
from kuntur.federation.pilots.demand import Shape, expected_slot
from kuntur.federation.pilots.factory import GOT_NO_JOB, Cancel, Ended, Factory, Submit, Survey
from kuntur.federation.pilots.launcher import Launcher, site_names
from kuntur.federation.pilots.site import Pilot
from kuntur.federation.pilots.terms import DECLARED_DURATIONS
from kuntur.slots.slot import Tenancy
from kuntur.worker.forecast import forecast

FITS = "TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory && TARGET.GPUs >= RequestGPUs"


def jobs(count, cpus=1, memory=128, gpus=0, wants="true", **attributes):
    ad = {"RequestCpus": cpus, "RequestMemory": memory, "RequestGPUs": gpus, "RequestDisk": 1, "User": "ann@lab"}
    return Shape(ClassAd(ad | {"Requirements": parse(f"{wants} && {FITS}")} | attributes), count, "1.0")


def sites_of(text):
    config = Config.from_text(f"SINGULARITY = none\n{text}")
    return [Launcher(config, name, "ann@lab", "kuntur", forecast).site for name in site_names(config)]


class World:
    """Batch systems that do as they are told, and keep a job listed after its end."""

    def __init__(self, config=""):
        self.sites = {site.name: site for site in sites_of(config)}
        self.now, self.listed, self.slots, self.unreachable, self.lapsed = 1e9, {}, {}, set(), set()
        self.restart()

    def restart(self):
        self.factory = Factory(list(self.sites.values()))

    def step(self, *shapes, after=10):
        self.now += after
        listings = {name: "It is down." if name in self.unreachable else self.at(name) for name in self.sites}
        slots = {id: slot.ad.to_wire() for id, slot in self.slots.items()}
        effects = self.factory.step(Survey(list(shapes), listings, slots, frozenset(self.lapsed)), self.now)
        for effect in effects:
            if isinstance(effect, Submit):
                pilot = Pilot(effect.size, secrets.token_hex(8))
                self.factory.submitted(effect.site, pilot)
                self.listed[pilot.token_id] = Seen(id=pilot.token_id, tag=pilot.tag(f"{effect.site}-"), state="waiting")
            elif isinstance(effect, Cancel):
                self.end(effect.job, state="cancelled")
        return effects

    def sizes(self, *shapes, **options):
        return [effect.size[:3] for effect in self.step(*shapes, **options) if isinstance(effect, Submit)]

    def at(self, site):
        return [seen for seen in self.listed.values() if seen.tag.startswith(f"{site}-")]

    def alive(self, site="default"):
        return [seen.id for seen in self.at(site) if not seen.has_ended]

    def join(self, id, *shapes):
        seen = self.listed[id]
        seen.state, site = "running", self.sites[seen.tag.partition("-")[0]]
        slot = self.slots[id] = expected_slot(site, Pilot.from_tag(seen.tag).size, self.now)
        for ad in (shape.ad for shape in shapes):
            while matches(ad, slot.ad, self.now) and (claim := slot.propose(ad, self.now)):
                slot.add(Tenancy(claim, ad, self.now, self.now))

    def end(self, id, exit_code=0, state="exited"):
        self.listed[id].state, self.listed[id].exit_code = state, exit_code
        self.slots.pop(id, None)

    def says(self, site="default"):
        return " ".join(self.factory.fleets[site].reasons)


def test_it_asks_for_what_the_jobs_need_and_only_once():
    world = World("PILOT_CPUS = 8\nPILOT_MEMORY = 16G\nPILOT_GPUS = 2")
    waiting = jobs(10, memory=2048), jobs(1, cpus=2, memory=3000, gpus=1)
    assert world.sizes(*waiting) == [(2, 3072, 1), (8, 16384, 0), (2, 4096, 0)]
    assert world.step(*waiting) == []
    assert "room for every idle job" in world.says()


def test_a_pilot_is_whole_if_the_site_or_the_job_wants_that():
    assert World("PILOT_SHRINK = false").sizes(jobs(1)) == [(4, 8192, 0)]
    assert World().sizes(jobs(1, wants="TotalCpus >= 4")) == [(4, 8192, 0)]
    assert World().sizes(jobs(1)) == [(1, 1024, 0)]


@pytest.mark.parametrize(
    ("shape", "reason", "remedy"),
    [
        (jobs(3, cpus=5), "RequestCpus is 5, and PILOT_CPUS allows 4", "PILOT_CPUS = 5"),
        (jobs(3, memory=9000), "PILOT_MEMORY allows 8192", "PILOT_MEMORY = 9 GB"),
        (jobs(3, gpus=1), "PILOT_GPUS allows 0", "PILOT_GPUS = 1"),
        (jobs(3, RequestDisk=2**25), "PILOT_DISK", "PILOT_DISK = 32G"),
        (jobs(3, wants="HasMatlab"), "its clause HasMatlab is not met", "HasMatlab = true\nPILOT_ATTRS = HasMatlab"),
        (jobs(3, User="bob@lab"), "see PILOT_USERS", "PILOT_USERS = ann bob"),
        (jobs(3, User="bob@far"), "see PILOT_USERS", "PILOT_USERS = *"),
        (jobs(3, wants='GLIDEIN_Site == "east"'), "GLIDEIN_Site", "PILOT_SITES = west east"),
        (jobs(3, MaxRuntime="20000"), "outlast PILOT_LIFETIME", "PILOT_LIFETIME = 6h"),
        *(
            (jobs(3, **{name: 4 * 3600 // unit}), "outlast PILOT_LIFETIME", "PILOT_LIFETIME = 5h")
            for name, unit in DECLARED_DURATIONS.items()
        ),
    ],
)
def test_no_pilot_goes_out_for_jobs_that_none_could_run(shape, reason, remedy):
    world = World()
    assert world.step(shape) == []
    assert "No pilot could run 3 job(s), such as 1.0" in world.says()
    assert reason in world.says()
    assert not world.factory.is_wanted
    assert World(remedy).sizes(shape)


def test_gpus_are_matched_by_the_properties_that_the_config_gives():
    wants = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"
    shape = jobs(1, gpus=1, wants=wants, RequireGPUs=parse("Capability >= 8"))
    world = World("PILOT_GPUS = 4")
    assert (world.step(shape), "PILOT_GPU_PROPERTIES" in world.says()) == ([], True)
    assert World("PILOT_GPUS = 4\nPILOT_GPU_PROPERTIES = [Capability = 8.6]").sizes(shape) == [(1, 1024, 1)]


def test_jobs_overflow_to_the_next_site_and_are_not_counted_twice():
    world = World("PILOT_SITES = near far\nPILOT_near_MAX = 1\nPILOT_far_CPUS = 16")
    assert [(each.site, each.size.cpus) for each in world.step(jobs(10))] == [("near", 4), ("far", 6)]
    assert world.step(jobs(10)) == []


def test_jobs_that_stay_idle_beside_a_free_pilot_bring_no_more():
    world = World()
    world.step(jobs(4))
    world.join(*world.alive())
    assert world.step(jobs(4)) == []
    world.end(*world.alive(), GOT_NO_JOB)
    assert [type(effect) for effect in world.step(jobs(4))] == [Ended]
    assert "got no job" in world.says()


def test_the_pause_doubles_up_to_an_hour_and_ends_with_a_job():
    world, pauses = World(), []
    assert len(world.sizes(jobs(100))) == 4
    for _ in range(8):
        for id in world.alive():
            world.end(id, 1)
        world.step(jobs(100))
        assert "backs off" in world.says()
        began = world.now
        while not (sizes := world.sizes(jobs(100), after=60)):
            pass
        assert len(sizes) == 1
        pauses.append((world.now - began) / 60)
    assert pauses == [1, 2, 4, 8, 16, 32, 60, 60]
    world.join(*world.alive(), jobs(4))
    assert len(world.sizes(jobs(96))) == 4


def test_a_queued_pilot_is_cancelled_when_it_is_needless_held_or_shut_out():
    world = World("PILOT_IDLE = 60")
    world.step(jobs(16))
    needed, held, lapsed, needless = world.alive()
    world.listed[held].state, world.lapsed = "held", {lapsed}
    assert [effect.job for effect in world.step(jobs(1))] == [held, lapsed]
    world.step(jobs(1), after=59)
    assert world.alive() == [needed, needless]
    world.step(jobs(1), after=1)
    assert world.alive() == [needed]


@pytest.mark.parametrize(
    "line",
    [
        *("PILOT_SYSTEM = pbs", "PILOT_CPUS = 0", "PILOT_MEMORY = lots", "PILOT_LIFETIME = 4:00:00", "PILOT_MAX = -1"),
        *("PILOT_SITES = a-b", "PILOT_ATTRS = Unset", "PILOT_START = (a", "PILOT_SUBMIT = 'a", "PILOT_IDLE = 0"),
        "PILOT_GPU_PROPERTIES = 8",
    ],
)
def test_a_bad_knob_is_refused_at_its_line(line):
    with pytest.raises(InputError, match="line 2"):
        sites_of(line)


@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_it_keeps_its_limits_and_in_the_end_leaves_nothing(seed):
    chance = random.Random(seed)
    world = World("PILOT_SITES = a b\nPILOT_MAX = 5\nPILOT_MAX_WAITING = 2\nPILOT_b_CPUS = 8\nPILOT_b_GPUS = 1")
    shapes, submitted = [], 0
    for _ in range(150):
        if chance.random() < 0.2:
            wishes = ([1, 3, 40], [1, 2, 6, 9], [128, 3000, 9000], [0, 0, 1, 2])
            shapes = [jobs(*map(chance.choice, wishes)) for _ in range(chance.randrange(4))]
        if chance.random() < 0.05:
            world.restart()
        world.unreachable = {name for name in world.sites if chance.random() < 0.1}
        for id in world.alive("a") + world.alive("b"):
            if (roll := chance.random()) < 0.1:
                world.end(id, chance.choice([0, 0, 1, GOT_NO_JOB]), chance.choice(["exited", "exited", "failed"]))
                if chance.random() < 0.3:
                    del world.listed[id]
            elif roll < 0.4 and id not in world.slots:
                world.join(id, *shapes)
        running = set(world.slots)
        for effect in world.step(*shapes, after=chance.choice([10, 100])):
            assert effect.site not in world.unreachable
            if isinstance(effect, Cancel):
                assert effect.job not in running
            elif isinstance(effect, Submit):
                submitted += 1
                slot = expected_slot(site := world.sites[effect.site], effect.size, world.now)
                assert any(matches(shape.ad, slot.ad, world.now) for shape in shapes)
                assert all(asked <= most for asked, most in zip(effect.size, site.largest, strict=True))
                assert world.now >= world.factory.fleets[effect.site].paused_until
        for name in world.sites:
            assert len(world.alive(name)) <= 5
            assert len(set(world.alive(name)) - set(world.slots)) <= 2
            assert world.says(name)
    assert submitted
    world.unreachable = set()
    for id in list(world.slots):
        world.end(id)
    for _ in range(3):
        world.step(after=120)
    assert (world.alive("a"), world.alive("b"), world.factory.is_wanted) == ([], [], False)
