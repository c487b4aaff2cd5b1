"""Every registry and the git remote, as one server of files."""

import contextlib
import hashlib
import http.server
import subprocess
import threading
import urllib.parse

from places import HOME, SERVER, fixture

# In the home, so that each run of a job starts with its own copy.
REMOTES = HOME / "remotes"
TYPES = {"index.json": "application/json", "index.html": "text/html"}


def find(path):
    """The content and type of what is at a path, or None."""
    if path.endswith(".sha1"):
        found = find(path.removesuffix(".sha1"))
        return found and (hashlib.sha1(found[0]).hexdigest().encode(), "text/plain")
    place = fixture() / "registries" / path
    plugin = fixture() / "toolchains/maven-plugins" / path.removeprefix("maven/")
    for file in (place, *(place / name for name in TYPES), plugin):
        if file.is_file():
            return file.read_bytes(), TYPES.get(file.name, "application/octet-stream")
    return None


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.credentials += self.headers.get_all("Authorization", [])
        path, _, query = self.path.partition("?")
        if path.startswith("/git/"):
            return self.ask_git(path.removeprefix("/git"), query)
        found = find(urllib.parse.unquote(path).strip("/"))
        content, kind = found or (b"{}", "application/json")
        self.send_response(200 if found else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_GET

    def ask_git(self, path, query):
        variables = {
            "GIT_PROJECT_ROOT": str(REMOTES),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "alice",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(
            ["/usr/bin/git", "http-backend"], input=body, env=variables, user=REMOTES.stat().st_uid
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)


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
