"""init --from, for Claude Code's settings."""

import json
import re

import pytest

DROPPED, CHANGED = "not carried over", "changed"
NOTE = re.compile(r'(?m)^picket: \S+:\d+: ([a-z ]+): ([\w.]+)(?: ("(?:[^"\\]|\\.)*"))?: ')


def convert(desk, file=".claude/settings.json", sandbox=None, **permissions):
    """The policy, which `check` accepts and Claude Code runs under, and the notes by rule or field."""
    settings = {"model": "opus", "permissions": permissions, **({"sandbox": sandbox} if sandbox else {})}
    done = desk.picket("init", "--from", desk.write(file, json.dumps(settings, indent=1)), "-")
    desk.picket("check", desk.policy(done.stdout))
    desk.assert_verdicts(
        done.stdout,
        allowed=[
            ("exec", "claude", "-p", "hello"),
            ("exec", "env", "node", "cli.js"),
            ("exec", "bash", "-c", "-l", "true"),
            ("read", "/etc/resolv.conf"),
            ("write", desk.home / ".claude/projects/a"),
            ("connect", "api.anthropic.com:443"),
        ],
    )
    notes = {json.loads(rule) if rule else field: fate for fate, field, rule in NOTE.findall(done.stderr)}
    return done.stdout, notes


def commands(lines):
    return [("exec", *line.split()) for line in lines.split("|") if line]


@pytest.mark.parametrize(
    "pattern, matched, spared, fate",
    [
        ("git push:*", "git push|git -C . push a", "git pushy|git status", None),
        ("git push *", "git push|git push a", "git pushy", None),
        ("git push*", "git push a|git pushy", "git pull", None),
        ("git push * --force*", "git push a --force-with-lease|git push -f", "git push a", None),
        ("git * main", "git push origin main", "git push origin other", None),
        ("npm run test:*", "npm run test -v", "npm run test:unit", None),
        ("npm db:* --now *", "npm db:drop a --now", "npm db --now", None),
        ("dd if=:*", "dd if=/dev/zero", "dd of=a", None),
        ("rm -rf /*", "rm -fr /a", "rm -rf a", None),
        ("rm -rf $HOME:*", "rm -rf ~", "rm -rf a", None),
        ('git commit -m "wip*', "git commit -m wipe", "git commit -m a", None),
        ("rm \\*:*", "rm *", "rm a", None),
        ("python3 -c 'print\\(1\\)':*", "python3 -c print(1)", "python3 a", None),
        ("./deploy.sh:*", "./deploy.sh a", "./other.sh", None),
        ("./scripts/*", "./scripts/a b", "./other", None),
        ("bash deploy.sh:*", "bash deploy.sh", "bash other.sh", None),
        ("git stash", "git stash|git stash list", "git status", CHANGED),
        ("git push*--force*", "git push a --force", "git push a", CHANGED),
        ("rm*", "rm a|rmdir a", "ls", CHANGED),
        ("kill:*", "/usr/bin/kill 1", "ls", CHANGED),
        *(
            (pattern, "", "curl a|ls", DROPPED)
            for pattern in (
                "curl * | sh",
                "ls > /dev/sda",
                "curl $URL",
                "* --force",
                "*",
                "eval:*",
                "A=1 curl:*",
                "run_in_background:true",
                "bash:*",
                "sh -c *",
                "node *",
                "env",
            )
        ),
    ],
)
def test_a_bash_rule_holds_or_is_reported(desk, pattern, matched, spared, fate):
    rule = f"Bash({pattern})"
    for key, class_ in (("deny", "COMMAND_DENIED"), ("ask", "APPROVAL_REQUIRED")):
        policy, notes = convert(desk, **{key: [rule]})
        assert notes == ({rule: fate} if fate else {})
        assert {answer["class"] for answer in desk.answers(policy, *commands(matched))} <= {class_}
        desk.assert_verdicts(policy, allowed=commands(spared))


