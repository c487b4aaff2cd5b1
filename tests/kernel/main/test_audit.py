"""--audit, and turning its record into a policy."""

import json

from actor import OK
from lab import select


def test_audit_lets_the_policys_denials_through_but_not_secrets_or_self_protection(lab, remote):
    file, key = lab.write(lab.out / "file"), lab.write(lab.home / ".ssh/key")
    policy = {"commands": {"denylist": ["date"]}, "filesystem": {"blockedReadPaths": ["*.private"]}}
    sandbox, outside = lab.sandbox(policy, flags=("--audit",)), lab.outside()
    results = [
        sandbox.write(file),
        sandbox.read(lab.write("a.private")),
        sandbox.exec("date"),
        sandbox.connect(*remote),
    ]
    assert results == [OK] * 4
    assert [event["class"] for event in select(sandbox.events(), verdict="audit")] == [
        "SCOPE_ESCAPE",
        "BLOCKED_PATH",
        "COMMAND_DENIED",
        "EGRESS_DENIED",
    ]
    for actor, expected in ((sandbox, ["EACCES", "EACCES", "EPERM"]), (outside, [OK] * 3)):
        assert [
            actor.read(key),
            actor.read(lab.write(".env")),
            actor.call("kill", outside.pid, 18),
        ] == expected
    assert sandbox.attempts() == 3

    assert sandbox.events()[0]["mode"] == "audit"
    assert select(json.loads(lab.picket("ps", "--json").stdout), id=sandbox.id)[0]["state"] == "audit"
    assert "audit: would deny" in lab.picket("why", sandbox.id).stdout
    assert "audit" in lab.picket("report", "--sandbox", sandbox.id).stdout
    stderr = sandbox.close()
    assert "picket: audit mode" in stderr and f"audit: would deny write {file}" in stderr


def test_the_same_work_passes_under_the_suggested_policy(lab, remote):
    for name in "abc":
        lab.write(lab.out / f"shared/{name}.json")
    note, key = lab.write(lab.home / "note"), lab.write(lab.home / ".aws/credentials")
    lab.mkdir(lab.out / "results")
    work = f"""
        cat {lab.out}/shared/*.json {note}
        date >{lab.out}/results/stamp
        mkdir -p {lab.out}/results/$$ && mv {lab.out}/results/stamp {lab.out}/results/$$/
        : >/dev/tcp/{remote[0]}/{remote[1]}
    """
    narrow = {"commands": {"allowlist": ["cat"]}}
    assert lab.run("bash", "-ec", work, policy=narrow).returncode != 0
    recording = lab.run("bash", "-ec", f"{work}\ncat {key} || true", policy=narrow, flags=("--audit",))
    assert recording.returncode == 0

    suggested = lab.write(
        lab.top / "suggested.json", lab.picket("suggest", recording.events_file, check=True).stdout
    )
    lab.run("bash", "-ec", work, policy=suggested).assert_clean()
    assert ".aws" not in suggested.read_text()
    sandbox = lab.sandbox(suggested)
    assert [sandbox.read(path) for path in (key, lab.write(lab.home / "other"))] == ["EACCES"] * 2
