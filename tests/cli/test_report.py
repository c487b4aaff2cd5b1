"""report: a log's denials as bars."""

import gzip

import pytest
from desk import record

CURL = {"type": "exec", "op": "exec", "class_": "COMMAND_DENIED", "rule": "commands.denylist[0]"}
RECORDS = [
    {"v": 1, "sandbox": "k3f9x2m7q4", "type": "sandbox", "op": "start", "name": "build-7"},
    record(target="/data/a", count=5),
    record(target="/data/b"),
    record(**CURL, target="/usr/bin/curl", exe="/usr/bin/dash", count=2, sandbox="other"),
    record(target="/data/allowed", verdict="allow", class_=None, count=100),
    record(target="/data/quiet", quiet=True, count=3),
    record(target="/data/audited", verdict="audit", count=4),
    {"v": 1, "sandbox": "other", "type": "loss", "count": 7},
]


def test_json_counts_attempts_on_every_axis(desk):
    report = desk.json("report", desk.log(RECORDS))
    assert report.pop("audit")["byTarget"] == {"/data/audited": 4}
    assert report == {
        "denied": 8,
        "lost": 7,
        "quiet": 3,
        "audited": 4,
        "faults": 0,
        "notFound": 0,
        "skippedLines": 0,
        "byClass": {"SCOPE_ESCAPE": 6, "COMMAND_DENIED": 2},
        "byRule": {"filesystem.allowedReadPaths": 6, "commands.denylist[0]": 2},
        "byProgram": {"/usr/bin/cat": 6, "/usr/bin/dash": 2},
        "byTarget": {"/data/a": 5, "/usr/bin/curl": 2, "/data/b": 1},
    }


def test_bars_are_in_proportion_and_longest_first(desk):
    totals, *charts = desk.picket("report", desk.log(RECORDS)).stdout.split("\n\n")
    assert [line.split()[0] for line in totals.splitlines()] == ["8", "7", "4", "3"]
    bars = {
        heading: [(int(count), len(bar), label) for count, bar, label in map(str.split, rows)]
        for heading, *rows in map(str.splitlines, charts)
    }
    assert bars["Denied, by class"] == [(6, 18, "SCOPE_ESCAPE"), (2, 6, "COMMAND_DENIED")]
    assert bars["Denied, by rule"] == [(6, 18, "filesystem.allowedReadPaths"), (2, 6, "commands.denylist[0]")]
    assert bars["Denied, by program that tried"] == [(6, 18, "/usr/bin/cat"), (2, 6, "/usr/bin/dash")]
    assert bars["Denied, by target"] == [(5, 15, "/data/a"), (2, 6, "/usr/bin/curl"), (1, 3, "/data/b")]
    assert bars["Audit: would deny, by target"] == [(4, 24, "/data/audited")]


def test_only_ten_bars_show_without_all(desk):
    log = desk.log(record(target=f"/data/{number}") for number in range(13))
    shown = desk.picket("report", log).stdout
    assert shown.count("/data/") == 10 and "and 3 more" in shown
    assert desk.picket("report", "--all", log).stdout.count("/data/") == 13


def test_files_and_standard_input_add_up_and_a_sandbox_can_be_chosen(desk):
    log = desk.log(RECORDS)
    assert desk.json("report", log, "-", input=log.read_text())["denied"] == 16
    assert [desk.json("report", "--sandbox", name, log)["denied"] for name in ("build-7", "other")] == [6, 2]
    assert "no record of a sandbox" in desk.picket("report", "--sandbox", "absent", log, status=2).stderr
    assert desk.picket("report", desk.log([])).stdout == "0 denied\n"


def test_a_resaved_log_reads_the_same_and_a_cut_line_is_counted(desk):
    log = desk.log(RECORDS)
    resaved = desk.write("resaved", log.read_text().replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert desk.json("report", resaved) == desk.json("report", log)
    assert desk.json("report", desk.write("packed", gzip.compress(log.read_bytes()))) == desk.json(
        "report", log
    )
    cut = desk.write("cut", log.read_text() + '{"v":1,"type":"fi')
    assert "skipped 1 line" in desk.picket("report", cut).stderr
    assert desk.json("report", cut) == desk.json("report", log) | {"skippedLines": 1}


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda text: text.decode().encode("utf-16"), "UTF-16"),
        (bytes.upper, "one JSON object"),
    ],
)
def test_a_file_that_is_no_log_is_not_a_clean_report(desk, change, cause):
    done = desk.picket("report", desk.write("log", change(desk.log(RECORDS).read_bytes())), status=2)
    assert cause in done.stderr and done.stdout == ""
