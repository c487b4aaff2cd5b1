"""The kernel remembers verdicts, directories and programs. No change to a path or a policy may be missed."""

import os
import shutil
import stat
import struct
from pathlib import Path

import filesystems
import guest
import passthrough
import pool
import pytest
from actor import AT_FDCWD, OK
from cgroups import Cgroup, cgroup_fixture, remove_cgroup  # noqa: F401
from lab import select

RENAME_EXCHANGE = 2
POLICY = {"filesystem": {"blockedReadPaths": ["vault", "*.key"], "blockedWritePaths": ["frozen"]}}


def warm(actor, *paths):
    assert [actor.read(path) for path in paths * 3] == [OK] * 3 * len(paths)


def test_a_rename_from_outside_takes_effect_at_once(lab):
    sandbox = lab.sandbox(POLICY)
    file, sibling, other = lab.write("a/b/c/file"), lab.write("a/b/c/sibling"), lab.write("other")
    warm(sandbox, file, other)
    other.rename(lab.ws / "other.key")
    assert sandbox.read("other.key") == "EACCES"
    warm(sandbox, file)
    (lab.ws / "a").rename(lab.ws / "vault")
    assert [sandbox.read(f"vault/b/c/{each.name}") for each in (file, sibling)] == ["EACCES"] * 2
    (lab.ws / "vault").rename(lab.ws / "z")
    assert sandbox.read("z/b/c/sibling") == OK
    assert select(sandbox.events(), verdict="allow", target=lab.ws / "z/b/c/sibling")


# Deeper than a hook follows with direct loads, and in the second case too long to be remembered.
@pytest.mark.parametrize("name", ["d", "long-name"])
@pytest.mark.parametrize("exchanges", [False, True], ids=["rename", "exchange"])
def test_moving_any_ancestor_changes_the_verdict_on_a_path_that_does_not_pass_it(lab, name, exchanges):
    sandbox, outside = lab.sandbox(POLICY), lab.outside()
    bottom = lab.write(f"{name}/" * 30 + "file").parent
    for actor in (sandbox, outside):
        actor.must("chdir", bottom)
    for depth in (0, 1, 22, 23, 24, 29):
        moved = (bottom / "file").parents[depth]
        vault, unopened = moved.with_name("vault"), lab.write(bottom / f"new{depth}").name
        flags = RENAME_EXCHANGE if exchanges and lab.mkdir(vault) else 0
        warm(sandbox, ".", "file")
        outside.must("renameat2", AT_FDCWD, moved, AT_FDCWD, vault, flags)
        assert [sandbox.read(path) for path in (".", "file", unopened)] == ["EACCES"] * 3, depth
        assert outside.read("file") == OK
        outside.must("renameat2", AT_FDCWD, vault, AT_FDCWD, moved, flags)


def test_an_exchange_of_two_files_exchanges_their_verdicts(lab):
    sandbox, outside = lab.sandbox(POLICY), lab.outside()
    plain, key = lab.write("plain"), lab.write("my.key")
    for _ in range(2):
        warm(sandbox, plain)
        outside.must("renameat2", AT_FDCWD, plain, AT_FDCWD, key, RENAME_EXCHANGE)
        assert [sandbox.read(key), sandbox.read(plain), outside.read(key)] == ["EACCES", OK, OK]


def test_a_rename_above_a_mount_changes_the_verdicts_beneath_it(lab):
    with filesystems.mounted("tmpfs", lab.mkdir("a/b/mount")) as mount:
        inner = lab.mkdir(mount / "c/inner")
        with filesystems.mounted("tmpfs", inner):
            sandbox, outside = lab.sandbox(POLICY), lab.outside()
            lab.write(inner / "file")
            for actor in (sandbox, outside):
                actor.must("chdir", inner)
            # A mountpoint can be renamed too, from a namespace in which nothing is mounted there.
            for moved in (mount / "c", lab.ws / "a", mount):
                hide = f"umount --lazy {mount};" * (moved == mount)
                vault = moved.with_name("vault")
                warm(sandbox, ".", "file")
                guest.shell(f"unshare --mount sh -ec '{hide} mv {moved} {vault}'")
                verdicts = [sandbox.read("."), sandbox.read("file"), outside.read("file")]
                guest.shell(
                    f"unshare --mount sh -ec '{hide.replace(str(mount), str(vault))} mv {vault} {moved}'"
                )
                assert verdicts == ["EACCES", "EACCES", OK], moved


