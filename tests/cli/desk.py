"""One test's files (a workspace, a folder outside it and a home), and picket run among them on this host."""

import itertools
import json
import os
import pty
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("BUILD", "build")
PICKET = BUILD / "bin/picket"
SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin"
PATIENCE = 60


def record(**fields):
    """A log record, by default of a read that was denied. `class_` stands for "class"."""
    usual = {"v": 1, "sandbox": "k3f9x2m7q4", "type": "file", "op": "read", "verdict": "deny", "count": 1}
    usual |= {"class": "SCOPE_ESCAPE", "rule": "filesystem.allowedReadPaths", "exe": "/usr/bin/cat"}
    merged = usual | {key.rstrip("_"): value for key, value in fields.items()}
    return {key: value for key, value in merged.items() if value is not None}


class Desk:
    def __init__(self, top):
        self.top, self.numbers = top, itertools.count()
        self.ws, self.out, self.home = top / "ws", top / "out", top / "home"
        for directory in (self.ws, self.out, self.home):
            directory.mkdir()
        self.env = {"PATH": SEARCH_PATH, "HOME": str(self.home), "LANG": "C.UTF-8", "TERM": "xterm"}

    def write(self, path, contents="text\n", mode=0o644):
        """Makes a file and its parents. A relative path starts at the workspace."""
        path = self.ws / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        path.chmod(mode)
        return path

    def policy(self, document):
        """Saves a policy outside the workspace: a dictionary, text or bytes. A Path is saved already."""
        if isinstance(document, Path):
            return document
        text = json.dumps(document, default=str, indent=1) if isinstance(document, dict) else document
        return self.write(self.top / f"policy-{next(self.numbers)}.json", text)

    def log(self, records):
        lines = "".join(json.dumps(each, default=str) + "\n" for each in records)
        return self.write(self.top / f"log-{next(self.numbers)}.jsonl", lines)

    def run(self, *argv, status=0, env=None, **options):
        """It has to exit with `status`, unless that is None."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        usual = {"cwd": self.ws, "encoding": "utf-8", "input": "", "timeout": PATIENCE, **pipes}
        done = subprocess.run(argv, env=self.env | (env or {}), **usual | options)
        assert status in (None, done.returncode), f"{argv}\n{done.stdout}{done.stderr}"
        return done

    def picket(self, *words, **options):
        return self.run(PICKET, *words, **options)

    def json(self, command, *words, **options):
        return json.loads(self.picket(command, "--json", *words, **options).stdout)

    def on_terminal(self, *words, **options):
        """The bytes that a terminal gets from both streams. They have to fit in its buffer."""
        master, slave = pty.openpty()
        with open(master, "rb", buffering=0) as screen:
            with open(slave, "wb") as terminal:
                self.picket(*words, stdout=terminal, stderr=terminal, **{"status": None, **options})
            shown = b""
            try:
                while chunk := screen.read(4096):
                    shown += chunk
            except OSError:  # EIO is how a terminal ends.
                pass
        return shown.replace(b"\r\n", b"\n")

    def answers(self, policy, *questions):
        """What `explain` says to each, such as ("read", path) or ("exec", "git", "push")."""
        asked = [
            {"op": op, "argv": rest} if op == "exec" else {"op": op, "target": rest[0]}
            for op, *rest in questions
        ]
        lines = "".join(json.dumps(question, default=str) + "\n" for question in asked)
        done = self.picket("explain", "--batch", "--policy", self.policy(policy), input=lines)
        return [json.loads(line) for line in done.stdout.split("\n")[:-1]]

    def assert_verdicts(self, policy, allowed=(), denied=()):
        questions = [*allowed, *denied]
        verdicts = [answer["verdict"] for answer in self.answers(policy, *questions)]
        expected = ["allow"] * len(allowed) + ["deny"] * len(denied)
        assert list(zip(questions, verdicts)) == list(zip(questions, expected))
