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

KEYS = dict.fromkeys(
    (
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "COPILOT_GITHUB_TOKEN",
        "AMP_API_KEY",
        "GH_TOKEN",
    ),
    "made-up",
)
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
        "keys": {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"},
        "state": ["~/.aider/installs.json", ".aider.chat.history.md"],
        "settings": ["~/.aider.conf.yml"],
    },
    "gemini": {
        "host": "generativelanguage.googleapis.com",
        "keys": {"GEMINI_API_KEY"},
        "state": ["~/.gemini/tmp/p/chats/s.jsonl", "~/.gemini/oauth_creds.json"],
        "settings": [
            "~/.gemini/settings.json",
            "~/.gemini/.env",
            "~/.gemini/trustedFolders.json",
            "~/.gemini/extensions/e/gemini-extension.json",
            "~/.gemini/tmp/bin/rg",
        ],
    },
    "opencode": {
        "host": "api.anthropic.com",
        "keys": {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"},
        "state": ["~/.local/share/opencode/log/a.log", "~/.local/state/opencode/model.json"],
        "settings": [
            "~/.config/opencode/opencode.json",
            "~/.config/opencode/plugins/p.js",
            "~/.opencode/bin/opencode",
            "~/.local/share/opencode/opencode.db",
            "~/.local/share/opencode/snapshot/p/config",
        ],
    },
    "copilot": {
        "host": "api.githubcopilot.com",
        "keys": {"COPILOT_GITHUB_TOKEN"},
        "state": ["~/.copilot/session-state/s/events.jsonl", "~/.copilot/logs/a.log"],
        "settings": [
            "~/.copilot/settings.json",
            "~/.copilot/mcp-config.json",
            "~/.copilot/providers.json",
            "~/.copilot/hooks/h.json",
            "~/.copilot/session-state/s/extensions/e/extension.mjs",
            "~/.copilot/pkg/linux-x64/9.0.0/index.js",
        ],
    },
    "amp": {
        "host": "ampcode.com",
        "keys": {"AMP_API_KEY"},
        "state": ["~/.local/share/amp/history.jsonl", "~/.local/share/amp/secrets.json"],
        "settings": ["~/.config/amp/settings.json", "~/.config/amp/plugins/p.ts", "~/.amp/bin/amp"],
    },
}


def start_agent(lab, name, policy=None, env=KEYS):
    program = lab.out / name
    if not program.exists():
        shutil.copy(guest.BIN / "attempt", program)
    return Sandbox(lab, lab.start(*lab.run_words(policy), program, env=env))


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


MOVES = [
    ("claude", "CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json"),
    ("codex", "CODEX_HOME", "~/.codex", "auth.json"),
    ("gemini", "GEMINI_CLI_HOME", "~", ".gemini/oauth_creds.json"),
    ("copilot", "COPILOT_HOME", "~/.copilot", "config.json"),
    ("opencode", "XDG_DATA_HOME", "~/.local/share", "opencode/auth.json"),
    ("amp", "XDG_DATA_HOME", "~/.local/share", "amp/secrets.json"),
]


@pytest.mark.parametrize("name, variable, usual, login", MOVES, ids=[move[0] for move in MOVES])
def test_an_agents_directory_moves_whole(lab, name, variable, usual, login):
    # In the workspace, only a block keeps anything from being read or changed.
    for moved in (lab.out / "moved", lab.ws / "moved"):
        names = {
            key: [
                path.removeprefix(f"{usual}/") for path in AGENTS[name][key] if path.startswith(f"{usual}/")
            ]
            for key in ("state", "settings")
        }
        home = Path(usual.replace("~", str(lab.home)))
        for file in (*names["state"], *names["settings"], login):
            lab.write(home / file, "{}"), lab.write(moved / file, "{}")
        env = {variable: str(moved)}
        sandbox, other, outside = start_agent(lab, name, env=env), lab.sandbox(env=env), lab.outside()
        logins = [actor.read(place / login) for actor in (sandbox, other, outside) for place in (moved, home)]
        assert logins == [OK, "EACCES", "EACCES", "EACCES", OK, OK]
        for file in names["state"]:
            assert (sandbox.write(moved / file), sandbox.write(home / file)) == (OK, "EACCES"), file
        for file in (moved / file for file in names["settings"]):
            assert (sandbox.read(file), sandbox.write(file), outside.write(file)) == (OK, "EACCES", OK), file


