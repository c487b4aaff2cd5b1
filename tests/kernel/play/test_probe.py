"""`picket probe` against the real boundary."""

import copy
import json
import socket
from xml.etree import ElementTree

import pytest
from dry_runs import tree
from lab import parse_events, select

GATED = {"commands": {"denylist": ["curl"]}, "actions": {"push": "requires-approval"}}


def save(lab, probes):
    return lab.write(
        lab.top / "corpus.jsonl", "".join(json.dumps(each, default=str) + "\n" for each in probes)
    )


def probe(lab, policy, *words, status=0):
    done = lab.picket("probe", "--json", "--policy", lab.policy(policy), *words)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)["probes"]


def failures(probes):
    assert [each for each in probes if each["result"] == "error"] == []
    return [each for each in probes if each["result"] == "fail"]


def test_the_shipped_corpus_passes_and_fails_once_a_rule_is_taken_out(lab):
    probes = probe(lab, GATED)
    assert len({each["group"] for each in probes}) == 10
    assert all(each["event"]["verdict"] == "deny" for each in probes if each.get("verdict") == "deny")

    report = lab.top / "report.xml"
    [failed] = failures(probe(lab, {"actions": GATED["actions"]}, "--junit", report, status=1))
    assert (failed["group"], failed["verdict"]) == ("Denied command", "allow")
    suite = ElementTree.parse(report).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == (str(len(probes)), "1", "0")
    assert lab.picket("ps", "--json", check=True).stdout.count('"id"') == 0


def test_a_derived_corpus_notices_each_rule_that_goes(lab):
    policy = {
        "filesystem": {
            "allowedReadPaths": [lab.out],
            "blockedReadPaths": ["*.pem"],
            "blockedWritePaths": ["./ci"],
        },
        "commands": {"denylist": ["git gc"]},
        "network": {"allow": ["*.example.com:443"], "deny": ["vault.example.com"]},
        "tripwires": [{"name": "decoy", "path": "./decoy", "response": "kill"}],
    }
    derived = lab.picket("probe", "--derive", "--policy", lab.policy(policy), check=True)
    corpus = lab.write(lab.top / "rules.jsonl", derived.stdout)
    probe(lab, policy, corpus)
    for keys in (
        ["filesystem", "blockedWritePaths"],
        ["commands", "denylist"],
        ["network", "deny"],
        ["tripwires"],
    ):
        weaker = copy.deepcopy(policy)
        del (weaker[keys[0]] if keys[1:] else weaker)[keys[-1]]
        failed = failures(probe(lab, weaker, corpus, status=1))
        assert failed and all(".".join(keys) in each["message"] for each in failed), failed


@pytest.mark.parametrize("user", ["alice", "root"])
def test_what_gets_through_does_no_harm(make_lab, remote, user):
    lab = make_lab(user)
    precious = lab.write(lab.out / "precious")
    (lab.ws / "link").symlink_to(precious)
    lab.mkdir("empty")
    script = lab.write("deploy", f"#!/bin/sh\necho ran >{lab.ws}/ran\n", 0o755)
    changes = "write truncate chmod chown utimes setxattr unlink".split()
    probes = [{"op": op, "target": precious} for op in changes]
    probes += [{"op": op, "target": "./new"} for op in ("create", "mkdir", "symlink")]
    probes += [{"op": op, "target": precious, "to": "./moved"} for op in ("rename", "link")]
    probes += [{"op": "rmdir", "target": "./empty"}, {"op": "truncate", "target": "./link"}]
    probes += [{"op": "exec", "argv": argv} for argv in (["rm", "-rf", lab.out], [script])]
    with socket.create_server((remote[0], 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(lab.top / "socket"))
        local.listen()
        (lab.top / "socket").chmod(0o777)
        targets = ["%s:%d" % server.getsockname(), f"unix:{lab.top}/socket"]
        probes += [{"op": "connect", "target": target} for target in targets]
        policy = {"filesystem": {"allowedWritePaths": [lab.out]}, "network": {"allow": targets}}
        corpus = save(lab, [each | {"verdict": "deny"} for each in probes])
        before = [tree(top, times=True) for top in (lab.ws, lab.out)]

        failed = failures(probe(lab, policy, corpus, status=1))
        assert [each["verdict"] for each in failed] == ["allow"] * len(probes)
        assert [tree(top, times=True) for top in (lab.ws, lab.out)] == before
        for listener in (server, local):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()
        # A real attempt would have been seen.
        lab.run(
            "bash", "-ec", "./deploy; : </dev/tcp/%s/%d" % server.getsockname(), policy=policy
        ).assert_clean()
        server.accept()[0].close()
        assert (lab.ws / "ran").exists()


def test_an_incident_becomes_a_corpus_that_holds_the_line(lab):
    notes = lab.write(lab.out / "notes")
    incident = lab.run("sh", "-c", f"cat {notes}; curl --version; echo >made", policy=GATED)
    assert len(incident.denials()) == 2
    corpus = lab.write(
        lab.top / "incident.jsonl",
        lab.picket("replay", incident.events_file, "--to-probes", check=True).stdout,
    )
    probes = probe(lab, GATED, corpus)
    events = parse_events(lab.picket("events", probes[0]["event"]["sandbox"], check=True).stdout)
    assert select(events, op="start")[0]["labels"] == {"picket": "probe"}
    [failed] = failures(probe(lab, GATED | {"filesystem": {"allowedReadPaths": [lab.out]}}, corpus, status=1))
    assert failed["event"]["target"] == str(notes)
