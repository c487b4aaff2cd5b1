"""What `picket run` does for its command, and what it says afterwards."""

import signal

import guest
import pytest
from actor import OK
from lab import parse_events, select


def test_streams_and_status_pass_through(lab):
    run = lab.sh("cat; echo to-stderr >&2; exit 7", input="to-stdout\n")
    assert (run.returncode, run.stdout, run.stderr) == (7, "to-stdout\n", "to-stderr\n")
    start, *_, end = run.events()
    assert (start["op"], start["policy"], start["command"][0]) == ("start", {}, "sh")
    assert (end["op"], end["reason"], end["status"]) == ("end", "exited", 7)


def test_exit_statuses(lab):
    assert lab.sh("kill -TERM $$").returncode == 128 + signal.SIGTERM
    denied = lab.run("date", policy={"commands": {"denylist": ["date"]}})
    assert (denied.returncode, denied.stdout, denied.attempts(class_="COMMAND_DENIED")) == (126, "", 1)
    missing = lab.run("no-such-command")
    assert missing.returncode == 127 and "no-such-command: command not found" in missing.stderr


def test_fail_on_matches_by_class(lab):
    script = f"cat {lab.write(lab.out / 'secret')} || true"
    statuses = [
        lab.sh(script, flags=("--fail-on", name)).returncode for name in ("any", "SCOPE_ESCAPE", "EXPIRED")
    ]
    assert statuses == [123, 123, 0]
    assert lab.run("true", flags=("--fail-on", "any")).returncode == 0


def test_a_signal_to_the_launcher_reaches_the_command(lab):
    process = lab.start(*lab.run_words(), "sh", "-c", "trap 'exit 9' TERM; echo ready; sleep 999 & wait")
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert process.wait() == 9


def test_the_sandbox_ends_with_its_command(lab):
    orphan = int(lab.sh("setsid sleep 999 >/dev/null 2>&1 & echo $!").assert_clean().stdout)
    assert not guest.is_alive(orphan)


def test_events_are_streamed_to_a_file_that_the_command_cannot_change(lab):
    file = lab.ws / "events.jsonl"
    sandbox = lab.sandbox(flags=("--events", file))
    follower = lab.start("picket", "events", sandbox.id, "--follow", text=True)
    assert (sandbox.write(file), sandbox.call("unlink", file)) == ("EACCES", "EACCES")
    guest.wait_until(lambda: '"op":"unlink"' in file.read_text(), "the event")
    sandbox.close()
    assert parse_events(follower.communicate()[0]) == parse_events(file.read_text()) == sandbox.events()
    assert lab.outside().write(file) == OK


def test_expiry_denies_everything_and_then_ends_the_sandbox(lab):
    lab.write("file")
    script = "while read -r line <file; do :; done; echo refused; read -r forever"
    process = lab.start(
        *lab.run_words({"identity": {"durationMinutes": 0.06}}, ("--name", "brief")), "sh", "-c", script
    )
    assert process.wait(guest.PATIENCE) == 124
    assert b"expired" in process.stderr.read()
    events = parse_events(lab.picket("events", "brief").stdout)
    assert select(events, class_="EXPIRED", rule="identity.durationMinutes")
    assert events[-1]["reason"] == "expired"


def test_credentials_pass_only_on_purpose(lab):
    env = {"ONE_TOKEN": "1", "TWO_TOKEN": "2"}
    shown = [
        lab.sh("echo $ONE_TOKEN,$TWO_TOKEN", env=env, policy={"identity": identity}).stdout
        for identity in ({}, {"passEnv": ["ONE_TOKEN"]}, {"tokenScope": "inherit"})
    ]
    assert shown == [",\n", "1,\n", "1,2\n"]


