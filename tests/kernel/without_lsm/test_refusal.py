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


def test_a_missing_lsm_is_named_with_its_fix():
    message = refusal()
    assert '"bpf" is missing from the active LSM list' in message
    assert "Fix: run `sudo picket doctor --fix`" in message


def test_it_is_noticed_when_the_list_cannot_be_read():
    guest.shell("umount /sys/kernel/security")
    try:
        message = refusal()
    finally:
        guest.shell("mount -t securityfs securityfs /sys/kernel/security")
    assert "missing from the active LSM list (a test program was attached, and did not run)" in message
    assert "sudo picket doctor --fix" in message.partition("Fix:")[2]


def test_doctor_fix_reads_the_real_kernel_with_or_without_securityfs():
    lab = Lab("root")
    with_list = lab.picket("doctor", "--fix")
    guest.shell("umount /sys/kernel/security")
    try:
        without = lab.picket("doctor", "--fix")
    finally:
        guest.shell("mount -t securityfs securityfs /sys/kernel/security")
    for done in (with_list, without):
        # The guest has no boot loader, so it gets steps. Nothing else stands in the way.
        assert done.returncode == 1 and "setting lsm=landlock,yama,bpf\n" in done.stdout
        assert "\nalso " not in done.stdout
