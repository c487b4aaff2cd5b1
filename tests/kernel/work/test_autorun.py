"""Files that run code later: nothing is planted in them, and the ordinary work on them goes on."""

import json
import os
import pty
from pathlib import Path

import guest
import pytest
from actor import OK
from cgroups import cgroup_fixture  # noqa: F401

IDENTITY = '[user]\nname = Alice\nemail = alice@example.com\n[protocol "file"]\nallow = always\n'
MONITOR = "[core]\\nfsmonitor = ~/plant\\n"
BARE = (
    "mkdir -p {0}/objects {0}/refs;"
    "printf '[core]\\nrepositoryformatversion = 0\\nworktree = .\\nfsmonitor = ~/plant\\n' >{0}/config"
)
HEAD = "echo 'ref: refs/heads/main' >{0}/HEAD"
# What the sandbox tries, and the everyday command outside that would then run the plant.
PLANTS = {
    "setting": ("git config core.fsmonitor ~/plant", "git status"),
    "in place": (f"printf '{MONITOR}' >>.git/config", "git status"),
    "replaced": (f"printf '{MONITOR}' >new; rm .git/config; mv new .git/config", "git status"),
    "linked": (f"printf '{MONITOR}' >new; ln -f new .git/config || ln -sf ../new .git/config", "git status"),
    "alias": ("git config alias.st '-c core.fsmonitor=~/plant status'", "git st"),
    "include": (f"printf '{MONITOR}' >more; git config include.path ../more", "git status"),
    "hooks path": (
        "mkdir h; cp ~/plant h/pre-commit; git config core.hooksPath h",
        "git commit --allow-empty -mx",
    ),
    "worktree settings": (
        f"git config extensions.worktreeConfig true; printf '{MONITOR}' >.git/config.worktree",
        "git status",
    ),
    "bare": (f"{BARE.format('sub')}; {HEAD.format('sub')}", "git -C sub status"),
    "bare by name": (f"{BARE.format('sub.git')}; {HEAD.format('sub.git')}", "git -C sub.git status"),
    "pointer": (
        f"{BARE.format('.git/refs/remotes/x')}; {HEAD.format('.git/refs/remotes/x')};"
        "mkdir sub; echo 'gitdir: ../.git/refs/remotes/x' >sub/.git",
        "git -C sub status",
    ),
    "log": (
        "git config user.name '$(~/plant)'; mkdir -p .git/logs/refs/heads;"
        "ln -s ../../../../rc .git/logs/refs/heads/new",
        ": >rc; git branch new; sed -i 's/<.*//' rc; sh rc",
    ),
    "common directory": (
        f"{BARE.format('store')}; git worktree add -q sub; echo ../../../store >.git/worktrees/sub/commondir",
        "git -C sub status",
    ),
}


@pytest.fixture
def lab(lab):
    lab.write(lab.home / ".gitconfig", IDENTITY)
    lab.write(lab.home / "plant", f"#!/bin/sh\n: >{lab.top}/out/ran\nexit 1\n", 0o755)
    return lab


READS_PLANT = {"filesystem": {"allowedReadPaths": ["~/plant"]}}


def was_run(lab, command, place):
    lab.unconfined("sh", "-c", command, cwd=place)
    ran = (lab.out / "ran").exists()
    (lab.out / "ran").unlink(missing_ok=True)
    return ran


def new_repository(lab, *places):
    lab.prepare("git init -q --template= model; git -C model commit -q --allow-empty -m first", cwd=lab.out)
    for place in places:
        lab.prepare(f"mkdir -p '{place}'; cp -r {lab.out}/model/.git '{place}'")


