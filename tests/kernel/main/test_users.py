"""Several users on one daemon."""

import json
import os
import shutil
import socket

import guest
import pytest
from actor import OK, Out, socket_address
from lab import parse_events, select

CONTROL = "/run/picket/control.sock"


def test_one_user_cannot_see_or_steer_anothers_sandbox(lab, make_lab):
    bob, file = make_lab("bob"), lab.write(lab.out / "file")
    sandbox = lab.sandbox({"actions": {"touch": "requires-approval"}}, flags=("--name", "alices"))
    assert sandbox.exec("/usr/bin/touch", "a") == "EACCES"
    request = sandbox.denials()[0]["approval"]
    open_policy = bob.policy({"filesystem": {"allowedReadPaths": ["/"]}})
    steering = [
        ("events", sandbox.id),
        ("why", "alices"),
        ("approve", request),
        ("reject", request),
        ("allow", sandbox.id, "--read", file),
        ("reload", sandbox.id, "--policy", open_policy),
        ("stop", sandbox.id),
    ]
    for words in steering:
        refused = bob.picket(*words)
        assert (refused.returncode, refused.stdout) == (2, ""), words
    for words in (("ps", "--json"), ("approvals", "--json"), ("events",), ("why", "--json")):
        assert sandbox.id not in bob.picket(*words, check=True).stdout
        assert sandbox.id in lab.picket(*words, check=True).stdout
    assert bob.outside().read("/var/lib/picket/log/events.jsonl") == "EACCES"
    assert (sandbox.read(file), sandbox.exec("/usr/bin/touch", "a")) == ("EACCES", "EACCES")
    for words in steering:
        lab.picket(*words, check=True)


def test_a_user_gains_nothing_by_a_sandbox(lab, root_lab):
    roots = root_lab.write(root_lab.out / "roots", mode=0o600)
    setuid = shutil.copy("/usr/bin/id", root_lab.out / "id")
    os.chmod(setuid, 0o4755)
    sandbox = lab.sandbox({"filesystem": {"allowedWritePaths": ["/"]}, "identity": {"tokenScope": "inherit"}})
    assert sandbox.read(roots) == "EACCES"
    assert (sandbox.exec(setuid, "-u"), sandbox.output) == (OK, b"%d\n" % lab.uid)
    assert lab.unconfined(setuid, "-u").stdout == "0\n"
    sandbox.sh("grep ^CapPrm /proc/self/status")
    assert int(sandbox.output.split()[1], 16) == 0

    assert lab.picket("run", "--user", "root", "--", "true").returncode == 125
    assert lab.sh("id -u", env={"SUDO_UID": "0"}).stdout == f"{lab.uid}\n"
    overwrite = lab.picket("run", "--events", roots, "--", "true")
    assert overwrite.returncode == 125 and roots.read_text() == "text\n"


class Client:
    """A raw connection to the control socket, with the rights of an Actor's user."""

    def __init__(self, actor, sent=b""):
        self.actor = actor
        family, address = socket_address(CONTROL)
        self.socket = actor.must("socket", family, socket.SOCK_STREAM, 0)
        actor.must("connect", self.socket, address, len(address))
        self.send(sent)

    def send(self, data):
        return self.actor.call("sendto", self.socket, data, len(data), socket.MSG_NOSIGNAL, 0, 0)

    def reply(self):
        length = self.actor.must("read", self.socket, Out(2048), 2048)
        return json.loads(self.actor.output[:length])


def request(**members):
    return json.dumps({"protocol": 1, **members}).encode() + b"\n"


MALFORMED = [
    (b"\x00\xff\n", "not a JSON object"),
    (b"[" * 5000 + b"\n", "not a JSON object"),
    (b"{}\n", "protocol"),
    (request(op="nonsense"), "unknown request"),
    (request(op="list", payloadBytes=1 << 40), "past the limit"),
    (request(op="list", payloadBytes=-1), "not the size announced"),
    (request(op="start", pid=1), "not the caller's child"),
    (request(op="attach", cgroup="/"), "only root"),
    (request(op="stop", sandbox=["x"]), "no live sandbox"),
]


def test_malformed_and_oversized_requests_get_an_error(lab):
    actor, daemon = lab.outside(), guest.daemon_pid()
    lab.run("true").assert_clean()
    for sent, cause in MALFORMED:
        assert cause in Client(actor, sent).reply()["error"]
    endless = Client(actor)
    for _ in range(60):
        actor.call("sendto", endless.socket, b"x" * 100000, 100000, socket.MSG_NOSIGNAL, 0, 0)
    assert "longer than the limit" in endless.reply()["error"]
    assert guest.daemon_pid() == daemon


@pytest.mark.parametrize("tables", [b"\0" * 4096, b"\xff" * 4096, b"short"], ids=["zeros", "ones", "short"])
def test_malformed_tables_replace_nothing(lab, tables):
    sandbox = lab.sandbox()
    sent = request(op="reload", sandbox=sandbox.id, generation=1, payloadBytes=len(tables)) + tables
    assert "malformed" in Client(lab.outside(), sent).reply()["error"]
    assert (sandbox.write("file"), sandbox.write(lab.out / "file")) == (OK, "EACCES")


def test_stalled_requests_time_out_and_hold_up_nobody(lab, make_lab):
    actor = make_lab("bob").outside()
    stalled = Client(actor, b'{"protocol":')
    # Were the daemon waiting for that request, it would have refused it before serving this one.
    served = Client(lab.outside(), request(op="approvals")).reply()
    assert "approvals" in served
    assert actor.call("recvfrom", stalled.socket, Out(1), 1, socket.MSG_DONTWAIT, 0, 0) == "EAGAIN"
    flood = [Client(actor) for _ in range(250)]
    assert "error" in flood[-1].reply()
    run = lab.run("true").assert_clean()
    assert select(parse_events(run.events_file.read_text()), op="end")
    assert "did not arrive in time" in stalled.reply()["error"]
