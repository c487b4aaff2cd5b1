"""The measurements. Each returns figures for one confinement; `own` leaves out the daemon."""

import json
import os
import re
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from confinements import CONFINEMENTS
from meter import daemon_cgroup, profiled
from place import BUILD, FILES, PACKAGES
from policies import MIXTURE, RULES, rules_of
from session import Session

SANDBOXES, BURST = 1024, 100_000
PROGRAM_STATISTICS = Path("/proc/sys/kernel/bpf_stats_enabled")


class Rows:
    warm_programs = set()  # Shared by all confinements, as the kernel's caches are.

    def __init__(self, place, meter, confinement, profiles):
        self.place, self.meter, self.confinement = place, meter, confinement
        self.is_picket = confinement.name == "picket"
        self.is_profiled = profiles and self.is_picket
        self.profiled = partial(profiled, is_wanted=self.is_profiled)

    def session(self, **options):
        return Session(self.place, self.confinement, **options)

    def metered(self, session, name, count, *words):
        with self.profiled(name):
            own, daemon = self.meter.measure(lambda: session.order(name, count, *words))
        return {"own": own / count, "daemon": daemon / count}

    def typical(self, measure, *arguments, rounds=5):
        """The kernel's own chores now and then add a few million instructions to a measurement."""
        runs = [measure(*arguments) for _ in range(1 if self.is_profiled else rounds)]
        return {key: median(run[key] for run in runs) for key in runs[0]}

    def recorded(self, sandbox, op):
        """How many actions of one kind the log holds."""
        lines = self.place.run("picket", "events", sandbox)
        return sum(map(int, re.findall(rb'"op":"%s".*"count":(\d+)' % op.encode(), lines)))

    def repeated_open(self, session):
        file = self.place.new_deep_file()
        session.order("open", 10, file)
        with self.profiled("open"):
            return {"own": median(session.order("open", 2000, file) for _ in range(5))}

    def open(self):
        with self.session() as session:
            return self.repeated_open(session)

    def churn(self):
        return self.typical(
            lambda: {
                "own": self.open_after_renames(Path.touch, Path.unlink),
                "directory": self.open_after_renames(Path.mkdir, Path.rmdir),
            }
        )

    def open_after_renames(self, make, remove):
        """An unconfined process renames something elsewhere before every single open."""
        file, names, costs = self.place.new_deep_file(), [self.place.outside / name for name in "ab"], []
        make(names[0])
        with self.session() as session, self.place.in_another_cgroup():
            for _ in range(101):
                os.rename(*names)
                names.reverse()
                costs.append(session.order("open", 1, file))
        remove(names[0])
        return median(costs)

    def first(self):
        with self.session() as session:
            figures = self.metered(session, "first", FILES, self.place.empty_files)
            if self.is_picket:
                figures["unrecorded"] = max(0, FILES - self.recorded(session.sandbox(), "read"))
            return figures

    def outside(self):
        cgroup = Path("/sys/fs/cgroup/a/b/c/d/e")
        cgroup.mkdir(parents=True, exist_ok=True)
        with self.session(), Session(self.place) as bystander:
            (cgroup / "cgroup.procs").write_text(str(bystander.pid))
            return self.repeated_open(bystander)

    def in_hook(self, session, name, count, *words):
        """What picket's file_open runs for each open, by the kernel's own statistics."""

        def spent():
            command = "bpftool --json prog show name file_open".split()
            return json.loads(self.place.run(*command, as_root=True)).get("run_time_ns", 0)

        PROGRAM_STATISTICS.write_text("1")
        before = spent()
        session.order(name, count, *words)
        total = spent() - before
        PROGRAM_STATISTICS.write_text("0")
        return total / count

    def both_opens(self, label):
        """A whole open moves by up to 200 with the allocator's state, which would drown any growth."""
        file, files = self.place.new_deep_file(), self.place.empty_files
        with self.session() as session:
            return {
                f"open {label}": self.in_hook(session, "open", FILES, file),
                f"first {label}": self.in_hook(session, "first", FILES, files),
            }

    def rules(self):
        before = self.both_opens("before")
        # The reference policy's own entries make up the rest.
        self.confinement.extend_policy(**rules_of(MIXTURE, RULES - 20))
        return {**before, **self.both_opens("after")}

    def sandboxes(self):
        before = self.both_opens("before")
        crowd = self.place.start(
            [BUILD / "tests/crowd", self.place.outside],
            as_root=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for number in range(SANDBOXES - 1):
            (self.place.outside / str(number)).mkdir()
            os.write(crowd.stdin.fileno(), b"start %d\n" % number)
            if (answer := crowd.stdout.readline()) != b"ok\n":
                raise RuntimeError(f"sandbox {number} did not start: {answer}")
        return {**before, **self.both_opens("after")}

    def warmed(self, name, count, *words):
        with self.session() as session:
            session.order(name, count // 2, *words)
            return self.typical(self.metered, session, name, count, *words)

    def exec(self):
        with self.place.libraries_in_memory():
            bare, usual = (self.warmed(name, 200, self.place.bin / "workload") for name in ("exec", "run"))
        return {**bare, "with variables": usual["own"]}

    def connect(self):
        return self.warmed("connect", 1000, self.place.port)

    def job(self, folder, command, leftovers=(), product=None):
        """In a new sandbox, so every read is a first one. `launch` is what its start and end add."""

        def clean():
            self.place.sh(f"rm -rf {' '.join(leftovers)}", cwd=folder)

        if self.is_picket:
            self.confinement.extend_policy(commands={"allowlist": ["grep", "make", "cc"]})
            self.confinement.start_segment()
        # Otherwise whichever confinement comes first would pay for loading the job's programs.
        if command[0] not in self.warm_programs:
            clean()
            self.place.run(*command, cwd=folder)
            self.warm_programs.add(command[0])
        clean()
        sessions = []
        start = self.meter.measure(lambda: sessions.append(self.session(cwd=folder)))
        owed = self.confinement.compression_owed()
        with self.profiled("run"):
            own, daemon = self.meter.measure_job(lambda: sessions[0].order("run", 1, *command))
        daemon += self.confinement.compression_owed() - owed
        end = self.meter.measure(sessions[0].close)
        if product and not (folder / product).exists():
            raise RuntimeError(f"{command[0]} did not make {product}")
        return {"own": own, "daemon": daemon, "launch": sum(start + end)}

    def git(self):
        return self.typical(self.job, self.place.repository, ["git", "status"])

    def grep(self):
        (self.place.sources / ".needle").write_text("needle\n")
        command = ["grep", "-r", "--exclude-dir=.git", "needle", "."]
        return self.typical(self.job, self.place.sources, command)

    def build(self):
        return self.job(self.place.c_project, ["make", "-s"], ["library.so", "base/*.o"], "library.so")

    def npm(self):
        # V8's helper threads and random seeds would move the count by several percent.
        command = ["node", "--predictable", "--predictable-gc-schedule", shutil.which("npm")]
        command += "install --offline --no-audit --no-fund --no-update-notifier --cache .cache".split()
        product = f"node_modules/package{PACKAGES - 1}/lib/part0/file0.js"
        leftovers = ["node_modules", "package-lock.json", ".cache"]
        # A round takes a minute, so only the two that the target compares get more than one.
        rounds = 3 if self.confinement.name in ("none", "picket") else 1
        return self.typical(self.job, self.place.npm_project, command, leftovers, product, rounds=rounds)

    def start(self):
        self.session().close()
        with Session(self.place) as session:
            command = [*self.confinement.words(), "true"]
            session.order("run", 3, *command)
            figures = self.typical(self.metered, session, "run", 10, *command)
            if self.is_picket:
                # A new policy has to be compiled.
                self.confinement.extend_policy(commands={"allowlist": ["false"]})
                figures["compiling"] = sum(self.metered(session, "run", 1, *command).values())
            return figures

    def memory(self):
        """Resident bytes of the idle daemon and its helpers, and the maps' bytes with one sandbox."""
        pids = (daemon_cgroup() / "cgroup.procs").read_text().split()
        status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        with self.session():
            # The tables of sandboxes that have just ended stay for up to half a minute.
            for _ in range(60):
                maps = json.loads(self.place.run("bpftool", "--json", "map", "list", as_root=True))
                if sum(each.get("name") == "picket_tables" for each in maps) == 1:
                    break
                time.sleep(1)
        return {
            "resident": 1024 * sum(map(int, re.findall(r"VmRSS:\s+(\d+)", status))),
            "maps": sum(each.get("bytes_memlock", 0) for each in maps),
        }

    def burst(self):
        with self.session() as session:
            figures = self.metered(session, "refused", BURST, self.place.outside)
            return {**figures, "unrecorded": BURST - self.recorded(session.sandbox(), "create")}


EVERYONE = tuple(CONFINEMENTS)
# In the order in which they run, with the confinements that each is measured under.
ROWS = {
    "memory": ("picket",),
    **dict.fromkeys(("open", "churn", "first"), EVERYONE),
    "outside": ("none", "picket"),
    **dict.fromkeys(("exec", "connect", "start", "git", "grep", "build", "npm"), EVERYONE),
    **dict.fromkeys(("burst", "rules", "sandboxes"), ("picket",)),
}
# These would change a real host's settings, or fill its cgroups, log or quota of sandboxes.
GUEST_ONLY = {"memory", "outside", "burst", "rules", "sandboxes"}
