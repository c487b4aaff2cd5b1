// One YAML document, with no anchors or tags.
#include "base/error.h"
#include "base/text.h"
#include "policy/settings.h"

static int take_node(struct flow *flow, int outer, const char *key, const char *name);

static int column_of(const struct flow *flow, const char *at)
{
    const char *start = at;
    while (start > flow->text && start[-1] != '\n')
        start--;
    return *at ? (int)(at - start) : -1;
}

static bool is_item(const char *at)
{
    return *at == '-' && strchr(" \n", at[1]);
}

// The colon that ends a key which starts here, or NULL.
static const char *key_end(const struct flow *flow, const char *at)
{
    if (*at == '"' || *at == '\'') {
        at = flow_string_end(flow, at);
        return at && at[strspn(at, " ")] == ':' ? at + strspn(at, " ") : NULL;
    }
    for (at = strchr("[{&*!?|>", *at) ? "\n" : at; *at != '\n' && !text_starts_with(at, " #"); at++)
        if (*at == ':' && strchr(" \t\n", at[1]))
            return at;
    return NULL;
}

// With no quotes, or after | or >, it goes on for as long as lines are indented beyond `outer`.
static int take_text(struct flow *flow, int outer, const char *key, const char *name)
{
    bool is_block = *flow->at == '|' || *flow->at == '>';
    if (strchr("&*!?%", *flow->at))
        return settings_reject(flow->text, flow->at);
    AUTO_BUFFER struct buffer value = {0};
    for (const char *line = flow->at;;) {
        const char *end = strchr(line, '\n'), *at = line;
        while (at < end && ((is_block && value.length) || *at != '#' || !strchr(" \t\n", at[-1])))
            at++;
        buffer_add(&value, line, (size_t)(at - line));
        flow->at = end;
        const char *next = end + strspn(end, " \t\n");
        if (column_of(flow, next) <= outer || (!is_block && *next == '#'))
            break;
        // Such a line is a key that is indented wrongly, and may have a token for its value.
        if (!is_block && key_end(flow, next))
            return settings_reject(flow->text, next);
        buffer_add(&value, end, (size_t)(next - end));
        line = next;
    }
    bool keeps = key && settings_keep(flow->copy, key, name, value.bytes);
    buffer_add_string(&flow->copy->text, keeps ? value.bytes : "");
    return keeps;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
static int take_entry(struct flow *flow, int column, const char *parent)
{
    const char *colon = key_end(flow, flow->at);
    if (!colon)
        return settings_reject(flow->text, flow->at);
    AUTO_FREE char *spelt = must(strndup(flow->at, (size_t)(colon - flow->at)));
    AUTO_FREE char *name = settings_unquote(spelt);
    AUTO_FREE char *key = parent ? settings_join(parent, name) : NULL;
    buffer_format(&flow->copy->text, "%s:", spelt);
    flow->at = colon + 1;
    flow_skip(flow);
    // A list may start in its key's own column.
    int outer = column - (is_item(flow->at) && column_of(flow, flow->at) == column);
    return take_node(flow, outer, key && !settings_omit(flow->copy, key) ? key : NULL, name);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
static int take_collection(struct flow *flow, const char *key, const char *name)
{
    struct buffer *text = &flow->copy->text;
    int column = column_of(flow, flow->at);
    bool is_list = is_item(flow->at), keeps = key;
    size_t first = text->length;
    for (; column_of(flow, flow->at) == column && is_item(flow->at) == is_list; flow_skip(flow)) {
        size_t start = text->length;
        buffer_format(text, "%s%*s%s", start ? "\n" : "", column, "", is_list ? "-" : "");
        flow->at += is_list;
        int is_kept = is_list ? take_node(flow, column, key, name) : take_entry(flow, column, key);
        TRY(is_kept);
        if (!is_kept)
            buffer_truncate(text, start);
        keeps = keeps && (is_kept || !is_list);
    }
    // Or its key would have null for a value, which Yarn refuses.
    if (text->length == first && first)
        buffer_add_string(text, " {}");
    return keeps;
}

// What starts beyond the column `outer`. It may be nothing.
// NOLINTNEXTLINE(misc-no-recursion): MAX_SETTINGS_DEPTH bounds it.
static int take_node(struct flow *flow, int outer, const char *key, const char *name)
{
    flow_skip(flow);
    if (column_of(flow, flow->at) <= outer)
        return key != NULL;
    if (is_item(flow->at) || key_end(flow, flow->at)) {
        if (++flow->depth > MAX_SETTINGS_DEPTH)
            return settings_reject(flow->text, flow->at);
        int is_kept = take_collection(flow, key, name);
        flow->depth--;
        return is_kept;
    }
    buffer_add_string(&flow->copy->text, flow->copy->text.length ? " " : "");
    return strchr("[{\"'", *flow->at) ? flow_value(flow, key, name) : take_text(flow, outer, key, name);
}

int settings_scan_yaml(struct settings_copy *copy, const char *text)
{
    struct flow flow = {copy, text, text, ':'};
    flow_skip(&flow);
    flow.at += text_starts_with(flow.at, "---") ? strlen("---") : 0;
    flow_skip(&flow);
    if (*flow.at && *flow.at != '{' && !key_end(&flow, flow.at))
        return settings_reject(text, flow.at);
    TRY(take_node(&flow, -1, "", ""));
    flow_skip(&flow);
    buffer_add_string(&copy->text, copy->text.length ? "\n" : "");
    return *flow.at && !text_equal(flow.at, "...\n") ? settings_reject(text, flow.at) : 0;
}
