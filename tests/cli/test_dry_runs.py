"""What `changes`, `apply`, `discard` and `run --dry-run` do with bad input. The rest needs a kernel."""

import json

import pytest

STORE = ".local/state/picket/dry-runs"


def leave(desk, directory, **record):
    """What a launcher leaves, without any layers."""
    path = desk.write(desk.home / STORE / directory / "record.json", json.dumps({"version": 1, **record}))
    (desk.home / STORE).chmod(0o700)
    return path.parent


def test_with_no_dry_runs_nothing_is_listed_or_made(desk):
    assert desk.json("changes") == []
    for command in ("changes", "apply", "discard"):
        assert "you have no dry run" in desk.picket(command, "../..", status=2).stderr
    assert "--diff needs" in desk.picket("changes", "--diff", status=2).stderr
    assert list(desk.home.iterdir()) == []


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--live-network"], "is for a --dry-run"),
        (["--dry-run", "--audit"], "cannot be a dry run"),
        (["--dry-run", "--checkpoint"], "changes nothing"),
        (["--checkpoint", "--no-checkpoint"], "does not go with"),
        (["--dry-run", "--vm"], "does not work with --vm"),
    ],
)
def test_flags_that_do_not_go_together_run_nothing(desk, flags, cause):
    assert cause in desk.picket("run", *flags, "--", "touch", "ran", status=125).stderr
    assert list(desk.ws.iterdir()) == []


def test_a_name_that_several_share_is_refused_and_an_id_is_not(desk):
    for number in (3, 1, 2):
        leave(desk, f"in-{-number % 4}", id=f"id{number}", name="shared", began=f"2026-01-0{number}")
    assert [item["id"] for item in desk.json("changes")] == ["id1", "id2", "id3"]
    assert "id1, id2, id3" in desk.picket("discard", "shared", status=2).stderr
    desk.picket("discard", "id2")
    assert [item["id"] for item in desk.json("changes")] == ["id1", "id3"]


def test_what_is_damaged_is_never_applied_and_leftovers_are_cleared(desk):
    damaged, newer = leave(desk, "damaged", id="damaged"), leave(desk, "newer", id="newer", version=2)
    leave(desk, "never-started")
    leave(desk, "half.discarded", id="half")
    desk.write(damaged / "originals", b"100644 100644 1 0 /cut")
    assert "can only be discarded" in desk.picket("apply", "damaged", status=2).stderr
    assert "another version of picket" in desk.picket("discard", "damaged").stderr
    assert list((desk.home / STORE).iterdir()) == [newer]


def test_a_store_that_others_can_write_is_not_trusted(desk):
    leave(desk, "planted", id="planted").parent.chmod(0o777)
    assert "others can write" in desk.picket("apply", "planted", status=2).stderr
