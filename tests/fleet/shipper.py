"""A simulated host that logs on command, with the daemon's own writer, and runs the real forwarder."""

import json
import subprocess

from nats import BUILD, wait_for


class Scribe:
    """Talks to tests/fleet/scribe.c in `self.process`. Each call returns the log's last sequence number."""

    last = 0

    def send(self, command):
        self.process.stdin.write(f"{command}\n".encode())
        self.process.stdin.flush()

    def receive(self):
        self.last = int(self.process.stdout.readline())
        return self.last

    def tell(self, command):
        self.send(command)
        return self.receive()

    def add(self, sandbox, type, op, count=1, **fields):
        members = {"type": type, "op": op} | {key.rstrip("_"): value for key, value in fields.items()}
        return self.tell(f"add {sandbox} {count} {json.dumps(members, separators=(',', ':'))[1:-1]}")

    def begin(self, sandbox, **fields):
        return self.add(sandbox, "sandbox", "start", **fields)

    def end(self, sandbox):
        return self.add(sandbox, "sandbox", "end", reason="exited")

    def deny(self, sandbox, records):
        return self.tell(f"deny {sandbox} {records}")

    def read(self, sandbox, records):
        return self.tell(f"read {sandbox} {records}")


class Shipper(Scribe):
    def __init__(self, fleet, name, credentials=None):
        self.name, self.credentials = name, credentials or fleet.credentials(name)
        self.folder = fleet.top / f"shipper-{name}"
        self.folder.mkdir(exist_ok=True)
        self.output = self.folder / "output.txt"
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        (self.folder / "state.json").write_text("{}")
        with self.output.open("ab") as output:
            argv = [BUILD / "tests/fleet/shipper", self.credentials, self.folder]
            self.process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output
            )

    def kill(self):
        with self.process:
            self.process.kill()

    def state(self):
        assert self.process.poll() is None, self.output.read_text()
        return json.loads((self.folder / "state.json").read_text())

    def await_shipped(self, through=None):
        wait_for(lambda: self.state().get("shipped", 0) >= (through or self.last), f"{self.name} to catch up")

    def await_problem(self, words=""):
        return wait_for(lambda: words in (text := self.state().get("problem", "")) and text, f"'{words}'")

    def await_saved(self):
        cursor = self.folder / "cursor"
        wait_for(
            lambda: cursor.exists() and json.loads(cursor.read_text())["after"] == self.last, "the cursor"
        )
