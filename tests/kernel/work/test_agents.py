"""The agents' profiles, with `attempt` standing in for each agent, and an administrator's own profiles."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import guest
import pytest
from actor import OK
from lab import Sandbox

KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GH_TOKEN"), "made-up")
AGENTS = {
    "claude": {
        "host": "api.anthropic.com",
        "keys": {"ANTHROPIC_API_KEY"},
        "state": ["~/.claude/projects/p/session.jsonl", "~/.claude/.credentials.json"],
        "settings": [
            "~/.claude/settings.json",
            "~/.claude/hooks/check",
            "~/.claude/statusline.sh",
            "~/.claude/plugins/p/hooks.json",
        ],
    },
    "codex": {
        "host": "api.openai.com",
        "keys": {"OPENAI_API_KEY"},
        "state": ["~/.codex/sessions/s.jsonl", "~/.codex/auth.json", "~/.codex/skills/.system/s/SKILL.md"],
        "settings": [
            "~/.codex/config.toml",
            "~/.codex/hooks.json",
            "~/.codex/rules/a.rules",
        ],
    },
    "aider": {
        "host": "openrouter.ai",
        "keys": {"ANTHROPIC_API_KEY", "OPENAI_API_KEY"},
        "state": ["~/.aider/installs.json", ".aider.chat.history.md"],
        "settings": ["~/.aider.conf.yml"],
    },
}


def start_agent(lab, name, policy=None):
    program = lab.out / name
    if not program.exists():
        shutil.copy(guest.BIN / "attempt", program)
    return Sandbox(lab, lab.start(*lab.run_words(policy), program, env=KEYS))


def variables_of(sandbox):
    return dict(
        line.split("=", 1) for line in Path(f"/proc/{sandbox.pid}/environ").read_text().split("\0") if line
    )


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_gets_its_state_and_key_but_cannot_change_its_settings(lab, name):
    agent = AGENTS[name]
    state, settings = (
        [lab.write(path.replace("~", str(lab.home))) for path in agent[key]] for key in ("state", "settings")
    )
    sandbox, outside = start_agent(lab, name), lab.outside()
    assert {sandbox.write(file) for file in state} | {sandbox.read(file) for file in settings} == {OK}
    assert sandbox.denials() == [] and variables_of(sandbox).keys() & KEYS.keys() == agent["keys"]
    for file in settings:
        changes = (sandbox.write(file), sandbox.call("rename", state[0], file), outside.write(file))
        assert changes == ("EACCES", "EACCES", OK), file
    announcement = sandbox.close().splitlines()[0]
    assert announcement.startswith(f"picket: using the {name} profile; reaches ")
    assert all(text in announcement for text in (agent["host"], *agent["keys"]))


@pytest.fixture
def name_server(remote):
    """Gives every name the address of `remote`, where port 443 listens too."""
    address, before = remote[0], Path("/etc/resolv.conf").read_text()
    options = (
        f"-k -C /dev/null -R -h -z --pid-file= --log-facility=- -a {address} --local=/#/ -A /#/{address}"
    )
    with subprocess.Popen(["dnsmasq", *options.split()], stderr=subprocess.PIPE) as server:
        assert b"started" in server.stderr.readline()
        Path("/etc/resolv.conf").write_text(f"nameserver {address}\n")
        with socket.create_server((address, 443)):
            yield remote
        Path("/etc/resolv.conf").write_text(before)
        server.terminate()


def test_an_agent_reaches_its_model_and_nothing_else(lab, name_server):
    sandbox, outside = start_agent(lab, "codex"), lab.outside()

    def reaches(actor, host, port=443):
        assert actor.exec("bash", "-c", f": </dev/tcp/{host}/{port}") == OK
        return actor.value == 0

    assert reaches(sandbox, "api.openai.com") and sandbox.denials() == []
    for target in (("api.openai.com", name_server[1]), ("api.anthropic.com",), ("ab.chatgpt.com",)):
        assert (reaches(sandbox, *target), reaches(outside, *target)) == (False, True), target
    assert {event["name"] for event in sandbox.denials()} == {"api.openai.com", "api.anthropic.com"}
    assert sandbox.denials(quiet=True, name="ab.chatgpt.com")


def test_with_a_policy_an_agents_profile_has_to_be_named(lab):
    state = lab.write(lab.home / ".claude.json", "{}")
    unnamed, named = start_agent(lab, "claude", {}), start_agent(lab, "claude", {"profiles": ["claude"]})
    assert (unnamed.read(state), named.read(state), lab.sandbox().read(state)) == ("EACCES", OK, "EACCES")
    assert ["ANTHROPIC_API_KEY" in variables_of(sandbox) for sandbox in (unnamed, named)] == [False, True]
    assert 'add "profiles": ["claude"]' in unnamed.close() and named.close() == ""


def test_a_profiles_arguments_are_announced_and_come_before_the_users(lab):
    agent = lab.write(lab.out / "codex", '#!/bin/sh\necho "$@"', 0o755)
    run = lab.run(agent, "exec", "a task")
    added, advice = run.stderr.partition("; adds ")[2].splitlines()
    assert "trust this folder" in advice
    assert "sandbox_mode=" in added and run.stdout == f"{added} exec a task\n"
    assert lab.run(agent, "exec", policy={"profiles": ["codex"]}).assert_clean().stdout == "exec\n"


def test_state_is_saved_through_a_lock_and_a_temporary_file(lab):
    sandbox, state = start_agent(lab, "claude"), lab.home / ".claude.json"
    for number in (1, 2):
        script = f"""set -e; mkdir {state}.lock; echo '{{"starts": {number}}}' >{state}.tmp.$$
                     mv {state}.tmp.$$ {state}; rmdir {state}.lock"""
        assert sandbox.sh(script) == 0
    assert (json.loads(state.read_text()), sandbox.denials()) == ({"starts": 2}, [])
    profile = lab.home / ".profile"
    assert (sandbox.write(profile), sandbox.call("rename", state, profile)) == ("EACCES", "EACCES")
    assert sandbox.attempts() == 2 and lab.outside().write(profile) == OK


def test_what_other_sessions_source_is_out_of_an_agents_reach(lab, root_lab):
    theirs = lab.write(lab.home / ".claude/shell-snapshots/theirs.sh", "theirs\n")
    sandbox = start_agent(lab, "claude")
    assert (sandbox.read(theirs), sandbox.sh(f"echo mine >{theirs}")) == ("ENOENT", 0)
    assert sandbox.call("rename", lab.home / ".claude", lab.home / ".claude.json.aside") == "EXDEV"
    assert theirs.read_text() == "theirs\n"
    sandbox.close()

    words = ("--user", "alice", "--policy", lab.policy({"profiles": ["claude"]}), "--")
    try:
        root_lab.picket("run", *words, "sh", "-c", ": >~/.claude/session-env/x", cwd=lab.ws, check=True)
        assert list(Path("/home/alice/.claude/session-env").iterdir()) == []
    finally:
        shutil.rmtree("/home/alice/.claude")

    shutil.rmtree(theirs.parent)
    theirs.parent.symlink_to("/etc")
    refused = lab.run("true", policy={"profiles": ["claude"]})
    assert refused.returncode == 125 and f"cannot mount a private {theirs.parent}" in refused.stderr


def test_a_tools_profile_is_picked_by_what_is_installed(lab):
    settings, tools = lab.write(lab.home / ".config/go/env"), lab.mkdir(lab.out / "bin")
    (tools / "attempt").symlink_to(guest.BIN / "attempt")
    (tools / "picket").symlink_to(guest.BIN / "picket")
    without = lab.sandbox(env={"PATH": str(tools)})
    lab.write(tools / "go", mode=0o755)
    present = lab.sandbox(env={"PATH": str(tools)})
    assert (without.read(settings), present.read(settings)) == ("EACCES", OK)
    assert [sandbox.events()[0]["profiles"] for sandbox in (without, present)] == [
        ["baseline"],
        ["baseline", "go"],
    ]


@pytest.fixture
def set_profile():
    directory = Path("/etc/picket/profiles")
    directory.mkdir(parents=True)
    yield lambda name, document: (directory / f"{name}.json").write_text(json.dumps(document, default=str))
    shutil.rmtree("/etc/picket")


def test_an_administrator_replaces_and_adds_profiles(lab, set_profile):
    shipped, instead = lab.write(lab.home / ".claude.json", "{}"), lab.write(lab.out / "state/file")
    own = {"filesystem": {"allowedWritePaths": [instead.parent]}, "identity": {"passEnv": ["GH_TOKEN"]}}
    set_profile("claude", {"launched": ["claude"], **own})
    set_profile("in-house", {"launched": ["bot"], **own})
    # A credential is never granted merely because a program is installed.
    set_profile("eager", {"installed": ["sh"], **own})
    for name, profile in (("claude", "claude"), ("bot", "in-house")):
        sandbox = start_agent(lab, name)
        assert (sandbox.write(instead), sandbox.read(shipped)) == (OK, "EACCES")
        assert variables_of(sandbox).keys() & KEYS.keys() == {"GH_TOKEN"}
        assert sandbox.close().startswith(f"picket: using the {profile} profile; keeps GH_TOKEN\n")
    assert lab.sandbox().write(instead) == "EACCES"


@pytest.mark.parametrize(
    "document, message",
    [
        ({"lanched": ["x"]}, 'unknown key "lanched"; did you mean "launched"?'),
        ({"caches": {"X": "../x"}}, "must be a relative path within the cache"),
        ({"toolchains": {"marker": ["/"]}}, "must be a relative path and a list of them"),
        ({"cacheSeeds": {"x": {"from": "~/x"}}}, 'with "from", "when" and a list of "names"'),
    ],
)
def test_a_bad_profile_stops_the_start(lab, set_profile, document, message):
    set_profile("node", document)
    run = lab.run("touch", "started")
    assert (
        run.returncode == 125 and "/etc/picket/profiles/node.json:1: " in run.stderr and message in run.stderr
    )
    assert not (lab.ws / "started").exists()
