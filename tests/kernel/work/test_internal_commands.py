"""A command that a tool runs as one of its own steps works although it is denied or not listed."""

import json
import shlex

import pytest
from git_server import serving
from lab import select

SETTINGS = """
[user]
name = Alice
email = alice@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[maintenance]
auto = false
"""
DATE = "2020-01-01T00:00:00Z"
HISTORY = """
    save() { echo $2 >$1; git add $1; git commit -qm $2; }
    git init -q; save a one; save b two
"""
UPSTREAM = "git clone -q . up; git remote add origin up; (cd up; save c new);"
SUBMODULE = "git init -q up; (cd up; save c new); git submodule -q add ./up sub; git commit -qm sub;"
CONFLICT = "git checkout -qb topic HEAD~; save b other; git rebase main || echo both >b; git add b"
BRANCHES = """
    seq 9 >a; git commit -qam lines
    git checkout -qb left; sed -i s/1/l/ a; git commit -qam left
    git checkout -qb right main; sed -i s/9/r/ a; git commit -qam right
    git checkout -q main; save c three
"""
# What to prepare, the job, and the denied entries that it runs into.
JOBS = [
    ("echo x >a; touch u", "git stash -u", ["git reset --hard", "git clean -fd"]),
    ("echo x >a; git add a", "git stash push -k a", ["git checkout", "git add", "git apply"]),
    ("echo x >a; git add a; git stash", "git stash pop --index", ["git reset", "git apply"]),
    (UPSTREAM, "git pull origin main", ["git fetch", "git merge"]),
    (
        UPSTREAM + "save d mine; echo x >a",
        "git pull --rebase --autostash origin main",
        ["git rebase", "git stash"],
    ),
    (CONFLICT, "git rebase --continue", ["git commit"]),
    ("", "git rebase --apply -f HEAD~", ["git am"]),
    ("", "git revert -e HEAD", ["git commit --no-verify"]),
    ("save b three; git cherry-pick HEAD~ || true", "git cherry-pick --abort", ["git reset"]),
    ("", "git worktree add inner", ["git reset --hard", "git branch"]),
    ("save c three", "git bisect start HEAD HEAD~2", ["git checkout", "sed"]),
    (SUBMODULE + "rm -rf sub .git/modules", "git submodule update", ["git clone", "git checkout -f"]),
    (
        SUBMODULE + "(cd sub; save c newer); git commit -qam four",
        "git checkout --recurse-submodules HEAD~",
        ["git read-tree", "git update-ref"],
    ),
    (BRANCHES, "git merge left right", ["rm", "git stash"]),
    ("", "git gc", ["git reflog expire", "git prune", "git worktree"]),
]
STATE = "git log --all --format='%H %D'; git status --porcelain; git rev-parse HEAD; cat a"
RESET = "git reset --hard -q --no-recurse-submodules"
BACKEND = """
import os
def prepare_metadata_for_build_wheel(directory, config_settings=None):
    os.mkdir(f"{directory}/tiny-1.dist-info")
    with open(f"{directory}/tiny-1.dist-info/METADATA", "w") as file:
        file.write("Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n")
    return "tiny-1.dist-info"
"""


@pytest.fixture
def lab(lab):
    lab.write(lab.home / ".gitconfig", SETTINGS)
    lab.env |= {"GIT_EDITOR": "true", "GIT_AUTHOR_DATE": DATE, "GIT_COMMITTER_DATE": DATE}
    return lab


def denying(*entries):
    return {"commands": {"denylist": entries}}


def restore(lab):
    lab.prepare(f"find . -mindepth 1 -delete; cp -a {lab.out}/saved/. .")
    # The copies have new inodes, which each index has to learn.
    lab.prepare("for top in . sub; do git -C $top update-index -q --refresh || true; done")


def assert_replays(lab, run, policy):
    replayed = json.loads(
        lab.picket("replay", run.events_file, "--json", "--policy", lab.policy(policy)).stdout
    )
    assert replayed["changed"] == [] and replayed["counts"]["same"]


@pytest.mark.parametrize("setup, job, denied", JOBS, ids=[job[1] for job in JOBS])
def test_git_does_what_it_does_outside(lab, setup, job, denied):
    lab.prepare(f"{HISTORY}{setup}\ncp -a . {lab.out}/saved")
    lab.prepare(job)
    expected, words = lab.prepare(STATE), job.split()
    listed = {"commands": {"allowlist": [" ".join(words[:2]), "true"]}}
    for policy in (denying(*denied), listed):
        restore(lab)
        run = lab.run(*words, policy=policy).assert_clean()
        assert lab.prepare(STATE) == expected
        assert select(run.events(), rule="commands.internal")
        assert_replays(lab, run, policy)


