"""Entries that would match nothing, silently: each is an error that names the cause, in every list."""


import pytest
from recording import Recording

SEVERAL, ZERO_WIDTH, ACCENT = "several entries", "U+200B, a zero-width space", "U+0301, a decomposed accent"
# Each place that takes such an entry, as a policy that holds one.
BLOCKS = [
    lambda entry: {"filesystem": {"blockedReadPaths": [entry]}},
    lambda entry: {"filesystem": {"blockedWritePaths": [entry]}},
    lambda entry: {"tripwires": [{"path": entry}]},
    lambda entry: {"faults": [{"path": entry, "errno": "EIO", "first": 1}]},
]
ALLOWS = [
    lambda entry: {"filesystem": {"allowedReadPaths": [entry]}},
    lambda entry: {"filesystem": {"allowedWritePaths": [entry]}},
    lambda entry: {"network": {"deny": [f"unix:{entry}"]}},
]
COMMANDS = [
    lambda entry: {"commands": {"denylist": [entry]}},
    lambda entry: {"commands": {"allowlist": [entry]}},
    lambda entry: {"actions": {entry: "deny"}},
    lambda entry: {"tripwires": [{"command": entry}]},
]
NAMES = [
    lambda entry: {"network": {"deny": [entry]}},
    lambda entry: {"tripwires": [{"connect": entry}]},
    lambda entry: {"identity": {"passEnv": [entry]}},
    lambda entry: {"profiles": [entry]},
    lambda entry: {"tools": {"allowlist": [entry]}},
    lambda entry: {"tools": {"args": {entry: {}}}},
    lambda entry: {"tools": {"args": {"read": {entry: {}}}}},
]
ANY_PATH = {
    "*.pem, *.key": SEVERAL,
    "*.pem;*.key": SEVERAL,
    "*.pem *.key": SEVERAL,
    "~/.ssh ~/.aws": SEVERAL,
    "/srv/a:/srv/b": SEVERAL,
    "secrets/ keys/": SEVERAL,
    ".env,": SEVERAL,
    "secrets\token": "JSON reads \\t",
    "secrets\new": "JSON reads \\n",
    "secrets\\token": 'written with "/"',
    "sec\u200brets": ZERO_WIDTH,
    "\ufeff.env": "byte order mark",
    "my\u00a0keys": "unusual space",
    "re\u0301sume\u0301.pdf": ACCENT,
    "\u1112\u1161\u11ab": "decomposed syllable",
    "\uff0a.pem": "only looks like",
    "'*.pem'": "quotes",
    "C:/secrets": "Windows",
    "$XDG_CONFIG_HOME/gh": "variables",
    "%USERPROFILE%/.ssh": "variables",
    "^secrets": "regular expression",
    ".env # local": "comment",
}
ANY_COMMAND = {
    "curl, wget": SEVERAL,
    "curl|wget": SEVERAL,
    "git push, git commit": SEVERAL,
    "curl\nwget": "JSON reads \\n",
    "cu\u200brl": ZERO_WIDTH,
    "git pu\u200bsh": ZERO_WIDTH,
    "./de\u0301ploy": ACCENT,
    "git push \u2013force": "typographic dash",
    "'git push'": "quotes",
    "\u201ccurl\u201d": "curly quotes",
    "rm -r $HOME": "variables",
    "$ curl": "not a shell line",
    "Bash(curl)": "notation",
    "git push:*": "notation",
    "git reset --hard:*": "notation",
    "cat *.env": "a * stands alone",
}
CASES = [
    *((BLOCKS + ALLOWS, *case) for case in ANY_PATH.items()),
    (BLOCKS, "secrets, keys", SEVERAL),
    (BLOCKS, "secrets\\*.pem", "plain star"),
    (BLOCKS, "Read(./.env)", "notation"),
    *((COMMANDS, *case) for case in ANY_COMMAND.items()),
    (NAMES, "one, two", SEVERAL),
    (NAMES, "one|two", SEVERAL),
    (NAMES, "o\u200bne", ZERO_WIDTH),
]


@pytest.mark.parametrize("places, entry, cause", CASES, ids=[ascii(case[1]) for case in CASES])
def test_a_mistyped_entry_is_an_error_that_names_the_cause(desk, places, entry, cause):
    for place in places:
        policy = desk.policy(place(entry))
        said = desk.picket("explain", "--policy", policy, "read", "a", status=2).stderr
        assert f"{policy}:" in said and cause in said, place(entry)


@pytest.mark.parametrize(
    "entry, name",
    [
        ("Screenshot *.png", "Screenshot 1.png"),
        ("My Documents", "My Documents"),
        ("résumé.pdf", "résumé.pdf"),
        ("#*#", "#a#"),
        ("$RECYCLE.BIN", "$RECYCLE.BIN"),
        ("a (copy).txt", "a (copy).txt"),
        ("[,;]a", ",a"),
        ("हिंदी", "हिंदी"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("Acme\\, Inc", "Acme, Inc"),
        ("re\\\u0301sume\\\u0301", "re\u0301sume\u0301"),
        ("a\\\u200bb", "a\u200bb"),
        ("a\\\tb", "a\tb"),
    ],
    ids=ascii,
)
def test_an_unusual_name_can_still_be_blocked(desk, entry, name):
    policy = desk.policy(BLOCKS[0](entry))
    assert desk.json("explain", "read", name)["verdict"] == "allow"
    assert desk.json("explain", "--policy", policy, "read", name, status=1)["class"] == "BLOCKED_PATH"


def test_ordinary_entries_with_such_characters_are_accepted(desk):
    policy = {
        "filesystem": {"allowedReadPaths": ["/data/Acme, Inc", "/sys/fs/cgroup/cpu,cpuacct"]},
        "commands": {"denylist": ["cut -d,", "echo 'a, b'", "echo '$HOME'", "g++", "[", "'./my tool' run"]},
        "network": {"deny": ["[::1]:80", "*.example.com:443", "10.0.0.0/8"]},
        "tools": {"allowlist": ["mcp__docs__*", "Web Search"]},
    }
    desk.picket("explain", "--policy", desk.policy(policy), "read", "a")


def test_a_log_whose_policy_has_one_still_replays(desk):
    log = Recording(BLOCKS[0]("*.pem, *.key"))
    log.exec("make", pid=101)
    found = desk.json("replay", desk.log(log), "--recorded-policy")
    assert found["unknown"] == [] and found["counts"]["same"] == 1
