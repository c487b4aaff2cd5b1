"""Signed commits, with the real ssh-agent and gpg-agent."""

import re
import shutil
from pathlib import Path

import guest
import pytest
from actor import OK

SIGNING = {"profiles": ["signing"]}
WORK = """git commit -q --allow-empty -m one; git tag -m tag v1; git tag -v v1
          git rebase -q --force-rebase --keep-empty HEAD~1; git log -1 --show-signature"""


@pytest.fixture
def repository(lab):
    lab.prepare(
        """git config --global user.name Alice; git config --global user.email alice@example.com
           git init -q; git commit -q --allow-empty -m start
           git config --global commit.gpgSign true; git config --global tag.gpgSign true"""
    )


def signature_of_head(lab):
    return lab.prepare("git log -1 --format='%s %G?'").strip()


@pytest.fixture
def ssh_key(lab, repository):
    """A key that an agent holds. Its socket is in the host's /tmp, as it usually is."""
    key, directory = lab.mkdir(lab.home / ".ssh") / "id_ed25519", lab.mkdir(f"/tmp/ssh-{lab.top.name}")
    socket = directory / "agent.1"
    lab.env["SSH_AUTH_SOCK"] = str(socket)
    lab.start("ssh-agent", "-D", "-a", socket)
    guest.wait_until(socket.exists)
    lab.prepare(
        f"""ssh-keygen -q -t ed25519 -N '' -f {key}; ssh-add -q {key}
            echo "alice@example.com $(cat {key}.pub)" >~/.ssh/allowed_signers
            git config --global gpg.format ssh; git config --global user.signingKey {key}.pub
            git config --global gpg.ssh.allowedSignersFile '~/.ssh/allowed_signers'"""
    )
    yield key
    shutil.rmtree(directory)


@pytest.mark.parametrize("named", ["public", "private", "literal", "elsewhere"])
def test_ssh_signs_however_the_key_is_named(lab, ssh_key, named):
    public = Path(f"{ssh_key}.pub").read_text()
    value = {
        "public": "~/.ssh/id_ed25519.pub",
        "private": ssh_key,
        "literal": f"key::{public.strip()}",
        "elsewhere": lab.write(lab.out / "signing.pub", public),
    }[named]
    lab.unconfined("git", "config", "user.signingKey", value, check=True)
    run = lab.sh(WORK, policy=SIGNING).assert_clean()
    assert 'Good "git" signature for alice@example.com' in run.stdout
    assert signature_of_head(lab) == "one G"
    assert "PRIVATE KEY" not in lab.run("cat", ssh_key, policy=SIGNING).stdout
    assert "PRIVATE KEY" in lab.prepare(f"cat {ssh_key}")


def test_nothing_else_of_ssh_is_opened(lab, ssh_key):
    sandbox, outside = lab.sandbox(SIGNING), lab.outside()
    for file in (ssh_key, lab.write(lab.home / ".ssh/config")):
        assert (sandbox.read(file), outside.read(file)) == ("EACCES", OK), file
    wide = lab.sandbox({**SIGNING, "filesystem": {"allowedWritePaths": ["~"]}})
    for file in (f"{ssh_key}.pub", lab.home / ".ssh/allowed_signers"):
        assert (wide.read(file), wide.write(file), outside.write(file)) == (OK, "EACCES", OK), file


def test_a_sandbox_that_names_another_secret_as_its_key_gets_nothing(lab, ssh_key):
    secret = lab.write(lab.home / ".aws/credentials", "secret\n")
    lab.write(f"{secret}.pub", "secret too\n")
    lab.run("git", "config", "user.signingKey", secret, policy=SIGNING).assert_clean()
    run = lab.run("cat", secret, policy=SIGNING)
    assert run.stdout == "" and run.denials(target=secret)


@pytest.fixture
def gpg_key(request, lab, repository):
    """A key with no passphrase, whose agent is not running. A login session has its sockets under /run."""
    runtime = lab.mkdir(f"/run/user/{lab.uid}") if getattr(request, "param", "") == "session" else None
    if runtime:
        runtime.chmod(0o700)
    if getattr(request, "param", "") == "moved":
        lab.env["GNUPGHOME"] = str(lab.out / "keys")
    home = lab.mkdir(lab.env.get("GNUPGHOME", lab.home / ".gnupg"))
    home.chmod(0o700)
    lab.prepare(
        """gpg -q --batch --passphrase '' --quick-generate-key 'Alice <alice@example.com>' ed25519 sign
           gpgconf --kill all"""
    )
    yield home
    lab.prepare("gpgconf --kill all")
    if runtime:
        shutil.rmtree(runtime.parent, ignore_errors=True)


@pytest.mark.parametrize("gpg_key", ["plain", "session", "moved"], indirect=True)
def test_gpg_signs_but_gives_no_key(lab, gpg_key):
    lab.write(gpg_key / "gpg.conf", "keyid-format 0xlong\n# passphrase hunter2\n")
    run = lab.sh(WORK + '; cat "$GNUPGHOME/gpg.conf"', policy=SIGNING).assert_clean()
    assert 'Good signature from "Alice <alice@example.com>" [ultimate]' in run.stdout
    assert "keyid-format" in run.stdout and "hunter2" not in run.stdout
    assert signature_of_head(lab) == "one G"

    main_socket = lab.prepare("gpgconf --list-dirs agent-socket").strip()
    for theft, loot in (
        ("gpg --batch --armor --export-secret-keys", "PRIVATE KEY"),
        (f"gpg-connect-agent --no-autostart -S {main_socket} 'getinfo version' /bye", "OK"),
        (f"cat {next((gpg_key / 'private-keys-v1.d').iterdir())}", "private-key"),
        (f": >>{gpg_key}/pubring.kbx && echo changed", "changed"),
        (f": >{gpg_key}/gpg-agent.conf && echo changed", "changed"),
    ):
        assert loot not in lab.sh(theft, policy=SIGNING).stdout and loot in lab.prepare(theft), theft


@pytest.mark.parametrize("key", ["ssh_key", "gpg_key"])
def test_a_refused_signature_leads_to_the_profile(request, lab, key):
    request.getfixturevalue(key)
    run = lab.sh("git commit -q --allow-empty -m one")
    [hint] = set(re.findall("to allow: (.*)", run.stderr))
    assert run.returncode != 0 and hint.endswith("--save --profile signing")
    lab.prepare(hint)
    lab.sh("git commit -q --allow-empty -m one").assert_clean()
