"""`kuntur check`: finds mistakes in configs, submit files and DAGs, with no pool running."""

import os
import re

from kuntur.cli.options import Arguments, Command, Option
from kuntur.config import Config, load_config
from kuntur.config.loader import Loader
from kuntur.config.text import read_text
from kuntur.errors import Finding, InputError

COMMAND = Command(
    "kuntur check",
    "Find mistakes in the pool's config, or in the configs, submit files and DAGs named. Exits 1 if there is one.",
    "[OPTIONS] [FILE...]",
    [
        Option("config", "Read each file as a config, whatever it looks like"),
        Option("submit", "Read each file as a submit file, whatever it looks like"),
        Option("dag", "Read each file as a DAG, whatever it looks like"),
    ],
    "kuntur check /etc/condor/config.d/50-policy.conf analysis.sub",
)

_SUBMIT_ENDINGS = (".sub", ".submit", ".jdl", ".job", ".jds")
_CONFIG_ENDINGS = (".conf", ".config", ".local", "condor_config")
_SUBMIT_LINE = r"(?im)^[ \t]*(queue\b(?![ \t]*=)|(executable|universe|\+\w+)[ \t]*=)"
_DAG_LINE = r"(?im)^[ \t]*(job|node|splice|subdag[ \t]+external)[ \t]+[^\s=]+[ \t]+[^\s=]"


def _kind(path: str, arguments: Arguments) -> str:
    if given := arguments.last("config", "submit", "dag"):
        return given
    for kind, endings in (("submit", _SUBMIT_ENDINGS), ("config", _CONFIG_ENDINGS), ("dag", (".dag",))):
        if path.lower().endswith(endings):
            return kind
    # A block may hold a submit template or a job transform, which says nothing about the file around it.
    text = re.sub(r"(?ms)(?<=@=)[ \t]*(\w+)$.*?(^[ \t]*@\1$|\Z)", "", read_text(path))
    return "dag" if re.search(_DAG_LINE, text) else "submit" if re.search(_SUBMIT_LINE, text) else "config"


def _judge(config: Config) -> list[Finding]:
    from kuntur.config.check import check_config
    from kuntur.security.advice import rule_findings

    findings = check_config(config, counts_accepted=True)
    if config.is_set("SCITOKENS_TRUSTED_ISSUERS") or os.path.exists(config.path("CERTIFICATE_MAPFILE")):
        from kuntur.security.outsiders import entry_findings

        findings += entry_findings(config)
    if config.is_set("JOB_ROUTER_ROUTE_NAMES"):
        from kuntur.federation.router.routes import route_findings

        findings += [finding for finding in route_findings(config) if str(finding) not in map(str, findings)]
    try:
        findings += rule_findings(config)
    except InputError as error:
        if not any((each.file, each.line) == (error.finding.file, error.finding.line) for each in findings):
            findings.append(error.finding)
    return findings


def _worker_findings() -> list[Finding]:
    """What this machine's worker would refuse, which only its own config can be asked."""
    from kuntur.master.roles import WORKER, listed_roles
    from kuntur.worker.inventory import Surveyor
    from kuntur.worker.layout import divide
    from kuntur.worker.probe_config import probe_specs
    from kuntur.worker.settings import Settings

    def lay_out(config: Config) -> None:
        folder = os.path.abspath(config.path("EXECUTE"))
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        divide(config, Surveyor().inventory(config.with_values({"EXECUTE": folder})))

    config, findings = load_config("STARTD"), []
    if WORKER not in listed_roles(config):
        return []
    for read in (lay_out, probe_specs, lambda config: Settings(config, not config.is_personal)):
        try:
            read(config)
        except InputError as error:
            findings.append(error.finding)
    return findings + _uncounted_slot_types(config)


def _uncounted_slot_types(config: Config) -> list[Finding]:
    return [
        Finding(*config.origin(name), f"No slot has {name}.", f"Set NUM_SLOTS_TYPE_{found[1]} to how many should.")
        for name in config.names()
        if (found := re.fullmatch(r"(?i)SLOT_TYPE_([1-9][0-9]*)", name))
        and config.get(name)
        and not config.get(f"NUM_SLOTS_TYPE_{found[1]}")
    ]


def _config_findings(files: list[str]) -> list[Finding]:
    if not files:
        findings = _judge(load_config())
        places = {(finding.file, finding.line) for finding in findings}
        return findings + [finding for finding in _worker_findings() if (finding.file, finding.line) not in places]
    named = {os.path.realpath(file) for file in files}
    pool = _pool_config()
    if pool and named <= {os.path.realpath(source) for source in pool.sources}:
        # Files of the pool's own config are judged with the rest of it, which may read their macros.
        return [finding for finding in _judge(pool) if os.path.realpath(finding.file) in named]
    loader = Loader(Config(), run_commands=False)
    loader.read_named(files)
    return _judge(loader.config)


def _pool_config() -> Config | None:
    """None if it is broken: the files named may be the ones that mend it."""
    try:
        return load_config()
    except InputError:
        return None


def _submit_findings(file: str) -> list[Finding]:
    from kuntur.submit.check import check_submit_file

    return check_submit_file(file, load_config())


def _dag_findings(file: str) -> list[Finding]:
    from kuntur.dag.check import check_dag_file

    return check_dag_file(file, load_config("DAGMAN"))


def _findings(arguments: Arguments) -> list[Finding]:
    findings: list[Finding] = []
    configs = []
    for file in arguments.words:
        try:
            if (kind := _kind(file, arguments)) == "config":
                configs.append(file)
            else:
                findings += _dag_findings(file) if kind == "dag" else _submit_findings(file)
        except InputError as error:
            findings.append(error.finding)
        except OSError as error:
            findings.append(
                Finding(file, 0, f"Cannot read it: {error.strerror}.", "Name a config, a submit file or a DAG.")
            )
    if configs or not arguments.words:
        try:
            findings += _config_findings(configs)
        except InputError as error:
            findings.append(error.finding)
    return findings


def _action(arguments: Arguments) -> int:
    findings = _findings(arguments)
    for finding in findings:
        print(finding)
    count = len(findings)
    print(f"{count} finding{'s' * (count > 1)}." if count else "No findings.")
    return 1 if findings else 0


def main() -> int:
    return COMMAND.run(_action)
