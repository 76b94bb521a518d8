"""What another system says of a job is partly its owner's to choose. The router must be able to store all of it."""

import json

import msgspec
import pytest

from kuntur.federation.batch import Commands, HTCondor, Seen, Unreachable, take_stock

COPY = {"ClusterId": 7, "ProcId": 0, "JobStatus": 5, "KunturTag": "tag-1"}


def pool_that_says(folder, listing):
    """Its history is closed to all."""
    (folder / "listing").write_text(listing)
    for name, body in {"condor_q": f"cat {folder}/listing", "condor_history": "exit 1"}.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    return HTCondor(Commands(str(folder)))


@pytest.mark.parametrize("odd", ["text", "\ud800", [1], {"a": 1}, float("nan"), float("inf"), 10**30])
def test_a_value_of_the_wrong_type_is_passed_over(tmp_path, odd):
    ad = COPY | dict.fromkeys(("ExitCode", "ExitSignal", "ImageSize", "HoldReason"), odd) | {"ExitBySignal": True}
    (seen,) = pool_that_says(tmp_path, json.dumps([ad])).survey("tag-")
    assert (seen.id, seen.state, seen.exit_code, seen.signal, seen.attributes) == ("7.0", "held", 0, 0, {})
    assert msgspec.json.decode(msgspec.json.encode(seen), type=Seen) == seen


@pytest.mark.parametrize("listing", ["Warning", "[1]", "{}"])
def test_a_listing_that_holds_no_ads_is_no_answer(tmp_path, listing):
    with pytest.raises(Unreachable, match="other than ads"):
        pool_that_says(tmp_path, listing).survey("tag-")


def test_a_queue_is_believed_though_the_history_is_closed(tmp_path):
    pool = pool_that_says(tmp_path, json.dumps([COPY]))
    assert [seen.id for seen in take_stock(pool, "tag-", {"tag-1": "7.0", "tag-0": "6.0"})] == ["7.0"]
