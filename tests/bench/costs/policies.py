"""Large policies, as sections to add to one."""

import random

RULES = 10_000
SYLLABLES = "ba co de fi gu ha jo ki lu me no pa qui ro su ti vo we xa zy".split()

# Each shape takes three words and a number.
SHAPES = {
    "literal paths": ("filesystem", "allowedReadPaths", "/srv/{0}/{1}/{2}{3}"),
    "written paths": ("filesystem", "allowedWritePaths", "/data/{0}/{1}{3}"),
    "names anywhere": ("filesystem", "blockedReadPaths", "{0}{3}.key"),
    "suffixes anywhere": ("filesystem", "blockedReadPaths", "*.{0}{3}"),
    "prefixes anywhere": ("filesystem", "blockedWritePaths", "{0}{3}-*"),
    "paths anywhere": ("filesystem", "blockedWritePaths", "**/{0}/{1}{3}"),
    "a star in a path": ("filesystem", "allowedReadPaths", "/srv/{0}{3}/*/{1}"),
    "suffixes in a directory": ("filesystem", "blockedReadPaths", "/srv/{0}{3}/*.{1}"),
    "allowed commands": ("commands", "allowlist", "git {0} {1}{3}"),
    "allowed programs": ("commands", "allowlist", "{0}{3} {1}"),
    "denied commands": ("commands", "denylist", "git {0}{3} {1}"),
    "denied programs": ("commands", "denylist", "{0}{3}"),
    "hosts": ("network", "allow", "{0}{3}.{1}.example.com:443"),
    "wildcard hosts": ("network", "deny", "*.{0}{3}.example.org"),
    "networks": ("network", "allow", "10.{4}.{5}.0/24:443"),
}
# A wildcard in a directory multiplies with each entry that matches anywhere, so this has only the latter.
MIXTURE = [shape for shape in SHAPES if shape not in ("a star in a path", "suffixes in a directory")]


def rules_of(shapes, count):
    """`count` distinct rules that take the shapes in turn. The same arguments give the same rules."""
    draw, sections = random.Random(1), {}
    for number in range(count):
        section, key, shape = SHAPES[shapes[number % len(shapes)]]
        words = ("".join(draw.choices(SYLLABLES, k=3)) for _ in range(3))
        entry = shape.format(*words, number, *divmod(number, 256))
        sections.setdefault(section, {}).setdefault(key, []).append(entry)
    return sections
