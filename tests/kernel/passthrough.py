"""A FUSE file system with one file, whose reads the kernel passes through to a file that the server holds."""

import contextlib
import ctypes
import fcntl
import os
import stat
import struct
import threading

LOOKUP, GETATTR, OPEN, INIT, FORGETS = 1, 3, 14, 26, (2, 42)
INIT_EXTENDED, PASSTHROUGH, OPEN_PASSTHROUGH = 1 << 30, 1 << (37 - 32), 1 << 7
BACKING_OPEN, ENOSYS, DETACH = 0x4010E501, 38, 2
libc = ctypes.CDLL(None)


def attributes(node, size):
    mode = stat.S_IFDIR | 0o755 if node == 1 else stat.S_IFREG | 0o644
    return struct.pack("6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 0, 0)


def answer(device, backing, operation, node):
    size = os.fstat(backing).st_size
    if operation == INIT:
        return struct.pack("4I2H2I2H2I24x", 7, 40, 0, INIT_EXTENDED, 0, 0, 4096, 1, 0, 0, PASSTHROUGH, 1)
    if operation == LOOKUP:
        return struct.pack("4Q2I", 2, 0, 0, 0, 0, 0) + attributes(2, size)
    if operation == GETATTR:
        return bytes(16) + attributes(node, size)
    if operation == OPEN:
        # A kernel without passthrough still needs an answer, or the reader waits for ever.
        with contextlib.suppress(OSError):
            id = fcntl.ioctl(device, BACKING_OPEN, bytearray(struct.pack("iIQ", backing, 0, 0)))
            return struct.pack("QIi", 0, OPEN_PASSTHROUGH, id)


def serve(device, backing, answer):
    with contextlib.suppress(OSError):
        while request := os.read(device, 1 << 16):
            _, operation, unique, node = struct.unpack_from("2I2Q", request)
            if operation not in FORGETS:
                body = answer(device, backing, operation, node)
                head = struct.pack("IiQ", 16 + len(body or b""), 0 if body else -ENOSYS, unique)
                os.write(device, head + (body or b""))


@contextlib.contextmanager
def mounted(place, file, kind="fuse", source="test", answer=answer):
    """Every name in `place` reads as `file`, unless another `answer` has it otherwise."""
    device, backing = os.open("/dev/fuse", os.O_RDWR), os.open(file, os.O_RDONLY)
    options = b"fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % device
    assert libc.mount(source.encode(), bytes(place), kind.encode(), 0, options) == 0
    threading.Thread(target=serve, args=(device, backing, answer), daemon=True).start()
    try:
        yield
    finally:
        libc.umount2(bytes(place), DETACH)
