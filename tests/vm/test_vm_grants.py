"""Grants, a trusted policy and hints, in one boot."""

import json
import re


def test_a_guest_gets_what_a_run_would_and_its_hint_works(account):
    saved, given, closed = (account.write(account.out / name) for name in ("saved", "given", "closed"))
    account.write("base.json", json.dumps({"filesystem": {"blockedReadPaths": ["./private"]}}))
    account.write(
        "picket.json", '{"extends": "base.json", "filesystem": {"allowedReadPaths": ["./private"]}}'
    )
    private = account.write("private")
    account.run("picket", "trust", "--yes")
    account.run("picket", "allow", "--save", "--read", saved)
    script = f"echo new >{given}; cat {saved} {private} {closed}"
    flags = ["--vm", "--vm-kernel", account.tools / "6.12", "--write", given]
    done = account.run("picket", "run", *flags, "--", "sh", "-c", script, status=1)
    assert (done.stdout, given.read_text()) == ("text\n", "new\n")
    assert "blockedReadPaths[0] in base.json" in done.stderr
    [hint] = re.findall("to allow: (.*)", done.stderr)
    account.run("sh", "-c", hint, cwd="/")
    account.run("picket", "explain", "read", closed)
    assert account.run("sh", "-c", script).stdout == "text\n" * 3
