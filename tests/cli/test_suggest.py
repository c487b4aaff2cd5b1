"""suggest, on recordings written here. The kernel tests give it real ones."""

import json
import os
import random

import pytest
from desk import SEARCH_PATH, record


def start(desk, policy=None, mode="audit", sandbox="k3f9x2m7q4", **context):
    context = {"workspace": desk.ws, "home": desk.home, "searchPath": SEARCH_PATH, "audits": True, **context}
    members = {"policy": policy or {}, "policyHash": repr(policy), "mode": mode, "context": context}
    return {"v": 1, "sandbox": sandbox, "type": "sandbox", "op": "start", **members}


def read(path, **fields):
    return record(**{"target": path, "verdict": "audit", **fields})


def change(op, path, **fields):
    return read(path, **{"op": op, "rule": "filesystem.allowedWritePaths", **fields})


def run(file, *argv, **fields):
    usual = {"type": "exec", "op": "exec", "class_": "COMMAND_DENIED", "rule": "commands.allowlist"}
    return read(os.path.realpath(file), argv=argv, **usual | fields)


def connect(target, **fields):
    return read(
        target,
        **{"type": "net", "op": "connect", "class_": "EGRESS_DENIED", "rule": "network.egress", **fields},
    )


def suggest(desk, *records, **setting):
    """The policy, and the targets that were left out."""
    result = desk.json("suggest", desk.log([start(desk, **setting), *records]))
    return result["policy"], [omission["target"] for omission in result["leftOut"]]


def test_several_files_become_their_directory_and_a_few_stay_themselves(desk):
    many = ["/data/sdk/a/1", "/data/sdk/b/2", "/data/sdk/c/d/3", "/data/sdk-old/1"]
    policy, left_out = suggest(desk, *map(read, [*many, *many, desk.home / "notes/a", desk.home / "notes/b"]))
    assert policy == {
        "filesystem": {"allowedReadPaths": ["/data/sdk", "/data/sdk-old/1", "~/notes/a", "~/notes/b"]}
    }
    assert left_out == []


def test_a_new_name_opens_its_directory_and_an_edit_only_its_file(desk):
    policy, _ = suggest(
        desk,
        change("mkdir", "/data/results/4711"),
        change("create", "/data/results/4711/log"),
        read("/data/results/earlier"),
        change("write", "/data/conf/settings"),
        change("rename", desk.ws / "built", to="/data/dist/built"),
        change("create", "/usr/local/bin/tool"),
        change("create", desk.top / "beside-the-workspace"),
    )
    assert list(policy["filesystem"]) == ["allowedWritePaths"]
    assert set(policy["filesystem"]["allowedWritePaths"]) == {
        "/data/conf/settings",
        "/data/dist",
        "/data/results",
        "/usr/local/bin/tool",
        f"{desk.top}/beside-the-workspace",
    }


def test_a_file_in_the_home_can_be_saved_by_rename_again(desk):
    state = desk.home / ".tool.json"
    policy, _ = suggest(desk, change("create", f"{state}.4711"), change("rename", f"{state}.4711", to=state))
    assert sorted(policy["filesystem"]["allowedWritePaths"]) == ["~/.tool.json", "~/.tool.json.*"]


@pytest.mark.parametrize("directory", ["HOME", "HOME/.config", "HOME/..", "/home/bob", "/home", "/root", "/"])
def test_a_whole_home_is_never_proposed(desk, directory):
    directory = os.path.normpath(directory.replace("HOME", str(desk.home)))
    files = [os.path.join(directory, f"file{number}.txt") for number in range(5)]
    for file in files * directory.startswith(str(desk.top)):
        desk.write(file)
    touching = [read(directory), change("chmod", directory), read(f"{directory}/x/.."), *map(read, files)]
    policy, left_out = suggest(desk, *touching, *(change("create", file) for file in files))
    assert directory in left_out
    desk.assert_verdicts(
        policy,
        allowed=[("write", file) for file in files if directory not in ("/", "/home")],
        denied=[("read", f"{directory}/other"), ("read", desk.home / "other")],
    )


SECRETS = [".ssh/id_rsa", ".aws/credentials", "app/.env"]
SECRETS += ["keys/deploy.pem", ".config/tool/token", ".bash_history", "x/secrets/db"]


@pytest.mark.parametrize("policy", [{}, {"baseline": False}], ids=json.dumps)
def test_a_secret_is_never_proposed(desk, policy):
    secrets = [str(desk.home / name) for name in SECRETS]
    assert suggest(desk, *map(read, secrets), policy=policy) == (policy, secrets)


def test_code_that_runs_later_is_never_proposed(desk):
    paths = [f"{desk.home}/.bashrc", "/data/repo/.git/hooks/pre-commit"]
    assert suggest(desk, *(change("create", path) for path in paths)) == ({}, paths)


