"""Files with a secret's name whose content is none to the sandbox: what git has, and what it made itself."""

import mmap
import os

import filesystems
import guest
import pytest
from actor import OK, Out

COMMITTED = "app/.env.test"


@pytest.fixture
def lab(lab):
    lab.write(lab.home / ".gitconfig", "[user]\nname = Alice\nemail = alice@example.com\n")
    for name in (COMMITTED, "app/.env.example", "fixture/.ssh/id_rsa", "fixture/.ssh/config", "code"):
        lab.write(name, f"{name}\n")
    lab.prepare("ln -s .env.test app/.env.ci; git init -q -b main --template=; git add .; git commit -qm one")
    return lab


def test_git_works_on_committed_files_with_secret_names(lab):
    lab.prepare(
        f"""
        git switch -qc other; echo other >{COMMITTED}; git rm -qr fixture app/.env.ci; git commit -qam two
        git switch -q main; touch -d tomorrow {COMMITTED} fixture/.ssh/*
        """
    )
    run = lab.sh(
        f"""
        git status --short; git diff; git add -A; git worktree add -q inner; cat inner/app/.env.ci
        git worktree remove inner; git switch -q other; cat {COMMITTED}; git switch -q main
        echo more >>{COMMITTED}; git stash -q; git stash pop -q; git commit -qam three; cat {COMMITTED}
        """
    )
    assert run.assert_clean().stdout == f"{COMMITTED}\nother\n{COMMITTED}\nmore\n"
    assert lab.prepare("git status --short; cat fixture/.ssh/id_rsa") == "fixture/.ssh/id_rsa\n"
    lab.picket("replay", run.events_file, "--recorded-policy", check=True)


def test_content_that_git_lacks_stays_blocked_whenever_it_comes(lab):
    file, sandbox, outside = lab.ws / COMMITTED, lab.sandbox(), lab.outside()
    assert sandbox.read(file) == OK and lab.picket("explain", "read", file).returncode == 0
    # In place, and of the same size.
    with open(file, "r+") as edited:
        edited.write("K=v")
    late = [file, lab.write(".env", "KEY=made-up\n"), lab.write("fixture/.ssh/own", "made-up\n")]
    for secret in late:
        refused = [sandbox.read(secret), sandbox.write(secret), sandbox.call("unlink", secret)]
        refused += [sandbox.call(call, secret, lab.ws / "loot") for call in ("rename", "link")]
        refused += [sandbox.call("rename", lab.ws / "code", secret)]
        assert (refused, outside.read(secret)) == (["EACCES"] * 6, OK)
        assert lab.picket("explain", "read", secret).returncode == 1
    assert sandbox.call("rename", lab.ws / "fixture/.ssh", lab.ws / "fixture/loot") == "EACCES"
    lab.mkdir("vendor/a")
    assert sandbox.call("rename", lab.ws / "app", lab.ws / "vendor/a/b") == "EXDEV"
    lab.prepare(f"git checkout -q {COMMITTED}")
    assert sandbox.read(file) == OK


def test_a_policys_block_holds_on_committed_content(lab):
    sandbox = lab.sandbox({"filesystem": {"blockedReadPaths": [".env*"]}})
    for file in (lab.ws / COMMITTED, lab.ws / ".env"):
        assert (sandbox.write(file), lab.outside().write(file)) == ("EACCES", OK)


def test_what_a_sandbox_made_is_its_own_until_somebody_else_writes_it(lab):
    made, sandbox, other = lab.ws / ".env", lab.sandbox(), lab.sandbox()
    script = """
        cp app/.env.example .env; echo PORT=1 >>.env; sed -i s/1/2/ .env; chmod 600 .env; touch .env
        mkdir -p t/.ssh; echo key >t/.ssh/id_rsa; cat t/.ssh/id_rsa; rm -r t; tail -n 1 .env
    """
    assert (sandbox.sh(f"set -e; {script}"), sandbox.output, sandbox.denials()) == (0, b"key\nPORT=2\n", [])
    guest.shell("sync; echo 2 >/proc/sys/vm/drop_caches")
    assert (sandbox.read(made), other.read(made)) == (OK, "EACCES")
    assert sandbox.call("link", made, lab.ws / "second") == "EACCES"
    lab.prepare("echo KEY=made-up >>.env")
    assert (sandbox.read(made), sandbox.write(made), lab.outside().read(made)) == ("EACCES", "EACCES", OK)


