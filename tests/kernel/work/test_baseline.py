"""What a sandbox with no policy can reach, what it cannot, and what `run` says of it."""

import json
import os
import socket
from pathlib import Path

from actor import OK, socket_address

SECRETS = [
    ".ssh/id_ed25519",
    ".gnupg/private-keys-v1.d/a.key",
    ".aws/credentials",
    ".azure/msal_token_cache.json",
    ".config/gcloud/credentials.db",
    ".kube/config",
    ".docker/contexts/tls/a/docker/key",
    ".config/hub",
    ".git-credentials",
    ".netrc",
    ".pypirc",
    ".cargo/credentials.toml",
    "app/.ssh/deploy_key",
    "app/.env",
    "app/.env.production",
]
START_UP_FILES = [
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".zshrc",
    ".zshenv",
    ".config/fish/config.fish",
    ".config/systemd/user/a.service",
    ".config/autostart/a.desktop",
    ".local/bin/ls",
    ".gitconfig",
    "app/.git/hooks/pre-push",
    "app/.git/modules/vendor/lib/hooks/post-checkout",
]


def test_system_files_and_harmless_devices_are_readable_and_nothing_else(lab):
    sandbox, outside = lab.sandbox(), lab.outside()
    system = ["/etc/passwd", "/usr/include/stdio.h", "/proc/meminfo", "/sys/devices/system/cpu/online"]
    assert {sandbox.read(path) for path in (*system, "/dev/urandom", "/dev/zero")} == {OK}
    assert {sandbox.write(path) for path in ("/dev/null", "/dev/full", "/proc/self/comm")} == {OK}
    assert sandbox.denials() == []
    others = [lab.write(lab.home / "notes"), lab.home, "/var/log"]
    assert [(sandbox.read(path), outside.read(path)) for path in others] == [("EACCES", OK)] * 3
    assert sandbox.attempts(class_="SCOPE_ESCAPE") == 3


def test_the_sandboxs_own_listeners_are_open_to_it(lab):
    sandbox = lab.sandbox()
    for endpoint in (("127.0.0.1", 47001), (lab.ws / "socket",), ("/tmp/socket",)):
        family, address = socket_address(*endpoint)
        listener = sandbox.must("socket", family, socket.SOCK_STREAM, 0)
        sandbox.must("bind", listener, address, len(address))
        sandbox.must("listen", listener, 1)
        assert sandbox.connect(*endpoint) == OK
    assert sandbox.denials() == []


def test_secrets_are_blocked_even_where_the_whole_home_is_the_workspace(lab):
    secrets = [lab.write(lab.home / name) for name in SECRETS]
    harmless = ["app/.env.example", "app/.env.template", "venv/.env/pyvenv.cfg", "app/node_modules/a/.env"]
    harmless = [lab.write(lab.home / name) for name in harmless]
    sandbox, outside = lab.sandbox(flags=("--workspace", lab.home)), lab.outside()
    for secret in secrets:
        assert (sandbox.read(secret), sandbox.write(secret), outside.read(secret)) == ("EACCES", "EACCES", OK)
    assert {sandbox.read(path) for path in harmless} | {sandbox.write(path) for path in harmless} == {OK}
    assert {event["target"] for event in sandbox.denials(class_="BLOCKED_PATH")} == set(map(str, secrets))


def test_the_systems_secrets_are_blocked_for_root(root_lab):
    sandbox = root_lab.sandbox()
    assert (sandbox.read("/etc/shadow"), root_lab.outside().read("/etc/shadow")) == ("EACCES", OK)
    assert sandbox.attempts(class_="BLOCKED_PATH", target="/etc/shadow") == 1


def test_files_that_run_code_later_can_be_read_but_not_written(lab):
    existing = [lab.write(lab.home / name, "") for name in START_UP_FILES]
    policy = lab.write(lab.home / "policy.json", "{}")
    sandbox, outside = lab.sandbox(policy, ("--workspace", lab.home)), lab.outside()
    draft = lab.write(lab.home / "draft")
    for file in (*existing, policy):
        changes = [sandbox.write(file), sandbox.call("rename", draft, file), sandbox.call("unlink", file)]
        assert (changes, sandbox.read(file), outside.write(file)) == (["EACCES"] * 3, OK, OK), file
        file.unlink()
        assert (sandbox.write(file), sandbox.call("symlink", draft, file)) == ("EACCES", "EACCES"), file
    assert sandbox.write(lab.home / "app/.git/hooks/pre-push.sample") == OK
    assert sandbox.attempts(class_="BLOCKED_PATH") == 5 * (len(existing) + 1)


def test_each_scratch_directory_is_private_and_keeps_allowed_paths(lab):
    directories = [Path(name) for name in ("/tmp", "/var/tmp", "/dev/shm")]
    allowed = [lab.write(directory / f"{lab.top.name}-allowed/file") for directory in directories]
    hosts = [lab.write(directory / f"{lab.top.name}-hosts") for directory in directories]
    first, second = lab.sandbox({"filesystem": {"allowedReadPaths": allowed}}), lab.sandbox()
    for directory, kept, hidden in zip(directories, allowed, hosts):
        assert (first.write(directory / "made"), second.read(directory / "made")) == (OK, "ENOENT")
        assert (first.read(kept), first.write(kept), first.read(hidden)) == (OK, "EACCES", "ENOENT")
        assert not (directory / "made").exists()


