"""Mounts a file system of each type that the guest's kernel has."""

import contextlib
import ctypes
import functools
import os
import stat
import struct
from pathlib import Path

import guest
import passthrough

libc = ctypes.CDLL(None, use_errno=True)

MODULES = "fuse vfat msdos exfat configfs binfmt_misc autofs4"
MNT_DETACH, SECTOR = 2, 512
# Only the kernel mounts these, or they need hardware that no guest has. Each is tried all the same.
NOT_MOUNTABLE = {"bdev", "pipefs", "sockfs", "pidfs", "virtiofs", "efivarfs", "resctrl"}


def exfat_checksum(values):
    return functools.reduce(lambda total, byte: ((total << 31 | total >> 1) + byte) & 0xFFFFFFFF, values, 0)


def exfat_image(sectors=8192, heap=128):
    """An empty volume with a sector to a cluster. The bitmap takes two, then come the root and capitals."""
    boot = bytearray(11 * SECTOR)
    boot[:11] = b"\xeb\x76\x90EXFAT   "
    struct.pack_into("<Q6I2H3B", boot, 72, sectors, 24, 64, heap, sectors - heap, 4, 1, 0x100, 0, 9, 0, 1)
    for end in range(SECTOR, 10 * SECTOR, SECTOR):
        boot[end - 2], boot[end - 1] = 0x55, 0xAA
    boot += struct.pack("<I", exfat_checksum(boot[:106] + boot[108:112] + boot[113:])) * (SECTOR // 4)
    image = (2 * boot).ljust(sectors * SECTOR, b"\0")
    struct.pack_into("<6i", image, 24 * SECTOR, -8, -1, 3, -1, -1, -1)
    image[heap * SECTOR] = 0b1111
    # ASCII, then a run of all the other characters, which stay as they are.
    capitals = struct.pack("<130H", *bytes(range(128)).upper(), 0xFFFF, 0x10000 - 128)
    struct.pack_into(f"{len(capitals)}s", image, (heap + 3) * SECTOR, capitals)
    entries = (0x81, 2, (sectors - heap) // 8, 0x82, exfat_checksum(capitals), 5, len(capitals))
    struct.pack_into("<B19xIQB3xI12xIQ", image, (heap + 2) * SECTOR, *entries)
    return image


def make_image(kind, image, features=""):
    if kind == "exfat":
        image.write_bytes(exfat_image())
    else:
        tool = "mkfs.vfat" if kind in ("vfat", "msdos") else f"mke2fs -q -t {kind}"
        guest.shell(f"truncate -s 4M {image}; {tool} {features} {image}")


def mount(kind, place, source="none", options=""):
    if libc.mount(os.fsencode(source), bytes(place), kind.encode(), 0, options.encode()):
        raise OSError(ctypes.get_errno(), f"cannot mount {kind}")


@contextlib.contextmanager
def mounted(kind, place, options="", features=""):
    place.mkdir(exist_ok=True)
    if kind in ("ext2", "ext3", "ext4", "vfat", "msdos", "exfat"):
        make_image(kind, place.with_suffix(".img"), features)
        guest.shell(f"mount -i -t {kind} -o loop,{options} {place.with_suffix('.img')} {place}")
    elif kind == "overlay":
        layers = {name: place.with_suffix(f".{name}") for name in ("upper", "work")}
        for layer in layers.values():
            layer.mkdir()
        layers["lower"] = place
        mount(kind, place, options=",".join(f"{name}dir={layer}" for name, layer in layers.items()))
    elif kind == "9p":
        guest.shell(f"mount --bind {guest.TOP}/policy {place}")
    elif kind == "nsfs":
        mount("tmpfs", place)
        guest.shell(f"touch {place}/net; mount --bind /proc/self/ns/net {place}/net")
    elif kind == "autofs":
        reader, writer = os.pipe()
        mount(kind, place, options=f"fd={writer}")
        os.close(reader)
        os.close(writer)
    else:
        mount(kind, place, options="none,name=test" if kind == "cgroup" else options)
    try:
        yield place
    finally:
        libc.umount2(bytes(place), MNT_DETACH)


@contextlib.contextmanager
def served_by_fuse(kind, place):
    place.mkdir()
    backing = place.with_suffix(".img")
    backing.write_bytes(bytes(4096))
    with contextlib.ExitStack() as stack:
        source = "test"
        if kind == "fuseblk":
            source = guest.shell(f"losetup --find --show {backing}").strip()
            stack.callback(guest.shell, f"losetup --detach {source}")
        stack.enter_context(passthrough.mounted(place, backing, kind, source))
        yield place


@contextlib.contextmanager
def shared_from(server, place):
    """Moves `place` to `server` and mounts it back, so that a change there is as good as another host's."""
    load_modules()
    guest.shell(f"mv {place} {server}; mkdir {place}; bindfs -o direct_io {server} {place} >/dev/null 2>&1")
    try:
        yield server
    finally:
        libc.umount2(bytes(place), MNT_DETACH)


def load_modules():
    guest.shell(f"/run/picket-guest/load-module {MODULES}")


@contextlib.contextmanager
def of_every_type(directory):
    """Gives the mount points by type. A type that is new to the tests fails here, unless it simply mounts."""
    load_modules()
    # nsfs is not listed, but `ip netns` mounts its files.
    kinds = {line.split()[-1] for line in Path("/proc/filesystems").read_text().splitlines()} | {"nsfs"}
    with contextlib.ExitStack() as stack:
        places = {}
        for kind in sorted(kinds):
            mounting = served_by_fuse if kind in ("fuse", "fuseblk") else mounted
            try:
                places[kind] = stack.enter_context(mounting(kind, directory / kind))
            except OSError:
                if kind not in NOT_MOUNTABLE:
                    raise
            else:
                stack.enter_context(with_a_file(places[kind]))
        yield places


@contextlib.contextmanager
def with_a_file(place):
    """If one can be made there. Some types have one instance, whose files outlast a mount."""
    with contextlib.suppress(OSError):
        os.close(os.open(place / "file", os.O_WRONLY | os.O_CREAT))
    yield
    with contextlib.suppress(OSError):
        os.unlink(place / "file")


def files_in(place):
    """Regular files, nearest first. Those of processes come and go, and are left out."""
    if os.path.isfile(place / "file"):
        yield f"{place}/file"
    for directory, subdirectories, names in os.walk(place):
        subdirectories[:] = sorted(name for name in subdirectories if not name.isdigit())
        paths = (f"{directory}/{name}" for name in sorted(names) if name != "file")
        yield from (path for path in paths if stat.S_ISREG(os.lstat(path).st_mode))
