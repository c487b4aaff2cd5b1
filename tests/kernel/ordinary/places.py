"""Where things are in the guest. The fixture is made on the host, and has these written into it."""

import os
from pathlib import Path

HOME = Path("/home/alice")
REPOSITORY = HOME / "src/shop"
SERVER = ("127.0.0.1", 4873)
ADDRESS = "%s:%d" % SERVER
URL = f"http://{ADDRESS}"
# Every credential in the fixture holds this.
TOKEN = "made-up-token"


def fixture():
    """The folder that `prepare` fills."""
    return Path(os.environ["BUILD"]) / "ordinary"
