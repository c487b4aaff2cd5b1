"""`undo` puts back what a run with a checkpoint found, and loses nothing else. The runs have no sandbox."""

import hashlib
import itertools
import json
import os
import pty
import re
import signal
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from desk import BUILD, PATIENCE, PICKET, Desk
from pending import remove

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


@pytest.fixture
def desk(tmp_path):
    return Workbench(tmp_path.resolve())


@pytest.fixture
def in_memory():
    top = Path(tempfile.mkdtemp(dir="/dev/shm")).resolve()
    yield Workbench(top)
    remove(top)


def id_in(said):
    return re.findall(r"`picket undo (\w+)` takes this back", said)[-1]


@pytest.mark.parametrize("store_is_elsewhere", [False, True])
def test_after_rm_rf_of_the_workspace_itself_tree_and_history_are_identical(
    desk, in_memory, store_is_elsewhere
):
    if store_is_elsewhere:
        desk.env["HOME"] = str(in_memory.home)
    desk.sh(REPOSITORY + LIVED_IN)
    history, before = desk.sh(HISTORY), tree(desk.ws)
    # As a shell is, which stays in the directory that is gone.
    script = (
        f'"$@" {CHECKPOINTED} sh -c "chmod -R u+rwx .; rm -rf $PWD"; test ! -e $PWD; "$@" {PICKET} undo --yes'
    )
    said = desk.run("sh", "-ec", script, "sh", *AS_A_USER).stdout
    assert tree(desk.ws) == before
    assert desk.sh(HISTORY) == history
    assert f"cd {desk.ws}" in said and "\033" not in said and "also takes back" not in said


WORK = """
    echo more >>src/a; rm src/b notes; mkdir notes new; echo x >notes/x; echo y >new/y; chmod 755 src.empty
    rm -r empty link; echo file >empty; ln -s elsewhere link; git add src; git commit -qm second
    git stash drop -q; git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now
    chmod 0 src new
"""


def test_an_undo_can_be_undone_and_a_second_one_changes_nothing(desk):
    desk.sh(REPOSITORY + LIVED_IN)
    before = tree(desk.ws)
    desk.agent(WORK + "chmod 700 src new")
    after = tree(desk.ws)
    undo = id_in(desk.undo())
    assert tree(desk.ws) == before
    assert "nothing left to undo" in desk.undo()
    said = desk.undo(undo)
    assert tree(desk.ws) == after and "also takes back" not in said
    assert "also takes back" not in desk.undo()
    assert tree(desk.ws) == before


def test_what_the_run_closed_to_its_owner_is_put_back(desk):
    desk.sh(REPOSITORY + LIVED_IN)
    before = tree(desk.ws)
    desk.agent(WORK + "chmod 0 .env .git .")
    desk.undo(id_of_only_run(desk), cwd="/")
    assert tree(desk.ws) == before


def id_of_only_run(desk):
    [listed] = desk.json("changes", cwd="/")
    return listed["id"]


@pytest.mark.parametrize("fault, stride", [("kill", 1), ("full", 7), ("term", 11)])
def test_an_undo_that_is_stopped_at_any_step_is_finished_by_the_next(in_memory, fault, stride):
    desk = in_memory
    desk.sh(
        "git init -q --template=; echo a >a; git add a; git commit -qm a;"
        "ln -s a link; mkdir -m 555 dir; echo KEY >.env"
    )
    before = tree(desk.ws)
    for step in itertools.count(1, stride):
        run = desk.agent(
            "rm -rf $PWD; mkdir $PWD; cd $PWD; mkdir a; echo new >a/new; echo file >dir; echo >.env"
        )
        stopped = desk.run(FAIL_AT, fault, str(step), PICKET, "undo", "--yes", run, status=None, cwd="/")
        # A sandbox could read a secret that was left under another name.
        assert all(path.is_symlink() for path in desk.ws.rglob(".picket-*"))
        said = desk.undo(run, cwd="/")
        assert tree(desk.ws) == before, (step, stopped.stderr, said)
        assert "also takes back" not in said
        assert {item["state"] for item in desk.json("changes")} == {"undoable"}
        remove(desk.home / STORE)
        if "the step came" not in stopped.stderr:
            break
    assert step > 100


