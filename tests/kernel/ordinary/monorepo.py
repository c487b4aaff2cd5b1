"""A monorepo with a project for each tool, and its history."""

import json

from packages import coordinates
from places import URL


def package(name, **fields):
    scripts = {"test": "node -p \"require('greet')\""}
    fields = {"version": "1.0.0", "scripts": scripts, "dependencies": {"greet": "1.0.0"}, **fields}
    return json.dumps({"name": name, **fields}, indent=2) + "\n"


def plugin(name, version):
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"


NPMRC = f"registry={URL}/npm/\n"
PYPROJECT = '[project]\nname = "%s"\nversion = "1.0"\nrequires-python = ">=3.9"\ndependencies = ["greet"]\n'

FILES = {
    "README.md": "A shop.\n",
    ".gitignore": "node_modules\n.venv\ntarget\nbuild\n.gradle\n__pycache__\n.yarn\n.pnp.*\n.env\n",
    ".editorconfig": "root = true\n",
    ".env.example": "PORT=3000\n",
    ".env.test": "DATABASE=test\n",
    ".claude/settings.json": '{"model": "small"}\n',
    ".vscode/settings.json": '{"editor.tabSize": 2}\n',
    ".vscode/tasks.json": '{"version": "2.0.0", "tasks": []}\n',
    ".github/workflows/test.yml": "on: push\n",
    ".husky/pre-commit": "#!/bin/sh\necho the hook ran\n",
    "pytest.ini": "[pytest]\npython_files = check_*.py\n",
    # pnpm has the root.
    ".npmrc": NPMRC,
    "package.json": package("shop"),
    "pnpm-workspace.yaml": "packages: [packages/*]\nupdateNotifier: false\n",
    "packages/cart/package.json": package("cart"),
    "npm/.npmrc": NPMRC,
    "npm/package.json": package("storefront"),
    "yarn/.npmrc": NPMRC,
    "yarn/.yarnrc": f'registry "{URL}/npm/"\n',
    "yarn/package.json": package("admin"),
    "berry/.yarnrc.yml": f"npmRegistryServer: {URL}/npm\n",
    "berry/package.json": package("kiosk"),
    "berry/yarn.lock": "",
    "bun/.npmrc": NPMRC,
    "bun/package.json": package("edge"),
    "bun/main.ts": "import text from 'greet'\nconsole.log(text as string)\n",
    "bun/sum.test.ts": "import {expect, test} from 'bun:test'\ntest('sum', () => expect(1 + 1).toBe(2))\n",
    "pip/requirements.txt": f"--index-url {URL}/python\ngreet\n",
    "pip/check_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n",
    "uv/pyproject.toml": PYPROJECT % "api" + f'[[tool.uv.index]]\nurl = "{URL}/python"\ndefault = true\n',
    "poetry/pyproject.toml": PYPROJECT % "worker"
    + f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "mock"\nurl = "{URL}/python"\n',
    ".cargo/config.toml": f"""
        [source.crates-io]
        replace-with = "mock"
        [registries.mock]
        index = "sparse+{URL}/cargo/"
    """,
    "Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["cargo"]\n',
    "cargo/Cargo.toml": """
        [package]
        name = "till"
        version = "1.0.0"
        edition = "2021"
        [dependencies]
        greet = "1"
    """,
    "cargo/src/main.rs": 'fn main() {\n    println!("{}", greet::TEXT);\n}\n',
    # Even an empty program needs Go's runtime, which takes a guest many minutes to compile.
    "go.mod": "module example.com/shop\n\ngo 1.22\n",
    "go/stock.go": 'package stock\n\nimport "example.com/greet"\n\nconst Text = greet.Text\n',
    "c/main.c": 'int puts(const char *);\nint main(void) { puts("from main"); }\n',
    "c/Makefile": "run: main\n\t./main\nmain: main.o\nlibmain.a: main.o\n\t$(AR) rcD $@ $^\n",
    "maven/pom.xml": f"""
        <project>
          <modelVersion>4.0.0</modelVersion>{coordinates("orders")}
          <properties><maven.compiler.source>17</maven.compiler.source>
            <maven.compiler.target>17</maven.compiler.target></properties>
          <dependencies><dependency>{coordinates("greet")}</dependency></dependencies>
          <build><plugins>{plugin("resources", "3.3.0")}{plugin("compiler", "3.10.1")}</plugins></build>
        </project>
    """,
    "maven/src/main/resources/orders.txt": "from orders\n",
    "maven/src/main/java/Orders.java": """
        public class Orders {
            public static void main(String[] words) {
                System.out.println("from Orders");
            }
        }
    """,
    "gradle/settings.gradle": "",
    "gradle/build.gradle": """
        println "version ${findProperty('shopVersion')}"
        repositories { maven { url = "${System.getenv('SERVER')}/maven"; allowInsecureProtocol = true } }
        configurations { texts }
        dependencies { texts 'example:greet:1.0' }
        tasks.register('unpack', Copy) { from zipTree(configurations.texts.singleFile); into 'build' }
    """,
    "browser/page.html": "<!DOCTYPE html><body><script>document.write('from ' + 'the page')</script>\n",
    "browser/visit.js": """
        const {readFileSync} = require('fs'), identity = readFileSync(0)
        const serve = (request, response) => response.end(readFileSync('page.html'))
        const server = require('https').createServer({key: identity, cert: identity}, serve)
        server.listen(0, '127.0.0.1', async () => {
          const {chromium} = require('playwright-core')
          const browser = await chromium.launch({args: [process.argv[2]], timeout: 0})
          const page = await browser.newPage({ignoreHTTPSErrors: true})
          page.setDefaultTimeout(0)
          await page.goto(`https://127.0.0.1:${server.address().port}`)
          console.log(await page.innerText('body'))
          await browser.close()
          server.close()
        })
    """,
    "browser/print.js": """
        const options = {args: [process.argv[2]], timeout: 0, protocolTimeout: 0}
        require('puppeteer').launch(options).then(async browser => {
          const page = await browser.newPage()
          page.setDefaultTimeout(0)
          await page.goto(`file://${__dirname}/page.html`)
          const kind = Buffer.from(await page.pdf()).toString('latin1', 0, 4)
          console.log(kind, await page.evaluate('document.body.innerText'))
          await browser.close()
        })
    """,
    "mise/mise.toml": '[env]\nGREETING = "from mise"\n[tasks.greet]\nrun = "echo $GREETING"\n',
}

