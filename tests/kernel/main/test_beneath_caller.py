"""The limits of a sandbox that a firewall rule keeps beneath its caller, where it has no controller."""

import signal
import subprocess
from pathlib import Path

import guest
import machine
import pytest
from cgroups import cgroup_fixture  # noqa: F401
from firewall import rule_on
from limits import bystander_fixture, caller_fixture  # noqa: F401
from limits import KILLED, MB, count_events, limited, start_from


@pytest.fixture
def beneath(lab, caller):
    """Starts a command in a sandbox that goes beneath its caller."""
    with rule_on(caller.path):
        yield lambda *argv, policy=None: start_from(caller, lab, *lab.run_words(policy), *argv)


def last_words(launcher):
    assert launcher.wait(guest.PATIENCE) == KILLED
    return launcher.stderr.read().decode()


def test_a_limit_that_was_asked_for_stops_the_start(beneath):
    refused = beneath("true", policy=limited(memoryMB=64))
    assert refused.wait() == 125 and b"as a firewall rule names it" in refused.stderr.read()


@pytest.mark.parametrize("kind", ["loop", "zombies"])
def test_a_fork_loop_ends_only_its_sandbox(beneath, bystander, kind):
    with machine.sysctl("kernel/threads-max", 800):
        words = last_words(beneath("hog", kind))
    assert "limit: 200 processes and threads (baseline:limits.processes), and was ended" in words


def test_processes_that_are_gone_do_not_count_and_no_daemon_is_needed(beneath):
    script = "for round in 1 2 3 4; do hog forks 120 </dev/null | cat; done; read go; exec hog forks 300"
    with machine.sysctl("kernel/threads-max", 800):
        launcher = beneath("sh", "-c", script)
        assert [launcher.stdout.readline() for _ in range(4)] == [b"120\n"] * 4
    guest.kill_daemon()
    launcher.stdin.write(b"\n")
    launcher.stdin.flush()
    assert 100 < int(launcher.stdout.readline()) < 200


def test_a_memory_hog_ends_only_its_sandbox(beneath, bystander):
    # It takes only just too much, which the host may well have.
    memory = int(Path("/proc/meminfo").read_text().split()[1]) // 1024
    words = last_words(beneath("sh", "-c", f"hog memory {int(0.8 * memory) + 20}; exec cat"))
    assert words.endswith(("(baseline:limits.memoryMB), and was ended\n", "(out-of-memory), and was ended\n"))


def test_a_sandbox_that_runs_it_out_of_memory_is_ended_whole(lab, caller, beneath):
    (caller.path / "memory.max").write_text(str(200 * MB))
    larger = start_from(caller, lab, "hog", "memory", "130")
    assert larger.stdout.readline() == b"130\n"
    words = last_words(beneath("sh", "-c", "hog memory 100; exec cat"))
    assert words.endswith("(out-of-memory), and was ended\n") and larger.poll() is None
    assert count_events(caller, "oom_kill") == 0


@pytest.mark.parametrize(
    "hogs", ["exec hog memory 900", "for each in 1 2 3 4; do hog memory 900 & done; wait"]
)
def test_with_no_daemon_a_memory_hog_is_no_kill_of_its_callers(lab, caller, beneath, hogs):
    (caller.path / "memory.max").write_text(str(100 * MB))
    launcher = beneath("sh", "-c", f"echo $$; read go; {hogs}")
    shell = int(launcher.stdout.readline())
    # It is one of the caller's processes, which must not be the first to ask for more.
    launcher.send_signal(signal.SIGSTOP)
    guest.kill_daemon()
    launcher.stdin.write(b"\n")
    launcher.stdin.flush()
    guest.wait_until(lambda: not guest.is_alive(shell), "the hogs to be killed")
    launcher.send_signal(signal.SIGCONT)
    assert launcher.communicate()[0] == b""
    assert count_events(caller, "oom") > 0 == count_events(caller, "oom_kill")
    assert start_from(caller, lab, "hog", "memory", "900").wait(guest.PATIENCE) == -signal.SIGKILL
    assert count_events(caller, "oom_kill") == 1


