"""The kernel remembers verdicts, directories and programs. No change to a path or a policy may be missed."""

import os
import shutil
from pathlib import Path

import guest
from actor import OK
from lab import select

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
