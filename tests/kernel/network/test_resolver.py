"""The resolver under bad queries, bad replies and load, and when it dies."""

import contextlib
import os
import random
import select
import signal
import socket
import threading
from pathlib import Path

import guest
import pytest
import wire
from actor import OK
from client import TCP, UDP, ask, dial, exchange, resolve
from wire import A, AAAA, CNAME, record
from world import FAMILIES, IPV4, IPV6, replaced, scripted_dns

POLICY = {"network": {"allow": ["*.test"]}}
RIGHT, WRONG = IPV4.host(1), IPV4.host(2)


def resolver_pid():
    def find():
        for status in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if "(picket-resolver) S" in status.read_text():
                    return int(status.parent.name)

    return guest.wait_until(find, "a resolver")


@pytest.fixture
def sandbox(lab):
    """Whatever the test does, the same resolver still answers afterwards."""
    made, pid = lab.sandbox(POLICY), resolver_pid()
    yield made
    assert resolve(made, "one.test") == RIGHT
    assert resolver_pid() == pid


def test_the_resolver_has_no_rights(daemon):
    process = Path(f"/proc/{resolver_pid()}")
    status = {line.split()[0]: line.split()[1:] for line in (process / "status").read_text().splitlines()}
    assert status["Uid:"] == status["Gid:"] == ["65534"] * 4
    assert (status["Groups:"], status["NoNewPrivs:"]) == ([], ["1"])
    assert status["CapPrm:"] == status["CapEff:"] == ["0" * 16]
    assert not [
        link for link in map(os.readlink, (process / "fd").iterdir()) if "bpf" in link or "events" in link
    ]
    assert "libldns" in (process / "maps").read_text()
    assert "libldns" not in Path(f"/proc/{guest.daemon_pid()}/maps").read_text()


def test_a_dead_resolver_opens_nothing_and_is_restarted(lab, dnsmasq):
    sandbox = lab.sandbox(POLICY)
    assert resolve(sandbox, "one.test") == RIGHT
    first = resolver_pid()
    with dial(sandbox, IPV4.dns, 53, UDP) as line:
        with replaced(guest.BIN / "picket-resolver", None):
            os.kill(first, signal.SIGKILL)
            guest.wait_until(lambda: not guest.is_alive(first), "the resolver to end")
            line.send(wire.message("waiting.same.test"))
            assert not dnsmasq.has_heard("waiting.same.test")
            assert select.select([line], [], [], 0)[0] == []
            assert (sandbox.connect(IPV4.host(7), 80), sandbox.connect(RIGHT, 80)) == ("EPERM", OK)
        assert wire.Parsed(line.recv(512)).addresses == [IPV4.host(7)]
    assert resolver_pid() != first
    assert sandbox.connect(IPV4.host(7), 80) == OK


def test_lookups_stop_with_the_daemon_and_resume_with_the_next(lab, dnsmasq):
    sandbox = lab.sandbox(POLICY)
    assert resolve(sandbox, "one.test") == RIGHT
    first = resolver_pid()
    guest.kill_daemon()
    guest.wait_until(lambda: not guest.is_alive(first), "the resolver to end")
    guest.wait_until(lambda: sandbox.connect(IPV4.dns, 53) == "ECONNREFUSED", "its sockets to close")
    sandbox.send(IPV4.dns, 53, wire.message("unheard.test"))
    assert (sandbox.connect(RIGHT, 80), sandbox.connect(WRONG, 80)) == (OK, "EPERM")
    guest.start_daemon()
    assert [sandbox.connect(resolve(sandbox, "two.test", family), 80) for family in FAMILIES] == [OK, OK]
    assert not dnsmasq.has_heard("unheard.test")


def test_200_parallel_lookups_are_answered_and_in_force_at_once(lab):
    names = [f"n{number}.many.test" for number in range(200)]
    expected = [IPV4.host(number + 10) for number in range(200)]
    with socket.create_server(("::", 4900), family=socket.AF_INET6, dualstack_ipv6=True, backlog=1024):
        # The C library's own five seconds are too few for an emulated guest on a busy host.
        script = 'for how in "" use-vc; do RES_OPTIONS="timeout:30 $how" reach 4900 %s; done' % " ".join(
            names
        )
        run = lab.sh(script, policy=POLICY).assert_clean()
    assert run.stdout.splitlines() == expected * 2


