"""What picket prints while a command has the terminal."""

import re

import guest
import pytest
from lab import parse_events, select
from tmux import PROMPT, Terminal

PUSH = {"actions": {"push": "requires-approval"}}
# It draws inline, as agents do. Each key moves it on by one step.
TAKE, KEY, HAND_BACK = "stty raw -echo; echo drawing", "head -c1 >/dev/null", "echo leaving; stty sane"


@pytest.fixture
def terminal(lab):
    terminal = Terminal(lab, "run")
    yield terminal
    terminal.close()


def start(lab, terminal, *steps, policy=None, flags=(), redirection="", response="alert"):
    decoy = lab.write("decoy")
    tripwires = [{"name": "decoy", "path": decoy, "response": response}]
    script = lab.write("script", "\n".join(["echo $PICKET_SANDBOX >id", *steps]))
    words = lab.run_words({"tripwires": tripwires, **(policy or {})}, flags)
    terminal.run(*words, "sh", script, then=f'{redirection}; echo "status=$?."')
    return guest.wait_until(lambda: (lab.ws / "id").exists() and (lab.ws / "id").read_text().strip())


def wait_for_alert(lab, sandbox, op):
    def find():
        return select(parse_events(lab.picket("events", sandbox).stdout), type="alert", op=op)

    return guest.wait_until(find, f"an alert of the kind {op}")[0]


def wait_for_end(terminal):
    terminal.wait_until(lambda: re.search(r"status=\d+\.", terminal.printed()), "the run to end")
    return terminal.printed()


def test_a_plain_command_gets_an_alert_at_once(lab, terminal):
    start(lab, terminal, "cat decoy", "read line", "echo leaving")
    terminal.wait_for("process: sh > cat")
    terminal.press("Enter")
    printed = wait_for_end(terminal)
    assert printed.index("picket: alert:") < printed.index("leaving")


@pytest.mark.parametrize("redirection", ["", " 2>&1 | cat"], ids=["terminal", "pipe"])
def test_an_alert_is_held_until_the_terminal_is_handed_back(lab, terminal, redirection):
    steps = (TAKE, "cat decoy 2>&-", KEY, HAND_BACK, "read line")
    wait_for_alert(lab, start(lab, terminal, *steps, redirection=redirection), "tripwire")
    terminal.press("x")
    terminal.wait_for("process: sh > cat")
    terminal.press("Enter")
    printed = wait_for_end(terminal)
    assert printed.index("leaving") < printed.index("picket:") and printed.count("picket: alert:") == 1


def test_an_alert_is_not_held_back_from_a_file(lab, terminal):
    start(lab, terminal, TAKE, "cat decoy", KEY, HAND_BACK, redirection=" 2>errors")
    guest.wait_until(lambda: "picket: alert:" in (lab.ws / "errors").read_text(), "the alert")
    terminal.press("x")
    assert "picket:" not in wait_for_end(terminal)


def test_what_is_held_is_printed_before_the_job_stops(lab, terminal):
    sandbox = start(lab, terminal, TAKE, "cat decoy 2>&-", KEY, HAND_BACK, "kill -TSTP $$")
    wait_for_alert(lab, sandbox, "tripwire")
    terminal.press("x")
    printed = wait_for_end(terminal)
    assert printed.index("leaving") < printed.index("picket: alert:") < printed.index("status=148.")
    terminal.run("fg")
    terminal.wait_for("picket: denied read")


def test_at_the_end_a_tripwire_still_matters_and_a_request_does_not(lab, terminal):
    sandbox = start(lab, terminal, TAKE, "cat decoy 2>&-", "git push 2>&-", KEY, "echo leaving", policy=PUSH)
    request = wait_for_alert(lab, sandbox, "approval")["event"]["approval"]
    terminal.press("x")
    held, _, rest = wait_for_end(terminal).partition("leaving")
    assert "picket:" not in held and rest.count("picket: alert:") == 1 and "needs approval" in rest
    assert request not in rest and "approvals --follow" not in rest


def test_a_frozen_program_is_explained_in_one_line(lab, terminal):
    sandbox = start(lab, terminal, TAKE, "read line <decoy", "read line", response="freeze")
    terminal.wait_for(f"it is frozen until `picket thaw {sandbox}`")
    assert "process:" not in terminal.screen()
    lab.picket("stop", sandbox, check=True)
    assert wait_for_end(terminal).count("picket: alert:") == 1


@pytest.mark.parametrize("flags, state", [(["--ask"], "waits for"), ([], "was denied, as it needs")])
def test_a_plain_commands_request_is_one_line_with_nothing_to_answer(lab, terminal, flags, state):
    sandbox = start(lab, terminal, "git push 2>&-", "read line", policy=PUSH, flags=flags)
    terminal.wait_for("picket:")
    request = wait_for_alert(lab, sandbox, "approval")["event"]["approval"]
    said = [line for line in terminal.screen().splitlines() if line.strip() and PROMPT not in line]
    assert said == [
        f"picket: exec git push {state} approval; see `picket approvals --follow` in another terminal"
    ]
    lab.picket("reject", request, check=True)
    terminal.press("Enter")
    assert request not in wait_for_end(terminal)


@pytest.mark.parametrize("is_answered", [False, True])
def test_a_held_request_is_shown_only_if_it_is_still_open(lab, terminal, is_answered):
    steps = (TAKE, "git push 2>&- &", KEY, "cat decoy 2>&-", HAND_BACK, "read line")
    sandbox = start(lab, terminal, *steps, policy=PUSH, flags=["--ask"])
    request = wait_for_alert(lab, sandbox, "approval")["event"]["approval"]
    if is_answered:
        lab.picket("approve", request, check=True)
    terminal.press("x")
    terminal.wait_for("picket: alert: tripwire")
    held, _, rest = terminal.screen().partition("leaving")
    assert "picket:" not in held and ("git push waits for approval" in rest) != is_answered
