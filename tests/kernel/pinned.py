"""What picket keeps in the kernel and on the host, read without asking picket."""

import ctypes
import gzip
import json
import mmap
import os
import struct
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import guest
from cgroups import MOUNT
from lab import Recorded, select

PINS = Path("/sys/fs/bpf/picket")
RECORDS = Path("/run/picket/sandboxes")
LOG = Path("/var/lib/picket/log/events.jsonl")
LINK_TYPE_TRACING = 2
ARRAY_OF_MAPS = "12"
libbpf = ctypes.CDLL("libbpf.so.1")


@contextmanager
def opened(pin):
    descriptor = libbpf.bpf_obj_get(bytes(pin))
    assert descriptor >= 0, pin
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def opened_map(name):
    """A pinned map, or if that is an array of one map, the map that it holds. None if it holds none."""
    with opened(PINS / "maps" / name) as descriptor, ExitStack() as stack:
        held = ctypes.c_uint()
        if facts(descriptor)["map_type"] != ARRAY_OF_MAPS:
            yield descriptor
        elif libbpf.bpf_map_lookup_elem(descriptor, bytes(4), ctypes.byref(held)) < 0:
            yield None
        else:
            descriptor = libbpf.bpf_map_get_fd_by_id(held)
            stack.callback(os.close, descriptor)
            yield descriptor


def facts(descriptor):
    lines = Path(f"/proc/self/fdinfo/{descriptor}").read_text().splitlines()
    return dict(line.split(":\t", 1) for line in lines if ":\t" in line)


def target_of(link):
    """The BTF id of the function that a link is attached to, or 0. 6.1 leaves it out of the facts."""
    info = ctypes.create_string_buffer(32)
    assert libbpf.bpf_obj_get_info_by_fd(link, info, ctypes.byref(ctypes.c_uint(len(info)))) == 0
    kind, target = struct.unpack("I20xI4x", info)
    return target if kind == LINK_TYPE_TRACING else 0


def count_keys(descriptor):
    key, previous, count = ctypes.create_string_buffer(512), None, 0
    while libbpf.bpf_map_get_next_key(descriptor, previous, key) == 0:
        previous, count = key, count + 1
    return count


def map_entries():
    """How many entries each pinned hash map has, for those that have any."""
    hash_types = {"1": "hash", "9": "LRU hash", "13": "hash of maps"}
    counts = {}
    for pin in (PINS / "maps").iterdir():
        with opened_map(pin.name) as table:
            counts[pin.name] = table and facts(table)["map_type"] in hash_types and count_keys(table)
    return {name: count for name, count in counts.items() if count}


def links():
    """The ids of the link and of its program, by the program's name. There has to be one set."""
    [directory] = PINS.glob("links-*")
    found = {}
    for pin in directory.iterdir():
        with opened(pin) as descriptor:
            link = facts(descriptor)
            found[pin.name] = (link["link_id"], link["prog_id"])
    return found


def swap_layout(number):
    """Returns the layout's number as it was."""
    with opened(PINS / "maps/settings") as descriptor, mmap.mmap(descriptor, mmap.PAGESIZE) as settings:
        [before] = struct.unpack_from("I", settings)
        struct.pack_into("I", settings, 0, number)
    return before


def leftovers():
    cgroups = [
        str(path)
        for pattern in ("picket/*/", "**/picket-[0-9]*")
        for path in MOUNT.glob(pattern)
        if path.is_dir()
    ]
    found = {**map_entries(), "cgroup folders": cgroups, "records": os.listdir(RECORDS)}
    return {name: value for name, value in found.items() if value}


def wait_until_sandboxes_have_ended():
    """A sandbox's end is logged some time after its last process or its cgroup has gone."""
    if any(RECORDS.glob("*")):
        guest.start_daemon()
        guest.wait_until(lambda: not any(RECORDS.glob("*")), "the earlier tests' sandboxes to end")


def wait_until_nothing_is_left():
    try:
        guest.wait_until(lambda: not leftovers())
    except AssertionError:
        assert leftovers() == {}


def read_closed_segment(plain, mark):
    """It may be compressed at any moment."""
    try:
        return plain.read_bytes()
    except FileNotFoundError:
        with gzip.open(f"{plain}.gz") as file:
            return file.read() if mark in file.readline() else b""


def expand(line):
    """The records that a line stands for, worked out as docs/log.md says."""
    if line["type"] != "batch":
        return [line]
    directories, records, time = [""], [], datetime.fromisoformat(line["ts"])
    for parent, name in zip(line["directories"][::2], line["directories"][1::2]):
        directories.append(directories[parent] + name)
    for item in line["files"]:
        if isinstance(item, list):
            shared, directory = line["shared"][item[0]], directories[item[1]]
        elif isinstance(item, int):
            time += timedelta(microseconds=item)
        else:
            later = line["count"] - 1 - len(records)
            record = {key: line[key] for key in ("v", "host", "sandbox", "owner", "op", "hash")} | shared
            record |= {"seq": line["seq"] - later, "link": line["link"] - later, "batch": line["count"]}
            record |= {"ts": f"{time:%Y-%m-%dT%H:%M:%S.%f}Z", "type": "file", "target": directory + item}
            records.append(record | {"count": 1})
    return records


class LogFile(Recorded):
    """One sandbox's records, straight from the files, which also works while there is no daemon."""

    def __init__(self, id):
        self.id, self.segment, self.offset, self.after, self.records = id.encode(), 0, 0, 0, []

    @classmethod
    def of_all_from_now(cls):
        log = cls("")
        with LOG.open("rb") as file:
            log.segment, log.offset = json.loads(file.readline())["from"], file.seek(0, os.SEEK_END)
        log.after = json.loads(LOG.read_bytes()[: log.offset].splitlines()[-1]).get("seq", 0)
        return log

    def take(self, text):
        mark, last = b'"sandbox":"%s' % self.id, self.records[-1]["seq"] if self.records else self.after
        found = json.loads(b"[%s]" % b",".join(line for line in text.split(b"\n") if mark in line))
        self.records += [record for line in found if line["seq"] > last for record in expand(line)]

    def events(self):
        with LOG.open("rb") as file:
            live = json.loads(file.readline())["from"]
            for start in sorted({int(path.name[:16]) for path in LOG.parent.glob("0*")}):
                if self.segment <= start < live:
                    self.take(read_closed_segment(LOG.with_name(f"{start:016}.jsonl"), self.id))
            self.segment, self.offset = live, self.offset if live == self.segment else 0
            file.seek(self.offset)
            text = file.read().rpartition(b"\n")[0]
        self.offset += len(text)
        self.take(text)
        return self.records

    def lost(self, **fields):
        return sum(event["count"] for event in select(self.events(), type="loss", **fields))

    def end(self):
        return guest.wait_until(lambda: select(self.events(), type="sandbox", op="end"), "the end record")[0]
