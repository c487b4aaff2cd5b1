"""suggest, on a real recording of work that needs many kinds of entry."""

import json


def test_scripts_links_and_saves_by_rename_pass_under_the_suggested_allowlist(lab):
    lab.write(lab.home / "tools/bin/greet", "#!/bin/sh\necho hello\n", mode=0o755)
    lab.write(lab.home / ".tool.json")
    lab.write(lab.home / "keys/deploy.pem")
    lab.prepare("git init -q . && cp /bin/true built && ln -s /bin/date today")
    work = """
        ~/tools/bin/greet && ./built && ./today && git status -s
        date >~/.tool.json.$$ && mv ~/.tool.json.$$ ~/.tool.json
    """
    nothing = {"commands": {"allowlist": []}}
    recording = lab.sh(f"{work}\n: <~/keys/deploy.pem", policy=nothing, flags=("--audit",))
    assert recording.returncode == 0, recording.stderr

    suggestion = lab.picket("suggest", recording.events_file, check=True)
    assert (
        suggestion.stderr
        == f"picket: left out: read {lab.home}/keys/deploy.pem: by its name, it is a secret\n"
    )
    policy = json.loads(suggestion.stdout)
    assert "git status" in policy["commands"]["allowlist"]
    assert lab.sh(work, policy=policy).assert_clean().stdout.startswith("hello\n")
    sandbox = lab.sandbox(policy)
    assert [sandbox.read(lab.home / "keys/deploy.pem"), sandbox.exec("git", "log")] == ["EACCES"] * 2
