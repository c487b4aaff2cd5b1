// Blocks on file systems that take several spellings of a name.
#include <ctype.h>
#include <locale.h>
#include <wctype.h>

#include "sandbox.h"
#include "support.h"

#define FILES(members) "{'filesystem': {" members "}}"
#define SHORT_NAME BLOCKED " filesystem.shortName"

static struct verdict writing(const char *path, enum pk_naming naming)
{
    return query_file(sandbox_rules(), path, &(struct file_facts){naming, PK_KIND_FILE}, PK_OP_WRITE);
}

static void expect_each(const char *const *names, enum pk_naming naming, const char *expected)
{
    for (; *names; names++) {
        AUTO_FREE char *path = path_join(WS, *names);
        expect_verdict(writing(path, naming), expected, path);
    }
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void a_block_holds_in_every_spelling(void **state)
{
    given(FILES("'blockedReadPaths': ['Keys/First.pem', '*token*', '!*tokenizer*', 'straße']"));
    const char *const *others = NAMES(".ENV", "a/.Env.LOCAL", ".GIT/Hooks/x", ".git./hooks .. /x", ".ssh.",
                                      "keys/FIRST.PEM", "a-ToKeN-b", ".\u017fsh", ".\u00dfh",
                                      ".e\u200bn\U000e0001v", "\u212aeys/\ufb01r\ufb06.pem", "STRA\u00dfE");
    expect_each(others, PK_NAMING_CASELESS, BLOCKED);
    expect_each(NAMES(".ENV", ".GIT/Hooks/x", ".ssh.", "keys/FIRST.PEM"), PK_NAMING_EXACT, ALLOW);
    expect_each(NAMES("README", ".env.example", ".ENV/bin/python", ".GIT/hooks/x.sample", "a-Tokenizer",
                      ".ssh.x", "...", "\xc3", "\xe2\x80", "\xff\xf0\x9f"),
                PK_NAMING_DOS, ALLOW);
    expect_verdict(writing("/", PK_NAMING_DOS), OUTSIDE, "the root");
}

static void no_other_spelling_is_allowed_or_excepted(void **state)
{
    given(FILES("'blockedReadPaths': ['*.key', '!test.key']"));
    expect_verdict(writing("/task/WS/a", PK_NAMING_CASELESS), OUTSIDE, "the workspace");
    expect_verdict(writing(WS "/TEST.key", PK_NAMING_CASELESS), BLOCKED, "an exception");
}

static void a_short_name_is_refused_where_it_could_be_one(void **state)
{
    given("{}");
    const char *const *shorts =
        NAMES("ENV~1", "git~1/hooks/x", "SECRE~12.PEM", "env~1..", "ÄÖÜÄÖÜ~1.a b", "a~b~1");
    expect_each(shorts, PK_NAMING_DOS, SHORT_NAME);
    expect_each(shorts, PK_NAMING_CASELESS, ALLOW);
    expect_each(NAMES("notes~", "a~b", "a~1b", "longname~1", "a~1.json", "a.c.~1~", "a.b~1", "a~/1"),
                PK_NAMING_DOS, ALLOW);
}

static void tripwires_ceilings_and_audit_mode_see_every_spelling(void **state)
{
    sandbox_begin();
    sandbox.context.audits = true;
    expect_success(sandbox_compile("{'tripwires': [{'name': 'decoy', 'path': '/decoy'}]}", NULL));
    expect_success(sandbox_add_ceiling(FILES("'blockedReadPaths': ['vault']")));
    assert_int_equal(writing("/DECOY", PK_NAMING_CASELESS).class, PK_TRIPWIRE);
    for (const char *const *path = NAMES(WS "/.ENV", WS "/Vault/a", WS "/ENV~1"); *path; path++) {
        struct verdict verdict = writing(*path, PK_NAMING_DOS);
        expect(verdict.class == PK_BLOCKED_PATH && !verdict.audited, "%s went ahead", *path);
    }
}

static struct verdict moving(const char *from, enum pk_naming from_naming, const char *to, enum pk_kind kind)
{
    return query_move_named(sandbox_rules(), PK_OP_RENAME, from, &(struct file_facts){from_naming, kind}, to,
                            PK_NAMING_CASELESS);
}

static void no_move_or_symlink_changes_what_a_block_covers(void **state)
{
    given(FILES("'blockedReadPaths': ['conf/private']"));
    enum pk_naming caseless = PK_NAMING_CASELESS;
    expect_verdict(moving(WS "/a", caseless, WS "/B", PK_KIND_DIRECTORY), ALLOW, "any other");
    expect_verdict(moving(WS "/CONF", caseless, WS "/b", PK_KIND_DIRECTORY), BLOCKED, "out");
    expect_verdict(moving(WS "/a", caseless, WS "/.Git", PK_KIND_DIRECTORY), BLOCKED, "in");
    expect_verdict(moving(WS "/a/.GIT", PK_NAMING_EXACT, WS "/b/.GIT", PK_KIND_DIRECTORY), BLOCKED, "across");
    expect_verdict(moving(WS "/a", caseless, WS "/.ENV", PK_KIND_FILE), BLOCKED, "a file");
    expect_verdict(
        query_file(sandbox_rules(), WS "/.GIT", &(struct file_facts){caseless, PK_KIND_SYMLINK}, PK_OP_WRITE),
        BLOCKED, "link");
    expect_verdict(
        query_file(sandbox_rules(), WS "/Link", &(struct file_facts){caseless, PK_KIND_SYMLINK}, PK_OP_WRITE),
        ALLOW, "link");
}

static void the_common_alphabets_match_in_either_case(void **state)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    static const wchar_t letters[] = L"àéñöøþāčęğľłńőřšůźžơưǎșțαβγωάέίόώабяёїґәաֆḁạỹ";
    wchar_t capitals[ARRAY_LENGTH(letters)];
    for (size_t index = 0; index < ARRAY_LENGTH(letters); index++)
        capitals[index] = (wchar_t)towupper((wint_t)letters[index]);
    AUTO_FREE char *policy = format_string(FILES("'blockedReadPaths': ['a%ls', 'b%ls']"), letters, capitals);
    AUTO_FREE char *one = format_string(WS "/a%ls", capitals);
    AUTO_FREE char *other = format_string(WS "/b%ls", letters);
    setlocale(LC_CTYPE, "C");
    given(policy);
    expect_verdict(writing(one, PK_NAMING_CASELESS), BLOCKED, one);
    expect_verdict(writing(other, PK_NAMING_CASELESS), BLOCKED, other);
    expect_verdict(writing(one, PK_NAMING_EXACT), ALLOW, one);
}

