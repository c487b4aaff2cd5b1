"""Which files the baseline takes for secrets, and what a block covers through symlinks."""

import pytest
from recording import HOME, WS, Recording

CREDENTIALS = """
    .aws/credentials .azure/msal_token_cache.json .config/gcloud/credentials.db .oci/config .boto .s3cfg
    .config/doctl/config.yaml .config/hcloud/cli.toml .fly/config.yml .config/netlify/config.json
    .local/share/com.vercel.cli/auth.json .config/.wrangler/config/default.toml .pulumi/credentials.json
    .config/containers/auth.json .config/helm/registry/config.json .config/argocd/config .terraformrc
    .config/rclone/rclone.conf .my.cnf .databrickscfg .config/sops/age/keys.txt .config/op/config
    .config/glab-cli/config.yml .config/hub .config/configstore/firebase-tools.json .config/stripe/config.toml
    .m2/settings.xml .gradle/gradle.properties .gem/credentials .config/composer/auth.json
    .config/pypoetry/auth.toml .nuget/NuGet/NuGet.Config .cache/huggingface/token .kaggle/kaggle.json
    .mozilla/firefox/a.default/logins.json .config/google-chrome/Default/Cookies
    .config/chromium/Default/Cookies
    .config/BraveSoftware/Brave-Browser/Default/Cookies snap/firefox/common/.mozilla/firefox/a/key4.db
    .var/app/org.mozilla.firefox/.mozilla/firefox/a/key4.db .thunderbird/a/logins.json .config/Slack/Cookies
    .config/Code/User/globalStorage/state.vscdb .pki/nssdb/key4.db .bash_history
    .claude/.credentials.json .claude.json .claude.json.backup .codex/auth.json .gemini/oauth_creds.json
    .local/share/opencode/auth.json .config/github-copilot/apps.json .aider/oauth-keys.env
""".split()
BESIDE_THEM = ".config/nvim/init.lua .m2/repository/a.jar .cache/huggingface/hub/a .claude/CLAUDE.md".split()
KEY = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
CERTIFICATE = KEY.replace("PRIVATE KEY", "CERTIFICATE")


def reads(*paths):
    return [("read", path) for path in paths]


def uses(*paths):
    return [(op, path) for path in paths for op in ("read", "write")]


def files(**lists):
    return {"filesystem": lists}


def test_credentials_are_blocked_in_a_home_that_is_open(desk):
    secrets, others = (
        [desk.write(desk.home / name) for name in names] for names in (CREDENTIALS, BESIDE_THEM)
    )
    policy = files(allowedWritePaths=["~"])
    desk.assert_verdicts(policy, allowed=reads(*others), denied=uses(*secrets))
    desk.assert_verdicts(policy | {"baseline": False}, allowed=uses(*secrets))


@pytest.mark.parametrize(
    "policy, own",
    [
        ({"profiles": ["claude"]}, ".claude/.credentials.json"),
        ({"profiles": ["codex"]}, ".codex/auth.json"),
        (files(allowedWritePaths=["~/.gemini"]), ".gemini/oauth_creds.json"),
    ],
)
def test_an_agent_has_its_own_login_and_no_other(desk, policy, own):
    logins = [".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"]
    others = [desk.home / name for name in logins if name != own]
    policy = policy | {"workspace": {"root": "~"}}
    desk.assert_verdicts(policy, allowed=uses(desk.home / own), denied=uses(*others))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def git(desk, *words):
    desk.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words)


