"""picket-launch is setuid root, and the daemon believes no launcher. Each case is a user's own steps."""

import json
import os
import socket
import struct
import subprocess

import guest
import pytest
from lab import select

CONTROL = "/run/picket/control.sock"


def launch(lab, steps, script="true", uid=None):
    """Runs a script after the steps. Returns what it printed, or else why the helper gave up."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs, os.fdopen(os.memfd_create("job"), "w+") as job:
        job.write("\0".join(["exec", "/bin/sh", "3", "sh", "-c", script, f"PATH={guest.SEARCH_PATH}", ""]))
        job.seek(0)
        numbers = [theirs.fileno(), job.fileno()]
        words = map(str, [*numbers, lab.uid if uid is None else uid, lab.uid, *steps])
        done = lab.unconfined("picket-launch", *words, pass_fds=numbers, stderr=subprocess.STDOUT)
        theirs.close()
        return done.stdout + ours.recv(2048)[5:].rstrip(b"\0").decode()


def overlay(lab, lower, upper=None, place=None):
    upper = upper or lab.mkdir(lab.out / "upper")
    opened = [word for path in (lower, upper, lab.mkdir(lab.out / "work")) for word in ("open", path)]
    return [*opened, "overlay", place or lab.ws, 0, "-", "-", 1, 2]


@pytest.fixture
def closed(lab):
    """A file that anyone could read, in a directory that only root can enter."""
    guest.shell(f"cd {lab.top}; mkdir -p roots/closed/inner; echo secret >roots/closed/inner/file")
    (lab.top / "roots/closed").chmod(0o700)
    return lab.top / "roots/closed"


def test_nothing_of_its_rights_is_left(lab):
    setuid = lab.top / "id"
    guest.shell(f"install -m 4755 /usr/bin/id {setuid}")
    shown = launch(lab, [], f"{setuid} -u; grep -E '^(Uid|Cap(Inh|Prm|Eff|Amb))' /proc/self/status").split()
    assert set(shown) - {"Uid:", "CapInh:", "CapPrm:", "CapEff:", "CapAmb:"} == {str(lab.uid), "0" * 16}
    assert lab.unconfined(setuid, "-u").stdout == "0\n"
    assert "only root" in launch(lab, [], "id -u", uid=0)
    by_hand = lab.unconfined("picket-launch")
    assert by_hand.returncode == 2 and "not for running by hand" in by_hand.stderr


def test_it_opens_only_what_the_user_could(lab, root_lab, closed):
    steps, script = ["hold", closed / "inner", "restore", 0, lab.ws], f"cat {lab.ws}/file"
    assert launch(root_lab, steps, script) == "secret\n"
    assert "Permission denied" in launch(lab, steps, script)
    assert launch(lab, ["scratch", 0, 1, "place", 0, closed.parent / "made"]) == ""
    assert not (closed.parent / "made").exists()


def test_an_open_directory_laid_over_a_closed_one_shows_nothing(lab, root_lab, closed):
    lab.mkdir(lab.out / "upper/closed")
    steps, script = overlay(lab, closed.parent), f"cat {lab.ws}/closed/inner/file"
    assert "Permission denied" in launch(lab, steps, script)
    # This is what an overlay that was mounted with root's rights gives the same user.
    as_user = f"setpriv --reuid {lab.uid} --regid {lab.uid} --clear-groups {script}"
    guest.shell(f"rm -rf {lab.out}/work/work")
    assert launch(root_lab, steps, as_user) == "secret\n"


def test_a_redirect_into_a_closed_directory_shows_nothing(lab, root_lab, closed):
    os.setxattr(lab.mkdir(lab.out / "upper/door"), "trusted.overlay.redirect", b"/closed/inner")
    steps, script = overlay(lab, closed.parent), f"cat {lab.ws}/door/file"
    assert "Permission denied" in launch(lab, steps, script)
    as_user = f"setpriv --reuid {lab.uid} --regid {lab.uid} --clear-groups {script}"
    guest.shell(f"rm -rf {lab.out}/work/work")
    assert launch(root_lab, steps, as_user) == "secret\n"


def test_it_reads_the_marks_of_the_users_own_directories_only(lab, closed):
    # The first descriptor that it opens takes the lowest free number.
    assert launch(lab, ["open", lab.out, "read-marks", 3], "echo ran") == "ran\n"
    assert "directories of your own" in launch(lab, ["open", closed.parent, "read-marks", 3], "echo ran")


def test_copying_up_puts_no_file_in_another_users_directory(lab, closed):
    lab.write(lab.out / "lower/planted")
    steps = overlay(lab, lab.out / "lower", upper=closed.parent)
    assert "directories of your own" in launch(lab, steps, f"echo >>{lab.ws}/planted")
    assert not (closed.parent / "planted").exists()
    assert launch(lab, overlay(lab, lab.out / "lower"), f"echo >>{lab.ws}/planted") == ""
    assert (lab.out / "upper/planted").exists()


def test_what_a_mount_hides_stays_hidden(lab, root_lab):
    hidden = lab.write(lab.top / "lower/covered/file", "secret\n")
    guest.shell(f"mount -t tmpfs none {hidden.parent}")
    try:
        script = f"cat {lab.ws}/covered/file"
        assert "something is mounted in it" in launch(lab, overlay(lab, lab.top / "lower"), script)
        assert "No such file" in launch(lab, ["hold", lab.top / "lower", "restore", 0, lab.ws], script)
        assert "No such file" in launch(lab, ["open", hidden.parent, "restore", 0, lab.ws], f"cat {hidden}")
        assert launch(root_lab, overlay(lab, lab.top / "lower"), script) == "secret\n"
    finally:
        guest.shell(f"umount {hidden.parent}")


@pytest.mark.parametrize(
    "steps, cause",
    [
        (["scratch", 0, 1, "restore", 0, "/proc"], "which is in /proc"),
        (["open", "/proc/self/cwd"], "Too many levels of symbolic links"),
        (["open", "."], "Invalid argument"),
        (["scratch", 0, -1], "more than the limit"),
        (["overlay", "/lab", 7, "-", "-", 8, 9], "cannot examine"),
        (["overlay", "/lab"], "lacks an operand"),
        (["exec", "/bin/true", 0], 'knows no step "exec"'),
    ],
)
def test_bad_steps_are_refused(lab, steps, cause):
    assert cause in launch(lab, steps, "echo ran")


def test_the_kernels_own_files_are_not_shown_through_an_overlay(lab):
    assert "the kernel's own files" in launch(lab, overlay(lab, "/sys/class/net"))


CLAIM = """
import json, os, socket, sys
child = os.fork()
if not child:
    os.execvp("sh", ["sh", "-c", sys.argv[1], "-", "setpriv", "--nnp", "sh", "-c", "kill -STOP $$"])
