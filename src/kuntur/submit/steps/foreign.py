"""The ads of the less common jobs: in containers, in another system, and, as only HTCondor runs, in a VM or Java."""

from __future__ import annotations

import os
from collections.abc import Iterator

from kuntur.submit import values
from kuntur.submit.commands import BY_SPELLING
from kuntur.submit.grid_resource import REMEDY, BadResource, parse_resource
from kuntur.submit.job import Job
from kuntur.submit.steps.eviction import own_checks
from kuntur.submit.steps.program import grid_type, positive_size, set_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.job import Step

_GRID_TYPES = ("condor", "batch", "blah", "pbs", "sge", "lsf", "nqs", "naregi", "arc", "ec2", "gce", "azure")
_NEEDED_BY_CLOUD = {
    "ec2": ("ec2_ami_id",),
    "gce": ("gce_image", "gce_machine_type"),
    "azure": ("azure_image", "azure_location", "azure_size", "azure_admin_username", "azure_admin_key"),
}
_FROM_INSTANCE = "FROM INSTANCE"
_ADDRESS_IS_FREE = (
    "((MY.VM_CkptMac =?= UNDEFINED) || (TARGET.VM_All_Guest_Macs =?= UNDEFINED) || "
    '(stringListIMember(MY.VM_CkptMac,TARGET.VM_All_Guest_Macs,",") == FALSE))'
)


def steps(job: Job) -> tuple[list[Step], list[Step]]:
    """The steps that follow the program's, and those that add to the inputs."""
    of_universe: dict[str, list[Step]] = {"grid": [_grid], "vm": [_virtual_machine], "java": [_java_arguments]}
    return [*of_universe.get(job.universe, []), _tool_arguments, own_checks], [_container, _implied_inputs]


def _demand(job: Job, *commands: str) -> None:
    for command in commands:
        if not job.text(command):
            raise job.error("universe", f"This kind of job needs {command}.", "Add that line.")


def _grid(job: Job) -> None:
    _demand(job, "grid_resource")
    kind = grid_type(job)
    if kind not in _GRID_TYPES:
        raise job.bad_value("grid_resource", "names no known system.", REMEDY)
    try:
        parse_resource(job.text("grid_resource") or "")
    except BadResource as error:
        job.refuse("grid_resource", str(error), REMEDY)
    _demand(job, *_NEEDED_BY_CLOUD.get(kind, ()))
    keys = {"ec2_access_key_id": "EC2AccessKeyId", "ec2_secret_access_key": "EC2SecretAccessKey"}
    is_from_instance = any((job.text(command) or "").upper() == _FROM_INSTANCE for command in keys)
    for command, attribute in keys.items():
        if is_from_instance or job.text(command):
            job.set(attribute, _FROM_INSTANCE if is_from_instance else job.path(job.text(command) or ""))
        elif kind == "ec2" and not job.text(BY_SPELLING[attribute.lower()].name):
            _demand(job, command)
    if metadata := job.text("gce_metadata"):
        job.set("GceMetadata", ",".join(values.file_list(metadata)))
    _family(job, "ec2_parameter_", "EC2Param_", "EC2ParamNames")
    _family(job, "cloud_label_", "CloudLabel", "CloudLabelNames")
    _family(job, "ec2_tag_", "EC2Tag", "EC2TagNames")
    if kind == "ec2" and job.boolean("WantNameTag", True):
        job.set_default("EC2TagName", job.string("Cmd"))
        job.set_default("CloudLabelName", job.string("Cmd"))


def _family(job: Job, prefix: str, attribute_prefix: str, list_attribute: str) -> None:
    """Commands named `prefix` and a word. `prefix` and "names" may give the words' exact spellings."""
    members = {word.lower().replace(".", "_"): word for word in values.words(job.text(f"{prefix}names") or "")}
    for name in sorted(job.macros.names()):
        if name.startswith(prefix) and name != f"{prefix}names" and (text := job.text(name)):
            word = job.written(name)[len(prefix) :]
            members.setdefault(word.lower(), word)
            job.set(attribute_prefix + word, text)
    if members:
        job.set(list_attribute, (", " if prefix == "ec2_parameter_" else ",").join(members.values()))


def _virtual_machine(job: Job) -> None:
    kind = (job.text("vm_type") or "").lower()
    if kind == "vmware":
        raise job.bad_value("vm_type", "is no longer a hypervisor of HTCondor's.", "Use kvm or xen.")
    _demand(job, *{"kvm": ["vm_disk"], "xen": ["vm_disk", "xen_kernel"]}.get(kind, []))
    if not all(disk.count(":") in (2, 3) for disk in values.file_list(job.text("vm_disk") or "")):
        raise job.bad_value("vm_disk", "is not a list of disks.", "Write each as file:device:permission.")
    if kind:
        job.set("JobVMType", kind)
    for attribute in ("JobVMCheckpoint", "JobVMNetworking", "JobVMVNCConsole"):
        job.set_default(attribute, False)
    if job.flag("JobVMNetworking") and (network := job.text("vm_networking_type")):
        job.set("JobVMNetworkingType", network)
    if job.string("VMPARAM_Xen_Kernel").lower() == "vmx":
        job.set("JobVMHardwareVT", True)
    megabytes = positive_size(job, "vm_memory", values.MB)
    job.set("JobVMMemory", megabytes)
    job.set("ExecutableSize", megabytes * 1024)
    job.set("JobVM_VCPUS", max(job.integer("vm_vcpus") or 1, 1))
    job.set("#ShouldTransferFiles", "YES")
    job.set("#WhenToTransferOutput", "ON_EXIT_OR_EVICT" if job.flag("JobVMCheckpoint") else "ON_EXIT")


