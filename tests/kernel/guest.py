"""The guest that the tests run in: its set-up, and its daemon."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
BIN = Path("/opt/picket/bin")
SANITIZER_REPORTS = Path("/run/sanitizer")
SEARCH_PATH = f"{BIN}:/usr/local/bin:/usr/bin:/usr/sbin"
USERS = {"root": 0, "alice": 1501, "bob": 1502}
# Emulation on a busy host is slow. No test depends on how long anything takes below this.
PATIENCE = 240


def shell(script, check=True):
    """Runs a script as root, outside any sandbox, and returns what it printed."""
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0 or not check, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout


def set_up():
    assert socket.gethostname() == "picket-guest", "run these through tests/kernel/run"
    os.environ["PATH"] = SEARCH_PATH
    shell(
        f"""
        mkdir -p {BIN} /lab /home/alice /home/bob
        cp {BUILD}/bin/* {BIN}
        [ -z "$SANITIZED" ] || {{ cp {BUILD}/sanitized/bin/* {BIN} && mkdir -m 1777 {SANITIZER_REPORTS}; }}
        chmod u+s {BIN}/picket-launch
        find {BUILD}/tests -maxdepth 1 -type f -exec cp -t {BIN} {{}} +
        rm -rf /etc/picket /etc/gitconfig /etc/resolv.conf /etc/hosts
        printf '127.0.0.1 localhost picket-guest\\n::1 localhost\\n' >/etc/hosts
        echo 'nameserver 192.0.2.53' >/etc/resolv.conf
        sed -i '/^alice:/d; /^bob:/d' /etc/passwd /etc/group
        printf 'alice:x:1501:1501::/home/alice:/bin/sh\\nbob:x:1502:1502::/home/bob:/bin/sh\\n' >>/etc/passwd
        printf 'alice:x:1501:\\nbob:x:1502:\\n' >>/etc/group
        chown alice: /home/alice
        chown bob: /home/bob
        truncate -s 2G /lab.img
        mkfs.ext4 -q -O ^has_journal -N 300000 /lab.img
        mount -o loop /lab.img /lab
    """
    )


def wait_until(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def daemon_pid():
    """The pid of the running daemon, or None."""
    file = Path("/run/picket/daemon.pid")
    pid = int(file.read_text()) if file.exists() else None
    return pid if pid and is_alive(pid) else None


def start_daemon():
    if not daemon_pid():
        shell("picketd --detach")


def kill_daemon(how=signal.SIGKILL):
    if pid := daemon_pid():
        os.kill(pid, how)
        wait_until(lambda: not is_alive(pid), "the daemon to end")
