"""A checkpoint follows git's ignore rules, trusts nothing else of git's, and leaves repositories whole."""


import pytest
from workbench import HISTORY, REPOSITORY, Workbench, tree


@pytest.fixture
def desk(tmp_path):
    return Workbench(tmp_path.resolve())


def test_the_bytes_are_the_files_own_whatever_git_believes(desk):
    desk.sh(
        REPOSITORY
        + r"""
        printf 'crlf text eol=crlf\nident ident\nrot filter=rot\n' >.gitattributes
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
        printf 'a\r\n' >crlf; echo '$Id$' >ident; echo plain >rot; git add . 2>/dev/null; git commit -qm more
        rm ident; git checkout -q ident
        git update-index --assume-unchanged src/a; git update-index --skip-worktree src/b
        echo ONE >src/a; echo TWO >src/b
        """
    )
    assert desk.sh("git status --porcelain") == ""
    before = tree(desk.ws)
    desk.agent("find . -mindepth 1 -delete")
    desk.undo()
    assert tree(desk.ws) == before


def test_nothing_of_the_repository_is_run_and_git_status_alone_is_no_change(desk):
    desk.sh(REPOSITORY + "touch -d yesterday src/a")
    index = (desk.ws / ".git/index").read_bytes()
    assert desk.agent("git status") is None
    assert (desk.ws / ".git/index").read_bytes() != index and desk.json("changes") == []
    desk.sh(f"git config core.fsmonitor 'touch {desk.out}/ran'")
    desk.agent("rm src/a")
    desk.undo()
    assert list(desk.out.iterdir()) == []
    desk.sh("git status")
    assert list(desk.out.iterdir()) != []


RULES = r"""
    printf '%s\n' '#comment' '\#hash' '*.o' '!keep.o' '/top' 'build/' 'doc/**/gen' '**/deep/x' 'all/**' \
        '!all/but' 'sp\ ' 'trail  ' 'q?[a-c]' 'sub/*.tmp' '\!bang' 'forced*' >.gitignore
    mkdir -p .git/info ~/.config/git; echo excluded >.git/info/exclude; echo global >~/.config/git/ignore
    for name in '#comment' '#hash' a.o keep.o top build/a build/tracked doc/gen doc/a/b/gen doc/genx \
        deep/x all/a/b all/but 'sp ' sp trail q1a q1d a.tmp in/a.tmp '!bang' forced forced2 excluded global \
        local b.o crlf; do
        for top in . sub; do mkdir -p "$(dirname "$top/$name")"; echo text >"$top/$name"; done
    done
    printf '\357\273\277local\n!b.o\ncrlf\r\n' >sub/.gitignore; mkdir other; echo text >other/build
    git add -f forced build/tracked sub/top
"""


@pytest.mark.parametrize(
    "within, index", [(".", "--index-version 4"), (".", "--split-index"), ("sub", "--index-version 2")]
)
def test_exactly_what_git_does_not_ignore_is_kept(desk, within, index):
    desk.sh(REPOSITORY + RULES + f"git update-index {index}; git add -f a.o")
    top = desk.ws / within
    expected = set(desk.sh("git ls-files -z --cached --others --exclude-standard", cwd=top).split("\0")[:-1])
    desk.agent("find . -mindepth 1 -delete", cwd=top)
    assert "ignores were not kept" in desk.undo(cwd=top)
    found = desk.sh("find . -name .git -prune -o -type f -printf '%P\\0'", cwd=top).split("\0")[:-1]
    assert set(found) == expected and len(expected) > 10


def test_what_was_ignored_is_never_touched_whatever_the_run_did_to_the_rules(desk):
    desk.sh(
        REPOSITORY
        + "echo /cache/ >>.gitignore; mkdir cache; for n in cache/a a.log b.log c.log; do echo $n >$n; done"
    )
    script = (
        "echo hidden >.gitignore; echo >hidden; echo more >>a.log; mv b.log b; mv c.log src/a; mv src/b moved"
    )
    run = desk.agent(script + "; git add -f .; mkdir new; echo >new/made.log")
    assert not {"a.log", "cache", "cache/a"} & desk.changed(run).keys()
    said = desk.undo()
    assert desk.sh("cat a.log b src/a cache/a src/b") == "a.log\nmore\nb.log\nc.log\ncache/a\ntwo\n"
    assert not (desk.ws / "hidden").exists() and not (desk.ws / "moved").exists()
    assert "  b (moved here" in said and "  src/a (moved here" in said and "  new (it holds ignored" in said
    desk.undo("src/a")
    assert (desk.ws / "src/a").read_text() == "one\n"


