// A pattern on the first line and a path on each other, through the automaton and through fnmatch.
#include "fuzz.h"

#include <fnmatch.h>

#include "automaton/dfa.h"
#include "automaton/glob.h"
#include "base/text.h"

// Each can double the states, and the fuzzer would spend all its time on those.
#define MOST_WILDCARDS 6

static size_t count_wildcards(const char *pattern)
{
    size_t count = 0;
    for (; *pattern; pattern++)
        count += strchr("*?[", *pattern) != NULL;
    return count;
}

// NULL if it has too many states.
static struct pk_tables_header *tables_for(const char *pattern, bool stops_when_certain)
{
    CLEANUP(nfa_free) struct nfa nfa;
    nfa_init(&nfa);
    nfa_node node = (stops_when_certain ? glob_add_until_certain
                                        : glob_add_path)(&nfa, nfa.roots[PK_ROOT_PATH], "/", pattern);
    nfa_mark(&nfa, node, PK_PATH_READ, PK_MARK(PK_RULE_FIRST_LISTED), 0);
    CLEANUP(dfa_free) struct dfa dfa = {0};
    return dfa_build(&nfa, &dfa, &(uint16_t){0}) < 0 ? NULL : dfa_lay_out(&dfa, &(struct pk_rule){0}, 1);
}

static bool matches(const struct pk_tables_header *tables, const char *name)
{
    AUTO_FREE char *path = format_string("/%s", name);
    return query_allows(tables, path, false);
}

static bool is_name(const char *text)
{
    return *text && !strchr(text, '/') && !text_equal(text, ".") && !text_equal(text, "..");
}

// No path that the kernel reports has one.
static bool has_empty_component(const char *path)
{
    AUTO_FREE char *enclosed = format_string("/%s/", path);
    return *path && strstr(enclosed, "//");
}

// fnmatch counts bytes where a glob counts characters, and knows no `**`.
static bool suits_fnmatch(const char *text)
{
    for (const char *next = text; *next; next++)
        if (*next & 0x80)
            return false;
    return is_name(text) && !strstr(text, "**") && !strstr(text, "[.") && !strstr(text, "[=");
}

static void check_quoting(const char *name)
{
    AUTO_FREE char *quoted = glob_quote(name), *longer = format_string("%sx", name);
    require(succeeds(glob_validate(quoted)));
    AUTO_FREE struct pk_tables_header *tables = tables_for(quoted, false);
    require(tables && matches(tables, name) && !matches(tables, longer));
}

void fuzz_one(char *text, size_t length)
{
    const char *pattern = strsep(&text, "\n");
    if (is_name(pattern))
        check_quoting(pattern);
    if (!succeeds(glob_validate(pattern)) || count_wildcards(pattern) > MOST_WILDCARDS)
        return;
    AUTO_FREE struct pk_tables_header *whole = tables_for(pattern, false), *early = tables_for(pattern, true);
    for (const char *path; whole && early && (path = strsep(&text, "\n"));) {
        bool is_match = matches(whole, path);
        if (!has_empty_component(path))
            require(is_match == matches(early, path));
        if (suits_fnmatch(pattern) && suits_fnmatch(path))
            require(is_match == (fnmatch(pattern, path, 0) == 0));
    }
}