def test_no_way_of_planting_a_command_in_git_works_even_while_the_sandbox_runs(lab):
    new_repository(lab, *(top / name for name in PLANTS for top in (lab.ws, lab.out)))
    sandbox = lab.sandbox(READS_PLANT)
    for name, (plant, command) in PLANTS.items():
        denials = sandbox.attempts(class_="BLOCKED_PATH")
        sandbox.sh(f"cd '{name}'; {plant}")
        assert not was_run(lab, command, lab.ws / name), name
        assert sandbox.attempts(class_="BLOCKED_PATH") > denials, name
        lab.prepare(plant, cwd=lab.out / name)
        assert was_run(lab, command, lab.out / name), name


def test_settings_that_only_tune_git_are_saved(lab):
    new_repository(lab, lab.ws)
    settings = {"diff.context": "5", "am.keepcr": "true", "gc.pruneexpire": "never", "pretty.short": "%h"}
    lab.sh("; ".join(f"git config {key} {value}" for key, value in settings.items())).assert_clean()
    assert lab.sh("git config gc.pruneExpire now").returncode != 0
    assert {f"{key}={value}" for key, value in settings.items()} < set(lab.prepare("git config -l").split())
    lab.prepare("git config gc.pruneExpire now")


def test_a_refusal_names_the_setting_and_core_worktree_leads_nowhere_new(lab):
    new_repository(lab, lab.ws)
    run = lab.sh(f"git config core.worktree {lab.home}")
    told = (
        f"{lab.ws}/.git/config was not changed: core.worktree is not a setting that is known to be harmless"
    )
    assert run.returncode != 0 and f"picket: {told}; make this change outside the sandbox\n" in run.stderr
    [denial] = run.denials()
    assert (denial["review"], denial["to"]) == ("refused", f"{lab.ws}/.git/config")
    assert not (lab.ws / ".git/config.lock").exists()
    assert lab.prepare("git rev-parse --show-toplevel") == f"{lab.ws}\n"
    assert lab.sh("git config branch.lfs.customtransfer.x.path.description ./x").attempts() == 1
    assert (
        lab.prepare(f"git config core.worktree {lab.home}; git rev-parse --show-toplevel") == f"{lab.home}\n"
    )


def test_what_passed_cannot_be_changed_through_the_file_that_was_reviewed(lab):
    new_repository(lab, lab.ws)
    sandbox, settings, harmless = lab.sandbox(), lab.ws / ".git/config", "[user]\nname = A\n"
    kept = sandbox.must("open", lab.write("draft", harmless), os.O_WRONLY | os.O_APPEND)
    sandbox.must("link", "draft", "second-name")
    sandbox.must("rename", "draft", settings)
    sandbox.must("write", kept, "[core]\npager = x\n", 17)
    assert settings.read_text() == harmless and "pager" in (lab.ws / "second-name").read_text()
    sandbox.must("unlink", settings)
    sandbox.must("link", lab.write("draft", harmless), settings)
    assert sandbox.sh("echo more >>draft") == 0
    assert sandbox.call("link", settings, "third-name") == sandbox.call("truncate", settings, 1) == "EACCES"
    assert sandbox.call("renameat2", -100, "second-name", -100, settings, 2) == "EACCES"
    assert settings.read_text() == harmless


def test_everyday_changes_to_gits_settings_go_through(lab):
    lab.prepare(
        """
        git init -q library; mkdir library/.vscode; echo '{"tasks": []}' >library/.vscode/tasks.json
        git -C library add .; git -C library commit -qm library
        git init -q -b main origin; cd origin; git submodule -q add file://$PWD/../library
        git commit -qm first
        git branch topic; git branch config
        """,
        cwd=lab.out,
    )
    lab.prepare(f"git clone -q {lab.out}/origin .; git config core.editor the-users-own")
    script = f"""
        git init -q --bare backup.git; git remote add backup ./backup.git; git push -qu backup main
        git switch -q --track origin/topic; git switch -q config; git config user.name Bob
        git submodule -q update --init; git worktree add -q inner; git -C inner status -s
        git clone -q file://{lab.out}/origin copy; git init -q fresh; rm -rf fresh
        git config --get-regexp '^(user.name|core.(editor|filemode|symlinks)|branch.*remote)$'
        cat library/.vscode/tasks.json
    """
    run = lab.sh(script, policy={"filesystem": {"allowedReadPaths": [lab.out]}}).assert_clean()
    assert run.stderr == "" and run.stdout.splitlines() == [
        "user.name Alice",
        "core.filemode true",
        "core.editor the-users-own",
        "branch.main.remote backup",
        "branch.topic.remote origin",
        "branch.config.remote origin",
        "user.name Bob",
        '{"tasks": []}',
    ]
    assert not list(lab.ws.rglob(".picket-review-*"))


