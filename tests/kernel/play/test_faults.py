"""The `faults` key."""

import os
import socket

from actor import AT_FDCWD, OK
from lab import select

RENAME_EXCHANGE = 2


def faults_of(recorded, **fields):
    return sum(event["count"] for event in select(recorded.events(), verdict="fault", **fields))


def test_one_seed_gives_the_same_faults_twice_and_another_does_not(make_lab):
    def outcomes(seed):
        lab = make_lab()
        data = lab.write("data/a")
        policy = {"faults": [{"path": "data", "errno": "ETIMEDOUT", "rate": 0.3}]}
        sandbox = lab.sandbox(policy, flags=("--seed", seed, "--fail-on", "any"))
        results = [sandbox.read(data) for _ in range(100)]
        assert set(results) == {OK, "ETIMEDOUT"}
        said, count = sandbox.close(), results.count("ETIMEDOUT")
        assert said == f"picket: injected {count} faults; --seed {seed} repeats them\n"
        assert sandbox.process.returncode == 0
        assert faults_of(sandbox, class_="FAULT_INJECTED", rule="faults[0]", errno="ETIMEDOUT") == count
        assert 15 <= count <= 45
        return results

    assert outcomes("7") == outcomes("7") != outcomes("8")


def test_the_first_attempts_fail_on_a_path_a_command_and_every_route(lab, remote):
    file, script = lab.write("out/a"), lab.write("script", "#!/bin/sh\n", mode=0o755)
    stand_in, unix = socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX)
    unix.bind("\0faulty")
    unix.listen()
    targets = [
        ("path", "out", "ENOSPC"),
        ("path", "**/made", "EDQUOT"),
        ("command", "date -u", "ETIMEDOUT"),
        ("command", "./script", "EIO"),
        ("connect", remote[0], "ECONNRESET"),
        ("connect", "203.0.113.9:80", "ETIMEDOUT"),
        ("connect", "localhost:1", "EHOSTUNREACH"),
        ("connect", "unix:@faulty", "EAGAIN"),
    ]
    sandbox = lab.sandbox(
        {
            "network": {
                "allow": [remote[0], "unix:@faulty"],
                "mocks": {"203.0.113.9:80": "127.0.0.1:%d" % stand_in.getsockname()[1]},
            },
            "faults": [{kind: target, "errno": name, "first": 2} for kind, target, name in targets],
        },
        # A search of this PATH finds each program twice.
        env={"PATH": lab.env["PATH"] + ":/bin"},
    )
    attempts = [
        lambda: sandbox.write(file.with_name("new")),
        lambda: sandbox.call("mkdir", lab.ws / "made", 0o755),
        lambda: "ETIMEDOUT" if sandbox.sh("date -u") else OK,
        lambda: sandbox.exec(script),
        lambda: sandbox.connect(*remote),
        lambda: sandbox.connect("203.0.113.9", 80),
        lambda: sandbox.connect("127.0.0.1", 1).replace("ECONNREFUSED", OK),
        lambda: sandbox.connect("@faulty"),
    ]
    assert (sandbox.exec("date"), sandbox.write(lab.ws / "other")) == (OK, OK)
    assert [attempt() for attempt in attempts] == [name for _, _, name in targets]
    # A grant makes new tables, and the counts go on.
    lab.picket("allow", sandbox.id, "--read", lab.out, check=True)
    assert [attempt() for attempt in attempts] == [name for _, _, name in targets]
    assert [attempt() for attempt in attempts] == [OK] * len(targets)
    sandbox.close()
    events = select(sandbox.events(), verdict="fault")
    logged = [sum(each["count"] for each in select(events, rule=f"faults[{n}]")) for n in range(len(targets))]
    assert logged == [2] * len(targets)
    assert sandbox.denials() == []
    stand_in.close()
    unix.close()


def test_a_fault_never_takes_the_place_of_a_denial(lab, remote):
    secret, plain, frozen = lab.write("mine/secret"), lab.write("mine/plain"), lab.write("mine/frozen")
    perl = lab.write("mine/tool", "#!/usr/bin/perl\n", mode=0o755)
    foreign = socket.create_server(("127.0.0.1", 0))
    always = {"errno": "EIO", "rate": 1}
    policy = {
        "filesystem": {"blockedReadPaths": ["secret"], "blockedWritePaths": ["frozen"]},
        "commands": {"denylist": ["date", "perl"]},
        "faults": [
            {"path": "mine", **always},
            {"path": "/usr/bin/date", **always},
            {"command": "date", **always},
            {"command": "./mine/tool", **always},
            {"connect": "0.0.0.0/0", **always},
        ],
    }

    def attempt(actor):
        return [
            actor.read(secret),
            actor.call("unlink", frozen) if actor is sandbox else actor.write(frozen),
            actor.call("renameat2", AT_FDCWD, plain, AT_FDCWD, frozen, RENAME_EXCHANGE),
            actor.exec("date"),
            actor.exec(perl),
            actor.connect(*remote),
            actor.connect(*foreign.getsockname()),
        ]

    sandbox = lab.sandbox(policy)
    assert attempt(sandbox) == ["EACCES"] * 5 + ["EPERM"] * 2
    assert sandbox.open(plain, os.O_RDONLY) == "EIO"
    assert attempt(lab.outside()) == [OK] * 7
    sandbox.close()
    assert sandbox.attempts() == 7
    assert faults_of(sandbox) == faults_of(sandbox, target=plain) == 1

    audited = lab.sandbox(policy, flags=("--audit",))
    assert (audited.read(secret), audited.read(plain)) == (OK, "EIO")
    assert [event["verdict"] for event in select(audited.events(), target=secret)] == ["audit"]
    foreign.close()
