"""The pages of a working pool, without a browser."""

import html
import re
from urllib.parse import parse_qsl

import pytest
from harness.dashboard import Visitor
from harness.pool import RUNNING, USER_A, USER_B, until

pytestmark = [pytest.mark.pool, pytest.mark.root]


@pytest.fixture(scope="module")
def visitors(busy):
    users = (USER_A, USER_B, "root")
    return {user: Visitor(busy).sign_in(busy.out("kuntur", "dashboard", user=user)) for user in users}


def listed(page):
    assert page.status == 200, page.text
    return re.findall(r'<tr id="job-([\d.]+)"', page.text)


def test_output_and_actions_are_for_the_owner_and_administrators_alone(busy, visitors):
    busy.write("secret.sh", "#!/bin/sh\necho the-secret\nexec sleep 900\n")
    cluster = busy.submit("executable = secret.sh\noutput = secret.out\nrequest_memory = 128\nqueue")
    for user in (USER_A, "root"):
        until(lambda user=user: "the-secret" in visitors[user].view("job", id=cluster).text, "the output")
    page = visitors[USER_B].view("job", id=cluster).text
    assert f"belongs to {USER_A}@" in page and "the-secret" not in page and "data-action" not in page
    assert visitors[USER_B].act("remove", ids=[[int(cluster), 0]]).text == "1 job not yours to remove."
    assert busy.queued(cluster, "JobStatus") == [RUNNING]
    assert visitors["root"].act("remove", ids=[[int(cluster), 0]]).text == "1 job removed."


def test_the_pages_of_a_search_hold_each_match_once_in_order(busy, visitors):
    cluster = busy.sleepers("hold = true\nqueue 3000")
    query, found = {"q": f"ClusterId == {cluster} && ProcId % 25 == 0"}, []
    while query:
        page = visitors[USER_A].view("jobs", **query)
        found += listed(page)
        link = re.search(r'id="next".*?href="#jobs\?(.*?)"', page.text)
        query = link and dict(parse_qsl(html.unescape(link[1])))
    assert found == [f"{cluster}.{proc}" for proc in range(0, 3000, 25)]
    assert visitors[USER_A].act("remove", ids=[[int(cluster), -1]]).text == "3,000 jobs removed."
    assert listed(visitors[USER_A].view("jobs", q=f"{cluster}.7", state="history")) == [f"{cluster}.7"]


def test_the_terms_of_a_search_must_all_hold(busy, visitors):
    search, cluster = visitors[USER_A].view, busy.biology
    assert listed(search("jobs", q=cluster, state="running")) == [f"{cluster}.0", f"{cluster}.1"]
    assert listed(search("jobs", q=f"{cluster}.3", owner=USER_B)) == [f"{cluster}.3"]
    assert listed(search("jobs", q=cluster, owner=USER_A)) == []


def test_odd_attributes_of_one_job_break_nobodys_page(busy, visitors):
    cluster = busy.sleepers('hold = true\n+MemoryUsage = real("NaN")\n+JobBatchName = {1}\nrequest_cpus = 1e308\nqueue')
    assert listed(visitors[USER_B].view("jobs", q=cluster)) == [f"{cluster}.0"]
    assert visitors[USER_B].view("job", id=cluster).status == 200


@pytest.mark.parametrize(
    ("view", "query", "status", "said"),
    [
        ("nowhere", {}, 404, "no such page"),
        ("pool", {"span": "century"}, 400, "span must be one of: hour"),
        ("job", {"id": "1.x"}, 400, "id must be a number"),
        ("job", {"id": "9" * 5000}, 400, "id must be a number"),
        ("job", {"id": "999999.0"}, 404, "neither the queue nor the history"),
        ("job", {}, 404, "neither the queue nor the history"),
        ("jobs", {"q": "true) || (true", "state": "held"}, 200, "not a valid expression"),
        ("jobs", {"from": "-1"}, 400, "from must be a number"),
        ("machine", {"name": "<b>"}, 404, "No machine named '<b>'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_address_gets_a_reason(visitors, view, query, status, said):
    page = visitors[USER_A].view(view, **query)
    assert (page.status, said in page.text) == (status, True), page.text


@pytest.mark.parametrize(
    "body",
    [b"\xff", b"{}", b" " * 70_000, b'{"action": "force_remove", "selection": {}}', b'{"action": "remove"}'],
    ids=["not text", "empty", "too long", "another action", "no selection"],
)
def test_a_malformed_action_is_refused(visitors, body):
    assert visitors[USER_A].fetch("/dashboard/act", body).status == 400


def test_a_cause_for_each_job_does_not_fill_the_managers_memory(pool):
    held = "executable = /bin/true\nhold = true\n"
    pool.start().submit(held + "queue 7")
    pool.run("condor_qedit", pool.submit(held + "queue 2500"), "HoldReasonSubCode", "ProcId + 1")
    visitor = Visitor(pool).sign_in(pool.out("kuntur", "dashboard"))
    page = until(lambda: "rarer" in (text := visitor.view("holds").text) and text, "the count")
    assert ">7 jobs<" in page
    assert int(re.search(r"at least ([\d,]+) rarer", page)[1].replace(",", "")) < 2000
