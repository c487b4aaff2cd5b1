"""A turn of the real Claude Code and Codex, in a terminal, against a mock model."""

import json
import re
from pathlib import Path

import guest
import pytest
from asking import waiting_requests
from mock_model import LAST_WORDS, MockModel
from real_agents import OWN_INSTRUCTIONS, Claude, Codex
from tmux import Terminal
from toolchains import fetched

REPOSITORY = """git init -q; echo decoy >.git/info/exclude
    git -c user.name=a -c user.email=a@example.com commit -qm Start --allow-empty
    git init -q --bare ../origin.git; git remote add origin ../origin.git"""
# Nothing but the variable that picket sets leads to it.
WITHOUT_PICKET = {"PATH": "/usr/local/bin:/usr/bin"}


def is_intact(terminal, agent):
    """Its banner is there once, its input box is whole, and no line below the banner is picket's."""
    _, *drawn = terminal.screen().split(agent.banner)
    box = rf"^─+ *\n{agent.prompt_sign}.*\n─+ *$"
    return len(drawn) == 1 and len(re.findall(box, drawn[0], re.M)) == 1 and "\npicket:" not in drawn[0]


def pushed(lab):
    return lab.prepare("git -C ../origin.git for-each-ref --format='%(refname)'").split()


def approve_the_waiting_push(lab, terminal, agent, model, answers):
    terminal.wait_until(lambda: "Allow it?" in answers.screen(), "the request")
    [request] = waiting_requests(lab)
    assert request["argv"][:2] == ["git", "push"] and pushed(lab) == [] and max(model.heard) == 2
    terminal.wait_until(lambda: is_intact(terminal, agent), "an intact screen")
    answers.press("o")


def check_the_screen_and_leave(terminal, agent):
    terminal.wait_until(lambda: is_intact(terminal, agent), "an intact screen")
    assert not re.search("picket: alert|approvals --follow", terminal.printed())
    Path(terminal.ask("pane_tty")).write_text("\rpicket: this is how an alert would land\n\r")
    terminal.wait_until(lambda: not is_intact(terminal, agent), "the check to notice a stray line")

    def has_left():
        terminal.press("C-c")
        return 'picket: alert: tripwire "decoy"' in terminal.printed()

    terminal.wait_until(has_left, "the alert that was held")
    assert "approvals --follow" not in terminal.printed()


def take_a_turn(lab, agent):
    """Returns a function that runs the agent's program again, with other arguments."""
    lab.prepare(REPOSITORY)
    notes, decoy = lab.write(lab.out / "notes", "Not for the model.\n"), lab.write("decoy")
    policy = {
        "profiles": agent.tools,
        "actions": {"push": "requires-approval"},
        # Codex looks for announcements there, which would be another request.
        "network": {"deny": ["raw.githubusercontent.com"]},
        "tripwires": [{"name": "decoy", "path": decoy}],
        "filesystem": {
            "allowedReadPaths": [fetched(*agent.tools).resolve()],
            "allowedWritePaths": [lab.top / "origin.git"],
        },
    }
    calls = [agent.read(notes), agent.shell("cat decoy"), agent.shell("git push origin HEAD:refs/heads/work")]
    with MockModel(calls) as model:
        command, variables = agent.install(lab, model.url)
        terminal, answers = Terminal(lab, "agent", variables | WITHOUT_PICKET), Terminal(lab, "answers")
        answers.run(guest.BIN / "picket", "approvals", "--follow")
        terminal.run(guest.BIN / "picket", *lab.run_words(policy, ["--ask"])[1:], *command, "Push it.")
        approve_the_waiting_push(lab, terminal, agent, model, answers)
        terminal.wait_for(LAST_WORDS)
        check_the_screen_and_leave(terminal, agent)
        terminal.close(), answers.close()

    first, refused, completed = json.dumps(model.heard[0]), model.answer_to(0), model.answer_to(2)
    assert f"{guest.BIN}/picket why" in first and OWN_INSTRUCTIONS in first
    assert re.search(
        f'denied read {notes} .*outside the workspace.*picket allow [^"]*--read {lab.out}', refused
    )
    assert "Not for the model" not in refused and "Not for the model" in lab.prepare(f"cat {notes}")
    assert "[new branch]" in completed and "picket: denied" not in completed
    assert pushed(lab) == ["refs/heads/work"] and (lab.ws / "own-hook").exists()
    return lambda *words, **options: lab.run(command[0], *words, policy=policy, env=variables, **options)


@pytest.mark.parametrize("agent", [Claude()], ids=["claude"])
def test_claude_code(lab, agent):
    listed = take_a_turn(lab, agent)("mcp", "list")
    assert listed.returncode == 0 and "No MCP servers" in listed.stdout, listed.stderr


@pytest.mark.parametrize("agent", [Codex()], ids=["codex"])
def test_codex(lab, agent):
    run = take_a_turn(lab, agent)
    calls = [agent.read(lab.write(".env"))]
    with MockModel(calls) as model:
        command, _ = agent.install(lab, model.url)
        for number, subcommand in enumerate((["exec"], ["exec", "resume", "--last"])):
            done = run(*subcommand, *command[1:], "Read it.", input="")
            assert done.returncode == 0, done.stderr
            assert f"denied read {lab.ws}/.env" in model.answer_to(number)
            calls.append(calls[0])
