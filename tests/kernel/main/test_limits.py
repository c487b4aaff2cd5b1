"""A sandbox's own limits."""

from pathlib import Path

import guest
import machine
from actor import OK
from cgroups import MOUNT, cgroup_fixture, cgroup_of  # noqa: F401
from limits import KILLED, MB, bystander_fixture, caller_fixture, limited, reached, start_from  # noqa: F401


def test_a_memory_hog_ends_only_its_sandbox(lab, bystander):
    assert lab.unconfined("hog", "memory", "80", input="").stdout == "80\n"
    assert (
        lab.run("hog", "memory", "20", policy=limited(memoryMB=64), input="").assert_clean().stdout == "20\n"
    )
    run = lab.sh("hog memory 80 || echo survived", policy=limited(memoryMB=64), input="")
    assert (run.returncode, run.stdout, run.events()[-1]["reason"]) == (KILLED, "", "limit")
    assert "reached its limit: 64 MB of memory (limits.memoryMB), and was ended" in run.stderr
    assert reached(run) == [("limits.memoryMB", "64 MB of memory")]


def test_limits_hold_with_no_daemon(lab):
    sandbox = lab.sandbox(limited(memoryMB=64, processes=10, scratchMB=4))
    guest.kill_daemon()
    assert (sandbox.sh("hog forks 30 </dev/null"), int(sandbox.output) < 10) == (0, True)
    assert sandbox.sh("head -c 5M /dev/zero >/tmp/big") == 1 and b"No space left" in sandbox.output
    sandbox.tell("exec", "=hog", "=hog", "=memory", "=80")
    assert sandbox.process.wait(guest.PATIENCE) == KILLED


def test_by_default_a_memory_hog_ends_only_its_sandbox(lab, bystander):
    run = lab.run("hog", "memory", "100000", input="")
    [(rule, _)] = reached(run)
    assert run.returncode == KILLED and "and was ended" in run.stderr
    assert rule in ("baseline:limits.memoryMB", "out-of-memory") and rule in run.stderr


def test_when_the_slice_runs_out_the_sandbox_goes_before_a_larger_bystander(lab, caller):
    (caller.path.parent / "memory.max").write_text(str(200 * MB))
    larger = start_from(caller, lab, "hog", "memory", "130")
    assert larger.stdout.readline() == b"130\n"
    script = "echo 0 >/proc/self/oom_score_adj; exec hog memory 100"
    launcher = start_from(caller, lab, *lab.run_words(), "sh", "-c", script)
    assert launcher.wait(guest.PATIENCE) == KILLED and larger.poll() is None
    assert b"what memory its caller or the host had left (out-of-memory)" in launcher.stderr.read()


def test_by_default_a_fork_loop_ends_only_its_sandbox(lab, bystander):
    # The default follows the host's own limit, which is lowered to keep this short.
    with machine.sysctl("kernel/threads-max", 800):
        run = lab.run("hog", "loop")
    assert run.returncode == KILLED
    assert "limit: 200 processes and threads (baseline:limits.processes), and was ended" in run.stderr


def test_the_limit_on_processes(lab):
    assert lab.unconfined("hog", "forks", "30", input="").stdout == "30\n"
    assert lab.run("hog", "forks", "9", policy=limited(processes=10), input="").assert_clean().stdout == "9\n"
    launcher = lab.start(*lab.run_words(limited(processes=10)), "hog", "forks", "30")
    assert launcher.wait(guest.PATIENCE) == KILLED
    assert b"10 processes and threads (limits.processes)" in launcher.stderr.read()


def test_one_limit_holds_for_all_of_scratch_space(lab, bystander):
    fill = "for place in /tmp /var/tmp /dev/shm; do head -c 3M /dev/zero >$place/file; done"
    lab.sh(fill, policy=limited(scratchMB=10)).assert_clean()
    run = lab.sh(f"{fill} || true; exec sleep 999", policy=limited(scratchMB=8))
    assert run.returncode == KILLED and "No space left on device" in run.stderr
    assert "8 MB of scratch space (limits.scratchMB), and was ended" in run.stderr
    assert lab.sh(fill, policy=limited(scratchMB=8), flags=["--fail-on", "LIMIT_REACHED"]).returncode == 123