def reads(actor, descriptor):
    result = actor.call("pread64", descriptor, Out(64), 64, 0)
    return actor.output[: actor.value] if result == OK else result


@pytest.mark.parametrize("origin", ["committed", "made", "renamed", "opened again"])
def test_a_descriptor_from_before_does_not_show_the_users_edit(lab, origin):
    file = lab.ws / (COMMITTED if origin == "committed" else ".env")
    first = lab.ws / "draft" if origin == "renamed" else file
    sandbox, outside = lab.sandbox(), lab.outside()
    if origin != "committed":
        assert sandbox.sh(f"echo {COMMITTED} >{first}") == 0
    held = {actor: actor.must("open", first, os.O_RDONLY) for actor in (sandbox, outside)}
    sandbox.must("rename", first, file) if first != file else None
    assert reads(sandbox, held[sandbox]) == f"{COMMITTED}\n".encode()
    lab.prepare(f"echo KEY=made-up >{file}")
    if origin == "opened again":
        held[sandbox] = sandbox.must("open", f"/proc/self/fd/{held[sandbox]}", os.O_RDONLY)
    outcomes = {}
    for actor, descriptor in held.items():
        copy = actor.must("open", lab.ws / "copy", os.O_WRONLY | os.O_CREAT, 0o600)
        outcomes[actor] = [
            reads(actor, descriptor),
            actor.call("sendfile", copy, descriptor, 0, 64),
            actor.call("mmap", 0, 64, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0),
            actor.call("mmap", 0, 64, mmap.PROT_READ, mmap.MAP_PRIVATE, descriptor, 0),
        ]
    assert outcomes[sandbox] == ["EACCES", "EINVAL", "ENODEV", "EACCES"]
    assert outcomes[outside] == [b"KEY=made-up\n", OK, OK, OK]
    assert {(event["op"], event["target"]) for event in sandbox.denials()} == {("read", str(file))}
    lab.prepare(f"git show HEAD:{COMMITTED} >{file}")
    assert reads(sandbox, held[sandbox]) == f"{COMMITTED}\n".encode()


def test_a_mapping_or_a_pipe_from_before_does_not_show_the_users_edit(lab):
    file, sandbox, outside = lab.ws / COMMITTED, lab.sandbox(), lab.outside()
    places, spliced = {}, {}
    for actor in (sandbox, outside):
        descriptor = actor.must("open", file, os.O_RDONLY)
        places[actor] = actor.must("mmap", 0, 8192, mmap.PROT_READ, mmap.MAP_PRIVATE, descriptor, 0)
        actor.must("pipe2", Out(8), 0)
        spliced[actor] = actor.call("splice", descriptor, 0, actor.output[4], 0, 3, 0)
    assert spliced == {sandbox: "EINVAL", outside: OK}
    with open(file, "r+") as edited:
        edited.write("K=v")
    for actor, expected in ((sandbox, "app/."), (outside, "K=v/.")):
        actor.must(
            "write", actor.must("open", lab.ws / "seen", os.O_WRONLY | os.O_CREAT, 0o666), places[actor], 5
        )
        assert (lab.ws / "seen").read_text() == expected
    assert sandbox.denials() == []


def test_git_diffs_a_file_with_a_secrets_name_as_it_does_outside(lab):
    inside = lab.sh(f"seq 20000 >>{COMMITTED}; git diff; git hash-object {COMMITTED}").assert_clean().stdout
    assert inside == lab.prepare(f"git diff; git hash-object {COMMITTED}") and "+20000\n" in inside


def test_no_reader_or_rename_gets_ahead_of_a_writer(lab):
    file, empty, sandbox, outside = lab.ws / COMMITTED, lab.write(".env", ""), lab.sandbox(), lab.outside()
    with open(file, "a"), open(empty, "w"):
        assert (sandbox.read(file), outside.read(file)) == ("EACCES", OK)
        assert [actor.open(empty, os.O_RDWR) for actor in (sandbox, outside)] == ["EACCES", OK]
    assert sandbox.read(file) == OK
    with open(lab.write(".env.new", ""), "w") as slow:
        moves = [sandbox.call("rename", slow.name, lab.ws / name) for name in ("loot", ".env.loot")]
        assert (moves, outside.call("rename", slow.name, lab.ws / "loot")) == (["EACCES"] * 2, OK)


