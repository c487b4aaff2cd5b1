"""Each job does the same under picket as without it, from the same state and at the same paths."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import guest
import home
import layout
import pytest
import trees
from jobs import JOBS
from lab import Run
from places import ADDRESS, HOME, REPOSITORY, fixture
from server import serving
from toolchains import TOOLCHAINS, fetched

# A JVM under emulation, on a busy host, needs more than the other tests' patience.
PATIENCE = 1800


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


class Machine:
    """Alice's home with one job's tools in it. Each copy of that home is mounted in turn at the same path."""

    def __init__(self, lab, job):
        self.lab, self.job = lab, job
        toolchains = [TOOLCHAINS[name]() for name in job.tools]
        self.mounts = {place: fetched(source) for tool in toolchains for place, source in tool.mounts.items()}
        path = [str(HOME / folder) for tool in toolchains for folder in tool.path]
        lab.env |= {**home.VARIABLES, "PATH": ":".join([*path, guest.SEARCH_PATH])}
        guest.shell(f"tar -xf {fixture()}/home.tar -C {lab.home}")
        for tool in toolchains:
            lab.env |= tool.variables
            layout.write(lab.home, tool.files, tool.links)
        for place, source in self.mounts.items():
            (lab.home / place).parent.mkdir(parents=True, exist_ok=True)
            (Path.mkdir if source.is_dir() else Path.touch)(lab.home / place)
        guest.shell(f"chown -hR alice: {lab.home}")

    @contextlib.contextmanager
    def living_in(self, copy):
        binds = "".join(f"mount --bind {source} {HOME / place};" for place, source in self.mounts.items())
        try:
            guest.shell(f"mount --bind {copy} {HOME}; {binds}")
            yield
        finally:
            guest.shell(f"umount --lazy {HOME}")

    def run(self, script, launcher=()):
        # A daemon that a tool leaves behind would hold a pipe open.
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            os.fchown(output.fileno(), self.lab.uid, self.lab.uid)
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = self.lab.start(
                *launcher, "sh", "-ec", script, cwd=REPOSITORY / self.job.start, **streams
            )
            process.wait(PATIENCE)
            output.seek(0)
            return subprocess.CompletedProcess(script, process.returncode, output.read(), "")

    def run_confined(self):
        events = self.lab.top / "events.jsonl"
        policy = {"network": {"allow": [ADDRESS]}} if self.job.online else None
        return Run(self.run(self.job.script, self.lab.run_words(policy, ("--events", events))), events)

    def run_step(self, script):
        if script:
            done = self.run(script)
            assert done.returncode == 0, done.stdout

    def end_daemons(self):
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if process.stat().st_uid == self.lab.uid:
                    os.kill(int(process.name), signal.SIGKILL)


def repository_in(copy):
    return trees.snapshot(copy / REPOSITORY.relative_to(HOME))


def rest_of(copy):
    """Without picket's own files, the log of a daemon outside, or directories, which picket may mount on."""
    found = trees.snapshot(copy, ["/src/shop", "/remotes", "*/picket", "/.gradle/daemon"])
    return {name: description for name, description in found.items() if len(description) > 1}


def assert_done(job, done):
    assert done.returncode == job.status and job.prints in done.stdout, done.stdout


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_job(lab, server, job, request):
    machine, confined, unconfined = Machine(lab, job), lab.home, lab.top / "copy"
    request.addfinalizer(machine.end_daemons)
    with machine.living_in(confined):
        machine.run_step(job.before)
        guest.shell(f"cp -a {confined} {unconfined}")
        server.credentials.clear()
        rest = rest_of(confined)
        run = machine.run_confined()
        denials = "".join(f"{event['op']} {event.get('target')}\n" for event in run.denials())
        # A run that fails names the variables that it went without.
        shown = run.stdout.replace("picket: removed from the environment", "") if job.status else run.stdout
        assert not denials and "picket:" not in shown, denials + run.stdout
        assert_done(job, run)
        assert not server.credentials
        changed = trees.differences(rest, rest_of(confined))
        assert not changed, f"the sandbox changed the home:\n{changed}"
        machine.run_step(job.after)
    machine.end_daemons()
    with machine.living_in(unconfined):
        assert_done(job, machine.run(job.script))
        machine.run_step(job.after)
    different = trees.differences(repository_in(confined), repository_in(unconfined))
    assert not different, f"with picket, and then without:\n{different}"
