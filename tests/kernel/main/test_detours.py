"""Other ways to a file or a program than its own name, and places that a rule must follow it to."""

import mmap
import os
import shutil
import stat

import calls
import guest
import pytest
from actor import AT_FDCWD, OK
from cgroups import Cgroup, cgroup_of, remove_cgroup
from lab import select
from machine import LOADER

RENAME_EXCHANGE, AT_SYMLINK_FOLLOW = 2, 0x400
EXECVE_32 = 11


def blocking(*paths, key="blockedReadPaths"):
    return {"filesystem": {key: list(paths)}}


def exchange(one, other):
    return ("renameat2", AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE)


def assert_refused_but_possible(lab, sandbox, steps):
    """Each step is an errno and a system call. Unconfined, they must work in this order."""
    assert [sandbox.call(*call) for _, *call in steps] == [error for error, *_ in steps]
    assert sandbox.attempts(class_="BLOCKED_PATH") == sandbox.attempts() == len(steps)
    outside = lab.outside()
    assert [outside.call(*call) for _, *call in steps] == [OK] * len(steps)


@pytest.mark.parametrize("key", ["blockedReadPaths", "blockedWritePaths"])
def test_nothing_moves_out_from_under_a_block(lab, key):
    for name in ("conf/private/a", "conf/private/b", "conf/private/c", "plain", "other/private/a"):
        lab.write(name)
    sandbox = lab.sandbox(blocking("conf/private", key=key))
    steps = [
        ("EACCES", "link", "conf/private/a", "linked"),
        ("EACCES", "rename", "conf/private/b", "moved"),
        ("EACCES", *exchange("plain", "conf/private/c")),
        ("EACCES", *exchange("conf/private/c", "plain")),
        ("EXDEV", *exchange("other", "conf")),
        ("EACCES", "rename", "conf/private", "conf/public"),
        ("EXDEV", "rename", "conf", "renamed"),
    ]
    assert_refused_but_possible(lab, sandbox, steps)


def test_neither_mv_nor_a_descriptor_gets_a_blocked_file_out(lab):
    secret = lab.write("conf/private/key", "secret")
    lab.write("conf/public")
    sandbox = lab.sandbox(blocking("conf/private"))
    assert sandbox.sh("mv conf renamed") == 1
    assert secret.exists() and not (lab.ws / "renamed/private/key").exists()
    for actor, expected in ((sandbox, "EACCES"), (lab.outside(), OK)):
        held = f"/proc/self/fd/{actor.must('open', secret, os.O_PATH)}"
        assert actor.call("linkat", AT_FDCWD, held, AT_FDCWD, "linked", AT_SYMLINK_FOLLOW) == expected
    assert sandbox.attempts(op="link", target=secret) == 1


def test_a_hook_cannot_be_planted_by_moving_or_linking_a_directory(lab):
    lab.write("staged/hooks/pre-commit")
    lab.mkdir("a/.git")
    lab.mkdir("b")
    steps = [
        ("EACCES", "symlink", "../staged", "b/.git"),
        ("EACCES", "symlink", "../../staged/hooks", "a/.git/hooks"),
        ("EXDEV", "rename", "staged", ".git"),
    ]
    assert_refused_but_possible(lab, lab.sandbox(), steps)


@pytest.mark.parametrize("how", ["run", "attach"])
def test_a_later_grandchild_cgroup_is_confined_and_a_sibling_is_not(root_lab, how):
    secret, parent = root_lab.write(root_lab.out / "secret"), Cgroup(root_lab)
    if how == "run":
        log = root_lab.sandbox()
        top = cgroup_of(log.pid)
    else:
        top = parent.path / "confined"
        top.mkdir()
        log = parent.attach({}, "--pid", str(parent.member(child="confined").pid))
    grandchild, sibling = top / "child/grandchild", top.with_name(f"{top.name}-sibling")
    try:
        for cgroup, expected in ((grandchild, "EACCES"), (sibling, OK)):
            cgroup.mkdir(parents=True)
            starter = root_lab.outside()
            assert (
                calls.clone(starter, calls.CLONE_INTO_CGROUP, starter.must("open", cgroup, os.O_PATH)) == OK
            )
            assert cgroup_of(starter.must("getpid")) == cgroup
            assert (starter.read(secret), starter.write(root_lab.ws / "own")) == (expected, OK)
            calls.end_child(starter)
        assert log.attempts(target=secret) == log.attempts() == 1
    finally:
        remove_cgroup(sibling)
        remove_cgroup(parent.path)


