"""Finding and answering the requests that wait under --ask."""

import contextlib
import json
import os
import re

import guest
from lab import select


def waiting_requests(lab, sandbox=None):
    """Waits until there is one."""

    def look():
        found = select(json.loads(lab.picket("approvals", "--json", check=True).stdout), waiting=True)
        return select(found, sandbox=sandbox) if sandbox else found

    return guest.wait_until(look, "a request to wait")


def answer(lab, command, request):
    return lab.picket(command, request["approval"], check=True)


class Terminal:
    """A pseudo-terminal, with all that was drawn on it."""

    def __init__(self, lab):
        self.lab, self.drawn, self.seen = lab, b"", 0
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)

    def start(self, *argv, **options):
        return self.lab.start(*argv, stdin=self.slave, stdout=self.slave, stderr=self.slave, **options)

    def start_session(self, *argv):
        """With this as its controlling terminal."""
        return self.start("setsid", "--ctty", "--wait", *argv)

    def expect(self, text):
        """Waits for the text, and returns what was drawn from the last one to the end of its line."""

        def find():
            with contextlib.suppress(BlockingIOError):
                self.drawn += os.read(self.master, 65536)
            return re.compile(re.escape(text.encode()) + rb".*\n").search(self.drawn, self.seen)

        start, end = self.seen, guest.wait_until(find, repr(text)).end()
        self.seen = end
        return self.drawn[start:end].decode()

    def press(self, key):
        os.write(self.master, key.encode())

    def answer(self, key):
        """Returns the request as it was shown."""
        shown = self.expect("Allow it?")
        self.press(key)
        return shown


def follow(lab):
    terminal = Terminal(lab)
    terminal.process = terminal.start("picket", "approvals", "--follow")
    terminal.expect("Waiting for requests")
    return terminal
