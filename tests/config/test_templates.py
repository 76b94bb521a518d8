import pytest

from kuntur.config import Config
from kuntur.config.check import check_config
from kuntur.config.templates import CATEGORIES, public_templates

ARGUMENTS = {
    "preempt_if": "X",
    "want_hold_if": "X, 5, why",
    "monitor": "a, Periodic, 5, /bin/true, SUM:x",
    "scheddusermapfile": "map, /map",
    "assignaccountinggroup": "/map",
    "setjobattrfromusermap": "A, B, map",
    "oneshotcronhook": "STARTD_CRON, a, /bin/true",
    "periodiccronhook": "STARTD_CRON, a, 5m, /bin/true",
    "continuouscronhook": "STARTD_CRON, a, /bin/true",
}


def test_every_template_is_clean_or_says_that_it_has_no_effect():
    for category in CATEGORIES:
        for template in public_templates(category):
            arguments = ARGUMENTS.get(template.name.lower(), "a, 5, /bin/true" if "Cron" in template.name else "")
            config = Config.from_text(f"X = True\nuse {category} : {template.name}({arguments})")
            problems = [finding.problem for finding in check_config(config, counts_accepted=True)]
            warning = f"The template {category.upper()} : {template.name} has no effect in Kuntur."
            assert problems == ([] if template.has_effect else [warning])


@pytest.mark.parametrize(
    ("use", "name", "value"),
    [
        ("ROLE : Submit, execute CentralManager", "DAEMON_LIST", "MASTER SCHEDD STARTD COLLECTOR NEGOTIATOR"),
        ("FEATURE : PartitionableSlot", "SLOT_TYPE_1", "100%"),
        ("FEATURE : PartitionableSlot(2, cpus=2, mem=50%)", "SLOT_TYPE_2", "cpus=2, mem=50%"),
        ("FEATURE : StaticSlots(1, 4)", "NUM_SLOTS_TYPE_1", "4"),
        ("FEATURE : StartdCronPeriodic(a, 5m, /p, -x y) StartdCronOneShot(b, /q)", "STARTD_CRON_JOBLIST", "a b"),
        ("FEATURE : StartdCronPeriodic(a, 5m, /p, -x y)", "STARTD_CRON_a_ARGS", "-x y"),
        (
            "POLICY : Want_Hold_If(X, 5, too big, sorry)",
            "WANT_HOLD_REASON",
            'ifThenElse(1, "too big, sorry", UNDEFINED)',
        ),
        ("POLICY : Want_Hold_If(X, 5, a) Want_Hold_If(X, 6, b)", "PREEMPT", "1 || 1 || False"),
        ("POLICY : Limit_Job_Runtimes(2*(30+30))", "MaxJobRetirementTime", "2*(30+30)+120"),
        ("POLICY : Desktop_Hours(9, 17)", "START", "(ClockMin < 510 || ClockMin > 1020)"),
        ("SECURITY : Recommended(me, a, b)", "ALLOW_ADMINISTRATOR", "me@* condor@password a b"),
    ],
)
def test_a_template_sets_what_htcondors_does(use, name, value):
    assert Config.from_text(f"X = 1\nuse {use}").get(name) == value


def test_a_template_can_be_used_on_a_condition():
    config = Config.from_text("AUTO_USE_ROLE_Submit = $(ON)\nAUTO_USE_ROLE_Execute = false\nON = true")
    assert (config.get("DAEMON_LIST"), config.origin("DAEMON_LIST")) == ("MASTER SCHEDD", ("<text>", 1))
