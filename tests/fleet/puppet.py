"""Runs in a guest, and evaluates what two_kernels.py puts in their shared folder. Its names are for that."""

import itertools
import json
import os
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "kernel"))

import guest  # noqa: E402
from actor import Actor  # noqa: E402
from lab import Lab  # noqa: E402

SHARED = Path(sys.argv[1])
FILES = ("local", "one", "two", "three")
REMOTE = ("198.51.100.77", 8080)
FOREIGN = ("127.0.0.1", 8081)
GENEROUS = {"filesystem": {"allowedReadPaths": ["/data"]}, "network": {"egress": "allow"}}
actors, kept = {}, {}


def set_up():
    guest.set_up()
    guest.shell(
        f"""
        mkdir -p /data /etc/picket/policies
        cd /data; touch {' '.join(FILES)}
        cd {SHARED}; install -m 600 -t /etc/picket daemon.json fleet.json
        install -m 644 fleet.pub /etc/picket
        echo '{{"filesystem": {{"blockedReadPaths": ["/data/local"]}}}}' >/etc/picket/policy.json
        ip address add {REMOTE[0]}/32 dev lo
        picketd --detach
    """
    )
    kept.update(
        alice=Lab("alice"), root=Lab("root"), listeners=[*map(socket.create_server, (REMOTE, FOREIGN))]
    )
    actors["outside"] = kept["alice"].outside()


def run(name, *flags, policy=GENEROUS):
    actors[name] = kept["alice"].sandbox(policy, ("--name", name, *flags))
    return actors[name].id


def attach(name, policy_file=None):
    """Its process has a mount namespace of its own, as a container's has."""
    lab, cgroup = kept["root"], Path("/sys/fs/cgroup") / name
    actors[name] = Actor(lab.start("unshare", "--mount", "attempt"))
    cgroup.mkdir()
    (cgroup / "cgroup.procs").write_text(str(actors[name].pid))
    policy_file = policy_file or lab.policy({"workspace": {"root": lab.ws}, **GENEROUS})
    done = lab.picket(
        "attach", "--cgroup", cgroup, "--name", name, "--policy", policy_file, "--json", check=True
    )
    return json.loads(done.stdout)["id"]


def blocked(name):
    """The files that the kernel refuses this actor."""
    results = {file: actors[name].read(f"/data/{file}") for file in FILES}
    assert set(results.values()) <= {"OK", "EACCES"}, results
    return [file for file in FILES if results[file] != "OK"]


def beyond_files(name):
    actor = actors[name]
    return [actor.exec("date"), actor.connect(*REMOTE), actor.connect(*FOREIGN)]


def as_alice(*words):
    done = kept["alice"].picket(*words)
    return [done.returncode, done.stdout + done.stderr]


def start_hammer(denied):
    lab = kept["alice"]
    words = lab.run_words(GENEROUS, ("--name", "hammer"))
    kept["hammer"] = lab.start(*words, "hammer", "0", denied, lab.write("allowed"))
    assert kept["hammer"].stdout.readline() == b"hammering\n", kept["hammer"].stderr.read()
    return listed("hammer")["id"]


def stop_hammer():
    return json.loads(kept["hammer"].communicate()[0])


def listed(name):
    return next(entry for entry in json.loads(guest.shell("picket ps --json")) if entry.get("name") == name)


def last_sequence():
    text = Path("/var/lib/picket/log/events.jsonl").read_text()
    return json.loads(text.split("\n")[-2]).get("seq", 0)


def await_records(count):
    """Until the log has grown by so many."""
    goal = last_sequence() + count
    guest.wait_until(lambda: last_sequence() >= goal, "more records")


def helper():
    """The pid and the uid of picket-fleet."""
    return [int(word) for word in guest.shell("ps -C picket-fleet -o pid=,uid=").split()]


def restart_without_record(id):
    """The record says where the workspace is, without which no ceiling compiles."""
    guest.kill_daemon()
    os.unlink(f"/run/picket/sandboxes/{id}.json")
    guest.start_daemon()


def stop_and_copy_log():
    guest.kill_daemon(signal.SIGTERM)
    guest.shell(
        f"mkdir {SHARED}/log; cd /var/lib/picket/log; cp *.jsonl* head /run/picket/log.pub {SHARED}/log"
    )


def start_crowd(count):
    """See tests/kernel/crowd.c."""
    lab = kept["root"]
    crowd = lab.start("crowd", lab.ws, text=True)
    for number in range(count):
        lab.mkdir(str(number))
        print(f"start {number}", file=crowd.stdin, flush=True)
        assert (said := crowd.stdout.readline()) == "ok\n", said


def time_rollout(bundle, count):
    """The seconds from its acceptance until all sandboxes have it, and the daemon's longest pause."""
    state, records = Path("/var/lib/picket/fleet/current/state.json"), Path("/run/picket/sandboxes")
    guest.wait_until(
        lambda: state.exists() and json.loads(state.read_text())["bundle"] == bundle, "the bundle"
    )
    accepted, longest = state.stat().st_mtime, 0
    waiting = list(records.glob("*.json"))
    assert len(waiting) == count
    while waiting:
        before = time.monotonic()
        with socket.socket(socket.AF_UNIX) as control:
            control.connect("/run/picket/control.sock")
            control.sendall(b"{}\n")
            control.recv(4096)
        longest = max(longest, time.monotonic() - before)
        while waiting and f'"bundle":{bundle},' in waiting[-1].read_text():
            waiting.pop()
        time.sleep(0.1)
    return time.time() - accepted, longest


def answer(question):
    try:
        return {"value": eval(question)}
    except Exception:
        said = Path("/var/lib/picket/daemon.txt")
        return {"error": traceback.format_exc() + (said.read_text() if said.exists() else "")}


for number in itertools.count():
    while not (question := SHARED / f"{number}.question").exists():
        time.sleep(0.03)
    if not question.read_text():
        break
    (SHARED / "staged").write_text(json.dumps(answer(question.read_text())))
    os.rename(SHARED / "staged", SHARED / f"{number}.answer")