def test_what_git_runs_for_its_caller_is_not_internal(lab):
    lab.prepare(HISTORY + SUBMODULE)
    hook = lab.write(
        lab.out / "hooks/reference-transaction", f'#!/bin/sh\n[ "$ONCE" ] || ONCE=1 exec {RESET}\n', 0o755
    )
    fetch, checkout = "git fetch --quiet", "git checkout -q HEAD"
    detours = {
        f"git -c alias.x={shlex.quote(RESET[4:])} x": RESET,
        f"git -c alias.x='!{RESET}' x": RESET,
        f"git -c core.hooksPath={hook.parent} stash store $(echo x >a; git stash create)": RESET,
        f"git -c core.fsmonitor='[ $ONCE ] || ONCE=1 {RESET} #' stash create": RESET,
        f"git rebase -f --exec '{fetch}' HEAD~": fetch,
        f"GIT_EDITOR='{fetch} #' git revert -e HEAD": fetch,
        f"git submodule foreach {checkout}": checkout,
        f"git bisect start HEAD HEAD~2; git bisect run {checkout} --": f"{checkout} --",
    }
    policy = {
        **denying("git reset --hard", "git checkout", "git fetch"),
        "filesystem": {"allowedReadPaths": [lab.out]},
    }
    lab.prepare(f"cp -a . {lab.out}/saved")
    for script, command in detours.items():
        trace = lab.unconfined("sh", "-c", script, env={"GIT_TRACE": "1"}).stderr
        assert f"built-in: {command}" in trace
        restore(lab)
        run = lab.run("sh", "-c", script, policy=policy, env={"GIT_TRACE": "1"})
        assert f"built-in: {command}" not in run.stderr
        assert [event for event in run.denials(op="exec") if event["argv"][1:] == command.split()[1:]]
        assert_replays(lab, run, policy)
        restore(lab)


def test_an_approval_and_the_ceiling_spare_it_and_a_tripwire_does_not(lab, set_ceiling):
    lab.prepare(HISTORY)
    for policy, ceiling, class_ in (
        ({"actions": {"git reset --hard": "requires-approval"}}, None, "APPROVAL_REQUIRED"),
        ({"tripwires": [{"command": "git reset --hard"}]}, None, "TRIPWIRE"),
        ({}, denying("git reset --hard"), "COMMAND_DENIED"),
    ):
        if ceiling:
            set_ceiling(ceiling)
        edited = lab.write("a", "edited\n")
        sandbox = lab.sandbox(policy)
        assert sandbox.exec(*RESET.split()) == "EACCES" and sandbox.denials(class_=class_)
        sandbox.exec("git", "stash", "-q")
        assert edited.read_text() == ("edited\n" if class_ == "TRIPWIRE" else "one\n")


def test_npm_fetches_a_dependency_with_git_and_its_script_does_not(lab):
    lab.write(lab.out / "dependency/package.json", json.dumps({"name": "dependency", "version": "1.0.0"}))
    lab.prepare("git init -q; git add .; git commit -qm one; git tag v1", cwd=lab.out / "dependency")
    with serving(lab.out, "127.0.0.1") as port:
        url = f"http://127.0.0.1:{port}/dependency/.git"
        script = f"git clone {url} copy --recurse-submodules"
        package = {"dependencies": {"dependency": f"git+{url}#v1"}, "scripts": {"prepare": f"{script} || :"}}
        lab.write("package.json", json.dumps(package))
        policy = {**denying("git"), "network": {"allow": [f"127.0.0.1:{port}"]}}
        run = lab.run("npm", "install", policy=policy)
        assert run.returncode == 0 and (lab.ws / "node_modules/dependency/package.json").exists(), run.stderr
        assert {tuple(denial["argv"]) for denial in run.denials()} == {tuple(script.split())}
        lab.prepare(script)


def test_pip_fetches_a_dependency_with_git(lab):
    source = lab.mkdir(lab.out / "tiny")
    lab.write(
        source / "pyproject.toml",
        '[build-system]\nrequires = []\nbuild-backend = "tiny"\nbackend-path = ["."]',
    )
    lab.write(source / "tiny.py", BACKEND)
    lab.prepare(
        "git init -q; git add .; git commit -qm one; git tag v1; git commit -qm two --allow-empty", cwd=source
    )
    policy = {**denying("git clone", "git checkout"), "filesystem": {"allowedReadPaths": [source]}}
    words = ["download", "--no-index", "--no-build-isolation", f"git+file://{source}@v1"]
    run = lab.run("python3", "-m", "pip", *words, policy=policy).assert_clean()
    assert {event["argv"][1] for event in select(run.events(), rule="commands.internal")} == {
        "clone",
        "checkout",
    }
