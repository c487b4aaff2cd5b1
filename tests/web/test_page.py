"""What Chromium shows, for the served page and the saved one alike."""

import json
from collections import Counter
from urllib.parse import urlencode

import pytest
from sample import EPOCH, denial, lines, record, sample
from selenium.webdriver import ActionChains
from server import picket

A, B = "aaaaaaaaaa", "bbbbbbbbbb"
EGRESS = {
    "type": "net",
    "op": "connect",
    "class_": "EGRESS_DENIED",
    "rule": "network.egress",
    "exe": "/usr/bin/git",
}
TRIPWIRE = {"class_": "TRIPWIRE", "rule": "tripwires.keys", "tripwire": "keys", "response": "kill"}
STORY = [
    record(0, A, type="sandbox", op="start", name="build", command=["npm", "test"]),
    record(1, A, type="file", op="read", target="/w/package.json", verdict="allow", count=2),
    denial(2, A),
    denial(2.5, A, count=39),
    denial(3, A, target="/home/a/.npmrc", quiet=True, count=5),
    record(10, B, type="sandbox", op="start", command=["claude"]),
    denial(11, B, target="203.0.113.9:443", count=20, **EGRESS),
    denial(12, B, target="203.0.113.9:443", count=4, verdict="audit", **EGRESS),
    record(13, B, type="loss", op="overflow", count=7, allowed=9),
    denial(90, A, target="/home/a/.aws", **TRIPWIRE),
    record(90, A, type="alert", op="tripwire", summary="keys", event=denial(90, A, **TRIPWIRE), preceding=[]),
    record(91, A, type="sandbox", op="end", reason="tripwire"),
    {"v": 1, "type": "checkpoint", "link": 12, "hash": "00"},
]


@pytest.fixture
def story(log):
    # The later half first, as when two files are named in the wrong order.
    log.write_bytes(lines(STORY[5:] + STORY[:5]))
    return log


def test_the_charts_count_attempts(show, story):
    page = show(story)
    assert page.totals() == {
        "Denied": 61,
        "Tripwires": 1,
        "Would be denied": 4,
        "Lost": 7,
        "Quiet": 5,
        "Allowed": 2,
    }
    assert page.bars("class") == {"BLOCKED_PATH": 40, "EGRESS_DENIED": 24, "TRIPWIRE": 1}
    assert page.bars("rule") == {"baseline:secrets": 40, "network.egress": 24, "tripwires.keys": 1}
    assert page.bars("program") == {"/usr/bin/cat": 41, "/usr/bin/git": 24}
    assert page.bars("target") == {"/etc/shadow": 40, "203.0.113.9:443": 24, "/home/a/.aws": 1}
    by_second = {
        label: {at: n for at, n in enumerate(counts) if n} for label, counts in page.history().items()
    }
    assert by_second == {
        "BLOCKED_PATH": {2: 40},
        "EGRESS_DENIED": {11: 20},
        "EGRESS_DENIED (audit)": {12: 4},
        "TRIPWIRE": {90: 1},
    }
    blocked, egress, escape = page.painted_areas(["BLOCKED_PATH", "EGRESS_DENIED", "SCOPE_ESCAPE"])
    assert (blocked / egress, escape) == (pytest.approx(2, rel=0.2), 0)
    assert page.rows("#sandboxes tbody tr") == [
        ["build", "npm test", "tripwire", "01-02 03:05:36", "41", "0", "2"],
        [B, "claude", "running", "01-02 03:04:18", "20", "4", "0"],
    ]
    assert page.rows(".tripwire p") == [["keys", "kill", "01-02 03:05:35"], ["build", "read"]]
    assert page.text(".tripwire .code") == "/home/a/.aws"


