"""What the user's variables and settings make readable, and which registries the packages profile opens."""

import json
import shutil

import pytest

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAA+AKIAAAAAAAAAAAAAAAAAAAAA\n-----END CERTIFICATE-----\n"
KEY = CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY")
TOOLS = {"profiles": ["git", "rust", "go", "node", "python"]}
PACKAGES = {"profiles": ["packages"]}


def reads(*paths):
    return [("read", path) for path in paths]


def writes(*paths):
    return [("write", path) for path in paths]


@pytest.mark.parametrize(
    "variable, value, file",
    [
        ("SSL_CERT_FILE", "{}/ca.pem", "ca.pem"),
        ("SSL_CERT_DIR", "/etc/ssl/certs:{}/certs", "certs/a.0"),
        ("PIP_CONSTRAINT", "https://example.com/a.txt {}/my pins.txt", "my pins.txt"),
        ("JAVA_HOME", "{}/jdk/", "jdk/lib/modules"),
        ("XDG_CONFIG_HOME", "{}/config", "config/git/ignore"),
        ("GIT_CONFIG_GLOBAL", "{}/gitconfig", "gitconfig"),
        ("RUSTUP_HOME", "{}/rustup", "rustup/settings.toml"),
        ("PYENV_ROOT", "{}/pyenv", "pyenv/version"),
    ],
)
def test_what_a_variable_names_is_readable(desk, variable, value, file):
    text = "[user]\nname = Alice\n" if file == "gitconfig" else CERTIFICATE
    file, beside = desk.write(desk.home / file, text), desk.write(desk.home / "config/other")
    desk.assert_verdicts(TOOLS, denied=reads(file))
    desk.env[variable] = value.format(desk.home)
    desk.assert_verdicts(TOOLS, allowed=reads(file), denied=reads(beside) + writes(file))
    desk.assert_verdicts({"baseline": False}, denied=reads(file))
    desk.assert_verdicts(TOOLS | {"filesystem": {"blockedReadPaths": [file]}}, denied=reads(file))


@pytest.mark.parametrize(
    "variable, value, file, text",
    [
        ("SSL_CERT_FILE", "both.pem", "both.pem", CERTIFICATE + KEY),
        ("SSL_CERT_DIR", "certs", "certs/site.pem", KEY),
        ("SSL_CERT_FILE", ".ssh/ca.pem", ".ssh/ca.pem", CERTIFICATE),
        ("BASH_ENV", "env.sh", "env.sh", 'export NPM_TOKEN="hunter2"\n'),
        ("BASH_ENV", "env.sh", "env.sh", "export AWS_SECRET_ACCESS_KEY=/hunter2\n"),
        ("BASH_ENV", "env.sh", "env.sh", 'export GH_PAT="${GH_PAT:-hunter2}"\n'),
        ("BASH_ENV", "env.sh", "env.sh", "export NPM_TOKEN=hunter2\n".encode("utf-16")),
        ("PIP_CONSTRAINT", "pins", "pins", "-i https://a:hunter2@example.com\n"),
        ("PYTHONPATH", "lib", "lib/.env", "a"),
        ("PYTHONPATH", "", "notes", "a"),
        ("PYTHONPATH", ".config", ".config/notes", "a"),
        ("JAVA_HOME", "..", "../out/notes", "a"),
        ("NVM_DIR", "", "notes", "a"),
        ("GIT_CONFIG_GLOBAL", "gitconfig", "gitconfig", "[github]\ntoken = hunter2\n"),
        ("XDG_CONFIG_HOME", "config", "config/go/env", "GOPROXY=https://a:hunter2@example.com\n"),
        ("CARGO_HOME", "cargo", "cargo/config.toml", "# token = 'hunter2'\n"),
    ],
)
def test_no_variable_opens_a_secret_or_a_home(desk, variable, value, file, text):
    file = desk.write(desk.home / file, text).resolve()
    desk.env[variable] = str(desk.home / value)
    desk.assert_verdicts(TOOLS, denied=reads(file))
    desk.assert_verdicts(TOOLS | {"filesystem": {"allowedReadPaths": [file]}}, allowed=reads(file))