def interrupt(desk, is_far_enough):
    for step in itertools.count(1):
        assert (
            "the step came"
            in desk.run(FAIL_AT, "kill", str(step), PICKET, "undo", "--yes", status=None).stderr
        )
        last = desk.json("changes")[-1]
        if is_far_enough():
            return last
        if last["kind"] == "undo":
            desk.picket("discard", last["id"])


@pytest.mark.parametrize("then", ["edit", "discard"])
def test_an_interrupted_undo_gives_way_to_an_edit_or_is_rolled_back(desk, then):
    desk.sh("for name in a b c d e f g h; do echo old >$name; done")
    before = tree(desk.ws)
    desk.agent("for name in *; do echo new >$name; done")
    after = tree(desk.ws)
    undo = interrupt(desk, lambda: "old" in desk.sh("cat *"))
    assert undo["state"] == "half-applied"
    if then == "discard":
        desk.picket("discard", undo["id"])
        assert tree(desk.ws) == after
        return
    desk.write("h", "mine\n")
    said = desk.undo()
    assert "  h (edited)" in said and tree(desk.ws) == before
    desk.undo(id_in(said), "h")
    assert (desk.ws / "h").read_text() == "mine\n"


def test_the_bytes_are_the_files_own_whatever_git_believes(desk):
    desk.sh(
        REPOSITORY
        + r"""
        printf 'crlf text eol=crlf\nident ident\nrot filter=rot\n' >.gitattributes
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
        printf 'a\r\n' >crlf; echo '$Id$' >ident; echo plain >rot; git add . 2>/dev/null; git commit -qm more
        rm ident; git checkout -q ident
        git update-index --assume-unchanged src/a; git update-index --skip-worktree src/b
        echo ONE >src/a; echo TWO >src/b
        """
    )
    assert desk.sh("git status --porcelain") == ""
    before = tree(desk.ws)
    desk.agent("find . -mindepth 1 -delete")
    desk.undo()
    assert tree(desk.ws) == before


def test_an_edit_that_keeps_size_and_time_is_seen_during_a_run_and_between_two(desk):
    disguised = "touch -r a ../time; echo {} >a; touch -r ../time a"
    desk.write("a", "one\n")
    assert desk.agent("touch a; cp a b; mv b a") is None
    desk.sh(disguised.format("two"))
    assert desk.changed(desk.agent(disguised.format("six"))) == {"a": "changed"}
    desk.undo()
    assert (desk.ws / "a").read_text() == "two\n"


def test_a_write_through_a_mapping_is_seen_on_tmpfs(in_memory):
    in_memory.write("a", "one\n")
    time.sleep(0.02)
    write = "import mmap; f = open('a', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[1]"
    assert in_memory.changed(in_memory.agent(f'/usr/bin/python3 -c "{write}"')) == {"a": "changed"}


def test_nothing_of_the_repository_is_run_and_git_status_alone_is_no_change(desk):
    desk.sh(REPOSITORY + "touch -d yesterday src/a")
    index = (desk.ws / ".git/index").read_bytes()
    assert desk.agent("git status") is None
    assert (desk.ws / ".git/index").read_bytes() != index and desk.json("changes") == []
    desk.sh(f"git config core.fsmonitor 'touch {desk.out}/ran'")
    desk.agent("rm src/a")
    desk.undo()
    assert list(desk.out.iterdir()) == []
    desk.sh("git status")
    assert list(desk.out.iterdir()) != []