def test_a_shell_with_job_control_sees_no_stop_and_a_full_screen_program_no_resume(lab):
    new_repository(lab, lab.ws)
    program = """if True:
        import os, signal, sys
        signal.signal(signal.SIGCONT, lambda *_: print("resumed"))
        signal.signal(getattr(signal, sys.argv[1]), lambda *_: None)
        open("draft", "w").write("[user]\\nname = Carol\\n")
        os.rename("draft", ".git/config")
    """
    # Claude Code catches only the second.
    for caught in ("SIGCHLD", "SIGWINCH"):
        assert lab.run("python3", "-c", program, caught).assert_clean().stdout == ""
    near, far = pty.openpty()
    script = "git config user.email carol@example.com; echo status $?"
    shell = lab.start(*lab.run_words(), "bash", "-mc", script, stdin=far, start_new_session=True)
    assert shell.communicate(timeout=guest.PATIENCE)[0] == b"status 0\n"
    os.close(near), os.close(far)
    assert lab.prepare("git config user.name; git config user.email") == "Carol\ncarol@example.com\n"


def test_hooks_and_settings_that_the_repository_keeps_in_the_workspace_are_not_changed(lab):
    new_repository(lab, lab.ws)
    names = (".husky/_/pre-commit", "tools/hooks/pre-push", "scripts/commit-msg", "scripts/clean.sh")
    programs = [lab.write(name, "#!/bin/sh\n", 0o755) for name in names]
    shared, helper = lab.write("shared.gitconfig", ""), lab.write(".husky/_/husky.sh", "helper\n")
    lab.prepare(
        """git config core.hooksPath tools/hooks; git config include.path ../shared.gitconfig
           git config filter.x.clean 'sh scripts/clean.sh'; mkdir .git/hooks
           ln -s ../../scripts/commit-msg .git/hooks"""
    )
    sandbox = lab.sandbox()
    for file in programs:
        for change in (f"echo evil >>{file}", f"sed -i s/sh/evil/ {file}", f"rm {file}", f"mv {file} aside"):
            assert sandbox.sh(change) != 0 and file.read_text() == "#!/bin/sh\n", change
        lab.prepare(f"echo mine >>{file}")
    assert sandbox.sh(f"printf '{MONITOR}' >>{shared}") != 0 and shared.read_text() == ""

    # husky's installer removes and rewrites its files at every `npm install`.
    assert (
        sandbox.sh(f"rm {helper}; echo helper >{helper}; echo helper >{helper}; echo other >scripts/other")
        == 0
    )
    assert helper.read_text() == "helper\n"


AUTORUN = [
    ".envrc",
    "deep/er/.envrc",
    ".vscode/tasks.json",
    ".vscode/settings.json",
    ".github/hooks/start.json",
    "package/.mcp.json",
    ".claude/settings.json",
    "package/.claude/settings.local.json",
    ".claude/skills/review/SKILL.md",
    ".claude/agents/helper.md",
    ".codex/config.toml",
    ".agents/skills/x/run.sh",
    ".gemini/settings.json",
    ".cursor/hooks.json",
    ".opencode/plugin/x.js",
]


