"""Drives a `hammer` process in a sandbox of its own, which goes on until it is told to stop."""

import json

from cgroups import listed
from lab import numbers
from pinned import LogFile


class Hammer:
    def __init__(self, lab, policy, denied, allowed):
        self.name = f"hammer-{next(numbers)}"
        self.process = lab.start(
            *lab.run_words(policy, ("--name", self.name)), "hammer", "0", denied, allowed
        )
        assert self.process.stdout.readline() == b"hammering\n", self.process.stderr.read()
        self.log = LogFile(listed(name=self.name)[0]["id"])

    def stop(self):
        """Checks that no denied open got through, no allowed one failed, and the log counts every denial."""
        stdout, stderr = self.process.communicate()
        outcome = json.loads(stdout)
        assert (self.process.returncode, outcome["deniedOpened"], outcome["allowedFailed"]) == (
            0,
            0,
            0,
        ), stderr
        assert 0 < outcome["rounds"] == self.log.attempts() + self.log.lost() == self.log.end()["denials"]
