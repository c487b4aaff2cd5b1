"""Just enough of the DNS wire format to ask questions, read answers, and get both wrong on purpose."""

import socket
import struct
from collections import namedtuple

A, CNAME, NULL, PTR, TXT, AAAA, HTTPS = 1, 5, 10, 12, 16, 28, 65
NOERROR, FORMERR, SERVFAIL, NXDOMAIN, NOTIMP, REFUSED = range(6)
RESPONSE, TRUNCATED, RECURSE = 0x8000, 0x200, 0x100
ID = 0x1234

Record = namedtuple("Record", "type ttl value")


def encode_name(name):
    return b"".join(bytes([len(label)]) + label.encode("latin-1") for label in name.split(".")) + b"\0"


def decode_name(message, at):
    """The name, and the offset after it."""
    labels = []
    while length := message[at]:
        if length >= 0xC0:
            rest, _ = decode_name(message, struct.unpack_from("!H", message, at)[0] & 0x3FFF)
            return ".".join([*labels, rest]), at + 2
        labels.append(struct.unpack_from(f"{length}s", message, at + 1)[0].decode("latin-1"))
        at += 1 + length
    return ".".join(labels), at + 1


def record(name, type, value, ttl=60):
    if type in (A, AAAA):
        value = socket.inet_pton(socket.AF_INET if type == A else socket.AF_INET6, value)
    elif type == CNAME:
        value = encode_name(value)
    return encode_name(name) + struct.pack("!HHIH", type, 1, ttl, len(value)) + value


def message(name, type=A, id=ID, flags=RECURSE, answers=(), additional=()):
    header = struct.pack("!6H", id, flags, 1, len(answers), 0, len(additional))
    return header + encode_name(name) + struct.pack("!HH", type, 1) + b"".join([*answers, *additional])


def frame(data):
    """As it goes over TCP."""
    return struct.pack("!H", len(data)) + data


def read_frame(stream):
    """Empty at the end of the stream."""
    length = int.from_bytes(stream.recv(2, socket.MSG_WAITALL), "big")
    data = b""
    while len(data) < length and (more := stream.recv(length - len(data))):
        data += more
    return data


class Parsed:
    def __init__(self, data):
        self.data = data
        self.id, self.flags, questions, answers = struct.unpack_from("!4H", data)
        self.code, self.records = self.flags & 0xF, []
        if questions:
            self.name, at = decode_name(data, 12)
            (self.type,) = struct.unpack_from("!H", data, at)
            at += 4
        for _ in range(answers):
            at = self.read_record(decode_name(data, at)[1])
        self.addresses = [record.value for record in self.records if record.type in (A, AAAA)]

    def read_record(self, at):
        type, _, ttl, length = struct.unpack_from("!HHIH", self.data, at)
        (value,) = struct.unpack_from(f"{length}s", self.data, at + 10)
        if type in (A, AAAA):
            value = socket.inet_ntop(socket.AF_INET if type == A else socket.AF_INET6, value)
        elif type == CNAME:
            value = decode_name(self.data, at + 10)[0]
        self.records.append(Record(type, ttl, value))
        return at + 10 + length

    def reply(self, *answers, flags=0, **changes):
        fields = {"name": self.name, "type": self.type, "id": self.id, **changes}
        return message(flags=RESPONSE | flags, answers=answers, **fields)
