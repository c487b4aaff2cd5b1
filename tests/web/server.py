"""Runs picket, and talks to the server that it starts."""

import http.client
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

TOP = Path(__file__).resolve().parents[2]
PICKET = TOP / os.environ.get("BUILD", "build") / "bin/picket"
# No test depends on how long anything takes below this.
PATIENCE = 120


def picket(*words, **options):
    return subprocess.run([PICKET, *words], capture_output=True, timeout=PATIENCE, **options)


class Server:
    """A `picket dashboard` or `picket metrics --listen` that has been started with a pipe for its output."""

    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().decode().strip()
        assert self.address, process.stderr.read()
        parts = urlsplit(self.address)
        self.port, [self.token] = parts.port, parse_qs(parts.query).get("token", [None])

    def helper_pid(self):
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def helper_status(self):
        lines = Path(f"/proc/{self.helper_pid()}/status").read_text().splitlines()
        return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}

    def request(self, path, method="GET", host="127.0.0.1"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.putrequest(method, path, skip_host=True)
        if host is not None:
            connection.putheader("Host", host)
        connection.putheader("Connection", "close")
        connection.endheaders()
        return connection.getresponse()

    def stream(self, **filter_):
        """`class_` stands for "class"."""
        query = {key.rstrip("_"): value for key, value in filter_.items()}
        return self.request(f"/view?{urlencode({'token': self.token, **query})}")

    def view(self, condition=lambda view: view["status"].get("state", "reading") != "reading", **filter_):
        """The first view that meets the condition."""
        with self.stream(**filter_) as stream:
            return next_view(stream, condition)


def next_view(stream, condition):
    for line in stream:
        if line.startswith(b"data: ") and condition(view := json.loads(line[6:].decode())):
            return view
    raise AssertionError("the stream ended")
