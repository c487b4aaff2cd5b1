"""`picket hook` with a real daemon, from inside a sandbox and from outside."""

import json
import re
import shlex
import signal
from pathlib import Path

import guest
from actor import OK, Out, socket_address
from cgroups import listed
from lab import select

TOOLS = {"allowlist": ["Bash", "Read"], "args": {"Read": {"limit": {"maximum": 100}}}}
SHAPE, SIZE = "SCHEMA_HALLUCINATION", "ARG_OVERFLOW"


def claude(event, name, args, **rest):
    return {"hook_event_name": event, "tool_name": name, "tool_input": args, "tool_use_id": "t1", **rest}


def piped(call):
    return f"echo {shlex.quote(json.dumps(call))} | picket hook"


def from_outside(lab, sandbox, call):
    return lab.picket("hook", "--sandbox", sandbox.id, input=json.dumps(call))


def denied_so_far(lab):
    pattern = r'verdict="deny",class="(\w+)"} (\d+)'
    return {name: int(count) for name, count in re.findall(pattern, lab.picket("metrics", check=True).stdout)}


def test_a_session_is_checked_logged_and_told_why_under_a_command_allowlist(lab):
    secret = lab.write(lab.out / "secret")
    command = {"command": "curl -H 'Authorization: Bearer hunter22'", "env": {"apiKey": "hunter22"}}
    steps = [
        piped(claude("PreToolUse", "Bash", command)),
        f"true <{secret}",
        piped(claude("PostToolUse", "Bash", command, tool_response={})),
        *(piped(claude("PreToolUse", "Erase", {}, tool_use_id=f"e{turn}")) for turn in range(2)),
        piped({"name": "Read", "args": {"limit": 101, "quiet": True, "note": "é" * 3000}}),
        "echo '{' | picket hook",
        piped(claude("PostToolUseFailure", "Read", {"file_path": "a.c"}, error="File does not exist.")),
    ]
    policy = {"tools": TOOLS, "commands": {"allowlist": []}, "retries": {"max": 1}}
    before = denied_so_far(lab)
    run = lab.sh("set +e; " + "; echo $?; ".join(steps), policy=policy, flags=["--fail-on", SIZE])
    lab.prepare(f"true <{secret}")

    lines = run.stdout.splitlines()
    told = json.loads(lines.pop(2))["hookSpecificOutput"]
    assert lines == ["0", "2", "0", "2", "2", "2", "2"] and run.returncode == 123
    assert told.keys() == {"hookEventName", "additionalContext"} and told["hookEventName"] == "PostToolUse"
    assert re.match(f"picket: denied read {secret}.*outside the workspace", told["additionalContext"])
    assert re.search(r"denied call Read .*above its maximum of 100", run.stderr)

    events = run.events()
    said = select(events, type="tool", suppliedBy="agent")
    assert [(each["op"], each["target"], each.get("verdict"), each.get("class")) for each in said] == [
        ("call", "Bash", "allow", None),
        ("result", "Bash", None, None),
        ("call", "Erase", "deny", SHAPE),
        ("call", "Erase", "deny", "RETRY_EXHAUSTED"),
        ("call", "Read", "deny", SIZE),
        ("call", "(unreadable)", "deny", SHAPE),
        ("result", "a.c", None, "NOT_FOUND"),
    ]
    assert said[0]["seq"] < run.denials(target=secret)[0]["seq"] < said[1]["seq"]
    assert said[0]["redacted"] and "hunter22" not in json.dumps(said)
    assert said[4]["argsCut"] and json.loads(said[4]["args"])["note"] == "é" * 512
    assert run.attempts() == events[-1]["denials"] == 5
    after = denied_so_far(lab)
    assert [after[name] - before[name] for name in (SHAPE, SIZE, "NOT_FOUND")] == [2, 1, 0]


def test_a_missing_file_fails_a_run_only_when_named(lab):
    script = piped({"tool": "read", "path": "a.c", "result": {"error": "NOT_FOUND"}})
    lab.sh(script, flags=["--fail-on", "any"]).assert_clean()
    assert lab.sh(script, flags=["--fail-on", "NOT_FOUND"]).returncode == 123


