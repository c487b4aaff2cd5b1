"""Rules on host names."""

import json
import os
import socket
import time
from pathlib import Path

import git_server
import guest
import kernel_names
import pinned
import pytest
import wire
from actor import OK
from client import TCP, UDP, addresses_from_libc, ask, dial, get, new_socket, resolve, sockaddr
from client import source_of_next_datagram, target
from lab import select
from world import FAMILIES, IPV4, IPV6, LINK_LOCAL, RESOLV_CONF, query_directly, replaced

GRACE = 120


def allowing(*entries, **more):
    return {"network": {"allow": entries, **more}}


def test_a_name_opens_its_addresses_on_its_ports_for_one_sandbox(lab):
    policy = lab.policy(allowing("one.test:80", "TWO.test."))
    sandbox, other = lab.sandbox(policy), lab.sandbox(policy)
    expected = set()
    for family in FAMILIES:
        one, two = family.host(1), family.host(2)
        assert sandbox.connect(one, 80) == "EPERM"
        assert (resolve(sandbox, "oNe.TEST", family), resolve(sandbox, "two.test", family)) == (one, two)
        assert (get(sandbox, one), get(sandbox, two, 8080)) == (f"{one} 80", f"{two} 8080")
        assert (sandbox.connect(one, 8080), sandbox.send(two, 7)) == ("EPERM", OK)
        assert (other.connect(one, 80), other.connect(two, 80)) == ("EPERM", "EPERM")
        expected |= {
            (target(one, 80), None, "network.egress"),
            (target(one, 80), "one.test", "network.allow[0]"),
            (target(one, 8080), "one.test", "network.egress"),
            (target(two, 8080), "two.test", "network.allow[1]"),
            (target(two, 7), "two.test", "network.allow[1]"),
        }
    logged = select(sandbox.events(), type="net")
    assert {(event["target"], event.get("name"), event["rule"]) for event in logged} == expected


def test_wildcards_and_denied_names(lab, dnsmasq):
    sandbox = lab.sandbox(allowing("*.wild.test", deny=["bad.wild.test", "b.c.wild.test:8080"]))
    refused = {
        "wild.test": "network.egress",
        "notwild.test": "network.egress",
        "bad.wild.test": "network.deny[0]",
    }
    for family in FAMILIES:
        assert [ask(sandbox, name, family.type).code for name in refused] == [wire.NXDOMAIN] * 3
        shared = resolve(sandbox, "a.wild.test", family)
        assert sandbox.connect(shared, 8080) == OK
        # Names that share an address cannot be told apart at connect.
        assert resolve(sandbox, "b.c.wild.test", family) == shared
        assert (sandbox.connect(shared, 80), sandbox.connect(shared, 8080)) == (OK, "EPERM")
    assert {event["name"]: event["rule"] for event in sandbox.denials()} == {
        **refused,
        "b.c.wild.test": "network.deny[1]",
    }
    assert not any(dnsmasq.has_heard(f" {name} ") for name in refused)
    assert all(query_directly(name).addresses for name in refused)


def test_open_egress_resolves_all_but_denied_names(lab):
    sandbox = lab.sandbox({"network": {"egress": "allow", "deny": ["*.wild.test", "two.test:8080"]}})
    assert (ask(sandbox, "a.wild.test").code, ask(sandbox, "missing.test").code) == (wire.NXDOMAIN,) * 2
    for family in FAMILIES:
        two = resolve(sandbox, "two.test", family)
        assert (sandbox.connect(two, 80), sandbox.connect(two, 8080)) == (OK, "EPERM")
    kernel_names.expire("two.test")
    assert [sandbox.connect(family.host(2), 8080) for family in FAMILIES] == ["EPERM"] * 2
    assert {event["name"] for event in sandbox.denials()} == {"a.wild.test", "two.test"}


def test_dns_is_steered_whatever_the_server_and_transport(lab, dnsmasq):
    sandbox = lab.sandbox(allowing("one.test"))
    servers = [host for family in FAMILIES for host in (family.dns, family.nowhere, family.loopback)]
    for server in (*servers, f"::ffff:{IPV4.nowhere}"):
        for kind in (UDP, TCP):
            assert ask(sandbox, "one.test", server=server, kind=kind).addresses == [IPV4.host(1)]
            assert ask(sandbox, "steered-secret.test", server=server, kind=kind).code == wire.NXDOMAIN
            with dial(sandbox, server, 53, kind) as line:
                assert line.getpeername()[:2] == (server, 53)
        unconnected, query = new_socket(sandbox, server, 53, UDP), wire.message("one.test")
        sandbox.must("sendto", unconnected, query, len(query), 0, *sockaddr(server, 53))
        assert source_of_next_datagram(sandbox, unconnected).startswith(sockaddr(server, 53)[0])
    assert not dnsmasq.has_heard("steered-secret")
    denials = sandbox.denials(op="resolve", name="steered-secret.test", class_="EGRESS_DENIED")
    assert sum(event["count"] for event in denials) == sandbox.attempts() == 14
    assert {(event["pid"], event["exe"]) for event in denials} == {(sandbox.pid, f"{guest.BIN}/attempt")}


