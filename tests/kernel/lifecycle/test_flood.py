"""More events than the daemon can take: each denial is still in some record's count."""

import json
import os
import resource
import signal
from contextlib import contextmanager

import guest
from actor import OK
from cgroups import cgroup_fixture  # noqa: F401
from lab import select
from pinned import LOG, LogFile

LONG_NAME = "n" * 200


@contextmanager
def reader_paused():
    os.kill(guest.daemon_pid(), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(guest.daemon_pid(), signal.SIGCONT)


def make_secrets(lab, stem="secret"):
    """A thousand files outside the workspace, as `hammer` names them."""
    for number in range(1000):
        (lab.out / f"{stem}{number}").touch()
    return lab.out / f"{stem}#"


def hammer(actor, count, path):
    """Returns how many of the opens succeeded."""
    assert (actor.exec("hammer", str(count), path), actor.value) == (OK, 0)
    return json.loads(actor.output)["deniedOpened"]


def log_of(sandbox):
    sandbox.close()
    return LogFile(sandbox.id)


def test_repeats_are_merged_in_the_kernel(lab):
    secret = lab.write(lab.out / "secret")
    sandbox = lab.sandbox()
    with reader_paused():
        assert hammer(sandbox, 5000, secret) == 0
    log = log_of(sandbox)
    assert [event["count"] for event in log.denials(target=secret)] == [1, 4999]
    assert log.lost() == 0


def test_a_flood_is_counted_and_crowds_out_neither_another_rule_nor_another_sandbox(lab):
    secrets = make_secrets(lab, LONG_NAME)
    # Longer than any event of the flood, so that it cannot fit in what the flood leaves over.
    decoy = lab.write(f"{LONG_NAME}/{LONG_NAME}/decoy")
    wire = lab.write(decoy.with_name("wire"))
    policy = {"filesystem": {"blockedReadPaths": ["decoy"]}, "tripwires": [{"path": "wire"}]}
    noisy, neighbour = lab.sandbox(policy), lab.sandbox()
    assert hammer(lab.outside(), 1000, secrets) == 1000
    with reader_paused():
        assert hammer(noisy, 100_000, secrets) == 0
        assert [noisy.read(decoy), noisy.read(wire)] == ["EACCES"] * 2
        assert hammer(neighbour, 1000, secrets) == 0

    log = log_of(noisy)
    assert log.attempts(target=decoy, rule="filesystem.blockedReadPaths[0]") == 1
    assert [alert["event"]["target"] for alert in select(log.events(), type="alert")] == [str(wire)]
    delivered = len({(event["target"], event["ts"]) for event in log.denials(count=1)})
    merged, lost = log.attempts() - delivered, log.lost(op="overflow")
    assert min(delivered, merged, lost) > 1000
    assert delivered + merged + lost == 100_002 == log.end()["denials"]
    assert [event["op"] for event in select(log.events(), type="sandbox")] == ["start", "end"]
    log = log_of(neighbour)
    assert (len({event["target"] for event in log.denials()}), log.attempts(), log.lost()) == (1000, 1000, 0)


def test_denials_that_the_log_could_not_take_are_counted_once_it_can(lab):
    secret = lab.write(lab.out / "secret")
    sandbox, pid = lab.sandbox(), guest.daemon_pid()
    assert sandbox.attempts() == 0
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (LOG.stat().st_size + 10, resource.RLIM_INFINITY))
    try:
        assert hammer(sandbox, 50, secret) == 0
        assert sandbox.attempts() == 0
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    assert "50" in sandbox.close()
    assert LogFile(sandbox.id).lost() == 50


def test_a_cgroup_detached_in_a_flood_has_all_its_denials_counted(root_lab, cgroup):
    secret = root_lab.write(root_lab.out / "secret")
    enter = f'echo $$ >{cgroup.path}/cgroup.procs; exec hammer 0 "$0"'
    log = LogFile(cgroup.attach().id)
    process = root_lab.start("sh", "-c", enter, secret)
    guest.wait_until(lambda: log.attempts() > 1, "denials")
    root_lab.picket("detach", cgroup.outcome["id"], check=True)
    outcome = json.loads(process.communicate()[0].split(b"\n")[1])
    assert log.attempts(target=secret) == outcome["rounds"] - outcome["deniedOpened"]
