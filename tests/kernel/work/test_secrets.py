"""Secrets that a start has to look for: behind symlinks, and in files that only their content gives away."""

from actor import OK
from cgroups import cgroup_fixture  # noqa: F401

KEY = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
GIT = 'git() { command git -c user.name=a -c user.email=a@example.com "$@"; }\n'


def link(lab, path, target):
    lab.mkdir(path.parent)
    path.symlink_to(target)


def make_dotfiles(lab):
    link(lab, lab.home / ".aws/credentials", lab.ws / "aws/credentials")
    link(lab, lab.home / ".ssh/work", lab.ws / "ssh")
    link(lab, lab.ws / "app/.env", "../config/local")
    names = ("aws/credentials", "ssh/work", "config/local", "infra/terraform.tfstate")
    return [*map(lab.write, names), lab.write("certs/site.pem", KEY)]


def assert_blocked(sandbox, outside, secrets):
    for secret in secrets:
        assert (sandbox.read(secret), sandbox.write(secret), outside.read(secret)) == ("EACCES", "EACCES", OK)


def test_a_secret_is_blocked_under_the_name_that_its_link_leads_to(lab):
    secrets, others = make_dotfiles(lab), [lab.write("aws/README"), lab.write("certs/ca.pem")]
    sandbox = lab.sandbox()
    assert_blocked(sandbox, lab.outside(), [*secrets, lab.home / ".aws/credentials", lab.ws / "app/.env"])
    assert {sandbox.read(path) for path in others} | {sandbox.write(path) for path in others} == {OK}
    # Nor can it be made to look harmless to the next start.
    moves = [sandbox.call("rename", lab.ws / name, lab.ws / "moved") for name in ("app", "config", "certs")]
    assert (moves, sandbox.call("unlink", lab.ws / "app/.env")) == (["EXDEV"] * 3, "EACCES")
    sandbox.must("chmod", lab.ws / "certs", 0o100)
    assert "not all of it was searched" in lab.run("true").stderr
    assert (lab.sandbox().read(secrets[-1]), lab.outside().read(secrets[-1])) == ("EACCES", OK)


def test_attach_and_the_ceiling_follow_links_too(root_lab, cgroup, set_ceiling):
    lab = root_lab
    secrets, vault, script = make_dotfiles(lab), lab.write("stored"), lab.write("script")
    link(lab, lab.out / "vault/a", vault)
    link(lab, lab.ws / "a/b.cron", script)
    outside = lab.outside()
    set_ceiling({"filesystem": {"blockedReadPaths": [lab.out / "vault"], "blockedWritePaths": ["*.cron"]}})
    target = cgroup.member()
    cgroup.attach()
    for sandbox in (target, lab.sandbox()):
        assert_blocked(sandbox, outside, [*secrets, vault])
        assert (sandbox.read(script), sandbox.write(script), outside.write(script)) == (OK, "EACCES", OK)
        assert sandbox.write(lab.ws / "other") == OK

    # A replay goes by the record, and not by what is there now.
    run = lab.sh(f"cat {' '.join(map(str, secrets))} {vault} || echo >{script}")
    lab.prepare(f"rm -r {lab.ws}/* {lab.out}/* {lab.home}/.aws {lab.home}/.ssh")
    assert run.attempts() == len(secrets) + 2
    lab.picket("replay", run.events_file, "--recorded-policy", check=True)


def test_git_works_over_committed_keys_and_beside_blocked_ones(lab):
    lab.write("test/server.key", KEY)
    lab.prepare(
        GIT
        + """
        git init -q -b main --template=; git add .; git commit -qm one
        git switch -qc other; echo >>test/server.key; cp test/server.key test/id_rsa; git add .
        git commit -qm two
        git switch -q main; touch -d tomorrow test/server.key
        """
    )
    own = lab.write("own.pem", KEY + "own")
    run = lab.sh("git status --short; git switch -q other; cat test/* >/dev/null; git switch -q main")
    assert run.assert_clean().stdout == "?? own.pem\n"
    assert_blocked(lab.sandbox(), lab.outside(), [own])


def test_a_place_for_credentials_is_the_workspace_only_when_named(lab):
    key = lab.write(lab.home / ".aws/credentials")
    refused = lab.picket("run", "--", "cat", key, cwd=key.parent)
    assert (refused.returncode, refused.stdout) == (125, "") and "a place for credentials" in refused.stderr
    assert lab.run("cat", key, flags=("--workspace", key.parent)).assert_clean().stdout == "text\n"
