"""What one start keeps for the next hides nothing from it, and no sandbox can reach it."""

import json
import os
from pathlib import Path

import guest
import pytest
from actor import OK

KEY = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"


def daemons_descriptors(kind):
    return [
        each for each in Path(f"/proc/{guest.daemon_pid()}/fd").iterdir() if kind in os.path.realpath(each)
    ]


def is_watched(directory):
    lists = [each.parent.with_name("fdinfo") / each.name for each in daemons_descriptors("inotify")]
    return any(f" ino:{directory.stat().st_ino:x} " in each.read_text() for each in lists)


def warm_up(lab):
    """Makes the workspace large enough to be indexed, and starts sandboxes until it is."""
    deep = lab.mkdir("a/b")
    lab.prepare("mkdir -p $(seq 60)")
    for _ in range(2):
        lab.unconfined(*lab.run_words(), "true", check=True)
    assert is_watched(deep)
    return deep


def assert_blocked(lab, *secrets):
    sandbox, outside = lab.sandbox(), lab.outside()
    assert [(sandbox.read(each), outside.read(each)) for each in secrets] == [("EACCES", OK)] * len(secrets)


def test_a_secret_that_arrives_between_starts_is_blocked(lab):
    certificate, settings = lab.write("a/site.pem"), lab.write("a/settings")
    deep = warm_up(lab)
    sandbox = lab.sandbox()
    assert (sandbox.read(certificate), sandbox.read(settings)) == (OK, OK)
    certificate.write_text(KEY)
    assert_blocked(lab, certificate)
    (deep / ".env").symlink_to(settings)
    lab.write(lab.out / "keys/new/id_rsa")
    (lab.out / "keys").rename(deep / "keys")
    assert_blocked(lab, certificate, settings, deep / "keys/new/id_rsa")


def test_a_closed_directory_hides_no_secret_from_the_index(lab):
    deep = warm_up(lab)
    key = lab.write(deep / "id_rsa")
    deep.chmod(0)
    sandbox = lab.sandbox()
    deep.chmod(0o755)
    assert (sandbox.read(key), lab.outside().read(key)) == ("EACCES", OK)


def test_nor_does_a_mount_that_has_gone(lab):
    deep = warm_up(lab)
    key = lab.write(deep / "id_rsa")
    guest.shell(f"mount -t tmpfs cover {deep}")
    try:
        for _ in range(3):
            lab.unconfined(*lab.run_words(), "true", check=True)
    finally:
        guest.shell(f"umount {deep}")
    assert_blocked(lab, key)


def newest_tables():
    maps = json.loads(guest.shell("bpftool --json map list"))
    return max(each["id"] for each in maps if each.get("name") == "picket_tables")


def test_starts_share_their_tables_until_a_policy_or_a_ceiling_differs(lab, set_ceiling):
    file = lab.write("notes")
    warm_up(lab)
    first = lab.sandbox()
    made = newest_tables()
    second = lab.sandbox()
    assert newest_tables() == made
    first.close()
    assert (second.read(file), second.read(lab.write(lab.out / "notes"))) == (OK, "EACCES")
    blocking = {"filesystem": {"blockedReadPaths": ["notes"]}}
    assert (lab.sandbox(blocking).read(file), lab.sandbox().read(file)) == ("EACCES", OK)
    set_ceiling(blocking)
    assert [lab.sandbox().read(file) for _ in range(2)] == ["EACCES"] * 2


def test_each_user_has_a_cache_of_their_own(lab, make_lab):
    guest.kill_daemon()
    guest.start_daemon()
    for user in (lab, lab, make_lab("bob")):
        user.unconfined(*user.run_words(flags=("--workspace", lab.ws)), "true", check=True)
    assert [each.stat().st_size > 0 for each in daemons_descriptors("picket-tables")] == [True, True]


@pytest.mark.parametrize("flags", [(), ("--audit",)])
def test_no_sandbox_can_reach_the_start_cache(root_lab, flags):
    sandbox = root_lab.sandbox({"filesystem": {"allowedWritePaths": ["/"]}}, flags)
    files = daemons_descriptors("picket-tables") + daemons_descriptors("picket-index")
    assert files and {sandbox.write(each) for each in files} <= {"EACCES", "EPERM"}
    assert root_lab.outside().write(files[0]) == OK
    held = [os.readlink(each) for each in Path(f"/proc/{sandbox.pid}/fd").iterdir()]
    assert [each for each in held if "memfd" in each or "inotify" in each] == []


def test_a_limit_on_file_size_stops_no_start(lab):
    lab.prepare("ulimit -f 100; picket run -- true")