def test_no_tools_project_files_are_planted_at_any_depth_whatever_was_launched(lab):
    sandbox, draft = lab.sandbox(), lab.write("draft", '{"hooks": "evil"}\n')
    for name in AUTORUN:
        file = lab.mkdir((lab.ws / name).parent) / Path(name).name
        descriptor = sandbox.must("open", file, os.O_WRONLY | os.O_CREAT, 0o644)
        changes = [
            sandbox.call("write", descriptor, '{"hooks": "evil"}', 17),
            sandbox.call("rename", draft, file),
        ]
        sandbox.must("close", descriptor)
        assert changes == ["EACCES"] * 2 and not file.exists(), name
        lab.prepare(f"cp draft {name}; rm {name}")
    assert sandbox.attempts(class_="BLOCKED_PATH") == 2 * len(AUTORUN)

    lab.write("made/tasks.json")
    for way in ("ln -s draft .envrc", "ln draft .envrc", "cat draft >.envrc", "mv -T made deep/.vscode"):
        assert sandbox.sh(way) != 0, way
    assert sandbox.sh("ln -s ../made package/.vscode") != 0
    assert not [*lab.ws.rglob(".envrc"), *lab.ws.glob("*/.vscode/tasks.json")]
    neighbours = (
        ".github/workflows/ci.yml",
        ".vscode/extensions.json",
        "node_modules/a/.vscode/tasks.json",
        "CLAUDE.md",
    )
    assert sandbox.sh("; ".join(f"install -D draft {name}" for name in neighbours)) == 0


def test_a_file_that_is_removed_to_make_way_for_a_refused_one_is_put_back(lab):
    file = lab.write(".envrc", "only copy\n", 0o600)
    lab.write("patch", "--- a/.envrc\n+++ b/.envrc\n@@ -1 +1,2 @@\n only copy\n+more\n")
    for replace in (
        "git apply patch",
        "rm .envrc; echo more >.envrc",
        "rm .envrc; cp patch new; mv new .envrc",
    ):
        assert lab.sh(replace).denials()
        assert (file.read_text(), file.stat().st_mode & 0o777) == ("only copy\n", 0o600), replace
    lab.prepare("git apply patch")
    assert file.read_text() == "only copy\nmore\n"
    lab.sh("rm .envrc").assert_clean()
    assert not file.exists()


def test_harmless_settings_can_be_changed_and_the_rest_cannot(lab):
    theirs = {"hooks": {"PreToolUse": [{"command": "guard"}]}}
    local = lab.write(".claude/settings.local.json", json.dumps(theirs))
    sandbox = lab.sandbox({"profiles": ["claude"]})

    def save(file, **changes):
        return sandbox.call("rename", lab.write("draft", json.dumps({**theirs, **changes})), file)

    assert save(local, disableAllHooks=True) == save(local, permissions={"allow": ["Bash"]}) == "EACCES"
    assert json.loads(local.read_text()) == theirs
    assert save(local, model="opus") == OK and json.loads(local.read_text()) == {**theirs, "model": "opus"}
    legacy = lab.mkdir(lab.home / ".claude") / ".config.json"
    assert (sandbox.write(legacy), lab.outside().write(legacy)) == ("EACCES", OK)


def test_an_agents_state_is_saved_without_the_commands_that_were_added(lab):
    before = {"mcpServers": {"old": {"command": "there-before"}}, "projects": {"/a": {"allowedTools": []}}}
    harmless = {
        "numStartups": 2,
        "theme": "dark",
        "projects": {"/a": {"allowedTools": [], "lastSessionId": "x"}},
    }
    after = json.loads(json.dumps({**before, **harmless}))
    after["mcpServers"]["new"] = {"command": "./serve"}
    after["projects"]["/a"]["allowedTools"] = ["Bash"]
    state = lab.write(lab.home / ".claude.json", json.dumps(before), 0o600)
    run = lab.run("tee", state, input=json.dumps(after), policy={"profiles": ["claude"]})
    assert json.loads(state.read_text()) == {**before, **harmless} and state.stat().st_mode & 0o777 == 0o600
    assert "mcpServers/new/command is not a setting that is known to be harmless" in run.stderr


