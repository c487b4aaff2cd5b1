"""Where each tool's own installer puts it in a home. scripts/fetch-toolchains has the tools themselves."""

import hashlib
import json
import os
import re
import sysconfig
import zipfile
from dataclasses import dataclass, field

from places import HOME, URL, fixture


@dataclass
class Toolchain:
    """Paths start at the home. Each mount's source is absolute, or starts with a name to fetch."""

    mounts: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)
    path: tuple = ()
    variables: dict = field(default_factory=dict)


def fetched(name):
    return fixture() / "toolchains" / name


def version(name):
    return os.readlink(fetched(name)).rpartition("-")[2]


NODE = ".nvm/versions/node/v20.0.0"
SYSTEM_NODE = os.path.realpath("/usr/bin/node" if os.path.exists("/usr/bin/node") else "/usr/local/bin/node")


def node():
    return Toolchain(
        {f"{NODE}/bin/node": SYSTEM_NODE}, path=[f"{NODE}/bin"], variables={"NVM_DIR": f"{HOME}/.nvm"}
    )


def npm_global(name, command, program):
    return Toolchain(
        {f"{NODE}/lib/node_modules/{name}": name},
        links={f"{NODE}/bin/{command}": f"../lib/node_modules/{name}/{program}"},
    )


def program(name, folder=".local/bin"):
    return Toolchain({f"{folder}/{name}": f"{name}/{name}"}, path=[folder])


def python_application(name, place, module, function):
    start = f"#!{HOME}/{place}/bin/python\nfrom {module} import {function}\nraise SystemExit({function}())\n"
    return Toolchain(
        {f"{place}/lib/python{sysconfig.get_python_version()}/site-packages": name},
        {f"{place}/pyvenv.cfg": "home = /usr/bin\n", f"{place}/bin/{name}": start},
        {f"{place}/bin/python": "/usr/bin/python3", f".local/bin/{name}": f"{HOME}/{place}/bin/{name}"},
        [".local/bin"],
    )


def pipx():
    """With the pip that it shares among its applications, which it would otherwise download."""
    manager = python_application("pipx", ".local/share/pipx/venvs/pipx", "pipx.main", "cli")
    shared = python_application("pip", ".local/share/pipx/shared", "pip._internal.cli.main", "main")
    manager.mounts |= dict.fromkeys(shared.mounts, "pipx")
    manager.files |= shared.files
    manager.links[".local/share/pipx/shared/bin/python"] = "/usr/bin/python3"
    return manager


def sdkman(name, variable):
    folder = f".sdkman/candidates/{name}"
    return Toolchain(
        {f"{folder}/{version(name)}": name},
        links={f"{folder}/current": version(name)},
        path=[f"{folder}/current/bin"],
        variables={variable: f"{HOME}/{folder}/current"},
    )


