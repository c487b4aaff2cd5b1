"""A sandbox cannot get at another project's package by naming it in a lock file."""

import json
from pathlib import Path

import filesystems
import guest
import pytest
from actor import OK
from cgroups import cgroup_fixture, remove_cgroup  # noqa: F401

GO = {"profiles": ["go"]}
NAME_PRIVATE = "echo 'private v1 h1:' >>go.sum"
NOTICE = "a sandbox may have changed"


@pytest.fixture
def modules(lab):
    """The repository's own, and another project's."""
    lab.write("go.sum", "own v1 h1:\n")
    names = ("own", "private")
    return [lab.write(lab.home / f"go/pkg/mod/cache/download/{name}/@v/v1.zip", name) for name in names]


def assert_withheld_until_saved(lab, modules):
    run = lab.run("cat", *modules, policy=GO)
    assert (run.stdout, run.attempts(target=modules[1]), lab.outside().read(modules[1])) == ("own", 1, OK)
    assert run.stderr.count(f"{NOTICE} {lab.ws}/go.sum, so {modules[1].parent} stays unreadable") == 1
    lab.prepare("touch go.sum")
    assert lab.run("cat", *modules, policy=GO).assert_clean().stdout == "ownprivate"


def test_a_package_that_a_sandbox_names_stays_closed_until_the_user_saves_the_file(lab, modules):
    sandbox, policy = lab.sandbox(GO), lab.policy(GO)
    assert sandbox.sh(NAME_PRIVATE) == 0
    assert NOTICE in lab.picket("reload", sandbox.id, "--policy", policy, check=True).stderr
    assert [sandbox.read(each) for each in modules] == [OK, "EACCES"]
    sandbox.close()
    assert NOTICE in lab.picket("check", policy, check=True).stderr
    asked = lab.picket("explain", "--json", "--policy", policy, "read", modules[1])
    assert json.loads(asked.stdout)["verdict"] == "deny"
    assert_withheld_until_saved(lab, modules)


def test_a_killed_launcher_changes_nothing_of_that(lab, modules):
    sandbox = lab.sandbox(GO)
    cgroup = Path("/sys/fs/cgroup" + Path(f"/proc/{sandbox.pid}/cgroup").read_text().strip()[3:])
    assert sandbox.sh(NAME_PRIVATE) == 0 and cgroup.exists()
    sandbox.process.kill()
    guest.wait_until(lambda: not cgroup.exists())
    assert_withheld_until_saved(lab, modules)


def test_nor_does_roots_grant_to_a_sandbox_of_another_workspace(lab, make_lab, modules):
    assert lab.run("cat", modules[0], policy=GO).assert_clean().stdout == "own"
    sandbox = lab.sandbox(cwd=lab.out)
    make_lab("root").picket("allow", sandbox.id, "--write", lab.ws, check=True)
    assert sandbox.sh(f"cd {lab.ws}; {NAME_PRIVATE}") == 0
    sandbox.close()
    assert {each.stat().st_uid for each in lab.home.glob(".local/**/*")} == {lab.uid}
    assert_withheld_until_saved(lab, modules)


def test_nor_does_attach(lab, cgroup, modules):
    member = cgroup.add(lab.outside())
    cgroup.attach(GO | {"workspace": {"root": lab.ws}})
    assert member.sh(NAME_PRIVATE) == 0 and [member.read(each) for each in modules] == [OK, "EACCES"]
    member.close()
    remove_cgroup(cgroup.path)
    assert_withheld_until_saved(lab, modules)


@pytest.fixture
def account_home(lab):
    """Root finds a user's record by their account."""
    guest.shell(f"mkdir -p /home/{lab.user}; mount --bind {lab.home} /home/{lab.user}")
    yield
    guest.shell(f"umount /home/{lab.user}")


@pytest.mark.parametrize("shown", ["ws", "top", "file"])
def test_nor_does_a_container_that_sees_it_at_another_path(
    lab, root_lab, cgroup, modules, account_home, shown
):
    assert lab.run("cat", modules[0], policy=GO).assert_clean().stdout == "own"
    source, name = {"ws": (lab.ws, "in"), "top": (lab.top, ""), "file": (lab.ws / "go.sum", "go.sum")}[shown]
    root_lab.prepare("mkdir in; touch go.sum")
    directory = {"ws": "in", "top": "ws", "file": "."}[shown]
    script = f"mount --bind {source} {root_lab.ws / name}; cd {root_lab.ws / directory}; exec $0"
    member = cgroup.member("unshare", "--mount", "sh", "-ec", script)
    assert member.sh("true") == 0
    cgroup.attach(GO, "--pid", str(member.pid))
    assert member.sh(NAME_PRIVATE) == 0
    member.close()
    remove_cgroup(cgroup.path)
    assert_withheld_until_saved(lab, modules)


def test_nor_does_roots_own_run(lab, root_lab, modules, account_home):
    assert lab.run("cat", modules[0], policy=GO).assert_clean().stdout == "own"
    root_lab.sh(NAME_PRIVATE, cwd=lab.ws).assert_clean()
    assert {each.stat().st_uid for each in lab.home.glob(".local/**/*")} == {lab.uid}
    assert_withheld_until_saved(lab, modules)


def test_nor_does_a_second_name_for_the_directory_or_the_file(lab, modules):
    assert lab.run("cat", modules[0], policy=GO).assert_clean().stdout == "own"
    lab.prepare(f"ln go.sum {lab.out}")
    sandbox = lab.sandbox(cwd=lab.out)
    assert (sandbox.write(lab.out / "go.sum"), lab.outside().write(lab.out / "go.sum")) == ("EACCES", OK)
    sandbox.close()
    guest.shell(f"rm {lab.out}/go.sum; echo 'own v1 h1:' >{lab.ws}/go.sum; mount --bind {lab.ws} {lab.out}")
    try:
        lab.sh(NAME_PRIVATE, cwd=lab.out).assert_clean()
        assert_withheld_until_saved(lab, modules)
    finally:
        guest.shell(f"umount -l {lab.out}")


def test_nor_does_a_time_that_the_sandbox_can_set(lab, modules):
    filesystems.load_modules()
    with filesystems.mounted("vfat", lab.ws, f"uid={lab.uid},gid={lab.uid}"):
        lab.prepare("echo 'own v1 h1:' >go.sum")
        lab.sh(f"{NAME_PRIVATE}; touch -d '4 minutes' go.sum", policy=GO).assert_clean()
        run = lab.run("cat", *modules, policy=GO)
    assert (run.stdout, run.attempts(target=modules[1]), lab.outside().read(modules[1])) == ("own", 1, OK)
    assert "the times on that file system cannot show" in run.stderr


def test_a_scripts_edit_right_after_a_run_counts(lab, modules):
    run = " ".join(map(str, lab.run_words(GO)))
    assert lab.prepare(f"{run} true; {NAME_PRIVATE}; {run} cat {modules[1]}") == "private"


def test_a_run_with_a_read_only_home_goes_ahead_without_the_downloads(lab, modules):
    lab.home.chmod(0o555)
    run = lab.sh(f"echo ran; cat {modules[0]}", policy=GO)
    assert (run.stdout, run.attempts(), lab.outside().read(modules[0])) == ("ran\n", 1, OK)
    assert "cannot keep its record" in run.stderr
    lab.home.chmod(0o755)
    assert lab.run("cat", modules[0], policy=GO).assert_clean().stdout == "own"
