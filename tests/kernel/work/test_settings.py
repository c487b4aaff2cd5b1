"""The tools' settings without their credentials, and the files and registries that they name."""

import contextlib
import http.server
import json
import os
import socket
import threading

import pytest
from actor import OK
from dry_runs import dry_run

NPMRC = "ignore-scripts=true\n@a:registry=https://example.com/npm/\n//example.com/:_authToken=hunter2\n"
FILES = {
    ".npmrc": (NPMRC, "ignore-scripts=true"),
    ".config/pnpm/rc": ("_auth=hunter2\nnode-linker=hoisted\n", "node-linker=hoisted"),
    ".yarnrc": ('registry "https://a:hunter2@example.com"\n', 'registry "https://example.com"'),
    ".yarnrc.yml": ("npmAuthToken: hunter2\nenableScripts: false\n", "enableScripts: false"),
    ".bunfig.toml": ('[install]\nregistry = { url = "u", token = "hunter2" }\n', 'url = "u"'),
    ".config/pip/pip.conf": ("[global]\nindex-url = https://a:hunter2@example.com\n", "https://example.com"),
    ".config/uv/uv.toml": ('offline = true\npublish-token = "hunter2"\n', "offline = true"),
    ".config/pypoetry/config.toml": ('a = 1\n[pypi-token]\nb = "hunter2"\n', "a = 1"),
    ".cargo/config.toml": ('[registry]\ndefault = "a"\ntoken = "hunter2"\n', 'default = "a"'),
    ".config/go/env": ("GOPROXY=https://a:hunter2@example.com\n", "GOPROXY=https://example.com"),
    ".m2/settings.xml": (
        "<settings><offline>true</offline><servers>hunter2</servers></settings>",
        "<offline>",
    ),
    ".gradle/gradle.properties": ("org.gradle.caching=true\nossrh=hunter2\n", "org.gradle.caching=true"),
    ".docker/config.json": ('{"auths": {"a": {"auth": "hunter2"}}, "psFormat": "a"}', "psFormat"),
    ".config/gh/hosts.yml": (
        "example.com:\n  oauth_token: hunter2\n  git_protocol: ssh\n",
        "git_protocol: ssh",
    ),
}
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def link(lab, path, target):
    lab.mkdir(path.parent)
    path.symlink_to(target)


def files(**lists):
    return {"filesystem": lists}


def test_each_tool_has_its_settings_and_no_credential(lab):
    paths = [lab.write(lab.home / name, text, 0o600) for name, (text, _) in FILES.items()]
    script = "cat " + " ".join(map(str, paths))
    assert lab.prepare(script).count("hunter2") == len(FILES)
    # The second start has its tables from the cache. A home that is open shows no more.
    for policy in (None, None, files(allowedWritePaths=["~"])):
        run = lab.sh(script, policy=policy).assert_clean()
        assert "hunter2" not in run.stdout and run.denials(quiet=True, op="read") == []
        assert [kept for _, kept in FILES.values() if kept not in run.stdout] == []
    dry_run(lab, f"{script} >shown; grep -q ignore-scripts shown; ! grep hunter2 shown")


def test_a_copy_takes_no_write_and_goes_if_the_host_replaces_the_file(lab):
    file = lab.write(lab.home / ".yarnrc.yml", "npmAuthToken: hunter2\n")
    sandbox, outside = lab.sandbox(files(allowedWritePaths=["~"])), lab.outside()
    assert (sandbox.read(file), sandbox.write(file), sandbox.attempts(target=file)) == (OK, "EACCES", 1)
    assert (sandbox.call("link", file, lab.home / "other") != OK, outside.write(file)) == (True, OK)
    os.rename(lab.write(lab.home / "new", "npmAuthToken: hunter3\n"), file)
    assert (sandbox.read(file), outside.read(file)) == ("EACCES", OK)