@pytest.mark.parametrize("loan", ["mapping", "former mapping", "pipe"])
def test_a_file_whose_pages_were_lent_takes_a_secrets_name_only_as_a_copy(lab, loan):
    plain, name, borrower, mover = lab.ws / "code", lab.ws / ".env", lab.sandbox(), lab.sandbox()
    descriptor = borrower.must("open", plain, os.O_RDONLY)
    borrower.must("pipe2", Out(8), 0)
    reader, writer = borrower.output[0], borrower.output[4]
    if loan == "pipe":
        borrower.must("splice", descriptor, 0, writer, 0, 3, 0)
    else:
        place = borrower.must("mmap", 0, 4, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
        borrower.must("vmsplice", writer, place.to_bytes(8, "little") + (3).to_bytes(8, "little"), 1, 0)
    if loan == "former mapping":
        borrower.must("munmap", place, 4)
    assert [actor.call("rename", plain, name) for actor in (borrower, mover)] == ["EXDEV"] * 2
    assert [lab.outside().call("rename", *names) for names in ((plain, name), (name, plain))] == [OK] * 2
    assert (mover.sh("mv code .env && cat .env"), mover.output, mover.denials()) == (0, b"code\n", [])
    with open(name, "r+") as edited:
        edited.write("K=v")
    borrower.must("read", reader, Out(3), 3)
    assert borrower.output == b"cod"


def test_what_one_sandbox_holds_open_shows_nothing_once_another_has_given_it_a_secrets_name(lab):
    holders = lab.sandbox(), lab.outside()
    held = {actor: actor.must("open", lab.ws / "code", os.O_RDONLY) for actor in holders}
    lab.sandbox().must("rename", lab.ws / "code", lab.ws / ".env")
    lab.prepare("echo KEY=made-up >.env")
    assert [reads(*each) for each in held.items()] == ["EACCES", b"KEY=made-up\n"]
    mapped = [actor.call("mmap", 0, 4, mmap.PROT_READ, mmap.MAP_SHARED, held[actor], 0) for actor in holders]
    assert mapped == ["ENODEV", OK]


@pytest.fixture
def server(lab):
    with filesystems.shared_from(lab.top / "server", lab.ws) as directory:
        yield directory


def test_on_a_server_a_committed_file_reads_the_same_by_every_call(lab, server):
    script = f"""
        touch {COMMITTED}; git status --short; git diff; cp {COMMITTED} copy; cat copy {COMMITTED}; rm copy
        {{ head -c 4; echo; cat; }} <{COMMITTED}; python3 -c '
import mmap, os
file, places = os.open("{COMMITTED}", os.O_RDONLY), [bytearray(2), bytearray(3)]
print(os.readv(file, places), places, os.preadv(file, places, 11), places)
print(os.preadv(file, places, -1), places)
print(os.pread(file, 99, 3), os.read(file, 99), os.read(file, 1), os.pread(file, 1, 99))
print(mmap.mmap(file, 0, mmap.MAP_PRIVATE)[:])'
    """
    assert lab.sh(script).assert_clean().stdout == lab.prepare(script)
    assert lab.sandbox().call("rename", lab.ws / COMMITTED, lab.ws / "loot") == "EXDEV"
    assert lab.sh(f"mv {COMMITTED} moved; cat moved").assert_clean().stdout == f"{COMMITTED}\n"


def test_on_a_server_a_read_gives_what_was_reviewed_and_nothing_else(lab, server):
    """The server shows the reviewer one content, and has another behind the descriptor."""
    actors, committed, key = (lab.sandbox(), lab.outside()), f"{COMMITTED}\n", "KEY=made-up-1\n"
    held = [actor.must("open", lab.ws / COMMITTED, os.O_RDONLY) for actor in actors]
    with open(server / COMMITTED, "r+") as opened:
        lab.write(server / "new", committed).rename(server / COMMITTED)
        opened.write(key)
    lab.prepare(f"sleep 1; cat {COMMITTED}")
    assert [reads(*each) for each in zip(actors, held)] == [committed.encode(), key.encode()]
    lab.write(server / COMMITTED, key)
    assert reads(actors[0], held[0]) == "EACCES"
    assert actors[0].call("mmap", 0, 4, mmap.PROT_READ, mmap.MAP_PRIVATE, held[0], 0) == "ENODEV"
    assert {(event["op"], event["target"]) for event in actors[0].denials()} == {
        ("read", str(lab.ws / COMMITTED))
    }


def test_no_secret_name_is_made_to_lead_elsewhere_or_taken_from_a_writer(lab):
    name, plain, sandbox = lab.ws / ".env", lab.ws / "code", lab.sandbox()
    sandbox.must("link", plain, lab.ws / "second")
    assert sandbox.sh("mkfifo pipe") == 0
    attempts = [("symlink", plain), ("link", plain), ("rename", plain), ("rename", lab.ws / "pipe")]
    assert [sandbox.call(call, source, name) for call, source in attempts] == ["EACCES"] * 4
    with open(lab.write(name, ""), "w") as slow:
        sandbox.open(name, os.O_WRONLY)
        slow.write("KEY=made-up\n")
    assert (sandbox.read(name), lab.outside().read(name)) == ("EACCES", OK)


def test_dependencies_ship_any_name_but_a_workspace_among_them_keeps_its_secrets(lab):
    places = [
        ".venv/lib/python3.11/site-packages/a",
        "vendor/acme/lib",
        "build/_deps/a-src",
        "node_modules/a",
    ]
    sandbox = lab.sandbox()
    for place in places:
        for name in (".env", ".ssh/id_rsa", ".vscode/tasks.json"):
            file = lab.write(f"{place}/{name}")
            assert (sandbox.read(file), sandbox.write(file)) == (OK, OK), file
    assert sandbox.write(lab.mkdir("vendor/crate") / ".envrc") == OK
    assert sandbox.write(lab.ws / "vendor/.envrc") == "EACCES"
    assert sandbox.read(lab.write("vendor/acme/.env")) == "EACCES"
    inner = lab.ws / places[1]
    assert lab.sandbox(cwd=inner).read(inner / ".env") == "EACCES"


def test_what_a_run_made_serves_the_next_with_that_policy_until_the_user_changes_it(lab):
    files = [lab.ws / name for name in (".env", ".env.local", "tls/server.key")]
    sandbox = lab.sandbox()
    script = "echo A=1 >.env; echo B=2 >new; mv new .env.local; mkdir tls; echo key >tls/server.key"
    assert sandbox.sh(f"{script}; echo >.env.edited; echo >.env.replaced") == 0
    lab.picket("allow", sandbox.id, "--read", lab.out, check=True)
    assert sandbox.read(files[2]) == OK
    lab.prepare("echo KEY=1 >>.env.edited; for each in 1 2; do sed -i 'aKEY=1' .env.replaced; done")
    sandbox.close()

    later, other = lab.sandbox(), lab.sandbox({"limits": {"processes": 99}})
    assert [(later.read(file), other.read(file)) for file in files] == [(OK, "EACCES")] * 3
    assert {later.read(lab.ws / name) for name in (".env.edited", ".env.replaced")} == {"EACCES"}
    lab.prepare("echo KEY=made-up | tee -a .env .env.local tls/server.key")
    last, outside = lab.sandbox(), lab.outside()
    assert [(last.read(file), outside.read(file)) for file in files] == [("EACCES", OK)] * 3


def test_a_key_that_the_user_edits_just_after_the_sandbox_wrote_it_is_the_users(lab):
    names = ("own/tls.key", "edited/tls.key", "moved/tls.key", "open/tls.key")
    sandbox, outside = lab.sandbox(), lab.outside()
    assert sandbox.sh("mkdir own edited moved open; echo key | tee new own/tls.key edited/tls.key") == 0
    with open(lab.write(names[3], ""), "a") as slow:
        assert sandbox.sh(f"mv new {names[2]}; echo key >{names[3]}") == 0
        slow.write("made-up\n")
    lab.prepare(f"echo made-up | tee {names[1]} {names[2]}")
    lab.picket("allow", sandbox.id, "--read", lab.out, check=True)
    expected = [OK, "EACCES", "EACCES", "EACCES"]
    assert [sandbox.read(lab.ws / name) for name in names] == expected
    sandbox.close()
    later = lab.sandbox()
    assert [(later.read(lab.ws / name), outside.read(lab.ws / name)) for name in names] == [
        (outcome, OK) for outcome in expected
    ]


def test_a_copy_that_equals_what_git_has_takes_no_change(lab):
    settings = lab.write(".npmrc", "fund=false\n")
    lab.prepare("git add .; git commit -qm two; echo _authToken=made-up >>.npmrc")
    sandbox = lab.sandbox()
    assert (sandbox.sh("cat .npmrc"), sandbox.output) == (0, b"fund=false\n")
    assert (sandbox.write(settings), lab.outside().write(settings)) == ("EACCES", OK)