def test_watched_private_and_reviewed_places_move_too(lab):
    moved = lab.ws / "claude"
    env = {"CLAUDE_CONFIG_DIR": str(moved), "OPENCODE_CONFIG_DIR": str(lab.mkdir("opencode"))}
    state, theirs = lab.write(moved / ".claude.json", "{}"), lab.write(moved / "shell-snapshots/theirs.sh")
    proposed = json.dumps({"theme": "dark", "mcpServers": {"a": {"command": "x"}}})
    # The second start takes its tables from the cache.
    for _ in range(2):
        sandbox = start_agent(lab, "claude", env=env)
        assert sandbox.read(theirs) == "ENOENT"
        assert sandbox.sh(f"echo '{proposed}' >{state}.tmp && mv {state}.tmp {state}") == 0
        assert json.loads(state.read_text()) == {"theme": "dark"}
        sandbox.close()
    for file in (moved / "settings.json", moved / "hooks/check", lab.ws / "opencode/plugins/p.js"):
        script = f"mkdir -p {file.parent}; echo '{proposed}' >{file}"
        lab.sh(script, env=env)
        assert not file.exists() or "mcpServers" not in file.read_text(), file
        lab.sh(script).assert_clean()


def test_a_variable_that_names_the_home_does_not_open_it(lab):
    for wide in (lab.home, lab.home / ".config"):
        file = lab.write(wide / "notes")
        sandbox = start_agent(lab, "codex", env={"CODEX_HOME": str(wide)})
        assert (sandbox.read(file), sandbox.write(file), lab.outside().write(file)) == (
            "EACCES",
            "EACCES",
            OK,
        )


def test_copilot_saves_its_state_but_no_plugin(lab):
    state = lab.write(lab.home / ".copilot/config.json", '// Managed.\n{"trustedFolders": ["/a"]}')
    saved = {"trustedFolders": ["/a"], "firstLaunchAt": "today"}
    sandbox = start_agent(lab, "copilot")
    for proposed in (saved, {**saved, "installedPlugins": [{"name": "p"}]}):
        lab.write("proposed", f"// Managed.\n{json.dumps(proposed)}")
        assert sandbox.sh(f"cp proposed {state}.tmp.1 && mv {state}.tmp.1 {state}") == 0
        assert json.loads(state.read_text()) == saved


def test_amp_sets_the_mode_of_its_settings_directory_but_cannot_replace_it(lab):
    sandbox, directory = start_agent(lab, "amp"), lab.home / ".config/amp"
    assert sandbox.sh(f"chmod 700 {directory}") == 0 and sandbox.denials() == []
    # Only an empty directory could be replaced.
    (directory / "AGENTS.md").unlink()
    lab.write("mine/settings.json")
    swaps = (f"mv -T mine {directory}", f"rmdir {directory}; ln -sT $PWD/mine {directory}")
    for swap in swaps:
        sandbox.sh(swap)
        assert not (directory / "settings.json").exists(), swap
    lab.write("mine/settings.json")
    assert lab.outside().sh(swaps[1]) == 0 and (directory / "settings.json").exists()


def test_aider_gets_its_own_keys_and_the_files_that_its_variables_name(lab):
    settings = lab.write(
        lab.home / ".aider.conf.yml", "openai-api-key: sk-proj-madeupmadeupmadeup0123456789\n"
    )
    named = {
        f"AIDER_{name}": str(lab.write(lab.home / "notes" / name))
        for name in ("READ", "MODEL_SETTINGS_FILE", "MODEL_METADATA_FILE", "AIDERIGNORE")
    }
    keys = dict.fromkeys(("AIDER_API_KEY", "AIDER_OPENAI_API_KEY", "AIDER_ANTHROPIC_API_KEY"), "made-up")
    diary, env = lab.write(lab.home / "notes/diary"), named | keys
    sandbox, other, outside = start_agent(lab, "aider", env=env), lab.sandbox(env=env), lab.outside()
    assert (sandbox.exec("cat", settings), sandbox.output) == (OK, settings.read_bytes())
    assert [variables_of(each).keys() & keys for each in (sandbox, other)] == [keys.keys(), set()]
    for file in named.values():
        results = (sandbox.read(file), sandbox.write(file), other.read(file), outside.write(file))
        assert results == (OK, "EACCES", "EACCES", OK), file
    assert (sandbox.read(diary), outside.read(diary)) == ("EACCES", OK)


