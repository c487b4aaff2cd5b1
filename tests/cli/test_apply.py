"""`apply` and `discard` lose nothing and say what is so, wherever they are stopped and whatever follows."""

import itertools
import json
import os
import random
import re
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from pending import DIRECTORY, FILE, ID, LINK, PIPE, Pending, read, remove

FOLDER = (DIRECTORY | 0o755, None)


def file(content, mode=0o644):
    return (FILE | mode, f"<{content}>")


# What has moved keeps its content, so for a time either name may hold the only copy.
BEFORE = {
    "untouched": file("untouched"),
    "src": FOLDER,
    "src/a": file("a"),
    "src/b": file("b"),
    "left": file("left"),
    "right": file("right"),
    "removed": file("removed"),
    "link": (LINK, "<old target>"),
    "pipe": (PIPE, None),
    "to-file": FOLDER,
    "to-file/inner": file("inner"),
    "to-folder": file("to-folder"),
    "read-only": (DIRECTORY | 0o555, None),
    "read-only/file": file("read-only"),
}
AFTER = {
    "untouched": file("untouched"),
    "lib": FOLDER,
    "lib/a": file("a"),
    "lib/b": file("b, edited", 0o755),
    "left": file("right"),
    "right": file("left"),
    "link": (LINK, "<new target>"),
    "to-file": file("inner"),
    "to-folder": FOLDER,
    "to-folder/file": file("to-folder"),
    "read-only": (DIRECTORY | 0o555, None),
    "read-only/file": file("read-only, edited"),
    "closed": (DIRECTORY, None),
    "closed/file": file("closed", 0),
}
# A file that can only be rewritten, and one that can be neither linked nor read. It takes root to make them.
FOREIGN = ["theirs", "theirs/file"] if os.geteuid() == 0 else []
if FOREIGN:
    BEFORE |= {"theirs": FOLDER, "theirs/file": file("theirs", 0o666)}
    AFTER |= {"theirs": FOLDER, "theirs/file": file("theirs, edited", 0o666)}


@pytest.fixture
def in_memory():
    top = Path(tempfile.mkdtemp(dir="/dev/shm")).resolve()
    yield top
    remove(top)


@pytest.fixture(params=["one file system", "two file systems"])
def make(request, in_memory, tmp_path):
    """With two, a backup cannot be a hard link."""
    is_one = request.param == "one file system"
    ws = (in_memory if is_one else tmp_path.resolve()) / "ws"
    assert is_one or tmp_path.stat().st_dev != in_memory.stat().st_dev
    before, foreign = BEFORE, FOREIGN
    if is_one and FOREIGN:
        before, foreign = BEFORE | {"unreadable": file("unreadable", 0o600)}, [*FOREIGN, "unreadable"]
    yield lambda: Story(Pending(ws, in_memory / "home", before, AFTER, foreign), before)
    remove(ws)


def contents(*trees):
    return {content for tree in trees for _, content in tree.values() if content}