def test_what_is_allowed_does_not_start_an_allowlist(desk):
    policy, notes = convert(
        desk, allow=["Bash(npm test:*)", "Read(src/**)", "Edit", "WebSearch", "mcp__a__b"]
    )
    assert notes == {} and json.loads(policy).keys() - {"$schema"} == {"profiles"}


@pytest.mark.parametrize(
    "pattern, matched, spared",
    [
        ("*.key", ["a.key", "a/b.key"], ["/usr/share/a.key"]),
        ("./notes", ["notes"], ["a/notes"]),
        ("/notes", ["notes"], ["a/notes"]),
        ("private/**", ["private/a", "a/private/b"], ["privately"]),
        ("conf/live.json", ["conf/live.json"], ["a/conf/live.json"]),
        ("**/conf/**.json", ["a/conf/b.json"], ["a/b.json"]),
        ("//usr/share/doc/**", ["/usr/share/doc/a"], ["usr/share/doc/a"]),
        ("~/.local/bin/tool", ["~/.local/bin/tool"], ["~/.local/bin/other"]),
        ("app/\\(admin\\)/\\[id]", ["app/(admin)/[id]/a"], ["app/(admin)/i"]),
    ],
)
def test_a_path_rule_starts_where_claude_starts_it(desk, pattern, matched, spared):
    matched, spared = ([path.replace("~", str(desk.home)) for path in paths] for paths in (matched, spared))
    policy, notes = convert(desk, deny=[f"Read({pattern})"])
    assert notes == {}
    desk.assert_verdicts(policy, [("read", path) for path in spared], [("read", path) for path in matched])
    for tool in ("Edit", "Write"):
        policy, _ = convert(desk, deny=[f"{tool}({pattern})"])
        assert {
            answer["class"] for answer in desk.answers(policy, *(("write", path) for path in matched))
        } == {"BLOCKED_PATH"}
        desk.assert_verdicts(policy, allowed=[("read", path) for path in matched])


def test_a_single_slash_starts_at_the_source_of_the_settings(desk):
    for file, blocked in (
        (desk.home / ".claude/settings.json", "~/.claude/a"),
        (desk.out / "x.json", f"{desk.out}/a"),
    ):
        policy, _ = convert(desk, file, deny=["Read(/a)"])
        assert json.loads(policy)["filesystem"] == {"blockedReadPaths": [blocked]}


def test_denying_every_edit_holds_in_the_workspace(desk):
    for settings in ({"deny": ["Edit(**)"]}, {"sandbox": {"filesystem": {"denyWrite": [str(desk.ws)]}}}):
        policy, notes = convert(desk, **settings)
        assert notes == {}
        desk.assert_verdicts(policy, allowed=[("read", "a")], denied=[("write", "a"), ("write", "a/b")])


def test_paths_and_hosts_are_opened_unless_a_rule_denies_them(desk):
    policy, notes = convert(
        desk,
        allow=[
            "Read(//data/docs/**)",
            "Edit(~/notes/*.md)",
            "Read(//data/closed/inner)",
            "Read(~/.ssh/**)",
            "Read(~/**)",
            "WebFetch(domain:example.com)",
            "WebFetch(domain:*.example.org)",
            "WebFetch(domain:*)",
        ],
        deny=["Read(//data/closed/**)", "Edit(//srv/app[1]/**)", "WebFetch(domain:bad.example.org)"],
        additionalDirectories=["/srv/lib[1]", "~/shared/", "/srv/app1/a"],
    )
    refused = [
        "Read(//data/closed/inner)",
        "Read(~/.ssh/**)",
        "Read(~/**)",
        "WebFetch(domain:*)",
        "/srv/app1/a",
    ]
    assert notes == dict.fromkeys(refused, DROPPED)
    desk.assert_verdicts(
        policy,
        allowed=[
            ("read", "/data/docs/a"),
            *(
                ("write", path)
                for path in (desk.home / "notes/a.md", desk.home / "shared/a", "/srv/lib[1]/a")
            ),
            *(("connect", host) for host in ("example.com:443", "a.example.org:443")),
        ],
        denied=[
            *(("read", path) for path in ("/data/closed/inner", desk.home / ".ssh/key", desk.home / "other")),
            *(("write", path) for path in ("/data/docs/a", "/srv/app1/a")),
            *(("connect", host) for host in ("example.com:22", "bad.example.org:443", "example.net:443")),
        ],
    )


