"""/etc/picket/policy.json, which no user can get past."""

from pathlib import Path

from actor import OK

CEILING = Path("/etc/picket/policy.json")


def test_the_ceiling_holds_against_every_policy_flag_and_grant(lab, remote, set_ceiling):
    vault = lab.write(lab.out / "vault/file")
    actions = [lambda it: it.read(vault), lambda it: it.exec("/usr/bin/date"), lambda it: it.connect(*remote)]
    generous = lab.policy(
        {
            "filesystem": {"allowedWritePaths": [lab.top, vault], "blockedReadPaths": [f"!{vault}"]},
            "commands": {"allowlist": ["date"]},
            "network": {"egress": "allow", "allow": [remote[0]]},
        }
    )
    unbounded = lab.sandbox(generous)
    assert [act(unbounded) for act in actions] == [OK] * 3
    set_ceiling(
        {
            "filesystem": {"blockedReadPaths": [vault.parent]},
            "commands": {"denylist": ["date"]},
            "network": {"deny": [remote[0]]},
        }
    )

    reloaded, granted = lab.sandbox(), lab.sandbox()
    lab.picket("reload", reloaded.id, "--policy", generous, check=True)
    for words in (("--read", vault), ("--exec", "date"), ("--connect", "%s:%d" % remote)):
        refused = lab.picket("allow", granted.id, *words)
        assert refused.returncode == 2 and "ceiling" in refused.stderr
    lab.picket("allow", granted.id, "--read", lab.out, "--connect", "198.51.100.0/24", check=True)
    for sandbox in (
        lab.sandbox(generous),
        lab.sandbox(flags=("--audit",)),
        lab.sandbox(generous, flags=("--workspace", vault.parent)),
        reloaded,
        granted,
    ):
        assert [act(sandbox) for act in actions] == ["EACCES", "EACCES", "EPERM"]
        assert [event["rule"].partition(":")[0] for event in sandbox.denials()] == ["ceiling"] * 3
        assert sandbox.write(lab.ws / "file") == OK


def test_a_mock_does_not_lead_past_the_ceiling(lab, set_ceiling):
    policy = {"network": {"mocks": {"192.0.2.9:80": "127.0.0.1:9"}}}
    assert lab.sandbox(policy).connect("192.0.2.9", 80) == "ECONNREFUSED"
    set_ceiling({"network": {"deny": ["localhost:9"]}})
    assert lab.sandbox(policy).connect("192.0.2.9", 80) == "EPERM"


def test_the_ceiling_bounds_workspaces_credentials_and_time(lab, set_ceiling):
    set_ceiling({"workspace": {"root": lab.ws}, "identity": {"passEnv": ["ONE_TOKEN"]}})
    assert lab.sandbox().write("file") == OK
    assert lab.sandbox(cwd=lab.out).write("file") == "EACCES"
    inherit = {"identity": {"tokenScope": "inherit"}}
    assert (
        lab.sh("echo $ONE_TOKEN,$TWO_TOKEN", policy=inherit, env={"ONE_TOKEN": "1", "TWO_TOKEN": "2"}).stdout
        == "1,\n"
    )
    assert (
        lab.run("true", policy={"identity": {"tokenCommands": {"TWO_TOKEN": ["echo", "2"]}}}).returncode
        == 125
    )
    set_ceiling({"identity": {"durationMinutes": 0.01}})
    assert lab.run("sleep", "999", policy={"identity": {"durationMinutes": 60}}).returncode == 124


def test_a_bad_ceiling_stops_every_start(lab, set_ceiling):
    set_ceiling({"netwrok": {}})
    run = lab.run("touch", "started")
    assert run.returncode == 125 and f"{CEILING}:1: unknown key" in run.stderr
    assert not (lab.ws / "started").exists()
