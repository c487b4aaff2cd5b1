"""What the tests of limits share."""

import signal

import guest
import pytest
from actor import Actor
from cgroups import MOUNT
from lab import Sandbox, select

KILLED = 128 + signal.SIGKILL
MB = 1 << 20


def limited(**limits):
    return {"limits": limits}


def reached(log):
    return [(event["rule"], event["target"]) for event in select(log.events(), class_="LIMIT_REACHED")]


@pytest.fixture(name="bystander")
def bystander_fixture(lab):
    """Holds some memory outside the sandbox, and has to be there at the end, as does the daemon."""
    hog, daemon = lab.start("hog", "memory", "100"), guest.daemon_pid()
    assert hog.stdout.readline() == b"100\n"
    yield
    assert hog.poll() is None and guest.daemon_pid() == daemon
    lab.run("true").assert_clean()


@pytest.fixture(name="caller")
def caller_fixture(cgroup):
    """Words that run a command in a cgroup of its own, which is `caller.path`."""

    class Caller(list):
        path = cgroup.path / "slice/unit"

    Caller.path.mkdir(parents=True)
    for parent in (MOUNT, cgroup.path, Caller.path.parent):
        (parent / "cgroup.subtree_control").write_text("+memory +pids")
    become = "setpriv --reuid alice --regid alice --clear-groups"
    return Caller(["sh", "-c", f'echo 0 >{Caller.path}/cgroup.procs && exec {become} "$@"', "-"])


def start_from(caller, lab, *argv):
    return lab.start(*caller, *argv, user=0, group=0)


def outside_from(caller, lab):
    return Actor(start_from(caller, lab, "attempt"))


def sandbox_from(caller, lab, policy=None):
    return Sandbox(lab, start_from(caller, lab, *lab.run_words(policy), "attempt"))