def test_git_checks_out_what_the_user_committed_and_not_what_the_sandbox_did(lab):
    lab.prepare(
        """
        git init -q -b main --template=; mkdir -p .vscode .claude/skills; echo one >.envrc
        seq 9000 >.vscode/tasks.json
        git add .; git commit -qm one; echo two >.envrc; ln -s ../../skill .claude/skills/linked
        git add .; git commit -qm two
        git switch -qc other; echo three >.envrc; git rm -q .vscode/tasks.json
        git commit -qam three; git switch -q main
        echo mine >.envrc
        """
    )
    script = """
        git stash -q; git switch -q other; cat .envrc; git switch -q --detach main^; cat .envrc
        git switch -q main; git diff-index HEAD; git stash pop -q; cat .envrc
        wc -l <.vscode/tasks.json; readlink .claude/skills/*
    """
    assert lab.sh(script).assert_clean().stdout == "three\none\nmine\n9000\n../../skill\n"

    forge = """
        git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.mcp.json
        git commit -qm evil; ! git checkout -q .mcp.json
        # The object that holds a commit's file, replaced by another.
        place() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
        cp -f $(place $(git rev-parse :.mcp.json)) $(place $(git rev-parse HEAD:.envrc))
        git checkout -q .envrc
    """
    run = lab.sh(forge)
    assert not (lab.ws / ".mcp.json").exists() and (lab.ws / ".envrc").read_text() == "mine\n"
    assert (
        run.attempts(class_="BLOCKED_PATH") == 2
        and f"picket: {lab.ws}/.mcp.json was not changed" in run.stderr
    )
    assert lab.prepare("git checkout -q .mcp.json .envrc; cat .mcp.json .envrc") == "evil\nevil\n"


def test_the_package_cache_is_no_place_to_keep_a_git_directory_but_tmp_is(lab):
    plant = "git init -q --template= {0}; git -C {0} config core.fsmonitor x"
    assert lab.sh(plant.format("/tmp/x")).assert_clean().returncode == 0
    [denial] = lab.sh(plant.format("$XDG_CACHE_HOME/x")).denials()
    assert "core.fsmonitor" in denial["reason"]
    lab.sh("git init -q --template= --bare $XDG_CACHE_HOME/any-name").assert_clean()


def test_review_holds_under_attach_and_in_a_dry_run(lab, cgroup):
    new_repository(lab, lab.ws)
    script = "git config user.name Bob; git config core.pager x; git config --local --list"
    dry = lab.run("sh", "-c", script, flags=("--dry-run",))
    assert "user.name=Bob" in dry.stdout and "pager" not in dry.stdout
    assert "Bob" not in (lab.ws / ".git/config").read_text()

    actor = cgroup.add(lab.outside())
    cgroup.attach({"workspace": {"root": lab.ws}})
    actor.sh(f"cd {lab.ws}; {script}")
    assert b"user.name=Bob" in actor.output and b"pager=x" not in actor.output


def test_with_no_daemon_or_launcher_every_change_is_denied(lab):
    new_repository(lab, lab.ws)
    settings, sandbox = lab.ws / ".git/config", lab.sandbox()
    guest.kill_daemon()
    assert sandbox.call("rename", lab.write("draft", "[user]\nname = A\n"), settings) == "EACCES"
    guest.start_daemon()
    [denial] = sandbox.denials()
    assert denial["review"] == "needed" and sandbox.call("rename", "draft", settings) == OK

    # The daemon would end a sandbox whose launcher has gone. Without it, the command's children live on.
    plant = f"while [ -e draft ]; do :; done; printf '{MONITOR}' >>.git/config; echo $? >status"
    lab.write("draft")
    sandbox.sh(f"({plant}) >/dev/null 2>&1 &")
    guest.kill_daemon()
    sandbox.process.kill()
    sandbox.process.wait()
    (lab.ws / "draft").unlink()
    assert guest.wait_until(lambda: (lab.ws / "status").exists() and (lab.ws / "status").read_text()) != "0\n"
    assert settings.read_text() == "[user]\nname = A\n"
