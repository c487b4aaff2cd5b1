"""`run --vm`. A boot is slow, so each one here shows several things."""

import fcntl
import json
import os
import pty
import select
import socket
import struct
import termios
from pathlib import Path

from conftest import KERNELS, PATIENCE


def denials(events):
    return {(each["class"], each["target"]) for each in events if each.get("verdict") == "deny"}


def test_a_policy_is_enforced_and_the_changes_and_events_reach_the_host(account):
    secret, key, shared = (
        account.write(account.out / "secret"),
        account.write(".env"),
        account.write(account.out / "shared"),
    )
    account.write("old")
    account.run("sh", "-ec", "mkdir dots ~/.aws; ln -s $PWD/dots/aws ~/.aws/config; ln -s local dots/.env")
    found = [account.write(f"dots/{name}") for name in ("aws", "local", "id_rsa")]
    attempts = [f"cat {secret}", "cat .env", f"sh -c ': >>{shared}'", "id -u"]
    attempts += [f"cat {file}" for file in found]
    for attempt in attempts:
        account.run("sh", "-c", attempt)
    with socket.create_server(("127.0.0.1", 0)) as mock, socket.create_server(("127.0.0.1", 0)) as unlisted:
        port = unlisted.getsockname()[1]
        policy = {
            "filesystem": {"allowedReadPaths": [shared]},
            "commands": {"denylist": ["id"]},
            "network": {"mocks": {"api.example:80": "127.0.0.1:%d" % mock.getsockname()[1]}},
        }
        script = f"""for attempt; do eval "$attempt" && echo "got through: $attempt"; done
            read -r line; echo "$line $UID ${{API_TOKEN-unset}} $(<{shared})"
            echo $(</proc/sys/kernel/osrelease) $(</proc/sys/kernel/random/boot_id)
            tail -n +3 /proc/self/net/dev | cut -d : -f 1 | xargs
            echo hello >/dev/tcp/api.example/80; : </dev/tcp/127.0.0.1/{port}
            git init -q && mv old new && echo more >>new && git add new && ln -s new link; exit 7"""
        words = account.in_vm("6.1", policy, "--events", account.events_file)
        done = account.run(
            *words, "bash", "-c", script, "-", *attempts, input="typed\n", env={"API_TOKEN": "x"}, status=7
        )
        mock.setblocking(False)
        assert mock.accept()[0].recv(100) == b"hello\n"
        assert select.select([unlisted], [], [], 0)[0] == []

    said, kernel, cards = done.stdout.splitlines()
    assert (said, cards) == (f"typed {account.uid} unset text", "lo")
    assert (
        kernel.startswith(KERNELS["6.1"].removesuffix("-arm64") + ".")
        and Path("/proc/sys/kernel/random/boot_id").read_text().strip() not in kernel
    )
    assert (
        account.run("sh", "-c", "git status --short; cat link").stdout
        == "A  new\n?? .env\n?? dots/\n?? link\ntext\nmore\n"
    )
    events = account.events()
    assert denials(events) >= {
        ("SCOPE_ESCAPE", str(secret)),
        *(("BLOCKED_PATH", str(file)) for file in (key, *found)),
        ("SCOPE_ESCAPE", str(shared)),
        ("COMMAND_DENIED", "/usr/bin/id"),
        ("EGRESS_DENIED", f"127.0.0.1:{port}"),
    }
    assert (events[0]["op"], events[-1]["op"], events[-1]["status"]) == ("start", "end", 7)
    assert f"denied read {secret}" in done.stderr
    account.run("picket", "replay", account.events_file, "--recorded-policy")


