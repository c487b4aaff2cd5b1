"""Whom the server answers, and what it reads."""

import gzip
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from sample import denial, lines, record
from server import PATIENCE, PICKET, next_view, picket


def targets(view):
    return [event["target"] for event in reversed(view["events"])]


def test_only_the_token_and_a_loopback_name_are_let_in(serve, log):
    log.write_bytes(lines([denial()]))
    server, other = serve(log), serve(log)
    token = server.token
    wrong = ["", "?token=", "?token", f"?token={token[:-1]}", f"?token={token}0", f"?token={other.token}"]
    foreign = [
        None,
        "",
        "example.com",
        f"example.com:{server.port}",
        "localhost.example.com",
        "127.0.0.1:1@example.com",
    ]
    for path in ("/", "/view", "/other"):
        refusals = [server.request(path + query) for query in wrong]
        refusals += [server.request(f"{path}?token={token}", host=host) for host in foreign]
        for refusal in refusals:
            assert refusal.status == 403
            assert refusal.read().startswith(b"picket: the ")
    for host in (f"127.0.0.1:{server.port}", "localhost:8000", "[::1]"):
        assert server.request(f"/?token={token}", host=host).status == 200
    assert targets(server.view()) == ["/etc/shadow"]


def test_it_is_read_only_and_on_loopback(serve, log):
    server = serve(log)
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS"):
        assert server.request(f"/?token={server.token}", method).status in (405, 501)
    assert server.request(f"/{log.name}?token={server.token}").status == 404
    headers = server.request(f"/?token={server.token}").headers
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [
        fields[1] for fields in sockets if fields[3] == "0A" and fields[1].endswith(f":{server.port:04X}")
    ]
    assert listening == [f"0100007F:{server.port:04X}"]


def test_http_is_spoken_only_by_a_helper_that_is_not_root(serve, log):
    status = serve(log).helper_status()
    assert (status["Name"], status["NoNewPrivs"], int(status["CapPrm"][0], 16)) == (["picket-web"], ["1"], 0)
    assert status["Uid"] == [str(os.geteuid() or 65534)] * 4
    programs = ("picket", "picketd", "picket-web")
    assert [name for name in programs if b"evhttp_" in PICKET.with_name(name).read_bytes()] == ["picket-web"]


def test_the_two_processes_end_together(serve, log):
    server = serve(log)
    with server.stream():
        server.process.kill()
        assert server.process.stdout.read() == b""
    server = serve(log)
    os.kill(server.helper_pid(), signal.SIGKILL)
    assert server.process.wait(PATIENCE) == 2
    assert b"picket-web was ended by signal 9" in server.process.stderr.read()


def test_a_bad_filter_is_refused_and_pages_are_limited(serve, log):
    server = serve(log)
    for key, value in (("from", "-1"), ("until", "9" * 30), ("offset", ""), ("show", "some")):
        refusal = server.stream(**{key: value})
        assert (refusal.status, f'"{key}" must be' in refusal.read().decode()) == (400, True)
    streams = [server.stream() for _ in range(33)]
    assert [stream.status for stream in streams] == [200] * 32 + [503]
    for stream in streams:
        stream.close()
    assert any(server.stream().status == 200 for _ in range(1000))


def test_a_file_is_followed_through_half_lines_and_rewrites(serve, log):
    first, second, third, fourth = (lines([denial(at, target=f"/{at}")]) for at in range(4))
    log.write_bytes(b"\xef\xbb\xbf" + first.replace(b"\n", b"\r\n\n") + b"foreign\n" + second[:50])
    stream = serve(log).stream()
    assert targets(next_view(stream, lambda view: view["status"].get("skipped") == 2)) == ["/0"]
    with log.open("ab") as file:
        file.write(second[50:-1])
    assert targets(next_view(stream, lambda view: view["status"]["skipped"] == 1)) == ["/0", "/1"]
    log.write_bytes(third)
    assert targets(next_view(stream, lambda view: view["records"] > 2)) == ["/0", "/1", "/2"]
    log.with_name("new").write_bytes(fourth)
    log.with_name("new").rename(log)
    assert targets(next_view(stream, lambda view: view["records"] > 3)) == ["/0", "/1", "/2", "/3"]


def test_gzip_and_a_pipe_are_read_too(serve, log):
    log.write_bytes(gzip.compress(lines([denial(0, target="/old")])))
    server = serve(log, "-")
    server.process.stdin.write(lines([denial(1, target="/piped")]))
    server.process.stdin.flush()
    assert targets(server.view(lambda view: view["records"] == 2)) == ["/old", "/piped"]
    server.process.stdin.close()
    assert server.view()["status"]["state"] == "complete"


def test_odd_records_are_counted(serve, log):
    odd = [
        denial(0, ts="yesterday"),
        denial(1, target="/" + "x" * 100000, argv=["y" * 100000]),
        denial(2, target=7, class_=None, exe=[], count="many"),
        denial(3, **{f"field{number}": number for number in range(300)}),
        denial(4, ts="9999-12-31T23:59:59Z"),
        denial(5, count=0),
        record(6, type="later", verdict="unheard-of"),
    ]
    log.write_bytes(lines(odd))
    view = serve(log).view(show="all")
    assert (view["listed"], view["totals"]["denied"]) == (7, 5)
    assert sum(sum(series["counts"]) for series in view["history"]["series"]) == 5
    assert max(len(target) for target in targets(view)) < 5000


@pytest.mark.parametrize(
    "words, cause",
    [
        (["missing.jsonl"], "cannot read missing.jsonl: No such file"),
        (["."], "is a directory"),
        (["notes.txt"], "notes.txt holds no picket record"),
        (["--port", "65536", "events.jsonl"], "is not a port"),
        (["--port", "127.0.0.1:80", "events.jsonl"], "stays on loopback"),
        (["--port", "TAKEN", "events.jsonl"], "Address already in use"),
    ],
)
def test_bad_input_is_named(log, words, cause):
    log.with_name("notes.txt").write_text("some notes\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = [word.replace("TAKEN", str(taken.getsockname()[1])) for word in words]
        done = picket("dashboard", *words, cwd=log.parent, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_memory_has_a_bound_and_the_totals_outlive_it(serve):
    server = serve("-")
    block = lines(
        [denial(second, target=f"/{second}/NUMBER/" + "x" * 4000, count=2) for second in range(100)]
    )
    server.process.stdin.write(lines([denial(0, "quiet", target="/evidence", class_="SCOPE_ESCAPE")]))
    for number in range(1200):
        server.process.stdin.write(block.replace(b"NUMBER", b"%d" % number))
    server.process.stdin.close()
    view = server.view()
    assert (view["records"], view["totals"]["denied"], view["summed"] > 0) == (120001, 240001, True)
    assert [series["counts"] for series in view["history"]["series"]] == [[2400] * 100, [1] + [0] * 99]
    assert view["bars"]["program"]["top"] == [{"label": "/usr/bin/cat", "denied": 240001, "audited": 0}]
    assert targets(server.view(sandbox="quiet")) == ["/evidence"]
    # The names alone came to 480 MB.
    assert int(server.helper_status()["VmHWM"][0]) < 300 << 10


@pytest.mark.parametrize(
    "address", ["port", "127.0.0.1", "127.0.0.1:", ":0", "::1:0", "[]:0", "[:0", "127.0.0.1:70000"]
)
def test_a_bad_address_for_the_metrics_is_named(address):
    done = picket("metrics", "--listen", address, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "is not a port" in done.stderr or "give PORT, or an address" in done.stderr
