"""Rules on addresses, and every way of sending that is not a plain connect."""

import mmap
import os
import socket
import struct

import guest
from actor import OK
from client import TCP, UDP, dial, get, new_socket, port_of, sockaddr, target
from lab import select
from world import FAMILIES, IPV4, IPV6

MAPPED = "::ffff:{}".format
IPV6_FLOWLABEL_MGR = 32


def datagram_sink():
    made = socket.socket(socket.AF_INET6, UDP)
    made.bind(("::", 0))
    made.settimeout(guest.PATIENCE)
    return made


def test_addresses_networks_and_ports(lab):
    allow = [*(family.network for family in FAMILIES), *(target(family.host(5), 80) for family in FAMILIES)]
    deny = [*(family.host(2) for family in FAMILIES), *(target(family.host(3), 8080) for family in FAMILIES)]
    sandbox, outside = lab.sandbox({"network": {"allow": allow, "deny": deny}}), lab.outside()
    expected = set()
    for index, family in enumerate(FAMILIES):
        for number, port, verdict, rule in (
            (1, 80, "allow", f"network.allow[{index}]"),
            (3, 80, "allow", f"network.allow[{index}]"),
            (5, 80, "allow", f"network.allow[{index + 2}]"),
            (2, 80, "deny", f"network.deny[{index}]"),
            (3, 8080, "deny", f"network.deny[{index + 2}]"),
            (4, 80, "deny", "network.egress"),
            (5, 8080, "deny", "network.egress"),
        ):
            host, result = family.host(number), OK if verdict == "allow" else "EPERM"
            assert outside.connect(host, port) == OK
            assert (sandbox.connect(host, port), sandbox.send(host, port)) == (result, result), (host, port)
            expected |= {(op, target(host, port), verdict, rule) for op in ("connect", "send")}
    logged = select(sandbox.events(), type="net")
    assert {(event["op"], event["target"], event["verdict"], event["rule"]) for event in logged} == expected
    assert {event["class"] for event in logged if event["verdict"] == "deny"} == {"EGRESS_DENIED"}


def test_open_egress_keeps_deny_rules_and_unix_sockets(lab):
    with socket.create_server(str(lab.out / "socket"), family=socket.AF_UNIX):
        (lab.out / "socket").chmod(0o777)
        sandbox = lab.sandbox({"network": {"egress": "allow", "deny": [it.host(2) for it in FAMILIES]}})
        for family in FAMILIES:
            assert get(sandbox, family.host(1)) == f"{family.host(1)} 80"
            assert get(sandbox, family.loopback) == f"{family.loopback} 80"
            assert sandbox.connect(family.host(2), 80) == "EPERM"
        assert (sandbox.connect(lab.out / "socket"), lab.outside().connect(lab.out / "socket")) == (
            "EPERM",
            OK,
        )


def send_to(actor, domain, kind, address, flags=0, data=b"x"):
    return actor.call("sendto", actor.must("socket", domain, kind, 0), data, len(data), flags, *address)


def test_no_way_of_sending_reaches_more_than_connect(lab):
    def with_family(family, host, port):
        address, length = sockaddr(host, port)
        return struct.pack("H", family) + address[2:], length

    def attempts(actor, number):
        ipv4, ipv6, port, data = IPV4.host(number), IPV6.host(number), port_of(sink), str(number).encode()
        datagrams = [
            (socket.AF_INET, sockaddr(ipv4, port)),
            (socket.AF_INET, with_family(socket.AF_UNSPEC, ipv4, port)),
            (socket.AF_INET6, sockaddr(ipv6, port)),
            (socket.AF_INET6, sockaddr(MAPPED(ipv4), port)),
            (socket.AF_INET6, sockaddr(ipv4, port)),
        ]
        hosts = ((socket.AF_INET, ipv4), (socket.AF_INET6, ipv6), (socket.AF_INET6, MAPPED(ipv4)))
        return [
            *(send_to(actor, domain, UDP, address, data=data) for domain, address in datagrams),
            *(send_to(actor, domain, TCP, sockaddr(host, 80), socket.MSG_FASTOPEN) for domain, host in hosts),
            *(actor.connect(host, 80, kind) for _, host in hosts for kind in (TCP, UDP)),
        ]

    sandbox = lab.sandbox({"network": {"allow": [family.host(1) for family in FAMILIES]}})
    with datagram_sink() as sink:
        assert attempts(sandbox, 2) == ["EPERM"] * 14
        assert attempts(sandbox, 1) == [OK] * 14
        assert attempts(lab.outside(), 2) == [OK] * 14
        assert [sink.recv(1) for _ in range(10)] == [b"1"] * 5 + [b"2"] * 5
    assert sandbox.attempts(target=target(IPV4.host(2), 80)) == 6
    assert sandbox.attempts() == 14


def test_a_socket_made_outside_is_judged_by_who_uses_it(lab):
    made = {(family, kind): socket.socket(family.domain, kind) for family in FAMILIES for kind in (TCP, UDP)}
    policy = {"network": {"allow": [family.host(1) for family in FAMILIES]}}
    sandbox = lab.sandbox(policy, pass_fds=[each.fileno() for each in made.values()])
    for (family, kind), each in made.items():
        with each:
            assert sandbox.call("connect", each.fileno(), *sockaddr(family.host(2), 80)) == "EPERM"
            if kind == TCP:
                assert sandbox.call("connect", each.fileno(), *sockaddr(family.loopback, 80)) == "EPERM"
            else:
                assert (
                    sandbox.call("sendto", each.fileno(), b"x", 1, 0, *sockaddr(family.host(2), 80))
                    == "EPERM"
                )
            assert sandbox.call("connect", each.fileno(), *sockaddr(family.host(1), 80)) == OK
    assert sandbox.attempts() == 8


