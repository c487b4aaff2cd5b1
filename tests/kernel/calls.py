"""System calls that take an Actor more than one step."""

import contextlib
import errno
import mmap
import os
import signal
import struct

from actor import AT_FDCWD, OK, Out

CLONE_VFORK = 0x4000
CLONE_INTO_CGROUP = 1 << 33
AT_EMPTY_PATH = 0x1000
AT_EXECVE_CHECK = 0x10000
F_SETFD = 2
FS_XFLAG_NODUMP = 0x80


def clone(actor, flags=0, cgroup=0):
    """If this succeeds, the child answers for the actor, and the parent waits until it exits or execs."""
    arguments = struct.pack("11Q", CLONE_VFORK | flags, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, 0, 0, cgroup)
    return actor.call("clone3", arguments, len(arguments))


def reap(actor):
    """Waits for the child whose pid the parent has just answered with, and returns its exit status."""
    actor.must("wait4", actor.value, Out(4), 0, 0)
    return os.waitstatus_to_exitcode(int.from_bytes(actor.output, "little"))


def end_child(actor):
    actor.must("exit_group", 0)
    reap(actor)


@contextlib.contextmanager
def in_child(actor):
    """What the actor is told in here, a child does, whose pid is given. Its changes to itself end with it."""
    assert clone(actor) == OK
    try:
        yield actor.must("getpid")
    finally:
        end_child(actor)


def place(actor, *parts):
    """Copies each part into the actor's memory, and returns the addresses."""
    start = actor.must(
        "mmap", 0, 1 << 16, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0
    )
    addresses = []
    with open(f"/proc/{actor.must('getpid')}/mem", "wb") as memory:
        memory.seek(start)
        for part in parts:
            addresses.append(memory.tell())
            memory.write(part)
    return addresses


def exec_descriptor(actor, descriptor, *argv):
    """fexecve in a child. Returns the name of an errno, or the program's exit status."""
    assert clone(actor) == OK
    words = place(actor, *(os.fsencode(word) + b"\0" for word in argv))
    for stream in (0, 1):
        actor.must("fcntl", stream, F_SETFD, 1)
    result = actor.call(
        "execveat", descriptor, "", struct.pack(f"{len(words) + 1}Q", *words, 0), 0, AT_EMPTY_PATH
    )
    if result == OK:
        return reap(actor)
    end_child(actor)
    return result


def check_exec(actor, *argv):
    """Asks whether the program could be run, and runs nothing."""
    words = place(actor, *(os.fsencode(word) + b"\0" for word in argv))
    vector = struct.pack(f"{len(words) + 1}Q", *words, 0)
    return actor.call("execveat", AT_FDCWD, argv[0], vector, 0, AT_EXECVE_CHECK)


def set_file_flags(actor, path):
    return actor.call("file_setattr", AT_FDCWD, path, struct.pack("Q4I", FS_XFLAG_NODUMP, 0, 0, 0, 0), 24, 0)


def call32(actor, *words):
    """See call32.c."""
    assert actor.exec("call32", *map(str, words)) == OK
    return errno.errorcode[actor.value] if actor.value else OK