def test_the_policy_and_the_ceiling_decide_over_a_copy(root_lab, set_ceiling):
    lab = root_lab
    file = lab.write(lab.home / ".npmrc", NPMRC)
    assert lab.run("cat", file, policy=files(allowedReadPaths=[file])).assert_clean().stdout == NPMRC
    blocking, script = files(blockedReadPaths=[file]), f"cat {file} || ! grep .npmrc /proc/self/mountinfo"
    assert "ignore-scripts" in lab.sh(script).stdout
    run = lab.sh(script, policy=blocking)
    assert (run.returncode, run.stdout) == (0, "")
    set_ceiling(blocking)
    run = lab.sh(script)
    assert (run.returncode, run.stdout) == (0, "")


def test_npm_keeps_its_settings_and_loses_only_the_token(lab):
    lab.write("package.json", "{}")
    link(lab, lab.home / ".npmrc", lab.write(lab.home / "dotfiles/npmrc", NPMRC))
    settings = """
        ; //example.com/:_authToken=hunter2
        save-exact = true # as was hunter2
        @b:registry=https://me:hunter2@example.com/b/
    """
    project = lab.write(".npmrc", settings)
    link(lab, lab.ws / "app/.npmrc", "../.npmrc")
    run = lab.sh("npm config list --json; cat ~/.npmrc .npmrc app/.npmrc >&2", flags=("--fail-on", "any"))
    assert run.returncode == 0 and f"{project} holds a token, so the sandbox gets a copy" in run.stderr
    expected = {"ignore-scripts": True, "save-exact": True, "@a:registry": "https://example.com/npm/"}
    assert (expected | {"@b:registry": "https://example.com/b/"}).items() <= json.loads(run.stdout).items()
    assert "hunter2" not in run.stdout + run.stderr and "do not apply" not in run.stderr
    assert project.read_text() == settings


def test_a_package_has_the_settings_at_the_top_of_its_repository(lab):
    package = lab.write("web/package.json", "{}").parent
    lab.write(".yarnrc.yml", "npmAuthToken: ${NPM_TOKEN}\n")
    lab.prepare("git init -q --template=; git add .")
    lab.write(".npmrc", NPMRC)
    run = lab.sh('cat ../.npmrc; echo "[${NPM_TOKEN?}]"', cwd=package, env={"NPM_TOKEN": "hunter2"})
    assert run.stdout.startswith("ignore-scripts=true") and run.stdout.endswith("[]\n")
    assert "hunter2" not in run.stdout and run.denials() == []


def test_a_symlink_yields_no_lines_of_another_file(lab):
    other = lab.write(lab.out / "notes", "_auth=hunter2\nother=not-for-the-sandbox\n")
    lab.sh(f"ln -s {other} .npmrc").assert_clean()
    link(lab, lab.home / ".yarnrc", lab.write(lab.home / ".aws/config", "region not-for-the-sandbox\n"))
    link(lab, lab.home / ".npmrc", lab.ws / "npmrc")
    link(lab, lab.ws / "npmrc", other)
    script = "cat .npmrc ~/.yarnrc ~/.npmrc"
    run = lab.sh(script)
    assert run.stdout == "" and lab.prepare(script).count("not-for-the-sandbox") == 3
    assert run.stderr.count("do not apply") == 3

    # Nor can a sandbox make one for a later sandbox to follow.
    link(lab, lab.home / ".yarnrc.yml", lab.ws / "yarnrc.yml")
    sandbox = lab.sandbox(files(allowedWritePaths=["~"]))
    for name in (lab.ws / "yarnrc.yml", lab.home / ".bunfig.toml"):
        assert [each.call("symlink", other, name) for each in (sandbox, lab.outside())] == ["EACCES", OK]


