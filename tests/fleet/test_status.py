"""`picket fleet status` believes a host no further than it must."""

import json
import os

import pytest
from members import PROVEN, Admin, Member, blocking
from wire import Client


@pytest.fixture
def admin(fleet):
    return Admin(fleet)


def test_a_host_is_healthy_only_while_it_proves_it(admin, keep):
    assert "No such host has reported" in admin.fleet.picket("fleet", "status", status=1).stdout
    host = keep(Member(admin, "a", claims=PROVEN | {"lostDenials": 7, "lostAllowed": 2}))
    content = admin.apply(blocking("/x"))["releases"][0]["policyHash"]
    entry = admin.await_health()["a"]
    assert (entry["bundle"], entry["policyHash"], entry["lostDenials"]) == (1, content, 7)
    assert entry["forwarding"]["waiting"] == 0 and entry["kernel"] == os.uname().release
    row = next(
        line
        for line in admin.fleet.picket("fleet", "status", status=None).stdout.split("\n")
        if line[:2] == "a "
    )
    assert row.split()[2:5] + row.split()[8:10] == ["1", content[:12], os.uname().release, "9", "0"]
    assert admin.do("status", "a", "b", status=1)["hosts"][1] == {
        "host": "b",
        "state": "unknown",
        "reason": "it has never reported",
    }

    for claims, state, reason in (
        ({"provenAgoMs": 3600000}, "unproven", "no canary was refused lately"),
        (PROVEN | {"pendingSandboxes": 3}, "updating", "yet to reach 3"),
        (PROVEN | {"policyHash": "0" * 64}, "updating", "has not taken"),
    ):
        host.claim(claims)
        admin.await_state("a", state, reason)

    host.claim(PROVEN)
    admin.await_health()
    host.kill()
    assert admin.await_state("a", "unknown", "silent")["policyHash"] == content
    assert admin.do("status", status=1)["healthy"] is False
    admin.fleet.picket("fleet", "forget", "a")
    assert admin.hosts() == {} and "has not reported" in admin.refused("forget", "a")


def test_what_a_host_sends_stays_text_and_cannot_move_the_clock(admin):
    hostile = {
        "v": 1,
        "kernel": "\x1b]0;x\x07" + "k" * 5000,
        "refusal": "a\nb: healthy\x1b[2J\u202e",
        "bundle": "1",
    }
    hostile |= PROVEN | {"host": "b", "state": "healthy", "lastSeen": "2999-01-01", "labels": {"a": ["b"]}}
    headers = {
        "Nats-Time-Stamp": "2999-01-01T00:00:00Z",
        "Nats-Subject": "$KV.picket-hosts.b",
        "KV-Operation": "DEL",
    }
    with Client(admin.fleet.credentials("a")) as client:
        client.store("$KV.picket-hosts.a", json.dumps(hostile).encode(), headers)
        ((name, entry),) = admin.hosts().items()
        assert name == "a" and entry["state"] != "healthy" and entry["lastSeen"] < "2999"
        assert len(entry["kernel"]) == 64 and entry["labels"] == {} and "bundle" not in entry
        shown = admin.fleet.picket("fleet", "status", status=1).stdout
        assert not {"\x1b", "\x07", "\u202e"} & set(shown) and "\nb: healthy" not in shown
        for junk in (b"", b"\xff[", b"[]", b'{"v": 2}'):
            client.store("$KV.picket-hosts.a", junk)
            assert admin.hosts()["a"]["reason"] == "its heartbeat cannot be read"
