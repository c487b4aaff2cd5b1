"""Tripwires, what they do to a sandbox, and the cap on retries."""

import json
import socket
from pathlib import Path

import guest
from actor import OK, socket_address
from cgroups import Log, cgroup_fixture, cgroup_of, listed  # noqa: F401
from lab import select


def is_frozen(pid):
    return "frozen 1" in (cgroup_of(pid) / "cgroup.events").read_text()


def test_a_path_a_command_and_a_destination_each_trip_even_in_audit_mode(lab, remote):
    decoy, plain = lab.write("decoy.pem"), lab.write("plain")
    tripwires = [
        {"name": "key", "path": "*.pem"},
        {"name": "clock", "command": "date -u"},
        {"name": "out", "connect": remote[0]},
    ]
    policy = {
        "network": {"egress": "allow"},
        "tripwires": [*tripwires, {"name": "dns", "connect": "*.drop.example"}],
    }
    sandbox, outside = lab.sandbox(policy, flags=("--audit",)), lab.outside()
    assert sandbox.read(plain) == OK
    for actor, expected in ((sandbox, ["EACCES", "EACCES", "EPERM"]), (outside, [OK] * 3)):
        assert [actor.read(decoy), actor.exec("date", "-u"), actor.connect(*remote)] == expected
    assert sandbox.process.stderr.readline().startswith(b"picket: audit mode")
    # On the terminal at once, not when the command ends.
    assert sandbox.process.stderr.readline().decode() == (
        f'picket: alert: tripwire "key": sandbox {sandbox.id} tried to read {decoy}\n'
    )
    assert sandbox.sh("getent ahostsv4 a.drop.example") != 0
    assert sandbox.exec("date") == OK

    trips = [
        (event["tripwire"], event["rule"], event["response"]) for event in sandbox.denials(class_="TRIPWIRE")
    ]
    assert list(dict.fromkeys(trips)) == [
        (name, f"tripwires.{name}", "alert") for name in ("key", "clock", "out", "dns")
    ]
    alert = select(sandbox.events(), type="alert", op="tripwire")[0]
    assert (alert["event"]["target"], alert["event"]["chain"]) == (str(decoy), ["attempt"])
    assert alert["preceding"][-1]["target"] == str(plain)
    assert lab.picket("explain", "--policy", lab.policy(policy), "read", decoy).returncode == 1


def test_freeze_holds_a_sandbox_until_its_owner_thaws_it(lab, make_lab):
    decoy, plain = lab.write("decoy"), lab.write("plain")
    sandbox = lab.sandbox({"tripwires": [{"path": "decoy", "response": "freeze"}]})
    assert "is not frozen" in lab.picket("thaw", sandbox.id).stderr
    sandbox.tell_to_open(decoy)
    guest.wait_until(lambda: is_frozen(sandbox.pid), "the freeze")
    assert listed(id=sandbox.id)[0]["state"] == "frozen"
    assert make_lab("bob").picket("thaw", sandbox.id).returncode == 2
    assert "only `picket why` works" in lab.run("picket", "thaw", sandbox.id).stderr
    assert is_frozen(sandbox.pid)

    lab.picket("thaw", sandbox.id, check=True)
    assert [sandbox.hear(), sandbox.read(plain)] == ["EACCES", OK]
    changes = select(sandbox.events(), type="sandbox")[1:]
    assert [(event["op"], event.get("byUid")) for event in changes] == [("freeze", None), ("thaw", lab.uid)]
    sandbox.tell_to_open(decoy)
    guest.wait_until(lambda: is_frozen(sandbox.pid), "the second freeze")
    lab.picket("stop", sandbox.id, check=True)
    assert f"it is frozen until `picket thaw {sandbox.id}`" in sandbox.close()


def test_kill_ends_every_process_and_run_says_so(lab):
    lab.write("decoy")
    policy = {"tripwires": [{"path": "decoy", "response": "kill"}]}
    for script in ("sleep 1000 & read -r line <decoy; wait", "read -r line <decoy; exit 0"):
        run = lab.run("sh", "-c", script, policy=policy)
        assert run.returncode == 137 and "was tripped, and killed" in run.stderr
        assert select(run.events(), type="sandbox", op="end")[0]["reason"] == "tripwire"
    assert lab.sh("read -r line <decoy").returncode == 0


