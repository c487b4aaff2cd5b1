"""Where a measurement runs: its folders, its user, and the files that the workloads need."""

import ctypes
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
import tempfile
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("BUILD", TOP / "build")).resolve()
FILES, FILE_BYTES, DEPTH = 20_000, 4096, 7
PACKAGES, PACKAGE_FILES = 20, 25
GUEST_UID = 1501
IN_DELETE_SELF = 0x400
PROGRAMS = ("picket", "picketd", "picket-resolver", "picket-review", "picket-launch")
MAKEFILE = """\
library.so: $(patsubst %.c,%.o,$(wildcard base/*.c))
\tcc -shared -o $@ $^
%.o: %.c
\tcc -std=gnu11 -D_GNU_SOURCE -fPIC -I. -c -o $@ $<
"""


def imitate_systemd(top):
    """Two costs that picket would bring to a bare guest, and that a host with systemd pays already.

    A login is in a cgroup that is accounted. And systemd watches /etc/localtime, which slows every open on
    the root file system.
    """
    libc = ctypes.CDLL(None)
    if libc.inotify_add_watch(libc.inotify_init1(os.O_CLOEXEC), bytes(top), IN_DELETE_SELF) < 0:
        raise RuntimeError(f"cannot watch {top}")
    cgroup = Path("/sys/fs/cgroup")
    for name in ("user.slice", f"user-{GUEST_UID}.slice", "session-1.scope"):
        (cgroup / "cgroup.subtree_control").write_text("+memory +pids")
        cgroup /= name
        cgroup.mkdir()
    (cgroup / "cgroup.procs").write_text(str(os.getpid()))


class Place:
    """In a guest, the reference policy's folders on tmpfs, and an ordinary user. Natively, the caller's."""

    def __init__(self, is_guest):
        self.is_guest, self.as_user = is_guest, {}
        self.top = Path("/task") if is_guest else Path(tempfile.mkdtemp(prefix="picket-bench-")).resolve()
        self.bin = Path("/opt/bench") if is_guest else self.top / "cache"
        self.workspace, self.outside, home = (self.top / name for name in ("workspace", "outside", "home"))
        if is_guest:
            home = Path("/home/bench")
            self.as_user = {"user": GUEST_UID, "group": GUEST_UID, "extra_groups": []}
            with open("/etc/passwd", "a") as users:
                users.write(f"bench:x:{GUEST_UID}:{GUEST_UID}::{home}:/bin/sh\n")
            for settings in ("/etc/picket", "/etc/gitconfig"):
                subprocess.run(["rm", "-rf", settings], check=True)
        for folder in (self.bin, self.workspace, self.outside, home):
            folder.mkdir(parents=True)
            if is_guest and folder != self.bin:
                os.chown(folder, GUEST_UID, GUEST_UID)
        self.env = {"PATH": f"{self.bin}:/usr/local/bin:/usr/bin:/usr/sbin", "HOME": str(home), "LANG": "C"}
        programs = [BUILD / "bin" / name for name in PROGRAMS]
        programs += [BUILD / "tests/bench" / name for name in ("workload", "landlock", "archive")]
        for program in programs + [*filter(None, map(shutil.which, ("true", "bwrap", "aa-exec")))]:
            shutil.copy(program, self.bin)
        if is_guest:
            (self.bin / "picket-launch").chmod(0o4755)
        self.secret = self.outside / "secret"
        self.secret.touch()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    @contextmanager
    def libraries_in_memory(self):
        """In a guest, each open of one of the host's files is a message to QEMU, whose cost varies."""
        listing = subprocess.check_output(["ldd", self.bin / "workload"], text=True)
        files = ["/etc/ld.so.cache", *re.findall(r"(/\S+) \(0x", listing)] if self.is_guest else []
        for file in files:
            subprocess.run(["mount", "--bind", shutil.copy(file, "/opt"), file], check=True)
        yield
        for file in files:
            subprocess.run(["umount", "--lazy", file], check=True)

    @contextmanager
    def in_another_cgroup(self):
        """Taking turns with another cgroup has a cost, which every confinement should pay alike."""
        if not self.is_guest:
            yield
            return
        root = Path("/sys/fs/cgroup")
        own = root / Path("/proc/self/cgroup").read_text().strip().partition("::/")[2]
        (root / "elsewhere").mkdir(exist_ok=True)
        (root / "elsewhere/cgroup.procs").write_text("0")
        yield
        (own / "cgroup.procs").write_text("0")

    def close(self):
        if not self.is_guest:
            shutil.rmtree(self.top)

    def start(self, argv, as_root=False, **options):
        options = {"cwd": self.workspace, "env": self.env, **({} if as_root else self.as_user), **options}
        return subprocess.Popen([str(word) for word in argv], **options)

    def run(self, *argv, input=b"", **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(argv, **pipes, **options)
        output, errors = process.communicate(input)
        if process.returncode:
            raise RuntimeError(f"{argv[0]} failed: {(errors or output).decode(errors='replace').strip()}")
        return output

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def plant(self, name, size):
        self.run("workload", self.secret, input=f"plant\t{FILES}\t{self.workspace / name}\t{size}\n".encode())
        return self.workspace / name

    def new_deep_file(self):
        """Older names fall behind newer ones in the kernel's hash chains, which is no confinement's cost."""
        names = ["packages", "server", "src", "routes"][: max(0, DEPTH - len(self.workspace.parts))]
        file = self.workspace.joinpath(*names, "index.js")
        self.sh(f"rm -rf '{self.workspace}/packages'; mkdir -p '{file.parent}'; touch '{file}'")
        return file

    @cached_property
    def empty_files(self):
        return self.plant("empty", 0)

    @cached_property
    def sources(self):
        return self.plant("sources", FILE_BYTES)

    @cached_property
    def repository(self):
        """All files have the same text, so one object stands for them, and git has only to hash them."""
        top = self.sources
        # git reads again any file that is as new as its index.
        time.sleep(1.1)
        script = """
            git init -q
            blob=$(git hash-object -w package00/module00/part00/source00)
            find package* -type f -printf "100644 $blob\\t%p\\n" | sort | git update-index --index-info
            git update-index --refresh
            git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm sources
        """
        self.sh(script, cwd=top)
        return top

    @cached_property
    def c_project(self):
        self.sh("mkdir c; cat >c/Makefile", input=MAKEFILE.encode())
        shutil.copytree(TOP / "user/base", self.workspace / "c/base")
        self.sh(f"chown -R {self.as_user.get('user', os.getuid())} c", as_root=True)
        return self.workspace / "c"

    @cached_property
    def npm_project(self):
        self.sh("mkdir npm")
        top, names = self.workspace / "npm", [f"package{number}" for number in range(PACKAGES)]
        for name in names:
            files = {
                f"lib/part{n % 5}/file{n}.js": f"exports.f{n} = () => {n};\n" * 150
                for n in range(PACKAGE_FILES)
            }
            files["package.json"] = json.dumps({"name": name, "version": "1.0.0"})
            with tarfile.open(top / f"{name}.tgz", "w:gz", compresslevel=1) as archive:
                for path, text in files.items():
                    member = tarfile.TarInfo(f"package/{path}")
                    member.size = len(text)
                    archive.addfile(member, io.BytesIO(text.encode()))
        dependencies = {name: f"file:{name}.tgz" for name in names}
        (top / "package.json").write_text(json.dumps({"name": "app", "dependencies": dependencies}))
        return top
