"""What is moved to scratch space can be got back, and other work there stays quiet."""

import os
import re
import signal
import time
from pathlib import Path

import guest
import pytest
from dry_runs import tree

STORE = ".local/state/picket/rescued"
POPULATE = "mkdir -p src/empty src/sub; echo a >src/a; echo b >src/sub/b; ln -s a src/link; echo text >file"


def saved_in(lab, stderr):
    [place] = re.findall(r"^picket: they are saved for 14 days in (.*)$", stderr, re.MULTILINE)
    assert Path(place).parent == lab.home / STORE
    return Path(place)


def texts(top):
    return {f"/{name}": it[2].decode() for name, it in tree(top).items() if isinstance(it[2], bytes)}


@pytest.mark.parametrize("user", ["alice", "root"])
def test_what_is_moved_to_scratch_space_is_saved_and_the_user_is_told(make_lab, user):
    lab = make_lab(user)
    lab.prepare(POPULATE + "; echo 1 >one; echo 2 >two; chmod 751 file; touch -d 2001-01-01 file")
    source, status = tree(lab.ws / "src"), (lab.ws / "file").stat()
    # Unconfined, the file stays where it was moved.
    control = Path(f"/var/tmp/control-{lab.top.name}")
    lab.prepare(f"echo text >control; mv control {control}")
    assert control.read_text() == "text\n"
    run = lab.sh(
        "echo junk >/tmp/junk; sleep 0.1; mv file /var/tmp/; mv src /tmp/; mv one /dev/shm/1; rm two"
    )
    assert (run.returncode, run.denials(), os.listdir(lab.ws)) == (0, [], [])
    saved = saved_in(lab, run.stderr)
    assert "/dev/shm/1" in run.stderr and saved.stat().st_mode == 0o40700
    assert texts(saved) == {
        "/var/tmp/file": "text\n",
        "/tmp/src/a": "a\n",
        "/tmp/src/sub/b": "b\n",
        "/dev/shm/1": "1\n",
    }
    assert tree(saved / "tmp/src").keys() == source.keys()
    copy = (saved / "var/tmp/file").stat()
    assert (copy.st_mode, copy.st_uid, copy.st_mtime) == (status.st_mode, lab.uid, status.st_mtime)
    assert lab.run("cat", saved / "var/tmp/file").returncode == 1


