"""Every attached program is needed: for each, one action turns out otherwise when it alone is detached."""

import ctypes
import json
import os
import shutil
import socket
import stat
import struct
from contextlib import ExitStack

import calls
import guards
import guest
import links
import machine
import pytest
from actor import AT_FDCWD, OK, Out, socket_address
from cgroups import Cgroup, cgroup_of, remove_cgroup
from firewall import rule_on
from guards import GUARDS, Targets
from lab import Sandbox, numbers
from limits import KILLED, MB, Caller, count_events, sandbox_from
from pinned import wait_until_sandboxes_have_ended

# Not every kernel has these.
OPTIONAL = {
    "inode_set_acl",
    "inode_remove_acl",
    "file_ioctl_compat",
    "inode_file_setattr",
}
LOOPBACK = {4: "127.0.0.1", 6: "::1"}
MOCKED = {4: ("203.0.113.9", 7000), 6: ("2001:db8::9", 7000)}
ACL = "system.posix_acl_access"
ACL_VALUE = struct.pack("I" + "HHi" * 3, 2, 0x01, 6, -1, 0x04, 4, -1, 0x20, 4, -1)
PTRACE_TRACEME, MEMBARRIER_GLOBAL, IN_CREATE = 0, 1, 0x100
IPV6_RTHDR, NETLINK_KOBJECT_UEVENT = 57, 15


class Stage(ExitStack):
    """An attached cgroup, with root as its actor, and what the cases need around it."""

    def __init__(self, lab, users_lab, remote):
        super().__init__()
        self.lab, self.users_lab, self.remote = lab, users_lab, remote[0]
        self.targets = self.enter_context(Targets(lab))
        self.stand_ins = {version: self.server(host) for version, host in LOOPBACK.items()}
        self.cgroup = Cgroup(lab)
        self.callback(remove_cgroup, self.cgroup.path)
        self.actor = self.cgroup.member()
        mocks = {
            spelt(*MOCKED[version]): spelt(*self.stand_ins[version].getsockname()) for version in LOOPBACK
        }
        self.hidden = lab.mkdir("hidden")
        files = {"allowedReadPaths": [lab.out], "blockedReadPaths": [self.hidden]}
        policy = {"filesystem": files, "commands": {"denylist": ["true no"]}}
        self.cgroup.attach({**policy, "network": {"mocks": mocks}})
        self.users_sandbox = users_lab.sandbox()
        self.small_sandboxes = [users_lab.sandbox({"limits": {"memoryMB": 32}}) for _ in range(2)]
        units = Cgroup(lab).path
        self.callback(remove_cgroup, units)
        self.caller = Caller(units)
        with rule_on(self.caller.path):
            self.beneath_caller = [sandbox_from(self.caller, users_lab) for _ in range(2)]
        self.in_user_namespace = Sandbox(
            users_lab, users_lab.start("setpriv", "--nnp", *users_lab.run_words(), "attempt")
        )

    def server(self, host, port=None, kind=socket.SOCK_DGRAM):
        """A socket outside the sandbox. `host` may be a path."""
        family = (
            socket.AF_UNIX if host.startswith("/") else socket.AF_INET6 if ":" in host else socket.AF_INET
        )
        server = self.enter_context(socket.socket(family, kind))
        server.settimeout(guest.PATIENCE)
        server.bind(host if family == socket.AF_UNIX else (host, port or 0))
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server

    def socket(self, host, port, kind=socket.SOCK_DGRAM, protocol=0):
        """A new socket of the actor's, and an address with its length, as the calls take them."""
        family, address = socket_address(host, port)
        return self.actor.must("socket", family, kind, protocol), address, len(address)

    def name(self):
        """An unused name in the read-only folder, as `file` and `directory` are used ones."""
        return self.lab.out / f"name-{next(numbers)}"

    def file(self):
        path = self.lab.write(self.name())
        os.setxattr(path, "user.a", b"x")
        return path

    def directory(self):
        return self.lab.mkdir(self.name())

    def status(self, *argv):
        result = self.actor.exec(*argv)
        return self.actor.value if result == OK else result


def spelt(host, port, *_):
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def change(name, *arguments):
    """A case on the read-only folder. An argument that is a function is given the stage."""

    def act(stage):
        return stage.actor.call(name, *(each(stage) if callable(each) else each for each in arguments))

    return act, "EACCES", OK


