"""Serves the bare repositories in a folder over HTTP, through git's own http-backend."""

import contextlib
import http.server
import socket
import subprocess
import threading


def answer(request, folder, target):
    """`target` is the request's path and query, from `folder` on."""
    path, _, query = target.partition("?")
    variables = {
        "GIT_PROJECT_ROOT": str(folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "bot",
        "REQUEST_METHOD": request.command,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
    }
    body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
    reply = subprocess.check_output(
        ["/usr/bin/git", "http-backend"], input=body, env=variables, user=folder.stat().st_uid
    )
    request.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)


@contextlib.contextmanager
def serving(folder, address):
    """Yields the port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            answer(self, folder, self.path)

        do_POST = do_GET

    class Server(http.server.HTTPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

    with Server((address, 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
