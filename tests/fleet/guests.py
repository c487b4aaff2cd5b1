"""A real host: a guest that is linked to nothing but the fleet's server, and runs puppet.py."""

import contextlib
import itertools
import json
import subprocess

from nats import BUILD, TOP

SERVER_IN_GUEST = "10.0.2.100"


class Guest:
    def __init__(self, admin, name, series):
        self.name, self.folder, self.numbers = name, admin.fleet.top / name, itertools.count()
        self.folder.mkdir()
        port = admin.fleet.servers[0].port
        credentials = json.loads(admin.fleet.credentials(name).read_text())
        admin.file(credentials | {"servers": [f"{SERVER_IN_GUEST}:{port}"]}, self.folder / "fleet.json")
        admin.file(
            {"fleet": {"labels": {"kernel": series}, "heartbeatSeconds": 2}},
            self.folder / "daemon.json",
        )
        (self.folder / "fleet.pub").write_text(admin.public_key.read_text())
        options = ["--kernel", series, "--link", str(port), "--read", TOP, "--write", self.folder]
        options += [] if BUILD.is_relative_to(TOP) else ["--read", BUILD]
        puppet = [
            "env",
            f"BUILD={BUILD}",
            "/usr/bin/python3",
            "-B",
            TOP / "tests/fleet/puppet.py",
            self.folder,
        ]
        self.process = subprocess.Popen([TOP / "tests/guest/picket-guest", *options, "--", *puppet])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.send("")
        self.process.wait()

    def send(self, expression):
        self.asked = next(self.numbers)
        (self.folder / "asking").write_text(expression)
        (self.folder / "asking").rename(self.folder / f"{self.asked}.question")

    def receive(self):
        file = self.folder / f"{self.asked}.answer"
        # The guest's own patience bounds this.
        while not file.exists():
            with contextlib.suppress(subprocess.TimeoutExpired):
                raise RuntimeError(f"{self.name} ended with {self.process.wait(0.02)}")
        answer = json.loads(file.read_text())
        if "error" in answer:
            raise RuntimeError(f"{self.name}: {answer['error']}")
        return answer["value"]
