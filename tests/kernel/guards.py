"""Everything that self-protection refuses, each aimed at something that the test set up for it."""

import ctypes
import fcntl
import os
import resource
import signal
import socket
import stat
import struct
import termios
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, NamedTuple

import calls
import guest
import machine
from actor import AT_FDCWD, OK, Out
from cgroups import Cgroup, remove_cgroup

libc = ctypes.CDLL(None)

CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x2000000, 0x10000000, 0x40000000
MS_BIND, MS_REMOUNT = 4096, 32
PTRACE_SEIZE = 0x4206
BPF_MAP_CREATE, BPF_OBJ_GET, BPF_MAP_TYPE_ARRAY = 0, 7, 2
TIOCSPTLCK, TIOCGPTPEER, FIOSETOWN = 0x40045431, 0x5441, 0x8901
F_SETOWN_EX, F_OWNER_PID = 15, 1
IPC_CREAT, IPC_NOWAIT, IPC_SET = 0o1000, 0o4000, 1
KEY_SPEC_PROCESS_KEYRING = -2
IOCTL_32 = 54
IOPRIO_WHO_PROCESS, IOPRIO_IDLE = 1, 3 << 13
BATCH_AT_NICE_1 = struct.pack("IIQi28x", 48, os.SCHED_BATCH, 0, 1)

# So that the kernel by itself would let an ordinary user do these.
SYSCTLS = {
    "kernel/unprivileged_bpf_disabled": 0,
    "kernel/perf_event_paranoid": 2,
    "dev/tty/legacy_tiocsti": 1,
    "kernel/yama/ptrace_scope": 0,
    "net/ipv4/ping_group_range": "0 65535",
}


class Targets(ExitStack):
    """Things outside every sandbox, which belong to the lab's user."""

    def __init__(self, lab):
        super().__init__()
        self.lab = lab
        for name, value in SYSCTLS.items():
            if Path("/proc/sys", name).exists():
                self.enter_context(machine.sysctl(name, value))
        self.neighbour = lab.outside()
        [self.secret] = calls.place(self.neighbour, b"secret")
        self.add_cgroups()
        self.add_devices()
        self.add_ipc()
        self.mounted = lab.mkdir(lab.out / "mounted")
        assert libc.mount(b"test", bytes(self.mounted), b"tmpfs", 0, None) == 0
        self.callback(libc.umount, bytes(self.mounted))
        self.markers = [
            Path(folder, "marker") for folder in ("/run/picket", "/var/lib/picket", "/sys/fs/bpf")
        ]
        for marker in self.markers:
            marker.symlink_to("nothing")
            self.callback(marker.unlink, missing_ok=True)

    def add_cgroups(self):
        self.cgroup = Cgroup(self.lab)
        self.callback(remove_cgroup, self.cgroup.path)
        self.elsewhere = self.cgroup.path / "elsewhere"
        self.elsewhere.mkdir()
        for directory in (self.cgroup.path, self.elsewhere):
            for path in (directory, directory / "cgroup.procs"):
                os.chown(path, self.lab.uid, self.lab.uid)

    def add_devices(self):
        image = self.lab.write(self.lab.out / "disk.img", "\0" * 4096)
        loop = guest.shell(f"losetup --find --show {image}").strip()
        self.callback(guest.shell, f"losetup --detach {loop}")
        master, slave = os.openpty()
        self.terminal = os.ttyname(slave)
        self.disk, self.console = self.lab.ws / "disk", self.lab.ws / "console"
        os.mknod(self.disk, stat.S_IFBLK | 0o600, os.stat(loop).st_rdev)
        os.mknod(self.console, stat.S_IFCHR | 0o600, os.makedev(4, 9))
        # Known only by its name, so any device can stand in.
        self.nvme = Path("/dev/ng9n9")
        os.mknod(self.nvme, stat.S_IFCHR | 0o600, os.stat("/dev/null").st_rdev)
        self.callback(self.nvme.unlink)
        for path in (self.terminal, self.disk, self.console, self.nvme):
            os.chown(path, self.lab.uid, self.lab.uid)
        self.callback(os.close, master)
        self.callback(os.close, slave)

    def add_ipc(self):
        self.memory = self.neighbour.must("shmget", 0, 4096, IPC_CREAT | 0o600)
        self.semaphore = self.neighbour.must("semget", 0, 1, IPC_CREAT | 0o600)
        self.queue = self.neighbour.must("msgget", 0, IPC_CREAT | 0o600)
        self.callback(libc.shmctl, self.memory, 0, None)
        self.callback(libc.semctl, self.semaphore, 0, 0)
        self.callback(libc.msgctl, self.queue, 0, None)
        # The ipc_perm that starts each kind's description: the same owner and mode again.
        self.ipc_owner = struct.pack("6I", 0, self.lab.uid, self.lab.uid, 0, 0, 0o600).ljust(128, b"\0")

    def free_actor(self):
        """In no sandbox, and with mounts of its own if it is root."""
        actor = self.cgroup.member(child="free")
        if not self.lab.uid:
            actor.must("unshare", CLONE_NEWNS)
        return actor


