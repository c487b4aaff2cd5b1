"""`picket attach` and `detach` on processes that already run."""

import os
import socket

import guest
from actor import OK
from cgroups import Log, cgroup_fixture, listed, remove_cgroup  # noqa: F401
from lab import select


def assert_refused(done, *causes):
    assert done.returncode == 2, done.stderr
    for cause in causes:
        assert cause in done.stderr


def test_attach_confines_a_cgroup_until_detach(root_lab, cgroup):
    secret, own = root_lab.write(root_lab.out / "secret"), root_lab.write("own")
    member, nested = cgroup.member(), cgroup.member(child="child")
    assert member.read(secret) == OK
    log = cgroup.attach(None, "--name", "builder", "--label", "team=ci")
    assert (cgroup.stderr, cgroup.outcome["state"]) == ("", "enforcing")
    assert (member.read(secret), nested.read(secret), member.write(own)) == ("EACCES", "EACCES", OK)
    assert root_lab.outside().read(secret) == OK
    assert log.attempts(target=secret) == 2
    [entry] = listed(name="builder")
    assert (entry["kind"], entry["processes"], entry["labels"]) == ("attach", 2, {"team": "ci"})

    root_lab.picket("detach", "builder", check=True)
    assert (member.read(secret), nested.read(secret)) == (OK, OK)
    assert log.end()["reason"] == "detached"
    assert listed(id=log.id) == []


def test_home_and_path_are_the_targets(root_lab, cgroup):
    home = root_lab.mkdir(root_lab.top / "their-home")
    theirs, ours = root_lab.write(home / "notes"), root_lab.write(root_lab.home / "notes")
    tool = root_lab.write(root_lab.out / "bin/tool", "#!/bin/sh\n", 0o755)
    member = cgroup.member(env={"HOME": str(home), "PATH": f"{tool.parent}:{guest.SEARCH_PATH}"})
    policy = {
        "filesystem": {"allowedReadPaths": ["~/notes", tool.parent]},
        "commands": {"allowlist": ["tool"]},
    }
    cgroup.attach(policy, "--pid", str(member.pid))
    assert (member.read(theirs), member.read(ours)) == (OK, "EACCES")
    assert (member.exec("tool"), member.exec("true")) == (OK, "EACCES")


def test_audit_logs_and_goes_ahead(root_lab, cgroup):
    secret = root_lab.write(root_lab.out / "secret")
    member = cgroup.member()
    log = cgroup.attach(None, "--audit")
    assert (member.read(secret), cgroup.outcome["state"]) == (OK, "audit")
    assert select(log.events(), target=secret, verdict="audit")


def test_scratch_is_granted_only_where_it_is_the_targets_own(root_lab, cgroup):
    def writable(*wrapper):
        member = cgroup.member(*wrapper)
        log = cgroup.attach(None, "--pid", str(member.pid))
        found = [place for place in ("/tmp", "/var/tmp", "/dev/shm") if member.write(f"{place}/made") == OK]
        root_lab.picket("stop", log.id, check=True)
        return found

    assert writable() == []
    mounts = "mount -t tmpfs tmpfs /tmp; mount --bind /var/tmp /dev/shm"
    assert writable("unshare", "--mount", "sh", "-ec", f"{mounts}; exec $0") == ["/tmp"]


def test_paths_are_as_the_target_sees_them(root_lab, cgroup):
    """Its workspace is reached through a link that only it has, and holds the policy under another name."""
    view = root_lab.mkdir(root_lab.top / "view")
    policy = root_lab.write("policy.json", f'{{"workspace": {{"root": "{view}/link"}}}}')
    mounts = f"mount -t tmpfs tmpfs {view}; cd {view}; mkdir real; ln -s real link"
    mounts += f"; mount --bind {root_lab.ws} real"
    member = cgroup.member("unshare", "--mount", "sh", "-ec", f"{mounts}; exec $0")
    assert member.write(view / "real/policy.json") == OK
    root_lab.picket("attach", "--pid", str(member.pid), "--policy", policy, "--name", "viewer", check=True)
    assert member.write(view / "link/new") == OK
    assert (member.write(root_lab.ws / "new"), member.write(view / "real/policy.json")) == (
        "EACCES",
        "EACCES",
    )
    assert Log("viewer").attempts(target=view / "real/policy.json") == 1


def test_open_descriptors_are_warned_of(root_lab, cgroup):
    secret, own = root_lab.write(root_lab.out / "secret"), root_lab.write("own")
    member = cgroup.member()
    for path, flags in (
        (secret, os.O_RDONLY),
        (own, os.O_RDWR),
        ("/etc/hosts", os.O_WRONLY),
        ("/etc/passwd", 0),
    ):
        member.must("open", path, flags)
    member.must("socket", socket.AF_INET, socket.SOCK_STREAM, 0)
    cgroup.attach()
    expected = [f"{secret} open for reading", "/etc/hosts open for writing", "1 socket open"]
    assert len(cgroup.outcome["warnings"]) == len(expected)
    for text in expected:
        assert f"picket: warning: process {member.pid} (attempt) already has {text}" in cgroup.stderr


