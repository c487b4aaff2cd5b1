"""Firewall rules that name the cgroup of a sandbox's caller."""

import contextlib
import socket
import struct
import subprocess
import threading

import guest
import pytest
from actor import OK
from cgroups import cgroup_fixture, cgroup_of  # noqa: F401
from firewall import BLOCKED, IPV4, IPV6, OTHER, RULES, rule_on
from limits import caller_fixture, limited, outside_from, reached, sandbox_from  # noqa: F401

OPEN = {"network": {"egress": "allow"}}
NETLINK_NETFILTER = 12
UNREADABLE = ("caller:firewall", "no network while the firewall's rules cannot be read")


@pytest.fixture(scope="module", autouse=True)
def network():
    guest.shell(f"ip address add {IPV4} dev lo && ip address add {IPV6} dev lo nodad")
    yield
    guest.shell(f"ip address del {IPV4}/32 dev lo && ip address del {IPV6} dev lo")


def is_beneath(sandbox, caller):
    return caller.path in cgroup_of(sandbox.pid).parents


@pytest.mark.parametrize("kind", RULES)
def test_a_firewall_rule_on_the_callers_cgroup_holds(lab, caller, kind):
    address = RULES[kind][0]
    outside, earlier = outside_from(caller, lab), sandbox_from(caller, lab, OPEN)
    assert outside.send(address, BLOCKED) == earlier.send(address, BLOCKED) == OK
    with rule_on(caller.path, kind):
        for actor in (outside, sandbox_from(caller, lab, OPEN)):
            assert (actor.send(address, BLOCKED), actor.send(address, OTHER)) == ("EPERM", OK)
        guest.wait_until(lambda: earlier.send(address, BLOCKED) == "EPERM", "the earlier one to be cut off")
        assert earlier.write("file") == OK
    guest.wait_until(lambda: earlier.send(address, BLOCKED) == OK, "its network to come back")
    assert b"no network while a new firewall rule names its caller's cgroup (caller:firewall)\n" in (
        earlier.process.communicate()[1]
    )


@pytest.mark.parametrize("kind", ["nft", "nft-set", "iptables-legacy"])
def test_a_rule_on_another_cgroup_changes_nothing(lab, caller, kind):
    other = caller.path.with_name("other-unit")
    other.mkdir()
    earlier = sandbox_from(caller, lab, OPEN)
    named = sandbox_from([word.replace("/unit/", "/other-unit/") for word in caller], lab, OPEN)
    with rule_on(other, kind):
        guest.wait_until(lambda: named.send(IPV4, BLOCKED) == "EPERM", "the rule to be noticed")
        assert earlier.send(IPV4, BLOCKED) == OK and not reached(earlier)
        assert not is_beneath(sandbox_from(caller, lab, limited(memoryMB=64)), caller)


def test_a_sandbox_stays_cut_off_with_no_daemon_and_the_next_lets_it_on(lab, caller):
    sandbox = sandbox_from(caller, lab, OPEN)
    with rule_on(caller.path):
        guest.wait_until(lambda: reached(sandbox), "it to be cut off")
        guest.kill_daemon()
        assert sandbox.send(IPV4, BLOCKED) == "EPERM"
    guest.start_daemon()
    guest.wait_until(lambda: sandbox.send(IPV4, BLOCKED) == OK, "its network to come back")


@pytest.mark.parametrize("kind", ["nft", "iptables-legacy"])
def test_the_rules_that_count_are_those_of_the_callers_network_namespace(lab, root_lab, caller, kind):
    holder = root_lab.start("unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec cat")
    holder.stdout.readline()
    enter = f"nsenter --net --target {holder.pid}"
    with rule_on(caller.path, kind, enter):
        assert is_beneath(sandbox_from([*enter.split(), *caller], lab), caller)
        assert not is_beneath(sandbox_from(caller, lab), caller)


def test_rules_are_found_where_modules_have_no_reference_count(lab, caller):
    with rule_on(caller.path):
        subprocess.run(["mount", "-t", "tmpfs", "none", "/sys/module/nft_socket"], check=True)
        try:
            assert sandbox_from(caller, lab, OPEN).send(IPV4, BLOCKED) == "EPERM"
        finally:
            subprocess.run(["umount", "/sys/module/nft_socket"], check=True)


@contextlib.contextmanager
def rules_that_keep_changing():
    """So many that no reading of them fits between two changes."""
    rules = "".join(f"udp dport {port} accept\n" for port in range(1, 2000))
    subprocess.run(
        ["nft", "-f-"], input=f"table ip many {{ chain ports {{ {rules} }}\n}}".encode(), check=True
    )
    stop = threading.Event()

    def message(kind, body=b""):
        return struct.pack("IHH8x", 20 + len(body), kind, 1) + struct.pack(">BxH", socket.AF_INET, 10) + body

    def change():
        name = struct.pack("HH4s", 8, 1, b"few")
        begin, add_table, delete_table, end = 0x10, 0xA00, 0xA02, 0x11
        batch = message(begin) + message(add_table, name) + message(delete_table, name) + message(end)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as kernel:
            while not stop.is_set():
                kernel.send(batch)

    changer = threading.Thread(target=change)
    changer.start()
    try:
        yield
    finally:
        stop.set()
        changer.join()
        guest.shell("nft delete table ip many")


def test_rules_that_keep_changing_do_not_hide_a_new_one(lab, caller):
    sandbox = sandbox_from(caller, lab, OPEN)
    # Or it could read the new rule before the changes start.
    guest.kill_daemon()
    with rule_on(caller.path), rules_that_keep_changing():
        assert sandbox.send(IPV4, BLOCKED) == OK
        guest.start_daemon()
        guest.wait_until(lambda: sandbox.send(IPV4, BLOCKED) == "EPERM", "it to be cut off")
    guest.wait_until(lambda: sandbox.send(IPV4, BLOCKED) == OK, "its network to come back")


def test_a_caller_whose_cgroup_cannot_be_opened_is_not_taken_as_unnamed(lab, caller):
    sandbox = sandbox_from(caller, lab, OPEN)
    guest.kill_daemon()
    with rule_on(caller.path):
        subprocess.run(["mount", "-t", "tmpfs", "none", caller.path], check=True)
        try:
            assert sandbox.send(IPV4, BLOCKED) == OK
            guest.start_daemon()
            assert guest.wait_until(lambda: reached(sandbox), "it to be cut off") == [UNREADABLE]
            assert sandbox.send(IPV4, BLOCKED) == "EPERM"
        finally:
            subprocess.run(["umount", caller.path], check=True)
