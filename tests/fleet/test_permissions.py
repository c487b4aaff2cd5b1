"""What the shipped configuration lets a host do. Each refusal stands beside the same thing done rightly."""

import contextlib
import json
import socket
import ssl

import pytest
from nats import ROUTE_PORT_OFFSET, Fleet, wait_for
from wire import Client, Refused, tls_context

POLICY = "$KV.picket-policy.bundle"
STREAMS = ("KV_picket-policy", "KV_picket-hosts", "picket-events")


def fetch(stream, subject):
    return f"$JS.API.DIRECT.GET.{stream}.{subject}"


class Stage:
    """The administrator and the hosts a and b, each on another node, and each with something stored."""

    def __init__(self, fleet, keep):
        self.fleet = fleet
        self.admin, self.a, self.b = [
            keep(Client(fleet.credentials(name), server.port))
            for name, server in zip(("admin", "a", "b"), fleet.servers * 3)
        ]
        assert self.admin.store(POLICY, b"the policy")["seq"]
        for name, host in ("a", self.a), ("b", self.b):
            assert host.store(f"picket.events.{name}", f"events of {name}".encode())["seq"]
            assert host.store(f"$KV.picket-hosts.{name}", f"state of {name}".encode())["seq"]

    def last(self, stream, subject):
        return self.admin.call(f"STREAM.MSG.GET.{stream}", last_by_subj=subject)["message"]

    def others(self):
        """The last of what a must not change."""
        return [
            self.last(*place) for place in zip(STREAMS, (POLICY, "$KV.picket-hosts.b", "picket.events.b"))
        ]

    def settle(self):
        """Returns once the server has dealt with all that a has sent, and with the answers."""
        for _ in range(2):
            self.a.store("picket.events.a", b"x")
            self.a.store("$KV.picket-hosts.a", b"x")
            self.a.request(fetch(STREAMS[0], POLICY))


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """By the number of nodes."""
    with contextlib.ExitStack() as stack:
        keep = stack.enter_context
        yield {n: Stage(keep(Fleet(tmp_path_factory.mktemp("rights"), "ab", nodes=n)), keep) for n in (1, 3)}


@pytest.fixture(params=[1, 3], ids=["single", "cluster"])
def stage(stages, request):
    return stages[request.param]


@pytest.fixture(autouse=True)
def nothing_else_changes(stage):
    before = stage.others()
    yield
    stage.settle()
    assert stage.others() == before


def test_a_host_reads_policy_and_hears_of_new_ones(stage):
    stage.a.subscribe("picket.policy.>")
    while not any(message[0] == "picket.policy.other" for message in stage.a.messages):
        stage.admin.store("$KV.picket-policy.other", b"news")
        stage.a.send(b"PONG")
    assert stage.a.take("picket.policy.other")[1] == b"news"
    assert stage.a.request(fetch(STREAMS[0], POLICY))[1] == b"the policy"


def test_a_host_publishes_only_as_itself(stage):
    refused = [POLICY, "picket.policy.bundle", "picket.events.b", "$KV.picket-hosts.b", "picket.events.a.b"]
    for subject in refused + ["_INBOX.x", "$SYS.REQ.SERVER.PING"]:
        with pytest.raises(Refused, match="Permissions Violation for Publish"):
            stage.a.publish(subject, b"forged")
    assert stage.a.store("picket.events.a", b"own")["stream"] == "picket-events"


def test_a_host_cannot_call_jetstream(stage):
    consumer = {"stream_name": STREAMS[2], "config": {"deliver_subject": POLICY, "ack_policy": "none"}}
    for stream in STREAMS:
        calls = [f"STREAM.{verb}" for verb in "INFO PURGE DELETE UPDATE MSG.GET MSG.DELETE SNAPSHOT".split()]
        for call in calls + ["CONSUMER.CREATE", "DIRECT.GET"]:
            with pytest.raises(Refused, match="Permissions Violation for Publish"):
                stage.a.call(f"{call}.{stream}", **consumer)
    consumer["config"]["deliver_subject"] = "delivered"
    assert "name" in stage.admin.call(f"CONSUMER.CREATE.{STREAMS[2]}", **consumer)