class Story:
    """Commands and outside edits on one dry run, with a check after each."""

    def __init__(self, run, before):
        self.run, self.before, self.told = run, before, []
        self.edits = {}  # What the user has saved, by path.
        self.touched = set()  # Every path that they have written or removed.
        self.given_up = set()  # Contents that they have written over or removed.

    def edit(self, chance):
        ws, tree = self.run.ws, read(self.run.ws)
        name = chance.choice(sorted(BEFORE.keys() | AFTER.keys() | {"src/new", "lib/new"}))
        path, text = ws / name, f"<edit {len(self.told)}>"
        mode, old = tree.get(name, (0, None))
        if not stat.S_ISDIR(tree.get(os.path.dirname(name), FOLDER if "/" not in name else (0,))[0]):
            return
        if name.startswith(("read-only", "closed", "theirs")) and name not in (
            "read-only/file",
            "theirs/file",
        ):
            return
        how = chance.choice(["write", "replace", "remove"])
        if name.startswith(("read-only", "theirs")):
            how = "write"
        elif stat.S_ISDIR(mode):
            how = "remove"
        gone = {it: tree[it] for it in tree if it == name or it.startswith(name + "/")}
        self.told.append(f"{how} {name}")
        self.touched |= {name, *gone}
        self.edits = {it: saved for it, saved in self.edits.items() if it not in gone}
        # An old file that apply has backed up outlives its name. One that is written in place may not.
        is_backed_up = (self.run.directory / "landing").exists()
        is_in_place = how == "write" and stat.S_ISREG(mode)
        if is_in_place or not is_backed_up or name == "untouched":
            self.given_up |= {
                it[1] for where, it in gone.items() if it[1] == self.before.get(where, (0, 0))[1]
            }
        if not is_in_place:
            remove(path)
        if how != "remove":
            path.write_text(text)
            self.edits[name] = text

    def untouched(self, tree):
        """Without what the user has changed, and the folders that hold such things or lie in their place."""
        return {
            name: it
            for name, it in tree.items()
            if not any(
                f"{name}/".startswith(f"{path}/") or path.startswith(f"{name}/") for path in self.touched
            )
        }

    def command(self, command, fault="kill", step=0):
        run = self.run
        earlier, existed = read(run.ws), run.exists()
        was_committed = (run.directory / "committed").exists()
        done = run.picket(command, fault, step)
        self.told.append(f"{command} {fault} {step}: {done.returncode} {done.said}")
        try:
            if existed:
                self.check(command, done, earlier, was_committed)
            else:
                assert read(run.ws) == earlier and (done.was_hit or "you have no dry run" in done.said)
        except AssertionError as error:
            raise AssertionError("\n".join([*self.told, str(error)])) from error
        return done

    def check(self, command, done, earlier, was_committed):
        run, said = self.run, done.said
        now, recovered = read(run.ws), run.recovered()
        is_committed = was_committed or (run.directory / "committed").exists() or "applied dry run" in said
        assert {name: now.get(name, (0, None))[1] for name in self.edits} == self.edits
        # The user's own file may be a secret, which a sandbox could read under another name.
        staged = {name: it for name, it in now.items() if ".picket" in name and stat.S_ISREG(it[0])}
        assert contents(staged) <= contents(AFTER)
        if is_committed:
            assert contents(self.untouched(AFTER)) <= contents(self.untouched(now))
        else:
            backups = [read(run.directory / stage) for stage in ("landing", "undoing") if run.exists()]
            backups = [{name: it for name, it in tree.items() if name != "notes"} for tree in backups]
            assert contents(self.before) - self.given_up <= contents(now, recovered, *backups)
        if run.exists():
            assert contents(AFTER) <= contents(now, read(run.directory / "0/upper")) | {"<untouched>"}
        else:
            assert self.untouched(now) == self.untouched(AFTER if is_committed else self.before)
            assert not [name for name in now if ".picket" in name]
            assert not recovered or f"saved in {run.state}/recovered/{ID}" in "".join(self.told)
            assert is_committed or command == "discard"

        if not done.was_hit:
            is_refused = command == "apply" and (done.returncode == 1 or "partly discarded" in said)
            assert is_refused or (done.returncode == 0 and not run.exists())
        if done.returncode == 1:
            named = re.findall(f"^  {re.escape(str(run.ws))}/([^ ]*) was ", said, re.MULTILINE)
            assert named and set(named) <= self.touched
        if "nothing was applied" in said:
            assert self.untouched(now) == self.untouched(self.before) and now == earlier
        if "partly" in said or "is kept" in said:
            assert run.exists() and not is_committed
        if "every file" in said:
            assert is_committed
        if "undone" in said or done.stdout == f"discarded dry run {ID}\n":
            assert not is_committed and not run.exists()
        if "; its interrupted apply is undone" in said:
            assert not recovered

    def go_on(self, chance):
        """Anything, in any order, until the dry run is gone."""
        for _ in range(chance.randrange(5)):
            action = chance.choice(["edit", "edit", "apply", "discard"])
            if action == "edit":
                self.edit(chance)
            else:
                step = chance.choice([0, chance.randrange(30), chance.randrange(150)])
                self.command(action, chance.choice(["kill", "full", "once"]), step)
        for command in chance.choice([["apply", "discard"], ["discard"]]):
            self.command(command)
        assert not self.run.exists()
        self.command("discard")
        assert not any(any(path.iterdir()) for path in (self.run.state / "dry-runs").iterdir()), self.told


SEED = int(os.environ.get("SEED", "15"))


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_apply_loses_nothing_at_any_step_whatever_follows(make, fault):
    chance = random.Random(f"{SEED} {fault}")
    for step in itertools.count(1):
        story = make()
        if not story.command("apply", fault, step).was_hit:
            break
        story.go_on(chance)
    assert step > 100 and read(story.run.ws) == AFTER