def test_git_keeps_its_settings_and_loses_only_the_token(lab):
    lab.write(
        lab.home / ".gitconfig",
        f"""
        [user]\nname = "A \\"B\\""\n[pull]\nrebase\n[alias]\nst = "status\\n-s"\n[github]\ntoken = hunter2
        [url "https://me:hunter2@example.com/"]\ninsteadOf = https://example.com/
        [includeIf "gitdir:{lab.ws}/"]\npath = work
        """,
    )
    lab.write(lab.home / "work", '[user]\nemail = a@work.example\n[sendemail "a.b"]\nsmtpPass = hunter2\n')
    lab.prepare("git init -q --template=")
    script = "git config --global --includes --list | grep -v ^includeif"
    expected = 'user.name=A "B"\npull.rebase=true\nalias.st=status\n-s\nuser.email=a@work.example\n'
    assert lab.sh(script).assert_clean().stdout == expected and lab.prepare(script).count("hunter2") == 3

    moved = lab.mkdir(lab.out / "git")
    lab.prepare(f"mv ~/.gitconfig ~/work {moved}")
    env = {"GIT_CONFIG_GLOBAL": f"{moved}/.gitconfig"}
    assert lab.sh(script, env=env).assert_clean().stdout == expected
    run = lab.sh(script, env=env, policy=files(blockedReadPaths=[moved / "work"]))
    assert run.assert_clean().stdout == 'user.name=A "B"\nuser.email=a@work.example\n'


def test_settings_follow_a_variable_and_a_home_that_is_in_the_cache(lab):
    policy, script = {"profiles": ["rust"]}, 'cat "$CARGO_HOME/config.toml"'
    lab.sh('mkdir "$CARGO_HOME"; echo stale >"$CARGO_HOME/config.toml"', policy=policy).assert_clean()
    lab.write(lab.home / ".cargo/config.toml", "usual = 1\n")
    assert lab.sh(script, policy=policy).assert_clean().stdout == "usual = 1\n"
    moved = lab.write(lab.out / "cargo/config.toml", "moved = 1\ntoken = 'hunter2'\n")
    npmrc = lab.write(f"/tmp/{lab.top.name}.npmrc", NPMRC)
    env = {"CARGO_HOME": str(moved.parent), "NPM_CONFIG_USERCONFIG": str(npmrc)}
    shown = lab.sh(f"{script} {npmrc}", policy=policy, env=env).assert_clean().stdout
    assert shown.startswith("moved = 1\n") and "ignore-scripts" in shown and "hunter2" not in shown

    # From below the home, Cargo finds the file by itself.
    below = lab.mkdir(lab.home / "project")
    lab.sh('test ! -e "$CARGO_HOME/config.toml"', policy=policy, cwd=below).assert_clean()


def test_a_stripped_variable_that_settings_need_is_empty(lab):
    lab.write("web/.npmrc", "//example.com/:_authToken=${NPM_TOKEN}\n")
    lab.write(lab.home / ".yarnrc.yml", "npmAuthToken: ${YARN_TOKEN}\n")
    env = dict.fromkeys(("NPM_TOKEN", "YARN_TOKEN", "OTHER_TOKEN"), "hunter2")
    script = 'echo "${NPM_TOKEN-unset}/${YARN_TOKEN-unset}/${OTHER_TOKEN-unset}"'
    assert lab.sh(script, env=env).stdout == "//unset\n"
    assert (
        lab.sh(script, env=env, policy={"identity": {"passEnv": ["NPM_TOKEN"]}}).stdout == "hunter2//unset\n"
    )


