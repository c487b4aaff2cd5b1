"""Takes picket's pinned links over, so that a test can detach one at a time."""

import contextlib
import ctypes
import os
import struct

import guest
from pinned import PINS, libbpf, opened

BPF_LINK_TYPE_RAW_TRACEPOINT, BPF_LINK_TYPE_CGROUP, BPF_TRACE_RAW_TP = 1, 3, 23


def checked(result):
    assert result >= 0, os.strerror(-result)
    return result


def attached_ids():
    """Of every link in the kernel."""
    ids, last = set(), ctypes.c_uint(0)
    while libbpf.bpf_link_get_next_id(last.value, ctypes.byref(last)) == 0:
        ids.add(last.value)
    return ids


def map_keys(name):
    """For a map with 8-byte keys."""
    keys, key = set(), ctypes.c_uint64(0)
    with opened(PINS / "maps" / name) as table:
        while libbpf.bpf_map_get_next_key(table, ctypes.byref(key), ctypes.byref(key)) == 0:
            keys.add(key.value)
    return keys


def empty_map(name):
    with opened(PINS / "maps" / name) as table:
        for key in map_keys(name):
            libbpf.bpf_map_delete_elem(table, struct.pack("Q", key))


def slot_of(cgroup):
    key, slot = ctypes.c_uint64(cgroup.stat().st_ino), ctypes.c_uint()
    with opened(PINS / "maps/cgroups") as table:
        checked(libbpf.bpf_map_lookup_elem(table, ctypes.byref(key), ctypes.byref(slot)))
    return slot.value


class Link:
    """A pinned link ends some time after its pin; one that is only a descriptor ends with the close."""

    def __init__(self, pin):
        self.pin, self.descriptor = pin, None
        with opened(pin) as link:
            info = ctypes.create_string_buffer(32)
            checked(libbpf.bpf_obj_get_info_by_fd(link, info, ctypes.byref(ctypes.c_uint(len(info)))))
            kind, self.id, program, tracing_type, cgroup_type = struct.unpack("3I4xI4xI4x", info)
        self.program = checked(libbpf.bpf_prog_get_fd_by_id(program))
        self.is_cgroup = kind == BPF_LINK_TYPE_CGROUP
        self.attach_type = cgroup_type if self.is_cgroup else tracing_type
        if kind == BPF_LINK_TYPE_RAW_TRACEPOINT:
            self.attach_type = BPF_TRACE_RAW_TP

    def unpin(self):
        if self.is_cgroup:
            with opened(self.pin) as link:
                checked(libbpf.bpf_link_detach(link))
        self.pin.unlink()

    def attach(self):
        """False while the program's former link lingers."""
        root = os.open("/sys/fs/cgroup", os.O_RDONLY)
        self.descriptor = libbpf.bpf_link_create(self.program, root * self.is_cgroup, self.attach_type, None)
        os.close(root)
        return self.descriptor >= 0

    @contextlib.contextmanager
    def detached(self):
        os.close(self.descriptor)
        try:
            yield
        finally:
            assert self.attach()

    def give_back(self):
        checked(libbpf.bpf_obj_pin(self.descriptor, bytes(self.pin)))
        os.close(self.descriptor)
        os.close(self.program)


@contextlib.contextmanager
def taken_over():
    """Gives each link by its hook's name. The daemon, which holds them too, is down meanwhile."""
    guest.kill_daemon()
    links = {pin.name.partition("__")[0]: Link(pin) for pin in PINS.glob("links-*/*")}
    guest.wait_until(lambda: attached_ids() == {link.id for link in links.values()}, "only the pinned links")
    for link in links.values():
        link.unpin()
    for link in links.values():
        guest.wait_until(link.attach, f"{link.pin.name} to attach again")
    try:
        yield links
    finally:
        for link in links.values():
            link.give_back()
        guest.start_daemon()