def java():
    jdk = sdkman("java", "JAVA_HOME")
    # Under emulation, the optimising compiler costs far more than it gains.
    jdk.variables["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    return jdk


def base36(number):
    return base36(number // 36) + "0123456789abcdefghijklmnopqrstuvwxyz"[number % 36] if number else ""


def gradle():
    """A project's wrapper, and the distribution as that wrapper leaves it."""
    name = f"gradle-{version('gradle')}"
    url = f"{URL}/{name}-bin.zip"
    folder = f".gradle/wrapper/dists/{name}-bin/{base36(int(hashlib.md5(url.encode()).hexdigest(), 16))}"
    with zipfile.ZipFile(next(fetched("gradle").glob("lib/plugins/gradle-wrapper-main-*.jar"))) as plugin:
        wrapper = plugin.read("gradle-wrapper.jar")
    files = {
        f"{folder}/{name}-bin.zip.ok": "",
        f"{folder}/{name}-bin.zip.lck": "",
        "src/shop/gradle/gradlew": '#!/bin/sh\nexec java $GRADLE_OPTS -jar gradle/wrapper/*.jar "$@"\n',
        "src/shop/gradle/gradle/wrapper/gradle-wrapper.jar": wrapper,
        "src/shop/gradle/gradle/wrapper/gradle-wrapper.properties": f"distributionUrl={url}\n",
    }
    return Toolchain({f"{folder}/{name}": "gradle"}, files)


def rust():
    folder = ".rustup/toolchains/stable-x86_64-unknown-linux-gnu"
    links = {f".cargo/bin/{name}": f"{HOME}/{folder}/bin/{name}" for name in ("cargo", "rustc", "rustdoc")}
    return Toolchain({folder: "rust"}, links=links, path=[".cargo/bin"])


def playwright():
    """The system's Chromium stands in for the one that Playwright would download."""
    browsers = json.loads((fetched("playwright") / "browsers.json").read_text())["browsers"]
    revision = next(browser["revision"] for browser in browsers if browser["name"] == "chromium")
    folder = f".cache/ms-playwright/chromium_headless_shell-{revision}"
    return Toolchain(
        {
            f"{folder}/chromium": "/usr/lib/chromium",
            "src/shop/browser/node_modules/playwright-core": "playwright",
        },
        {f"{folder}/INSTALLATION_COMPLETE": ""},
        {f"{folder}/chrome-headless-shell-linux64/chrome-headless-shell": "../chromium/chromium"},
    )


def puppeteer():
    """The same for Puppeteer."""
    revisions = (fetched("puppeteer") / "puppeteer-core/lib/cjs/puppeteer/revisions.js").read_text()
    folder = ".cache/puppeteer/chrome/linux-" + re.search(r"chrome: '(.*)'", revisions)[1]
    return Toolchain(
        {f"{folder}/chromium": "/usr/lib/chromium", "src/shop/browser/node_modules": "puppeteer"},
        links={f"{folder}/chrome-linux64/chrome": "../chromium/chromium"},
    )


def corepack():
    """As `corepack enable` leaves it. The server signs nothing."""
    manager = npm_global("corepack", "corepack", "dist/corepack.js")
    manager.links |= npm_global("corepack", "yarn", "dist/yarn.js").links
    manager.variables = {"COREPACK_NPM_REGISTRY": f"{URL}/npm", "COREPACK_INTEGRITY_KEYS": "0"}
    return manager


def fnm():
    folder = ".local/share/fnm"
    installation = f"{folder}/node-versions/v20.0.0/installation"
    manager = managing_node("fnm", installation)
    manager.links[f"{folder}/aliases/default"] = f"{HOME}/{installation}"
    return manager


def pnpm():
    folder = ".local/share/pnpm"
    return Toolchain(
        {f"{folder}/bin/pnpm": "pnpm/pnpm"},
        path=[f"{folder}/bin"],
        variables={"PNPM_HOME": f"{HOME}/{folder}"},
    )


def managing_node(name, installs):
    manager = program(name)
    manager.mounts[f"{installs}/bin/node"] = SYSTEM_NODE
    return manager


# By the name that a job gives: how it is laid out. That name is fetched, unless the system has the tool.
FROM_SYSTEM = {"node"}
TOOLCHAINS = {
    "node": node,
    "pnpm": pnpm,
    "pnpm10": lambda: npm_global("pnpm10", "pnpm", "bin/pnpm.cjs"),
    "yarn": lambda: npm_global("yarn", "yarn", "bin/yarn.js"),
    "yarn-berry": lambda: npm_global("yarn-berry", "yarn", "bin/yarn.js"),
    "corepack": corepack,
    "bun": lambda: Toolchain({".bun/bin/bun": "bun/bin/bun"}, path=[".bun/bin"]),
    "uv": lambda: program("uv"),
    "poetry": lambda: python_application(
        "poetry", ".local/share/pypoetry/venv", "poetry.console.application", "main"
    ),
    "pipx": pipx,
    "rust": rust,
    "go": lambda: Toolchain({f"sdk/go{version('go')}": "go"}, path=[f"sdk/go{version('go')}/bin"]),
    "ccache": lambda: Toolchain(
        {".local/bin/ccache": "ccache/bin/ccache", ".local/lib": "ccache/lib"}, path=[".local/bin"]
    ),
    "java": java,
    "maven": lambda: sdkman("maven", "MAVEN_HOME"),
    # The server has these.
    "maven-plugins": Toolchain,
    "yarn-archive": Toolchain,
    "gradle": gradle,
    "playwright": playwright,
    "puppeteer": puppeteer,
    "mise": lambda: managing_node("mise", ".local/share/mise/installs/node/20.0.0"),
    "fnm": fnm,
    "gh": lambda: program("gh"),
    "docker": lambda: program("docker"),
}
