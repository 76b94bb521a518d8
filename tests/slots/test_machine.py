import random

from kuntur.classad import ClassAd, parse
from kuntur.slots.claim import SlotSpec
from kuntur.slots.machine import Machine

SIZE = {"Cpus": 8, "Memory": 4000, "Disk": 100_000}


def job(**requests):
    return ClassAd({"ClusterId": 1, "ProcId": 0, "User": "ana@example.org", **requests})


def partitionable(ad=(), **more):
    units = {name: value for name, value in more.items() if isinstance(value, list)}
    resources = SIZE | {name: len(value) if name in units else value for name, value in more.items()}
    return Machine("node", [SlotSpec(1, dict(ad), resources, True, units)], 0)


def take(machine, ad, slot=1):
    claim = machine.slots[slot].propose(ad, 0)
    machine.occupy(claim, ad, 0)
    return claim


def test_requests_are_rounded_up_but_not_past_what_is_left():
    machine = partitionable()
    assert machine.slots[1].propose(job(RequestMemory=129, RequestDisk=1), 0).resources == {
        "Cpus": 1,
        "Memory": 256,
        "Disk": 1024,
    }
    assert machine.slots[1].propose(job(RequestMemory=3990), 0).resources["Memory"] == 4000
    assert machine.slots[1].propose(job(RequestMemory=4001), 0) is None


def test_a_request_that_is_negative_or_not_a_number_frees_nothing():
    machine = partitionable(Tokens=2)
    claim = machine.slots[1].propose(job(RequestCpus=-4, RequestMemory="lots", RequestTokens=-1), 0)
    assert claim.resources == {"Cpus": 1, "Memory": 128, "Disk": 1024}
    assert machine.slots[1].propose(job(RequestMemory=float("nan")), 0) is None
    assert machine.slots[1].propose(job(RequestMemory=float("inf")), 0) is None


def test_a_site_can_round_requests_its_own_way():
    machine = partitionable({"ModifyRequestMemory": ("quantize(RequestMemory, {1000})",)})
    assert machine.slots[1].propose(job(RequestMemory=1), 0).resources["Memory"] == 1000


def test_a_job_gets_only_units_that_meet_its_requirement():
    machine = partitionable({"GPUs_a": ("[Capability = 6.0]",), "GPUs_b": ("[Capability = 8.6]",)}, GPUs=["a", "b"])
    picky = job(RequestGPUs=1, RequireGPUs=parse("Capability >= Least"), Least=8)
    claim = take(machine, picky)
    assert claim.units == {"GPUs": ["b"]}
    assert machine.slots[1].propose(picky, 0) is None
    assert parse("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)").evaluate(picky, machine.slots[1].ad) == 0
    assert machine.claim_ad(claim).string("AssignedGPUs") == "b"
    assert take(machine, job(RequestGPUs=1)).units == {"GPUs": ["a"]}


def test_a_claimed_static_slot_stays_claimed_through_a_drain_and_rests_as_drained():
    machine = Machine("node", [SlotSpec(1, {}, SIZE)], 0)
    claim = take(machine, job())
    machine.set_attributes(0, {"State": "Drained", "Activity": "Idle"})
    assert [(ad.string("State"), ad.string("RemoteOwner")) for ad in machine.ads()] == [("Claimed", "ana@example.org")]
    machine.release(claim, 5)
    assert [(ad.string("State"), ad.integer("EnteredCurrentState")) for ad in machine.ads()] == [("Drained", 5)]


def test_a_claim_outlives_a_layout_that_drops_its_slot():
    machine = Machine("node", [SlotSpec(1, {}, SIZE), SlotSpec(2, {}, SIZE)], 0)
    claim = take(machine, job(), slot=2)
    machine.replace([SlotSpec(1, {}, SIZE)], 1)
    assert [(ad.string("Name"), ad.integer("TotalCpuBusy")) for ad in machine.ads()] == [
        ("slot1@node", 8),
        ("slot2@node", 8),
    ]
    machine.release(claim, 2)
    assert [(ad.string("Name"), ad.integer("TotalCpuBusy")) for ad in machine.ads()] == [("slot1@node", 0)]


def test_the_accounts_balance_through_any_series_of_claims_and_new_layouts():
    chance, machine, claims = random.Random(5), partitionable(Dongles=["x", "y", "z"]), []
    for _ in range(3000):
        ad = job(
            RequestCpus=chance.randint(1, 3), RequestMemory=chance.randint(1, 900), RequestDongles=chance.randint(0, 1)
        )
        if chance.random() < 0.05:
            machine.replace([machine.slots[1].spec], 0)
        elif claims and chance.random() < 0.45:
            machine.release(claims.pop(chance.randrange(len(claims))), 0)
        elif claim := machine.slots[1].propose(ad, 0):
            assert machine.slots[1].has_room_for(claim)
            assert claim.number == min(set(range(1, 10)) - {each.number for each in claims})
            machine.occupy(claim, ad, 0)
            claims.append(claim)
        slot = machine.slots[1]
        for name, total in slot.spec.resources.items():
            assert 0 <= slot.ad.number(name) == total - sum(claim.resources.get(name, 0) for claim in claims)
        units = [unit for claim in claims for unit in claim.units.get("Dongles", [])]
        assert len(units) == len(set(units))
        assert machine.cpu_busy == slot.ad.number("TotalCpuBusy") == 8 - slot.free["Cpus"]
