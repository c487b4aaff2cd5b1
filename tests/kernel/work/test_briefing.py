"""What each agent's profile tells its model, with a shell script standing in for the agent."""

import json
import shlex

import guest
import pytest

WHY = f"{guest.BIN}/picket why"
FEEDBACK = '"$PICKET_PROGRAM" hook --feedback'


def run_as(lab, name, script, *arguments, **options):
    return lab.run(lab.write(lab.out / name, f"#!/bin/sh\n{script}", 0o755), *arguments, **options)


def hook(event, **rest):
    return f"echo {shlex.quote(json.dumps({'hook_event_name': event, **rest}))} | {FEEDBACK}"


# How each finds the instructions, a value of the user's for that variable, and what becomes of it.
THROUGH_VARIABLES = {
    "copilot": (
        'cat "${COPILOT_CUSTOM_INSTRUCTIONS_DIRS##*,}"/.github/instructions/*.instructions.md',
        ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "/mine", "/mine,/"),
    ),
    "opencode": (
        """cat "$(echo "$OPENCODE_CONFIG_CONTENT" | jq -r '.instructions[-1]')" """,
        ("OPENCODE_CONFIG_CONTENT", '{"a": 1, "instructions": ["mine"]}', '{"a":1,"instructions":["mine","/'),
    ),
    "claude": (
        """cd "${CLAUDE_CODE_PLUGIN_DIRS##*:}"; echo '{"hook_event_name": "SessionStart"}' |
            sh -c "$(jq -r '.hooks.SessionStart[].hooks[].command' hooks/hooks.json)" """,
        ("CLAUDE_CODE_PLUGIN_DIRS", "/mine", "/mine:/"),
    ),
}


@pytest.mark.parametrize("name", THROUGH_VARIABLES)
def test_the_instructions_come_after_the_users_own(lab, name):
    script, (variable, own, start) = THROUGH_VARIABLES[name]
    assert WHY in run_as(lab, name, script).stdout
    named = lab.sh(f'echo "${variable}"; {script}', policy={"profiles": [name]}, env={variable: own})
    assert named.assert_clean().stdout.startswith(start) and WHY in named.stdout


@pytest.mark.parametrize(
    "name, first, other",
    [
        ("gemini", ".gemini/GEMINI.md", ".gemini/GEMINI.md"),
        ("amp", ".config/amp/AGENTS.md", ".config/amp/AGENT.md"),
    ],
)
def test_the_sandbox_alone_sees_the_instructions_in_the_users_file(lab, name, first, other):
    first, other = lab.home / first, lab.home / other
    assert WHY in run_as(lab, name, f"cat {first}").stdout and first.read_text() == ""
    first.unlink()
    lab.write(other, "Mine.")
    seen = run_as(lab, name, f"cat {other}; echo planted >>{other}")
    assert seen.stdout.startswith("Mine.\n\nYou are") and seen.returncode != 0
    assert [(file, file.read_text()) for file in other.parent.iterdir()] == [(other, "Mine.")]


def test_no_file_is_copied_that_the_sandbox_could_not_read(lab):
    link = lab.mkdir(lab.home / ".gemini") / "GEMINI.md"
    link.symlink_to(lab.write(lab.home / ".ssh/id_ed25519", "secret"))
    run = run_as(lab, "gemini", f"cat {link}")
    assert (run.stdout, lab.prepare(f"cat {link}")) == ("", "secret")
    assert "gemini's model is not told about refusals, as " in run.stderr


def test_the_users_own_options_win_and_run_says_so(lab):
    script = 'echo "$@" "$AIDER_LOAD"; [ -z "$AIDER_LOAD" ] || cat "$(cut -d " " -f 2 "$AIDER_LOAD")"'
    usual = run_as(lab, "aider", script), run_as(lab, "codex", script, "-c", "hooks.Stop=[]")
    assert WHY in usual[0].stdout and FEEDBACK in usual[1].stdout
    assert all("not told" not in run.stderr for run in usual)
    own = [run_as(lab, "codex", script, "-c", "hooks.PostToolUse=[]")]
    own.append(run_as(lab, "aider", 'echo "$AIDER_LOAD"', env={"AIDER_LOAD": "mine"}))
    lab.write(lab.home / ".aider.conf.yml", "model: a\nload: mine\n")
    own.append(run_as(lab, "aider", script))
    assert all("model is not told about refusals" in run.stderr for run in own)
    assert "picket" not in "".join(run.stdout for run in own).lower() and own[1].stdout == "mine\n"


def test_feedback_tells_each_denial_once_and_logs_nothing_beside_the_users_own_hook(lab):
    early, late = (lab.write(lab.out / name) for name in ("early", "late"))
    result = json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {}})
    steps = [
        f"true <{early}",
        hook("SessionStart", source="startup"),
        f"true <{late}",
        hook("SessionStart", source="compact"),
        hook("PostToolUse", tool_response="a NUL: \0"),
        f"echo '{result}' | picket hook",
        f"true <{late}",
        hook("PostToolBatch"),
        hook("PostToolBatch"),
    ]
    policy = {"profiles": ["claude"], "commands": {"allowlist": []}}
    run = lab.run("sh", "-c", "\n".join(steps), policy=policy)
    lab.prepare(f"cat {early} {late}")
    answers = [json.loads(line)["hookSpecificOutput"] for line in run.stdout.splitlines()]
    events = ["SessionStart", "SessionStart", "PostToolUse", "PostToolBatch"]
    assert [answer["hookEventName"] for answer in answers] == events and run.returncode == 0
    for told in (answer["additionalContext"] for answer in answers[2:]):
        assert told.startswith(f"picket: denied read {late} ") and f"--read {lab.out}\n" in told
        assert str(early) not in told and "tell the user" in told
    assert len([event for event in run.events() if event["type"] == "tool"]) == 1


def test_claude_gets_its_plugins_directory_in_a_dry_run_and_starts_where_it_can_have_none(lab):
    plugins = lab.mkdir(lab.home / ".claude/plugins")
    check = f"ls {plugins}/data || echo none"
    plugins.chmod(0o555)
    assert run_as(lab, "claude", check).stdout == "none\n"
    plugins.chmod(0o755)
    assert run_as(lab, "claude", check, flags=["--dry-run"]).stdout == "picket-inline\n"
    assert list(plugins.iterdir()) == []