def guard(name):
    return lambda stage: guards.attempt(stage.actor, stage.targets, GUARDS[name])[0], GUARDS[name].refusal, OK


def refused(act):
    return act, "EPERM", OK


def open_own_terminal(stage):
    return stage.actor.call(
        "ioctl", guards.new_master(stage.actor), guards.TIOCGPTPEER, os.O_RDWR | os.O_NOCTTY
    )


def run_setuid(stage):
    program = shutil.copy("/usr/bin/true", stage.name())
    os.chmod(program, 0o4755)
    return stage.cgroup.add(stage.users_lab.outside()).exec(program)


def trace_me(stage):
    return stage.cgroup.member().call("ptrace", PTRACE_TRACEME, 0, 0, 0)


def read_slot(slot):
    lookup = f"bpftool -j map lookup pinned {links.PINS}/maps/sandboxes key {slot % 256} {slot // 256} 0 0"
    return json.loads(guest.shell(lookup))["formatted"]["value"]


def count_users_ptrace(stage, sandbox):
    slot = links.slot_of(cgroup_of(sandbox.pid))
    before = read_slot(slot)["denials"]
    assert sandbox.call("ptrace", guards.PTRACE_SEIZE, stage.users_lab.outside().pid, 0, 0) == "EPERM"
    return read_slot(slot)["denials"] - before


def note_a_kill_for_memory(stage):
    sandbox = stage.small_sandboxes.pop()
    slot = links.slot_of(cgroup_of(sandbox.pid))
    sandbox.tell("exec", "=hog", "=hog", "=memory", "=80")
    guest.wait_until(lambda: not guest.is_alive(sandbox.pid), "the kernel to kill it")
    return read_slot(slot)["has_oom_victim"]


def count_callers_kills(stage):
    (stage.caller.path / "memory.max").write_text(str(64 * MB))
    assert stage.beneath_caller.pop().sh("hog memory 80 </dev/null") == KILLED
    return count_events(stage.caller, "oom_kill")


def count_ptrace_under_yama(stage):
    with machine.sysctl("kernel/yama/ptrace_scope", 1):
        return count_users_ptrace(stage, stage.users_sandbox)


def watch_blocked_directory(stage):
    return stage.actor.call(
        "inotify_add_watch", stage.actor.must("inotify_init1", 0), stage.hidden, IN_CREATE
    )


def make_queue(stage):
    name = f"queue-{next(numbers)}"
    stage.actor.call("mq_open", name, os.O_RDWR | os.O_CREAT, 0o600, 0)
    return stage.targets.neighbour.call("mq_unlink", name)


def remove_queue(stage):
    name = f"queue-{next(numbers)}"
    stage.targets.neighbour.must("mq_open", name, os.O_RDWR | os.O_CREAT, 0o600, 0)
    stage.callback(stage.targets.neighbour.call, "mq_unlink", name)
    return stage.actor.call("mq_unlink", name)


def keeps_records_of_ended_tasks(stage):
    before = links.map_keys("tasks")
    # A record's key is an address, which an earlier task may have had. So there are more tasks than records.
    stage.status("sh", "-c", "/usr/bin/true | " * len(before) + "/usr/bin/true")
    # A task is freed a few RCU grace periods after it ends, and this call waits for one.
    for _ in range(100):
        if links.map_keys("tasks") <= before:
            break
        ctypes.CDLL(None).syscall(int(machine.CALLS["membarrier"]), MEMBARRIER_GLOBAL, 0, 0)
    return bool(links.map_keys("tasks") - before)


def write_file_in_place_of_link(stage):
    """The kernel keeps the dentry, which counts as no name of its file from the unlink until it is reused."""
    directory = stage.lab.mkdir(f"links-{next(numbers)}")
    name = directory / "link"
    os.link(stage.lab.write(directory / "file"), name)
    stage.actor.must("unlink", name)
    return stage.actor.write(stage.lab.write(name))


def ping(stage, call, *arguments):
    """The cgroup programs see only TCP and UDP."""
    descriptor, *address = stage.socket(stage.remote, 0, protocol=socket.IPPROTO_ICMP)
    return stage.actor.call(call, descriptor, *arguments, *address)


def listen(stage):
    descriptor, *address = stage.socket(stage.remote, 0, socket.SOCK_STREAM)
    stage.actor.must("bind", descriptor, *address)
    return stage.actor.call("listen", descriptor, 1)


