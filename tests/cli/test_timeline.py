"""replay's timeline, and the filters that it shares with report."""

import random
import re
from datetime import datetime, timezone

import pytest
from desk import record
from recording import WS, Recording, at


@pytest.fixture
def log():
    log = Recording(name="build-7", command=["sh", "work"])
    log.exec("sh work", target="/usr/bin/dash")
    log.exec("make", pid=101, ppid=100)
    log.file("read", f"{WS}/Makefile", pid=101)
    log.exec("curl example.com", "deny", rule="commands.denylist[0]", pid=102, ppid=101)
    log.file("rename", f"{WS}/a", to=f"{WS}/b", pid=101)
    log.add("approval", "approve", approval="a1", argv=["git", "push"], by="alice")
    log.exec("git push", approval="a1", pid=103, ppid=100)
    log.net("connect", "192.0.2.1:443", name="example.com", pid=103)
    log.file("read", "/data/a", "deny", count=4, pid=105, ppid=104)
    log.add("loss", "overflow", count=2, allowed=0)
    log.add("checkpoint", "sign")
    log.add("sandbox", "end", reason="exited", status=0)
    return log


def test_the_timeline_says_what_happened_and_ends_with_the_tree(desk, log):
    assert desk.picket("replay", desk.log(log)).stdout.split("\n") == [
        "Sandbox k3f9x2m7q4 (build-7), 2026-01-02",
        "03:00:00.000                         start    sh work",
        "03:00:10.000     100 dash            run      sh work",
        "03:00:20.000     101 dash            │ run      make",
        f"03:00:30.000     101 make            │ read     {WS}/Makefile",
        "03:00:40.000     102 make            │ │ refused  exec curl example.com"
        "  (COMMAND_DENIED, commands.denylist[0])",
        f"03:00:50.000     101 make            │ written  rename {WS}/a -> {WS}/b",
        "03:01:00.000                         approve  git push  (request a1, by alice)",
        "03:01:10.000     103 dash            │ approved git push  (request a1)",
        "03:01:20.000     103 git             │ reached  192.0.2.1:443 (example.com)",
        "03:01:30.000     105 dash            │ │ refused  read /data/a  (SCOPE_ESCAPE, times: 4)",
        "03:01:40.000                         lost     the records of 2 denied and 0 allowed actions"
        "  (overflow)",
        "03:02:00.000                         end      exited  (status 0)",
        "",
        "Processes of k3f9x2m7q4 (build-7)",
        "    100 sh work",
        "    101 ├ make  1 read, 1 written",
        "    102 │ └ curl example.com  1 refused",
        "    103 ├ git push  1 reached, 1 approved",
        "    104 └ (not recorded)",
        "    105   └ /usr/bin/dash  4 refused",
        "",
    ]


def test_json_has_the_records_and_the_tree(desk, log):
    found = desk.json("replay", desk.log(log))
    actions = [entry["action"] for entry in found["timeline"] if "action" in entry]
    assert actions == ["run", "run", "read", "refused", "written", "approved", "reached", "refused"]
    assert found["timeline"][4] == log[4] | {"action": "refused", "process": 2, "depth": 2}
    pids = {process["process"]: process["pid"] for process in found["processes"]}
    parents = {process["pid"]: pids.get(process.get("parent")) for process in found["processes"]}
    assert parents == {100: None, 101: 100, 102: 101, 103: 100, 104: 100, 105: 104}
    assert desk.json("replay", desk.log([])) == {"timeline": [], "processes": [], "skippedLines": 0}


@pytest.mark.parametrize(
    "flags, shown, denied",
    [
        (["--class", "command_denied"], [4, 10], 1),
        (["--class", "COMMAND_DENIED", "--class", "SCOPE_ESCAPE"], [4, 9, 10], 5),
        (["--pid", "101"], [2, 3, 4, 5, 10], 1),
        (["--pid", "104"], [9, 10], 4),
        (["--program", "git"], [6, 7, 8, 10], 0),
        (["--program", "/usr/bin/curl"], [4, 10], 1),
        (["--since", at(30), "--until", at(50)], [3, 4], 1),
        (["--since", "2026-01-02 04:01:30+01:00", "--until", "2026-01-02T03:01:30.5"], [9], 4),
        (["--until", "2026-01-02"], [], 0),
        (["--sandbox", "build-7", "--pid", "103"], [7, 8, 10], 0),
    ],
)
def test_filters_choose_the_same_records_for_replay_and_report(desk, log, flags, shown, denied):
    file = desk.log(log)
    assert [entry["ts"] for entry in desk.json("replay", file, *flags)["timeline"]] == [
        log[n]["ts"] for n in shown
    ]
    report = desk.json("report", file, *flags)
    assert (report["denied"], report["lost"]) == (denied, 2 * (10 in shown))


def test_a_time_can_be_how_long_ago(desk):
    now = datetime.now(timezone.utc).isoformat()
    file = desk.log([record(target="/old", ts="2001-01-01T00:00:00Z"), record(target="/new", ts=now)])
    assert desk.json("report", file, "--since", "1d")["byTarget"] == {"/new": 1}
    assert desk.json("report", file, "--until", "1d")["byTarget"] == {"/old": 1}


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--class", "DENIED"], "SCOPE_ESCAPE"),
        (["--since", "yesterday"], "15m"),
        (["--since", "2026-02-30"], "15m"),
        (["--until", "2026-01-02T03"], "15m"),
        (["--since", "1h", "--until", "2h"], "later than"),
        (["--pid", "1x"], "process id"),
    ],
)
def test_a_bad_filter_is_refused(desk, log, flags, cause):
    for command in ("report", "replay"):
        assert cause in desk.picket(command, desk.log(log), *flags, status=2).stderr


def test_a_reused_pid_is_another_process(desk):
    log = Recording()
    for pid, ppid in [(100, 99), (101, 100), (102, 101), (102, 100), (103, 102)]:
        log.exec("make", pid=pid, ppid=ppid)
    assert [entry.get("depth") for entry in desk.json("replay", desk.log(log))["timeline"]] == [
        None,
        0,
        1,
        2,
        1,
        2,
    ]
    assert [entry["pid"] for entry in desk.json("replay", desk.log(log), "--pid", "101")["timeline"]] == [
        101,
        102,
    ]


def test_any_tangle_of_parents_prints_every_process_once(desk):
    draw, log = random.Random(1), Recording()
    for _ in range(2000):
        log.exec("make", pid=draw.randint(1, 900), ppid=draw.randint(1, 900))
    tree = desk.picket("replay", desk.log(log)).stdout.partition("Processes of")[2]
    assert tree.count("make") == 2000


def test_names_stay_text(desk):
    hostile = "x\x1b]0;owned\x07\u202e\ny"
    log = Recording(sandbox=hostile, name=hostile, command=[hostile])
    log.exec("a", target=hostile, exe=hostile)["argv"] = [hostile]
    log.file("read", f"/{hostile}", rule=hostile, ts=hostile)
    log.file("read", hostile)
    for flags in ([], ["--json"], ["--recorded-policy"], ["--recorded-policy", "--json"]):
        shown = desk.picket("replay", desk.log(log), *flags, status=None).stdout
        assert "owned" in shown and not re.search("[\x1b\x07\u202e]|^y", shown, re.M)