def answer_with_one_directory(device, backing, operation, node):
    """Every name at the top is the same directory, and every name in that the same file."""

    def attributes(node):
        mode = 0o755 | (stat.S_IFREG if node == 3 else stat.S_IFDIR)
        return struct.pack("6Q10I", node, *[0] * 8, mode, 1, *[0] * 5)

    if operation == passthrough.LOOKUP:
        return struct.pack("4Q2I", node + 1, 0, 3600, 3600, 0, 0) + attributes(node + 1)
    if operation == passthrough.GETATTR:
        return bytes(16) + attributes(node)
    if operation == passthrough.OPEN:
        return bytes(16)
    return passthrough.answer(device, backing, operation, node)


def test_a_directory_that_a_server_has_moved_has_its_new_path(lab):
    """No rename is called here. The kernel moves the dentry when a lookup finds it under another name."""
    filesystems.load_modules()
    share = lab.mkdir("share")
    with passthrough.mounted(share, lab.write("unused"), answer=answer_with_one_directory):
        sandbox, outside = lab.sandbox(POLICY), lab.outside()
        sandbox.must("chdir", share / "plain")
        warm(sandbox, "file")
        assert outside.read(share / "vault/file") == OK
        assert [sandbox.read("file"), sandbox.read("other")] == ["EACCES"] * 2
        assert sandbox.attempts(target=share / "vault/file") == 1


def test_renames_and_mounts_elsewhere_leave_an_open_remembered(lab):
    """Only a remembered open succeeds with no working memory."""
    sandbox, file, unopened = lab.sandbox(), lab.write("a/b/file"), lab.write("a/b/unopened")

    def stays_remembered():
        warm(sandbox, file)
        with pool.used_up():
            for moved in (lab.write("a/b/sibling"), lab.mkdir("a/directory")):
                moved.rename(lab.out / moved.name)
            with filesystems.mounted("tmpfs", lab.out / "mount"):
                assert sandbox.read(unopened) == "EACCES"
                return sandbox.read(file) == OK

    # Every key ends after some seconds, which can fall within one attempt.
    assert any(stays_remembered() for _ in range(5))


def test_one_file_under_two_names_mounts_or_modes_gets_each_ones_verdict(lab):
    file, frozen = lab.write("plain/file"), lab.write("frozen")
    os.link(file, lab.ws / "plain/file.key")
    vault = lab.mkdir("vault")
    guest.shell(f"mount --bind {file.parent} {vault}")
    try:
        sandbox = lab.sandbox(POLICY)
        warm(sandbox, file, frozen)
        attempts = [sandbox.read("plain/file.key"), sandbox.read("vault/file"), sandbox.write(frozen)]
        assert attempts + [sandbox.open(frozen, os.O_RDONLY | os.O_TRUNC)] == ["EACCES"] * 4
        assert lab.outside().read("vault/file") == OK
    finally:
        guest.shell(f"umount {vault}")


def test_a_mount_that_is_moved_takes_its_verdicts_along(lab):
    sandbox = lab.sandbox(POLICY)
    first, vault = lab.mkdir("first"), lab.mkdir("vault")
    enter = f"nsenter --mount --target {sandbox.pid}"
    guest.shell(
        f"{enter} sh -ec 'mount --make-rprivate /; mount -t tmpfs none {first}; touch {first}/a {first}/b'"
    )
    warm(sandbox, first / "a")
    guest.shell(f"{enter} mount --move {first} {vault}")
    assert [sandbox.read(vault / name) for name in "ab"] == ["EACCES"] * 2


def test_a_dentry_that_is_used_again_inherits_nothing(lab):
    sandbox, count = lab.sandbox(POLICY), 30
    allowed = [lab.write(f"d{number}/file") for number in range(count)]
    blocked = [lab.write(f"vault/d{number}/file") for number in range(count)]
    for _ in range(2):
        for paths, expected in ((allowed, OK), (blocked, "EACCES")):
            Path("/proc/sys/vm/drop_caches").write_text("2")
            assert {sandbox.read(path) for path in paths} == {expected}
    reads = [event["target"] for event in select(sandbox.events(), op="read", verdict="allow")]
    assert [path for path in reads if path.endswith("/file")] == list(map(str, allowed))


