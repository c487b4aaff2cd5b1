"""doctor and run tell the same story about this host, whether or not its kernel can enforce."""

import os


def test_doctor_and_run_agree(desk):
    findings = desk.json("doctor", status=None)
    doctor = desk.picket("doctor", status=0 if findings["canEnforce"] else 1)
    secret = desk.write(".env", "secret")
    run = desk.picket("run", "--", "sh", "-c", f"touch started; cat {secret}", status=None)
    if findings["canEnforce"]:
        assert "can enforce: a canary was refused" in doctor.stdout
        assert (run.returncode, run.stdout) == (1, "") and f"denied read {secret}" in run.stderr
        assert (desk.ws / "started").exists()
    else:
        assert findings["cause"] and f"cannot enforce: {findings['cause']}" in doctor.stdout
        assert ("fix" in findings) == ("\nfix " in doctor.stdout)
        assert (run.returncode, run.stdout) == (125, "")
        # Without root or a daemon, neither gets as far as asking the kernel.
        can_ask = findings["daemon"] or os.geteuid() == 0
        assert (findings["cause"] if can_ask else "the daemon is not running") in run.stderr
        assert not (desk.ws / "started").exists()


def test_a_bad_policy_runs_nothing(desk):
    path = desk.policy('{\n"netwrok": {}}')
    run = desk.picket("run", "--policy", path, "--", "touch", "started", status=125)
    assert f"{path}:2: unknown key" in run.stderr and not (desk.ws / "started").exists()