def test_no_setuid_file_is_left_and_a_link_from_outside_is_only_replaced(account):
    store = account.write(account.out / "module")
    os.link(store, account.ws / "module")
    mode = store.stat().st_mode
    attempts = ["echo edit >>module", "chmod 777 module", "chmod 4755 own", "chmod 2755 own"]
    script = """: >own; for attempt; do (eval "$attempt") && echo "$attempt"; done; set -e
        sed -i s/text/replaced/ module
        mkdir -p deps; ln -f own deps/own; echo linked >>deps/own; chmod 750 own; chmod 2775 deps"""
    assert account.run(*account.in_vm("6.12", {}), "sh", "-c", script, "-", *attempts).stdout == ""
    assert (store.read_text(), store.stat().st_mode) == ("text\n", mode)
    assert [(account.ws / name).read_text() for name in ("module", "own")] == ["replaced\n", "linked\n"]
    assert [(account.ws / name).stat().st_mode & 0o7777 for name in ("own", "deps")] == [0o750, 0o2775]

    (account.ws / "module").unlink()
    os.link(store, account.ws / "module")
    assert account.run("sh", "-c", script, "-", *attempts).stdout.splitlines() == attempts
    assert store.read_text() == "text\nedit\n"


def read_until(terminal, wanted):
    shown = b""
    while wanted not in shown:
        assert select.select([terminal], [], [], PATIENCE)[0], shown
        shown += os.read(terminal, 4096)
    return shown


