"""How much a workspace gets of the repository around it."""

import pytest


def make_repository(desk, top, *tracked, options=()):
    for name in tracked:
        desk.write(top / name)
    desk.run("git", "init", "-q", *options, top)
    desk.run("git", "-C", top, "add", *tracked)


def allows(desk, start, op, path, *flags):
    answer = desk.picket("explain", *flags, op, path, cwd=start, status=None)
    return answer.stdout.startswith("allow")


@pytest.mark.parametrize("format", ["sha1", "sha256"])
@pytest.mark.parametrize("layout", ["--index-version=2", "--index-version=4", "--split-index"])
def test_a_tracked_directory_gets_the_repository_and_its_neighbour_does_not(desk, format, layout):
    top = desk.ws
    names = ["a" * 200 + "/file", "packages/app/file", "packages/application/file", "z"]
    make_repository(desk, top, *names, options=[f"--object-format={format}"])
    desk.run("git", "-C", top, "update-index", "--skip-worktree", names[0])
    desk.run("git", "-C", top, "update-index", *layout.split("="))
    tracked, untracked = top / "packages/app", desk.write(top / "packages/ap/file").parent
    questions = [("read", top / "z"), ("write", top / ".git/index"), ("write", top / "z")]
    assert [allows(desk, tracked, *question) for question in questions] == [True, True, False]
    assert not any(allows(desk, untracked, *question) for question in questions)


def test_a_named_workspace_is_the_boundary(desk):
    make_repository(desk, desk.ws, "app/file", "other")
    app, other = desk.ws / "app", desk.ws / "other"
    named, here = (desk.policy({"workspace": {"root": root}}) for root in (str(app), "."))
    assert allows(desk, app, "read", other, "--policy", here)
    assert not allows(desk, app, "read", other, "--policy", named)
    assert not allows(desk, app, "read", other, "--workspace", app)


def test_a_home_that_is_a_repository_is_not_handed_over(desk):
    make_repository(desk, desk.home, "scripts/file", "notes")
    assert allows(desk, desk.home / "scripts", "read", desk.home / "scripts/file")
    assert not allows(desk, desk.home / "scripts", "read", desk.home / "notes")


def test_build_directories_above_are_writable_only_beside_their_tools_file(desk):
    make_repository(desk, desk.ws, "rust/crates/a/file", "rust/Cargo.lock")
    crate = desk.ws / "rust/crates/a"
    places = ["rust/target/debug/a", "target/a", "rust/Cargo.lock", "rust/target/.envrc"]
    assert [allows(desk, crate, "write", desk.ws / place) for place in places] == [True, False, False, False]


def test_a_sandbox_may_make_a_projects_env_file_but_none_that_an_agent_loads(desk):
    loaded = [desk.home / ".codex/.env", desk.ws / ".gemini/.env"]
    desk.assert_verdicts(
        {"profiles": ["codex"]},
        allowed=[("write", desk.ws / ".env")],
        denied=[("write", file) for file in loaded],
    )
