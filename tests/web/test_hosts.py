"""The page, for a log of more than one host."""

import json


def write(log, *hosts):
    usual = {"v": 1, "ts": "2026-01-02T03:04:05Z", "type": "file", "op": "read", "verdict": "deny"}
    records = [usual | {"host": host, "sandbox": f"s@{host}", "class": "SCOPE_ESCAPE"} for host in hosts]
    log.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_hosts_have_bars_that_filter(show, log):
    write(log, "ci-1", "ci-2", "ci-2")
    page = show(log)
    assert page.bars("host") == {"ci-2": 2, "ci-1": 1}
    page.click("#by-host .bar:nth-of-type(2)")
    assert page.totals()["Denied"] == 1
    assert page.texts("#sandboxes .sandbox") == ["s@ci-1"]
    assert not page.find("#by-host").is_displayed()