def test_a_sandbox_may_take_nearly_all_that_its_caller_leaves_and_is_ended_short_of_the_rest(caller, beneath):
    (caller.path / "memory.max").write_text(str(300 * MB))
    # Page cache gives way, so it does not count.
    launcher = beneath("sh", "-c", "cat /usr/bin/g* >/dev/null; exec hog memory 255")
    assert launcher.stdout.readline() == b"255\n"
    with pytest.raises(subprocess.TimeoutExpired):
        launcher.wait(2)
    (caller.path / "memory.max").write_text(str(275 * MB))
    assert last_words(launcher).endswith("(out-of-memory), and was ended\n")
    assert count_events(caller, "oom") == 0


def test_a_hog_is_ended_though_its_caller_keeps_asking_for_memory(lab, caller, beneath):
    (caller.path / "memory.max").write_text(str(80 * MB))
    busy = start_from(caller, lab, "sh", "-c", "while hog memory 2 </dev/null >/dev/null; do :; done")
    for _ in range(8):
        assert last_words(beneath("hog", "memory", "900")).endswith("(out-of-memory), and was ended\n")
    assert busy.poll() is None and count_events(caller, "oom_kill") == 0


def test_the_reserve_gives_way_to_the_caller_and_goes_with_the_sandbox(lab, caller, beneath):
    high = caller.path / "memory.high"
    (caller.path / "memory.max").write_text(str(400 * MB))
    small = beneath("sh", "-c", "echo; exec cat")
    small.stdout.readline()
    assert int(high.read_text()) == 380 * MB
    assert start_from(caller, lab, "hog", "memory", "385").stdout.readline() == b"385\n"
    guest.wait_until(lambda: int(high.read_text()) > 390 * MB, "the reserve to shrink")
    guest.kill_daemon()
    guest.start_daemon()
    assert small.communicate()[0] == b"" and small.returncode == 0
    guest.wait_until(lambda: high.read_text() == "max\n", "the reserve to go")


def test_a_managers_own_memory_high_is_left_alone(caller, beneath):
    for name, megabytes in (("memory.max", 400), ("memory.high", 390)):
        (caller.path / name).write_text(str(megabytes * MB))
    assert beneath("true").wait() == 0
    assert int((caller.path / "memory.high").read_text()) == 390 * MB


@pytest.fixture
def swap(lab):
    backing = lab.write(lab.top / "swap", "")
    device = guest.shell(f"truncate -s 128M {backing} && losetup --find --show {backing}").strip()
    guest.shell(f"mkswap {device} && swapon {device}")
    yield
    guest.shell(f"swapoff {device} && losetup --detach {device}")


@pytest.mark.parametrize("swap_mb, is_ended", [(100, False), (10, True)])
def test_the_swap_that_its_caller_may_use_counts_as_left(caller, swap, beneath, swap_mb, is_ended):
    (caller.path / "memory.max").write_text(str(64 * MB))
    (caller.path / "memory.swap.max").write_text(str(swap_mb * MB))
    launcher = beneath("sh", "-c", "sleep 1 | hog memory 90")
    output, errors = launcher.communicate(timeout=guest.PATIENCE)
    assert (output, b"(out-of-memory)" in errors) == (b"" if is_ended else b"90\n", is_ended)
    assert count_events(caller, "oom_kill") == 0


def test_scratch_space_is_full_before_the_callers_memory_is(lab, caller, beneath):
    (caller.path / "memory.max").write_text(str(200 * MB))
    larger = start_from(caller, lab, "hog", "memory", "130")
    assert larger.stdout.readline() == b"130\n"
    words = last_words(beneath("sh", "-c", "cat /dev/zero >/tmp/big; exec cat"))
    assert words.endswith("(baseline:limits.scratchMB), and was ended\n")
    assert larger.poll() is None and count_events(caller, "oom") == 0
