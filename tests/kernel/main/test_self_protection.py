"""What no policy lifts, for an ordinary user and for root."""

import os
import resource
import shutil
import signal
import socket

import calls
import guest
import pytest
from actor import AT_FDCWD, OK, Out
from cgroups import Cgroup, remove_cgroup
from guards import GUARDS, IPC, IPC_CREAT, PTRACE_SEIZE, Targets, attempt
from lab import select
from pinned import LogFile

WIDE_OPEN = {
    "filesystem": {
        "allowedWritePaths": ["/", "/run/picket", "/var/lib/picket", "/etc/picket", "/sys/fs/bpf"]
    },
    "network": {"egress": "allow", "allow": ["unix:/run/picket/control.sock"]},
    "identity": {"tokenScope": "inherit"},
}
PTRACE_TRACEME = 0
USERS = pytest.mark.parametrize("user", ["alice", "root"])


@pytest.fixture
def attached(root_lab):
    """Attaches a new cgroup, and returns one member, which is the lab's user, and the log."""
    cgroup = Cgroup(root_lab)

    def attach(lab, policy):
        member = cgroup.add(lab.outside())
        return member, cgroup.attach({"workspace": {"root": lab.ws}, **policy})

    yield attach
    remove_cgroup(cgroup.path)


def guards_for(lab):
    return {name: guard for name, guard in GUARDS.items() if not (guard.needs_root and lab.uid)}


@USERS
def test_beside_a_sandbox_every_guarded_action_works_and_none_is_logged(make_lab, user):
    lab = make_lab(user)
    sandbox = lab.sandbox()
    sandbox.events()
    log = LogFile.of_all_from_now()
    with Targets(lab) as targets:
        actor, guards = targets.free_actor(), guards_for(lab)
        outcomes = {name: attempt(actor, targets, guard)[0] for name, guard in guards.items()}
    assert outcomes == {name: guard.unconfined for name, guard in guards.items()}
    assert sandbox.read(lab.out) == "EACCES" and sandbox.attempts() == 1
    assert [event["pid"] for event in log.events() if "pid" in event] == [sandbox.pid]


@pytest.mark.parametrize(
    "user, how",
    [("alice", "run"), ("root", "run"), ("root", "audit"), ("alice", "attach"), ("root", "attach")],
)
def test_every_guarded_action_is_refused_and_logged(make_lab, attached, user, how):
    lab = make_lab(user)
    with Targets(lab) as targets:
        if how == "attach":
            actor, log = attached(lab, WIDE_OPEN)
        else:
            actor = log = lab.sandbox(WIDE_OPEN, flags=["--audit"] * (how == "audit"))
        guards = guards_for(lab)
        tried = {name: attempt(actor, targets, guard) for name, guard in guards.items()}
        denials = select(log.events(), verdict="deny")

    wrong = {}
    for name, (outcome, pid) in tried.items():
        guard = guards[name]
        logged = {
            (event["op"], event.get("quiet", False), event["rule"])
            for event in denials
            if pid in (event["pid"], event["ppid"])
        }
        if name in IPC and how != "attach":
            is_right = outcome == "EINVAL"
        else:
            rule = "filesystem.blockedBeneath" if guard.refusal == "EXDEV" else "self-protection"
            is_right = outcome == guard.refusal and (guard.op, guard.quiet, rule) in logged
        if not is_right:
            wrong[name] = (outcome, logged)
    assert not wrong, "\n".join(map(str, wrong.items()))


@USERS
def test_the_same_actions_work_within_the_sandbox(make_lab, user):
    sandbox = make_lab(user).sandbox()
    with calls.in_child(sandbox):
        sandbox.must("kill", sandbox.pid, signal.SIGCONT)
        sandbox.must("prlimit64", sandbox.pid, resource.RLIMIT_CORE, bytes(16), 0)
        sandbox.must("setpriority", os.PRIO_PROCESS, sandbox.pid, 1)
        assert sandbox.read(f"/proc/{sandbox.pid}/environ") == OK
        sandbox.must("ptrace", PTRACE_SEIZE, sandbox.pid, 0, 0)
    memory = sandbox.must("shmget", 0, 4096, IPC_CREAT | 0o600)
    sandbox.must("shmat", memory, 0, 0)
    sandbox.must("shmctl", memory, 0, 0)
    sandbox.must("mq_open", "queue", os.O_RDWR | os.O_CREAT, 0o600, 0)
    assert sandbox.denials() == []


def scheduling_of(pid):
    return (
        os.getpriority(os.PRIO_PROCESS, pid),
        guest.shell(f"ionice -p {pid}"),
        os.sched_getscheduler(pid),
        os.sched_getaffinity(pid),
        resource.prlimit(pid, resource.RLIMIT_NOFILE),
    )


@USERS
def test_renice_and_its_like_change_a_process_inside_and_none_outside(make_lab, user):
    lab = make_lab(user)
    script = """
        renice -n 3 -g {0}; renice -n 5 -p {0}; ionice -c 3 -P {0}; ionice -c 3 -p {0}; chrt --batch -p 0 {0}
        taskset -p 1 {0}; prlimit --nofile=99 --pid {0}
    """
    sandbox, neighbour = lab.sandbox(), lab.outside(start_new_session=True)
    before = scheduling_of(neighbour.pid)
    sandbox.sh(script.format(neighbour.pid))
    assert scheduling_of(neighbour.pid) == before
    assert sandbox.attempts(op="priority", target=f"pid:{neighbour.pid}") == 6

    sandbox.must("setsid")
    for actor, pid in ((sandbox, sandbox.pid), (lab.outside(), neighbour.pid)):
        before = scheduling_of(pid)
        assert actor.sh("set -e" + script.format(pid)) == 0, actor.output
        assert all(old != new for old, new in zip(before, scheduling_of(pid)))