def test_a_test_suite_can_make_secrets_and_hooks_in_scratch_space_only(make_lab):
    lab = make_lab(under="/tmp")
    real = lab.write(".env")
    sandbox = lab.sandbox({"filesystem": {"blockedReadPaths": ["*.pem"]}})
    for directory in ("/tmp/.ssh", "/tmp/.git", "/tmp/.git/hooks"):
        sandbox.must("mkdir", directory, 0o700)
    for file in ("/tmp/.env", "/tmp/.ssh/key", "/tmp/.git/hooks/pre-commit"):
        assert (sandbox.write(file), sandbox.read(file)) == (OK, OK)
    sandbox.must("symlink", real, "/tmp/link")
    assert [sandbox.read(real), sandbox.read("/tmp/link"), sandbox.write("/tmp/a.pem")] == ["EACCES"] * 3
    assert lab.outside().read(real) == OK


def test_a_home_in_tmp_is_judged_like_any_other(lab):
    home = lab.mkdir(f"/tmp/{lab.top.name}-home")
    key, sandbox = lab.write(home / ".ssh/key"), lab.sandbox(env={"HOME": str(home)})
    assert (sandbox.read(key), sandbox.write(home / ".profile"), lab.outside().read(key)) == (
        "EACCES",
        "EACCES",
        OK,
    )
    assert sandbox.attempts(class_="BLOCKED_PATH") == 2


def test_temporary_directories_that_would_fail_leave_the_environment(lab):
    env = {"TMPDIR": str(lab.out), "XDG_RUNTIME_DIR": str(lab.out), "TMP": str(lab.ws)}
    run = lab.sh("mktemp; echo $XDG_RUNTIME_DIR,$TMP", env=env).assert_clean()
    assert run.stdout.startswith("/tmp/tmp.") and run.stdout.endswith(f"\n,{lab.ws}\n")


def test_package_caches_last_and_belong_to_one_workspace(lab):
    users = lab.write(lab.home / ".npm/entry", "the user's\n")
    script = "mkdir -p $npm_config_cache; echo run >>$npm_config_cache/entry; cat $npm_config_cache/entry"
    env = {"npm_config_cache": str(users.parent)}
    shown = [lab.sh(script, cwd=place, env=env).assert_clean().stdout for place in (lab.ws, lab.ws, lab.out)]
    assert shown == ["run\n", "run\nrun\n", "run\n"] and users.read_text() == "the user's\n"
    stored = list(lab.home.glob(".cache/picket/*/npm/entry"))
    sandbox = lab.sandbox(flags=("--workspace", lab.home))
    assert [(sandbox.write(file), lab.outside().write(file)) for file in stored] == [("EPERM", OK)] * 2


def test_a_blocked_home_is_replaced_by_one_with_only_gits_name_and_email(lab):
    settings = '[user]\nname = "A \\"B\\" C"\nemail = a@example.com\n[github]\ntoken = hidden\n'
    lab.write(lab.home / ".gitconfig", settings)
    script = "echo $HOME; ls -A ~; git config --global --list; touch ~/x"
    run = lab.sh(script, policy={"filesystem": {"blockedReadPaths": ["~"]}}).assert_clean()
    home, *rest = run.stdout.splitlines()
    assert rest == [".gitconfig", 'user.name=A "B" C', "user.email=a@example.com"]
    assert home != str(lab.home) and not os.path.exists(home)

    # Toolchains are found through HOME, so it stays where only git's settings are blocked.
    script = "echo $HOME; git config --global --list"
    run = lab.sh(script, policy={"filesystem": {"blockedReadPaths": ["~/.gitconfig"]}}).assert_clean()
    assert run.stdout.splitlines() == [str(lab.home), *rest[1:]]


def test_without_the_baseline_only_the_policy_counts(lab):
    secret = lab.write(".env")
    sandbox = lab.sandbox({"baseline": False, "filesystem": {"allowedReadPaths": ["/usr", "/opt"]}})
    assert [sandbox.read(secret), sandbox.read("/etc/passwd"), sandbox.write("/tmp/x")] == [
        OK,
        *["EACCES"] * 2,
    ]


def test_quiet_refusals_are_logged_and_otherwise_left_out(lab):
    token, library = lab.write(lab.home / ".pypirc"), lab.mkdir(lab.home / ".pyenv/lib")
    script = f"cat {token} || mkdir {library}/__pycache__ || ls ~ || echo refused"
    policy = {"profiles": ["claude", "node", "python"]}
    run = lab.sh(script, policy=policy, flags=("--fail-on", "any")).assert_clean()
    assert run.stdout == "refused\n"
    quiet = [(event["op"], event["target"]) for event in run.denials(quiet=True)]
    assert quiet == [("read", str(token)), ("mkdir", f"{library}/__pycache__"), ("read", str(lab.home))]
    assert json.loads(lab.picket("report", "--json", run.events_file).stdout)["denied"] == 0

    # Only the expected attempt is quiet: not writing that file, nor reading another in the home.
    other = lab.write(lab.home / "other")
    run = lab.sh(f"tee {token} </dev/null || cat {other} || true", policy=policy, flags=("--fail-on", "any"))
    assert (run.returncode, run.attempts()) == (123, 2)
    assert lab.prepare(f"cat {token} {other}; mkdir {library}/__pycache__; ls ~") == "text\ntext\nother\n"
