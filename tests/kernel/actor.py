"""Drives an `attempt` process, which makes whatever system calls it is told to."""

import errno
import os
import re
import socket
import struct
from urllib.parse import quote_from_bytes

import machine

AT_FDCWD = machine.AT_FDCWD
OK = "OK"


class Out(int):
    """An argument that is a buffer of this size, for the call to fill."""


def encode(argument):
    if isinstance(argument, int):
        return f"+{argument}" if isinstance(argument, Out) else str(int(argument))
    return "=" + quote_from_bytes(os.fsencode(argument))


def socket_address(host, port=None):
    """The family and the sockaddr of an IP endpoint, a Unix path, or an "@abstract" name."""
    if port is None:
        name = os.fsencode(host)
        return socket.AF_UNIX, struct.pack("H", socket.AF_UNIX) + re.sub(b"^@", b"\0", name)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    head, address = struct.pack("H", family) + struct.pack("!H", port), socket.inet_pton(family, host)
    return family, head + (bytes(4) + address + bytes(4) if ":" in host else address + bytes(8))


class Actor:
    """Each action returns OK or the name of an errno. `value` and `output` hold what else it gave."""

    def __init__(self, process):
        self.process = process
        self.value, self.output = 0, b""
        self.pid = self.must("getpid")

    def tell(self, *words):
        self.process.stdin.write(" ".join(words).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, *words):
        self.tell(*words)
        return self.hear()

    def hear(self):
        reply = self.process.stdout.readline().decode()
        assert reply, f"the process ended with {self.process.wait()}: {self.process.stderr.read()}"
        value, error, output = reply.split(" ")
        self.value, self.output = int(value), bytes.fromhex(output)
        return errno.errorcode[int(error)] if int(error) else OK

    def call(self, name, *arguments):
        """One system call. Strings, paths and bytes are passed as pointers."""
        number, arguments = machine.system_call(name, *arguments)
        return self.ask("syscall", number, *map(encode, arguments))

    def must(self, name, *arguments):
        """A system call that has to succeed. Returns its value."""
        result = self.call(name, *arguments)
        assert result == OK, f"{name}{arguments}: {result}"
        return self.value

    def open(self, path, flags=os.O_RDONLY):
        return self.ask("open", encode(path), str(flags))

    def tell_to_open(self, path):
        """For when no answer may come. `hear` gets it."""
        self.tell("open", encode(path), str(os.O_RDONLY))

    def read(self, path):
        return self.open(path)

    def write(self, path):
        return self.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def exec(self, *argv, file=None):
        """Runs a program in a child, found on PATH. If it starts, `value` is its exit status."""
        return self.ask("exec", *map(encode, (file or argv[0], *argv)))

    def sh(self, script):
        """Runs a script, and returns its exit status. `output` has stdout and stderr."""
        assert self.exec("sh", "-c", script) == OK
        return self.value

    def _through_socket(self, kind, host, port, act):
        family, address = socket_address(host, port)
        descriptor = self.must("socket", family, kind, 0)
        result = act(descriptor, address, len(address))
        self.must("close", descriptor)
        return result

    def connect(self, host, port=None, kind=socket.SOCK_STREAM):
        return self._through_socket(kind, host, port, lambda *rest: self.call("connect", *rest))

    def send(self, host, port=None, data=b"x"):
        def send_to(descriptor, *address):
            return self.call("sendto", descriptor, data, len(data), 0, *address)

        return self._through_socket(socket.SOCK_DGRAM, host, port, send_to)

    def close(self):
        """Ends the process, and returns what was written to its stderr."""
        return self.process.communicate()[1].decode()