def test_a_long_answer_comes_over_tcp_on_both_sides(sandbox):
    cut = ask(sandbox, "crowd.test")
    assert cut.flags & wire.TRUNCATED and cut.records == []
    assert set(ask(sandbox, "crowd.test", kind=TCP).addresses) == {IPV4.host(n + 100) for n in range(50)}
    assert [sandbox.connect(IPV4.host(number), 80) for number in (100, 149, 150)] == [OK, OK, "EPERM"]


def test_only_the_name_and_an_ordinary_type_are_forwarded(sandbox):
    heard = []

    def serve(query):
        heard.append(query)
        yield query.reply(record(query.name, query.type, b"\5hello"))

    with scripted_dns(serve):
        query = wire.message(
            "MiXed.test", wire.TXT, additional=[record("smuggled.test", wire.TXT, b"\6secret")]
        )
        reply = exchange(sandbox, query + b"trailing secret")
        assert (reply.name, reply.records[0].value) == ("MiXed.test", b"\5hello")
        assert [ask(sandbox, "one.test", type).records for type in (wire.NULL, wire.HTTPS, 4242)] == [[]] * 3
    assert [query.data[2:] for query in heard] == [wire.message("mixed.test", wire.TXT)[2:]]


def test_bad_queries_are_rejected_and_logged(sandbox, dnsmasq):
    good = wire.message("rejected.test")
    answered = [
        (good[:-3], wire.FORMERR),
        (good[:12], wire.FORMERR),
        (good[:12] + b"\xc0\x0c\0\1\0\1", wire.FORMERR),
        (good[:5] + b"\2" + good[6:] + good[12:], wire.FORMERR),
        (good + bytes(5000), wire.FORMERR),
        (wire.message("rejected.test", flags=5 << 11), wire.NOTIMP),
        (wire.message('rejected\0\n\xff".test'), wire.NXDOMAIN),
        (wire.message(".".join(["\1" * 60] * 4) + ".test"), wire.NXDOMAIN),
    ]
    for query, code in answered:
        assert exchange(sandbox, query).code == code, query
    ignored = [b"", good[:5], wire.message("rejected.test", flags=wire.RESPONSE)]
    with dial(sandbox, IPV6.dns, 53, UDP) as line:
        for query in (*ignored, wire.message("one.test", id=7)):
            line.send(query)
        assert wire.Parsed(line.recv(512)).id == 7
    closed = [*map(wire.frame, ignored), b"GET / HTTP/1.0\r\n\r\n"]
    for data in closed:
        with dial(sandbox, IPV4.dns, 53) as stream:
            stream.send(data)
            assert stream.recv(512) == b""
    assert sandbox.attempts(op="resolve") == len(answered) + len(ignored) + len(closed)
    assert not dnsmasq.has_heard("rejected")


def test_mangled_queries_are_survived(sandbox):
    seeded, good = random.Random(5), wire.message("a.b.fuzz", additional=[record("b.fuzz", CNAME, "c.fuzz")])
    with dial(sandbox, IPV4.dns, 53, UDP) as line:
        for _ in range(150):
            mangled = bytearray(good)
            for _ in range(3):
                mangled[seeded.randrange(3, len(good))] = seeded.choice(
                    [0, 1, 0xC0, 0xFF, seeded.randrange(256)]
                )
            line.send(mangled)
            assert wire.Parsed(line.recv(4096)[:4] + bytes(8)).id == wire.ID


def test_slow_and_pipelined_clients_hold_nobody_up(lab, sandbox):
    query, other = wire.frame(wire.message("one.test")), lab.sandbox(POLICY)
    stalled = [dial(sandbox, IPV4.dns, 53) for _ in range(40)]
    for stream in stalled:
        stream.send(query[:7])
    assert resolve(sandbox, "one.test") == RIGHT
    with dial(other, IPV6.dns, 53) as stream:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in query:
            stream.send(bytes([byte]))
        stream.sendall(query * 9)
        stream.shutdown(socket.SHUT_WR)
        assert [wire.Parsed(wire.read_frame(stream)).addresses for _ in range(10)] == [[RIGHT]] * 10
    for stream in stalled:
        stream.close()