def last_step_before_commit(make):
    low, high = 1, 1024
    while high - low > 1:
        story, middle = make(), (low + high) // 2
        story.command("apply", "kill", middle)
        is_past = (story.run.directory / "committed").exists() or not story.run.exists()
        low, high = (low, middle) if is_past else (middle, high)
    return low


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_discard_loses_nothing_at_any_step_whatever_follows(make, fault):
    chance, last = random.Random(f"{SEED} {fault}"), last_step_before_commit(make)
    for step in itertools.count(1):
        story = make()
        story.command("apply", "kill", last)
        if not story.command("discard", fault, step).was_hit:
            break
        story.go_on(chance)
    assert step > 40 and read(story.run.ws) == story.before


@pytest.fixture
def pending(in_memory):
    return lambda *trees, **options: Pending(in_memory / "ws", in_memory / "home", *trees, **options)


def folder_of(name, count):
    return {name: FOLDER} | {f"{name}/{number}": file(number) for number in range(count)}


def test_a_move_that_is_interrupted_and_then_conflicts_is_undone_around_the_edit(pending):
    before = folder_of("src", 400) | {"main": file("main")}
    run = pending(before, folder_of("lib", 400) | {"main": file("main, edited")})
    inode = (run.ws / "src/7").stat().st_ino
    stopped = run.picket("apply", "term", 2000)
    assert stopped.returncode == 2 and "interrupted; the dry run is partly applied" in stopped.stderr
    assert 0 < len(os.listdir(run.ws / "lib")) < 400
    (run.ws / "main").write_text("mine")
    refused = run.picket("apply")
    assert refused.returncode == 1 and "is partly applied" in refused.stderr
    assert f"{run.ws}/main was edited" in refused.stderr
    assert run.picket("discard").returncode == 0
    assert read(run.ws) == before | {"main": (FILE | 0o644, "mine")}
    assert ((run.ws / "src/7").stat().st_ino, (run.ws / "src/7").stat().st_nlink) == (inode, 1)


def stop_once(make_run, has_happened):
    """A dry run whose apply was killed at the first step after which this holds."""
    for step in itertools.count(1):
        run = make_run()
        assert run.picket("apply", "kill", step).was_hit
        if has_happened(run):
            return run


def test_an_edit_that_hides_its_time_is_still_seen_after_the_backup(pending):
    run = stop_once(
        lambda: pending({"file": file("old")}, {"file": file("new")}),
        lambda run: (run.directory / "landing").exists(),
    )
    path = run.ws / "file"
    times = path.stat()
    while path.stat().st_ctime_ns == times.st_ctime_ns:
        path.write_text("<OLD>")
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert run.picket("apply").returncode == 1 and path.read_text() == "<OLD>"


def test_discard_leaves_a_file_that_the_user_made_just_as_the_dry_run_would_have(pending):
    run = stop_once(
        lambda: pending({}, {"same": file("same")}), lambda run: (run.directory / "landing").exists()
    )
    (run.ws / "same").write_text("<same>")
    assert run.picket("discard").returncode == 0 and contents(read(run.ws)) == {"<same>"}


@pytest.mark.parametrize("ending", ["apply", "discard"])
def test_what_the_release_left_half_applied_loses_nothing(pending, ending):
    run = pending(folder_of("src", 3), folder_of("lib", 3))
    remove(run.ws / "src")
    (run.ws / "lib").mkdir(0o700)
    (run.ws / "lib/0").write_text("<0>")
    (run.ws / "lib/0").chmod(0o644)
    (run.ws / f"lib/.picket-apply-{ID}").write_text("<")
    record = run.directory / "record.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"applying": True}))
    done = run.picket(ending)
    assert done.returncode == 0 and not run.exists()
    assert contents(read(run.ws), run.recovered()) == {"<0>", "<1>", "<2>"}
    assert read(run.ws) == folder_of("lib", 3) if ending == "apply" else "are saved in" in done.stderr


