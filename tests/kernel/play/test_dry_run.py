"""`run --dry-run`: nothing reaches the host, and the command cannot tell."""

import json
import os
import shutil
import socket
from pathlib import Path

import guest
import pytest
from actor import OK
from dry_runs import DRY, changes, dry_run, id_of, keep_layers_on_disk, kept, shown, tree
from lab import select


@pytest.mark.parametrize(
    "user, under", [("alice", "/lab"), ("alice", "/tmp"), ("root", "/srv"), ("sudo", "/lab")]
)
def test_rm_rf_leaves_the_workspace_identical_and_lists_every_removal(make_lab, user, under):
    owner = make_lab("alice" if user == "sudo" else user, under=under)
    lab = make_lab("root") if user == "sudo" else owner
    if user == "sudo":
        lab.env["SUDO_UID"] = str(owner.uid)
        os.chown(lab.top, owner.uid, owner.uid)
        owner.home = Path("/home/alice")
    if user == "sudo" or under != "/lab":
        keep_layers_on_disk(owner, owner.home)
    owner.env["HOME"] = str(owner.home)
    for name in ["a", ".hidden", "with space", "line\nbreak", "d/e/f/deep", *(f"d/{n}" for n in range(50))]:
        owner.write(name, name)
    owner.prepare("mkdir empty; ln -s a link; ln -s ../out out; mkfifo pipe")
    before = tree(owner.ws, times=True)

    run = lab.run("sh", "-ec", 'rm -rf "$PWD"; test ! -e "$PWD"', flags=DRY, cwd=owner.ws)
    assert (run.returncode, run.denials()) == (0, []), run.stderr
    assert tree(owner.ws, times=True) == before
    assert changes(owner, id_of(run)) == dict.fromkeys(before, "removed")
    assert f"{len(before)} removed" in run.stderr and f"and {len(before) - 40} more" in run.stderr

    lab.picket("apply", id_of(run), check=True, cwd="/")
    assert not owner.ws.exists() and owner.out.exists() and kept(owner) == []
    shutil.rmtree("/home/alice/.local", ignore_errors=True)


def test_every_writable_place_is_covered_and_other_writes_are_denied_and_logged(lab):
    lab.prepare(
        """git init -q ../main; cd ../main; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty
        git worktree add -q ../ws"""
    )
    for name in ["dir/old", "single", "beside", "logs/a.log", "readable/file"]:
        lab.write(lab.out / name)
    lab.write(lab.home / ".claude.json", "{}")
    lab.mkdir(lab.home / ".local/state/picket")
    lab.run("sh", "-ec", "mkdir $XDG_CACHE_HOME; echo warm >$XDG_CACHE_HOME/entry").assert_clean()
    [cache] = (lab.home / ".cache/picket").glob("?" * 32)
    writable = [lab.out / name for name in ("dir", "single", "logs/*.log", "new")]
    policy = {
        "workspace": {"readOnlyOutsideRoot": False},
        "filesystem": {"allowedWritePaths": writable, "allowedReadPaths": [lab.out / "readable"]},
        "profiles": ["claude"],
    }
    places = [lab.ws, lab.out, lab.top / "main", lab.home, cache]
    before = [tree(place) for place in places]
    script = """
        git branch made
        cd ../out; mkdir new
        for file in dir/old single logs/b.log new/file readable/file ~/.claude/state $XDG_CACHE_HOME/entry; do
            echo more >>$file; cat $file
        done
        echo '{"numStartups": 2}' >~/.claude.json.tmp
        mv ~/.claude.json.tmp ~/.claude.json
        for file in beside logs/b.txt ../elsewhere ~/.local/state/picket/file; do
            ! echo more >>$file
        done
        echo >/dev/null; touch /dev/null /tmp/scratch
    """
    run = lab.sh(script, policy=policy, flags=DRY)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split() == "text more text more more more text more more warm more".split()
    assert [tree(place) for place in places] == before
    refused = {event["target"] for event in run.denials(class_="SCOPE_ESCAPE")}
    assert refused == {str(lab.top / name) for name in ("out/beside", "out/logs/b.txt", "elsewhere")}
    assert run.stderr.count("Permission denied") == 3
    assert run.attempts(class_="PRIVILEGE_DENIED") == 1
    assert changes(lab, id_of(run), lab.top) == {
        **dict.fromkeys(["out/dir/old", "out/single", "out/readable/file", "home/.claude.json"], "changed"),
        **dict.fromkeys(
            ["out/logs/b.log", "out/new", "out/new/file", "home/.claude", "home/.claude/state"], "added"
        ),
        **dict.fromkeys(["main/.git/refs/heads/made", "main/.git/logs/refs/heads/made"], "added"),
    }
    lab.prepare("echo more >>../out/beside")