def test_no_rule_that_restricts_is_lost_silently(desk):
    dropped = [
        "Bash",
        "Write",
        "WebFetch",
        "mcp__*",
        "Agent(Explore)",
        "Bash(rm",
        "git push",
        "Read ~/.aws/**",
        "Read(~/.claude/**)",
        "Read(//etc/**)",
        "Edit(~/**)",
        "Read(*.{pem,key})",
        "Read(a.key, b.key)",
        "Read(!a.key)",
        "WebFetch(domain:*.anthropic.com)",
        "WebFetch(domain:example.*)",
    ]
    changed, asked = ["Read(/etc/shadow)", f"Edit(/{desk.ws})"], ["Edit(a)", "WebFetch(domain:example.com)"]
    policy, notes = convert(
        desk, deny=dropped + changed, ask=asked, allow=["WebFetch(domain:example.net)"], defaultMode="dontAsk"
    )
    dropped += [*asked, "WebFetch(domain:example.net)", "permissions.defaultMode"]
    assert notes == dict.fromkeys(dropped, DROPPED) | dict.fromkeys(changed, CHANGED)
    assert "network" not in json.loads(policy)


def test_rules_past_the_size_limit_are_reported_and_the_rest_hold(desk):
    words = "secret token private password wallet backup master vault signing deploy root admin".split()
    rules = {f"Read(**/*{word}*.json)": f"a/my-{word}-1.json" for word in words}
    policy, notes = convert(desk, deny=[*rules, "Read(*.key)"])
    assert set(notes.values()) == {DROPPED} and notes.keys() < rules.keys()
    desk.assert_verdicts(
        policy, denied=[("read", "a.key"), *(("read", rules[rule]) for rule in rules.keys() - notes)]
    )


def test_the_sandbox_section_is_read_and_lifts_no_rule(desk):
    sandbox = {
        "enabled": True,
        "excludedCommands": ["docker"],
        "network": {"allowedDomains": ["example.com"], "deniedDomains": ["*"]},
        "filesystem": {
            "denyRead": ["/data", "~/", "/data/b.md"],
            "allowRead": ["/data/*.md", "/srv/closed/a"],
            "allowWrite": ["//srv/out"],
        },
    }
    policy, notes = convert(desk, sandbox=sandbox, deny=["Read(//data/b.md)", "Read(//srv/closed)"])
    assert notes == dict.fromkeys(
        ["sandbox.enabled", "sandbox.excludedCommands", "*", "~/", "/srv/closed/a"], DROPPED
    )
    desk.assert_verdicts(
        policy,
        allowed=[
            ("write", "a"),
            ("write", "/srv/out/a"),
            ("read", "/data/a.md"),
            ("connect", "example.com:80"),
        ],
        denied=[("read", "/data/b.md"), ("read", "/data/c"), ("read", "/srv/closed/a")],
    )


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{"permissions": []}', ":1: permissions must be one object"),
        ('{"permissions": {\n"deny": "Bash(rm)"}}', ":2: permissions.deny must be a list of strings"),
        ('{"permissions": {"deny": [],\n"deny": ["Bash(rm)"]}}', "twice"),
    ],
)
def test_malformed_settings_write_nothing(desk, text, cause):
    assert cause in desk.picket("init", "--from", desk.policy(text), status=2).stderr
    assert not (desk.ws / "picket.json").exists()
