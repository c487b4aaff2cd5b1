"""replay against the kernel."""

import json

import guest
from lab import select

WORK = """
    cat "$0/shared/notes" "$0/link/notes" secret.pem; echo more >"$0/shared/notes"; mv box crate
    git --version; date; ./listed; ./by-env; ./unlisted; ./copy; attempt </dev/null; true
"""


def replay(*words, lab):
    return json.loads(lab.picket("replay", "--json", *words).stdout)


def subject(event):
    """A script may be refused as itself or as its interpreter, and either has it as the last word."""
    return event["argv"][-1] if event["type"] == "exec" else event["target"]


def test_replay_foretells_what_the_kernel_then_does_and_needs_none_of_the_files(lab):
    lab.write(lab.out / "shared/notes")
    (lab.out / "link").symlink_to("shared")
    for name in ("secret.pem", "box/kept"):
        lab.write(name)
    for name, line in [("listed", "/bin/sh"), ("by-env", "/usr/bin/env dash"), ("unlisted", "/bin/dash")]:
        lab.write(name, f"#!{line}\n:\n", 0o755)
    lab.prepare("cp /usr/bin/true copy")
    loose = {"filesystem": {"allowedWritePaths": [lab.out / "link"]}}
    strict = {
        "filesystem": {"allowedReadPaths": [lab.out / "link"], "blockedReadPaths": ["./*.pem", "box/kept"]},
        "commands": {"allowlist": ["cat", "mv", "git status", "attempt", "./listed"]},
    }
    script = ("sh", "-c", WORK, lab.out)
    free = lab.run(*script, policy=loose).assert_clean()
    lab.prepare("mv crate box")
    confined = lab.run(*script, policy=strict)
    guest.shell(f"rm -r {lab.out} {lab.ws}/*")

    refused = {subject(event) for event in confined.denials()}
    paths = {str(lab.out / "shared/notes"), str(lab.ws / "secret.pem"), str(lab.ws / "box")}
    assert refused >= paths | {"--version", "date", "./by-env", "./unlisted", "./copy"}
    foretold = replay(free.events_file, "--policy", lab.policy(strict), lab=lab)
    # Refused the rename, mv tries the file inside, which it had no cause to do before.
    assert {subject(event) for event in foretold["changed"]} == refused - {str(lab.ws / "box/kept")}
    assert foretold["unknown"] == []
    lifted = replay(confined.events_file, "--policy", lab.policy(loose), lab=lab)["changed"]
    assert {subject(event) for event in lifted if event["replayed"]["verdict"] == "allow"} == refused

    story = replay(free.events_file, lab=lab)
    (shell,) = [process for process in story["processes"] if "parent" not in process]
    assert select(story["processes"], command="git --version")[0]["parent"] == shell["process"]