def test_a_host_reads_no_others_events_or_state(stage):
    for subject in "picket.events.b", "picket.events.>", "$KV.>", ">":
        with pytest.raises(Refused, match="Permissions Violation for Subscription"):
            stage.a.subscribe(subject)
    for stream, subject in (
        (STREAMS[2], "picket.events.b"),
        (STREAMS[1], "$KV.picket-hosts.b"),
    ):
        with pytest.raises(Refused, match="Permissions Violation for Publish"):
            stage.a.request(fetch(stream, subject))
    assert "408 Bad Request" in stage.a.request(fetch(STREAMS[2], "picket.events.a"), b'{"seq":2}')[0]
    assert "Nats-Subject: picket.events.a" in stage.a.request(fetch(STREAMS[2], "picket.events.a"))[0]


def test_hosts_share_no_inboxes(stage):
    with Client(stage.fleet.credentials("a"), stage.a.socket.getpeername()[1]) as listener:
        listener.subscribe("_INBOX.>")
        assert stage.b.request(fetch(STREAMS[2], "picket.events.b"))[1] == b"events of b"
        stage.admin.call(f"STREAM.INFO.{STREAMS[2]}")
        stage.a.store("picket.events.a", b"own")
        while not listener.messages:
            listener.receive()
        assert all(f".{id(stage.a)}." in subject for subject, _, _ in listener.messages)


def test_a_reply_subject_leads_nowhere(stage):
    stage.b.subscribe("_INBOX.b")
    stage.b.subscribe("picket.policy.forged")
    targets = [POLICY, "picket.events.b", "$KV.picket-hosts.b", "picket.policy.forged", "_INBOX.b"]
    for target in targets + [f"$JS.API.STREAM.{verb}.{STREAMS[2]}" for verb in ("PURGE", "DELETE")]:
        stage.a.publish("picket.events.a", b"", reply=target)
        stage.a.publish(fetch(STREAMS[2], "picket.events.a"), reply=target)
        stage.a.publish(fetch(STREAMS[0], POLICY), reply=target)
    stage.settle()
    stage.b.request(fetch(STREAMS[0], POLICY))
    assert stage.b.messages == []

    # From inside JetStream's account, the same does write to the bucket.
    stage.admin.publish("picket.events.a", b"x", reply="$KV.picket-policy.reflected")
    ask = {"last_by_subj": "$KV.picket-policy.reflected"}
    wait_for(lambda: "message" in stage.admin.call(f"STREAM.MSG.GET.{STREAMS[0]}", **ask))


def test_a_rollup_header_purges_nothing(stage):
    for subject in "picket.events.a", "$KV.picket-hosts.a":
        for scope in "all", "sub":
            assert (
                "rollup not permitted"
                in stage.a.store(subject, b"x", {"Nats-Rollup": scope})["error"]["description"]
            )
        assert stage.a.store(subject, b"x", {"Other": "all"})["seq"]


def greeted(port):
    plain = socket.create_connection(("127.0.0.1", port))
    with plain.makefile("rb", buffering=0) as greeting:
        assert b'"tls_required":true' in greeting.readline()
    return plain


def test_nobody_gets_in_without_the_fleets_certificate(stage, tmp_path):
    port = stage.fleet.servers[0].port
    with greeted(port) as plain, contextlib.suppress(ConnectionResetError):
        plain.sendall(b"CONNECT {}\r\nPING\r\n")
        assert b"PONG" not in plain.recv(100)
    own = json.loads(stage.fleet.credentials("a").read_text())
    foreign = json.loads(Fleet(tmp_path, "a").credentials("a").read_text()) | {"authority": own["authority"]}
    for context in ssl.create_default_context(cadata=own["authority"]), tls_context(foreign):
        with pytest.raises(ssl.SSLError, match="ALERT"):
            with greeted(port) as plain, context.wrap_socket(plain, server_hostname="127.0.0.1") as secure:
                secure.recv(1)


@pytest.mark.parametrize("stage", [3], ids=["cluster"], indirect=True)
def test_a_hosts_certificate_does_not_join_the_cluster(stage):
    server = stage.fleet.servers[0]

    def greeting(context):
        context.load_verify_locations(server.folder / "route-authority.crt")
        with socket.create_connection(("127.0.0.1", server.port + ROUTE_PORT_OFFSET)) as plain:
            with context.wrap_socket(plain, server_hostname="127.0.0.1") as secure:
                return secure.recv(4)

    with pytest.raises(ssl.SSLError, match="ALERT"):
        greeting(tls_context(json.loads(stage.fleet.credentials("a").read_text())))
    peer = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    peer.load_cert_chain(stage.fleet.servers[1].folder / "route.pem")
    assert greeting(peer) == b"INFO"
