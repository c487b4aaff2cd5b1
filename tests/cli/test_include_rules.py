"""scripts/check-includes, on a tree of its own."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "scripts/check-includes"
TREE = {
    "docs/architecture.md": "| Folder | Its job | May include |\n|---|---|---|\n"
    "| `bpf/shared`, `user/base`, `user/low` | | |\n| `user/high` | | `low` |\n",
    "bpf/shared/a.h": "",
    "user/base/a.h": "",
    "user/low/a.h": '#include "base/a.h"\n#include "shared/a.h"\n#include <stdio.h>\n',
    "user/high/a.h": '#include "low/a.h"\n',
}


@pytest.mark.parametrize(
    "change, fault",
    [
        ({}, ""),
        ({"user/low/b.c": '\n#include "high/a.h"'}, "user/low/b.c:2: user/low may not include user/high"),
        ({"user/low/b.c": '#include "../high/a.h"'}, "may not include user/high"),
        ({"bpf/shared/b.c": "#include <base/a.h>"}, "may not include user/base"),
        ({"user/new/a.c": ""}, "user/new has no row"),
        ({"docs/architecture.md": TREE["docs/architecture.md"] + "| `user/low` | | `high` |\n"}, "a cycle"),
    ],
)
def test_only_what_the_table_allows_passes(tmp_path, change, fault):
    for name, text in (TREE | change).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([CHECK, tmp_path], capture_output=True, text=True)
    assert done.returncode == bool(fault) and fault in done.stderr, done.stderr
