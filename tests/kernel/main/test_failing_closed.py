"""When a hook runs out of memory or finds no tables, it denies and says so, and only inside the sandbox."""

import contextlib
import ctypes
import shutil
import struct

import calls
import guest
import pool
from actor import OK
from lab import Sandbox, numbers, select
from links import checked, map_keys
from pinned import PINS, facts, libbpf, map_entries, opened, opened_map

REFUSED = ["EACCES"] * 4 + ["EPERM"]


@contextlib.contextmanager
def no_room_in(name):
    """Fills a map of tasks with keys that are no task's address."""
    with opened_map(name) as table:
        if not table:
            yield
            return
        room, value_bytes = (int(facts(table)[key]) for key in ("max_entries", "value_size"))
        keys, values = struct.pack(f"{room}Q", *range(1, room + 1)), bytes(room * value_bytes)
        added = ctypes.c_uint(room)
        libbpf.bpf_map_update_batch(table, keys, values, ctypes.byref(added), None)
        try:
            yield
        finally:
            checked(libbpf.bpf_map_delete_batch(table, keys, ctypes.byref(added), None))


def ordinary_work(actor, remote):
    return [
        actor.write(f"new-{next(numbers)}"),
        actor.call("chmod", "file", 0o600),
        actor.call("link", "file", f"link-{next(numbers)}"),
        actor.exec("/usr/bin/true"),
        actor.connect(*remote),
    ]


def test_with_no_working_memory_denials_are_counted_as_lost(lab, remote):
    sandbox, outside = lab.sandbox({"network": {"egress": "allow"}}), lab.outside()
    lab.write("file")
    with pool.used_up():
        assert ordinary_work(sandbox, remote) == REFUSED
        assert ordinary_work(outside, remote) == [OK] * 5
    assert ordinary_work(sandbox, remote) == [OK] * 5
    assert sum(event["count"] for event in select(sandbox.events(), type="loss")) == 5


def test_the_pool_of_working_memory_grows(lab, remote):
    sandbox, secret = lab.sandbox({"network": {"egress": "allow"}}), lab.write(lab.out / "secret")
    lab.write("file")
    with pool.resident_entries_claimed():
        assert ordinary_work(sandbox, remote) == [OK] * 5
        assert (sandbox.read(secret), lab.outside().read(secret)) == ("EACCES", OK)
    assert sandbox.attempts(target=secret, class_="SCOPE_ESCAPE") == 1


def test_with_no_tables_everything_is_denied_and_logged_even_in_audit_mode(lab, remote):
    others = map_keys("generations")
    sandbox, outside = lab.sandbox({"network": {"egress": "allow"}}, flags=["--audit"]), lab.outside()
    lab.write("file")
    assert ordinary_work(sandbox, remote) == [OK] * 5
    [generation] = map_keys("generations") - others
    with opened(PINS / "maps/generations") as table:
        checked(libbpf.bpf_map_delete_elem(table, struct.pack("Q", generation)))
    assert ordinary_work(sandbox, remote) == REFUSED
    assert ordinary_work(outside, remote) == [OK] * 5
    assert sandbox.attempts(rule="unjudgeable") == sandbox.attempts() == 5


def test_a_process_that_cannot_be_tracked_neither_forks_nor_execs(lab):
    # Under an allowlist, git's children are tracked from the fork, since they may run its helpers.
    git = shutil.copy(guest.BIN / "attempt", lab.ws / "git")
    parent = Sandbox(lab, lab.start(*lab.run_words({"commands": {"allowlist": []}}), git))
    plain, outside = lab.sandbox(), lab.outside()
    # No record may be on its way out, which would make room.
    guest.wait_until(lambda: len(map_keys("tasks")) == 2, "ended tasks to be freed")
    with no_room_in("tasks"), no_room_in("task_overflow"):
        assert (calls.clone(parent), plain.exec("/usr/bin/true")) == ("EPERM", "EACCES")
        assert outside.exec("/usr/bin/true") == OK
    assert (
        parent.attempts(op="fork", rule="unjudgeable") == plain.attempts(op="exec", rule="unjudgeable") == 1
    )
    assert (parent.sh("exit"), plain.sh("exit")) == (0, 0)


def test_tasks_overflow_into_a_second_map_when_the_limits_allow_that_many(lab):
    policy = {"commands": {"allowlist": ["true"]}, "limits": {"processes": 20_000}}
    sandbox = lab.sandbox(policy)
    guest.wait_until(lambda: len(map_keys("tasks")) == 1, "ended tasks to be freed")
    with no_room_in("tasks"):
        assert (sandbox.exec("/usr/bin/true"), sandbox.exec("/usr/bin/false")) == (OK, "EACCES")
        late = lab.sandbox(policy)
        assert map_entries()["task_overflow"] >= 1
        late.close()
        guest.wait_until(lambda: "task_overflow" not in map_entries(), "the overflow to empty")
    assert sandbox.attempts() == sandbox.attempts(class_="COMMAND_DENIED", target="/usr/bin/false") == 1
    assert not sandbox.denials(rule="unjudgeable")
