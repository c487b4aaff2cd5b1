#include "base/error.h"
#include "policy/settings.h"

// Sets `table` to its key, or to NULL if it is left out.
static int take_heading(struct flow *flow, char **table)
{
    size_t brackets = flow->at[1] == '[' ? 2 : 1;
    const char *start = flow->at + brackets, *end = start;
    while (end && !strchr("]#\n", *end))
        end = *end == '"' || *end == '\'' ? flow_string_end(flow, end) : end + 1;
    if (!end || strspn(end, "]") != brackets)
        return settings_reject(flow->text, flow->at);
    AUTO_FREE char *spelt = must(strndup(start, (size_t)(end - start)));
    AUTO_FREE char *key = settings_unquote(spelt);
    buffer_add(&flow->copy->text, flow->at, (size_t)(end + brackets - flow->at));
    flow->at = end + brackets;
    free(*table);
    *table = settings_omit(flow->copy, key) ? NULL : TAKE(key);
    return *table != NULL;
}

int settings_scan_toml(struct settings_copy *copy, const char *text)
{
    struct flow flow = {copy, text, text, '='};
    AUTO_FREE char *table = copy_string("");
    for (flow_skip(&flow); *flow.at; flow_skip(&flow)) {
        size_t start = copy->text.length;
        int is_kept = *flow.at == '[' ? take_heading(&flow, &table) : flow_member(&flow, table);
        TRY(is_kept);
        if (!strchr("#\n", flow.at[strspn(flow.at, " \t")]))
            return settings_reject(text, flow.at);
        buffer_add_byte(&copy->text, '\n');
        if (!is_kept)
            buffer_truncate(&copy->text, start);
    }
    return 0;
}
