"""What an action cost, with the daemon's share apart: guest instructions, or nanoseconds natively."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PID_FILE = Path("/run/picket/daemon.pid")
# Longer than the daemon's sweep, so that what it puts off is counted too.
SETTLE_SECONDS = 0.6


def daemon_cgroup():
    if not PID_FILE.exists():
        return None
    membership = Path(f"/proc/{int(PID_FILE.read_text())}/cgroup").read_text()
    return Path("/sys/fs/cgroup" + membership.partition("0::")[2].strip())


def daemon_clock(cgroup):
    """The processor time of the daemon and its helpers."""
    return int((cgroup / "cpu.stat").read_text().split()[1]) * 1000 if cgroup else 0


class Stopwatch:
    repeats = 5

    def measure(self, action):
        cgroup = daemon_cgroup()
        before, began = daemon_clock(cgroup), time.monotonic_ns()
        action()
        passed = time.monotonic_ns() - began
        time.sleep(SETTLE_SECONDS if cgroup else 0)
        return passed, daemon_clock(cgroup) - before

    measure_job = measure


class InstructionCounter:
    """The guest's clock advances by one for each instruction, but leaps while the processor is idle.

    So this reads the scheduler's sum of the time that processes and kernel threads ran, with the interrupts
    that fell on them. It waits for quiet first and last, so deferred work counts and earlier not.
    """

    repeats = 1

    def __init__(self):
        self.statistics, self.overhead = os.open("/proc/schedstat", os.O_RDONLY), 0
        # What the kernel puts off at boot is done by then. Sleep costs the host no time.
        time.sleep(60)
        self.overhead = min(self.measure(lambda: None)[0] for _ in range(3))

    def busy(self):
        return int(os.pread(self.statistics, 4096, 0).partition(b"cpu0")[2].split()[6])

    def settle(self):
        for _ in range(1000):
            before = self.busy()
            time.sleep(SETTLE_SECONDS)
            if self.busy() - before < SETTLE_SECONDS * 1e9 / 2:
                return
        raise RuntimeError("the guest does not come to rest")

    def measure(self, action):
        cgroup = daemon_cgroup()
        self.settle()
        daemon_before, before = daemon_clock(cgroup), self.busy()
        action()
        self.settle()
        total, daemon = self.busy() - before, daemon_clock(cgroup) - daemon_before
        return total - daemon - self.overhead, daemon

    def measure_job(self, action):
        """While the host answers for a file, an idle clock would leap through minutes of periodic work.

        So a process of the lowest priority takes the place of idling, and its time is taken off.
        """
        script = "kill -STOP $$; while :; do :; done"
        with subprocess.Popen(["chrt", "--idle", "0", "sh", "-c", script]) as spinner:

            def spun():
                return int(Path(f"/proc/{spinner.pid}/schedstat").read_text().split()[0])

            def beside_spinner():
                os.kill(spinner.pid, signal.SIGCONT)
                action()
                os.kill(spinner.pid, signal.SIGSTOP)

            try:
                os.waitpid(spinner.pid, os.WUNTRACED)
                before = spun()
                own, daemon = self.measure(beside_spinner)
                return own - (spun() - before), daemon
            finally:
                spinner.kill()

    def check(self, session):
        counted = min(self.measure(lambda: session.order("spin", 50, "-"))[0] for _ in range(3))
        if not 50e6 <= counted <= 55e6:
            raise RuntimeError(f"50 million instructions between sleeps were counted as {counted}")


@contextmanager
def profiled(title, is_wanted):
    """Prints where samples of the whole machine fell. In a guest there is one in 100,000 instructions."""
    if not is_wanted:
        yield
        return
    (control, orders), (answers, acknowledge) = os.pipe(), os.pipe()
    data = f"/dev/shm/picket-bench-{os.getpid()}.perf"
    record = f"perf record -q -a -B -N -e cpu-clock:I -c 100003 -D -1 -o {data}"
    record += f" --control fd:{control},{acknowledge}"
    with subprocess.Popen(record.split(), pass_fds=(control, acknowledge)) as perf:
        os.close(acknowledge)
        try:
            os.write(orders, b"enable\n")
            os.read(answers, 16)
            yield
        finally:
            perf.terminate()
    for key, most in (("dso", 60), ("sym", 100)):
        report = f"perf report -q -n --stdio -i {data} --sort comm,{key}".split()
        lines = subprocess.run(report, capture_output=True, text=True).stdout.splitlines()[:most]
        print(f"{title}, by {key}:", *(" ".join(line.split()) for line in lines), sep="\n  ", file=sys.stderr)
    os.unlink(data)