def test_clicks_filter_the_page_and_lead_to_a_timeline(show, story):
    page = show(story)
    page.click("#by-class .bar:nth-of-type(2)")
    assert (page.totals()["Denied"], page.targets()) == (20, ["203.0.113.9:443"] * 2)
    page.click(".chip")
    page.find("#search").send_keys("SHADOW")
    page.wait(lambda: page.targets() == ["/etc/shadow"] * 2)

    page.click("#sandboxes a")
    assert (page.text("#subject h1"), page.text("#events h2")) == ("build tripwire", "Timeline")
    assert [(time, verdict, target) for time, verdict, _, _, target, _, _ in page.rows(".event")] == [
        ("0.000 s", "sandbox", "npm test"),
        ("1.000 s", "allowed", "/w/package.json"),
        ("2.000 s", "denied", "/etc/shadow"),
        ("2.500 s", "denied", "/etc/shadow"),
        ("3.000 s", "quiet", "/home/a/.npmrc"),
        ("90.000 s", "denied", "/home/a/.aws"),
        ("90.000 s", "alert", "keys"),
        ("91.000 s", "sandbox", "tripwire"),
    ]
    page.click(".event.tripwires")
    assert "response\nkill" in page.find(".event.tripwires + .details").text

    page.driver.back()
    page.wait(lambda: page.text("#events h2") == "Events")
    page.click("#home")
    page.run("scrollTo(0, 0)")
    x = page.run(
        "const chart = Chart.getChart('chart'); return chart.scales.x.getPixelForValue(11) - chart.width / 2"
    )
    ActionChains(page.driver, 0).move_to_element_with_offset(
        page.find("#chart"), round(x), 0
    ).click().perform()
    page.wait(lambda: page.targets() == ["203.0.113.9:443"])


def test_the_saved_page_filters_as_the_server_does_and_both_count_as_report_does(page, serve, save, log):
    records = list(sample(1500))
    log.write_bytes(lines(records))
    filters = [
        {},
        {"sandbox": records[400]["sandbox"], "offset": 100},
        {"class": "SCOPE_ESCAPE", "order": "oldest"},
        {"program": "/usr/bin/bash", "rule": "actions.push", "show": "audited"},
        {"search": "PUSH", "show": "all"},
        {"from": (EPOCH + 900) * 10**6, "until": (EPOCH + 1300) * 10**6, "show": "allowed"},
        {"target": "/nowhere"},
    ]
    seen = []
    for address in (serve(log).address, save(log)):
        page.open(address)
        counted = json.loads(picket("report", "--json", log).stdout)
        assert page.bars("rule") == Counter(counted["byRule"]) + Counter(counted["audit"]["byRule"])
        seen.append([])
        for filter_ in filters:
            page.go(urlencode(filter_))
            seen[-1].append((page.history(), page.texts("#content > :not([hidden], #history)")))
    assert seen[0] == seen[1]
    assert len({str(one) for one in seen[0]}) == len(filters)


# As the log has each name, and as the page shows it.
AWKWARD_NAMES = {
    b"<img src=x onerror=window.ran=1>": "<img src=x onerror=window.ran=1>",
    b"</script><script>window.ran=1</script><!--": "</script><script>window.ran=1</script><!--",
    rb"a\"b'c&amp;%41+#?=": "a\"b'c&amp;%41+#?=",
    rb"one\n\ndata: two\r": r"one\x0a\x0adata: two\x0d",
    rb"escaped\\xff": r"escaped\xff",
    b"raw\xfe\xc3": r"raw\xfe\xc3",
    "caf\u00e9 \u202etxt.sh".encode(): "caf\u00e9 \\u202etxt.sh",
}


def test_names_stay_text(show, tmp_path):
    log = tmp_path / "<b>\udcff.jsonl"
    names = dict.fromkeys(("target", "exe", "rule", "class_", "op", "tripwire", "response", "NAME"), "NAME")
    template = lines(
        [
            record(0, "NAME", type="sandbox", op="start", name="NAME", command=["NAME"]),
            denial(1, "NAME", **names),
        ]
    )
    log.write_bytes(b"".join(template.replace(b"NAME", name) for name in AWKWARD_NAMES))
    page, shown = show(log), sorted(AWKWARD_NAMES.values())
    for selector in (
        ".what",
        ".event .op",
        ".tripwire .code",
        "#sandboxes a",
        ".tripwire b",
        ".tripwire .tag",
        ".event .class",
    ):
        assert sorted(page.texts(selector)) == shown, selector
    for axis in ("class", "rule", "program", "target"):
        assert sorted(page.bars(axis)) == shown, axis
    assert sorted(page.history()) == shown
    assert r"<b>\xff.jsonl" in page.text("#source")

    links = """return [...document.querySelectorAll(arguments[0])]
        .map(link => [link.firstChild.textContent, link.hash])"""
    for name, fragment in page.run(links, "#by-target a"):
        page.go(fragment)
        assert page.targets() == page.texts(".chip span") == [name]
    page.click("#sandboxes a")
    assert page.text("#subject h1") == f"{name} running"
    assert page.run("return [window.ran, document.querySelectorAll('img, main script').length]") == [None, 0]