def test_nothing_is_written_through_a_link_and_no_privilege_lands(pending, in_memory):
    outside = in_memory / "outside"
    outside.mkdir()

    def link(ws):
        os.link(ws / "shared", outside / "shared")

    before = {"shared": file("old"), "tool": file("tool", 0o4755), "link": (LINK, str(outside / "shared"))}
    after = {"shared": file("new", 0o600), "tool": file("new tool", 0o4755), "link": file("file")}
    after |= {"added": file("added", 0o6755), "group": (DIRECTORY | 0o2755, None)}
    run = pending(before, after, prepare=link)
    assert run.picket("apply").returncode == 0
    assert read(run.ws) == {name: (mode & ~0o6000, content) for name, (mode, content) in after.items()}
    assert read(outside) == {"shared": file("old")}


@pytest.mark.parametrize("ending", ["apply", "discard"])
def test_a_folder_that_becomes_a_symlink_in_between_is_not_followed(pending, in_memory, ending):
    before, after = folder_of("dir", 2), {"dir": FOLDER, "dir/0": file("new"), "dir/1": file("newer")}
    run = stop_once(lambda: pending(before, after), lambda run: (run.ws / "dir/0").read_text() == "<new>")
    outside = (run.ws / "dir").rename(in_memory / "outside")
    (run.ws / "dir").symlink_to(outside)
    there = read(outside)
    assert run.picket(ending).returncode == (1 if ending == "apply" else 0)
    assert read(outside) == there
    assert ending == "apply" or run.recovered()["dir/0"] == file(0)


def test_files_land_as_new_and_in_the_order_in_which_they_were_written(pending):
    order = ["b.c", "b.o", "a.o", "a.c"]
    run = pending({}, {name: file(name) for name in order})
    for seconds, name in enumerate(order):
        os.utime(run.directory / "0/upper" / name, (seconds, seconds))
    (run.ws / "built-meanwhile").touch()
    assert run.picket("apply").returncode == 0
    times = [(run.ws / name).stat().st_mtime_ns for name in ["built-meanwhile", *order]]
    assert times == sorted(set(times))


def test_a_diff_is_shown_to_a_caller_that_ignores_its_children(desk):
    Pending(desk.ws, desk.home, {"a": file("old")}, {"a": file("new")})
    shown = desk.picket(
        "changes", ID, "--diff", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    )
    assert "+<new>" in shown.stdout


def test_named_paths_are_applied_with_the_directories_that_they_need_and_the_rest_stays_pending(in_memory):
    run = Pending(in_memory / "ws", in_memory / "home", BEFORE, AFTER, FOREIGN)
    assert "has no change at" in run.picket("apply", paths=["lib", "untouched"]).stderr
    assert read(run.ws) == BEFORE
    (run.ws / "right").write_text("<mine>")
    assert "still pending" in run.picket("apply", paths=["lib/a", "to-folder/file", "src/"]).stdout
    part = {name: AFTER[name] for name in ("lib", "lib/a", "to-folder", "to-folder/file")}
    expected = {name: it for name, it in BEFORE.items() if not name.startswith("src")} | part
    assert read(run.ws) == expected | {"right": file("mine")}
    listed = run.picket("changes").stdout
    assert "lib/b" in listed and "lib/a" not in listed and "src" not in listed
    assert run.picket("apply").returncode == 1
    assert run.picket("apply", paths=["lib", "left"]).returncode == 0
    assert run.picket("discard").returncode == 0
    assert read(run.ws) == expected | {"right": file("mine"), "left": AFTER["left"], "lib/b": AFTER["lib/b"]}


@pytest.mark.parametrize("then", ["apply", "discard"])
def test_an_apply_of_named_paths_that_is_killed_never_reaches_the_others(in_memory, then):
    before = {"a": file("a"), "b": file("b"), "c": file("c")}
    after = {"a": file("a, edited"), "b": file("b, edited"), "d": file("c")}
    part = {"a": before["a"], "b": after["b"], "c": before["c"], "d": after["d"]}
    for step in itertools.count(1):
        run = Pending(in_memory / "ws", in_memory / "home", before, after)
        if not run.picket("apply", "kill", step, paths=["b", "d"]).was_hit:
            break
        if then == "discard":
            assert run.picket("discard").returncode == 0 and read(run.ws) in (before, part)
            continue
        again = run.picket("apply", paths=["b", "d"])
        assert again.returncode == 0 or "has no change at" in again.stderr
        assert read(run.ws) == part
        assert run.picket("apply").returncode == 0 and read(run.ws) == after and not run.exists()
    assert step > 20
