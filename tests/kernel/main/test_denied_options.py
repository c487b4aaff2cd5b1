"""A restricted option, wherever and however a real git takes it. The unit tests have more spellings."""

import json

import pytest
from actor import OK
from lab import select

FORCED = [
    ("origin", "main", "--force"),
    ("-f", "origin", "main"),
    ("origin", "-qf", "main"),
    ("origin", "+main"),
]


@pytest.fixture
def remote_main(lab):
    """A repository whose main is behind its origin's. Gives the commit that the origin has now."""
    lab.prepare(
        """
        git init -q -b main; git init -q --bare origin.git; git remote add origin origin.git
        for message in old new; do git -c user.name=a -c user.email=a@b commit --allow-empty -m $message; done
        git push -q origin main; git reset -q HEAD~
        """
    )
    return lambda: (lab.ws / "origin.git/refs/heads/main").read_text()


@pytest.mark.parametrize("entry", ["git push --force", "git * --force"])
def test_a_denied_option_matches_in_any_position_and_spelling(lab, remote_main, set_ceiling, entry):
    new, outside = remote_main(), lab.outside()
    for words in FORCED:
        assert (outside.exec("git", "push", *words), outside.value) == (OK, 0) and remote_main() != new
        (lab.ws / "origin.git/refs/heads/main").write_text(new)

    denying = {"commands": {"denylist": ["git reset --hard", entry]}}
    for document, ceiling, class_ in (
        (denying, None, "COMMAND_DENIED"),
        ({"tripwires": [{"command": entry}]}, None, "TRIPWIRE"),
        ({"actions": {entry: "requires-approval"}}, None, "APPROVAL_REQUIRED"),
        ({}, denying, "COMMAND_DENIED"),
    ):
        if ceiling:
            set_ceiling(ceiling)
        policy = lab.policy(document)
        sandbox = lab.sandbox(policy)
        assert [sandbox.exec("git", "push", *words) for words in FORCED] == ["EACCES"] * len(FORCED)
        assert sandbox.exec("git-push", *FORCED[0], file="git") == "EACCES"
        assert (
            sandbox.exec("git", "push", "-qu", "--force-with-lease", "origin", "main:topic"),
            sandbox.value,
        ) == (OK, 0)
        assert remote_main() == new

        events = sandbox.events()
        for words in FORCED:
            [denial] = select(events, type="exec", argv=["git", "push", *words], class_=class_)
            said = json.loads(
                lab.picket("explain", "--json", "--policy", policy, "exec", "--", *denial["argv"]).stdout
            )
            assert (said["class"], said["rule"]) == (class_, denial["rule"])
        log = "".join(json.dumps(event) + "\n" for event in events)
        for choice in (["--recorded-policy"], ["--policy", policy]):
            replayed = json.loads(lab.picket("replay", "-", "--json", *choice, input=log).stdout)
            assert replayed["changed"] == replayed["unknown"] == [] and replayed["counts"]["same"] > len(
                FORCED
            )


def test_an_allowed_option_matches_only_as_it_is_written(lab):
    sandbox = lab.sandbox({"commands": {"allowlist": ["rm -d"], "denylist": ["rm -r"]}})
    lab.mkdir("empty")
    assert [sandbox.exec("rm", *words) for words in (("empty", "-d"), ("-dv", "empty"))] == ["EACCES"] * 2
    assert (sandbox.exec("rm", "-d", "empty"), sandbox.value) == (OK, 0)


def test_a_grant_and_a_fault_take_wildcards(lab):
    fault = {"command": "true * flaky*", "errno": "EIO", "rate": 1}
    sandbox = lab.sandbox({"commands": {"allowlist": ["true * --now"]}, "faults": [fault]})
    lines = [("a", "b", "--now"), ("a", "later1"), ("a", "flaky1", "--now"), ("a",)]
    assert [lab.outside().exec("true", *words) for words in lines] == [OK] * 4
    assert [sandbox.exec("true", *words) for words in lines] == [OK, "EACCES", "EIO", "EACCES"]
    lab.picket("allow", sandbox.id, "--exec", "true * later*", check=True)
    assert [sandbox.exec("true", *words) for words in lines] == [OK, OK, "EIO", "EACCES"]
