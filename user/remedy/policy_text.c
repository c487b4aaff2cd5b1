#include "remedy/policy_text.h"

#include "base/text.h"
#include "policy/keys.h"

#define INDENT 2
#define LONGEST_INLINE_LIST 70

void policy_add_entry(cJSON *document, const char *section, const char *key, const char *entry)
{
    cJSON *holder = *section ? json_section(document, section) : document, *list = json_member(holder, key);
    list = list ? list : json_set_array(holder, key);
    json_each(item, list)
        if (cJSON_IsString(item) && text_equal(item->valuestring, entry))
            return;
    json_append(list, cJSON_CreateString(entry));
}

bool policy_takes_entry(const char *section, const char *key, const char *entry)
{
    const struct key *known = key_named(section, key);
    return known && (!known->validate || known->validate(&(struct entry){.text = entry}) == 0);
}

// cJSON's own printer indents with tabs, and puts a list on one line however long it is.
static void add_value(struct buffer *text, const cJSON *value, int depth) // NOLINT(misc-no-recursion)
{
    AUTO_FREE char *compact = json_text(value);
    if (!value->child) {
        buffer_add_string(text, compact);
        return;
    }
    bool is_object = cJSON_IsObject(value), is_inline = !is_object && strlen(compact) <= LONGEST_INLINE_LIST;
    buffer_add_byte(text, is_object ? '{' : '[');
    json_each(item, value) {
        if (!is_inline)
            buffer_format(text, "\n%*s", INDENT * (depth + 1), "");
        if (is_object) {
            AUTO_JSON cJSON *key = must(cJSON_CreateString(item->string));
            add_value(text, key, 0);
            buffer_add_string(text, ": ");
        }
        add_value(text, item, depth + 1);
        buffer_add_string(text, !item->next ? "" : is_inline ? ", " : ",");
    }
    if (!is_inline)
        buffer_format(text, "\n%*s", INDENT * depth, "");
    buffer_add_byte(text, is_object ? '}' : ']');
}

char *policy_text(const cJSON *document)
{
    AUTO_BUFFER struct buffer text = {0};
    add_value(&text, document, 0);
    buffer_add_byte(&text, '\n');
    return text_json_for_terminal(text.bytes);
}