def test_an_unlisted_credential_is_refused_by_name(cgroup):
    cgroup.member()
    holder = cgroup.member(child="child", env={"DEPLOY_TOKEN": "hunter2"})
    done = cgroup.try_attach()
    assert_refused(done, f"process {holder.pid} holds the credential DEPLOY_TOKEN", "identity.passEnv")
    assert "hunter2" not in done.stdout + done.stderr
    assert listed(cgroup=f"/{cgroup.path.name}") == []
    cgroup.attach({"identity": {"passEnv": ["DEPLOY_TOKEN"]}})


def test_a_cgroup_whose_processes_cannot_all_be_listed_is_refused(cgroup):
    cgroup.member(child="child")
    (cgroup.path / "child/threads").mkdir()
    (cgroup.path / "child/threads/cgroup.type").write_text("threaded")
    # Nobody can read cgroup.kill.
    guest.shell(f"cd {cgroup.path}/child; mount --bind cgroup.kill cgroup.procs")
    try:
        assert_refused(cgroup.try_attach(), "child/cgroup.procs")
    finally:
        guest.shell(f"umount {cgroup.path}/child/cgroup.procs")
    cgroup.attach()


def test_policies_that_attach_cannot_enforce_are_refused(root_lab, cgroup):
    for policy, cause in (
        ({"workspace": {}}, "attach needs workspace.root"),
        ({"workspace": {"root": "."}}, "absolute path"),
        ({"workspace": {"root": root_lab.top / "missing"}}, "the target sees no directory"),
        ({"identity": {"tokenCommands": {"GH_TOKEN": ["true"]}}}, "identity.tokenCommands"),
    ):
        assert_refused(cgroup.try_attach(policy), cause)
    assert listed(cgroup=f"/{cgroup.path.name}") == []


def test_targets_that_must_stay_free_are_refused(root_lab, lab, cgroup):
    policy = root_lab.policy({"workspace": {"root": root_lab.ws}, "identity": {"tokenScope": "inherit"}})
    for words, cause in (
        (("--cgroup", "/"), "the root cgroup"),
        (("--pid", "1"), "the root cgroup"),
        (("--pid", str(guest.daemon_pid())), "holds the daemon"),
        (("--cgroup", "/picket"), "its own sandboxes"),
        (("--cgroup", "/no-such"), "cannot open the cgroup"),
        (("--cgroup", "/../../../etc"), "not in the cgroup v2 tree"),
        (("--pid", "4x"), "takes a process id"),
        (("--pid", "4194305"), "there is no process"),
        (("--pid", "1", "--oci"), "exactly one of"),
        (("--before-start",), "ExecStartPre"),
        (("--oci",), "state on stdin"),
    ):
        assert_refused(root_lab.picket("attach", "--policy", policy, *words, input="{}"), cause)
    attach = f"picket attach --policy {policy} --cgroup {cgroup.path}"
    inside = root_lab.unconfined("sh", "-c", f"echo $$ >{cgroup.path}/cgroup.procs; {attach}")
    assert_refused(inside, "holds this command too")
    assert_refused(lab.unconfined(*attach.split()), "only root")


def test_sandboxes_do_not_nest_and_only_root_detaches(root_lab, lab, cgroup):
    member = cgroup.member(child="child")
    log = cgroup.attach(None, "--pid", str(member.pid))
    assert_refused(cgroup.try_attach(), "do not nest")
    assert_refused(
        cgroup.try_attach(None, "--pid", str(member.pid)), f"already confined, by sandbox {log.id}"
    )
    assert_refused(lab.picket("detach", log.id), "only root")
    assert_refused(root_lab.picket("detach", root_lab.sandbox().id), "started by `run`")
    assert member.read(root_lab.write(root_lab.out / "secret")) == "EACCES"


def test_a_cgroup_that_hands_controllers_down_can_be_attached(root_lab, cgroup):
    member = cgroup.member(child="leaf")
    guest.shell(
        f"echo +memory | tee {cgroup.path.parent}/cgroup.subtree_control {cgroup.path}/cgroup.subtree_control"
    )
    try:
        cgroup.attach()
        assert member.read(root_lab.write(root_lab.out / "secret")) == "EACCES"
    finally:
        guest.shell(f"echo -memory | tee {cgroup.path}/cgroup.subtree_control")
        guest.shell(f"echo -memory >{cgroup.path.parent}/cgroup.subtree_control", check=False)


def test_a_sandbox_ends_with_its_cgroup(cgroup):
    log = cgroup.attach()
    remove_cgroup(cgroup.path)
    assert log.end()["reason"] == "cgroup-removed"


def test_an_expired_cgroup_is_emptied_and_stays_closed(root_lab, cgroup):
    own = root_lab.write("own")
    member = cgroup.member()
    log = cgroup.attach({"identity": {"durationMinutes": 0.002}})
    assert member.process.wait(guest.PATIENCE) == -9
    assert cgroup.member().read(own) == "EACCES"
    assert log.attempts(class_="EXPIRED", target=own) == 1
    assert listed(id=log.id)[0]["state"] == "expired"


def test_a_grant_to_an_attached_cgroup_can_be_revoked_by_root_alone(root_lab, lab, cgroup):
    secret, member = root_lab.write(root_lab.out / "secret"), cgroup.member()
    log = cgroup.attach()
    assert member.read(secret) == "EACCES"
    root_lab.picket("allow", log.id, "--read", secret, check=True)
    assert lab.picket("revoke", log.id, "--read", secret).returncode and member.read(secret) == OK
    root_lab.picket("revoke", log.id, "--read", secret, check=True)
    assert member.read(secret) == "EACCES"
