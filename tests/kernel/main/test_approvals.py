"""requires-approval, and answering it."""

import json
from pathlib import Path

import git_server
import guest
import pytest
from actor import OK
from lab import parse_events, select

GATED = {"actions": {"touch": "requires-approval"}}


def pending(lab, sandbox):
    return select(json.loads(lab.picket("approvals", "--json", check=True).stdout), sandbox=sandbox)


def ask(sandbox, *words):
    """Has the sandbox try `touch`, and returns the id of the request."""
    assert sandbox.exec("/usr/bin/touch", *words) == "EACCES"
    return sandbox.denials(class_="APPROVAL_REQUIRED")[-1]["approval"]


def test_one_approval_is_one_run_of_that_exact_command(lab):
    sandbox, other = lab.sandbox(GATED), lab.sandbox(GATED)
    request = ask(sandbox, "a")
    assert ask(sandbox, "a") == request
    [listed] = pending(lab, sandbox.id)
    assert (listed["approval"], listed["argv"], listed["cwd"]) == (
        request,
        ["/usr/bin/touch", "a"],
        str(lab.ws),
    )
    lab.picket("approve", request, check=True)

    ask(other, "a")
    ask(sandbox, "a", "b")
    sandbox.must("chdir", lab.mkdir("elsewhere"))
    ask(sandbox, "a")
    sandbox.must("chdir", lab.ws)
    assert not (lab.ws / "a").exists()
    assert sandbox.exec("/usr/bin/touch", "a") == OK and (lab.ws / "a").exists()
    assert ask(sandbox, "a") != request

    events = select(sandbox.events(), approval=request)
    [answer] = select(events, type="approval", op="approve")
    assert (answer["by"], answer["byUid"]) == ("alice", lab.uid)
    assert len(select(events, type="exec", verdict="allow")) == 1
    assert lab.picket("approve", request).returncode == lab.picket("approve", "neverissued").returncode == 2


def test_an_approval_lifts_no_other_rule(lab):
    sandbox = lab.sandbox(GATED)
    lab.picket("approve", ask(sandbox, lab.out / "file"), check=True)
    assert (sandbox.exec("/usr/bin/touch", lab.out / "file"), sandbox.value) == (OK, 1)
    assert sandbox.attempts(class_="SCOPE_ESCAPE") == 1


def test_an_unused_approval_can_be_taken_back(lab):
    sandbox = lab.sandbox(GATED)
    request = ask(sandbox, "a")
    lab.picket("approve", request, check=True)
    lab.picket("reject", request, check=True)
    assert sandbox.exec("/usr/bin/touch", "a") == "EACCES"


@pytest.mark.parametrize("user", ["alice", "root"])
def test_no_sandbox_can_approve_or_grant(make_lab, user):
    lab = make_lab(user)
    sandbox, other = lab.sandbox(GATED), lab.sandbox()
    request = ask(sandbox, "a")
    for actor in (sandbox, other):
        for words in (("approve", request), ("allow", sandbox.id, "--read", "/"), ("stop", sandbox.id)):
            assert (actor.exec("picket", *words), actor.value) == (OK, 2)
            assert b"only `picket why` works" in actor.output
        assert actor.connect("/run/picket/control.sock") == "EPERM"
        assert actor.attempts(class_="PRIVILEGE_DENIED", target="unix:/run/picket/control.sock") == 4
    assert sandbox.exec("/usr/bin/touch", "a") == "EACCES"
    lab.picket("approve", request, check=True)
    assert sandbox.exec("/usr/bin/touch", "a") == OK


def test_waiting_ends_with_a_rejection_or_a_timeout(lab):
    sandbox = lab.sandbox(GATED)
    assert lab.picket("why", sandbox.id, "--wait").returncode == 2
    request = ask(sandbox, "a")
    waiter = lab.start("picket", "why", sandbox.id, "--wait")
    timed_out = lab.picket("why", sandbox.id, "--wait", "--timeout", "0.1s")
    assert timed_out.returncode == 1 and "pending" in timed_out.stdout
    assert waiter.poll() is None
    lab.picket("reject", request, check=True)
    assert b"rejected, answered by alice" in waiter.communicate()[0] and waiter.returncode == 1


@pytest.fixture
def git_host(lab, remote):
    hosts = Path("/etc/hosts")
    before = hosts.read_text()
    hosts.write_text(f"{before}{remote[0]} git.example.com\n")
    with git_server.serving(lab.out, remote[0]) as port:
        yield f"http://git.example.com:{port}"
    hosts.write_text(before)


def test_the_ci_bot_edits_tests_commits_and_once_approved_pushes(lab, git_host):
    lab.write(lab.home / ".gitconfig", "[user]\nname = Bot\nemail = bot@example.com\n")
    lab.write("package.json", json.dumps({"scripts": {"test": "node check.js"}}))
    lab.write("check.js", "process.exit(require('./answer.json') === 42 ? 0 : 1);\n")
    lab.write("answer.json", "41\n")
    lab.prepare(
        f"""
        git init -q -b main && git add . && git commit -qm start
        git clone -q --bare . {lab.out}/app.git && git remote add origin {git_host}/app.git
    """
    )
    policy = lab.write(lab.top / "ci-bot.json", (guest.TOP / "policy/examples/ci-bot.json").read_text())
    bot = lab.start(
        *lab.run_words(policy, ("--name", "bot")),
        "sh",
        "-ec",
        """
        echo $PICKET_SANDBOX
        sed -i s/41/42/ answer.json
        npm test
        git add answer.json
        git commit -qm 'Fix the answer'
        git push origin main || { picket why --wait && git push origin main; }
        ! git push origin main
    """,
        text=True,
    )
    sandbox = bot.stdout.readline().strip()

    def remote_head():
        return lab.prepare(f"git -C {lab.out}/app.git log -1 --format=%s main").strip()

    guest.wait_until(lambda: bot.poll() is not None or pending(lab, sandbox), "the request")
    assert bot.poll() is None, bot.communicate()
    assert remote_head() == "start"
    lab.picket("approve", pending(lab, sandbox)[0]["approval"], check=True)
    output = bot.communicate(timeout=guest.PATIENCE)
    assert bot.returncode == 0 and remote_head() == "Fix the answer", output
    denials = select(parse_events(lab.picket("events", "bot").stdout), verdict="deny", quiet=None)
    assert {event["rule"] for event in denials} == {"actions.push"}
