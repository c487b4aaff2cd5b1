"""Operations that newer kernels added. On a kernel without one, the test shows that it is really absent."""

import os
import socket
import struct
from pathlib import Path

import calls
import guest
import machine
import passthrough
import pytest
from actor import AT_FDCWD, OK

FD_FAILFS_ROOT = -10004
PR_SET_NO_NEW_PRIVS = 38
CORE_MODES = Path("/proc/sys/kernel/core_modes")


def set_attribute(actor, path):
    [value] = calls.place(actor, b"y")
    return actor.call("setxattrat", AT_FDCWD, path, 0, "user.a", struct.pack("QII", value, 1, 0), 16)


def remove_attribute(actor, path):
    os.setxattr(path, "user.a", b"x")
    return actor.call("removexattrat", AT_FDCWD, path, 0, "user.a")


CHANGES = {
    "fchmodat2": ("chmod", lambda actor, path: actor.call("fchmodat2", AT_FDCWD, path, 0o600, 0)),
    "setxattrat": ("setxattr", set_attribute),
    "removexattrat": ("removexattr", remove_attribute),
    "file_setattr": ("ioctl", calls.set_file_flags),
}


def has_call(name):
    return any(machine.has_function(f"__{prefix}_sys_{name}") for prefix in ("x64", "arm64"))


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_by_a_new_call_is_judged_like_the_old(lab, name):
    (op, change), inside, outside = CHANGES[name], lab.write("file"), lab.write(lab.out / "file")
    sandbox = lab.sandbox({"filesystem": {"allowedReadPaths": [lab.out]}})
    outcomes = [change(sandbox, outside), change(sandbox, inside), change(lab.outside(), outside)]
    assert outcomes == (["EACCES", OK, OK] if has_call(name) else ["ENOSYS"] * 3)
    assert sandbox.attempts(op=op, target=outside) == sandbox.attempts() == has_call(name)


def test_fchroot_needs_no_capability_and_is_refused(lab):
    sandbox, outside = lab.sandbox(), lab.outside()
    outside.must("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    outcomes = [actor.call("fchroot", FD_FAILFS_ROOT, 0) for actor in (sandbox, outside)]
    assert outcomes == (["EPERM", OK] if has_call("fchroot") else ["ENOSYS"] * 2)
    assert sandbox.attempts(op="fchroot") == has_call("fchroot")


def test_open_tree_attr_is_refused_to_root(root_lab):
    sandbox, outside = root_lab.sandbox(), root_lab.outside()
    outcomes = [actor.call("open_tree_attr", AT_FDCWD, root_lab.ws, 1, 0, 0) for actor in (sandbox, outside)]
    assert outcomes == (["EPERM", OK] if has_call("open_tree_attr") else ["ENOSYS"] * 2)


def test_asking_whether_a_program_may_run_gets_the_policys_answer(lab):
    sandbox = lab.sandbox({"commands": {"denylist": ["true no"]}, "actions": {"id": "requires-approval"}})
    outcomes = [
        calls.check_exec(actor, *argv)
        for actor, argv in (
            (lab.outside(), ("/usr/bin/true", "no")),
            (sandbox, ("/usr/bin/true", "no")),
            (sandbox, ("/usr/bin/true", "yes")),
            (sandbox, ("/usr/bin/id",)),
        )
    ]
    can_ask = outcomes[0] != "EINVAL"
    assert outcomes == ([OK, "EACCES", OK, OK] if can_ask else ["EINVAL"] * 4)
    assert sandbox.attempts(op="exec") == can_ask
    assert sandbox.exec("/usr/bin/id") == "EACCES"


def test_the_hosts_collector_gets_a_core_dump_and_no_other_call(lab):
    path = lab.out / "cores.sock"
    with socket.socket(socket.AF_UNIX) as collector, machine.sysctl("kernel/core_pattern", f"@{path}"):
        collector.bind(str(path))
        path.chmod(0o777)
        collector.listen()
        collector.setblocking(False)
        sandbox = lab.sandbox()
        # Its dump waits for the collector to read, so this one hangs up instead.
        crashing = lab.start(*lab.run_words(), "sh", "-c", "kill -QUIT $$")
        dumps = 0
        while crashing.poll() is None:
            try:
                collector.accept()[0].close()
                dumps += 1
            except BlockingIOError:
                os.sched_yield()
        assert sandbox.connect(path) == "EPERM"
    has_sockets = CORE_MODES.exists() and "socket" in CORE_MODES.read_text()
    assert dumps == has_sockets and crashing.stderr.read() == b""


def test_a_fuse_file_is_judged_by_its_own_path_and_not_the_one_behind_it(lab):
    guest.shell("/run/picket-guest/load-module fuse")
    backing, place = lab.write(lab.out / "backing", "behind\n"), lab.mkdir("fuse")
    with passthrough.mounted(place, backing):
        unconfined = lab.unconfined("cat", place / "file").stdout
        run = lab.sh(f"cat fuse/file || true; cat fuse/.env {backing} || true")
    assert run.stdout == unconfined == ("behind\n" if machine.has_function("fuse_passthrough_open") else "")
    assert [event["target"] for event in run.denials()] == [f"{place}/.env", str(backing)]
