"""The slot that a worker would advertise on a machine like this one, for deciding whether to start one."""

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd, to_wire
from kuntur.config import Config
from kuntur.slots.claim import SlotSpec
from kuntur.slots.slot import unit_attribute
from kuntur.transfer.plugins import BUILT_IN
from kuntur.worker.containers import Containers
from kuntur.worker.inventory import Inventory
from kuntur.worker.slot_ads import slot_specs

_TRANSFERS: WireAd = {
    **dict.fromkeys(("HasFileTransfer", "HasPerFileEncryption", "HasSelfCheckpointTransfers"), True),
    "HasJobTransferPlugins": True,
    "HasFileTransferPluginMethods": ",".join(sorted(BUILT_IN)),
}


def forecast(config: Config, gpus: int, gpu_properties: ClassAd) -> SlotSpec:
    sizes = {"Cpus": "NUM_CPUS", "Memory": "MEMORY", "Disk": "DISK", "Swap": "MEMORY"}
    inventory = Inventory({"GPUs": gpus, **{name: config.integer(knob) for name, knob in sizes.items()}})
    if gpus:
        units = inventory.units["GPUs"] = [f"GPU-{number}" for number in range(gpus)]
        inventory.attributes |= {unit_attribute("GPUs", unit): to_wire(gpu_properties) for unit in units}
        for name, value in gpu_properties.to_wire().items():
            inventory.attributes[f"GPUs_{name}"] = inventory.attributes[f"CUDA{name}"] = value
    name = config.string("FULL_HOSTNAME")
    return slot_specs(config, name, inventory, _TRANSFERS | Containers(config).attributes())[0]