static void add_random_path(struct buffer *text, const char *const *parts, size_t count)
{
    for (unsigned names = 1 + random_below(3); names--;) {
        buffer_add_string(text, parts[random_below(count)]);
        buffer_add_string(text, names ? "/" : "");
    }
}

static char *in_random_case(const char *text)
{
    char *copy = copy_string(text);
    for (char *letter = copy; *letter; letter++)
        *letter = (char)(random_below(2) ? toupper(*letter) : *letter);
    return copy;
}

static void any_case_of_rules_and_paths_gives_the_verdict_of_lower_case(void **state)
{
    static const char *const globs[] = {"q", "qz", "zq", "q*", "*z", "*qz*", "?z", "**", "q.z"};
    static const char *const names[] = {"q", "z", "qz", "zq", "zqzq", "q.z"};
    enum {
        ENTRIES = 3,
        PATHS = 40
    };
    unsigned blocked = 0;
    for (int round = 0; round < 25; round++) {
        AUTO_BUFFER struct buffer list = {0};
        for (int entry = 0; entry < ENTRIES; entry++) {
            buffer_add_string(&list, entry ? ", './" : "'./");
            add_random_path(&list, globs, ARRAY_LENGTH(globs));
            buffer_add_byte(&list, '\'');
        }
        AUTO_STRINGS strings paths = {0};
        enum pk_class expected[PATHS];
        AUTO_FREE char *lower = format_string(FILES("'blockedWritePaths': [%s]"), list.bytes);
        given(lower);
        for (int index = 0; index < PATHS; index++) {
            AUTO_BUFFER struct buffer name = {0};
            add_random_path(&name, names, ARRAY_LENGTH(names));
            AUTO_FREE char *path = path_join(WS, name.bytes);
            AUTO_FREE char *respelt = in_random_case(name.bytes);
            expected[index] = writing(path, PK_NAMING_EXACT).class;
            strings_keep(&paths, path_join(WS, respelt));
        }
        AUTO_FREE char *respelt = in_random_case(list.bytes);
        AUTO_FREE char *mixed = format_string(FILES("'blockedWritePaths': [%s]"), respelt);
        given(mixed);
        for (int index = 0; index < PATHS; index++) {
            expect(writing(paths.items[index], PK_NAMING_CASELESS).class == expected[index], "%s under %s",
                   paths.items[index], mixed);
            blocked += expected[index] != PK_ALLOWED;
        }
    }
    assert_in_range(blocked, 100, 900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_holds_in_every_spelling),
        cmocka_unit_test(no_other_spelling_is_allowed_or_excepted),
        cmocka_unit_test(a_short_name_is_refused_where_it_could_be_one),
        cmocka_unit_test(tripwires_ceilings_and_audit_mode_see_every_spelling),
        cmocka_unit_test(no_move_or_symlink_changes_what_a_block_covers),
        cmocka_unit_test(the_common_alphabets_match_in_either_case),
        cmocka_unit_test(any_case_of_rules_and_paths_gives_the_verdict_of_lower_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
