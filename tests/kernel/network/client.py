"""What an Actor does on the network. It makes and connects each socket; the test then borrows it to talk."""

import ctypes
import os
import socket

import guest
import wire
from actor import OK, Out, socket_address
from machine import CALLS
from world import IPV4

TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
libc = ctypes.CDLL(None)


def target(host, port):
    """As events and policies spell it."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def borrow(actor, descriptor):
    process = os.pidfd_open(actor.pid)
    borrowed = socket.socket(fileno=libc.syscall(int(CALLS["pidfd_getfd"]), process, descriptor, 0))
    os.close(process)
    return borrowed


def take(actor, descriptor):
    taken = borrow(actor, descriptor)
    actor.must("close", descriptor)
    taken.settimeout(guest.PATIENCE)
    return taken


def sockaddr(host, port=None):
    """The two arguments that a system call takes for an address."""
    address = socket_address(host, port)[1]
    return address, len(address)


def new_socket(actor, host, port=None, kind=TCP):
    return actor.must("socket", socket_address(host, port)[0], kind | socket.SOCK_CLOEXEC, 0)


def dial(actor, host, port=None, kind=TCP):
    descriptor = new_socket(actor, host, port, kind)
    actor.must("connect", descriptor, *sockaddr(host, port))
    return take(actor, descriptor)


def try_listen(actor, host, port=None, kind=TCP):
    """The listener, or the name of an errno."""
    descriptor = new_socket(actor, host, port, kind)
    result = actor.call("bind", descriptor, *sockaddr(host, port))
    if result == OK and kind == TCP:
        result = actor.call("listen", descriptor, 16)
    listener = take(actor, descriptor)
    if result == OK:
        return listener
    listener.close()
    return result


def listen(actor, host, port=None, kind=TCP):
    listener = try_listen(actor, host, port, kind)
    assert not isinstance(listener, str), listener
    return listener


def port_of(bound):
    return bound.getsockname()[1]


def get(actor, host, port=80):
    """Where the web server that answered says it was reached."""
    with dial(actor, host, port) as stream:
        stream.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return stream.makefile("rb").read().decode().partition("\r\n\r\n")[2].strip()


def exchange(actor, query, server=IPV4.dns, kind=UDP):
    with dial(actor, server, 53, kind) as line:
        line.send(query if kind == UDP else wire.frame(query))
        return wire.Parsed(line.recv(65535) if kind == UDP else wire.read_frame(line))


def ask(actor, name, type=wire.A, **options):
    return exchange(actor, wire.message(name, type), **options)


def resolve(actor, name, family=IPV4):
    """The one address that the name has."""
    [address] = ask(actor, name, family.type, server=family.dns).addresses
    return address


def source_of_next_datagram(actor, descriptor):
    """As a sockaddr, which the kernel may have restored for the actor."""
    actor.must("recvfrom", descriptor, 0, 0, 0, Out(28), (28).to_bytes(4, "little"))
    return actor.output


def addresses_from_libc(actor, name):
    """In the order that getaddrinfo gives them."""
    actor.exec("getent", "ahosts", name)
    return list(dict.fromkeys(line.split()[0] for line in actor.output.decode().splitlines()))