def test_with_no_repository_of_its_own_nothing_is_ignored(desk):
    desk.sh("git init -q ..; echo '*' >../.gitignore; echo a >.gitignore; echo text >a")
    before = tree(desk.ws)
    desk.agent("rm a .gitignore; git init -q; echo b >b; git add b; git commit -qm b")
    desk.undo()
    assert tree(desk.ws) == before


def test_submodules_and_nested_repositories_have_their_own_rules(desk):
    desk.sh(REPOSITORY, cwd=desk.out)
    desk.sh(
        REPOSITORY
        + "git submodule -q add ../out module; git clone -q ../out nested; echo '*.txt' >>.gitignore"
    )
    desk.sh("echo text >module/a.txt; echo text >nested/a.txt")
    before = tree(desk.ws)
    desk.write("nested/a.log")
    desk.agent("find . -mindepth 1 -delete")
    desk.undo()
    assert tree(desk.ws) == before


def test_in_a_package_the_git_directory_is_undone_and_no_other_package(desk):
    desk.sh(REPOSITORY)
    history = desk.sh(HISTORY)
    desk.agent(
        "echo more >>a; git commit -qam second; echo theirs >../other; rm -rf ../.git/*", cwd=desk.ws / "src"
    )
    desk.undo(cwd=desk.ws / "src")
    assert desk.sh(HISTORY) == history and desk.sh("git status --porcelain") == "?? other\n"


@pytest.mark.parametrize(
    "ours, theirs, before, after",
    [
        ("ws", "linked", "git switch -qc new", ":"),
        ("linked", "ws", ":", ":"),
        ("linked", "ws", ":", "git gc -q"),
    ],
)
def test_a_commit_made_meanwhile_in_another_work_tree_stays(desk, ours, theirs, before, after):
    desk.sh(REPOSITORY + "git worktree add -q ../linked")
    ours, theirs = desk.top / ours, desk.top / theirs
    commit = "echo {0} >>src/a; git commit -qam {0}"
    desk.agent(f"{commit.format('agent')}; cd {theirs}; {before}; {commit.format('user')}; {after}", cwd=ours)
    assert "another work tree's" in desk.undo(cwd=ours)
    check = "git fsck --no-dangling; git status --porcelain; git log --format=%s"
    assert (desk.sh(check, cwd=ours), desk.sh(check, cwd=theirs)) == ("first\n", "user\nfirst\n")


def test_a_shared_git_directory_that_the_run_removed_comes_back_for_every_work_tree(desk):
    desk.sh(REPOSITORY + "git worktree add -q ../linked; git worktree add -q ../third")
    before = tree(desk.ws), tree(desk.top / "linked")
    desk.agent("rm -rf ../ws/.git .git src", cwd=desk.top / "linked")
    desk.undo(cwd=desk.top / "linked")
    assert (tree(desk.ws), tree(desk.top / "linked")) == before


def test_no_ref_is_left_without_its_objects(desk):
    desk.sh(REPOSITORY + "echo more >>src/a; git commit -qam second")
    desk.agent("git reset -q --hard HEAD~; echo other >>src/b; git commit -qam agent")
    desk.sh("git reflog expire --expire=now --all; git prune; git branch mine")
    desk.undo()
    assert desk.sh("git fsck --no-dangling; git log --format=%s; git log --format=%s mine").split() == (
        "second first agent first".split()
    )


def test_an_ignored_file_in_a_directorys_place_stays_until_it_is_named(desk):
    desk.sh(REPOSITORY + "echo only >a.log")
    desk.agent("rm -r src; mv a.log src")
    assert "src/a (a file that was moved here" in desk.undo("src/a") + desk.undo()
    assert (desk.ws / "src").read_text() == "only\n"
    desk.undo("src")
    assert desk.sh("cat src/*") == "one\ntwo\n"


def test_a_lock_that_git_held_at_the_start_is_not_put_back(desk):
    desk.sh(REPOSITORY + "touch .git/index.lock")
    desk.agent("rm -rf .git")
    desk.undo()
    assert desk.sh("git commit -q --allow-empty -m second; git log --format=%s") == "second\nfirst\n"
