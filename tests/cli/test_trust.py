"""`trust`, as `explain` sees it."""

import json
import os
import pty

import pytest

POLICY = {
    "extends": "team/base.json",
    "filesystem": {"blockedReadPaths": ["conf/private"], "allowedWritePaths": ["./build"]},
    "commands": {"denylist": ["./bin/deploy --prod"]},
    "identity": {"tokenCommands": {"TOKEN": ["mint", "\x1b[2J"]}},
}


@pytest.fixture(autouse=True)
def repository(desk):
    desk.write("picket.json", json.dumps(POLICY))
    desk.write("team/base.json", '{"network": {"allow": ["example.com:443"]}}')
    desk.write("app/main.c")
    desk.run("sh", "-ec", "git init -q; git add .")


def used(desk, *flags, **options):
    """Whether the policy applies, and the lines that are said of it."""
    done = desk.picket("explain", *flags, "connect", "example.com:443", status=None, **options)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode == 0, done.stderr.splitlines()


def assert_named(desk, cause, **options):
    is_used, [line] = used(desk, **options)
    assert not is_used and "picket.json" in line and cause in line


def test_it_is_used_only_between_trust_and_its_revocation(desk):
    assert_named(desk, f"have not trusted it; to review it: picket trust --workspace {desk.ws}")
    shown = desk.picket("trust", status=2)
    assert "add --yes" in shown.stderr and "\x1b" not in shown.stdout
    assert "runs OUTSIDE the sandbox" in shown.stdout and "example.com:443" in shown.stdout
    assert_named(desk, "have not trusted it")
    desk.picket("trust", "--yes")
    assert used(desk) == (True, [])
    assert used(desk, "--policy", desk.policy({})) == (False, [])
    assert desk.json("check", "--effective")["file"] == str(desk.ws / "picket.json")
    desk.picket("trust", "--revoke")
    assert_named(desk, "have not trusted it")


@pytest.mark.parametrize("answer, is_trusted", [(b"y\n", True), (b"\n", False)])
def test_it_asks_on_a_terminal(desk, answer, is_trusted):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    desk.picket("trust", input=None, stdin=terminal, status=0 if is_trusted else 2)
    os.close(keyboard)
    os.close(terminal)
    assert used(desk)[0] == is_trusted


@pytest.mark.parametrize(
    "change, cause",
    [
        ("echo >>picket.json", "it has changed"),
        ("echo '{' >picket.json", "it has changed"),
        ("echo >>team/base.json", "base.json has changed"),
        ("rm picket.json", "it has gone"),
        ("rm -r team", "base.json has gone"),
        ("rm picket.json; mkfifo picket.json", "not a regular file"),
        ("cd ..; mv ws old; cp -a old ws", "another directory has taken its place"),
        ("cd ..; mv ws old; mkdir ws", "another directory has taken its place"),
    ],
)
def test_a_change_is_named_in_one_line(desk, change, cause):
    desk.picket("trust", "--yes")
    desk.run("sh", "-ec", change)
    assert_named(desk, cause)


def test_in_a_subdirectory_entries_still_start_at_the_file(desk):
    app = desk.ws / "app"
    assert_named(desk, "have not trusted it", cwd=app)
    desk.picket("trust", "--yes", cwd=app)
    desk.write("bin/deploy", "#!/bin/sh\n", 0o755)
    for *question, status in [
        ("read", "../conf/public", 0),
        ("read", "../conf/private", 1),
        ("write", "../build/out", 0),
        ("write", "../other", 1),
        ("exec", "../bin/deploy", 0),
        ("exec", "--", "../bin/deploy", "--prod", 1),
    ]:
        desk.picket("explain", *question, cwd=app, status=status)


def test_nothing_in_a_subdirectory_shadows_it(desk):
    desk.picket("trust", "--yes")
    desk.write("app/picket.json", "{}")
    desk.run("sh", "-ec", "git rm -rq --cached app; git init -q app; ln -s ../out away")
    is_used, [line] = used(desk, cwd=desk.ws / "app")
    assert is_used and "app/picket.json is not used" in line
    assert_named(desk, "a symlink leads", cwd=desk.out, env={"PWD": str(desk.ws / "away")})


def test_an_invalid_policy_cannot_be_trusted(desk):
    desk.write("team/base.json", '{"profiles": ["nope"]}')
    assert "no such profile" in desk.picket("trust", "--yes", status=2).stderr
    assert_named(desk, "have not trusted it")
