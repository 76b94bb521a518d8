import random

from kuntur.classad import ClassAd, parse
from kuntur.slots.board import Board, Failure, Reading
from kuntur.slots.claim import SlotSpec
from kuntur.slots.machine import Machine

SIZE = {"Cpus": 1, "Memory": 128, "Disk": 1024}


def laid_out(**ad):
    machine = Machine("node", [], 0)
    board = Board(machine)
    board.lay_out([SlotSpec(id, {"Requirements": ("Start",), "Start": True} | ad, SIZE) for id in (1, 2)], 0)
    board.refresh(0)
    return board, machine


def test_a_failed_probe_closes_the_node_only_if_start_reads_it():
    board, machine = laid_out(Start=("IsFine",), IsFine=("Broken =!= true",))
    board.failures = [Failure("FANS", "exited with status 1", frozenset({"rpm"}))]
    board.refresh(1)
    assert (machine.slots[1].ad.boolean("Requirements"), machine.slots[1].ad.string("FailedProbes")) == (True, "FANS")
    board.failures.append(Failure("DISK", "did not finish within 30 seconds", frozenset({"broken"})))
    board.refresh(2)
    assert not machine.slots[1].ad.boolean("Requirements")
    assert "DISK did not finish" in machine.slots[1].ad.string("ClosedReason")
    board.failures = []
    board.refresh(3)
    assert machine.slots[1].ad.boolean("Requirements") and "ClosedReason" not in machine.slots[1].ad


def test_a_slot_is_in_the_owner_state_while_is_owner_holds():
    board, machine = laid_out(IsOwner=("KeyboardIdle < 60 && SlotID == 2",))
    board.sensors = {"KeyboardIdle": 5}
    board.refresh(7)
    assert [(ad.string("State"), ad.integer("EnteredCurrentState")) for ad in machine.ads()] == [
        ("Unclaimed", 0),
        ("Owner", 7),
    ]
    assert "keyboardidle" in board.policy_reads


def test_slots_show_each_others_attributes_and_latch_expressions():
    board, machine = laid_out()
    board.shared_names, board.latches = ["State"], {"Crowded": parse("TotalCpuBusy > 0")}
    board.refresh(1)
    machine.occupy(machine.slots[2].propose(ClassAd(), 5), ClassAd(), 5)
    board.refresh(5)
    board.refresh(9)
    ad = machine.slots[1].ad
    assert [ad.get(name) for name in ("slot1_State", "slot2_State", "CrowdedValue", "CrowdedTime")] == [
        "Unclaimed",
        "Claimed",
        1,
        5,
    ]


def test_the_managers_copy_follows_any_series_of_changes():
    chance, (board, machine) = random.Random(3), laid_out(IsOwner=("A > 1",), Start=("B > 0",))
    copy = Machine("node", board.specs(), 0)
    for now in range(1, 600):
        board.readings = [
            Reading({chance.choice("AB"): chance.randint(0, 2)}, chance.choice([None, None, parse("SlotID == 2")]))
            for _ in range(chance.randint(1, 3))
        ]
        board.failures = [Failure("P", "hung", frozenset("b"))] * (chance.random() < 0.2)
        board.state = {"State": "Drained", "Requirements": False} if chance.random() < 0.2 else {}
        news = board.refresh(now)
        if isinstance(news, list):
            copy.replace(news, now)
        for slot, attributes in news.items() if isinstance(news, dict) else ():
            copy.set_attributes(slot, attributes)
        mine, theirs = (
            [{n: v for n, v in ad.items() if "Entered" not in n} for ad in each.ads()] for each in (machine, copy)
        )
        assert mine == theirs
        assert board.refresh(now) == {}
