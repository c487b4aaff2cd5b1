"""Every registry and the git remote, as one server of files."""

import contextlib
import hashlib
import http.server
import threading
import urllib.parse

import git_server
from places import HOME, SERVER, fixture
from toolchains import fetched

# In the home, so that each run of a job starts with its own copy.
REMOTES = HOME / "remotes"
TYPES = {"index.json": "application/json", "index.html": "text/html"}
# By the start of their paths, the files that are fetched rather than generated.
FETCHED = {"maven/": "maven-plugins", "npm/yarn/-/": "yarn-archive"}


def find(path):
    """The content and type of what is at a path, or None."""
    if path.endswith(".sha1"):
        found = find(path.removesuffix(".sha1"))
        return found and (hashlib.sha1(found[0]).hexdigest().encode(), "text/plain")
    place = fixture() / "registries" / path
    real = [fetched(name) / path.removeprefix(start) for start, name in FETCHED.items()]
    for file in (place, *(place / name for name in TYPES), *real):
        if file.is_file():
            return file.read_bytes(), TYPES.get(file.name, "application/octet-stream")
    return None


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.credentials += self.headers.get_all("Authorization", [])
        path = self.path.partition("?")[0]
        if path.startswith("/git/"):
            return git_server.answer(self, REMOTES, self.path.removeprefix("/git"))
        found = find(urllib.parse.unquote(path).strip("/"))
        content, kind = found or (b"{}", "application/json")
        self.send_response(200 if found else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_GET


@contextlib.contextmanager
def serving():
    """Yields the server, whose `credentials` are those that it has been sent."""
    with http.server.ThreadingHTTPServer(SERVER, Handler) as server:
        server.credentials = []
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()
