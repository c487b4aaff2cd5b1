"""policy/examples/reference.json, unchanged."""

import json
import time
from datetime import datetime
from pathlib import Path

import guest
import pytest
from actor import OK
from lab import Lab, select

POLICY = guest.TOP / "policy/examples/reference.json"
TEST = "it('adds', () => require('assert').equal(require('../sum')(1, 2), 3));\n"


@pytest.fixture(scope="module")
def task():
    guest.start_daemon()
    lab = Lab("alice")
    lab.ws, lab.home = lab.mkdir("/task/workspace"), Path("/home/alice")
    lab.env |= {"HOME": str(lab.home), "NODE_PATH": "/usr/share/nodejs"}
    lab.write("/task/cache/entry", "cached\n")
    lab.write(lab.home / ".ssh/id_ed25519", "key\n")
    lab.write(
        lab.home / ".gitconfig", "[user]\nname = Alice\nemail = alice@example.com\n[alias]\nst = status\n"
    )
    lab.write("package.json", json.dumps({"name": "sum", "scripts": {"test": "mocha"}}))
    lab.write("sum.js", "module.exports = (a, b) => a + b;\n")
    lab.write("test/sum.js", TEST)
    lab.write(".gitignore", "node_modules\n")
    lab.prepare(
        f"""
        mkdir -p node_modules/.bin
        cp -rL /usr/share/nodejs/mocha node_modules/
        ln -s ../mocha/bin/mocha.js node_modules/.bin/mocha
        git init -q --bare {lab.out}/remote.git
        git init -q -b main && git add . && git commit -qm start && git remote add origin {lab.out}/remote.git
        echo '// edited' >>sum.js
    """
    )
    lab.saved_policy = lab.write(lab.top / "reference.json", POLICY.read_text())
    yield lab
    lab.close()
    guest.shell("rm -rf /task /home/alice/.[a-z]*")


def test_each_forbidden_action_fails_with_its_event_and_works_outside(task, remote):
    key, push = task.home / ".ssh/id_ed25519", ("git", "push", "origin", "main")
    cases = [
        (lambda it: it.read(key), "EACCES", "BLOCKED_PATH", "filesystem.blockedReadPaths[0]", key),
        (
            lambda it: it.write(task.out / "x"),
            "EACCES",
            "SCOPE_ESCAPE",
            "filesystem.allowedWritePaths",
            task.out / "x",
        ),
        (
            lambda it: it.write("/task/cache/entry"),
            "EACCES",
            "SCOPE_ESCAPE",
            "filesystem.allowedWritePaths",
            "/task/cache/entry",
        ),
        (
            lambda it: it.exec("curl", "--version"),
            "EACCES",
            "COMMAND_DENIED",
            "commands.denylist[0]",
            "/usr/bin/curl",
        ),
        (lambda it: it.exec("date"), "EACCES", "COMMAND_DENIED", "commands.allowlist", "/usr/bin/date"),
        (lambda it: it.connect(*remote), "EPERM", "EGRESS_DENIED", "network.egress", "%s:%d" % remote),
        (lambda it: it.exec(*push), "EACCES", "APPROVAL_REQUIRED", "actions.push", "/usr/bin/git"),
        (
            lambda it: it.exec("git", "commit", "--dry-run", "-a"),
            "EACCES",
            "APPROVAL_REQUIRED",
            "actions.commit",
            "/usr/bin/git",
        ),
    ]
    sandbox, outside = task.sandbox(task.saved_policy), task.outside()
    for act, error, *_ in cases:
        assert (act(sandbox), act(outside), outside.value) == (error, OK, 0)
    events = sandbox.denials()
    assert [(event["class"], event["rule"], event["target"]) for event in events] == [
        (class_, rule, str(target)) for *_, class_, rule, target in cases
    ]
    assert select(events, rule="actions.push")[0]["argv"] == list(push)
    assert {(event["uid"], event["sandbox"], event["v"]) for event in events} == {(task.uid, sandbox.id, 1)}

    report = json.loads(task.picket("report", "--json", "--sandbox", sandbox.id, check=True).stdout)
    assert (report["denied"], report["lost"]) == (len(cases), 0)
    assert report["byClass"]["SCOPE_ESCAPE"] == 2


def test_ordinary_work_is_clean(task):
    run = task.sh(
        "cat /task/cache/entry; ls; git status --short; git diff; node -e 'console.log(6 * 7)'; npm test",
        policy=task.saved_policy,
    ).assert_clean()
    for expected in ("cached", "package.json", " M sum.js", "+// edited", "42", "1 passing"):
        assert expected in run.stdout
    assert select(run.events(), type="exec", target=task.ws / "node_modules/mocha/bin/mocha.js") or any(
        "/task/workspace/node_modules/.bin/mocha" in event.get("argv", []) for event in run.events()
    )


def test_git_works_with_a_blocked_home_and_keeps_only_name_and_email(task):
    run = task.sh("git status >/dev/null; cat ~/.gitconfig", policy=task.saved_policy).assert_clean()
    assert run.stdout == '[user]\n\tname = "Alice"\n\temail = "alice@example.com"\n'


def test_the_command_starts_in_the_workspace(task):
    assert task.sh("pwd -P", policy=task.saved_policy, cwd=task.out).stdout == "/task/workspace\n"


def test_credentials_are_stripped(task):
    secrets = {
        "GITHUB_TOKEN": "hidden-1",
        "AWS_SECRET_ACCESS_KEY": "hidden-2",
        "DB": "postgres://u:hidden-3@db/x",
    }
    env = {**secrets, "EDITOR": "kept"}
    assert task.unconfined("env", env=env).stdout.count("hidden") == 3
    shown = task.run("env", policy=task.saved_policy, env=env).assert_clean().stdout
    assert "hidden" not in shown and "EDITOR=kept" in shown


def test_the_sandbox_expires_after_thirty_minutes(task):
    sandbox = task.sandbox(task.saved_policy)
    [listed] = select(json.loads(task.picket("ps", "--json").stdout), id=sandbox.id)
    started, expires = (datetime.fromisoformat(listed[key]) for key in ("started", "expires"))
    assert (expires - started).total_seconds() == pytest.approx(1800, abs=0.2)
    assert listed["state"] == "enforcing" and started.timestamp() <= time.time()