def test_secrets_in_a_proposed_directory_are_blocked_and_lookalikes_are_not(desk):
    tool = desk.home / ".tool"
    plain = [
        desk.write(tool / name) for name in ("tokenizer.json", "cacert.pem", "node_modules/x/secret.json")
    ]
    touched, untouched = desk.write(tool / "deep/api.key"), desk.write(tool / ".credentials.json")
    policy, left_out = suggest(desk, *map(read, [*plain, touched]), change("create", "/data/out/new.key"))
    assert policy["filesystem"]["allowedReadPaths"] == ["~/.tool"] and left_out == [str(touched)]
    desk.assert_verdicts(
        policy,
        allowed=[*(("read", path) for path in plain), ("write", "/data/out/new.key")],
        denied=[("read", touched), ("read", untouched)],
    )


def test_the_recorded_policys_restrictions_stay_and_are_named(desk):
    recorded = {"filesystem": {"blockedReadPaths": ["*.private"]}, "commands": {"denylist": ["curl"]}}
    records = [
        read("/data/a.private", class_="BLOCKED_PATH", rule="filesystem.blockedReadPaths[0]"),
        run("/usr/bin/curl", "curl", "-V", rule="commands.denylist[0]"),
        read("/data/high", verdict="deny", rule="ceiling:filesystem.allowedReadPaths"),
        read(desk.home / ".curlrc", quiet=True),
    ]
    done = desk.picket("suggest", desk.log([start(desk, recorded), *records]))
    assert json.loads(done.stdout) == recorded
    assert done.stderr.replace("picket: left out: ", "").splitlines() == [
        "read /data/a.private: blocked by filesystem.blockedReadPaths[0]",
        "exec curl -V: denied by commands.denylist[0]",
        "read /data/high: the host's ceiling forbids it (ceiling:filesystem.allowedReadPaths)",
    ]


def test_commands_are_named_as_narrowly_as_will_match(desk):
    built = desk.write("build/my app", b"\x7fELF", mode=0o755)
    (desk.ws / "alias").symlink_to("/usr/bin/sort")
    policy, _ = suggest(
        desk,
        run("/usr/bin/git", "git", "-C", ".", "log", "-1"),
        run("/usr/bin/git", "git", "log"),
        run("/usr/bin/awk", "awk", "1"),
        run(built, "build/my app"),
        run("/usr/bin/sort", "./alias"),
        run("/tmp/go-build4711/x.test", "/tmp/go-build4711/x.test"),
        policy={"commands": {"allowlist": ["cat"]}},
        scratch=["/tmp"],
        kept=[desk.ws],
    )
    assert policy["commands"]["allowlist"] == [
        "cat",
        "git log",
        "awk",
        "'./build/my app'",
        "/usr/bin/sor[t]",
        "'/tmp/**'",
    ]
    commands = [("git", "log"), ("awk",), ("build/my app",), ("./alias",), ("/tmp/go-build1/x.test",)]
    desk.assert_verdicts(
        policy, allowed=[("exec", *argv) for argv in commands], denied=[("exec", "git", "push")]
    )


def test_destinations_keep_their_names_and_ports(desk):
    policy, left_out = suggest(
        desk,
        connect("registry.example", op="resolve", name="registry.example"),
        connect("192.0.2.1:443", name="registry.example"),
        connect("[2001:db8::1]:443", name="registry.example"),
        connect("192.0.2.9:5432"),
        connect("127.0.0.1:6379", name="db.example"),
        connect("unix:/run/db/db.sock"),
        connect("looked-up.example", op="resolve", name="looked-up.example"),
        connect("192.0.2.7:8080", op="listen", rule="network.listen"),
        connect("0.0.0.0:41234", op="listen", rule="network.listen"),
        connect("unix:/run/docker.sock"),
        connect("169.254.0.1:80"),
    )
    allowed = [
        "registry.example:443",
        "192.0.2.9:5432",
        "127.0.0.1:6379",
        "unix:/run/db/db.sock",
        "looked-up.example",
    ]
    assert policy == {"network": {"allow": allowed, "listen": ["192.0.2.7:8080"]}}
    assert left_out == ["0.0.0.0:41234", "unix:/run/docker.sock", "169.254.0.1:80"]


def test_a_name_at_a_private_address_gets_both_entries(desk):
    policy, _ = suggest(desk, connect("10.0.0.5:443", name="git.corp.example"))
    assert policy == {"network": {"allow": ["git.corp.example:443"], "allowPrivate": ["git.corp.example"]}}


def test_grants_and_the_agents_profile_become_part_of_the_policy(desk):
    granted = {"verdict": "allow", "class_": None}
    policy, _ = suggest(
        desk,
        read("/data/x/granted", rule="grant:filesystem.allowedReadPaths[0]", **granted),
        run("/usr/bin/cat", "cat", rule="grant:commands.allowlist[0]", **granted),
        run("/usr/bin/sh", "sh", rule="commands.launchers", **granted),
        policy={"commands": {"allowlist": []}},
        agents=["node"],
    )
    assert policy == {
        "commands": {"allowlist": ["cat"]},
        "profiles": ["node"],
        "filesystem": {"allowedReadPaths": ["/data/x/granted"]},
    }


