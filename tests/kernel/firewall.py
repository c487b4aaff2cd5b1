"""Firewall rules that name a cgroup."""

import contextlib

import guest
from cgroups import MOUNT

MODULES = "nft_socket nft_compat xt_cgroup xt_tcpudp iptable_filter ip6table_filter"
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


@contextlib.contextmanager
def rule_on(cgroup, kind="nft", wrapper=""):
    _, add, remove = (text.replace("PATH", str(cgroup.relative_to(MOUNT))) for text in RULES[kind])
    guest.shell(f"/run/picket-guest/load-module {MODULES} && {wrapper} {add}")
    try:
        yield
    finally:
        guest.shell(f"{wrapper} {remove}")
