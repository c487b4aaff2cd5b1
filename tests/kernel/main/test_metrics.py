"""The daemon's counters, and a real Prometheus that scrapes them."""

import json
import math
import re
import resource
import signal
import socket
import subprocess
from collections import Counter
from urllib.parse import urlencode
from urllib.request import urlopen

import guest
import pytest
from pinned import LOG
from web.server import Server

TOOLS = guest.TOP / "build/guest-tools/usr/bin"
BOARD = json.loads((guest.TOP / "dashboards/grafana.json").read_text())
RULES = guest.TOP / "dashboards/alerts.yml"
ESCAPES = 'picket_verdicts_total{verdict="deny",class="SCOPE_ESCAPE"}'


def parse(text):
    samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return Counter({series: int(value) for series, _, value in samples})


def scrape(server):
    return parse(server.request("/metrics").read().decode())


def counted_since(before, server):
    return {series: count for series, count in (scrape(server) - before).items() if "_total" in series}


@pytest.fixture
def exporter(root_lab):
    """Returns once the earlier tests' sandboxes have ended, and can move no counter."""
    server = Server(root_lab.start("picket", "metrics", "--listen", "127.0.0.1:0"))
    guest.wait_until(lambda: scrape(server)["picket_policy_generation"] == 0, "earlier sandboxes to end")
    return server


def test_the_counters_agree_with_the_log_and_are_the_callers_own(lab, make_lab, exporter):
    assert exporter.helper_status()["Uid"] == ["65534"] * 4
    bob, file = make_lab("bob"), lab.write(lab.out / '","class":"EXPIRED","quiet":true')
    before, bobs_before = scrape(exporter), parse(bob.picket("metrics", check=True).stdout)
    sandbox = lab.sandbox(flags=("--audit",))
    assert sandbox.read(file) == "OK"
    assert [sandbox.read(lab.write(".env")) for _ in range(3)] == ["EACCES"] * 3
    lab.picket("allow", sandbox.id, "--read", file, check=True)
    allowed = sum(event["count"] for event in sandbox.events() if event.get("verdict") == "allow")
    assert counted_since(before, exporter) == {
        'picket_verdicts_total{verdict="allow"}': allowed,
        'picket_verdicts_total{verdict="audit",class="SCOPE_ESCAPE"}': 1,
        'picket_verdicts_total{verdict="deny",class="BLOCKED_PATH"}': 3,
        'picket_sandbox_changes_total{op="start"}': 1,
        'picket_sandbox_changes_total{op="grant"}': 1,
    }
    now = scrape(exporter)
    assert (now['picket_sandboxes{mode="audit"}'], now["picket_policy_generation"]) == (1, 2)
    assert (now["picket_up"], now["picket_enforcing"], set(now)) == (1, 1, set(before))
    bobs_now = parse(bob.picket("metrics", check=True).stdout)
    assert [series for series in bobs_now - bobs_before if "_ring_" not in series] == []


def test_a_backlog_a_failing_log_and_a_dead_daemon_show(lab, exporter):
    sandbox, secret, pid = lab.sandbox(), lab.write(lab.out / "secret"), guest.daemon_pid()
    assert sandbox.attempts() == 0
    before = scrape(exporter)
    limit = resource.prlimit(pid, resource.RLIMIT_FSIZE, (LOG.stat().st_size + 10, resource.RLIM_INFINITY))
    try:
        assert [sandbox.read(secret) for _ in range(5)] == ["EACCES"] * 5
        assert (sandbox.attempts(), scrape(exporter)["picket_log_failing"]) == (0, 1)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limit)
    assert (sandbox.attempts(), scrape(exporter)["picket_log_failing"]) == (0, 0)
    assert counted_since(before, exporter) == {'picket_lost_total{verdict="deny",cause="overflow"}': 5}

    guest.kill_daemon(signal.SIGTERM)
    assert (scrape(exporter), guest.daemon_pid()) == ({"picket_up": 0}, None)
    for number in range(100):
        assert sandbox.write(lab.out / f"{number:0200}") == "EACCES"
    guest.start_daemon()
    assert sandbox.attempts() == 100
    after = scrape(exporter)
    assert (after[ESCAPES], after["picket_ring_used_bytes"]) == (100, 0)
    assert 100 * 200 < after["picket_ring_peak_bytes"] < 100 * 1000


class Prometheus:
    def __init__(self, lab, target_port):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = "127.0.0.1:%d" % free.getsockname()[1]
        job = {"job_name": "picket", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings = {"global": intervals, "rule_files": [str(RULES)], "scrape_configs": [job]}
        self.process = lab.start(
            TOOLS / "prometheus",
            f"--config.file={lab.write('prometheus.yml', json.dumps(settings))}",
            f"--storage.tsdb.path={lab.mkdir('data')}",
            f"--web.listen-address={self.address}",
            "--log.level=error",
        )

    def ask(self, what, **query):
        """None until it is ready."""
        assert self.process.poll() is None, self.process.stderr.read()
        try:
            with urlopen(f"http://{self.address}/api/v1/{what}?{urlencode(query)}") as reply:
                return json.load(reply)["data"]
        except OSError as error:
            assert getattr(error, "code", 503) == 503, f"{query}: {error.read()}"

    def values(self, query):
        return [
            float(one["value"][1]) for one in (self.ask("query", query=query) or {"result": []})["result"]
        ]


def test_prometheus_scrapes_it_and_answers_every_query_of_the_board(lab, exporter):
    prometheus = Prometheus(lab, exporter.port)
    secret, bait = lab.write(lab.out / "secret"), lab.write("bait")
    sandbox = lab.sandbox({"tripwires": [{"name": "bait", "path": bait, "response": "alert"}]})
    [before] = guest.wait_until(lambda: prometheus.values(ESCAPES), "the first scrape")
    assert [sandbox.read(secret) for _ in range(7)] == ["EACCES"] * 7
    assert sandbox.read(bait) == "EACCES"
    guest.wait_until(lambda: prometheus.values(ESCAPES) == [before + 7], "a scrape of the denials")

    # A scrape that a slow guest lets time out leaves a gap, so each query may need another try.
    answers = {}
    for panel in BOARD["panels"]:
        for target in panel["targets"]:
            query = re.sub(r"\$__(range|rate_interval)", "5m", target["expr"]).replace("$instance", ".*")
            answers[panel["title"]] = guest.wait_until(lambda: prometheus.values(query), query)
            assert all(map(math.isfinite, answers[panel["title"]])), query
    assert (answers["Enforcing"], answers["Daemons down"], answers["Denials lost"]) == ([1], [0], [0])
    assert min(answers["Denied"]) >= 7 and max(answers["Denials by class"]) > 0 < min(
        answers["Live sandboxes"]
    )

    firing = 'ALERTS{alertname="PicketTripwire",alertstate="firing"}'
    guest.wait_until(lambda: prometheus.values(firing), "the tripwire's alert")
    [group] = prometheus.ask("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    assert len(group["rules"]) == RULES.read_text().count("- alert:")
    for selector in set(
        re.findall(r"picket_\w+(?:\{.*?\})?", " ".join(rule["query"] for rule in group["rules"]))
    ):
        guest.wait_until(lambda: prometheus.values(selector), selector)


def test_promtool_finds_no_fault_in_the_text(lab):
    text = lab.picket("metrics", check=True).stdout
    done = subprocess.run(
        [TOOLS / "promtool", "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr, "picket_up 1\n" in text) == (0, "", True)