os.waitpid(child, os.WUNTRACED)
context = {"workspace": os.getcwd(), "searchPath": "/usr/bin", "scratch": ["/tmp"]}
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[2])
    request = {"protocol": 1, "op": "start", "pid": child, "context": context}
    daemon.sendall(json.dumps(request).encode() + b"\\n")
    print(json.loads(daemon.makefile().readline())["error"])
os.kill(child, 9)
"""
PRIVATE = "mount -t tmpfs picket /tmp"


@pytest.mark.parametrize(
    "mounts, verdict",
    [
        ("true", "/tmp is not private scratch space"),
        ("mount --bind /dev/shm /tmp", "/tmp is not private scratch space"),
        (
            f"{PRIVATE}; mkdir /tmp/picket-cache; mount --bind /lab /tmp/picket-cache",
            "/tmp/picket-cache is the host's",
        ),
        (f"{PRIVATE}; mkdir /tmp/a; mount --bind /home /tmp/a", "/tmp/a is the host's"),
        # It gets as far as the tables, of which it sends none.
        (PRIVATE, "the compiled policy is malformed"),
    ],
)
def test_the_daemon_does_not_take_a_launchers_word_for_scratch_space(lab, mounts, verdict):
    script = f"""exec unshare --map-current-user --keep-caps --mount sh -ec '{mounts}; exec "$@"' - "$@" """
    assert verdict in lab.unconfined("/usr/bin/python3", "-c", CLAIM, script, CONTROL, check=True).stdout


def saved_context(sandbox):
    """Of a repeated key the first counts, as in the daemon."""
    with open(f"/run/picket/sandboxes/{sandbox.id}.json") as file:
        return json.load(file, object_pairs_hook=lambda pairs: dict(reversed(pairs)))["context"]


def reload_by_hand(sandbox, members):
    """`members` is JSON's text, so that it can repeat a key."""
    # A version and a size are all that the daemon asks of a user's own tables.
    tables = struct.pack("24x2I", 1, 4096).ljust(4096, b"\0")
    claim = {"protocol": 1, "op": "reload", "sandbox": sandbox.id, "generation": 1, "payloadBytes": 4096}
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(CONTROL)
        daemon.sendall(f"{json.dumps(claim)[:-1]}, {members}}}\n".encode() + tables)
        assert json.loads(daemon.makefile().readline())["generation"] == 2


@pytest.mark.parametrize("copies", [1, 3])
def test_a_reload_cannot_claim_more_scratch_space(lab, copies):
    sandbox = lab.sandbox({"filesystem": {"allowedWritePaths": ["/tmp"]}})
    context = saved_context(sandbox)
    verified = context.pop("scratch")
    assert "/tmp" not in verified
    reload_by_hand(sandbox, f'"context": {json.dumps(context)[:-1]}' + ', "scratch": ["/tmp"]' * copies + "}")
    assert saved_context(sandbox)["scratch"] == verified


def test_a_grant_cannot_put_members_of_its_own_into_the_record_of_its_end(lab):
    sandbox = lab.sandbox()
    grants = [
        {"kind": "read", "target": "/a", "untilMs": 1, "sandbox": "another", "type": "alert"},
        "no object",
    ]
    reload_by_hand(
        sandbox, f'"context": {json.dumps(saved_context(sandbox))}, "grants": {json.dumps(grants)}'
    )

    def ends():
        return select(sandbox.events(), type="sandbox", op="grant-end")

    guest.wait_until(lambda: len(ends()) == 2, "both records")
    assert [(end["sandbox"], end.get("target")) for end in ends()] == [(sandbox.id, "/a"), (sandbox.id, None)]
