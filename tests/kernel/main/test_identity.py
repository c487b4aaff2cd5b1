"""An ordinary user's `run` needs no user namespace, and the command sees owners and groups as they are."""

import os
import shutil
from pathlib import Path

import guest
import machine
import pytest
from dry_runs import DRY, changes, dry_run, keep_layers_on_disk

BOB = guest.USERS["bob"]
IN_BOBS_GROUP = {"extra_groups": [BOB]}
NO_NEW_PRIVS = ("setpriv", "--no-new-privs")


@pytest.fixture
def no_user_namespaces(lab):
    with machine.sysctl("user/max_user_namespaces", 0):
        assert lab.unconfined("unshare", "--user", "true").returncode == 1
        yield


@pytest.mark.parametrize("flags", [[], DRY], ids=["run", "dry-run"])
def test_owners_and_groups_look_as_they_do_outside(lab, no_user_namespaces, flags):
    shared = lab.write("shared", mode=0o664)
    os.chown(shared, lab.uid, BOB)
    script = """id; stat -c '%n %U:%G %a' / /etc/passwd /tmp /var/tmp . shared; cat /proc/self/uid_map
        echo more >>shared; touch made; chgrp bob made; stat -c %G made shared; rm made"""
    outside = lab.prepare(script, **IN_BOBS_GROUP)
    run = lab.sh(script, flags=flags, **IN_BOBS_GROUP)
    assert (run.returncode, run.stdout, run.denials()) == (0, outside, []), run.stderr
    assert "(bob)" in outside and "/etc/passwd root:root" in outside
    assert shared.read_text().count("more") == (1 if flags else 2)


def test_ssh_accepts_the_hosts_settings(lab):
    included = lab.top / "roots.conf"
    included.write_text("Host example\n  Port 2222\n")
    settings = lab.write("config", f"Include {included}\n")
    policy = {"filesystem": {"allowedReadPaths": [included]}}
    run = lab.run("ssh", "-F", settings, "-G", "example", policy=policy)
    assert run.returncode == 0 and "port 2222" in run.stdout, run.stderr


def test_dry_runs_and_probes_need_no_user_namespace(lab, no_user_namespaces):
    lab.write("old")
    sandbox = dry_run(lab, "rm old; echo new >new")
    assert changes(lab, sandbox) == {"old": "removed", "new": "added"} and os.listdir(lab.ws) == ["old"]
    lab.picket("apply", sandbox, check=True)
    assert os.listdir(lab.ws) == ["new"]
    policy = lab.policy({"commands": {"denylist": ["curl"]}, "actions": {"push": "requires-approval"}})
    assert "pass   an unlisted name is refused" in lab.picket("probe", "--policy", policy, check=True).stdout


@pytest.mark.parametrize("under_sudo", [False, True])
def test_a_workspace_that_is_on_an_overlay_can_have_a_dry_run(lab, root_lab, under_sudo):
    lower, upper, work = (lab.mkdir(lab.out / name) for name in ("lower", "upper", "work"))
    lab.write(lower / "file")
    guest.shell(f"mount -t overlay -o lowerdir={lower},upperdir={upper},workdir={work} overlay {lab.ws}")
    try:
        lab.top.chmod(0o555)
        keep_layers_on_disk(lab, Path("/home/alice"))
        caller, env = (root_lab, {"SUDO_UID": str(lab.uid)}) if under_sudo else (lab, {})
        words = [*lab.run_words(flags=DRY), "sh", "-ec", "echo more >>file; cat file"]
        done = caller.unconfined(*words, env=env, cwd=lab.ws, check=True)
        assert (done.stdout, (lab.ws / "file").read_text()) == ("text\nmore\n", "text\n")
        assert ("is itself on overlayfs" in done.stderr) != under_sudo
    finally:
        guest.shell(f"umount {lab.ws}; rm -rf /home/alice/.local")


def test_the_command_starts_as_it_would_have_outside(lab):
    """A setuid program loses some variables, its stack limit and its personality."""
    show = "echo $LD_LIBRARY_PATH $TZDIR; ulimit -s; cat /proc/self/personality; ls /proc/self/fd"
    show += "; grep -E '^(Sig(Blk|Ign)|Cap(Inh|Prm|Eff|Amb)|Uid|Gid|Umask)' /proc/self/status"
    caller = [
        "setarch",
        "-R",
        "prlimit",
        "--stack=20000000",
        "env",
        "--ignore-signal=HUP",
        "--block-signal=USR1",
    ]
    env = {"LD_LIBRARY_PATH": "/usr/lib/none", "TZDIR": "/usr/share/zoneinfo"}
    outside, inside = (
        lab.unconfined(*caller, *words, "bash", "-c", show, env=env, check=True).stdout
        for words in ([], lab.run_words())
    )
    assert inside == outside and outside.startswith("/usr/lib/none /usr/share/zoneinfo\n19531\n")


@pytest.mark.parametrize("flags", [[], DRY], ids=["run", "dry-run"])
def test_a_caller_with_no_new_privs_gets_a_sandbox_and_is_told_how_it_differs(lab, flags):
    secret = lab.write(lab.out / "secret")
    script = f"touch made /tmp/scratch; stat -c %U /etc/passwd; ! cat {secret}"
    done = lab.unconfined(*NO_NEW_PRIVS, *lab.run_words(flags=flags), "sh", "-ec", script, check=True)
    assert done.stdout == "nobody\n" and f"denied read {secret}" in done.stderr
    assert "this process has no_new_privs, so the command runs in a user namespace" in done.stderr
    assert (lab.ws / "made").exists() == (not flags) and not os.path.exists("/tmp/scratch")


def test_with_neither_way_open_nothing_runs_and_the_fix_is_named(lab, no_user_namespaces):
    uninstalled = lab.mkdir(lab.out / "bin")
    for program in ("picket", "picket-launch"):
        shutil.copyfile(guest.BIN / program, uninstalled / program)
        (uninstalled / program).chmod(0o755)
    for words, fix in (
        ((*NO_NEW_PRIVS, "picket"), "NoNewPrivileges="),
        ([uninstalled / "picket"], "make install"),
    ):
        refused = lab.unconfined(*words, "run", "--", "touch", "started")
        assert refused.returncode == 125 and fix in refused.stderr and not (lab.ws / "started").exists()
        doctor = lab.unconfined(*words, "doctor")
        assert doctor.returncode == 1 and fix in doctor.stdout
    lab.picket("doctor", check=True)


def test_the_callers_resource_limits_priority_and_processors_hold(lab):
    show = "ulimit -n; nice; grep Cpus_allowed_list /proc/self/status"
    caller = ["prlimit", "--nofile=99", "nice", "-n", "7", "taskset", "1"]
    outside, inside = (
        lab.unconfined(*caller, *words, "sh", "-c", show, check=True).stdout
        for words in ([], lab.run_words())
    )
    assert inside == outside and outside.startswith("99\n7\n")
