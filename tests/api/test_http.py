import json
import sys

import pytest
from harness.pool import USER_A, USER_B, Pool, account, until
from harness.rest import Http

pytestmark = [pytest.mark.pool, pytest.mark.root]

SITE = """
    Site = "north"
    SUBMIT_ATTRS = Site
    JOB_DEFAULT_REQUESTMEMORY = 77
    SUBMIT_REQUIREMENT_NAMES = Small
    SUBMIT_REQUIREMENT_Small = RequestCpus < 100
"""
HELD = {"executable": "/bin/true", "folder": "/tmp", "hold": True}


@pytest.fixture(scope="module")
def site():
    pool = Pool().start(SITE)
    yield pool
    pool.close()


def client(site, user):
    account(user)
    return Http(site, site.out("kuntur", "token", "user", user, user="root"))


@pytest.fixture(scope="module")
def alice(site):
    return client(site, USER_A)


def ended(http, job):
    return until(lambda: not (found := http.get(f"/jobs/{job}"))["is_queued"] and found["ad"], f"{job} to end")


def test_a_submission_runs_as_its_user_with_its_words_and_files_unchanged(site, alice):
    show = "import json, os, sys; print(json.dumps([os.getuid(), os.environ['V'], *sys.argv[1:], open('in').read()]))"
    site.write("run/in", "input")
    site.write("run/out/keep", "")
    site.write("run/show.py", f"#!{sys.executable}\n{show}\nopen('made', 'w').write('output')")
    words = ["two words", 'it\'s "so"', "$(Process) $ENV(HOME)", "a\ninclude command : id", ""]
    queued = alice.post(
        "/jobs",
        executable="show.py",
        folder=str(site.work / "run"),
        environment={"V": "a 'b'"},
        input_files=["in"],
        output_files=["made"],
        log="log",
        jobs=[{"arguments": words, "output": "out/0"}, {"environment": {"V": "c"}, "output": "out/1"}],
    )
    assert (queued["count"], queued["warnings"]) == (2, [])
    assert [ended(alice, f"{queued['cluster']}.{proc}")["ExitCode"] for proc in (0, 1)] == [0, 0]
    uid = account(USER_A).pw_uid
    assert json.loads(site.read("run/out/0")) == [uid, "a 'b'", *words, "input"]
    assert json.loads(site.read("run/out/1")) == [uid, "c", "input"]
    assert site.read("run/made") == "output" and site.events("run/log")[:2] == [0, 0]
    assert len(alice.get("/history", cluster=queued["cluster"])["ads"]) == 2


def test_the_sites_defaults_and_rules_apply(alice):
    attributes = {"jobprio": 3, "Sum": {"expression": "1+JobPrio"}}
    cluster = alice.post("/jobs", **HELD, request_gpus=1, requirements="Fast || Big", attributes=attributes)["cluster"]
    ad = {name.lower(): value for name, value in alice.get(f"/jobs/{cluster}.0")["ad"].items()}
    assert (ad["site"], ad["requestmemory"], ad["jobprio"], ad["jobstatus"]) == ("north", 77, 3, 5)
    assert ad["sum"]["expression"].replace(" ", "") == "1+JobPrio"
    assert ad["requirements"]["expression"].startswith("(Fast || Big) && ")
    assert "TARGET.GPUs >= RequestGPUs" in ad["requirements"]["expression"]
    assert "Small" in alice.post("/jobs", 403, **HELD, request_cpus=100)["message"]
    assert "cron_minute" in alice.post("/jobs", 400, **HELD, jobs=[{"attributes": {"CronMinute": 5}}])["message"]
    assert "Owner" in alice.post("/jobs", 403, **HELD, attributes={"Owner": USER_B})["message"]


def test_a_repeat_with_a_reserved_id_queues_nothing_more(site, alice):
    cluster = alice.post("/reservations")["cluster"]
    assert "not reserved for you" in client(site, USER_B).post("/jobs", 404, **HELD, cluster=cluster)["message"]
    assert [alice.post("/jobs", **HELD, cluster=cluster, jobs=[{}, {}])["count"] for _ in range(2)] == [2, 2]
    assert site.queued(str(cluster), "ProcId") == ["0", "1"]


