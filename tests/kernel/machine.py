"""What the tests need to know of the guest's architecture and kernel."""

import contextlib
import ctypes
import functools
import platform
import re
import struct
from pathlib import Path

TRIPLET = f"{platform.machine()}-linux-gnu"
LOADER = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}[
    platform.machine()
]
AT_FDCWD, AT_REMOVEDIR = -100, 0x200
BTF_KIND_UNION, BTF_KIND_FUNC = 5, 12

HEADER = Path(f"/usr/include/{TRIPLET}/asm/unistd_64.h").read_text()
CALLS = {
    **dict(re.findall(r"__NR_(\w+) (\d+)", HEADER)),
    # Newer than the headers, and the same everywhere.
    **{"fchmodat2": "452", "setxattrat": "463", "removexattrat": "466", "open_tree_attr": "467"},
    **{"file_setattr": "469", "fchroot": "472"},
}

# arm64 has only the forms that start from a directory.
FROM_A_DIRECTORY = {
    "open": lambda *rest: ("openat", AT_FDCWD, *rest),
    "mknod": lambda *rest: ("mknodat", AT_FDCWD, *rest),
    "mkdir": lambda *rest: ("mkdirat", AT_FDCWD, *rest),
    "chmod": lambda *rest: ("fchmodat", AT_FDCWD, *rest),
    "chown": lambda *rest: ("fchownat", AT_FDCWD, *rest, 0),
    "readlink": lambda *rest: ("readlinkat", AT_FDCWD, *rest),
    "utimes": lambda *rest: ("utimensat", AT_FDCWD, *rest, 0),
    "unlink": lambda path: ("unlinkat", AT_FDCWD, path, 0),
    "rmdir": lambda path: ("unlinkat", AT_FDCWD, path, AT_REMOVEDIR),
    "symlink": lambda target, path: ("symlinkat", target, AT_FDCWD, path),
    "link": lambda old, new: ("linkat", AT_FDCWD, old, AT_FDCWD, new, 0),
    "rename": lambda old, new: ("renameat", AT_FDCWD, old, AT_FDCWD, new),
}


def system_call(name, *arguments):
    """The number and the arguments of the call, or of this architecture's way to do the same."""
    if name not in CALLS:
        name, *arguments = FROM_A_DIRECTORY[name](*arguments)
    return CALLS[name], arguments


@functools.cache
def kernel_types():
    libbpf = ctypes.CDLL("libbpf.so.1")
    libbpf.btf__load_vmlinux_btf.restype = libbpf.btf__type_by_id.restype = ctypes.c_void_p
    libbpf.btf__name_by_offset.restype = ctypes.c_char_p
    return libbpf, ctypes.c_void_p(libbpf.btf__load_vmlinux_btf())


def has_function(name):
    libbpf, types = kernel_types()
    return libbpf.btf__find_by_name_kind(types, name.encode(), BTF_KIND_FUNC) > 0


def name_of_type(id):
    libbpf, types = kernel_types()
    [offset] = struct.unpack("I", ctypes.string_at(libbpf.btf__type_by_id(types, id), 4))
    return libbpf.btf__name_by_offset(types, offset).decode()


def lsm_hooks():
    """One union has a member for each."""
    libbpf, types = kernel_types()
    union = libbpf.btf__type_by_id(
        types, libbpf.btf__find_by_name_kind(types, b"security_list_options", BTF_KIND_UNION)
    )
    _, count = struct.unpack("IH", ctypes.string_at(union, 6))
    members = struct.iter_unpack("3I", ctypes.string_at(union + 12, 12 * count))
    return {libbpf.btf__name_by_offset(types, name).decode() for name, _, _ in members} - {"lsm_func_addr"}


@contextlib.contextmanager
def sysctl(name, value):
    file = Path("/proc/sys", name)
    before = file.read_text()
    file.write_text(str(value))
    try:
        yield
    finally:
        file.write_text(before)
