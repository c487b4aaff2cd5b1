"""The start cache is safe only while the compiler reads the host through user/policy/inputs.h alone."""

import re
import subprocess

from desk import BUILD, TOP

READS_HOST = re.compile(
    r"_*([lf]?stat(at|x|v?fs)?|f?open(at|dir)?|f?access(at)?|readlink(at)?|realpath|scandir|glob|fts_open"
    r"|nftw|(secure_)?getenv|get(pw|gr|cwd|e?[ug]id|addrinfo|ifaddrs)\w*|time|clock_\w+|syscall|uname"
    r"|file_read|directory_list|open_resolving|path_absolute|search_(open|read|run))(64)?(_2|_chk)?"
)
# The inputs themselves, and what is read before compiling and so is part of the cache's key.
READERS = set("inputs search search_index cache_file plan source profiles local_networks ceiling".split())
READERS |= {"repository", "workspace_store", "extends", "trust", "plan_saved", "shell_line"}
# These tell the user's lock files from a sandbox's. vouched.c notes among the inputs what that rests on.
READERS |= {"provenance", "writers", "vouched"}


def test_no_other_part_of_the_compiler_reads_the_host():
    readers = set()
    for source in [*TOP.glob("user/policy/*.c"), *TOP.glob("user/automaton/*.c")]:
        compiled = BUILD / "host" / source.relative_to(TOP).with_suffix(".o")
        imports = subprocess.check_output(["nm", "--undefined-only", compiled], text=True).split()
        if any(map(READS_HOST.fullmatch, imports)):
            readers.add(source.stem)
    assert readers == READERS
