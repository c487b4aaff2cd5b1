"""Finding and answering the requests that wait under --ask."""

import json

import guest
from lab import select


def waiting_requests(lab, sandbox=None):
    """Waits until there is one."""

    def look():
        found = select(json.loads(lab.picket("approvals", "--json", check=True).stdout), waiting=True)
        return select(found, sandbox=sandbox) if sandbox else found

    return guest.wait_until(look, "a request to wait")


def answer(lab, command, request):
    return lab.picket(command, request["approval"], check=True)
