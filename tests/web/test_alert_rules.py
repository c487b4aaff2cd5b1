"""The Prometheus rules. tests/kernel/main/test_metrics.py runs them, and the board, against a real daemon."""

import re
import subprocess

from server import TOP

PROMTOOL = TOP / "build/guest-tools/usr/bin/promtool"
RULES, CASES = TOP / "dashboards/alerts.yml", TOP / "tests/web/alerts.test.yml"


def test_each_rule_is_valid_and_fires_when_it_should():
    for words in (("check", "rules", "--lint-fatal", RULES), ("test", "rules", CASES)):
        done = subprocess.run([PROMTOOL, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    tested = set(re.findall(r"- alertname: (\w+)", CASES.read_text()))
    assert tested == set(re.findall(r"- alert: (\w+)", RULES.read_text()))
