"""The daemon is killed before each write that a request makes. Whatever is in force then is on record."""

import itertools
import json
import os
import subprocess

import guest
import pytest
from actor import OK
from cgroups import MOUNT, cgroup_fixture, listed  # noqa: F401
from host_log import own_log, verify
from lab import select
from links import map_keys
from pinned import LOG, RECORDS, LogFile
from webhook import daemon_settings


@pytest.fixture(autouse=True, scope="module")
def small_log():
    """A segment holds 128 KiB. Sandboxes act here while a change is logged and not yet made, so no replay."""
    with own_log("64M"), daemon_settings({"log": {"budgetMiB": 1}}):
        yield


class Crash:
    """Kills the daemon after it has made `writes` writes, from when it sees `text`."""

    def __init__(self, text, writes):
        self.argv = ["killer", str(guest.daemon_pid()), text, str(writes)]
        self.number, self.was_at_reply = writes, False

    def __enter__(self):
        self.killer = subprocess.Popen(self.argv, stdout=subprocess.PIPE, text=True)
        assert self.killer.stdout.readline() == "ready\n"

    def __exit__(self, error, *details):
        if error:
            self.killer.kill()
        place = self.killer.communicate(timeout=guest.PATIENCE)[0]
        if not error:
            assert self.killer.returncode == 0
            self.was_at_reply = place == "reply\n"
            guest.wait_until(lambda: not guest.daemon_pid(), "the daemon to end")


def crashes(op):
    """One for each write of that request, up to its reply."""
    for writes in itertools.count():
        crash = Crash(f'"op":"{op}"', writes)
        yield crash
        if crash.was_at_reply:
            return


def restart(root_lab):
    guest.start_daemon()
    result = verify(root_lab)
    assert result["intact"], result


def assert_logged_first(outcomes):
    """Each is whether it was logged, and whether it was in force."""
    assert outcomes - {(True, False)} == {(False, False), (True, True)}


def assert_whole_lives(log):
    """Once all have ended, each sandbox has one start and one end, and its denials add up."""
    guest.wait_until(lambda: not os.listdir(RECORDS), "every sandbox to end")
    events = log.events()
    for id in {event["sandbox"] for event in events} - {"host"}:
        own = select(events, sandbox=id)
        assert [event["op"] for event in own if event["op"] in ("start", "end")] == ["start", "end"], own
        assert (own[0]["op"], own[-1]["op"]) == ("start", "end") and own[-1]["reason"] != "lapsed"
        counted = select(own, verdict="deny") + select(own, type="loss")
        assert sum(event["count"] for event in counted) == own[-1].get("denials", 0)
    assert not select(events, type="alert", op="enforcement")


@pytest.fixture
def log(daemon):
    guest.wait_until(lambda: not os.listdir(RECORDS), "earlier sandboxes to end")
    return LogFile.of_all_from_now()


def test_a_start_is_logged_before_it_takes_effect(lab, root_lab, log):
    outcomes = set()
    for crash in crashes("start"):
        name = f"start-{crash.number}"
        with crash:
            assert lab.picket("run", "--name", name, "--", "touch", "ran").returncode == 125
        confined = map_keys("cgroups")
        ids = [
            path.name
            for path in MOUNT.glob("picket/*/")
            if path.stat().st_ino in confined and "canary" not in path.name
        ]
        starts = [event["sandbox"] for event in select(log.events(), op="start", name=name)]
        assert ids in ([], starts) and not (lab.ws / "ran").exists()
        outcomes.add((bool(starts), bool(ids)))
        restart(root_lab)
        assert_whole_lives(log)
    assert_logged_first(outcomes)
    lab.run("touch", "ran").assert_clean()


def test_an_attach_and_a_detach_are_logged_before_they_take_effect(lab, root_lab, cgroup, log):
    """Root's commands would start a daemon by themselves, but only before they ask."""

    def is_confined():
        return member.read(secret) == "EACCES"

    def is_limited():
        return (cgroup.path / "pids.max").read_text() == "50\n"

    (MOUNT / "cgroup.subtree_control").write_text("+pids")
    secret, member, policy = (
        root_lab.write(root_lab.out / "secret"),
        cgroup.member(),
        {"limits": {"processes": 50}},
    )
    outcomes = set()
    for crash in crashes("attach"):
        name = f"attach-{crash.number}"
        with crash:
            assert cgroup.try_attach(policy, "--name", name).returncode != 0
        is_logged = bool(select(log.events(), op="start", name=name))
        outcomes.add((is_logged, is_confined() or is_limited()))
        restart(root_lab)
        if is_confined():
            assert is_limited()
            root_lab.picket("detach", name, check=True)
        assert_whole_lives(log)
        assert not is_confined() and not is_limited()
    assert_logged_first(outcomes)

    outcomes = set()
    for crash in crashes("detach"):
        id = (listed() or [{"id": cgroup.attach(policy).id}])[0]["id"]
        with crash:
            root_lab.picket("detach", id)
        is_logged = bool(select(log.events(), op="detach", sandbox=id))
        outcomes.add((is_logged, not is_confined()))
        restart(root_lab)
        if is_logged:
            assert_whole_lives(log)
        assert is_confined() == is_limited() == (not is_logged) and guest.is_alive(member.pid)
    assert_logged_first(outcomes)


