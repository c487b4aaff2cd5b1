"""Another host, imitated by folders that a private mount namespace puts in place of this one's."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

from conftest import BUILD, UID

RELEASE = "6.8.0-31-generic"
# The first word names a folder. Each line of its "mounts" is a path, for which it holds a stand-in.
MOUNT = """top=$1; shift
while read -r path; do
    parent=${path%/*}
    [ -e "$path" ] || mount -t overlay -o "lowerdir=$top$parent:$parent" overlay "$parent"
    mount --bind "$top$path" "$path"
done <"$top/mounts"
exec "$@"
"""


@functools.cache
def unpacked(package):
    """A Debian package's files. It is never installed, as that would touch this host's boot settings."""
    folder = BUILD / "host-tools" / package
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            script = 'apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$0"; dpkg-deb -x ./*.deb files'
            subprocess.run(["sh", "-ec", script, package], cwd=staging, check=True)
            os.rename(f"{staging}/files", folder)
    return folder


class Imitation:
    """Its /usr/local/sbin is where picket looks first for a tool."""

    def __init__(self, account, *folders):
        self.account, self.top, self.mounts = account, account.top / "host", []
        for folder in ("/boot", "/usr/local", *folders):
            self.path(folder).mkdir(parents=True)
            self.mounts.append(folder)
        self.write("/proc/sys/kernel/osrelease", RELEASE + "\n")

    def path(self, path):
        return self.top / str(path).lstrip("/")

    def write(self, path, contents, mode=0o644):
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        file.chmod(mode)
        if path.startswith("/proc/") and path not in self.mounts and os.path.exists(path):
            self.mounts.append(path)
        return file

    def read(self, path):
        return self.path(path).read_bytes().decode()

    def tool(self, name, script):
        return self.write(f"/usr/local/sbin/{name}", f"#!/bin/sh\n{script}\n", 0o755)

    def enter(self, as_root):
        """The words that go before a command. Its root is only the account, and cannot harm this host."""
        self.write("/mounts", "".join(path + "\n" for path in self.mounts))
        for path in (self.top, *self.top.rglob("*")):
            os.chown(path, UID, -1, follow_symlinks=False)
        user = ["--map-root-user"] if as_root else ["--map-current-user", "--keep-caps"]
        drop = [] if as_root else ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
        # A test run that was started in the background ignores SIGINT, which a user's shell does not.
        unshare = ["env", "--default-signal=INT", "unshare", *user, "--mount", "--net"]
        return [*unshare, "sh", "-ec", MOUNT, "-", self.top, *drop]

    def run(self, *argv, as_root=False, **options):
        return self.account.run(*self.enter(as_root), *argv, **options)

    def files(self, *folders):
        """What these hold, to compare."""
        found = (path for folder in folders for path in self.path(folder).rglob("*") if path.is_file())
        return {Path(path): (path.read_bytes(), path.stat().st_mode) for path in found}
