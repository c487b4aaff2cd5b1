"""What a checkpoint notices and shows, its limits, and its pruning."""

import hashlib
import itertools
import json
import os
import time

import pytest
from workbench import CHECKPOINTED, FAIL_AT, LARGE, REPOSITORY, STORE, Workbench, id_in, tree


@pytest.fixture
def desk(tmp_path):
    return Workbench(tmp_path.resolve())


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


def test_a_tree_too_deep_to_keep_stops_a_start_but_no_undo(desk):
    desk.write("a")
    desk.agent("rm a; mkdir -p " + "d/" * 1200)
    assert "limit of 256 directories" in desk.run(CHECKPOINTED, "true", status=125).stderr
    desk.undo()
    assert sorted(os.listdir(desk.ws)) == ["a", "d"]
    desk.sh("rm -r d")
