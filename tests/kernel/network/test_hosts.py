"""Hosts that run a name service, and containers with a network of their own."""

import os
from pathlib import Path

import guest
import machine
import wire
from actor import OK, Actor
from cgroups import cgroup_fixture  # noqa: F401
from client import TCP, addresses_from_libc, ask, get, listen, resolve
from world import FAMILIES, IN_OTHER_NAMESPACE, IPV4, RESOLV_CONF, STATE, query_directly, replaced, running

TOOLS = guest.TOP / "build/guest-tools"
LIBRARIES = TOOLS / "usr/lib" / machine.TRIPLET
POLICY = {"network": {"allow": ["one.test:80"]}}


def assert_names_work_past(service_socket, sandbox, outside, dnsmasq):
    assert outside.connect(service_socket) == OK
    for name, number in (("one.test", 1), ("two.test", 2)):
        assert set(addresses_from_libc(outside, name)) == {family.host(number) for family in FAMILIES}
    addresses = addresses_from_libc(sandbox, "one.test")
    assert [sandbox.connect(address, 80) for address in addresses] == [OK, OK]
    assert sandbox.denials() == []
    assert sandbox.denials(target=f"unix:{service_socket}", quiet=True)
    assert (
        addresses_from_libc(sandbox, "two.test") == addresses_from_libc(sandbox, "service-secret.test") == []
    )
    assert not dnsmasq.has_heard("service-secret")


def test_a_host_with_nscd(lab, dnsmasq):
    assert TOOLS.exists(), "run scripts/fetch-guest-tools"
    service_socket, configuration = Path("/run/nscd/socket"), STATE / "nscd.conf"
    configuration.write_text("enable-cache hosts yes\nshared hosts yes\npersistent hosts no\n")
    service_socket.parent.mkdir(exist_ok=True)
    with running(TOOLS / "usr/sbin/nscd", "--foreground", "--config-file", configuration):
        outside = lab.outside()
        guest.wait_until(lambda: outside.connect(service_socket) == OK, "nscd")
        assert_names_work_past(service_socket, lab.sandbox(POLICY), outside, dnsmasq)
    service_socket.unlink()


def test_a_host_with_systemd_resolved(lab, dnsmasq):
    assert TOOLS.exists(), "run scripts/fetch-guest-tools"
    users = Path("/etc/passwd").read_text() + "systemd-resolve:x:1600:1600::/:/bin/false\n"
    settings = f"[Resolve]\nDNS={IPV4.dns}\nLLMNR=no\nMulticastDNS=no\n"
    stub = Path("/run/systemd/resolve/stub-resolv.conf")
    stub.parent.parent.mkdir(exist_ok=True)
    with (
        replaced("/etc/passwd", users),
        replaced("/etc/systemd/resolved.conf", settings),
        replaced("/etc/nsswitch.conf", "passwd: files\nhosts: files resolve [!UNAVAIL=return] dns\n"),
        replaced(RESOLV_CONF, None),
        running(TOOLS / "lib/systemd/systemd-resolved", env={"LD_LIBRARY_PATH": LIBRARIES / "systemd"}),
    ):
        RESOLV_CONF.symlink_to(stub)
        guest.wait_until(
            lambda: stub.exists() and query_directly("one.test", server="127.0.0.53"), "the stub"
        )
        module = {"LD_LIBRARY_PATH": str(LIBRARIES)}
        sandbox = lab.sandbox({"filesystem": {"allowedReadPaths": [LIBRARIES]}, **POLICY}, env=module)
        assert_names_work_past(
            stub.with_name("io.systemd.Resolve"), sandbox, lab.outside(env=module), dnsmasq
        )


def container(lab, cgroup):
    """A member with its own network, /etc/hosts, and a resolv.conf like the one that Docker writes."""
    hosts = lab.write(lab.out / "hosts", "".join(f"{family.host(8)} inner.lan\n" for family in FAMILIES))
    resolv_conf = lab.write(lab.out / "resolv.conf", "nameserver 127.0.0.11\n")
    mounts = f"mount --bind {hosts} /etc/hosts; mount --bind {resolv_conf} /etc/resolv.conf; exec $0"
    return cgroup.member(*IN_OTHER_NAMESPACE, "unshare", "--mount", "sh", "-ec", mounts)


def test_an_attached_container_with_its_own_network(root_lab, cgroup, dnsmasq):
    member = container(root_lab, cgroup)
    assert os.readlink(f"/proc/{member.pid}/ns/net") != os.readlink("/proc/self/ns/net")
    assert [member.connect(family.host(2), 80) for family in FAMILIES] == [OK, OK]
    log = cgroup.attach(
        {"network": {"allow": ["one.test:80", "inner.lan"], "mocks": {"api.fake": "127.0.0.1:81"}}}
    )
    assert set(addresses_from_libc(member, "one.test")) == {family.host(1) for family in FAMILIES}
    for family in FAMILIES:
        assert [get(member, family.host(n)) for n in (1, 8)] == [f"{family.host(n)} 80" for n in (1, 8)]
        assert member.connect(family.host(2), 80) == "EPERM"
        assert ask(member, "container-secret.test", server=family.dns, kind=TCP).code == wire.NXDOMAIN
        with listen(member, family.loopback, 80):
            assert member.connect(family.loopback, 80) == OK
    with listen(member, "127.0.0.1", 81):
        assert member.connect(resolve(member, "api.fake"), 443) == OK
    assert not dnsmasq.has_heard("container-secret")
    assert log.attempts(name="container-secret.test") == 2 and log.attempts() == 4


def test_a_container_that_starts_after_the_attach(root_lab, cgroup):
    member = Actor(root_lab.start(*IN_OTHER_NAMESPACE, "attempt"))
    cgroup.attach(POLICY)
    cgroup.add(member)
    guest.wait_until(lambda: member.connect(IPV4.dns, 53) == OK, "the resolver to follow")
    assert [member.connect(resolve(member, "one.test", family), 80) for family in FAMILIES] == [OK, OK]
