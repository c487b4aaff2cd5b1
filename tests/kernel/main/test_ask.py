"""run --ask: a command that needs approval waits for the answer."""

import json
import signal
from pathlib import Path

import guest
from asking import Terminal, answer, waiting_requests
from actor import OK, encode
from lab import parse_events, select

GATED = {"actions": {"touch": "requires-approval"}}


def begin(sandbox, *words):
    """Has the sandbox start `touch`, and returns the request that it waits for."""
    sandbox.tell("exec", *map(encode, ("touch", "touch", *words)))
    [request] = waiting_requests(sandbox.lab, sandbox.id)
    return request


def test_on_yes_it_goes_on_and_on_no_it_is_denied(lab):
    sandbox = lab.sandbox(GATED, ["--ask"])
    request = begin(sandbox, "a")
    assert request["argv"] == ["touch", "a"] and not (lab.ws / "a").exists()
    answer(lab, "approve", request)
    assert (sandbox.hear(), sandbox.value) == (OK, 0) and (lab.ws / "a").exists()
    assert sandbox.denials() == []
    [alert] = select(sandbox.events(), type="alert")
    assert alert["waiting"] and alert["event"]["approval"] == request["approval"]

    # The search of PATH finds it again in /bin, which must not ask again.
    (lab.ws / "a").unlink()
    again = begin(sandbox, "a")
    answer(lab, "reject", again)
    assert sandbox.hear() == "EACCES" and not (lab.ws / "a").exists()
    assert {(event["approval"], event["rejected"]) for event in sandbox.denials()} == {
        (again["approval"], True)
    }
    assert json.loads(lab.picket("approvals", "--json").stdout) == []
    why = lab.picket("why", sandbox.id).stdout
    assert "the answer was no" in why and "picket approve" not in why


def test_with_no_answer_in_time_it_is_denied_and_can_be_approved_later(lab):
    sandbox = lab.sandbox(GATED, ["--ask", "--ask-timeout", "0.3s"])
    assert sandbox.exec("touch", "a") == "EACCES"
    [request] = json.loads(lab.picket("approvals", "--json").stdout)
    assert "waiting" not in request
    answer(lab, "approve", request)
    assert sandbox.exec("touch", "a") == OK


def test_one_yes_is_one_run_when_several_wait(lab):
    script = "for n in 1 2; do (touch a; echo $?) & done; wait"
    run = lab.start(*lab.run_words(GATED, ["--ask"]), "sh", "-c", script, text=True)
    guest.wait_until(
        lambda: len(guest.shell("pgrep -x picket-review", check=False).split()) == 2, "both to wait"
    )
    [first] = waiting_requests(lab)
    answer(lab, "approve", first)
    assert run.stdout.readline() == "0\n"
    [second] = waiting_requests(lab)
    assert second["approval"] != first["approval"]
    answer(lab, "reject", second)
    assert run.stdout.readline() == "126\n"


def test_a_script_whose_interpreter_waits_is_on_record_once(lab):
    script = lab.write("script", "#!/usr/bin/touch\n", 0o755)
    sandbox = lab.sandbox(GATED, ["--ask"])
    sandbox.tell("exec", *map(encode, (script, script, "a")))
    answer(lab, "approve", waiting_requests(lab)[0])
    assert sandbox.hear() == OK and (lab.ws / "a").exists()
    assert sum(event["count"] for event in select(sandbox.events(), type="exec", target=script)) == 1


SWAPS_ITS_PROGRAM = """import ctypes, threading
path = ctypes.create_string_buffer(b"/usr/bin/touch", 4096)
threading.Thread(target=lambda: setattr(path, "value", input().encode())).start()
ctypes.CDLL(None).execv(path, (ctypes.c_char_p * 3)(b"touch", b"a", None))
"""


def test_a_script_that_takes_a_held_commands_place_is_on_record(lab):
    script = lab.write("script", "#!/bin/sh\necho ran\n", 0o755)
    run = lab.start(*lab.run_words(GATED, ["--ask"]), "/usr/bin/python3", "-c", SWAPS_ITS_PROGRAM, text=True)
    [request] = waiting_requests(lab)
    assert run.communicate(f"{script}\n", timeout=guest.PATIENCE)[0] == "ran\n"
    events = parse_events(lab.picket("events", request["sandbox"], check=True).stdout)
    assert [event for event in select(events, type="exec", verdict="allow") if str(script) in event["argv"]]


def test_the_launched_command_itself_waits_asleep_and_takes_signals(lab):
    run = lab.start(*lab.run_words(GATED, ["--ask"]), "touch", "a", text=True)
    [request] = waiting_requests(lab)
    assert "picket approvals --follow" in run.stderr.readline()
    reviewer = guest.wait_until(lambda: guest.shell("pgrep -x picket-review", check=False).strip())
    [held] = guest.shell(f"cat $(find /sys/fs/cgroup -name {request['sandbox']})/cgroup.procs").split()
    guest.wait_until(lambda: f"TracerPid:\t{reviewer}\n" in Path(f"/proc/{held}/status").read_text())
    guest.wait_until(lambda: "tracing stop" in Path(f"/proc/{held}/status").read_text())
    run.send_signal(signal.SIGTERM)
    assert run.wait(guest.PATIENCE) == 128 + signal.SIGTERM and not (lab.ws / "a").exists()
    guest.wait_until(lambda: not guest.is_alive(reviewer), "the reviewer to end")


def test_a_shell_sees_no_stopped_job_and_can_interrupt_the_wait(lab):
    terminal = Terminal(lab)
    terminal.start_session(*lab.run_words(GATED, ["--ask"]), "bash", "--norc", "-i")
    terminal.press('touch a; echo "status $?"\n')
    answer(lab, "approve", waiting_requests(lab)[0])
    terminal.expect("status 0")
    terminal.press("touch b\n")
    waiting_requests(lab)
    terminal.press("\x03")
    guest.wait_until(lambda: "waiting" not in lab.picket("approvals").stdout, "the wait to end")
    terminal.press('echo "status $?"\n')
    terminal.expect("status 130")
    assert b"Stopped" not in terminal.drawn and not (lab.ws / "b").exists()


def test_with_no_daemon_the_answer_is_no(lab):
    sandbox = lab.sandbox(GATED, ["--ask"])
    request = begin(sandbox, "a")
    guest.kill_daemon()
    assert sandbox.hear() == "EACCES" and not (lab.ws / "a").exists()
    guest.start_daemon()
    assert begin(sandbox, "a")["approval"] == request["approval"]
    answer(lab, "approve", request)
    assert sandbox.hear() == OK