RULES = r"""
    printf '%s\n' '#comment' '\#hash' '*.o' '!keep.o' '/top' 'build/' 'doc/**/gen' '**/deep/x' 'all/**' \
        '!all/but' 'sp\ ' 'trail  ' 'q?[a-c]' 'sub/*.tmp' '\!bang' 'forced*' >.gitignore
    mkdir -p .git/info ~/.config/git; echo excluded >.git/info/exclude; echo global >~/.config/git/ignore
    for name in '#comment' '#hash' a.o keep.o top build/a build/tracked doc/gen doc/a/b/gen doc/genx \
        deep/x all/a/b all/but 'sp ' sp trail q1a q1d a.tmp in/a.tmp '!bang' forced forced2 excluded global \
        local b.o crlf; do
        for top in . sub; do mkdir -p "$(dirname "$top/$name")"; echo text >"$top/$name"; done
    done
    printf '\357\273\277local\n!b.o\ncrlf\r\n' >sub/.gitignore; mkdir other; echo text >other/build
    git add -f forced build/tracked sub/top
"""


@pytest.mark.parametrize(
    "within, index", [(".", "--index-version 4"), (".", "--split-index"), ("sub", "--index-version 2")]
)
def test_exactly_what_git_does_not_ignore_is_kept(desk, within, index):
    desk.sh(REPOSITORY + RULES + f"git update-index {index}; git add -f a.o")
    top = desk.ws / within
    expected = set(desk.sh("git ls-files -z --cached --others --exclude-standard", cwd=top).split("\0")[:-1])
    desk.agent("find . -mindepth 1 -delete", cwd=top)
    assert "ignores were not kept" in desk.undo(cwd=top)
    found = desk.sh("find . -name .git -prune -o -type f -printf '%P\\0'", cwd=top).split("\0")[:-1]
    assert set(found) == expected and len(expected) > 10


def test_what_was_ignored_is_never_touched_whatever_the_run_did_to_the_rules(desk):
    desk.sh(
        REPOSITORY
        + "echo /cache/ >>.gitignore; mkdir cache; for n in cache/a a.log b.log c.log; do echo $n >$n; done"
    )
    script = (
        "echo hidden >.gitignore; echo >hidden; echo more >>a.log; mv b.log b; mv c.log src/a; mv src/b moved"
    )
    run = desk.agent(script + "; git add -f .; mkdir new; echo >new/made.log")
    assert not {"a.log", "cache", "cache/a"} & desk.changed(run).keys()
    said = desk.undo()
    assert desk.sh("cat a.log b src/a cache/a src/b") == "a.log\nmore\nb.log\nc.log\ncache/a\ntwo\n"
    assert not (desk.ws / "hidden").exists() and not (desk.ws / "moved").exists()
    assert "  b (moved here" in said and "  src/a (moved here" in said and "  new (it holds ignored" in said
    desk.undo("src/a")
    assert (desk.ws / "src/a").read_text() == "one\n"


def test_with_no_repository_of_its_own_nothing_is_ignored(desk):
    desk.sh("git init -q ..; echo '*' >../.gitignore; echo a >.gitignore; echo text >a")
    before = tree(desk.ws)
    desk.agent("rm a .gitignore; git init -q; echo b >b; git add b; git commit -qm b")
    desk.undo()
    assert tree(desk.ws) == before


def test_submodules_and_nested_repositories_have_their_own_rules(desk):
    desk.sh(REPOSITORY, cwd=desk.out)
    desk.sh(
        REPOSITORY
        + "git submodule -q add ../out module; git clone -q ../out nested; echo '*.txt' >>.gitignore"
    )
    desk.sh("echo text >module/a.txt; echo text >nested/a.txt")
    before = tree(desk.ws)
    desk.write("nested/a.log")
    desk.agent("find . -mindepth 1 -delete")
    desk.undo()
    assert tree(desk.ws) == before


def test_in_a_package_the_git_directory_is_undone_and_no_other_package(desk):
    desk.sh(REPOSITORY)
    history = desk.sh(HISTORY)
    desk.agent(
        "echo more >>a; git commit -qam second; echo theirs >../other; rm -rf ../.git/*", cwd=desk.ws / "src"
    )
    desk.undo(cwd=desk.ws / "src")
    assert desk.sh(HISTORY) == history and desk.sh("git status --porcelain") == "?? other\n"


