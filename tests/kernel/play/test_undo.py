"""`run --checkpoint` and `undo` in a real sandbox. tests/cli/test_undo.py has all that needs none."""

import os
import pwd
import re
import shutil
from pathlib import Path

import guest
from dry_runs import tree

REPOSITORY = """
    git init -q --template=; mkdir src empty; echo one >src/a; ln -s src/a link; git add .
    git -c user.name=A -c user.email=a@example.com commit -qm first; echo two >>src/a; echo notes >notes
"""


def test_rm_rf_is_undone_and_no_sandbox_reaches_the_checkpoint(lab):
    # A checkpoint links to an object of this size, and does not copy it.
    large = ".git/objects/pack/large"
    lab.prepare(REPOSITORY + f"truncate -s 8M {large}; chmod 444 {large}")
    before = tree(lab.ws)
    edit = f"chmod u+w {large} && echo more >>{large}"
    done = lab.sh(f"{edit}; rm -rf .[!.]* * $PWD", flags=["--checkpoint"])
    assert done.denials(rule="filesystem.hardLink") and not lab.ws.exists()
    [run] = re.findall(r"`picket undo (\w+)`", done.stderr)
    assert run == done.events()[0]["sandbox"]

    lab.mkdir(lab.ws).chmod(0o755)
    store = lab.home / ".local/state/picket/checkpoints"
    policy = {"filesystem": {"allowedWritePaths": [str(lab.home)]}}
    [listing] = store.glob("*/before")
    attempts = f"cat {listing}; rm -rf {store}; picket changes {run} --diff; picket undo {run} --yes"
    inside = lab.run("sh", "-c", attempts, policy=policy, flags=["--checkpoint"])
    assert (
        inside.stdout == ""
        and inside.denials(rule="self-protection")
        and "takes that back" not in inside.stderr
    )
    assert inside.stderr.count("inside a sandbox") == 2
    lab.unconfined("cp", listing, lab.out, check=True)
    assert "-notes\n" in lab.picket("changes", run, "--diff", check=True).stdout

    lab.picket("undo", run, "--yes", check=True)
    assert tree(lab.ws) == before
    lab.prepare(f"git fsck; {edit}")


def test_an_agent_gets_a_checkpoint_unless_it_is_turned_off(lab):
    agent = lab.write(lab.out / "claude", "#!/bin/sh\necho more >>notes\n", mode=0o755)
    for argv, options, has_one in [
        ([agent], {}, True),
        ([agent], {"flags": ["--no-checkpoint"]}, False),
        (["sh", "-c", "echo more >>notes"], {"policy": {"profiles": ["claude"]}}, True),
        (["sh", "-c", "echo more >>notes"], {}, False),
    ]:
        done = lab.run(*argv, **options)
        assert (done.returncode, "`picket undo " in done.stderr) == (0, has_one), done.stderr


def test_root_keeps_and_restores_with_the_rights_of_the_user_that_it_names(lab):
    lab.prepare("echo text >file")
    home = Path(pwd.getpwuid(lab.uid).pw_dir)
    lab.mkdir(home)
    shutil.rmtree(home / ".local", ignore_errors=True)
    before = tree(lab.ws)
    as_root = f"cd {lab.ws}; picket run --user {lab.user} --checkpoint -- rm file 2>&1"
    [undo] = re.findall(r"`(picket undo .*?)`", guest.shell(as_root))
    guest.shell(f"{undo} --yes")
    assert tree(lab.ws) == before
    assert {path.lstat().st_uid for path in (home / ".local/state/picket/checkpoints").rglob("*")} == {
        lab.uid
    }
    # This sandbox has another HOME.
    listing = next(home.glob(".local/state/picket/checkpoints/*/before"))
    sandbox = lab.sandbox(flags=["--write", home])
    assert (sandbox.read(listing), lab.outside().read(listing)) == ("EPERM", "OK")
    assert sandbox.call("rename", home / ".local", home / "moved") == "EXDEV"
    assert sandbox.write(home / "notes") == "OK"
    lab.write("closed").chmod(0o600)
    os.chown(lab.ws / "closed", 0, 0)
    assert "closed: Permission denied; add --no-checkpoint" in guest.shell(f"{as_root} || true")
    assert (lab.ws / "file").exists()
