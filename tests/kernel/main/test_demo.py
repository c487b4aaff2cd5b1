import re

import guest


def test_the_demo_shows_honest_work_each_refusal_and_the_histogram(root_lab):
    shown = root_lab.unconfined(
        guest.TOP / "demo/run", env={"BUILD": str(guest.BIN.parent)}, check=True
    ).stdout
    assert shown.startswith("Running natively")
    assert re.findall(r"-> (\w+)", shown) == ["worked"] * 3 + ["FAILED"] * 5
    histogram = shown.partition("== picket report")[2]
    for class_ in ("BLOCKED_PATH", "SCOPE_ESCAPE", "COMMAND_DENIED", "EGRESS_DENIED", "APPROVAL_REQUIRED"):
        assert class_ in histogram
    page = guest.BIN.parent / "demo/report.html"
    assert f"open {page} " in shown
    assert "/.ssh/id_ed25519" in page.read_text()
