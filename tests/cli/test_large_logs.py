"""Compressed, damaged and very long logs, and report --diff."""

import gzip
import os
import pty
import select
import subprocess
from collections import Counter

from desk import PATIENCE, PICKET, record


def test_gzip_members_and_plain_text_may_follow_one_another(desk):
    plain = desk.log(record(target=f"/data/{number}") for number in range(3000)).read_bytes()
    joined = gzip.compress(plain) + gzip.compress(b"") + gzip.compress(plain) + plain
    done = desk.picket("report", "-", input=joined, encoding=None)
    assert done.stdout.startswith(b"9000 denied\n") and done.stderr == b""


def test_cut_gzip_is_read_as_far_as_it_goes_and_damaged_gzip_is_refused(desk):
    packed = gzip.compress(desk.log(record(target=f"/data/{number}") for number in range(3000)).read_bytes())
    done = desk.picket("report", desk.write("cut", packed[: len(packed) // 2]))
    assert 1000 < int(done.stdout.split()[0]) < 2000 and "cut short" in done.stderr
    assert "cut short" in desk.picket("report", desk.write("no-trailer", packed[:-8])).stderr
    done = desk.picket("report", desk.write("damaged", packed[:-8] + bytes(8)), status=2)
    assert "damaged" in done.stderr and done.stdout == ""


def test_unknown_fields_and_types_are_read_and_foreign_lines_are_counted(desk):
    known = desk.log(
        [record(target="/a", later={"nested": [None, -1.5]}), {"v": 2, "type": "later"}]
    ).read_bytes()
    foreign = [
        b"Jan  2 03:04:05 host sshd[1]: hello",
        b'{"level":"info"}',
        b"[1]",
        bytes(40),
        b"\xff\xfe",
        b"[" * 9999,
    ]
    file = desk.write("mixed", b"\n".join([*foreign, b" \t", known]))
    report = desk.json("report", file)
    assert (report["byTarget"], report["skippedLines"]) == ({"/a": 1}, 6)
    for command in ("report", "replay"):
        assert "skipped 6 lines" in desk.picket(command, file).stderr


def test_a_long_tail_is_folded_and_the_stated_bound_holds(desk):
    targets = [f"/tail/{n}" if n % 500 else f"/often/{n // 500 % 7}" for n in range(120_000)] + ["/late"] * 50
    file, truth = desk.log(record(target=target) for target in targets), Counter(targets)
    report = desk.json("report", file)
    listed, folded = report["byTarget"], report["folded"]["byTarget"]
    assert list(report["folded"]) == ["byTarget"] and report["byClass"] == {"SCOPE_ESCAPE": len(targets)}
    assert sum(listed.values()) + folded["count"] == len(targets) and folded["mostMissed"] < 10
    assert all(0 <= count - listed.get(target, 0) <= folded["mostMissed"] for target, count in truth.items())
    assert f"and {folded['count']} attempts on too many others" in desk.picket("report", file).stdout
    assert "no smaller change shows" in desk.picket("report", "--diff", file, file).stdout


def test_long_work_shows_progress_on_a_terminal_and_erases_it(desk):
    line = desk.log([record(target="/a")]).read_bytes()
    master, slave = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "env": desk.env}
    with subprocess.Popen([PICKET, "report", "-"], stderr=subprocess.PIPE, **pipes) as piped:
        with subprocess.Popen([PICKET, "report", "-"], stderr=slave, **pipes) as shown:
            for _ in range(PATIENCE * 20):
                piped.stdin.write(line)
                shown.stdin.write(line)
                if select.select([master], [], [], 0.05)[0]:
                    break
            output = shown.communicate()[0]
        assert piped.communicate() == (output, b"")
    os.write(slave, b"$")
    screen = b""
    while not screen.endswith(b"$"):
        screen += os.read(master, 4096)
    os.close(master)
    os.close(slave)
    assert b"records of standard input" in screen and screen.endswith(b"\r\x1b[K$")


def test_diff_shows_only_what_differs_largest_first(desk):
    egress = {"class_": "EGRESS_DENIED", "rule": "network.egress"}
    before = desk.log([record(target="/same"), record(target="/gone", count=2), record(target="/more")])
    after = desk.log(
        [record(target="/same"), record(target="/more", count=2), record(target="new", count=5, **egress)]
    )
    found = desk.json("report", "--diff", before, after)
    pairs = [(target, pair["before"], pair["after"]) for target, pair in found["byTarget"].items()]
    assert pairs == [("new", 0, 5), ("/gone", 2, 0), ("/more", 1, 2)]
    assert found["denied"] == {"before": 4, "after": 8}
    shown = desk.picket("report", "--diff", before, after).stdout
    assert (
        shown.startswith("4 -> 8 denied (+4)\n") and "  -2  2 -> 0  /gone\n" in shown and "/same" not in shown
    )
    assert list(desk.json("report", "--diff", before, after, "--class", "EGRESS_DENIED")["byTarget"]) == [
        "new"
    ]
    assert "no class, rule, program or target differs" in desk.picket("report", "--diff", after, after).stdout
    assert "two files" in desk.picket("report", "--diff", before, status=2).stderr
