"""`allow --save` and `revoke` with no daemon, as `explain` and `check` see them."""

import os

import pytest

from desk import PICKET

ODD_NAMES = ["a b", "it's $(touch x)", "[id]*{a,b}", "ends in ", "new\nline\x1b[2J", "back\\x41", "\udcff"]


def is_allowed(desk, *question, **options):
    return desk.picket("explain", *question, status=None, errors="replace", **options).returncode == 0


def saved(desk):
    rules = desk.json("check", "--effective")["effective"]["rules"]
    return [(rule["rule"], rule["entry"]) for rule in rules if rule.get("source") == "saved"]


def paste_hint(desk, *question):
    shown = desk.picket("explain", *question, status=1).stdout
    [hint] = [line.partition("to allow  ")[2] for line in shown.split("\n") if "to allow  " in line]
    desk.run("bash", "-c", hint, cwd="/", env={"PATH": f"{PICKET.parent}:{desk.env['PATH']}"})


def test_a_saved_grant_holds_in_one_workspace_until_it_is_revoked(desk):
    file = desk.write(desk.out / "file")
    assert not is_allowed(desk, "read", file)
    desk.picket("allow", "--save", "--read", "../out", "--connect", "example.com:443", "--read", desk.out)
    assert saved(desk) == [
        ("saved:filesystem.allowedReadPaths[0]", str(desk.out)),
        ("saved:network.allow[0]", "example.com:443"),
    ]
    assert "(saved)" in desk.picket("check", "--effective").stdout
    assert is_allowed(desk, "read", file) and is_allowed(desk, "--policy", desk.policy({}), "read", file)
    assert not is_allowed(desk, "write", file)
    assert not is_allowed(desk, "read", file, cwd=desk.write("sub/file").parent)

    assert "there is no grant --write" in desk.picket("revoke", "--write", desk.out, status=2).stderr
    desk.picket("revoke", "--read", f"{desk.out}/")
    assert not is_allowed(desk, "read", file) and is_allowed(desk, "connect", "example.com:443")
    desk.picket("revoke", "--all")
    assert saved(desk) == []


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_a_pasted_hint_works_from_anywhere(desk, name):
    desk.ws = desk.write(desk.top / f"ws {name}.d/file").parent
    file, other = desk.write(desk.out / name / "file"), desk.write(desk.out / "other/file")
    paste_hint(desk, "read", file)
    assert is_allowed(desk, "read", file) and not is_allowed(desk, "read", other)


def test_hints_under_a_policy_work(desk):
    policy = desk.policy({"commands": {"allowlist": []}})
    tool = desk.write("my [tools]/run", "#!/bin/sh\n", 0o755)
    for question in [("exec", "--", "git", "log"), ("exec", tool), ("connect", "example.com:443")]:
        paste_hint(desk, "--policy", policy, *question)
        assert is_allowed(desk, "--policy", policy, *question)
    assert not is_allowed(desk, "--policy", policy, "exec", "git", "push")


def test_exec_starts_no_allowlist(desk):
    assert "there is none" in desk.picket("allow", "--save", "--exec", "git log").stderr
    assert is_allowed(desk, "exec", "ls")


def test_a_grant_that_could_not_work_saves_nothing(desk):
    policy = {"commands": {"denylist": ["cat"]}, "network": {"deny": ["*.example.com"]}}
    policy = desk.policy(policy | {"filesystem": {"blockedReadPaths": [desk.out]}})
    for words, cause in [
        (("--exec", "cat"), "commands.denylist[0]"),
        (("--approve", "cat notes"), "commands.denylist[0]"),
        (("--approve", "git push; ls"), "one exact command"),
        (("--connect", "a.example.com"), "network.deny[0]"),
        (("--read", desk.out), "blockedReadPaths[0]"),
        (("--write", "~/.local/state/picket"), "self-protection"),
        (("--for", "1h"), "takes no --for"),
    ]:
        words = ("--policy", policy, "--connect", "example.org", *words)
        assert cause in desk.picket("allow", "--save", *words, status=2).stderr
    assert saved(desk) == []


def test_a_saved_grant_lifts_no_block_of_a_later_policy(desk):
    desk.picket("allow", "--save", "--read", desk.out)
    assert is_allowed(desk, "read", desk.out / "file")
    desk.assert_verdicts(
        {"filesystem": {"blockedReadPaths": [desk.out]}}, denied=[("read", desk.out / "file")]
    )


def test_a_saved_path_follows_only_the_symlinks_of_when_it_was_saved(desk):
    real, private = desk.write(desk.out / "real/file"), desk.write(desk.top / "private/file")
    (desk.out / "link").symlink_to("real")
    desk.picket("allow", "--save", "--read", desk.out / "link")
    assert is_allowed(desk, "read", real)
    real.parent.rename(desk.out / "old")
    real.parent.symlink_to(private.parent)
    assert not is_allowed(desk, "read", private)
    desk.picket("revoke", "--read", real.parent)
    assert saved(desk) == []


def test_a_directory_that_takes_a_workspaces_place_gets_nothing(desk):
    desk.picket("allow", "--save", "--read", desk.out)
    desk.ws.rename(desk.top / "old")
    desk.ws.mkdir()
    assert (
        "another directory has taken its place" in desk.picket("explain", "read", desk.out, status=1).stderr
    )
    desk.picket("revoke", "--all")
    assert desk.picket("explain", "read", desk.out, status=1).stderr == ""


def test_an_approved_command_is_exact_however_it_is_quoted(desk):
    policy = desk.policy({"actions": {"push": "requires-approval"}})
    desk.picket("allow", "--save", "--approve", """git  "push" 'origin' my\\ main $'a\\x09b'""")
    assert saved(desk) == [("saved:approve", "/usr/bin/git push origin 'my main' $'a\\x5cx09b'")]
    push = ("--policy", policy, "exec", "--", "git", "push", "origin", "my main", "a\tb")
    assert is_allowed(desk, *push) and not is_allowed(desk, *push, "--force")
    desk.picket("revoke", "--approve", "git push origin \"my main\" 'a\tb'")
    assert not is_allowed(desk, *push)


def test_a_damaged_record_is_an_error(desk):
    desk.picket("allow", "--save", "--read", desk.out)
    [record] = (desk.home / ".local/state/picket/.picket-workspaces").iterdir()
    os.truncate(record, 10)
    assert f"{record} is damaged" in desk.picket("explain", "read", desk.out, status=2).stderr


def test_with_no_sandbox_allow_says_what_to_run(desk):
    said = desk.picket("allow", "--read", desk.out, status=2).stderr
    assert f"picket allow --save --workspace {desk.ws} --read {desk.out}\n" in said