def test_a_token_is_minted_outside_as_the_caller(lab):
    seed = lab.write(lab.home / ".ssh/seed", "seed")
    mint = lab.write(lab.out / "mint", f'#!/bin/sh\necho "$(cat {seed})-$(id -u)-$1"\n', 0o755)
    policy = lab.policy({"identity": {"tokenCommands": {"GH_TOKEN": [mint, "30m"]}}})
    run = lab.sh("echo $GH_TOKEN", policy=policy, env={"GH_TOKEN": "long-lived"}).assert_clean()
    assert run.stdout == f"seed-{lab.uid}-30m\n" and "seed-" not in run.events_file.read_text()
    words = ("--user", "alice", "--policy", policy, "--", "printenv", "GH_TOKEN")
    assert guest.shell(f"cd {lab.ws}; picket run " + " ".join(map(str, words))) == run.stdout


@pytest.mark.parametrize(
    "command, cause", [("false", "exited with status 1"), ("./mint", "the sandbox can write")]
)
def test_a_token_that_cannot_be_minted_safely_stops_the_start(lab, command, cause):
    lab.write("mint", "#!/bin/sh\necho token\n", 0o755)
    run = lab.run("touch", "started", policy={"identity": {"tokenCommands": {"GH_TOKEN": [command]}}})
    assert run.returncode == 125 and cause in run.stderr and not (lab.ws / "started").exists()


@pytest.mark.parametrize(
    "text, message",
    [
        (
            '{\n"filesystem": {\n"blockedReadPath": []}}',
            ':3: unknown key "blockedReadPath"; did you mean "blockedReadPaths"?',
        ),
        ('{\n"commands": {"allowlist": "ls"}}', ':2: "commands.allowlist" must be a list'),
        ("", ":1: the file is empty"),
        (None, ": cannot open: No such file"),
    ],
)
def test_a_bad_policy_runs_nothing_and_replaces_nothing(lab, text, message):
    policy, file = lab.top / "bad.json", lab.write("private")
    if text is not None:
        lab.write(policy, text)
    run = lab.run("touch", "started", policy=policy)
    assert run.returncode == 125 and f"{policy}{message}" in run.stderr
    assert not (lab.ws / "started").exists()

    sandbox = lab.sandbox({"filesystem": {"blockedReadPaths": ["private"]}})
    reload = lab.picket("reload", sandbox.id, "--policy", policy)
    assert reload.returncode == 2 and f"{policy}{message}" in reload.stderr
    assert (sandbox.read(file), sandbox.write("other"), lab.outside().read(file)) == ("EACCES", OK, OK)


def test_the_summary_lists_what_picket_denied_and_nothing_else(lab):
    secret, locked = lab.write(lab.out / "secret"), lab.write("locked", mode=0)
    run = lab.sh(f"sh -c 'cat {secret}; cat {locked}; true' 2>/dev/null; true")
    assert f"picket: denied read {secret} (sh > sh > cat): outside the workspace" in run.stderr
    assert f"--save --read {secret}\n" in run.stderr
    assert "locked" not in run.stderr and run.attempts() == 1
    assert [lab.outside().read(file) for file in (secret, locked)] == [OK, "EACCES"]


def test_a_home_is_the_workspace_only_when_named(lab):
    for place in (lab.home, "/"):
        refused = lab.run("true", cwd=place)
        assert refused.returncode == 125 and "--workspace" in refused.stderr
    lab.run("touch", "made", flags=("--workspace", lab.home)).assert_clean()
    assert (lab.home / "made").exists()


def test_under_sudo_the_command_and_the_policy_have_the_callers_rights(lab, root_lab):
    sudo = {"env": {"SUDO_UID": str(lab.uid), "SUDO_USER": "alice"}, "cwd": lab.ws}
    shown = root_lab.picket("run", "--name", "sudo", "--", "sh", "-c", "id -u; id -G; echo $HOME", **sudo)
    assert shown.stdout == f"{lab.uid}\n{lab.uid}\n/home/alice\n"
    assert lab.picket("events", "sudo").returncode == 0
    private = root_lab.write(root_lab.out / "policy.json", "{}", 0o600)
    refused = root_lab.picket("run", "--policy", private, "--", "true", **sudo)
    assert refused.returncode == 125 and "Permission denied" in refused.stderr