@pytest.mark.parametrize(
    "name, text",
    [
        (".npmrc", "cafile={}\n_auth=hunter2\n"),
        (".yarnrc", 'cafile "{}"\n'),
        (".yarnrc.yml", "networkSettings:\n  example.com:\n    httpsCaFilePath: {}\n"),
        (".config/pip/pip.conf", "[install]\nconstraint =\n  /missing\n  {}\n"),
        (".cargo/config.toml", "[http]\ncainfo = '{}'\n"),
        (".gitconfig", '[http "https://example.com"]\nsslCAInfo = {}\n'),
        (".config/git/config", '[gpg "ssh"]\nallowedSignersFile = ~/named\n'),
    ],
)
def test_what_the_users_settings_name_is_readable_unless_a_sandbox_can_write_those(desk, name, text):
    named = desk.write(desk.home / "named", CERTIFICATE)
    desk.write(name, text.format(named))
    desk.assert_verdicts({}, denied=reads(named))
    file = desk.write(desk.home / name, text.format(named))
    desk.assert_verdicts({}, allowed=reads(named), denied=writes(named))
    desk.assert_verdicts({"workspace": {"root": "~"}}, denied=writes(file))
    desk.assert_verdicts(
        {"filesystem": {"allowedWritePaths": [file]}}, allowed=writes(file), denied=reads(named)
    )


@pytest.mark.parametrize(
    "name, text",
    [
        (".cargo/config.toml", "[registry]\ntoken = 'hunter2'\n".encode("utf-16")),
        (".cargo/config.toml", "[env]\nOPENAI_KEY = { value = 'hunter2' }\n[unclosed\n"),
        (".config/pnpm/config.yaml", "key: &shared hunter2\n"),
    ],
)
def test_settings_that_cannot_be_scanned_count_as_secret(desk, name, text):
    file = desk.write(desk.home / name, text)
    desk.assert_verdicts(TOOLS | {"workspace": {"root": "~"}}, denied=reads(file))


def test_an_entry_that_opens_a_place_for_credentials_opens_the_settings_there(desk):
    hosts = desk.write(desk.home / ".config/gh/hosts.yml", "example.com:\n  oauth_token: hunter2\n")
    desk.assert_verdicts({}, denied=reads(hosts))
    desk.assert_verdicts(
        {"filesystem": {"allowedWritePaths": ["~/.config/gh"]}}, allowed=reads(hosts) + writes(hosts)
    )


@pytest.mark.parametrize("place", [".docker", "moved"])
def test_docker_has_its_contexts_but_not_their_keys(desk, place):
    desk.env["DOCKER_CONFIG"] = str(desk.home / place)
    meta, key = (
        desk.write(desk.home / place / "contexts" / name) for name in ("meta/a/meta.json", "tls/a/b")
    )
    desk.assert_verdicts({}, allowed=reads(meta), denied=reads(key))
    desk.assert_verdicts({"workspace": {"root": "~"}}, denied=reads(key) + writes(meta))


def opened(desk, policy=PACKAGES):
    listing = desk.picket("check", "--effective", desk.policy(policy)).stdout
    return {line.split()[-1] for line in listing.splitlines() if "network.discover" in line}


@pytest.fixture
def tools(desk):
    """The only directory on PATH, so that no real tool adds its default."""
    directory = desk.home / "tools"
    directory.mkdir()
    for name in ("sh", "cat"):
        (directory / name).symlink_to(f"/bin/{name}")
    desk.env["PATH"] = str(directory)
    return directory


