"""From an administrator's config to the ads of the slots."""

import os

import pytest

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.slots.machine import Machine
from kuntur.worker.inventory import Surveyor
from kuntur.worker.probe_config import Output, probe_specs
from kuntur.worker.settings import Settings
from kuntur.worker.slot_ads import slot_specs

BASE = "NUM_CPUS = 8\nMEMORY = 8000\nDISK = 80000\nEXECUTE = /tmp\n"
NVIDIA_SMI = """#!/bin/sh
[ $# = 0 ] && echo '| NVIDIA-SMI 550.54   Driver Version: 550.54   CUDA Version: 12.4 |' && exit
echo '0, GPU-aaaaaaaa-0000-1111-2222-333333333333, 40960, 8.0, 00000000:17:00.0, Enabled, 550.54, NVIDIA A100, PCIe'
echo '1, GPU-bbbbbbbb-0000-1111-2222-333333333333, 15360, 7.5, 00000000:65:00.0, [N/A], 550.54, Tesla T4'
"""


def machine_of(text):
    config = Config.from_text(BASE + text, "STARTD")
    return Machine("node", slot_specs(config, "node", Surveyor().inventory(config), {}), 0)


def shown(text, *names):
    return [tuple(ad.evaluate(name) for name in names) for ad in machine_of(text).ads()]


def script(folder, name, text):
    (folder / name).write_text(text)
    (folder / name).chmod(0o755)
    return folder / name


def test_the_default_is_one_partitionable_slot():
    assert shown("RESERVED_MEMORY = 1000", "SlotType", "Cpus", "Memory", "Disk") == [("Partitionable", 8, 7000, 80000)]


@pytest.mark.parametrize(
    ("share", "size"),
    [
        ("25%", (2, 2000, 20000)),
        ("1/4", (2, 2000, 20000)),
        ("", (4, 4000, 40000)),
        ("cpus=1", (1, 4000, 40000)),
        ("CPUs = 3 ,\tRAM = 1 / 8, Disk = 10 %  # the small ones", (3, 1000, 8000)),
        ("cpus=50%,mem=10%,auto", (4, 800, 40000)),
        ("c=1 m=2G d=5MB swap=1%", (1, 2048, 5120)),
        ("1/8, cpus=2", (2, 1000, 10000)),
    ],
)
def test_a_slot_types_share_is_read_in_every_way_that_sites_write_it(share, size):
    assert shown(f"SLOT_TYPE_1 = {share}\nNUM_SLOTS_TYPE_1 = 2", "Cpus", "Memory", "Disk") == [size] * 2


def test_slots_that_do_not_say_share_what_the_others_leave():
    text = "SLOT_TYPE_1 = cpus=2, memory=6000\nNUM_SLOTS_TYPE_1 = 1\nNUM_SLOTS_TYPE_3 = 2"
    assert shown(text, "SlotTypeID", "SlotType", "Cpus", "Memory") == [
        (1, "Static", 2, 6000),
        *[(3, "Static", 3, 1000)] * 2,
    ]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("SLOT_TYPE_1 = cpus=3\nNUM_SLOTS_TYPE_1 = 3", 2, "need 9 Cpus"),
        ("NUM_SLOTS = 9", 1, "NUM_CPUS"),
        ("NUM_SLOTS = 99999999999", 1, "from 1 to"),
        ("SLOT_TYPE_1 = cpus=many\nNUM_SLOTS_TYPE_1 = 1", 1, "cpus=many"),
        ("SLOT_TYPE_1 = 1/0\nNUM_SLOTS_TYPE_1 = 1", 1, "1/0"),
        ("SLOT_TYPE_1 = tapes=1\nNUM_SLOTS_TYPE_1 = 1", 1, "tapes=1"),
        ("SLOT_TYPE_1 = dongles=1\nNUM_SLOTS_TYPE_1 = 1", 1, "dongles=1"),
        ("START = (", 1, "START"),
        ("MACHINE_RESOURCE_INVENTORY_X = /absent", 1, "/absent"),
        ("MACHINE_RESOURCE_X = a\nENVIRONMENT_FOR_AssignedX = X=/(//", 2, "pattern"),
        ("CGROUP_MEMORY_LIMIT_POLICY = firm", 1, "hard, soft or none"),
        ("USER_JOB_WRAPPER = /absent", 1, "/absent"),
        ("SLOT_UID_RANGE = 0-10", 1, "range"),
        ("STARTD_CRON_JOBLIST = A", 1, "STARTD_CRON_A_EXECUTABLE"),
        ("STARTD_CRON_JOBLIST = A\nSTARTD_CRON_A_EXECUTABLE = /a\nSTARTD_CRON_A_PERIOD = soon", 3, "soon"),
    ],
)
def test_a_mistake_is_refused_with_its_line(text, line, words):
    config = Config.from_text(BASE + text, "STARTD")
    with pytest.raises(InputError, match=words) as caught:
        Settings(config, True), probe_specs(config), machine_of(text)
    assert caught.value.finding.line == BASE.count("\n") + line


