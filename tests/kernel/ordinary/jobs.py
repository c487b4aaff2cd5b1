"""The jobs. Each is a shell script that starts in the monorepo, with a text that shows it did its work."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Job:
    name: str
    seconds: int  # Roughly what its test takes under emulation. tests/kernel/plan fills a share by these.
    script: str
    prints: str
    status: int = 0
    online: bool = False  # It has a policy, which allows the server and no more.
    before: str = ""  # What the user did earlier, and
    after: str = ""  # does next. Neither is ever in a sandbox, and both have to succeed.
    start: str = "."
    tools: tuple = ()


def online(*row, **fields):
    return Job(*row, online=True, **fields)


def group(name, tools, *jobs, within=None):
    def enter(script):
        return f"cd {within}; {script}" if script and within else script

    return [
        replace(
            job,
            name=f"{name}-{job.name}",
            tools=tuple(tools.split()),
            **{step: enter(getattr(job, step)) for step in ("script", "before", "after")},
        )
        for job in jobs
    ]


VENV = "python3 -m venv --without-pip --system-site-packages .venv"
PIP = ".venv/bin/python -m pip install -q --no-compile"
EXTRA = "node -p \"require('extra')\""
DEFAULT_YARN = "corepack install -g yarn@1.0.0"
SWAP = "sed -i s/greet/extra/ pom.xml"
CERTIFICATE = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop -keyout -"
# Which of Google's hosts Chromium looks up by itself depends on its version and on how long it runs.
NO_NAMES = "'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'"

# fmt: off
JOBS = [
    *group(
        "git", "",
        Job("log", 5, "git last; git describe; git blame README.md", "Give the hours"),
        Job("status", 5, "touch new a.swp; git status --short", "?? new"),
        Job("commit", 5, "echo more >>README.md; git add -A; git commit -m More", "the hook ran"),
        Job("amend", 5, "git commit -q --amend -m Reworded; git last", "Reworded"),
        Job("diff", 5, "echo more >>README.md; git diff; git diff main tooling", "+more"),
        Job("stash", 5, "echo more >>README.md; git stash -u; git stash pop", "modified:   README.md"),
        Job("switch", 5, "git switch feature; cat prices.txt", "cheap"),
        Job("switch-over-settings", 5, "git switch tooling; cat .env.test; git switch -", "DATABASE=ci"),
        Job("merge", 5, "git merge --no-edit feature", "prices.txt"),
        Job("conflict", 5, "git merge rival", "CONFLICT", status=1),
        Job("rebase", 5, "git rebase main tooling; git last", "Retool"),
        Job("cherry-pick", 5, "git cherry-pick feature; git revert --no-edit HEAD", 'Revert "Add prices"'),
        Job("bisect", 10, "git bisect start main v1~; git bisect run test ! -f .gitmodules; git bisect reset",
            "is the first bad commit"),
        Job("reset", 5, "touch new; git reset --hard v1; git clean -fd", "Removing new"),
        Job("move", 5, "git mv c native; git commit -qm Move; git show --summary", "{c => native}"),
        Job("worktree", 5, "git worktree add build/next feature; cat build/next/prices.txt", "cheap"),
        Job("gc", 5, "git -c pack.threads=1 gc -q; git fsck; git count-objects -v", "packs: 1"),
        Job("archive", 5, "git archive -o shop.tar v1; tar -tf shop.tar", ".env.test"),
        Job("config", 5, "git config user.name Al; git remote add fork ../fork; git config user.name", "Al"),
        Job("in-a-package", 5, "echo >new; git add new; git commit -qm New; git last", "New", start="npm"),
        Job("in-a-submodule", 5, "echo red >colour; git commit -qam Red; git last", "Red", start="theme"),
        online("pull", 5, "git pull --ff-only; cat NEWS", "news"),
        online("push", 5, "git push -u origin feature; git ls-remote origin", "refs/heads/feature"),
        online("clone", 5, "git clone -q --recursive $SERVER/git/shop.git build; cat build/theme/colour",
               "blue"),
        online("submodule", 10, "git submodule update --init; cat theme/colour", "blue",
               before="git submodule deinit -f theme; rm -rf .git/modules"),
    ),
    *group(
        "shell", "",
        Job("env-file", 5, "cp .env.example npm/.env; cat npm/.env", "PORT=3000"),
        Job("list-root", 5, "ls /", "usr"),
    ),
    *group(
        "npm", "node",
        online("install", 50, "npm install; npm test", "from greet"),
        online("ci", 70, "npm ci; npm test", "from greet", before="npm install --package-lock-only"),
        Job("test", 45, "npm test", "from greet", before="npm install"),
        Job("pack", 80, "npm pack", "storefront-1.0.0.tgz"),
        online("exec", 90, "npm exec --yes shout", "from shout"),
        online("ignore-scripts", 40, "npm install scripted; ls -m node_modules/scripted",
               "index.js, package.json\n"),
        online("private-scope", 40, "npm install @acme/billing; cat package.json",
               '"@acme/billing": "1.0.0"'),
        online("secret-looking", 45, "npm install fixtures; cat node_modules/fixtures/.env", "MODE=test"),
        within="npm",
    ),
    *group(
        "pnpm", "node pnpm",
        online("install", 25, "pnpm install; pnpm -r test", "from greet",
               after=f"pnpm add -w extra; {EXTRA}"),
        online("add", 10, f"pnpm add -w extra; {EXTRA}", "from extra", before="pnpm install",
               after="pnpm remove -w extra"),
        Job("test", 10, "pnpm --filter cart test", "from greet", before="pnpm install"),
        online("dlx", 20, "pnpm dlx shout", "from shout"),
        Job("global", 5, "shout", "from shout", before="pnpm add -g shout --registry $SERVER/npm/"),
        online("moved-store", 10, f"pnpm add -w extra; {EXTRA}", "from extra",
               before="echo storeDir: ~/disk/.pnpm-store >>pnpm-workspace.yaml; pnpm install"),
    ),
    *group(
        "pnpm10", "node pnpm10",
        online("install", 100, "pnpm install; pnpm test", "from greet"),
        online("add", 80, f"pnpm add -w extra; {EXTRA}", "from extra", before="pnpm install"),
    ),
    *group(
        "yarn", "node yarn",
        online("install", 35, "yarn install; yarn test", "from greet"),
        online("add", 25, "yarn add @acme/billing", "@acme/billing@1.0.0", before="yarn install"),
        within="yarn",
    ),
    *group(
        "berry", "node yarn-berry",
        Job("test", 35, "yarn test", "from greet", before="yarn install"),
        # Plug'n'Play's map leads into the cache of whoever installed last.
        online("add", 95, f"yarn add extra; yarn {EXTRA}", "from extra", after="yarn install"),
        online("node-modules", 70, "yarn add @acme/billing; ls node_modules/@acme", "billing",
               before="echo nodeLinker: node-modules >>.yarnrc.yml"),
        within="berry",
    ),
    *group(
        "corepack", "node corepack yarn-archive",
        Job("pinned", 35, "yarn test", "from greet", before="corepack use yarn@1.0.0"),
        Job("default", 35, "yarn test", "from greet", before=f"{DEFAULT_YARN}; yarn install"),
        online("download", 60, "corepack use yarn@1.1.0; yarn test", "from greet", before=DEFAULT_YARN),
        within="yarn",
    ),
    *group(
        "bun", "bun",
        online("install", 5, "bun install; bun main.ts", "from greet"),
        online("add", 5, "bun add @acme/billing", "installed @acme/billing", before="bun install"),
        Job("test", 5, "bun test", "1 pass"),
        Job("build", 5, "bun build main.ts --outdir build; bun build/main.js", "from greet",
            before="bun install"),
        online("x", 5, "npm_config_registry=$SERVER/npm/ bun x --bun shout", "from shout"),
        within="bun",
    ),
    *group(
        "pip", "",
        online("install", 60, f"{VENV}; {PIP} -r requirements.txt; .venv/bin/greet", "from greet"),
        online("private-index", 50, f"{PIP} -i $SERVER/python billing; .venv/bin/billing", "from billing",
               before=VENV),
        online("secret-looking", 55, f"{PIP} -r requirements.txt -t build fixtures; cat build/fixtures/.env",
               "MODE=test", before=VENV),
        within="pip",
    ),
    *group(
        "pytest", "",
        Job("in-a-package", 20, "python3 -m pytest -p no:cacheprovider", "1 passed", start="pip"),
    ),
    *group(
        "uv", "uv",
        online("sync", 10, "uv sync; uv run greet", "from greet"),
        online("add", 10, "uv add extra; uv run extra", "from extra", before="uv sync"),
        Job("run", 5, "uv run greet", "from greet", before="uv sync"),
        online("pip", 5, "uv venv; uv pip install billing; .venv/bin/billing", "from billing"),
        online("tool-run", 10, "uv tool run --default-index $SERVER/python extra", "from extra"),
        Job("installed-tool", 5, "extra; uv tool list", "from extra\nextra v1.0",
            before="uv tool install --default-index $SERVER/python extra"),
        within="uv",
    ),
    *group(
        "poetry", "poetry",
        online("install", 160, "poetry install; poetry run greet", "from greet"),
        Job("run", 95, "poetry run greet", "from greet", before="poetry install"),
        within="poetry",
    ),
    *group(
        "pipx", "pipx",
        Job("application", 15, "greet", "from greet", before="pipx install -i $SERVER/python greet"),
    ),
    *group(
        "cargo", "rust",
        online("run", 20, "cargo run-quietly", "from greet"),
        Job("offline", 15, "cargo check --offline", "Checking greet", before="cargo fetch"),
        Job("in-a-package", 15, "cargo check --offline", "Checking greet", before="cargo fetch",
            start="cargo"),
        online("add", 15, "cargo add -p till extra; cargo tree", "extra v1.0.0"),
        online("vendor", 10, "cargo vendor --respect-source-config; cat vendor/greet/src/lib.rs",
               "from greet"),
    ),
    *group(
        "go", "go",
        online("tidy", 5, "go mod tidy; cat go.sum", "example.com/greet v1.0.0 h1:"),
        Job("offline", 5, "go build -v ./go", "example.com/shop/go", before="go mod tidy"),
        online("vendor", 5, "go get example.com/greet; go mod vendor; cat vendor/*/greet/text.go",
               "from greet"),
    ),
    *group(
        "make", "",
        Job("run", 10, "make", "from main"),
        Job("library", 10, "make -j2 libmain.a; nm libmain.a", "T main"),
        within="c",
    ),
    *group(
        "ccache", "ccache",
        Job("hit", 5, "for _ in 1 2; do ccache gcc -c c/main.c; done; ccache --print-stats",
            "direct_cache_hit\t1"),
    ),
    *group(
        "java", "java",
        Job("compile", 35, "javac -d build src/main/java/*.java; java -cp build Orders", "from Orders"),
        within="maven",
    ),
    *group(
        "maven", "java maven maven-plugins",
        online("download", 110, "mvn -q -B process-resources; cat target/classes/orders.txt", "from orders"),
        Job("offline", 210, "mvn -q -B -o compile; java -cp target/classes Orders", "from Orders",
            before="mvn -q -B compile; rm -r target"),
        # The user has this artifact already, but not for this project as it is at the start.
        online("add", 210, f"{SWAP}; mvn -q -B compile; java -cp target/classes Orders", "from Orders",
               before=f"{SWAP}; mvn -q -B compile; rm -r target; git checkout pom.xml"),
        within="maven",
    ),
    *group(
        "gradle", "java gradle",
        Job("wrapper", 45, "./gradlew --version", "Launcher JVM"),
        online("download", 450, "./gradlew -q unpack; cat build/greet.txt", "version 7\nfrom greet"),
        # The first run leaves its daemon, which must not be the one to serve the sandbox.
        Job("offline", 650, "./gradlew --offline unpack | grep 'Starting a Gradle Daemon'; cat build/*.txt",
            "from greet", before="./gradlew unpack; rm -r build"),
        within="gradle",
    ),
    *group(
        "playwright", "node playwright",
        Job("visit", 120, f"{CERTIFICATE} | node visit.js {NO_NAMES}", "from the page"),
        within="browser",
    ),
    *group(
        "puppeteer", "node puppeteer",
        Job("print", 180, f"node print.js {NO_NAMES}", "%PDF from the page"),
        within="browser",
    ),
    *group(
        "chromium", "",
        Job("headless", 150, f"chromium --headless {NO_NAMES} --dump-dom page.html", "from the page"),
        within="browser",
    ),
    *group(
        "mise", "mise",
        Job("exec", 5, "mise exec -- node -p process.execPath", "mise/installs/node"),
        Job("shim", 5, "~/.local/share/mise/shims/node -p process.execPath", "mise/installs/node",
            before="mise reshim"),
        Job("task", 5, "cd mise; mise run greet", "from mise", before="mise trust mise"),
    ),
    *group(
        "fnm", "fnm",
        Job("use", 5, 'eval "$(fnm env --shell bash)"; fnm use 20; node -p process.execPath',
            "fnm/node-versions"),
    ),
    *group(
        "gh", "gh",
        Job("settings", 5, "gh config get git_protocol; gh alias list", "ssh\nmine: pr list"),
    ),
    *group("docker", "docker", Job("settings", 5, "docker context inspect", "unix:///run/builder.sock")),
]
# fmt: on