def test_keys_state_and_tokens_in_a_project_are_blocked_and_what_looks_like_them_is_not(desk):
    secrets = {
        "certs/site.pem": CERTIFICATE + KEY,
        "deploy_key": KEY.replace("BEGIN", "BEGIN OPENSSH"),
        "a/b/id_ed25519": "x",
        "store.p12": "\0",
        "app-0123456789ab.json": '{"private_key": "-----BEGIN PRIVATE KEY-----\\nAAAA"}',
        "infra/terraform.tfstate": "{}",
        "infra/terraform.tfstate.backup": "{}",
        ".npmrc": "//registry.example.com/:_authToken=abc\n",
        "commented/.npmrc": "; _auth = YTpi\n",
        "in-url/.npmrc": "registry=https://a:b@registry.example.com/\n",
        ".yarnrc.yml": 'npmAuthToken: "abc"\n',
        ".yarnrc": '"//registry.example.com/:_authToken" "abc"\n',
        "next-line/.yarnrc.yml": "npmAuthToken:\n  abc\n",
        "default/.yarnrc.yml": 'npmAuthToken: "${NPM_TOKEN:-abc}"\n',
        "dollar/.npmrc": "registry=https://a:b$c@registry.example.com/\n",
        "query/.npmrc": "registry=https://registry.example.com/?token=abc\n",
        "pip.conf": "[global]\nproxy = a:b@example.com:80\n",
        "uv.toml": 'publish-token = """\nabc"""\n',
    }
    others = {
        "certs/chain.pem": CERTIFICATE,
        "certs/public.key": KEY.replace("PRIVATE", "PUBLIC"),
        "a/b/id_ed25519.pub": "ssh-ed25519 AAAA\n",
        "truststore.jks": "\0",
        "keys.py": KEY,
        "node_modules/a/test/key.pem": KEY,
        ".venv/lib/python3.11/site-packages/a/id_rsa": KEY,
        "vendor/a/server.key": KEY,
        "plain/.npmrc": "ignore-scripts=true\nalways-auth=true\n@a:registry=https://example.com:8443/@a/\n",
        "anchor/.yarnrc.yml": "logFilters: &filters []\n",
        "plain/.yarnrc": '# yarn lockfile v1\nlastUpdateCheck 1700000000000\nyarn-path ".yarn/yarn.cjs"\n',
        "plain/uv.toml": 'keyring-provider = "subprocess"\ncache-keys = [{ file = "a" }]\n',
        "variable/.npmrc": '//example.com/:_authToken=${NPM_TOKEN}\n_password="${PASSWORD}"\n',
    }
    secrets, others = ([desk.write(*file) for file in kind.items()] for kind in (secrets, others))
    desk.assert_verdicts({}, allowed=uses(*others), denied=uses(*secrets))
    desk.assert_verdicts({"baseline": False}, allowed=uses(*secrets))
    desk.assert_verdicts(files(allowedReadPaths=secrets), allowed=reads(*secrets))


def test_a_key_is_found_in_an_allowed_directory_unless_that_is_a_place_for_keys(desk):
    stray, meant = desk.write(desk.out / "a.pem", KEY), desk.write(desk.home / ".ssh/id_rsa", KEY)
    desk.assert_verdicts(files(allowedReadPaths=[desk.out, "~", "~/.ssh"]), reads(meant), reads(stray))


@pytest.mark.parametrize(
    "setup",
    [
        [("init",)],
        [("init", "--object-format=sha256")],
        [("init", "--separate-git-dir=../out/git"), ("config", "index.version", "4")],
        [("init",), ("config", "core.splitIndex", "true")],
    ],
)
def test_a_key_is_left_alone_only_if_git_has_its_very_content(desk, setup):
    for words in setup:
        git(desk, *words)
    # Every length of SHA-1's last block.
    committed = [desk.write(f"test/{length}.pem", KEY + "A" * length) for length in range(64)]
    edited = desk.write("edited.pem", KEY)
    git(desk, "add", ".")
    git(desk, "commit", "-m", "fixtures")
    desk.write(edited, KEY + "real")
    claimed = desk.write("claimed.pem", KEY + "other")
    git(desk, "add", "--intent-to-add", claimed)
    desk.assert_verdicts({}, allowed=uses(*committed), denied=uses(edited, claimed))


def test_the_baseline_covers_what_a_dotfiles_repository_is_linked_as(desk):
    names = {".aws/credentials": "aws", ".ssh/work": "ssh", ".config/rclone/rclone.conf": "cloud/rclone"}
    for name, target in names.items():
        link(desk.home / name, desk.ws / target)
    deeper = desk.write("deeper")
    link(desk.ws / "ssh/nested", deeper)
    link(desk.ws / "apps/web/.env", "../../config/local")
    link(desk.home / ".local/bin/tool", desk.ws / "tool.sh")
    secrets = [*map(desk.write, ("aws", "ssh/key", "cloud/rclone", "config/local")), deeper]
    tool, other = desk.write("tool.sh"), desk.write("cloud/other")
    desk.assert_verdicts({}, allowed=uses(other) + reads(tool), denied=uses(*secrets) + [("write", tool)])
    desk.assert_verdicts({"baseline": False}, allowed=uses(*secrets, tool))