def resize(terminal, rows, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def test_settings_arrive_without_their_tokens_and_a_committed_env_file_without_a_later_key(account):
    files = [account.write(f".env.{name}") for name in ("ci", "test")]
    account.run("sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm one")
    named = account.write(account.out / "ca.pem")
    account.run("sh", "-ec", "mkdir ~/.cargo; echo \"a = 1\ntoken = 'hunter2'\" >~/.cargo/config.toml")
    account.run("sh", "-ec", f"echo 'cafile={named}\n_auth=hunter2' >~/.npmrc")
    account.write(".yarnrc.yml", "b: 2\nnpmAuthToken: hunter2\n")
    script = f"cat ~/.npmrc {named} .yarnrc.yml ${{CARGO_HOME:-~/.cargo}}/config.toml | grep -v '^#'"
    assert account.run("sh", "-c", script).stdout.count("hunter2") == 3
    script += (
        "; exec 3<.env.test; echo a >.env; touch .env.ci; git diff; head -c 2 <&3; echo; read _; cat <&3"
    )
    guest = account.start(*account.in_vm("6.12", {"profiles": ["rust"]}), "sh", "-ec", script)
    assert "".join(guest.stdout.readline() for _ in range(5)) == f"cafile={named}\ntext\nb: 2\na = 1\nte\n"
    files[1].write_text("K=made-up\n")
    stdout, stderr = guest.communicate("\n", timeout=PATIENCE)
    assert (stdout, guest.returncode) == ("", 1) and "Permission denied" in stderr
    assert account.run("cat", ".env", ".env.test").stdout == "a\nK=made-up\n"


def test_the_terminal_is_the_commands_and_the_record_is_kept(account):
    terminal, inner = pty.openpty()
    resize(terminal, 30, 90)
    modes = termios.tcgetattr(inner)
    script = """stty size; read -r line; echo "got $line"
        stty raw; cat decoy; sleep 2; ls ~/.claude/plugins/data; cat ~/.gemini/GEMINI.md
        echo '{}' | "$PICKET_PROGRAM" hook --feedback; stty -raw
        until [ "$(stty size)" = "40 100" ]; do sleep 0.2; done; echo resized; exec sleep 1000"""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    policy = {"tripwires": [{"path": account.write("decoy")}], "profiles": ["claude", "gemini"]}
    process = account.start("setsid", "--ctty", *account.in_vm("6.12", policy), "sh", "-c", script, **streams)
    read_until(terminal, b"30 90")
    os.write(terminal, b"keys\r")
    shown = read_until(terminal, b"picket: alert:")
    order = (b"got keys", b"picket-inline", b"in a picket sandbox", b"tell the user, and", b"picket: alert:")
    assert sorted(order, key=shown.index) == list(order)
    resize(terminal, 40, 100)
    read_until(terminal, b"resized")
    os.write(terminal, b"\x03")
    read_until(terminal, b"the record is in")
    assert process.wait(PATIENCE) in (130, -2)
    assert termios.tcgetattr(inner) == modes
    [record] = account.home.glob(".cache/picket/vm/*.jsonl")
    assert account.events(record)[-1]["status"] == 130


# In a network namespace of the test's own: listeners, a command, and the ports of those that heard from it.
NEIGHBOURS = """
import json, select, socket, subprocess, sys
hosts = {8001: "198.51.100.7", 8002: "198.51.100.7", 8003: "10.0.0.5", 8004: "10.0.0.6"}
for words in ("link set lo up", *(f"address add {host}/32 dev lo" for host in set(hosts.values()))):
    subprocess.run(["ip", *words.split()], check=True)
servers = [socket.create_server((host, port)) for port, host in hosts.items()]
status = subprocess.run(["setpriv", "--inh-caps=-all", "--ambient-caps=-all", *sys.argv[1:]]).returncode
print(json.dumps([status, [each.getsockname()[1] for each in select.select(servers, [], [], 0)[0]]]))
"""
# And in a mount namespace, what a host keeps of its fleet's bundle.
IN_A_FLEET = """
mount -t tmpfs none /var/lib; current=/var/lib/picket/fleet/current; mkdir -p $current
echo '{"v": 1, "bundle": 3, "policyHash": "a"}' >$current/state.json
echo '{"commands": {"denylist": ["id"]}}' >$current/ceiling.json
exec "$@"
"""


def test_a_card_reaches_only_what_is_allowed_and_the_fleets_ceiling_holds(account):
    namespace = ["unshare", "--map-current-user", "--keep-caps", "--net", "--mount"]
    hosts = account.write(account.out / "hosts", "10.0.0.5 api.example\n10.0.0.6 git.corp.example\n")
    namespace += [
        "sh",
        "-ec",
        f"mount --bind {hosts} /etc/hosts; {IN_A_FLEET}",
        "-",
        "python3",
        "-c",
        NEIGHBOURS,
    ]
    places = "198.51.100.7/8002 198.51.100.7/8001 api.example/8003 git.corp.example/8004"
    calls = ["bash", "-c", f"for place in {places}; do echo >/dev/tcp/$place; done; id >&2"]
    assert json.loads(account.run(*namespace, *calls).stdout) == [0, [8001, 8002, 8003, 8004]]
    allowed = ["198.51.100.7:8001", "api.example:8003", "*.example:8004"]
    policy = {"network": {"allow": allowed, "allowPrivate": ["git.corp.example"]}}
    words = account.in_vm("7.3", policy, "--events", account.events_file, "--fail-on", "EGRESS_DENIED")
    assert json.loads(account.run(*namespace, *words, *calls).stdout) == [123, [8001, 8004]]
    assert denials(account.events()) >= {
        ("EGRESS_DENIED", "198.51.100.7:8002"),
        ("EGRESS_DENIED", "10.0.0.5:8003"),
        ("COMMAND_DENIED", "/usr/bin/id"),
    }


def test_nothing_runs_if_the_fleets_ceiling_cannot_be_read(account):
    namespace = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", IN_A_FLEET, "-"]
    spoil = 'chmod 0 /var/lib/picket/fleet/current/ceiling.json; exec "$@"'
    namespace += ["sh", "-ec", spoil, "-", "setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    done = account.run(*namespace, *account.in_vm("6.12", {}), "touch", "ran", status=125)
    assert "ceiling.json: cannot open: Permission denied" in done.stderr
    assert not (account.ws / "ran").exists()
    account.run(*namespace, "touch", "ran")
    assert (account.ws / "ran").exists()


def test_nothing_runs_without_a_guest_that_enforces(account):
    broken = account.own(account.out / "kernel", Path.mkdir)
    account.write(broken / "vmlinuz", "no kernel")
    cases = [
        (["--vm-kernel", broken], {}, "did not start"),
        (["--vm-kernel", account.out], {}, "holds no vmlinuz"),
        (["--vm-kernel", broken, "--workspace", account.out], {}, "could write the kernel"),
        (["--vm-kernel", "kernel"], {}, "--vm-kernel takes host"),
        (["--vm-memory", "1K"], {}, "--vm-memory takes"),
        (["--dry-run"], {}, "--dry-run"),
        ([], {"PATH": f"{account.tools}/bin"}, "install QEMU"),
    ]
    for flags, env, cause in cases:
        done = account.run(
            "picket", "run", "--vm", *flags, "--", "/usr/bin/touch", "ran", env=env, status=125
        )
        assert cause in done.stderr
    assert list(account.ws.iterdir()) == []
