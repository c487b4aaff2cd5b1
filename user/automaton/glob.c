#include "automaton/glob.h"

#include "base/error.h"
#include "base/lookalikes.h"
#include "base/text.h"

// Reads the set whose '[' is at *cursor into the bytes that can start a character of it.
static int read_set(const char **cursor, struct byte_set *set)
{
    const unsigned char *at = (const unsigned char *)*cursor + 1;
    bool negated = *at == '!' || *at == '^';
    at += negated;
    *set = (struct byte_set){0};
    do {
        if (at[0] == '[' && at[1] == ':')
            return fail(EINVAL, "named classes such as [[:digit:]] are not supported; write [0-9]");
        at += *at == '\\';
        unsigned first = *at, last = first;
        if (first && at[1] == '-' && at[2] != ']') {
            at += at[2] == '\\' ? 3 : 2;
            last = *at;
        }
        if (!last || first == '/')
            return fail(EINVAL, "a \"[\" is never closed; write \\\\[ for the character itself");
        if (first >= 0x80 || last >= 0x80)
            return fail(EINVAL, "a [set] can hold only ASCII characters");
        if (first > last || last == '/')
            return fail(EINVAL, "the range %c-%c in a [set] is not usable", first, last);
        byte_set_add(set, first, last);
    } while (*++at != ']');

    if (negated) {
        set->bits[0] = ~set->bits[0];
        set->bits[1] = ~set->bits[1];
        byte_set_add(set, 0xc0, 0xff);
    }
    byte_set_remove(set, '\0');
    byte_set_remove(set, '/');
    *cursor = (const char *)at + 1;
    return 0;
}

int glob_validate(const char *pattern)
{
    struct byte_set set;
    for (const char *start = pattern; *pattern;) {
        if (*pattern == '[') {
            TRY(read_set(&pattern, &set));
            continue;
        }
        if (*pattern == '\\' && !(pattern[1] && (strchr("*?[]\\!~{} ,;|:#", pattern[1]) ||
                                                 lookalike_at(start, pattern + 1).what)))
            return fail(EINVAL,
                        "a backslash only escapes punctuation such as *?[]; paths are written with \"/\"");
        if (*pattern == '{' && strchr(pattern, ',') && strchr(strchr(pattern, ','), '}'))
            return fail(EINVAL,
                        "{a,b} is not supported; write one entry for each, or \\\\{ for the character");
        pattern += *pattern == '\\' ? 2 : 1;
    }
    return 0;
}

bool glob_has_wildcard(const char *pattern, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        if (pattern[index] == '\\')
            index++;
        else if (strchr("*?[", pattern[index]))
            return true;
    }
    return false;
}

void glob_add_unescaped(struct buffer *literal, const char *pattern, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        index += pattern[index] == '\\' && index + 1 < length;
        buffer_add_byte(literal, pattern[index]);
    }
}

// Whether it would have an entry taken for a list, a comment or a mistake.
static bool is_doubtful(const char *start, const char *at)
{
    if (*at == ' ')
        return strchr("~./#", at[1]) || (at > start && at[-1] == '/');
    // But for the one in unix:/run.
    if (*at == ':')
        return at[1] && strchr("~./", at[1]) && memchr(start, '/', (size_t)(at - start));
    return strchr(",;|", *at) || text_starts_with(at, "# ") || lookalike_at(start, at).what;
}

char *glob_quote(const char *literal)
{
    struct buffer pattern = {0};
    for (const char *at = literal; *at; at++) {
        if (strchr("*?[\\{", *at) || is_doubtful(literal, at))
            buffer_add_byte(&pattern, '\\');
        buffer_add_byte(&pattern, *at);
    }
    return buffer_take(&pattern);
}

static nfa_node add_star(struct nfa *nfa, nfa_node from)
{
    nfa_node star = nfa_child(nfa, from, NFA_EMPTY, NFA_BRANCH_STAR);
    if (nfa_is_leaf(nfa, star))
        nfa_link(nfa, star, NFA_SET, nfa_set_except(nfa, '/'), star);
    return star;
}

