"""The kernel's map of the answers that sandboxes got."""

import json
import socket
import struct

import guest


def entries(name):
    """Each entry for a name as its address, its expiry in seconds from boot, its key and its value."""
    for entry in json.loads(guest.shell("bpftool --json map dump name names")):
        key, value = (bytes(int(byte, 16) for byte in entry[part]) for part in ("key", "value"))
        if bytes([len(name)]) + name.encode() + b"\0" in value:
            address = socket.inet_ntop(socket.AF_INET6, key[8:24]).removeprefix("::ffff:")
            yield address, struct.unpack_from("Q", value)[0] / 1e9, key, value


def expiries(name):
    return {address: expiry for address, expiry, _, _ in entries(name)}


def expire(name):
    """Stands in for waiting out the TTL and the grace."""
    for _, _, key, value in list(entries(name)):
        past = struct.pack("Q", 1) + value[8:]
        guest.shell(f"bpftool map update name names key hex {key.hex(' ')} value hex {past.hex(' ')}")