def test_a_slot_or_a_type_can_have_its_own_attributes_and_policy():
    text = """
        NUM_SLOTS_TYPE_1 = 2
        NUM_SLOTS_TYPE_2 = 1
        STARTD_ATTRS = Colour, Unquoted, Unset
        Colour = "grey"
        Unquoted = not a string
        slot2_colour = "red"
        SLOT_TYPE_2_Colour = "blue"
        SLOT_TYPE_2_START = false
    """
    assert shown(text, "Colour", "Requirements") == [("grey", True), ("red", True), ("blue", False)]
    assert not any("Unquoted" in ad or "Unset" in ad for ad in machine_of(text).ads())


def test_custom_resources_come_from_a_number_a_list_or_a_command(tmp_path):
    command = script(tmp_path, "count", "#!/bin/sh\nprintf 'DetectedTapes = \"t1, t2, t3\"\\r\\nTapeSpeed = 9\\r\\n'\n")
    text = f"""
        MACHINE_RESOURCE_Tokens = 2 * 3
        MACHINE_RESOURCE_INVENTORY_Tapes = {command}
        OFFLINE_MACHINE_RESOURCE_Tapes = t2
        NUM_SLOTS = 2
    """
    assert shown(text, "Tokens", "AssignedTapes", "TapeSpeed") == [(3, "t1", 9), (3, "t3", 9)]


def test_no_unit_of_a_resource_is_lost_among_more_slots_than_it_divides_into():
    text = "MACHINE_RESOURCE_Dongles = red, blue\nMACHINE_RESOURCE_Tokens = 4\nNUM_SLOTS = 3"
    assert shown(text, "Dongles", "Tokens") == [(1, 2), (1, 1), (0, 1)]


def test_gpus_are_found_through_a_stand_in_for_nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{script(tmp_path, 'nvidia-smi', NVIDIA_SMI).parent}:{os.defpath}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert shown("", "GPUs", "AssignedGPUs", "GPUs_MaxSupportedVersion") == [(2, "GPU-aaaaaaaa,GPU-bbbbbbbb", 12040)]
    job = ClassAd.from_wire({"RequestGPUs": 1, "RequireGPUs": ('Capability < 8 && DeviceName == "Tesla T4"',)})
    assert machine_of("use FEATURE : GPUs").slots[1].propose(job, 0).units == {"GPUs": ["GPU-bbbbbbbb"]}
    assert shown("GPU_DISCOVERY_EXTRA = -divide 4", "GPUs") == [(8,)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert shown("", "AssignedGPUs", "GPUs_GlobalMemoryMb") == [("GPU-bbbbbbbb", 15360)]


def test_a_probes_output_is_read_as_scripts_really_print_it():
    text = (
        "STARTD_CRON_JOBLIST = A\nSTARTD_CRON_A_EXECUTABLE = /a\nSTARTD_CRON_A_PERIOD = 5 M\nSTARTD_CRON_A_PREFIX = P_"
    )
    (spec,) = probe_specs(Config.from_text(text))
    output = Output(spec)
    for line in [
        "\ufeffFree\t=\t3\r\n",
        "\r\n",
        "# note\n",
        "df: warning\n",
        'Où = "x"\n',
        "SlotID = 2\n",
        "- one\n",
        'Place="Nîmes"',
    ]:
        output.take(line, 7)
    output.finish("", 7)
    assert spec.period == 300
    assert {tag: (ad.attributes, ad.constraint and str(ad.constraint)) for tag, ad in output.ads.items()} == {
        "one": ({"P_Free": 3, "P_LastUpdate": 7}, "SlotID == (2)"),
        "": ({"P_Place": "Nîmes", "P_LastUpdate": 7}, None),
    }
