"""Cgroups that a test makes for `picket attach`, and the daemon's records of sandboxes."""

import contextlib
import json
import os
from pathlib import Path

import pytest

import guest
from actor import Actor
from lab import Recorded, numbers, parse_events, select

MOUNT = Path("/sys/fs/cgroup")


def cgroup_of(pid):
    return MOUNT / Path(f"/proc/{pid}/cgroup").read_text().strip().partition("0::/")[2]


def remove_cgroup(path):
    if path.exists():
        (path / "cgroup.kill").write_text("1")
        guest.wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), "an empty cgroup")
        # The daemon is removing its own meanwhile.
        for directory, _, _ in os.walk(path, topdown=False):
            with contextlib.suppress(FileNotFoundError):
                os.rmdir(directory)


def listed(**fields):
    """What `picket ps` says of the live sandboxes that have these values."""
    return select(json.loads(guest.shell("picket ps --json")), **fields)


class Log(Recorded):
    """One sandbox's records, live or ended."""

    def __init__(self, id):
        self.id = id

    def events(self):
        return parse_events(guest.shell(f"picket events {self.id}"))

    def end(self):
        return guest.wait_until(lambda: select(self.events(), type="sandbox", op="end"), "the end record")[0]


class Cgroup:
    def __init__(self, lab):
        self.lab, self.path = lab, MOUNT / f"test-{next(numbers)}"
        self.path.mkdir()

    def add(self, actor, child=""):
        (self.path / child).mkdir(exist_ok=True)
        (self.path / child / "cgroup.procs").write_text(str(actor.pid))
        return actor

    def member(self, *wrapper, child="", **options):
        return self.add(Actor(self.lab.start(*wrapper, "attempt", **options)), child)

    def try_attach(self, policy=None, *flags):
        document = self.lab.policy({"workspace": {"root": self.lab.ws}, **(policy or {})})
        named = () if "--pid" in flags else ("--cgroup", self.path)
        return self.lab.picket("attach", *named, "--policy", document, *flags)

    def attach(self, policy=None, *flags):
        done = self.try_attach(policy, "--json", *flags)
        assert done.returncode == 0, done.stderr
        self.outcome, self.stderr = json.loads(done.stdout), done.stderr
        return Log(self.outcome["id"])


@pytest.fixture(name="cgroup")
def cgroup_fixture(root_lab):
    made = Cgroup(root_lab)
    yield made
    remove_cgroup(made.path)