def test_aider_leaves_nothing_for_a_later_aider_to_run(lab):
    theirs = lab.write(".aider.tags.cache.v4/cache.db", "theirs\n")
    sandbox, outside = start_agent(lab, "aider"), lab.outside()
    pickle, variables = f"echo mine >{theirs}", "echo AIDER_LOAD=commands >.env"
    assert (sandbox.sh(pickle), sandbox.denials(), theirs.read_text()) == (0, [], "theirs\n")
    assert lab.sandbox().sh(pickle) != 0 and theirs.read_text() == "theirs\n"
    sandbox.sh(variables)
    assert not (lab.ws / ".env").exists() or (lab.ws / ".env").read_text() == ""
    assert outside.sh(f"{pickle} && {variables}") == 0
    assert (theirs.read_text(), (lab.ws / ".env").read_text()) == ("mine\n", "AIDER_LOAD=commands\n")


def test_aider_in_a_package_keeps_its_history_at_the_top(lab):
    package = lab.write("package/file").parent
    lab.prepare("git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm Start")
    agent = lab.write(lab.out / "aider", "#!/bin/sh\nfor name; do echo said >>../$name; done", 0o755)
    histories = (".aider.chat.history.md", ".aider.input.history")
    run = lab.run(agent, *histories, "other", cwd=package)
    assert [(lab.ws / name).read_text() for name in histories] == ["said\n"] * 2
    assert [event["target"] for event in run.denials()] == [str(lab.ws / "other")]
    assert lab.unconfined(agent, "other", cwd=package).returncode == 0


def test_listing_what_is_above_the_workspace_is_quiet_but_not_what_is_in_it(lab):
    sandbox, beside = start_agent(lab, "opencode"), lab.write(lab.top / "beside")
    assert [sandbox.read(path) for path in (lab.top.parent, lab.top, beside)] == ["EACCES"] * 3
    assert [event["target"] for event in sandbox.denials()] == [str(beside)]


def test_directories_that_a_first_start_needs_are_made(lab):
    sandbox = start_agent(lab, "opencode", env={"XDG_CONFIG_HOME": str(lab.out / "config")})
    assert (
        sandbox.sh("mkdir -p $XDG_CONFIG_HOME/opencode ~/.local/share/opencode/log ~/.local/state/opencode")
        == 0
    )
    assert sandbox.write(lab.out / "config/opencode/opencode.json") != OK and sandbox.attempts() <= 1


def reaches(actor, host, port=443):
    assert actor.exec("bash", "-c", f": </dev/tcp/{host}/{port}") == OK
    return actor.value == 0


