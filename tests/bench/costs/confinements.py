"""The ways to confine a command, each as near to the reference policy as it can say."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from place import TOP

REFERENCE = TOP / "policy/examples/reference.json"
LIVE_SEGMENT = "/var/lib/picket/log/events.jsonl"


class Unconfined:
    name = "none"

    def __init__(self, place):
        self.place = place

    def words(self):
        return []

    def compression_owed(self):
        return 0

    def close(self):
        pass


class Landlock(Unconfined):
    name = "landlock"

    def words(self):
        place = self.place
        rules = [("read", folder) for folder in ("/usr", "/etc", "/proc", "/sys", place.bin)]
        rules += [("write", "/dev"), ("write", place.workspace), ("port", place.port)]
        return ["landlock", *(word for rule in rules for word in rule), "--"]


class AppArmor(Unconfined):
    name = "apparmor"

    def __init__(self, place):
        super().__init__(place)
        if not Path("/sys/kernel/security/apparmor").is_dir():
            raise RuntimeError("this kernel has no AppArmor")
        self.label = f"picket-bench-{os.getpid()}"
        self.profile = f"""
            profile {self.label} flags=(attach_disconnected) {{
                /{{usr,etc,proc,sys}}/{{,**}} rmix,
                "{place.bin}/**" rmix,
                /dev/** rw,
                "{place.workspace}/{{,**}}" rwlkm,
                deny /**/.{{ssh,env}}{{,/**}} rw,
                deny /usr/bin/{{curl,wget,ssh,scp}} x,
                network, signal, unix,
            }}""".encode()
        self.parse("--replace")

    def parse(self, action):
        self.place.run("apparmor_parser", "--skip-cache", action, input=self.profile, as_root=True)

    def words(self):
        return ["aa-exec", "--profile", self.label, "--"]

    def close(self):
        self.parse("--remove")


class Bubblewrap(Unconfined):
    name = "bubblewrap"

    def words(self):
        words = "bwrap --unshare-all --die-with-parent --proc /proc --dev /dev --tmpfs /tmp".split()
        for name in ("bin", "lib", "lib64"):
            words += ["--symlink", f"usr/{name}", f"/{name}"]
        for folder in ("/usr", "/etc", self.place.bin):
            words += ["--ro-bind", folder, folder]
        return [*words, "--bind", self.place.workspace, self.place.workspace, "--"]


class Picket(Unconfined):
    name = "picket"

    def __init__(self, place):
        super().__init__(place)
        self.policy = place.top / "policy.json"
        self.extend_policy()
        # Root's first run starts the daemon.
        place.run(*self.words(), "true", as_root=True)

    def extend_policy(self, **sections):
        """The reference policy, with entries added to its lists."""
        policy = json.loads(REFERENCE.read_text().replace("/task", str(self.place.top)))
        for section, lists in sections.items():
            for key, entries in lists.items():
                policy[section].setdefault(key, []).extend(entries)
        self.policy.write_text(json.dumps(policy))

    def start_segment(self):
        """So that no row pays for compressing an earlier one's records."""
        if self.place.is_guest:
            os.unlink(LIVE_SEGMENT)
            self.place.start([*self.words(), "true"], stderr=subprocess.DEVNULL).wait()

    def compression_owed(self):
        """What the daemon will spend on the live segment's records, once that is closed."""
        if not self.place.is_guest:
            return 0
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(LIVE_SEGMENT, Path(folder, "copy"))
            return int(self.place.run("archive", folder, as_root=True))

    def words(self):
        return ["picket", "run", "--policy", self.policy, "--"]


# picket comes last: once its programs are attached, every process pays a little for them.
CONFINEMENTS = {each.name: each for each in (Unconfined, Landlock, AppArmor, Bubblewrap, Picket)}
