"""A policy file as people save it gives the same result as a clean one."""

import json
import re

import pytest

CLEAN = """{
  "filesystem": {
    "allowedReadPaths": ["/data/My Files", "/data/naïve/日本語 😀", "~/shared", "/data/*/docs"],
    "allowedWritePaths": ["/data/out"],
    "blockedReadPaths": ["/data/My Files/private", "notes", "conf/keys"]
  },
  "commands": {"allowlist": ["git status"]},
  "network": {"allow": ["example.com:443"]}
}
"""
COMMENTED = '// A "quoted" word, and a /* start.\n' + CLEAN.replace(",\n", ", // don't\n").replace(
    ": ", ": /* // */ "
)


def respell_paths(change):
    policy = json.loads(CLEAN)
    policy["filesystem"] = {
        key: [change(path) for path in paths] for key, paths in policy["filesystem"].items()
    }
    return json.dumps(policy)


FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": COMMENTED.replace("\n", "\r\n"),
    "cr": COMMENTED.replace("\n", "\r"),
    "utf-16-le": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16-without-bom": CLEAN.encode("utf-16-le"),
    "comments": COMMENTED,
    "trailing-commas": re.sub(r'(["\]}])(?=\s*[\]}])', r"\1,", CLEAN),
    "tabs-and-blank-lines": "\n\n" + CLEAN.replace("  ", "\t").replace("\n", " \n\n"),
    "one-line-with-escapes": json.dumps(json.loads(CLEAN)).replace("/", "\\/"),
    "trailing-slashes": respell_paths(lambda path: path + "/"),
    "doubled-slashes": respell_paths(lambda path: path.replace("/", "//")),
    "dot-components": respell_paths(lambda path: path.replace("/", "/./")),
    "spaced-command-and-capital-host": CLEAN.replace("git status", " git   status ").replace(
        "example.com", "Example.COM."
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rules_and_verdicts(desk, form):
    expected = {
        ("read", "/data/My Files/a"): ("allow", "filesystem.allowedReadPaths[0]"),
        ("read", "/data/naïve/日本語 😀/a"): ("allow", "filesystem.allowedReadPaths[1]"),
        ("read", desk.home / "shared/a"): ("allow", "filesystem.allowedReadPaths[2]"),
        ("read", "/data/x/docs"): ("allow", "filesystem.allowedReadPaths[3]"),
        ("write", "/data/out"): ("allow", "filesystem.allowedWritePaths[0]"),
        ("read", "/data/My"): ("deny", "filesystem.allowedReadPaths"),
        ("write", "/data/out2"): ("deny", "filesystem.allowedWritePaths"),
        ("read", "/data/My Files/private"): ("deny", "filesystem.blockedReadPaths[0]"),
        ("read", "deep/down/notes"): ("deny", "filesystem.blockedReadPaths[1]"),
        ("read", "conf/keys/a"): ("deny", "filesystem.blockedReadPaths[2]"),
        ("read", "other/conf/keys/a"): ("allow", "workspace.root"),
        ("exec", "git", "status"): ("allow", "commands.allowlist[0]"),
        ("exec", "git", "log"): ("deny", "commands.allowlist"),
        ("connect", "example.com:443"): ("allow", "network.allow[0]"),
    }
    assert form == "clean" or FORMS[form] != CLEAN
    answers = desk.answers(FORMS[form], *expected)
    assert dict(zip(expected, ((answer["verdict"], answer["rule"]) for answer in answers))) == expected


@pytest.mark.parametrize("encoding, ending", [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_lines_are_counted_in_every_form(desk, encoding, ending):
    text = '/* one\ntwo */ {\n// three\n"netwrok": {}}'.replace("\n", ending)
    assert desk.json("check", desk.policy(text.encode(encoding)), status=2)["error"]["line"] == 4


def blocking(entry):
    return '{"filesystem":\n{"blockedReadPaths": [%s]}}' % entry


@pytest.mark.parametrize(
    "contents, cause",
    [
        (blocking('"/data/café"').encode("latin-1"), "save the file as UTF-8"),
        (blocking("“/data”"), "quotes"),
        (blocking("'/data'"), "quotes"),
        (blocking('"/data "'), "ends with a space"),
        (blocking('"/data\u00a0"'), "ends with a space"),
        (blocking('"$HOME/.aws"'), "variables are not expanded"),
        (blocking('"~bob/.aws"'), "your own home"),
        (blocking(r'"conf\keys"'), "backslash"),
        (blocking(r'"conf\\keys"'), 'written with "/"'),
        (blocking('"*.{pem,key}"'), "one entry for each"),
        (blocking('"**.pem"'), "whole component"),
    ],
)
def test_an_ambiguous_file_gets_its_line_and_cause(desk, contents, cause):
    error = desk.json("check", desk.policy(contents), status=2)["error"]
    assert error["line"] == 2 and cause in error["cause"]