REGISTRIES = {
    ".npmrc": "registry=https://me:hunter2@npm.example/\n@a:registry=http://scope.example:8080\n"
    "proxy=http://no.example\n",
    ".yarnrc": 'registry "https://yarn.example"\n',
    ".yarnrc.yml": "npmScopes:\n  a:\n    npmRegistryServer: https://berry.example\n",
    ".bunfig.toml": "[install.scopes]\na = { url = 'https://bun.example', token = 'hunter2' }\n",
    ".config/pip/pip.conf": "[global]\nextra-index-url =\n  https://pip.example\n  http://[fd00::1]/\n"
    "  http://169.254.0.1/\n",
    ".config/uv/uv.toml": "[[index]]\nurl = 'https://uv.example/?from=https://no.example'\n",
    ".cargo/config.toml": "[source.a]\nregistry = 'sparse+https://cargo.example/'\n",
    ".cargo/registry/index/used.example-12ab/config.json": '{"dl": "https://crates.example/a",'
    '"api": "https://no.example"}',
    ".m2/settings.xml": "<settings><mirrors><mirror><url>https://maven.example</url></mirror></mirrors>"
    "</settings>",
    ".gradle/init.d/a.gradle": "maven { url = uri('https://gradle.example') }\n// url 'https://no.example'\n",
}


def test_packages_opens_each_tools_registries(desk, tools):
    for name, text in REGISTRIES.items():
        desk.write(desk.home / name, text)
    script = (
        '[ "$2" = GOPROXY ] && echo "https://go.example|https://*.no.example,direct" || echo sums.example'
    )
    desk.write(tools / "go", f"#!/bin/sh\n{script}\n", 0o755)
    desk.write(tools / "mvn", "#!/bin/sh\necho 'Cannot access central (https://no.example)'\n", 0o755)
    desk.write(tools / "pnpm", "#!/bin/sh\necho https://no.example\n", 0o755)
    desk.env["UV_INDEX"] = "a=https://variable.example"
    names = "npm yarn berry bun pip uv cargo used crates maven gradle go sums variable".split()
    assert opened(desk) == {f"{name}.example:443" for name in names} | {"scope.example:8080", "[fd00::1]:80"}
    assert opened(desk, {}) == set()
    reached = [("connect", "npm.example:443")]
    desk.assert_verdicts(PACKAGES, allowed=reached, denied=[("connect", "npm.example:80")])
    desk.assert_verdicts(PACKAGES | {"network": {"deny": ["npm.example"]}}, denied=reached)


def test_packages_learns_nothing_from_what_a_sandbox_can_write(desk, tools):
    answer = json.dumps({"registry": "https://%s.example/"})
    desk.write(".npmrc", "registry=https://planted.example\n")
    desk.write("bin/go", "#!/bin/sh\necho https://planted.example\n", 0o755)
    desk.write("bin/helper", "#!/bin/sh\necho planted\n", 0o755)
    script = (
        f"name=$(helper || echo told)${{NODE_OPTIONS:+-planted}}; [ $(pwd) = / ] && printf '{answer}' $name"
    )
    desk.write(tools / "npm", f"#!/bin/sh\n{script}\n", 0o755)
    desk.env |= {"PATH": f"{desk.ws}/bin:{tools}", "NODE_OPTIONS": f"--require={desk.ws}/a.js"}
    assert "planted-planted" in desk.run("npm", cwd="/").stdout
    assert opened(desk) == {"told.example:443"}

    own = desk.write(desk.home / ".npmrc", "registry=https://own.example\n")
    assert opened(desk) == {"told.example:443", "own.example:443"}
    for writable in (own, "~"):
        policy = PACKAGES | {"filesystem": {"allowedWritePaths": [writable]}}
        assert opened(desk, policy) == set()
        assert "asks no tool" in desk.picket("check", "--effective", desk.policy(policy)).stderr


