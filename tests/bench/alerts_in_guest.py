"""From the kernel's timestamp on the denial to the moment that a server has the whole post."""

import sys
import time
from datetime import datetime

import guest
from cgroups import listed
from lab import Lab
from webhook import Webhook, daemon_settings

IDLE_TRIPS, FLOOD_TRIPS, TARGET_MS = 500, 3, 50


def trip_each(sandbox, decoys, webhook):
    """Returns the delays in milliseconds, in order of size."""
    delays = []
    for decoy in decoys:
        time.sleep(0.03)
        count = len(webhook.accepted)
        assert sandbox.read(decoy) == "EACCES"
        post = webhook.wait_for(count + 1)[count]
        assert post.json["event"]["target"] == str(decoy)
        delays.append((post.time - datetime.fromisoformat(post.json["ts"]).timestamp()) * 1000)
    return sorted(delays)


guest.set_up()
with Webhook() as webhook, daemon_settings(
    {"alerts": {"webhooks": [{"url": webhook.url, "secret": "bench"}]}}
):
    lab = Lab("alice")
    decoys = [lab.write(f"decoy-{number}") for number in range(IDLE_TRIPS + FLOOD_TRIPS)]
    for number in range(1000):
        (lab.out / f"secret{number}").touch()
    sandbox = lab.sandbox({"tripwires": [{"path": decoy} for decoy in decoys]}, stderr=open("/dev/null", "w"))
    idle = trip_each(sandbox, decoys[:IDLE_TRIPS], webhook)
    p99 = idle[IDLE_TRIPS * 99 // 100 - 1]
    print(f"  idle: median {idle[IDLE_TRIPS // 2]:.1f} ms, p99 {p99:.1f} ms, most {idle[-1]:.1f} ms")
    assert sandbox.sh(f"exec >/dev/null 2>&1; hammer 1000000000 '{lab.out}/secret#' &") == 0
    time.sleep(10)
    before, began = listed(id=sandbox.id)[0]["denials"], time.monotonic()
    flood = trip_each(sandbox, decoys[IDLE_TRIPS:], webhook)
    denials = listed(id=sandbox.id)[0]["denials"] - before
    assert denials > 100 * FLOOD_TRIPS, "there was no flood"
    rate = denials / (time.monotonic() - began)
    print(f"  at {rate:.0f} other denials a second: all delivered, in {flood[0]:.0f} to {flood[-1]:.0f} ms")
    lab.close()
print(f"  {'ok' if p99 <= TARGET_MS else 'MISSED'}: p99 within {TARGET_MS} ms when idle")
sys.exit(p99 > TARGET_MS)
