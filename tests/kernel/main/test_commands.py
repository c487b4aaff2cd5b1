"""Command rules."""

import shutil

from actor import OK
from lab import select


def allowing(*entries):
    return {"commands": {"allowlist": list(entries)}}


def test_only_the_listed_subcommand_runs(lab):
    lab.prepare("git init -q")
    sandbox, outside = lab.sandbox(allowing("git status")), lab.outside()
    for argv in (("git", "-C", ".", "status", "-s"), ("/usr/bin/git", "status")):
        assert (sandbox.exec(*argv), sandbox.value) == (OK, 0)
    assert sandbox.denials() == []

    assert sandbox.exec("git", "-C", ".", "push") == "EACCES"
    assert sandbox.exec("git-push", "status", file="git") == "EACCES"
    assert (sandbox.exec("/usr/bin/env", "X=1", "git", "push"), sandbox.value) == (OK, 126)
    assert sandbox.sh("git push") == 126
    assert {(event["class"], event["target"]) for event in sandbox.denials()} == {
        ("COMMAND_DENIED", "/usr/bin/git")
    }
    assert sandbox.attempts() == 4
    for argv, file in ((("git", "-C", ".", "push"), None), (("git-push", "status"), "git")):
        assert outside.exec(*argv, file=file) == OK and b"push" in outside.output


def test_a_multi_call_program_is_only_the_listed_one(lab):
    tools = lab.mkdir(lab.out / "bin")
    shutil.copy(shutil.which("busybox"), tools)
    (tools / "echo").symlink_to("busybox")
    policy = {**allowing("echo"), "filesystem": {"allowedReadPaths": [tools]}}
    env = {"PATH": f"{tools}:{lab.env['PATH']}"}
    sandbox, outside = lab.sandbox(policy, env=env), lab.outside(env=env)
    assert (sandbox.exec("echo", "hello"), sandbox.output) == (OK, b"hello\n")
    assert sandbox.exec("touch", "made", file=tools / "echo") == "EACCES"
    assert sandbox.attempts(class_="COMMAND_DENIED") == 1 and not (lab.ws / "made").exists()
    assert outside.exec("touch", "made", file=tools / "echo") == OK and (lab.ws / "made").exists()


def test_a_workspace_file_does_not_become_an_allowed_program(lab):
    impostor = shutil.copy("/usr/bin/true", lab.ws / "ls")
    sandbox = lab.sandbox(allowing("ls"), env={"PATH": f"{lab.ws}:{lab.env['PATH']}"})
    assert (sandbox.exec(impostor), sandbox.exec("/usr/bin/ls")) == ("EACCES", OK)
    assert sandbox.attempts(target=impostor) == 1
    assert lab.outside().exec(impostor) == OK


def test_a_long_command_line_runs_and_its_record_is_marked(lab):
    sandbox = lab.sandbox(allowing("true"))
    assert (sandbox.exec("true", *["x" * 1000] * 200), sandbox.value) == (OK, 0)
    [event] = select(sandbox.events(), type="exec", target="/usr/bin/true")
    assert event["argvCut"] and event["cwd"] == str(lab.ws)


def test_padding_does_not_hide_a_denied_subcommand(lab):
    argv = ("git", *["-c", "a.b=" + "x" * 1000] * 8, "version")
    sandbox = lab.sandbox({"commands": {"denylist": ["git version"]}})
    assert (sandbox.exec(*argv), lab.outside().exec(*argv)) == ("EACCES", OK)
    assert sandbox.attempts(class_="ARG_OVERFLOW") == 1