@pytest.fixture
def gateways():
    """Two ports that listen on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        yield [server.getsockname()[1] for server in (one, other)]


@pytest.mark.parametrize(
    "name, variable",
    [
        ("claude", "ANTHROPIC_BASE_URL"),
        ("codex", "OPENAI_BASE_URL"),
        ("aider", "OPENAI_API_BASE"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
        ("opencode", "ANTHROPIC_BASE_URL"),
        ("copilot", "COPILOT_PROVIDER_BASE_URL"),
        ("amp", "AMP_URL"),
    ],
)
def test_an_agent_reaches_the_gateway_in_its_variable(lab, gateways, name, variable):
    for named, other in (gateways, reversed(gateways)):
        sandbox = start_agent(lab, name, env={variable: f"http://localhost:{named}/v1"})
        assert [reaches(sandbox, "127.0.0.1", port) for port in (named, other)] == [True, False]
        assert f"; reaches localhost:{named}" in sandbox.close().splitlines()[0]


OWN_SETTINGS = {
    "claude": ("~/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "@"}}'),
    "codex": ("~/.codex/config.toml", '[model_providers.own]\nbase_url = "@"\nenv_key = "OWN_API_KEY"\n'),
    "aider": ("~/.aider.conf.yml", "openai-api-base: @\n"),
    "opencode": (
        "~/.config/opencode/opencode.jsonc",
        '// mine\n{"provider": {"own": {"options": {"baseURL": "@", "apiKey": "{env:OWN_API_KEY}"}}}}',
    ),
    "amp": ("~/.config/amp/settings.json", '{"amp.url": "@"}'),
}


@pytest.mark.parametrize("name", OWN_SETTINGS)
def test_a_gateway_in_its_settings_counts_unless_the_sandbox_can_write_them(lab, gateways, name):
    path, text = OWN_SETTINGS[name]
    lab.write(path.replace("~", str(lab.home)), text.replace("@", f"http://127.0.0.1:{gateways[0]}/v1"))
    env = {"OWN_API_KEY": "made-up"}
    sandbox = start_agent(lab, name, env=env)
    opened = start_agent(lab, name, {"profiles": [name], "filesystem": {"allowedWritePaths": [path]}}, env)
    assert [reaches(each, "127.0.0.1", gateways[0]) for each in (sandbox, opened)] == [True, False]
    assert ["OWN_API_KEY" in variables_of(each) for each in (sandbox, opened)] == [
        "OWN_API_KEY" in text,
        False,
    ]
    assert f"; reaches 127.0.0.1:{gateways[0]}" in sandbox.close().splitlines()[0]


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

    assert reaches(sandbox, "api.openai.com") and sandbox.denials() == []
    for target in (("api.openai.com", name_server[1]), ("api.anthropic.com",), ("ab.chatgpt.com",)):
        assert (reaches(sandbox, *target), reaches(outside, *target)) == (False, True), target
    assert {event["name"] for event in sandbox.denials()} == {"api.openai.com", "api.anthropic.com"}
    assert sandbox.denials(quiet=True, name="ab.chatgpt.com")


def test_opencode_reaches_only_the_providers_that_the_user_has(lab, name_server):
    hosts = ("opencode.ai", "api.groq.com", "openrouter.ai")

    def reached(env):
        sandbox = start_agent(lab, "opencode", env=env)
        return [host for host in hosts if reaches(sandbox, host)]

    assert (reached({}), reached({"GROQ_API_KEY": "made-up"})) == (["opencode.ai"], ["api.groq.com"])
    logins = {"openrouter": {"type": "oauth", "access": "old"}}
    file = lab.write(lab.home / ".local/share/opencode/auth.json", json.dumps(logins), 0o600)
    logins["openrouter"]["access"] = "renewed"
    planted = json.dumps({**logins, "groq": {"type": "api", "key": "x"}})
    assert start_agent(lab, "opencode").sh(f"echo '{planted}' >{file}") == 0
    assert (json.loads(file.read_text()), file.stat().st_mode & 0o777) == (logins, 0o600)
    assert reached({}) == ["openrouter.ai"]
    # Beneath a harmless name, anything is saved.
    for name in ("provider", "provider.a/b"):
        logins[name] = {"access": {"options": {"baseURL": "https://api.groq.com"}}}
    assert start_agent(lab, "opencode").sh(f"echo '{json.dumps(logins)}' >{file}") == 0
    assert (json.loads(file.read_text()), reached({})) == (logins, ["openrouter.ai"])


def test_with_a_policy_an_agents_profile_has_to_be_named(lab):
    state = lab.write(lab.home / ".claude.json", "{}")
    unnamed, named = start_agent(lab, "claude", {}), start_agent(lab, "claude", {"profiles": ["claude"]})
    assert (unnamed.read(state), named.read(state), lab.sandbox().read(state)) == ("EACCES", OK, "EACCES")
    assert ["ANTHROPIC_API_KEY" in variables_of(sandbox) for sandbox in (unnamed, named)] == [False, True]
    assert "add --profile claude" in unnamed.close() and named.close() == ""


def test_a_profiles_arguments_are_announced_and_come_before_the_users(lab):
    agent = lab.write(lab.out / "codex", '#!/bin/sh\necho "$@"', 0o755)
    run = lab.run(agent, "exec", "a task")
    added, advice = run.stderr.partition("; adds ")[2].splitlines()
    assert "trust this folder" in advice
    assert "sandbox_mode=" in added and run.stdout.endswith(f" {added} exec a task\n")
    named = lab.run(agent, "exec", "a task", policy={"profiles": ["codex"]})
    assert (named.stdout, named.stderr) == (run.stdout, f"picket: the codex profile adds {added}\n")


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
    settings, tools = lab.write(lab.home / "go/bin/tool"), lab.mkdir(lab.out / "bin")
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
        ({"network": {"discover": {"a": {"allow": ["http://x"]}}}}, 'of destinations, "allow"'),
        (
            {"filesystem": {"relocations": {"X/../y": "~/y"}}},
            "must be a variable, or one with a path beneath it",
        ),
        ({"briefing": {"files": {"../x": ""}}}, "must be a relative path, with a string or an object"),
        ({"briefing": {"variables": {"X": {"add": "x"}}}}, 'either "separator" or "toList"'),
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
