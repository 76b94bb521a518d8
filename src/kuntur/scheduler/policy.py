"""The site's scheduling policy, read once from its config."""

from kuntur.classad import parse
from kuntur.config import Config


class Policy:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.half_life = config.number("PRIORITY_HALFLIFE")
        if self.half_life <= 0:
            raise config.mistake("PRIORITY_HALFLIFE", "The half-life must be above 0.", "Give it in seconds.")
        self.default_factor = factor_knob(config, "DEFAULT_PRIO_FACTOR")
        self.nice_factor = factor_knob(config, "NICE_USER_PRIO_FACTOR")
        self.remote_factor = factor_knob(config, "REMOTE_PRIO_FACTOR")
        self.nice_group = config.string("NICE_USER_ACCOUNTING_GROUP_NAME") or "nice-user"
        self.guest_groups = [*config.words("FLOCK_ACCOUNTING_GROUPS"), self.nice_group]
        """Those that a job of another pool may claim, with their subgroups."""
        self.local_domain = config.string("ACCOUNTANT_LOCAL_DOMAIN")
        self.uses_weights = config.boolean("NEGOTIATOR_USE_SLOT_WEIGHTS")
        self.slot_constraint = config.expression("NEGOTIATOR_SLOT_CONSTRAINT")
        self.pre_rank = config.expression("NEGOTIATOR_PRE_JOB_RANK")
        self.post_rank = config.expression("NEGOTIATOR_POST_JOB_RANK")
        self.standby_jobs = config.integer("STANDBY_JOBS")
        self.packs_gangs = config.boolean("PARALLEL_PACKING")
        self.considers_preemption = config.boolean("NEGOTIATOR_CONSIDER_PREEMPTION")
        self.preempts_early = config.boolean("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION")
        preemption = config.expression("PREEMPTION_REQUIREMENTS")
        self.preemption = None if preemption == parse("false") else preemption
        self.preemption_rank = config.expression("PREEMPTION_RANK")
        self.reservation_delay = config.number("RESERVATION_DELAY")
        self.declared_duration = config.expression("JOB_DECLARED_DURATION")
        self.drainable = config.expression("DEFRAG_REQUIREMENTS")
        self.most_draining = config.integer("DEFRAG_MAX_CONCURRENT_DRAINING")
        self.drain_rank = config.expression("DEFRAG_RANK")
        self.whole_machine = config.expression("DEFRAG_WHOLE_MACHINE_EXPR")
        self.most_whole = config.integer("DEFRAG_MAX_WHOLE_MACHINES")
        rate = "DEFRAG_DRAINING_MACHINES_PER_HOUR"
        self.drains_per_hour = config.number(rate) if config.is_set(rate) and config.get(rate) else None


def factor_knob(config: Config, name: str) -> float:
    factor = config.number(name)
    if factor < 1:
        raise config.mistake(name, f"{name} is {factor:g}, but no priority factor is below 1.", "Use 1 or more.")
    return factor
