#include <fnmatch.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/settings.h"

static bool is_yaml(const struct flow *flow)
{
    return flow->assignment == ':';
}

void flow_skip(struct flow *flow)
{
    while (*(flow->at += strspn(flow->at, " \t\n")) == '#')
        flow->at = strchrnul(flow->at, '\n');
}

const char *flow_string_end(const struct flow *flow, const char *at)
{
    char quote = *at;
    size_t width = !is_yaml(flow) && at[1] == quote && at[2] == quote ? 3 : 1;
    for (at += width; *at && (*at != '\n' || width == 3 || is_yaml(flow)); at++) {
        size_t quotes = strspn(at, (char[]){quote, '\0'});
        bool is_escape = quote == '"' ? *at == '\\' && at[1] : is_yaml(flow) && quotes > 1;
        if (is_escape)
            at++;
        else if (quotes >= width)
            return at + (width == 3 ? quotes : 1);
    }
    return NULL;
}

static bool ends_scalar(const struct flow *flow, const char *at, bool is_key)
{
    if (strchr(",[]{}\n", *at))
        return true;
    if (!is_yaml(flow))
        return *at == '#' || *at == '=';
    return (*at == '#' && strchr(" \t", at[-1])) || (*at == ':' && (is_key || strchr(" \t\n", at[1])));
}

// As it is spelt. A TOML key may have several quoted parts. Returns a string to free, or NULL.
static char *take_scalar(struct flow *flow, bool is_key)
{
    const char *start = flow->at, *end = start;
    // Anchors and tags would let one key's value stand under another.
    if (is_yaml(flow) && strchr("&*!?", *start))
        return NULL;
    while (end && !ends_scalar(flow, end, is_key))
        end = (*end == '"' || *end == '\'') && (end == start || !is_yaml(flow)) ? flow_string_end(flow, end)
                                                                                : end + 1;
    if (!end || end == start)
        return NULL;
    flow->at = end;
    while (strchr(" \t", end[-1]))
        end--;
    return must(strndup(start, (size_t)(end - start)));
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
int flow_member(struct flow *flow, const char *parent)
{
    AUTO_FREE char *spelt = take_scalar(flow, true);
    if (!spelt || *flow->at != flow->assignment)
        return settings_reject(flow->text, flow->at);
    flow->at += 1 + strspn(flow->at + 1, is_yaml(flow) ? " \t\n" : " \t");
    AUTO_FREE char *name = settings_unquote(spelt);
    AUTO_FREE char *key = parent ? settings_join(parent, name) : NULL;
    buffer_format(&flow->copy->text, "%s%s ", spelt, is_yaml(flow) ? ":" : " =");
    // In Cargo's NAME = { value = "…" }, it is the name that tells.
    bool is_value = key && fnmatch("*.value", key, 0) == 0;
    AUTO_FREE char *telling =
        is_value ? must(strndup(key, strlen(key) - strlen(".value"))) : copy_string(name);
    return flow_value(flow, key && !settings_omit(flow->copy, key) ? key : NULL, telling);
}

// A table does without a member, but a list with a gap could mean something else, so it goes whole.
// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
static int take_items(struct flow *flow, const char *key, const char *name)
{
    struct buffer *text = &flow->copy->text;
    bool is_table = *flow->at == '{', keeps = key;
    char closing = is_table ? '}' : ']';
    buffer_add_byte(text, *flow->at++);
    size_t first = text->length;
    for (flow_skip(flow); *flow->at != closing; flow_skip(flow)) {
        size_t start = text->length;
        buffer_add_string(text, start > first ? ", " : "");
        int is_kept = is_table ? flow_member(flow, key) : flow_value(flow, key, name);
        TRY(is_kept);
        if (!is_kept)
            buffer_truncate(text, start);
        keeps = keeps && (is_kept || is_table);
        flow_skip(flow);
        if (*flow->at != ',' && *flow->at != closing)
            return settings_reject(flow->text, flow->at);
        flow->at += *flow->at == ',';
    }
    buffer_add_byte(text, *flow->at++);
    return keeps;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
int flow_value(struct flow *flow, const char *key, const char *name)
{
    if ((*flow->at == '[' || *flow->at == '{') && flow->depth < MAX_SETTINGS_DEPTH) {
        flow->depth++;
        int is_kept = take_items(flow, key, name);
        flow->depth--;
        return is_kept;
    }
    AUTO_FREE char *value = take_scalar(flow, false);
    if (!value)
        return settings_reject(flow->text, flow->at);
    bool keeps = key && settings_keep(flow->copy, key, name, value);
    buffer_add_string(&flow->copy->text, keeps ? value : "");
    return keeps;
}
