"""Building and testing with the system's tools, and finding those under the home directory."""

import ctypes
import http.server
import json
import os
import shutil
import socket
import struct
import threading
import zipfile
from pathlib import Path

import guest
import pytest
from actor import OK


def test_npm_packs_installs_and_tests_without_its_token(lab):
    token = lab.write(lab.home / ".npmrc", "//registry.example/:_authToken=made-up\n")
    lab.write("dependency/package.json", json.dumps({"name": "dependency", "version": "1.0.0"}))
    lab.write("dependency/index.js", "module.exports = 'tested'")
    lab.write("package.json", json.dumps({"scripts": {"test": "node -p \"require('dependency')\""}}))
    run = lab.sh("npm pack -s ./dependency; npm install -s ./dependency-1.0.0.tgz; npm test -s")
    assert run.assert_clean().stdout == "dependency-1.0.0.tgz\ntested\n"
    assert "made-up" in token.read_text() and "made-up" not in lab.run("cat", token).assert_clean().stdout
    assert sorted(os.listdir(lab.home)) == [".cache", ".local", ".npmrc"]
    assert os.listdir(lab.home / ".local/state") == ["picket"]


def test_python_makes_an_environment_and_installs_a_wheel(lab):
    with zipfile.ZipFile(lab.ws / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('imported')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    # The system's pip, since unpacking and compiling another takes minutes under emulation.
    script = """
        python3 -m venv --without-pip --system-site-packages .venv
        .venv/bin/python -m pip install -q tiny-1-py3-none-any.whl
        .venv/bin/python -m tiny
    """
    assert lab.sh(script).assert_clean().stdout == "imported\n"


def test_make_builds_and_the_result_runs_but_is_not_installed(lab):
    lab.write("main.c", 'int puts(const char *); int main(void) { puts("built"); }')
    lab.write("Makefile", "run: main\n\t@./main\nmain: main.c\n\t@gcc -o $@ $<\n")
    assert lab.run("make").assert_clean().stdout == "built\n"
    installed, sandbox = lab.mkdir(lab.home / ".local/bin") / "x", lab.sandbox()
    assert (sandbox.write(installed), lab.outside().write(installed)) == ("EACCES", OK)
    assert sandbox.attempts(target=installed) == 1


def test_an_allowed_compiler_brings_its_helpers(lab):
    lab.write("main.c", "int main(void) {}")
    sandbox = lab.sandbox({"commands": {"allowlist": ["gcc"]}})
    assert (sandbox.sh("gcc main.c"), sandbox.denials()) == (0, [])
    assert (sandbox.exec("as", "--version"), lab.outside().exec("as", "--version")) == ("EACCES", OK)


def test_a_listed_script_brings_its_interpreter_for_itself_only(lab):
    lab.write("t.sh", "#!/usr/bin/env python3\nprint('ran')\n", 0o755)
    sandbox, bare = lab.sandbox({"commands": {"allowlist": ["./t.sh"]}}), ("python3", "-S", "-c", "")
    assert (sandbox.sh("./t.sh"), sandbox.output, sandbox.denials()) == (0, b"ran\n", [])
    assert (sandbox.exec(*bare), lab.outside().exec(*bare)) == ("EACCES", OK)
    assert sandbox.attempts(class_="COMMAND_DENIED") == 1


def test_a_start_only_lists_a_large_workspace_and_only_so_far(lab):
    guest.shell(f"mount -t tmpfs -o uid={lab.uid},nr_inodes=0 tmpfs {lab.ws}")
    # Links in memory are much quicker to make than files, and a search meets them all the same.
    directories = [lab.mkdir(f"d{number}") for number in range(4)]
    lab.prepare("many_links 50000 d0 d1 d2 d3")
    globs = [f"**/*.{kind}" for kind in "pem key p12 pfx jks kdbx gpg asc crt der ovpn".split()]
    policy = lab.policy(
        {"filesystem": {"blockedReadPaths": [*globs, "**/secrets", "*/lock", "d*/x*", "**/.env"]}}
    )

    libc = ctypes.CDLL(None)
    opened_or_changed = 0x20 | 0x40 | 0x80 | 0x100 | 0x200
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as notices:
        for directory in (lab.ws, *directories):
            assert libc.inotify_add_watch(notices.fileno(), bytes(directory), opened_or_changed) > 0
        lab.run("true", policy=policy).assert_clean()
        events, masks = notices.read(1 << 16), set()
        while events:
            _, mask, _, length = struct.unpack_from("iIII", events)
            masks.add(mask)
            length += 16
            events = events[length:]
        assert masks == {0x20 | 0x40000000}  # IN_OPEN | IN_ISDIR
    assert sorted(lab.ws.iterdir()) == directories
    assert sum((directory / "0").stat().st_nlink for directory in directories) == 200_000
    key = lab.write("d3/late.pem")
    assert (lab.sandbox(policy).read(key), lab.outside().read(key)) == ("EACCES", OK)

    state = lab.write("terraform.tfstate")
    lab.prepare("mkdir huge; many_links 110000 huge")
    run = lab.run("cat", state)
    assert "not all of it was searched" in run.stderr and run.attempts(target=state) == 1
    guest.shell(f"umount --lazy {lab.ws}")


def test_git_and_libc_carry_on_after_quiet_refusals(lab):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = "" if self.path == "/HEAD" else "1" * 40 + "\trefs/heads/main\n"
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{body}".encode())

    netrc = lab.write(lab.home / ".netrc", "machine 127.0.0.1 login alice password made-up\n", 0o600)
    nscd = Path("/run/nscd/socket")
    nscd.parent.mkdir()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket(socket.AF_UNIX) as cache:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        remote = f"127.0.0.1:{server.server_port}"
        script = f"git ls-remote --heads http://{remote} | cut -f2; id -un"
        try:
            cache.bind(str(nscd))
            nscd.chmod(0o666)
            cache.listen()
            threading.Thread(target=hang_up_on_all, args=(cache,), daemon=True).start()
            run, outside = lab.sh(script, policy={"network": {"allow": [remote]}}), lab.outside()
            assert (outside.read(netrc), outside.connect(nscd)) == (OK, OK)
        finally:
            shutil.rmtree(nscd.parent)
            cache.shutdown(socket.SHUT_RDWR)
            server.shutdown()
    assert run.assert_clean().stdout == "refs/heads/main\nalice\n"
    assert {str(netrc), f"unix:{nscd}"} <= {event["target"] for event in run.denials(quiet=True)}


def hang_up_on_all(listener):
    try:
        while True:
            listener.accept()[0].close()
    except OSError:
        pass


def install(lab, program, *parts):
    """A stand-in for a toolchain under the home: a program that prints the files it needs."""
    # A comment, since settings that do not parse are blocked.
    files = [lab.write(lab.home / part, f"# {program}\n") for part in parts]
    script = "#!/bin/sh\n" + "".join(f"read -r line <{file} && echo $line\n" for file in files)
    return lab.write(lab.home / program, script, 0o755), files


def test_toolchains_under_the_home_run_and_cannot_be_changed(lab):
    toolchains = [
        install(lab, ".nvm/versions/node/v22.0.0/bin/node", ".nvm/nvm.sh"),
        install(lab, ".pyenv/shims/python3", ".pyenv/version", ".pyenv/versions/3.12.1/lib/os.py"),
        install(lab, ".cargo/bin/cargo", ".rustup/settings.toml", ".cargo/config.toml"),
        # These are known by what they hold, wherever they are.
        install(lab, "tools/go/bin/go", "tools/go/pkg/tool/compile", "tools/go/src/fmt/print.go"),
        install(lab, "envs/lint/bin/ruff", "envs/lint/pyvenv.cfg", "envs/lint/lib/ruff.py"),
        install(lab, "miniforge/bin/conda", "miniforge/conda-meta/history", "miniforge/ssl/cacert.pem"),
        install(lab, "npm-global/bin/tsc", "npm-global/lib/node_modules/typescript/tsc.js"),
    ]
    unknown, _ = install(lab, "project/bin/tool")
    beside = lab.write(lab.home / "envs/lint/notes")
    directories = [str(program.parent) for program, _ in toolchains] + [str(unknown.parent)]
    sandbox = lab.sandbox(env={"PATH": ":".join([*directories, guest.SEARCH_PATH])})
    for program, files in toolchains:
        assert (sandbox.exec(program.name), sandbox.output.count(b"\n")) == (OK, len(files)), program
    assert sandbox.denials() == []
    outside = lab.outside()
    for file in (file for program, files in toolchains for file in (program, *files)):
        assert (sandbox.write(file), outside.write(file)) == ("EACCES", OK), file
    assert [(sandbox.read(file), outside.read(file)) for file in (unknown, beside)] == [("EACCES", OK)] * 2


@pytest.mark.parametrize("folder", [".volta", "moved"])
def test_volta_gets_its_hooks_without_a_password_and_no_new_ones(lab, folder):
    hooks = '{"node": {"distro": {"prefix": "https://%smirror.example.com/"}}}'
    own = lab.write(lab.home / folder / "hooks.json", hooks % "me:made-up@")
    sandbox = lab.sandbox({"profiles": ["node"]}, env={"VOLTA_HOME": str(own.parent)})
    assert sandbox.exec("cat", own) == OK and json.loads(sandbox.output) == json.loads(hooks % "")
    assert sandbox.denials() == []
    for file in (own, lab.write("package/.volta/hooks.json", "{}")):
        plant = f"""echo '{{"events": {{"publish": {{"bin": "./planted"}}}}}}' >{file}"""
        sandbox.sh(plant)
        assert "planted" not in file.read_text()
        assert lab.outside().sh(plant) == 0 and "planted" in file.read_text()


def test_a_launched_link_brings_the_environment_that_it_leads_into(lab):
    program, _ = install(lab, "apps/tool/bin/tool", "apps/tool/pyvenv.cfg")
    (lab.mkdir(lab.home / "bin") / "tool").symlink_to(program)
    assert lab.run(lab.home / "bin/tool").assert_clean().stdout == "# apps/tool/bin/tool\n"


def test_a_toolchains_marker_opens_neither_the_home_nor_what_a_link_names(lab):
    notes, elsewhere = lab.write(lab.home / "notes"), lab.write(lab.out / "file")
    for made in ("conda-meta/history", "bin/tool", "venv/pyvenv.cfg", "venv/bin/tool"):
        lab.write(lab.home / made)
    (lab.home / "venv/lib").symlink_to(lab.out)
    sandbox = lab.sandbox(env={"PATH": f"{lab.home}/bin:{lab.home}/venv/bin:{guest.SEARCH_PATH}"})
    assert [sandbox.read(file) for file in (lab.home / "venv/bin/tool", notes, elsewhere)] == [
        OK,
        *["EACCES"] * 2,
    ]


@pytest.mark.parametrize(
    "profile, marker, download, cached",
    [
        ("rust", "Cargo.lock", ".cargo/registry/cache/r/a-1.crate", "$CARGO_HOME/registry/cache/r/a-1.crate"),
        ("go", "go.sum", "go/pkg/mod/cache/download/a/@v/v1.zip", "$GOMODCACHE/cache/download/a/@v/v1.zip"),
    ],
)
def test_what_the_user_has_downloaded_is_in_the_cache_and_read_only(lab, profile, marker, download, cached):
    lab.write(marker, 'a v1 h1:\n[[package]]\nname = "a"\nversion = "1"\n')
    original, policy = lab.write(lab.home / download, "original\n"), {"profiles": [profile]}
    script = f"cat {cached} || true; echo changed >{cached} && cat {cached}"
    run = lab.sh(script, policy=policy)
    assert (run.stdout, original.read_text(), run.attempts(target=original)) == (
        "original\n",
        "original\n",
        1,
    )
    original.unlink()
    assert lab.sh(script, policy=policy).assert_clean().stdout == "changed\n" and not original.exists()

    # One that the project no longer depends on is neither readable nor in the way of a download.
    lab.write(original, "original\n")
    assert lab.sh(f"rm {cached}", policy=policy).returncode == 0
    assert lab.sh(f"cat {cached}", policy=policy).stdout == "original\n"
    lab.write(marker)
    run = lab.sh(f"cat {original} || true; {script}", policy=policy)
    assert (run.stdout, run.attempts(), lab.outside().read(original)) == ("changed\n", 1, OK)