def test_the_hosts_servers_are_whatever_resolv_conf_says_now(lab):
    sandbox = lab.sandbox(allowing("one.test"))
    both = {family.host(1) for family in FAMILIES}
    for text in (
        f"nameserver {IPV6.dns}\n",
        f"options use-vc\nnameserver {IPV4.dns}\n",
        f"# Two that are down.\nnameserver {IPV4.nowhere}\nnameserver 127.0.0.9\nnameserver {IPV4.dns}\n",
    ):
        with replaced(RESOLV_CONF, text):
            assert set(addresses_from_libc(sandbox, "one.test")) == both
    with replaced(RESOLV_CONF, None):
        assert ask(sandbox, "one.test").code == wire.SERVFAIL
    assert sandbox.denials() == []


def test_aliases_are_followed_and_open_only_the_name_asked(lab):
    sandbox = lab.sandbox(allowing("far-alias.test:80"))
    for family in FAMILIES:
        values = [record.value for record in ask(sandbox, "far-alias.test", family.type).records]
        assert values == ["alias.test", "two.test", family.host(2)]
        assert sandbox.connect(family.host(2), 80) == OK
        assert ask(sandbox, "two.test", family.type).code == wire.NXDOMAIN
    assert {event["name"] for event in select(sandbox.events(), op="connect")} == {"far-alias.test"}


def test_an_answer_lasts_for_its_ttl_and_the_grace(lab):
    sandbox = lab.sandbox(allowing("brief.test"))
    before = time.clock_gettime(time.CLOCK_BOOTTIME)
    assert [ask(sandbox, "brief.test", family.type).records[0].ttl for family in FAMILIES] == [5, 5]
    after = time.clock_gettime(time.CLOCK_BOOTTIME)
    expiries = kernel_names.expiries("brief.test")
    assert set(expiries) == {family.host(6) for family in FAMILIES}
    assert all(before <= expiry - 5 - GRACE <= after for expiry in expiries.values())
    assert [sandbox.connect(host, 80) for host in expiries] == [OK, OK]
    kernel_names.expire("brief.test")
    assert [sandbox.connect(host, 80) for host in expiries] == ["EPERM", "EPERM"]
    assert [sandbox.connect(resolve(sandbox, "brief.test", family), 80) for family in FAMILIES] == [OK, OK]
    sandbox.close()
    guest.wait_until(lambda: not kernel_names.expiries("brief.test"), "the answers to go with their sandbox")


def test_grants_and_reloads_apply_to_answers_already_given(lab):
    sandbox = lab.sandbox()
    assert ask(sandbox, "one.test").code == wire.NXDOMAIN
    assert "--connect one.test" in lab.picket("why", sandbox.id).stdout
    lab.picket("allow", sandbox.id, "--connect", "one.test:80", check=True)
    assert sandbox.connect(resolve(sandbox, "one.test"), 80) == OK
    lab.picket("reload", sandbox.id, "--policy", lab.policy({}), check=True)
    assert sandbox.connect(IPV4.host(1), 80) == "EPERM"


def test_audit_forwards_and_logs(lab):
    sandbox = lab.sandbox(flags=["--audit"])
    assert get(sandbox, resolve(sandbox, "one.test")) == f"{IPV4.host(1)} 80"
    assert sandbox.connect("::1", 80) == OK
    audited = {(event["op"], event.get("name")) for event in select(sandbox.events(), verdict="audit")}
    assert audited == {("resolve", "one.test"), ("connect", "one.test"), ("connect", None)}


def test_the_ceiling_bounds_names(lab):
    Path("/etc/picket").mkdir(exist_ok=True)
    with replaced("/etc/picket/policy.json", json.dumps(allowing("twin.test:80"))):
        sandbox = lab.sandbox(allowing("one.test:80", "twin.test:8080", "two.test"))
        assert ask(sandbox, "two.test").code == wire.NXDOMAIN
        address = resolve(sandbox, "twin.test")
        assert (sandbox.connect(address, 80), sandbox.connect(address, 8080)) == ("EPERM", "EPERM")
        rules = [event["rule"] for event in sandbox.denials()]
    assert rules == ["ceiling:network.egress", "network.egress", "ceiling:network.egress"]


