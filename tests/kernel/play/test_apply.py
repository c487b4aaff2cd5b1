"""A dry run's change set: `changes`, `apply` and `discard`."""

import hashlib
import os
import random
import signal

import guest
from dry_runs import DRY, changes, dry_run, kept, shown, tree

POPULATE = """
    mkdir -p gone/sub remade/sub to-file read-only closed-to moved/sub
    for file in edited touched rewritten mode gone/sub/file remade/same remade/lost remade/sub/lost \
        to-file/file to-directory to-link read-only/file moved/sub/file; do echo text >$file; done
    ln -s edited relinked; ln -s ../out link-to-directory; chmod 555 read-only
"""
WORK = r"""
    echo more >>edited; touch touched; echo text >new; mv new rewritten; chmod 755 mode; chmod 700 closed-to
    rm -r gone remade to-file to-directory to-link link-to-directory
    mkdir remade remade/sub to-directory link-to-directory; echo text >remade/same; echo text >to-file
    echo text >link-to-directory/file; ln -s ../out to-link; ln -sf nowhere relinked; mv moved there
    chmod 755 read-only; echo more >>read-only/file; echo >read-only/new; chmod 555 read-only
    mkdir -p locked/sub; echo text >locked/sub/file; chmod 0 locked/sub/file locked/sub locked
    printf '\0\1\2' >binary; printf '\033[2J\tx\n' >"$(printf 'odd\377\n\033[2J')"; echo >brief; rm brief
"""
EXPECTED = {
    "added": "read-only/new locked locked/sub locked/sub/file binary link-to-directory/file there there/sub "
    "there/sub/file odd\\xff\n\033[2J",
    "changed": "edited mode closed-to to-file to-directory to-link relinked link-to-directory read-only/file",
    "removed": "gone gone/sub gone/sub/file remade/lost remade/sub/lost to-file/file "
    "moved moved/sub moved/sub/file",
}


def test_applying_gives_what_a_real_run_would_have(lab):
    real = lab.mkdir(lab.top / "real")
    lab.prepare(POPULATE + WORK, cwd=real)
    lab.prepare(POPULATE)
    before = tree(lab.ws, times=True)
    dry_run(lab, WORK, flags=["--name", "work"])
    assert tree(lab.ws, times=True) == before
    expected = {path: kind for kind, paths in EXPECTED.items() for path in paths.split(" ")}
    assert changes(lab, "work") == expected
    [edited] = (item for item in shown(lab, "work", "--diff")["changes"] if item["path"].endswith("/edited"))
    assert edited["after"] == {
        "type": "file",
        "mode": "0644",
        "sha256": hashlib.sha256(b"text\nmore\n").hexdigest(),
    }
    assert edited["diff"] == "--- a/edited\n+++ b/edited\n@@ -1 +1,2 @@\n text\n+more\n"
    diff = lab.picket("changes", "work", "--diff", check=True).stdout
    for part in [
        "mode (mode 644 to 755)",
        "to-link -> ../out (file to symlink)",
        "+\\x1b[2J\tx\n",
        "-edited\n+nowhere\n",
        "Binary files /dev/null and b/binary differ",
        "+++ b/locked/sub/file\n@@ -0,0 +1 @@\n+text\n",
    ]:
        assert part in diff
    assert "\033" not in diff

    lab.picket("apply", "work", check=True)
    assert tree(lab.ws) == tree(real)
    assert (os.listdir(lab.out), kept(lab)) == ([], [])
    assert lab.picket("apply", "work").returncode == 2


def random_steps(chance, count):
    """System calls on a few names, so that they often meet. Many fail, alike in both places."""
    for _ in range(count):
        path, other = ("/".join(chance.choices("abc", k=chance.randint(1, 3))) for _ in range(2))
        yield chance.choice(
            [
                *[("mkdir", path, 0o755)] * 3,
                *[("mknod", path, 0o644, 0), ("unlink", path), ("rmdir", path)] * 2,
                ("truncate", path, chance.randrange(3)),
                ("chmod", path, chance.choice([0o700, 0o755])),
                ("symlink", "nowhere", path),
                ("rename", path, other),
            ]
        )


def test_random_work_lands_as_it_would_have(lab):
    chance, real = random.Random(7), lab.mkdir(lab.top / "real")
    creators, twin = (lab.outside(), lab.outside(cwd=real)), lab.outside(cwd=real)
    for step in random_steps(chance, 150):
        assert len({creator.call(*step) for creator in creators}) == 1
    before = tree(real)
    sandbox = lab.sandbox(flags=DRY)
    for step in random_steps(chance, 500):
        assert sandbox.call(*step) == twin.call(*step), step
    sandbox.close()
    after = tree(real)
    expected = {
        path: "added" if path not in before else "changed" if path in after else "removed"
        for path in before.keys() | after.keys()
        if before.get(path) != after.get(path)
    }
    assert changes(lab, sandbox.id) == expected and len(set(expected.values())) == 3
    lab.picket("apply", sandbox.id, check=True)
    assert tree(lab.ws) == after


