"""init: the starter policy, and settings converted from sandbox-runtime."""

import json
import re

import pytest


def test_the_starter_is_sound_and_does_what_it_says(desk):
    assert "picket run --policy picket.json" in desk.picket("init").stdout
    desk.picket("check", "--strict", "picket.json")
    desk.assert_verdicts(
        desk.ws / "picket.json",
        allowed=[("write", "src/a"), ("exec", "git", "commit")],
        denied=[
            ("write", "picket.json"),
            ("write", ".github/workflows/a"),
            ("exec", "git", "push"),
            ("read", ".env"),
        ],
    )
    assert desk.picket("init", "-").stdout == (desk.ws / "picket.json").read_text()


def test_a_file_is_replaced_only_with_force(desk):
    path = desk.write("mine.json", "precious " * 1000)
    assert "--force" in desk.picket("init", path, status=2).stderr
    desk.picket("init", "--force", "--from", "absent.json", path, status=2)
    assert path.read_text() == "precious " * 1000
    desk.picket("init", "--force", path)
    desk.picket("check", path)
    assert "No such file" in desk.picket("init", "absent/policy.json", status=2).stderr


def test_profiles_are_added_if_they_exist(desk):
    desk.picket("init", "--profile", "git", "--profile", "node")
    assert '"profiles": ["git", "node"],' in (desk.ws / "picket.json").read_text()
    desk.picket("check", "picket.json")
    assert "there are " in desk.picket("init", "--profile", "nod", "-", status=2).stderr


def convert(desk, **settings):
    """The policy, and each note's fate and field."""
    done = desk.picket("init", "--from", desk.policy(settings), "-")
    assert "unlike srt" in done.stderr.splitlines()[-1]
    return done.stdout, re.findall(r"(?m)^picket: \S+:\d+: ([a-z ]+): ([\w.]+)", done.stderr)


def test_ordinary_settings_keep_their_meaning(desk):
    policy, notes = convert(
        desk,
        network={
            "allowedDomains": ["example.com", "*.example.com", "[2001:db8::1]:443"],
            "deniedDomains": ["bad.example.com", "*:22"],
            "allowLocalBinding": True,
            "allowAllUnixSockets": False,
        },
        filesystem={
            "denyRead": ["notes", "**.pem", "/data/**"],
            "allowRead": ["/data/open", "/data/*.md"],
            "allowWrite": [".", "~/cache/"],
            "denyWrite": ["conf/live.json"],
        },
        ignoreViolations={},
    )
    assert notes == []
    desk.assert_verdicts(
        policy,
        allowed=[
            *(("connect", target) for target in ("example.com:80", "a.example.com:443", "[2001:db8::1]:443")),
            *(("read", path) for path in ("src/notes", "/data/open/a", "/data/a.md", "conf/live.json")),
            *(("write", path) for path in ("a", desk.home / "cache/a")),
        ],
        denied=[
            *(
                ("connect", target)
                for target in ("bad.example.com:443", "example.org:443", "[2001:db8::1]:22")
            ),
            *(("read", path) for path in ("notes/a", "a.pem", "deep/a.pem", "/data/a")),
            *(("write", path) for path in ("conf/live.json", "/data/open/a", ".mcp.json", ".git/config")),
        ],
    )


def test_a_denied_port_or_everything_overrules_an_allowed_name(desk):
    for denied, port in (("*:22", 22), ("*", 443)):
        policy, _ = convert(
            desk, network={"allowedDomains": ["192.0.2.1", "[2001:db8::1]"], "deniedDomains": [denied]}
        )
        desk.assert_verdicts(
            policy, denied=[("connect", f"192.0.2.1:{port}"), ("connect", f"[2001:db8::1]:{port}")]
        )


def test_the_current_directory_is_writable_only_where_it_was(desk):
    policy, _ = convert(desk, filesystem={"allowWrite": ["src/", "*.log"], "denyWrite": ["src/generated"]})
    desk.assert_verdicts(
        policy,
        allowed=[("write", "src/a"), ("write", "a.log"), ("read", "README")],
        denied=[("write", "README"), ("write", ".hidden"), ("write", "src/generated/a")],
    )


def test_deny_write_still_wins(desk):
    allowed = [".", "vendor/mine", "deep/a.lock"]
    policy, notes = convert(
        desk, filesystem={"allowWrite": allowed, "denyWrite": ["vendor", "**/*.lock"], "allowGitConfig": True}
    )
    assert notes == [("not carried over", "filesystem.allowWrite")] * 2
    desk.assert_verdicts(
        policy,
        allowed=[("write", ".git/config")],
        denied=[("write", "vendor/mine/a"), ("write", "deep/a.lock")],
    )


def test_deny_write_wins_at_any_depth_and_only_where_it_matches(desk):
    allowed = [".", "deep/build/mine", "deep/a/b.log"]
    policy, notes = convert(desk, filesystem={"allowWrite": allowed, "denyWrite": ["**/build", "**/a*.log"]})
    assert notes == [("not carried over", "filesystem.allowWrite")]
    desk.assert_verdicts(policy, allowed=[("write", "deep/a/b.log")], denied=[("write", "deep/build/mine/a")])


def test_each_field_that_is_lost_or_changed_is_reported(desk):
    policy, notes = convert(
        desk,
        network={
            "allowUnixSockets": ["/run/db.sock"],
            "allowAllUnixSockets": True,
            "httpProxyPort": 8080,
            "novel": 1,
        },
        filesystem={"denyRead": ["/", "*.{a,b}"], "allowWrite": ["."], "disabled": True},
        credentials={
            "files": [{"path": "/data/a", "mode": "deny"}, {"path": "/data/b", "mode": "mask"}],
            "envVars": [{"name": name, "mode": "deny"} for name in ("GH_TOKEN", "PLAIN")],
        },
        ignoreViolations={"*": ["/usr/bin"]},
        ripgrep={"command": "rg"},
    )
    lost = "network.allowAllUnixSockets network.httpProxyPort network.novel filesystem.denyRead"
    lost += " filesystem.denyRead filesystem.disabled credentials.envVars ignoreViolations ripgrep"
    changed = [("changed", "network.allowUnixSockets"), ("changed", "credentials.files")]
    assert sorted(notes) == sorted([*changed, *(("not carried over", field) for field in lost.split())])
    assert json.loads(policy)["filesystem"]["blockedReadPaths"] == ["/data/a", "/data/b"]
    desk.assert_verdicts(
        policy, allowed=[("connect", "unix:/run/db.sock")], denied=[("connect", "unix:/run/b.sock")]
    )


@pytest.mark.parametrize(
    "text, error",
    [
        ('{"name": "a package"}', ":1: these are not sandbox-runtime's settings"),
        ("[]", ":1: these are not sandbox-runtime's settings"),
        ('{"filesystem":\n{"denyRead": "~/.ssh"}}', ":2: filesystem.denyRead must be a list of strings"),
        ('{"filesystem":\n{"denyRead": [7]}}', ":2: filesystem.denyRead must be a list of strings"),
        ('{"network":\n{"allowedDomains": [}', ":2: not valid JSON"),
    ],
)
def test_bad_settings_write_nothing(desk, text, error):
    path = desk.policy(text)
    assert f"{path}{error}" in desk.picket("init", "--from", path, status=2).stderr
    assert not (desk.ws / "picket.json").exists()