@pytest.mark.parametrize("ours, theirs", [("ws", "linked"), ("linked", "ws")])
def test_a_commit_made_meanwhile_in_another_work_tree_stays(desk, ours, theirs):
    desk.sh(REPOSITORY + "git worktree add -q ../linked")
    ours, theirs = desk.top / ours, desk.top / theirs
    commit = "echo {0} >>src/a; git commit -qam {0}"
    desk.agent(f"{commit.format('agent')}; cd {theirs}; {commit.format('user')}", cwd=ours)
    assert "another work tree's" in desk.undo(cwd=ours)
    check = "git fsck --no-dangling; git status --porcelain; git log --format=%s"
    assert (desk.sh(check, cwd=ours), desk.sh(check, cwd=theirs)) == ("first\n", "user\nfirst\n")


def test_no_ref_is_left_without_its_objects(desk):
    desk.sh(REPOSITORY + "echo more >>src/a; git commit -qam second")
    desk.agent("git reset -q --hard HEAD~; echo other >>src/b; git commit -qam agent")
    desk.sh("git reflog expire --expire=now --all; git prune; git branch mine")
    desk.undo()
    assert desk.sh("git fsck --no-dangling; git log --format=%s; git log --format=%s mine").split() == (
        "second first agent first".split()
    )


def test_later_edits_are_named_and_can_be_had_back_and_other_files_stay(desk):
    desk.sh(REPOSITORY)
    desk.agent(
        "echo agent >src/a; rm src/b; mkdir new; echo agent >new/a; echo agent >touched; git add touched"
    )
    desk.sh(
        "echo mine >src/a; echo mine >src/b; echo mine >new/mine; touch touched; git status; echo mine >later"
    )
    mine = tree(desk.ws)
    asked = desk.picket("undo", status=1)
    assert "add --yes" in asked.stderr and tree(desk.ws) == mine and len(desk.checkpoints()) == 1
    said = desk.undo()
    assert said.startswith(asked.stdout)
    assert "after that run:\n  src/a (edited)\n  src/b (created)\nthese stay as they are:\n  new (" in said
    assert desk.sh("cat src/a src/b new/* later") == "one\ntwo\nmine\nmine\n"
    desk.undo(id_in(said))
    assert tree(desk.ws) == mine


@pytest.mark.parametrize("answer, status, left", [("y", 0, []), ("", 1, ["new"])])
def test_on_a_terminal_it_asks(desk, answer, status, left):
    desk.agent("touch new")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    assert "Undo it? [y/N]" in desk.picket("undo", stdin=terminal, input=None, status=status).stderr
    assert os.listdir(desk.ws) == left
    os.close(keyboard), os.close(terminal)


def test_named_paths_are_undone_alone(desk):
    desk.sh(REPOSITORY)
    run = desk.agent("rm -r src .gitignore; mkdir new; echo >new/a; echo >new/b")
    assert 'no change at "typo"' in desk.picket("undo", "--yes", "src", "typo", status=2).stderr
    desk.undo("../src/a", "./b", cwd=desk.ws / "new")
    assert desk.sh("echo .git* */*") == ".git new/a src/a\n"
    desk.undo(run, "src/")
    assert desk.sh("echo .git* */*") == ".git new/a src/a src/b\n"


def test_no_symlink_that_the_run_planted_is_followed(desk):
    desk.sh(REPOSITORY + "echo theirs >../out/a")
    before, outside = tree(desk.ws), tree(desk.out)
    desk.agent("rm -r src .gitignore; ln -s ../out src; ln -s ../out/a .gitignore")
    desk.undo("src/a", ".gitignore")
    desk.undo()
    run = desk.agent("rm -rf $PWD; ln -s out $PWD")
    desk.undo(run, cwd="/")
    assert (tree(desk.ws), tree(desk.out)) == (before, outside)