def test_no_grant_reload_or_lost_mount_lets_a_write_land(lab):
    # The overlay is then on the workspace itself.
    lab.top.chmod(0o555)
    secret = lab.write(".env")
    sandbox = lab.sandbox(flags=DRY)
    assert "still running" in lab.picket("apply", sandbox.id).stderr
    refused = lab.picket("allow", sandbox.id, "--write", lab.out)
    assert refused.returncode == 2 and "only where it could when it started" in refused.stderr
    wider = lab.policy({"filesystem": {"allowedWritePaths": [lab.out, secret]}})
    assert "only where it could" in lab.picket("reload", sandbox.id, "--policy", wider, check=True).stderr
    assert (sandbox.write(lab.out / "file"), sandbox.call("unlink", secret)) == ("EACCES", OK)
    assert secret.exists()

    # Removing a directory takes away whatever is mounted on it, in every namespace.
    shutil.rmtree(lab.ws)
    file = lab.write("file")
    attempts = [
        lambda it: it.write(file),
        lambda it: it.write(lab.ws / "new"),
        lambda it: it.call("utimes", file, 0),
        lambda it: it.call("rename", file, lab.ws / "moved"),
    ]
    assert [attempt(sandbox) for attempt in attempts] == ["EPERM"] * 4
    assert sandbox.attempts(class_="PRIVILEGE_DENIED") == 4
    assert [attempt(lab.outside()) for attempt in attempts] == [OK] * 4


def test_mounts_beneath_the_workspace_are_covered_or_the_run_is_refused(lab, root_lab):
    bound = lab.write(lab.out / "bound")
    lab.write("file")
    guest.shell(
        f"cd {lab.ws}; mkdir sub; mount -t tmpfs none sub; echo old >sub/old; mount --bind {bound} file"
    )
    before = tree(lab.ws, times=True)
    try:
        refused = lab.run("true", flags=DRY)
        assert refused.returncode == 125 and f"{lab.ws}/sub is mounted in it" in refused.stderr
        assert kept(lab) == []
        run = root_lab.sh("cat file sub/old; rm sub/old; ! echo more >>file", flags=DRY, cwd=lab.ws)
        assert (run.returncode, run.stdout, run.attempts(target=lab.ws / "file")) == (0, "text\nold\n", 1)
        assert changes(root_lab, id_of(run), lab.ws) == {"sub/old": "removed"}
        assert tree(lab.ws, times=True) == before
    finally:
        guest.shell(f"cd {lab.ws}; umount sub file")


def test_files_of_other_users_and_groups_can_be_written_as_they_really_could(lab):
    for name in ["shared/edited", "shared/left", "roots/file", "roots/open"]:
        lab.write(name, mode=0o664)
    guest.shell(f"cd {lab.ws}; chown -R bob:bob shared; chmod 2775 shared; chown -R root: roots")
    (lab.ws / "roots/open").chmod(0o666)
    in_group = {"extra_groups": [guest.USERS["bob"]]}
    script = """echo more | tee -a shared/edited roots/open; echo >shared/new
        ! echo >roots/new && ! echo >roots/file"""
    sandbox = dry_run(lab, script, **in_group)
    assert changes(lab, sandbox) == {
        "shared/edited": "changed",
        "shared/new": "added",
        "roots/open": "changed",
    }
    lab.picket("apply", sandbox, check=True, **in_group)
    assert (lab.ws / "shared/edited").read_text() == (lab.ws / "roots/open").read_text() == "text\nmore\n"
    assert {(lab.ws / "shared" / name).stat().st_gid for name in ("edited", "new")} == {guest.USERS["bob"]}


