"""A fleet's real servers on loopback, made by `picket fleet init` and run with the files that it writes."""

import json
import os
import random
import socket
import subprocess
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("BUILD", "build")
PICKET = BUILD / "bin/picket"
NATS_SERVER = "/usr/sbin/nats-server"
DIES_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
ROUTE_PORT_OFFSET = 2000
# No test depends on how long anything takes below this.
PATIENCE = 120


def wait_for(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_ports(count):
    """From below the range that the kernel hands out, so that none is taken while its server is down."""
    candidates = random.SystemRandom().sample(range(20000, 20000 + ROUTE_PORT_OFFSET), 100)
    return [port for port in candidates if is_free(port) and is_free(port + ROUTE_PORT_OFFSET)][:count]


class Server:
    def __init__(self, folder, port):
        self.folder, self.port, self.process = folder, port, None
        self.output = folder / "output.txt"

    def said(self, text):
        return text in self.output.read_text(errors="replace")

    def start(self):
        with self.output.open("wb") as output:
            self.process = subprocess.Popen(
                [*DIES_WITH_PARENT, NATS_SERVER, "-c", "nats-server.conf"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        wait_for(lambda: self.said("Server is ready") or self.process.poll() is not None, "the server")
        assert self.process.poll() is None, self.output.read_text()

    def restart(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
        self.start()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


class Fleet:
    """As a context, it is started and set up. `top` is a directory for it alone, and picket's HOME."""

    def __init__(self, top, hosts=(), nodes=1, aliases=(), max_gib=1):
        self.top, self.directory, self.max_gib = Path(top), Path(top) / "fleet", max_gib
        self.top.mkdir(parents=True, exist_ok=True)
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(top), "PICKET_FLEET": str(self.credentials("admin"))}
        ports = free_ports(nodes)
        self.servers = [Server(self.directory / f"server-{n}", port) for n, port in enumerate(ports, 1)]
        flags = [f"--server=127.0.0.1:{port}" for port in ports] + [f"--alias={name}" for name in aliases]
        self.picket("fleet", "init", self.directory, *flags)
        if hosts:
            self.enroll(*hosts)

    def __enter__(self):
        try:
            for server in self.servers:
                server.start()
            if len(self.servers) > 1:
                wait_for(
                    lambda: any(server.said("new metadata leader") for server in self.servers), "a leader"
                )
            self.picket("fleet", "setup", f"--max-gib={self.max_gib}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for server in self.servers:
            server.kill()

    def credentials(self, name):
        return self.directory / "credentials" / f"{name}.json"

    def picket(self, *words, status=0, env=None, **options):
        """As the administrator. It has to exit with `status`, unless that is None."""
        usual = {
            "cwd": self.top,
            "capture_output": True,
            "encoding": "utf-8",
            "input": "",
            "timeout": PATIENCE,
        }
        done = subprocess.run([PICKET, *words], env=self.env | (env or {}), **usual | options)
        assert status in (None, done.returncode), f"{words}\n{done.stdout[-2000:]}{done.stderr}"
        return done

    def json(self, *words, **options):
        return json.loads(self.picket(*words, "--json", **options).stdout)

    def events(self, *words):
        return [json.loads(line) for line in self.picket("events", "--fleet", *words).stdout.split("\n")[:-1]]

    def enroll(self, *words):
        self.picket("fleet", "enroll", self.directory, *words)
        self.restart()

    def revoke(self, *names):
        self.picket("fleet", "revoke", self.directory, *names)
        self.restart()

    def restart(self):
        for server in self.servers:
            if server.process:
                server.restart()
