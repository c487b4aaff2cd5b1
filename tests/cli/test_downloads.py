"""Of the user's downloaded packages, a repository can read those that it needs, and no other project's."""

import base64
import hashlib
import json

import pytest

M2, GRADLE = ".m2/repository", ".gradle/caches/modules-2"
ALL = {"profiles": ["node", "python", "jvm"]}


def assert_reads(desk, own, others):
    for file in (*own, *others):
        if not file.exists():
            desk.write(file)
    desk.assert_verdicts(
        ALL, allowed=[("read", file) for file in own], denied=[("read", file) for file in others]
    )


def element(tag, artifact, more=""):
    group, name = artifact.split(":")
    return f"<{tag}><groupId>{group}</groupId>\n<artifactId> {name} </artifactId>{more}</{tag}>"


def needs(*artifacts, more=""):
    return f"<dependencies>{''.join(element('dependency', each, more) for each in artifacts)}</dependencies>"


def in_maven(desk, artifact, pom="", version="1.0"):
    group, name = artifact.split(":")
    file = desk.home / M2 / group.replace(".", "/") / name / version / f"{name}-{version}.pom"
    return desk.write(file, '<?xml version="1.0"?>' + element("project", artifact, pom))


def in_gradle(desk, artifact, pom="", module=None):
    group, name = artifact.split(":")
    stem = desk.home / GRADLE / "files-2.1" / group / name / "1.0"
    if module:
        desk.write(stem / f"2b/{name}-1.0.module", json.dumps({"variants": [module]}))
    return desk.write(stem / f"1a/{name}-1.0.pom", element("project", artifact, pom))


def archive(desk, name, reference, cache=".yarn/berry/cache"):
    def sha512(text):
        return hashlib.sha512(text.encode()).hexdigest()

    digest = sha512(sha512(name.lstrip("@").replace("/", "")) + reference)[:10]
    return desk.home / cache / f"{name.replace('/', '-')}-{reference.split(':')[0]}-{digest}-10c0.zip"


def environment(desk, project, cache=".cache"):
    digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest()).decode()[:8]
    return desk.home / cache / f"pypoetry/virtualenvs/app-{digest}-py3.12/lib/a.py"


def test_a_workspace_with_no_such_project_reads_none(desk):
    others = [in_maven(desk, "org.apache.maven:maven-core"), in_gradle(desk, "org.gradle:a")]
    others += [desk.home / GRADLE / "metadata-2.107/module-metadata.bin"]
    assert_reads(desk, [], [*others, archive(desk, "a", "npm:1.0.0"), environment(desk, desk.ws)])


def test_yarns_archives_are_those_that_a_lock_file_resolves_to(desk):
    patch = "patch:b@npm%3A1.0.0#optional!builtin<compat/b>::version=1.0.0&hash=c3c19d"
    locked = {"@acme/a": "npm:1.0.0", "b": patch, "c": "https://example.com/c.git#commit=1a"}
    lines = [f'"alias@npm:{name}":\n  resolution: "{name}@{locked[name]}"\r\n' for name in locked]
    broken = [f"  resolution: {text}\n" for text in ('"*"', '"@"', '"@a/"', '""', '"../..@*', "7")]
    desk.write("web/yarn.lock", "".join(broken + lines))
    own = [archive(desk, *each) for each in locked.items()]
    own += [archive(desk, "b", patch, ".local/share/yarn/berry/cache")]
    assert_reads(desk, own, [archive(desk, "@acme/a", "npm:2.0.0"), archive(desk, "@acme/ab", "npm:1.0.0")])


def test_poetrys_environments_are_those_of_the_repositorys_projects(desk):
    desk.write("worker/pyproject.toml")
    desk.env["XDG_CACHE_HOME"] = str(desk.home / "moved")
    own = [environment(desk, desk.ws / "worker", cache) for cache in (".cache", "moved")]
    assert_reads(desk, own, [environment(desk, desk.out), environment(desk, desk.out, "moved")])


