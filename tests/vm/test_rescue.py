"""A guest's scratch space is in its memory."""

from pathlib import Path


def test_what_is_moved_to_a_guests_scratch_space_is_saved_on_the_host(account):
    account.write("file")
    done = account.run(*account.in_vm("6.12", {}), "mv", "file", "/var/tmp/")
    saved = Path(done.stderr.split("are saved for 14 days in ")[1].splitlines()[0])
    assert saved.parent.match(".local/state/picket/rescued")
    assert (saved / "var/tmp/file").read_text() == "text\n"
    # Here to spare a boot: the host has on record until when the guest could write the workspace.
    [record] = (saved.parents[1] / "provenance").iterdir()
    assert record.name == "ended" and f" {account.ws}//\0" in record.read_text()
