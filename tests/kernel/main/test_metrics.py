"""The daemon's counters, and a real Prometheus that scrapes them."""

import resource
import signal
import subprocess
from collections import Counter

import guest
import pytest
from pinned import LOG
from web.server import Server

TOOLS = guest.TOP / "build/guest-tools/usr/bin"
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
    return Server(root_lab.start("picket", "metrics", "--listen", "127.0.0.1:0"))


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


def test_promtool_finds_no_fault_in_the_text(lab):
    text = lab.picket("metrics", check=True).stdout
    done = subprocess.run(
        [TOOLS / "promtool", "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr, "picket_up 1\n" in text) == (0, "", True)