def test_maven_gets_what_its_files_name_and_what_that_needs(desk):
    desk.write("pom.xml", element("parent", "com.acme:base") + needs("com.acme:a", "com.acme:s_${scala}"))
    desk.write(".mvn/extensions.xml", element("extension", "com.acme:wagon"))
    managed = needs("com.acme:managed") + needs("com.acme:bom", more="<scope>import</scope>")
    base = f"<packaging>pom</packaging><dependencyManagement>{managed}</dependencyManagement>"
    base += needs("com.acme:fixtures", more="<scope>test</scope>") + "<properties><g>org.g</g></properties>"
    excluding = f"<exclusions>{element('exclusion', 'com.acme:excluded')}</exclusions>"
    a = needs("${project.groupId}:b", "${g}:c", more=excluding) + f"<!-- {needs('com.acme:comment')} -->"
    a += needs("com.acme:its-tests", more="<scope>test</scope>")
    a += f"<build><plugins>{element('plugin', 'com.acme:its-plugin')}</plugins></build>"
    moved = (
        "<distributionManagement><relocation><groupId>org.new</groupId></relocation></distributionManagement>"
    )
    own = [in_maven(desk, "com.acme:base", base), in_maven(desk, "com.acme:a", a)]
    own += [
        in_maven(desk, "com.acme:a", needs("com.acme:a"), "2.0-SNAPSHOT"),
        in_maven(desk, "com.acme:b", moved),
    ]
    own += [in_maven(desk, "org.apache.maven.plugins:maven-jar-plugin", needs("org.io:io"))]
    own += [in_maven(desk, "org.apache.maven.plugins:maven-plugins")]
    own += [in_maven(desk, f"com.acme:{name}") for name in ("bom", "fixtures", "wagon", "s_2.13")]
    own += [in_maven(desk, each) for each in ("org.g:c", "org.new:b", "org.io:io")]
    names = "private managed excluded comment its-tests its-plugin".split()
    others = [in_maven(desk, f"com.acme:{name}") for name in names]
    assert_reads(desk, own, [*others, in_gradle(desk, "com.acme:a")])


def test_an_artifact_does_not_open_the_group_that_shares_its_directory(desk):
    desk.write("pom.xml", needs("com:acme", "com.acme:lib"))
    own = [in_maven(desk, "com.acme:lib"), desk.home / M2 / "com/acme/lib/maven-metadata-local.xml"]
    others = ["com.acme:private", "com.acme.lib:private", "com.acme.lib.core:lib-core"]
    assert_reads(desk, own, [in_maven(desk, each) for each in others])


def test_gradle_gets_the_same_from_its_own_cache_and_from_mavens(desk):
    desk.write(
        "app/build.gradle.kts", 'plugins { id("com.acme.lint") }\nimplementation("com.acme:local:1.0")'
    )
    desk.write("gradle/libs.versions.toml", 'x = { group = "com.acme", name = "a" }')
    variant = {
        "available-at": {"group": "com.acme", "module": "a-jvm"},
        "dependencies": [{"group": "org.b", "module": "b"}],
        "dependencyConstraints": [{"group": "com.acme", "module": "managed"}],
    }
    own = [in_gradle(desk, "com.acme:a", module=variant), in_maven(desk, "com.acme:local", needs("org.c:c"))]
    own += [in_gradle(desk, "com.acme.lint:com.acme.lint.gradle.plugin", needs("com.acme:linter"))]
    reached = ["com.acme:a-jvm", "org.b:b", "org.c:c", "com.acme:linter", "org.jetbrains.kotlin.jvm:marker"]
    own += [in_gradle(desk, each) for each in reached]
    own += [desk.home / GRADLE / "metadata-2.107/module-metadata.bin"]
    others = [in_gradle(desk, each) for each in ("com.acme:private", "com.acme:managed", "org.gradlex:z")]
    assert_reads(desk, own, [*others, in_maven(desk, "com.acme:private")])


