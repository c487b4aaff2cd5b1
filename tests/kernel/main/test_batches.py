"""Allowed reads are batched on the disk, and each is still a record of its own."""

import json
import os
import resource
import signal

import guest
from actor import OK
from host_log import own_log, verify
from lab import select
from pinned import LOG, LogFile


def plant(lab, folder, count):
    return [lab.write(f"{folder}/{number // 10}/{number}") for number in range(count)]


def reads_in(events, lab):
    return [event for event in select(events, op="read") if event["target"].startswith(f"{lab.ws}/")]


def test_each_read_is_a_record_in_its_place_and_an_edit_to_one_is_found(lab, root_lab):
    files = [*plant(lab, "src", 60), lab.write('src/"odd\\\u202e\n\udcff')]
    secret = lab.write(lab.out / "secret")
    with own_log("4M"):
        guest.start_daemon()
        run = lab.run("cat", *files[:30], secret, *files[30:])
        events = run.events()
        reads = [event for event in select(events, op="read") if event["exe"].endswith("/cat")]
        targets = [*map(str, [*files[:30], secret, *files[30:-1]]), f'{lab.ws}/src/"odd\\\u202e\n\\xff']
        assert [event["target"] for event in reads if event["target"] in targets] == targets
        assert [event["seq"] for event in events] == [*range(1, len(events) + 1)]
        times = [event["ts"] for event in reads]
        assert times == sorted(set(times))
        assert LogFile(events[0]["sandbox"]).events() == events
        assert len(LOG.read_bytes().splitlines()) < 30
        assert verify(lab, run.events_file)["records"] == verify(root_lab)["records"] == len(events)
        replayed = json.loads(root_lab.picket("replay", "--recorded-policy", "--json", LOG).stdout)
        assert replayed["counts"]["same"] > len(files) and not replayed["counts"]["changed"]

        edited = next(event for event in reads if event.get("batch") and event["target"] in targets[1:-1])
        text = run.events_file.read_text().replace(f'"{edited["target"]}"', '"/other"')
        assert verify(lab, "-", input=text)["problem"] == "edited"
        guest.kill_daemon(signal.SIGTERM)
        guest.shell(f"""sed -i '/"type":"batch"/s/,"[1-5]5"/,"other"/' {LOG}""")
        assert verify(root_lab)["problem"] == "edited"


def test_parallel_readers_in_two_sandboxes_share_batches(lab):
    for folder in "ab":
        plant(lab, folder, 100)
    sandboxes = [lab.sandbox(), lab.sandbox()]
    os.kill(guest.daemon_pid(), signal.SIGSTOP)
    try:
        for part in range(10):
            for sandbox in sandboxes:
                script = f"for f in a/{part}/*; do : <$f; done & for f in b/{part}/*; do : <$f; done; wait"
                assert sandbox.exec("/bin/sh", "-c", script) == OK
    finally:
        os.kill(guest.daemon_pid(), signal.SIGCONT)
    for sandbox in sandboxes:
        files = [event for event in reads_in(sandbox.events(), lab) if "fileType" not in event]
        assert len(files) == len({event["target"] for event in files}) == 200
        assert len({event["pid"] for event in files}) == 20
        assert len({event["hash"] for event in files}) == 10


def test_reads_that_the_log_could_not_take_are_counted_exactly(lab, root_lab):
    files = plant(lab, "src", 50)
    sandbox, pid = lab.sandbox(), guest.daemon_pid()
    assert not reads_in(sandbox.events(), lab)
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (LOG.stat().st_size + 10, resource.RLIM_INFINITY))
    try:
        assert {sandbox.read(file) for file in files[:40]} == {OK}
        assert not reads_in(sandbox.events(), lab)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    assert {sandbox.read(file) for file in files[40:]} == {OK}
    sandbox.close()
    events = LogFile(sandbox.id).events()
    assert [event["target"] for event in reads_in(events, lab)] == [*map(str, files[40:])]
    assert sum(event["allowed"] for event in select(events, type="loss")) == 40
    assert verify(root_lab)["intact"]