def test_apply_refuses_if_the_same_files_have_changed_since_the_run_began(lab):
    lab.prepare(
        "mkdir gone parent; for file in early late deleted both other gone/file; do echo text >$file; done"
    )
    sandbox = lab.sandbox(flags=DRY)
    lab.prepare("cp -p early ../copy; echo TEXT >early; touch -r ../copy early")
    script = (
        "for file in early late deleted created parent/new safe; do echo more >>$file; done; rm -r gone both"
    )
    assert sandbox.sh(script) == 0
    sandbox.close()
    lab.prepare("echo more >>late; echo more >>other; rm deleted both; rmdir parent; touch created gone/new")
    before = tree(lab.ws, times=True)
    refused = lab.picket("apply", sandbox.id)
    assert refused.returncode == 1 and tree(lab.ws, times=True) == before
    named = [line.split(",")[0].replace(f"  {lab.ws}/", "") for line in refused.stderr.splitlines()[1:-1]]
    assert named == [
        "both was deleted",
        "created was created",
        "deleted was deleted",
        "early was edited",
        "gone/new was created",
        "late was edited",
        "parent was deleted or replaced",
    ]
    lab.picket("discard", sandbox.id, check=True)
    assert (kept(lab), tree(lab.ws, times=True)) == ([], before)


def test_apply_carries_no_privilege_and_takes_only_its_own_users_runs(make_lab):
    lab, bob, root = make_lab(), make_lab("bob"), make_lab("root")
    lab.prepare("mkdir directory; echo text | tee directory/file other setuid; chmod 6755 setuid")
    sandbox = dry_run(lab, "mv setuid tool; mkfifo pipe; echo more >>directory/file")
    for stranger in (bob, root):
        for home in (stranger.home, lab.home):
            assert stranger.picket("apply", sandbox, env={"HOME": str(home)}).returncode == 2

    lab.prepare("mv directory ../out; ln -s ../out/directory .")
    assert lab.picket("apply", sandbox).returncode == 1
    lab.prepare("rm directory; mv ../out/directory .; echo more >>other; touch directory/unrelated")
    lab.picket("apply", sandbox, check=True)
    assert (lab.ws / "tool").stat().st_mode == 0o100755 and not (lab.ws / "pipe").exists()
    assert (lab.ws / "other").read_text() == (lab.ws / "directory/file").read_text() == "text\nmore\n"


def test_an_apply_that_is_stopped_by_a_full_disk_or_killed_can_be_finished(lab):
    guest.shell(f"mount -t tmpfs -o size=1m,uid={lab.uid},mode=755 none {lab.ws}")
    try:
        lab.prepare("echo old >large; echo old >a; mkdir was-directory; echo old >gone")
        script = "head -c 2000000 /dev/zero >large; rm -r was-directory gone; echo new | tee a was-directory"
        sandbox = dry_run(lab, script)
        full = lab.picket("apply", sandbox)
        assert full.returncode == 2 and "No space left" in full.stderr and "finishes it" in full.stderr
        texts = {path.name: path.read_text() for path in lab.ws.iterdir()}
        assert texts == {"a": "new\n", "large": "old\n", "gone": "old\n"}
        assert [item["state"] for item in shown(lab)] == ["half-applied"]

        guest.shell(f"mount -o remount,size=8m {lab.ws}")
        # What a kill in the middle of a copy leaves.
        lab.write(f".picket-apply-{sandbox}", "half")
        lab.picket("apply", sandbox, check=True)
        sizes = {path.name: path.stat().st_size for path in lab.ws.iterdir()}
        assert (sizes, kept(lab)) == ({"a": 4, "large": 2000000, "was-directory": 4}, [])
    finally:
        guest.shell(f"umount {lab.ws}")


def test_a_move_that_meets_a_full_disk_and_then_an_edit_is_put_back_by_discard(lab):
    guest.shell(f"mount -t tmpfs -o size=1m,uid={lab.uid},mode=755 none {lab.ws}")
    try:
        lab.prepare(
            "mkdir src; for n in 1 2 3 4 5 6 7; do head -c 100000 /dev/urandom >src/$n; done; echo >a"
        )
        before = tree(lab.ws)
        sandbox = dry_run(lab, "mv src lib; echo dry >a")
        full = lab.picket("apply", sandbox)
        assert full.returncode == 2 and "puts your files back" in full.stderr and (lab.ws / "lib/1").exists()
        lab.prepare("echo mine >a")
        refused = lab.picket("apply", sandbox)
        assert refused.returncode == 1 and "is partly applied" in refused.stderr
        recovered = lab.picket("discard", sandbox, check=True).stderr.split("are saved in ")[1].strip()
        assert tree(lab.ws) == before | {"a": (*before["a"][:2], b"mine\n")} and kept(lab) == []
        assert tree(f"{recovered}{lab.ws}")["a"] == before["a"]
    finally:
        guest.shell(f"umount {lab.ws}")


def test_a_file_that_can_only_be_rewritten_is_not_if_it_has_a_name_outside(lab):
    lab.prepare("mkdir theirs; echo old | tee theirs/alone theirs/linked")
    os.chown(lab.ws / "theirs", 0, 0)
    lab.picket("apply", dry_run(lab, "echo new >theirs/alone"), check=True)
    os.link(lab.ws / "theirs/linked", lab.out / "linked")
    linked = dry_run(lab, "echo new >theirs/linked")
    assert "other hard links" in lab.picket("apply", linked).stderr
    lab.picket("discard", linked, check=True)
    assert [path.read_text() for path in (lab.ws / "theirs/alone", lab.out / "linked")] == ["new\n", "old\n"]


def test_a_run_whose_launcher_was_killed_can_be_listed_and_discarded(lab):
    lab.write("file")
    sandbox = lab.sandbox(flags=DRY)
    sandbox.must("unlink", "file")
    assert [item["state"] for item in shown(lab)] == ["running"]
    sandbox.process.send_signal(signal.SIGKILL)
    guest.wait_until(lambda: shown(lab)[0]["state"] == "killed")
    assert changes(lab, sandbox.id) == {"file": "removed"}
    assert "1 removed" in lab.picket("changes", check=True).stdout
    lab.picket("discard", sandbox.id, check=True)
    assert (kept(lab), os.listdir(lab.ws)) == ([], ["file"])