def test_a_denied_program_stays_denied_by_any_route(lab):
    (lab.ws / "innocent").symlink_to("/usr/bin/curl")
    (lab.ws / "loader").symlink_to(LOADER)
    script = lab.write("script", "#!/usr/bin/curl -V\n", 0o755)
    sandbox = lab.sandbox({"commands": {"denylist": ["curl"]}})

    def status(actor, *argv):
        result = actor.exec(*argv)
        return actor.value if result == OK else result

    def routes(actor):
        held = actor.must("open", "/usr/bin/curl", os.O_RDONLY)
        return [
            status(actor, "./innocent", "-V"),
            status(actor, f"/proc/self/fd/{held}", "-V"),
            calls.exec_descriptor(actor, held, "innocent", "-V"),
            status(actor, script),
            calls.call32(actor, EXECVE_32, "=./innocent", "@", 0, "--", "innocent", "-V"),
            status(actor, LOADER, "/usr/bin/curl", "-V"),
            status(actor, "./loader", "--argv0", "innocent", "./innocent", "-V"),
        ]

    assert routes(sandbox) == ["EACCES"] * 5 + [127] * 2
    assert sandbox.attempts(target="/usr/bin/curl", rule="commands.denylist[0]") == sandbox.attempts() == 7
    assert status(sandbox, LOADER, "/usr/bin/true") == 0
    assert routes(lab.outside()) == [0, 0, 0, 0, OK, 0, 0]


def test_words_are_judged_on_each_route_too(lab):
    sandbox = lab.sandbox({"commands": {"denylist": ["true no"]}})
    held = sandbox.must("open", "/usr/bin/true", os.O_RDONLY)

    def routes(word):
        return [
            calls.exec_descriptor(sandbox, held, "x", word),
            calls.call32(sandbox, EXECVE_32, "=/usr/bin/true", "@", 0, "--", "x", word),
            (sandbox.exec(LOADER, "/usr/bin/true", word), sandbox.value)[1],
            (sandbox.exec(lab.write(word, f"#!/usr/bin/true {word}\n", 0o755)), sandbox.value)[1],
        ]

    assert (routes("yes"), routes("no")) == ([0, OK, 0, 0], ["EACCES", "EACCES", 127, 128 + 9])
    assert [event.get("killed") for event in sandbox.denials()] == [None, None, None, True]


def test_an_allowlist_refuses_a_program_that_has_no_path(lab):
    program = open("/usr/bin/true", "rb").read()
    sandbox = lab.sandbox({"commands": {"allowlist": ["true"]}})
    for actor, expected in ((sandbox, "EACCES"), (lab.outside(), 0)):
        memory = actor.must("memfd_create", "true", 0)
        actor.must("write", memory, program, len(program))
        assert calls.exec_descriptor(actor, memory, "true") == expected
    assert sandbox.attempts(class_="COMMAND_DENIED") == 1


@pytest.mark.parametrize("flags", [(), ("--audit",)], ids=["enforcing", "audit"])
def test_the_policy_in_the_workspace_cannot_be_changed(lab, flags):
    policy = lab.write("conf/picket.json", '{"filesystem": {"allowedWritePaths": ["conf/picket.json"]}}')
    lab.write("other")
    sandbox = lab.sandbox(policy, flags)
    assert (sandbox.read(policy), sandbox.write("conf/neighbour")) == (OK, OK)
    steps = [
        ("EACCES", "open", policy, os.O_WRONLY),
        ("EACCES", "open", policy, os.O_RDONLY | os.O_TRUNC),
        ("EACCES", "truncate", policy, 0),
        ("EACCES", "chmod", policy, 0o666),
        ("EACCES", "link", policy, "linked"),
        ("EACCES", *exchange("other", policy)),
        ("EACCES", "rename", "other", policy),
        ("EACCES", "unlink", policy),
        ("EXDEV", "rename", "conf", "renamed"),
    ]
    assert_refused_but_possible(lab, sandbox, steps)


def test_nor_can_the_symlinks_that_lead_to_it(lab):
    lab.write("real/v1.json", "{}")
    lab.prepare("ln -s v1.json real/current.json; ln -s current.json real/picket.json; ln -s real conf")
    sandbox = lab.sandbox(lab.ws / "conf/picket.json")
    sandbox.must("unlink", "conf")
    steps = [("EACCES", "unlink", f"real/{name}.json") for name in ("v1", "current", "picket")]
    assert_refused_but_possible(lab, sandbox, [*steps, ("EACCES", "symlink", "elsewhere", "conf")])