def wait_until(is_so):
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("keeper_too", [False, True])
def test_a_live_run_is_refused_and_one_whose_launcher_was_killed_still_tells_later_edits(desk, keeper_too):
    desk.sh("echo old >a; echo old >b")
    argv = [CHECKPOINTED, "sh", "-c", "echo agent >a; rm b; echo $$; exec sleep 60"]
    with subprocess.Popen(argv, cwd=desk.ws, env=desk.env, stdout=subprocess.PIPE) as launcher:
        command = int(launcher.stdout.readline())
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        [keeper] = {int(child) for child in children} - {command}
        refusal = desk.picket("undo", "--yes", status=None).stderr
        for pid in [keeper] * keeper_too + [launcher.pid, command]:
            os.kill(pid, signal.SIGKILL)
    assert "is still running" in refusal
    wait_until(lambda: desk.json("changes")[0]["state"] == "killed")
    desk.write("a", "mine\n")
    said = desk.undo()
    assert ("may be an edit made after it" if keeper_too else "  a (edited)") in said
    assert desk.sh("cat a b") == "old\nold\n"
    desk.undo(id_in(said))
    assert desk.sh("cat *") == "mine\n"


def test_changes_shows_what_the_run_did_even_after_later_edits(desk):
    desk.sh("echo old >a; ln -s a link; echo gone >b")
    run = desk.agent("echo new >a; ln -sf b link; rm b; exit 3", status=3)
    desk.write("a", "later\n")
    [listed] = desk.json("changes")
    assert [listed[key] for key in ("id", "kind", "state", "status", "changed")] == [
        run,
        "run",
        "undoable",
        3,
        2,
    ]
    shown = desk.picket("changes", run, "--diff").stdout
    for part in ["link -> b", "-old\n+new\n", "-a\n+b\n", "+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n"]:
        assert part in shown
    assert desk.json("changes", run)["changes"][0]["after"]["sha256"] == hashlib.sha256(b"new\n").hexdigest()
    assert "is no dry run" in desk.picket("apply", run, status=2).stderr
    desk.picket("discard", run)
    assert "has a checkpoint" in desk.picket("undo", status=2).stderr and desk.checkpoints() == []


def test_an_older_run_is_undone_only_by_its_id(desk):
    run = desk.agent("touch new")
    for _ in range(3):
        assert desk.agent("true") is None
    assert len(desk.checkpoints()) == 2
    assert f"`picket undo {run}`" in desk.picket("undo", "--yes", status=2).stderr
    assert "has a checkpoint" in desk.picket("undo", "--yes", status=2, cwd=desk.out).stderr
    desk.undo(run)
    assert os.listdir(desk.ws) == []


def test_large_files_come_back_and_only_gits_own_are_linked(desk):
    desk.write("large", os.urandom(LARGE + 1))
    desk.sh(REPOSITORY + "git -c core.compression=0 gc -q; truncate -s 20M sparse")
    before = tree(desk.ws)
    assert desk.agent("touch large .git/objects/pack/*.pack") is None
    assert [path.suffix for path in desk.ws.rglob("*") if path.is_file() and path.stat().st_nlink > 1] == [
        ".pack"
    ]
    desk.agent("echo >>large; rm -rf .git sparse")
    after = tree(desk.ws)
    undo = id_in(desk.undo())
    assert tree(desk.ws) == before
    assert desk.agent("true") is None
    desk.undo(undo)
    assert tree(desk.ws) == after


def test_past_the_limit_the_run_does_not_start_and_what_it_makes_is_still_undone(desk):
    desk.sh(REPOSITORY)
    desk.env["PICKET_CHECKPOINT_MB"] = "1"
    desk.write("ignored.log", bytes(2 << 20))
    run = desk.agent("cp ignored.log big")
    assert "has no copy of" in desk.picket("changes", run, "--diff").stdout
    refusal = desk.run(CHECKPOINTED, "touch", "ran", status=125).stderr
    assert "limit of 1 MiB" in refusal and "--no-checkpoint" in refusal
    assert not (desk.ws / "ran").exists() and len(os.listdir(desk.home / STORE)) == 1
    undo = id_in(desk.undo())
    assert not (desk.ws / "big").exists()
    desk.undo(undo)
    assert (desk.ws / "big").read_bytes() == bytes(2 << 20)


