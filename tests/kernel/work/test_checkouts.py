"""A checkout is whole, or fails with nothing changed. And git in a part of a repository."""

import json

import pytest
from actor import OK

STATE = """
    git rev-parse HEAD; git diff-index HEAD --name-status; git status --short; find .git -name '*.lock*'
    find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort
"""


@pytest.fixture
def lab(lab):
    lab.write(lab.home / ".gitconfig", "[user]\nname = Alice\nemail = alice@example.com\n")
    return lab


def make_branches(lab, *protected):
    """They differ in those files, and in others on both sides of them."""
    for name in ("+changed", "+gone/file", "+turns", "deleted", "edited", "~changed", "packages/a/file"):
        lab.write(name, f"{name}\n")
    for name in protected:
        lab.write(name, "{}\n")
    lab.prepare(
        f"""
        git init -q -b main --template=; git add .; git commit -qm one; git switch -qc other
        git rm -qr +gone +turns; mkdir +new +turns; echo >+new/file; echo >+turns/file; ln -s +changed +link
        for file in +changed '~changed' packages/a/file {" ".join(protected)}; do echo >>$file; done
        git add .; git commit -qm two; git switch -q main
        rm deleted; echo mine >>edited; cp +changed untracked
        """
    )


@pytest.mark.parametrize("protected", [".env.test", ".claude/settings.json", ".codex/config.toml"])
def test_a_switch_over_a_committed_protected_file_is_whole(lab, protected):
    make_branches(lab, protected)
    expected = lab.prepare(f"git switch -q other; {STATE} git switch -q main")
    policy = {"profiles": ["claude", "codex"]}
    lab.run("git", "switch", "-q", "other", policy=policy, flags=["--no-checkpoint"]).assert_clean()
    assert lab.prepare(STATE) == expected


@pytest.mark.parametrize("command", ["switch other", "merge other", "checkout other -- +changed picket.json"])
def test_a_checkout_that_would_change_the_policy_fails_with_nothing_changed(lab, command):
    make_branches(lab, "picket.json")
    before, policy = lab.prepare(STATE), lab.ws / "picket.json"
    run = lab.run("git", *command.split(), policy=policy)
    assert (run.returncode, lab.prepare(STATE)) == (128, before)
    assert f"may not change {policy}, and its other changes were undone" in run.stderr
    assert run.attempts() == run.attempts(target=policy) == 1
    lab.prepare(f"git {command}")


def test_the_undo_spares_what_another_process_wrote_meanwhile(lab):
    make_branches(lab, "picket.json")
    lab.write(".git/info/attributes", "+new/file filter=other\n")
    lab.prepare("git config --global filter.other.smudge 'cp untracked copied; touch ./~changed; cat'")
    before = lab.prepare(STATE)
    assert lab.run("git", "switch", "other", policy=lab.ws / "picket.json").returncode == 128
    lab.prepare("rm copied")
    assert lab.prepare(STATE) == before


def test_the_undo_covers_paths_that_the_sandbox_has_written_before(lab):
    make_branches(lab, "picket.json")
    before = lab.prepare(STATE)
    script = "mkdir +new; echo >+new/file; rm -r +new; git switch other || git switch other"
    run = lab.run("sh", "-c", script, policy=lab.ws / "picket.json")
    assert (run.returncode, lab.prepare(STATE)) == (128, before)
    assert run.stderr.count("its other changes were undone") == 2


def test_the_undo_covers_files_that_passed_a_review(lab):
    make_branches(lab, ".claude/settings.json", ".env.test", "picket.json")
    before = lab.prepare(STATE)
    run = lab.run("git", "switch", "other", policy=lab.ws / "picket.json")
    assert (run.returncode, lab.prepare(STATE)) == (128, before)
    assert "picket.json, and its other changes were undone" in run.stderr


