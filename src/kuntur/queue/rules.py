"""The rules that an access point's config lays on its jobs."""

from typing import NamedTuple

from kuntur.classad import ClassAd, Expr, is_true, reads
from kuntur.classad.usermaps import has_map
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.config.user_maps import maps_in_rules
from kuntur.errors import InputError
from kuntur.queue.attributes import FIXED, Rejected, check_size
from kuntur.queue.job import Job, encode_ad
from kuntur.queue.policy import Policy
from kuntur.queue.transform import Transform


class _Requirement(NamedTuple):
    name: str
    condition: Expr
    reason: Expr | None
    is_warning: bool


class SiteRules:
    def __init__(self, name: str, config: Config, fault: str = "") -> None:
        self._fault = fault
        self._maps = maps_in_rules(config)
        self.ad = ClassAd({"MyType": "Scheduler", "Name": name, "Machine": name.rpartition("@")[2]})
        self.policy = Policy(config)
        self.transforms = [_transform(config, name) for name in config.words("JOB_TRANSFORM_NAMES")]
        self._requirements = [_requirement(config, name) for name in config.words("SUBMIT_REQUIREMENT_NAMES")]
        self._immutable = FIXED | _names(config, "IMMUTABLE_JOB_ATTRS") | _names(config, "SECURE_JOB_ATTRS")
        self._protected = _names(config, "PROTECTED_JOB_ATTRS")
        self.secure = _names(config, "SECURE_JOB_ATTRS")
        self.super_users = frozenset(config.words("QUEUE_SUPER_USERS"))
        self.all_users_trusted = config.boolean("QUEUE_ALL_USERS_TRUSTED")
        self.limits = {
            knob: config.integer(f"MAX_JOBS_{knob}") for knob in ("PER_SUBMISSION", "PER_OWNER", "SUBMITTED")
        }
        self.most_running = config.integer("MAX_JOBS_RUNNING")
        self.allows_ssh = config.expression("SCHEDD_ENABLE_SSH_TO_JOB")
        self.start_local = config.expression("START_LOCAL_UNIVERSE")
        self.start_scheduler = config.expression("START_SCHEDULER_UNIVERSE")
        self.machine_attributes = config.words("SYSTEM_JOB_MACHINE_ATTRS")
        self.machine_attributes_kept = config.integer("SYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH")

    @property
    def fault(self) -> str:
        """Why the real rules cannot be applied. While they cannot, no job is submitted or edited."""
        for name in self._maps:
            if not has_map(name):
                return f"Its rules read the user map {name}, which the manager lacks. Define it in that config too."
        return self._fault

    @property
    def judges_submissions(self) -> bool:
        return bool(self.transforms or self._requirements)

    def tells_apart(self, ad: ClassAd, varying: frozenset[str]) -> bool:
        """Whether these rules may treat two jobs differently that differ from `ad` only in `varying`."""
        if not self.judges_submissions:
            return False
        if any(transform.is_unpredictable for transform in self.transforms):
            return True
        named = {word for transform in self.transforms for word in transform.words}
        named |= {name for rule in self._requirements for name in _names_in(rule.condition)}
        read = reads(ad, named)
        return read.opaque or read.random or not varying.isdisjoint(read.own | named)

    def judge(self, ad: ClassAd, now: float) -> list[str]:
        """Refuse a job that fails a submit requirement. Returns the warnings of those that only warn."""
        failed = self._failed(ad, now)
        for rule, reason in failed.items():
            if not rule.is_warning:
                raise Rejected(reason, "denied")
        return list(failed.values())

    def _failed(self, ad: ClassAd, now: float) -> dict[_Requirement, str]:
        failed = {}
        for rule in self._requirements:
            if not is_true(rule.condition.evaluate(self.ad, ad, now)):
                reason = rule.reason and rule.reason.evaluate(self.ad, ad, now)
                failed[rule] = reason if isinstance(reason, str) else f"Submit requirement {rule.name} not met."
        return failed

    def check_edit(self, job: Job, attributes: WireAd, is_super_user: bool, now: float) -> None:
        """Every way for a user to change a queued job passes here. The names and values are already checked."""
        if self.fault:
            raise Rejected(f"{self.ad.string('Name')} takes no edits until its config is mended: {self.fault}")
        self._check_editable(attributes, is_super_user)
        check_size(encode_ad(job.own() | attributes))
        if self._requirements:
            self.judge_edit(job.ad, attributes, now)

    def _check_editable(self, attributes: WireAd, is_super_user: bool) -> None:
        for name in attributes:
            if name.lower() in self._immutable:
                raise Rejected(f'Update of attribute "{name}" is not allowed.', "denied")
            if name.lower() in self._protected and not is_super_user:
                raise Rejected(f"Only an administrator can change {name}: PROTECTED_JOB_ATTRS names it.", "denied")

    def judge_edit(self, ad: ClassAd, attributes: WireAd, now: float) -> None:
        """Refuse an edit that makes a job fail a submit requirement. One that it already fails does not count."""
        before = self._failed(ad, now)
        for rule, reason in self._failed(ClassAd.from_wire(attributes, ad), now).items():
            if not rule.is_warning and rule not in before:
                raise Rejected(reason, "denied")


def _names(config: Config, knob: str) -> frozenset[str]:
    return frozenset(name.lower() for name in config.words(knob))


def _names_in(expr: Expr) -> frozenset[str]:
    read = reads(ClassAd(), [expr])
    return frozenset({"procid"}) if read.opaque or read.random else read.own | read.target


def _transform(config: Config, name: str) -> Transform:
    knob = f"JOB_TRANSFORM_{name}"
    if config.raw(knob) is None:
        raise _undefined(config, "JOB_TRANSFORM_NAMES", knob)
    return Transform(name, config.raw(knob) or "", config, *config.origin(knob))


def _requirement(config: Config, name: str) -> _Requirement:
    knob = f"SUBMIT_REQUIREMENT_{name}"
    condition = config.expression(knob)
    if condition is None:
        raise _undefined(config, "SUBMIT_REQUIREMENT_NAMES", knob)
    is_warning = config.boolean(f"{knob}_IS_WARNING", default=False)
    return _Requirement(name, condition, config.expression(f"{knob}_REASON"), is_warning)


def _undefined(config: Config, listing: str, knob: str) -> InputError:
    return InputError(*config.origin(listing), f"{listing} calls for {knob}, which is not set.", "Set it, or drop it.")
