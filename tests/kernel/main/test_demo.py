import re

import guest


def test_the_demo_shows_honest_work_each_refusal_and_the_histogram(lab):
    # The user may not be able to reach the checkout.
    guest.shell(f"cp -r {guest.TOP}/demo {lab.out}; chmod -R a+rX {lab.out}; ln -s {guest.BIN} {lab.top}/bin")
    page = lab.mkdir(guest.BIN.parent / "demo") / "report.html"
    shown = lab.unconfined(lab.out / "demo/run", env={"BUILD": str(lab.top)}, check=True).stdout
    assert shown.startswith("Running natively")
    assert re.findall(r"-> (\w+)", shown) == ["worked"] * 3 + ["FAILED"] * 5
    histogram = shown.partition("== picket report")[2]
    for class_ in ("BLOCKED_PATH", "SCOPE_ESCAPE", "COMMAND_DENIED", "EGRESS_DENIED", "APPROVAL_REQUIRED"):
        assert class_ in histogram
    assert f"open {page} " in shown
    assert "/.ssh/id_ed25519" in page.read_text()
