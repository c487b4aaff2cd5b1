"""A dry run renames directories that were there before, and its change set has all that they held."""

import json
import os
import random

import guest
import pytest
from actor import OK
from dry_runs import DRY, changes, dry_run, kept, shown, tree

# Unlike mv, it does not fall back to copying.
RENAME = "rename() { perl -e 'rename $ARGV[0], $ARGV[1] or die $!' $1 $2; }\n"
POPULATE = """
    for top in a b c d e; do
        mkdir -p $top/sub/deep $top/empty $top/read-only
        for file in file other sub/file sub/deep/file read-only/file; do echo $top/$file >$top/$file; done
        ln -s ../../out $top/link; chmod 755 $top/other; chmod 555 $top/read-only
    done
    mkdir hollow
"""
WORK = """
    rename a moved; echo more >>moved/sub/file; rm moved/file; rename moved/sub/deep deep; mkdir a
    rename b swap; rename c b; rename swap c; rm -r c/sub; mkdir c/sub
    rename d away; rename away d
    rename e/sub held; chmod 755 e/read-only; rm -r e; mkdir e; rename held e/sub
    (cd d/sub; rename ../sub ../../hollow; cat file; echo new >new)
    mkdir -p closed/in; rename b/sub closed/in/sub; chmod 0 closed/in/sub closed/in closed
"""


def test_git_mv_of_a_directory(lab):
    lab.write("dir/sub/file")
    lab.prepare("git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a")
    before = tree(lab.ws, times=True)
    sandbox = dry_run(lab, "git mv dir dir2; test -f dir2/sub/file")
    assert tree(lab.ws, times=True) == before
    assert changes(lab, sandbox) == {
        ".git/index": "changed",
        **dict.fromkeys(["dir", "dir/sub", "dir/sub/file"], "removed"),
        **dict.fromkeys(["dir2", "dir2/sub", "dir2/sub/file"], "added"),
    }
    lab.picket("apply", sandbox, check=True)
    assert lab.prepare("git status --short") == "R  dir/sub/file -> dir2/sub/file\n"


@pytest.mark.parametrize("user", ["alice", "root"])
def test_renames_land_as_they_would_have_or_are_discarded(make_lab, user):
    lab = make_lab(user)
    real = lab.mkdir(lab.top / "real")
    lab.prepare(POPULATE + RENAME + WORK, cwd=real)
    lab.prepare(POPULATE)
    before = tree(lab.ws, times=True)
    lab.picket("discard", dry_run(lab, RENAME + WORK), check=True)
    assert (tree(lab.ws, times=True), kept(lab)) == (before, [])
    sandbox = dry_run(lab, RENAME + WORK)
    assert not {"d/file", "e/sub/file"} & changes(lab, sandbox).keys()
    lab.picket("apply", sandbox, check=True)
    assert tree(lab.ws) == tree(real)


def test_random_renames_land_as_they_would_have(lab):
    chance, real = random.Random(3), lab.mkdir(lab.top / "real")
    populate = "for a in a b c; do for b in a b; do mkdir -p $a/$b/a; echo $a$b >$a/$b/b; done; done"
    for place in (real, lab.ws):
        lab.prepare(populate, cwd=place)
    sandbox, twin, renamed = lab.sandbox(flags=DRY), lab.outside(cwd=real), 0
    for _ in range(300):
        path, other = ("/".join(chance.choices("abcd", k=chance.randint(1, 3))) for _ in range(2))
        step = chance.choice([*[("rename", path, other)] * 6, ("mkdir", path, 0o755), ("rmdir", path)])
        result = twin.call(*step)
        assert sandbox.call(*step) == result, step
        renamed += (step[0], result) == ("rename", OK)
    sandbox.close()
    lab.picket("apply", sandbox.id, check=True)
    assert renamed > 10 and tree(lab.ws) == tree(real)


def test_a_killed_run_waits_for_a_directory_that_is_away(lab):
    lab.write("dir/sub/file")
    sandbox = lab.sandbox(flags=DRY)
    assert sandbox.call("rename", "dir", "dir2") == OK
    sandbox.process.kill()
    guest.wait_until(lambda: [item["state"] for item in shown(lab)] == ["killed"])
    lab.prepare("mv dir/sub ../out")
    refused = lab.picket("apply", sandbox.id)
    assert refused.returncode and f"it moved {lab.ws}/dir/sub, which cannot be copied" in refused.stderr
    lab.prepare("mv ../out/sub dir")
    # Under no_new_privs the marks would all seem to be missing.
    refused = lab.unconfined("setpriv", "--nnp", "picket", "apply", sandbox.id)
    assert refused.returncode and "cannot tell which directories it renamed" in refused.stderr
    assert changes(lab, sandbox.id)["dir2/sub/file"] == "added"


