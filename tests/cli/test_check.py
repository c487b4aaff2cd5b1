"""check: errors, warnings and the effective rules."""

import json
import random
import string

import pytest
from desk import TOP


@pytest.mark.parametrize(
    "text, line, cause",
    [
        ("", 1, "the file is empty"),
        ("[]", 1, "a policy is a JSON object"),
        ('{\n"filesystem": {\n"blockedReadPath": []}}', 3, 'did you mean "blockedReadPaths"?'),
        ('{\n"allowlist": []}', 2, 'inside "commands"'),
        ('{"network": {},\n"network": {}}', 2, "duplicate key"),
        ('{"commands": {\n"allowlist": "git"}}', 2, "must be a list of strings"),
        ('{"network": {"allow": [\n"a.example",\n"https://b.example"]}}', 3, "not a URL"),
        ('{"baseline": true\n"profiles": []}', 2, "missing comma"),
        ('{"faults": [\n\n{"path": "a", "errno": "EIO"}]}', 3, '"rate" and "first"'),
        ('{"profiles": [\n"nod"]}', 2, "no such profile"),
    ],
)
def test_a_bad_policy_gets_file_line_and_cause(desk, text, line, cause):
    path = desk.policy(text)
    done = desk.picket("check", path, status=2)
    assert done.stdout == "" and done.stderr.startswith(f"picket: {path}:{line}: ") and cause in done.stderr
    result = desk.json("check", path, status=2)
    assert (result["valid"], result["file"], result["error"]["line"]) == (False, str(path), line)
    assert done.stderr == f"picket: {path}:{line}: {result['error']['cause']}\n"


def test_a_file_that_cannot_be_read_is_named(desk):
    assert "absent.json: cannot open: No such file" in desk.picket("check", "absent.json", status=2).stderr
    assert "Is a directory" in desk.picket("check", ".", status=2).stderr
    assert "limit of 1048576 bytes" in desk.picket("check", "/dev/zero", status=2).stderr
    assert "name the policy" in desk.picket("check", status=2).stderr


def test_sound_policies_get_no_warning(desk):
    desk.write(desk.out / "data/file")
    careful = {
        "filesystem": {
            "allowedReadPaths": [desk.out / "data", "~/docs/**/*.md"],
            "allowedWritePaths": [desk.out / "not-made-yet"],
            "blockedReadPaths": ["/home", "/root", "/srv/private", "*.pem", "!ca.pem", "./notes"],
            "blockedWritePaths": [".github/workflows"],
        },
        "commands": {"allowlist": ["git status", "cat", "./build/**"], "denylist": ["not-installed"]},
        "actions": {"push": "requires-approval", "git merge": "deny"},
        "network": {
            "allow": ["git.example.com", "10.0.0.0/8"],
            "deny": ["git.example.com:22", "10.0.0.0/24"],
        },
    }
    for policy in ({}, careful, TOP / "policy/examples/ci-bot.json"):
        done = desk.picket("check", "--strict", desk.policy(policy))
        assert done.stderr == "" and done.stdout.endswith(", 0 warnings\n")


def files(**lists):
    names = {"read": "allowedReadPaths", "write": "allowedWritePaths", "hidden": "blockedReadPaths"}
    return {"filesystem": {names[name]: entries for name, entries in lists.items()}}


