"""Path rules, and the part of the baseline that any shell script needs."""

import os
import stat
from pathlib import Path

import filesystems
import pytest
from actor import AT_FDCWD, OK


def blocking(*paths, key="blockedReadPaths"):
    return {"filesystem": {key: list(paths)}}


def test_devices_pipes_and_inherited_streams(lab):
    log = lab.write(lab.out / "log", "")
    script = (
        "set -e; echo x >/dev/null; head -c1 /dev/urandom | wc -c; cat <(echo piped); echo noted >/dev/stderr"
    )
    with log.open("w") as stderr:
        run = lab.run("bash", "-c", script, stderr=stderr)
    assert (run.returncode, run.stdout, log.read_text(), run.denials()) == (0, "1\npiped\n", "noted\n", [])


def test_files_that_have_no_path_can_be_reopened_and_changed(lab):
    sandbox = lab.sandbox()
    memory = sandbox.must("memfd_create", "name", 0)
    assert sandbox.open(f"/proc/self/fd/{memory}", os.O_RDWR | os.O_TRUNC) == OK
    assert sandbox.call("fchmod", memory, 0o600) == sandbox.call("utimensat", memory, 0, 0, 0) == OK
    assert sandbox.read("/proc/self/ns/net") == OK
    assert sandbox.denials() == []


def test_root_can_neither_stop_tracing_nor_read_securityfs(root_lab):
    switch = Path("/sys/kernel/tracing/tracing_on")
    script = f"! (echo 0 >{switch}) && ! touch -c {switch} && ! cat /sys/kernel/security/lsm"
    with filesystems.mounted("tracefs", switch.parent):
        switch.write_text("1")
        run = root_lab.sh(script)
        assert (run.returncode, switch.read_text()) == (0, "1\n")
        assert run.attempts(target=switch, rule="self-protection") == 2
        assert run.attempts(target="/sys/kernel/security/lsm", class_="SCOPE_ESCAPE") == 1
        root_lab.sh(f"cat {switch}", policy={"filesystem": {"allowedReadPaths": [switch]}}).assert_clean()
        root_lab.prepare(f"echo 0 >{switch}; cat /sys/kernel/security/lsm")
        assert switch.read_text() == "0\n"


@pytest.mark.parametrize("user", ["alice", "root"])
def test_scratch_space_is_private_and_a_workspace_can_be_in_it(make_lab, user):
    lab = make_lab(user, under="/tmp")
    theirs = lab.write(f"/tmp/{lab.top.name}-theirs")
    run = lab.run(
        "bash",
        "-ec",
        f"""
        echo x >$(mktemp)
        wc -c <<<$(head -c 70000 /dev/zero | tr '\\0' x)
        echo x >/tmp/fixed-name
        echo kept >result
        cat {theirs} || echo unreadable
    """,
    ).assert_clean()
    assert run.stdout == "70001\nunreadable\n"
    assert (lab.ws / "result").read_text() == "kept\n" and not os.path.exists("/tmp/fixed-name")
    assert lab.outside().read(theirs) == OK


def test_what_lies_beside_a_workspace_in_tmp_is_refused_with_a_record(make_lab):
    lab = make_lab(under="/tmp")
    neighbour, sandbox = lab.write(lab.out / "file"), lab.sandbox()
    assert (sandbox.read(neighbour), sandbox.write(lab.out / "new")) == ("EACCES", "EACCES")
    assert sandbox.attempts(class_="SCOPE_ESCAPE") == 2
    assert lab.outside().read(neighbour) == OK


def test_links_and_renames_within_the_workspace(lab):
    lab.sh("mkdir a b; touch a/f; ln a/f b/g; mv a/f b/f; mv b c; test -f c/g; rm -r c").assert_clean()
    assert os.listdir(lab.ws) == ["a"]


def test_a_glob_covers_files_made_and_replaced_later(lab):
    sandbox, outside = lab.sandbox(blocking("**/.env")), lab.outside()
    secret = lab.write("new/.env")
    assert sandbox.read(secret) == "EACCES"
    lab.write("new/replacement").rename(secret)
    assert (sandbox.read(secret), outside.read(secret)) == ("EACCES", OK)
    assert sandbox.read(lab.write("new/.env.example")) == OK
    assert sandbox.attempts(target=secret, class_="BLOCKED_PATH", rule="filesystem.blockedReadPaths[0]") == 2


