"""A live `workload` under one confinement, which has shown that it is confined."""

import errno
import subprocess
import tempfile
from pathlib import Path


class Session:
    def __init__(self, place, confinement=None, cwd=None):
        self.place, self.errors = place, tempfile.TemporaryFile("w+")
        words = confinement.words() if confinement else []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.errors, "bufsize": 0}
        env = {**place.env, "TMPDIR": str(place.workspace)}
        self.process = place.start(
            [*words, "workload", place.secret], cwd=cwd or place.workspace, env=env, **pipes
        )
        self.pid, error = map(int, self.answer().split())
        # bubblewrap hides what the others refuse.
        if error not in ((errno.EACCES, errno.ENOENT) if words else (0,)):
            raise RuntimeError(f"reading a file outside the workspace gave errno {error} under {words}")

    def __enter__(self):
        return self

    def __exit__(self, failure, *details):
        if failure:
            self.process.kill()
        else:
            self.close()

    def fail(self):
        self.process.wait()
        self.errors.seek(0)
        raise RuntimeError(self.errors.read()[-2000:].strip())

    def answer(self):
        return self.process.stdout.read(64) or self.fail()

    def order(self, name, count, *words):
        """Returns what one of `count` rounds took by the workload's own clock."""
        self.process.stdin.write("\t".join(map(str, (name, count, *words))).encode() + b"\n")
        return int(self.answer()) / max(count, 1)

    def sandbox(self):
        return Path(f"/proc/{self.pid}/cgroup").read_text().strip().rpartition("/")[2]

    def close(self):
        self.process.stdin.close()
        if self.process.wait():
            self.fail()