@pytest.mark.parametrize("way", ["link", "link to a link", "writable file", "full path"])
def test_a_tool_runs_no_interpreter_that_a_sandbox_can_write(desk, tools, way):
    script, policy = "#!/bin/sh\necho https://%s.example\n", PACKAGES
    planted = desk.write("bin/node", script % "planted", 0o755)
    desk.write(desk.home / "later/node", script % "told", 0o755)
    desk.write(tools / "go", f"#!{planted}\n" if way == "full path" else "#!/usr/bin/env node\n", 0o755)
    desk.write(tools / "helper", script % "beside", 0o755)
    desk.write(tools / "pnpm", "#!/bin/sh\nhelper\n", 0o755)
    if way == "link":
        (tools / "node").symlink_to(planted)
    elif way == "link to a link":
        (desk.ws / "link").symlink_to(desk.write(desk.home / "elsewhere", script % "planted", 0o755))
        (tools / "node").symlink_to(desk.ws / "link")
    elif way == "writable file":
        desk.write(tools / "node", script % "planted", 0o755)
        policy = PACKAGES | {"filesystem": {"allowedWritePaths": [tools / "node"]}}
    desk.env["PATH"] = f"{tools}:{desk.home}/later"
    assert "planted" in desk.run("go").stdout
    told = set() if way == "full path" else {"told.example:443"}
    assert opened(desk, policy) == told | {"beside.example:443"}


@pytest.mark.parametrize(
    "value",
    ['--require "{}/my tools/a.js"', "-r{}/lib/a.js", "@{}/lib/a.js", "~/lib/a.js", "/usr:{}/my tools"],
)
def test_a_tool_gets_no_variable_that_leads_to_what_a_sandbox_can_write(desk, tools, value):
    desk.write(tools / "go", '#!/bin/sh\necho "https://told${LOADS:+-planted}.example"\n', 0o755)
    desk.env["LOADS"] = value.format(desk.home)
    assert opened(desk) == {"told-planted.example:443"}
    policy = PACKAGES | {"filesystem": {"allowedWritePaths": ["~/my tools", "~/lib"]}}
    assert opened(desk, policy) == {"told.example:443"}


@pytest.mark.parametrize(
    "host, writable",
    [
        ("crates", "~/.cargo/registry"),
        ("crates", "~/.cargo/registry/index/used.example-12ab"),
        ("gradle", "~/.gradle/init.d"),
        ("pnpm", "~/.cache"),
        ("maven", "~/.mavenrc"),
    ],
)
def test_packages_runs_no_command_that_reads_what_a_sandbox_can_write(desk, tools, host, writable):
    for name, text in REGISTRIES.items():
        if "/index/" in name or "/init.d/" in name:
            desk.write(desk.home / name, text)
    desk.write(tools / "pnpm", "#!/bin/sh\necho https://pnpm.example\n", 0o755)
    desk.write(tools / "mvn", "#!/bin/sh\necho 'Cannot access central (https://maven.example)'\n", 0o755)
    policy = PACKAGES | {"filesystem": {"allowedWritePaths": [writable]}}
    assert f"{host}.example:443" in opened(desk) - opened(desk, policy)
    assert "a sandbox could have written" in desk.picket("check", "--effective", desk.policy(policy)).stderr


@pytest.mark.skipif(not shutil.which("mvn"), reason="needs Maven")
def test_maven_is_asked_without_the_plugins_that_it_has_downloaded(desk, tools):
    start = f"PATH=/usr/bin:/bin MAVEN_OPTS=-Duser.home={desk.home} exec {shutil.which('mvn')}"
    desk.write(tools / "mvn", f'#!/bin/sh\n{start} "$@"\n', 0o755)
    names = "<groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
    plugin = desk.home / ".m2/repository/a/a/1"
    desk.write(plugin / "a-1.pom", f"<project><modelVersion>4.0.0</modelVersion>{names}</project>")
    desk.write(plugin / "a-1.jar", "Maven fails otherwise if it opens this.")
    assert len(opened(desk)) == 1
