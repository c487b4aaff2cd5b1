"""network.mocks."""

import json
import socket
from pathlib import Path

import guest
import kernel_names
import wire
from actor import OK
from client import UDP, ask, dial, get, listen, new_socket, resolve, sockaddr, source_of_next_datagram, target
from lab import select
from world import FAMILIES, IPV4, IPV6, replaced


def mocking(mocks, **more):
    return {"network": {"mocks": mocks, **more}}


def test_a_name_that_does_not_exist_goes_to_its_stand_in(lab, dnsmasq):
    policy = mocking({"api.ipv4.fake:443": "127.0.0.1:8080", "*.ipv6.fake:443": "[::1]:8080"})
    run = lab.run(
        "curl", "-sS", *(f"http://api.{family.name}.fake:443/" for family in FAMILIES), policy=policy
    )
    assert run.assert_clean().stdout == "127.0.0.1 8080\n::1 8080\n"
    logged = select(run.events(), type="net", verdict="allow", mocked=True)
    assert {(event["name"], event["mock"]) for event in logged} == {
        ("api.ipv4.fake", "127.0.0.1:8080"),
        ("api.ipv6.fake", "[::1]:8080"),
    }
    assert not dnsmasq.has_heard(".fake")


def test_nothing_reaches_the_real_destination(lab, web):
    mocks = {"one.test:80": "127.0.0.1:8080", "two.test:80": "127.0.0.1:8080"}
    mocks.update({target(family.host(3), 80): target(family.loopback, 8080) for family in FAMILIES})
    sandbox = lab.sandbox(mocking(mocks, egress="allow", allow=["two.test:8080"]))
    assert get(lab.outside(), IPV4.host(2)) == f"{IPV4.host(2)} 80"
    web.visits.clear()
    placeholder = resolve(sandbox, "one.test")
    assert placeholder.startswith("240.") and ask(sandbox, "one.test", wire.AAAA).records == []
    assert (get(sandbox, placeholder), sandbox.connect(placeholder, 8080)) == ("127.0.0.1 8080", "EPERM")
    for family in FAMILIES:
        real = resolve(sandbox, "two.test", family)
        assert (get(sandbox, real), get(sandbox, real, 8080)) == ("127.0.0.1 8080", f"{real} 8080")
        assert get(sandbox, family.host(3)) == f"{family.loopback} 8080"
        with dial(sandbox, real, 80) as stream:
            assert stream.getpeername()[:2] == (real, 80)
    kernel_names.expire("two.test")
    assert [get(sandbox, family.host(2)) for family in FAMILIES] == ["127.0.0.1 8080"] * 2
    assert get(sandbox, IPV4.host(4)) == f"{IPV4.host(4)} 80"
    assert web.visits == [f"{IPV4.host(4)} 80"]


def test_a_mock_opens_nothing_else_and_fails_with_its_stand_in(lab, web):
    mocks = {"one.test": "127.0.0.1:8080", "one.test:81": "127.0.0.1:4700", IPV4.host(2): "[::1]:8080"}
    sandbox = lab.sandbox(mocking(mocks, deny=["one.test:82"]))
    address = resolve(sandbox, "one.test")
    assert [sandbox.connect(address, port) for port in (80, 81, 82)] == [OK, "ECONNREFUSED", "EPERM"]
    with listen(sandbox, "127.0.0.1", 4700) as own, dial(sandbox, address, 81):
        own.accept()[0].close()
    assert (sandbox.connect("127.0.0.1", 8080), sandbox.connect(IPV4.host(1), 80)) == ("EPERM", "EPERM")
    # An IPv4 socket cannot be turned to an IPv6 stand-in.
    assert sandbox.connect(IPV4.host(2), 80) == "EPERM"
    assert lab.sandbox(mocking(mocks)).connect(address, 80) == "EPERM"


def test_the_ceiling_judges_the_stand_in(lab):
    Path("/etc/picket").mkdir(exist_ok=True)
    with replaced("/etc/picket/policy.json", json.dumps({"network": {"allow": ["localhost:8080"]}})):
        sandbox = lab.sandbox(mocking({"open.fake": "127.0.0.1:8080", "closed.fake": "127.0.0.1:80"}))
        results = [sandbox.connect(resolve(sandbox, name), 443) for name in ("open.fake", "closed.fake")]
    assert results == [OK, "EPERM"]
    assert [event["name"] for event in select(sandbox.events(), mocked=True)] == ["open.fake"]
    assert sandbox.attempts(rule="ceiling:network.egress", target="127.0.0.1:80") == 1


def test_datagrams_are_mocked_and_answered_from_the_address_asked(lab):
    sandbox = lab.sandbox(mocking({target(it.host(1), 123): target(it.loopback, 4800) for it in FAMILIES}))
    for family in (IPV4, IPV6):
        with socket.socket(family.domain, UDP) as stand_in:
            stand_in.bind((family.loopback, 4800))
            stand_in.settimeout(guest.PATIENCE)
            asked = sockaddr(family.host(1), 123)
            descriptor = new_socket(sandbox, family.host(1), 123, UDP)
            sandbox.must("sendto", descriptor, b"x", 1, 0, *asked)
            stand_in.sendto(*stand_in.recvfrom(1))
            assert source_of_next_datagram(sandbox, descriptor).startswith(asked[0])
    assert len(select(sandbox.events(), op="send", mocked=True)) == 2
