"""What the tests of dry runs share."""

import json
import os
import re
import stat

import guest

DRY = ["--dry-run"]


def tree(top, times=False):
    """Everything beneath a directory, but for picket's own state, by relative path."""
    found = {}
    for directory, directories, files in os.walk(top):
        directories[:] = [name for name in directories if name != "picket"]
        for path in [directory, *(os.path.join(directory, name) for name in directories + files)]:
            status = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read()
            moments = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns) if times else ()
            found[os.path.relpath(path, top)] = (oct(status.st_mode), status.st_uid, content, *moments)
    return found


def id_of(run):
    found = re.search(r"^picket: dry run (\w+): ", run.stderr, re.MULTILINE)
    assert found, run.stderr
    return found[1]


def dry_run(lab, script, flags=(), **options):
    """Runs a script that has to succeed with nothing denied, and returns the sandbox's id."""
    run = lab.sh(script, flags=[*DRY, *flags], **options)
    assert (run.returncode, run.denials()) == (0, []), run.stderr
    return id_of(run)


def shown(lab, *words, **options):
    return json.loads(lab.picket("changes", *words, "--json", check=True, **options).stdout)


def changes(lab, name, top=None, **options):
    listed = shown(lab, name, **options)["changes"]
    return {os.path.relpath(change["path"], top or lab.ws): change["change"] for change in listed}


def kept(lab):
    return list((lab.home / ".local/state/picket/dry-runs").iterdir())


def keep_layers_on_disk(lab, home):
    """Before Linux 6.6, tmpfs can hold a workspace but not its layers."""
    link = lab.mkdir(home / ".local/state") / "picket"
    guest.shell(f"rm -rf {link}")
    link.symlink_to(lab.mkdir(f"/lab/state-of-{lab.top.name}"))