def test_bad_replies_are_passed_over_and_open_nothing(sandbox):
    def serve(query):
        wrong = record(query.name, A, WRONG)
        yield from (b"", b"\0", bytes(60000), query.data, query.reply(wrong)[:-2])
        yield query.reply(wrong, id=query.id ^ 1)
        yield query.reply(record("other.test", A, WRONG), name="other.test")
        yield query.reply(wrong, type=AAAA)
        yield query.reply(b"\xc0" + bytes([len(query.data)]) + wrong[-14:])
        unrelated = record("other.test", A, WRONG)
        yield query.reply(unrelated, record(query.name, A, RIGHT, ttl=1 << 31), additional=[wrong])

    with scripted_dns(serve):
        assert ask(sandbox, "odd.test").records == [(A, 0, RIGHT)]
    assert (sandbox.connect(RIGHT, 80), sandbox.connect(WRONG, 80)) == (OK, "EPERM")


def test_truncated_oversized_and_looping_replies(sandbox):
    def over_udp(query):
        aliases = {"loop.test": "loop.test", "step.test": "next.elsewhere"}
        if query.name in aliases:
            yield query.reply(record(query.name, CNAME, aliases[query.name]))
        elif query.name == "next.elsewhere":
            yield query.reply(record(query.name, A, RIGHT))
        elif query.name == "refused.test":
            yield query.reply(flags=wire.REFUSED)
        else:
            yield query.reply(record(query.name, A, WRONG), flags=wire.TRUNCATED)[:-1]

    def over_tcp(query):
        if query.name == "huge.test":
            yield wire.frame(query.reply(*[record(query.name, A, IPV4.host(3))] * 2000))
        elif query.name == "cut.test":
            yield wire.frame(query.reply(record(query.name, A, WRONG)))[:-1]
        else:
            yield wire.frame(b"not a reply at all")

    with scripted_dns(over_udp, over_tcp):
        for name in ("loop.test", "refused.test", "cut.test", "garbage.test"):
            assert ask(sandbox, name).code == wire.SERVFAIL, name
        assert resolve(sandbox, "step.test") == RIGHT
        assert set(ask(sandbox, "huge.test", kind=TCP).addresses) == {IPV4.host(3)}
    assert sandbox.connect(WRONG, 80) == "EPERM"


def test_a_slow_server_holds_up_only_its_own_question(sandbox):
    asked_again = threading.Event()
    heard = []

    def serve(query):
        heard.append(query.name)
        if query.name == "slow.test" and heard.count(query.name) > 1:
            asked_again.set()
        elif query.name == "slow.test":
            asked_again.wait(guest.PATIENCE)
            yield query.reply(record(query.name, A, IPV4.host(3)))
        elif query.name == "quick.test":
            yield query.reply(record(query.name, A, RIGHT))

    with scripted_dns(serve), dial(sandbox, IPV4.dns, 53, UDP) as line:
        for name in ("silent.test", "slow.test", "quick.test"):
            line.send(wire.message(name))
        replies = [wire.Parsed(line.recv(512)) for _ in range(3)]
    assert {reply.name: reply.addresses for reply in replies[:2]} == {
        "quick.test": [RIGHT],
        "slow.test": [IPV4.host(3)],
    }
    assert (replies[2].name, replies[2].code) == ("silent.test", wire.SERVFAIL)
    assert heard.count("silent.test") <= 4


def test_past_the_limits_the_oldest_answers_make_room(sandbox):
    """4,096 answers a sandbox, and 16 names an address."""

    def serve(query):
        if query.name.startswith("shared"):
            yield query.reply(record(query.name, A, IPV4.host(4), ttl=86400))
        elif query.name == "fresh.test":
            yield query.reply(
                record(query.name, A, IPV4.host(4), ttl=0), record(query.name, A, IPV4.host(5), ttl=0)
            )
        else:
            block = int(query.name.partition(".")[0])
            hosts = [IPV4.host(3)] if not block else [f"198.18.{block}.{number}" for number in range(64)]
            yield query.reply(*(record(query.name, A, host, ttl=86400) for host in hosts))

    with scripted_dns(serve), dial(sandbox, IPV4.dns, 53, UDP) as line:
        for name in [*(f"{block}.test" for block in range(66)), *(f"shared{n}.test" for n in range(20))]:
            line.send(wire.message(name))
            assert wire.Parsed(line.recv(512)).code == wire.NOERROR
        assert len(ask(sandbox, "fresh.test").addresses) == 2
    assert [sandbox.connect(IPV4.host(number), 80) for number in (3, 4, 5)] == ["EPERM", OK, OK]
