// Globs, through the automaton and the kernel's scanner.
#include "support.h"

#include <fnmatch.h>

#include "automaton/dfa.h"
#include "automaton/glob.h"
#include "policy/query.h"

#define MAX_PATTERNS 6

// Each pattern, relative to "/", allows reading as the rule of its own index.
static struct pk_tables_header *tables_for(const char *const *patterns, size_t count)
{
    CLEANUP(nfa_free) struct nfa nfa;
    nfa_init(&nfa);
    for (size_t index = 0; index < count; index++) {
        expect_success(glob_validate(patterns[index]));
        // The two must never differ in what they match.
        nfa_node node = (random_below(2) ? glob_add_path : glob_add_until_certain)(
            &nfa, nfa.roots[PK_ROOT_PATH], "/", patterns[index]);
        nfa_mark(&nfa, node, PK_PATH_READ, PK_MARK(PK_RULE_FIRST_LISTED + index), 0);
    }
    CLEANUP(dfa_free) struct dfa dfa = {0};
    assert_int_equal(dfa_build(&nfa, &dfa, &(uint16_t){0}), 0);
    AUTO_FREE struct pk_rule *rules = allocate(count * sizeof *rules);
    return dfa_lay_out(&dfa, rules, count);
}

// The index of the pattern that decides, or -1.
static int deciding(const struct pk_tables_header *tables, const char *relative)
{
    AUTO_FREE char *path = path_join("/", relative);
    struct verdict verdict = query_path((struct rulebook){tables}, path, PK_KIND_FILE, false);
    assert_int_not_equal(verdict.rule, PK_RULE_UNJUDGEABLE);
    return verdict.class == PK_ALLOWED ? (int)verdict.rule - PK_RULE_FIRST_LISTED : -1;
}

static void wildcards_mean_what_they_do_in_a_shell(void **state)
{
    static const struct {
        const char *pattern, *matched[4], *missed[4];
    } cases[] = {
        {"a/b", {"a/b", "a/b/c/d"}, {"a", "a/bc", "A/b", "x/a/b"}},
        {"*.pem", {"k.pem", ".pem", ".k.pem", "k.pem/x"}, {"a/k.pem", "k.pemx", "kxpem"}},
        {"*", {"\n", "\xff", "a/b"}, {""}},
        {"a?c", {"abc", "a\u00e9c", "a\U0001f511c"}, {"ac", "abbc", "a/c"}},
        {"??", {"ab", "\u00e9\u00e9"}, {"\u00e9"}},
        {"[a-c_]", {"a", "c", "_"}, {"d", "-", "ab", "\u00e9"}},
        {"[!a-c]", {"d", "\u00e9"}, {"a", "dd"}},
        {"x[^a]y", {"xby"}, {"xay", "x/y"}},
        {"x[+-9]y", {"x.y"}, {"x/y"}},
        {"[]a-]", {"]", "a", "-"}, {"b"}},
        {"[A-\\]]", {"Z", "]"}, {"Z]", "a"}},
        {"**/x", {"x", "a/x", "a/b/c/x/y"}, {"ax", "a/bx"}},
        {"a/**/x", {"a/x", "a/b/c/x"}, {"ab/x", "x"}},
        {"a/**", {"a/b", "a/b/c"}, {"a"}},
        {"\\*\\[a]\\\\", {"*[a]\\"}, {"xa\\"}},
    };
    each_case(item, cases) {
        AUTO_FREE struct pk_tables_header *tables = tables_for(&item->pattern, 1);
        each_case(path, item->matched)
            expect(!*path || deciding(tables, *path) == 0, "%s misses %s", item->pattern, *path);
        each_case(path, item->missed)
            expect(!*path || deciding(tables, *path) < 0, "%s matches %s", item->pattern, *path);
    }
}

static void a_malformed_glob_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"[a", "never closed"},       {"[", "never closed"},           {"[]", "never closed"},
        {"[a\\", "never closed"},     {"[a-\\", "never closed"},       {"[a/b]", "never closed"},
        {"[z-a]", "range z-a"},       {"[\u00e9]", "only ASCII"},      {"[[:digit:]]", "named classes"},
        {"[_[:alpha:]]", "named cl"}, {"[![:alpha:]]", "named cl"},    {"a\\", "backslash"},
        {"C:\\Users", "backslash"},   {"*.{pem,key}", "{a,b} is not"},
    };
    each_case(item, cases)
        expect_refusal(glob_validate((*item)[0]), (*item)[1]);
}

