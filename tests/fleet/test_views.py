"""`events`, `report`, `replay` and `dashboard` with --fleet."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from nats import PATIENCE, PICKET, TOP, Fleet, wait_for
from shipper import Shipper
from wire import Client

sys.path += [str(TOP / "tests/cli"), str(TOP / "tests/web")]
from recording import Recording  # noqa: E402
from server import Server  # noqa: E402

ID = "k3f9x2m7q4"
SECRET = "/elsewhere/secret"


def play(host, recording):
    for record in recording:
        fields = {key: value for key, value in record.items() if key not in ("v", "ts")}
        host.add(**fields)
    host.await_shipped()


@pytest.fixture
def twins(fleet, keep):
    """On both hosts, a sandbox and a process with the same ids, whose policies differ. Neither has ended."""
    hosts = [keep(Shipper(fleet, name)) for name in "ab"]
    strict = Recording({}, ID, name="strict")
    lax = Recording({"filesystem": {"allowedReadPaths": [SECRET]}}, ID, name="lax")
    strict.file("read", SECRET, "deny", count=3, rule="filesystem.allowedReadPaths")
    lax.file("read", SECRET)
    lax.file("write", "/etc/motd", "deny", pid=101, ppid=100, rule="filesystem.allowedWritePaths")
    for host, part in zip(hosts * 2, (strict[:1], lax[:1], strict[1:], lax[1:])):
        play(host, part)
    return hosts


def batch(client, host, *lines, after=0, through=None, log="1f", **headers):
    text = "".join(f"{line}\n" for line in lines).encode()
    header = f"v=1 log={log} after={after} through={through or after + len(lines)} segment=1 more=0"
    assert "error" not in client.store(f"picket.events.{host}", text, {"Picket-Batch": header} | headers)


def line(seq, host, rest="", ts="2026-01-02T03:04:05.000000Z"):
    start = f'{{"v":1,"seq":{seq},"ts":"{ts}","host":"{host}","sandbox":"{ID}","owner":0'
    return f'{start},"type":"file","op":"read","verdict":"deny","count":1{rest}}}'


def test_report_counts_and_filters_by_host(fleet, twins):
    report = fleet.json("report", "--fleet")
    assert report["denied"] == 4
    assert {host: row["denied"] for host, row in report["byHost"].items()} == {"a": 3, "b": 1}
    rows = [row.split()[:2] for row in fleet.picket("report", "--fleet").stdout.splitlines()[-3:]]
    assert rows == [["HOST", "DENIED"], ["a", "3"], ["b", "1"]]
    for words, denied in [
        (["--host", "a"], 3),
        (["--host", "nobody"], 0),
        (["--sandbox", "lax"], 1),
        (["--sandbox", ID], 4),
        (["--sandbox", f"{ID}@a"], 3),
        (["--since", "1h"], 4),
        (["--since", "2200-01-01"], 0),
    ]:
        assert fleet.json("report", "--fleet", *words)["denied"] == denied, words
    saved = fleet.picket("events", "--fleet").stdout
    assert fleet.json("report", "-", "--host", "b", input=saved)["denied"] == 1
    assert f"{ID}@b" in fleet.picket("report", "--fleet", "--html").stdout


def test_replay_keeps_the_hosts_apart(fleet, twins):
    counts = fleet.json("replay", "--fleet", "--recorded-policy")["counts"]
    assert (counts["same"], counts["changed"], counts["unknown"]) == (3, 0, 0)
    (fleet.top / "policy.json").write_text("{}")
    changes = fleet.picket("replay", "--fleet", "--policy", "policy.json", status=1).stdout
    assert f"{ID}@b" in changes and f"{ID}@a" not in changes and SECRET in changes
    processes = fleet.json("replay", "--fleet")["processes"]
    assert sorted((process["sandbox"], process["pid"]) for process in processes) == [
        (f"{ID}@a", 100),
        (f"{ID}@b", 100),
        (f"{ID}@b", 101),
    ]


def test_events_follows_one_sandbox_to_its_end(fleet, twins):
    assert [record["host"] for record in fleet.events("strict")] == ["a", "a"]
    assert {record["sandbox"] for record in fleet.events("--host", "b")} == {ID}
    assert "no record of a sandbox" in fleet.picket("events", "--fleet", "none", "--follow", status=2).stderr
    argv = [PICKET, "events", "--fleet", "--follow", "lax"]
    with subprocess.Popen(argv, env=fleet.env, stdout=subprocess.PIPE) as events:
        assert json.loads(events.stdout.readline())["name"] == "lax"
        for host in twins:
            host.end(ID)
            host.await_shipped()
        rest = [json.loads(text) for text in events.stdout]
        assert events.wait(PATIENCE) == 0
    assert [(record["host"], record["op"]) for record in rest] == [
        ("b", "read"),
        ("b", "write"),
        ("b", "end"),
    ]


def test_the_dashboard_follows_the_fleet_through_an_outage(fleet, twins, keep):
    process = keep(subprocess.Popen([PICKET, "dashboard", "--fleet"], env=fleet.env, stdout=subprocess.PIPE))
    try:
        dashboard = Server(process)
        view = dashboard.view()
        assert [(bar["label"], bar["denied"]) for bar in view["bars"]["host"]["top"]] == [("a", 3), ("b", 1)]
        assert {sandbox["id"] for sandbox in view["sandboxes"]} == {f"{ID}@a", f"{ID}@b"}
        assert dashboard.view(host="b")["totals"]["denied"] == 1
        fleet.servers[0].kill()
        dashboard.view(lambda view: view["status"]["state"] == "no-server")
        twins[0].deny(ID, 2)
        fleet.servers[0].start()
        dashboard.view(lambda view: view["status"]["state"] == "following" and view["totals"]["denied"] == 6)
    finally:
        process.terminate()


def test_a_host_that_keeps_its_name_can_be_verified_from_the_fleet(tmp_path, keep):
    name = socket.gethostname()
    fleet = keep(Fleet(tmp_path, [name]))
    host = keep(Shipper(fleet, name))
    host.begin(ID)
    host.deny(ID, 3)
    host.end(ID)
    host.await_shipped()
    header, stored = (host.folder / "log/events.jsonl").read_text().split("\n", 1)
    assert fleet.picket("events", "--fleet").stdout == stored
    (tmp_path / "log.pub").write_text(json.loads(header)["logKey"])
    fleet.picket("verify", "--key", "log.pub", "-", input=stored)


def test_a_record_belongs_to_the_host_that_sent_it(fleet, keep):
    a, b = [keep(Client(fleet.credentials(name))) for name in "ab"]
    forged = [
        line(2, "a", ',"host":"b"'),
        line(3, "a", ',"\\u0068ost":"b"'),
        line(4, "a")
        .replace(',"host":"a"', ', "host":"b","x":{"y":"","host":"a"')
        .replace('"type"', '"z":0},"type"'),
        line(5, "a").replace(ID, "x@b"),
        '{"v":1,"type":"reader","op":"failed"}',
        line(99, "a"),
    ]
    # It also claims b's log and numbers, and the message id that b might use.
    batch(a, "a", line(1, "b"), *forged, **{"Nats-Msg-Id": "1f-1"})
    batch(b, "b", line(1, "b"))
    done = fleet.picket("events", "--fleet")
    records = [json.loads(text) for text in done.stdout.splitlines()]
    assert [(record["host"], record.get("hostname"), record["op"]) for record in records] == [
        ("a", "b", "read"),
        ("a", None, "missing"),
        ("b", None, "read"),
    ]
    assert done.stderr.count("a has sent something") == 1
    assert fleet.json("report", "--fleet")["skippedLines"] == len(forged)


def test_no_message_of_a_hosts_stops_a_reader(fleet, keep):
    a, b = [keep(Client(fleet.credentials(name))) for name in "ab"]
    batch(b, "b", line(1, "b"))
    for header in "NATS/1.0 503", "NATS/1.0 408 Request Timeout", "NATS/1.0\r\nPicket-Batch: v=9", "nonsense":
        head = f"{header}\r\n\r\n".encode()
        a.send(f"HPUB picket.events.a {len(head)} {len(head)}\r\n".encode() + head)
    a.store("picket.events.a", b"\x00\xff\x1b[2J")
    batch(a, "a", line(1, "a", ',"target":"\x1b[2J"'), "\0", through=2**53 - 1)
    batch(b, "b", line(2, "b"), after=1)
    done = fleet.picket("events", "--fleet")
    assert "\x1b" not in done.stdout + done.stderr
    assert fleet.json("report", "--fleet")["byHost"]["b"]["denied"] == 2


def test_a_gap_in_the_stream_is_reported_and_a_late_repeat_is_not_counted(fleet, keep):
    a = keep(Client(fleet.credentials("a")))
    batch(a, "a", line(11, "a"), line(12, "a"), after=10)
    batch(a, "a", line(12, "a"), line(13, "a"), after=11)
    batch(a, "a", line(20, "a"), after=19)
    batch(a, "a", line(11, "a"), after=10)
    assert [record.get("seq") or -record["records"] for record in fleet.events()] == [11, 12, 13, 20, -6]


def test_the_reader_has_no_privileges_and_ends_with_picket(fleet, host):
    host.deny(ID, 1)
    with subprocess.Popen(
        [PICKET, "events", "--fleet", "--follow"], env=fleet.env, stdout=subprocess.PIPE
    ) as events:
        events.stdout.readline()
        reader = int(Path(f"/proc/{events.pid}/task/{events.pid}/children").read_text())
        status = Path(f"/proc/{reader}/status").read_text()
        events.kill()
    assert "NoNewPrivs:\t1" in status and "Uid:\t0\t" not in status
    with Client(fleet.credentials("admin")) as admin:
        ask = "$SYS.REQ.ACCOUNT.PING.CONNZ"
        wait_for(lambda: len(admin.store(ask, b"")["data"]["connections"]) == 1, "the reader to end too")


def test_bad_usage_is_named(fleet):
    for words, complaint in [
        (["report", "--fleet", "a.jsonl"], "files or --fleet"),
        (["report", "--fleet", "--diff", "a", "b"], "files or --fleet"),
        (["dashboard", "--fleet", "a.jsonl"], "files or --fleet"),
        (["replay", "--credentials", "x", "a.jsonl"], "--credentials goes with --fleet"),
        (["events", "--host", "a"], "--host goes with --fleet"),
        (["events", "--fleet", "--host", "*"], "cannot be a name"),
        (["dashboard", "--fleet", "--since", "soon"], "--since takes"),
        (["dashboard", "--fleet", "--credentials", fleet.credentials("a")], "credentials of the host a"),
    ]:
        done = fleet.picket(*words, status=2)
        assert complaint in done.stderr and not done.stdout, words
    assert fleet.events() == []
