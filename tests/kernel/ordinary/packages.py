"""Generates the files that each registry would serve, for a few tiny packages."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

from places import URL


def tarball(top, files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode, member.mtime = len(text), 0o755 if text[:2] == "#!" else 0o644, 10**9
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip:
        for name, text in files.items():
            zip.writestr(name, text)
    return archive.getvalue()


def npm(registry, name, files=(), **fields):
    manifest = {"name": name, "version": "1.0.0", **fields}
    files = {
        "package.json": json.dumps(manifest),
        "index.js": f"module.exports = 'from {name}'",
        **dict(files),
    }
    content, path = tarball("package", files), f"{registry}/{name}/-/{name.split('/')[-1]}-1.0.0.tgz"
    dist = {
        "tarball": f"{URL}/{path}",
        "shasum": hashlib.sha1(content).hexdigest(),
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode(),
    }
    listing = {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "time": dict.fromkeys(("created", "modified", "1.0.0"), "2020-01-01T00:00:00.000Z"),
        "versions": {"1.0.0": {**manifest, "dist": dist}},
    }
    return {path: content, f"{registry}/{name}/index.json": json.dumps(listing)}


def yarn_release(version):
    """What Corepack asks for. Every version leads to the one real Yarn that was fetched."""
    return {f"npm/yarn/{version}": json.dumps({"dist": {"tarball": f"{URL}/npm/yarn/-/yarn.tgz"}})}


def wheel(index, name, files=()):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}/__init__.py": f"def main():\n    print('from {name}')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        **dict(files),
    }
    record = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    content, file = zipped({**files, f"{info}/RECORD": record}), f"{name}-1.0-py3-none-any.whl"
    page = f'<!DOCTYPE html><a href="{file}#sha256={hashlib.sha256(content).hexdigest()}">{file}</a>'
    return {f"{index}/{name}/{file}": content, f"{index}/{name}/index.html": page}


def crate(name):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    source = f'pub const TEXT: &str = "from {name}";\n'
    content = tarball(f"{name}-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": source})
    digest = hashlib.sha256(content).hexdigest()
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest, "yanked": False}
    return {
        "cargo/config.json": json.dumps({"dl": f"{URL}/cargo/files"}),
        f"cargo/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry) + "\n",
        f"cargo/files/{name}/1.0.0/download": content,
    }


def module(name):
    path = f"example.com/{name}"
    files = {"go.mod": f"module {path}\n", "text.go": f'package {name}\n\nconst Text = "from {name}"\n'}
    return {
        f"go/{path}/@v/list": "v1.0.0\n",
        f"go/{path}/@v/v1.0.0.info": json.dumps({"Version": "v1.0.0", "Time": "2020-01-01T00:00:00Z"}),
        f"go/{path}/@v/v1.0.0.mod": files["go.mod"],
        f"go/{path}/@v/v1.0.0.zip": zipped({f"{path}@v1.0.0/{file}": text for file, text in files.items()}),
    }


def coordinates(name):
    return f"<groupId>example</groupId><artifactId>{name}</artifactId><version>1.0</version>"


def artifact(name):
    stem = f"maven/example/{name}/1.0/{name}-1.0"
    return {
        f"{stem}.pom": f"<project><modelVersion>4.0.0</modelVersion>{coordinates(name)}</project>",
        f"{stem}.jar": zipped({f"{name}.txt": f"from {name}\n"}),
    }


def generate():
    """Maps each path on the server to its content."""
    program = {"cli.js": "#!/usr/bin/env node\nconsole.log('from shout')\n"}
    secret_looking = {".env": "MODE=test\n", "test/server.key": "a test's key\n"}
    parts = [
        npm("npm", "shout", program, bin={"shout": "cli.js"}),
        npm("npm", "scripted", scripts={"postinstall": "touch script-ran"}),
        npm("npm", "fixtures", secret_looking),
        npm("npm-private", "@acme/billing"),
        *map(yarn_release, ("1.0.0", "1.1.0")),
        wheel("python", "fixtures", {f"fixtures/{name}": text for name, text in secret_looking.items()}),
        wheel("python-private", "billing"),
    ]
    for name in ("greet", "extra"):
        parts += [npm("npm", name), wheel("python", name), crate(name), module(name), artifact(name)]
    return {path: content for part in parts for path, content in part.items()}