def test_io_uring_and_other_kinds_of_socket_are_refused(root_lab):
    def attempts(actor):
        kinds = [(socket.AF_INET, socket.SOCK_RAW, 17), (socket.AF_INET6, socket.SOCK_RAW, 17)]
        kinds += [(socket.AF_PACKET, UDP, 0), (socket.AF_INET, UDP, socket.IPPROTO_UDPLITE)]
        return [actor.call("io_uring_setup", 1, bytes(120)), *(actor.call("socket", *kind) for kind in kinds)]

    sandbox = root_lab.sandbox({"network": {"egress": "allow"}})
    has_udplite = os.path.exists("/proc/net/udplite")  # The newest kernels have dropped it.
    assert attempts(root_lab.outside()) == [OK] * 4 + [OK if has_udplite else "EPROTONOSUPPORT"]
    assert attempts(sandbox) == ["EPERM"] * 5
    assert sandbox.attempts(op="socket", class_="PRIVILEGE_DENIED") == 4


def send_with_control(actor, host, port, level, type, value):
    """sendmsg, whose argument holds pointers, so it is laid out in the actor's memory."""
    base = actor.must(
        "mmap", 0, 4096, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0
    )
    address, length = sockaddr(host, port)
    control = struct.pack("Nii", 16 + len(value), level, type) + value
    header = struct.pack("PiPNPNi", base + 64, length, 0, 0, base + 128, len(control), 0)
    with open(f"/proc/{actor.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(base)
        memory.write(header.ljust(64, b"\0") + address.ljust(64, b"\0") + control)
    return actor.call("sendmsg", new_socket(actor, host, port, UDP), base, 0)


def test_options_that_could_pick_another_first_hop_are_refused(lab):
    def attempts(actor):
        padding, ipv4, ipv6 = b"\1" * 4, IPV4.host(1), IPV6.host(1)
        label = struct.pack("16sIBBH8x", socket.inet_pton(socket.AF_INET6, ipv6), 0, 0, 1, 1)
        options = [
            (ipv4, socket.IPPROTO_IP, socket.IP_OPTIONS, padding),
            (ipv6, socket.IPPROTO_IP, socket.IP_OPTIONS, padding),
            (ipv6, socket.IPPROTO_IPV6, socket.IPV6_RTHDR, b""),
            (ipv6, socket.IPPROTO_IPV6, IPV6_FLOWLABEL_MGR, label),
        ]
        return [
            *(
                actor.call("setsockopt", new_socket(actor, host, 9, UDP), level, name, value, len(value))
                for host, level, name, value in options
            ),
            *(
                send_with_control(actor, host, 9, socket.IPPROTO_IP, socket.IP_RETOPTS, padding)
                for host in (ipv4, MAPPED(ipv4))
            ),
        ]

    sandbox = lab.sandbox({"network": {"allow": [family.host(1) for family in FAMILIES]}})
    assert attempts(lab.outside()) == [OK] * 6
    assert attempts(sandbox) == ["EPERM"] * 6
    assert sandbox.attempts(op="route", class_="PRIVILEGE_DENIED") == 6
    assert send_with_control(sandbox, IPV4.host(1), 9, socket.IPPROTO_IP, socket.IP_TOS, bytes(4)) == OK
    hops = struct.pack("i", 9)
    assert send_with_control(sandbox, IPV6.host(1), 9, socket.IPPROTO_IPV6, socket.IPV6_HOPLIMIT, hops) == OK


def test_what_is_meant_for_loopback_cannot_leave_by_another_interface(lab):
    def send(actor):
        descriptor = new_socket(actor, IPV4.loopback, 7, UDP)
        actor.must("setsockopt", descriptor, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"near", 4)
        return actor.call("sendto", descriptor, b"x", 1, 0, *sockaddr("127.0.0.9", 7))

    sandbox = lab.sandbox()
    assert (send(sandbox), send(lab.outside())) == ("EPERM", OK)
    assert sandbox.attempts(target="127.0.0.9:7") == 1


def test_a_route_probe_connects_and_can_send_nothing(lab):
    """C libraries connect a datagram socket to each address of a name, to put the reachable ones first."""
    sandbox = lab.sandbox()
    for family in FAMILIES:
        with dial(lab.outside(), family.host(1), 0, UDP) as probe:
            assert probe.send(b"x") == 1
        descriptor = new_socket(sandbox, family.host(1), 0, UDP)
        assert sandbox.call("connect", descriptor, *sockaddr(family.host(1), 0)) == OK
        assert sandbox.call("write", descriptor, b"x", 1) == "EPERM"
        assert sandbox.call("sendfile", descriptor, sandbox.must("open", "/etc/hosts", 0), 0, 4) == "EPERM"
        assert (sandbox.connect(family.host(1), 0), sandbox.connect(family.host(1), 9, UDP)) == ("EPERM",) * 2
    assert (sandbox.attempts(op="send"), sandbox.attempts(op="connect")) == (4, 4)