@pytest.mark.parametrize(
    "entry, name, target, reached",
    [
        ("./private", "private/a/b", "file", "file"),
        ("*.secret", "a/b.secret", "file", "file"),
        ("private", "a/private/b", "folder", "folder/file"),
        ("./*/token", "a/token", "file", "file"),
        ("./*/token", "a", "folder", "folder/token"),
        ("./a/**/*.log", "a/b/c", "folder", "folder/d/e.log"),
        ("**/conf/private/*", "a/conf", "folder", "folder/private/file"),
        ("../out/*/keys", "../out/a/keys/b", "file", "file"),
    ],
)
def test_each_form_of_entry_covers_what_its_names_lead_to(desk, entry, name, target, reached):
    reached, other = desk.write(reached), desk.write("other")
    link(desk.ws / name, desk.ws / target)
    desk.assert_verdicts({}, allowed=uses(reached))
    desk.assert_verdicts(files(blockedReadPaths=[entry]), uses(other), uses(reached))
    desk.assert_verdicts(files(blockedWritePaths=[entry]), uses(other) + reads(reached), [("write", reached)])
    [answer] = desk.answers({"tripwires": [{"name": "a", "path": entry}]}, ("read", reached))
    assert answer["class"] == "TRIPWIRE"


def test_a_link_neither_lifts_a_block_nor_defeats_an_exception(desk):
    secret, template, notes = desk.write(".env"), desk.write("a/.env.example"), desk.write("notes")
    link(desk.ws / ".env.example", secret)
    link(desk.ws / "a/.env", template)
    link(desk.ws / ".env.sample", notes)
    used, unused = desk.write(".git/hooks/pre-push.sample"), desk.write(".git/hooks/update.sample")
    link(desk.ws / ".git/hooks/pre-push", used)
    desk.assert_verdicts({}, allowed=uses(template, notes, unused), denied=[*uses(secret), ("write", used)])


def test_an_entry_that_reopens_a_name_reopens_what_it_leads_to(desk):
    link(desk.ws / ".env", "local")
    link(desk.home / ".aws/credentials", desk.ws / "aws")
    link(desk.ws / "site.pem", "store")
    targets = [desk.write("local"), desk.write("aws"), desk.write("store", KEY)]
    desk.assert_verdicts({}, denied=uses(*targets))
    policy = files(allowedReadPaths=[".env", "~/.aws", "site.pem"])
    desk.assert_verdicts(policy, allowed=reads(*targets), denied=[("write", file) for file in targets])


def test_links_take_away_nothing_that_all_work_needs(desk):
    for name, target in {
        ".bash_history": "/dev/null",
        ".config/systemd/user/masked.service": "/dev/null",
        ".config/gcloud/virtenv/bin/python": "/usr/bin/env",
        ".var/app/a/root": "/",
        ".var/app/a/etc": "/etc",
        ".ssh/loop": "loop",
        ".ssh/up": "..",
    }.items():
        link(desk.home / name, target)
    source = desk.write("packages/a/index.js")
    link(desk.ws / "node_modules/a", "../packages/a")
    link(desk.home / "tool", source)
    needed = uses("/dev/null", source) + reads("/usr/bin/env", "/etc/passwd")
    desk.assert_verdicts(files(blockedWritePaths=["./node_modules"]), allowed=needed)
    desk.assert_verdicts(files(blockedReadPaths=["~"]), allowed=needed)


def test_a_block_covers_what_picket_grants_by_itself(desk):
    settings = desk.write(desk.out / "gitconfig", "[include]\npath = ~/work.inc\n")
    included, library = desk.write(desk.out / "work"), desk.write(desk.out / "venv/lib/a.py")
    desk.write(desk.out / "venv/pyvenv.cfg")
    for name, target in {".gitconfig": settings, "work.inc": included, "venv": desk.out / "venv"}.items():
        link(desk.home / name, target)
    desk.env["PATH"] += f":{desk.home}/venv/bin"
    granted = reads(settings, included, library)
    desk.assert_verdicts({}, allowed=granted)
    desk.assert_verdicts(files(blockedReadPaths=["~"]), denied=granted)
    desk.assert_verdicts(files(blockedReadPaths=["*.inc"]), reads(settings), reads(included))


