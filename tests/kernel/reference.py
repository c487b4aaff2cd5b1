"""A naive matcher, written from the documented rules. It shares nothing with picket's own.

It knows only as much of the baseline as the differential test's worlds can meet.
"""

import ipaddress
import os
from fnmatch import fnmatchcase
from functools import cache

BASELINE_BLOCKS = ["~/.ssh"]
BASELINE_SECRET_DIRECTORIES = [".ssh"]
BASELINE_SECRET_FILES = [".env", ".env.*"]


def parts(path):
    return tuple(filter(None, str(path).split("/")))


def has_wildcard(text):
    return any(character in text for character in "*?[")


def matches(pattern, names):
    """Whether the components of a pattern match exactly these names."""
    if not pattern or not names:
        return not names and set(pattern) <= {"**"}
    if pattern[-1] == "**":
        return matches(pattern[:-1], names) or matches(pattern, names[:-1])
    return fnmatchcase(names[-1], pattern[-1]) and matches(pattern[:-1], names[:-1])


@cache
def deepest_match(pattern, names):
    """The depth of the path, or of the nearest directory above it, that matches. 0 if none does."""
    return len(names) if not names or matches(pattern, names) else deepest_match(pattern, names[:-1])


def word_matches(word, argument):
    return argument.startswith(word[:-1]) if word.endswith("*") else argument == word


def starts_with(words, arguments):
    if not words:
        return True
    if words[0] == "*":
        return any(starts_with(words[1:], arguments[skipped:]) for skipped in range(len(arguments) + 1))
    return bool(arguments) and word_matches(words[0], arguments[0]) and starts_with(words[1:], arguments[1:])


def past_options(arguments):
    """Each tail that is left once none, some or all of the options at the start are passed over."""
    yield arguments
    if arguments and arguments[0].startswith("-"):
        yield from past_options(arguments[1:])
        # An unknown option may or may not take the next word as its value.
        if "=" not in arguments[0]:
            yield from past_options(arguments[2:])


def operands_follow(operands, arguments):
    """Those before a * lead, and the others are anywhere after them."""
    if operands[:1] == ["*"]:
        return all(word == "*" or any(word_matches(word, each) for each in arguments) for word in operands)
    return not operands or any(
        starts_with(operands[:1], rest) and operands_follow(operands[1:], rest[1:])
        for rest in past_options(arguments)
    )


def words_follow(words, arguments, restricts):
    """For a program that no profile knows, and an entry whose options come last."""
    if not restricts:
        return starts_with(words, arguments)
    options = [word for word in words if word.startswith("-")]
    given = {*arguments, *(argument.partition("=")[0] for argument in arguments)}
    given |= {f"{option}={value}" for option, value in zip(arguments, arguments[1:])}
    has_options = all(any(word_matches(option, each) for each in given) for option in options)
    return has_options and operands_follow(words[: len(words) - len(options)], arguments)


@cache
def unmapped(host):
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


def parse_destination(entry):
    """Networks and a port, which is None for any."""
    if entry.startswith("["):
        host, _, port = entry[1:].partition("]")
        port = port[1:]
    else:
        host, _, port = entry.partition(":") if entry.count(":") == 1 else (entry, "", "")
    hosts = ("127.0.0.1", "::1") if host == "localhost" else (host,)
    return [ipaddress.ip_network(each) for each in hosts], int(port) if port else None


