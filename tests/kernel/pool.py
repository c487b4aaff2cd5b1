"""The kernel's pool of working memory, which a hook claims an entry of."""

import contextlib
import ctypes
import json
import os
import struct

import guest
from links import checked
from pinned import libbpf


def shown_map(name):
    [shown] = [each for each in json.loads(guest.shell("bpftool -j map show")) if each["name"] == name]
    return shown


@contextlib.contextmanager
def resident_entries_claimed():
    """An entry's first word says that it is claimed. Gives their number; the last one is not among them."""
    shown = shown_map("own_work")
    count, pool = shown["max_entries"] - 1, checked(libbpf.bpf_map_get_fd_by_id(shown["id"]))
    put(pool, range(count), shown, claimed=1)
    try:
        yield count
    finally:
        put(pool, range(count), shown, claimed=0)
        os.close(pool)


@contextlib.contextmanager
def used_up():
    shown = shown_map("own_more_work")
    pool = checked(libbpf.bpf_map_get_fd_by_id(shown["id"]))
    with resident_entries_claimed() as first:
        indexes = range(first, first + shown["max_entries"])
        put(pool, indexes, shown, claimed=1)
        try:
            yield
        finally:
            for index in indexes:
                checked(libbpf.bpf_map_delete_elem(pool, struct.pack("I", index)))
            os.close(pool)


def put(pool, indexes, shown, claimed):
    value = claimed.to_bytes(shown["bytes_value"], "little")
    for index in indexes:
        checked(libbpf.bpf_map_update_elem(pool, struct.pack("I", index), value, ctypes.c_uint64(0)))
