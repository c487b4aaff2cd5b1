"""Each event is counted exactly once, whatever fails on the way."""

import contextlib
import json
import random
import shutil
import signal
import subprocess
import threading

import pytest
from nats import PICKET, Fleet, wait_for
from shipper import Shipper
from wire import Client


def stream_info(fleet, server=None):
    with Client(fleet.credentials("admin"), server and server.port) as admin:
        return admin.call("STREAM.INFO.picket-events")


def assert_each_once(records, *hosts):
    for host in hosts:
        assert [record.get("seq") for record in records if record["host"] == host.name] == [
            *range(1, host.last + 1)
        ]
    assert len(records) == sum(host.last for host in hosts)


@contextlib.contextmanager
def logging(*hosts):
    """The hosts log all the while."""
    is_over = threading.Event()

    def log():
        while not is_over.wait(0.02):
            for host in hosts:
                host.deny("s", 10)

    thread = threading.Thread(target=log)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def await_progress(*hosts):
    for host, through in [(host, host.last + 1) for host in hosts]:
        host.await_shipped(through)


class Follower:
    def __init__(self, fleet):
        self.path = fleet.top / "followed.jsonl"
        with self.path.open("wb") as output:
            self.process = subprocess.Popen(
                [PICKET, "events", "--fleet", "--follow"], env=fleet.env, stdout=output
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def records(self, least):
        wait_for(lambda: self.path.read_bytes().count(b"\n") >= least or self.process.poll() is not None)
        return [json.loads(line) for line in self.path.read_bytes().splitlines()]


def assert_all_counted(fleet, follower, hosts):
    for host in hosts:
        host.await_shipped()
    total = sum(host.last for host in hosts)
    assert_each_once(fleet.events(), *hosts)
    assert_each_once(follower.records(total), *hosts)
    report = fleet.json("report", "--fleet")
    assert (report["denied"], report["lost"], report["missingRecords"]) == (total, 0, 0)


def test_the_server_is_killed_mid_stream(fleet, keep):
    hosts, [server] = [keep(Shipper(fleet, name)) for name in "ab"], fleet.servers
    follower = keep(Follower(fleet))
    with logging(*hosts):
        await_progress(*hosts)
        follower.records(1)
        server.kill()
        for host in hosts:
            assert "127.0.0.1" in host.await_problem("nothing answers")
            wait_for(lambda: host.state()["waiting"])
        server.start()
        await_progress(*hosts)
    assert_all_counted(fleet, follower, hosts)


def test_the_server_is_killed_in_the_middle_of_a_backlog(fleet, host):
    [server] = fleet.servers
    server.kill()
    host.deny("s", 45_000)
    host.tell("budget 1000000000 1000000000")
    assert len(list((host.folder / "log").glob("*.gz"))) == 2
    host.kill()
    server.start()
    with Client(fleet.credentials("admin")) as admin:
        admin.subscribe("picket.events.a")
        host.start()
        admin.take("picket.events.a")
        admin.take("picket.events.a")
        host.process.send_signal(signal.SIGSTOP)
    server.kill()
    server.start()
    host.process.send_signal(signal.SIGCONT)
    host.await_shipped()
    assert_each_once(fleet.events(), host)


def test_the_leading_node_of_three_is_killed(tmp_path, keep):
    fleet = keep(Fleet(tmp_path, "abc", nodes=3))
    hosts = [keep(Shipper(fleet, name)) for name in "abc"]
    follower = keep(Follower(fleet))
    with logging(*hosts):
        await_progress(*hosts)
        follower.records(1)
        info = stream_info(fleet)
        assert info["config"]["num_replicas"] == 3
        [leader] = [server for server in fleet.servers if server.folder.name == info["cluster"]["leader"]]
        leader.kill()
        await_progress(*hosts)
    assert_all_counted(fleet, follower, hosts)


def test_a_host_resumes_from_its_cursor_and_repeats_are_dropped(fleet, host):
    host.deny("s", 100)
    host.await_saved()
    cursor = (host.folder / "cursor").read_text()
    host.kill()
    stored = stream_info(fleet)["state"]["bytes"]
    host.start()
    host.deny("s", 1)
    host.await_shipped()
    assert stream_info(fleet)["state"]["bytes"] < stored * 1.1

    for damaged in (cursor, "{"):
        host.kill()
        (host.folder / "cursor").write_text(damaged)
        host.start()
        host.deny("s", 1)
        host.await_shipped()
    assert stream_info(fleet)["state"]["bytes"] > stored * 2
    assert_each_once(fleet.events(), host)


@pytest.mark.parametrize("kept", [0, 1])
def test_what_the_server_loses_is_sent_again(fleet, host, keep, kept):
    [server] = fleet.servers
    store, backup = server.folder / "jetstream", fleet.top / "backup"
    if kept:
        host.deny("s", 10)
        host.await_shipped()
    server.kill()
    shutil.copytree(store, backup)
    server.start()
    follower = keep(Follower(fleet))
    host.deny("s", 10)
    follower.records(host.last)
    host.await_shipped()
    server.kill()
    shutil.rmtree(store)
    backup.rename(store)
    host.deny("s", 10)
    server.start()
    assert_all_counted(fleet, follower, [host])


def test_numbers_that_a_power_cut_frees_are_not_taken_for_repeats(fleet, host):
    live = host.folder / "log/events.jsonl"
    host.deny("before", 10)
    on_disk = live.read_bytes()
    host.deny("unsynced", 10)
    host.await_saved()
    host.kill()
    live.write_bytes(on_disk)
    host.start()
    assert host.deny("after", 15) == 25
    host.await_shipped()
    sandboxes = [record["sandbox"] for record in fleet.events()]
    assert sandboxes == ["before"] * 10 + ["unsynced"] * 10 + ["after"] * 15


def test_a_new_log_on_the_same_host_counts_too(fleet, host):
    host.deny("old", 5)
    host.await_saved()
    host.kill()
    shutil.rmtree(host.folder / "log")
    host.start()
    host.deny("new", 3)
    host.await_shipped()
    assert [record["seq"] for record in fleet.events()] == [1, 2, 3, 4, 5, 1, 2, 3]


def test_pruning_loses_only_what_had_not_been_shipped(fleet, host):
    host.begin("noisy")
    for _ in range(2):
        host.deny("noisy", 1000)
        host.tell("rotate")
    host.add("noisy", "file", "read", count=7, verdict="deny")
    host.add("noisy", "file", "read", count=2, verdict="allow")
    host.await_shipped()
    fleet.servers[0].kill()
    host.deny("noisy", 3000)
    host.add("noisy", "file", "read", count=3, verdict="allow")
    host.tell("rotate")
    host.tell("budget 30000 1000")
    host.deny("noisy", 5)
    fleet.servers[0].start()
    host.await_shipped()
    [loss] = [record for record in fleet.events() if record["type"] == "loss"]
    assert (loss["op"], loss["count"], loss["allowed"]) == ("pruned", 3000, 3)
    report = fleet.json("report", "--fleet")
    assert report["byHost"] == {"a": {"denied": 2012, "audited": 0, "lost": 3000, "missingRecords": 0}}


def test_denials_add_up_however_outages_and_pruning_interleave(fleet, host):
    chance, denials = random.Random(1), 0

    def work():
        nonlocal denials
        for sandbox in chance.choices("xxyz", k=6):
            records = chance.randrange(1, 300)
            denials += records
            host.deny(sandbox, records)
            [other] = chance.choices([("alert", "tripwire"), ("checkpoint", "sign"), None], (1, 1, 2))
            host.add(sandbox, *other) if other else host.tell("rotate")

    for sandbox in "xyz":
        host.begin(sandbox)
    for _ in range(3):
        work()
        host.await_shipped()
        fleet.servers[0].kill()
        work()
        host.tell("rotate")
        host.tell("budget 70000 1000")
        fleet.servers[0].start()
    host.await_shipped()
    report = fleet.json("report", "--fleet")
    assert report["lost"] and (report["denied"] + report["lost"], report["missingRecords"]) == (denials, 0)


def test_batched_reads_are_shipped_as_a_record_each(fleet, host):
    host.begin("s")
    host.read("s", 5000)
    host.end("s")
    host.await_shipped()
    stored = (host.folder / "log/events.jsonl").read_text().splitlines()
    assert len(stored) < 20
    records = fleet.events()
    assert_each_once(records, host)
    assert [record["target"].rpartition("-")[2] for record in records[1:-1]] == [
        f"{n}.ts" for n in range(5000)
    ]


def test_a_pruned_segment_that_takes_several_pages_has_nothing_missing(fleet, host):
    host.begin("noisy")
    host.begin("reader")
    host.read("noisy", 100)
    host.await_shipped()
    fleet.servers[0].kill()
    host.read("noisy", 100)
    host.read("reader", 70_000)
    host.read("noisy", 100_000)
    host.tell("rotate")
    host.tell("budget 2500000 1500000")
    fleet.servers[0].start()
    host.await_shipped()
    records = fleet.events()
    losses = [(record["op"], record.get("allowed")) for record in records if record["type"] == "loss"]
    assert losses == [("pruned", 100_100)] and len(records) == 2 + 100 + 70_000 + 1


def test_records_removed_without_a_trace_are_reported(fleet, host):
    host.deny("first", 1)
    host.await_shipped()
    fleet.servers[0].kill()
    host.begin("ended")
    host.deny("ended", 3000)
    host.end("ended")
    host.tell("rotate")
    host.tell("budget 30000 1000000000")
    fleet.servers[0].start()
    host.await_shipped()
    done = fleet.picket("report", "--fleet", "--json")
    report = json.loads(done.stdout)
    assert (report["denied"], report["missingRecords"]) == (1, 3002)
    assert "3002 records of a are missing" in done.stderr


def test_large_records_are_shipped_up_to_the_limit_and_then_reported(fleet, host):
    host.begin("large", policy="x" * (2 << 20))
    host.begin("huge", policy="x" * (8 << 20))
    host.deny("s", 1)
    host.await_shipped()
    records = fleet.events()
    assert len(records[0]["policy"]) == 2 << 20
    assert [(record["op"], record.get("records")) for record in records[1:]] == [
        ("missing", 1),
        ("read", None),
    ]


def test_a_full_stream_holds_hosts_back_and_displaces_nothing(fleet, host):
    fleet.picket("fleet", "setup", "--max-gib=0.001")
    host.deny("s", 4000)
    host.await_problem("maximum bytes exceeded")
    assert 0 < len(held := fleet.events()) < 4000 and held[0]["seq"] == 1
    assert "nearly full" in fleet.picket("report", "--fleet").stderr
    fleet.picket("fleet", "setup", "--max-gib=1")
    host.await_shipped()
    assert_each_once(fleet.events(), host)