def test_a_write_block_with_a_wildcard(lab):
    lock, deeper = lab.write("a/lock"), lab.write("a/b/lock")
    sandbox = lab.sandbox(blocking("*/lock", key="blockedWritePaths"))
    assert [sandbox.write(lock), sandbox.read(lock), sandbox.write(deeper)] == ["EACCES", OK, OK]
    assert sandbox.attempts(target=lock, rule="filesystem.blockedWritePaths[0]") == 1
    assert lab.outside().write(lock) == OK


def directory_of_length(base, length):
    path = str(base)
    while length - len(path) > 202:
        path += "/" + "d" * 200
    return path + "/" + "e" * (length - len(path) - 1)


def test_depth_and_length_change_no_verdict(lab):
    sandbox, outside = lab.sandbox(blocking("*.key")), lab.outside()
    for base in (lab.ws, lab.out):
        directories = [str(base) + "/d" * (depth - len(base.parts)) for depth in (19, 21, 64, 300)]
        directories += [directory_of_length(base, length - len("/a.txt")) for length in (255, 257, 4000)]
        for directory in directories:
            os.makedirs(directory, exist_ok=True)
            plain, blocked = lab.write(f"{directory}/a.txt"), lab.write(f"{directory}/a.key")
            assert sandbox.read(plain) == (OK if base == lab.ws else "EACCES")
            assert (sandbox.read(blocked), outside.read(blocked), outside.read(plain)) == ("EACCES", OK, OK)
    assert (sandbox.attempts(class_="BLOCKED_PATH"), sandbox.attempts(class_="SCOPE_ESCAPE")) == (14, 7)
    assert max(len(event["target"]) for event in sandbox.denials()) == 4000


def test_a_path_past_path_max_is_denied(lab):
    sandbox, outside = lab.sandbox(), lab.outside()
    for _ in range(21):
        outside.must("mkdir", "d" * 200, 0o755)
        for actor in (outside, sandbox):
            actor.must("chdir", "d" * 200)
    assert (outside.write("file"), sandbox.read("file")) == (OK, "EACCES")
    assert sandbox.attempts(rule="unjudgeable") == 1


def snapshot(directory):
    return {
        path: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in (directory, *directory.iterdir())
        for status in [path.lstat()]
    }


def test_nothing_changes_in_a_read_only_folder(lab):
    file, folder = lab.write(lab.out / "file"), lab.mkdir(lab.out / "folder")
    os.setxattr(file, "user.old", b"x")
    changes = [
        ("create", "open", lab.out / "new", os.O_WRONLY | os.O_CREAT, 0o644),
        ("write", "open", file, os.O_WRONLY),
        ("write", "open", file, os.O_RDONLY | os.O_TRUNC),
        ("write", "open", folder, os.O_WRONLY | os.O_TMPFILE, 0o644),
        ("mkdir", "mkdir", lab.out / "made", 0o755),
        ("link", "link", file, lab.out / "hard"),
        ("link", "link", file, lab.ws / "writable"),
        ("symlink", "symlink", "file", lab.out / "soft"),
        ("create", "mknod", lab.out / "fifo", stat.S_IFIFO | 0o644, 0),
        ("truncate", "truncate", file, 1),
        ("chmod", "chmod", file, 0o600),
        ("chown", "chown", file, lab.uid, lab.uid),
        ("setxattr", "setxattr", file, "user.new", b"x", 1, 0),
        ("removexattr", "removexattr", file, "user.old"),
        ("utimes", "utimensat", AT_FDCWD, file, 0, 0),
        ("rename", "rename", folder, lab.out / "renamed"),
        ("unlink", "unlink", file),
    ]
    changes.append(("rmdir", "rmdir", lab.mkdir(lab.out / "empty")))
    before = snapshot(lab.out)
    sandbox = lab.sandbox({"filesystem": {"allowedReadPaths": [lab.out]}})
    assert sandbox.read(file) == OK
    assert [sandbox.call(*call) for _, *call in changes] == ["EACCES"] * len(changes)
    assert snapshot(lab.out) == before
    events = sandbox.denials()
    assert sorted(event["op"] for event in events for _ in range(event["count"])) == sorted(
        op for op, *_ in changes
    )
    assert {event["class"] for event in events} == {"SCOPE_ESCAPE"}
    outside = lab.outside()
    assert [outside.call(*call) for _, *call in changes] == [OK] * len(changes)


