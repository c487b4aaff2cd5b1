"""A block holds under every name that a file system takes for the file."""

import json
import os
from contextlib import ExitStack

import filesystems
import guest
import pytest
from actor import OK
from lab import parse_events

POLICY = {"filesystem": {"blockedReadPaths": ["Keys/Signing-Key.pem"], "blockedWritePaths": [".envrc"]}}
ANY_CASE = [".ENV", ".Env", "KEYS/signing-key.PEM", ".SSH/id"]
PADDED = [".ssh./id", "Keys/Signing-Key.pem.."]
SPELLINGS = {
    "vfat": [*ANY_CASE, *PADDED, "ENV~1", "ssh~1/id", "KEYS/SIGNIN~1.PEM"],
    "exfat": [*ANY_CASE, *PADDED],
    "ext4": [*ANY_CASE, ".\u017f\u017fh/id", ".\u00dfh/id", "\u212aeys/Signing-Key.pem"],
}


def forget_names():
    """A dentry keeps the spelling that it was first looked up by."""
    guest.shell("echo 2 >/proc/sys/vm/drop_caches")


@pytest.fixture
def mount_workspace(lab):
    """Puts a new file system on the workspace."""
    with ExitStack() as stack:

        def mount(kind):
            filesystems.load_modules()
            options = f"uid={lab.uid},gid={lab.uid}" if "fat" in kind else ""
            features = "-O casefold" if kind == "ext4" else ""
            stack.enter_context(filesystems.mounted(kind, lab.ws, options, features))
            if kind == "ext4":
                guest.shell(f"rmdir {lab.ws}/lost+found; chown {lab.user}: {lab.ws}")

        yield mount


@pytest.fixture(params=SPELLINGS)
def kind(request, lab, mount_workspace):
    """The type of a workspace that ignores case."""
    mount_workspace(request.param)
    if request.param == "ext4":
        lab.ws = lab.mkdir("project")
        guest.shell(f"chattr +F {lab.ws}")
    lab.prepare("mkdir -p Keys .ssh .git/hooks; touch .env .env.example Keys/Signing-Key.pem .ssh/id ReadMe")
    return request.param


def test_no_other_spelling_reads_or_plants_a_blocked_file(lab, kind):
    planted = [".ENVRC", ".GIT/hooks/x", ".git/HOOKS/y", *["GIT~1/hooks/z", ".envrc."] * (kind == "vfat")]
    questions = [("read", name) for name in SPELLINGS[kind]] + [("write", name) for name in planted]
    policy = lab.policy(POLICY)
    sandbox, outside = lab.sandbox(policy), lab.outside()
    for op, name in questions:
        forget_names()
        assert getattr(sandbox, op)(name) == "EACCES", name
    denials = sandbox.denials(class_="BLOCKED_PATH")
    assert [event["target"] for event in denials] == [f"{lab.ws}/{name}" for _, name in questions]

    lines = "".join(json.dumps({"op": op, "target": name}) + "\n" for op, name in questions)
    explained = parse_events(lab.picket("explain", "--batch", "--policy", policy, input=lines).stdout)
    assert [answer["rule"] for answer in explained] == [event["rule"] for event in denials]
    replayed = lab.picket("replay", "--sandbox", sandbox.id, "--policy", policy)
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr

    assert [getattr(outside, op)(name) for op, name in questions] == [OK] * len(questions)
    assert (lab.ws / ".envrc").exists() and (lab.ws / ".git/hooks/x").exists()


def test_ordinary_work_goes_on_and_no_move_gets_round_a_block(lab, kind):
    script = (
        "cat README .env.example; mkdir Src; echo x >SRC/a.c; mv src/A.C Src/b.c; mv SRC Lib; cat lib/B.C"
    )
    assert lab.sh(script, policy=POLICY).assert_clean().stdout == "x\n"
    lab.prepare("mkdir -p Lib/sub/hooks; touch Lib/sub/hooks/x")
    moves = [("Lib/sub", "Lib/.GIT"), ("KEYS", "Other"), ("ReadMe", ".ENVRC")]
    sandbox, outside = lab.sandbox(POLICY), lab.outside()
    forget_names()
    assert [sandbox.call("rename", *move) for move in moves] == ["EXDEV", "EXDEV", "EACCES"]
    assert [outside.call("rename", *move) for move in moves] == [OK] * 3


def test_a_directory_tells_case_apart_until_it_is_set_not_to(lab, mount_workspace):
    mount_workspace("ext4")
    folder, sandbox = lab.mkdir("folder"), lab.sandbox()
    assert sandbox.write(folder / ".ENV") == OK
    os.unlink(folder / ".ENV")
    assert sandbox.sh("chattr +F folder") == 0, sandbox.output
    lab.write(folder / ".Env")
    assert (sandbox.write(folder / ".Env"), lab.outside().write(folder / ".env")) == ("EACCES", OK)
    assert os.listdir(folder) == [".Env"]


def test_a_share_may_ignore_case_even_beneath_an_overlay(lab, mount_workspace):
    """Only its server knows. This one tells case apart, as one on Windows or macOS would not."""
    for kind in ("9p", "overlay"):
        mount_workspace(kind)
        sandbox = lab.sandbox({"filesystem": {"blockedReadPaths": ["BASELINE.json"]}})
        assert (sandbox.read("baseline.json"), lab.outside().read("baseline.json")) == ("EACCES", OK)
        assert sandbox.read("policy.schema.json") == OK
        sandbox.close()


def test_no_other_spelling_gets_round_the_review_of_files_that_run_code(lab, kind):
    lab.prepare("git init -q")
    script = """
        echo '[core] fsmonitor = ./x' >>.GIT/CONFIG; echo ./x >.ENVRC
        git config user.name Alice; git config user.name; git config core.fsmonitor; ls .envrc 2>/dev/null
    """
    forget_names()
    assert lab.run("sh", "-c", script).stdout == "Alice\n"
    assert lab.unconfined("sh", "-c", script).stdout == "Alice\n./x\n.envrc\n"