static void add_random(struct buffer *text, const char *const *pieces, uint32_t count)
{
    for (uint32_t left = 1 + random_below(3); left; left--)
        buffer_add_string(text, pieces[random_below(count)]);
}

static char *random_pattern(void)
{
    static const char *const pieces[] = {"a", "b", "a", "b", ".", "*a", "b*", "*b*.", "?", "[ab]", "[!a]"};
    struct buffer pattern = {0};
    for (uint32_t left = 1 + random_below(3); left; left--) {
        buffer_add_string(&pattern, random_below(4) ? "" : "**/");
        if (random_below(8))
            add_random(&pattern, pieces, ARRAY_LENGTH(pieces));
        else
            buffer_add_byte(&pattern, '*');
        buffer_add_string(&pattern, left > 1 ? "/" : "");
    }
    return buffer_take(&pattern);
}

static char *random_path(void)
{
    static const char *const pieces[] = {"a", "b", "a", "b", "c", "."};
    struct buffer path = {0};
    for (uint32_t left = 1 + random_below(5); left; left--) {
        add_random(&path, pieces, ARRAY_LENGTH(pieces));
        buffer_add_string(&path, left > 1 ? "/" : "");
    }
    return buffer_take(&path);
}

static const char *next_component(const char *at)
{
    at = strchrnul(at, '/');
    return at + (*at == '/');
}

// NOLINTNEXTLINE(misc-no-recursion): the plainest way to write it is the point.
static bool naive_match(const char *pattern, const char *path)
{
    if (!*pattern || !*path)
        return !*pattern;
    if (text_starts_with(pattern, "**/"))
        return naive_match(next_component(pattern), path) || naive_match(pattern, next_component(path));
    AUTO_FREE char *glob = must(strndup(pattern, strcspn(pattern, "/")));
    AUTO_FREE char *name = must(strndup(path, strcspn(path, "/")));
    return fnmatch(glob, name, 0) == 0 && naive_match(next_component(pattern), next_component(path));
}

static void the_automaton_agrees_with_fnmatch(void **state)
{
    unsigned matches = 0;
    for (int round = 0; round < 300; round++) {
        AUTO_STRINGS strings patterns = {0};
        for (uint32_t left = 1 + random_below(MAX_PATTERNS); left; left--)
            strings_keep(&patterns, random_pattern());
        AUTO_FREE struct pk_tables_header *tables =
            tables_for((const char *const *)patterns.items, patterns.count);
        for (int tried = 0; tried < 100; tried++) {
            AUTO_FREE char *path = random_path();
            int last = (int)patterns.count - 1;
            while (last >= 0 && !naive_match(patterns.items[last], path))
                last--;
            expect(deciding(tables, path) == last, "round %d: %s is for pattern %d", round, path, last);
            matches += last >= 0;
        }
    }
    assert_in_range(matches, 3000, 27000);
}

static void a_quoted_name_matches_itself_alone(void **state)
{
    static const char *const names[] = {"*", "a?", "[id]", "back\\slash", "{a,b}", "ends ", "a]"};
    each_case(name, names) {
        AUTO_FREE char *pattern = glob_quote(*name);
        assert_false(glob_has_wildcard(pattern, strlen(pattern)));
        AUTO_BUFFER struct buffer literal = {0};
        glob_add_unescaped(&literal, pattern, strlen(pattern));
        expect_text(literal.bytes, *name);
        AUTO_FREE struct pk_tables_header *tables = tables_for(&(const char *){pattern}, 1);
        each_case(other, names)
            assert_int_equal(deciding(tables, *other), other == name ? 0 : -1);
    }
}

// Past 64 sets the builder can no longer share work between byte classes.
static void many_distinct_sets_stay_apart(void **state)
{
    AUTO_STRINGS strings patterns = {0};
    for (int index = 0; index < 100; index++)
        strings_keep(&patterns, format_string("[%c%c][%c%c]", 'a' + index / 10, 'A' + index % 10,
                                              'a' + index / 10, 'A' + index % 10));
    AUTO_FREE struct pk_tables_header *tables =
        tables_for((const char *const *)patterns.items, patterns.count);
    for (int index = 0; index < 100; index++)
        assert_int_equal(deciding(tables, (char[]){(char)('a' + index / 10), (char)('A' + index % 10), 0}),
                         index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wildcards_mean_what_they_do_in_a_shell),
        cmocka_unit_test(a_malformed_glob_is_refused),
        cmocka_unit_test(the_automaton_agrees_with_fnmatch),
        cmocka_unit_test(a_quoted_name_matches_itself_alone),
        cmocka_unit_test(many_distinct_sets_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
