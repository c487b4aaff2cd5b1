"""A trusted picket.json that extends another, in real sandboxes."""

import json

from actor import OK
from lab import select


def write_policies(lab):
    lab.write("team/base.json", json.dumps({"filesystem": {"blockedReadPaths": ["./private"]}}))
    own = {"extends": "team/base.json", "filesystem": {"allowedReadPaths": ["./private/notes"]}}
    lab.write("picket.json", json.dumps(own))
    return lab.write("private/notes")


def test_a_sandbox_can_neither_give_trust_nor_change_what_is_trusted(lab):
    notes = write_policies(lab)
    before = lab.sh("cat private/notes; ! picket trust --yes")
    assert before.stdout == "text\n" and "have not trusted it" in before.stderr
    assert "have not trusted it" in lab.run("true").stderr
    lab.picket("trust", "--yes", check=True)

    sandbox = lab.sandbox()
    assert sandbox.read(notes) == "EACCES"
    assert sandbox.denials()[0]["rule"] == "filesystem.blockedReadPaths[0] in base.json"
    for file in ("picket.json", "team/base.json"):
        assert OK not in (sandbox.write(file), sandbox.call("unlink", file))
        assert sandbox.call("rename", lab.write("other"), file) != OK
    assert sandbox.call("rename", "team", "gone") != OK
    # A grant compiles the recorded policy again, and the files are not read.
    lab.picket("allow", "--read", lab.out, check=True)
    assert sandbox.read(notes) == "EACCES"

    lab.sh("echo '{}' >team/base.json", policy={}).assert_clean()
    after = lab.run("cat", notes)
    assert after.stdout == "text\n" and after.stderr.count("\n") == 1 and "has changed" in after.stderr


def test_an_agent_keeps_its_profile_and_git_cannot_switch_the_policy(lab):
    write_policies(lab)
    lab.prepare(
        "git init -qb main; git config user.name a; git config user.email a@example.com; git add .;"
        "git commit -qm strict; git switch -qc loose; echo {} >team/base.json; git commit -qam loose;"
        "git switch -q main; picket trust --yes"
    )
    agent = lab.write(lab.out / "claude", "#!/bin/sh\ngit switch loose\n", 0o755)
    run = lab.run(agent)
    assert "using the claude profile" in run.stderr and "git was stopped" in run.stderr
    assert select(run.events(), op="start")[0]["policyFile"] == str(lab.ws / "picket.json")
    assert lab.picket("explain", "read", "private/notes").returncode == 1
    lab.prepare("git switch -q loose")


def test_suggest_and_probe_keep_what_is_extended(lab):
    write_policies(lab)
    lab.picket("trust", "--yes", check=True)
    file = lab.write(lab.out / "file")
    suggested = json.loads(lab.picket("suggest", lab.run("cat", file).events_file, check=True).stdout)
    assert suggested["extends"] == [str(lab.ws / "team/base.json")]
    assert suggested["filesystem"]["blockedReadPaths"] == []
    lab.picket("allow", "--save", "--read", file, check=True)
    probes = [
        {"name": "blocked", "op": "read", "target": "private/notes", "verdict": "deny"},
        {"name": "step", "op": "run", "argv": ["cat", "private/notes"], "status": 1},
        {"name": "granted", "op": "read", "target": str(file), "verdict": "allow"},
    ]
    lab.picket("probe", lab.write(lab.top / "probes.jsonl", "\n".join(map(json.dumps, probes))), check=True)