def set_route(stage):
    return stage.actor.call("setsockopt", stage.socket("::1", 0)[0], socket.IPPROTO_IPV6, IPV6_RTHDR, 0, 0)


def reach_unix(kind):
    return refused(
        lambda stage: stage.actor.connect(
            stage.server(str(stage.name()), kind=kind).getsockname(), None, kind
        )
    )


def reach_loopback(version, how):
    def act(stage):
        host, port, *_ = stage.server(LOOPBACK[version]).getsockname()
        return (
            stage.actor.send(host, port)
            if how == "send"
            else stage.actor.connect(host, port, socket.SOCK_DGRAM)
        )

    return refused(act)


def name_of_mock(version, how):
    def act(stage):
        actor, (descriptor, *address) = stage.actor, stage.socket(*MOCKED[version])
        actor.must("connect", descriptor, *address)
        if how == "getpeername":
            actor.must("getpeername", descriptor, Out(28), struct.pack("i", 28))
        else:
            actor.must("write", descriptor, "x", 1)
            stage.stand_ins[version].sendto(*stage.stand_ins[version].recvfrom(1))
            actor.must("recvfrom", descriptor, "x", 1, 0, Out(28), struct.pack("i", 28))
        return (
            "as asked" if int.from_bytes(actor.output[2:4], "big") == MOCKED[version][1] else "the stand-in"
        )

    return act, "as asked", "the stand-in"


def send_to_late_listener(stage):
    descriptor, *address = stage.socket("127.0.0.1", port := 20000 + next(numbers))
    stage.actor.must("connect", descriptor, *address)
    stage.server("127.0.0.1", port)
    return stage.actor.call("write", descriptor, "x", 1)


def first_heard_by_wildcard_listener(stage):
    descriptor, *address = stage.socket("0.0.0.0", port := 20000 + next(numbers))
    stage.actor.must("bind", descriptor, *address)
    for text, host in ((b"far", stage.remote), (b"own", "127.0.0.1")):
        stage.server(host).sendto(text, (host, port))
    stage.actor.must("read", descriptor, Out(3), 3)
    return stage.actor.output


def read_a_later_secret(stage):
    file = stage.lab.ws / f".env.{next(numbers)}"
    descriptor = stage.actor.must("open", file, os.O_RDWR | os.O_CREAT, 0o600)
    file.write_text("KEY=made-up\n")
    return stage.actor.call("read", descriptor, Out(3), 3)


