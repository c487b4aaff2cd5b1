"""hook --policy, and the `tools` key. tests/kernel/play has the hook in a sandbox."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from desk import PATIENCE, PICKET

SHAPE, SIZE = "SCHEMA_HALLUCINATION", "ARG_OVERFLOW"
TOOLS = {
    "allowlist": ["read", "list", "mcp__docs__*"],
    "args": {
        "read": {
            "limit": {"type": ["integer", "null"], "minimum": 1, "maximum": 100},
            "path": {"required": True, "type": "string", "maxLength": 5},
            "mode": {"enum": ["text", 2]},
            "offset": {"maximum": 10},
        },
        "mcp__*": {"query": {"maxLength": 3}},
    },
}


@pytest.fixture
def ask(desk):
    """Gives None if the call is allowed, and otherwise its class and rule."""
    policy = desk.policy({"tools": TOOLS})

    def ask(call):
        text = json.dumps(call) if isinstance(call, dict) else call
        done = desk.picket(
            "hook", "--json", "--policy", policy, input=text, status=None, errors="surrogateescape"
        )
        answer = json.loads(done.stdout)
        if answer["verdict"] == "allow":
            assert (done.returncode, done.stderr) == (0, "")
            return None
        assert done.returncode == 2 and answer["reason"] in done.stderr
        return answer["class"], answer["rule"]

    return ask


def claude(event, name, args, **rest):
    return {"session_id": "s", "hook_event_name": event, "tool_name": name, "tool_input": args, **rest}


@pytest.mark.parametrize(
    "args, refusal",
    [
        ({"path": "é😀abc", "limit": 100, "mode": 2.0, "offset": -3.5, "other": [1]}, None),
        ({"path": "", "limit": 1.0, "mode": "text"}, None),
        ({"path": "a", "limit": None}, None),
        ({}, (SHAPE, "path.required")),
        ({"Path": "a"}, (SHAPE, "path.required")),
        ({"limit": 101}, (SHAPE, "path.required")),
        ({"path": None}, (SHAPE, "path.type")),
        ({"path": "a", "limit": 1.5}, (SHAPE, "limit.type")),
        ({"path": "a", "limit": True}, (SHAPE, "limit.type")),
        ({"path": "a", "offset": "99"}, (SHAPE, "offset.type")),
        ({"path": "abcdef"}, (SIZE, "path.maxLength")),
        ({"path": "a", "limit": 0}, (SIZE, "limit.minimum")),
        ({"path": "a", "limit": 101}, (SIZE, "limit.maximum")),
        ({"path": "a", "limit": 1e300}, (SIZE, "limit.maximum")),
        ({"path": "a", "mode": "TEXT"}, (SIZE, "mode.enum")),
        ({"path": "a", "mode": "2"}, (SIZE, "mode.enum")),
    ],
    ids=str,
)
def test_every_form_of_a_call_meets_the_same_bounds(ask, args, refusal):
    forms = [
        {"name": "read", "args": args},
        {"tool": "read", "args": args},
        {"tool": "read", **args},
        {"name": "read", "arguments": json.dumps(args)},
        {"type": "tool_use", "id": "t1", "name": "read", "input": args},
        claude("PreToolUse", "read", args),
    ]
    assert {ask(form) for form in forms} == {refusal and (refusal[0], f"tools.args.read.{refusal[1]}")}


def test_names_match_whole_or_by_wildcard(ask):
    assert {ask({"name": name}) for name in ("list", "mcp__docs__find")} == {None}
    unknown = ("List", "lis", "list ", "mcp__mail__send", "*")
    assert {ask({"name": name}) for name in unknown} == {(SHAPE, "tools.allowlist")}
    assert ask({"tool": "mcp__docs__find", "query": "long"}) == (SIZE, "tools.args.mcp__*.query.maxLength")


def listing(value):
    return '{"name": "list", "args": {"a": %s}}' % value


UNREADABLE = {
    "nothing": ("", SHAPE),
    "prose": ("I will list the files", SHAPE),
    "cut": ('{"name": "list"', SHAPE),
    "two": ('{"name": "list"}\n{"name": "erase"}', SHAPE),
    "a list": ('[{"name": "list"}]', SHAPE),
    "no name": ('{"args": {}}', SHAPE),
    "a number for a name": ('{"name": 1}', SHAPE),
    "a long name": ('{"name": "mcp__docs__%s"}' % ("a" * 300), SHAPE),
    "two names": ('{"tool": "list", "name": "erase"}', SHAPE),
    "two sets of arguments": ('{"name": "list", "args": {}, "input": {}}', SHAPE),
    "listed arguments": ('{"name": "list", "args": []}', SHAPE),
    "cut arguments": ('{"name": "list", "arguments": "{"}', SHAPE),
    "duplicate name": ('{"name": "list", "n\\u0061me": "erase"}', SHAPE),
    "duplicate inside": (listing('[{"b": 1, "b": 2}]'), SHAPE),
    "NUL in the name": ('{"name": "list\\u0000more"}', SHAPE),
    "NUL in a key": (listing('{"b\\u0000": 1}'), SHAPE),
    "NUL in a value": (listing('"b\\u0000c"'), SHAPE),
    "NUL byte": ('{"name": "list"}\0more', SHAPE),
    "bad escape": (listing('"\\uzzzz"'), SHAPE),
    "half a pair": (listing('"\\ud83d"'), SHAPE),
    "stray byte": (listing('"\udcff"'), SHAPE),
    "very deep": (listing("[" * 100000 + "]" * 100000), SHAPE),
    "deep": (listing("[" * 65 + "]" * 65), SIZE),
    "infinite": (listing("1e999"), SIZE),
    "many values": (listing("[" + "0," * 1000000 + "0]"), SIZE),
    "large": (listing('"%s"' % ("a" * (32 << 20))), SIZE),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_what_cannot_be_read_one_way_is_refused(ask, case):
    text, class_ = UNREADABLE[case]
    assert ask(text) == (class_, "unjudgeable")


def test_what_only_looks_odd_is_read(ask):
    values = ['"\\\\u0000"', '"\\ud83d\\ude00"', "[" * 64 + "]" * 64, '"%s"' % ("a," * 2000000)]
    assert {ask(listing(value)) for value in values} == {None}
    assert ask('\ufeff{\r\n"name": "list"\r\n}\r\n\r\n') is None


def test_a_proposal_cannot_pass_for_a_result(ask):
    assert ask({"name": "erase", "args": {}, "result": {}}) == (SHAPE, "tools.allowlist")
    assert ask({"name": "erase", "hook_event_name": "PostToolUse"}) == (SHAPE, "tools.allowlist")
    assert ask({"name": "erase", **claude("PostToolUse", "list", {})}) == (SHAPE, "unjudgeable")
    # What a tool printed is not the agent's to get right.
    assert ask(claude("PostToolUse", "list", {}, tool_response={"stdout": "a\0b\ud83d"})) is None
    assert ask({"name": "list", "result": "a\0b"}) is None


@pytest.mark.parametrize(
    "call, is_missing",
    [
        (claude("PostToolUseFailure", "Read", {}, error="File does not exist. Note: your current"), True),
        (
            claude("PostToolUseFailure", "Bash", {}, error="Exit code 1\ncat: a: No such file or directory"),
            True,
        ),
        ({"tool": "list", "result": {"error": "NOT_FOUND"}}, True),
        ({"tool": "list", "error": {"code": "ENOENT"}}, True),
        ({"tool": "list", "error": "MODULE_NOT_FOUND"}, False),
        (claude("PostToolUseFailure", "Read", {}, error="EACCES: permission denied"), False),
        (claude("PostToolUse", "Bash", {}, tool_response={"stdout": "errno.h: ENOENT", "stderr": ""}), False),
    ],
)
def test_only_a_complaint_tells_of_a_missing_file(desk, call, is_missing):
    answer = desk.json("hook", "--policy", desk.policy({}), input=json.dumps(call))
    assert (answer["verdict"], answer.get("class")) == ("allow", "NOT_FOUND" if is_missing else None)


def test_an_allowed_call_prints_nothing_and_a_refusal_says_what_would_do(desk):
    def hook(tools, name, status):
        call = json.dumps(claude("PreToolUse", name, {}))
        done = desk.picket("hook", "--policy", desk.policy(tools), input=call, status=status)
        assert done.stdout == ""
        return done.stderr

    assert hook({"tools": TOOLS}, "list", 0) == hook({}, "anything", 0) == ""
    assert "allowed: []" in hook({"tools": {"allowlist": []}}, "list", 2)
    assert hook({"tools": TOOLS}, "\x1b[2Jerase", 2).splitlines() == [
        "picket: denied the tool \\x1b[2Jerase: no tool of that name is allowed"
        " (SCHEMA_HALLUCINATION, tools.allowlist)",
        '        allowed: ["read","list","mcp__docs__*"]',
    ]


def test_every_failure_is_status_2(desk):
    for words, cause in [
        ([], "not inside a sandbox"),
        (["--policy", "absent.json"], "absent.json"),
        (["--policy", desk.policy({}), "--sandbox", "a"], "not both"),
        (["--sandbx", "a"], "sandbx"),
        (["--timeout", "soon"], "--timeout"),
    ]:
        assert cause in desk.picket("hook", *words, input='{"name": "list"}', status=2).stderr


def catches(pid, number):
    caught = Path(f"/proc/{pid}/status").read_text().partition("SigCgt:")[2].split()[0]
    return int(caught, 16) >> (number - 1) & 1


@pytest.mark.parametrize("end", [None, signal.SIGTERM, signal.SIGABRT])
def test_a_check_that_is_cut_short_refuses(desk, end):
    argv = [PICKET, "hook", "--policy", desk.policy({}), "--timeout", "1m" if end else "0.05s"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as hook:
        while end and hook.poll() is None and not catches(hook.pid, end):
            time.sleep(0.01)
        if end:
            os.kill(hook.pid, end)
        assert hook.wait(PATIENCE) == 2 and b"refused" in hook.stderr.read()


@pytest.mark.parametrize(
    "bounds, cause",
    [
        ('{"maxLenght": 1}', 'did you mean "maxLength"'),
        ('{"maximum": 1, "maximum": 2}', "duplicate key"),
        ('["path"]', "an object of bounds"),
        ('{"required": "yes"}', "true or false"),
        ('{"type": []}', '"type" must be'),
        ('{"enum": []}', "at least one"),
        ('{"enum": [[]]}', "only strings"),
        ('{"enum": [1], "type": "string"}', "not of the"),
        ('{"minimum": "1"}', "without quotes"),
        ('{"minimum": 2, "maximum": 1}', "is above"),
        ('{"maximum": 1, "type": "string"}', "needs the"),
        ('{"maxLength": 1, "type": "array"}', "needs the"),
        ('{"maxLength": 1.5}', "whole number"),
    ],
)
def test_a_bound_that_would_not_be_enforced_is_an_error_with_its_line(desk, bounds, cause):
    policy = desk.policy('{"tools": {"args": {"read": {\n"a": %s}}}}' % bounds)
    said = desk.picket("check", policy, status=2).stderr
    assert f"{policy}:2: " in said and cause in said


def test_check_counts_lists_and_warns_of_tools(desk):
    many = {"tools": {"allowlist": [f"t{number}" for number in range(10001)]}}
    assert "limit of 10000 rules" in desk.picket("check", desk.policy(many), status=2).stderr
    assert "mcp__docs__*" in desk.picket("check", "--effective", desk.policy({"tools": TOOLS})).stdout
    assert desk.json("check", desk.policy({"tools": TOOLS}))["warnings"] == []
    misspelt = {"tools": {"allowlist": ["Bash"], "args": {"bash": {}}}}
    assert [each["code"] for each in desk.json("check", desk.policy(misspelt))["warnings"]] == [
        "unlisted-tool"
    ]


def test_feedback_that_cannot_be_had_does_not_block_the_call(desk):
    call = json.dumps(claude("PostToolUse", "read", {}))
    done = desk.picket("hook", "--feedback", "--sandbox", "absent", input=call, status=1)
    assert done.stdout == "" and "cannot tell the model what was refused" in done.stderr
    done = desk.picket("hook", "--feedback", "--policy", desk.policy({}), input=call, status=2)
    assert "--feedback checks no call" in done.stderr
