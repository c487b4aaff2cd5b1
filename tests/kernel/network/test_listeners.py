"""Whose listeners a sandbox may reach, and who may reach its own."""

import contextlib
import errno
import socket
import struct

import guest
import pinned
import pytest
from actor import OK, Actor
from client import TCP, UDP, borrow, dial, listen, new_socket, port_of, sockaddr, take, target, try_listen
from lab import select
from world import FAMILIES, IN_OTHER_NAMESPACE, IPV4, IPV6, replaced

TCP_FASTOPEN_CONNECT, TCP_FASTOPEN_NO_COOKIE = 30, 34


def test_own_listeners_need_no_rule(lab):
    sandbox = lab.sandbox()
    for bound, hosts in (
        ("127.0.0.1", ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0"]),
        ("::1", ["::1", "::"]),
        ("0.0.0.0", ["127.0.0.1", "127.0.0.5", "::ffff:127.0.0.1"]),
        ("::", ["::1", "127.0.0.1"]),
    ):
        with listen(sandbox, bound, 0) as streams, listen(sandbox, bound, 4100, UDP) as datagrams:
            for host in hosts:
                with dial(sandbox, host, port_of(streams)) as client, streams.accept()[0] as server:
                    server.send(b"hello")
                    assert client.recv(5) == b"hello"
                assert sandbox.send(host, 4100, b"hello") == OK
                assert datagrams.recv(5) == b"hello"
    for name in (lab.ws / "socket", "/tmp/socket", "@own"):
        with listen(sandbox, name), listen(sandbox, f"{name}-datagrams", kind=UDP):
            assert (sandbox.connect(name), sandbox.send(f"{name}-datagrams")) == (OK, OK)
    assert [sandbox.connect(family.loopback, 4100) for family in FAMILIES] == ["ECONNREFUSED"] * 2
    assert sandbox.denials() == []
    assert {event["rule"] for event in select(sandbox.events(), type="net")} == {"baseline:own-listener"}


def test_a_dev_server_and_its_client(lab):
    lab.write(
        "serve.js",
        """
        const http = require("http");
        const get = (options) => new Promise((done) => http.get(options, (reply) => reply.on("data", done)));
        const serve = (where) => new Promise((done) => {
          const server = http.createServer((_, reply) => reply.end("up")).listen(where, () => done(server));
        });
        (async () => {
          const { port } = (await serve(0)).address();
          await serve("dev.sock");
          for (const host of ["localhost", "app.localhost", "::ffff:127.0.0.1"])
            console.log(`${await get({ host, port })}`);
          console.log(`${await get({ socketPath: "dev.sock" })}`);
          process.exit();
        })();
        """,
    )
    assert lab.run("node", "serve.js").assert_clean().stdout == "up\n" * 4


def test_others_listeners_are_denied_until_listed(lab):
    sandbox, outside, neighbour = lab.sandbox(), lab.outside(), lab.sandbox()
    places = [("127.0.0.1", 4200), ("::1", 4201), (lab.out / "agent",), (lab.ws / "agent",), ("@agent",)]
    datagram_places = [("127.0.0.1", 4202), ("::1", 4203), (lab.out / "log",), ("@log",)]
    held = [listen(outside, *place) for place in places]
    held += [listen(outside, *place, kind=UDP) for place in datagram_places]
    held += [listen(neighbour, "::", 4204), listen(neighbour, "@neighbour")]
    places += [("127.0.0.1", 4204), ("::1", 4204), ("@neighbour",)]
    names = [target(*place) if place[1:] else f"unix:{place[0]}" for place in places + datagram_places]
    (lab.ws / "link").symlink_to(lab.out / "agent")
    aliases = [("::ffff:127.0.0.1", 4200), ("0.0.0.0", 4200), ("::", 4201), (lab.ws / "link",)]

    def attempts(actor):
        results = {actor.connect(*place) for place in places + aliases}
        return results | {actor.send(*place) for place in datagram_places}

    assert (attempts(outside), attempts(sandbox)) == ({OK}, {"EPERM"})
    denials = sandbox.denials(class_="EGRESS_DENIED", rule="network.egress")
    assert {event["target"] for event in denials} == set(names)
    assert sum(event["count"] for event in denials) == len(names) + len(aliases)
    lab.picket("reload", sandbox.id, "--policy", lab.policy({"network": {"allow": names}}), check=True)
    assert attempts(sandbox) == {OK}
    assert sandbox.connect("127.0.0.1", 80) == "EPERM"
    for listener in held:
        listener.close()


def test_localhost_is_both_loopbacks_and_deny_beats_ownership(lab):
    deny = ["localhost:4300", f"unix:{lab.ws}/*.denied"]
    sandbox = lab.sandbox({"network": {"allow": ["localhost:80"], "deny": deny}})
    with listen(sandbox, "::", 4300), listen(sandbox, lab.ws / "own.denied"):
        for family in FAMILIES:
            results = [sandbox.connect(family.loopback, port) for port in (80, 8080, 4300)]
            assert results == [OK, "EPERM", "EPERM"]
        assert (sandbox.connect(lab.ws / "own.denied"), lab.outside().connect(lab.ws / "own.denied")) == (
            "EPERM",
            OK,
        )


def test_a_port_that_changes_hands_is_no_longer_the_sandboxs_own(lab):
    sandbox = lab.sandbox()
    for family in FAMILIES:
        with listen(sandbox, family.loopback, 4400, UDP) as own:
            descriptor = new_socket(sandbox, family.loopback, 4400, UDP)
            sandbox.must("connect", descriptor, *sockaddr(family.loopback, 4400))
            assert (sandbox.call("write", descriptor, b"x", 1), own.recv(1)) == (OK, b"x")
        with listen(lab.outside(), family.loopback, 4400, UDP):
            assert sandbox.call("write", descriptor, b"x", 1) == "EPERM"
    assert sandbox.attempts(op="send") == 2


def set_option(actor, descriptor, level, name):
    actor.must("setsockopt", descriptor, level, name, struct.pack("i", 1), 4)


def connect_with_no_syn(actor, host, port, source_port):
    """Fast Open keeps the SYN for the first write."""
    descriptor = new_socket(actor, host, port, TCP | socket.SOCK_NONBLOCK)
    set_option(actor, descriptor, socket.SOL_SOCKET, socket.SO_REUSEADDR)
    for option in (TCP_FASTOPEN_CONNECT, TCP_FASTOPEN_NO_COOKIE):
        set_option(actor, descriptor, socket.IPPROTO_TCP, option)
    actor.must("bind", descriptor, *sockaddr(host, source_port))
    actor.must("connect", descriptor, *sockaddr(host, port))
    return descriptor


def listen_again(actor, host, port):
    """On a port that may have connections in TIME_WAIT."""
    descriptor = new_socket(actor, host, port)
    set_option(actor, descriptor, socket.SOL_SOCKET, socket.SO_REUSEADDR)
    actor.must("bind", descriptor, *sockaddr(host, port))
    actor.must("listen", descriptor, 16)
    return take(actor, descriptor)


def leave_time_wait(actor, listener):
    """At the listener's end. Returns the port of the other."""
    with dial(actor, *listener.getsockname()[:2]) as client:
        listener.accept()[0].close()
        assert client.recv(1) == b""
        return port_of(client)


@pytest.mark.parametrize("twist", ["none", "time-wait", "listen"])
def test_a_syn_is_judged_by_who_listens_when_it_is_sent(lab, twist):
    sandbox, outside = lab.sandbox(), lab.outside()
    for family in FAMILIES:
        with listen_again(sandbox, family.loopback, 0) as own:
            port = port_of(own)
            source_port = leave_time_wait(sandbox, own) if twist == "time-wait" else 0
            confined = connect_with_no_syn(sandbox, family.loopback, port, source_port)
            free = connect_with_no_syn(outside, family.loopback, port, 0)
        if twist == "listen":
            assert sandbox.call("listen", confined, 1) == "EINVAL"
        with listen_again(outside, family.loopback, port) as foreign:
            sandbox.call("write", confined, b"s", 1)
            assert sandbox.denials(op="send", target=target(family.loopback, port), rule="network.egress")
            outside.call("write", free, b"o", 1)
            with take(sandbox, confined), take(outside, free) as caller:
                assert foreign.accept()[1][1] == port_of(caller)


def test_packet_out_is_attached_before_the_programs_that_rely_on_it():
    """Links are numbered as they are made, which is the order in which an upgrade swaps them."""
    links = {name: int(link) for name, (link, _) in pinned.links().items()}
    assert links["packet_out"] < min(links["connect4"], links["connect6"])


def test_a_socket_made_inside_is_judged_by_who_uses_it(lab):
    sandbox, outside = lab.sandbox(), lab.outside()
    for family in FAMILIES:
        with listen(outside, family.loopback, 0) as foreign:
            for host in (family.loopback, family.any):
                descriptor = new_socket(sandbox, host, port_of(foreign))
                assert sandbox.call("connect", descriptor, *sockaddr(host, port_of(foreign))) == "EPERM"
                with take(sandbox, descriptor) as taken:
                    taken.connect((host, port_of(foreign)))
    assert sandbox.attempts(op="connect") == sandbox.attempts() == 4


def test_a_loopback_connection_cannot_be_moved_to_another_interface(lab):
    sandbox = lab.sandbox()
    with listen(sandbox, IPV4.loopback, 0) as own:
        descriptor = new_socket(sandbox, IPV4.loopback, 0)
        # The kernel itself keeps a loopback source address from other interfaces.
        sandbox.must("bind", descriptor, *sockaddr(IPV4.near, 0))
        sandbox.must("connect", descriptor, *sockaddr(IPV4.loopback, port_of(own)))
        with borrow(sandbox, descriptor) as client, own.accept()[0] as server:
            assert (client.send(b"x"), server.recv(1)) == (1, b"x")
            sandbox.must("setsockopt", descriptor, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"near", 4)
            sandbox.must("write", descriptor, b"y", 1)
            assert sandbox.denials(op="send", target=target(IPV4.loopback, port_of(own)))


def test_repeated_connects_are_all_counted_and_notice_every_change(lab):
    def attempts(port):
        return {sandbox.connect(IPV4.loopback, port) for _ in range(4)}

    with replaced("/etc/hosts", "127.0.0.1 localhost\n") as hosts:
        sandbox = lab.sandbox({"network": {"deny": ["late.lan:4451"]}})
        with listen(sandbox, IPV4.loopback, 4450):
            assert attempts(4450) == {OK}
        with listen(lab.outside(), IPV4.loopback, 4450):
            assert attempts(4450) == {"EPERM"}
        assert attempts(4451) == attempts(4452) == {"ECONNREFUSED"}
        hosts.write_text("127.0.0.1 localhost late.lan\n")
        guest.wait_until(lambda: attempts(4451) == {"EPERM"}, "the denied name")
        assert attempts(4452) == {"ECONNREFUSED"}
        denying = lab.policy({"network": {"deny": ["localhost:4452"]}})
        lab.picket("reload", sandbox.id, "--policy", denying, check=True)
        assert attempts(4452) == {"EPERM"}
    allowed = select(sandbox.events(), op="connect", verdict="allow")
    for port, count in ((4450, 4), (4452, 8)):
        assert sum(each["count"] for each in select(allowed, target=target(IPV4.loopback, port))) == count


def test_listening_beyond_loopback_needs_a_rule(lab, root_lab):
    far = Actor(root_lab.start(*IN_OTHER_NAMESPACE, "attempt"))
    rules = ["0.0.0.0:4501", *(target(family.near, 4502) for family in FAMILIES)]
    sandbox, outside = lab.sandbox({"network": {"listen": rules}}), lab.outside()
    for family in FAMILIES:
        for kind in (TCP, UDP):
            assert try_listen(sandbox, family.near, 4500, kind) == "EPERM"
            listen(outside, family.near, 4500, kind).close()
        for bound, port in ((family.any, 4501), (family.near, 4502), (family.any, 4502)):
            with listen(sandbox, bound, port), listen(sandbox, bound, port, UDP) as datagrams:
                assert (far.connect(family.near, port), far.send(family.near, port)) == (OK, OK)
                assert datagrams.recv(1) == b"x"
    assert sandbox.attempts(op="listen", rule="network.listen") == sandbox.attempts() == 4
    with listen(sandbox, IPV4.any, 4501, UDP):
        lab.picket("reload", sandbox.id, "--policy", lab.policy({}), check=True)
        far.send(IPV4.near, 4501)
        guest.wait_until(lambda: sandbox.denials(op="accept", target=target(IPV4.near, 4501)), "the drop")


def test_a_wildcard_listener_without_a_rule_hears_only_loopback(lab, root_lab):
    far, sandbox = Actor(root_lab.start(*IN_OTHER_NAMESPACE, "attempt")), lab.sandbox()
    with listen(sandbox, "::", 4600) as streams, listen(sandbox, "::", 4601, UDP) as datagrams:
        callers = []
        for family in (IPV4, IPV6):
            descriptor = far.must("socket", family.domain, TCP | socket.SOCK_NONBLOCK, 0)
            assert far.call("connect", descriptor, *sockaddr(family.near, 4600)) == "EINPROGRESS"
            callers.append(take(far, descriptor))
            assert far.send(family.near, 4601, b"far") == OK
        expected = {target(family.near, port) for family in FAMILIES for port in (4600, 4601)}
        guest.wait_until(
            lambda: {event["target"] for event in sandbox.denials(op="accept")} == expected, "the drops"
        )
        assert lab.outside().send("127.0.0.1", 4601, b"near") == OK
        assert datagrams.recv(9) == b"near"
        with socket.create_connection(("::1", 4600)):
            assert streams.accept()[1][0] == "::1"
        for caller, family in zip(callers, FAMILIES):
            with caller:
                caller.setblocking(False)
                assert caller.connect_ex((family.near, 4600)) == errno.EALREADY


@contextlib.contextmanager
def forwarded(port):
    """Has the firewall send a loopback port to another address, as it does a container's published one."""
    rules = "".join(
        f"{ip} daddr {family.loopback} th dport {port} {ip} daddr set {family.host(1)}; "
        f"{ip} saddr {family.host(1)} th sport {port} {ip} saddr set {family.loopback}; "
        for ip, family in zip(("ip", "ip6"), FAMILIES)
    )
    table = f"table inet forwarding {{ chain out {{ type route hook output priority 0; {rules}}}; }}"
    guest.shell(f"/run/picket-guest/load-module nft_socket && nft '{table}'")
    try:
        yield
    finally:
        guest.shell("nft delete table inet forwarding")


def test_a_loopback_port_that_the_firewall_forwards_is_judged_by_where_it_leads(lab):
    port, outside = 4900, lab.outside()
    sandbox, by_port = lab.sandbox(), lab.sandbox({"network": {"allow": [f"localhost:{port}"]}})
    by_address = lab.sandbox({"network": {"allow": [target(each.host(1), port) for each in FAMILIES]}})
    for family in FAMILIES:
        host = family.host(1)
        with forwarded(port), listen(outside, host, port), listen(outside, host, port, UDP) as datagrams:
            assert sandbox.send(family.loopback, port, b"leak") == "EPERM"
            stream = new_socket(sandbox, family.loopback, port, TCP | socket.SOCK_NONBLOCK)
            assert sandbox.call("connect", stream, *sockaddr(family.loopback, port)) == "EINPROGRESS"
            with take(sandbox, stream) as stalled:
                for actor in (outside, by_port, by_address):
                    assert actor.connect(family.loopback, port) == OK
                    assert actor.send(family.loopback, port, b"fine") == OK
                    assert datagrams.recv(4) == b"fine"
                with pytest.raises(OSError, match="not connected"):
                    stalled.getpeername()
    assert {each["target"] for each in sandbox.denials()} == {target(each.host(1), port) for each in FAMILIES}
    assert by_port.denials() == by_address.denials() == []