# For each hook: an action, its outcome with every hook attached, and its outcome without this one.
CASES = {
    "file_open": change("open", Stage.file, os.O_WRONLY),
    "file_permission": (read_a_later_secret, "EACCES", OK),
    "path_mknod": change("mknod", Stage.name, stat.S_IFIFO, 0),
    "path_mkdir": change("mkdir", Stage.name, 0o755),
    "path_unlink": change("unlink", Stage.file),
    "path_rmdir": change("rmdir", Stage.directory),
    "path_truncate": change("truncate", Stage.file, 0),
    "path_chmod": change("chmod", Stage.file, 0o600),
    "path_chown": change("chown", Stage.file, 1, 1),
    "path_symlink": change("symlink", "anything", Stage.name),
    "path_link": change("link", Stage.file, Stage.name),
    "path_rename": change("rename", Stage.file, Stage.name),
    "inode_setattr": change("utimensat", AT_FDCWD, Stage.file, 0, 0),
    "inode_setxattr": change("setxattr", Stage.file, "user.a", "y", 1, 0),
    "inode_removexattr": change("removexattr", Stage.file, "user.a"),
    "inode_set_acl": change("setxattr", Stage.file, ACL, ACL_VALUE, len(ACL_VALUE), 0),
    "inode_remove_acl": change("removexattr", Stage.file, ACL),
    "inode_file_setattr": (lambda stage: calls.set_file_flags(stage.actor, stage.file()), "EACCES", OK),
    "path_notify": (watch_blocked_directory, "EACCES", OK),
    "d_instantiate": (
        lambda stage: (write_file_in_place_of_link(stage), open_own_terminal(stage)),
        (OK, OK),
        ("EACCES", "EPERM"),
    ),
    "bprm_check_security": (lambda stage: stage.status("true", "no"), "EACCES", 0),
    "bprm_creds_for_exec": (lambda stage: calls.check_exec(stage.actor, "/usr/bin/true", "no"), "EACCES", OK),
    "bprm_committed_creds": (
        lambda stage: stage.status(stage.lab.write(stage.name(), "#!/usr/bin/true no\n", 0o755)),
        128 + 9,
        0,
    ),
    "mmap_file": (lambda stage: stage.status(machine.LOADER, "/usr/bin/true", "no"), 127, 0),
    "bprm_creds_from_file": refused(run_setuid),
    "task_alloc": guard("clone into a cgroup"),
    "task_free": (keeps_records_of_ended_tasks, False, True),
    "out_of_memory": (count_callers_kills, 0, 1),
    "process_exit": (note_a_kill_for_memory, 1, 0),
    "capable": guard("new mount namespace"),
    "path_chroot": guard("chroot"),
    "userns_create": guard("unshare a user namespace"),
    "bpf": guard("open a pinned map"),
    "perf_event_open": guard("perf"),
    "key_permission": guard("keyring"),
    "inode_init_security_anon": guard("io_uring"),
    "task_kill": guard("kill"),
    "ptrace_access_check": guard("read memory"),
    "ptrace_refused": (lambda stage: count_users_ptrace(stage, stage.in_user_namespace), 1, 0),
    "yama_refused": (count_ptrace_under_yama, 1, 0),
    "ptrace_traceme": refused(trace_me),
    "task_setrlimit": guard("prlimit"),
    "task_setnice": guard("renice"),
    "task_setioprio": guard("ionice"),
    "task_setscheduler": guard("taskset"),
    "file_fcntl": guard("F_SETOWN"),
    "file_ioctl": guard("TIOCSTI"),
    "file_ioctl_compat": guard("TIOCSTI in 32 bits"),
    "ipc_permission": guard("shmat"),
    "inode_create": (make_queue, "ENOENT", OK),
    "inode_unlink": refused(remove_queue),
    "shm_shmctl": guard("shmctl"),
    "sem_semctl": guard("semctl"),
    "msg_queue_msgctl": guard("msgctl"),
    "socket_create": refused(
        lambda stage: stage.actor.call("socket", socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_KOBJECT_UEVENT)
    ),
    "socket_connect": refused(lambda stage: ping(stage, "connect")),
    "socket_sendmsg": refused(lambda stage: ping(stage, "sendto", b"\x08" + bytes(7), 8, 0)),
    "socket_setsockopt": refused(set_route),
    "socket_listen": refused(listen),
    "socket_bind": refused(
        lambda stage: stage.actor.call("bind", *stage.socket(stage.remote, 20000 + next(numbers)))
    ),
    "unix_stream_connect": reach_unix(socket.SOCK_STREAM),
    "unix_may_send": reach_unix(socket.SOCK_DGRAM),
    **{f"connect{version}": reach_loopback(version, "connect") for version in LOOPBACK},
    **{f"sendmsg{version}": reach_loopback(version, "send") for version in LOOPBACK},
    **{
        f"{how}{version}": name_of_mock(version, how)
        for how in ("recvmsg", "getpeername")
        for version in LOOPBACK
    },
    "packet_out": refused(send_to_late_listener),
    "packet_in": (first_heard_by_wildcard_listener, b"own", b"far"),
}


@pytest.fixture(autouse=True)
def no_records_of_ended_tasks():
    """Those that ended while task_free was detached would stay, and other tests count them."""
    yield
    wait_until_sandboxes_have_ended()
    links.empty_map("tasks")


def test_detaching_any_one_hook_changes_an_outcome(root_lab, lab, remote):
    outcomes = {}
    with Stage(root_lab, lab, remote) as stage, links.taken_over() as attached:
        assert set(attached) - set(CASES) == set(), "these hooks need a case here"
        assert set(CASES) - set(attached) <= OPTIONAL
        is_idle = {
            # An older kernel has this hook, but not the call that it is there for.
            "bprm_creds_for_exec": calls.check_exec(lab.outside(), "/usr/bin/true")
            == "EINVAL",
        }
        needed = [name for name in attached if not is_idle.get(name)]
        for name in needed:
            act = CASES[name][0]
            before = act(stage)
            with attached[name].detached():
                outcomes[name] = (before, act(stage))
    assert outcomes == {name: CASES[name][1:] for name in needed}
    assert all(before != after for before, after in outcomes.values())