def test_more_links_than_the_limit_are_refused_by_name(desk):
    for number in range(4001):
        link(desk.ws / f"data/{number}", f"../store/{number}")
    done = desk.picket("check", desk.policy(files(blockedReadPaths=["./data"])), status=2)
    assert '"./data": with the other blocks, it leads through more than 4000 symlinks' in done.stderr


def test_a_replay_goes_by_what_the_recorded_search_found(desk):
    found = {
        f"{WS}/a/.env": {"link": "../local", "foundBy": ["anywhere"]},
        f"{HOME}/.aws/credentials": {"link": f"{WS}/aws", "foundBy": [f"{HOME}/.aws"]},
        f"{WS}/site.pem": {"foundBy": ["private-key"]},
    }
    for facts, changed in ((found, False), ({}, True)):
        log = Recording(facts=facts)
        for name in ("local", "aws", "site.pem"):
            log.file("read", f"{WS}/{name}", "deny", class_="BLOCKED_PATH")
        done = desk.picket("replay", desk.log(log), "--recorded-policy", status=None)
        assert done.returncode == changed, done.stdout + done.stderr


@pytest.mark.parametrize(
    "name, plain, with_token",
    [
        (
            ".gitconfig",
            '[url "ssh://git@example.com/"]\n[credential "https://me@example.com"]\n',
            "token = a",
        ),
        (".cargo/config.toml", '[registries.a]\nindex = "https://example.com:8443/"\n', 'token = "a"'),
        (".config/go/env", "GOFLAGS=-mod=mod\n", "GOPROXY=https://me:a@example.com"),
    ],
)
def test_a_profile_opens_its_tools_settings_unless_they_hold_a_token(desk, name, plain, with_token):
    policy, file = {"profiles": ["git", "rust", "go"]}, desk.write(desk.home / name, plain)
    desk.assert_verdicts(policy, allowed=reads(file))
    desk.write(file, plain + with_token)
    desk.assert_verdicts(policy, denied=reads(file))
    desk.assert_verdicts(policy | files(allowedReadPaths=[file]), allowed=reads(file))


def test_private_downloads_are_readable_only_to_a_project_that_depends_on_them(desk):
    modules, crates = desk.home / "go/pkg/mod/cache/download", desk.home / ".cargo/registry/cache"
    desk.write("go.sum", "example.com/Acme/a v1.0.0 h1:x\n../../../../notes v1 h1:x\n* v1 h1:x\n")
    desk.write("tools/go.sum", "example.com/tool v1.0.0/go.mod h1:x\n")
    desk.write(
        "Cargo.lock", 'version = 4\n[[package]]\nname = "a"\nversion = "1.0.0"\nname = "*"\nversion = "1"\n'
    )
    own = [modules / "example.com/!acme/a/@v/v1.0.0.zip", modules / "example.com/tool/@v/v1.0.0.mod"]
    own += [crates / "example.com-1/a-1.0.0.crate", crates / "index.crates.io-1/b-1.crate"]
    others = [
        modules / "example.com/b/@v/v1.zip",
        crates / "example.com-1/b-1.crate",
        desk.home / "notes/@v/a",
    ]
    for file in own + others:
        desk.write(file)
    desk.assert_verdicts({"profiles": ["rust", "go"]}, allowed=reads(*own), denied=reads(*others))


def test_credentials_are_blocked_where_a_variable_moves_them(desk):
    secrets = [*map(desk.write, ("config/gh/hosts.yml", "one", "two", "models/token", "codex/auth.json"))]
    others = uses(desk.write("config/notes"), desk.write("models/hub/a"), "/dev/null")
    desk.assert_verdicts({}, allowed=uses(*secrets))
    moved = {"XDG_CONFIG_HOME": "config/", "HF_HOME": "models", "CODEX_HOME": "codex"}
    desk.env |= {name: f"{desk.ws}/{path}" for name, path in moved.items()}
    desk.env |= {"KUBECONFIG": f"{desk.ws}/one:{desk.ws}/two", "NETRC": "/dev/null"}
    desk.assert_verdicts({}, allowed=others, denied=uses(*secrets))
    desk.assert_verdicts(files(allowedWritePaths=["codex", "one"]), allowed=uses(secrets[-1], secrets[1]))
