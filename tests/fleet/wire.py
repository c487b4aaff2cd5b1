"""Just enough of the NATS protocol to send what picket never would, and to see what the server does."""

import itertools
import json
import socket
import ssl
import tempfile

from nats import PATIENCE


class Refused(Exception):
    pass


def tls_context(credentials):
    context = ssl.create_default_context(cadata=credentials["authority"])
    with tempfile.NamedTemporaryFile("w") as pair:
        pair.write(credentials["certificate"] + credentials["key"])
        pair.flush()
        context.load_cert_chain(pair.name)
    return context


class Client:
    def __init__(self, credentials, port=None):
        """`credentials` is the path of a member's file."""
        credentials = json.loads(credentials.read_text())
        port = port or int(credentials["servers"][0].rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with plain.makefile("rb", buffering=0) as greeting:
                greeting.readline()
            self.socket = tls_context(credentials).wrap_socket(plain, server_hostname="127.0.0.1")
        self.input, self.numbers, self.messages = self.socket.makefile("rb"), itertools.count(1), []
        self.send(b'CONNECT {"verbose":false,"headers":true,"no_responders":true,"protocol":1}')

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.input.close()
        self.socket.close()

    def receive(self):
        """Takes in one operation, and returns its words."""
        line = self.input.readline().decode()
        if not line:
            raise Refused("the server closed the connection")
        words = line.split()
        if words[0] == "PING":
            self.socket.sendall(b"PONG\r\n")
        if words[0] in ("MSG", "HMSG"):
            payload = self.input.read(int(words[-1]) + 2)[:-2]
            header_bytes = int(words[-2]) if words[0] == "HMSG" else 0
            self.messages.append((words[1], payload[:header_bytes].decode(), payload[header_bytes:]))
        return words

    def send(self, operation):
        """Returns once the server has dealt with it."""
        self.socket.sendall(operation + b"\r\nPING\r\n")
        errors = []
        while (words := self.receive())[0] != "PONG":
            errors += [" ".join(words[1:])] if words[0] == "-ERR" else []
            if errors and "Authorization" in errors[-1]:
                break
        if errors:
            raise Refused(errors[0])

    def subscribe(self, subject):
        self.send(f"SUB {subject} {next(self.numbers)}".encode())

    def publish(self, subject, body=b"", reply="", headers=None):
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        head = f"NATS/1.0\r\n{lines}\r\n".encode() if headers else b""
        verb, lengths = ("HPUB", f"{len(head)} {len(head + body)}") if headers else ("PUB", len(body))
        self.send(f"{verb} {subject} {reply} {lengths}\r\n".encode() + head + body)

    def take(self, subject):
        """The headers and the body of the next message on this subject."""
        while not (found := [message for message in self.messages if message[0] == subject]):
            self.receive()
        self.messages.remove(found[0])
        return found[0][1:]

    def request(self, subject, body=b"", headers=None):
        inbox = f"_INBOX.{id(self)}.{next(self.numbers)}"
        self.subscribe(inbox)
        self.publish(subject, body, inbox, headers)
        return self.take(inbox)

    def store(self, subject, body, headers=None):
        """Returns the stream's receipt or error."""
        return json.loads(self.request(subject, body, headers)[1])

    def call(self, name, **request):
        return self.store(f"$JS.API.{name}", json.dumps(request).encode() if request else b"")
