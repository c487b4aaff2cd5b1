// XML as Maven's files use it: each element holds either text or more elements.
#include "base/error.h"
#include "base/text.h"
#include "policy/settings.h"

#define SPACE " \t\n"

struct scanner {
    struct settings_copy *copy;
    const char *text, *at;
    unsigned depth;
};

// Passes over what starts with `opening` here, if that is also closed.
static bool pass(struct scanner *scanner, const char *opening, const char *closing)
{
    const char *end =
        text_starts_with(scanner->at, opening) ? strstr(scanner->at + strlen(opening), closing) : NULL;
    if (end)
        scanner->at = end + strlen(closing);
    return end;
}

// Appends the text up to the next tag, without its comments.
static void take_text(struct scanner *scanner, struct buffer *text)
{
    for (;;) {
        const char *start = scanner->at;
        scanner->at = strchrnul(start, '<');
        bool has_more = pass(scanner, "<![CDATA[", "]]>");
        buffer_add(text, start, (size_t)(scanner->at - start));
        if (!has_more && !pass(scanner, "<!--", "-->") && !pass(scanner, "<?", "?>"))
            return;
    }
}

// Passes over a tag, whose attributes may hold ">".
static bool pass_tag(struct scanner *scanner)
{
    do
        scanner->at += strcspn(scanner->at, "\"'>");
    while (pass(scanner, "\"", "\"") || pass(scanner, "'", "'"));
    return pass(scanner, "", ">");
}

static int take_element(struct scanner *scanner, const char *parent);

// Returns whether the element stays.
// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
static int take_content(struct scanner *scanner, const char *key, const char *name)
{
    struct buffer *copied = &scanner->copy->text;
    for (bool is_leaf = true;; is_leaf = false) {
        AUTO_BUFFER struct buffer text = {0};
        take_text(scanner, &text);
        bool is_last = text_starts_with(scanner->at, "</");
        if (is_leaf && is_last) {
            bool keeps = key && settings_keep(scanner->copy, key, name, text.bytes);
            buffer_add_string(copied, keeps ? text.bytes : "");
            return keeps;
        }
        size_t start = copied->length;
        buffer_add(copied, text.bytes, strspn(text.bytes, SPACE));
        if (is_last)
            return key != NULL;
        int is_kept = take_element(scanner, key);
        TRY(is_kept);
        if (!is_kept)
            buffer_truncate(copied, start);
    }
}

// The parent is NULL beneath an element that is left out.
// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
static int take_element(struct scanner *scanner, const char *parent)
{
    const char *tag = scanner->at;
    AUTO_FREE char *name = *tag == '<' ? must(strndup(tag + 1, strcspn(tag + 1, SPACE "/>!"))) : NULL;
    if (!name || !*name || scanner->depth == MAX_SETTINGS_DEPTH || !pass_tag(scanner))
        return settings_reject(scanner->text, tag);
    AUTO_FREE char *joined = parent ? settings_join(parent, name) : NULL;
    const char *key = joined && !settings_omit(scanner->copy, joined) ? joined : NULL;
    bool is_empty = scanner->at[-2] == '/';
    // Only the root's attributes, which name the schema, mean anything.
    if (scanner->depth)
        buffer_format(&scanner->copy->text, "<%s%s>", name, is_empty ? "/" : "");
    else
        buffer_add(&scanner->copy->text, tag, (size_t)(scanner->at - tag));
    if (is_empty)
        return key != NULL;
    scanner->depth++;
    int is_kept = take_content(scanner, key, name);
    scanner->depth--;
    TRY(is_kept);
    AUTO_FREE char *closing = format_string("</%s", name);
    if (!text_starts_with(scanner->at, closing) || !strchr(SPACE ">", scanner->at[strlen(closing)]) ||
        !pass_tag(scanner))
        return settings_reject(scanner->text, scanner->at);
    buffer_format(&scanner->copy->text, "%s>", closing);
    return is_kept;
}

int settings_scan_xml(struct settings_copy *copy, const char *text)
{
    struct scanner scanner = {copy, text, text};
    if (pass(&scanner, "<?xml", "?>"))
        buffer_format(&copy->text, "%.*s\n", (int)(scanner.at - text), text);
    AUTO_BUFFER struct buffer outside = {0};
    take_text(&scanner, &outside);
    if (!*scanner.at)
        return 0;
    int is_kept = take_element(&scanner, "");
    TRY(is_kept);
    take_text(&scanner, &outside);
    buffer_add_byte(&copy->text, '\n');
    return *scanner.at || !is_kept ? settings_reject(text, scanner.at) : 0;
}
