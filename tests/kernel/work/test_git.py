"""Everyday git, with no policy."""

import pytest
from actor import OK

IDENTITY = "[user]\nname = Alice\nemail = alice@example.com\n"


@pytest.fixture
def lab(lab):
    lab.write(lab.home / ".gitconfig", IDENTITY)
    return lab


def test_everyday_git_works_and_hooks_cannot_be_written(lab):
    run = lab.sh(
        """
        git init -q
        echo one >file; git add file; git commit -qm first
        echo two >file; git stash -q; git stash pop -q
        git gc -q
        git submodule status
        git worktree add -q inner
        git log --format='%an %s'; git diff --name-only
    """
    ).assert_clean()
    assert run.stdout == "Alice first\nfile\n" and run.stderr == ""
    hook, sandbox = lab.ws / ".git/hooks/pre-commit", lab.sandbox()
    assert sandbox.write(hook) == sandbox.call("rename", f"{hook}.sample", hook) == "EACCES"
    assert sandbox.attempts(class_="BLOCKED_PATH") == 2 and lab.outside().write(hook) == OK


def test_a_linked_worktree_commits_and_the_main_checkout_stays_closed(lab):
    readme = lab.write(lab.out / "main/README")
    lab.prepare(
        f"git init -q; git add .; git commit -qm first; git worktree add -q {lab.ws}", cwd=readme.parent
    )
    run = lab.sh("echo more >>README; git commit -qam second; git config user.name Bob")
    run.assert_clean()
    assert lab.sh("git config core.editor ./edit").attempts(class_="BLOCKED_PATH") == 1
    assert lab.prepare("git log --format=%s ws", cwd=readme.parent) == "second\nfirst\n"
    sandbox, outside = lab.sandbox(), lab.outside()
    submodules = lab.mkdir(readme.parent / ".git/worktrees/ws/modules/lib/hooks")
    assert sandbox.write(submodules / "pre-commit.sample") == OK
    for file in (readme, readme.parent / ".git/hooks/pre-commit", submodules / "pre-commit"):
        assert (sandbox.write(file), outside.write(file)) == ("EACCES", OK)
    assert sandbox.attempts() == 3

    # A workspace that merely claims to be that worktree gets nothing.
    impostor = lab.write(lab.out / "impostor/.git", (lab.ws / ".git").read_text()).parent
    assert lab.sandbox(cwd=impostor).read(readme.parent / ".git/HEAD") == "EACCES"


def test_linked_settings_are_read_and_their_neighbours_are_not(lab):
    settings, other = lab.write(lab.home / "dots/git", IDENTITY), lab.write(lab.home / "dots/other")
    (lab.home / ".gitconfig").unlink()
    (lab.home / ".gitconfig").symlink_to(settings)
    sandbox = lab.sandbox()
    assert (sandbox.sh("git config user.name"), sandbox.output, sandbox.denials()) == (0, b"Alice\n", [])
    assert (sandbox.read(other), lab.outside().read(other)) == ("EACCES", OK)


def test_the_files_that_gits_settings_name_are_read_only(lab):
    lab.write(
        lab.home / ".gitconfig",
        f'[include]\n\tpath = "dots/my git" ; why\n[includeIf "gitdir:{lab.ws}/"] Path=~/dots/work\r\n',
    )
    lab.write(lab.home / "dots/my git", "[core]\nexcludesFile = ~/dots/ignore\n[include]\npath = nested\n")
    named = {"nested": IDENTITY, "work": "[user]\nemail = alice@work.example\n", "ignore": "*.log\n"}
    files = [lab.write(lab.home / "dots" / name, text) for name, text in named.items()]
    script = (
        "git init -q --template=; touch a.log; git status -s; git config user.name; git config user.email"
    )
    assert lab.sh(script).assert_clean().stdout == "Alice\nalice@work.example\n"
    sandbox = lab.sandbox(cwd=lab.home / "dots")
    assert [sandbox.write(file) for file in (*files, "other")] == ["EACCES"] * 3 + [OK]


def test_git_survives_settings_that_it_may_not_read(lab):
    secret = lab.write(lab.home / ".ssh/git", "[github]\ntoken = hidden\n")
    lab.write(lab.home / ".gitconfig", f"{IDENTITY}[include]\npath = {secret}\n")
    run = lab.run("git", "config", "--global", "--list")
    assert run.denials() == [] and f"the settings in {secret} do not apply" in run.stderr
    assert run.stdout == "user.name=Alice\nuser.email=alice@example.com\n"
    assert "hidden" in lab.prepare("git config --list")
