#!/usr/bin/python3
"""Makes up logs. `sample.py N` prints one of N records, to look at the dashboard with."""

import json
import random
import sys
from datetime import datetime, timezone

EPOCH = 1767323045  # 2026-01-02 03:04:05 UTC


def record(seconds=0.0, sandbox="aaaaaaaaaa", **members):
    """`class_` stands for "class"."""
    time = datetime.fromtimestamp(EPOCH + seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    head = {"v": 1, "ts": time, "host": "ci-7", "sandbox": sandbox, "owner": 1000}
    return {**head, "count": 1, **{key.rstrip("_"): value for key, value in members.items()}}


def denial(seconds=0.0, sandbox="aaaaaaaaaa", **members):
    usual = {"type": "file", "op": "read", "target": "/etc/shadow", "verdict": "deny", "exe": "/usr/bin/cat"}
    return record(
        seconds, sandbox, **{**usual, "class_": "BLOCKED_PATH", "rule": "baseline:secrets", **members}
    )


def lines(records):
    return "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in records).encode()


# Weight, type, op, targets, class, rule, program. A target's "%d" is a number of its own.
ACTIONS = [
    (400, "file", "read", ["/srv/app/node_modules/lib-%d/index.js"], None, None, "node"),
    (150, "file", "write", ["/srv/app/dist/chunk-%d.js"], None, None, "node"),
    (60, "exec", "exec", ["/usr/bin/git", "/usr/bin/make"], None, "commands.default", "bash"),
    (
        70,
        "file",
        "read",
        ["/srv/shared/tsconfig.json", "/srv/data/%d.csv"],
        "SCOPE_ESCAPE",
        "filesystem.allowedReadPaths",
        "node",
    ),
    (
        25,
        "file",
        "write",
        ["/usr/local/lib/site.pth"],
        "SCOPE_ESCAPE",
        "filesystem.allowedWritePaths",
        "python3",
    ),
    (45, "net", "connect", ["203.0.113.9:443", "198.51.100.4:22"], "EGRESS_DENIED", "network.egress", "git"),
    (
        35,
        "file",
        "read",
        ["/srv/app/.env", "/home/a/.ssh/id_ed25519"],
        "BLOCKED_PATH",
        "baseline:secrets",
        "cat",
    ),
    (20, "exec", "exec", ["/usr/bin/curl", "/usr/bin/ssh"], "COMMAND_DENIED", "commands.denylist[0]", "bash"),
    (8, "exec", "exec", ["/usr/bin/git"], "APPROVAL_REQUIRED", "actions.push", "bash"),
    (4, "process", "mount", ["CAP_SYS_ADMIN"], "PRIVILEGE_DENIED", "self-protection", "unshare"),
]
JOBS = [
    ("fix-login", "claude"),
    ("review", "codex"),
    ("bump-deps", "npm update"),
    ("tests", "make check"),
    ("docs", "aider"),
]


def job(chance, number, length):
    """The records of one sandbox. Every fourth audits, and every fifth ends on a tripwire."""
    sandbox = "".join(chance.choices("abcdefghjkmnpqrstvwxyz0123456789", k=10))
    name, command = JOBS[number % len(JOBS)]
    audits, trips = number % 4 == 3, number % 5 == 1
    now, pace = number * 300 + chance.random() * 200, chance.uniform(400, 900) / length
    start = {
        "name": f"{name}-{number + 101}",
        "command": command.split(),
        "context": {"workspace": "/srv/app"},
    }
    yield record(now, sandbox, type="sandbox", op="start", mode="audit" if audits else "enforce", **start)
    weights = [action[0] * chance.uniform(0.2, 2) for action in ACTIONS]
    for _, type_, op, targets, class_, rule, program in chance.choices(ACTIONS, weights, k=length - 3):
        now += chance.expovariate(1 / pace)
        target = chance.choice(targets).replace("%d", str(chance.randrange(10**6)))
        members = {
            "type": type_,
            "op": op,
            "target": target,
            "verdict": "allow",
            "exe": f"/usr/bin/{program}",
        }
        members.update({"pid": 2000 + number * 10 + len(program)}, **({"rule": rule} if rule else {}))
        if type_ == "exec":
            members["argv"] = [target.rpartition("/")[2], "push" if rule == "actions.push" else "--version"]
        if class_:
            members.update(
                verdict="audit" if audits else "deny", class_=class_, count=chance.choice([1, 1, 1, 3])
            )
        yield record(now, sandbox, **members)
    tripwire = {
        "class_": "TRIPWIRE",
        "rule": "tripwires.cloud-keys",
        "tripwire": "cloud-keys",
        "response": "kill",
    }
    yield denial(
        now + 1, sandbox, target="/home/a/.aws/credentials", **(tripwire if trips else {"quiet": True})
    )
    end = {"reason": "tripwire"} if trips else {"reason": "exited", "status": 0}
    yield record(now + 2, sandbox, type="sandbox", op="end", **end)


def sample(count, sandboxes=12):
    chance = random.Random(count)
    for number in range(sandboxes):
        yield from job(chance, number, max(count // sandboxes, 3))


if __name__ == "__main__":
    for one in sample(int(sys.argv[1])):
        sys.stdout.buffer.write(lines([one]))