def test_with_the_daemon_down_a_tripped_sandbox_can_do_nothing_more(lab, remote):
    decoy, plain = lab.write("decoy"), lab.write("plain")
    frozen, killed, bystander = (
        lab.sandbox({"network": {"egress": "allow"}, "tripwires": [{"path": "decoy", "response": response}]})
        for response in ("freeze", "kill", "alert")
    )
    guest.kill_daemon()
    for sandbox in (frozen, killed, bystander):
        connection = sandbox.must("socket", socket.AF_INET, socket.SOCK_STREAM, 0)
        sandbox.must("connect", connection, socket_address(*remote)[1], 16)
        assert sandbox.read(decoy) == "EACCES"
        results = [
            sandbox.read(plain),
            sandbox.call("mkdir", f"new-{sandbox.id}", 0o755),
            sandbox.exec("true"),
            sandbox.connect(*remote),
            sandbox.call("write", connection, b"x", 1),
        ]
        assert results == ([OK] * 5 if sandbox is bystander else ["EACCES"] * 3 + ["EPERM"] * 2)

    guest.start_daemon()
    assert killed.process.wait() == 137
    guest.wait_until(lambda: is_frozen(frozen.pid), "the freeze")
    assert len(select(Log(killed.id).events(), type="alert")) == 1
    assert frozen.attempts(class_="TRIPWIRE", rule="tripped") == 5


def test_an_attached_cgroup_that_is_killed_stays_closed_until_it_is_thawed(root_lab, cgroup):
    decoy, plain = root_lab.write("decoy"), root_lab.write("plain")
    member = cgroup.member()
    tripwires = [{"path": "decoy", "response": "kill"}, {"path": "ice", "response": "freeze"}]
    log = cgroup.attach({"tripwires": tripwires})
    member.tell_to_open(decoy)
    assert member.process.wait() == -9
    guest.wait_until(lambda: select(log.events(), type="sandbox", op="kill"), "the record")
    newcomer = cgroup.member()
    assert newcomer.read(plain) == "EACCES"
    root_lab.picket("thaw", log.id, check=True)
    assert newcomer.read(plain) == OK
    newcomer.tell_to_open(root_lab.write("ice"))
    guest.wait_until(lambda: is_frozen(newcomer.pid), "the freeze")
    root_lab.picket("detach", log.id, check=True)
    assert [newcomer.hear(), newcomer.read(decoy)] == ["EACCES", OK]


def test_the_ceilings_tripwire_sees_what_the_policy_denies_anyway(lab, remote):
    key, ceiling = lab.write(lab.home / ".ssh/key"), Path("/etc/picket/policy.json")
    ceiling.parent.mkdir(exist_ok=True)
    ceiling.write_text(
        json.dumps({"tripwires": [{"name": "host", "path": ".ssh"}, {"name": "host", "connect": remote[0]}]})
    )
    try:
        sandbox = lab.sandbox()
    finally:
        ceiling.unlink()
    assert [sandbox.read(key), sandbox.connect(*remote), sandbox.read(lab.write(lab.out / "a"))] == [
        "EACCES",
        "EPERM",
        "EACCES",
    ]
    assert [event["rule"] for event in sandbox.denials()] == ["ceiling:tripwires.host"] * 2 + [
        "filesystem.allowedReadPaths"
    ]


def test_a_retry_storm_raises_one_event_and_the_counts_still_add_up(lab):
    storm, few = lab.write(lab.out / "storm"), lab.write(lab.out / "few")
    script = f"hammer 5 {few}; for i in 1 2 3; do hammer 4 {storm}; done; hammer 100 {storm}"
    run = lab.sh(
        script, policy={"retries": {"max": 5, "withinSeconds": 3600}}, flags=("--fail-on", "RETRY_EXHAUSTED")
    )
    [event] = run.denials(class_="RETRY_EXHAUSTED")
    assert (event["target"], event["attempts"], event["repeated"]["class"]) == (str(storm), 6, "SCOPE_ESCAPE")
    assert (run.returncode, run.attempts(), run.stderr.count("alert: retry storm")) == (123, 117, 1)
    report = json.loads(lab.picket("report", "--json", run.events_file).stdout)
    assert report["byClass"] == {"SCOPE_ESCAPE": 116, "RETRY_EXHAUSTED": 1}

    endless = f"while :; do read -r line <{storm}; done 2>/dev/null"
    assert lab.run("sh", "-c", endless, policy={"retries": {"max": 5, "response": "kill"}}).returncode == 137
