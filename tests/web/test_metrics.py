"""The metrics as Prometheus takes them in, and the files that are shipped for it and for Grafana."""

import json
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness.dashboard import Visitor
from harness.pool import USER_B, free_port, until

from kuntur.manager.web.census import Share
from kuntur.manager.web.metrics import share_metrics

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "packaging/monitoring"

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="prometheus and promtool are not on PATH"
)


def promtool(*words, stdin=""):
    done = subprocess.run(["promtool", *words], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def query(busy, tmp_path_factory):
    """Asks a Prometheus that was set up as docs/monitoring.md says."""
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    config = (SHIPPED / "prometheus.yml").read_text().replace("cm.example.org:9618", f"127.0.0.1:{busy.port}")
    assert "example.org" not in config
    (folder / "prometheus.yml").write_text(config.replace("30s", "1s"))
    token = busy.out("condor_token_create", "-identity", "prometheus", "-authz", "READ", user="root")
    (folder / "kuntur.token").write_text(token + "\n")
    shutil.copy(busy.root / "local/run/authority.pem", folder / "kuntur-authority.pem")
    shutil.copy(SHIPPED / "alerts.yml", folder)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        with opener.open(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as response:
            return [float(each["value"][1]) for each in json.load(response)["data"]["result"]]

    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    with open(folder / "log", "w") as log, subprocess.Popen(["prometheus", *flags], cwd=folder, stderr=log) as server:
        try:
            until(lambda: "Server is ready" in (folder / "log").read_text(), "Prometheus to start")
            until(lambda: sum(query("count_over_time(kuntur_cores[1m])")) > 1, "two scrapes")
            yield query
        finally:
            server.kill()


@needs_prometheus
@pytest.mark.pool
@pytest.mark.root
class TestScraped:
    def test_the_figures_are_those_of_the_pool(self, query):
        assert query("kuntur_cores") == [16]
        assert query("kuntur_memory_bytes") == [16 * 2**30]
        assert query('kuntur_machines{state="partial"}') == [1]
        assert query('kuntur_group_entitled_weight{group="physics"}') == [6]
        submitter = f'{{submitter="biology.{USER_B}@example.org"}}'
        figures = [
            query(f"kuntur_submitter_{name}{submitter}") for name in ("used_weight", "entitled_weight", "idle_jobs")
        ]
        assert figures == [[2], [2], [3]]

    def test_a_job_that_ends_is_counted(self, query, busy):
        [before] = query("kuntur_runs_total")
        busy.finished(busy.submit("executable = /bin/true\nrequest_memory = 128\nqueue 2"), "ExitCode")
        until(lambda: query("kuntur_runs_total")[0] >= before + 2, "the runs to be counted")

    def test_every_query_of_the_grafana_dashboard_finds_series(self, query):
        panels = json.loads((SHIPPED / "grafana.json").read_text())["panels"]
        for expression in (target["expr"] for panel in panels for target in panel["targets"]):
            assert query(expression.replace("$job", "kuntur").replace("$__rate_interval", "1m")), expression

    def test_the_exposition_passes_promtool_and_has_what_the_alerts_and_the_docs_name(self, busy):
        text = Visitor(busy).fetch("/metrics").text
        promtool("check", "metrics", stdin=text)
        served = set(re.findall(r"# TYPE (kuntur_\w+)", text))
        assert set(re.findall(r"kuntur_\w+", (SHIPPED / "alerts.yml").read_text())) <= served
        assert set(re.findall(r"kuntur_\w+", (ROOT / "docs/monitoring.md").read_text())) == served


@needs_prometheus
def test_the_alert_rules_pass_promtool_and_fire_only_on_trouble():
    promtool("check", "rules", SHIPPED / "alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_names_past_the_limit_share_one_series_and_nothing_is_lost():
    used, *_ = share_metrics("submitter", [Share(f"user{n}", 2, 0, 0) for n in range(1000)], 3)
    series = {sample.labels["submitter"]: sample.value for sample in used.samples}
    assert series == {"user0": 2, "user1": 2, "user2": 2, "(others)": 1994}