def test_pages_give_each_job_once(alice):
    jobs = [{"attributes": {"N": number}} for number in range(1200)]
    cluster = alice.post("/jobs", **HELD, jobs=jobs)["cluster"]
    pages = [alice.get("/jobs", cluster=cluster)]
    while pages[-1]["next"]:
        pages.append(alice.get("/jobs", cluster=cluster, cursor=pages[-1]["next"]))
    assert len(pages) > 1 and [ad["N"] for page in pages for ad in page["ads"]] == list(range(1200))
    page = alice.get("/jobs", owner=USER_A, constraint="N > 1100", attributes="N", limit=2)
    assert page == {"ads": [{"ClusterId": cluster, "ProcId": n, "N": n} for n in (1101, 1102)], "next": None}


def test_the_terms_of_a_listing_must_all_hold(alice):
    _, cluster = (alice.post("/jobs", **HELD)["cluster"] for _ in range(2))
    assert [ad["ClusterId"] for ad in alice.get("/jobs", cluster=cluster, owner=USER_A)["ads"]] == [cluster]
    assert alice.get("/jobs", cluster=cluster, owner=USER_B)["ads"] == []


def test_only_the_owner_acts_on_a_job(site, alice):
    cluster = alice.post("/jobs", **HELD, requirements="false")["cluster"]
    job, bob = f"{cluster}.0", client(site, USER_B)
    assert bob.post("/actions/remove", ids=[job])["failures"] == [{"id": job, "fate": "denied"}]
    assert bob.post("/actions/edit", ids=[job], attributes={"A": 1})["denied"] == 1
    assert bob.post("/actions/remove", constraint="true")["done"] == alice.post("/actions/remove", ids=[])["done"] == 0
    assert alice.post("/actions/release", ids=[str(cluster)])["done"] == 1
    assert alice.post("/actions/hold", constraint=f"ClusterId == {cluster}", reason="lunch")["done"] == 1
    assert alice.post("/actions/edit", ids=[job], attributes={"Note": "1 + 1"})["done"] == 1
    assert site.queued(job, "Note", "HoldReason") == [f"1 + 1 lunch (by user {USER_A})"]
    assert alice.post("/actions/remove", ids=[job])["done"] == 1
    assert ended(alice, job)["JobStatus"] == 3


def test_slots_are_listed(alice):
    (slot,) = alice.get("/slots", constraint="PartitionableSlot", attributes="TotalCpus")["ads"]
    assert slot["TotalCpus"] == 4 and slot["Name"].startswith("slot1@")


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "says"),
    [
        ("GET", "/jobs?constraint=1%2B", None, 400, "not a valid expression"),
        ("GET", "/jobs?constrain=false", None, 400, "unknown field `constrain`"),
        ("GET", "/jobs?owner=a&owner=b", None, 400, "twice"),
        ("GET", "/jobs/99999.0", None, 404, "neither the queue nor the history"),
        ("POST", "/actions/remove", "{}", 400, "Give ids or a constraint"),
        ("POST", "/actions/remove?ids=1.0", '{"constraint": "true"}', 400, "none in the URL"),
        ("POST", "/actions/remove", "ids=1.0", 400, "JSON is malformed"),
        ("POST", "/jobs", json.dumps(HELD | {"folder": "here"}), 400, "$.folder"),
        ("POST", "/jobs", json.dumps(HELD | {"requirements": "a) || (b"}), 400, "not a valid expression"),
    ],
)
def test_a_mistake_is_named(alice, method, path, body, status, says):
    got, problem = alice.send(method, path, body)
    assert got == status and says in problem["message"]


def test_a_body_past_the_limit_is_refused_before_it_is_read(alice):
    status, problem = alice.send("POST", "/jobs", headers={"Content-Length": str(2**24 + 1)})
    assert (status, problem["code"]) == (413, "too_large")


def test_root_cannot_submit_to_a_shared_pool(site):
    assert "root's jobs" in client(site, "root").post("/jobs", 403, **HELD)["message"]