def connect_scoped(actor, host, port):
    """A link-local IPv6 address needs its interface."""
    address, length = sockaddr(host, port)
    scoped = address[:-4] + socket.if_nametoindex("lo").to_bytes(4, "little") if ":" in host else address
    return actor.call("connect", new_socket(actor, host, port), scoped, length)


def test_a_name_opens_no_internal_address_unless_that_is_listed_too(lab):
    names = ["loopback.test", "zero.test", "link-local.test"]

    def attempts(actor):
        return {
            connect_scoped(actor, resolve(actor, name, family), 80) for name in names for family in FAMILIES
        }

    sandbox = lab.sandbox(allowing(*names))
    assert (attempts(sandbox), attempts(lab.outside())) == ({"EPERM"}, {OK})
    assert sandbox.attempts(name="link-local.test") == 2 and sandbox.attempts() == 6
    assert attempts(lab.sandbox(allowing(*names, "localhost:80", *LINK_LOCAL.values()))) == {OK}


def test_a_name_opens_no_metadata_address(lab):
    """Only `explain` is asked, which sends nothing. It runs the kernel's matcher."""
    services = ["169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192"]
    lines = [f"{address} m{index}.test" for index, address in enumerate([*services, IPV4.host(1)])]
    policy = lab.policy(allowing("*.test"))
    with replaced("/etc/hosts", "\n".join(lines) + "\n"):
        results = [lab.picket("explain", "--policy", policy, "connect", f"m{n}.test:80") for n in range(5)]
    assert [done.returncode for done in results] == [1, 1, 1, 1, 0]


def test_the_hosts_file_needs_no_lookup_and_is_followed(lab, dnsmasq):
    def lines(number):
        listed = [f"{family.host(number)}\tother Listed.lan # comment\n" for family in FAMILIES]
        return "".join([*listed, "127.0.0.1 localhost\nnonsense\n", f"{IPV4.host(5)} unlisted.lan\n"])

    with replaced("/etc/hosts", lines(8)) as hosts:
        sandbox = lab.sandbox(allowing("listed.lan:80"))
        assert set(addresses_from_libc(sandbox, "listed.lan")) == {family.host(8) for family in FAMILIES}
        for family in FAMILIES:
            assert [sandbox.connect(family.host(8), port) for port in (80, 8080)] == [OK, "EPERM"]
        assert sandbox.connect(IPV4.host(5), 80) == "EPERM"
        assert sandbox.attempts() == 3
        hosts.write_text(lines(9))
        for family in FAMILIES:
            guest.wait_until(lambda: sandbox.connect(family.host(9), 80) == OK, "the new line")
    assert {event["name"] for event in select(sandbox.events(), op="connect", verdict="allow")} == {
        "listed.lan"
    }
    assert not dnsmasq.has_heard("listed.lan")


def test_answers_outlast_the_growth_of_their_map(lab):
    early = lab.sandbox(allowing("one.test:80"))
    assert IPV4.host(1) in addresses_from_libc(early, "one.test")
    filler = "".join(f"198.18.{number // 256}.{number % 256} listed.lan\n" for number in range(2047))
    with replaced("/etc/hosts", f"{filler}{IPV4.host(8)} listed.lan\n"):
        # Between them they have more than the map's first size.
        crowd = [lab.sandbox(allowing("listed.lan:80")) for _ in range(5)]
        assert pinned.map_entries()["current_names"] > 5 * 2048
        assert [sandbox.connect(IPV4.host(8), 80) for sandbox in crowd] == [OK] * 5
    assert [early.connect(IPV4.host(number), 80) for number in (1, 8)] == [OK, "EPERM"]


def test_a_hosts_file_that_the_sandbox_can_write_opens_nothing(lab):
    with replaced("/etc/hosts", f"{IPV4.host(8)} listed.lan\n") as hosts:
        os.chown(hosts, lab.uid, -1)
        writer = lab.sandbox({"filesystem": {"allowedWritePaths": [hosts]}, **allowing("listed.lan")})
        reader = lab.sandbox(allowing("listed.lan"))
        assert writer.sh(f"echo {IPV4.host(9)} listed.lan >>{hosts}") == 0
        guest.wait_until(lambda: reader.connect(IPV4.host(9), 80) == OK, "the new line")
        assert [writer.connect(IPV4.host(number), 80) for number in (8, 9)] == [OK, "EPERM"]
        os.chown(hosts, 0, -1)


