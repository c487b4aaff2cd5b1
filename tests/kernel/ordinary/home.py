"""A lived-in home: settings with tokens among them, some as symlinks into a folder of dotfiles."""

import hashlib
import json

from places import ADDRESS, HOME, TOKEN, URL

WITH_PASSWORD = f"http://alice:{TOKEN}@{ADDRESS}"

FILES = {
    "dotfiles/bashrc": "alias ll='ls -l'\n",
    "dotfiles/gitconfig": """
        [user]
        name = Alice
        email = alice@example.com
        [init]
        defaultBranch = main
        [include]
        path = ~/dotfiles/git-aliases
    """,
    "dotfiles/git-aliases": "[alias]\nlast = log -1 --format=%s\n",
    "dotfiles/git/ignore": "*.swp\n",
    "dotfiles/npmrc": f"""
        ignore-scripts=true
        save-exact=true
        @acme:registry={URL}/npm-private/
        //{ADDRESS}/npm-private/:_authToken={TOKEN}
    """,
    "dotfiles/uv/uv.toml": f'[[index]]\nname = "acme"\nurl = "{WITH_PASSWORD}/python-private"\n',
    ".yarnrc": "disable-self-update-check true\n",
    ".yarnrc.yml": f"""
        enableTelemetry: false
        unsafeHttpWhitelist: [127.0.0.1]
        npmScopes:
          acme:
            npmRegistryServer: {URL}/npm-private
            npmAuthToken: {TOKEN}
    """,
    ".config/pip/pip.conf": f"""
        [global]
        extra-index-url = {WITH_PASSWORD}/python-private
        disable-pip-version-check = true
    """,
    ".config/pypoetry/config.toml": "[virtualenvs.options]\nno-pip = true\n",
    ".config/pypoetry/auth.toml": f'[pypi-token]\nacme = "{TOKEN}"\n',
    ".cargo/config.toml": "[alias]\nrun-quietly = 'run --quiet'\n[build]\nincremental = false\n",
    ".cargo/credentials.toml": f'[registry]\ntoken = "{TOKEN}"\n',
    ".config/go/env": f"GOPROXY={URL}/go\nGOSUMDB=off\nCGO_ENABLED=0\n",
    ".config/go/telemetry/mode": "off",
    ".m2/settings.xml": f"""
        <settings>
          <mirrors><mirror><id>acme</id><mirrorOf>*</mirrorOf><url>{URL}/maven</url></mirror></mirrors>
          <servers><server><id>acme</id><username>alice</username><password>{TOKEN}</password></server></servers>
        </settings>
    """,
    ".gradle/gradle.properties": f"shopVersion=7\nacmePassword={TOKEN}\n",
    ".config/gh/config.yml": 'version: "1"\ngit_protocol: ssh\naliases:\n    mine: pr list --author @me\n',
    ".config/gh/hosts.yml": f"git.example.com:\n    user: alice\n    oauth_token: {TOKEN}\n",
    ".docker/config.json": json.dumps(
        {"auths": {"registry.example.com": {"identitytoken": TOKEN}}, "currentContext": "builder"}
    ),
    f".docker/contexts/meta/{hashlib.sha256(b'builder').hexdigest()}/meta.json": json.dumps(
        {"Name": "builder", "Metadata": {}, "Endpoints": {"docker": {"Host": "unix:///run/builder.sock"}}}
    ),
    ".config/mise/config.toml": '[tools]\nnode = "20"\n[env]\nAPI_TOKEN = "%s"\n[settings]\noffline = true\n'
    % TOKEN,
    ".config/fontconfig/fonts.conf": "<fontconfig/>\n",
    ".netrc": f"machine git.example.com login alice password {TOKEN}\n",
    ".aws/credentials": f"[default]\naws_secret_access_key = {TOKEN}\n",
    ".ssh/id_ed25519": f"{TOKEN}\n",
    ".pki/nssdb/pkcs11.txt": "",
    ".config/chromium/Default/Cookies": f"{TOKEN}\n",
    "src/diary/notes.txt": "Another project.\n",
}

LINKS = {
    ".bashrc": "dotfiles/bashrc",
    ".gitconfig": "dotfiles/gitconfig",
    ".npmrc": "dotfiles/npmrc",
    ".config/git": "../dotfiles/git",
    ".config/uv": "../dotfiles/uv",
}

# With these, the same commit has the same id in every run.
GIT_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2024-05-01T12:00:00Z")
VARIABLES = {"HOME": str(HOME), "SHELL": "/bin/bash", "SERVER": URL, "GITHUB_TOKEN": TOKEN, **GIT_DATES}
