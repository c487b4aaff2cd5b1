"""Sandboxes while the daemon is killed, restarted and upgraded, and what is left when they end."""

import json
import mmap
import shutil
import signal
import struct
from pathlib import Path

import guest
import pinned
import pytest
from actor import OK
from cgroups import MOUNT, cgroup_fixture, listed  # noqa: F401
from hammer import Hammer
from lab import select
from pinned import PINS, LogFile


def start_orphan(sandbox):
    """A process in a session of its own, whose parent has ended."""
    assert sandbox.sh("setsid sleep 1000 </dev/null >/dev/null 2>&1 & echo $!") == 0
    return int(sandbox.output)


@pytest.fixture
def next_build(root_lab):
    """A picketd whose programs differ from the running ones, in a byte of the ELF header's padding."""
    program = bytearray((guest.BIN / "picketd").read_bytes())
    program[program.index(b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x01\x00\xf7\x00") + 15] = 1
    path = root_lab.write(root_lab.out / "picketd", "", 0o755)
    path.write_bytes(program)
    shutil.copy(guest.BIN / "picket-resolver", path.parent)
    return path


def test_enforcement_outlives_the_daemon_and_the_next_one_takes_over(lab):
    secret, own = lab.write(lab.out / "secret"), lab.write("own")
    sandbox = lab.sandbox(flags=("--name", "survivor", "--label", "team=ci"))
    [before], programs = listed(id=sandbox.id), pinned.links()
    guest.kill_daemon()
    assert [sandbox.read(secret) for _ in range(3)] == ["EACCES"] * 3
    assert (sandbox.write(own), lab.outside().read(secret)) == (OK, OK)
    assert LogFile(sandbox.id).denials() == []
    assert lab.picket("ps").returncode == 1

    guest.start_daemon()
    assert pinned.links() == programs
    assert sandbox.attempts(target=secret, pid=sandbox.pid) == 3
    assert len(select(sandbox.events(), op="adopt")) == 1 and not select(sandbox.events(), type="loss")
    [after] = listed(id=sandbox.id)
    assert {**after, "started": None} == {**before, "started": None, "denials": 3}
    lab.picket("reload", "survivor", "--policy", lab.policy({"filesystem": {"allowedReadPaths": [secret]}}))
    assert sandbox.read(secret) == OK
    assert f"denied read {secret}" in sandbox.close()


def test_expiry_needs_no_daemon(lab, cgroup):
    own = lab.write("own")
    lasting = lab.sandbox({"identity": {"durationMinutes": 60}})
    log = cgroup.attach({"workspace": {"root": lab.ws}, "identity": {"durationMinutes": 0.03}})
    guest.kill_daemon()
    member = cgroup.add(lab.outside())
    guest.wait_until(lambda: member.read(own) == "EACCES", "the expiry")
    assert lasting.read(own) == OK
    guest.start_daemon()
    assert member.process.wait(guest.PATIENCE) == -signal.SIGKILL
    assert log.attempts(class_="EXPIRED", target=own) == 1


def test_the_launcher_ends_an_expired_sandbox_when_there_is_no_daemon(lab):
    policy = lab.policy({"identity": {"durationMinutes": 0.03}})
    sandbox = lab.sandbox({"identity": {"durationMinutes": 60}})
    launcher = lab.start(*lab.run_words(policy), "sleep", "1000")
    log = LogFile(guest.wait_until(lambda: listed(policyFile=policy) or launcher.poll())[0]["id"])
    guest.kill_daemon()
    assert launcher.wait(guest.PATIENCE) == 124 and guest.is_alive(sandbox.pid)
    guest.start_daemon()
    assert log.end()["reason"] == "expired"


def test_denials_hold_and_add_up_across_kills(lab):
    for number in range(1000):
        (lab.out / f"secret{number}").touch()
    hammers = [Hammer(lab, None, lab.out / name, lab.write("own")) for name in ("secret0", "secret#")]
    for _ in range(4):
        guest.kill_daemon()
        guest.start_daemon()
    for hammer in hammers:
        hammer.stop()
        assert len(select(hammer.log.events(), op="adopt")) == 4


def test_each_of_100_reloads_is_one_switch(lab):
    """Half of one policy with half of the other would open the secret, or close the notes."""
    secret, notes = lab.write(lab.out / "secret"), lab.write(lab.out / "notes")
    wide = lab.policy({"filesystem": {"allowedWritePaths": [lab.out], "blockedReadPaths": [secret]}})
    narrow = lab.policy({"filesystem": {"allowedWritePaths": [notes]}})
    hammer = Hammer(lab, narrow, secret, notes)
    reload = f"picket reload {hammer.name} --policy"
    lab.prepare(f"for round in $(seq 50); do {reload} {wide}; {reload} {narrow}; done")
    hammer.stop()
    reloads = select(hammer.log.events(), op="reload")
    assert [event["generation"] for event in reloads] == list(range(2, 102))
    assert {event["class"] for event in hammer.log.denials()} == {"BLOCKED_PATH", "SCOPE_ESCAPE"}
    assert hammer.log.lost() == 0


def test_a_reload_that_fails_keeps_the_old_policy(lab):
    secret = lab.write(lab.out / "secret")
    sandbox = lab.sandbox()
    opening = lab.policy({"filesystem": {"allowedReadPaths": [secret]}})
    misspelt = lab.picket(
        "reload", sandbox.id, "--policy", lab.policy({"filesystem": {"allowedReadPath": []}})
    )
    assert misspelt.returncode == 2 and ":1: unknown key" in misspelt.stderr
    obstacle = pinned.RECORDS / f"{sandbox.id}.json.new"
    obstacle.mkdir()
    unsaved = lab.picket("reload", sandbox.id, "--policy", opening)
    obstacle.rmdir()
    assert unsaved.returncode == 2 and str(obstacle) in unsaved.stderr
    assert (sandbox.read(secret), listed(id=sandbox.id)[0]["generation"]) == ("EACCES", 1)
    lab.picket("reload", sandbox.id, "--policy", opening, check=True)
    assert (sandbox.read(secret), listed(id=sandbox.id)[0]["generation"]) == (OK, 2)


def test_a_reload_that_a_crash_cut_short_is_finished_by_the_next_daemon(lab):
    def saved_tables():
        record = json.loads((pinned.RECORDS / f"{sandbox.id}.json").read_text())
        return struct.pack("Q", int(record["tables"]))

    secret = lab.write(lab.out / "secret")
    sandbox = lab.sandbox()
    before = saved_tables()
    opening = lab.policy({"filesystem": {"allowedReadPaths": [secret]}})
    lab.picket("reload", sandbox.id, "--policy", opening, check=True)
    guest.kill_daemon()
    # As if it had been killed after it saved the record, but before the switch.
    with pinned.opened(PINS / "maps/sandboxes") as descriptor:
        facts = pinned.facts(descriptor)
        with mmap.mmap(descriptor, int(facts["value_size"]) * int(facts["max_entries"])) as slots:
            slots.seek(slots.find(saved_tables()))
            slots.write(before)
    assert sandbox.read(secret) == "EACCES"
    guest.start_daemon()
    assert (sandbox.read(secret), listed(id=sandbox.id)[0]["generation"]) == (OK, 2)


def test_an_upgrade_attaches_the_new_programs_before_it_drops_the_old(lab, root_lab, next_build):
    hammer = Hammer(lab, None, lab.write(lab.out / "secret"), lab.write("own"))
    old = pinned.links()
    filler = root_lab.start("hook_filler", "path_chown")
    assert int(filler.stdout.readline()) > 0
    failed = root_lab.unconfined(next_build, "--detach", "--replace")
    filler.communicate()
    assert failed.returncode == 1 and "the hook path_chown did not attach" in failed.stderr
    assert pinned.links().keys() == old.keys() and pinned.links()["file_open"] == old["file_open"]

    root_lab.unconfined(next_build, "--detach", "--replace", check=True)
    new = pinned.links()
    assert new.keys() == old.keys() and all(new[name][1] != old[name][1] for name in old)
    # Two of these at once would steer a connection twice.
    assert new["connect4"][0] == old["connect4"][0]
    assert Path(f"/proc/{guest.daemon_pid()}/exe").resolve() == next_build
    hammer.stop()


def test_an_unknown_layout_is_refused_for_as_long_as_its_sandboxes_live(lab, root_lab):
    secret = lab.write(lab.out / "secret")
    sandbox, serving = lab.sandbox(), guest.daemon_pid()
    known = pinned.swap_layout(9999)
    replacing = root_lab.unconfined("picketd", "--detach", "--replace")
    assert guest.daemon_pid() == serving
    guest.kill_daemon()
    starting = root_lab.picket("run", "--", "touch", "started")
    assert (replacing.returncode, starting.returncode) == (1, 125) and not (root_lab.ws / "started").exists()
    for message in (replacing.stderr, starting.stderr):
        assert f"has layout 9999, and this picket knows layout {known}" in message and sandbox.id in message
    assert sandbox.read(secret) == "EACCES"

    sandbox.close()
    root_lab.run("true").assert_clean()
    assert pinned.swap_layout(known) == known
    assert not (MOUNT / "picket" / sandbox.id).exists()


def test_a_second_daemon_is_refused_unless_it_is_to_replace_the_first(root_lab):
    first = guest.daemon_pid()
    refused = root_lab.unconfined("picketd")
    assert refused.returncode == 1 and "another daemon is running" in refused.stderr
    assert guest.daemon_pid() == first
    root_lab.unconfined("picketd", "--detach", "--replace", check=True)
    assert not guest.is_alive(first) and guest.daemon_pid()


def test_nothing_is_left_however_a_sandbox_ends(lab):
    policy = {"network": {"allow": ["picket-guest:80"]}}
    sandboxes = exiting, stopped, abandoned, unwatched = [lab.sandbox(policy) for _ in range(4)]
    orphans = [start_orphan(sandbox) for sandbox in sandboxes]
    assert stopped.write("made") == OK
    assert {"cgroups", "generations", "current_names", "tasks", "records"} <= pinned.leftovers().keys()
    [row] = [line.split() for line in lab.picket("ps").stdout.splitlines() if stopped.id in line]
    assert row == [stopped.id, "-", "enforcing", "alice", "2", "0", str(lab.ws), "attempt"]

    exiting.close()
    lab.picket("stop", stopped.id, check=True)
    assert [guest.is_alive(pid) for pid in orphans] == [False, False, True, True]
    assert "was stopped" in stopped.close()
    abandoned.process.kill()
    LogFile(abandoned.id).end()
    guest.kill_daemon()
    unwatched.process.kill()
    unwatched.process.wait()
    assert [guest.is_alive(pid) for pid in orphans] == [False, False, False, True]
    guest.start_daemon()

    reasons = [LogFile(sandbox.id).end()["reason"] for sandbox in sandboxes]
    assert reasons == ["exited", "stopped", "launcher-gone", "launcher-gone"]
    assert not guest.is_alive(orphans[-1])
    pinned.wait_until_nothing_is_left()