def test_only_mocks_are_reached_without_the_flag(lab, remote):
    mocked, unix = ("192.0.2.9", 80), lab.out / "socket"
    with socket.create_server(("127.0.0.1", 0)) as mock, socket.create_server(
        str(unix), family=socket.AF_UNIX
    ):
        unix.chmod(0o777)
        mocks = {"192.0.2.9:80": f"127.0.0.1:{mock.getsockname()[1]}"}
        policy = lab.policy(
            {"network": {"egress": "allow", "allow": [remote[0], f"unix:{unix}"], "mocks": mocks}}
        )
        live, sandbox = lab.sandbox(policy, [*DRY, "--live-network"]), lab.sandbox(policy, DRY)
        assert [live.connect(*place) for place in (mocked, remote, [unix])] == [OK] * 3
        assert "--live-network" in lab.picket("allow", sandbox.id, "--connect", remote[0]).stderr
        lab.picket("reload", sandbox.id, "--policy", policy, check=True)
        assert [sandbox.connect(*place) for place in (mocked, remote, [unix])] == [OK, "EPERM", "EPERM"]
    said = sandbox.close()
    assert said.count("--live-network") == 2 and "to allow" not in said
    live.close()
    assert kept(lab) == []


def test_a_gated_command_goes_ahead_only_where_it_can_do_nothing_real(lab):
    policy = lab.policy({"actions": {"touch": "requires-approval", "mkdir": "requires-approval"}})
    Path("/etc/picket").mkdir(exist_ok=True)
    Path("/etc/picket/policy.json").write_text(json.dumps({"actions": {"mkdir": "requires-approval"}}))
    try:
        run = lab.sh("touch a; touch a; ! mkdir b", policy=policy, flags=DRY)
    finally:
        os.unlink("/etc/picket/policy.json")
    assert run.returncode == 0 and "approval touch a (actions.touch, 2 times; went ahead)" in run.stderr
    needed = [(item["argv"], item["wentAhead"]) for item in shown(lab, id_of(run))["approvals"]]
    assert sorted(needed) == [(["mkdir", "b"], False), (["touch", "a"], True)]
    assert [event["argv"] for event in select(run.events(), type="approval")] == [["mkdir", "b"]]
    assert changes(lab, id_of(run)) == {"a": "added"} and os.listdir(lab.ws) == []

    live = lab.sh("! touch a", policy=policy, flags=[*DRY, "--live-network"])
    assert live.returncode == 0 and "approval touch a (actions.touch; denied)" in live.stderr


def test_the_layers_are_out_of_reach_in_a_workspace_that_holds_them(lab):
    lab.write(lab.home / "file")
    at_home = ["--workspace", lab.home]
    pending = dry_run(lab, "echo new >file", flags=at_home)
    [record] = (directory / "record.json" for directory in kept(lab))
    assert lab.outside().write(record) == OK
    for flags in (at_home, [*at_home, *DRY]):
        sandbox = lab.sandbox(flags=flags)
        assert (sandbox.read(record), sandbox.write(record)) == ("EPERM", "EPERM")
        assert sandbox.call("rename", lab.home / ".local", lab.home / "moved") == "EXDEV"
        assert sandbox.sh(f"picket apply {pending}") == 2 and b"inside a sandbox" in sandbox.output
        sandbox.close()
    assert changes(lab, pending, lab.home) == {"file": "changed"} and len(kept(lab)) == 1
