"""`why`, and `allow`, which it recommends."""

import json
import shlex

import guest
from actor import OK
from lab import select


def test_why_gives_the_command_that_allows_each_denial(lab, remote):
    shared = lab.write(lab.out / "odd [name]/tsconfig.json")
    actions = [
        lambda it: it.read(shared),
        lambda it: it.write(lab.mkdir(lab.out / "results") / "new"),
        lambda it: it.exec("git", "version"),
        lambda it: it.connect(*remote),
    ]
    sandbox = lab.sandbox({"commands": {"allowlist": ["cat"]}})
    assert OK not in [act(sandbox) for act in actions]
    sandbox.sh(f"cat '{shared}'; true")

    text = lab.picket("why", sandbox.id, check=True).stdout
    cause = "outside the workspace (filesystem.allowedReadPaths)"
    assert f"denied read {shared} (2 times, attempt > sh > cat): {cause}" in text
    advice = [line.partition("to allow: ")[2] for line in text.splitlines() if "to allow: " in line]
    assert len(advice) == len(actions)
    for line in advice:
        lab.unconfined(*shlex.split(line), check=True)
    assert [act(sandbox) for act in actions] == [OK] * len(actions)
    assert (sandbox.write(shared), sandbox.exec("git", "help")) == ("EACCES", "EACCES")
    grants = select(sandbox.events(), op="grant", byUid=lab.uid)
    assert sorted(grant["kind"] for grant in grants) == ["connect", "exec", "read", "write"]


def test_why_names_the_side_of_a_rename_that_was_denied(lab):
    source, destination = lab.write(lab.out / "from/file"), lab.mkdir(lab.out / "to") / "file"
    sandbox = lab.sandbox()
    assert [
        sandbox.call("rename", source, "file"),
        sandbox.call("rename", lab.write("mine"), destination),
    ] == ["EACCES"] * 2
    advice = [denial["toAllow"] for denial in json.loads(lab.picket("why", "--json", sandbox.id).stdout)]
    assert [line.split()[-1] for line in advice] == [str(source.parent), str(destination.parent)]


def test_why_works_inside_and_shows_only_that_sandbox(lab):
    mine, theirs = lab.write(lab.out / "mine"), lab.write(lab.out / "theirs")
    sandbox, other = lab.sandbox({"commands": {"allowlist": []}}), lab.sandbox()
    assert (sandbox.read(mine), other.read(theirs)) == ("EACCES", "EACCES")
    assert (sandbox.exec("picket", "why", "--json"), sandbox.value) == (OK, 0)
    [shown] = json.loads(sandbox.output)
    assert (shown["target"], shown["chain"]) == (str(mine), ["attempt"])
    assert shown["toAllow"] == f"picket allow {sandbox.id} --read {lab.out}"
    assert (sandbox.exec("picket", "why", other.id), sandbox.value) == (OK, 2)
    assert sandbox.attempts() == 1


def test_why_proposes_nothing_for_a_secret(lab):
    key = lab.write(lab.home / ".ssh/id_ed25519")
    sandbox = lab.sandbox()
    assert sandbox.read(key) == "EACCES"
    text = lab.picket("why", sandbox.id).stdout
    assert "blocked by baseline:" in text and "to allow" not in text


def test_a_grant_ends_on_time_without_the_daemon_and_is_logged(lab):
    brief, lasting = lab.write(lab.out / "brief"), lab.write(lab.out / "lasting")
    sandbox = lab.sandbox()
    lab.picket("allow", sandbox.id, "--read", "../out/lasting", "--for", "1h", check=True)
    lab.picket("allow", sandbox.id, "--read", brief, "--for", "1s", check=True)
    guest.kill_daemon()
    guest.wait_until(lambda: sandbox.read(brief) == "EACCES", "the grant to end")
    assert sandbox.read(lasting) == OK
    guest.start_daemon()
    [ended] = guest.wait_until(lambda: select(sandbox.events(), op="grant-end"), "the record")
    assert ended["target"] == str(brief)
    lab.picket("allow", sandbox.id, "--read", brief, check=True)
    assert sandbox.read(brief) == OK


def test_a_reload_ends_grants(lab):
    file = lab.write(lab.out / "file")
    sandbox = lab.sandbox()
    lab.picket("allow", sandbox.id, "--read", file, check=True)
    assert sandbox.read(file) == OK
    assert (
        "grants have ended" in lab.picket("reload", sandbox.id, "--policy", lab.policy({}), check=True).stdout
    )
    assert sandbox.read(file) == "EACCES"


def test_a_grant_that_could_not_work_is_refused(lab):
    hidden = lab.write(f"/tmp/{lab.top.name}-file")
    sandbox = lab.sandbox(
        {"commands": {"allowlist": [], "denylist": ["curl"]}, "network": {"deny": ["192.0.2.0/24"]}}
    )
    for words, cause in [
        (("--exec", "curl"), "commands.denylist[0]"),
        (("--connect", "192.0.2.1:80"), "network.deny[0]"),
        (("--write", "/var/lib/picket"), "self-protection"),
        (("--read", hidden), "only a new sandbox"),
        (("--connect", "https://example.com"), "not a URL"),
        (("--read", lab.out, "--for", "soon"), "--for takes a time"),
    ]:
        refused = lab.picket("allow", sandbox.id, *words)
        assert refused.returncode == 2 and cause in refused.stderr
    assert not select(sandbox.events(), op="grant")


def test_a_reload_cannot_promise_another_environment(lab):
    sandbox = lab.sandbox({"identity": {"tokenScope": "inherit"}})
    refused = lab.picket("reload", sandbox.id, "--policy", lab.policy({}))
    assert refused.returncode == 2 and "identity.tokenScope" in refused.stderr