@pytest.mark.parametrize(
    "policy, code, words",
    [
        (files(hidden=["/.env"]), "root-path", 'write "**/.env"'),
        (files(hidden=["/*.pem"]), "root-path", 'write "**/*.pem"'),
        (files(hidden=["/conf/private"]), "root-path", 'write "./conf/private"'),
        (files(read=["../shraed"]), "missing-path", "there is nothing at"),
        (files(read=["~/.ssh"]), "opens-secret", "blocked by default"),
        (files(write=["~/.bashrc"]), "opens-secret", "blocked by default"),
        (files(read=["~"]), "too-broad", "read your whole home"),
        (files(write=["/usr/local"]), "too-broad", "programs or settings"),
        (files(read=["~"]) | {"workspace": {"readOnlyOutsideRoot": False}}, "too-broad", "change your whole"),
        (files(read=["link"]), "overruled", "through a symlink"),
        (
            files(read=["../out/*.pem"], hidden=["*.pem"]),
            "overruled",
            "blocked by filesystem.blockedReadPaths[0]",
        ),
        (files(read=["../out"], hidden=["../out"]), "overruled", "does not block"),
        (files(hidden=["!.env"]), "overruled", "is still blocked by baseline:"),
        (files(hidden=["!ca.pem", "*.pem"]), "overruled", "earlier entries"),
        (files(hidden=["a", "b", "a"]), "repeated", "already"),
        ({"workspace": {"root": "/no/such/place"}}, "workspace", "No such file"),
        ({"baseline": False}, "no-system", "/bin/sh"),
        ({"commands": {"allowlist": ["gti"]}}, "missing-program", "no gti on PATH"),
        ({"commands": {"allowlist": ["planted"]}}, "overruled", "where the sandbox can write"),
        ({"commands": {"allowlist": ["git log"], "denylist": ["git"]}}, "overruled", "commands.denylist[0]"),
        ({"commands": {"allowlist": ["git", "git status"]}}, "no-limit", "with any arguments"),
        ({"commands": {"allowlist": ["git *", "git status"]}}, "no-limit", "with any arguments"),
        ({"commands": {"allowlist": ["git * main"]}}, "no-limit", "any subcommand"),
        ({"commands": {"denylist": ["git stash drop:*"]}}, "agent-notation", "has the colon"),
        ({"commands": {"denylist": ["Git. push"]}}, "missing-program", "does not deny git"),
        ({"commands": {"denylist": ["\uff43url"]}}, "missing-program", "not ASCII"),
        ({"actions": {"rebase": "deny"}}, "missing-program", '"git rebase"'),
        ({"actions": {"push": "requires-approval"}}, "push-without-egress", "network.allow"),
        ({"commands": {"allowlist": ["git push"]}}, "push-without-egress", "network.allow"),
        (
            {"network": {"allow": ["a.example.com"], "deny": ["*.example.com"]}},
            "overruled",
            "network.deny[0]",
        ),
        ({"network": {"egress": "allow", "allow": ["example.com"]}}, "no-limit", "every host"),
        ({"network": {"allow": ["unix:/run/docker.sock"]}}, "too-broad", "runs outside"),
        ({"network": {"egress": "allow"}, "identity": {"tokenScope": "inherit"}}, "too-broad", "passEnv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_likely_mistake_gets_one_warning(desk, policy, code, words):
    for path in ("conf/private/a", desk.home / ".ssh/key", "bin/planted"):
        desk.write(path, mode=0o755)
    (desk.ws / "link").symlink_to(desk.out)
    result = desk.json("check", desk.policy(policy), env={"PATH": f"{desk.ws}/bin:{desk.env['PATH']}"})
    assert result["valid"] and [warning["code"] for warning in result["warnings"]] == [code]
    assert words in result["warnings"][0]["message"]


def test_warnings_come_in_the_order_of_the_file_and_fail_only_with_strict(desk):
    path = desk.policy('{"actions": {"push": "allow"},\n\n"filesystem": {"blockedReadPaths": ["/.env"]}}')
    done = desk.picket("check", path)
    first, second = done.stderr.splitlines()
    assert first.startswith(f"picket: {path}:1: warning: actions.push ")
    assert second.startswith(f'picket: {path}:3: warning: filesystem.blockedReadPaths[0] "/.env": ')
    assert done.stdout == f"{path}: valid, 2 rules, 2 warnings\n"
    desk.picket("check", "--strict", path, status=1)


def test_the_reference_policy_is_valid_and_its_known_gaps_are_named(desk):
    result = desk.json("check", "--workspace", ".", TOP / "policy/examples/reference.json")
    warned = {(warning["code"], warning["entry"]) for warning in result["warnings"]}
    assert {("root-path", "/.env"), ("root-path", "/.ssh"), ("push-without-egress", "push")} <= warned


@pytest.mark.parametrize("form, count", [("{}.key", 10_000), ("*.{}", 6_000)])
def test_the_baseline_leaves_room_for_thousands_of_rules_on_names(desk, form, count):
    draw = random.Random(1).choices
    names = [form.format("".join(draw(string.ascii_lowercase[:16], k=3)) + f"ab{n}") for n in range(count)]
    policy = desk.policy({"filesystem": {"blockedReadPaths": names}})
    answer = desk.picket("explain", "--policy", policy, "read", names[-1].replace("*", "a"), status=1)
    assert f"blockedReadPaths[{count - 1}]" in answer.stdout


def test_effective_gives_each_rule_its_source(desk):
    path = desk.policy(
        '{"filesystem": {"blockedReadPaths": [\n"*.pem"]},\n"actions": {"push": "deny"},\n'
        '"identity": {"durationMinutes": 5,\n"passEnv": ["A_TOKEN"]}, "profiles": ["node"]}'
    )
    effective = desk.json("check", "--effective", path)["effective"]
    assert effective["workspace"] == str(desk.ws) and {"baseline", "node"} <= set(effective["profiles"])
    own = [rule for rule in effective["rules"] if rule.get("file") == str(path)]
    assert [(rule["line"], rule["rule"], rule["entry"], rule.get("value")) for rule in own] == [
        (2, "filesystem.blockedReadPaths[0]", "*.pem", None),
        (3, "actions.push", "push", "deny"),
        (5, "identity.passEnv[0]", "A_TOKEN", None),
        (4, "identity.durationMinutes", "5", None),
    ]
    assert {"rule": "network.egress", "entry": "deny-by-default"} in effective["rules"]

    baseline = (TOP / "policy/secret-files.json").read_text().split("\n")
    built_in = [rule for rule in effective["rules"] if rule.get("file") == "(built-in) secret-files.json"]
    assert "~/.aws" in [rule["entry"] for rule in built_in]
    assert all(json.dumps(rule["entry"]) in baseline[rule["line"] - 1] for rule in built_in)

    rows = [row.split() for row in desk.picket("check", "--effective", path).stdout.splitlines()]
    assert [f"{path}:2", "filesystem.blockedReadPaths[0]", "*.pem"] in rows


def test_effective_with_no_file_shows_the_defaults(desk):
    rules = desk.json("check", "--effective", "--workspace", desk.out)["effective"]["rules"]
    assert {"rule": "workspace.root", "entry": str(desk.out)} in rules
