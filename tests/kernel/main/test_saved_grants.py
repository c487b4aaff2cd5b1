"""Grants for one run and for good, and taking them back."""

import re

from actor import OK
from lab import select

STORE = ".local/state/picket/.picket-workspaces"


def paste(lab, text, before="to allow: "):
    commands = re.findall(f"{before}(picket .*)", text)
    assert commands, text
    return lab.unconfined("bash", "-ec", "\n".join(commands), cwd="/")


def test_flags_grant_for_one_run(lab, remote):
    file, results = lab.write(lab.out / "in/file"), lab.mkdir(lab.out / "results")
    flags = [
        "--read",
        "../out/in",
        "--write",
        results,
        "--exec",
        "git version",
        "--connect",
        "%s:%d" % remote,
    ]

    def attempts(it):
        return [it.read(file), it.write(results / "new"), it.exec("git", "version"), it.connect(*remote)]

    policy = {"commands": {"allowlist": []}}
    sandbox = lab.sandbox(policy, flags)
    assert attempts(sandbox) == [OK] * 4 and sandbox.write(file) == "EACCES"
    assert OK not in attempts(lab.sandbox(policy))
    lab.picket("revoke", sandbox.id, "--write", results, check=True)
    assert attempts(sandbox) == [OK, "EACCES", OK, OK]

    assert lab.run("sh", "-c", f"cat {file}", flags=flags).stdout == "text\n"
    refused = lab.run("true", policy={"commands": {"denylist": ["cat"]}}, flags=["--exec", "cat"])
    assert refused.returncode == 125 and "commands.denylist[0]" in refused.stderr


def test_a_saved_grant_is_live_at_once_outlasts_a_reload_and_is_revoked_everywhere(lab):
    file, brief = lab.write(lab.out / "file"), lab.write(lab.out / "brief")
    first, elsewhere = lab.sandbox(), lab.sandbox(cwd=lab.mkdir(lab.top / "other"))
    assert first.read(file) == "EACCES"
    lab.picket("allow", "--save", "--read", file, "--approve", "git push", check=True)
    lab.picket("allow", "--read", brief, check=True)
    second = lab.sandbox()
    assert [it.read(file) for it in (first, second, elsewhere)] == [OK, OK, "EACCES"]
    [start] = select(second.events(), op="start")
    assert [grant["kind"] for grant in start["context"]["grants"]] == ["read", "approve"]
    assert "name one" in lab.picket("allow", "--read", brief).stderr
    assert "saved grants apply" in lab.picket("reload", second.id, "--policy", lab.policy({})).stdout
    assert second.read(file) == OK

    lab.picket("revoke", "--read", file, check=True)
    assert [it.read(file) for it in (first, second, lab.sandbox())] == ["EACCES"] * 3
    assert first.read(brief) == OK
    assert select(first.events(), op="reload")[0]["revoked"][0]["target"] == str(file)


def test_a_hint_works_after_its_sandbox_has_ended(lab):
    file = lab.write(lab.out / "it's [an] $(odd)\nname /file")
    policy = {"commands": {"allowlist": ["cat"]}}
    job = ("sh", "-c", 'cat "$0"; git version', file)
    assert paste(lab, lab.run(*job, policy=policy).stderr).returncode == 0
    lab.run(*job, policy=policy).assert_clean()

    late = lab.write(lab.out / "late/file")
    sandbox = lab.sandbox()
    assert sandbox.read(late) == "EACCES"
    hint = lab.picket("why", sandbox.id).stdout
    lab.picket("stop", sandbox.id, check=True)
    assert paste(lab, paste(lab, hint).stderr, "in later runs: ").returncode == 0
    lab.run("cat", late).assert_clean()


def test_no_sandbox_can_change_what_is_saved(lab):
    lab.picket("allow", "--save", "--connect", "example.com", check=True)
    [record] = (lab.home / STORE).iterdir()
    before = record.read_text()
    wide = lab.sandbox(flags=["--write", lab.top])
    for words in (["allow", "--save", "--read", lab.out], ["revoke", "--all"]):
        assert (wide.exec("picket", *words), wide.value) == (OK, 2) and b"sandbox" in wide.output
    assert wide.write(lab.home / "notes") == OK
    for directory in (lab.home, lab.home / ".local", lab.home / STORE):
        assert wide.call("rename", directory, f"{directory}.old") != OK
    # Nor one with another home, which could also prepare a home for a later run.
    other = lab.sandbox(flags=["--write", lab.top], env={"HOME": str(lab.mkdir(lab.top / "home2"))})
    unborn = lab.mkdir(lab.out / ".local/state/picket") / ".picket-workspaces"
    for sandbox in (wide, other):
        assert OK not in (sandbox.write(record), sandbox.call("unlink", record), sandbox.write(unborn))
    assert record.read_text() == before
    assert lab.outside().write(record) == OK


def test_the_ceiling_holds_over_every_grant(lab, set_ceiling):
    file = lab.write(lab.out / "file")
    lab.picket("allow", "--save", "--read", lab.out, check=True)
    assert lab.run("cat", file).returncode == 0
    set_ceiling({"filesystem": {"blockedReadPaths": [file]}})
    assert lab.sandbox().read(file) == "EACCES"
    assert "ceiling forbids" in lab.picket("allow", "--save", "--read", file).stderr
    assert "ceiling forbids" in lab.run("true", flags=["--read", file]).stderr
    set_ceiling({"extends": lab.policy({})})
    assert '"extends" works only in a policy file' in lab.run("true").stderr


def test_a_dry_run_keeps_a_granted_write_aside_and_the_log_keeps_no_credential(lab):
    token = "ghp_" + "a1B2" * 9
    flags = ["--dry-run", "--write", lab.out, "--approve", f"git push https://me:{token}@example.com/a"]
    run = lab.sh(f"echo new >{lab.out}/file; cat {lab.out}/file", flags=flags)
    assert run.stdout == "new\n" and not (lab.out / "file").exists()
    assert "example.com/a" in run.events_file.read_text() and token not in run.events_file.read_text()
    assert "only mocks" in lab.run("true", flags=["--dry-run", "--connect", "example.com"]).stderr