@pytest.fixture(params=["alice", "root"])
def overlay(make_lab, request):
    """A lab whose workspace is an overlay, with every file on the lower layer."""
    lab = make_lab(request.param)
    lower, upper, work = (lab.mkdir(lab.top / name) for name in ("lower", "upper", "work"))
    for name in ("edit", "chmod", "touch", "xattr", "rename", "link", "remove", "map", "cut"):
        lab.write(lower / "src" / name)
    for name in ("conf/private/key", "conf/public", "conf/frozen", "old/file"):
        lab.write(lower / name)
    for name in ("tool", "denied"):
        shutil.copy("/usr/bin/true", lower / name)
    guest.shell(f"mount -t overlay -o lowerdir={lower},upperdir={upper},workdir={work} overlay {lab.ws}")
    yield lab
    guest.shell(f"umount --lazy {lab.ws}")


def test_lower_files_can_be_read_and_changed(overlay):
    sandbox = overlay.sandbox()
    assert (sandbox.read("src/edit"), sandbox.write("src/edit"), sandbox.write("src/new")) == (OK, OK, OK)
    for call in (
        ("chmod", "src/chmod", 0o600),
        ("utimensat", AT_FDCWD, "src/touch", 0, 0),
        ("setxattr", "src/xattr", "user.a", "x", 1, 0),
        ("rename", "src/rename", "renamed"),
        ("link", "src/link", "linked"),
        ("unlink", "src/remove"),
        ("truncate", "src/cut", 1),
        ("mknod", "src/fifo", stat.S_IFIFO | 0o600, 0),
        ("mmap", 0, 4096, mmap.PROT_WRITE, mmap.MAP_SHARED, sandbox.must("open", "src/map", os.O_RDWR), 0),
    ):
        sandbox.must(*call)
    assert sandbox.sh("set -e; ./tool; ls -l src; mv old new; mkdir old; rm -r old new") == 0, sandbox.output
    assert (overlay.top / "upper/src/edit").read_text() == "text\n"
    events = sandbox.events()
    assert select(events, verdict="deny", quiet=None) == []
    assert [event["op"] for event in select(events, target=overlay.ws / "src/edit")] == ["read", "write"]
    assert not [event for event in events if "/upper" in str(event) or "/lower" in str(event)]


def test_a_block_holds_across_copy_up(overlay):
    policy = {
        "filesystem": {"blockedReadPaths": ["conf/private"], "blockedWritePaths": ["conf/frozen"]},
        "commands": {"denylist": ["./denied"]},
    }
    sandbox, outside = overlay.sandbox(policy), overlay.outside()
    key, frozen, program = (overlay.ws / name for name in ("conf/private/key", "conf/frozen", "denied"))
    for is_copied_up in (False, True):
        assert (overlay.top / "upper/conf/private/key").exists() == is_copied_up
        refused = [
            sandbox.read(key),
            sandbox.call("link", key, "linked"),
            sandbox.write(frozen),
            sandbox.call("utimensat", AT_FDCWD, frozen, 0, 0),
            sandbox.exec(program),
        ]
        assert refused == ["EACCES"] * 5
        assert (sandbox.read(frozen), sandbox.write("conf/public")) == (OK, OK)
        assert (outside.write(key), outside.write(frozen), outside.exec(program)) == (OK, OK, OK)
        os.utime(program)
    assert [sandbox.attempts(target=target) for target in (key, frozen, program)] == [4, 4, 2]
    for layer in ("lower", "upper"):
        hidden = overlay.top / layer / "conf/private/key"
        assert (sandbox.read(hidden), outside.read(hidden)) == ("EACCES", OK)


def test_a_file_open_for_reading_is_not_changed_by_an_ioctl(lab):
    set_flags, no_dump_with_extents = 0x40086602, (0x80040).to_bytes(8, "little")
    file = lab.write(lab.out / "file")
    sandbox = lab.sandbox({"filesystem": {"allowedReadPaths": [file]}})
    own = sandbox.must("open", lab.write("own"), os.O_RDONLY)
    assert sandbox.call("ioctl", own, set_flags, no_dump_with_extents) == OK
    for actor, expected in ((sandbox, "EACCES"), (lab.outside(), OK)):
        held = actor.must("open", file, os.O_RDONLY)
        assert actor.call("ioctl", held, set_flags, no_dump_with_extents) == expected
        assert actor.open(f"/proc/self/fd/{held}", os.O_WRONLY) == expected
    assert [event["op"] for event in sandbox.denials(target=file)] == ["ioctl", "write"]
