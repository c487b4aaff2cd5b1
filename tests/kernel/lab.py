"""One test's files and processes: a workspace, a folder outside it, a home, and picket run by one user."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import guest
from actor import Actor

numbers = itertools.count()


def parse_events(text):
    return [json.loads(line) for line in text.split("\n") if line]


def select(events, **fields):
    """The events that have all these values. `class_` stands for "class"."""
    wanted = {
        key.rstrip("_"): str(value) if isinstance(value, Path) else value for key, value in fields.items()
    }
    return [event for event in events if all(event.get(key) == value for key, value in wanted.items())]


class Recorded:
    """Queries on self.events()."""

    def denials(self, **fields):
        """Those that are not quiet, unless `quiet=True` asks for those."""
        return select(self.events(), **{"verdict": "deny", "quiet": None, **fields})

    def attempts(self, **fields):
        return sum(event["count"] for event in self.denials(**fields))


class Run(Recorded):
    """A finished `picket run`."""

    def __init__(self, done, events_file):
        self.returncode, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr
        self.events_file = events_file

    def events(self):
        return parse_events(self.events_file.read_text())

    def assert_clean(self):
        assert self.returncode == 0, self.stdout + self.stderr
        assert self.denials() == []
        assert "picket:" not in self.stderr
        return self


class Sandbox(Actor, Recorded):
    """A live sandbox around an Actor."""

    def __init__(self, lab, process):
        super().__init__(process)
        self.lab = lab
        self.id = Path(f"/proc/{self.pid}/cgroup").read_text().strip().rpartition("/")[2]

    def events(self):
        return parse_events(self.lab.picket("events", self.id, check=True).stdout)


class Lab:
    def __init__(self, user, under="/lab"):
        self.user, self.uid = user, guest.USERS[user]
        self.top = Path(under) / f"lab-{next(numbers)}"
        self.ws, self.out, self.home = (self.mkdir(self.top / name) for name in ("ws", "out", "home"))
        self.env = {"PATH": guest.SEARCH_PATH, "HOME": str(self.home), "LANG": "C.UTF-8", "USER": user}
        self.processes = []

    def mkdir(self, path):
        """Makes a directory that the user owns, and its parents. A relative path starts at the workspace."""
        path = Path(path) if os.path.isabs(path) else self.ws / path
        for directory in reversed([missing for missing in (path, *path.parents) if not missing.exists()]):
            directory.mkdir()
            os.chown(directory, self.uid, self.uid)
        return path

    def write(self, path, text="text\n", mode=0o644):
        """The same for a file."""
        path = self.ws / path
        self.mkdir(path.parent)
        path.write_text(text)
        os.chown(path, self.uid, self.uid)
        path.chmod(mode)
        return path

    def policy(self, document):
        """Saves a policy outside the workspace. A Path is taken as saved already."""
        if isinstance(document, Path):
            return document
        return self.write(self.top / f"policy-{next(numbers)}.json", json.dumps(document, default=str))

    def start(self, *argv, env=None, cwd=None, **options):
        """Starts a process as the user, with pipes for its streams. It is killed when the test ends."""
        if self.uid:
            options = {"user": self.uid, "group": self.uid, "extra_groups": [], **options}
        options = {**dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), **options}
        process = subprocess.Popen(
            [os.fspath(word) for word in argv], env={**self.env, **(env or {})}, cwd=cwd or self.ws, **options
        )
        self.processes.append(process)
        return process

    def unconfined(self, *argv, check=False, input=None, **options):
        process = self.start(*argv, text=True, errors="surrogateescape", **options)
        stdout, stderr = process.communicate(input, timeout=guest.PATIENCE)
        assert process.returncode == 0 or not check, f"{argv}\n{stdout}{stderr}"
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def prepare(self, script, **options):
        """Runs a script as the user, unconfined. It has to succeed."""
        return self.unconfined("sh", "-ec", script, check=True, **options).stdout

    def picket(self, *words, **options):
        return self.unconfined("picket", *words, **options)

    def run_words(self, policy=None, flags=()):
        return ["picket", "run", *(() if policy is None else ("--policy", self.policy(policy))), *flags, "--"]

    def run(self, *argv, policy=None, flags=(), **options):
        events = self.top / f"events-{next(numbers)}.jsonl"
        done = self.unconfined(*self.run_words(policy, ("--events", events, *flags)), *argv, **options)
        return Run(done, events)

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def sandbox(self, policy=None, flags=(), **options):
        return Sandbox(self, self.start(*self.run_words(policy, flags), "attempt", **options))

    def outside(self, **options):
        """An Actor in no sandbox, to show that what was denied would have worked."""
        return Actor(self.start("attempt", **options))

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdout, process.stderr)):
                stream.close()
