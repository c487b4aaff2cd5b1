"""A host on which picket has never run."""

import json
import signal

import guest
import pytest
from lab import Lab
from links import attached_ids
from pinned import PINS, facts, libbpf, opened


@pytest.fixture
def fresh():
    guest.kill_daemon(signal.SIGTERM)
    guest.shell(f"rm -rf {PINS}")
    lab = Lab("root")
    yield lab
    lab.close()


def test_the_canary_notices_a_hook_that_is_pinned_but_does_not_run(root_lab):
    guest.kill_daemon(signal.SIGTERM)
    [pin] = PINS.glob("links-*/file_open")
    with opened(pin) as link:
        link_id = int(facts(link)["link_id"])
    pin.unlink()
    try:
        with opened(pin.with_name("path_mkdir")) as other:
            assert libbpf.bpf_obj_pin(other, bytes(pin)) == 0
        guest.wait_until(lambda: link_id not in attached_ids(), "the hook to detach")
        run = root_lab.picket("run", "--", "touch", "started")
    finally:
        guest.shell(f"rm -rf {PINS}")
    assert run.returncode == 125 and not (root_lab.ws / "started").exists()
    assert "a canary was not refused" in run.stderr and not guest.daemon_pid()


def test_one_hook_that_does_not_attach_stops_the_start(fresh):
    filler = fresh.start("hook_filler", "path_chown")
    assert int(filler.stdout.readline()) > 0
    run = fresh.picket("run", "--", "touch", "started")
    filler.communicate()
    assert run.returncode == 125 and not (fresh.ws / "started").exists()
    assert "the hook path_chown did not attach" in run.stderr and "Fix:" in run.stderr
    assert not list(PINS.glob("links-*"))


def test_doctor_leaves_nothing_and_roots_first_run_starts_the_daemon(fresh):
    doctor = fresh.picket("doctor", "--json")
    assert doctor.returncode == 0 and json.loads(doctor.stdout)["canEnforce"]
    assert not guest.daemon_pid() and not PINS.exists()

    user = Lab("alice")
    refused = user.picket("run", "--", "touch", "started")
    assert refused.returncode == 125 and "sudo picketd --detach" in refused.stderr
    assert not (user.ws / "started").exists()

    fresh.run("true").assert_clean()
    assert guest.daemon_pid()
    user.run("touch", "started").assert_clean()
    assert user.picket("doctor").returncode == 0