def test_named_files_are_readable_through_a_grant_a_reload_and_a_replay(lab):
    by_variable, by_npm = (lab.write(lab.out / name, CERTIFICATE) for name in ("a.pem", "b.pem"))
    with_key = lab.write(lab.out / "c.pem", CERTIFICATE + CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY"))
    hook, beside = lab.write(lab.home / "hooks/pre-commit", "#!/bin/sh\necho hooked\n", 0o755), lab.out / "d"
    lab.write(beside)
    lab.write(lab.home / ".npmrc", f"cafile={by_npm}\n_auth=hunter2\n")
    lab.write(
        lab.home / ".gitconfig", "[core]\nhooksPath = ~/hooks\n[user]\nname = a\nemail = a@example.com\n"
    )
    env = {"SSL_CERT_FILE": str(by_variable), "CURL_CA_BUNDLE": str(with_key)}
    paths = (by_variable, by_npm, hook, lab.home / ".npmrc", with_key, beside)
    assert {lab.outside().read(path) for path in paths} == {OK}
    sandbox = lab.sandbox(env=env)
    for change in (("ps",), ("allow", sandbox.id, "--read", lab.mkdir(lab.top / "more")),
                   ("reload", sandbox.id, "--policy", lab.policy({}))):  # fmt: skip
        lab.picket(*change, check=True)
        assert [sandbox.read(path) for path in paths] == [OK] * 4 + ["EACCES"] * 2, change

    script = f"git init -q --template=; git commit -q --allow-empty -m a 2>&1; cat {by_npm} >/dev/null"
    assert lab.sh(script, env=env).assert_clean().stdout == "hooked\n"
    lab.write(lab.home / ".npmrc", f"cafile={beside}\n")
    run = lab.sh(f"cat {by_variable} {beside} {by_npm} {with_key}", env=env)
    assert (run.stdout, run.attempts()) == (CERTIFICATE + "text\n", 2)
    lab.prepare(f"rm -r {lab.out}/* ~/.npmrc")
    lab.picket("replay", run.events_file, "--recorded-policy", check=True)


@contextlib.contextmanager
def servers(count):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler)) for _ in range(count)
        ]
        for server in started:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
        yield [f"http://127.0.0.1:{server.server_port}/" for server in started]


def test_packages_opens_the_users_registries_and_not_the_projects(lab):
    with servers(4) as urls:
        told, scoped, by_variable, planted = urls
        tools = lab.write(lab.home / "tools/go", f"#!/bin/sh\necho {told},direct\n", 0o755).parent
        lab.write(lab.home / ".npmrc", f"@a:registry={scoped}\n_auth=hunter2\n")
        lab.write(".npmrc", f"registry={planted}\n")
        for name in ("curl", "sh"):
            (tools / name).symlink_to(f"/usr/bin/{name}")
        (tools / "picket").symlink_to(lab.prepare("command -v picket").strip())
        script = "".join(f"curl -s {url} && echo yes || echo no;" for url in urls)
        env, policy = {"PATH": str(tools), "UV_INDEX": f"a={by_variable}"}, {"profiles": ["packages"]}
        assert lab.prepare(script).split() == ["yes"] * 4
        assert lab.sh(script, env=env).stdout.split() == ["no"] * 4
        for _ in ("compiled", "cached"):
            run = lab.sh(script, env=env, policy=policy)
            assert run.stdout.split() == ["yes", "yes", "yes", "no"], run.stderr
        assert lab.sh(script, env=env, policy=policy, flags=["--dry-run"]).stdout.split() == ["no"] * 4
    lab.prepare("rm ~/.npmrc ~/tools/go")
    lab.picket("replay", run.events_file, "--recorded-policy", check=True)


@pytest.fixture
def agent_profile():
    os.makedirs("/etc/picket/profiles", exist_ok=True)
    path = "/etc/picket/profiles/bot.json"
    discover = {"own": {"variables": ["BOT_URL"], "sockets": ["BOT_SOCKET"]}}
    with open(path, "w") as file:
        json.dump({"launched": ["attempt"], "network": {"discover": discover}}, file)
    yield
    os.unlink(path)


def test_a_profile_follows_a_variable_to_a_server_and_a_socket(lab, agent_profile):
    path = lab.mkdir(f"/tmp/{lab.top.name}-agent") / "socket"
    with servers(2) as urls, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o666)
        listener.listen()
        env = {"BOT_URL": urls[0], "BOT_SOCKET": str(path)}
        for actor, expected in ((lab.outside(), [0, 0]), (lab.sandbox(env=env), [0, 7])):
            assert ([actor.sh(f"curl -s {url}") for url in urls], actor.connect(path)) == (expected, OK)
        announcement = lab.run("attempt", env=env, input="").stderr
        assert "using the bot profile; reaches " in announcement and f"unix:{path}" in announcement