# Run in the repository, once the files are there. `main` is one commit behind its remote.
HISTORY = f"""
    git init -q --bare ~/remotes/shop.git
    git init -q --bare ~/remotes/theme.git
    git init -q ~/theme
    (cd ~/theme; echo blue >colour; git add .; git commit -qm 'Pick a colour')
    git -C ~/theme push -q ~/remotes/theme.git main
    rm -rf ~/theme

    git init -q
    git add -A
    git commit -qm 'Open the shop'
    git -c protocol.file.allow=always -c url.$HOME/remotes.insteadOf={URL}/git \\
        submodule -q add {URL}/git/theme.git theme
    git commit -qm 'Add the theme'
    git tag -am 'The first release' v1

    branch() {{ git switch -qc $1 main; eval "$2"; git add -A; git commit -qm "$3"; }}
    branch feature 'echo cheap >prices.txt' 'Add prices'
    branch rival 'echo A market. >README.md' 'Become a market'
    branch tooling 'echo DATABASE=ci >.env.test; echo {{}} | tee .claude/*.json >.vscode/tasks.json' Retool
    git switch -q main
    echo 'Open daily.' >>README.md
    git commit -qam 'Give the hours'
    branch upstream 'echo news >NEWS' 'Tell the news'
    git push -q ~/remotes/shop.git upstream:main
    git switch -q main
    git branch -qD upstream

    git remote add origin {URL}/git/shop.git
    git update-ref refs/remotes/origin/main main
    git branch -qu origin/main
    git config core.hooksPath .husky
    git gc -q --prune=now
    echo SECRET=$GITHUB_TOKEN >.env
"""
