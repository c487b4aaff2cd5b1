"""Places for alerts to go, on the guest's loopback, and the daemon's settings that name them."""

import json
import os
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import guest

SETTINGS = Path("/etc/picket/daemon.json")


class Post:
    def __init__(self, request, body):
        self.time, self.headers, self.body, self.json = time.time(), request.headers, body, json.loads(body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        post = Post(self, self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        (self.server.accepted if status == 200 else self.server.refused).append(post)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Webhook(ThreadingHTTPServer):
    def __init__(self, status=200):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.accepted, self.refused = status, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        """The daemon's helper is killed in the middle of its connections."""

    def wait_for(self, count):
        guest.wait_until(lambda: len(self.accepted) >= count, f"{count} alerts")
        return self.accepted


def save_settings(document):
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_text(json.dumps(document))
    SETTINGS.chmod(0o600)


@contextmanager
def daemon_settings(document):
    save_settings(document)
    try:
        guest.shell("picketd --detach --replace")
        yield
    finally:
        os.unlink(SETTINGS)
        guest.shell("picketd --detach --replace")