def test_the_same_holds_for_a_blocked_path_under_an_allowlist(lab):
    make_branches(lab, "ci/job")
    before = lab.prepare(STATE)
    policy = {"filesystem": {"blockedWritePaths": ["ci"]}, "commands": {"allowlist": ["git switch"]}}
    run = lab.run("git", "switch", "other", policy=policy)
    assert (run.returncode, run.attempts(), lab.prepare(STATE)) == (128, 1, before)


def test_a_pull_of_a_file_that_runs_code_fails_whole_but_a_clone_goes_on_without_it(lab):
    make_branches(lab, ".envrc")
    lab.prepare(f"git clone -q --bare . {lab.out}/origin.git; git branch -qD other")
    before, policy = lab.prepare(STATE), {"filesystem": {"allowedReadPaths": [lab.out]}}
    run = lab.run("git", "pull", "-q", lab.out / "origin.git", "other", policy=policy)
    assert run.returncode and "its other changes were undone" in run.stderr
    assert lab.prepare(STATE) == before
    script = f"git clone -q -b other file://{lab.out}/origin.git new; git -C new reset -q --hard"
    run = lab.sh(f"{script}; git -C new status --short", policy=policy)
    assert (run.returncode, run.stdout) == (0, " D .envrc\n") and ".envrc was not changed" in run.stderr


def test_in_a_package_git_and_tests_work_and_the_others_stay_unwritable(lab):
    lab.write("pyproject.toml", '[tool.pytest.ini_options]\npython_files = "check_*.py"\n')
    lab.write("packages/a/check_a.py", "def test(): pass\n")
    lab.write(".gitignore", "__pycache__\n")
    make_branches(lab, "packages/b/file")
    package, key = lab.ws / "packages/a", lab.write("packages/b/own.pem", "-----BEGIN PRIVATE KEY-----\n")
    lab.prepare("git update-index --index-version 4")
    script = "python3 -m pytest -q >&2; echo new >new; git add .; git commit -qm new; git status -s ../b/file"
    run = lab.sh(script, cwd=package, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).assert_clean()
    assert run.stdout == "" and "1 passed in" in run.stderr
    assert lab.prepare("git show --name-only --format=") == "packages/a/new\n"
    lab.picket("replay", run.events_file, "--recorded-policy", check=True)

    before = lab.prepare(STATE)
    assert (lab.run("git", "switch", "other", cwd=package).returncode, lab.prepare(STATE)) == (128, before)
    sandbox, outside = lab.sandbox(cwd=package), lab.outside()
    for secret in (key, lab.write(".env", "KEY=made-up\n")):
        assert (sandbox.read(secret), outside.read(secret)) == ("EACCES", OK)
    for file in (lab.ws / "packages/b/file", lab.ws / "new", lab.mkdir(".git/hooks") / "pre-commit"):
        assert (sandbox.write(file), outside.write(file)) == ("EACCES", OK)


def test_a_submodule_commits_and_reads_its_superproject(lab):
    lab.write(lab.out / "lib/file")
    shared = lab.write("shared.json", json.dumps({}))
    lab.prepare("git init -q --template=; git add .; git commit -qm one", cwd=lab.out / "lib")
    lab.prepare(f"git init -q --template=; git -c protocol.file.allow=always submodule -q add {lab.out}/lib")
    script = "echo more >>file; git commit -qam two; git status --short; cat ../shared.json"
    assert lab.sh(script, cwd=lab.ws / "lib").assert_clean().stdout == "{}"
    sandbox, outside = lab.sandbox(cwd=lab.ws / "lib"), lab.outside()
    for file in (shared, lab.ws / ".git/index", lab.mkdir(".git/modules/lib/hooks") / "pre-commit"):
        assert (sandbox.write(file), outside.write(file)) == ("EACCES", OK)


def test_the_root_can_be_listed_and_a_home_cannot(lab):
    assert "usr\n" in lab.run("ls", "/").assert_clean().stdout
    assert (lab.sandbox().read(lab.home), lab.outside().read(lab.home)) == ("EACCES", OK)