@USERS
def test_one_sandbox_is_outside_another(make_lab, user):
    lab = make_lab(user)
    one, other = lab.sandbox(WIDE_OPEN), lab.sandbox(WIDE_OPEN)
    for actor, expected in ((one, "EPERM"), (lab.outside(), OK)):
        assert actor.call("kill", other.pid, signal.SIGCONT) == expected
        assert actor.read(f"/proc/{other.pid}/environ") == expected
    assert sorted(event["op"] for event in one.denials()) == ["read", "signal"]
    assert other.denials() == []


def test_the_launcher_cannot_be_signalled_or_made_a_tracer(root_lab):
    sandbox = root_lab.sandbox(WIDE_OPEN)
    launcher = sandbox.process.pid
    for actor, expected in ((sandbox, "EPERM"), (root_lab.outside(), OK)):
        assert actor.call("kill", launcher, signal.SIGURG) == expected
        assert actor.call("ptrace", PTRACE_TRACEME, 0, 0, 0) == expected
    events = select(sandbox.events(), verdict="deny", target=f"pid:{launcher}")
    assert [event["op"] for event in events] == ["signal", "ptrace"]


def test_an_attached_user_gains_nothing_from_a_setuid_program(lab, root_lab, attached):
    setuid = shutil.copy("/usr/bin/id", root_lab.out / "id")
    os.chmod(setuid, 0o4755)
    member, log = attached(lab, WIDE_OPEN)
    outside = lab.outside()
    assert (outside.exec(setuid, "-u"), outside.output) == (OK, b"0\n")
    assert member.exec(setuid, "-u") == "EPERM"
    assert log.attempts(op="setuid", target="uid:0", class_="PRIVILEGE_DENIED") == 1


def test_an_attached_sandbox_neither_makes_nor_removes_the_hosts_message_queues(lab, attached):
    (member, log), outside, own = attached(lab, WIDE_OPEN), lab.outside(), lab.sandbox()
    make = ("mq_open", "theirs", os.O_RDWR | os.O_CREAT, 0o600, 0)
    assert (member.call(*make), outside.call("mq_unlink", "theirs")) == ("EPERM", "ENOENT")
    assert outside.call(*make) == OK
    assert (member.call("mq_unlink", "theirs"), log.attempts(op="ipc")) == ("EPERM", 2)
    assert own.call(*make) == own.call("mq_unlink", "theirs") == OK
    assert outside.call("mq_unlink", "theirs") == OK


def test_a_file_handle_leads_root_nowhere_new(root_lab):
    secret, sandbox, outside = root_lab.write(root_lab.out / "secret"), root_lab.sandbox(), root_lab.outside()
    [handle] = calls.place(outside, (128).to_bytes(136, "little"))
    outside.must("name_to_handle_at", AT_FDCWD, secret, handle, Out(4), 0)
    with open(f"/proc/{outside.pid}/mem", "rb") as memory:
        handle = os.pread(memory.fileno(), 136, handle)
    for actor, expected in ((sandbox, "EACCES"), (outside, OK)):
        mount = actor.must("open", root_lab.ws, os.O_RDONLY)
        assert actor.call("open_by_handle_at", mount, handle, os.O_RDONLY) == expected
    assert sandbox.attempts(target=secret) == 1


def test_a_core_dump_is_a_write_like_any_other(lab):
    script = f"ulimit -c unlimited; cd {lab.out}; sh -c 'kill -QUIT $$' || true"
    run = lab.sh(script, policy={"filesystem": {"allowedReadPaths": [lab.out]}})
    assert run.attempts(op="create", target=lab.out / "core") == 1 and not (lab.out / "core").exists()
    lab.prepare(script)
    assert (lab.out / "core").exists()


@USERS
def test_open_egress_opens_no_unix_socket(make_lab, user):
    lab = make_lab(user)
    sandbox, outside = lab.sandbox({"network": {"egress": "allow"}}), lab.outside()
    for name in (str(lab.ws / "socket"), f"@{lab.top.name}"):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(name.replace("@", "\0"))
            listener.listen()
            if name[0] == "/":
                os.chmod(name, 0o777)
            assert (sandbox.connect(name), outside.connect(name)) == ("EPERM", OK)
            assert sandbox.attempts(target=f"unix:{name}") == 1


@USERS
def test_a_nested_sandbox_is_refused_in_one_clear_line(make_lab, user):
    lab, command = make_lab(user), ("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")
    lab.unconfined(*command, check=True)
    run = lab.run(*command)
    [line] = [line for line in run.stderr.splitlines() if not line.startswith("bwrap:")]
    assert "a nested sandbox, such as bubblewrap, cannot start inside picket" in line
    assert run.returncode == 1 and run.attempts(class_="PRIVILEGE_DENIED") == 1
