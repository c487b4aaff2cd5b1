#include "changes/ignore.h"

#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define GLOB_CHARACTERS "*?[\\"

// Returns the length without the spaces at the end that no backslash quotes.
static size_t trimmed_length(const char *line)
{
    size_t length = 0;
    for (size_t at = 0; line[at]; at++) {
        bool is_quoted = line[at] == '\\' && line[at + 1];
        at += is_quoted;
        if (is_quoted || line[at] != ' ')
            length = at + 1;
    }
    return length;
}

static void add_pattern(struct ignore_rules *rules, char *line)
{
    size_t length = strlen(line);
    if (length && line[length - 1] == '\r')
        line[length - 1] = '\0';
    struct ignore_pattern pattern = {.is_negated = *line == '!'};
    line += pattern.is_negated;
    length = trimmed_length(line);
    pattern.is_for_directories = length && line[length - 1] == '/';
    line[length - pattern.is_for_directories] = '\0';
    pattern.is_anchored = strchr(line, '/');
    pattern.glob = line + (*line == '/');
    if (*pattern.glob)
        vector_push(&rules->patterns, pattern);
}

void ignore_rules_parse(struct ignore_rules *rules, const char *text)
{
    rules->text = copy_string(text);
    for (char *rest = rules->text, *line; (line = strsep(&rest, "\n"));) {
        line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        if (*line != '#')
            add_pattern(rules, line);
    }
}

// Most patterns are a name, or a star and an ending, and each is tried on every file.
static bool matches_name(const char *glob, const char *name)
{
    const char *plain = glob + (*glob == '*');
    if (plain == glob && *glob != *name && !strchr(GLOB_CHARACTERS, *glob))
        return false;
    size_t length = strcspn(plain, GLOB_CHARACTERS);
    if (plain[length])
        return fnmatch(glob, name, 0) == 0;
    size_t skipped = plain == glob ? 0 : strlen(name);
    return text_equal(name + (skipped > length ? skipped - length : 0), plain);
}

static const char *next_component(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool matches_component(const char *glob, const char *path)
{
    if (*glob != *path && !strchr(GLOB_CHARACTERS, *glob))
        return false;
    AUTO_FREE char *first = must(strndup(glob, strcspn(glob, "/")));
    return fnmatch(first, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

// After a mismatch, only the last "**" has to take one more component, so no pattern takes long.
static bool matches_path(const char *glob, const char *path)
{
    const char *retry_glob = NULL, *retry_path = NULL;
    while (path) {
        size_t stars = glob ? strspn(glob, "*") : 0;
        if (stars > 1 && !glob[stars])
            return true;
        if (stars > 1 && glob[stars] == '/') {
            retry_glob = glob += stars + 1;
            retry_path = path;
        } else if (glob && matches_component(glob, path)) {
            glob = next_component(glob);
            path = next_component(path);
        } else if (retry_path) {
            glob = retry_glob;
            path = retry_path = next_component(retry_path);
        } else {
            return false;
        }
    }
    return !glob;
}

bool ignore_rules_match(const struct ignore_rules *rules, const char *path, bool is_directory)
{
    const char *name = path_name(path);
    for (; rules; rules = rules->outer)
        for (size_t index = rules->patterns.count; index-- > 0;) {
            const struct ignore_pattern *pattern = &rules->patterns.items[index];
            if ((is_directory || !pattern->is_for_directories) &&
                (pattern->is_anchored ? matches_path(pattern->glob, path + rules->directory_length + 1)
                                      : matches_name(pattern->glob, name)))
                return !pattern->is_negated;
        }
    return false;
}

void ignore_rules_free(struct ignore_rules *rules)
{
    free(rules->text);
    free(rules->patterns.items);
}
