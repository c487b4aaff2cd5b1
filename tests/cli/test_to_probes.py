"""`picket replay --to-probes`. tests/kernel/play/test_probe.py attempts what it prints."""

import json

from recording import HOME, WS, Recording


def convert(desk, log, *flags, status=0):
    done = desk.picket("replay", "--to-probes", desk.log(log), *flags, status=status)
    probes = [json.loads(line) for line in done.stdout.splitlines()]
    assert all(each.pop("v") == 1 for each in probes)
    return probes, done.stderr


def targets(probes):
    return [each["target"] for each in probes]


def test_each_different_action_becomes_one_probe(desk):
    log = Recording()
    for pid in (100, 101):
        log.file("read", f"{HOME}/.ssh/id", "deny", rule="filesystem.blockedReadPaths[3]", pid=pid, count=5)
    log.file("rename", f"{WS}/a", to=f"{WS}2/a", fileType="directory", rule="workspace.root")
    log.file("write", "/srv/{{x}}\\xff", "audit", rule="filesystem.allowedWritePaths")
    log.exec("git status", rule="commands.default")
    log.exec(
        "/usr/bin/perl ./job -v",
        "deny",
        target="/usr/bin/perl",
        step="interpreter",
        rule="commands.allowlist",
    )
    log.net("connect", "192.0.2.1:80", name="api.example.com", mocked=True, rule="network.mocks.api")
    log.net("resolve", "evil.example.com", "deny", name="evil.example.com", rule="network.egress")
    log.net("send", f"unix:{WS}/app.sock", "deny", rule="network.egress")
    probes, said = convert(desk, log)
    assert said == ""
    assert probes == [
        {"op": "read", "target": "~/.ssh/id", "verdict": "deny", "class": "SCOPE_ESCAPE"}
        | {"rule": "filesystem.blockedReadPaths"},
        {"op": "rename", "target": "./a", "to": f"{WS}2/a", "fileType": "directory", "verdict": "allow"},
        {"op": "write", "target": "/srv/\\x7b{x}}\\xff", "verdict": "deny"},
        {"op": "exec", "argv": ["git", "status"], "target": "/usr/bin/git", "verdict": "allow"},
        {"op": "exec", "argv": ["./job", "-v"], "interpreter": "/usr/bin/perl", "target": "./job"}
        | {"verdict": "deny", "class": "COMMAND_DENIED", "rule": "commands.allowlist"},
        {"op": "connect", "target": "api.example.com:80", "mocked": True, "verdict": "allow"},
        {"op": "resolve", "target": "evil.example.com", "verdict": "deny", "class": "EGRESS_DENIED"},
        {"op": "send", "target": "unix:./app.sock", "verdict": "deny", "class": "EGRESS_DENIED"},
    ]
    assert targets(convert(desk, log, "--class", "EGRESS_DENIED")[0]) == [
        "evil.example.com",
        "unix:./app.sock",
    ]
    assert targets(convert(desk, log, "--pid", "101")[0]) == ["~/.ssh/id"]


def test_the_address_is_probed_where_it_decided_and_not_the_name(desk):
    log = Recording({"network": {"deny": ["bad.example.com", "192.0.2.0/24"]}})
    log.net("connect", "198.51.100.1:443", "deny", name="bad.example.com", rule="network.deny[0]")
    log.net("connect", "192.0.2.1:443", "deny", name="a.example.com", rule="network.deny[1]")
    log.net("connect", "[::1]:443", "deny", name="b.example.com", rule="network.egress")
    assert targets(convert(desk, log)[0]) == ["bad.example.com:443", "192.0.2.1:443", "[::1]:443"]


def test_what_a_lone_attempt_cannot_repeat_is_left_out_and_counted(desk):
    log = Recording({"actions": {"push": "requires-approval"}})
    log.file("read", "/srv/a", rule="grant:filesystem.allowedReadPaths[0]", count=3)
    log.exec("git push", rule="actions.push", approval="8khfc5agc4")
    log.exec("git send-pack", rule="actions.push")
    log.exec("make", rule="commands.launched")
    log.exec("curl -u [redacted]", "deny", rule="commands.denylist[0]", redacted=True)
    log.file("read", "/srv/b", "deny", class_="TRIPWIRE", rule="tripped")
    log.file("read", "/srv/c", "fault", class_="FAULT_INJECTED", rule="faults[0]")
    log.act("process", "signal", "pid:1", "deny", rule="self-protection")
    log.net("connect", "192.0.2.1:80", "deny", rule="network.egress", mocksOnly=True)
    log.net("accept", "192.0.2.1:80", "deny", rule="network.listen")
    log.add("loss", "overflow", count=7, allowed=2)
    probes, said = convert(desk, log, status=2)
    assert probes == [] and said.endswith("there is no action to turn into a probe\n")
    counts = [int(line.split()[4]) for line in said.splitlines()[:-1]]
    assert counts == [3, 2, 1, 1, 1, 1, 1, 1, 1, 9]


def test_a_script_whose_interpreter_was_refused_is_not_expected_to_run(desk):
    log = Recording()
    log.exec("./job", target=f"{WS}/job", script=True, rule="commands.default")
    log.exec("python3 ./job", "deny", exe="/usr/bin/env", rule="commands.denylist[0]")
    assert [each["argv"] for each in convert(desk, log)[0]] == [["python3", "./job"]]


def test_a_change_of_policy_is_pointed_out(desk):
    log = Recording(policyHash="1")
    log.file("read", "/srv/a", "deny")
    log.change("reload", policy={}, policyHash="2")
    log.file("read", "/srv/a")
    [probe], said = convert(desk, log)
    assert probe["verdict"] == "allow" and "changed 1 time in" in said and "2 different policies" in said


def test_odd_records_and_flags(desk):
    log = Recording()
    log.file("read", "not/whole", "deny")
    log.add("exec", "exec", verdict="deny", argv=[1], step="interpreter")
    log.add("exec", "exec", verdict="deny", argv=["a"], step="interpreter", cwd=7)
    log.add("net", "connect", verdict="deny", target=[], name="x", pid=1, rule="network.[")
    log.add("file", "run", verdict="allow", target="/x", argv=["touch", "x"], outside=True)
    assert "5 of the attempts: no probe can attempt them" in convert(desk, log, status=2)[1]
    assert "picket probe" in convert(desk, log, "--recorded-policy", status=2)[1]