def test_gradles_own_record_stands_in_for_a_pom_that_it_has_removed(desk):
    def kryo(*texts):
        sizes = [len(text) + 1 for text in texts]
        heads = [[0x80 | size] if size < 64 else [0xC0 | size & 63, size >> 6] for size in sizes]
        return b"".join(bytes(head) + text.encode() for head, text in zip(heads, texts))

    def dependency(name, kind, excluded=()):
        exclusions = bytes([len(excluded)]) + b"".join(kryo("com.acme", each) for each in excluded)
        return b"\1" + kryo("com.acme", name, "1.0") + b"\x81\x81\0\x80\0\0\0" + exclusions + bytes([0, kind])

    desk.write("build.gradle", "implementation 'com.acme:a:1.0'")
    long, others = "b" * 70, ["managed", "excluded", "excluded-too"]
    record = dependency(long, 0, others[1:]) + dependency("managed", 3) + kryo("cut", "short")[:-2]
    desk.write(desk.home / GRADLE / "metadata-2.107/descriptors/com.acme/a/1.0/5e/descriptor.bin", record)
    own = [desk.home / GRADLE / "files-2.1/com.acme/a/1.0/3c/a-1.0.jar", in_gradle(desk, f"com.acme:{long}")]
    assert_reads(desk, own, [in_gradle(desk, f"com.acme:{name}") for name in others])


def test_gradles_descriptors_are_those_of_the_artifacts_that_it_gets(desk):
    def descriptor(artifact):
        return desk.home / GRADLE / f"metadata-2.107/descriptors/{artifact}/1.0/5e/descriptor.bin"

    desk.write("build.gradle", "implementation 'com.acme:a:1.0', platform('org.removed:bom:1.0')")
    for artifact in ("com.acme:a", "com.acme:private"):
        in_gradle(desk, artifact, needs("org.removed:parent"))
    own = map(descriptor, ("com.acme/a", "org.removed/bom", "org.removed/parent", "org.junit.jupiter/api"))
    others = [descriptor(each) for each in ("com.acme/private", "org.removed/other")]
    assert_reads(desk, [*own, desk.home / GRADLE / "metadata-2.107/module-artifact.bin"], others)


@pytest.mark.parametrize(
    "name", ["*:*", "com.acme:*", "com.acme:..", "..:..", "com.acme:a/../private", "com.acme:link"]
)
def test_no_name_is_a_wildcard_or_leads_elsewhere(desk, name):
    desk.write("pom.xml", needs("com.acme:a", name.replace("private", "")))
    own = [in_maven(desk, "com.acme:a", needs(name))]
    outside = desk.write(desk.out / "1.0/link-1.0.pom")
    (desk.home / M2 / "com/acme/link").symlink_to(desk.out)
    assert_reads(desk, own, [in_maven(desk, "com.acme:private"), outside])


@pytest.mark.parametrize(
    "pom",
    [
        "</a>" * 99,
        "<a>" * 99,
        "<",
        "<!--",
        "<a",
        "<properties><a:b>c</a:b></properties>" + needs("${a:b}"),
        "<properties><p>${p}${p}</p></properties>" + needs("${p}:${p}", "${:$"),
    ],
)
def test_a_broken_pom_does_not_stop_the_start(desk, pom):
    desk.write("pom.xml", needs("com.acme:a"))
    assert_reads(desk, [in_maven(desk, "com.acme:a", pom)], [in_maven(desk, "com.acme:private")])


def notices(desk):
    return desk.picket("check", "--effective", desk.policy(ALL)).stderr


def test_more_packages_than_the_limit_are_reported(desk):
    names = [f"a{number}" for number in range(10001)]
    desk.write("yarn.lock", "".join(f'  resolution: "{name}@npm:1"\n' for name in names))
    for name in names[1:]:
        desk.write(archive(desk, name, "npm:1"))
    assert "too many packages" not in notices(desk)
    desk.write(archive(desk, names[0], "npm:1"))
    assert "files for yarn are too large or name too many packages" in notices(desk)


@pytest.mark.parametrize("words", [0, 200001, 3000000])
def test_a_build_file_that_is_not_read_whole_is_reported(desk, words):
    in_maven(desk, "com.acme:a")
    desk.write("pom.xml", " ".join(map(str, range(words))))
    assert ("files for maven are too large" in notices(desk)) == bool(words)