def test_working_out_the_changes_can_stop_halfway_and_start_again(lab):
    for top in "ab":
        lab.prepare(f"mkdir -p {top}/sub; for file in kept gone sub/file; do echo $file >{top}/$file; done")
    sandbox = lab.sandbox(flags=DRY)
    # There are more directories than picket-launch is asked about at once.
    script = "rename a a2; rename b b2; rm a2/gone b2/gone; mkdir many; cd many; mkdir $(seq 300)"
    assert sandbox.sh(RENAME + script + "; rename ../b2/sub 99/sub") == 0
    sandbox.process.kill()
    guest.wait_until(lambda: [item["state"] for item in shown(lab)] == ["killed"])
    [second] = kept(lab)[0].glob("*/upper/ws/b2")
    guest.shell(f"chattr +i {second}")
    try:
        assert lab.picket("changes", sandbox.id).returncode and (second.parent / "a2/kept").exists()
    finally:
        guest.shell(f"chattr -i {second}")
    lab.picket("apply", sandbox.id, check=True)
    files = {path: item[2] for path, item in tree(lab.ws).items() if item[2]}
    assert files == {
        **dict.fromkeys(["a2/kept", "b2/kept"], b"kept\n"),
        **dict.fromkeys(["a2/sub/file", "many/99/sub/file"], b"sub/file\n"),
    }


def test_another_users_directory_that_cannot_be_emptied_is_not_lost(lab):
    lab.write("roots/file")
    guest.shell(f"chown -R root: {lab.ws}/roots")
    before = tree(lab.ws)
    sandbox = dry_run(lab, RENAME + "rename roots moved; cat moved/file")
    assert lab.picket("apply", sandbox).returncode
    lab.picket("discard", sandbox, check=True)
    assert tree(lab.ws) == before


def test_a_trials_check_sees_what_the_agent_renamed(lab):
    lab.write("dir/kept")
    lab.write("dir/gone")
    agent = RENAME + "rename dir dir2; rm dir2/gone; mkdir dir"
    check = RENAME + 'cd "$PICKET_WORKSPACE"; rename dir2 dir3; '
    check += '[ "$(ls dir3)$(ls dir) $(cat dir3/*)" = "kept text" ]'
    document = {"workspace": str(lab.ws), "agent": ["sh", "-ec", agent], "check": ["sh", "-ec", check]}
    done = lab.picket(
        "trial", "--json", "-k", "1", lab.write(lab.out / "scenario.json", json.dumps(document))
    )
    assert [run["result"] for run in json.loads(done.stdout)["runs"]] == ["pass"], done.stdout


def test_a_moved_file_that_is_edited_or_unreadable_is_not_lost(lab):
    file = lab.write("dir/file")
    sandbox = dry_run(lab, RENAME + "rename dir dir2")
    file.write_text("edited\n")
    assert lab.picket("apply", sandbox).returncode == 1
    file.chmod(0)
    run = lab.sh(RENAME + "rename dir dir2", flags=[*DRY, "--name", "closed"])
    assert f"it moved {file}, which cannot be copied" in run.stderr
    assert lab.picket("apply", "closed").returncode
    lab.picket("discard", "closed", check=True)
    assert (os.listdir(lab.ws), file.read_text()) == (["dir"], "edited\n")


def test_a_rename_opens_no_block_and_a_forged_mark_removes_nothing(lab):
    secret = lab.write("dir/.env")
    lab.write("other/.env")
    forge = "python3 -c \"import os; os.setxattr('other', 'user.overlay.opaque', b'y')\""
    run = lab.sh(f"{RENAME}rename dir dir2; {forge}; ! cat dir2/.env", flags=[*DRY, "--name", "forged"])
    assert run.returncode == 0 and run.attempts(target=lab.ws / "dir2/.env") == 1, run.stderr
    assert lab.outside().read(secret) == OK
    lab.picket("apply", "forged", check=True)
    assert (lab.ws / "dir2/.env").exists() and (lab.ws / "other/.env").exists()
