"""A kernel booted without "bpf" in its LSM list: programs would never run there."""

import guest
from lab import Lab


def refusal():
    lab = Lab("root")
    run = lab.picket("run", "--", "touch", "started")
    doctor = lab.picket("doctor")
    assert (run.returncode, doctor.returncode) == (125, 1)
    assert not (lab.ws / "started").exists()
    assert "cannot enforce" in doctor.stdout and not guest.daemon_pid()
    return run.stderr


def test_r10_a_missing_lsm_is_named_with_its_fix():
    message = refusal()
    assert '"bpf" is missing from the active LSM list' in message
    assert "Fix: add lsm=" in message


def test_r10_it_is_noticed_when_the_list_cannot_be_read():
    guest.shell("umount /sys/kernel/security")
    try:
        message = refusal()
    finally:
        guest.shell("mount -t securityfs securityfs /sys/kernel/security")
    # The kernel refuses a map that needs the LSM.
    assert "the programs did not load" in message
    assert "lsm= list" in message.partition("Fix:")[2]