def _java_arguments(job: Job) -> None:
    set_arguments(job, "java_vm_arguments", "JavaVMArgs", "JavaVMArguments")


def _tool_arguments(job: Job) -> None:
    if job.text("tool_daemon_cmd"):
        set_arguments(job, "tool_daemon_arguments", "ToolDaemonArgs", "ToolDaemonArguments")


def _implied_inputs(job: Job) -> None:
    names = [job.string("ToolDaemonCmd"), job.string("ToolDaemonInput")]
    if job.universe == "java" and job.string("ShouldTransferFiles") != "NO":
        names += [job.string("Cmd"), job.string("JarFiles")]
        job.set("Cmd", "java")
        job.set("TransferExecutable", False)
    job.set("#Implied", ",".join(names))


def _container(job: Job) -> None:
    if not job.container:
        return
    if docker_image := job.text("docker_image"):
        job.set("DockerImage", values.unquoted(docker_image))
    if image := job.text("container_image"):
        _container_image(job, image)
    elif not job.has("DockerImage"):
        _demand(job, f"{job.container}_image")
    if job.container == "container" and not job.flag("TransferContainer", True):
        job.set("ContainerImageSource", "local")
    if services := job.text("container_service_names"):
        job.set("ContainerServiceNames", services)
        for service in values.words(services):
            _demand(job, f"{service}_container_port")
            job.set(f"{service}_ContainerPort", job.integer(f"{service}_container_port") or 0)


def _container_image(job: Job, image: str) -> None:
    name = values.unquoted(image)
    if not name or name.startswith(("instance://", "library://", "shub://")):
        raise job.bad_value("container_image", "is not an image.", "Name a .sif file, a folder or a docker:// URL.")
    job.set("ContainerImage", name)
    job.set({"DockerURL": "WantDockerImage", "SIF": "WantSIF"}.get(_image_kind(name), "WantSandboxImage"), True)
    if not job.flag("TransferContainer", True) or image.startswith("/cvmfs"):
        job.set("ContainerImageSource", "local")
    elif image.startswith(("docker://", "oras://")):
        job.set("ContainerImageSource", image.partition(":")[0])
    else:
        job.set("ContainerImage", os.path.basename(image.removesuffix("/")))
        job.set("ContainerImageFullPath", image)
        job.set("ContainerImageSource", image.partition(":")[0] if ":" in image else "cedar")
        if job.flag("ContainerIsCommon"):
            job.set("_x_catalog_condor_container_image", image)
            job.set("_x_common_input_catalogs", "condor_container_image")
            job.set_default("TransferInput", "")
        else:
            job.set("#Image", image)


def _image_kind(name: str) -> str:
    return "DockerURL" if name.startswith("docker:") else "SIF" if name.endswith(".sif") else "SandboxImage"


def platform_clauses(job: Job, tested: frozenset[str]) -> Iterator[str]:
    if job.container == "docker":
        yield "TARGET.HasDocker"
        if job.string("DockerNetworkType") not in ("", "host", "none", "nat"):
            yield "StringListMember(My.DockerNetworkType,TARGET.DockerNetworks)"
    elif job.container:
        kind = "DockerURL" if job.has("DockerImage") else _image_kind(job.string("ContainerImage"))
        yield f"TARGET.HasContainer && TARGET.Has{kind}"
    else:
        needs = {
            "hasvm": "(TARGET.HasVM =?= true)",
            "vm_type": "(TARGET.VM_Type == MY.JobVMType)",
            "vm_availnum": "(TARGET.VM_AvailNum > 0)",
        }
        yield from (clause for attribute, clause in needs.items() if attribute not in tested)
        if job.flag("JobVMCheckpoint"):
            yield _ADDRESS_IS_FREE


def guest_clauses(job: Job, tested: frozenset[str]) -> Iterator[str]:
    if job.string("JobVMType") != "xen":
        yield "(TARGET.TotalMemory >= MY.JobVMMemory)"
    if "vm_memory" not in tested:
        yield "(TARGET.VM_Memory >= MY.JobVMMemory)"
    for feature in ("HardwareVT", "Networking"):
        if job.flag(f"JobVM{feature}") and f"vm_{feature.lower()}" not in tested:
            yield f"TARGET.VM_{feature}"
    if job.has("JobVMNetworkingType"):
        yield 'stringListIMember(JobVMNetworkingType,TARGET.VM_Networking_Types,",")'
