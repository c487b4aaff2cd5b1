"""An ordinary user's files, with picket and the guests' kernels where that user can reach them."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("BUILD", "build")
# Root's tests drop to this user, since `--vm` must need no privileges.
UID = os.getuid() or 65534
AS_USER = {} if os.getuid() else {"user": UID, "group": UID, "extra_groups": []}
PATIENCE = 600
# On arm64, one kernel stands for all.
KERNELS = {name: "6.12-arm64" if os.uname().machine == "aarch64" else name for name in ("6.1", "6.12", "7.3")}


class Account:
    def __init__(self, tools, top):
        self.tools, self.top, self.uid = tools, top, UID
        self.ws, self.out, self.home = (self.own(top / name, Path.mkdir) for name in ("ws", "out", "home"))
        self.env = {"PATH": f"{tools}/bin:/usr/bin:/usr/sbin", "HOME": str(self.home), "TERM": "xterm"}
        self.events_file, self.processes = top / "events.jsonl", []

    def own(self, path, make):
        make(path)
        os.chown(path, UID, -1)
        return path

    def write(self, path, text="text\n"):
        return self.own(self.ws / path, lambda path: path.write_text(text))

    def in_vm(self, series, policy, *flags):
        """The words that go before a command."""
        file = self.write(self.top / "policy.json", json.dumps(policy, default=str))
        return ["picket", "run", "--vm", "--vm-kernel", self.tools / series, "--policy", file, *flags, "--"]

    def start(self, *argv, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.ws, "env": self.env | (env or {}), "text": True, **pipes, **AS_USER, **options}
        self.processes.append(subprocess.Popen([str(word) for word in argv], **options))
        return self.processes[-1]

    def run(self, *argv, input="", status=0, **options):
        process = self.start(*argv, **options)
        stdout, stderr = process.communicate(input, timeout=PATIENCE)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(argv, status, stdout, stderr)

    def events(self, file=None):
        return [json.loads(line) for line in (file or self.events_file).read_text().splitlines()]


@pytest.fixture(scope="session")
def tools():
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder).resolve()
        shutil.copytree(BUILD / "bin", top / "bin")
        for series, name in KERNELS.items():
            fetched = subprocess.check_output([TOP / "tests/guest/fetch-test-kernel", name], text=True)
            shutil.copytree(fetched.splitlines()[0], top / series)
        subprocess.run(["chmod", "-R", "a+rX", top], check=True)
        yield top


@pytest.fixture
def account(tools):
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, UID, -1)
        made = Account(tools, Path(folder).resolve())
        yield made
        for process in made.processes:
            process.kill()
            process.wait()