def test_a_harness_outside_meets_audit_mode_the_ceiling_a_reload_and_a_trip(lab, make_lab):
    ceiling, decoy = Path("/etc/picket/policy.json"), lab.write("decoy")
    ceiling.parent.mkdir(exist_ok=True)
    ceiling.write_text(json.dumps({"tools": {"allowlist": ["Bash", "Read", "Grep"]}}))
    try:
        sandbox = lab.sandbox({"tools": TOOLS}, flags=["--audit"])
        assert [from_outside(lab, sandbox, {"name": name}).returncode for name in ("Grep", "Erase")] == [0, 2]
    finally:
        ceiling.unlink()
    policy = {"tripwires": [{"path": str(decoy), "response": "freeze"}]}
    lab.picket("reload", sandbox.id, "--policy", lab.policy(policy), check=True)
    assert from_outside(lab, sandbox, {"name": "Erase"}).returncode == 0
    others = from_outside(make_lab("bob"), sandbox, {"name": "Erase"})
    assert others.returncode == 2 and "no live sandbox" in others.stderr

    sandbox.tell_to_open(decoy)
    guest.wait_until(lambda: sandbox.denials(target=decoy))
    assert "has been tripped" in from_outside(lab, sandbox, {"name": "Erase"}).stderr
    assert [
        (each["verdict"], each.get("rule")) for each in select(sandbox.events(), type="tool", byUid=lab.uid)
    ] == [
        ("audit", "tools.allowlist"),
        ("deny", "ceiling:tools.allowlist"),
        ("allow", None),
        ("deny", "tripped"),
    ]


def request(sandbox, op, /, **members):
    """Speaks to the daemon from inside, without `picket hook`."""
    family, address = socket_address("/run/picket/inside.sock")
    line = (json.dumps({"protocol": 1, "op": op, **members}, ensure_ascii=False) + "\n").encode()
    descriptor = sandbox.must("socket", family, 1, 0)
    sandbox.must("connect", descriptor, address, len(address))
    sandbox.must("write", descriptor, line, len(line))
    sandbox.must("read", descriptor, Out(1000), 1000)
    reply = json.loads(sandbox.output[: sandbox.value])
    sandbox.must("close", descriptor)
    return reply


def test_the_daemon_takes_only_a_bounded_word_about_the_callers_own_sandbox(lab):
    sandbox, other = lab.sandbox({"tools": TOOLS}), lab.sandbox()
    honest = {"tables": request(sandbox, "tool-rules")["tables"], "tool": "Erase", "args": "{}"}
    honest |= {"class": SHAPE, "rule": "tools.allowlist"}
    for change in (
        {"sandbox": other.id},
        {"class": "TRIPWIRE"},
        {"rule": "network.egress"},
        {"args": "a" * 7000},
    ):
        assert "error" in request(sandbox, "tool-call", **honest | change)
    assert request(sandbox, "tool-call", **honest | {"tables": "1"})["stale"]
    forged = {
        "type": "file",
        "verdict": "allow",
        "pid": 1,
        "quiet": True,
        "count": 9,
        "callId": '","type":"file',
    }
    assert "error" not in request(sandbox, "tool-call", **honest | forged)
    [logged] = select(sandbox.events(), tool="Erase")
    assert [logged.get(key) for key in forged] == ["tool", "deny", None, None, 1, forged["callId"]]
    assert select(other.events(), type="tool") == []

    # Each of these takes 36 KiB in the log.
    sent = 0
    while not select(events := sandbox.events(), type="loss"):
        for sent in range(sent + 1, sent + 41):
            request(sandbox, "tool-call", **honest | {"args": "\x7f" * 6000, "rule": "unjudgeable"})
        assert sent < 500
    counts = [each["count"] for each in select(events, type="tool") + select(events, type="loss")]
    assert sum(counts) == sent + 1 == listed(id=sandbox.id)[0]["denials"]


def test_with_no_daemon_a_call_is_refused_and_afterwards_no_denial_is_told_twice(lab):
    sandbox, secrets = lab.sandbox(), [lab.write(lab.out / name) for name in ("first", "second")]
    call, result = piped({"name": "Read"}), piped({"name": "Read", "result": {}})
    assert sandbox.read(secrets[0]) == "EACCES" and lab.outside().read(secrets[0]) == OK
    assert sandbox.sh(result) == 0 and bytes(secrets[0]) in sandbox.output
    guest.kill_daemon(signal.SIGTERM)
    assert sandbox.sh(call) == 2 and b"the daemon is not running" in sandbox.output
    assert sandbox.read(secrets[1]) == "EACCES"
    guest.start_daemon()
    assert sandbox.sh(f"{call} && {result}") == 0
    assert [bytes(secret) in sandbox.output for secret in secrets] == [False, True]