@pytest.mark.parametrize("seed", range(5))
def test_whatever_was_recorded_passes_under_the_result(desk, seed):
    choose = random.Random(seed)
    names = [
        "a",
        "a b",
        "a-b",
        "ends ",
        "*",
        "**",
        "[x]",
        "{a,b}",
        "${X}",
        "!",
        "~",
        "b\\c",
        'q"',
        "é",
        "l\nf",
    ]
    roots = ["/data/set", str(desk.home), str(desk.out)]
    questions = [
        (
            choose.choice(["read", "write"]),
            "/".join([choose.choice(roots), *choose.choices(names, k=choose.randint(1, 4))]),
        )
        for _ in range(30)
    ]
    log = desk.log(
        [start(desk), *(change(op, path) if op == "write" else read(path) for op, path in questions)]
    )
    done = desk.picket("suggest", log)
    assert done.stderr == ""
    desk.assert_verdicts(
        done.stdout, allowed=questions, denied=[("read", desk.home / "other"), ("read", "/data/x")]
    )


def test_a_name_that_is_not_utf8_is_never_widened_into_an_allowance(desk):
    policy, left_out = suggest(desk, read(f"{desk.home}/\\xff"))
    assert policy == {} and f"{desk.home}/\\xff" in left_out
    policy, _ = suggest(desk, *(read(f"/data/set/\\xff{name}") for name in ("a", "b", "c", ".key")))
    assert policy == {
        "filesystem": {"allowedReadPaths": ["/data/set"], "blockedReadPaths": ["/data/set/*.key"]}
    }


def test_an_incomplete_recording_is_said_to_be(desk):
    loss = {"v": 1, "type": "loss", "count": 9}
    stderr = desk.picket(
        "suggest", desk.log([start(desk, mode="enforce"), read("/data/x/a", verdict="deny"), loss])
    ).stderr
    assert "9 records were lost" in stderr and "record it with --audit" in stderr
    done = desk.picket("suggest", desk.log([read(desk.home / "a")]))
    assert "no start record" in done.stderr and json.loads(done.stdout) == {
        "filesystem": {"allowedReadPaths": ["~/a"]}
    }


def test_runs_are_merged_only_if_they_had_one_policy(desk):
    first = desk.log([start(desk), read("/data/x/a")])
    second = desk.log([start(desk, sandbox="second"), read("/data/y/b", sandbox="second")])
    other = desk.log([start(desk, {"baseline": True}, sandbox="other")])
    assert desk.json("suggest", first, second)["policy"]["filesystem"]["allowedReadPaths"] == [
        "/data/x/a",
        "/data/y/b",
    ]
    assert "choose one with --sandbox" in desk.picket("suggest", first, other, status=2).stderr
    assert desk.json("suggest", "--sandbox", "other", first, other)["policy"] == {"baseline": True}


def test_bad_input_gives_no_policy(desk):
    for words, cause in (
        ([], "name a recording"),
        ([desk.log([])], "nothing was recorded"),
        ([desk.policy({"baseline": True})], "holds no picket record"),
        ([desk.log([start(desk, {"nonsense": 1})])], "the recorded policy"),
        ([desk.log([start(desk, workspace=7)])], "workspace"),
        ([desk.log(connect(f"192.0.2.1:{port}") for port in range(1, 10002))], "limit of 10000 rules"),
    ):
        done = desk.picket("suggest", *words, status=2)
        assert cause in done.stderr and done.stdout == ""


def test_a_job_that_stopped_at_its_first_package_gets_the_store(desk):
    jar = desk.home / ".ivy2/cache/org.a/a/jars/a-1.0.jar"
    assert suggest(desk, read(jar))[0]["filesystem"] == {
        "allowedReadPaths": [f"~/{jar.relative_to(desk.home)}"]
    }
    assert suggest(desk, read(jar, verdict="deny"))[0]["filesystem"] == {
        "allowedReadPaths": ["~/.ivy2/cache"]
    }


def test_a_folder_of_projects_is_never_proposed(desk):
    clients = desk.home / "clients"
    other = desk.write(clients / "other/package.json")
    files = [desk.write(clients / f"settings-{letter}.json") for letter in "abc"]
    policy, left_out = suggest(desk, read(clients), *map(read, files), change("create", clients / "report"))
    assert left_out == [str(clients)]
    desk.assert_verdicts(policy, allowed=[("read", file) for file in files], denied=[("read", other)])


def test_a_temporary_name_is_never_proposed_as_it_stands(desk):
    names = ["/_tmp_252_9f86d081884c7d65", desk.home / "_tmp_252_9f86d081884c7d65"]
    policy, left_out = suggest(desk, *(change("create", name) for name in names))
    assert (policy, left_out) == ({"filesystem": {"allowedWritePaths": ["~/_tmp_*"]}}, names[:1])