@pytest.mark.parametrize("op", ["grant", "reload"])
def test_a_grant_and_a_reload_that_rotates_are_logged_before_they_take_effect(lab, root_lab, op):
    sandbox, outcomes, segments = lab.sandbox(), set(), set()
    log = LogFile(sandbox.id)
    for crash in crashes("reload"):
        secret = lab.write(lab.out / f"secret-{crash.number}")
        filling = {"$schema": "x" * (128 << 10), "filesystem": {"allowedReadPaths": [secret]}}
        words = ("allow", "--read", secret) if op == "grant" else ("reload", "--policy", lab.policy(filling))
        before = len(select(log.events(), op=op))
        with crash:
            assert lab.picket(*words, sandbox.id).returncode != 0
        is_logged = len(select(log.events(), op=op)) > before
        outcomes.add((is_logged, sandbox.read(secret) == OK))
        restart(root_lab)
        assert (sandbox.read(secret) == OK) == is_logged
        assert len(select(log.events(), op=op)) == before + is_logged
        segments.add(json.loads(LOG.read_text().partition("\n")[0])["from"])
        # A sandbox has up to 8 grants that end at different times.
        if op == "grant" and before == 6:
            sandbox = lab.sandbox()
            log = LogFile(sandbox.id)
    assert_logged_first(outcomes)
    assert op == "grant" or len(segments) > 2


@pytest.mark.parametrize("writes", [0, 1])
def test_each_read_of_a_batch_is_logged_or_counted_once(lab, root_lab, writes):
    files, sandbox = [lab.write(f"file-{number}") for number in range(200)], lab.sandbox()
    before = len(sandbox.events())
    with Crash('"type":"batch"', writes):
        assert {sandbox.read(file) for file in files} == {OK}
    restart(root_lab)
    events = sandbox.events()[before:]
    targets = [event["target"] for event in select(events, op="read")]
    lost = sum(event["allowed"] for event in select(events, type="loss", op="restart"))
    assert len(set(targets)) + lost == len(targets) + lost == len(files) and (lost == 0) == (writes == 1)


def test_an_approval_is_logged_before_it_takes_effect(lab, root_lab, log):
    sandbox, outcomes = lab.sandbox({"actions": {"touch": "requires-approval"}}), set()
    for crash in crashes("answer"):
        argv = ["/usr/bin/touch", f"file-{crash.number}"]
        assert sandbox.exec(*argv) == "EACCES"
        [request] = guest.wait_until(lambda: select(log.events(), op="request", argv=argv))
        with crash:
            assert lab.picket("approve", request["approval"]).returncode != 0
        is_logged = bool(select(log.events(), op="approve", argv=argv))
        outcomes.add((is_logged, sandbox.exec(*argv) == OK))
        restart(root_lab)
        assert sandbox.exec(*argv) == "EACCES"
    assert_logged_first(outcomes)
    sandbox.close()
    assert_whole_lives(log)


def test_a_thaw_is_logged_before_it_takes_effect(lab, root_lab, log):
    decoy, own, outcomes = lab.write("decoy"), lab.write("own"), set()
    sandbox = lab.sandbox({"tripwires": [{"path": decoy, "response": "freeze"}]})
    freezer = MOUNT / "picket" / sandbox.id / "cgroup.freeze"
    for crash in crashes("thaw"):
        sandbox.tell_to_open(decoy)
        guest.wait_until(lambda: freezer.read_text() == "1\n", "the freeze")
        before = len(select(log.events(), op="thaw"))
        with crash:
            assert lab.picket("thaw", sandbox.id).returncode != 0
        outcomes.add((len(select(log.events(), op="thaw")) > before, freezer.read_text() == "0\n"))
        restart(root_lab)
        lab.picket("thaw", sandbox.id)
        assert (sandbox.hear(), sandbox.read(own)) == ("EACCES", OK)
    assert_logged_first(outcomes)


def test_an_end_is_logged_once(lab, root_lab, log):
    secret = lab.write(lab.out / "secret")
    for crash in crashes("finish"):
        with crash:
            assert lab.picket("run", "--", "cat", secret).returncode == 1
        restart(root_lab)
        assert_whole_lives(log)
    assert len(select(log.events(), op="end", denials=1)) == crash.number + 1 > 3


@pytest.mark.parametrize("result, counted", [(OK, (0, 1)), ("EACCES", (1, 0))])
def test_what_a_killed_daemon_had_in_hand_is_counted(lab, root_lab, result, counted):
    sandbox, file = lab.sandbox(), lab.write((lab.ws if result == OK else lab.out) / "in-hand")
    assert sandbox.events()
    with Crash("in-hand", 0):
        assert sandbox.read(file) == result
    restart(root_lab)
    [loss] = select(sandbox.events(), type="loss", op="restart")
    assert (loss["count"], loss["allowed"]) == counted and not select(sandbox.events(), target=file)