def test_sorting_addresses_is_no_denial_and_gives_the_usual_order(lab):
    sandbox = lab.sandbox(allowing("half-routed.test:80"))
    usual = addresses_from_libc(lab.outside(), "half-routed.test")
    assert addresses_from_libc(sandbox, "half-routed.test") == usual == [IPV4.host(1), IPV6.nowhere]
    # Where Go and musl probe.
    probes = [dial(sandbox, IPV4.host(1), port, UDP) for port in (9, 65535)]
    assert select(sandbox.events(), type="net") == []
    for probe in probes:
        with probe, pytest.raises(PermissionError):
            probe.send(b"x")


def test_what_the_c_library_asks_by_itself_is_refused_quietly(lab, dnsmasq):
    resolv_conf = f"nameserver {IPV4.dns}\nsearch svc.cluster.lan cluster.lan\noptions ndots:5\n"
    with replaced(RESOLV_CONF, resolv_conf), replaced("/etc/hosts", ""):
        sandbox = lab.sandbox(allowing("one.test"))
        assert IPV4.host(1) in addresses_from_libc(sandbox, "one.test")
        assert set(addresses_from_libc(sandbox, "localhost.")) == {"127.0.0.1", "::1"}
        for name in ("1.100.51.198.in-addr.arpa", socket.gethostname(), "one.test.elsewhere.lan"):
            assert ask(sandbox, name, wire.PTR if "arpa" in name else wire.A).code == wire.NXDOMAIN
    assert [event["name"] for event in sandbox.denials()] == ["one.test.elsewhere.lan"]
    assert len({event["name"] for event in sandbox.denials(op="resolve", quiet=True)}) == 4
    assert not dnsmasq.has_heard("cluster.lan")


NODE_CLIENT = """
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  for (const family of [4, 6])
    await new Promise((done) =>
      require("http")
        .get({ host: line, family, agent: false }, (reply) => reply.on("end", done).pipe(process.stdout))
        .on("error", (error) => done(console.log(error.code))));
});
"""
PYTHON_CLIENT = """
import socket, sys
for line in sys.stdin:
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as stream:
                stream.connect((line.strip(), 80))
                stream.send(b"GET / HTTP/1.0\\r\\n\\r\\n")
                print(stream.makefile().readlines()[-1], end="", flush=True)
        except socket.gaierror:
            print("ENOTFOUND", flush=True)
"""
CURL_CLIENT = """
while read -r name; do for family in -4 -6; do
    curl --silent $family "http://$name/" || { [ $? = 6 ] && echo ENOTFOUND; }
done; done
"""


def test_clients_follow_a_name_that_moves_with_no_proxy(lab, dnsmasq):
    programs = (
        ("node", "-e", NODE_CLIENT),
        ("/usr/bin/python3", "-Sc", PYTHON_CLIENT),
        ("sh", "-c", CURL_CLIENT),
    )
    words = lab.run_words(allowing("moving.test:80"))
    clients = [lab.start(*words, *program, text=True, bufsize=1) for program in programs]

    def fetch(name):
        for client in clients:
            client.stdin.write(f"{name}\n")
        return [[client.stdout.readline().strip() for _ in FAMILIES] for client in clients]

    for number in (8, 9):
        dnsmasq.move("moving.test", number)
        assert fetch("moving.test") == [[f"{family.host(number)} 80" for family in FAMILIES]] * 3
    assert fetch("r18-secret.test") == [["ENOTFOUND"] * 2] * 3
    assert not dnsmasq.has_heard("r18-secret")
    for client in clients:
        summary = client.communicate()[1]
        assert "r18-secret.test" in summary and "moving.test" not in summary


def test_clone_from_an_allowed_server(lab):
    lab.prepare(
        f"git init -q {lab.out}/app && cd {lab.out}/app && echo hello >README && git add README &&"
        " git -c user.name=a -c user.email=a@one.test commit -qm first"
    )
    with git_server.serving(lab.out, IPV4.host(1)) as ipv4, git_server.serving(lab.out, IPV6.host(1)) as ipv6:
        script = (
            f"git clone -q -4 http://one.test:{ipv4}/app four; git clone -q -6 http://one.test:{ipv6}/app six"
        )
        run = lab.sh(script, policy=allowing(f"one.test:{ipv4}", f"one.test:{ipv6}")).assert_clean()
    assert [(lab.ws / name / "README").read_text() for name in ("four", "six")] == ["hello\n"] * 2
    reached = {event["target"] for event in select(run.events(), op="connect", name="one.test")}
    assert reached >= {target(IPV4.host(1), ipv4), target(IPV6.host(1), ipv6)}
