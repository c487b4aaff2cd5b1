"""`undo` puts back what a run with a checkpoint found, and loses nothing else."""

import itertools
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest
from desk import PATIENCE, PICKET
from pending import remove
from workbench import (
    AS_A_USER,
    CHECKPOINTED,
    FAIL_AT,
    HISTORY,
    LIVED_IN,
    REPOSITORY,
    STORE,
    Workbench,
    id_in,
    tree,
)

NFS = {"NO_TMPFILE": "1"}


@pytest.fixture
def desk(tmp_path):
    return Workbench(tmp_path.resolve())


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


def staged_files(desk):
    """A sandbox could read a secret that was left under such a name."""
    return [path for path in desk.ws.rglob(".picket-*") if not path.is_symlink()]


@pytest.mark.parametrize(
    "fault, stride, variables",
    [("kill", 1, {}), ("full", 7, {}), ("term", 11, {}), ("kill", 2, NFS), ("full", 7, NFS)],
)
def test_an_undo_that_is_stopped_at_any_step_is_finished_by_the_next(in_memory, fault, stride, variables):
    desk = in_memory
    desk.env |= variables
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
        assert not staged_files(desk)
        said = desk.undo(run, cwd="/")
        assert tree(desk.ws) == before, (step, stopped.stderr, said)
        assert "also takes back" not in said
        assert {item["state"] for item in desk.json("changes")} == {"undoable"}
        remove(desk.home / STORE)
        if "the step came" not in stopped.stderr:
            break
    assert step > 100


@pytest.mark.parametrize("variables", [{}, NFS])
def test_an_undo_that_is_killed_at_any_step_can_be_rolled_back(in_memory, variables):
    desk = in_memory
    desk.env |= variables
    for step in itertools.count(1):
        desk.sh("rm -rf ./*; for name in edited removed link; do echo old >$name; done; chmod 640 *")
        run = desk.agent("echo newer >edited; chmod 755 edited; rm removed; ln -sf edited link")
        after = tree(desk.ws)
        stopped = desk.run(FAIL_AT, "kill", str(step), PICKET, "undo", "--yes", run, status=None)
        undo = desk.json("changes")[-1]
        if undo["state"] == "half-applied":
            said = desk.picket("discard", undo["id"]).stdout
            if "they stay" in said:
                break
            assert tree(desk.ws) == after, (step, said)
        assert "the step came" in stopped.stderr
        remove(desk.home / STORE)
    assert step > 20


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


def test_an_older_run_is_undone_only_by_its_id(desk):
    run = desk.agent("touch new")
    for _ in range(3):
        assert desk.agent("true") is None
    assert len(desk.checkpoints()) == 2
    assert f"`picket undo {run}`" in desk.picket("undo", "--yes", status=2).stderr
    assert "has a checkpoint" in desk.picket("undo", "--yes", status=2, cwd=desk.out).stderr
    desk.undo(run)
    assert os.listdir(desk.ws) == []


def test_what_cannot_come_back_as_it_was_is_named(desk):
    desk.sh("mkfifo pipe; echo text >setuid; chmod 4755 setuid")
    desk.agent("rm *; mkfifo made")
    said = desk.undo()
    assert "  pipe (a pipe" in said and "  setuid (only its setuid" in said
    assert desk.sh("stat -c '%n %a' *") == "setuid 755\n"