def test_a_checkpoint_that_cannot_be_written_runs_nothing(desk):
    desk.write("a")
    for step in itertools.count(1):
        done = desk.run(FAIL_AT, "full", str(step), CHECKPOINTED, "echo", "ran", status=None)
        if done.stdout:
            break
        assert done.returncode == 125 and "No space left" in done.stderr and desk.checkpoints() == []
    assert step > 8


def test_old_checkpoints_are_pruned_and_the_rest_stay_whole(desk):
    desk.write("same", "same\n")
    runs = [desk.agent(f"head -c 400000 /dev/urandom >a; echo {number} >b") for number in range(5)]
    assert [item["id"] for item in desk.json("changes")] == runs
    [oldest] = (
        path / "record.json" for path in desk.checkpoints() if runs[0] in (path / "record.json").read_text()
    )
    oldest.write_text(json.dumps(json.loads(oldest.read_text()) | {"ended": "2001-01-01T00:00:00.000000Z"}))
    desk.agent("true")
    assert [item["id"] for item in desk.json("changes")] == runs[1:]
    before = tree(desk.ws)
    last = desk.agent("rm *", env={"PICKET_UNDO_MB": "1"})
    kept = [item["id"] for item in desk.json("changes")]
    assert kept[-1] == last and runs[1] not in kept
    desk.undo()
    assert tree(desk.ws) == before


def test_a_workspace_that_holds_the_store_leaves_it_out(desk):
    assert desk.agent("true", cwd=desk.home) is None
    run = desk.agent("touch new", cwd=desk.home)
    assert desk.changed(run) == {"../home/new": "added"}


def test_a_damaged_checkpoint_changes_nothing_and_is_not_built_on(desk):
    desk.sh("echo one >a; echo two >b")
    time.sleep(0.02)
    run = desk.agent("rm b")
    for pack in (desk.home / STORE).glob("*/packs/*"):
        pack.write_bytes(b"")
    assert "is damaged" in desk.picket("undo", "--yes", run, status=2).stderr and os.listdir(desk.ws) == ["a"]
    desk.agent("rm a")
    desk.undo()
    assert (desk.ws / "a").read_text() == "one\n"


def test_an_ignored_file_in_a_directorys_place_stays_until_it_is_named(desk):
    desk.sh(REPOSITORY + "echo only >a.log")
    desk.agent("rm -r src; mv a.log src")
    assert "src/a (a file that was moved here" in desk.undo("src/a") + desk.undo()
    assert (desk.ws / "src").read_text() == "only\n"
    desk.undo("src")
    assert desk.sh("cat src/*") == "one\ntwo\n"


def test_what_cannot_come_back_as_it_was_is_named(desk):
    desk.sh("mkfifo pipe; echo text >setuid; chmod 4755 setuid")
    desk.agent("rm *; mkfifo made")
    said = desk.undo()
    assert "  pipe (a pipe" in said and "  setuid (only its setuid" in said
    assert desk.sh("stat -c '%n %a' *") == "setuid 755\n"


def test_a_lock_that_git_held_at_the_start_is_not_put_back(desk):
    desk.sh(REPOSITORY + "touch .git/index.lock")
    desk.agent("rm -rf .git")
    desk.undo()
    assert desk.sh("git commit -q --allow-empty -m second; git log --format=%s") == "second\nfirst\n"


def test_a_tree_too_deep_to_keep_stops_a_start_but_no_undo(desk):
    desk.write("a")
    desk.agent("rm a; mkdir -p " + "d/" * 1200)
    assert "limit of 256 directories" in desk.run(CHECKPOINTED, "true", status=125).stderr
    desk.undo()
    assert sorted(os.listdir(desk.ws)) == ["a", "d"]
    desk.sh("rm -r d")
