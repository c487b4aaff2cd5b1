"""Tool calls in report, the timeline and replay; and a harness's own JSONL."""

import json

from desk import record
from recording import Recording

BOUNDED = {"tools": {"allowlist": ["Bash", "Read"], "args": {"Read": {"limit": {"maximum": 100}}}}}
HARNESS = [
    {"type": "SCHEMA_HALLUCINATION", "tool": "erase", "ts": "2026-01-02T03:00:00Z"},
    {"v": 2, "type": "ARG_OVERFLOW", "name": "read", "count": 50},
    {"type": "NOT_FOUND"},
    {"tool": "read", "args": {}, "result": {"error": "NOT_FOUND: src/a.c"}},
    {"v": 1, "type": "tool_call", "name": "read", "result": {"ok": False, "error": "SCOPE_ESCAPE"}},
    {"tool": "read", "result": {"error": "FAULT_INJECTED"}},
    {"tool": "read", "args": {}, "result": {"text": "SCOPE_ESCAPE"}},
    {"tool": "read", "result": {"error": "it timed out"}},
]


def call(log, name, args, verdict="allow", **fields):
    said = {"target": name, "tool": name, "suppliedBy": "agent", "args": json.dumps(args, separators=",:")}
    return log.add("tool", "call", verdict=verdict, **said | fields)


def test_report_counts_a_harnesss_own_lines(desk):
    report = desk.json("report", desk.log(HARNESS))
    assert [report[key] for key in ("denied", "notFound", "faults", "skippedLines")] == [3, 2, 1, 0]
    once = dict.fromkeys(("SCHEMA_HALLUCINATION", "ARG_OVERFLOW", "SCOPE_ESCAPE", "FAULT_INJECTED"), 1)
    assert report["byClass"] == {"NOT_FOUND": 2, **once}
    assert report["byTarget"] == {"read": 4, "erase": 1, "(unknown)": 1}
    mixed = desk.json("report", desk.log([record(count=2), *HARNESS, {"type": "chat"}]))
    assert (mixed["byClass"]["SCOPE_ESCAPE"], mixed["skippedLines"]) == (3, 1)
    assert desk.json("report", "--class", "NOT_FOUND", desk.log(HARNESS))["byClass"] == {"NOT_FOUND": 2}
    assert desk.picket("report", desk.log(HARNESS[-2:])).stdout == "0 denied\n"


def test_failures_that_are_no_denials_have_bars_and_totals_of_their_own(desk):
    fault = record(verdict="fault", class_="FAULT_INJECTED", count=3)
    totals, by_class, *_ = desk.picket("report", desk.log([fault, HARNESS[2]])).stdout.split("\n\n")
    assert [line.split()[:2] for line in totals.splitlines()] == [
        ["0", "denied"],
        ["3", "failed"],
        ["1", "not"],
    ]
    assert (
        by_class.split()[:6] == ["Denied", "or", "failed,", "by", "class", "3"] and by_class.count("█") == 24
    )
    changes = desk.json("report", "--diff", desk.log([fault]), desk.log([HARNESS[2]]))
    assert (changes["faults"], changes["notFound"]) == ({"before": 3, "after": 0}, {"before": 0, "after": 1})


def test_the_timeline_shows_what_ran_between_a_proposal_and_its_result(desk):
    log = Recording()
    call(log, "Bash", {"command": "make"}, callId="c1")
    log.exec("curl example.com")
    log.net("connect", "unix:/run/picket/inside.sock")
    log.net("connect", "192.0.2.1:80", "fault", class_="FAULT_INJECTED", rule="faults[0]", errno="EIO")
    log.add("tool", "result", target="Bash", tool="Bash", suppliedBy="agent", callId="c1")
    log.add("tool", "result", target="a.c", tool="Read", suppliedBy="agent", class_="NOT_FOUND")
    call(log, "Erase", {}, "deny", class_="SCHEMA_HALLUCINATION", rule="tools.allowlist")
    assert [line[13:] for line in desk.picket("replay", desk.log(log)).stdout.split("\n")[2:8]] == [
        '        (agent says)    proposed Bash {"command":"make"}  (call c1)',
        "    100 dash            run      curl example.com",
        "    100 curl            faulted  connect 192.0.2.1:80  (FAULT_INJECTED, faults[0], EIO)",
        "        (agent says)    returned Bash  (call c1)",
        "        (agent says)    missing  a.c  (NOT_FOUND, Read)",
        "        (agent says)    refused  call Erase {}  (SCHEMA_HALLUCINATION, tools.allowlist)",
    ]
    actions = [entry["action"] for entry in desk.json("replay", desk.log(log))["timeline"][1:]]
    assert actions == ["proposed", "run", "reached", "faulted", "returned", "missing", "refused"]


def test_replay_judges_calls_again_as_far_as_they_were_logged_whole(desk):
    log = Recording(BOUNDED, ceiling={"tools": {"allowlist": ["Bash", "Read", "Grep"]}})
    calls = [
        call(log, "Read", {"limit": 50}),
        call(log, "Read", {"limit": 5}),
        call(log, "Grep", {}, "deny", class_="SCHEMA_HALLUCINATION", rule="tools.allowlist"),
        call(log, "Erase", {}, "deny", class_="SCHEMA_HALLUCINATION", rule="tools.allowlist"),
        call(log, "Bash", {}, redacted=True),
        call(log, "Read", {}, argsCut=True),
        log.add("tool", "call", target="(unreadable)", verdict="deny", rule="unjudgeable"),
    ]
    recorded = desk.json("replay", desk.log(log), "--recorded-policy")
    assert recorded["changed"] == recorded["unknown"] == []
    other = {"tools": {"allowlist": ["Read", "Grep", "Erase"], "args": {"Read": {"limit": {"maximum": 10}}}}}
    found = desk.json("replay", desk.log(log), "--policy", desk.policy(other), status=1)
    assert [(change["ts"], change["replayed"].get("rule")) for change in found["changed"]] == [
        (calls[0]["ts"], "tools.args.Read.limit.maximum"),
        (calls[2]["ts"], None),
        (calls[4]["ts"], "tools.allowlist"),
    ]
    [unknown] = found["unknown"]
    assert unknown["ts"] == calls[5]["ts"] and "cut or redacted" in unknown["reason"]
