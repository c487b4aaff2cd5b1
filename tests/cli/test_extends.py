"""`extends`: what a policy gains from another, and that neither loses a block by it."""

import json

import pytest


def family(desk, base, child):
    desk.write(desk.top / "team/base.json", json.dumps(base, default=str, indent=1))
    return desk.policy({"extends": "team/base.json", **child})


def files(**lists):
    return {"filesystem": lists}


def settings(desk, policy):
    return {rule["rule"]: rule for rule in desk.json("check", "--effective", policy)["effective"]["rules"]}


def test_lists_add_up_and_each_rule_names_its_file(desk):
    base = files(blockedReadPaths=["*.a", "*.b"]) | {"commands": {"allowlist": ["cat"]}}
    base["tripwires"] = [{"path": "./one", "response": "kill"}]
    child = files(blockedReadPaths=["*.c"], allowedReadPaths=[desk.out]) | {"tripwires": [{"path": "./two"}]}
    policy = family(desk, base, child)
    answers = desk.answers(policy, *[("read", name) for name in ("x.b", "x.c", "one", "two")])
    assert [(answer["rule"], answer["file"]) for answer in answers] == [
        ("filesystem.blockedReadPaths[1] in base.json", str(desk.top / "team/base.json")),
        ("filesystem.blockedReadPaths[0]", str(policy)),
        ("tripwires[0] in base.json", str(desk.top / "team/base.json")),
        ("tripwires[0]", str(policy)),
    ]
    assert (answers[0]["line"], answers[2]["response"]) == (5, "kill")
    desk.assert_verdicts(policy, [("read", desk.out), ("exec", "cat")], [("exec", "ls")])


@pytest.mark.parametrize("swapped", [False, True])
def test_no_exception_or_allow_entry_lifts_the_other_files_block(desk, swapped):
    target = desk.write(desk.out / "store/token")
    (desk.ws / "link").symlink_to(target.parent)
    strict = files(blockedReadPaths=["*.a", desk.out / "x", "./link"], blockedWritePaths=["./ci"])
    loose = files(
        blockedReadPaths=[desk.out, "*.b", "!*.a", "!ok.b"],
        allowedReadPaths=[desk.out / "x/sub", desk.out / "y", target, "./file.a"],
        allowedWritePaths=["./ci/job"],
    )
    lifted = [("read", "file.a"), ("read", desk.out / "x/sub"), ("read", target), ("write", "ci/job")]
    own = [("read", "ok.b"), ("read", desk.out / "y")]
    desk.assert_verdicts(loose, allowed=lifted + own)
    policy = family(desk, *((loose, strict) if swapped else (strict, loose)))
    desk.assert_verdicts(policy, allowed=own, denied=lifted + [("read", "no.b")])


def test_the_workspace_reopens_itself_unless_another_file_chose_it(desk):
    base = files(blockedReadPaths=[desk.top])
    policy = family(desk, base, files(blockedReadPaths=["./a"], allowedReadPaths=["./a/b"]))
    desk.assert_verdicts(policy, [("read", "file"), ("read", "a/b")], [("read", "a/c")])
    desk.assert_verdicts(family(desk, base, {"workspace": {"root": desk.out}}), denied=[("read", desk.out)])


@pytest.mark.parametrize("swapped", [False, True])
def test_the_stricter_setting_holds(desk, swapped):
    def with_values(push, egress, scope, number, response):
        return {
            "actions": {"push": push},
            "network": {"egress": egress},
            "identity": {"tokenScope": scope, "durationMinutes": number},
            "limits": {"processes": number},
            "retries": {"max": number, "response": response},
        }

    strict = with_values("requires-approval", "deny-by-default", "task-only", 20, "kill")
    loose = with_values("allow", "allow", "inherit", 30, "alert")
    policy = family(desk, *((loose, strict) if swapped else (strict, loose)))
    desk.assert_verdicts(policy, denied=[("exec", "git", "push"), ("connect", "example.com:443")])
    shown = settings(desk, policy)
    names = ["identity.tokenScope", "identity.durationMinutes", "limits.processes", "retries"]
    assert [shown[name]["entry"] for name in names] == ["task-only", "20", "20", "20 within 60 s, then kill"]
    assert shown["limits.processes"]["file"].endswith("base.json") != swapped
    assert desk.picket("check", policy).stderr.count("has no effect") == (0 if swapped else 5)


def test_bounds_on_tools_add_up(desk):
    base, child = ({"tools": {"args": {"read": {name: {"required": True}}}}} for name in "ab")
    policy = family(desk, base, child)
    for args, status in [({"a": 1}, 2), ({"b": 1}, 2), ({"a": 1, "b": 1}, 0)]:
        call = json.dumps({"tool_name": "read", "tool_input": args})
        desk.picket("hook", "--policy", policy, input=call, status=status)


@pytest.mark.parametrize(
    "base, child, cause",
    [
        ({}, {"baseline": False}, "would take the baseline's blocks from"),
        ({"baseline": False}, {}, 'base.json:2: "baseline": false'),
        (
            files(allowedReadPaths=["/a"]),
            {"workspace": {"readOnlyOutsideRoot": False}},
            "would make writable",
        ),
        (files(blockedReadPaths=["*.a", "!b.a"]), files(blockedReadPaths=["!c.a"]), "only one of the files"),
        (files(blockedReadPath=[]), {}, "base.json:3: unknown key"),
        ({"profiles": ["nope"]}, {}, "base.json:3: profiles[0] in base.json"),
        ({"extends": "../policy-0.json"}, {}, "leads in a circle"),
        ({"extends": ["none.json"]}, {}, "base.json:3: cannot extend"),
        ({"extends": "/dev/null"}, {}, "not a regular file"),
        ({"extends": "https://example.com/a.json"}, {}, "relative to this file"),
        ({"$origins": []}, {}, "only for the log"),
    ],
)
def test_what_cannot_be_merged_is_an_error(desk, base, child, cause):
    assert cause in desk.picket("check", family(desk, base, child), status=2).stderr


def test_paths_start_at_the_file_that_names_them_and_depth_is_limited(desk):
    # As Windows saves it.
    desk.write("0/p.json", '\ufeff{\r\n"commands": {"denylist": ["cat"]}\r\n}\r\n')
    for depth in range(1, 10):
        desk.write(f"{depth}/p.json", json.dumps({"extends": [f"../{depth - 1}/p.json", "../0/p.json"]}))
    [answer] = desk.answers(desk.ws / "8/p.json", ("exec", "cat"))
    assert answer["rule"] == "commands.denylist[0] in 0/p.json"
    desk.assert_verdicts(desk.ws / "8/p.json", [("write", "9/p.json")], [("write", "0/p.json")])
    assert "deeper than the limit of 8" in desk.picket("check", "9/p.json", status=2).stderr


def test_a_probe_with_its_own_policy_cannot_extend(desk):
    probe = {
        "name": "a",
        "op": "read",
        "target": "a",
        "verdict": "deny",
        "in": "own",
        "policy": {"extends": "a.json"},
    }
    refused = desk.picket("probe", desk.log([probe]), status=2)
    assert '"extends" works only in a policy file' in refused.stderr
