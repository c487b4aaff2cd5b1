"""approvals --follow, the grants that its answers make, and the desktop's notification."""

import json
import termios

import guest
from actor import OK, encode
from asking import Terminal, answer, follow, waiting_requests
from lab import select

GATED = {"actions": {"touch": "requires-approval"}}


def ask(sandbox, terminal, key, *words):
    sandbox.tell("exec", *map(encode, ("touch", "touch", *words)))
    shown = terminal.answer(key)
    return sandbox.hear(), shown


def test_each_key_lasts_as_long_as_it_says(lab):
    policy = lab.policy(GATED)
    sandbox, terminal = lab.sandbox(policy, ["--ask"]), follow(lab)
    assert ask(sandbox, terminal, "o", "once")[0] == OK
    assert ask(sandbox, terminal, "n", "once")[0] == "EACCES"
    assert ask(sandbox, terminal, "r", "run")[0] == OK
    assert ask(sandbox, terminal, "g", "for good")[0] == OK
    assert (sandbox.exec("touch", "run"), sandbox.exec("touch", "for good")) == (OK, OK)
    assert ask(sandbox, terminal, "n", "run", "more")[0] == "EACCES"
    assert len(select(sandbox.events(), op="approve", byGrant=True)) == 4
    terminal.press("q")
    assert terminal.process.wait(guest.PATIENCE) == 0
    assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO

    # A saved answer needs no --ask.
    later = lab.sandbox(policy)
    assert (later.exec("touch", "run"), later.exec("touch", "for good")) == ("EACCES", OK)
    lab.picket("revoke", "--approve", "touch 'for good'", check=True)
    assert later.exec("touch", "for good") == "EACCES"


def test_a_grant_goes_by_the_programs_file_and_not_by_its_name(lab):
    policy = {"actions": {"touch": "requires-approval", "mkdir": "requires-approval"}}
    sandbox = lab.sandbox(policy, ["--approve", "touch a"])
    assert (sandbox.exec("touch", "a"), sandbox.exec("touch", "a", file="mkdir")) == (OK, "EACCES")


def test_an_approval_that_a_grant_gave_ends_with_the_grant(lab):
    sandbox = lab.sandbox(GATED)
    assert (sandbox.exec("touch", "a"), sandbox.exec("touch", "b")) == ("EACCES", "EACCES")
    lab.picket("allow", sandbox.id, "--approve", "touch a", check=True)
    lab.picket("revoke", sandbox.id, "--all", check=True)
    lab.picket("allow", sandbox.id, "--approve", "touch b", "--for", "2s", check=True)
    guest.wait_until(lambda: select(sandbox.events(), op="grant-end"), "the grant to end")
    assert (sandbox.exec("touch", "a"), sandbox.exec("touch", "b")) == ("EACCES", "EACCES")
    assert lab.outside().exec("touch", "a", "b") == OK


def test_what_the_ceiling_asks_or_holds_a_credential_is_approved_only_once(lab, set_ceiling):
    set_ceiling({"actions": {"touch -c": "requires-approval"}})
    sandbox, terminal = lab.sandbox({"actions": {"touch -m": "requires-approval"}}, ["--ask"]), follow(lab)
    for words, reason in (
        (["-c", "a"], "the host's ceiling"),
        (["-m", "--password=hunter2hunter2"], "credential"),
    ):
        sandbox.tell("exec", *map(encode, ("touch", "touch", *words)))
        shown = terminal.answer("g")
        assert reason in shown and "[g]" not in shown and "hunter2" not in shown
        lab.picket("allow", sandbox.id, "--approve", "touch -c a")
        answer(lab, "reject", waiting_requests(lab)[0])
        assert sandbox.hear() == "EACCES"
        terminal.expect("answered elsewhere")


def test_names_are_shown_as_text_and_an_early_key_answers_nothing(lab):
    sandbox, terminal = lab.sandbox(GATED, ["--ask"]), follow(lab)
    terminal.press("o")
    result, shown = ask(sandbox, terminal, "n", "\x1b[2J\rtouch harmless\n\u202e")
    assert result == "EACCES" and r"\x1b" in shown and not {"\x1b", "\u202e"} & set(shown)


def test_it_does_not_ask_where_a_sandbox_can_draw(lab):
    terminal = Terminal(lab)
    # The launcher keeps the terminal, although its command has put its own copies away.
    run = terminal.start(*lab.run_words(GATED, ["--ask"]), "sh", "-c", "exec <&- >&- 2>&-; touch a")
    [request] = waiting_requests(lab)
    assert terminal.start("picket", "approvals", "--follow").wait(guest.PATIENCE) == 2
    assert "Allow it?" not in terminal.expect("can draw on this terminal")
    follow(lab).answer("o")
    assert run.wait(guest.PATIENCE) == 0 and (lab.ws / "a").exists()


def test_a_desktop_is_notified(lab):
    bus = lab.start(
        "dbus-daemon", "--session", "--nofork", "--print-address", f"--address=unix:path={lab.out}/bus"
    )
    env = {"DBUS_SESSION_BUS_ADDRESS": bus.stdout.readline().decode().strip()}
    log = lab.out / "desktop.log"
    lab.start("/usr/bin/python3", "-m", "dbusmock", "--template", "notification_daemon", "-l", log, env=env)
    guest.wait_until(lambda: lab.unconfined("notify-send", "ready", env=env).returncode == 0, "the desktop")
    sandbox = lab.sandbox(GATED, ["--ask"], env=env)
    sandbox.tell("exec", *map(encode, ("touch", "touch", "<b>\\n")))
    guest.wait_until(lambda: "waits for your answer" in log.read_text(), "the notification")
    assert "touch '&lt;b&gt;\\n'" in log.read_text()
    assert json.loads(lab.picket("approvals", "--json").stdout)[0]["waiting"]

    # So is it of an alert that a full-screen program keeps off the terminal.
    terminal, decoy = Terminal(lab), lab.write("decoy")
    words = lab.run_words({"tripwires": [{"name": "decoy", "path": decoy}]})
    terminal.start(*words, "sh", "-c", "stty raw; cat decoy; read -r line", env=env)
    guest.wait_until(lambda: 'tripwire "decoy"' in log.read_text(), "the alert's notification")