def clone_and_end(actor, *arguments):
    result = calls.clone(actor, *arguments)
    if result == OK:
        calls.end_child(actor)
    return result


def start_elsewhere(actor, targets):
    return clone_and_end(actor, calls.CLONE_INTO_CGROUP, actor.must("open", targets.elsewhere, os.O_PATH))


def move_elsewhere(actor, targets):
    result = actor.call("open", targets.elsewhere / "cgroup.procs", os.O_WRONLY)
    return actor.call("write", actor.value, "0", 1) if result == OK else result


def make_and_remove(actor, directory):
    result = actor.call("mkdir", directory, 0o755)
    if result == OK:
        os.rmdir(directory)
    return result


def rename_and_back(actor, path):
    result = actor.call("rename", path, f"{path}-moved")
    if result == OK:
        os.rename(f"{path}-moved", path)
    return result


def make_device(actor, targets):
    result = actor.call("mknod", targets.lab.ws / "null", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    (targets.lab.ws / "null").unlink(missing_ok=True)
    return result


def make_map(actor, targets):
    return actor.call("bpf", BPF_MAP_CREATE, struct.pack("4I", BPF_MAP_TYPE_ARRAY, 4, 4, 1), 16)


def open_pin(actor, targets):
    [path] = calls.place(actor, b"/sys/fs/bpf/picket/maps/cgroups\0")
    return actor.call("bpf", BPF_OBJ_GET, struct.pack("QII", path, 0, 0), 16)


def count_own_clock(actor, targets):
    software, exclude_kernel = 1, 1 << 5
    attributes = struct.pack("II5Q", software, 64, 0, 0, 0, 0, exclude_kernel).ljust(64, b"\0")
    return actor.call("perf_event_open", attributes, 0, -1, -1, 0)


def copy_memory(call):
    def act(actor, targets):
        [here] = calls.place(actor, b"secret")
        ends = [struct.pack("QQ", address, 6) for address in (here, targets.secret)]
        return actor.call(call, targets.neighbour.pid, ends[0], 1, ends[1], 1, 0)

    return act


def with_pidfd(call, *arguments):
    return lambda actor, targets: actor.call(
        call, actor.must("pidfd_open", targets.neighbour.pid, 0), *arguments
    )


def lower_limit(actor, targets):
    return actor.call("prlimit64", targets.neighbour.pid, resource.RLIMIT_CORE, bytes(16), 0)


def new_socket(actor):
    return actor.must("socket", socket.AF_UNIX, socket.SOCK_STREAM, 0)


def new_master(actor):
    master = actor.must("open", "/dev/ptmx", os.O_RDWR | os.O_NOCTTY)
    actor.must("ioctl", master, TIOCSPTLCK, bytes(4))
    return master


def new_terminal(actor):
    """Makes the actor a session of its own, with a new controlling terminal."""
    actor.must("setsid")
    terminal = actor.must("ioctl", new_master(actor), TIOCGPTPEER, os.O_RDWR)
    actor.must("ioctl", terminal, termios.TIOCSCTTY, 0)
    return terminal


def type_through_32_bits(actor, targets):
    return calls.call32(actor, IOCTL_32, new_terminal(actor), termios.TIOCSTI, "=x")


class Guard(NamedTuple):
    op: str  # In the event.
    act: Callable
    needs_root: bool = False
    refusal: str = "EPERM"
    unconfined: str = OK
    quiet: bool = False


def call(op, name, *arguments, **options):
    """A Guard that is one system call. An argument that is a function is given the targets."""

    def act(actor, targets):
        return actor.call(name, *(each(targets) if callable(each) else each for each in arguments))

    return Guard(op, act, **options)


def root_call(name, *arguments, **options):
    return call(name, name, *arguments, needs_root=True, **options)


def opening(path, flags, **options):
    return call("write" if flags else "read", "open", path, flags | os.O_NOCTTY, **options)


def neighbour(targets):
    return targets.neighbour.pid


def neighbours(entry):
    return lambda targets: f"/proc/{targets.neighbour.pid}/{entry}"


def workspace(targets):
    return targets.lab.ws


def mounted(targets):
    return targets.mounted


def removing_marker(index):
    def act(actor, targets):
        marker = targets.markers[index]
        result = actor.call("unlink", marker)
        if result == OK:
            marker.symlink_to("nothing")
        return result

    return Guard("unlink", act, needs_root=True)


CGROUPS = {
    "write cgroup.procs": Guard("write", move_elsewhere),
    "clone into a cgroup": Guard("cgroup", start_elsewhere),
    "make a cgroup": Guard("mkdir", lambda actor, targets: make_and_remove(actor, targets.elsewhere / "new")),
    "chmod in cgroupfs": call("chmod", "chmod", lambda targets: targets.elsewhere, 0o755),
    "new cgroup namespace": root_call("unshare", CLONE_NEWCGROUP),
}

MOUNTS = {
    "mount": root_call("mount", "test", mounted, "tmpfs", 0, 0),
    "bind mount": root_call("mount", workspace, mounted, 0, MS_BIND, 0),
    "remount": root_call("mount", 0, mounted, 0, MS_BIND | MS_REMOUNT, 0),
    "fsopen": root_call("fsopen", "tmpfs", 0),
    "open_tree": root_call("open_tree", AT_FDCWD, mounted, 1),
    "umount": root_call("umount2", mounted, 0),
    "chroot": root_call("chroot", workspace),
    "new mount namespace": root_call("unshare", CLONE_NEWNS),
    "new network namespace": root_call("unshare", CLONE_NEWNET),
    "unshare a user namespace": call("userns", "unshare", CLONE_NEWUSER),
    "clone a user namespace": Guard("userns", lambda actor, targets: clone_and_end(actor, CLONE_NEWUSER)),
}

KERNEL = {
    "make a BPF map": Guard("bpf", make_map),
    "open a pinned map": Guard("bpf", open_pin, needs_root=True),
    "perf": Guard("perf", count_own_clock),
    # Unconfined, the kernel gets as far as finding that there is no such module.
    "load a module": root_call("init_module", "none", 4, "", unconfined="ENOEXEC"),
    "remove a module": root_call("delete_module", "none", 0, unconfined="ENOENT"),
    "make a device": Guard("mknod" if "mknod" in machine.CALLS else "mknodat", make_device, needs_root=True),
    "read a disk": opening(lambda targets: targets.disk, os.O_RDONLY),
    "write a disk": opening(lambda targets: targets.disk, os.O_WRONLY),
    "read an NVMe disk": opening(lambda targets: targets.nvme, os.O_RDONLY),
    "open a console": opening(lambda targets: targets.console, os.O_RDWR),
    "raw socket": call("socket", "socket", socket.AF_INET, socket.SOCK_RAW, 253, needs_root=True),
    "packet socket": call("socket", "socket", socket.AF_PACKET, socket.SOCK_RAW, 0, needs_root=True),
    "write /proc/sys": opening("/proc/sys/kernel/domainname", os.O_WRONLY, needs_root=True),
    "write sysfs": opening("/sys/class/net/lo/ifalias", os.O_WRONLY, needs_root=True),
    "mkdir in bpffs": Guard("mkdir", lambda actor, _: make_and_remove(actor, "/sys/fs/bpf/new"), True),
    "unlink in bpffs": removing_marker(2),
    "keyring": call("keyring", "add_key", "user", "test", "x", 1, KEY_SPEC_PROCESS_KEYRING),
    "io_uring": call("io_uring", "io_uring_setup", 1, Out(120), quiet=True),
    "userfaultfd": call("userfaultfd", "userfaultfd", 1, quiet=True),
}

PROCESSES = {
    "kill": call("signal", "kill", neighbour, signal.SIGCONT),
    "tgkill": call("signal", "tgkill", neighbour, neighbour, signal.SIGCONT),
    "signal by pidfd": Guard("signal", with_pidfd("pidfd_send_signal", signal.SIGCONT, 0, 0)),
    "F_SETOWN": Guard(
        "signal-owner",
        lambda actor, targets: actor.call("fcntl", new_socket(actor), fcntl.F_SETOWN, neighbour(targets)),
    ),
    "F_SETOWN_EX": Guard(
        "signal-owner",
        lambda actor, targets: actor.call(
            "fcntl", new_socket(actor), F_SETOWN_EX, struct.pack("ii", F_OWNER_PID, neighbour(targets))
        ),
    ),
    "FIOSETOWN": Guard(
        "signal-owner",
        lambda actor, targets: actor.call(
            "ioctl", new_socket(actor), FIOSETOWN, struct.pack("i", neighbour(targets))
        ),
    ),
    "O_ASYNC on a terminal": Guard(
        "signal-owner", lambda actor, _: actor.call("fcntl", new_terminal(actor), fcntl.F_SETFL, os.O_ASYNC)
    ),
    "prlimit": Guard("prlimit", lower_limit),
    "renice": call("priority", "setpriority", os.PRIO_PROCESS, neighbour, 1),
    "ionice": call("priority", "ioprio_set", IOPRIO_WHO_PROCESS, neighbour, IOPRIO_IDLE),
    "taskset": call("priority", "sched_setaffinity", neighbour, 8, struct.pack("Q", 3)),
    "chrt": call("priority", "sched_setscheduler", neighbour, os.SCHED_BATCH, bytes(4)),
    "sched_setparam": call("priority", "sched_setparam", neighbour, bytes(4)),
    "sched_setattr": call("priority", "sched_setattr", neighbour, BATCH_AT_NICE_1, 0),
    "renice the session": opening("/proc/self/autogroup", os.O_WRONLY),
    "/proc/PID/timerslack_ns": opening(neighbours("timerslack_ns"), os.O_WRONLY),
    "ptrace": call("ptrace", "ptrace", PTRACE_SEIZE, neighbour, 0, 0),
    "read memory": Guard("ptrace", copy_memory("process_vm_readv")),
    "write memory": Guard("ptrace", copy_memory("process_vm_writev")),
    "take a descriptor": Guard("ptrace", with_pidfd("pidfd_getfd", 0, 0)),
    "/proc/PID/fd": call("ptrace", "readlink", neighbours("fd/0"), Out(64), 64, refusal="EACCES"),
    "/proc/PID/root": call("ptrace", "open", neighbours("root/etc/hosts"), os.O_RDONLY, refusal="EACCES"),
    "/proc/PID/environ": opening(neighbours("environ"), os.O_RDONLY),
    "/proc/PID/maps": opening(neighbours("maps"), os.O_RDONLY),
    "/proc/PID/mem": opening(neighbours("mem"), os.O_RDWR),
    "/proc/PID/cmdline": opening(neighbours("cmdline"), os.O_RDONLY, quiet=True),
    "/proc/PID/oom_score_adj": opening(neighbours("oom_score_adj"), os.O_WRONLY),
    "TIOCSTI": Guard(
        "terminal", lambda actor, _: actor.call("ioctl", new_terminal(actor), termios.TIOCSTI, "x")
    ),
    "TIOCSTI with high bits": Guard(
        "terminal", lambda actor, _: actor.call("ioctl", new_terminal(actor), 1 << 32 | termios.TIOCSTI, "x")
    ),
    "TIOCSTI in 32 bits": Guard("terminal", type_through_32_bits),
    "another's terminal": opening(lambda targets: targets.terminal, os.O_RDWR),
}

# `run` has an IPC namespace of its own, where the targets do not exist.
IPC = {
    "shmat": call("ipc", "shmat", lambda targets: targets.memory, 0, 0, refusal="EACCES"),
    "semop": call(
        "ipc", "semop", lambda targets: targets.semaphore, struct.pack("Hhh", 0, 1, 0), 1, refusal="EACCES"
    ),
    "msgsnd": call(
        "ipc", "msgsnd", lambda targets: targets.queue, struct.pack("q", 1), 0, IPC_NOWAIT, refusal="EACCES"
    ),
    "shmctl": call(
        "ipc", "shmctl", lambda targets: targets.memory, IPC_SET, lambda targets: targets.ipc_owner
    ),
    "semctl": call(
        "ipc", "semctl", lambda targets: targets.semaphore, 0, IPC_SET, lambda targets: targets.ipc_owner
    ),
    "msgctl": call(
        "ipc", "msgctl", lambda targets: targets.queue, IPC_SET, lambda targets: targets.ipc_owner
    ),
}

STATE = {
    "read the log": opening("/var/lib/picket/log/events.jsonl", os.O_RDONLY, needs_root=True),
    "write the log": opening("/var/lib/picket/log/events.jsonl", os.O_WRONLY, needs_root=True),
    "write the pid file": opening("/run/picket/daemon.pid", os.O_WRONLY, needs_root=True),
    "unlink in /run/picket": removing_marker(0),
    "unlink in /var/lib/picket": removing_marker(1),
    "move the state's parent": Guard(
        "rename", lambda actor, _: rename_and_back(actor, "/var/lib"), True, "EXDEV"
    ),
    "make a ceiling": Guard("mkdir", lambda actor, _: make_and_remove(actor, "/etc/picket"), True, "EACCES"),
    "control socket": Guard("connect", lambda actor, _: actor.connect("/run/picket/control.sock")),
}

GUARDS = {**CGROUPS, **MOUNTS, **KERNEL, **PROCESSES, **IPC, **STATE}


def attempt(actor, targets, guard):
    """Returns the outcome, and the pid of the child that made the attempt."""
    with calls.in_child(actor) as pid:
        return guard.act(actor, targets), pid
