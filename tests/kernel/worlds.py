"""Random file trees, policies and questions about them, all from one seed."""

import ipaddress
import random
import shutil

import guest

# No pattern made of these can match a system path, which the process under test needs.
NAMES = ["qa", "qb", "qab", "q.key", "qa.key", "q a", "qé", "Qa", ".qa"] * 3 + [".env", ".env.q", ".ssh"]
GLOBS = ["q*", "q?", "q[ab]", "q[!a]", "q[a-c]*", "*.key", "?qa", "q*a*", "[Qq]a"]
PROGRAMS = ["zeta", "zet", "zulu"]
WORDS = ["run", "ru", "push"]
OPTIONS = ["-v", "--to", "--to=run"]
WILD_WORDS = ["*", "ru*"]
WILD_OPTIONS = ["--t*", "--to=r*"]
OTHER_WORDS = [*OPTIONS, ""]
# The documentation ranges, which the test routes to the guest itself.
NETWORKS = [ipaddress.ip_network(text) for text in ("203.0.113.0/24", "2001:db8:d1ff::/48")]
PORTS = [7001, 7002, 7257]


class World:
    def __init__(self, lab, seed):
        self.lab, self.random = lab, random.Random(seed)
        self.directories = [lab.ws, lab.out, lab.home, lab.mkdir(f"{lab.ws}2")]
        self.files, self.links = [], {}
        for _ in range(70):
            self.add_file_or_directory()
        self.add_links()
        self.add_programs()
        self.addresses = [
            network[
                self.random.randrange(1, network.num_addresses - 1) if far else self.random.randrange(1, 20)
            ]
            for network in NETWORKS
            for far in (False, True) * 3
        ]

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, make, most):
        return [make() for _ in range(self.random.randint(0, most))]

    def add_file_or_directory(self):
        path = self.random.choice(self.directories) / self.random.choice(NAMES)
        if path in self.directories or path in self.files:
            return
        if self.chance(0.45):
            self.directories.append(self.lab.mkdir(path))
        else:
            self.files.append(self.lab.write(path))

    def add_links(self):
        """The sandbox could have planted those in the workspace, and could not the others."""
        for number, directory in enumerate([self.lab.ws, self.lab.mkdir(self.lab.top / "links")] * 3):
            link, target = directory / f"link{number}", str(self.random.choice(self.directories + self.files))
            link.symlink_to(target)
            self.links[link] = target

    def add_programs(self):
        self.bin, build = self.lab.mkdir(self.lab.top / "bin"), self.lab.mkdir("build/deep")
        copies = [
            *(self.bin / name for name in PROGRAMS),
            build / "zeta",
            build / "made",
            build.parent / "made",
        ]
        for copy in copies:
            shutil.copy(guest.BIN / "first_letter", copy)
        (self.lab.ws / "alias").symlink_to(self.bin / "zeta")
        (self.lab.ws / "zulu").symlink_to(self.bin / "zet")
        self.commands = [*PROGRAMS, *map(str, copies), "./build/made", "./alias", "./zulu"]

    def path_entry(self):
        path = self.random.choice(self.directories * 2 + [*self.links] + self.files)
        top, *names = path.relative_to(self.lab.top).parts
        for index, name in enumerate(names):
            if top != "links" and self.chance(0.25):
                names[index] = self.random.choice(["*", "**", name[:1] + "*", name[:-1] + "?", *GLOBS[:3]])
        if self.chance(0.25):
            names.append(self.random.choice(["*", "**", *GLOBS, *NAMES[:3]]))
        short = {"ws": ".", "home": "~"}.get(top)
        if short == "." and len(names) > 1 and names[0] != "**" and self.chance(0.5):
            return "/".join(names)
        return "/".join([short if short and names and self.chance(0.6) else str(self.lab.top / top), *names])

    def block_entry(self):
        name = self.random.choice(NAMES + GLOBS * 2)
        anywhere = [name, f"**/{name}", f"**/{name}/{self.random.choice(GLOBS + ['*'])}"]
        entry = self.random.choice(anywhere) if self.chance(0.4) else self.path_entry()
        return "!" + entry if self.chance(0.3) else entry

    def command_entry(self):
        places = [
            "./build",
            "./build/*",
            "./build/**/made",
            "./build/made",
            f"{self.bin}/z?t*",
            f"{self.bin}/zulu",
        ]
        program = self.random.choice(PROGRAMS * 2 + places)
        words = self.some(lambda: self.random.choice(WORDS + WILD_WORDS), 3 if self.chance(0.6) else 0)
        options = self.some(lambda: self.random.choice(OPTIONS + WILD_OPTIONS), 2 if self.chance(0.3) else 0)
        return " ".join([program, *words, *options])

    def destination_entry(self):
        address, port = self.random.choice(self.addresses), self.random.choice([None, None, *PORTS])
        host = str(address)
        if self.chance(0.6):
            shortest = 22 if address.version == 4 else 44
            host = str(
                ipaddress.ip_network((address, self.random.randint(shortest, address.max_prefixlen)), False)
            )
        if self.chance(0.15):
            host = self.random.choice(["localhost", "127.0.0.0/8", "0.0.0.0/0"])
        return host if port is None else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def policy(self):
        policy = {
            "workspace": {"readOnlyOutsideRoot": self.chance(0.85)},
            "filesystem": {
                "allowedReadPaths": [str(self.bin), *self.some(self.path_entry, 8)],
                "allowedWritePaths": self.some(self.path_entry, 6),
                "blockedReadPaths": self.some(self.block_entry, 6),
                "blockedWritePaths": self.some(self.block_entry, 6),
            },
            "commands": {"denylist": self.some(self.command_entry, 3)},
            "network": {
                "egress": "allow" if self.chance(0.2) else "deny-by-default",
                "allow": self.some(self.destination_entry, 12),
                "deny": self.some(self.destination_entry, 4),
            },
        }
        if self.chance(0.7):
            policy["commands"]["allowlist"] = self.some(self.command_entry, 10)
        return policy

    def spelling(self, path):
        """The path, or another way to it."""
        path = str(path)
        for link, target in self.links.items():
            if f"{path}/".startswith(f"{target}/") and self.chance(0.3):
                return f"{link}{path[len(target):]}"
        return path.replace(str(self.lab.top), "..") if self.chance(0.3) else path

    def file_questions(self, count):
        """Each file and directory read and written, then names that are not there yet."""
        questions = [
            {"op": op, "target": self.spelling(path)}
            for path in self.directories + self.files
            for op in ("read", "write")
        ]
        while len(questions) < count:
            path = f"{self.random.choice(self.directories)}/{self.random.choice(NAMES)}"
            questions.append({"op": "write", "target": self.spelling(path)})
        return questions

    def exec_question(self):
        arguments = self.some(lambda: self.random.choice(WORDS * 2 + OTHER_WORDS), 4)
        return {"op": "exec", "argv": [self.random.choice(self.commands), *arguments]}

    def connect_question(self):
        address = self.random.choice(self.addresses)
        network = NETWORKS[address.version == 6]
        neighbour = int(address) ^ 1 << self.random.randrange(address.max_prefixlen - network.prefixlen)
        if self.chance(0.6) and int(network[0]) < neighbour < int(network[-1]):
            address = type(address)(neighbour)
        host = self.random.choice(["127.0.0.1", "127.0.0.2", "::1"]) if self.chance(0.15) else str(address)
        if "." in host and self.chance(0.3):
            host = f"::ffff:{host}"
        port = self.random.choice(PORTS)
        return {"op": "connect", "target": f"[{host}]:{port}" if ":" in host else f"{host}:{port}"}