def test_by_default_scratch_space_fills_before_the_callers_memory_does(lab, caller, bystander):
    (caller.path / "memory.max").write_text(str(120 * MB))
    launcher = start_from(caller, lab, *lab.run_words(), "sh", "-c", "cat /dev/zero >/tmp/file")
    assert launcher.wait(guest.PATIENCE) in (1, KILLED)
    assert b"MB of scratch space (baseline:limits.scratchMB)" in launcher.stderr.read()


def test_the_defaults_leave_room_for_a_large_build(lab):
    run = lab.sh(
        "hog forks 300; head -c 100M /dev/zero >/tmp/objects; hog memory 400", input=""
    ).assert_clean()
    assert run.stdout == "300\n400\n"
    memory = int(Path("/proc/meminfo").read_text().split()[1]) / 1024
    limits = {key: limit["amount"] for key, limit in run.events()[0]["limits"].items()}
    assert limits.keys() == {"memoryMB", "processes", "scratchMB"} and limits["processes"] > 5000
    assert 0.79 < limits["memoryMB"] / memory < 0.81 and 0.39 < limits["scratchMB"] / memory < 0.41


def test_processor_time_is_throttled_and_logged_and_the_sandbox_goes_on(lab):
    sandbox = lab.sandbox(limited(cpus=0.05))
    own = cgroup_of(sandbox.pid)
    assert (own / "cpu.max").read_text() == "5000 100000\n"
    guest.wait_until(lambda: sandbox.sh("true") == 0 and reached(sandbox), "the throttling")
    assert reached(sandbox) == [("limits.cpus", "0.05 CPUs")] and sandbox.write("file") == OK


def test_a_ceiling_caps_every_policy_and_a_reload_moves_the_rest(lab, set_ceiling):
    set_ceiling(limited(processes=12))
    sandbox = lab.sandbox(limited(processes=50, memoryMB=64, scratchMB=8))

    def in_force():
        return [int((cgroup_of(sandbox.pid) / name).read_text()) for name in ("pids.max", "memory.max")]

    assert in_force() == [12, 64 * MB] and sandbox.sh("head -c 3M /dev/zero >/tmp/file") == 0
    refused = lab.picket("reload", sandbox.id, "--policy", lab.policy(limited(memoryMB=90, scratchMB=2)))
    assert "cannot enforce limits.scratchMB" in refused.stderr and in_force() == [12, 64 * MB]
    lab.picket("reload", sandbox.id, "--policy", lab.policy(limited(processes=5, memoryMB=90)), check=True)
    assert in_force() == [5, 90 * MB] and sandbox.sh("head -c 20M /dev/zero >/tmp/file") == 0
    assert reached(lab.run("hog", "forks", "30", input="")) == [
        ("ceiling:limits.processes", "12 processes and threads")
    ]


def test_an_attached_cgroup_gets_the_lower_of_two_limits_until_it_is_detached(root_lab, lab, cgroup):
    (MOUNT / "cgroup.subtree_control").write_text("+memory +pids")
    memory, processes = cgroup.path / "memory.max", cgroup.path / "pids.max"
    memory.write_text(str(50 * MB))
    member = cgroup.add(lab.outside())
    assert "attach cannot enforce limits.scratchMB" in cgroup.try_attach(limited(scratchMB=5)).stderr
    log = cgroup.attach(limited(memoryMB=100, processes=8))
    assert (int(memory.read_text()), int(processes.read_text())) == (50 * MB, 8)
    processes.write_text("40")
    guest.wait_until(lambda: processes.read_text() == "8\n", "the limit to be set again")
    assert (member.sh("exec hog forks 30 </dev/null"), member.output) == (0, b"6\n")
    assert guest.wait_until(lambda: reached(log)) == [("limits.processes", "8 processes and threads")]
    root_lab.picket("detach", log.id, check=True)
    assert (int(memory.read_text()), int(processes.read_text())) == (50 * MB, 40)
