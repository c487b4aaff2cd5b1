"""What a folder holds, in a form that two runs of one job agree on."""

import difflib
import fnmatch
import hashlib
import os
import re
import subprocess
from pathlib import Path

ALL = rb"(?s).+"
# The patterns below are matched against "/" and a relative path. Of these files, a part is not compared.
VARYING = {
    # Times and inode numbers.
    "*/node_modules/.modules.yaml": rb"prunedAt.*",
    "*/node_modules/.pnpm-workspace-state*": ALL,
    "/gradle/.gradle/*": ALL,
    "*/__pycache__/*": ALL,
    # Cargo puts the path of each crate's source, which is in the cache, into all that it builds.
    "/target/*": ALL,
}
# These have a process's id in their names.
UNCOMPARED = ["*/node_modules/.pnpm-task-run-state*"]


def read(path, name):
    if fnmatch.fnmatch(name, "*/.git/*index"):
        variables = {"GIT_INDEX_FILE": str(path), "GIT_DIR": str(path.parent)}
        return subprocess.check_output(["/usr/bin/git", "ls-files", "--stage"], env=variables, cwd="/")
    content = path.read_bytes()
    for pattern, varying in VARYING.items():
        if fnmatch.fnmatch(name, pattern):
            content = re.sub(varying, b"", content)
    return content


def describe(path, name):
    mode = f"{path.lstat().st_mode:o}"
    if path.is_symlink():
        return mode, os.readlink(path)
    if not path.is_file():
        return (mode,)
    content = read(path, name)
    return mode, hashlib.sha256(content).hexdigest() if b"\0" in content else content.decode("latin-1")


def snapshot(top, without=()):
    """Maps each path beneath `top` to its type, mode and content."""
    skipped = re.compile("|".join(map(fnmatch.translate, (*UNCOMPARED, *without))))
    found, folders = {}, [top]
    while folders:
        for entry in os.scandir(folders.pop()):
            name = entry.path.removeprefix(str(top))
            if skipped.match(name):
                continue
            found[name] = describe(Path(entry.path), name)
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
    return found


def lines(description):
    return [f"{line}\n" for part in description for line in part.splitlines()]


def differences(one, other):
    """A unified diff, which is empty if they are equal."""
    report = []
    for name in sorted(one.keys() | other.keys()):
        if one.get(name) != other.get(name):
            diff = difflib.unified_diff(lines(one.get(name, ())), lines(other.get(name, ())), n=0)
            report += [f"{name}\n", *list(diff)[2:20]]
    return "".join(report)