WAYS = {
    "edited after": ("mv file /tmp/x; sed -i s/text/edited/ /tmp/x", {"/tmp/x": "edited\n"}),
    "copied, then removed": ("cat file >/tmp/x; rm file", {"/tmp/x": "text\n"}),
    "made by the run": ("echo new >new; mv new /tmp/x", {"/tmp/x": "new\n"}),
    "replaced after": ("cp file /tmp/file.bak; rm file; echo new >file", {"/tmp/file.bak": "text\n"}),
    "renamed first": ("cat file >/tmp/x; mv file other; rm other", {"/tmp/x": "text\n"}),
    "closed": ("mkdir /tmp/d; mv file /tmp/d; chmod 0 /tmp/d/file /tmp/d", {"/tmp/d/file": "text\n"}),
    "by a library": (
        # It is known by its time, which has to lie a tick before the copy is made.
        """printf new >new; sleep 0.1; python3 -Sc 'import shutil; shutil.move("new", "/tmp/x")'""",
        {"/tmp/x": "new"},
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_any_way_of_moving_counts(lab, way):
    script, expected = WAYS[way]
    lab.write("file")
    assert texts(saved_in(lab, lab.sh(script).stderr)) == expected


def test_a_dry_run_and_a_workspace_within_scratch_space_are_covered(make_lab):
    lab = make_lab()
    lab.write("file")
    assert texts(saved_in(lab, lab.sh("mv file /tmp", flags=["--dry-run"]).stderr)) == {"/tmp/file": "text\n"}
    inner = lab.mkdir(f"/var/tmp/ws-of-{lab.top.name}")
    lab.prepare("echo text >file; echo stays >stays", cwd=inner)
    assert texts(saved_in(lab, lab.sh("mv file /var/tmp", cwd=inner).stderr)) == {"/var/tmp/file": "text\n"}


def test_ordinary_work_in_scratch_space_is_quiet_and_leaves_nothing(lab):
    lab.prepare(POPULATE + "; git init -q")
    script = """
        cp -a src /tmp/copy; echo junk >/var/tmp/junk; mv /var/tmp/junk /dev/shm/
        git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
        echo built >/tmp/built; mv /tmp/built .; echo >unread; rm unread built; echo more >>/dev/shm/junk
    """
    lab.sh(script).assert_clean()
    lab.sh("mv file /tmp/; mv /tmp/file .; echo junk >/tmp/junk; rm -r src /tmp/junk").assert_clean()
    lab.write("old")
    lab.sh("echo junk >/tmp/junk; rm old").assert_clean()
    assert not (lab.home / STORE).exists()


def test_it_is_saved_when_the_launcher_and_its_whole_job_are_killed(lab):
    lab.write("file")
    script = "mv file /var/tmp/; echo moved; exec sleep 1000"
    launcher = lab.start(*lab.run_words(), "sh", "-c", script, text=True, start_new_session=True)
    assert launcher.stdout.readline() == "moved\n"
    os.killpg(launcher.pid, signal.SIGKILL)
    saved = saved_in(lab, launcher.communicate(timeout=guest.PATIENCE)[1])
    assert texts(saved) == {"/var/tmp/file": "text\n"}
    # Nobody may have been listening, so the next run says it again.
    assert saved_in(lab, lab.run("true").stderr) == saved
    lab.run("true").assert_clean()


def test_with_a_full_home_it_is_saved_in_the_hosts_temporary_directory(lab):
    state = lab.mkdir(lab.home / ".local/state")
    guest.shell(f"mount -t tmpfs -o size=64k,uid={lab.uid},mode=700 none {state}")
    try:
        lab.write("file", "x" * 100000)
        run = lab.sh("mv file /tmp/")
        [place] = re.findall(r"No space left on device\), and are in (/var/tmp/.*)", run.stderr)
        assert texts(place) == {"/tmp/file": "x" * 100000} and os.stat(place).st_mode == 0o40700
    finally:
        guest.shell(f"umount {state}")


def test_saved_files_go_after_14_days(lab):
    for days in (13, 15):
        lab.write(lab.home / STORE / f"old{days}/tmp/file")
        os.utime(lab.home / STORE / f"old{days}", (time.time() - days * 86400,) * 2)
    lab.run("true").assert_clean()
    assert os.listdir(lab.home / STORE) == ["old13"]


def test_the_oldest_go_sooner_once_the_earlier_ones_pass_4_gib(lab):
    large = lab.write(lab.out / "large", "x" * (4 << 20))
    for hours, name in enumerate(["newer", "older"], 1):
        directory = lab.mkdir(lab.home / STORE / name)
        for number in range(600):  # Each name counts.
            os.link(large, directory / str(number))
        os.utime(directory, (time.time() - hours * 3600,) * 2)
    lab.write("file")
    said = lab.sh("mv file /tmp/").stderr
    assert f"removed {lab.home / STORE}/older" in said
    assert set(os.listdir(lab.home / STORE)) == {"newer", saved_in(lab, said).name}


def test_under_sudo_and_in_a_user_namespace_the_files_are_the_users(make_lab):
    lab, root = make_lab(), make_lab("root")
    lab.prepare("echo 1 >one; echo 2 >two")
    in_namespace = lab.unconfined("setpriv", "--no-new-privs", *lab.run_words(), "mv", "one", "/tmp").stderr
    assert "user namespace" in in_namespace and texts(saved_in(lab, in_namespace)) == {"/tmp/one": "1\n"}
    said = root.picket("run", "--", "mv", "two", "/tmp", cwd=lab.ws, env={"SUDO_UID": str(lab.uid)}).stderr
    [place] = re.findall(r"(?:days|are) in (/.*)$", said, re.MULTILINE)
    assert tree(place)["tmp/two"][1:] == (lab.uid, b"2\n")
