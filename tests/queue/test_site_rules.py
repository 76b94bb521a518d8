"""What a submission or an edit must get past."""

import pytest
from harness.virtual import ACCESS_POINT, VirtualPool, expr

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.config.user_maps import load_user_maps
from kuntur.errors import InputError
from kuntur.queue.attributes import Rejected
from kuntur.queue.transform import Transform

SMALL = """
SUBMIT_REQUIREMENT_NAMES = Small
SUBMIT_REQUIREMENT_Small = RequestCpus <= 4
SUBMIT_REQUIREMENT_Small_REASON = strcat(RequestCpus, " cores are too many")
"""


def transformed(body, config="", **attributes):
    ad = ClassAd.from_wire(attributes)
    Transform("T", body, Config.from_text(config), "site.conf", 3).apply(ad, 0)
    return ad.to_wire()


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("SET B A + 1\nDEFAULT A 5\nDEFAULT C 6", {"A": 1, "B": ("A + 1",), "C": 6}),
        ("evalset B A + 1\nEVALMACRO m B * 2\nSET C $(m)", {"A": 1, "B": 2, "C": 4}),
        ("SET B 2\nREQUIREMENTS A > 1", {"A": 1}),
        ("COPY A B\nRENAME A C", {"B": 1, "C": 1}),
        ("COPY /^(a)$/ Old\\1\nDELETE /^a$/", {"OldA": 1}),
        ("x = $(MY.A)0\nif defined MY.Z\nSET B 0\nelse\nSET B $(x)\nendif", {"A": 1, "B": 10}),
        ('[ Requirements = A == 1; copy_A = "B"; eval_set_A = B + 1; ]', {"A": 2, "B": 1}),
    ],
)
def test_each_transform_command_does_what_the_manual_says(body, result):
    assert transformed(body, A=1) == result


def test_a_users_text_in_a_transform_is_not_expanded_against_the_sites_config():
    assert transformed('SET B "$(MY.A)"', "SECRET = hush", A="$(SECRET)")["B"] == "$(SECRET)"


def test_a_faulty_transform_names_its_place():
    with pytest.raises(InputError, match=r"site\.conf, line 3: .*SETT"):
        transformed("SETT A 1")


def test_a_transform_treats_each_job_by_its_own_attributes():
    virtual = VirtualPool("""
        JOB_TRANSFORM_NAMES = Wide
        JOB_TRANSFORM_Wide @=end
            REQUIREMENTS RequestCpus > 1
            SET IsWide true
        @end
    """)
    cluster = virtual.submit(3, RequestCpus=expr("ProcId == 1 ? 1 : 8"))
    assert [virtual.job(cluster, proc).ad.boolean("IsWide") for proc in range(3)] == [True, False, True]


def test_one_job_that_fails_a_requirement_keeps_its_whole_cluster_out():
    virtual = VirtualPool(SMALL)
    with pytest.raises(Rejected, match="8 cores are too many"):
        virtual.submit(procs=[{"RequestCpus": 1}, {"RequestCpus": 8}])
    virtual.settle()
    virtual.restart()
    assert virtual.core.queue.clusters == {}


def test_an_edit_cannot_get_round_a_requirement_even_through_another_attribute():
    virtual = VirtualPool(SMALL)
    job = virtual.job(virtual.submit(RequestCpus=expr("Wanted"), Wanted=1))
    rules = virtual.core.access_points[ACCESS_POINT].rules
    rules.check_edit(job, {"Wanted": 4}, False, 0)
    with pytest.raises(Rejected, match="9 cores"):
        rules.check_edit(job, {"Wanted": 9}, False, 0)


@pytest.mark.parametrize(
    ("submission", "complaint"),
    [
        ({"Owner": "root"}, "Owner is the user who submits"),
        ({"procs": [{}, {"oWnEr": "root"}]}, "Owner is the user who submits"),
        ({"JobStatus": 2}, "JobStatus must be"),
        ({"procs": [{"Bad\nName": 1}]}, "cannot name an attribute"),
        ({"Rank": ("1 +",)}, "Rank is not an expression"),
        ({"JobPrio": 2**63}, "out of range"),
        ({"Weight": float("nan")}, "out of range"),
        ({"count": 6}, "MAX_JOBS_PER_SUBMISSION"),
        ({"Vouched": True}, "SECURE_JOB_ATTRS"),
    ],
)
def test_a_submission_that_breaks_a_rule_is_refused_by_name(submission, complaint):
    virtual = VirtualPool("MAX_JOBS_PER_SUBMISSION = 5\nSECURE_JOB_ATTRS = Vouched")
    with pytest.raises(Rejected, match=complaint):
        virtual.submit(**submission)


def test_the_queue_sets_a_jobs_identity_whatever_the_submission_says():
    virtual = VirtualPool()
    ad = virtual.job(virtual.submit(procs=[{"ClusterId": 99, "user": "root@x"}], QDate=0)).ad
    assert (ad["ClusterId"], ad["User"], ad["QDate"]) == (1, "alice@example.org", int(virtual.now))


def test_the_limit_for_an_owner_counts_that_owners_jobs_alone():
    virtual = VirtualPool("MAX_JOBS_PER_OWNER = 3")
    virtual.submit(3)
    virtual.submit(3, owner="bob@example.org")
    with pytest.raises(Rejected, match="MAX_JOBS_PER_OWNER"):
        virtual.submit()


def test_a_rule_is_not_applied_without_the_map_that_it_reads():
    virtual = VirtualPool("""
        CLASSAD_USER_MAP_NAMES = Banned
        CLASSAD_USER_MAPDATA_Banned = * mallory yes
        SUBMIT_REQUIREMENT_NAMES = Welcome
        SUBMIT_REQUIREMENT_Welcome = userMap("banned", Owner) is undefined
    """)
    load_user_maps(Config.from_text(""))
    assert "user map Banned" in virtual.core.access_points[ACCESS_POINT].fault
    load_user_maps(virtual.config)
    assert virtual.core.access_points[ACCESS_POINT].fault == ""
    with pytest.raises(Rejected, match="Welcome"):
        virtual.submit(owner="mallory@example.org")