def test_a_dentry_at_the_address_of_an_earlier_sibling_inherits_nothing(lab):
    """Only the count of reuses tells the two apart."""
    sandbox = lab.sandbox(POLICY)
    files = [lab.write(f"file{number}") for number in range(200)]
    # The other half keeps the kernel from giving the memory back.
    for file in files[::2]:
        assert sandbox.read(file) == OK
        # A dentry that is unlinked while in use is freed afterwards, and not kept.
        with open(file):
            file.unlink()
    keys = [lab.write(f"{number}.key") for number in range(300)]
    assert {sandbox.read(key) for key in keys} == {"EACCES"}
    assert lab.outside().read(keys[0]) == OK


def test_a_file_in_place_of_a_directory_inherits_nothing(lab):
    """The kernel keeps the dentry. A directory may be called .env; a file may not."""
    sandbox, name = lab.sandbox(), lab.mkdir(".env")
    warm(sandbox, name)
    name.rmdir()
    lab.write(name)
    assert (sandbox.read(name), lab.outside().read(name)) == ("EACCES", OK)


def test_a_program_that_has_run_is_judged_again_by_its_arguments_name_path_and_policy(lab):
    tools = lab.mkdir(lab.out / "bin")
    program = shutil.copy("/usr/bin/true", tools / "tool")
    os.link(program, tools / "other")
    readable, env = {"filesystem": {"allowedReadPaths": [tools]}}, {"PATH": f"{tools}:{lab.env['PATH']}"}
    sandbox = lab.sandbox({**readable, "commands": {"allowlist": ["tool look"]}}, env=env)
    outside = lab.outside(env=env)
    changes = [("tool", "touch", program), ("other", "look", program), ("tool", "look", tools / "other")]
    for name, argument, file in changes:
        assert [sandbox.exec("tool", "look", file=program) for _ in range(3)] == [OK] * 3
        assert [actor.exec(name, argument, file=file) for actor in (sandbox, outside)] == ["EACCES", OK]
    stricter = lab.policy({**readable, "commands": {"denylist": ["tool"]}})
    lab.picket("reload", sandbox.id, "--policy", stricter, check=True)
    assert sandbox.exec("tool", "look", file=program) == "EACCES"


def test_a_program_and_a_working_directory_that_are_moved_have_their_new_paths(lab):
    tools, moved = lab.mkdir(lab.out / "bin"), lab.out / "moved"
    shutil.copy("/usr/bin/true", tools / "tool")
    policy = {"filesystem": {"allowedReadPaths": [lab.out]}, "commands": {"allowlist": [f"{tools}/tool"]}}
    sandbox = lab.sandbox(policy)
    sandbox.must("chdir", tools)
    assert [sandbox.exec("./tool") for _ in range(3)] == [OK] * 3
    tools.rename(moved)
    assert (sandbox.exec("./tool"), lab.outside().exec(moved / "tool")) == ("EACCES", OK)
    assert sandbox.attempts(target=moved / "tool", cwd=moved) == 1


def test_a_reload_and_another_sandbox_start_afresh(lab):
    file = lab.write("docs/file")
    stricter = {"filesystem": {"blockedReadPaths": ["docs"]}}
    sandbox, neighbour = lab.sandbox(), lab.sandbox(stricter)
    warm(sandbox, file)
    assert neighbour.read(file) == "EACCES"
    warm(sandbox, file)
    lab.picket("reload", sandbox.id, "--policy", lab.policy(stricter), check=True)
    assert sandbox.read(file) == "EACCES"


def test_a_cgroup_that_was_found_to_be_no_sandbox_can_become_one_and_cease_to(root_lab, cgroup):
    """Hooks ask only about cgroups that are as deep as some sandbox's, so there is a neighbour."""
    secret, neighbour = root_lab.write(root_lab.out / "secret"), Cgroup(root_lab)
    try:
        neighbour.member()
        neighbour.attach()
        process = cgroup.member()
        for _ in range(2):
            warm(process, secret)
            log = cgroup.attach()
            assert [process.read(secret) for _ in range(3)] == ["EACCES"] * 3
            root_lab.picket("detach", log.id, check=True)
            log.end()
        assert process.read(secret) == OK
    finally:
        remove_cgroup(neighbour.path)
