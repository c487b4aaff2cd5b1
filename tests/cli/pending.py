"""A pending dry run as release 0.1.0 leaves it on disk, made without a kernel."""

import ctypes
import ctypes.util
import json
import os
import shutil
import stat
import struct
import subprocess

from desk import BUILD, PATIENCE, PICKET

ID = "k3f9x2m7q4"
SODIUM = ctypes.CDLL(ctypes.util.find_library("sodium"))
DIRECTORY, FILE, LINK, PIPE = stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK | 0o777, stat.S_IFIFO | 0o644


def digest(*words):
    found, packed = ctypes.c_uint64(), struct.pack(f"{len(words)}Q", *words)
    SODIUM.crypto_shorthash(ctypes.byref(found), packed, ctypes.c_ulonglong(len(packed)), bytes(16))
    return found.value & 0xFFFFFFFF | 1


def stamp(of):
    visible = digest(of.st_mode, of.st_uid, of.st_gid, of.st_size, *divmod(of.st_mtime_ns, 10**9))
    return visible << 32 | (0 if of.st_nlink > 1 else digest(*divmod(of.st_ctime_ns, 10**9)))


def build(top, tree):
    """A tree maps relative paths to (mode, content or target)."""
    for name, (mode, content) in sorted(tree.items()):
        if stat.S_ISDIR(mode):
            (top / name).mkdir()
        elif mode == LINK:
            (top / name).symlink_to(content)
        elif mode == PIPE:
            os.mkfifo(top / name)
        else:
            (top / name).write_text(content)
    for name, (mode, _) in sorted(tree.items(), reverse=True):
        if mode != LINK:
            (top / name).chmod(stat.S_IMODE(mode))


def read(top, prefix=""):
    """The tree that is there, with what is closed to its owner opened for a moment."""
    tree = {}
    for entry in os.scandir(top) if os.path.isdir(top) else ():
        mode, content = entry.stat(follow_symlinks=False).st_mode, None
        is_closed = not os.access(entry, os.R_OK) and mode != LINK
        if is_closed:
            os.chmod(entry, 0o700)
        if stat.S_ISDIR(mode):
            tree |= read(entry.path, f"{prefix}{entry.name}/")
        elif mode == LINK:
            content = os.readlink(entry)
        elif stat.S_ISREG(mode):
            with open(entry, errors="replace") as file:
                content = file.read()
        if is_closed:
            os.chmod(entry, stat.S_IMODE(mode))
        tree[prefix + entry.name] = (mode, content)
    return tree


def remove(path):
    if path.is_symlink() or not path.is_dir():
        return path.unlink(missing_ok=True)
    path.chmod(0o700)
    for entry in path.iterdir():
        remove(entry)
    path.rmdir()


class Pending:
    def __init__(self, ws, home, before, after, foreign=(), prepare=None, **record):
        """It turns the tree `before` into `after`. Only root can give the `foreign` paths away."""
        self.ws, self.home, self.state = ws, home, home / ".local/state/picket"
        self.directory = self.state / "dry-runs/AbCdEf"
        upper = self.directory / "0/upper"
        for top in (ws, home):
            remove(top)
        ws.mkdir()
        upper.mkdir(parents=True)
        shutil.copymode(ws, upper)
        self.directory.parent.chmod(0o700)
        build(ws, before)
        for name in foreign:
            os.chown(ws / name, 65534, 65534)
        if prepare:
            prepare(ws)
        statuses = sorted((str(ws / name), (ws / name).lstat()) for name in ["", *before])
        lines = (f"{of.st_mode:o} {of.st_mode:o} {stamp(of):x} 0 {path}\0" for path, of in statuses)
        (self.directory / "originals").write_text("".join(lines) + "\0")

        written = {name: it for name, it in after.items() if it != before.get(name) or stat.S_ISDIR(it[0])}
        build(upper, written)
        for name in before.keys() - after.keys():
            parent = os.path.dirname(name)
            if not parent or stat.S_ISDIR(after.get(parent, (0,))[0]):
                mode = (upper / parent).stat().st_mode
                (upper / parent).chmod(0o700)
                os.mknod(upper / name, stat.S_IFCHR, 0)  # A whiteout.
                (upper / parent).chmod(stat.S_IMODE(mode))
        layers = [{"root": str(ws), "directory": "0"}]
        usual = {"version": 1, "id": ID, "workspace": str(ws), "status": 0, "layers": layers}
        (self.directory / "record.json").write_text(json.dumps(usual | record))
        assert self.picket("changes").returncode == 0

    def picket(self, command, fault="kill", step=0, paths=()):
        argv = [BUILD / "tests/cli/fail_at", fault, str(step), PICKET, command, ID]
        argv += [self.ws / path for path in paths]
        done = subprocess.run(
            argv, env={"HOME": str(self.home)}, capture_output=True, text=True, timeout=PATIENCE, cwd="/"
        )
        done.was_hit = done.stderr.endswith("fail_at: the step came\n")
        done.said = done.stdout + done.stderr
        return done

    def exists(self):
        return (self.directory / "record.json").exists()

    def recovered(self):
        return read(f"{self.state}/recovered/{ID}{self.ws}")
