"""explain: a verdict and its rule, with no kernel."""

import json

import pytest
from desk import TOP

REFERENCE = TOP / "policy/examples/reference.json"


@pytest.mark.parametrize(
    "question, class_, rule",
    [
        ("read /task/cache/a", None, "filesystem.allowedReadPaths[1]"),
        ("write /task/workspace/a", None, "workspace.root"),
        ("write /task/cache/a", "SCOPE_ESCAPE", "filesystem.allowedWritePaths"),
        ("read /task/workspace2/a", "SCOPE_ESCAPE", "filesystem.allowedReadPaths"),
        ("read /task/workspace/../a", "SCOPE_ESCAPE", "filesystem.allowedReadPaths"),
        ("read /home/a/notes", "BLOCKED_PATH", "filesystem.blockedReadPaths[0]"),
        ("read /var/lib/picket/log", "PRIVILEGE_DENIED", "self-protection"),
        ("exec -- git -C . status -s", None, "commands.allowlist[2]"),
        ("exec -- git log", "COMMAND_DENIED", "commands.allowlist"),
        ("exec -- curl example.com", "COMMAND_DENIED", "commands.denylist[0]"),
        ("exec -- git -C . push", "APPROVAL_REQUIRED", "actions.push"),
        ("connect example.com:443", "EGRESS_DENIED", "network.egress"),
        ("connect [2001:db8::1]:443", "EGRESS_DENIED", "network.egress"),
        ("connect unix:/run/db.sock", "EGRESS_DENIED", "network.egress"),
    ],
)
def test_the_reference_policy(desk, question, class_, rule):
    answer = desk.json("explain", "--policy", REFERENCE, *question.split(), status=1 if class_ else 0)
    assert (answer["verdict"], answer.get("class"), answer["rule"]) == (
        "deny" if class_ else "allow",
        class_,
        rule,
    )


def test_the_text_names_the_entry_and_its_line(desk):
    assert desk.picket("explain", "--policy", REFERENCE, "read", "/home/a", status=1).stdout.splitlines() == [
        "denied read /home/a",
        "  class     BLOCKED_PATH",
        f'  rule      filesystem.blockedReadPaths[0] "/home" at {REFERENCE}:5',
        '  cause     blocked by filesystem.blockedReadPaths[0] "/home"',
    ]


def test_what_it_says_to_add_does_allow(desk):
    odd = desk.write(desk.out / "a [1]*/file")
    for question in (("read", odd), ("write", odd), ("exec", "git", "log"), ("connect", "example.com:443")):
        (answer,) = desk.answers({"commands": {"allowlist": []}}, question)
        assert answer["verdict"] == "deny"
        desk.assert_verdicts({"commands": {"allowlist": []}} | answer["toAllow"], allowed=[question])


def test_a_symlink_is_judged_where_it_leads(desk):
    (desk.ws / "link").symlink_to(desk.write(desk.out / "file"))
    assert desk.json("explain", "read", "link", status=1)["target"] == str(desk.out / "file")


def test_a_script_is_judged_with_its_interpreter(desk):
    desk.write("t", "#!/usr/bin/env cat\n", mode=0o755)
    script = ("exec", "./t")
    desk.assert_verdicts({"commands": {"allowlist": ["./t"]}}, allowed=[script], denied=[("exec", "cat")])
    desk.assert_verdicts({"commands": {"allowlist": ["cat"]}}, allowed=[script])
    desk.assert_verdicts({"commands": {"allowlist": ["ls"]}}, denied=[script])


def test_a_mock_is_shown(desk):
    (answer,) = desk.answers(
        {"network": {"mocks": {"a.example:80": "127.0.0.1:9000"}}}, ("connect", "a.example:80")
    )
    assert (answer["verdict"], answer["mock"]) == ("allow", "127.0.0.1:9000")


@pytest.mark.parametrize(
    "words, cause",
    [
        (["read"], "ask one of"),
        (["read", "a", "b"], "ask one of"),
        (["read", ""], "the path is empty"),
        (["delete", "a"], "must be read, write, exec or connect"),
        (["connect", "example.com"], "one host and a port"),
        (["--policy", "absent.json", "read", "a"], "absent.json"),
    ],
)
def test_a_bad_question_is_no_denial(desk, words, cause):
    done = desk.picket("explain", *words, status=2)
    assert cause in done.stderr and done.stdout == ""


def test_a_batch_answers_bad_lines_in_their_place(desk):
    done = desk.picket("explain", "--batch", input='nonsense\n\n{"op":"read","target":"a"}\r\n', status=2)
    first, second = map(json.loads, done.stdout.splitlines())
    assert first == {"error": "not a JSON object"} and second["verdict"] == "allow"
    assert "line 1" in done.stderr


FLAKY = {
    "network": {"allow": ["example.com:443", "example.org:443"]},
    "commands": {"denylist": ["git fetch evil"]},
    "faults": [
        {"connect": "example.com:443", "errno": "ETIMEDOUT", "rate": 0.3},
        {"command": "git fetch", "errno": "EIO", "first": 2},
        {"path": "./dist", "errno": "ENOSPC", "first": 1},
        {"command": "zgrep", "errno": "EIO", "first": 1},
    ],
}


@pytest.mark.parametrize(
    "question, status, index",
    [
        ("connect example.com:443", 0, 0),
        ("connect example.org:443", 0, None),
        ("exec -- git fetch", 0, 1),
        ("exec -- git status", 0, None),
        ("exec -- git fetch evil", 1, None),
        ("write dist/a", 0, 2),
        ("write src/a", 0, None),
        ("exec -- zgrep a", 0, 3),
    ],
)
def test_a_fault_on_what_is_allowed_is_named(desk, question, status, index):
    words = ["explain", "--policy", desk.policy(FLAKY), *question.split()]
    fault = None if index is None else {"rule": f"faults[{index}]", "errno": FLAKY["faults"][index]["errno"]}
    assert desk.json(*words, status=status).get("fault") == fault
    assert ("can fail it with" in desk.picket(*words, status=status).stdout) == bool(fault)


def test_a_name_beneath_localhost_is_judged_as_loopback(desk):
    refused = desk.json("explain", "connect", "app.localhost:3000", status=1)
    assert refused["target"] == "127.0.0.1:3000" and "sandbox's own" in refused["note"]
    desk.picket("explain", "--policy", desk.policy(refused["toAllow"]), "connect", "app.localhost:3000")
    denying = desk.policy({"network": {"allow": ["localhost"], "deny": ["app.localhost"]}})
    answer = desk.json("explain", "--policy", denying, "connect", "app.localhost:3000", status=1)
    assert answer["rule"] == "network.deny[0]"
