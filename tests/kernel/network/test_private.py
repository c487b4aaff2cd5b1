"""Allowed names that resolve into private networks."""

import json
import shlex
from pathlib import Path

import kernel_names
from actor import OK
from client import get, resolve
from world import FAMILIES, IPV4, IPV6, PRIVATE, TRANSLATED, replaced

NAMES = [f"p{index}.private.test" for index in range(len(PRIVATE))]


def network(**lists):
    return {"network": lists}


def attempts(actor):
    families = [IPV6 if ":" in host else IPV4 for host in PRIVATE]
    return [actor.connect(resolve(actor, name, family), 80) for name, family in zip(NAMES, families)]


def test_a_name_opens_no_private_address_until_the_advice_is_followed(lab, web):
    sandbox = lab.sandbox(network(allow=["*.test"]))
    assert set(attempts(sandbox)) == {"EPERM"}
    assert sandbox.send(PRIVATE[0], 7) == "EPERM"
    assert {(each["name"], each["rule"]) for each in sandbox.denials()} == {
        (name, "network.allowPrivate") for name in NAMES
    }
    assert set(attempts(lab.outside())) == {OK}
    assert get(sandbox, resolve(sandbox, "one.test")) == f"{IPV4.host(1)} 80"
    assert get(sandbox, resolve(sandbox, "translated.test", IPV6)) == f"{TRANSLATED} 80"

    denials = json.loads(lab.picket("why", "--json", "--all", sandbox.id).stdout)
    [advice] = {each["toAllow"] for each in denials if each["name"] == NAMES[0]}
    lab.unconfined(*shlex.split(advice), check=True)
    assert attempts(sandbox) == [OK] + ["EPERM"] * (len(NAMES) - 1)


def test_the_line_that_a_run_prints_opens_the_name(lab):
    curl = ("curl", "--silent", f"http://{NAMES[0]}/")
    refused = lab.run(*curl, policy=network(allow=[f"{NAMES[0]}:80"]))
    assert refused.returncode == 7 and "resolves to a private address" in refused.stderr
    lab.prepare(refused.stderr.partition("to allow: ")[2].partition("\n")[0])
    policy = network(allow=[f"{NAMES[0]}:80"])
    assert lab.run(*curl, policy=policy).assert_clean().stdout == f"{PRIVATE[0]} 80\n"


def test_trust_in_one_name_is_none_in_another_on_its_address(lab):
    allowed = [f"{NAMES[0]}:80", "private-twin.test:8080"]
    for order in ([NAMES[0], "private-twin.test"], ["private-twin.test", NAMES[0]]):
        sandbox = lab.sandbox(network(allow=allowed, allowPrivate=[NAMES[0]]))
        assert {resolve(sandbox, name) for name in order} == {PRIVATE[0]}
        assert [sandbox.connect(PRIVATE[0], port) for port in (80, 8080)] == [OK, "EPERM"]
        kernel_names.expire("private-twin.test")
        assert sandbox.connect(PRIVATE[0], 8080) == "EPERM"
        assert [(each["name"], each["rule"]) for each in sandbox.denials()] == [
            ("private-twin.test", "network.allowPrivate"),
            (NAMES[0], "network.egress"),
        ]


def test_the_hosts_own_networks_are_private_whatever_their_addresses(lab):
    def reach(actor):
        names = ("near.test", "far.test")
        return [actor.connect(resolve(actor, name, each), 80) for name in names for each in FAMILIES]

    # Only the near end of the link has a web server.
    unconfined = [OK, OK, "ECONNREFUSED", "ECONNREFUSED"]
    assert reach(lab.outside()) == unconfined
    sandbox = lab.sandbox(network(allow=["*.test"]))
    assert reach(sandbox) == ["EPERM"] * 4
    assert {each["rule"] for each in sandbox.denials()} == {"network.allowPrivate"}
    lab.picket("allow", sandbox.id, "--private", "near.test", check=True)
    assert reach(sandbox) == [OK, OK, "EPERM", "EPERM"]
    assert reach(lab.sandbox(network(allow=["*.test"], allowPrivate=["*.test"]))) == unconfined


def test_a_host_opens_its_own_networks_to_every_sandboxs_names(lab):
    profiles = Path("/etc/picket/profiles")
    profiles.mkdir(parents=True, exist_ok=True)
    profile = {"installed": ["sh"], **network(allowPrivate=["10.0.0.0/8", NAMES[1]])}
    with replaced(profiles / "intranet.json", json.dumps(profile)):
        sandbox, unlisted = lab.sandbox(network(allow=["*.test"])), lab.sandbox()
    reached = [host for host, result in zip(PRIVATE, attempts(sandbox)) if result == OK]
    assert reached == ["10.0.0.5", PRIVATE[1], "::ffff:10.0.0.6"]
    assert unlisted.connect(PRIVATE[0], 80) == "EPERM"
