"""Writing a tree that a table describes."""

import textwrap


def write(top, files, links=()):
    """A text that starts with a line break is indented in its table. A script is made executable."""
    for name, content in files.items():
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if content.startswith(b"#!") else 0o644)
    for name, target in dict(links).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).symlink_to(target)