def test_the_page_loads_nothing_and_runs_only_its_own_scripts(show, story):
    page = show(story)
    loaded = page.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert [address for address in loaded if "/view?" not in address] == []
    refusals = page.driver.execute_async_script(
        """const done = arguments[0], refused = [];
        addEventListener("securitypolicyviolation", (event) =>
            refused.push(event.effectiveDirective) === 3 && done(refused.sort()));
        for (const tag of ["script", "style"]) {
            const element = document.createElement(tag);
            try { element.textContent = "x"; } catch { continue; }
            document.body.append(element);
        }
        new Image().src = "picture.png";"""
    )
    assert refusals == ["img-src", "require-trusted-types-for", "style-src-elem"]
    assert page.complaints()


def test_a_program_started_under_another_name_shows_its_own(page, save, log):
    curl = {"type": "exec", "op": "exec", "target": "/usr/bin/curl"}
    log.write_bytes(lines([denial(0, argv=["curl", "a b"], **curl), denial(1, argv=["ls", "-l"], **curl)]))
    assert page.open(save(log)).targets() == ["[curl] ls -l", "curl 'a b'"]


def test_an_empty_log_says_what_to_do(show, log):
    page = show(log)
    assert "picket run" in page.find("#welcome").text
    assert not page.find("#content").is_displayed()


def test_live_events_arrive_until_paused(page, serve, log):
    server = serve(log)
    page.open(server.address)
    with log.open("ab", buffering=0) as file:
        file.write(lines([denial(0, target="/first")]))
        page.wait(lambda: page.targets() == ["/first"])
        assert (page.text("#state"), page.find("#welcome").is_displayed()) == ("Live", False)
        file.write(lines([denial(1, target="/second", count=4)]))
        page.wait(lambda: page.targets() == ["/second", "/first"])
        assert (page.totals()["Denied"], sum(page.history()["BLOCKED_PATH"])) == (5, 5)

        page.click("#pause")
        page.wait(lambda: page.text("#state") == "Paused")
        file.write(lines([denial(2, target="/third")]))
        server.view(lambda view: view["records"] == 3)
        assert page.targets() == ["/second", "/first"]
        page.click("#pause")
        page.wait(lambda: page.targets() == ["/third", "/second", "/first"])
    server.process.terminate()
    page.wait(lambda: page.text("#state") == "Not connected")


def test_a_long_saved_log_keeps_its_totals_and_a_quiet_sandboxs_timeline(page, save, log):
    noise = lines([denial(second, B, target=f"/noise/{second}/NUMBER") for second in range(100, 200)])
    flood = b"".join(noise.replace(b"NUMBER", b"%d" % number) for number in range(600))
    log.write_bytes(lines(STORY) + flood)
    page.open(save(log))
    assert (log.parent / "report.html").stat().st_size < log.stat().st_size / 4
    assert "older records are in the totals, but not listed" in page.text("#notes")
    assert page.totals()["Denied"] == 60061
    page.go(f"sandbox={B}&class=BLOCKED_PATH")
    assert page.totals()["Denied"] == sum(page.history()["BLOCKED_PATH"]) == 60000
    assert page.history()["BLOCKED_PATH"] == [3000] * 20
    page.go(f"sandbox={A}")
    assert len(page.targets()) == 8


def test_report_html_takes_the_filters_and_prints_nothing_if_it_fails(page, save, story):
    assert page.open(save("--class", "EGRESS_DENIED", story)).bars("class") == {"EGRESS_DENIED": 24}
    assert page.text("#notes").endswith("chosen by --class EGRESS_DENIED")
    for words in ((story, story.with_name("missing")), ("--json", story)):
        done = picket("report", "--html", *words)
        assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