// One character, not one byte: a start from the set, then any UTF-8 continuation bytes.
static nfa_node add_character(struct nfa *nfa, nfa_node from, const struct byte_set *starts)
{
    nfa_node character = nfa_child(nfa, from, NFA_SET, nfa_set(nfa, starts));
    if (nfa_is_leaf(nfa, character) && byte_set_has(starts, 0xc2)) {
        struct byte_set continuation = {0};
        byte_set_add(&continuation, 0x80, 0xbf);
        nfa_link(nfa, character, NFA_SET, nfa_set(nfa, &continuation), character);
    }
    return character;
}

nfa_node glob_add_directories(struct nfa *nfa, nfa_node from)
{
    nfa_node between = nfa_child(nfa, from, NFA_EMPTY, NFA_BRANCH_DIRECTORIES);
    if (nfa_is_leaf(nfa, between)) {
        nfa_node within = nfa_add_node(nfa);
        uint32_t name_byte = nfa_set_except(nfa, '/');
        nfa->nodes.items[between].ends_component = true;
        nfa_link(nfa, between, NFA_SET, name_byte, within);
        nfa_link(nfa, within, NFA_SET, name_byte, within);
        nfa_link(nfa, within, NFA_BYTE, '/', between);
    }
    return between;
}

enum ending {
    AFTER_SLASH,
    BEFORE_SLASH,
    WHEN_CERTAIN,
};

static nfa_node add_component(struct nfa *nfa, nfa_node node, const char *start, const char *end,
                              enum ending ending)
{
    for (const char *at = start; at < end;) {
        struct byte_set starts = {0};
        if (*at == '*') {
            size_t stars = strspn(at, "*");
            if (ending == WHEN_CERTAIN && at + stars == end)
                return at > start ? node : nfa_child(nfa, node, NFA_SET, nfa_set_except(nfa, '/'));
            node = add_star(nfa, node);
            at += stars;
        } else if (*at == '?') {
            byte_set_add(&starts, 1, 0x7f);
            byte_set_add(&starts, 0xc0, 0xff);
            byte_set_remove(&starts, '/');
            node = add_character(nfa, node, &starts);
            at++;
        } else if (*at == '[' && read_set(&at, &starts) == 0) {
            node = add_character(nfa, node, &starts);
        } else {
            at += *at == '\\';
            node = nfa_bytes(nfa, node, at++, 1);
        }
    }
    return ending == BEFORE_SLASH ? node : nfa_bytes(nfa, node, "/", 1);
}

static nfa_node add_path(struct nfa *nfa, nfa_node from, const char *literal, const char *pattern,
                         enum ending ending)
{
    nfa_node node = text_equal(literal, "/") ? from : nfa_bytes(nfa, from, literal, strlen(literal));
    node = nfa_bytes(nfa, node, "/", 1);
    while (*pattern) {
        const char *end = strchrnul(pattern, '/');
        // A final `**` is the same as `*`, since an entry covers all beneath what it matches.
        if (*end && text_starts_with(pattern, "**/"))
            node = glob_add_directories(nfa, node);
        else
            node = add_component(nfa, node, pattern, end, *end ? AFTER_SLASH : ending);
        pattern = *end ? end + 1 : end;
    }
    return node;
}

nfa_node glob_add_path(struct nfa *nfa, nfa_node from, const char *literal, const char *pattern)
{
    return add_path(nfa, from, literal, pattern, AFTER_SLASH);
}

nfa_node glob_add_until_certain(struct nfa *nfa, nfa_node from, const char *literal, const char *pattern)
{
    return add_path(nfa, from, literal, pattern, WHEN_CERTAIN);
}

nfa_node glob_add_name(struct nfa *nfa, nfa_node from, const char *pattern)
{
    return add_path(nfa, from, "/", pattern, BEFORE_SLASH);
}

void glob_prune_beneath(struct nfa *nfa, nfa_node from, const char *pattern, uint8_t groups)
{
    nfa_node node = glob_add_path(nfa, from, "/", pattern);
    nfa->nodes.items[node].prunes |= groups;
}
