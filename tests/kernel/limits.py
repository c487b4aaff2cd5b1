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


class Caller(list):
    """Words that run a command in `path`, a new cgroup two levels beneath `top`."""

    def __init__(self, top):
        self.path = top / "slice/unit"
        self.path.mkdir(parents=True)
        for parent in (MOUNT, top, self.path.parent):
            (parent / "cgroup.subtree_control").write_text("+memory +pids")
        become = "setpriv --reuid alice --regid alice --clear-groups"
        super().__init__(["sh", "-c", f'echo 0 >{self.path}/cgroup.procs && exec {become} "$@"', "-"])


@pytest.fixture(name="caller")
def caller_fixture(cgroup):
    return Caller(cgroup.path)


def count_events(caller, name):
    """systemd stops a unit once its oom_kill has grown."""
    return int(dict(map(str.split, (caller.path / "memory.events").read_text().splitlines()))[name])


def start_from(caller, lab, *argv):
    return lab.start(*caller, *argv, user=0, group=0)


def outside_from(caller, lab):
    return Actor(start_from(caller, lab, "attempt"))


def sandbox_from(caller, lab, policy=None):
    return Sandbox(lab, start_from(caller, lab, *lab.run_words(policy), "attempt"))
