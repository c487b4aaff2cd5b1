"""Colour, and names that try to steer the terminal."""

import json
import re

import pytest
from desk import record

# A title change, a colour, a C1 CSI, a carriage return, a bell and a right-to-left override.
HOSTILE = "x\x1b]0;owned\x07\x1b[31m\x9b2J\r\u202ey"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.mark.parametrize("command", ["check", "explain", "report", "doctor"])
def test_colour_is_only_for_a_terminal_that_wants_it(desk, command):
    operands = {
        "check": [desk.policy({})],
        "explain": ["read", "a"],
        "report": [desk.log([record(target="/a")])],
    }
    words = [command, *operands.get(command, [])]
    coloured, piped = desk.on_terminal(*words), desk.picket(*words, status=None).stdout.encode()
    assert b"\x1b[" in coloured and b"\x1b" not in piped
    assert re.sub(rb"\x1b\[\d+m", b"", coloured) == piped
    assert desk.on_terminal(*words, env={"NO_COLOR": "1"}) == piped
    assert desk.on_terminal(*words, env={"TERM": "dumb"}) == piped
    assert b"\x1b" not in desk.on_terminal(*words, "--json")


def hostile_uses(desk):
    path = f"/data/set/{HOSTILE}"
    policy = desk.write(f"{HOSTILE}.json", json.dumps({"filesystem": {"allowedReadPaths": [path]}}))
    log = desk.log(
        [record(target=path, exe=path), record(target=path, op=HOSTILE, class_=HOSTILE, rule=HOSTILE)]
    )
    settings = desk.policy({"filesystem": {"denyRead": [path]}, HOSTILE: 1})
    for flags in ([], ["--json"]):
        yield ["check", *flags, policy]
        yield ["check", *flags, "--effective", policy]
        yield ["check", *flags, desk.policy({HOSTILE: 1})]
        yield [
            "check",
            *flags,
            desk.policy("{owned\x1b[31m\x07}"),
        ]
        yield ["explain", *flags, "--policy", policy, "read", path]
        yield ["explain", *flags, "write", path]
        yield ["explain", *flags, "exec", "--", HOSTILE, HOSTILE]
        yield ["explain", *flags, "connect", HOSTILE]
        yield ["report", *flags, log]
        yield ["report", *flags, HOSTILE]
        yield ["suggest", *flags, log]
    yield ["init", "--from", settings, "-"]
    yield ["init", HOSTILE]
    yield ["run", "--policy", f"{HOSTILE}.absent", "--", "true"]
    yield ["check", f"--{HOSTILE}"]
    yield [HOSTILE]


def test_names_and_arguments_are_shown_and_not_obeyed(desk):
    for words in hostile_uses(desk):
        done = desk.picket(*words, status=None, encoding=None, input=b"")
        shown = (done.stdout + done.stderr).decode()
        assert "owned" in shown and not CONTROLS.search(shown), words


def test_a_name_cannot_forge_a_line_and_stray_bytes_stay_visible(desk):
    shown = desk.picket("explain", "write", b"/data/a\nallowed \xff", status=1).stdout
    assert shown.splitlines()[0] == r"denied write /data/a\x0aallowed \xff"


def test_json_keeps_the_name_exactly(desk):
    assert list(desk.json("report", desk.log([record(target=HOSTILE)]))["byTarget"]) == [HOSTILE]
