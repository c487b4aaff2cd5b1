"""One thread flips what another is using. See racer.c."""

import collections
import ctypes
import json
import os
import resource
import socket
from pathlib import Path

import guest
import pytest
from lab import select

ROUNDS = 10000
CONTROL_ROUNDS = 300


@pytest.fixture
def timer():
    assert "preempt=full" in Path("/proc/cmdline").read_text().split()
    descriptor = ctypes.CDLL(None).timerfd_create(1, 0)
    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)
    resource.setrlimit(resource.RLIMIT_RTPRIO, (1, 1))
    yield descriptor
    resource.setrlimit(resource.RLIMIT_RTPRIO, limit)
    os.close(descriptor)


def race(lab, timer, *words, policy=None, shared=(), wrapper=(), **options):
    """Returns the outcomes in a sandbox, after showing that the race can be won without one."""

    def command(rounds):
        return [*wrapper, "racer", *map(str, (timer, rounds, *words))]

    options["pass_fds"] = (timer, *shared)
    run = lab.run(*command(ROUNDS), policy=policy, **options)
    assert run.returncode == 0, run.stderr
    counts, events = json.loads(run.stdout), run.events()
    assert counts["forbidden"] == 0 and sum(counts.values()) == ROUNDS
    assert min(counts["allowed"], counts["refused"]) > ROUNDS / 100, counts
    logged = select(events, verdict="deny") + select(events, type="loss")
    assert sum(event["count"] for event in logged) == counts["refused"] + counts["killed"]
    assert select(events, rule="unjudgeable") == []

    control = collections.Counter()

    # Unconfined, one batch can be over between two flips.
    def has_seen_both():
        control.update(json.loads(lab.unconfined(*command(CONTROL_ROUNDS), check=True, **options).stdout))
        return control["forbidden"] and control["allowed"]

    guest.wait_until(has_seen_both, "the race to go both ways unconfined")
    assert not control["refused"], control
    return counts


def test_a_flipped_symlink_opens_nothing(lab, timer):
    (lab.ws / "used").symlink_to(lab.write("public", "y"))
    (lab.ws / "spare").symlink_to(lab.write(lab.out / "secret", "n"))
    race(lab, timer, "open", "used", "--", "used", "spare")


def test_a_flipped_directory_name_opens_nothing(lab, timer):
    lab.write("used/file", "y")
    lab.write("spare/.env", "n")
    (lab.ws / "spare/file").symlink_to(".env")
    race(lab, timer, "open", "used/file", "--", "used", "spare")


def test_two_renames_do_not_splice_a_path_that_never_existed(lab, timer):
    """The secret is in `parent` only while that is outside the workspace."""
    lab.write(lab.out / "parent/child/file", "n")
    for harmless in (lab.out / "aside/child/file", "parent/child/file"):
        lab.write(harmless, "y")
    lab.mkdir(lab.out / "parent/child/here")
    moves = (lab.out / "parent/child", lab.out / "aside/child", lab.out / "parent", lab.ws / "parent")
    mover = lab.start("racer", str(timer), "0", "open", "--", *moves, pass_fds=[timer])
    wrapper = ("sh", "-c", f'cd {lab.out}/parent/child/here || cd {lab.out}/aside/child/here; exec "$@"', "-")
    race(lab, timer, "open", *["../file"] * 3, lab.ws / "parent/child/file", "--", wrapper=wrapper)
    assert mover.poll() is None


def test_a_move_during_an_open_leaves_no_stale_verdict(lab, timer):
    """The working directory goes in and out of a blocked one."""
    lab.write("used/here/file")
    lab.write("used/here/below/file")
    lab.mkdir("vault")
    mover = lab.start("racer", str(timer), "0", "open", "--", "used", "vault", pass_fds=[timer])
    wrapper = ("sh", "-c", 'cd used/here || cd vault/here; exec "$@"', "-")
    policy = {"filesystem": {"blockedReadPaths": ["vault"]}}
    race(lab, timer, "reopen", ".", "file", "below", "below/file", policy=policy, wrapper=wrapper)
    assert mover.poll() is None


def test_a_flipped_argument_runs_nothing(lab, timer):
    policy = {"commands": {"denylist": ["first_letter n"]}}
    counts = race(lab, timer, "exec", guest.BIN / "first_letter", policy=policy)
    # Flipped between the kernel's copy and the first check, which only the second one can catch.
    assert counts["killed"]


@pytest.mark.parametrize("is_loopback", [False, True], ids=["remote", "loopback"])
def test_a_flipped_socket_address_reaches_nothing(lab, timer, remote, is_loopback):
    host = "127.0.0.1" if is_loopback else remote[0]
    with socket.socket(type=socket.SOCK_DGRAM) as allowed, socket.socket(type=socket.SOCK_DGRAM) as forbidden:
        for server in (allowed, forbidden):
            server.bind((host, 0))
        ports = [server.getsockname()[1] for server in (allowed, forbidden)]
        policy = {"network": {"allow": [f"{host}:{ports[0]}"]}}
        race(lab, timer, "send", forbidden.fileno(), host, *ports, policy=policy, shared=[forbidden.fileno()])
        assert allowed.recv(1) == b"x"
