"""A desk on which runs get a checkpoint but no sandbox, so that they need no kernel."""

import hashlib
import os
import re
import stat

from desk import BUILD, PICKET, Desk

CHECKPOINTED = BUILD / "tests/bench/checkpointed"
# Step 0 never comes, but root loses its capabilities, so that modes bind it.
FAIL_AT = BUILD / "tests/cli/fail_at"
AS_A_USER = (FAIL_AT, "kill", "0")
STORE = ".local/state/picket/checkpoints"
LARGE = 8 << 20

REPOSITORY = """
    git init -q -b main --template=; mkdir src; echo one >src/a; echo two >src/b; echo '*.log' >.gitignore
    git add .; git commit -qm first
"""
LIVED_IN = r"""
    git branch side; git tag v1; echo stashed >>src/a; git stash -q; git gc -q
    echo staged >src/b; git add src/b; echo unstaged >>src/b; echo untracked >notes; echo KEY=1 >.env
    mkdir -p .git/hooks empty/inner closed shared; printf '#!/bin/sh\n' >.git/hooks/pre-commit
    chmod 755 .git/hooks/pre-commit; git config user.name Somebody; ln -s src/a link; ln -s /nowhere dangling
    echo odd >"$(printf 'odd\377\n\033[2J "*')"; : >src.empty; echo secret >closed/file
    chmod 600 .env; chmod 0 closed/file; chmod 500 closed; chmod 3775 shared; chmod 750 .
"""
HISTORY = (
    "git fsck --strict; git for-each-ref; git reflog --all; git stash list; git ls-files -s; git config -l"
)


def tree(top):
    """All that is there, with its modes and bytes."""
    if not os.path.lexists(top):
        return {}
    mode = os.lstat(top).st_mode
    if stat.S_ISLNK(mode):
        return {str(top): os.readlink(top)}
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        return {str(top): mode}
    is_closed = not os.access(top, os.R_OK | (os.X_OK if stat.S_ISDIR(mode) else 0))
    if is_closed:
        os.chmod(top, 0o700)
    found = {str(top): (mode, stat.S_ISREG(mode) and hashlib.sha256(top.read_bytes()).hexdigest())}
    for entry in top.iterdir() if stat.S_ISDIR(mode) else ():
        found |= tree(entry)
    if is_closed:
        os.chmod(top, stat.S_IMODE(mode))
    return found


class Workbench(Desk):
    def __init__(self, top):
        super().__init__(top)
        self.write(
            self.home / ".gitconfig", "[user]\nname=A\nemail=a@example.com\n[protocol]\nallow=always\n"
        )

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, errors="replace", **options).stdout

    def agent(self, script, **options):
        """Returns the run's id, or None if it said nothing."""
        said = self.run(*AS_A_USER, CHECKPOINTED, "sh", "-ec", script, **options).stderr
        return said and re.search(r"picket undo (\w+)", said)[1] or None

    def undo(self, *words, **options):
        return self.run(*AS_A_USER, PICKET, "undo", "--yes", *words, **options).stdout

    def changed(self, run):
        listed = self.json("changes", run, cwd="/")["changes"]
        return {os.path.relpath(item["path"], self.ws): item["change"] for item in listed}

    def checkpoints(self):
        return [path.parent for path in (self.home / STORE).glob("*/record.json")]


def id_in(said):
    return re.findall(r"`picket undo (\w+)` takes this back", said)[-1]
