"""The limits of a sandbox's caller, which its mirror stands for."""

import os

import guest
from cgroups import MOUNT, Log, cgroup_fixture, cgroup_of  # noqa: F401
from limits import KILLED, MB, caller_fixture, sandbox_from, start_from  # noqa: F401


def enable(caller, controller):
    for parent in (MOUNT, *caller.path.parents[1::-1]):
        (parent / "cgroup.subtree_control").write_text(f"+{controller}")


def test_a_caller_and_all_its_sandboxes_share_its_limit(lab, caller):
    (caller.path / "pids.max").write_text("20")
    hogs = []
    for _ in range(2):
        hogs.append(start_from(caller, lab, *lab.run_words(), "hog", "forks", "10"))
        hogs[-1].taken = int(hogs[-1].stdout.readline())
    assert hogs[0].taken == 10 and 2 * len(hogs) + sum(hog.taken for hog in hogs) <= 20
    assert [hog.communicate()[1] for hog in hogs] == [b"", b""]
    assert [path.name for path in caller.path.parent.iterdir() if path.is_dir()] == ["unit"]


def test_what_the_callers_cgroup_is_given_later_reaches_the_sandbox(lab, caller):
    sandbox = sandbox_from(caller, lab)
    own = cgroup_of(sandbox.pid)
    assert own.parent.parent == caller.path.parent
    guest.kill_daemon()
    guest.start_daemon()
    for frozen in "10":
        (caller.path / "cgroup.freeze").write_text(frozen)
        guest.wait_until(lambda: f"frozen {frozen}" in (own / "cgroup.events").read_text(), "the freezer")
    (caller.path / "memory.max").write_text(str(60 * MB))
    guest.wait_until(lambda: (own.parent / "memory.max").read_text() != "max\n", "the limit")
    sandbox.tell("exec", "=hog", "=hog", "=memory", "=80")
    assert sandbox.process.wait(guest.PATIENCE) == KILLED and Log(sandbox.id).end()["reason"] == "limit"


def test_sandboxes_get_what_the_caller_leaves_of_its_processor_quota(lab, caller):
    enable(caller, "cpu")
    mirror = cgroup_of(sandbox_from(caller, lab).pid).parent

    def wait_for_quota(least, most):
        def fits():
            quota, period = (mirror / "cpu.max").read_text().split()
            return quota != "max" and least <= int(quota) <= most and period == "200000"

        guest.wait_until(fits, f"a quota from {least} to {most}")

    (caller.path / "cpu.max").write_text("40000 200000")
    wait_for_quota(30000, 40000)
    spinner = start_from(caller, lab, "sh", "-c", "while :; do :; done")
    wait_for_quota(1000, 10000)
    spinner.kill()
    wait_for_quota(30000, 40000)
    (caller.path / "cpu.max").write_text("max")
    guest.wait_until(lambda: (mirror / "cpu.max").read_text() == "max 200000\n", "the quota to go")


def test_sandboxes_get_what_the_caller_leaves_of_its_disk_bandwidth(lab, caller):
    enable(caller, "io")
    disk = "%d:%d" % (os.major(lab.ws.stat().st_dev), os.minor(lab.ws.stat().st_dev))
    (caller.path / "io.max").write_text(f"{disk} wbps=200000")
    limit = cgroup_of(sandbox_from(caller, lab).pid).parent / "io.max"
    assert limit.read_text() == f"{disk} rbps=max wbps=200000 riops=max wiops=max\n"

    def bandwidth():
        return int(limit.read_text().partition("wbps=")[2].split()[0])

    writer = start_from(caller, lab, *"dd if=/dev/zero of=file bs=8K oflag=direct".split())
    guest.wait_until(lambda: bandwidth() < 50000, "the caller's writes to count")
    writer.kill()
    guest.wait_until(lambda: bandwidth() == 200000, "the caller's writes to stop counting")
    (caller.path / "io.max").write_text(f"{disk} wbps=max")
    guest.wait_until(lambda: limit.read_text() == "", "the limit to go")