class Reference:
    def __init__(self, policy, workspace, home, programs):
        """`programs` is the one directory on PATH that matters."""
        self.workspace, self.home, self.programs = str(workspace), str(home), str(programs)
        self.resolve = cache(os.path.realpath)
        files, self.commands, self.network = (
            policy.get(key, {}) for key in ("filesystem", "commands", "network")
        )
        readable = [self.allowing(entry) for entry in files.get("allowedReadPaths", [])]
        self.writable = [parts(workspace)] + [
            self.allowing(entry) for entry in files.get("allowedWritePaths", [])
        ]
        self.readable = readable + self.writable
        if not policy.get("workspace", {}).get("readOnlyOutsideRoot", True):
            self.writable = self.readable
        # A world's other links are beneath no block.
        self.links = [parts(entry.path) for entry in os.scandir(workspace) if entry.is_symlink()]
        self.hidden = [
            self.through_links(self.blocking(entries), hides=True)
            for entries in (files.get("blockedReadPaths", []), BASELINE_BLOCKS)
        ]
        self.named = self.through_links(self.blocking(BASELINE_SECRET_DIRECTORIES), hides=True)
        self.frozen = self.through_links(self.blocking(files.get("blockedWritePaths", [])), hides=False)
        self.destinations = {
            key: [*map(parse_destination, self.network.get(key, []))] for key in ("allow", "deny")
        }

    @cache
    def pattern(self, entry, follows_planted_links):
        """An entry's components, with the symlinks before its first wildcard resolved."""
        names = parts(self.home + entry[1:] if entry[0] == "~" else os.path.join(self.workspace, entry))
        names, path = [name for name in names if name != "."], "/"
        while names and not has_wildcard(names[0]):
            path = os.path.join(path, names.pop(0))
            if follows_planted_links or not path.startswith(self.workspace + "/"):
                path = self.resolve(path)
        # A final ** stands for what lies beneath, and not for the directory itself.
        return parts(path) + tuple(names[:-1] + ["*"] if names[-1:] == ["**"] else names)

    def allowing(self, entry):
        return self.pattern(entry, follows_planted_links=False)

    def blocking(self, entries):
        rules = []
        for entry in entries:
            blocks, entry = not entry.startswith("!"), entry.lstrip("!")
            is_anywhere = "/" not in entry or entry.startswith("**/")
            rules.append((("**", *parts(entry)) if is_anywhere else self.pattern(entry, blocks), blocks))
        return rules

    def led_to(self, pattern, link):
        """What a block covers through a link: all of its target, or patterns beneath that."""
        target = parts(self.resolve("/" + "/".join(link)))
        if deepest_match(pattern, link):
            # A match above the link is one that the workspace reopens.
            is_named = deepest_match(pattern, link) == len(link) and link[: len(target)] != target
            return [target] if is_named else []
        rests = [
            pattern[index:]
            for index in range(1, len(pattern))
            if matches(pattern[: index + (pattern[index] == "**")], link)
        ]
        return [target + rest for rest in rests if os.path.isdir("/" + "/".join(target))]

    def through_links(self, rules, hides):
        extended, outranking = [], []
        for index, (pattern, blocks) in enumerate(rules):
            exceptions = [later for later, later_blocks in rules[index:] if not later_blocks]
            patterns = [pattern]
            for each in patterns if blocks else ():
                for link in self.links:
                    for new in self.led_to(each, link):
                        if not deepest_match(each, link):
                            patterns += [new] * (new not in patterns)
                        elif any(deepest_match(exception, link) for exception in exceptions):
                            continue
                        elif any(deepest_match(exception, new) for exception in exceptions):
                            outranking += [(new, True)] * (not hides)
                        elif not deepest_match(each, new) and new not in patterns:
                            patterns.append(new)
            extended += [(each, blocks) for each in patterns]
        return extended + outranking

    def allows_path(self, path, writing):
        path = self.resolve(path)
        names = parts(path)
        allowing = [
            pattern
            for pattern in (self.writable if writing else self.readable)
            if deepest_match(pattern, names)
        ]
        reopened = max(
            (len(pattern) for pattern in allowing if not has_wildcard("/".join(pattern))), default=0
        )
        # No world has a repository. So a name alone blocks only a file that exists.
        is_users = os.path.isfile(path)
        for rules in self.hidden + [self.named] * is_users + [self.frozen] * writing:
            verdicts = [blocks for pattern, blocks in rules if deepest_match(pattern, names) > reopened]
            if verdicts and verdicts[-1]:
                return False
        is_secret = any(fnmatchcase(names[-1], pattern) for pattern in BASELINE_SECRET_FILES)
        return bool(allowing) and not (is_secret and reopened < len(names) and is_users)

    @cache
    def is_denied_program(self, program, file, name):
        if "/" not in program:
            return program in (name, os.path.basename(file)) or file == os.path.join(self.programs, program)
        return deepest_match(self.pattern(program, follows_planted_links=True), parts(file))

    @cache
    def is_allowed_program(self, program, file, name):
        if "/" not in program:
            is_trusted = not any(deepest_match(pattern, parts(file)) for pattern in self.writable)
            return is_trusted and file == os.path.join(self.programs, program) and name == program
        pattern = self.allowing(program)
        is_one_file = os.path.isfile("/" + "/".join(pattern))
        return deepest_match(pattern, parts(file)) and (not is_one_file or name == pattern[-1])

    def allows_exec(self, argv):
        file = self.resolve(os.path.join(self.workspace if "/" in argv[0] else self.programs, argv[0]))

        def is_listed(key, is_program, restricts):
            return any(
                words_follow(words, argv[1:], restricts)
                and is_program(program, file, os.path.basename(argv[0]))
                for program, *words in map(str.split, self.commands.get(key, []))
            )

        if not self.allows_path(file, False) or is_listed("denylist", self.is_denied_program, True):
            return False
        return "allowlist" not in self.commands or is_listed("allowlist", self.is_allowed_program, False)

    def allows_connection(self, host, port):
        address = unmapped(host)

        def is_listed(key):
            return any(
                listed_port in (None, port) and any(address in network for network in networks)
                for networks, listed_port in self.destinations[key]
            )

        return not is_listed("deny") and (is_listed("allow") or self.network.get("egress") == "allow")