def test_no_other_spelling_leads_out(lab):
    secret, sibling = lab.write(lab.out / "secret"), lab.write(f"{lab.ws}2/secret")
    (lab.ws / "link").symlink_to(secret)
    sandbox = lab.sandbox()
    for actor, expected in ((sandbox, "EACCES"), (lab.outside(), OK)):
        results = [
            actor.read(path) for path in ("../out/secret", "link", f"/proc/self/root{secret}", sibling)
        ]
        results.append(actor.call("openat", actor.must("open", lab.out, os.O_PATH), "secret", os.O_RDONLY))
        results.append(actor.read(f"/proc/self/fd/{actor.must('open', secret, os.O_PATH)}"))
        assert results == [expected] * 6
    assert (sandbox.attempts(target=secret), sandbox.attempts(target=sibling)) == (5, 1)


def test_read_only_outside_root_can_be_turned_off(lab):
    file = lab.write(lab.out / "file")
    policy = {"filesystem": {"allowedReadPaths": [lab.out]}}
    assert lab.sandbox(policy).write(file) == "EACCES"
    assert lab.sandbox({**policy, "workspace": {"readOnlyOutsideRoot": False}}).write(file) == OK


def test_first_uses_deletes_and_renames_are_recorded(lab):
    lab.write("a")
    events = lab.sh("cat a a; echo x >>a; echo y >>a; mv a b; rm b").assert_clean().events()
    assert [
        (event["op"], event["target"], event.get("to")) for event in events if event["type"] == "file"
    ] == [
        ("read", f"{lab.ws}/a", None),
        ("write", f"{lab.ws}/a", None),
        ("rename", f"{lab.ws}/a", f"{lab.ws}/b"),
        ("unlink", f"{lab.ws}/b", None),
    ]


def test_names_stay_text_in_the_log_and_the_terminal(lab):
    name = b"\x1b]0;title\x07\xff\n\xc2\x9b"
    secret = lab.write(lab.out / os.fsdecode(name))
    run = lab.run("sh", "-c", 'cat "$0" 2>/dev/null', secret)
    [event] = run.denials()
    assert event["target"] == f"{lab.out}/\x1b]0;title\x07\\xff\n\x9b"
    printed = run.stderr + "".join(
        lab.picket(command, event["sandbox"]).stdout for command in ("why", "events")
    )
    assert "title" in run.stderr and not set(printed) & set("\x1b\x07\x9b")


def test_a_blocked_directory_cannot_be_watched_but_one_that_is_merely_outside_can(lab, set_ceiling):
    vault = lab.mkdir(lab.out / "vault")
    set_ceiling({"filesystem": {"blockedReadPaths": [vault]}})
    hidden, sandbox = lab.mkdir("hidden"), lab.sandbox({"filesystem": {"blockedReadPaths": ["hidden"]}})

    def watch(actor, path):
        return actor.call("inotify_add_watch", actor.must("inotify_init1", 0), path, 0xFFF)

    assert (watch(sandbox, hidden), watch(lab.outside(), hidden)) == ("EACCES", OK)
    assert [watch(sandbox, path) for path in (lab.ws, lab.top, lab.write(".env"))] == [OK] * 3
    assert (watch(sandbox, vault), watch(lab.outside(), vault)) == ("EACCES", OK)
    assert [(event["target"], event["rule"]) for event in sandbox.denials()] == [
        (str(hidden), "filesystem.blockedReadPaths[0]"),
        (str(vault), "ceiling:filesystem.blockedReadPaths[0]"),
    ]
