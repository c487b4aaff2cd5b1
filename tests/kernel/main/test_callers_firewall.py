"""Firewall rules that name the cgroup of a sandbox's caller, and the limits of a sandbox beneath that one."""

import contextlib
import subprocess
from pathlib import Path

import guest
import machine
import pytest
from actor import OK
from cgroups import MOUNT, cgroup_fixture, cgroup_of  # noqa: F401
from limits import (  # noqa: F401
    KILLED,
    MB,
    bystander_fixture,
    caller_fixture,
    limited,
    outside_from,
    reached,
    sandbox_from,
    start_from,
)

OPEN = {"network": {"egress": "allow"}}
IPV4, IPV6, BLOCKED, OTHER = "198.51.100.78", "2001:db8::78", 7001, 7002


def nft(match, declaration=""):
    chain = (
        f"chain out {{ type filter hook output priority 0; udp dport {BLOCKED} socket cgroupv2 {match}; }}"
    )
    return IPV4, f"nft 'table inet test {{ {declaration} {chain}; }}'", "nft delete table inet test"


def iptables(program, path, address=IPV4):
    rule = f"OUTPUT -p udp --dport {BLOCKED} -m cgroup --path {path} -j DROP"
    return address, f"{program} -A {rule}", f"{program} -D {rule}"


# Each drops what the cgroup at PATH sends to one port: the address, and how to add and remove the rule.
RULES = {
    "nft": nft('level 3 "PATH" drop'),
    "nft-set": nft("level 3 @units drop", 'set units { type cgroupsv2; elements = { "PATH" }; };'),
    "nft-map": nft('level 3 vmap { "PATH" : drop }'),
    "nft-intervals": nft(
        "level 3 . udp dport @units drop",
        'set units { type cgroupsv2 . inet_service; flags interval; elements = { "PATH" . 1-9000 }; };',
    ),
    "iptables-nft": iptables("iptables-nft", "PATH"),
    "iptables-legacy": iptables("iptables-legacy", "/PATH/"),
    "ip6tables-legacy": iptables("ip6tables-legacy", "PATH", IPV6),
}


@pytest.fixture(scope="module", autouse=True)
def network():
    modules = "nft_socket nft_compat xt_cgroup xt_tcpudp iptable_filter ip6table_filter"
    guest.shell(f"/run/picket-guest/load-module {modules}")
    guest.shell(f"ip address add {IPV4} dev lo && ip address add {IPV6} dev lo nodad")
    yield
    guest.shell(f"ip address del {IPV4}/32 dev lo && ip address del {IPV6} dev lo")


@contextlib.contextmanager
def rule_on(cgroup, kind="nft", wrapper=""):
    _, add, remove = (text.replace("PATH", str(cgroup.relative_to(MOUNT))) for text in RULES[kind])
    guest.shell(f"{wrapper} {add}")
    try:
        yield
    finally:
        guest.shell(f"{wrapper} {remove}")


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


@pytest.fixture
def beneath(lab, caller):
    """Starts a command in a sandbox that goes beneath its caller."""
    with rule_on(caller.path):
        yield lambda *argv, policy=None: start_from(caller, lab, *lab.run_words(policy), *argv)


def last_words(launcher):
    assert launcher.wait(guest.PATIENCE) == KILLED
    return launcher.stderr.read().decode()


def test_beneath_its_caller_a_limit_that_was_asked_for_stops_the_start(beneath):
    refused = beneath("true", policy=limited(memoryMB=64))
    assert refused.wait() == 125 and b"as a firewall rule names it" in refused.stderr.read()


@pytest.mark.parametrize("kind", ["loop", "zombies"])
def test_beneath_its_caller_a_fork_loop_ends_only_its_sandbox(beneath, bystander, kind):
    with machine.sysctl("kernel/threads-max", 800):
        words = last_words(beneath("hog", kind))
    assert "limit: 200 processes and threads (baseline:limits.processes), and was ended" in words


def test_beneath_its_caller_processes_that_are_gone_do_not_count_and_no_daemon_is_needed(beneath):
    script = "for round in 1 2 3 4; do hog forks 120 </dev/null | cat; done; read go; exec hog forks 300"
    with machine.sysctl("kernel/threads-max", 800):
        launcher = beneath("sh", "-c", script)
        assert [launcher.stdout.readline() for _ in range(4)] == [b"120\n"] * 4
    guest.kill_daemon()
    launcher.stdin.write(b"\n")
    launcher.stdin.flush()
    assert 100 < int(launcher.stdout.readline()) < 200


def test_beneath_its_caller_a_memory_hog_ends_only_its_sandbox(beneath, bystander):
    # It takes only just too much, which the host may well have.
    memory = int(Path("/proc/meminfo").read_text().split()[1]) // 1024
    words = last_words(beneath("sh", "-c", f"hog memory {int(0.8 * memory) + 20}; exec cat"))
    assert words.endswith(("(baseline:limits.memoryMB), and was ended\n", "(out-of-memory), and was ended\n"))


def test_beneath_its_caller_a_sandbox_that_runs_it_out_of_memory_is_ended_whole(lab, caller, beneath):
    (caller.path / "memory.max").write_text(str(200 * MB))
    larger = start_from(caller, lab, "hog", "memory", "130")
    assert larger.stdout.readline() == b"130\n"
    words = last_words(beneath("sh", "-c", "hog memory 100; exec cat"))
    assert words.endswith("(out-of-memory), and was ended\n") and larger.poll() is None
