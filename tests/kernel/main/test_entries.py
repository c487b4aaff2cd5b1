"""A denial quotes the entry that matched."""

from actor import OK

LONG = "/".join(["directory"] * 20)


def test_the_record_and_why_quote_the_entry_whoever_wrote_it(lab, set_ceiling):
    set_ceiling({"filesystem": {"blockedReadPaths": ["*.secret"]}})
    files = [lab.write(name) for name in (".env.local", "a.pem", "b.secret", f"{LONG}/ünï")]
    blocked = ["*.key", "*.pem", f"./{LONG}/ünï"]
    policy = {
        "filesystem": {"blockedReadPaths": blocked},
        "commands": {"denylist": ["touch -c"]},
        "network": {"deny": ["*.paste.example"]},
    }
    sandbox, outside = lab.sandbox(policy), lab.outside()
    for file in files:
        assert (sandbox.read(file), outside.read(file)) == ("EACCES", OK)
    assert (sandbox.exec("/usr/bin/touch", "a", "-c"), outside.exec("touch", "a", "-c")) == ("EACCES", OK)
    assert sandbox.sh("getent hosts a.paste.example") == 2

    entries = list(dict.fromkeys(event["entry"] for event in sandbox.denials()))
    head, tail = entries.pop(3).split("...")
    assert blocked[2].startswith(head) and blocked[2].endswith(tail) and len(tail) > 30
    assert entries == [".env.*", "*.pem", "*.secret", "touch -c", "*.paste.example"]
    text = sandbox.close()
    assert 'blocked by baseline:filesystem.secretFiles[1] ".env.*"' in text
    assert '(ceiling:filesystem.blockedReadPaths[0] "*.secret")' in text
    assert 'denied by commands.denylist[0] "touch -c"' in text
