"""What the tests of bundles share: an administrator, and hosts that are simulated by tests/fleet/host.c."""

import hashlib
import itertools
import json
import subprocess

from nats import BUILD, PATIENCE, wait_for
from wire import Client

BUNDLE_SUBJECT = "$KV.picket-policy.bundle"
PROVEN = {"provenAgoMs": 0, "sandboxes": 0, "lostDenials": 0, "lostAllowed": 0}


def place(host):
    """In percent, as docs/fleet.md defines it."""
    return int(hashlib.sha256(host.encode()).hexdigest()[:8], 16) % 10000 / 100


def blocking(*paths, **more):
    return {"filesystem": {"blockedReadPaths": list(paths)}, **more}


class Admin:
    def __init__(self, fleet):
        self.fleet, self.numbers = fleet, itertools.count()
        self.public_key = fleet.top / fleet.json("fleet", "keygen")["publicKeyFile"]

    def file(self, document, path=None):
        path = path or self.fleet.top / f"policy-{next(self.numbers)}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        return path

    def do(self, *words, **options):
        return self.fleet.json("fleet", *words, **options)

    def apply(self, document, *flags, **options):
        return self.do("apply", self.file(document), *flags, **options)

    def refused(self, *words, status=2):
        return self.fleet.picket("fleet", *words, status=status).stderr

    def hosts(self, *words):
        return {entry["host"]: entry for entry in self.do("status", *words, status=None)["hosts"]}

    def await_health(self, *names):
        report = self.do("status", *names, f"--wait={PATIENCE - 20}")
        return {entry["host"]: entry for entry in report["hosts"]}

    def await_state(self, name, state, reason=""):
        def entry():
            found = self.hosts(name)[name]
            return found["state"] == state and reason in found.get("reason", "") and found

        return wait_for(entry, f"{name} to be {state}: {reason}")

    def stored(self):
        with Client(self.fleet.credentials("admin")) as client:
            return client.request(f"$JS.API.DIRECT.GET.KV_picket-policy.{BUNDLE_SUBJECT}")[1]

    def store(self, raw):
        """As one who has the server's rights but no key."""
        with Client(self.fleet.credentials("admin")) as client:
            assert "seq" in client.store(BUNDLE_SUBJECT, raw)


class Member:
    def __init__(self, admin, name, labels=None, claims=PROVEN):
        self.name, self.folder = name, admin.fleet.top / f"host-{name}"
        self.folder.mkdir()
        self.keys, self.current = self.folder / "fleet.pub", self.folder / "state/current"
        self.keys.write_text(admin.public_key.read_text())
        self.settings = {
            "credentials": str(admin.fleet.credentials(name)),
            "trustedKeys": str(self.keys),
            "labels": labels or {},
            "heartbeatSeconds": 1,
        }
        self.claim(claims)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def claim(self, claims):
        (self.folder / "claims.new").write_text(json.dumps(claims))
        (self.folder / "claims.new").rename(self.folder / "claims.json")

    def start(self):
        (self.folder / "daemon.json").write_text(json.dumps({"fleet": self.settings}))
        self.process = subprocess.Popen([BUILD / "tests/fleet/host", self.folder], stdin=subprocess.PIPE)

    def kill(self):
        with self.process:
            self.process.kill()

    def blocks(self, file="ceiling.json"):
        """What the stored ceiling blocks, or None if there is none."""
        path = self.current / file
        return json.loads(path.read_text())["filesystem"]["blockedReadPaths"] if path.exists() else None
